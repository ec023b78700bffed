"""Can one affine head give these features these labels?"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._support.checks import Floats, Ints, as_count, as_floats, as_indices, as_numbers, same_length
from .certificates import Conflict, Verdict, least_margin
from .solvers import MAX_ENTRIES, Solver, check_size, check_solver
from .whitening import whiten


@dataclass(frozen=True, eq=False)
class Feasibility:
    """A verdict with its evidence, as :func:`check_feasible` returns it.

    Attributes
    ----------
    verdict : Verdict
    head : (W, b) or None
        When feasible: ``features @ W.T + b`` gives every input its label by a margin of at least 1.
    conflict : Conflict or None
        When infeasible: the constraints that clash.
    """

    verdict: Verdict
    head: tuple[Floats, Floats] | None = None
    conflict: Conflict | None = None


def check_feasible(
    features: ArrayLike, labels: ArrayLike, *, n_classes: int | None = None, solver: str = "auto"
) -> Feasibility:
    r"""Decide whether one affine head gives every input its label (Bennett 2026).

    The statement is feasible when some :math:`(W, b)` has, for every input :math:`i` and class :math:`c \ne y_i`,

    .. math:: (W_{y_i} - W_c) \cdot \varphi(x_i) + b_{y_i} - b_c \ge 1.

    Both answers are checked against a certificate, and anything else is unresolved. A statement counts as infeasible
    when a head on the whitened features would need a norm above :math:`10^7`.

    Parameters
    ----------
    features : (inputs, d) array
    labels : (inputs,) integers
    n_classes : int, optional
        The number of rows of the head. By default, the largest label plus one.
    solver : {"auto", "highs", "pulp"}
        ``"auto"`` is a compiled dual active-set method (Goldfarb and Idnani 1983), then HiGHS for what it leaves open.

    Examples
    --------
    >>> W, b = check_feasible([[1], [-1]], [1, 0]).head
    >>> round(float(W[1, 0] - W[0, 0]), 6)
    1.0
    >>> check_feasible([[1], [1]], [1, 0]).verdict.name
    'INFEASIBLE'
    """
    check_solver(solver)
    n_classes = None if n_classes is None else as_count(n_classes, "n_classes")
    features = as_features(features, "features")
    labels = as_indices(labels, "labels", below=n_classes)
    same_length(features=features, labels=labels)
    n_classes = n_classes or int(labels.max(initial=0)) + 1
    classes, compact = np.unique(labels, return_inverse=True)  # a class with no input constrains nothing
    check_size("features", len(features), features.shape[1], len(classes))
    if n_classes * max(features.shape) > MAX_ENTRIES:
        raise ValueError(
            f"n_classes, by default the largest of labels plus one, is above the size limit: {n_classes:,}"
        )
    white = whiten(features)
    engine = Solver(white.points, compact, len(classes), 0, solver)
    answer = engine.base
    if isinstance(answer, Conflict):
        answer = engine.simplest(answer)
        order = np.lexsort((answer.rivals, answer.inputs))
        conflict = Conflict(answer.inputs[order], classes[answer.rivals[order]], answer.weights[order])
        return Feasibility(Verdict.INFEASIBLE, conflict=conflict)
    if answer is None:
        return Feasibility(Verdict.UNRESOLVED)
    weights = np.zeros((n_classes, features.shape[1]))
    biases = np.zeros(n_classes)
    weights[classes], biases[classes] = white.restore(answer)
    lowest = (features @ weights[classes].T + biases[classes]).min(initial=0.0)
    biases[np.setdiff1d(np.arange(n_classes), classes)] = lowest - 1
    head = _with_unit_margin(weights, biases, features, labels)
    return Feasibility(Verdict.UNRESOLVED if head is None else Verdict.FEASIBLE, head)


def as_features(value: ArrayLike, name: str, width: int = 0) -> Floats:
    """Return features as a matrix. An empty list passes as no rows of ``width`` features."""
    if math.prod(shape := getattr(value, "shape", ())) > MAX_ENTRIES:  # before anything is copied
        raise ValueError(
            f"{name} is too large: its shape {tuple(shape)} is above the size limit of {MAX_ENTRIES:,} numbers. "
            "Use fewer inputs or features"
        )
    array = as_numbers(value, name)
    return as_floats(array.reshape(0, width) if array.shape == (0,) else array, name, 2)


def _with_unit_margin(weights: Floats, biases: Floats, features: Floats, labels: Ints) -> tuple[Floats, Floats] | None:
    """Scale a head so that its least margin is 1 plus room for rounding, if it has one in the caller's coordinates."""
    rounding = 8 * np.finfo(float).eps * (np.abs(features) @ np.abs(weights).T + np.abs(biases)).max(initial=0.0)
    margin = least_margin(weights @ features.T + biases[:, None], labels) - rounding
    return (weights / margin, biases / margin) if margin > 0 else None
