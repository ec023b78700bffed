"""The two ways in which a report tests its measures and compares them. Each uses the rows that a measure has."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .. import stats
from ..checks import Ints
from ..stats import FEWEST_ROWS, Difference, RankTest
from .columns import Runs
from .within import Within, unusable

LONG = 5_000  # rows, above which the bootstrap is slow
PATCHY = 20_000  # likewise for rows times the number of distinct sets of them


@dataclass
class Draws:
    """How much to draw. ``progress`` hears of every draw, once for each measure or difference that uses it."""

    seed: int
    permutations: int
    resamples: int
    progress: Callable[[int], object]


@dataclass
class Bootstrap:
    """The paper's method, :func:`rank_test`. Measures with the same rows share their draws."""

    runs: Runs
    draws: Draws
    _tests: dict[str, RankTest] = field(default_factory=dict)

    def tests(self) -> dict[str, RankTest]:
        for names in _by_rows(self.runs.measures):
            self._tests |= zip(names, self._tested(names, self.draws.permutations), strict=True)
        return {name: self._tests[name] for name in self.runs.measures}

    def gap(self, pair: list[str], confidence: float) -> tuple[Difference, int]:
        first, second = (self._tests[name] for name in pair)
        rows = len(self.runs.measures[pair].dropna())
        if rows < FEWEST_ROWS:
            return _undefined(f"the two share under {FEWEST_ROWS} rows"), rows
        if not rows == first.n == second.n:
            first, second = self._tested(pair, 1)
        return first.minus(second, confidence), rows

    def _tested(self, names: list[str], permutations: int) -> list[RankTest]:
        rows = self.runs.measures[names].dropna()
        if len(rows) < FEWEST_ROWS:
            return [RankTest(n=len(rows), reason=f"it has under {FEWEST_ROWS} rows")] * len(names)
        return stats.rank_tests(
            rows,
            self.runs.y[rows.index],
            seed=self.draws.seed,
            permutations=permutations,
            resamples=self.draws.resamples,
            progress=lambda done: self.draws.progress(done * len(names)),
        )


@dataclass
class Jackknife:
    """The method of :class:`Within`, for groups and for long tables. ``groups`` gets a table for each measure."""

    runs: Runs
    draws: Draws
    groups: dict[str, pd.DataFrame] = field(default_factory=dict)

    def tests(self) -> dict[str, RankTest]:
        return {name: self._test(name) for name in self.runs.measures}

    def gap(self, pair: list[str], confidence: float) -> tuple[Difference, int]:
        rows, _ = self._usable(pair)
        if not len(rows):
            return _undefined(f"the two share no {FEWEST_ROWS} rows of a group in which both vary"), 0
        first, second = (self._within(name, rows) for name in pair)
        return first.minus(second, confidence), len(rows)

    def _test(self, name: str) -> RankTest:
        rows, (reasons,) = self._usable([name])
        counts = self.runs.measures[name].groupby(self.runs.groups).count()
        each = pd.DataFrame({"group": self.runs.labels, "measure": name, "n": counts, "rho": np.nan, "reason": reasons})
        self.groups[name] = each
        if not len(rows):
            reason = "in every group, " * bool(self.runs.by) + " or ".join(reasons.unique())
            return RankTest(n=int(counts.sum()), reason=reason)
        found = self._within(name, rows)
        each.loc[reasons.isna(), "rho"] = found.each
        reached = found.reached(self.draws.permutations, self.draws.seed, self.draws.progress)
        p = (reached + 1) / (self.draws.permutations + 1)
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


def method_for(runs: Runs) -> type[Bootstrap | Jackknife]:
    """The bootstrap, unless there are groups or it would take minutes."""
    rows = len(runs.y)
    return Jackknife if runs.by or rows > LONG or rows * len(_by_rows(runs.measures)) > PATCHY else Bootstrap


def _by_rows(table: pd.DataFrame) -> list[list[str]]:
    """The columns, gathered by the rows that they have."""
    gathered: dict[bytes, list[str]] = {}
    for name in table:
        gathered.setdefault(table[name].notna().to_numpy().tobytes(), []).append(name)
    return list(gathered.values())


def _undefined(reason: str) -> Difference:
    return Difference(math.nan, math.nan, math.nan, 0, reason)
