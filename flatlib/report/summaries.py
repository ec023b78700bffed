"""Recognise the subtotals and closing statistics among a table's runs, or refuse when a row could be either.

A row is a summary if its numbers are one statistic of the runs beside it, and either its label names a statistic or the
match is too close for chance. A name with no match, or a looser match, leaves it in doubt.
"""

import re
import warnings
from collections.abc import Hashable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from .._support.checks import Floats
from .notes import listed

CLOSING = 16  # the outermost rows, which may hold any statistic. Further in, an unnamed one is a sum or a mean
SURE, UNSURE = 10_000, 1_000  # a match to one part in so many, for each row that might have matched
_NAME = r"(\S+ )?((sub ?)?totals?|sum|mean|average|avg|overall|median|std?(dev)?|sd|min|max|best|count)( \S+)?"


def without_summaries(
    frame: pd.DataFrame, numbers: Floats, outcome: int, keep: Sequence[Hashable]
) -> tuple[pd.DataFrame, list[str]]:
    """The table less its summaries, and a note that names them. ``numbers`` has NaN for all but its numbers."""
    free = ~np.isnan(numbers[:, outcome]) & ~frame.index.isin(keep)
    words = pd.DataFrame(np.where(np.isnan(numbers) & frame.notna().to_numpy(), frame.to_numpy(object), ""))
    words["index"] = [label if isinstance(label, str | tuple) else "" for label in frame.index]
    words = words.loc[:, words.astype(bool).any()].map(lambda word: re.sub(r"\d+", "0", str(word)).casefold())
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    grades = _grade(words, numbers, free, outcome)
    up = np.flatnonzero(grades < 2)[::-1]  # the rest again, upside down, for summaries that head their runs
    grades[up] = np.maximum(grades[up], _grade(words.iloc[up], numbers[up], free[up], outcome))
    doubted, skipped = (listed(_shown(frame[grades == grade])) for grade in (1, 2))
    if doubted:
        lines = " ".join(map(str, frame.index[grades == 1]))
        raise ValueError(f"{doubted} could be a run or a summary. Delete it, or name it as a run: --keep {lines}")
    note = f"Skipped, as statistics of other rows: {skipped}. To count one as a run, name it in --keep."
    return frame[grades == 0], [note] if skipped else []


@np.errstate(all="ignore")  # for empty columns and huge numbers
def _grade(words: pd.DataFrame, numbers: Floats, free: np.ndarray, outcome: int) -> np.ndarray:
    """For each row: 0 for a run, 1 for a doubt, and 2 for a summary of rows before it."""
    often, n = words.apply(lambda labels: labels.map(labels.value_counts())), len(numbers)
    worded = words.map(lambda word: bool(re.fullmatch(_NAME, re.sub(r"[\W_]+", " ", word).strip()))).astype(bool)
    unusual = (often < often.max() / 2) & ((often < max(3, n / 5)) | (words == "").any())
    first = ~words.apply(pd.Series.duplicated).astype(bool) & (often.max() > 2)
    rare, new, hinted, named = (each.to_numpy(bool).any(1) for each in (unusual, first, worded, worded & unusual))
    sums, counts = (np.vstack([0 * each[:1], each]).cumsum(0) for each in (np.nan_to_num(numbers), ~np.isnan(numbers)))
    grades = np.zeros(n, int)
    start = stop = 0  # of the runs since the last summary
    for place, row in enumerate(numbers):
        follows, closing, block = stop < place, place >= n - CLOSING, numbers[start:stop]
        total, count = sums[stop] - sums[start], counts[stop] - counts[start]
        odd = hinted[place] or follows or (closing and new[place])
        match = 0.0
        if free[place] and (closing or follows or named[place]):
            alike = (words == words.iloc[place]).to_numpy().T if closing else []  # as when groups' means are appended
            blocks = [block, *(numbers[:stop][(each & (grades == 0))[:stop]] for each in (True, *alike))]
            distinct = {runs.tobytes(): runs for runs in blocks}.values()
            match = max(_match(row, runs, _statistics(runs, bool(odd)), outcome) for runs in distinct)
        elif free[place] and (odd or rare[place] or len(block) >= 5):  # a few round numbers often add up by chance
            match = _match(row, block, {"mean": total / count, "sum": total}, outcome)
        peers = 1 if odd or (place == n - 1 and words.empty) else rare.sum() if rare[place] else n
        if match >= SURE * peers or (match and named[place]):
            grades[place] = 2
        elif free[place] and (named[place] or match >= UNSURE * peers or (follows and closing and rare[place])):
            grades[place] = 1
        else:
            start, stop = place if follows else start, place + 1
    return grades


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
    steps, used = np.vectorize(_step, [float])(np.vstack([runs[-CLOSING:], row])), ~np.isnan(row + statistics["mean"])
    near = [off for off in offs.values() if (off <= 0.9 * steps[-1] + 1e-6 * abs(row))[used].all()]
    span = np.fmax(2 * pd.DataFrame(runs).std().to_numpy(), abs(row - statistics["mean"])) if near else 0
    return max(((span / np.fmax(2 * off, np.fmin.reduce(steps)))[used].clip(1).prod() for off in near), default=0.0)


def _step(value: float) -> float:
    """The unit of a number's last digit. The closing zeros of 10 or 200 count as digits, and those of 12300 do not."""
    last = Decimal(str(value)).normalize().as_tuple().exponent
    return min(10.0**last, max(1, abs(value) / 100)) if isinstance(last, int) else np.nan


def _shown(rows: pd.DataFrame) -> list[str]:
    return [f"{rows.index.name or 'row'} {k} ({','.join(map(str, row.dropna()))[:40]!r})" for k, row in rows.iterrows()]
