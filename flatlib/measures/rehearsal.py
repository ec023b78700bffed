"""Learn from a few rows how a model is called, what it returns, and whether evaluation hides any of its weights."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import torch
from torch import Tensor, nn

from .batches import LABELS, Batch, Rows
from .forward import Forward, Manner
from .loans import Loan
from .outputs import FAILURES, UnsupportedModel, agree, find_scores, finite, history, named_parts, sources, unpacked

SAMPLE_ROWS = 4


def manners(model: nn.Module, rows: Rows) -> Iterator[Manner]:
    """Ways to hand a model its rows, starting with all that they hold, as it was given."""
    sample = rows.sample(1)
    named = inspect.signature(model.forward).parameters
    keyword = label_keyword(model, rows)
    shown = [None] if keyword not in named else [None, keyword] if "label" in rows.label_key else [keyword, None]
    whole = [None] if next(iter(sample.tensors.values())).is_floating_point() else [None, torch.int64, torch.float32]
    yield from (Manner((), False, *each) for each in product(shown, whole))
    if None not in sample.arguments:
        dropped = tuple(key for key in rows.indexes if key not in named) if len(sample.tensors) > 1 else ()
        left = sample.tensors.keys() - set(dropped)
        for positional in [False] * bool(dropped and left) + [True] * (len(left) == 1):
            yield from (Manner(dropped, positional, *each) for each in product(shown, (*whole, torch.float32)[:3]))


def label_keyword(model: nn.Module, rows: Rows) -> str | None:
    """The keyword under which a model may take the labels, if there are any."""
    accepted = inspect.signature(model.forward).parameters
    named = [key for key in (rows.label_key, *LABELS) if key in accepted and key not in rows.sample(1).arguments]
    named += ["labels" for each in accepted.values() if each.kind is each.VAR_KEYWORD]
    return named[0] if named and rows.sample(1).labels is not None else None


def find_own_loss(run: Forward, sample: Batch, output: object) -> None:
    """A model's loss is the part with that name, or the one number that it adds to a tuple when shown the labels."""
    keyword, parts = label_keyword(run.model, run.rows), named_parts(output)
    labelled = parts
    try:
        labelled = named_parts(run.call(run.placed(sample, keyword))) if keyword else parts
    except FAILURES as error:
        if not isinstance(error, TypeError) or f"'{keyword}'" not in str(error):
            raise ValueError(
                f"it fails when given {keyword}=, for its own loss. For another, pass loss=: {error}"
            ) from error
        keyword = None
    numbers = [key for key, part in labelled.items() if isinstance(part, Tensor) and part.numel() == 1]
    added = [
        key for key in numbers if not labelled[key].ndim and key not in parts or key == 0 and len(labelled) > len(parts)
    ]
    if "loss" in numbers or len(added) == 1:
        run.own, run.keyword = "loss" if "loss" in numbers else added[0], keyword


def read_output(run: Forward, sample: Batch) -> object:
    """Find the scores and the loss, and refuse a model whose output is not a fixed function of each input."""
    output = run.output(sample)
    run.key = find_scores(output)
    if run.loss is None:
        find_own_loss(run, sample, output)
    if run.usual:
        run.n_classes = run.ranked(run.scores(output, len(sample))).shape[1]  # which saves a forward pass
    again = run.output(sample[-2:])
    if run.usual:
        run.scores(again, len(sample[-2:]))
    if not all(_end_alike(*pair, len(sample)) for pair in zip(read(run, output), read(run, again), strict=True)):
        raise UnsupportedModel(
            "model's output is random, or depends on the rest of the batch, even in evaluation mode: look for dropout "
            "called without training=self.training, or batch norm without running statistics"
        )
    pairs = zip(*([getattr(part, "shape", ()) for part in unpacked(each)[0]] for each in (output, again)), strict=True)
    run.rowwise = [a[1:] == b[1:] and (a != b or a[:1] == (len(sample),) and len(sample) <= 2) for a, b in pairs]
    return output


def read(run: Forward, output: object) -> list[Tensor]:
    """The parts of an output that the objective may read."""
    scores = named_parts(output).get(run.key)
    if run.loss is None and isinstance(scores, Tensor):
        return [finite(scores)]
    return [part for part in unpacked(output)[0] if isinstance(part, Tensor) and part.is_floating_point()]


def _end_alike(whole: Tensor, end: Tensor, n_rows: int) -> bool:
    """Whether a part of the output for some rows holds that for the last two, if it has a place for each row."""
    whole, end = whole.detach().nan_to_num(), end.detach().nan_to_num()
    axes = [axis for axis, sizes in enumerate(zip(whole.shape, end.shape, strict=False)) if len(set(sizes)) > 1]
    if n_rows <= 2:
        return not axes and agree(end, whole)
    if len(axes) != 1 or 2 * whole.shape[axes[0]] != n_rows * end.shape[axes[0]]:
        return True
    whole, end = whole.movedim(axes[0], 0), end.movedim(axes[0], 0)
    interleaved = whole.unflatten(0, (-1, n_rows))[:, -2:].flatten(0, 1)  # as when positions and rows are flattened
    return agree(end, whole[-len(end) :]) or agree(end, interleaved)


def wake(run: Forward, sample: Batch, output: object) -> list[str]:
    """Put in training mode the modules whose weights evaluation folds away or caches, and name those weights.

    Their submodules stay in evaluation mode. The output must then be reconciled with the plain model's.
    """
    before = set(history(*read(run, output)))

    def idle() -> set[str]:
        reached = sources(*read(run, run.output(sample)), before=before)
        return {name for name, weight in run.chosen.items() if weight not in reached}

    hidden = idle()
    if hidden:
        hidden &= _trained(run, sample, output)
    lost = hidden
    woken: set[str] = set()
    own_kinds = {name: module for name, module in run.model.named_modules() if not _is_stock(module)}
    while lost:
        more = {max(owners, key=len) for weight in lost if (owners := _owners(weight, own_kinds.keys() - woken))}
        if not more:
            raise hiding(sorted(hidden))
        woken |= more
        for module in (module for name, module in own_kinds.items() if name in woken):
            for child in module.train().children():
                child.eval()
        lost = hidden & idle()
    return sorted(hidden)


def hiding(names: list[str]) -> UnsupportedModel:
    return UnsupportedModel(
        f"model uses {', '.join(names[:4])}{' and others' if len(names) > 4 else ''} only in training mode, as when "
        "weights are folded or cached, and gives other outputs there. Pass parameters= with the names of the rest"
    )


def _owners(weight: str, modules: set[str]) -> list[str]:
    return [name for name in modules if not name or weight.startswith(f"{name}.")]


def _is_stock(module: nn.Module) -> bool:
    return type(module).__module__.startswith("torch.nn.modules.")


def _trained(run: Forward, sample: Batch, output: object) -> set[str]:
    """The weights that give this output in training mode. Where a head is added then, only those that both share."""
    with suppress(*FAILURES), Loan(run.model):
        for module in run.model.requires_grad_().train().modules():
            module.training &= not _is_stock(module)
        parts = [part for part in unpacked(run.output(sample))[0] if isinstance(part, Tensor)]
        alike = ([sources(part) for part in parts if part.shape == each.shape] for each in read(run, output))
        reached = set().union(*(set.intersection(*each) for each in alike if each))
        return {name for name, weight in run.model.named_parameters() if weight in reached}
    return set()
