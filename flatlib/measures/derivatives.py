"""Gradients of the loss and products with its Hessian, from an autograd that is first checked against differences."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, Unpack

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.autograd.function import BackwardCFunction
from torch.autograd.graph import get_gradient_edge
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..checks import Progress
from .batches import Batch, Inputs, as_rows
from .outputs import UnsupportedModel, finite, history, named_parts
from .running import Options, Run, check_loss, running

NUDGE = 1e-3  # of each tensor's size. It moves the check off kinks, where a network with zero biases can sit
STEPS = (1e-9, 1e-8, 1e-10)  # a sound model may cross a kink at one step, and an unsound one fails at all
TOLERANCE = 1e-4
CURE = (
    "Remove any no_grad or detach from it, give checkpoints use_reentrant=False, write custom Functions as ordinary "
    "operations, or pass parameters= to leave out those before the fault"
)


@contextmanager
def differentiating(
    model: nn.Module,
    inputs: Inputs,
    labels: ArrayLike | None = None,
    batch_size: int | None = None,
    *,
    order: int = 2,
    **options: Unpack[Options],
) -> Iterator[Run]:
    """A run whose chosen weights have gradients, once derivatives up to ``order`` have been checked on a few rows."""
    rows = as_rows(inputs, labels, batch_size)
    with running(model, rows, **options | {"dtype": None}) as trial, _unfrozen(trial):  # type: ignore[arg-type]
        _check(trial, rows.first[: 8 if rows.first.row_size < 2**10 else 2], order)
    del trial  # and its copies of the weights
    with running(model, rows, **options) as run, _unfrozen(run):
        yield run


@contextmanager
def _unfrozen(run: Run) -> Iterator[None]:
    for weight in run.chosen.values():
        weight.requires_grad_()
    with sdpa_kernel(SDPBackend.MATH):  # the other attention kernels have no second derivative
        yield


def backward(run: Run, values: Sequence[Tensor], factors: Sequence[Tensor], **options: bool) -> list[Tensor | None]:
    """The gradient of the values' dot product with the factors, for each chosen weight. None where there is none."""
    live = [(value, factor) for value, factor in zip(values, factors, strict=True) if value.requires_grad]
    if not live:
        return [None] * len(run.chosen)
    # Given edges in place of tensors, autograd leaves our operations on while a checkpoint runs its part again.
    ends: Any = [get_gradient_edge(value) for value, _ in live]  # PyTorch's annotations do not allow edges here
    starts = [get_gradient_edge(weight) for weight in run.chosen.values()]
    try:
        with run.operations:
            return list(torch.autograd.grad(ends, starts, [factor for _, factor in live], allow_unused=True, **options))
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        cure = "Use a smaller batch_size" if "memory" in cause else CURE
        raise UnsupportedModel(f"model's derivatives cannot be computed: {cause.rstrip('.')}. {cure}") from error


def gradient(run: Run, loss: Tensor, **options: bool) -> list[Tensor]:
    return _filled(run, backward(run, [loss], [torch.ones_like(loss)], **options))


def flat(parts: Iterable[Tensor]) -> Tensor:
    return torch.cat([part.reshape(-1) for part in parts])


def _filled(run: Run, parts: list[Tensor | None]) -> list[Tensor]:
    return [torch.zeros_like(w) if part is None else part for w, part in zip(run.chosen.values(), parts, strict=True)]


def signs(size: int, rng: np.random.Generator, like: Tensor) -> Tensor:
    """Random signs, which are the same on every device and in every precision."""
    return torch.from_numpy(rng.integers(2, size=size, dtype=np.int8)).to(like).mul_(2).sub_(1)


class Hessian:
    """Products with the Hessian, as derivatives of the gradient.

    Forward-mode differentiation, which curvlinops uses, is wrong through layer normalisation.
    """

    def __init__(self, run: Run, progress: Progress, most: int) -> None:
        self.run = run
        self.progress = progress
        self.size = sum(weight.numel() for weight in run.chosen.values())
        self.like = torch.empty(0, dtype=run.dtype, device=run.device)
        self.steps = count(1)
        self.total = most * len(run.sizes)
        self.kept = list(self._slopes()) if len(run.sizes) == 1 else []

    def _slopes(self) -> Iterator[list[Tensor]]:
        return map(lambda loss: gradient(self.run, loss, create_graph=True), self.run.losses())

    def shares(self, vectors: Callable[[], Iterable[Tensor]]) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Each batch's share of each vector's product. A batch's gradient is built once, for all the vectors."""
        for slope in self.kept or self._slopes():
            for index, vector in enumerate(vectors()):
                product = flat(_filled(self.run, backward(self.run, slope, self.run.split(vector), retain_graph=True)))
                yield index, vector, finite(product, "Hessian")
                del vector, product  # before the next are made
                if self.progress:
                    self.progress(min(next(self.steps), self.total), self.total)
            del slope  # before the next batch's graph is built

    def __call__(self, vector: Tensor) -> Tensor:
        shares = (product for _, _, product in self.shares(lambda: [vector]))
        total = next(shares)
        for share in shares:
            total += share
        return total

    def dense(self) -> Tensor:
        """The whole matrix, at one product for each weight."""
        identity = torch.eye(self.size).to(self.like)
        matrix = torch.zeros_like(identity)
        for index, _, product in self.shares(lambda: identity):
            matrix[index] += product
        return matrix


class _Direction:
    """A random move of each tensor in proportion to its size. As an outer product, it takes little memory."""

    def __init__(self, run: Run, rng: np.random.Generator) -> None:
        self.weights = [torch.atleast_1d(weight.detach()) for weight in run.chosen.values() if weight.numel()]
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


def _check(run: Run, sample: Batch, order: int) -> None:
    """Refuse a model if, at every step, autograd disagrees with the differences of its values or its gradients."""
    if run.loss:
        check_loss(run, batched=False)
    if run.dtype != torch.float64:
        warnings.warn("model does not run in float64, so its derivatives are used unchecked", stacklevel=1)
        return
    rng = np.random.default_rng(0)
    _Direction(run, rng).move(NUDGE)
    objective = _objective(run, sample, rng)
    for step in STEPS:
        value = objective()
        direction = _Direction(run, rng)
        custom = sorted({type(node).__name__ for node in history(value) if isinstance(node, BackwardCFunction)})
        reached = backward(run, [value], [torch.ones_like(value)], create_graph=order == 2)
        cut_off = [name for name, part in zip(run.chosen, reached, strict=True) if part is None]
        slope = direction.shadow(_filled(run, reached))
        del reached
        rise = slope @ direction.rows
        bend = direction.shadow(gradient(run, rise)) if order == 2 else slope
        direction.move(step)
        after = objective()
        rounding = 100 * torch.finfo(run.dtype).eps / step
        allowed = TOLERANCE * slope.norm() + rounding * (1 + value.abs())
        fault = "gradient" if ((after - value) / step - rise).abs() > allowed else ""
        if order == 2 and not fault:
            error = (direction.shadow(gradient(run, after)) - slope) / step - bend
            fault = "second derivative" if error.norm() > TOLERANCE * bend.norm() + rounding * slope.norm() else ""
        if not fault:
            return
    causes = ""
    if cut_off:
        causes += f"No gradient reaches {', '.join(cut_off[:4])}{' and others' if len(cut_off) > 4 else ''}. "
    if custom:
        causes += f"It has a hand-written {', '.join(custom)}. "
    what = "model" if run.loss is None else "model or the loss"
    raise UnsupportedModel(f"autograd does not give the true {fault} of the {what}. {causes}{CURE}")


def _objective(run: Run, sample: Batch, rng: np.random.Generator) -> Callable[[], Tensor]:
    """A number to differentiate that rounding cannot drown, as it drowns the loss of a confident model.

    It is the scores' squared distance from a random point, plus any loss of the caller's on mismatched labels.
    """
    start = named_parts(run.output(sample)).get(run.key, torch.zeros(1)).detach()
    size = float(start.abs().max()) or 1.0
    point = start + size * signs(start.numel(), rng, start).view(start.shape)
    mismatched = Batch(sample.arguments, None if sample.labels is None else sample.labels.roll(1, 0))

    def objective() -> Tensor:
        output = run.output(sample)
        distance = ((named_parts(output).get(run.key, start) - point) / size).square().mean()
        return distance + (run.loss_of(output, mismatched).sum() if run.loss else 0)

    return objective
