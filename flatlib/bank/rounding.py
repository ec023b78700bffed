"""Read from features' last bits whether they were rounded to a short type, whatever type holds them now."""

import numpy as np

from ..checks import Floats

# For each type: one that holds it, the bits of that which it leaves zero, its own bits, and the most error allowed for.
# Rounding alone gives about 0.4 / 2**bits. Sums in float32 gather more, while shorter types are summed in float32.
TYPES: tuple[tuple[type[np.floating], int, int, float], ...] = (
    (np.float32, 16, 8, 2.0**-8),
    (np.float16, 0, 11, 2.0**-11),
    (np.float32, 0, 24, 2.0**-20),
)
FEWEST = 4  # values that must use a type's last bit. Numbers that are exact, such as 0.5 or 3, do not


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
