"""How often each of several models agrees with the others."""

import numpy as np
from numpy.typing import ArrayLike


def agreement_of(predictions: ArrayLike) -> list[float]:
    """For each row of predicted classes, how often the other rows share its prediction (after Jiang et al. 2022).

    A row of -1 stands for a model with no predictions. It gets NaN, as does a model that has no others.

    >>> agreement_of([[0, 1], [0, 0], [-1, -1], [0, 1]])
    [0.75, 0.5, nan, 0.75]
    """
    predictions = np.asarray(predictions)
    alive = predictions[:, 0] >= 0
    found = np.full(len(predictions), np.nan)
    if alive.sum() > 1:
        cells = predictions[alive].astype(np.int64) * predictions.shape[1] + np.arange(predictions.shape[1])
        _, places, votes = np.unique(cells, return_inverse=True, return_counts=True)
        found[alive] = (votes[places].reshape(cells.shape) - 1).mean(1) / (alive.sum() - 1)
    return found.tolist()
