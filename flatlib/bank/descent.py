"""A quick search for a head on wide features, where statements are mostly feasible and the kernel is dear."""

import numpy as np

from .._support.checks import Floats, Ints
from .certificates import least_margin


def separates(points: Floats, labels: Ints, head: Floats, resolution: float) -> bool:
    """Whether the head's least margin is above the resolution, so that no conflict can exist."""
    return bool(least_margin(head @ points.T, labels) > resolution * np.linalg.norm(head))


def class_sums(points: Floats, labels: Ints, n_classes: int) -> Floats:
    """The least-squares head for one-hot targets, up to scale. It fits any labels on affinely independent points."""
    return (labels == np.arange(n_classes)[:, None]) @ points / len(points)


def shortfalls(points: Floats, labels: Ints, head: Floats) -> Floats:
    """How far each margin is below 1, as (classes, inputs)."""
    scores = head @ points.T
    own = (labels, np.arange(len(labels)))
    short = np.maximum(1 - scores[own] + scores, 0)
    short[own] = 0
    return short


def descend(points: Floats, labels: Ints, head: Floats, steps: int) -> Floats:
    """Lower the sum of squared shortfalls by L-BFGS, until the head separates or the steps run out."""
    from scipy.optimize import minimize  # slow to import, and needed only here

    worst = np.inf

    def loss(flat: Floats) -> tuple[float, Floats]:
        nonlocal worst
        slopes = shortfalls(points, labels, flat.reshape(head.shape))
        value = np.vdot(slopes, slopes) / 2
        worst = slopes.max()
        slopes[labels, np.arange(len(labels))] = -slopes.sum(axis=0)
        return float(value), (slopes @ points).ravel()

    def stop_if_separated(_: Floats) -> None:
        if worst < 0.99:
            raise StopIteration

    options = {"maxiter": steps, "maxcor": 5}
    found = minimize(loss, head.ravel(), jac=True, method="L-BFGS-B", callback=stop_if_separated, options=options)
    return found.x.reshape(head.shape)
