"""The bank: paths of labelled probes, and the prefix lengths at which they are judged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._support.checks import Ints, as_count, as_indices
from .._support.streams import WORD, Stream

MOST_PATHS = 100_000
MOST_DEMANDS = 20_000_000  # paths x their length


@dataclass(frozen=True, init=False, eq=False)
class Bank:
    """A fixed set of demands, put to every network alike (Bennett 2026).

    Statement ``(p, k)`` asks that probes ``probes[p, :orders[k]]`` get the labels ``labels[p, :orders[k]]``.

    Parameters
    ----------
    probes : (paths, length) integers
        Row numbers in the probe features.
    labels : (paths, length) integers
        The label demanded of each probe.
    orders : increasing integers
        The prefix lengths, at most ``length``.
    n_classes : int
        The number of classes.

    Examples
    --------
    >>> Bank(probes=[[0, 1], [2, 0]], labels=[[1, 1], [0, 1]], orders=(1, 2), n_classes=2).orders
    (1, 2)
    """

    probes: Ints
    labels: Ints
    orders: tuple[int, ...]
    n_classes: int

    def __init__(self, probes: ArrayLike, labels: ArrayLike, orders: ArrayLike, n_classes: int) -> None:
        n_classes = _as_class_count(n_classes)
        probes = as_indices(probes, "probes", 2).copy()
        labels = as_indices(labels, "labels", 2, below=n_classes).copy()
        orders = _as_orders(orders)
        if probes.shape != labels.shape:
            raise ValueError(f"probes and labels must have one shape, but have {probes.shape} and {labels.shape}")
        if len(probes) == 0:
            raise ValueError("probes must hold at least one path")
        _check_size(*probes.shape)
        if orders[-1] > probes.shape[1]:
            raise ValueError(f"orders reach {orders[-1]}, but the paths hold only {probes.shape[1]} probes")
        probes.flags.writeable = labels.flags.writeable = False
        vars(self).update(probes=probes, labels=labels, orders=orders, n_classes=n_classes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bank) and all(np.array_equal(v, vars(other)[k]) for k, v in vars(self).items())

    def __repr__(self) -> str:
        return f"Bank({len(self.probes)} paths, orders={self.orders}, n_classes={self.n_classes})"


def sample_bank(
    n_probes: int, n_classes: int, *, n_paths: int = 128, orders: Sequence[int] = (2, 4, 8, 16), seed: int = 0
) -> Bank:
    """Draw paths of distinct probes, each probe with an independent uniform label (Bennett 2026).

    One stream of ``numpy.random.PCG64(seed)`` gives the probes of each path in turn, and then all the labels.

    Parameters
    ----------
    n_probes, n_classes : int
        How many probes and classes there are to draw from.
    n_paths : int
        The number of paths, at most 100,000.
    orders : increasing integers
        The prefix lengths. The last is the length of a path.
    seed : int
        The same seed gives the same bank.

    Examples
    --------
    >>> bank = sample_bank(128, 10)
    >>> bank.probes.shape, bank.probes[0, :4].tolist()
    ((128, 16), [36, 72, 58, 4])
    """
    n_probes = as_count(n_probes, "n_probes", most=WORD)
    n_classes = _as_class_count(n_classes)
    n_paths = as_count(n_paths, "n_paths")
    length = _as_orders(orders)[-1]
    if length > n_probes:
        raise ValueError(f"orders reach {length}, but n_probes gives only {n_probes} distinct probes")
    _check_size(n_paths, length)
    stream = Stream(as_count(seed, "seed", least=0))
    probes = [stream.distinct(n_probes, length) for _ in range(n_paths)]
    return Bank(probes, stream.integers(n_classes, n_paths * length).reshape(n_paths, length), orders, n_classes)


def _check_size(n_paths: int, length: int) -> None:
    as_count(n_paths, "the number of paths", most=MOST_PATHS)
    as_count(n_paths * length, "the number of paths times their length", most=MOST_DEMANDS)


def check_bank(bank: object) -> None:
    if not isinstance(bank, Bank):
        raise ValueError(f"bank must be a Bank, such as sample_bank returns, not a {type(bank).__name__}")


def _as_class_count(value: object) -> int:
    return as_count(value[()] if isinstance(value, np.ndarray) else value, "n_classes", most=WORD)  # as .npz has it


def _as_orders(value: ArrayLike) -> tuple[int, ...]:
    orders = as_indices(value, "orders")
    if len(orders) == 0 or (np.diff(orders, prepend=0) <= 0).any():
        raise ValueError(f"orders must be one or more positive lengths in increasing order, not {orders.tolist()}")
    return tuple(orders.tolist())
