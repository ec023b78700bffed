"""Sort a table's columns into the outcome, the groups, the measures and what is left out."""

import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from ..checks import Floats, Ints
from ..stats import FEWEST_ROWS
from .closing import without_statistics
from .limits import require_within
from .notes import listed, merged

_NOT_NUMBERS = ("boolean", "datetime64", "timedelta64", "complex")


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


def folded(name: str) -> str:
    """A column's name without its letter case, its outer spaces, or the ``#`` with which NumPy starts a header."""
    return name.removeprefix("# ").strip().casefold()


def find_columns(wanted: str | Iterable[str], names: Iterable[str], argument: str) -> list[str]:
    """The table's own spelling of each wanted name: the exact one, or else the only one in another letter case."""
    found = []
    names = list(names)
    for name in map(str, wanted if pd.api.types.is_list_like(wanted) else [wanted]):
        alike = [name] if name in names else [each for each in names if folded(each) == folded(name)]
        if len(alike) != 1:
            close = " or ".join(map(repr, alike or get_close_matches(name, names, 3)))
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
) -> Runs:
    """Check the arguments of :func:`report_table` that name columns, and pick out the rows and columns to compare."""
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(f"frame must be a pandas DataFrame, not a {type(frame).__name__}")
    require_within(rows=len(frame), columns=frame.shape[1], cells=frame.size)
    frame = frame.set_axis([str(name) for name in frame], axis=1)
    if frame.columns.has_duplicates:
        raise ValueError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}; rename one")
    (outcome,) = find_columns(outcome, frame, "outcome")
    by = find_columns(() if by is None else by, frame, "by")
    exclude = find_columns(() if exclude is None else exclude, frame, "exclude")
    if outcome in by + exclude:
        raise ValueError(f"{outcome!r} is the outcome, so {'by' if outcome in by else 'exclude'} cannot name it")
    numbers = np.column_stack([_floats(cells) for _, cells in frame.items()])
    frame, notes = without_statistics(frame, numbers, list(frame).index(outcome), keep)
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
    labelled = frame[by].notna().all(axis=1).to_numpy()
    kept = known & labelled
    groups, labels, respelt = _groups(frame.loc[kept, by])
    if respelt:
        notes.append(f"Taken for other spellings of a group's label: {listed(map(repr, respelt))}.")
    left_out = {name: why for name, why in read.items() if isinstance(why, str)}
    table = pd.DataFrame({name: values[kept] for name, values in read.items() if name not in left_out})
    if table.empty:
        reasons = "".join(f"; {name!r}: {why}" for name, why in left_out.items())
        raise ValueError(f"there is no numeric column to compare with {outcome!r}{reasons}")
    gaps = {"The outcome": (~known).sum(), "A group label": (~labelled).sum()}
    notes += [f"{what} is missing in {n} of {len(y)} rows, which are left out." for what, n in gaps.items() if n]
    infinite = np.isinf(pd.DataFrame({outcome: y[kept]}).join(table)).sum()
    notes += merged(infinite[infinite > 0], "{names} {verb} infinite in {remark} of the rows, which rank at the ends.")
    return Runs(outcome, pd.Series(y[kept]).rank().to_numpy(), table.rank(), by, groups, labels, left_out, notes)


def _groups(keys: pd.DataFrame) -> tuple[Ints, list[str], list[str]]:
    """Each row's group, each group's label, and the labels' other spellings. Without keys there is one group."""
    if keys.columns.empty:
        return np.zeros(len(keys), dtype=np.int64), [""], []
    plain = keys.reset_index(drop=True).astype(object).map(_plain)
    groups = plain.groupby(list(plain)).ngroup().to_numpy(np.int64)
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    if sizes.max(initial=0) < FEWEST_ROWS:
        raise ValueError(
            f"the largest of the {len(sizes)} groups by {listed(map(repr, keys))} has {sizes.max(initial=0)} of the "
            f"{FEWEST_ROWS} rows that a correlation needs; group by settings that several runs share"
        )
    words = keys.map(lambda cell: f"{cell:.15g}" if isinstance(cell, float) else str(cell)).to_numpy()
    respelt = words[words != words[firsts][groups]]
    return groups, [", ".join(row) for row in words[firsts]], list(dict.fromkeys(respelt))


def _plain(label: object) -> object:
    """A group's label without what typing varies: letter case, the form of its characters, a closing full stop."""
    if pd.api.types.is_number(label):
        return label
    return unicodedata.normalize("NFKC", str(label)).casefold().strip().removesuffix(".")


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
        return (
            f"{cells.index.name or 'row'} {stray.index[0]} holds {stray.iloc[0]!r}{more}; make it a number or empty it"
        )
    return numbers
