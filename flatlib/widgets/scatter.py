"""The live scatter plot of test accuracy against a measure, which opens the statistics chapter."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from ipywidgets import VBox

from .. import stats
from ..plots import COHORTS, COLOURS, NAMES, SIGNS
from .live import choice, live_figure, toggle

if TYPE_CHECKING:
    import pandas as pd


def scatter_figure(tables: Mapping[str, "pd.DataFrame"], *, confidence: float = 0.95, **draws: int) -> VBox:
    """A dot for each network, for the cohort and the measure that the reader picks.

    ``tables`` holds each cohort's table under its name in ``plots.COHORTS``. The intervals are those that
    :func:`flatlib.rank_test` gives with this ``confidence`` and ``draws`` (its ``seed`` and ``resamples``).
    """
    data = {
        "cohorts": [_cloud(COHORTS[name], table, confidence, draws) for name, table in tables.items()],
        "measures": [{"name": NAMES[column], "colour": COLOURS[column], "sign": SIGNS[column]} for column in NAMES],
        "interval": f"{100 * confidence:g}% interval",
    }
    controls = {
        "cohort": choice("Cohort", [COHORTS[name] for name in tables]),
        "measure": choice("Measure", list(NAMES.values())),
        "ranks": toggle("Show ranks"),
    }
    return live_figure(
        "scatter",
        data,
        controls,
        caption="Test accuracy against a measure, with a dot for each network. The rank correlation runs from −1 to "
        "+1, and is near 0 when the measure says nothing. This chapter builds it and its interval.",
        alt="A scatter plot of test accuracy against the chosen measure for the chosen cohort.",
    )


def _cloud(name: str, table: "pd.DataFrame", confidence: float, draws: Mapping[str, Any]) -> dict[str, object]:
    """One cohort's accuracies, and each measure's values and interval. A constant measure has no interval."""
    oriented = np.column_stack([sign * table[column] for column, sign in SIGNS.items()])
    tests = stats.rank_tests(oriented, table.test_accuracy, permutations=1, confidence=confidence, **draws)
    measures = [
        {"values": table[column], "ends": None if test.reason else [test.low, test.high]}
        for column, test in zip(SIGNS, tests, strict=True)
    ]
    return {"name": name, "accuracy": table.test_accuracy, "measures": measures}
