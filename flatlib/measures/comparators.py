"""The measures that need no derivative of the network: its loss, its relative flatness and its size."""

import math
from typing import Unpack

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from .batches import Inputs
from .head import Reading, read
from .outputs import UnsupportedModel, agree, finite
from .running import Options, Run, Selection, running, weights_of


def train_loss(
    model: nn.Module,
    inputs: Inputs,
    labels: ArrayLike | None = None,
    *,
    batch_size: int | None = None,
    **options: Unpack[Options],
) -> float:
    """The mean loss. The parameters are those of :func:`hessian_trace`."""
    with running(model, inputs, labels, batch_size, **options) as run:
        return sum(finite(loss, "loss").item() for loss in run.losses())


def relative_flatness(
    model: nn.Module,
    inputs: Inputs,
    labels: ArrayLike | None = None,
    *,
    head: str | nn.Module | None = None,
    batch_size: int | None = None,
    **options: Unpack[Options],
) -> float:
    r"""The curvature of the loss in the head, relative to the head's size (Petzka et al. 2021).

    .. math:: \operatorname{mean}_i |\varphi_i|^2 \sum_c p_c\,|W[c]-p^\top W|^2

    Each feature is first divided by its standard deviation over the inputs, and its column of :math:`W` multiplied by
    it, so that rescaling single features changes nothing. Constant features are dropped.

    Parameters
    ----------
    model, head
        As for :func:`head_features`.
    inputs, labels, batch_size, loss, parameters, dtype
        As for :func:`hessian_trace`, though only the head counts, whatever ``parameters`` says. With another ``loss``,
        the sum over classes becomes :math:`\operatorname{tr}(W^\top H W)`, for its Hessian :math:`H` in the logits.

    Examples
    --------
    Here :math:`|\varphi|=1` and :math:`W=(1,-1)`, which leaves :math:`4p_0p_1 = \cosh^{-2} 1`.

    >>> model = nn.Linear(1, 2, bias=False)
    >>> model.weight.data = torch.tensor([[1.0], [-1.0]])
    >>> round(relative_flatness(model, [[1.0], [-1.0]], [0, 1]), 6), round(math.cosh(1) ** -2, 6)
    (0.419974, 0.419974)
    """
    with running(model, inputs, labels, batch_size, **options) as run:
        n_rows = sum(run.sizes)
        count = 0
        mean = squares = largest = torch.zeros((), dtype=torch.float64)
        for features in (reading.features for reading in read(run, run.rows, head)):  # moments, merged batch by batch
            shift = features.mean(0) - mean
            count = count + len(features)
            share = len(features) / count
            squares = squares + len(features) * (features.var(0, correction=0) + shift.square() * (1 - share))
            mean = mean + shift * share
            largest = largest.maximum(features.abs().amax(0))
        scale = (squares / n_rows).sqrt()
        live = scale > 16 * torch.finfo(run.dtype).eps * largest
        total = 0.0
        for reading in read(run, run.rows, head):
            curvature = _curvature(run, reading, reading.weight[:, live] * scale[live])
            total += float((reading.features[:, live] / scale[live]).square().sum(1) @ curvature)
    return total / n_rows


def _curvature(run: Run, reading: Reading, weight: Tensor) -> Tensor:
    """tr(W^T H W) for each row, where H is the Hessian of its loss in the head's outputs."""
    if run.loss is None:  # the variance of W's rows under p, from their distances, so that nothing cancels
        p = reading.logits.softmax(1)
        if len(weight) == 1:
            weight = torch.cat([0 * weight, weight])
        distances = torch.cdist(weight, weight, compute_mode="donot_use_mm_for_euclid_dist").square()
        return (p @ distances * p).sum(1) / 2
    batch = reading.batch
    output = run.output(reading.batch)
    affine = reading.affine.to(run.device, run.dtype).requires_grad_()
    shape = run.scores(output, len(batch)).shape
    try:
        loss = run.loss_of((affine.log_softmax(1) if reading.logged else affine).view(shape), batch)
        if not agree(loss.detach(), run.loss_of(output, batch)):
            raise ValueError("it reads more of the output")
        (slope,) = torch.autograd.grad(loss * len(batch), affine, create_graph=True)
        columns = [torch.autograd.grad(column.sum(), affine, retain_graph=True)[0] for column in slope.T]
    except (RuntimeError, TypeError, ValueError, LookupError, AttributeError) as error:
        raise UnsupportedModel(f"loss must be a smooth function of a tensor of logits alone: {error}") from error
    return torch.einsum("cik,ck->i", torch.stack(columns).cpu().double(), weight @ weight.T)


def parameter_norm(model: nn.Module, *, parameters: Selection = None) -> float:
    r"""The Euclidean norm :math:`\|w\|_2` of all weights and biases (see Neyshabur et al. 2017).

    Frozen parameters count, shared ones count once, and buffers such as batch norm's statistics do not.
    ``parameters`` is as for :func:`hessian_trace`.

    Examples
    --------
    >>> model = nn.Linear(1, 1)
    >>> _ = nn.init.constant_(model.weight, 3), nn.init.constant_(model.bias, 4)
    >>> parameter_norm(model)
    5.0
    """
    weights = weights_of(model, parameters).values()
    return math.hypot(*(float(weight.detach().cpu().double().norm()) for weight in weights))
