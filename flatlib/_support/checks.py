"""Turn callers' arguments into clean NumPy values, or say what is wrong with them."""

import math
from collections.abc import Callable, Collection, Sized
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Numbers = NDArray[Any]  # booleans, integers or floats, in the type that they came in
Tick = Callable[[int, int], object]  # is told how much is done, and out of how much
Progress = Tick | None


def as_numbers(value: object, name: str) -> Numbers:
    """Return a finite, real array from an array, a tensor or nested lists."""
    if hasattr(value, "detach"):  # a tensor, recognised without importing torch
        tensor = value.detach().cpu()
        value = tensor.double() if tensor.is_floating_point() else tensor  # NumPy has no bfloat16
    elif isinstance(value, list | tuple) and any(hasattr(item, "detach") for item in value):
        value = [as_numbers(item, name) for item in value]
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not values of type {array.dtype}")
    if not np.isfinite(array).all():
        first = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise ValueError(f"{name} holds NaN or infinite values, first at index {first}")
    return array


def as_floats(value: object, name: str, ndim: int) -> Floats:
    """Return a contiguous float64 array with ``ndim`` axes. A single column passes as a vector."""
    return np.ascontiguousarray(_with_axes(as_numbers(value, name), name, ndim), dtype=np.float64)


def as_indices(value: object, name: str, ndim: int = 1, *, below: int | None = None) -> Ints:
    """Return labels or row numbers as contiguous int64, each in ``range(below)``. Whole floats pass."""
    array = _with_axes(as_numbers(value, name), name, ndim)
    if array.dtype.kind in "bf":
        array = array.astype(np.float64)
    limit = 2**53 if below is None else below
    for bad, cause in (
        (array != np.floor(array), "must be whole numbers"),
        (array < 0, "must not be negative"),
        (array >= limit, f"must be below {limit}"),
    ):
        if bad.any():
            raise ValueError(f"{name} {cause}, but holds {array[bad][0]:g}")
    return np.ascontiguousarray(array, dtype=np.int64)


def as_count(value: object, name: str, *, least: int = 1, most: int | None = None) -> int:
    """Return a whole number from ``least`` to ``most``. A whole float, such as ``1e3``, passes."""
    count = None
    if isinstance(value, Integral):
        count = int(value)
    elif isinstance(value, Real) and float(value).is_integer():
        count = int(float(value))
    if isinstance(value, bool) or count is None or count < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if most is not None and count > most:
        raise ValueError(f"{name} must be at most {most:,}, not {count:,}")
    return count


def as_choice(value: object, name: str, choices: Collection[str]) -> str:
    """Return the lower-case choice that ``value`` names, in any letter case."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value.lower()


def as_positive(value: object, name: str, *, or_zero: bool = False) -> float:
    """Return a finite number above zero, or from zero up with ``or_zero``."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not math.isfinite(number) or number < 0 or (number == 0 and not or_zero):
        raise ValueError(f"{name} must be a finite number {'of at least' if or_zero else 'above'} 0, not {value!r}")
    return number


def same_length(**arrays: Sized) -> None:
    """Refuse arguments whose numbers of rows differ."""
    if len({len(array) for array in arrays.values()}) > 1:
        raise ValueError("lengths differ: " + ", ".join(f"{name} has {len(a)} rows" for name, a in arrays.items()))


def channels_last(shape: tuple[int, ...]) -> bool:
    """Whether one row's shape reads as an image's (height, width, channels), with up to four channels."""
    return len(shape) == 3 and shape[2] <= 4 < shape[0]


def _with_axes(array: Numbers, name: str, ndim: int) -> Numbers:
    if ndim == 1 and array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional, but has shape {array.shape}")
    return array
