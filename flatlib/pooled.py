"""Means with intervals, and their tables and plots for the two datasets."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray
from scipy.stats import t

from . import plots
from ._support.checks import Floats, as_floats
from .stats import Pooled


class Comparison:
    """A :class:`Pooled` statistic for each of some rows, such as measures, in both datasets.

    ``statistic(dataset, row)`` computes one, and ``comparison[dataset, row]`` gives it back.

    >>> found = Comparison(["a"], lambda dataset, row: pool([1, 2, 3]))
    >>> f"{found['mnist', 'a']:.1f}", found.positive("a").tolist()
    ('2.0 (−0.5 to 4.5)', [False, False])
    """

    def __init__(self, rows: Iterable[str], statistic: Callable[[str, str], Pooled]) -> None:
        self.rows = list(rows)
        self._results = {(dataset, row): statistic(dataset, row) for dataset in plots.DATASETS for row in self.rows}

    def __getitem__(self, key: tuple[str, str]) -> Pooled:
        return self._results[key]

    def of(self, row: str, part: str = "mean") -> Floats:
        """A row's ``mean``, ``low``, ``high`` or ``each``, for MNIST and then Fashion-MNIST. An absent row has NaN."""
        if row not in self.rows:
            return np.full(len(plots.DATASETS), np.nan)
        return np.array([getattr(self[dataset, row], part) for dataset in plots.DATASETS])

    def positive(self, row: str) -> NDArray[np.bool_]:
        """For each dataset, whether the row's interval lies above zero."""
        return self.of(row, "low") > 0

    def negative(self, row: str) -> NDArray[np.bool_]:
        """For each dataset, whether the row's interval lies below zero."""
        return self.of(row, "high") < 0

    def unclear(self, row: str) -> NDArray[np.bool_]:
        """For each dataset, whether the row's interval includes zero."""
        return (self.of(row, "low") <= 0) & (self.of(row, "high") >= 0)

    def table(self, form: str = ".2f") -> pd.DataFrame:
        """Each mean and interval as text, with a column for each dataset."""
        cells = {dataset: [format(self[dataset, row], form) for row in self.rows] for dataset in plots.DATASETS}
        return pd.DataFrame(cells, index=self.rows).rename(index=plots.label, columns=plots.label)

    def panels(self, label: str) -> list[Axes]:
        """A forest plot for each dataset on one scale, with a small dot for each unit above each interval."""
        spots = [0, *(spot for each in self._results.values() for spot in (each.low, each.high, *each.each))]
        margin = 0.05 * np.ptp(spots) or 1
        names = [plots.label(row) for row in self.rows]
        colours = [plots.COLOURS.get(row, plots.GREY) for row in self.rows]
        size = (3.6, 0.9 + 0.34 * len(names))
        limits = (min(spots) - margin, max(spots) + margin)
        panels = plots.pair(label, size=size, xlim=limits)
        for dataset, axes in panels.items():
            results = [self[dataset, row] for row in self.rows]
            centre, low, high = ([getattr(each, part) for each in results] for part in ("mean", "low", "high"))
            plots.forest(axes, names, centre, low, high, colours)
            for place, (each, colour) in enumerate(zip(results, colours, strict=True)):
                axes.scatter(each.each, np.full(len(each.each), place - 0.28), 10, colour, alpha=0.55, linewidths=0)
        return list(panels.values())

    def to_dict(self) -> dict[str, dict[str, dict[str, float | bool]]]:
        """For ``page.record``: by dataset and row, the mean, the ends, and whether the interval is clear of zero."""
        found: dict[str, dict[str, dict[str, float | bool]]] = {dataset: {} for dataset in plots.DATASETS}
        for (dataset, row), each in self._results.items():
            found[dataset][row] = {
                "mean": each.mean,
                "low": each.low,
                "high": each.high,
                "positive": each.low > 0,
                "negative": each.high < 0,
            }
        return found


def pool(values: ArrayLike) -> Pooled:
    """The mean of independent values, with Student's t interval.

    >>> round(pool([1, 2, 3]).high, 2)  # 2 + 4.30 / sqrt(3)
    4.48
    """
    each = as_floats(values, "values", 1)
    if len(each) < 2:
        raise ValueError(f"values must hold at least two numbers, not {len(each)}")
    mean = float(each.mean())
    half = float(t.ppf(0.975, len(each) - 1) * each.std(ddof=1) / np.sqrt(len(each)))
    return Pooled(mean, mean - half, mean + half, tuple(each.tolist()))
