"""The measures that need no derivative of the network: loss, relative flatness, size, and agreement with others."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Unpack

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.utils._pytree import tree_unflatten

from .batches import Batch, Inputs
from .head import Reading, read
from .loans import Selection, weights_of
from .objective import Summed
from .outputs import FAILURES, UnsupportedModel, agree, find_scores, finite, named_parts, unpacked
from .running import Options, Run, running


def train_loss(
    model: nn.Module,
    inputs: Inputs,
    labels: ArrayLike | None = None,
    *,
    batch_size: int | None = None,
    **options: Unpack[Options],
) -> float:
    """The loss on all the rows. The parameters are those of :func:`hessian_trace`."""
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
        As for :func:`hessian_trace`, though only the head counts, whatever ``parameters`` says. With another loss it
        is :math:`\sum_{c,k} \langle W[c], W[k]\rangle \operatorname{tr} H_{ck}`, for its Hessian's blocks in :math:`W`.

    Examples
    --------
    Here :math:`|\varphi|=1` and :math:`W=(1,-1)`, which leaves :math:`4p_0p_1 = \cosh^{-2} 1`.

    >>> model = nn.Linear(1, 2, bias=False)
    >>> model.weight.data = torch.tensor([[1.0], [-1.0]])
    >>> round(relative_flatness(model, [[1.0], [-1.0]], [0, 1]), 6), round(math.cosh(1) ** -2, 6)
    (0.419974, 0.419974)
    """
    with running(model, inputs, labels, batch_size, **options) as run:
        _ = run.objective  # which checks the labels or the loss
        count = 0
        mean = squares = largest = torch.zeros((), dtype=torch.float64)
        for features in (reading.features for reading in read(run, run.rows, head)):  # moments, merged batch by batch
            shift = features.mean(0) - mean
            count = count + len(features)
            share = len(features) / count
            squares = squares + len(features) * (features.var(0, correction=0) + shift.square() * (1 - share))
            mean = mean + shift * share
            largest = largest.maximum(features.abs().amax(0))
        scale = (squares / count).sqrt()
        live = scale > 16 * torch.finfo(run.dtype).eps * largest

        def normalised(batches: Iterable[Batch]) -> Iterator[Reading]:
            for each in read(run, batches, head):
                features, weight = each.features[:, live] / scale[live], each.weight[:, live] * scale[live]
                yield replace(each, features=features, weight=weight)

        if run.usual:
            return sum(map(_cross_entropy_flatness, normalised(run.rows))) / count
        try:
            return _any_flatness(run, normalised)
        except FAILURES as error:
            raise UnsupportedModel(f"loss must be a smooth function of the head's logits alone: {error}") from error


def _cross_entropy_flatness(reading: Reading) -> float:
    """The variance of W's rows under p comes from their distances, so that nothing cancels."""
    p, weight = reading.logits.softmax(1), reading.weight
    if len(weight) == 1:
        weight = torch.cat([0 * weight, weight])
    distances = torch.cdist(weight, weight, compute_mode="donot_use_mm_for_euclid_dist").square()
    return float(reading.features.square().sum(1) @ (p @ distances * p).sum(1) / 2)


def _any_flatness(run: Run, normalised: Callable[[Iterable[Batch]], Iterator[Reading]]) -> float:
    """The caller's loss is applied to all the logits at once. A model's own is followed back to each batch's."""
    first = next(normalised([run.rows.sample(2)]))
    gram = first.weight @ first.weight.T
    if run.loss is None and isinstance(run.objective, Summed):
        if first.logged:
            raise ValueError("a log-softmax lies between, so pass the model's loss as loss=")
        total = 0.0
        for batch, share in run.objective.batches():
            (reading,) = normalised([batch])
            run.model.requires_grad_()
            output = run.output(batch, for_loss=True)
            run.model.requires_grad_(False)
            scores, lengths = named_parts(output)[find_scores(output, len(batch))], reading.features.square().sum(1)
            total += _contract(share * run.loss_of(output, batch.labels), scores, gram, lengths, [reading])
        return total
    kept = [(each.affine, each.features.square().sum(1), each.batch.labels) for each in normalised(run.rows)]
    affines, squares, targets = zip(*kept, strict=True)
    affine, lengths = torch.cat(affines).to(run.device, run.dtype).requires_grad_(), torch.cat(squares)
    labels = None if targets[0] is None else torch.cat(targets)
    output = run.output(first.batch)
    sample, (parts, plan) = run.scores(output, len(first.batch)), unpacked(output)
    scores = (affine.log_softmax(1) if first.logged else affine).view(-1, *sample.shape[1:])
    loss = run.loss_of(tree_unflatten([scores if part is sample else None for part in parts], plan), labels)
    if not agree(loss.detach(), loss.new_tensor(run.value())):
        raise ValueError("it reads more of the output")
    return _contract(loss, affine, gram, lengths, normalised(run.rows))


def _contract(loss: Tensor, logits: Tensor, gram: Tensor, lengths: Tensor, readings: Iterable[Reading]) -> float:
    """The sum of <φ_i, φ_j> <W_c, W_k> d²L / dz_ic dz_jk. Only a loss that couples rows needs more than |φ_i|²."""
    (slope,) = torch.autograd.grad(loss, logits, create_graph=True)

    def bent(rows: Tensor) -> Tensor:
        """For each row j, the sum over i, c and k of ``rows[i]`` <W_c, W_k> d²L / dz_ic dz_jk."""
        factors = (torch.outer(rows, unit).to(slope).view(slope.shape) for unit in torch.eye(len(gram)))
        columns = (torch.autograd.grad(slope, logits, factor, retain_graph=True)[0] for factor in factors)
        return sum(each.reshape(len(rows), -1).cpu().double() @ row for each, row in zip(columns, gram, strict=True))

    if not slope.requires_grad:
        return 0.0
    mixed = torch.rand(len(lengths), generator=torch.Generator().manual_seed(0), dtype=torch.float64) + 1
    alone = bent(torch.ones_like(lengths))
    if (bent(mixed) / mixed - alone).abs().max() <= 1000 * torch.finfo(slope.dtype).eps * alone.abs().max():
        return float(lengths @ alone)
    return sum(float(feature @ bent(feature)) for feature in torch.cat([each.features for each in readings]).T)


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
