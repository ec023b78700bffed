"""A user's own dataset: an ``.npz`` file of ``inputs``, ``labels``, ``test_inputs`` and ``test_labels``."""

import hashlib
import math
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .archives import Header, read_arrays, read_headers
from .checks import Ints, as_numbers, channels_last

ARRAYS = ("inputs", "labels", "test_inputs", "test_labels")
MOST_CLASSES = 10_000
LARGE_INPUT = 100  # beyond it, inputs look unscaled

Labels = NDArray[np.integer | np.str_]


@dataclass(frozen=True, eq=False)
class OwnData:
    """The training rows of a file, and what they fix for its test rows too: the classes and the scale."""

    path: Path
    sha256: str
    inputs: NDArray[np.number]
    labels: Ints
    classes: Labels
    scale: int

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(map(str, self.classes))

    def training_rows(self, start: int, stop: int) -> tuple[NDArray[np.float32], Ints]:
        """Rows in a fixed random order, since files are often sorted by class."""
        rows = np.random.RandomState(42).permutation(len(self.inputs))[start:stop]  # a stream that NumPy never changes
        return self._scaled(self.inputs[rows]), self.labels[rows]

    def test_partition(self) -> tuple[NDArray[np.float32], Ints]:
        arrays = read_arrays(self.path, ["test_inputs", "test_labels"])
        inputs = _inputs(arrays["test_inputs"], "test_inputs")
        labels = _labels(arrays["test_labels"], "test_labels", len(inputs))
        if len(unknown := np.setdiff1d(labels, self.classes)):
            raise ValueError(f"test_labels holds the class {unknown[0].item()!r}, which labels never does")
        return self._scaled(inputs), np.searchsorted(self.classes, labels).astype(np.int64)

    def _scaled(self, inputs: NDArray[np.number]) -> NDArray[np.float32]:
        return np.divide(inputs, self.scale, dtype=np.float32, order="C")


def load(path: Path) -> OwnData:
    """Check the file as it is now, and read its training rows. Of the test arrays only the headers are read."""
    _check_headers(read_headers(path, ARRAYS))
    with path.open("rb") as file:
        return _load(path.resolve(), hashlib.file_digest(file, "sha256").hexdigest())


@lru_cache(maxsize=1)
def _load(path: Path, sha256: str) -> OwnData:
    arrays = read_arrays(path, ["inputs", "labels"])
    inputs = _inputs(arrays["inputs"], "inputs")
    classes, labels = np.unique(_labels(arrays["labels"], "labels", len(inputs)), return_inverse=True)
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise ValueError(f"labels must hold from 2 to {MOST_CLASSES:,} classes, not {len(classes):,}")
    reach = _reach(inputs)
    scale = max(int(reach), 1) if inputs.dtype == np.uint8 else 1
    if reach / scale > LARGE_INPUT:
        advice = "training may diverge: scale inputs and test_inputs alike, to about 1"
        warnings.warn(f"{path.name}: inputs reach {reach:g} and are used as they are, so {advice}", stacklevel=1)
    return OwnData(path, sha256, inputs, labels.astype(np.int64), classes, scale)


def _check_headers(headers: dict[str, Header]) -> None:
    """Refuse all that can be seen without a value, so that a run does not fail at its end."""
    forms = []
    for inputs_name, labels_name in (ARRAYS[:2], ARRAYS[2:]):
        inputs = headers[inputs_name]
        labels = headers[labels_name]
        if inputs.dtype.kind not in "biuf":
            raise ValueError(f"{inputs_name} must hold real numbers, not values of type {inputs.dtype}")
        if labels.dtype.kind not in "biufSU":
            raise ValueError(f"{labels_name} must hold whole numbers or text, not values of type {labels.dtype}")
        if not inputs.shape or not math.prod(inputs.shape):
            raise ValueError(f"{inputs_name} must hold rows of numbers, but has shape {inputs.shape}")
        n_rows = inputs.shape[0]
        text = labels.dtype.kind in "SU"
        single = labels.shape in ((n_rows,), (n_rows, 1), (1, n_rows))
        if not single and (text or labels.shape[:-1] != (n_rows,) or not labels.shape[1]):
            raise ValueError(f"{inputs_name} has {n_rows} rows, but {labels_name} has shape {labels.shape}")
        values = "uint8 values" if inputs.dtype == np.uint8 else "values that are not uint8"
        numbers = "numbers" if single else f"one-hot rows of {labels.shape[1]}"
        forms.append((f"rows of shape {inputs.shape[1:]}", values, "text" if text else numbers))
    for name, training, test in zip(("inputs", "inputs", "labels"), *forms, strict=True):
        if training != test:
            raise ValueError(f"{name} holds {training}, but test_{name} holds {test}; save both alike")


def _inputs(array: np.ndarray, name: str) -> NDArray[np.number]:
    """Finite rows of at least one axis, with an image's channels first."""
    if _reach(as_numbers(array, name)) > float(np.finfo(np.float32).max):
        raise ValueError(f"{name} holds values too large for float32; scale them to about 1")
    if array.ndim == 1:
        return array[:, None]
    return np.moveaxis(array, 3, 1) if channels_last(array.shape[1:]) else array


def _reach(array: NDArray[np.number]) -> float:
    return max(float(array.max()), -float(array.min()))


def _labels(array: np.ndarray, name: str, n_rows: int) -> Labels:
    """Each row's class, as an integer or as text."""
    if array.dtype.kind == "S":
        return np.strings.decode(array.ravel(), "utf-8", "backslashreplace")
    if array.dtype.kind == "U":
        return array.ravel()
    array = as_numbers(array, name).reshape(n_rows, -1)
    if array.shape[1] > 1:
        if not (((array == 1).sum(1) == 1) & (np.count_nonzero(array, axis=1) == 1)).all():
            raise ValueError(f"{name} has {array.shape[1]} columns but is not one-hot; save one class for each row")
        return array.argmax(1)
    with np.errstate(invalid="ignore"):
        whole = array.astype(np.int64)
    if (whole != array).any():
        raise ValueError(f"{name} must be classes, as whole numbers or text, but holds {array[whole != array][0]:g}")
    return whole.ravel()
