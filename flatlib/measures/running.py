"""Run a caller's model in batches, in evaluation mode and in one precision, and leave it as it was."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from .batches import Arguments, Batch, Inputs, Rows, as_rows
from .operations import PlainOperations, plain_settings
from .outputs import (
    UnsupportedModel,
    agree,
    are_probabilities,
    as_logits,
    as_targets,
    find_scores,
    finite,
    named_parts,
)

Loss = Callable[[Any, Any], Tensor]  # of whatever the model returns, and the targets if there are any
Selection = str | Iterable[str] | None


class Options(TypedDict, total=False):
    """The keywords that every measure takes. :func:`hessian_trace` describes them."""

    loss: Loss | None
    parameters: Selection
    dtype: torch.dtype | None


@dataclass
class Run:
    """A model whose weights are, for now, working copies, with the data that it is measured on."""

    model: nn.Module
    rows: Rows
    loss: Loss | None
    chosen: dict[str, Tensor]  # the weights that may move
    operations: PlainOperations
    pixels: bool  # whether whole-number inputs are converted, and not used as tokens
    key: Hashable = field(init=False)  # where the class scores are in the output

    @property
    def dtype(self) -> torch.dtype:
        return self.operations.dtype

    @cached_property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @property
    def refusal(self) -> type[ValueError]:
        """What to raise for want of logits or classes. With the caller's loss, other measures may still apply."""
        return ValueError if self.loss is None else UnsupportedModel

    def placed(self, batch: Batch) -> Arguments:
        """A copy of a batch's arguments, as the model takes them."""
        arguments = dict(batch.arguments)
        for key, tensor in batch.tensors.items():
            if tensor.is_floating_point() or (key is None and self.pixels):
                dtype = self.dtype
            else:
                dtype = torch.int64 if key is None else tensor.dtype
            arguments[key] = tensor.to(self.device, dtype, copy=True)
        return arguments

    def call(self, arguments: Arguments) -> object:
        keywords = {key: value for key, value in arguments.items() if key is not None}
        with self.operations:
            return self.model(arguments[None]) if None in arguments else self.model(**keywords)

    def output(self, batch: Batch) -> object:
        return self.call(self.placed(batch))

    def scores(self, output: object, n_rows: int) -> Tensor:
        """The part of an output that scores the classes, in the shape that the model gave it."""
        scores = named_parts(output).get(self.key)
        if not isinstance(scores, Tensor) or scores.shape[:1] != (n_rows,) or scores.shape[2:].numel() != 1:
            found = f"shape {tuple(scores.shape)}" if isinstance(scores, Tensor) else f"this {type(output).__name__}"
            cure = ". Other outputs need loss=" if self.loss is None else ""
            raise self.refusal(
                f'model must return a row of logits for each input, alone or under the key "logits", not {found} for '
                f"{n_rows} inputs{cure}"
            )
        return scores

    def logits(self, batch: Batch) -> Tensor:
        return finite(as_logits(self.scores(self.output(batch), len(batch))))

    @cached_property
    def n_classes(self) -> int:
        return self.logits(self.rows.first[:2]).shape[1]

    def classes(self, batch: Batch) -> Tensor:
        """Each row's label. Of soft labels, the likeliest."""
        try:
            targets = as_targets(batch.labels, self.n_classes, self.rows.label_name)
        except ValueError as error:
            raise self.refusal(str(error)) from None
        return targets.argmax(1) if targets.ndim == 2 else targets

    def loss_of(self, output: object, batch: Batch) -> Tensor:
        """A batch's mean loss. The caller's function gets the whole output or, if it cannot take that, the scores."""
        if self.loss is None:
            classes = self._placed_targets(as_targets(batch.labels, self.n_classes, self.rows.label_name))
            return nn.functional.cross_entropy(as_logits(self.scores(output, len(batch))), classes)
        targets = None if batch.labels is None else self._placed_targets(batch.labels)
        with self.operations:
            try:
                return self.loss(output, targets)
            except (TypeError, AttributeError):
                return self.loss(named_parts(output).get(self.key, output), targets)

    def _placed_targets(self, targets: Tensor) -> Tensor:
        whole = torch.bool if targets.dtype == torch.bool else torch.int64
        return targets.to(self.device, self.dtype if targets.is_floating_point() else whole, copy=True)

    @cached_property
    def sizes(self) -> list[int]:
        """The rows in each batch. Counting them also checks the labels or the loss, before any long work."""
        sizes = [len(batch if self.loss else self.classes(batch)) for batch in self.rows]
        if self.loss:
            check_loss(self, batched=len(sizes) > 1)
        return sizes

    def losses(self) -> Iterator[Tensor]:
        """Each batch's share of the mean loss."""
        total = sum(self.sizes)
        return (self.loss_of(self.output(batch), batch) * (len(batch) / total) for batch in self.rows)

    def mean_loss(self) -> float:
        return sum(loss.item() for loss in self.losses())

    def position(self) -> Tensor:
        """The chosen weights, as one vector."""
        return torch.cat([weight.detach().reshape(-1) for weight in self.chosen.values()])

    def split(self, vector: Tensor) -> list[Tensor]:
        """A vector, cut and shaped like the chosen weights."""
        parts = vector.split([weight.numel() for weight in self.chosen.values()])
        return [part.view(weight.shape) for part, weight in zip(parts, self.chosen.values(), strict=True)]

    def move_to(self, vector: Tensor) -> None:
        for weight, part in zip(self.chosen.values(), self.split(vector), strict=True):
            weight.detach().copy_(part)


def weights_of(model: nn.Module, parameters: Selection = None) -> dict[str, nn.Parameter]:
    """The parameters of a model, frozen ones included and shared ones once; or those that ``parameters`` names."""
    if not isinstance(model, nn.Module):
        raise ValueError(f"model must be a torch.nn.Module, not a {type(model).__name__}")
    model = getattr(model, "_orig_mod", model)  # what torch.compile wrapped
    weights = dict(model.named_parameters())
    if not weights or any(nn.parameter.is_lazy(w) or w.is_meta or not w.is_floating_point() for w in weights.values()):
        raise ValueError("model must have parameters, all of them real floating-point numbers and initialised")
    for name, weight in weights.items():
        finite(weight.detach(), f"parameter {name}")
    if parameters is None:
        return weights
    every = dict(model.named_parameters(remove_duplicate=False))
    wanted = set()
    for name in [parameters] if isinstance(parameters, str) else parameters:
        named = {id(w) for key, w in every.items() if isinstance(name, str) and f"{key}.".startswith(f"{name}.")}
        if isinstance(name, str) and name == "trainable":
            named = {id(weight) for weight in weights.values() if weight.requires_grad}
        if not named:
            known = ", ".join(dict.fromkeys(key.split(".")[0] for key in every))
            shown = repr(name) if isinstance(name, str) else f"a {type(name).__name__}"
            raise ValueError(f'parameters must be names, such as {known}, or "trainable", but {shown} selects none')
        wanted |= named
    if not wanted:
        raise ValueError("parameters must name at least one parameter or module")
    return {name: weight for name, weight in weights.items() if id(weight) in wanted}


@contextmanager
def running(
    model: nn.Module,
    inputs: Inputs,
    labels: ArrayLike | None = None,
    batch_size: int | None = None,
    *,
    loss: Loss | None = None,
    parameters: Selection = None,
    dtype: torch.dtype | None = None,
) -> Iterator[Run]:
    """Lend the model frozen copies of its tensors, in ``dtype``, or else in float64 if its forward pass allows."""
    chosen = weights_of(model, parameters)
    rows = as_rows(inputs, labels, batch_size)
    model = getattr(model, "_orig_mod", model)
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise UnsupportedModel("model is TorchScript, whose layers cannot be inspected: pass the original module")
    if dtype not in (None, torch.float32, torch.float64):
        raise ValueError(f"dtype must be torch.float32 or torch.float64, not {dtype!r}")
    if loss is not None and not callable(loss):
        raise ValueError(f"loss must be a function of (outputs, targets), not {loss!r}")
    lone = rows.first.tensors.get(None)
    failures = []
    readings = [False] if lone is None or lone.is_floating_point() else [False, True]  # as tokens, or else as pixels
    with plain_settings(model, next(model.parameters()).device):
        for precision in [dtype] if dtype else [torch.float64, torch.float32]:
            for pixels in readings:
                with _restoring(model):
                    try:
                        copies = _convert(model, precision)
                        working = {name: copies[id(weight)] for name, weight in chosen.items()}
                        run = Run(model, rows, loss, working, PlainOperations(precision, copies), pixels)
                        _check_output(run)
                    except UnsupportedModel:
                        raise
                    except (RuntimeError, TypeError, ValueError, IndexError, AssertionError) as error:
                        failures.append(error)
                        continue
                    model.requires_grad_(False)
                    yield run
                    return
    shapes = ", ".join(f"{key or ''} {tuple(tensor.shape)}".strip() for key, tensor in rows.first.tensors.items())
    raise ValueError(f"model cannot run on {rows.name} of shape {shapes}: {failures[0]}") from failures[0]


@contextmanager
def _restoring(model: nn.Module) -> Iterator[None]:
    """Put back every attribute of every submodule: its mode, its tables of tensors, and what its forward pass set."""
    saved = [(vars(module), dict(vars(module))) for module in model.modules()]
    try:
        yield
    finally:
        for attributes, before in saved:
            attributes.update(before)
            for added in attributes.keys() - before.keys():
                del attributes[added]


def _convert(model: nn.Module, precision: torch.dtype) -> dict[int, Tensor]:
    """Give each submodule new tables of copied tensors, and return those by their originals' ids."""

    def copied(tensor: Tensor) -> Tensor:
        return tensor.detach().to(precision if tensor.is_floating_point() else tensor.dtype, copy=True)

    copies = {id(w): nn.Parameter(copied(w)) for w in model.parameters()} | {id(b): copied(b) for b in model.buffers()}
    for attributes in map(vars, model.modules()):
        for table in ("_parameters", "_buffers"):
            attributes[table] = {name: copies.get(id(tensor)) for name, tensor in attributes[table].items()}
    model.eval()
    return copies


def _check_output(run: Run) -> None:
    """Find the scores. Refuse a model whose output is not a fixed function of each input, or is probabilities."""
    sample = run.rows.first[: 8 if run.rows.first.row_size < 2**13 else 3]
    with _watching_for_bytes(run):
        output = run.output(sample)
    run.key = find_scores(output)
    scores = run.scores(output, len(sample)) if run.loss is None else named_parts(output).get(run.key)
    if scores is None or scores.shape[:1] != (len(sample),):
        return
    again = named_parts(run.output(sample[: max(2, len(sample) // 2)]))[run.key]
    if not agree(again, finite(scores)[: len(again)]):
        raise UnsupportedModel(
            "model's output is random, or depends on the rest of the batch, even in evaluation mode: look for dropout "
            "called without training=self.training, or batch norm without running statistics"
        )
    if run.loss is not None:
        return
    run.n_classes = as_logits(scores).shape[1]  # which saves a forward pass
    if are_probabilities(scores):
        raise UnsupportedModel(
            "model returns probabilities, not a Linear layer's logits: remove the softmax or sigmoid, or pass loss="
        )


@contextmanager
def _watching_for_bytes(run: Run) -> Iterator[None]:
    """Warn when uint8 inputs reach the first layer with weights at about their full size."""
    seen: list[object] = []
    with ExitStack() as hooks:
        if any(tensor.dtype == torch.uint8 for tensor in run.rows.first.tensors.values()):
            for layer in (each for each in run.model.modules() if each._parameters and not each._modules):
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, args: seen.extend(args)))
        yield
    if seen and isinstance(seen[0], Tensor) and seen[0].is_floating_point() and seen[0].abs().max() > 16:
        warnings.warn(
            f"{run.rows.name} are unscaled uint8 values, up to 255. Scale them as in training, as by dividing "
            "by 255. If the model was trained on them as they are, convert them to floats",
            stacklevel=1,
        )


def check_loss(run: Run, batched: bool) -> None:
    """Refuse a loss that is not one number, or is a sum, and warn of one that depends on how rows are batched."""
    sample = run.rows.first[:8]
    parts = [sample, sample[: len(sample) // 2], sample[len(sample) // 2 :]] if len(sample) >= 4 else [sample]
    try:
        whole, *halves = (run.loss_of(run.output(part), part) for part in parts)
    except (RuntimeError, TypeError, ValueError, LookupError, AttributeError) as error:
        raise ValueError(f"loss cannot be computed from the model's output and the labels: {error}") from error
    if not isinstance(whole, Tensor) or whole.numel() != 1:
        raise ValueError("loss must return a batch's mean, as a tensor of one number")
    if not halves or agree(whole, (halves[0] * len(parts[1]) + halves[1] * len(parts[2])) / len(sample)):
        return
    if agree(whole, halves[0] + halves[1]):
        raise ValueError('loss must return a batch\'s mean, but returns its sum: use reduction="mean"')
    if batched:
        warnings.warn(
            "loss is not a plain mean over rows, as with class weights or ignored targets, so the result depends on "
            "the batches. It is the mean of their losses, weighted by their rows",
            stacklevel=1,
        )
