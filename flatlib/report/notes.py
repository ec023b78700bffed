"""Word a report's notes, so that what holds for several columns is said once."""

from collections.abc import Iterable, Mapping

import pandas as pd

FEW_ROWS = 10


def listed(items: Iterable[object], most: int = 30) -> str:
    """The first items with commas between them, and the number of the rest."""
    words = list(map(str, items))
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def merged(remarks: Mapping[str, str] | pd.Series, sentence: str) -> list[str]:
    """One ``sentence`` for each distinct remark on a column. It may hold ``{names}``, ``{verb}`` and ``{remark}``."""
    shared: dict[str, list[str]] = {}
    for name, remark in remarks.items():
        shared.setdefault(remark, []).append(repr(name))
    return [
        sentence.format(names=", ".join(names), verb="are" if names[1:] else "is", remark=remark)
        for remark, names in shared.items()
    ]


def on_measures(measures: pd.DataFrame, rows: int, resamples: int) -> list[str]:
    """What qualifies the correlations."""
    defined = measures[measures["rho"].notna()]
    few = dict.fromkeys(defined.index[defined["n"] < FEW_ROWS], f"under {FEW_ROWS} rows")
    notes = merged(few, "Warning: {remark} are too few to rely on rho or on an interval, for {names}.")
    gaps = {name: f"{count} of {rows}" for name, count in measures["missing"].items() if count}
    notes += merged(gaps, "{names} {verb} missing in {remark} rows.")
    notes += merged(measures["reason"].drop(defined.index), "{names} {verb} undefined: {remark}.")
    notes += merged(defined["reason"].dropna(), "There is no interval for {names}: {remark}.")
    spoilt = defined["degenerate"][(defined["degenerate"] > 0) & defined["low"].notna()]
    share = dict.fromkeys(spoilt.index, f"{spoilt.max():,} of {resamples:,} resamples")
    return notes + merged(share, "Up to {remark} were degenerate (a constant variable) and are left out, for {names}.")


def on_groups(groups: pd.DataFrame, measures: pd.DataFrame) -> list[str]:
    """Which groups a measure's mean leaves out, and why."""
    notes = []
    lost = groups[groups["measure"].isin(measures.index[measures["rho"].notna()])]
    for reason, found in lost.groupby("reason"):
        labels = found.groupby("measure", sort=False)["group"].agg(lambda labels: listed(map(repr, labels), 5))
        notes += merged(labels, f"The mean of {{names}} leaves out {{remark}}: {reason}.")
    return notes
