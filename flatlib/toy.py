"""A loss over two weights with one sharp and one flat well, and noisy descent on it.

A point is the pair :math:`w = (x, z)`. Every function also takes an array of points, with the pair on the last axis.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ._support.checks import Floats, as_count, as_floats, as_numbers, as_positive

SHIFT = (-0.09, 0.12)
STEP_SIZE = 0.025
RHO = 0.35
STEPS = 3000
EDGE = 3.0  # descent keeps each weight within [-EDGE, EDGE]
START_SHARP = (-0.88, -0.4)
START_FLAT = (0.92, 0.5)
_BLOCK = 6000  # points that a sweep moves at once: NumPy is quickest while they fit in the processor's cache


@dataclass(frozen=True)
class Surface:
    r"""The loss :math:`L(w) = C - \sum_i A_i \exp(-\|w - c_i\|^2 / 2 s_i^2)`. The sharp well is listed first.

    >>> round(float(Surface().loss([0.9, 0.45])), 6)  # the flat well's floor: 1.1 - 1
    0.1
    """

    ceiling: float = 1.1
    depths: tuple[float, ...] = (0.87, 1.0)
    centres: tuple[tuple[float, float], ...] = ((-0.9, -0.45), (0.9, 0.45))
    widths: tuple[float, ...] = (0.11, 1.0)

    def __post_init__(self) -> None:
        for name, shape in {"ceiling": (), "depths": (2,), "centres": (2, 2), "widths": (2,)}.items():
            if as_numbers(getattr(self, name), name).shape != shape:
                raise ValueError(f"{name} must have shape {shape}, not {np.shape(getattr(self, name))}")
        for width in self.widths:
            as_positive(width, "widths")

    def loss(self, w: ArrayLike) -> Floats:
        """The loss at each point."""
        sharp, flat = (dip[..., 0] for dip, _, _ in self._wells(w))
        return self.ceiling - sharp - flat

    def gradient(self, w: ArrayLike) -> Floats:
        """The exact gradient at each point."""
        return self._gradient(_points(w, "w"))

    def hessian(self, w: ArrayLike) -> Floats:
        """The exact 2 by 2 matrix of second derivatives at each point."""
        sharp, flat = (
            dip[..., None] / width**2 * (np.eye(2) - offset[..., None] * offset[..., None, :] / width**2)
            for dip, offset, width in self._wells(w)
        )
        return sharp + flat

    def shifted(self, shift: ArrayLike = SHIFT, *, both: bool = False) -> "Surface":
        """The test surface: the sharp well's centre moves by ``shift``, and with ``both`` so does the flat well's."""
        shift = _points(shift, "shift")
        if shift.ndim != 1:
            raise ValueError(f"shift must be one pair of numbers, but has shape {shift.shape}")
        return replace(self, centres=tuple(map(tuple, (self.centres + np.outer([1, both], shift)).tolist())))

    def sharp_start(self) -> Floats:
        """``START_SHARP``, drawn in towards the sharp well's centre if that well is narrower than the default one.

        >>> Surface(widths=(0.055, 1.0)).sharp_start().round(6).tolist()
        [-0.89, -0.425]
        """
        offset = np.subtract(START_SHARP, Surface.centres[0])
        return self.centres[0] + offset * min(1, self.widths[0] / Surface.widths[0])

    def _gradient(self, points: Floats) -> Floats:
        """The gradient at checked points. Descent spends its time here, so the arithmetic is in place."""
        offsets = [points - centre for centre in self.centres]
        for depth, offset, width in zip(self.depths, offsets, self.widths, strict=True):
            pull = np.exp(_squared_length(offset) * (-0.5 / width**2))
            pull *= depth / width**2
            offset *= pull
        sharp, flat = offsets
        sharp += flat
        return sharp

    def _wells(self, w: ArrayLike) -> list[tuple[Floats, Floats, float]]:
        points = _points(w, "w")
        offsets = [points - centre for centre in self.centres]
        return [
            (depth * np.exp(_squared_length(offset) / (-2 * width**2)), offset, width)
            for depth, offset, width in zip(self.depths, offsets, self.widths, strict=True)
        ]


def step(
    surface: Surface, w: ArrayLike, kick: ArrayLike = 0.0, *, step_size: float = STEP_SIZE, rho: float = 0.0
) -> Floats:
    r"""One step :math:`w - \eta (g + \text{kick})`, kept inside the domain.

    :math:`g` is the gradient at :math:`w + \rho \nabla L / \|\nabla L\|`, as in sharpness-aware minimisation (Foret
    et al. 2021). With ``rho=0``, or where the gradient vanishes and gives no direction, it is the gradient at ``w``.

    >>> step(Surface(), [0.9, 0.45], [4, 0], rho=0.35).round(6).tolist()  # no slope here, so only the kick acts
    [0.8, 0.45]
    """
    return _stepper(surface, step_size, rho)(_points(w, "w"), as_numbers(kick, "kick"))


def descend(
    surface: Surface,
    start: ArrayLike,
    *,
    noise: float = 0.0,
    step_size: float = STEP_SIZE,
    rho: float = 0.0,
    steps: int = STEPS,
    seed: int = 0,
    trail: bool = False,
) -> Floats:
    r"""Run from each point of ``start``, with independent kicks :math:`\sigma \xi` for standard normal :math:`\xi`.

    Returns where the runs end or, with ``trail``, all ``steps + 1`` positions along a new first axis.

    >>> descend(Surface(), [2, 2]).round(6).tolist()
    [0.9, 0.45]
    """
    noise = as_positive(noise, "noise", or_zero=True)
    random = np.random.default_rng(as_count(seed, "seed", least=0))
    move = _stepper(surface, step_size, rho)
    w = np.array(_points(start, "start"), order="F")  # each coordinate contiguous, which NumPy runs faster
    visited = [w]
    for _ in range(as_count(steps, "steps", least=0)):
        w = move(w, noise * random.standard_normal(w.shape[::-1]).T)
        if trail:
            visited.append(w)
    return np.array(visited) if trail else w


def sweep(
    surface: Surface,
    start: ArrayLike,
    noises: ArrayLike,
    *,
    step_size: float = STEP_SIZE,
    rho: float = 0.0,
    steps: int = STEPS,
    seed: int = 0,
) -> Floats:
    """Where :func:`descend` ends at each of ``noises``, along a new first axis. It draws the kicks once for them all.

    >>> sweep(Surface(), [[2, 2], [1, 1]], [0, 0.5, 1]).shape
    (3, 2, 2)
    """
    levels = np.array([as_positive(level, "noises", or_zero=True) for level in as_floats(noises, "noises", 1)])
    start = _points(start, "start")
    random = np.random.default_rng(as_count(seed, "seed", least=0))
    move = _stepper(surface, step_size, rho)
    runs = start.reshape(-1, 1, 2, order="F")
    groups = np.array_split(levels, max(1, min(len(levels), len(levels) * len(runs) // _BLOCK)))
    ends = [np.asfortranarray(runs.repeat(len(group), axis=1)) for group in groups]
    for _ in range(as_count(steps, "steps", least=0)):
        kicks = random.standard_normal((2, 1, len(runs)))
        ends = [move(w, (group[:, None] * kicks).T) for w, group in zip(ends, groups, strict=True)]
    return np.concatenate(ends, axis=1).swapaxes(0, 1).reshape(len(levels), *start.shape, order="F")


def sharpness(
    loss: Callable[[Floats], Floats], w: ArrayLike, *, rho: float = RHO, directions: int = 64, seed: int | None = None
) -> Floats:
    r"""The largest rise :math:`L(w + \rho u) - L(w)` over some unit directions :math:`u` (Foret et al. 2021).

    The directions are evenly spaced, or random when a ``seed`` is given. Either way the result is a lower bound on
    the largest rise over the whole circle.

    >>> round(float(sharpness(Surface().loss, [0.9, 0.45])), 4)  # 1 - exp(-0.35**2 / 2)
    0.0594
    """
    w = _points(w, "w")
    count = as_count(directions, "directions")
    rho = as_positive(rho, "rho", or_zero=True)
    turns = np.arange(count) / count if seed is None else np.random.default_rng(seed).random(count)
    circle = rho * np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
    return loss(w[..., None, :] + circle).max(axis=-1) - loss(w)


def _stepper(surface: Surface, step_size: float, rho: float) -> Callable[[Floats, Floats], Floats]:
    """:func:`step` as a function of checked points and kicks, with its settings checked once."""
    step_size = as_positive(step_size, "step_size", or_zero=True)
    rho = as_positive(rho, "rho", or_zero=True)

    def move(w: Floats, kick: Floats) -> Floats:
        gradient = surface._gradient(w)
        if rho:
            slope = np.sqrt(_squared_length(gradient))
            gradient *= rho / np.where(slope > 1e-12, slope, np.inf)
            gradient = surface._gradient(w + gradient)
        moved = w - step_size * (gradient + kick)
        return moved.clip(-EDGE, EDGE, out=moved)

    return move


def _points(value: ArrayLike, name: str) -> Floats:
    points = as_numbers(value, name).astype(np.float64, copy=False)
    if points.shape[-1:] != (2,):
        raise ValueError(f"{name} must hold (x, z) pairs on its last axis, but has shape {points.shape}")
    return points


def _squared_length(pairs: Floats) -> Floats:
    squares = pairs * pairs
    return squares[..., :1] + squares[..., 1:]
