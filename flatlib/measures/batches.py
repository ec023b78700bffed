"""Arrays, mappings, Datasets and loaders, all read as the same batches on every pass."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import Dataset

from .._support.checks import as_count, as_numbers, same_length
from .loaders import BATCH_ROWS, LABELS, check_complete, is_loader, steadied

BATCH_VALUES = 2**25  # about the most values that the forward pass of a default batch makes

Inputs = ArrayLike | Mapping[str, object] | Dataset | Iterable[object]  # the last is a loader, or a list of batches
Arguments = dict[str | None, object]  # a model's keywords. The key None marks its one positional argument
Layout = frozenset[str | None]  # the arguments, and "labels", whose rows lie along the second axis


@dataclass(frozen=True)
class Batch:
    """Some rows, as the model's arguments, with any labels."""

    arguments: Arguments
    labels: Tensor | None

    @property
    def tensors(self) -> dict[str | None, Tensor]:
        return {key: value for key, value in self.arguments.items() if isinstance(value, Tensor)}

    @property
    def columns(self) -> dict[str | None, Tensor]:
        return self.tensors if self.labels is None else self.tensors | {"labels": self.labels}

    @property
    def row_size(self) -> int:
        return max(1, sum(math.prod(tensor.shape[1:]) for tensor in self.tensors.values()))

    def __len__(self) -> int:
        return len(next(iter(self.tensors.values())))

    def __getitem__(self, rows: Tensor | slice) -> "Batch":
        return self.having({key: tensor[rows] for key, tensor in self.columns.items()})

    def having(self, columns: Mapping[str | None, Tensor]) -> "Batch":
        arguments = self.arguments | {key: tensor for key, tensor in columns.items() if key != "labels"}
        return Batch(arguments, columns.get("labels", self.labels))

    def turned(self, layout: Layout) -> "Batch":
        return self.having({key: tensor.transpose(0, 1) for key, tensor in self.columns.items() if key in layout})

    def split(self, most: int) -> Iterator["Batch"]:
        """Even parts, so that no row is left to run alone."""
        for rows in torch.arange(len(self)).tensor_split(-(-len(self) // most)):
            yield self[int(rows[0]) : int(rows[-1]) + 1]


class Rows:
    """The caller's data. ``layout`` and ``growth`` are set by the model that reads it."""

    def __init__(self, inputs: Inputs, labels: ArrayLike | None, batch_size: int | None, name: str = "inputs") -> None:
        self.given = inputs, labels
        self.name = name
        self.label_name = name.replace("inputs", "labels")
        self.label_key = "labels"
        self.batch_size = None if batch_size is None else as_count(batch_size, "batch_size")
        self.layout: Layout = frozenset()
        self.growth = 1.0  # the values that a forward pass makes for each one that it is given
        self.shuffled = False  # whether the rows have no order of their own, and are read in an arbitrary one
        self.signatures: Tensor | None = None
        self.forecast = False  # whether the caller has been told the cost of the work on these rows
        self.source: Iterable[Any]
        if isinstance(inputs, Iterator):
            raise ValueError(f"{name} is an iterator, which can be read only once: pass a DataLoader or a list of it")
        if not is_loader(inputs, labels):
            self.source = [self._batch(inputs, labels)]
        elif labels is not None:
            raise ValueError(f"{self.label_name} must be None, because {name} is a loader, which gives its own")
        else:
            with torch.random.fork_rng(devices=[]):
                self.source = steadied(inputs, self.batch_size, name)

    @cached_property
    def _opening(self) -> Batch:
        with torch.random.fork_rng(devices=[]):
            for batch in filter(len, map(self._unpacked, self._items())):
                return batch
        raise ValueError(f"{self.name} must have a row for each input, but is empty")

    def layouts(self) -> list[Layout]:
        """Where the rows may lie: along the first axis or, as for a recurrent model, along the second."""
        columns = self._opening.columns
        main = next(iter(columns.values()))
        second = frozenset(key for key, each in columns.items() if main.ndim > 1 and each.shape[1:2] == main.shape[1:2])
        possible = dict.fromkeys([frozenset(), second])
        even = [each for each in possible if len(set(map(len, self._opening.turned(each).columns.values()))) == 1]
        if not even:
            self._check_lengths(self._opening)
        return even

    def sample(self, n_rows: int | None) -> Batch:
        """At most this many of the first rows. Three are the fewest that show whether rows affect each other."""
        return self._opening.turned(self.layout)[: n_rows and min(n_rows, max(3, self.batch_size or n_rows))]

    def most(self, like: Batch) -> int:
        """The most such rows to run at once."""
        return self.batch_size or min(BATCH_ROWS, max(4, int(BATCH_VALUES / self.growth / like.row_size)))

    def __iter__(self) -> Iterator[Batch]:
        return self.batches()

    def batches(self, room: int = 0) -> Iterator[Batch]:
        """The batches, with room in each for more rows. The caller restores PyTorch's generator."""
        seen = 0
        for whole in self._wholes():
            if self.signatures is not None:
                self._check_same(_signatures(whole), self.signatures[seen : seen + len(whole)])
            seen += len(whole)
            yield from whole.split(max(1, self.most(whole) - room))
        if self.signatures is not None:
            self._check_same(torch.empty(0), self.signatures[seen:])

    def settle(self) -> None:
        """Refuse a loader whose rows change. One that shuffles is seeded or, if that does not fix its order, kept."""
        if self.signatures is not None or isinstance(self.source, list | tuple):
            return
        first, second = (torch.cat([*map(_signatures, self._wholes(seed))]) for seed in (0, 1))
        self._check_same(first.sort().values, second.sort().values)
        check_complete(self.source, len(first), self.name)
        self.shuffled = not _same(first, second)
        if self.shuffled and not _same(first, torch.cat([*map(_signatures, self._wholes())])):
            self.source = [batch.turned(self.layout) for batch in self._wholes()]
        else:
            self.signatures = first

    @cached_property
    def indexes(self) -> list[Hashable]:
        """The parts of a loader's batches that only number the rows, the likeliest first."""
        numbers: dict[Hashable, list[int]] = {}
        with torch.random.fork_rng(devices=[]):
            for item in self._items():
                item = item.tensors if isinstance(item, Batch) else item
                for key, part in item.items() if isinstance(item, Mapping) else enumerate(item):
                    if getattr(part, "ndim", 1) == 1 and hasattr(part, "__len__") and not isinstance(part, Mapping):
                        numbers.setdefault(key, []).extend(getattr(part, "tolist", lambda part=part: part)())
        whole = {key: each for key, each in reversed(numbers.items()) if all(type(one) in (int, str) for one in each)}
        distinct = [key for key, each in whole.items() if len(set(each)) == len(each)]
        return sorted(distinct, key=lambda key: set(whole[key]) != set(range(len(whole[key]))))

    def _items(self, seed: int = 0) -> Iterator[Any]:
        torch.default_generator.manual_seed(seed)
        return iter(self.source)

    def _wholes(self, seed: int = 0) -> Iterator[Batch]:
        for batch in filter(len, map(self._unpacked, self._items(seed))):
            batch = batch.turned(self.layout)
            self._check_lengths(batch)
            yield batch

    def _unpacked(self, item: object) -> Batch:
        if isinstance(item, Batch):
            return item
        parts = dict(enumerate(item if isinstance(item, list | tuple) else [item]))
        if len(parts) > 2:
            spare = [*(key for key, part in parts.items() if _is_text(part)), *self.indexes]
            parts = {key: part for key, part in parts.items() if key not in [*dict.fromkeys(spare)][: len(parts) - 2]}
        if len(parts) > 2:
            raise ValueError(
                f"{self.name} must give (inputs, labels), with or without an index, not {len(parts)} things. For a "
                'model with several arguments, give a dict of them, with "labels"'
            )
        return self._batch(*[*parts.values(), None][:2])

    def _batch(self, inputs: object, labels: object) -> Batch:
        arguments: Arguments = dict(inputs) if isinstance(inputs, Mapping) else {None: inputs}
        for spelling in LABELS:
            if spelling in arguments and labels is None:
                labels, self.label_key = arguments.pop(spelling), spelling
            elif spelling.startswith("label"):
                arguments.pop(spelling, None)
        texts = [key for key, value in arguments.items() if _is_text(value if key else [value])]
        arguments = {key: value for key, value in arguments.items() if key not in texts}
        for key, value in arguments.items():
            if key is None or not (value is None or np.isscalar(value)):  # options such as use_cache=False pass by
                arguments[key] = _as_tensor(value, self._name_of(key))
        batch = Batch(arguments, None if labels is None else _as_tensor(labels, self.label_name))
        if texts and all(tensor.ndim == 1 for tensor in batch.tensors.values()):
            raise ValueError(
                f"{self.name} must hold real numbers, not text: tokenise it first, as in "
                'tokenizer(texts, padding=True, truncation=True, return_tensors="pt")'
            )
        if not batch.tensors:
            raise ValueError(f"{self.name} must have a row for each input, but holds no array")
        return batch

    def _name_of(self, key: str | None) -> str:
        return self.name if key is None else self.label_name if key == "labels" else f"{self.name}[{key!r}]"

    def _check_lengths(self, batch: Batch) -> None:
        same_length(**{self._name_of(key): tensor for key, tensor in batch.columns.items()})

    def _check_same(self, found: Tensor, expected: Tensor) -> None:
        if not _same(found, expected):
            raise ValueError(
                f"{self.name} gives other rows on each pass: turn off its augmentation and sampling, or pass "
                "list(loader) to measure one draw of them"
            )


def as_rows(inputs: Inputs, labels: ArrayLike | None, batch_size: int | None, name: str = "inputs") -> Rows:
    return inputs if isinstance(inputs, Rows) else Rows(inputs, labels, batch_size, name)


def _is_text(values: object) -> bool:
    """Whether these are strings, or rows of them."""
    while isinstance(values, list | tuple) and values:
        values = values[0]
        if isinstance(values, str):
            return True
    if isinstance(values, Tensor) or not hasattr(values, "__array__") or not np.ndim(values):  # type: ignore[arg-type]
        return False
    return _is_text(np.asarray(values).flat[:1].tolist())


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
    """A number for each row, which changes when its values or its label change or move."""
    flat = [tensor.cpu().reshape(len(batch), -1).double() for tensor in batch.columns.values()]
    return torch.stack([rows @ torch.arange(rows.shape[1]).double().add(k).cos() for k, rows in enumerate(flat)]).sum(0)


def _same(found: Tensor, expected: Tensor) -> bool:
    return found.shape == expected.shape and bool(((found - expected).abs() <= 1e-12 * expected.norm()).all())
