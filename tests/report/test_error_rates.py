"""The default intervals and differences against a known truth. The benchmark runs more tables and designs."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.report import DESIGNS, misses, simulated
from flatlib import report_table


@pytest.mark.slow
@pytest.mark.parametrize(("design", "rows", "gaps"), [("noise", 30, 0), ("equally strong", 300, 3)])
def test_intervals_and_differences_keep_their_error_rate(design, rows, gaps):
    found = misses(DESIGNS[design], rows, 60, gaps)
    assert 0.02 < found["intervals"] < 0.09 and found["differences"] <= 0.05


def test_strength_is_compared_and_not_sign():
    table = simulated(np.random.default_rng(0), [-0.9, 0.1], 80).eval("mirror = -m0")
    found = report_table(table, "y", permutations=1, resamples=1)
    rho = table.drop(columns="group").corr("spearman").y
    assert not found.signed and "|rho|" in str(found)
    assert found.differences.difference.to_dict() == pytest.approx({"m1": abs(rho.m0) - abs(rho.m1), "mirror": 0})
    assert found.differences.low["m1"] > 0.2 and pd.isna(found.differences.low["mirror"])
    turned = report_table(table, "y", negate=["m0", "m1"], permutations=1, resamples=1)
    assert turned.differences.equals(found.differences)
