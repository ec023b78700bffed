"""Group a table's runs by their settings, and notice when pooling those groups would mislead."""

import re
import shlex
import unicodedata

import numpy as np
import pandas as pd
from scipy.stats import chi2

from .._support.checks import Floats, Ints
from ..stats import FEWEST_ROWS
from .notes import listed

SHIFT = 0.1  # the change in a correlation that matters
CHANCE = 0.01  # that a column of random labels is taken for a real setting
_SETTING = r"\b(lr|rate|batch|bs|widths?|depth|layers?|hidden|size|decay|wd|momentum|dropout|radius|noise)\b"
_NO_SETTING = r"\bseeds?\b|^(fitted|diverged|reason|unresolved|dead features)$|^(feature rank|survival|joint bank)"


def words_of(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def group(keys: pd.DataFrame) -> tuple[Ints, list[str], list[str]]:
    """Each row's group, each group's label, and its other spellings: letter case, Unicode form, a closing full stop."""
    cells = keys.astype(object).where(keys.notna(), "blank")
    words = cells.map(lambda cell: f"{cell:.15g}" if type(cell) is float else str(cell)).to_numpy()
    plain = [tuple(unicodedata.normalize("NFKC", w).casefold().strip().removesuffix(".") for w in row) for row in words]
    groups = pd.factorize(pd.Series(plain, dtype=object))[0]
    firsts = words[np.unique(groups, return_index=True)[1]]
    return groups, [", ".join(row) for row in firsts], list(dict.fromkeys(words[words != firsts[groups]]))


def refuse_pooling(others: pd.DataFrame, measures: pd.DataFrame, y: Floats) -> None:
    """Stop if the groups of any setting, or of all together, really differ, and shift a measure's correlation."""
    others = others.drop(columns=["epochs"] * ("fitted" in others), errors="ignore")  # a result, in flatlib's tables
    each = {name: group(others[[name]])[0] for name in others if _is_setting(words_of(name), others[name])}
    finest = sorted(each, key=lambda name: -each[name].max())
    shifts = {name: _shift(measures, y, each[name]) for name in finest}
    misleading = [name for name in finest if shifts[name]]
    by: list[str] = []
    groups = np.zeros(len(y), int)
    for name in misleading or finest:  # the fewest that make the same groups
        finer = pd.factorize(groups * len(y) + each[name])[0]
        if finer.max() > groups.max() and (misleading or _share(np.bincount(finer), FEWEST_ROWS) >= 0.5):
            by, groups = [*by, name], finer
    if by and (shift := _shift(measures, y, groups) or shifts[by[0]]):
        cure = f"Pass --by {shlex.join(by)} (in Python, by={by})"
        if _share(np.bincount(groups), FEWEST_ROWS) < 0.5:
            cure = f"Add seeds, since under {FEWEST_ROWS} runs share all those settings. Or pass --by with fewer"
        raise ValueError(
            f"the runs fall into groups by {listed(map(repr, misleading or by))}, and pooling would mislead: {shift}. "
            f"{cure}, or --pooled (pooled=True) to pool them all the same"
        )


def _is_setting(name: str, cells: pd.Series) -> bool:
    """Whether a column sorts runs into groups. Numbers do so if named as a setting, or if each is about as common."""
    counts = cells.map(str).value_counts().to_numpy()
    worded = cells.dropna().map(lambda cell: isinstance(cell, bool) or not pd.api.types.is_number(cell)).any()
    designed = worded or re.search(_SETTING, name) or _share(counts, max(FEWEST_ROWS, counts.max() / 2)) > 0.9
    return bool(not re.search(_NO_SETTING, name) and len(counts) > 1 and designed and _share(counts, 2) >= 0.5)


def _share(sizes: np.ndarray, least: float) -> float:
    """The share of the rows that are in groups of at least this size."""
    return sizes[sizes >= least].sum() / sizes.sum()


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
    ab, aa, bb = (each.groupby(groups).sum(min_count=2) for each in (a * b, a * a, b * b))
    return (ab / np.sqrt(aa * bb)).mean()
