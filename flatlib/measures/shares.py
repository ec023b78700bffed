"""Find each batch's share of a loss that can only be run on a batch at a time, such as a model's own.

If it is a weighted mean, then a batch B with k copies of a fixed row A has the loss (k L(A) + r L(B)) / (k + r), where
r is B's weight over A's. That gives r, whatever is counted: rows, tokens or classes. The same r must hold for each k,
and wherever the model's parameters are moved. For other kinds of loss it does not.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, compress

import numpy as np
import torch
from torch import Tensor, nn

from .._support.checks import Floats
from .batches import Batch
from .forward import Direction, Forward
from .outputs import FAILURES, UnsupportedModel

ROOM = 2  # the most copies of A
MOVES = (0.03, 0.3, 1.0, 3.0)  # of each tensor's size. The later ones are for losses that the first two left level
TOLERANCE = 1e-6


def weigh(run: Forward) -> list[float]:
    failure = None
    for fill in dict.fromkeys([getattr(run.loss, "ignore_index", -100), 0, -1]):  # the labels that may mean padding
        try:
            return _weigh(run, fill)
        except FAILURES as error:
            failure = failure or error
            if len({tuple(each.shape[1:] for each in batch.columns.values()) for batch in run.rows}) == 1:
                break
    n_rows = sum(map(len, run.rows))
    raise UnsupportedModel(
        f"the loss cannot be put together from batches, as a weighted mean or a sum can ({failure}). Give it as loss=, "
        f"a function of outputs that all have rows, or pass arrays or a DataLoader with batch_size={n_rows}"
    ) from failure


def _weigh(run: Forward, fill: int) -> list[float]:
    pair = _pair(run, unlike=None)
    if pair is None:
        raise UnsupportedModel("it is zero or NaN on every row")
    ratios, summed = _ratios(run, pair, partial(run.rows.batches, ROOM), fill)
    level = np.isnan(ratios)  # a batch whose loss is always A's, as when it holds A alone, needs another row
    if level.any() and (other := _pair(run, unlike=pair)):
        again, _ = _ratios(run, other, lambda: chain(compress(run.rows.batches(ROOM), level), [pair]), fill)
        ratios[level] = 2 * again[:-1] / again[-1]
    elif level.any():  # every row that counts has the same loss
        ratios[level] = 1
    if not np.isfinite(ratios).all():
        raise UnsupportedModel("its batches' weights cannot be found")
    return (ratios if summed else ratios / ratios.sum()).tolist()


def _pair(run: Forward, unlike: Batch | None) -> Batch | None:
    """Two copies of the first row that counts towards the loss, and whose loss is not that of another such pair."""
    with run.aside():
        Direction(run.model.parameters(), np.random.default_rng(1)).move(1.0)
        _check_repeating(run)
        known = run.loss_on(unlike).item() if unlike else 0.0
        pairs = (batch[torch.tensor([row, row])] for batch in run.rows for row in range(len(batch)))
        losses = ((each, run.loss_on(each).item()) for each in pairs)
        return next((each for each, loss in losses if loss and abs(loss - known) > 1e-4 * abs(known)), None)


def _ratios(run: Forward, pair: Batch, batches: Callable[[], Iterable[Batch]], fill: int) -> tuple[Floats, bool]:
    """Each batch's r, or NaN if its loss never tells; and whether the loss is a sum instead, with 1 for each r."""
    rng = np.random.default_rng(0)
    found = []
    for turn, move in enumerate(MOVES):
        with run.aside():
            Direction(run.model.parameters(), rng).move(move)
            found.append([_losses(run, pair, batch, 1 + turn % 2, fill) for batch in batches()])
        k, *losses = np.moveaxis(np.array(found), 2, 0)
        empty = np.isnan(losses[1]).all(0)  # a mean over nothing
        a, b, both = np.nan_to_num(losses / (np.nansum(np.abs(losses), 0) + TOLERANCE))
        if ((abs(both - b) > 10 * TOLERANCE).sum(0) >= 2).all():
            break
    if a.any() and (abs(k * a / 2 + b - both) < TOLERANCE * abs(a).max()).all():
        return np.where(empty, 0.0, 1.0), True
    spread = ((both - b) ** 2).sum(0)
    ratios = (k * (a - both) * (both - b)).sum(0) / np.where(spread > 1e-16, spread, np.nan)
    if (abs(k * a + ratios * b - (k + ratios) * both) > TOLERANCE * (k + ratios)).any() or (ratios < -TOLERANCE).any():
        raise UnsupportedModel("its batches have no fixed weights")
    return np.where(empty | (ratios < 1e-12), 0, ratios), False


def _check_repeating(run: Forward) -> None:
    """A loss of the worst few rows is a mean on small batches. It shows itself when one is repeated to full size."""
    batch = next(iter(run.rows))
    times = run.rows.most(batch) // len(batch)
    if times > 1:
        once, often = (run.loss_on(each).item() for each in (batch, batch[torch.arange(len(batch)).repeat(times)]))
        if not np.isclose(often, [once, times * once], TOLERANCE, 1e-12, equal_nan=True).any():
            raise UnsupportedModel("it changes when the rows are repeated")


def _losses(run: Forward, pair: Batch, batch: Batch, copies: int, fill: int) -> list[float]:
    """k, L(A twice), L(B) and L(B with k of A), with shorter rows padded. The loss must ignore padding of labels."""
    columns = batch.columns.items()
    joined = batch.having({key: _joined(pair.columns[key], each, fill * (key == "labels")) for key, each in columns})
    losses = [run.loss_on(each).item() for each in (joined[:2], joined[2:], joined[2 - copies :])]
    for given, padded in zip((pair, batch), losses, strict=False):
        keys = given.columns if given.labels is None else ["labels"]
        changed = any(given.columns[key].shape[1:] != joined.columns[key].shape[1:] for key in keys)
        if changed and not np.isclose(run.loss_on(given).item(), padded, TOLERANCE, 1e-12, equal_nan=True):
            raise UnsupportedModel("padding changes it")
    return [copies, *losses]


def _joined(one: Tensor, other: Tensor, fill: int) -> Tensor:
    shape = np.maximum(one.shape[1:], other.shape[1:])
    gaps = ([gap for size in (shape - each.shape[1:])[::-1] for gap in (0, int(size))] for each in (one, other))
    return torch.cat([nn.functional.pad(each, gap, value=fill) for each, gap in zip((one, other), gaps, strict=True)])
