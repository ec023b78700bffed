"""Test a table's measures, and compare them in pairs. Each uses the rows that it has."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from .. import stats
from .._support.checks import Ints, Tick
from ..stats import FEWEST_ROWS, Difference, RankTest
from .columns import Runs
from .within import Within, unusable

BOOTSTRAP_ROWS = 1_000  # the most rows, times the number of distinct sets of them, for which the bootstrap is quick


@dataclass
class Tests:
    """By the paper's :func:`rank_test` or, with no ``resamples``, by :class:`Within`, which fills ``groups`` too."""

    runs: Runs
    seed: int
    permutations: int
    resamples: int
    found: dict[str, RankTest] = field(default_factory=dict)
    groups: list[pd.DataFrame] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.sharing: dict[bytes, list[str]] = {}  # measures with the same rows share their draws
        for name, cells in self.runs.measures.items():
            self.sharing.setdefault(cells.notna().to_numpy().tobytes(), []).append(name)
        if self.runs.by or len(self.runs.y) * len(self.sharing) > BOOTSTRAP_ROWS:
            self.resamples = 0

    def run(self, progress: Tick) -> dict[str, RankTest]:
        for names in self.sharing.values():
            rows = self.runs.measures[names].dropna()
            if self.resamples and len(rows) >= FEWEST_ROWS:
                test = partial(stats.rank_tests, seed=self.seed, permutations=self.permutations)
                self.found |= zip(names, test(rows, self.runs.y[rows.index], resamples=self.resamples), strict=True)
            for name in names:
                self.found[name] = self.found.get(name) or self._test(name)
                progress(len(self.found), self.runs.measures.shape[1])
        return {name: self.found[name] for name in self.runs.measures}

    def gap(self, pair: list[str], confidence: float, signed: bool) -> tuple[Difference, int]:
        """The difference of two correlations, or of their strengths, and the number of rows behind it."""
        rows, _ = self._usable(pair)
        if not len(rows):
            return Difference(math.nan, math.nan, math.nan, 0, f"the two share no {FEWEST_ROWS} rows that vary"), 0
        one, other = (self.found[name] for name in pair)
        if signed and self.resamples and len(rows) == one.n == other.n:
            return one.minus(other, confidence), len(rows)
        first, second = (self._within(name, rows) for name in pair)
        return first.minus(second, confidence, signed), len(rows)

    def _test(self, name: str) -> RankTest:
        rows, (reasons,) = self._usable([name])
        counts = self.runs.measures[name].groupby(self.runs.groups).count()
        each = pd.DataFrame({"group": self.runs.labels, "measure": name, "n": counts, "rho": np.nan, "reason": reasons})
        self.groups.append(each)
        if not len(rows):
            reason = "in every group, " * bool(self.runs.by) + " or ".join(reasons.unique())
            return RankTest(n=int(counts.sum()), reason=reason)
        found = self._within(name, rows)
        each.loc[reasons.isna(), "rho"] = found.each
        reached = found.reached(self.permutations, self.seed)
        p = (reached + 1) / (self.permutations + 1)
        return RankTest(found.mean, p, *found.interval(0.95), len(rows), reached == 0)

    def _usable(self, names: list[str]) -> tuple[Ints, list[pd.Series]]:
        """The rows on which all these measures have a correlation, and for each measure why other groups have none."""
        table = self.runs.measures[names]
        groups = self.runs.groups
        whole = table.notna().all(axis=1).to_numpy()
        reasons = [unusable(np.where(whole, table[name], np.nan), self.runs.y, groups) for name in names]
        sound = np.all([each.isna() for each in reasons], axis=0)
        return np.flatnonzero(whole & sound[groups]), reasons

    def _within(self, name: str, rows: Ints) -> Within:
        return Within(self.runs.measures[name].to_numpy()[rows], self.runs.y[rows], self.runs.groups[rows])
