"""Random directions in the space of weights."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from .forward import flat


def signs(size: int, rng: np.random.Generator, like: Tensor, out: Tensor | None = None) -> Tensor:
    """Random signs, which are the same on every device and in every precision."""
    drawn = torch.from_numpy(rng.integers(2, size=size, dtype=np.int8)).mul_(2).sub_(1)
    return drawn.to(like) if out is None else out.copy_(drawn)


class Direction:
    """A random move of each tensor in proportion to its size. As an outer product, it takes little memory."""

    def __init__(self, weights: Iterable[Tensor], rng: np.random.Generator) -> None:
        self.weights = [torch.atleast_1d(weight.detach()) for weight in weights if weight.numel()]
        sizes = [float(weight.norm()) / math.sqrt(weight.numel()) or 1.0 for weight in self.weights]
        self.rows = torch.tensor(rng.standard_normal(sum(map(len, self.weights)))).to(self.weights[0])
        self.columns = [
            size * signs(w[0].numel(), rng, w).view(w.shape[1:]) for w, size in zip(self.weights, sizes, strict=True)
        ]

    def move(self, distance: float) -> None:
        rows = self.rows.split([len(weight) for weight in self.weights])
        for weight, row, column in zip(self.weights, rows, self.columns, strict=True):
            weight.addcmul_(row.view(-1, *[1] * column.ndim), column, value=distance)

    def shadow(self, parts: list[Tensor]) -> Tensor:
        """A short vector about as long as a gradient. Its dot product with ``rows`` is the slope along the move."""
        triples = zip(filter(Tensor.numel, parts), self.weights, self.columns, strict=True)
        return flat(part.reshape(len(weight), -1) @ column.flatten() for part, weight, column in triples)
