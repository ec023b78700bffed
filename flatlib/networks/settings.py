"""The settings of training, and its stopping rule."""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from .._support.checks import as_choice, as_count, as_positive
from .architectures import ARCHITECTURES, check_size

NO_ERRORS = "no-errors"
MOST_WIDTH = 100_000
OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}


@dataclass(frozen=True)
class Training:
    """How a cohort is trained: minibatch descent on the mean cross-entropy. The defaults are the study's.

    Training stops at the first check, one every ``check_every`` epochs, that finds no training error or, when ``stop``
    is a number, a training loss at or below it. With ``sam_radius`` above 0 each gradient is taken at the probe
    :math:`w + \\rho\\, g / \\lVert g \\rVert` (Foret et al. 2021). Weight decay is added to the gradient of weights and
    biases alike, and is no part of the probe.

    ``architecture`` is ``"mlp"`` or ``"cnn"``, as :func:`build` describes. ``optimiser`` is ``"sgd"``, which takes a
    ``momentum`` below 1, or ``"adam"``, which keeps PyTorch's betas and wants a ``learning_rate`` of 0.01 or less.

    >>> Training(architecture="CNN", optimiser="adam", learning_rate=0.01).architecture
    'cnn'
    """

    widths: tuple[int, ...] = (64, 8)
    learning_rate: float = 0.1
    batch_size: int = 64
    weight_decay: float = 0.0
    sam_radius: float = 0.0
    stop: str | float = NO_ERRORS
    check_every: int = 10
    max_epochs: int = 500
    _: KW_ONLY
    architecture: str = "mlp"
    optimiser: str = "sgd"
    momentum: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.widths, list | tuple) or not self.widths:
            raise ValueError(f"widths must list at least one hidden width, not {self.widths!r}")
        if isinstance(self.stop, str) and self.stop.lower() != NO_ERRORS:
            raise ValueError(f"stop must be {NO_ERRORS!r} or a loss threshold, not {self.stop!r}")
        may_be_zero = ("weight_decay", "sam_radius", "momentum")
        self._set(
            widths=tuple(as_count(width, "widths", most=MOST_WIDTH) for width in self.widths),
            learning_rate=as_positive(self.learning_rate, "learning_rate"),
            stop=NO_ERRORS if isinstance(self.stop, str) else as_positive(self.stop, "stop"),
            architecture=as_choice(self.architecture, "architecture", ARCHITECTURES),
            optimiser=as_choice(self.optimiser, "optimiser", OPTIMISERS),
            **{key: as_positive(getattr(self, key), key, or_zero=True) for key in may_be_zero},
            **{key: as_count(getattr(self, key), key) for key in ("batch_size", "check_every", "max_epochs")},
        )
        check_size(sum(n_in * n_out for n_in, n_out in pairwise(self.widths)))
        if self.momentum >= 1:
            raise ValueError(f"momentum must be below 1, not {self.momentum}")
        if self.momentum and "momentum" not in inspect.signature(OPTIMISERS[self.optimiser]).parameters:
            raise ValueError(f"momentum is no setting of {self.optimiser}: leave it at 0, or use optimiser 'sgd'")

    def _set(self, **values: object) -> None:
        for key, value in values.items():
            object.__setattr__(self, key, value)


def verdict(training: Training, epoch: int, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Which networks meet the stopping rule, and which stop now, from logits stacked along the first axis."""
    loss = nn.functional.cross_entropy(logits.mT, labels.expand(len(logits), -1), reduction="none").mean(1)
    met = (logits.argmax(2) == labels).all(1) if isinstance(training.stop, str) else loss <= training.stop
    return met & loss.isfinite(), met | ~loss.isfinite() | (epoch == training.max_epochs)


def is_checked(training: Training, epoch: int) -> bool:
    return epoch % training.check_every == 0 or epoch == training.max_epochs
