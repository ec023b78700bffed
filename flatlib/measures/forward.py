"""Pass one batch forward through a model, pass derivatives back, and move its weights."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge

from .batches import Arguments, Batch, Rows
from .operations import PlainOperations
from .outputs import UnsupportedModel, as_logits, as_targets, finite, named_parts

Loss = Callable[[Any, Any], Tensor]  # of whatever the model returns, and the targets if there are any
CURE = (
    "Remove any no_grad or detach from it, give checkpoints use_reentrant=False, write custom Functions as ordinary "
    "operations, or pass parameters= to leave out those before the fault"
)


@dataclass(frozen=True)
class Manner:
    """How a model takes a batch."""

    dropped: tuple[Hashable, ...] = ()  # the keys that it is not given
    positional: bool = False  # whether it takes the one that remains by place
    shown: str | None = None  # the keyword under which it cannot do without the labels
    whole: torch.dtype | None = None  # what whole-number inputs become. A floating type stands for the model's


@dataclass
class Forward:
    """A model whose weights are, for now, working copies, with the data that it is measured on."""

    model: nn.Module
    rows: Rows
    loss: Loss | None
    chosen: dict[str, Tensor]  # the weights that may move
    operations: PlainOperations
    manner: Manner
    key: Hashable = None  # where the class scores are in the output
    own: Hashable = None  # where the model's own loss is, if that is the objective
    keyword: str | None = None  # under which it takes the labels for that loss
    probabilities: bool = False  # whether the scores are those, and not logits
    rowwise: list[bool] = field(default_factory=list)  # which parts of the output have rows along their first axis

    @property
    def dtype(self) -> torch.dtype:
        return self.operations.dtype

    @cached_property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @property
    def usual(self) -> bool:
        """Whether the objective is the mean cross-entropy, for want of any other."""
        return self.loss is None and self.own is None

    @property
    def refusal(self) -> type[ValueError]:
        """What to raise for want of logits or classes. With another objective, other measures may still apply."""
        return ValueError if self.usual else UnsupportedModel

    def placed(self, batch: Batch, keyword: str | None = None) -> Arguments:
        """A copy of a batch's arguments, as the model takes them, with the labels under any ``keyword``."""
        batch = batch.turned(self.rows.layout)
        arguments = {key: value for key, value in batch.arguments.items() if key not in self.manner.dropped}
        for place, key in enumerate(key for key in batch.tensors if key in arguments):
            tensor = batch.tensors[key]
            dtype = tensor.dtype if place or tensor.is_floating_point() else self.manner.whole or tensor.dtype
            dtype = self.dtype if dtype.is_floating_point else dtype
            arguments[key] = tensor.to(self.device, dtype, copy=True, memory_format=torch.contiguous_format)
        if self.manner.positional:
            arguments = {None: next(value for value in arguments.values() if isinstance(value, Tensor))}
        keyword = keyword or self.manner.shown
        return arguments | ({keyword: self._targets(batch.labels)} if keyword else {})

    def _targets(self, labels: Tensor | None) -> Tensor | None:
        if labels is None:
            return None
        dtype = self.dtype if labels.is_floating_point() else torch.bool if labels.dtype == torch.bool else torch.int64
        return labels.to(self.device, dtype, copy=True, memory_format=torch.contiguous_format)

    def call(self, arguments: Arguments) -> object:
        keywords = {key: value for key, value in arguments.items() if key is not None}
        with self.operations:
            return self.model(*[arguments[None]] if None in arguments else [], **keywords)

    def output(self, batch: Batch, for_loss: bool = False) -> object:
        return self.call(self.placed(batch, self.keyword if for_loss else None))

    def scores(self, output: object, n_rows: int) -> Tensor:
        """The part of an output that scores the classes, in the shape that the model gave it."""
        parts = named_parts(output)
        scores = parts.get(self.key)
        if not isinstance(scores, Tensor) or scores.shape[:1] != (n_rows,) or scores.shape[2:].numel() != 1:
            found = f"shape {tuple(scores.shape)}" if isinstance(scores, Tensor) else f"this {type(output).__name__}"
            cure = ". Other outputs need loss=" if self.usual else ""
            if cure and scores is None and parts:
                cure += f", as in loss=lambda outputs, labels: F.cross_entropy(outputs[{[*parts][-1]!r}], labels)"
                cure += ", with the one that you train"
            raise self.refusal(
                f'model must return a row of logits for each input, alone or under the key "logits", not {found} for '
                f"{n_rows} inputs{cure}"
            )
        return scores

    def logits(self, batch: Batch) -> Tensor:
        """A column for each class. A model that returns probabilities is refused."""
        if self.probabilities:
            raise UnsupportedModel("model returns probabilities, and this needs the logits from before its softmax")
        return self.ranking(batch)

    def ranking(self, batch: Batch) -> Tensor:
        return self.ranked(self.scores(self.output(batch), len(batch)))

    def ranked(self, scores: Tensor) -> Tensor:
        """A column for each class, of which the largest is the prediction."""
        return finite(as_logits(scores - 0.5 if self.probabilities else scores))

    @cached_property
    def n_classes(self) -> int:
        return self.ranking(self.rows.sample(2)).shape[1]

    def classes(self, batch: Batch) -> Tensor:
        """Each row's label. Of soft labels, the likeliest."""
        try:
            targets = as_targets(batch.labels, self.n_classes, self.rows.label_name)
        except ValueError as error:
            raise self.refusal(str(error)) from None
        return targets.argmax(1) if targets.ndim == 2 else targets

    def loss_of(self, output: object, labels: Tensor | None) -> Tensor:
        """The loss on some rows. The caller's function gets the whole output or, if it cannot take that, the scores."""
        if self.usual:
            classes = self._targets(as_targets(labels, self.n_classes, self.rows.label_name))
            return nn.functional.cross_entropy(as_logits(named_parts(output)[self.key]), classes)  # type: ignore[arg-type]
        if self.loss is None:
            return named_parts(output)[self.own].reshape(())
        targets = self._targets(Batch({}, labels).turned(self.rows.layout).labels)
        with self.operations:
            try:
                loss = self.loss(output, targets)
            except (TypeError, AttributeError):
                loss = self.loss(named_parts(output).get(self.key, output), targets)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise ValueError("it must return a tensor of one number, such as a mean")
        return loss.reshape(())

    def loss_on(self, batch: Batch) -> Tensor:
        return self.loss_of(self.output(batch, for_loss=True), batch.labels)

    def backward(
        self, values: Sequence[Tensor], factors: Sequence[Tensor], *more: Tensor, **options: bool
    ) -> list[Tensor]:
        """The gradient of the values' dot product with the factors, for each chosen weight and then for ``more``."""
        wanted = [*self.chosen.values(), *more]
        live = [(value, factor) for value, factor in zip(values, factors, strict=True) if value.requires_grad]
        # Given edges in place of tensors, autograd leaves our operations on while a checkpoint runs its part again.
        ends: Any = [get_gradient_edge(value) for value, _ in live]  # PyTorch's annotations do not allow edges here
        starts = [*map(get_gradient_edge, wanted)]
        found: Sequence[Tensor | None] = [None] * len(wanted)
        try:
            with self.operations:
                if live:
                    found = torch.autograd.grad(ends, starts, [each for _, each in live], allow_unused=True, **options)
        except RuntimeError as error:
            cause = str(error).splitlines()[0]
            cure = "Use a smaller batch_size" if "memory" in cause else CURE
            raise UnsupportedModel(f"model's derivatives cannot be computed: {cause.rstrip('.')}. {cure}") from error
        return [torch.zeros_like(each) if part is None else part for each, part in zip(wanted, found, strict=True)]

    def position(self) -> Tensor:
        """The chosen weights, as one vector."""
        return flat(weight.detach() for weight in self.chosen.values())

    def split(self, vector: Tensor) -> list[Tensor]:
        """A vector, cut and shaped like the chosen weights."""
        parts = vector.split([weight.numel() for weight in self.chosen.values()])
        return [part.view(weight.shape) for part, weight in zip(parts, self.chosen.values(), strict=True)]

    def move_to(self, vector: Tensor) -> None:
        for weight, part in zip(self.chosen.values(), self.split(vector), strict=True):
            weight.detach().copy_(part)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Work in float64 for a while, on weights that may be moved freely."""
        working = self.operations
        saved = [(tensor, tensor.data) for tensor in working.copies.values() if tensor.is_floating_point()]
        if self.device.type == "mps":
            raise UnsupportedModel("this needs float64, which the model's device lacks: pass model.cpu()")
        try:
            self.operations = PlainOperations(torch.float64, working.copies)
            for tensor, values in saved:
                tensor.data = values.to(torch.float64, copy=True)
            yield
        finally:
            self.operations = working
            for tensor, values in saved:
                tensor.data = values


def flat(parts: Iterable[Tensor]) -> Tensor:
    return torch.cat([part.reshape(-1) for part in parts])


def gradient(run: Forward, loss: Tensor, *more: Tensor, **options: bool) -> list[Tensor]:
    return run.backward([loss], [torch.ones_like(loss)], *more, **options)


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
