"""Judge measures on a sweep's table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from ._support.checks import Floats, as_count, as_floats, same_length
from .catalogue import PAPER_COMPARATORS, TABLE, choose
from .stats import Pooled

_BLOCK = 2**20  # values ranked at a time


def oriented(table: pd.DataFrame, measures: Sequence[str] | None = None) -> pd.DataFrame:
    """A copy in which the trace, relative flatness and the norm are negated, so that more is meant to be better.

    These are the paper's measures. To negate others too, name all that you want in ``measures``.
    """
    names = choose(PAPER_COMPARATORS if measures is None else measures)
    return table.assign(**{name: TABLE[name].sign * table[name] for name in names if name in table})


def partial_correlation(scores: ArrayLike, outcome: ArrayLike, given: ArrayLike) -> float:
    """Spearman's correlation of what is left of two variables after a linear fit on the ranks of ``given``.

    ``given`` is one column or several.

    >>> round(partial_correlation([1, 2, 4, 3, 5], [2, 1, 3, 4, 5], given=[1, 2, 3, 4, 5]), 3)
    -0.053
    """
    a = as_floats(scores, "scores", 1)
    b = as_floats(outcome, "outcome", 1)
    known = as_floats(given, "given", 2) if np.ndim(given) == 2 else as_floats(given, "given", 1)[:, None]
    same_length(scores=a, outcome=b, given=known)
    return float(_partial(_covariances(np.column_stack([a, b, known]))))


class Correlations:
    """Rank correlations within cohorts, pooled over resamples of the training data.

    A seed that does well on one resample tends to do well on the others, so cohorts that share their seeds are not
    independent. Each bootstrap draw therefore takes resamples and seeds with replacement, with the same seeds in each.
    This is the pigeonhole bootstrap (Owen 2007), whose intervals tend to be a little too wide.

    Parameters
    ----------
    table
        A row for each pair of ``resample`` and ``seed``.
    columns
        Every column that will be correlated or held fixed.
    draws
        The number of bootstrap draws.
    seed
        Fixes the draws.
    shared_seeds
        If false, each resample has seeds of its own, in any number. Only the networks within each are then redrawn, so
        an interval is for these resamples, and leaves out the luck of the training data.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        columns: Sequence[str],
        *,
        draws: int = 2000,
        seed: int = 0,
        shared_seeds: bool = True,
    ) -> None:
        self._columns = list(dict.fromkeys(columns))
        if missing := [name for name in ["resample", "seed", *self._columns] if name not in table]:
            raise ValueError(f"table has no column {missing[0]!r}")
        random = np.random.default_rng(as_count(seed, "seed", least=0))
        redrawn = _redrawn_together if shared_seeds else _redrawn_apart
        ordered = table.sort_values(["resample", "seed"])
        self._covariances = redrawn(ordered, self._columns, as_count(draws, "draws"), random)

    def between(self, measure: str, outcome: str = "test_accuracy", *, given: Sequence[str] = ()) -> Pooled:
        """The correlation of two columns or, with ``given``, their :func:`partial_correlation`."""
        return self._pooled(self._drawn(measure, outcome, *given))

    def lead(self, measure: str, rival: str, outcome: str = "test_accuracy") -> Pooled:
        """The measure's correlation with the outcome minus the rival's, on the same networks."""
        return self._pooled(self._drawn(measure, outcome) - self._drawn(rival, outcome))

    def _drawn(self, *names: str) -> Floats:
        if unknown := [name for name in names if name not in self._columns]:
            raise ValueError(f"{unknown[0]!r} is not among the columns {', '.join(self._columns)}")
        places = [self._columns.index(name) for name in names]
        return _partial(self._covariances[..., places, :][..., places])

    @staticmethod
    def _pooled(drawn: Floats) -> Pooled:
        means = drawn.mean(axis=1)
        if np.isnan(means[0]):
            raise ValueError("a column is constant in some cohort, or is wholly explained by those held fixed")
        low, high = np.nanquantile(means[1:], [0.025, 0.975]).tolist()
        return Pooled(float(means[0]), low, high, tuple(drawn[0].tolist()))


def granulated_kendall(
    table: pd.DataFrame, measures: Sequence[str], varied: str, fixed: Sequence[str], outcome: str = "test_accuracy"
) -> pd.DataFrame:
    """Kendall's coefficient of each measure in each group of rows that agree in ``fixed`` (Jiang et al. 2020).

    A pair of rows that differ in ``varied`` scores 1 if the measure orders it as the outcome does, -1 if it orders
    it the other way, and 0 for a tie. The result has a row for each group that holds a pair.

    >>> runs = pd.DataFrame({"seed": 0, "rate": [1, 2, 3], "margin": [1, 3, 2], "test_accuracy": [7, 8, 9]})
    >>> granulated_kendall(runs, ["margin"], "rate", ["seed"]).margin.round(2).tolist()
    [0.33]
    """
    rows = table[list(dict.fromkeys([*fixed, varied, outcome, *measures]))]
    pairs = rows.merge(rows, on=list(fixed), suffixes=("", " other"))
    pairs = pairs[pairs[varied] < pairs[f"{varied} other"]]
    order = {name: np.sign(pairs[name] - pairs[f"{name} other"]) for name in [outcome, *measures]}
    votes = pd.DataFrame({name: order[name] * order[outcome] for name in measures})
    return votes.groupby([pairs[name] for name in fixed]).mean()


def concordance(
    first: pd.DataFrame, second: pd.DataFrame, measures: Sequence[str], outcome: str = "test_accuracy"
) -> pd.Series:
    """For each measure, the share of pairs, one row from each table, that it orders as the outcome does.

    A tie counts as half. A pair with a missing value is left out, and a measure that has no pairs gets NaN.

    >>> worse = pd.DataFrame({"margin": [1, 4], "test_accuracy": [5, 6]})
    >>> better = pd.DataFrame({"margin": [3, 5], "test_accuracy": [8, 9]})
    >>> concordance(worse, better, ["margin"]).tolist()
    [0.75]
    """

    def order(name: str) -> Floats:
        return np.sign(np.subtract.outer(first[name].to_numpy(float), second[name].to_numpy(float))).ravel()

    votes = pd.DataFrame({name: order(name) * order(outcome) for name in measures})
    return (1 + votes.mean()) / 2


def drift(stored: pd.DataFrame, live: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """How far a retrained cohort's means are from the stored ones, in standard deviations of the stored networks.

    Rounding can change single networks beyond recognition, so the cohort is judged whole, on the seeds in both tables.
    """
    shared = np.intersect1d(stored.seed, live.seed)
    if stored.seed.duplicated().any() or not len(shared):
        raise ValueError("stored must be one cohort, with seeds in common with live")
    before, after = (table[table.seed.isin(shared)][list(columns)].mean() for table in (stored, live))
    return (after - before) / stored[list(columns)].std()


def _redrawn_together(table: pd.DataFrame, columns: list[str], draws: int, random: np.random.Generator) -> Floats:
    """Each cohort's covariances as they stand, and then in each draw of resamples and seeds."""
    resamples = table["resample"].nunique()
    seeds = table["seed"].nunique()
    if len(table) != resamples * seeds or table.duplicated(["resample", "seed"]).any() or min(resamples, seeds) < 2:
        raise ValueError("table must have one row for each resample and seed, and at least two of each")
    values = as_floats(table[columns].to_numpy(dtype=float), "table", 2).reshape(resamples, seeds, -1)
    down, across = (random.integers(n, size=(draws, n)) for n in (resamples, seeds))
    size = max(1, _BLOCK // values.size)
    blocks = (values[down[k : k + size, :, None], across[k : k + size, None, :]] for k in range(0, draws, size))
    return np.concatenate([_covariances(values)[None], *map(_covariances, blocks)])


def _redrawn_apart(table: pd.DataFrame, columns: list[str], draws: int, random: np.random.Generator) -> Floats:
    """Each cohort's covariances as they stand, and then in each draw of its own networks."""
    if table.empty or table.duplicated("seed").any() or table["resample"].value_counts().min() < 2:
        raise ValueError("table must have one row for each seed, and at least two for each resample")
    cohorts = []
    for _, cohort in table.groupby("resample"):
        values = as_floats(cohort[columns].to_numpy(dtype=float), "table", 2)
        rows = np.vstack([np.arange(len(values)), random.integers(len(values), size=(draws, len(values)))])
        size = max(1, _BLOCK // values.size)
        cohorts.append(np.concatenate([_covariances(values[rows[k : k + size]]) for k in range(0, len(rows), size)]))
    return np.stack(cohorts, axis=1)


def _covariances(values: Floats) -> Floats:
    """The products of centred ranks, for values whose last two axes are rows and columns."""
    ranks = rankdata(values, axis=-2) - (values.shape[-2] + 1) / 2
    return ranks.swapaxes(-1, -2) @ ranks


def _partial(covariances: Floats) -> Floats:
    """The correlation of the first two variables, once the others are accounted for."""
    own = covariances[..., :2, :2]
    mixed = covariances[..., :2, 2:]
    known = covariances[..., 2:, 2:]
    left = own - mixed @ np.linalg.pinv(known, hermitian=True) @ mixed.swapaxes(-1, -2) if known.size else own
    spreads = np.diagonal(left, axis1=-2, axis2=-1)
    spreads = np.where(spreads > 1e-9 * np.diagonal(own, axis1=-2, axis2=-1), spreads, np.nan)
    return left[..., 0, 1] / np.sqrt(spreads.prod(axis=-1))
