"""Sort a table's columns into the outcome, the groups, the measures and what is left out."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from .._support.checks import Floats, Ints
from ..stats import FEWEST_ROWS
from .notes import FEW_ROWS, listed, merged
from .settings import group, refuse_pooling, words_of
from .summaries import without_summaries

LIMITS = {"bytes": 100_000_000, "rows": 200_000, "columns": 2_000, "cells": 5_000_000}
_NOT_NUMBERS = ("boolean", "datetime64", "timedelta64", "complex")
_NUMBERING = r"\b(seeds?\d*|random state|idx?$|unnamed)\b|^(index|row|run|trial|rep(eat|licate)?|fold|#)( no| num\w*)?$"


@dataclass(frozen=True)
class Runs:
    """The rows that have an outcome and a group. ``y`` and ``measures`` are ranks, which makes infinities usable."""

    outcome: str
    y: Floats
    measures: pd.DataFrame
    by: list[str]
    groups: Ints  # each row's place in `labels`
    labels: list[str]
    left_out: dict[str, str]
    notes: list[str]


def require_within(**sizes: int) -> None:
    for name, size in sizes.items():
        if size > LIMITS[name]:
            raise ValueError(f"too many {name} for a report: the limit is {LIMITS[name]:,}")


def folded(name: str) -> str:
    """A column's name without its letter case, its underscores, or the ``#`` with which NumPy starts a header."""
    return " ".join(re.split(r"[\s_.]+", name.removeprefix("# ").casefold())).strip()


def joined(levels: Sequence[Sequence[str]], outcome: str) -> list[str]:
    """One name for each column of a header of several rows: from a row that names them all, or else from every row."""
    whole = [" ".join(filter(None, parts)) for parts in zip(*levels, strict=True)]
    for level in levels:
        names = [name or other for name, other in zip(level, whole, strict=True)]
        if len({*filter(None, names)}) == sum(map(bool, names)) and folded(outcome) in map(folded, names):
            return names
    return whole


def find_columns(wanted: str | Iterable[str], names: Iterable[str], argument: str) -> list[str]:
    """The table's own spelling of each wanted name: the exact one, or else the only one in another letter case."""
    found = []
    names = list(names)
    for name in map(str, wanted if pd.api.types.is_list_like(wanted) else [wanted]):
        alike = [name] if name in names else [each for each in names if folded(each) == folded(name)]
        if len(alike) != 1:
            longer = [each for each in names if folded(name) in folded(each).split()]
            close = " or ".join(map(repr, alike or longer[:3] or get_close_matches(name, names, 3)))
            choices = listed(repr(each[:60]) for each in names) or "none"
            hint = f"did you mean {close}?" if close else f"the choices are {choices}"
            raise ValueError(f"{argument} names no usable column: {name!r}; {hint}")
        found += alike
    return list(dict.fromkeys(found))


def select(
    frame: pd.DataFrame,
    outcome: str,
    columns: Sequence[str] | None,
    by: Sequence[str] | None,
    exclude: Sequence[str] | None,
    keep: Sequence[Hashable],
    pooled: bool,
) -> Runs:
    """Check the arguments of :func:`report_table` that name columns, and pick out the rows and columns to compare."""
    outcome = " ".join(map(str, outcome)) if isinstance(outcome, tuple) else str(outcome)
    frame = _flattened(frame, outcome)
    (outcome,) = find_columns(outcome, frame, "outcome")
    by = find_columns(() if by is None else by, frame, "by")
    exclude = find_columns(() if exclude is None else exclude, frame, "exclude")
    if outcome in by + exclude:
        raise ValueError(f"{outcome!r} is the outcome, so {'by' if outcome in by else 'exclude'} cannot name it")
    numbers = np.column_stack([_floats(cells) for _, cells in frame.items()])
    frame, notes = without_summaries(frame, numbers, list(frame).index(outcome), keep)
    chosen = [outcome, *(frame if columns is None else find_columns(columns, frame, "columns"))]
    unwanted = {name: "it was not asked for" for name in frame if name not in chosen}
    unwanted |= dict.fromkeys(exclude, "it was excluded") | dict.fromkeys(by, "it defines the groups")
    read = {name: unwanted.get(name) or _column(frame[name]) for name in frame}
    y = read.pop(outcome)
    if isinstance(y, str):
        raise ValueError(f"the outcome {outcome!r} cannot be used: {y}")
    known = ~np.isnan(y)
    if known.sum() < FEWEST_ROWS:
        raise ValueError(f"the outcome {outcome!r} has {known.sum()} values, and at least {FEWEST_ROWS} are needed")
    if len(np.unique(y[known])) == 1:
        raise ValueError(f"the outcome {outcome!r} is constant, so nothing can follow it")
    labelled = (frame[by].notna() | (frame[by].isna().sum() >= FEWEST_ROWS)).all(axis=1).to_numpy()
    kept = known & labelled
    groups, labels, respelt = group(frame.loc[kept, by])
    if (most := np.bincount(groups).max(initial=0)) < FEWEST_ROWS:
        raise ValueError(
            f"the largest of the {len(labels)} groups by {listed(map(repr, by))} has {most} of the {FEWEST_ROWS} rows "
            "that a correlation needs; group by settings that several runs share"
        )
    if respelt:
        notes.append(f"Taken for other spellings of a group's label: {listed(map(repr, respelt))}.")
    left_out = {name: why for name, why in read.items() if isinstance(why, str)}
    idle = {name: _no_measure(name, frame[name], y) for name in read if name not in left_out and columns is None}
    left_out |= {
        name: why
        for name, why in idle.items()
        if why and (not all(idle.values()) or re.search(_NUMBERING, words_of(name)))
    }
    table = pd.DataFrame({name: values[kept] for name, values in read.items() if name not in left_out})
    if table.empty:
        reasons = "".join(f"; {name!r}: {why}" for name, why in left_out.items())
        raise ValueError(f"there is no numeric column to compare with {outcome!r}{reasons}")
    gaps = {"The outcome": (~known).sum(), "A group label": (~labelled).sum()}
    notes += [f"{what} is missing in {n} of {len(y)} rows, which are left out." for what, n in gaps.items() if n]
    infinite = np.isinf(pd.DataFrame({outcome: y[kept]}).join(table)).sum()
    notes += merged(infinite[infinite > 0], "{names} {verb} infinite in {remark} of the rows, which rank at the ends.")
    ranks = pd.Series(y[kept]).rank().to_numpy()
    if not (by or pooled):
        refuse_pooling(frame.loc[kept, list(read)], table.rank(), ranks)
    return Runs(outcome, ranks, table.rank(), by, groups, labels, left_out, notes)


def _flattened(frame: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """The table with one name for each column, its index's settings as columns, and tensors as their numbers."""
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(f"frame must be a pandas DataFrame, not a {type(frame).__name__}")
    require_within(rows=len(frame), columns=frame.shape[1], cells=frame.size)
    levels = frame.columns.to_frame().map(lambda name: re.sub(r"Unnamed: \d+_level_\d+", "", str(name)))
    frame = frame.set_axis(joined(levels.T.to_numpy().tolist(), outcome), axis=1)
    if frame.columns.has_duplicates:
        raise ValueError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}; rename one")
    for place, name in enumerate(frame.index.names if frame.index.nlevels > 1 or frame.index.has_duplicates else ()):
        if (name or frame.index.get_level_values(place).dtype.kind not in "iuf") and name not in frame:
            frame[str(name or f"level_{place}")] = frame.index.get_level_values(place)
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        cells = [cell.item() if math.prod(getattr(cell, "shape", [0])) == 1 else cell for cell in frame[name]]
        frame[name] = pd.Series(cells, frame.index, object)
    return frame


def _no_measure(name: str, cells: pd.Series, y: Floats) -> str | None:
    """Why a numeric column is no measure, if it is none."""
    x = _floats(cells)
    rising = len(x) >= FEW_ROWS and (np.diff(x) > 0).all() and x[-1] - x[0] < 1.1 * len(x)
    named = re.search(_NUMBERING, words_of(name)) and not np.nansum(x % 1)
    if named or (rising and cells.map(str).str.isdigit().all()):
        return "it holds seeds, or numbers the runs; to test it, name it in --columns"
    pairs = pd.DataFrame({"x": x, "y": y, "rank": pd.Series(y).rank()})[np.isfinite(x + y)]
    r = max(pairs.corr().iloc[0, 1:], key=abs) if pairs["x"].nunique() > 5 else 0
    close = abs(r) > (0.98 if pairs["x"].nunique() < pairs["y"].nunique() else 0.9999)  # rounding makes ties
    if close and pairs.assign(x=pairs["x"] * r).sort_values(["y", "x"])["x"].is_monotonic_increasing:
        return "it is the outcome under another name; to test it, name it in --columns"
    return None


def _floats(cells: pd.Series) -> Floats:
    """A column's numbers, with NaN for every other cell."""
    if pd.api.types.infer_dtype(cells) in _NOT_NUMBERS:
        return np.full(len(cells), np.nan)
    return pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)


def _column(cells: pd.Series) -> Floats | str:
    """A column as floats, with NaN where a cell is missing, or else the reason why it is not a measure."""
    if cells.isna().all():
        return "it is empty"
    if (kind := pd.api.types.infer_dtype(cells)) in _NOT_NUMBERS:
        return f"it holds {kind.removesuffix('64')} values"
    numbers = _floats(cells)
    stray = cells[np.isnan(numbers) & cells.notna().to_numpy()]
    if np.isnan(numbers).all():
        return "it holds text"
    if len(stray):
        more = f" (one of {len(stray)} such cells)" if len(stray) > 1 else ""
        where = f"{cells.index.name or 'row'} {stray.index[0]}"
        return f"{where} holds {stray.iloc[0]!r}{more}; make it a number or empty it"
    return numbers
