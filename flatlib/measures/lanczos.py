"""The Lanczos iteration on a symmetric operator. It holds three vectors, where SciPy's holds dozens, on the CPU."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from .._support.checks import Floats
from .outputs import UnsupportedModel

MOST_STEPS = 500
Operator = Callable[[Tensor], Tensor]


def lanczos(multiply: Operator, start: Tensor) -> Iterator[tuple[Floats, Floats, float]]:
    """After each product: the Ritz values in rising order, their weights, and the residual of the largest.

    The vectors are not orthogonalised again. Rounding then repeats a converged value and shares its weight among the
    copies, which harms neither the largest value nor the density.
    """
    vector = start.div_(start.norm())
    previous = None
    diagonal = []
    beside = [0.0]
    del start
    while True:
        product = multiply(vector)
        if previous is not None:
            product.sub_(previous, alpha=beside[-1])
        diagonal.append(dot(product, vector))
        product.sub_(vector, alpha=diagonal[-1])
        peak = float(torch.linalg.vector_norm(product, np.inf)) or 1.0  # the squares of tiny entries would be zero
        product.div_(peak)
        length = dot(product, product) ** 0.5
        values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside[1:], -1))
        beside.append(peak * length)
        exhausted = beside[-1] <= 10 * torch.finfo(vector.dtype).eps * np.abs(values).max()
        yield values, vectors[0] ** 2, 0.0 if exhausted else beside[-1] * abs(vectors[-1, -1])
        if exhausted:
            return
        previous = vector
        vector = product.div_(length)


def largest(multiply: Operator, size: int, like: Tensor, seed: int = 0, tolerance: float = 1e-4) -> float:
    """The largest eigenvalue, once its residual is within ``tolerance`` of it, or of a thousandth of the widest."""
    rng = np.random.default_rng(seed)
    steps = lanczos(multiply, torch.from_numpy(rng.standard_normal(size, dtype=np.float32)).to(like))
    for values, _, residual in islice(steps, MOST_STEPS):
        if residual <= tolerance * max(abs(values[-1]), -1e-3 * values[0]):
            return float(values[-1])
    raise UnsupportedModel(f"the largest eigenvalue did not settle in {MOST_STEPS} products: try dtype=torch.float64")


def dot(one: Tensor, other: Tensor) -> float:
    """A dot product that keeps its digits over millions of float32 entries."""
    pairs = zip(one.reshape(-1).split(2**16), other.reshape(-1).split(2**16), strict=True)
    return float(torch.stack([left @ right for left, right in pairs]).double().sum())
