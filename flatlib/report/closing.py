"""Recognise the rows of statistics with which a spreadsheet closes a table of runs.

A row is skipped only if its numbers are a statistic of the rows above, and a run would hardly match so well by chance.
Its label makes that more or less likely, but never settles it: a run may be named ``mean``.
"""

import math
import re
import warnings
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from itertools import takewhile

import numpy as np
import pandas as pd

from ..checks import Floats
from .notes import listed

_LAST = 16  # rows in which statistics may start
_RECENT = 200  # rows that show how runs are labelled
_SURE = 1e-4  # rows are skipped if runs would match statistics as well with less than this chance
_DOUBTFUL = 0.01  # below this chance they draw a warning
_NAMED = 0.01  # the factor on that chance for a statistic's name
_ODD = 0.1  # for a label or a gap that no run has
_USUAL = 100  # for a label like a run's
_TWIN = 5e-4  # the least chance of repeating the best or worst run, as collapsed networks do: it takes a label to tell
_NAME = re.compile(r"(grand |sub-?)?(totals?|sum|mean|average|avg|median|std?(dev)?|sd|min|max|count)[.:]?", re.I)


def without_statistics(
    frame: pd.DataFrame, numbers: Floats, outcome: int, keep: Sequence[Hashable]
) -> tuple[pd.DataFrame, list[str]]:
    """The table less its closing statistics, and notes that name them. ``numbers`` has NaN for all but its numbers."""
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    free = ~np.isnan(numbers[:, outcome]) & ~frame.index.isin(keep)
    places = [place for place in range(max(2, len(frame) - _LAST), len(frame)) if free[place]]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # from empty columns and huge numbers
        blocks = [_block(frame, numbers, outcome, places[first:]) for first in range(len(places))]
    chance, found = min(blocks, key=lambda block: block[0], default=(1, []))

    def lines(some: Iterable[int]) -> str:
        return listed(f"{frame.index.name or 'row'} {frame.index[k]} ({_shown(frame.iloc[k])})" for k in some)

    if chance < _SURE:
        notes = [f"Skipped, as statistics of the rows above: {lines(found)}. To count one as a run, name it in --keep."]
        if after := [place for place in places if place > min(found) and place not in found]:
            notes.append(f"Warning: counted as runs, though they follow the statistics: {lines(after)}.")
        return frame.iloc[np.delete(np.arange(len(frame)), found)], notes
    named = takewhile(lambda place: _labelled(frame, numbers, place, place) == _NAMED, reversed(places))
    doubts = sorted({*named, *(found if chance < _DOUBTFUL else [])})
    warning = f"Warning: counted as runs, though they resemble statistics: {lines(doubts)}. Delete any that is no run."
    return frame, [warning] if doubts else []


def _block(frame: pd.DataFrame, numbers: Floats, outcome: int, places: list[int]) -> tuple[float, list[int]]:
    """Supposing that the statistics start at the first of ``places``: the chance that they are runs, and their rows."""
    start = places[0]
    runs = numbers[:start]
    column = numbers[:start, [outcome]]
    if _match(numbers[start, [outcome]], column, _statistics(column))[0] == math.inf:
        return math.inf, []  # which spares a long table the statistics of every column
    statistics = _statistics(runs)
    labels = {place: _labelled(frame, numbers, start, place) for place in places}
    matches = {place: _match(numbers[place], runs, statistics) for place in places}
    chances = {place: matches[place][0] * labels[place] for place in places}
    if chances[start] >= _DOUBTFUL:  # so that a run does not go with the statistics that follow it
        return math.inf, []
    found = [place for place in places if chances[place] < 1 or labels[place] <= _ODD]
    block = list(takewhile(found.__contains__, places))
    each = {matches[place][1]: min(1, chances[place]) for place in reversed(block)}  # a statistic counts once
    return math.prod(each.values()) * (_USUAL if len(found) < len(places) else 1), found


def _labelled(frame: pd.DataFrame, numbers: Floats, start: int, place: int) -> float:
    """How much a row's words suggest a run, beside those of the runs before ``start``. ``r7`` is like ``r12``."""
    rows = [*range(max(0, start - _RECENT), start), place]
    cells = frame.iloc[rows]
    words = np.where(np.isnan(numbers[rows]) & cells.notna().to_numpy(), cells.to_numpy(object), "")
    words = np.vectorize(lambda word: re.sub(r"\d+", "0", str(word)), otypes=[object])(words)
    new = (words[:-1] != words[-1]).all(axis=0)
    if any(map(_NAME.fullmatch, [*words[-1, new], str(cells.index[-1])])):
        return _NAMED
    if not new.any():
        return _USUAL if words[-1].any() else 1
    return _ODD if any(len(set(column)) <= len(column) / 2 for column in words[:-1, new].T) else 1


def _statistics(runs: Floats) -> dict[str, Floats]:
    """What spreadsheets and ``DataFrame.describe`` put below a table."""
    count = (~np.isnan(runs)).sum(axis=0)
    var = np.nanvar(runs, axis=0, ddof=1)
    whole = np.nanvar(runs, axis=0)
    quartiles = np.nanpercentile(runs, range(0, 101, 25), axis=0)
    return {
        "mean": np.nanmean(runs, axis=0),
        "sum": np.nansum(runs, axis=0),
        "count": count,
        "std": np.sqrt(var),
        "var": var,
        "population std": np.sqrt(whole),
        "population var": whole,
        **dict(zip(["min", "25%", "median", "75%", "max"], quartiles, strict=True)),
        "sem": np.sqrt(var / count),
        "range": quartiles[-1] - quartiles[0],
        "geometric mean": np.exp(np.nanmean(np.log(runs), axis=0)),
    }


def _match(row: Floats, runs: Floats, statistics: dict[str, Floats]) -> tuple[float, str]:
    """If a row's numbers are all one statistic, the chance that a run would come as close, and its name."""
    used = ~np.isnan(row) & (statistics["count"] > 0)
    values = row[used]
    above = runs[:, used]
    step = _steps(values)
    slack = 0.9 * step + 1e-6 * abs(values)  # over half a step, since the runs may be shown rounded too
    from_sum = abs(statistics["sum"][used] - values) / np.sqrt(len(runs))  # the runs' roundings add up
    finest = np.fmin(step, np.fmin.reduce(_steps(above[-_LAST:])))
    span = np.fmax(statistics["max"][used], values) - np.fmin(statistics["min"][used], values)
    repeats = ((above == values).sum(axis=0) - 1) / len(runs)
    gap = _ODD if (np.isnan(row) & (statistics["count"] == len(runs))).any() else 1
    twin = ((abs(above - values) <= slack) | np.isnan(above)).all(axis=1).any()
    chances = [(math.inf, "")]
    for name, statistic in statistics.items():
        off = from_sum if name == "sum" else abs(statistic[used] - values)
        near = off <= slack
        if near.any() and (near | (name == "mean") & (from_sum <= slack)).all():  # totals may mix sums and means
            off = np.where(near, off, from_sum)
            chance = np.clip(np.maximum(2 * off, finest) / span, repeats, 1).prod() * gap
            chances.append((max(chance, _TWIN) if twin and name in ("min", "max") else chance, name))
    return min(chances)


@np.vectorize(otypes=[float])
def _steps(value: float) -> float:
    """The unit of a number's last digit. The closing zeros of 10 or 200 count as digits, and those of 12300 do not."""
    last = Decimal(str(value)).normalize().as_tuple().exponent
    return min(10.0**last, max(1, abs(value) / 100)) if isinstance(last, int) else np.nan


def _shown(cells: pd.Series) -> str:
    return repr(",".join(map(str, cells.dropna()))[:40])
