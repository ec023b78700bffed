"""Tell loaders from arrays, and have a loader give each of its rows once, in one order."""

from collections.abc import Iterable, Mapping, Sized
from typing import Any

import numpy as np
from torch.utils.data import BatchSampler, DataLoader, Dataset, IterableDataset

BATCH_ROWS = 256  # the most rows in a default batch
LABELS = ("labels", "label", "targets", "target", "y")  # the keys that hold a batch's labels
PLAIN_LOADER = "Pass a DataLoader over its dataset, with no sampler"


def is_loader(inputs: object, labels: object) -> bool:
    """Whether these inputs are a Dataset or give batches, and are not themselves rows of numbers."""
    if isinstance(inputs, list | tuple):
        item = inputs[0] if inputs else None
        if labels is None and isinstance(item, list | tuple):
            return _is_row(item) or any(isinstance(part, Mapping) or getattr(part, "ndim", 0) > 1 for part in item)
        return isinstance(item, Mapping)
    array = hasattr(inputs, "__array__") or isinstance(inputs, Mapping | str | range)
    return isinstance(inputs, Dataset | Iterable) and not array


def _is_row(item: object) -> bool:
    """Whether this is one input with its one label, as a Dataset gives it."""
    if not isinstance(item, list | tuple) or len(item) != 2:
        return False
    return getattr(item[0], "ndim", 0) > 0 and not getattr(item[1], "ndim", isinstance(item[1], Sized))


def steadied(loader: Any, batch_size: int | None, name: str) -> Iterable[object]:
    """A plain DataLoader, rebuilt to give every row, unshuffled and none alone. Any other loader, as it is."""
    if isinstance(loader, Dataset) or (isinstance(loader, list | tuple) and _is_row(loader[0])):
        loader = DataLoader(loader, BATCH_ROWS)  # type: ignore[arg-type]
    if type(loader).__iter__ is not DataLoader.__iter__:
        return loader
    kept = ("collate_fn", "num_workers", "worker_init_fn", "multiprocessing_context", "persistent_workers")
    settings = {key: getattr(loader, key) for key in kept}
    if isinstance(loader.dataset, IterableDataset):
        return DataLoader(loader.dataset, loader.batch_size and (batch_size or loader.batch_size), **settings)
    batcher = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    if type(batcher) is BatchSampler:
        order = _order(batcher.sampler, name)
        n_groups = max(1, -(-len(order) // (batch_size or batcher.batch_size)))
        groups = [rows.tolist() for rows in np.array_split(order, n_groups) if len(rows)]
        settings |= {"batch_sampler": groups} if loader.batch_sampler else {"sampler": groups, "batch_size": None}
        return DataLoader(loader.dataset, **settings)
    if loader.batch_sampler is not None:  # the caller's own batches, which may be of a subset
        groups = list(batcher)
        lacking = len(loader.dataset) - len({row for rows in groups for row in rows})
        dropping = getattr(batcher, "drop_last", False) or lacking < max(map(len, groups), default=0)
        if (lacking and dropping) or sum(map(len, groups)) + lacking != len(loader.dataset):
            raise ValueError(f"{name} has a batch_sampler that drops or repeats rows. {PLAIN_LOADER}")
    return loader


def _order(sampler: Any, name: str) -> list[int]:
    """The rows that a sampler draws: in its order if it has only one, and otherwise in the order they were listed."""
    generator: Any = getattr(sampler, "generator", None)
    state = generator.get_state() if hasattr(generator, "get_state") else None
    drawn, again = (np.array(list(sampler)).tolist() for _ in range(2))
    if state is not None:
        generator.set_state(state)
    if len(set(drawn)) < len(drawn) or sorted(drawn) != sorted(again):
        raise ValueError(
            f"{name} has a sampler that repeats rows, or draws other rows on each pass. {PLAIN_LOADER}. To balance "
            "the classes, give their weights to loss="
        )
    return drawn if drawn == again else np.array(getattr(sampler, "indices", sorted(drawn))).tolist()


def check_complete(loader: object, n_rows: int, name: str) -> None:
    """Refuse a loader that could not be rebuilt, if it gave fewer rows than it, or a loader inside it, draws from."""
    inner = [each for each in getattr(loader, "__dict__", {}).values() if isinstance(each, DataLoader)]
    for each in [loader, *inner] if type(loader) is not DataLoader and len(inner) < 2 else ():
        dataset = getattr(each, "dataset", None)
        pool = getattr(each, "sampler", dataset)
        if isinstance(dataset, Dataset) and isinstance(pool, Sized) and n_rows < len(pool):
            raise ValueError(f"{name} gives {n_rows} rows, but draws from {len(pool)}. {PLAIN_LOADER}")
