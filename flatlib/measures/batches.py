"""Arrays, mappings, Datasets and DataLoaders, all read as one stream of batches."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ..checks import as_count, as_numbers, same_length

BATCH_ROWS = 256  # the most rows in a default batch
BATCH_VALUES = 2**19  # and about the most input values

Inputs = ArrayLike | Mapping[str, object] | Dataset | Iterable[object]  # the last is a loader, or a list of batches
Arguments = dict[str | None, object]  # a model's keywords. The key None marks its one positional argument


@dataclass(frozen=True)
class Batch:
    """Some rows, as the model's arguments, with any labels."""

    arguments: Arguments
    labels: Tensor | None

    @property
    def tensors(self) -> dict[str | None, Tensor]:
        return {key: value for key, value in self.arguments.items() if isinstance(value, Tensor)}

    @property
    def row_size(self) -> int:
        return sum(math.prod(tensor.shape[1:]) for tensor in self.tensors.values())

    def __len__(self) -> int:
        return len(next(iter(self.tensors.values())))

    def __getitem__(self, rows: Tensor | slice) -> "Batch":
        chosen = {key: tensor[rows] for key, tensor in self.tensors.items()}
        return Batch(self.arguments | chosen, None if self.labels is None else self.labels[rows])


class Rows:
    """The caller's data, which can be read again and again. A loader is never held whole.

    Each pass over a loader starts from one state of PyTorch's generator, so that shuffling and augmentation repeat.
    One whose rows change all the same is refused. With ``ordered``, so is one whose order changes.
    """

    def __init__(
        self,
        inputs: Inputs,
        labels: ArrayLike | None,
        batch_size: int | None,
        name: str = "inputs",
        *,
        ordered: bool = False,
    ) -> None:
        self.name = name
        self.label_name = name.replace("inputs", "labels")
        self.ordered = ordered
        self.batch_size = None if batch_size is None else as_count(batch_size, "batch_size")
        self.checksum: float | None = None
        self.source: Iterable[Any]  # a loader's items if streamed, and otherwise one Batch
        if isinstance(inputs, Iterator):
            raise ValueError(f"{name} is an iterator, which can be read only once: pass a DataLoader or a list of it")
        listed = isinstance(inputs, list) and bool(inputs) and _is_batch(inputs[0], labels)
        self.streamed = listed or isinstance(inputs, Dataset | DataLoader)
        if not self.streamed:
            self.source = [self._batch(inputs, labels)]
        elif labels is not None:
            raise ValueError(f"{self.label_name} must be None, because {name} is a loader, which gives its own")
        elif isinstance(inputs, Dataset):
            self.source = DataLoader(inputs, self.batch_size or BATCH_ROWS)
        elif isinstance(inputs, DataLoader | list):
            self.source = inputs

    @cached_property
    def first(self) -> Batch:
        """The first batch."""
        with torch.random.fork_rng(devices=[]):
            for batch in self:
                return batch
        raise ValueError(f"{self.name} must have a row for each input, but is empty")

    def __iter__(self) -> Iterator[Batch]:
        """Even batches, so that no row is left to run alone. The caller restores PyTorch's generator."""
        for whole in self._stream() if self.streamed else self.source:
            if not len(whole):
                continue
            most = self.batch_size or min(BATCH_ROWS, max(4, BATCH_VALUES // max(1, whole.row_size)))
            for rows in torch.arange(len(whole)).tensor_split(-(-len(whole) // most)):
                yield whole[int(rows[0]) : int(rows[-1]) + 1]

    def _stream(self) -> Iterator[Batch]:
        torch.default_generator.manual_seed(0)
        checksum = 0.0
        seen = 0
        for item in self.source:
            parts = list(item) if isinstance(item, list | tuple) else [item]
            if len(parts) > 2:
                raise ValueError(
                    f"{self.name} must give (inputs, labels), not {len(parts)} things. For a model with several "
                    'arguments, give a dict of them, with "labels"'
                )
            batch = self._batch(parts[0], parts[1] if len(parts) == 2 else None)
            places = torch.arange(seen, seen + len(batch)).double()
            seen += len(batch)
            checksum += float(_signatures(batch) @ (2 + places.cos() * self.ordered))
            yield batch
        if self.checksum is not None and not math.isclose(checksum, self.checksum, rel_tol=1e-10):
            raise ValueError(f"{self.name} gives other rows on each pass: turn off its shuffling and augmentation")
        self.checksum = checksum

    def _batch(self, inputs: object, labels: object) -> Batch:
        arguments: Arguments = dict(inputs) if isinstance(inputs, Mapping) else {None: inputs}
        for spelling in ("labels", "label"):  # the model is never shown them
            given = arguments.pop(spelling, None)
            labels = given if labels is None else labels
        rows = {}
        for key, value in arguments.items():
            name = self.name if key is None else f"{self.name}[{key!r}]"
            if key is None or not (value is None or np.isscalar(value)):  # options such as use_cache=False pass by
                arguments[key] = rows[name] = _as_tensor(value, name)
        if not rows:
            raise ValueError(f"{self.name} must have a row for each input, but holds no array")
        targets = None
        if labels is not None:
            targets = rows[self.label_name] = _as_tensor(labels, self.label_name)
        same_length(**rows)
        return Batch(arguments, targets)


def as_rows(
    inputs: Inputs, labels: ArrayLike | None, batch_size: int | None, name: str = "inputs", *, ordered: bool = False
) -> Rows:
    return inputs if isinstance(inputs, Rows) else Rows(inputs, labels, batch_size, name, ordered=ordered)


def _is_batch(item: object, labels: ArrayLike | None) -> bool:
    """Whether a list that starts with this is a list of batches, and not of rows."""
    if labels is None and isinstance(item, list | tuple) and len(item) in (1, 2):
        return isinstance(item[0], Mapping) or getattr(item[0], "ndim", 0) > 1
    return isinstance(item, Mapping)


def _as_tensor(values: object, name: str) -> Tensor:
    """A finite tensor with a row for each input, in the type it came in."""
    if not isinstance(values, Tensor):
        values = torch.from_numpy(np.require(as_numbers(values, name), requirements=["C", "W"]))
    elif values.is_complex() or not math.isfinite(values.detach().sum()):
        as_numbers(values, name)
    if values.ndim == 0:
        raise ValueError(f"{name} must have a row for each input, but is a single number")
    return values.detach()


def _signatures(batch: Batch) -> Tensor:
    """A number for each row, which changes when its values change or move."""
    flat = [tensor.cpu().reshape(len(batch), -1).double() for tensor in batch.tensors.values()]
    return sum((rows @ torch.arange(rows.shape[1]).double().cos() for rows in flat), torch.tensor(1.0)).abs()
