"""The dual active-set method of Goldfarb and Idnani (1983) for the shortest head with every margin at least 1.

Constraint (input i, rival c) has the normal (e_label - e_c) x_i, which is never stored. docs/engine.md has the
mathematics. All compiled code is in this file, because Numba's cache notices changes only to a function's own file.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numba
import numpy as np

from .._support.checks import Floats, Ints

SEPARATED, CLASHED, PAUSED, STUCK = range(4)
ENOUGH_MARGIN = 0.01  # any positive margin settles a statement, so the method need not run to its optimum
LANES = 32  # long rows are padded with zeros to a multiple of this, so that loops over them vectorise whole
SHORTLIST = 0.3  # all points are scored afresh once no known violation is this share of the worst at the last scoring

Given = ParamSpec("Given")
Result = TypeVar("Result")


def compiled(function: Callable[Given, Result]) -> Callable[Given, Result]:
    """Compile on first use. Numba keeps the code beside this file or, failing that, in the user's cache folder."""
    # The kernel allocates nothing, so it can do without Numba's reference counting (_nrt).
    options: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "_nrt": False}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither can be written
        return numba.njit(**options)(function)


class Problem(NamedTuple):
    """Labelled points, of which a statement uses the first few."""

    points: Floats  # the last coordinate of each is 1
    columns: Floats  # the same, transposed
    labels: Ints
    closeness: Floats  # one over each point's length
    scores: Floats  # scratch: a row for each class, then each point's own score and its best rival's
    shortlist: Ints  # scratch: (input, rival) for each violated constraint


class ActiveSet(NamedTuple):
    """The constraints held at margin 1, with a thin QR factorisation of their normals."""

    size: Ints  # one element: how many constraints there are. The row after them holds the one that is entering
    head: Floats  # the classes' weight vectors, end to end: the sum of weights[j] * normal j
    inputs: Ints
    rivals: Ints
    weights: Floats
    basis: Floats  # orthonormal rows
    triangle: Floats  # normal j is the sum over k <= j of triangle[j, k] * basis[k]
    rates: Floats  # scratch


def empty_problem(n_inputs: int, n_classes: int, width: int) -> Problem:
    n = n_inputs + -n_inputs % LANES
    labels = np.zeros(n, np.int64)
    shortlist = np.zeros((n, 2), np.int64)
    points = np.zeros((n, width))
    columns = np.zeros((width, n))
    scores = np.zeros((n_classes + 2, n))
    return Problem(points, columns, labels, np.zeros(n), scores, shortlist)


def empty_set(n_inputs: int, n_classes: int, width: int) -> ActiveSet:
    """The zero head, with room for as many normals as can be independent and one more."""
    room = (n_classes - 1) * min(width, n_inputs) + 1
    unknowns = n_classes * width + -(n_classes * width) % LANES
    size, inputs, rivals = (np.zeros(length, np.int64) for length in (1, room, room))
    basis = np.zeros((room, unknowns))
    triangle = np.zeros((room, room))
    return ActiveSet(size, np.zeros(unknowns), inputs, rivals, np.zeros(room), basis, triangle, np.zeros(room))


@compiled
def advance(problem: Problem, n: int, active: ActiveSet, resolution: float, budget: int) -> int:
    """Bring in up to ``budget`` violated constraints of the first ``n`` points, and say how things stand."""
    steps = 0
    while steps < budget:
        enough = max(ENOUGH_MARGIN, resolution * np.sqrt(_dot(active.head, active.head)))
        _score(problem, n, active.head)
        listed, worst = _list_violations(problem, n, enough)
        if listed == 0:
            return SEPARATED
        while steps < budget:
            listed, row, rival, margin = _review(problem, listed, active.head, SHORTLIST * worst)
            if listed == 0:
                break
            if active.size[0] == len(active.weights):
                return STUCK
            _enter(problem, active, row, rival)
            if _raise_margin(active, margin, resolution):
                return CLASHED
            steps += 1
        steps += 1
    return PAUSED


@compiled
def list_suspects(problem: Problem, start: int, ends: Ints, head: Floats, depth: int, trials: Ints) -> int:
    """Write trials that set each probe's label against the classes ``head`` prefers for it, and return their count."""
    _score(problem, ends[-1], head)
    scores = problem.scores
    count = 0
    for end in ends:
        for _ in range(depth):
            for i in range(start, end):
                rival = _best_rival(scores, i)
                if scores[rival, i] >= scores[-2, i]:
                    trials[count, 0] = end
                    trials[count, 1] = problem.labels[i]
                    trials[count, 2] = rival
                    scores[rival, i] = -np.inf
                    count += 1
        start = end
    return count


@compiled
def screen(
    problem: Problem, trials: Ints, pair: Problem, rows: Ints, active: ActiveSet, resolution: float, budget: int
) -> int:
    """For each trial (n, a, b), try to separate classes a and b alone among the first n points, until one clashes.

    ``pair``, ``rows`` and ``active`` are scratch. A clash is left in ``active``, in the terms of ``problem``.
    """
    for t in range(len(trials)):
        a = trials[t, 1]
        b = trials[t, 2]
        n = 0
        for i in range(trials[t, 0]):
            if problem.labels[i] == a or problem.labels[i] == b:
                rows[n] = i
                pair.labels[n] = problem.labels[i] == b
                pair.closeness[n] = problem.closeness[i]
                for j in range(len(pair.columns)):
                    pair.points[n, j] = pair.columns[j, n] = problem.points[i, j]
                n += 1
        active.size[0] = 0
        active.head[:] = 0.0
        if advance(pair, n, active, resolution, budget) == CLASHED:
            for j in range(active.size[0]):
                active.inputs[j] = rows[active.inputs[j]]
                active.rivals[j] = b if active.rivals[j] else a
            return CLASHED
    return SEPARATED


@compiled
def copy_set(source: ActiveSet, target: ActiveSet) -> None:
    """Make ``target`` a copy of ``source``, touching only the rows in use."""
    target.size[0] = source.size[0]
    for i in range(len(source.head)):
        target.head[i] = source.head[i]
    for j in range(source.size[0]):
        target.inputs[j] = source.inputs[j]
        target.rivals[j] = source.rivals[j]
        target.weights[j] = source.weights[j]
        for i in range(len(source.head)):
            target.basis[j, i] = source.basis[j, i]
        for i in range(j + 1):
            target.triangle[j, i] = source.triangle[j, i]


@compiled
def _score(problem: Problem, n: int, head: Floats) -> None:
    """Find each point's score for its own label, and for its best rival."""
    scores = problem.scores
    labels = problem.labels
    width = len(problem.columns)
    padded = n + -n % LANES
    own = scores[-2]
    best = scores[-1]
    for c in range(len(scores) - 2):
        weights = head[c * width : (c + 1) * width]
        scores[c, :padded] = weights[-1]
        _add_rows(scores[c, :padded], problem.columns, weights[:-1])
    for i in range(n):
        own[i] = scores[labels[i], i]
        scores[labels[i], i] = -np.inf
    best[:padded] = -np.inf
    for c in range(len(scores) - 2):
        for i in range(padded):
            best[i] = max(best[i], scores[c, i])


@compiled
def _best_rival(scores: Floats, i: int) -> int:
    rival = 0
    best = -np.inf
    for c in range(len(scores) - 2):
        if scores[c, i] > best:
            rival = c
            best = scores[c, i]
    return rival


@compiled
def _list_violations(problem: Problem, n: int, enough: float) -> tuple[int, float]:
    """Shortlist each point without enough margin, against its best rival. Return the count and the worst violation.

    A violation is measured as the head's distance from the heads that give the constraint margin 1.
    """
    own = problem.scores[-2]
    best = problem.scores[-1]
    listed = 0
    worst = 0.0
    for i in range(n):
        if own[i] - best[i] <= enough:
            problem.shortlist[listed, 0] = i
            problem.shortlist[listed, 1] = _best_rival(problem.scores, i)
            listed += 1
            worst = max(worst, (1.0 - own[i] + best[i]) * problem.closeness[i])
    return listed, worst


@compiled
def _review(problem: Problem, listed: int, head: Floats, least: float) -> tuple[int, int, int, float]:
    """Keep on the shortlist what is still violated by ``least``. Return the count, and the worst with its margin."""
    shortlist = problem.shortlist
    width = len(problem.columns)
    kept = 0
    worst = 0.0
    chosen = (0, 0, 0.0)
    for k in range(listed):
        row = shortlist[k, 0]
        rival = shortlist[k, 1]
        margin = _margin(head[problem.labels[row] * width :], head[rival * width :], problem.points[row])
        violation = (1.0 - margin) * problem.closeness[row]
        shortlist[kept, 0] = row
        shortlist[kept, 1] = rival
        kept += violation >= least
        if violation > worst:
            worst = violation
            chosen = (row, rival, margin)
    return kept, chosen[0], chosen[1], chosen[2]


@compiled
def _enter(problem: Problem, active: ActiveSet, row: int, rival: int) -> None:
    """Extend the factorisation by one normal, using its two non-zero blocks, by Gram-Schmidt."""
    size = active.size[0]
    basis = active.basis
    width = len(problem.columns)
    active.inputs[size] = row
    active.rivals[size] = rival
    active.weights[size] = 0.0
    rest = basis[size]
    along = active.triangle[size]
    removed = active.rates[:size]
    point = problem.points[row]
    plus = problem.labels[row] * width
    minus = rival * width
    rest[:] = 0.0
    for j in range(width):
        rest[plus + j] = point[j]
        rest[minus + j] = -point[j]
    for k in range(size):
        along[k] = _margin(basis[k, plus:], basis[k, minus:], point)
        removed[k] = -along[k]
    before = _dot(rest, rest)
    _add_rows(rest, basis, removed)
    if _dot(rest, rest) < 1e-3 * before:  # so much cancelled that rounding matters: project once more
        for k in range(size):
            removed[k] = -_dot(basis[k], rest)
            along[k] -= removed[k]
        _add_rows(rest, basis, removed)
    length = along[size] = max(np.sqrt(_dot(rest, rest)), 1e-30)
    scale = 1.0 / length
    for i in range(len(rest)):
        rest[i] *= scale


@compiled
def _raise_margin(active: ActiveSet, margin: float, resolution: float) -> bool:
    """Raise the entering constraint's margin to 1, dropping those whose weights reach 0. True if they clash first."""
    head = active.head
    weights = active.weights
    rates = active.rates
    while True:
        size = active.size[0]
        length = active.triangle[size, size]
        _find_rates(active.triangle, size, rates)
        step = (1.0 - margin) / length**2
        leaving = -1
        for j in range(size):
            if weights[j] < step * rates[j]:
                step = weights[j] / rates[j]
                leaving = j
        total = weights[size] = weights[size] + step
        for j in range(size):
            weights[j] = max(weights[j] - step * rates[j], 0.0)
            total += weights[j]
        for i in range(len(head)):
            head[i] += step * length * active.basis[size, i]
        margin += step * length**2
        clashed = np.sqrt(_dot(head, head)) < resolution * total
        if clashed or leaving < 0:
            active.size[0] = size + 1
            return clashed
        _drop(active, leaving)


@compiled
def _find_rates(triangle: Floats, size: int, rates: Floats) -> None:
    """How fast each weight must fall, as the entering one rises, to keep the active margins at 1."""
    for k in range(size):
        rates[k] = triangle[size, k]
    for j in range(size - 1, -1, -1):
        rate = rates[j] = rates[j] * (1.0 / triangle[j, j])  # the division need not wait for rates[j]
        for k in range(j):
            rates[k] -= rate * triangle[j, k]


@compiled
def _drop(active: ActiveSet, leaving: int) -> None:
    """Remove one constraint, and restore the triangle by plane rotations."""
    size = active.size[0]
    basis = active.basis
    triangle = active.triangle
    for j in range(leaving, size):
        active.inputs[j] = active.inputs[j + 1]
        active.rivals[j] = active.rivals[j + 1]
        active.weights[j] = active.weights[j + 1]
        for k in range(j + 2):
            triangle[j, k] = triangle[j + 1, k]
    for j in range(leaving, size):
        length = np.sqrt(triangle[j, j] ** 2 + triangle[j, j + 1] ** 2)
        cos = triangle[j, j] / length
        sin = triangle[j, j + 1] / length
        for k in range(j, size):
            a = triangle[k, j]
            b = triangle[k, j + 1]
            triangle[k, j] = cos * a + sin * b
            triangle[k, j + 1] = cos * b - sin * a
        for i in range(basis.shape[1]):
            a = basis[j, i]
            b = basis[j + 1, i]
            basis[j, i] = cos * a + sin * b
            basis[j + 1, i] = cos * b - sin * a
    active.size[0] = size - 1


@compiled
def _add_rows(total: Floats, rows: Floats, factors: Floats) -> None:
    """``total += factors @ rows``, four rows at a time so that ``total`` is loaded and stored less often."""
    whole = len(factors) - len(factors) % 4
    for k in range(0, whole, 4):
        a = factors[k]
        b = factors[k + 1]
        c = factors[k + 2]
        d = factors[k + 3]
        for i in range(len(total)):
            total[i] += a * rows[k, i] + b * rows[k + 1, i] + c * rows[k + 2, i] + d * rows[k + 3, i]
    for k in range(whole, len(factors)):
        a = factors[k]
        for i in range(len(total)):
            total[i] += a * rows[k, i]


@compiled
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def _margin(own: Floats, rival: Floats, point: Floats) -> float:
    total = 0.0
    for j in range(len(point)):
        total += (own[j] - rival[j]) * point[j]
    return total
