r"""Languages, tasks and weakness (Bennett, 2026), by enumeration.

A vocabulary of :math:`n` programs has up to :math:`2^n` statements, so one of more than 16 is refused. So are more
than two million states, and a list of the futures of more than 20 unseen statements.
"""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog

from ._support.checks import Floats, Ints, as_count, as_floats, as_indices

MAX_PROGRAMS = 16
MAX_STATES = 2_000_000
MAX_UNSEEN = 20
Statement = frozenset[Hashable]


@dataclass(frozen=True)
class Language:
    """The ``statements`` of a vocabulary, shortest first, with its ``programs`` and ``states``.

    A statement is a set of program names whose programs hold together in some state. See :func:`language`.
    """

    states: frozenset[Hashable]
    programs: Mapping[Hashable, frozenset[Hashable]]
    statements: tuple[Statement, ...]

    def truth_set(self, statement: Iterable[Hashable]) -> frozenset[Hashable]:
        """The states in which every named program holds. It is empty if they contradict each other."""
        return self.states.intersection(*(self.programs[name] for name in _names(self, statement, "statement")))

    def extension(self, *statements: Iterable[Hashable]) -> frozenset[Statement]:
        r""":math:`\mathrm{Ext}(l) = \{y \in L : l \subseteq y\}` or, for several statements, the union of these."""
        parts = [_names(self, statement, "statement") for statement in statements]
        return frozenset(y for part in parts for y in self.statements if part <= y)

    def weakness(self, statement: Iterable[Hashable]) -> int:
        r""":math:`|\mathrm{Ext}(l)|`, which is 0 for a contradiction."""
        return len(self.extension(statement))

    def spell(self, statement: Iterable[Hashable]) -> str:
        """A statement as text, with its programs in the vocabulary's order."""
        names = _names(self, statement, "statement")
        return "{" + ", ".join(str(name) for name in self.programs if name in names) + "}"


@dataclass(frozen=True)
class Task:
    r"""A task's ``outputs`` :math:`O`, what it has ``seen``, what is ``unseen``, and its correct ``policies``.

    ``seen`` is :math:`\mathrm{Ext}(I)` and ``unseen`` is the rest of the ``language``. See :func:`task`.
    """

    language: Language
    outputs: frozenset[Statement]
    seen: frozenset[Statement]
    unseen: frozenset[Statement]
    policies: tuple[Statement, ...]

    def buffer(self, policy: Iterable[Hashable]) -> frozenset[Statement]:
        r""":math:`B = \mathrm{Ext}(\pi) \cap U`, the unseen statements that a policy still allows."""
        return self.language.extension(_names(self.language, policy, "policy")) & self.unseen


def language(programs: Mapping[Any, Iterable[Hashable]], states: Iterable[Hashable]) -> Language:
    r"""Enumerate :math:`L = \{l \subseteq \mathfrak v : \bigcap l \neq \emptyset\}` (Bennett, 2026).

    ``programs`` maps each name in the vocabulary :math:`\mathfrak v` to the ``states`` in which it holds.

    >>> numbers = language({"even": [2, 4], "odd": [1, 3], "large": [3, 4]}, states=[1, 2, 3, 4])
    >>> len(numbers.statements), numbers.weakness({"large"}), numbers.weakness({"even", "odd"})
    (6, 3, 0)
    """
    if not isinstance(programs, Mapping):
        raise ValueError(f"programs must map names to sets of states, not be a {type(programs).__name__}")
    _limit(len(programs), "programs")
    world = _set(states, "states")
    if not world:
        raise ValueError("states must not be empty")
    vocabulary = {name: _set(holds, f"programs[{name!r}]") for name, holds in programs.items()}
    for name, holds in vocabulary.items():
        if holds - world:
            raise ValueError(f"programs[{name!r}] holds {min(holds - world, key=repr)!r}, which is not among states")
    bits = {name: 1 << place for place, name in enumerate(vocabulary)}
    possible = np.zeros(1 << len(bits), dtype=bool)  # a flag for each set of programs, however many states there are
    possible[[sum(bit for name, bit in bits.items() if state in vocabulary[name]) for state in world]] = True
    for bit in bits.values():  # a statement stays possible without any one of its programs
        halves = possible.reshape(-1, 2, bit)
        halves[:, 0] |= halves[:, 1]
    found = [frozenset(name for name, bit in bits.items() if code & bit) for code in np.flatnonzero(possible).tolist()]
    return Language(world, vocabulary, tuple(sorted(found, key=len)))


def task(language: Language, inputs: Iterable[Iterable[Hashable]], outputs: Iterable[Iterable[Hashable]]) -> Task:
    r"""Find the correct policies, those with :math:`\mathrm{Ext}(I) \cap \mathrm{Ext}(\pi) = O` (Bennett, 2026).

    ``inputs`` :math:`I` and ``outputs`` :math:`O` are lists of statements, and each output must extend an input.

    >>> numbers = language({"even": [2, 4], "odd": [1, 3], "large": [3, 4]}, states=[1, 2, 3, 4])
    >>> [sorted(policy) for policy in task(numbers, [{"large"}], [{"large", "even"}]).policies]
    [['even'], ['even', 'large']]
    """
    given = [_names(language, statement, "each of inputs") for statement in inputs]
    wanted = frozenset(_names(language, statement, "each of outputs") for statement in outputs)
    if impossible := [statement for statement in given if not language.truth_set(statement)]:
        raise ValueError(f"inputs holds {sorted(impossible[0], key=repr)}, which is true in no state")
    seen = language.extension(*given)
    if stray := wanted - seen:
        raise ValueError(f"outputs holds {sorted(next(iter(stray)), key=repr)}, which is not in the inputs' extension")
    shared = frozenset(language.programs).intersection(*wanted)
    unwanted = sorted(seen - wanted, key=len, reverse=True)  # the longest rule out most
    policies = tuple(p for p in language.statements if p <= shared and not any(p <= y for y in unwanted))
    return Task(language, wanted, seen, frozenset(language.statements) - seen, policies)


def number_game() -> Task:
    """The book's example: six words about a number from 1 to 12, and a task whose weakest policy is not its shortest.

    >>> game = number_game()
    >>> game.language.spell(max(game.policies, key=game.language.weakness))
    '{even, triple}'
    """
    words = {
        "even": range(2, 13, 2),
        "triple": range(3, 13, 3),
        "small": range(1, 7),
        "large": range(7, 13),
        "twodigit": range(10, 13),
        "mid": range(8, 11),
    }
    liked = {"even", "triple", "small"}
    return task(language(words, range(1, 13)), [liked, {"mid"}], [liked])


def futures(task: Task) -> tuple[Ints, list[int]]:
    r"""Every set of demands :math:`S \subseteq U`, and each correct policy's buffer, with a bit for each statement.

    Bit :math:`k` stands for the :math:`k`-th unseen statement in the language's order.

    >>> demands, buffers = futures(number_game())
    >>> len(demands), int(((demands & ~buffers[0]) == 0).sum())  # the shortest policy survives 8
    (524288, 8)
    """
    if len(task.unseen) > MAX_UNSEEN:
        raise ValueError(
            f"task has {len(task.unseen)} unseen statements; the futures of at most {MAX_UNSEEN} are listed"
        )
    unseen = [y for y in task.language.statements if y in task.unseen]
    buffers = [sum(1 << k for k, y in enumerate(unseen) if policy <= y) for policy in task.policies]
    return np.arange(1 << len(unseen), dtype=np.int64), buffers


def labelling_language(labellings: ArrayLike, n_classes: int = 2) -> Language:
    """The language of partial labellings whose states are the rows of ``labellings`` (Bennett, 2026).

    The program ``(i, c)`` holds in the rows that give input ``i`` the class ``c``.

    >>> len(labelling_language([[0, 0], [0, 1], [1, 0], [1, 1]]).statements)  # each input: class 0, class 1 or open
    9
    """
    table = as_indices(labellings, "labellings", 2, below=as_count(n_classes, "n_classes", least=2))
    _limit(table.shape[1] * n_classes, "labellings")
    if not len(table):
        raise ValueError("labellings must have at least one row")
    rows = [tuple(row) for row in table.tolist()]
    pairs = product(range(table.shape[1]), range(n_classes))
    return language({(i, c): [row for row in rows if row[i] == c] for i, c in pairs}, rows)


def head_language(features: ArrayLike, n_classes: int = 2) -> Language:
    r"""The :func:`labelling_language` of the labellings that an affine head can give ``features`` (Bennett, 2026).

    A labelling :math:`y` is a state if some :math:`(W, b)` has :math:`(W_{y_i} - W_c) \cdot \varphi_i + b_{y_i} - b_c
    > 0` for each row :math:`\varphi_i` and rival class :math:`c`. With each column scaled to a range of 1 and the
    head's entries in :math:`[-1, 1]`, a margin of 1e-8 or less counts as none.

    >>> len(head_language([[0, 0], [0, 1], [1, 0], [1, 1]]).states)  # all but exclusive-or and its opposite
    14
    """
    points = as_floats(features, "features", 2)
    _limit(len(points) * as_count(n_classes, "n_classes", least=2), "features")
    if not len(points):
        raise ValueError("features must have at least one row")
    spread = np.ptp(points, axis=0)
    points = np.c_[(points - points[0]) / np.where(spread > 0, spread, 1), np.ones(len(points))]
    candidates = product(range(n_classes), repeat=len(points))
    return labelling_language([y for y in candidates if _best_margin(points, y, n_classes) > 1e-8], n_classes)


def _best_margin(points: Floats, labels: tuple[int, ...], n_classes: int) -> float:
    unit = np.eye(n_classes)
    rivals = [(x, y, c) for x, y in zip(points, labels, strict=True) for c in range(n_classes) if c != y]
    rows = np.array([[*np.kron(unit[c] - unit[y], x), 1] for x, y, c in rivals])  # the margin is the last unknown
    solved = linprog(np.r_[np.zeros(rows.shape[1] - 1), -1], rows, np.zeros(len(rows)), bounds=(-1, 1))
    if not solved.success:
        raise RuntimeError(f"the linear program for labelling {labels} was not solved: {solved.message}")
    return -solved.fun


def _limit(n_programs: int, name: str) -> None:
    if n_programs > MAX_PROGRAMS:
        raise ValueError(f"{name} gives a vocabulary of {n_programs} programs; at most {MAX_PROGRAMS} are enumerated")


def _set(items: Iterable[Hashable], name: str) -> frozenset[Hashable]:
    if isinstance(items, frozenset):
        return items
    if not isinstance(items, str):
        with suppress(TypeError):
            if len(listed := list(islice(items, MAX_STATES + 1))) > MAX_STATES:
                raise ValueError(f"{name} must have at most {MAX_STATES:,} items")
            return frozenset(listed)
    raise ValueError(f"{name} must be a set or list of hashable items, not {items!r}")


def _names(language: Language, statement: Iterable[Hashable], name: str) -> Statement:
    names = _set(statement, name)
    if unknown := names.difference(language.programs):
        raise ValueError(f"{name} must name programs of the vocabulary, and {min(unknown, key=repr)!r} is not one")
    return names
