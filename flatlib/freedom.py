"""From a model and its three sets of inputs to a bank's verdicts, with a tested cure when they are all the same."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Unpack

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from .bank import Bank, BankScore, sample_bank
from .bank.paths import check_bank
from .bank.scoring import diagnose
from .bank.solvers import check_size
from .bank.whitening import whiten
from .checks import Progress, Tick, as_indices, as_numbers
from .measures.batches import Rows
from .measures.costs import passes
from .measures.head import read
from .measures.outputs import UnsupportedModel
from .measures.running import Options, rehearsing, running

TRIAL_PATHS = 16  # a cure that leaves some of these feasible and some not does so for the whole bank


@dataclass(frozen=True)
class Problem:
    """The features and logits of the child inputs, the anchors and the probes, in that order.

    ``labels`` are those of the base, which is all but the probes, and ``kept`` marks the base rows that count.
    """

    features: Tensor
    logits: Tensor
    labels: Tensor
    kept: Tensor
    bank: Bank
    precision: torch.dtype  # that the model ran in

    @property
    def right(self) -> Tensor:
        return self.logits[: len(self.labels)].argmax(1) == self.labels

    @property
    def blurred(self) -> bool:
        features = self.features.to(self.precision).double().numpy()
        white = whiten(features)
        return white.rank < min(int(features.any(0).sum()), len(features) - 1) or white.blur > 1e-4

    def judge(self, progress: Progress = None) -> tuple[BankScore, str | None]:
        base, probes = self.features.to(self.precision).tensor_split([len(self.labels)])
        return diagnose(base[self.kept], self.labels[self.kept], probes, self.bank, progress=progress)


def check_problem(
    model: nn.Module,
    sets: list[Rows],
    head: str | nn.Module | None,
    layer: str | None,
    bank: Bank | None,
    drop: ArrayLike,
    **options: Unpack[Options],
) -> tuple[list[int], Bank, Tensor]:
    """The sets' sizes, the bank and the mask. A few rows of each set show most faults, and the size of the problem."""
    sizes = []
    present = set()
    for rows in sets:
        with rehearsing(model, rows, **options) as run:
            if rows is sets[0]:
                present = {label for batch in rows for label in run.classes(batch).tolist()}
            width = next(read(run, [rows.sample(2)], head, layer)).features.shape[1]
            sizes.append(sum(map(len, rows)))
            n_classes = run.n_classes
    bank = _bank_for(bank, sizes[-1], n_classes)
    try:
        check_size("the problem", sum(sizes), width, len({*present, *bank.labels.flat}))
    except ValueError as error:
        narrower = ', or layer="logits",' if n_classes < width else ""
        raise UnsupportedModel(f"{error}: a sample of child_inputs{narrower} will do") from None
    mask = torch.tensor(as_numbers(drop, "drop_mistakes"), dtype=torch.bool)
    if mask.shape not in ((), (sizes[0],)):
        raise ValueError(f"drop_mistakes must be True, False, or one of those for each of {sizes[0]} child inputs")
    for rows, referring in [(sets[-1], "the bank"), (sets[0], "drop_mistakes")][: 1 + mask.ndim]:
        if rows.shuffled:
            raise ValueError(f"{rows.name} must keep one order, to which {referring} refers: turn off its shuffling")
    return sizes, bank, mask


def read_problem(
    model: nn.Module,
    sets: list[Rows],
    head: str | nn.Module | None,
    layer: str | None,
    bank: Bank | None,
    drop: ArrayLike,
    stage: Callable[[str], Tick],
    **options: Unpack[Options],
) -> Problem:
    """Run the model on the sets, whose first is labelled and whose last is the probes, unless they are too large."""
    sizes, bank, mask = check_problem(model, sets, head, layer, bank, drop, **options)
    parts = []
    for rows, size in zip(sets, sizes, strict=True):
        with running(model, rows, passes=passes("joint_bank"), **options) as run:
            tick = stage(rows.name)
            done = 0
            for reading in read(run, rows, head, layer):
                labels = run.classes(reading.batch) if rows is sets[0] else reading.logits.argmax(1)
                parts.append((reading.features, reading.logits, labels))
                done += len(labels)
                tick(done, size)
    features, logits, labels = map(torch.cat, zip(*parts, strict=True))
    if layer == "logits":
        features = _free(logits)
    kept = torch.ones(sum(sizes[:-1]), dtype=torch.bool)
    problem = Problem(features, logits, labels[: len(kept)], kept, bank, run.dtype)
    kept[: sizes[0]] = ~mask if mask.ndim else problem.right[: sizes[0]] | ~mask
    return problem


def _free(logits: Tensor) -> Tensor:
    """The centred logits but one, which the others fix, so that its rounding cannot pass for a feature."""
    return (logits - logits.mean(1, keepdim=True))[:, 1:]


def _bank_for(bank: Bank | None, n_probes: int, n_classes: int) -> Bank:
    if bank is None and n_probes < 16:
        raise ValueError(f"probe_inputs has {n_probes} rows, but the default bank needs 16: add rows or pass a bank")
    bank = sample_bank(n_probes, n_classes) if bank is None else bank
    check_bank(bank)
    if bank.n_classes != n_classes:
        raise ValueError(f"bank has {bank.n_classes} classes, but the model has {n_classes}")
    as_indices(bank.probes, "bank.probes, which are rows of probe_inputs,", 2, below=n_probes)
    return bank


def find_cure(problem: Problem, score: float) -> str:
    """The first change of arguments that brings a saturated score between 0 and 1, found by trying it."""
    wrong = int((problem.kept & ~problem.right).sum())
    for arguments, changed in _changes(problem, wrong):
        bank = changed.bank
        few = Bank(bank.probes[:TRIAL_PATHS], bank.labels[:TRIAL_PATHS], bank.orders, bank.n_classes)
        trial, _ = replace(changed, bank=few).judge()
        if trial.lower > 0 and trial.upper < 1:
            why = f" The model gets {wrong} child inputs wrong." if "drop_mistakes=True" in arguments else ""
            return f"Pass {' and '.join(arguments)}, which scores about {trial.lower:.2f} on a sample of the bank.{why}"
    more = "more child inputs or probes" if score else "fewer child inputs, or a wider layer"
    return f'No choice of layer="logits", drop_mistakes=True and other orders helps. Use {more}.'


def _changes(problem: Problem, wrong: int) -> Iterator[tuple[list[str], Problem]]:
    """Problems to try, each with the arguments that pose it. The bank is changed last."""
    n_classes = problem.bank.n_classes
    n_probes = len(problem.features) - len(problem.labels)
    ways: list[tuple[list[str], Problem]] = [([], problem)]
    if n_classes < problem.features.shape[1]:
        ways.append((['layer="logits"'], replace(problem, features=_free(problem.logits))))
    if wrong:
        kept = problem.kept & problem.right
        ways += [([*words, "drop_mistakes=True"], replace(way, kept=kept)) for words, way in ways]
    yield from ways[1:]
    orders = tuple(2**power for power in range(min(n_probes, 128).bit_length()))
    bank = sample_bank(n_probes, n_classes, orders=orders)
    for words, way in reversed(ways):
        yield [*words, f"bank=sample_bank({n_probes}, {n_classes}, orders={orders})"], replace(way, bank=bank)
