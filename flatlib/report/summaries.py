"""Recognise the subtotals and closing statistics among a table's runs, or refuse when a row could be either.

A row is a summary if its numbers are one statistic of the runs above it, and either its label says so or the match is
too close for chance. A row with only one of those signs is in doubt.
"""

import re
import warnings
from collections.abc import Hashable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from ..checks import Floats
from .notes import listed

CLOSING = 16  # the last rows, which may hold any statistic. Higher up, an unnamed one is a sum or a mean
SURE, UNSURE = 10_000, 100  # a match to one part in so many, for each row that might have matched
_NAMES = "(sub-?)?totals?", "sum|mean|average|avg|overall|median|std?(dev)?|sd|min|max|count"


@np.errstate(all="ignore")  # for empty columns and huge numbers
def without_summaries(
    frame: pd.DataFrame, numbers: Floats, outcome: int, keep: Sequence[Hashable]
) -> tuple[pd.DataFrame, list[str]]:
    """The table less its summaries, and a note that names them. ``numbers`` has NaN for all but its numbers."""
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    rare, new, named, patterned = _read_labels(frame, numbers)
    sums, counts = (np.vstack([0 * each[:1], each]).cumsum(0) for each in (np.nan_to_num(numbers), ~np.isnan(numbers)))
    is_run = np.ones(len(frame), bool)
    start = stop = 0  # of the runs since the last summary
    for place, free in enumerate(~np.isnan(numbers[:, outcome]) & ~frame.index.isin(keep)):
        row, block = numbers[place], numbers[start:stop]
        follows, closing = stop < place, place >= len(frame) - CLOSING
        total, count = sums[stop] - sums[start], counts[stop] - counts[start]
        likely = closing and (follows or new[place])
        labelled = named[place] or (rare[place] and (follows or likely)) or (follows and not patterned)
        match = 0.0
        if free and (closing or follows or named[place]):
            blocks = block, numbers[:stop][is_run[:stop]]
            match = max(_match(row, runs, _statistics(runs, bool(labelled or likely)), outcome) for runs in blocks)
        elif free and (rare[place] or len(block) >= 5):  # a few round numbers often add up by chance
            match = _match(row, block, {"mean": total / count, "sum": total}, outcome)
        alone = likely or (place == len(frame) - 1 and not patterned)
        peers = 1 if alone else rare.sum() if rare[place] else len(frame)
        if match and (labelled or match >= SURE * peers):
            is_run[place] = False
        elif free and (named[place] or match >= UNSURE * peers or (follows and closing and rare[place])):
            cure = f"Delete it if it is a summary, or else name it in keep, as in --keep {frame.index[place]}"
            raise ValueError(f"{_shown(frame, place)} could be a run or a summary of runs. {cure}")
        else:
            start, stop = place if follows else start, place + 1
    skipped = listed(_shown(frame, place) for place in np.flatnonzero(~is_run).tolist())
    note = f"Skipped, as statistics of the rows above: {skipped}. To count one as a run, name it in --keep."
    return frame[is_run], [note] if skipped else []


def _read_labels(frame: pd.DataFrame, numbers: Floats) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Which rows have a rare label, a new one, and a statistic's name; and whether runs share one, as r7 and r12 do."""
    words = pd.DataFrame(np.where(np.isnan(numbers) & frame.notna().to_numpy(), frame.to_numpy(object), ""))
    words["index"] = [label if isinstance(label, str | tuple) else "" for label in frame.index]
    words = words.loc[:, words.astype(bool).any()].map(lambda word: re.sub(r"\d+", "0", str(word)).casefold())
    often = words.apply(lambda labels: labels.map(labels.value_counts()))
    rare, new = often < often.max() / 2, ~words.apply(pd.Series.duplicated).astype(bool) & (often.max() > 2)
    total, statistic = (words.map(re.compile(rf"(\S+ )?({each})\b( \S+)?\W*").fullmatch).notna() for each in _NAMES)
    rows = [each.to_numpy(bool).any(1) for each in (rare, new, total & (often < len(frame) / 2) | statistic & rare)]
    return rows[0], rows[1], rows[2], bool((often[words != ""] > 2).any(axis=None))


def _statistics(runs: Floats, extremes: bool) -> dict[str, Floats]:
    """What spreadsheets and ``DataFrame.describe`` put below a table. A collapsed run can repeat the ``extremes``."""
    runs = runs if len(runs) else np.full((1, runs.shape[1]), np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # from empty columns
        count, var, whole = (~np.isnan(runs)).sum(0), np.nanvar(runs, 0, ddof=1), np.nanvar(runs, 0)
        low, *quartiles, high = np.nanpercentile(runs, range(0, 101, 25), 0)
        others = [count, var, whole, var**0.5, whole**0.5, (var / count) ** 0.5, high - low, *quartiles]
        others += [np.exp(np.nanmean(np.log(runs), 0)), *[low, high] * extremes]
        return {"mean": np.nanmean(runs, 0), "sum": np.nansum(runs, 0)} | {str(k): v for k, v in enumerate(others)}


def _match(row: Floats, runs: Floats, statistics: dict[str, Floats], first: int) -> float:
    """If a row's numbers are all one statistic: to one part in how many, over all the columns. Otherwise 0."""
    offs = {name: abs(values - row) for name, values in statistics.items()}
    offs["sum"] /= np.sqrt(len(runs))  # the runs' roundings add up
    offs["mixed"] = np.fmin(offs["sum"], offs["mean"])
    if len(runs) < 2 or min(off[first] for off in offs.values()) > _step(row[first]) + 1e-6 * abs(row[first]):
        return 0.0  # which spares most rows the other columns
    steps, used = np.vectorize(_step)(np.vstack([runs[-CLOSING:], row])), ~np.isnan(row + statistics["mean"])
    near = [off for off in offs.values() if (off <= 0.9 * steps[-1] + 1e-6 * abs(row))[used].all()]
    span = np.fmax(2 * pd.DataFrame(runs).std().to_numpy(), abs(row - statistics["mean"])) if near else 0
    return max(((span / np.fmax(2 * off, np.fmin.reduce(steps)))[used].clip(1).prod() for off in near), default=0.0)


def _step(value: float) -> float:
    """The unit of a number's last digit. The closing zeros of 10 or 200 count as digits, and those of 12300 do not."""
    last = Decimal(str(value)).normalize().as_tuple().exponent
    return min(10.0**last, max(1, abs(value) / 100)) if isinstance(last, int) else np.nan


def _shown(frame: pd.DataFrame, place: int) -> str:
    return f"{frame.index.name or 'row'} {frame.index[place]} ({','.join(map(str, frame.iloc[place].dropna()))[:40]!r})"
