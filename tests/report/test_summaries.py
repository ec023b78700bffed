"""Closing rows of statistics are skipped and named, and runs are not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flatlib import report_table


def table(seed=0, rows=10, digits=3):
    noise = np.random.default_rng(seed).normal(size=(2, rows))
    values = {"margin": (5 + noise[0] + noise[1]).round(digits), "acc": (0.8 + noise[0] / 25).round(digits + 1)}
    return pd.DataFrame({"name": [f"r{row}" for row in range(rows)], **values})


def reported(frame, **options):
    return report_table(frame, "acc", permutations=1, resamples=9, **options)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.integers(0, 1000),
    st.integers(5, 60),
    st.lists(st.sampled_from(["mean", "std", "sem", "sum", "median", "min", "max"]), min_size=1, unique=True),
    st.sampled_from([None, "Mittelwert", "Σ", "Total:", "all runs"]),
)
def test_statistics_under_any_label_are_skipped(seed, rows, statistics, label):
    runs = table(seed, rows)
    closing = runs[["margin", "acc"]].agg(statistics).round(4).assign(name=label)
    report = reported(pd.concat([runs, closing], ignore_index=True))
    assert report.measures.equals(reported(runs).measures)
    assert all(f"row {rows + place} (" in report.notes[0] for place in range(len(statistics)))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 1000), st.integers(4, 60), st.integers(1, 3), st.booleans())
def test_runs_are_never_dropped(seed, rows, digits, named):
    runs = table(seed, rows, digits)
    assert reported(runs if named else runs.drop(columns="name")).rows == rows


def test_a_run_that_lies_at_the_mean_is_kept_above_the_real_mean():
    runs = table(rows=40, digits=1)
    for name in ("r40", "mean"):
        runs.loc[len(runs)] = [name, round(runs.margin.mean(), 1), round(runs.acc.mean(), 2)]
    assert reported(runs[:-1]).rows == reported(runs).rows == 41


def test_what_describe_appends_is_skipped():
    runs = table().set_index("name")
    assert reported(pd.concat([runs, runs.describe()])).rows == 10


def test_an_unknown_statistic_after_a_known_one_is_in_doubt_and_a_later_run_stays():
    runs = table()
    runs.loc[10], runs.loc[11] = ["Moyenne", *runs[["margin", "acc"]].mean().round(4)], ["r10", 4.1, 0.77]
    assert reported(runs).rows == 11
    runs.loc[11] = ["CI95", 0.91, 0.027]
    with pytest.raises(ValueError, match="row 11 .*CI95.* could be a run or a summary"):
        reported(runs)


@pytest.mark.parametrize("place", ["r0", "r4", "r9"])
@pytest.mark.parametrize("name", ["mean", "Subtotal", "Grand total:", "mnist Total"])
def test_a_statistics_name_over_other_numbers_is_refused_and_keep_settles_it(name, place):
    runs = table().replace({"name": {place: name}})
    with pytest.raises(ValueError, match=f"'{name},.*--keep {place[1]}"):
        reported(runs)
    assert reported(runs, keep=[int(place[1])]).measures.equals(reported(table()).measures)


def test_a_setting_may_have_the_name_of_a_statistic():
    for labels in (["max", "mean", "total variation"] * 10, ["max"] * 21 + ["avg"] * 9):
        assert reported(table(rows=30).assign(pooling=labels)).rows == 30


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.integers(0, 1000),
    st.lists(st.integers(5, 30), min_size=2, max_size=5),
    st.sampled_from([["sum"], ["mean"], ["mean", "std"]]),
    st.sampled_from(["Subtotal", "Zwischensumme", None, "no column of names"]),
    st.booleans(),
)
def test_subtotals_are_skipped_with_or_without_a_total(seed, sizes, statistics, label, total):
    runs = table(seed, sum(sizes), digits=4)
    parts = [runs.iloc[rows] for rows in np.split(np.arange(len(runs)), np.cumsum(sizes)[:-1])]

    def below(part):
        return part[["margin", "acc"]].agg(statistics).round(5).assign(name=label)

    whole = pd.concat([*(each for part in parts for each in (part, below(part))), *[below(runs)] * total])
    whole = whole.reset_index(drop=True).drop(columns=["name"] * (label == "no column of names"))
    assert reported(whole).measures.equals(reported(runs).measures)


@pytest.mark.parametrize("digits", [1, 3])
def test_a_long_table_of_runs_loses_none(digits):
    runs = table(rows=3000, digits=digits)
    for each in (runs, runs.drop(columns="name"), runs.assign(name=np.where(runs.index % 9, "usual", "other"))):
        assert reported(each).rows == 3000


def test_summaries_above_their_runs_or_of_groups_further_up_are_skipped():
    runs = table(rows=30, digits=4).assign(name=["a"] * 15 + ["b"] * 15)
    means = runs.groupby("name", as_index=False).mean()
    heads = means.assign(name=["A", "B"])
    for parts in ([runs, means], [heads[:1], runs[:15], heads[1:], runs[15:]]):
        assert reported(pd.concat(parts, ignore_index=True)).measures.equals(reported(runs).measures)


def test_a_mean_in_a_column_of_seeds_is_skipped_however_often_it_comes():
    pairs = [table(seed, rows=2).drop(columns="name").assign(seed=[0, 1]) for seed in range(8)]
    parts = [each for pair in pairs for each in (pair, pair.mean().to_frame().T.assign(seed="mean"))]
    assert reported(pd.concat(parts, ignore_index=True)).rows == 16


@pytest.mark.parametrize("seed", range(10))
def test_a_last_run_with_a_label_of_its_own_is_never_dropped_for_a_loose_match(seed):
    runs = table(seed, rows=12, digits=1)
    for last in (["crashed", np.nan, round(runs.acc.mean(), 2)], ["ours", runs.margin.max(), runs.acc.max()]):
        runs.loc[12] = last
        try:
            assert reported(runs).rows == 13
        except ValueError as error:
            assert last[0] == "ours" and "--keep 12" in str(error) and reported(runs, keep=[12]).rows == 13


@pytest.mark.parametrize("repeats", [1, 4])
@pytest.mark.parametrize("named", [False, True])
def test_collapsed_runs_are_not_taken_for_the_minimum(repeats, named):
    runs = table(rows=30)
    runs.loc[[3, *range(30 - repeats, 30)], ["margin", "acc"]] = [0, 0.1135]
    assert reported(runs if named else runs.drop(columns="name")).rows == 30


def test_a_first_column_of_round_numbers_hides_no_summary_and_breaks_nothing():
    runs = table()
    runs.insert(0, "width", 10.0)
    closing = runs.mean(numeric_only=True).round(4).to_frame().T
    assert reported(pd.concat([runs, closing], ignore_index=True)).rows == 10
