"""Tell loaders from arrays, and have a loader give each of its rows once, in one order."""

from collections.abc import Iterable, Mapping, Sized
from typing import Any

import numpy as np
from torch.utils.data import BatchSampler, DataLoader, Dataset, IterableDataset

PLAIN_LOADER = "Pass a DataLoader over its dataset, with no sampler"


def is_loader(inputs: object, labels: object) -> bool:
    """Whether these inputs are a Dataset or give batches, and are not themselves rows of numbers."""
    if isinstance(inputs, list | tuple):
        item = inputs[0] if inputs else None
        if labels is None and isinstance(item, list | tuple):
            return any(isinstance(part, Mapping) or getattr(part, "ndim", 0) > 1 for part in item)
        return isinstance(item, Mapping)
    array = hasattr(inputs, "__array__") or isinstance(inputs, Mapping | str | range)
    return isinstance(inputs, Dataset | Iterable) and not array


def steadied(loader: Any, batch_size: int, name: str) -> Iterable[object]:
    """A plain DataLoader, rebuilt so that it drops no row and does not shuffle. Any other loader, as it is."""
    if isinstance(loader, Dataset):
        return DataLoader(loader, batch_size)
    if type(loader).__iter__ is not DataLoader.__iter__ or type(loader.batch_sampler) is not BatchSampler:
        return loader
    sampler = loader.batch_sampler.sampler
    order = None if isinstance(loader.dataset, IterableDataset) else _order(sampler, name)
    kept = ("collate_fn", "num_workers", "worker_init_fn", "multiprocessing_context", "persistent_workers")
    settings = {key: getattr(loader, key) for key in kept}
    return DataLoader(loader.dataset, loader.batch_sampler.batch_size, sampler=order, **settings)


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
    """Refuse a loader that could not be rebuilt, if it gave fewer or more rows than it draws from."""
    dataset = getattr(loader, "dataset", None)
    collated = getattr(loader, "batch_sampler", True) is not None  # otherwise each item of the dataset is a batch
    if isinstance(dataset, Dataset) and not isinstance(dataset, IterableDataset) and collated:
        pool = getattr(loader, "sampler", dataset)
        if isinstance(pool, Sized) and len(pool) != n_rows:
            raise ValueError(f"{name} gives {n_rows} rows, but draws from {len(pool)}. {PLAIN_LOADER}")
