"""Coordinates in which every invertible affine image of a set of features looks the same, up to a rotation."""

from dataclasses import dataclass

import numpy as np

from .._support.checks import Floats
from .rounding import grid_errors, rounding_errors

RANK_TOLERANCE = 1e-10  # weaker directions than this, relative to the strongest, count as rounding
LEAST_SPREAD = 1e-4  # of a column's magnitude; keeps the rounding in a shifted column below RANK_TOLERANCE


@dataclass(frozen=True)
class Whitened:
    """``points`` is ``(features - centre) @ transform`` with a column of ones appended.

    ``blur`` is the error that an earlier rounding may have left in the points, along the direction that it hit hardest.
    """

    points: Floats
    centre: Floats
    transform: Floats
    blur: float = 0.0

    @property
    def rank(self) -> int:
        return self.transform.shape[1]

    def restore(self, head: Floats) -> tuple[Floats, Floats]:
        """The weights and biases that give the features the scores that ``head`` gives the points."""
        weights = head[:, :-1] @ self.transform.T
        return weights, head[:, -1] - weights @ self.centre


def whiten(*blocks: Floats) -> Whitened:
    """Stack and centre the rows, drop the directions that hold only rounding, and give the others unit variance."""
    features = np.vstack(blocks)
    n, width = features.shape
    if n == 0 or width == 0:
        return Whitened(np.ones((n, 1)), np.zeros(width), np.zeros((width, 0)))
    unit = np.ldexp(0.5, np.frexp(np.abs(features).max(axis=0))[1])  # a power of two, so dividing by it is exact
    scaled = features / unit
    centre = scaled[0] + (scaled - scaled[0]).mean(axis=0)  # exact for a constant column
    spread = np.maximum(np.abs(scaled - centre).max(axis=0), LEAST_SPREAD)
    scaled = (scaled - centre) / spread
    _, singular, directions = np.linalg.svd(scaled, full_matrices=False)
    deviations = singular / np.sqrt(n)
    kept = deviations > RANK_TOLERANCE * max(deviations[0], 1.0)
    rotation = directions[kept].T / deviations[kept]
    errors = np.vstack([rounding_errors(block) for block in blocks])
    zeros = np.mean(features == 0, axis=0)
    rectified = features.min() == 0 and zeros[zeros < 1].sum() > 0.01 * width  # rounding keeps those on their faces
    if not rectified:
        halved = (errors > 2.0**-12 * np.abs(features)).any(axis=0)  # their last bits say more than a grid does
        errors[:, ~halved] = np.maximum(errors[:, ~halved], grid_errors(features[:, ~halved]))
    rotation, blur = _above_rounding(rotation, errors / unit / spread) if errors.any() else (rotation, 0.0)
    points = np.ones((n, rotation.shape[1] + 1))
    points[:, :-1] = (scaled @ rotation)[_first_copies(features)]  # a matrix product may round equal rows unequally
    with np.errstate(over="ignore"):  # only a head for features near 1e-308 can overflow, and heads are checked
        return Whitened(points, centre * unit, rotation / spread[:, None] / unit[:, None], 0 if rectified else blur)


def _above_rounding(rotation: Floats, errors: Floats) -> tuple[Floats, float]:
    """The part of a whitening map whose directions vary by more than such errors could, and the largest error left."""
    columns = np.sqrt(np.mean(errors**2, axis=0))
    rows = np.linalg.norm(errors[:, columns > 0] / columns[columns > 0], axis=1)
    _, shares, directions = np.linalg.svd(columns[:, None] * rotation, full_matrices=False)
    real = shares * (1 + rows.max() / np.sqrt(len(rows))) < 1  # the factor is the reach of a random matrix
    return rotation if real.all() else rotation @ directions[real].T, float(shares[real].max(initial=0))


def _first_copies(features: Floats) -> list[int]:
    first: dict[bytes, int] = {}
    return [first.setdefault(row.tobytes(), i) for i, row in enumerate(features)]
