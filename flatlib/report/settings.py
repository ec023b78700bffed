"""Group a table's runs by their settings, and notice when pooling those groups would mislead."""

import re
import shlex
import unicodedata

import numpy as np
import pandas as pd
from scipy.stats import chi2

from ..checks import Floats, Ints
from ..stats import FEWEST_ROWS
from .notes import listed

SHIFT = 0.1  # the change in a correlation that matters
CHANCE = 0.01  # that a column of random labels is taken for a real setting
_SETTING = re.compile(r"(?i)\b(lr|rate|batch|bs|widths?|depth|layers|hidden|size|decay|wd|momentum|dropout|radius)\b")
_RESULTS = ("fitted", "diverged", "reason", "notes")  # flatlib's own words on how a run ended


def group(keys: pd.DataFrame) -> tuple[Ints, list[str], list[str]]:
    """Each row's group, each group's label, and its other spellings: letter case, Unicode form, a closing full stop."""
    words = keys.astype(object).map(lambda cell: f"{cell:.15g}" if type(cell) is float else str(cell)).to_numpy()
    plain = [tuple(unicodedata.normalize("NFKC", w).casefold().strip().removesuffix(".") for w in row) for row in words]
    groups = pd.factorize(pd.Series(plain, dtype=object))[0]
    firsts = words[np.unique(groups, return_index=True)[1]]
    return groups, [", ".join(row) for row in firsts], list(dict.fromkeys(words[words != firsts[groups]]))


def refuse_pooling(others: pd.DataFrame, measures: pd.DataFrame, y: Floats) -> None:
    """Stop if the groups of any setting, or of all together, really differ, and shift a measure's correlation."""
    each = {name: group(others[[name]])[0] for name in others if _is_setting(name, others[name])}
    finest = sorted(each, key=lambda name: -each[name].max())
    shifts = {name: _shift(measures, y, each[name]) for name in finest}
    misleading = [name for name in finest if shifts[name]]
    by: list[str] = []
    groups = np.zeros(len(y), int)
    for name in misleading or finest:  # the fewest that make the same groups, as far as those stay large enough
        finer = pd.factorize(groups * len(y) + each[name])[0]
        if finer.max() > groups.max() and _large_enough(np.bincount(finer)):
            by, groups = [*by, name], finer
    if by and (shift := _shift(measures, y, groups) or shifts[by[0]]):
        raise ValueError(
            f"the runs fall into groups by {listed(map(repr, misleading or by))}, and pooling would mislead: {shift}. "
            f"Pass --by {shlex.join(by)} (in Python, by={by}), or --pooled (pooled=True) to pool them all the same"
        )


def _is_setting(name: str, cells: pd.Series) -> bool:
    """Whether a column sorts runs into groups. Numbers do so if named as a setting, or if each is about as common."""
    counts = cells.map(str).value_counts().to_numpy()
    worded = cells.dropna().map(lambda cell: isinstance(cell, bool) or not pd.api.types.is_number(cell)).any()
    designed = worded or _SETTING.search(name.replace("_", " ")) or counts.max() <= 1.25 * counts.min()
    return bool(name not in _RESULTS and len(counts) > 1 and designed and _large_enough(counts))


def _large_enough(sizes: np.ndarray) -> bool:
    return bool(sizes[sizes >= FEWEST_ROWS].sum() >= sizes.sum() / 2)


def _shift(measures: pd.DataFrame, y: Floats, groups: Ints) -> str:
    """The most that these groups change a correlation, if Kruskal and Wallis's test finds them real, or it turns."""
    pooled, within = (_mean_rho(measures, y, each) for each in (0 * groups, groups))
    ranks = pd.DataFrame(np.column_stack([y, measures])).rank()
    grouped = ranks.groupby(groups)
    spread = ((grouped.mean() - ranks.mean()) ** 2 * grouped.count()).sum() / ranks.var()
    chances = chi2.sf(spread, (grouped.count() > 0).sum() - 1)
    shifts = (within - pooled).abs()
    shifts = shifts[(shifts > SHIFT) & (np.fmin(chances[0], chances[1:]) < CHANCE / len(chances)) | (shifts > 1)]
    if shifts.empty:
        return ""
    name = shifts.idxmax()
    return f"{name!r} correlates at {pooled[name]:+.2f} over all the runs, and at {within[name]:+.2f} within groups"


def _mean_rho(measures: pd.DataFrame, y: Floats, groups: Ints) -> pd.Series:
    tables = measures, (measures * 0).add(y, axis=0)  # the outcome has each measure's gaps
    a, b = (each.groupby(groups).rank() - (each.groupby(groups).transform("count") + 1) / 2 for each in tables)
    ab, aa, bb = (each.groupby(groups).sum(min_count=FEWEST_ROWS) for each in (a * b, a * a, b * b))
    return (ab / np.sqrt(aa * bb)).mean()
