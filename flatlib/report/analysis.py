"""Test each measure of a table, correct the tests as one family, and compare the measures in pairs."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from .. import stats
from ..checks import as_count
from ..progress import bar as progress_bar
from . import notes
from .columns import find_columns, select
from .limits import require_within
from .methods import Bootstrap, Draws, Jackknife, method_for
from .result import LEVEL, Report

_BAR_DELAY = 2  # seconds
_FIELDS = ("rho", "p", "low", "high", "n", "at_floor", "degenerate", "reason")


def report_table(
    frame: pd.DataFrame,
    outcome: str,
    *,
    columns: Sequence[str] | None = None,
    negate: Sequence[str] = (),
    against: str | None = None,
    seed: int = 0,
    by: Sequence[str] = (),
    exclude: Sequence[str] = (),
    keep: Sequence[Hashable] = (),
    permutations: int = stats.PERMUTATIONS,
    resamples: int = stats.RESAMPLES,
    progress: bool = True,
) -> Report:
    """Give each numeric column of a table, as it stands, a :func:`rank_test` against the outcome.

    The p-values are corrected by :func:`holm` as one family. A row with a missing cell is left out of the comparisons
    that need that cell, and is counted. A column that holds text is left out, and is named. With groups, or with so
    many rows that the bootstrap would take minutes, the intervals come from the jackknife.

    Parameters
    ----------
    frame : DataFrame
        One row for each run.
    outcome : str
        The column to predict. Names match in any letter case.
    columns : list of str, optional
        The measures, when they are not all the other columns.
    negate : list of str
        Measures for which smaller should be better. Their sign is turned, so that differences compare like with like.
    against : str, optional
        The measure that paired differences start from. Left out, it is the one whose correlation is strongest.
    seed : int
        Fixes the permutations and resamples.
    by : list of str
        Columns whose values define groups. Each correlation is then the mean of those within the groups, and its test
        permutes rows within their groups.
    exclude : list of str
        Columns that are not measures, such as the seed.
    keep : list
        Index labels of closing rows that are runs, although they hold a statistic, such as the mean, of those above.
    permutations, resamples : int
        Numbers of draws for each p-value and for each bootstrap interval.
    progress : bool
        Whether a report that takes more than two seconds shows a bar.

    Examples
    --------
    >>> runs = pd.DataFrame({"name": list("abcd"), "margin": [1, 2, 3, 4], "accuracy": [0.6, 0.8, 0.7, 0.9]})
    >>> report = report_table(runs, "accuracy")
    >>> report.to_dict()["measures"]["margin"]["rho"], report.left_out
    (0.8, {'name': 'it holds text'})

    Groups can turn a correlation round:

    >>> runs = pd.DataFrame({"data": list("aaabbb"), "norm": range(6), "accuracy": [3, 2, 1, 9, 8, 7]})
    >>> report_table(runs, "accuracy", by=["data"]).measures[["rho", "pooled"]].round(2)
          rho  pooled
    norm -1.0    0.54
    """
    seed = as_count(seed, "seed", least=0)
    permutations = as_count(permutations, "permutations")
    resamples = as_count(resamples, "resamples")
    require_within(permutations=permutations, resamples=resamples)
    runs = select(frame, outcome, columns, by, exclude, keep)
    table = runs.measures
    kind = method_for(runs)
    resamples = resamples if kind is Bootstrap else 0
    require_within(resamples_over_all_measures=resamples * table.shape[1])
    negate = find_columns(negate, table, "negate")
    table[negate] = -table[negate]
    if against is not None:
        find_columns(against, table, "against")  # a misspelling shows before the long part

    draws = table.shape[1] * (permutations + resamples)
    with progress_bar("Correlations", draws, shown=progress, delay=_BAR_DELAY) as bar:
        method = kind(runs, Draws(seed, permutations, resamples, bar.update))
        tests = method.tests()
    measures = _frame({name: {key: getattr(test, key) for key in _FIELDS} for name, test in tests.items()})
    defined = measures.index[measures["p"].notna()]
    measures.insert(2, "q", pd.Series(stats.holm(measures.loc[defined, "p"]), defined))
    measures = measures.assign(missing=table.isna().sum(), negated=measures.index.isin(negate))
    remarks = runs.notes + notes.on_measures(measures, len(table), resamples)

    groups = pd.DataFrame()
    if runs.by and isinstance(method, Jackknife):
        groups = pd.concat(method.groups.values(), ignore_index=True)
        measures["groups"] = groups.groupby("measure")["rho"].count()
        measures["pooled"] = [stats.spearman(cells.dropna(), runs.y[cells.notna()]) for _, cells in table.items()]
        remarks += notes.on_groups(groups, measures)

    if against is not None:
        (against,) = find_columns(against, defined, "against")
    elif len(defined) > 1:
        against = measures["rho"].abs().idxmax()
        remarks.append(f"The differences start from {against!r} as it is strongest here; that choice flatters it.")
    pairs = [[against, name] for name in defined if against is not None and name != against]
    confidence = 1 - LEVEL / max(1, len(pairs))
    gaps = {}
    with progress_bar("Differences", len(pairs), shown=progress, delay=_BAR_DELAY) as bar:
        method.draws.progress = lambda _: None
        for pair in pairs:
            gap, rows = method.gap(pair, confidence)
            gaps[pair[1]] = {**asdict(gap), "n": rows}
            bar.update()
    differences = _frame(gaps)
    remarks += notes.on_differences(differences)
    return Report(
        outcome=runs.outcome,
        rows=len(table),
        measures=measures,
        against=against,
        confidence=confidence,
        differences=differences,
        left_out=runs.left_out,
        notes=remarks,
        by=runs.by,
        groups=groups,
        permutations=permutations,
        resamples=resamples,
    )


def _frame(results: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """The results as a table, without any interval of no width, which would claim a certainty that no sample gives."""
    for result in results.values():
        if result["high"] - result["low"] < 1e-12:
            result |= {"low": np.nan, "high": np.nan, "reason": "the rows agree too exactly to show how it could vary"}
    return pd.DataFrame.from_dict(results, orient="index")
