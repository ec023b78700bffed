"""The trace of the Hessian of the loss, and its top eigenvalue."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Unpack

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from .._support.checks import Progress
from .batches import Inputs, as_rows
from .costs import PRODUCTS, as_budget, passes
from .derivatives import Hessian, differentiable, differentiating
from .forward import signs
from .lanczos import largest
from .mlp import exact_trace, is_chain
from .outputs import UnsupportedModel
from .running import Options, rehearsing

SKETCH_VALUES = 2**24  # the most numbers to hold in the sharpest directions
FEWEST_DRAWS = 10  # with fewer random vectors, their spread says too little for a standard error
USUAL_PRODUCTS = 40  # where a progress bar ends for an iteration that stops by itself


class Estimate(float):
    """A float that carries its ``standard_error``: 0 for a closed form, and infinite when too few draws were made.

    Examples
    --------
    >>> trace = Estimate(3.0, 0.5)
    >>> trace + 2 * trace.standard_error
    4.0
    """

    standard_error: float

    def __new__(cls, value: float, standard_error: float = 0.0) -> "Estimate":
        estimate = super().__new__(cls, value)
        estimate.standard_error = float(standard_error)
        return estimate


def hessian_trace(
    model: nn.Module,
    inputs: Inputs,
    labels: ArrayLike | None = None,
    *,
    products: int = PRODUCTS,
    seed: int = 0,
    batch_size: int | None = None,
    progress: Progress = None,
    **options: Unpack[Options],
) -> Estimate:
    r"""The trace of the Hessian of the loss on all the rows.

    For cross-entropy on a chain of ``Linear`` and ReLU layers it is exact. With :math:`p` the softmax, :math:`a_l` the
    input of layer :math:`l` and :math:`J_l` the Jacobian of the logits with respect to that layer's output,

    .. math:: \operatorname{tr}\nabla^2 L = \operatorname{mean}_i \sum_l (|a_l|^2+1) \sum_c p_c\,|J_l[c]-p^\top J_l|^2,

    without the 1 where a layer has no bias. Otherwise it is an unbiased estimate. A quarter of the budget finds the
    sharpest directions, a quarter adds up their curvature, and the remainder is the mean of
    :math:`v^\top \nabla^2 L\, v` over vectors of random signs with those directions removed (Hutch++, Meyer et al.
    2021). A large model gets fewer directions and more vectors, to save memory. The vectors are drawn apart from the
    data, so shuffling, repeating or rebatching the rows changes neither result.

    Every measure takes its data and options as this one does. docs/models.md has the details.

    Parameters
    ----------
    model
        It runs on its own device in evaluation mode, and is left as it was.
    inputs
        A row for each input; a mapping of such arrays, for ``model(**batch)``; a ``Dataset``; or a loader.
    labels
        A class for each input, a row of probabilities, or the targets of ``loss``. A loader gives its own.
    products, seed
        An estimate's budget of Hessian-vector products, each costing about two gradients, and the seed of its vectors.
        Under about 20 products the standard error is unknown, and is given as infinity.
    batch_size
        The most inputs to run at once. By default 256, or fewer when their activations are large.
    progress
        Called as ``progress(done, total)`` during an estimate.
    loss
        A function of ``(outputs, targets)``, which counts as applied to all the rows at once. By default the loss that
        the model returns, or else the mean cross-entropy.
    parameters
        Names of the parameters or modules that may move, or ``"trainable"``. By default all, frozen ones too.
    dtype
        ``torch.float32`` is quicker and needs less memory. By default ``torch.float64``, where the device has it.

    Examples
    --------
    With zero weights both classes have probability 1/2, so the trace is :math:`(|x|^2+1)/2`.

    >>> model = nn.Linear(2, 2)
    >>> _ = nn.init.zeros_(model.weight), nn.init.zeros_(model.bias)
    >>> trace = hessian_trace(model, [[3.0, 4.0]], [0])
    >>> round(trace, 9), trace.standard_error
    (13.0, 0.0)
    >>> round(hessian_trace(model, [[3.0, 4.0]], [0], parameters=["bias"]), 9)
    0.5
    """
    products = as_budget(products, "products")
    seed = as_budget(seed, "seed")
    with rehearsing(model, as_rows(inputs, labels, batch_size), moving=True, **options) as run:
        exact = is_chain(run)
        needed = min(products, max(4, sum(map(torch.numel, run.chosen.values()))))
        run.confirm(0 if exact else passes("hessian_trace", products=needed))
        with suppress(UnsupportedModel):  # later rows may take another path
            if exact:
                return Estimate(exact_trace(run))
        with differentiable(run, order=2):
            return _estimate(Hessian(run, progress, products), products, seed)


def _estimate(hessian: Hessian, products: int, seed: int) -> Estimate:
    """Hutch++ and its standard error. Vectors are drawn again for each batch, so that only the directions are held."""
    size = hessian.size
    rounding = torch.finfo(hessian.like.dtype).eps ** 0.75
    if size <= min(products, SKETCH_VALUES**0.5):
        diagonal = hessian.dense().diag()
        return Estimate(diagonal.sum().item(), rounding * diagonal.abs().sum().item())
    rank = min(products // 4, SKETCH_VALUES // size)
    room = hessian.like.new_empty(size)  # for each random vector in turn

    def draws(number: int, stream: int) -> Iterator[Tensor]:
        rng = np.random.default_rng([seed, stream])
        return (signs(size, rng, hessian.like, room) for _ in range(number))

    def sharpest_then_rest() -> Iterator[Tensor]:
        return chain(basis, (v.addmv_(basis.T, basis @ v, alpha=-1) for v in draws(products - 2 * rank, 1)))

    basis = torch.linalg.qr(hessian.times(lambda: draws(rank, 0), rank).T).Q.T
    curvatures = hessian.along(sharpest_then_rest, products - rank)
    rest = curvatures[rank:]
    error = rest.std(ddof=1) / math.sqrt(len(rest)) if len(rest) >= FEWEST_DRAWS else math.inf
    return Estimate(curvatures[:rank].sum() + rest.mean(), math.hypot(error, rounding * np.abs(curvatures).max()))


def top_eigenvalue(
    model: nn.Module,
    inputs: Inputs,
    labels: ArrayLike | None = None,
    *,
    seed: int = 0,
    batch_size: int | None = None,
    progress: Progress = None,
    **options: Unpack[Options],
) -> float:
    r"""The largest eigenvalue of the Hessian of the loss: the curvature in the sharpest direction.

    .. math:: \lambda_{\max} = \max_{|v|=1} v^\top \nabla^2 L\, v

    The Lanczos iteration runs on Hessian-vector products (as in Dangel et al. 2025) until its residual is below
    :math:`10^{-4}\lambda_{\max}`, which usually takes 10 to 30 of them. A negative eigenvalue of greater size does
    not count.

    Parameters
    ----------
    model, inputs, labels, batch_size, loss, parameters, dtype
        As for :func:`hessian_trace`.
    seed
        Seeds the starting vector.
    progress
        Called as ``progress(done, most)`` as the products are made. The iteration usually stops short of ``most``.

    Examples
    --------
    With zero weights and two classes the Hessian has one nonzero eigenvalue, :math:`(|x|^2+1)/2`.

    >>> model = nn.Linear(2, 2)
    >>> _ = nn.init.zeros_(model.weight), nn.init.zeros_(model.bias)
    >>> round(top_eigenvalue(model, [[3.0, 4.0]], [0]), 6)
    13.0
    """
    seed = as_budget(seed, "seed")
    with differentiating(model, inputs, labels, batch_size, passes=passes("top_eigenvalue"), **options) as run:
        hessian = Hessian(run, progress, USUAL_PRODUCTS)
        return largest(hessian, hessian.size, hessian.like, seed)
