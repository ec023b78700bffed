"""Verdicts, and the checks that turn a solver's answer into one. Nothing here shares code with a solver."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from .._support.checks import Floats, Ints

RESOLUTION = 1e-7  # a statement is infeasible when no whitened head of norm 1 has a larger margin than this
ROUNDING = 1e-11  # a smaller margin than this, for a head of norm 1, could be an accident of arithmetic


class Verdict(IntEnum):
    """What is known of a statement: ``FEASIBLE`` (1), ``INFEASIBLE`` (0) or ``UNRESOLVED`` (-1).

    Examples
    --------
    >>> Verdict(1).name
    'FEASIBLE'
    """

    FEASIBLE = 1
    INFEASIBLE = 0
    UNRESOLVED = -1


@dataclass(frozen=True, eq=False)
class Conflict:
    r"""Constraints that no head can meet together.

    Constraint :math:`j` says that input :math:`i_j` scores its label :math:`y_j` above the rival class :math:`c_j`.
    The weighted sum of these margins is zero for every head, so they cannot all be positive (Gordan's theorem):

    .. math:: \sum_j \lambda_j \, (e_{y_j} - e_{c_j}) \, (\varphi(x_{i_j}), 1)^\top = 0.

    Attributes
    ----------
    inputs : integers
        The row :math:`i_j` of each constraint. A row appears once for each of its rivals.
    rivals : integers
        The rival class :math:`c_j`.
    weights : floats
        The weights :math:`\lambda_j`, which are positive and sum to one.

    Examples
    --------
    >>> from flatlib import check_feasible
    >>> conflict = check_feasible([[0], [1], [2]], [0, 1, 0]).conflict
    >>> conflict.inputs.tolist(), conflict.rivals.tolist(), conflict.weights.round(2).tolist()
    ([0, 1, 2], [1, 0, 1], [0.25, 0.5, 0.25])
    """

    inputs: Ints
    rivals: Ints
    weights: Floats


Answer = Floats | Conflict | None  # from a solver: a head with one row for each class, a conflict, or neither


def weighted_conflict(inputs: Ints, rivals: Ints, weights: Floats) -> Conflict:
    """The constraints of positive weight, with their weights scaled to sum to one."""
    (used,) = (weights > 0).nonzero()
    weights = weights[used]
    return Conflict(inputs[used], rivals[used], weights / weights.sum())


def least_margin(scores: Floats, labels: Ints) -> float:
    """The smallest lead of an input's label over a rival, from scores of shape (classes, inputs)."""
    own = (labels, np.arange(len(labels)))
    rivals = scores.copy()
    rivals[own] = -np.inf
    return float((scores[own] - rivals.max(axis=0, initial=-np.inf)).min(initial=np.inf))


def proves_feasible(points: Floats, labels: Ints, head: Floats) -> bool:
    """Whether the head gives every point its label, by more than rounding could."""
    return bool(least_margin(head @ points.T, labels) > ROUNDING * np.vdot(head, head) ** 0.5)


def proves_infeasible(points: Floats, labels: Ints, conflict: Conflict, resolution: float = RESOLUTION) -> bool:
    """Whether the weights are a distribution over real constraints whose normals cancel to within the resolution."""
    own = labels[conflict.inputs]
    rivals = conflict.rivals
    weights = conflict.weights
    shares = weights.tolist()
    if not (abs(sum(shares) - 1) < 1e-9 and min(shares) >= 0) or np.count_nonzero(own == rivals):
        return False
    classes = np.arange(max(own.tolist() + rivals.tolist()) + 1)[:, None]
    total = np.subtract(own == classes, rivals == classes, dtype=float) * weights @ points[conflict.inputs]
    return bool(np.vdot(total, total) <= resolution**2)


def certified(points: Floats, labels: Ints, answer: Answer, resolution: float = RESOLUTION) -> Answer:
    """The answer if it proves what it claims, and otherwise None."""
    if isinstance(answer, Conflict):
        return answer if proves_infeasible(points, labels, answer, resolution) else None
    return answer if answer is not None and proves_feasible(points, labels, answer) else None


def trimmed(points: Floats, labels: Ints, conflict: Conflict) -> Conflict:
    """A certified conflict without the constraints of negligible weight, provided that it still holds without them."""
    for least in (1e-4, 1e-6, 1e-8):
        kept = conflict.weights > least * conflict.weights.max()
        smaller = weighted_conflict(conflict.inputs, conflict.rivals, conflict.weights * kept)
        if proves_infeasible(points, labels, smaller):
            return smaller
    return conflict
