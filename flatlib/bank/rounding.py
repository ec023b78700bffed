"""Read from features' values whether they were once rounded, whatever type holds them now."""

import math

import numpy as np

from .._support.checks import Floats

# For each type: one that holds it, the bits of that which it leaves zero, its own bits, and the most error allowed for.
# Rounding alone gives about 0.4 / 2**bits. Sums in float32 gather more, while shorter types are summed in float32.
TYPES: tuple[tuple[type[np.floating], int, int, float], ...] = (
    (np.float32, 16, 8, 2.0**-8),
    (np.float16, 0, 11, 2.0**-11),
    (np.float32, 0, 24, 2.0**-20),
)
FEWEST = 4  # values that must use a type's last bit. Numbers that are exact, such as 0.5 or 3, do not
END = 13  # a column's greatest or least values, on which a grid is sought
FINE = 1000  # an even grid with fewer steps holds exact numbers, such as pixels


def rounding_errors(features: Floats) -> Floats:
    """The error to allow for in each value: zero in a column that is exact, or that has all of float64's digits."""
    errors = np.zeros(features.shape)
    for kind, unused, digits, error in reversed(TYPES):
        with np.errstate(over="ignore"):
            short = features.astype(kind)
        bits = short.view(f"u{short.itemsize}")
        fits = (short == features).all(axis=0) & ~(bits % 2**unused).any(axis=0)
        if not fits.any():
            if digits == 24:  # nor will a shorter type
                break
            continue
        sizes = np.abs(features)
        last = ((bits >> unused) % 2).sum(axis=0)
        fits &= last > 0
        counts = not (sizes[:, fits] % 1).any() and sizes[:, fits].max(initial=0) <= 2**digits  # which are exact
        if last[fits].sum() >= FEWEST and not counts:
            errors[:, fits] = error * np.maximum(sizes[:, fits], np.finfo(kind).tiny * (sizes[:, fits] > 0))
    return errors


def grid_errors(features: Floats) -> Floats:
    """The same for rounding that the last bits no longer show, after writing as text, shifting or scaling.

    A column's outermost values are then still whole steps apart.
    """
    errors = np.zeros(features.shape)
    with np.errstate(over="ignore"):
        single = [2.0**-22] * np.array_equal(features, features.astype(np.float32))
    for place, column in enumerate(features.T):
        values = np.unique(column)
        if len(values) < 2 * END or not (values % 1).any():
            continue
        size = np.abs(values).max()
        gaps = np.diff(values)
        step = max(_common_step(end, eps * size) for end in (gaps[:END], gaps[-END:]) for eps in [2.0**-50, *single])
        digit = 10.0 ** (math.floor(math.log10(size)) - 9)  # float32 is written in too many digits for Euclid
        step = max(step, *(digit * _fits(end, digit, 2.0**-50 * size) for end in (gaps[:END], gaps[-END:])))
        if step > 2.0**-34 * size:
            even = gaps.min() > 0.9 * step
            if not even or np.ptp(values) / step > max(FINE, 2 * len(values)):
                errors[:, place] = np.maximum(step, TYPES[-1][-1] * np.abs(column))
    return errors


def _common_step(gaps: Floats, error: float) -> float:
    """The longest step of which all the gaps are multiples, each to within this error, by Euclid's algorithm. Or 0."""
    step, *others = sorted(gaps.tolist())
    doubt = error
    for gap in others:
        larger, its_doubt = gap, error
        while (rest := abs(math.remainder(larger, step))) > (unsure := its_doubt + round(larger / step) * doubt):
            larger, its_doubt, step, doubt = step, doubt, rest, unsure
        step, doubt = gap / round(gap / step), error / round(gap / step)
        if step < 32 * error:
            return 0.0
    return step * _fits(gaps, step, error)


def _fits(gaps: Floats, step: float, error: float) -> bool:
    return step > 0 and bool((abs(gaps - np.round(gaps / step) * step) < 2 * error).all())
