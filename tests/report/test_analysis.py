import io
import json

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from tqdm import tqdm

from flatlib import holm, rank_test, report_table, stats


@pytest.fixture
def runs():
    noise = np.random.default_rng(0).normal(size=(3, 24))
    return pd.DataFrame({"good": noise[0] + noise[1], "bad": noise[2] - 0.3 * noise[0], "accuracy": noise[0]})


def test_each_column_is_reported_as_it_stands(runs):
    found = report_table(runs, "ACCURACY", against="good").to_dict()
    tests = {name: rank_test(runs[name], runs.accuracy) for name in ("good", "bad")}
    for (name, test), q in zip(tests.items(), holm([test.p for test in tests.values()]), strict=True):
        assert [found["measures"][name][key] for key in ("p", "q", "low", "high")] == [test.p, q, test.low, test.high]
        assert found["measures"][name]["rho"] == pytest.approx(scipy.stats.spearmanr(runs[name], runs.accuracy)[0])
    gap = stats.paired_difference(runs.good, runs.bad, runs.accuracy, confidence=0.95)
    assert (found["against"], found["differences"]) == ("good", {"bad": {**vars(gap), "n": 24}})


def test_columns_negate_and_against(runs):
    runs = runs.assign(seed=range(24), cube=runs.good**3)
    before = runs.copy()
    report = report_table(runs, "accuracy", columns=["good", "Bad", "cube"], negate=["bad"], against="bad")
    assert report.measures.rho["bad"] == pytest.approx(-scipy.stats.spearmanr(runs.bad, runs.accuracy)[0])
    assert (list(report.differences.index), report.confidence) == (["good", "cube"], 0.975)
    assert list(report.left_out) == ["seed"] and "bad (negated)" in str(report)
    pd.testing.assert_frame_equal(runs, before)


def test_a_constant_is_null_with_a_reason_and_outside_the_family(runs):
    report = report_table(runs.assign(flat=1.0, rare=[1, 2] + [None] * 22), "accuracy")
    found = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    for name, why in [("flat", "constant"), ("rare", "under 3 rows")]:
        assert [found["measures"][name][key] for key in ("rho", "p", "q", "low", "high")] == [None] * 5
        assert why in found["measures"][name]["reason"] and why in str(report)
    assert found["measures"]["good"] == report_table(runs, "accuracy").to_dict()["measures"]["good"]
    assert found["family_size"] == 2 and "family of 2" in str(report)
    assert report_table(runs.assign(flat=0), "accuracy", columns=["flat"]).family_size == 0


def test_missing_cells_are_counted_and_pairs_use_shared_rows(runs):
    runs.loc[0, "accuracy"] = runs.loc[[1, 2], "good"] = runs.loc[[3, 4], "bad"] = np.nan
    report, whole = report_table(runs.convert_dtypes().set_axis(["same"] * 24), "accuracy"), runs.dropna()
    assert report.measures.missing.tolist() == [2, 2] and "missing in 1 of 24 rows" in str(report)
    assert report.measures.rho["good"] == pytest.approx(runs.corr("spearman").accuracy["good"])
    rho = whole.corr("spearman").accuracy
    assert report.differences.loc["bad", ["n", "difference"]].tolist() == pytest.approx([19, rho.good - abs(rho.bad)])


def test_infinity_ranks_at_the_end(runs):
    finite = report_table(runs, "accuracy").measures
    runs.loc[runs.good.idxmax(), "good"] = np.inf
    report = report_table(runs, "accuracy")
    assert report.measures.equals(finite) and "'good' is infinite in 1" in str(report)


def test_what_is_left_out_is_named(runs):
    extra = {"name": "x", "fitted": True, "day": pd.Timestamp(0), "blank": None, "loss": [*range(23), "diverged"]}
    report = report_table(runs.assign(**extra), "accuracy")
    assert list(report.left_out) == list(extra) and list(report.measures.index) == ["good", "bad"]
    assert "row 23 holds 'diverged'" in report.left_out["loss"]


def test_degenerate_resamples_are_reported():
    report = report_table(pd.DataFrame({"tied": [1, 1, 1, 2], "y": [1, 2, 3, 4]}), "y")
    assert f"{rank_test([1, 1, 1, 2], [1, 2, 3, 4]).degenerate:,} of 10,000 resamples were degenerate" in str(report)


@pytest.mark.parametrize("name", ["<b>x</b>", "$x^$", "=1+1"])
def test_names_stay_text(runs, name):
    report = report_table(runs.rename(columns={"good": name, "accuracy": name * 2}), name * 2)
    assert name in str(report) and "<b>" not in report._repr_html_()
    assert name.replace("<", "&lt;").replace(">", "&gt;") in report._repr_html_()
    figure = report.plot()
    figure.savefig(io.BytesIO(), format="png")  # as mathematics, $x^$ would fail here
    assert figure.axes[0].get_yticklabels()[0].get_text() == name


def test_a_name_cannot_steer_the_terminal(runs):
    assert "\x1b" not in str(report_table(runs.rename(columns={"good": "\x1b[2J"}), "accuracy"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda runs: runs.to_numpy(), "frame must be a pandas DataFrame"),
        (lambda runs: runs.rename(columns={"accuracy": "acuracy"}), "did you mean 'acuracy'"),
        (lambda runs: runs.set_axis(["Accuracy", "x", "ACCURACY"], axis=1), "'Accuracy' or 'ACCURACY'"),
        (lambda runs: runs.rename(columns={"bad": "good"}), "two columns are named 'good'"),
        (lambda runs: runs.assign(accuracy=1), "is constant"),
        (lambda runs: runs.assign(accuracy=["?", *range(23)]), r"row 0 holds '\?'"),
        (lambda runs: runs[:2], "at least 3"),
        (lambda runs: runs[["accuracy"]], "no numeric column"),
    ],
)
def test_bad_tables_are_refused(runs, change, words):
    with pytest.raises(ValueError, match=words):
        report_table(change(runs), "accuracy")


def test_excluded_columns_are_outside_the_family(runs):
    report = report_table(runs.assign(seed=range(24)), "accuracy", exclude=["Seed"])
    assert report.measures.equals(report_table(runs, "accuracy").measures) and list(report.left_out) == ["seed"]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("seed", lambda runs: np.arange(24) * 7 % 24),
        ("Data Seed", lambda runs: 42 + np.arange(24) % 3),
        ("run_id", lambda runs: np.arange(24)[::-1]),
        ("Unnamed: 0", lambda runs: np.arange(24) * 2),
        ("config/randomSeed", lambda runs: np.arange(24) % 5),
        ("rank", lambda runs: runs.accuracy.rank(ascending=False)),
        ("k", lambda runs: np.arange(1, 25)),
        ("percent", lambda runs: (10 * runs.accuracy).round()),
        ("error", lambda runs: 1 - runs.accuracy),
    ],
)
def test_seeds_row_numbers_and_copies_of_the_outcome_are_measures_only_when_asked_for(runs, name, column):
    table, draws = runs.assign(**{name: column(runs)}), {"permutations": 99, "resamples": 99}
    report = report_table(table, "accuracy", **draws)
    assert report.measures.equals(report_table(runs, "accuracy", **draws).measures) and list(report.left_out) == [name]
    assert list(report_table(table, "accuracy", columns=[name], **draws).measures.index) == [name]


def test_tensors_and_a_header_of_two_rows_are_read(runs):
    import torch

    expected = report_table(runs, "accuracy").measures
    cells = runs.astype(object).map(lambda cell: torch.tensor(cell, dtype=torch.float64, requires_grad=True))
    assert report_table(cells, "accuracy").measures.equals(expected)
    for levels in ([list(runs), ["mean"] * 3], [["measure", "measure", "result"], list(runs)]):
        assert report_table(runs.set_axis(levels, axis=1), "accuracy").measures.equals(expected)
    split = runs.set_axis([["train", "train", "test"], ["loss", "acc", "acc"]], axis=1)
    for outcome in ("test_acc", ("test", "acc")):
        assert report_table(split, outcome).measures.equals(expected.set_axis(["train loss", "train acc"]))


def test_fewer_draws_are_used_and_stated(runs):
    report = report_table(runs, "accuracy", permutations=99, resamples=50)
    test = rank_test(runs.good, runs.accuracy, permutations=99, resamples=50)
    assert report.measures.loc["good", ["p", "low"]].tolist() == [0.01, test.low]
    assert "none of 99 permutations" in str(report)


@pytest.mark.parametrize("rows", [3, 5])
def test_a_few_rows_get_one_warning_and_no_interval_without_width(rows):
    y = np.arange(rows) ** 2.0
    report = report_table(pd.DataFrame({"up": y + 7, "also": y**2, "down": -y, "y": y}), "y")
    assert report.measures.rho.tolist() == [1, 1, -1] and report.measures.low.isna().all()
    assert report.differences.low.isna().all() and "000 to " not in str(report)
    for words in ("Warning: under 10 rows", "no interval for 'up'"):
        (note,) = [note for note in report.notes if words in note]
        assert "'up', 'also', 'down'" in note


@pytest.mark.parametrize("options", [{}, {"by": ["half"]}, {"progress": False}])
def test_progress_reaches_the_end_on_standard_error(runs, monkeypatch, capsys, options):
    monkeypatch.setattr("flatlib._support.progress.tqdm", lambda **given: tqdm(**given | {"delay": 0, "leave": True}))
    runs.loc[0, "good"] = np.nan
    report_table(runs.assign(half=["a", "b"] * 12), "accuracy", permutations=50, resamples=50, **options)
    out, err = capsys.readouterr()
    shown = ["Correlations: 100%" in err, bool(err)]
    assert out == "" and shown == [options.get("progress", True)] * 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": ["accuracy"]}, "is the outcome, so by cannot"),
        ({"exclude": ["accuracy"]}, "is the outcome, so exclude cannot"),
        ({"exclude": ["god"]}, "did you mean 'good'"),
        ({"by": ["good"]}, "group by settings that several runs share"),
        ({"permutations": 0}, "permutations"),
        ({"permutations": 10**9}, "permutations must be at most 1,000,000"),
        ({"resamples": 10**9}, "resamples must be at most 1,000,000"),
    ],
)
def test_bad_options_are_refused(runs, options, words):
    with pytest.raises(ValueError, match=words):
        report_table(runs, "accuracy", **options)


def test_a_frame_of_a_million_rows_is_refused():
    with pytest.raises(ValueError, match="too many rows"):
        report_table(pd.DataFrame(np.zeros((10**6, 2)), columns=["x", "y"]), "y")


@pytest.mark.parametrize("by", [[], ["half"]])
def test_many_constants_are_named_with_their_reason_but_get_no_rows(runs, by):
    runs = runs.assign(half=[0, 1] * 12, a=1, b=2, c=3)
    options = {"by": by, "permutations": 99, "resamples": 99}
    assert "\nc  " in str(report_table(runs, "accuracy", **options))
    report = report_table(runs.assign(d=4), "accuracy", **options)
    text = str(report)
    assert "\nc  " not in text and "\nbad  " in text and "4 measures are undefined" in text
    assert "'a', 'b', 'c', 'd' are undefined" in text and "the measure is constant" in text
    assert "constant" in report.to_dict()["measures"]["d"]["reason"]
    (axes,) = report.plot().axes
    assert [name.get_text() for name in axes.get_yticklabels()] == ["good", "bad"] + ["half"] * (not by)
    assert axes.get_xlabel().endswith("not shown: 4")
    assert "\nc  " in str(report_table(runs.assign(d=4), "accuracy", columns=list("abcd"), **options))
