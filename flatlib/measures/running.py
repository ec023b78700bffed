"""The contract of every measure: the caller's objective on all the caller's rows, or a refusal that names a cure."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypedDict, Unpack

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from .batches import Batch, Inputs, Rows, as_rows
from .costs import forecast
from .forward import Forward, Loss
from .loans import Loan, Selection, weights_of
from .objective import Gathered, Summed, find_objective
from .operations import PlainOperations, Watching, plain_settings
from .outputs import FAILURES, UnsupportedModel, are_probabilities, named_parts, squashing
from .rehearsal import SAMPLE_ROWS, hiding, manners, read, read_output, wake

LARGEST_COUNT = 15  # larger whole numbers may be pixels, so they are not converted for a model that needs floats


class Options(TypedDict, total=False):
    """The keywords that every measure takes. :func:`hessian_trace` describes them."""

    loss: Loss | None
    parameters: Selection
    dtype: torch.dtype | None


@dataclass
class Plain:
    """The model as the caller would run it, on copies in their own types, with no operation replaced."""

    loan: Loan
    forward: Forward
    watching: Watching

    def output(self, batch: Batch) -> object:
        with self.loan:
            return self.forward.output(batch)


@dataclass
class Run(Forward):
    """A model, its rows and its objective."""

    plain: Plain | None = field(default=None, repr=False)  # until all the rows have been reconciled with it
    squashed: bool | None = None

    @cached_property
    def objective(self) -> Summed | Gathered:
        return find_objective(self)

    def losses(self) -> Iterator[Tensor]:
        """Terms whose values and gradients add up to the objective's. Each holds at most one batch's activations."""
        return self.objective.losses()

    def value(self) -> float:
        return sum(loss.item() for loss in self.losses())

    def confirm(self, passes: float = 0) -> None:
        """Say what so many forward passes will cost, if much, then hold every row's output to the plain model's."""
        if self.plain:
            forecast(self, passes)
            self._reconcile(self.plain, self.rows, self._check_rows)
            self.plain = None
        if self.probabilities and self.usual:
            one = named_parts(self.output(self.rows.sample(1)))[self.key].numel() == 1
            loss = (
                "F.binary_cross_entropy(p.flatten(), labels.flatten().to(p))" if one else "F.nll_loss(p.log(), labels)"
            )
            raise UnsupportedModel(
                "model returns probabilities, not a Linear layer's logits: remove the softmax or sigmoid, or pass "
                f"loss=lambda p, labels: {loss}"
            )

    def _check_rows(self, batch: Batch, output: object) -> None:
        if self.usual:
            self.scores(output, len(batch))
        if self.probabilities:
            self.probabilities = are_probabilities(named_parts(output)[self.key], self.squashed)
        given = next(tensor for key, tensor in batch.tensors.items() if key not in self.manner.dropped)
        converted = self.manner.whole == torch.float32 and not given.is_floating_point()
        if converted and given.double().abs().max() > LARGEST_COUNT:
            raise ValueError(
                f"{self.rows.name} are whole numbers of type {given.dtype}, which the model cannot take and nothing "
                "scales. Pass floats, scaled as in training, such as pixels / 255"
            )

    def _reconcile(
        self, plain: Plain, batches: Iterable[Batch], check: Callable[[Batch, object], None] | None = None
    ) -> None:
        """Refuse unless the outputs differ from the plain model's by no more than its rounding explains."""
        gaps: dict[int, float] = {}
        sizes: dict[int, float] = {}
        for batch in batches:
            try:
                expected, output = plain.output(batch), self.output(batch)
            except FAILURES as error:
                raise ValueError(f"model cannot run on a batch of {len(batch)} {self.rows.name}: {error}") from error
            if check:
                check(batch, output)
            pairs = zip(read(self, output), read(self, expected), strict=True)
            for place, (ours, theirs) in enumerate(pairs):
                ours, theirs = (each.detach().cpu().double().nan_to_num() for each in (ours, theirs))
                gap = float((ours - theirs).abs().max()) if ours.shape == theirs.shape else math.inf
                gaps[place] = max(gaps.get(place, 0), gap)
                sizes[place] = max(sizes.get(place, not theirs.ndim), float(theirs.abs().max()))
        allowed = max(0.005, plain.watching.eps**0.5)
        if any(gaps[place] > allowed * size for place, size in sizes.items()):
            raise UnsupportedModel(
                f"model gives other outputs in {self.dtype} than as it stands, so it relies on its types' rounding or "
                f"range. {'Pass dtype=torch.float32, or remove' if self.dtype == torch.float64 else 'Remove'} its casts"
            )


@contextmanager
def running(
    model: nn.Module,
    inputs: Inputs,
    labels: ArrayLike | None = None,
    batch_size: int | None = None,
    *,
    passes: float = 0,
    moving: bool = False,
    **options: Unpack[Options],
) -> Iterator[Run]:
    """A run that holds on all the rows, for a measure that makes so many ``passes`` and may be ``moving`` weights."""
    with rehearsing(model, as_rows(inputs, labels, batch_size), moving, **options) as run:
        run.confirm(passes)
        yield run


@contextmanager
def rehearsing(
    model: nn.Module,
    rows: Rows,
    moving: bool = False,
    *,
    loss: Loss | None = None,
    parameters: Selection = None,
    dtype: torch.dtype | None = None,
) -> Iterator[Run]:
    """A run that holds on a few rows: in ``dtype``, or else in float64 if that gives the plain model's output."""
    chosen = weights_of(model, parameters)
    model = getattr(model, "_orig_mod", model)
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise UnsupportedModel("model is TorchScript, whose layers cannot be inspected: pass the original module")
    if dtype not in (None, torch.float32, torch.float64):
        raise ValueError(f"dtype must be torch.float32 or torch.float64, not {dtype!r}")
    if loss is not None and not callable(loss):
        raise ValueError(f"loss must be a function of (outputs, targets), not {loss!r}")
    failures: list[Exception] = []
    with plain_settings(model, next(model.parameters()).device):
        for plain in _plain_calls(model, rows, failures):
            for precision in [dtype] if dtype else [torch.float64, torch.float32]:
                try:
                    loan = Loan(model, precision)
                    working = {name: loan.copies[id(weight)] for name, weight in chosen.items()}
                    operations = PlainOperations(precision, loan.copies)
                    run = Run(model, rows, loss, working, operations, plain.forward.manner, plain=plain)
                    with loan:
                        _rehearse(run, plain, moving)
                except FAILURES as error:
                    failures.append(error)
                    continue
                del plain
                rows.settle()
                with loan:
                    yield run
                return
    raise failures[0] if isinstance(failures[0], ValueError) else _cannot_run(rows, failures[0])


def _cannot_run(rows: Rows, cause: Exception) -> ValueError:
    given = rows.sample(None).turned(rows.layout).columns.items()
    shapes = ", ".join(f"{key or ''} {tuple(tensor.shape)}".strip() for key, tensor in given)
    error = ValueError(f"model cannot run on {rows.name} of shape {shapes}: {cause}")
    error.__cause__ = cause
    return error


def _plain_calls(model: nn.Module, rows: Rows, failures: list[Exception]) -> Iterator[Plain]:
    """For each layout of the rows, the first manner in which the plain model takes them."""
    for layout in rows.layouts():
        rows.layout = layout
        sample = rows.sample(SAMPLE_ROWS)
        errors = []
        for manner in manners(model, rows):
            watching = Watching(next(model.parameters()).dtype, {})
            plain = Plain(Loan(model), Forward(model, rows, None, {}, watching, manner), watching)
            try:
                plain.output(sample)
            except FAILURES as error:
                errors.append(error)
                continue
            rows.growth = max(1, watching.n_values / len(sample) / sample.row_size)
            yield plain
            break
        else:
            cause = min(errors, key=lambda error: isinstance(error, TypeError))  # a wrong keyword says least
            failures.append(_cannot_run(rows, cause))


def _rehearse(run: Run, plain: Plain, moving: bool) -> None:
    sample = run.rows.sample(SAMPLE_ROWS)
    run.model.requires_grad_()
    output = read_output(run, sample)
    if isinstance(scores := named_parts(output).get(run.key), Tensor):
        run.squashed = squashing(scores)
        run.probabilities = are_probabilities(scores, run.squashed)
    run._reconcile(plain, [sample])
    if moving and (hidden := wake(run, sample, output)):
        try:
            run._reconcile(plain, [sample])
        except FAILURES:
            raise hiding(hidden) from None
    run.model.requires_grad_(False)
