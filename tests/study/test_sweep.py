from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pandas as pd
import pytest

from flatlib import Cohort, Protocol, SealError, Verdict, data, run_sweep, verify
from flatlib.bank.solvers import Solver
from flatlib.study import seal
from flatlib.study.sweep import read_sweep
from flatlib.study.workers import Pool

QUICK = "networks = 2\nmax_epochs = 20\npaths = 4\nchild_size = 60\n"


def test_lists_are_axes_and_vary_tables_make_a_union(design):
    text = '\ufeffstop = ["no-errors", 0.1]\r\nwidths = [32, 4]\r\n[[vary]]\r\n[[vary]]\r\nwidths = [[32, 4], [9]]\r\n'
    cells = read_sweep(design(text)).values()
    assert [(c.stop, c.widths) for c in cells] == [(s, w) for w in [(32, 4), (9,)] for s in ["no-errors", 0.1]]


def test_whole_floats_and_capitals_mean_the_same(design):
    typed = read_sweep(design('dataset = ["MNIST", "mnist"]\nmax_epochs = 1e3\nnetworks = 2e1\nlayer = "Features"'))
    assert repr(list(typed.values())) == repr([Protocol(max_epochs=1000, networks=20)])


def test_a_list_of_measures_is_one_value_and_a_list_of_lists_an_axis(design):
    one, two = "top_eigenvalue", "sam_sharpness"
    for text, expected in (([], [()]), ([one, two], [(one, two)]), ([[], [two]], [(), (two,)]), (f"'{one}'", [(one,)])):
        assert [cell.measures for cell in read_sweep(design(f"measures = {text}")).values()] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning_rat = 0.1", "unknown setting 'learning_rat': did you mean 'learning_rate'"),
        ("[[vary]]\nzzz = 1", "unknown setting 'zzz'"),
        ("batch_size = []", "batch_size lists no values"),
        ("batch_size = [8, 0]", "batch_size must"),
        ('learning_rate = "0.1"', "learning_rate must"),
        ('dataset = "cifar"', "dataset must"),
        ("orders = [4, 2]", "orders"),
        ("anchors = 150", "too few probes"),
        ("widths = [[8], 3]", "widths must"),
        ("resample = 999", "runs past"),
        ('dataset = "absent.npz"', "absent.npz"),
        ("dataset = 3", "dataset must"),
        ('measures = ["sharpnes"]', "measures must be one or more of .*top_eigenvalue"),
        ('layer = "9"', "layer"),
        ('more_layers = ["9"]', "layer"),
        ("more_layers = [3]", "each of more_layers"),
        ("layer = 3", "in quotes"),
        ('layer = ""', "layer must"),
        ("label_noise = 20", "label_noise must"),
        ("first_seed = -1", "first_seed must"),
        ("max_epochs = 1.5", "max_epochs must"),
        ("vary = 1", "vary must"),
        ("networks = ", "line 1|end of document"),
        ("", "no settings"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_written(design, tmp_path, text, message):
    with pytest.raises(ValueError, match=f"grid.toml: .*({message})"):
        run_sweep(design(text), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_cell_with_the_default_settings_is_the_study(design, finished, tmp_path, contents):
    table = run_sweep(design("networks = 4"), tmp_path / "out", jobs=1)
    assert contents(tmp_path / "out/cell-0000") == contents(finished / "mnist")
    expected = Cohort(finished / "mnist").table
    pd.testing.assert_frame_equal(table[expected.columns], expected)


def test_divergence_is_flagged_and_the_sweep_goes_on(design, tmp_path):
    text = QUICK + "batch_size = 8\nweight_decay = [1000, 0]\norders = [[1], [1, 2]]\nanchors = 0"
    table = run_sweep(design(text), tmp_path / "out", jobs=1)
    assert table.diverged.tolist() == (table.weight_decay == 1000).tolist() == table.test_accuracy.isna().tolist()
    assert table.survival_2.notna().tolist() == (~table.diverged & (table.orders == "1 2")).tolist()
    assert len(verify(tmp_path / "out")) == 4
    assert Cohort(tmp_path / "out/cell-0000").selected is None


@pytest.mark.parametrize(
    ("settings", "score", "words"),
    [
        ("widths = [200]\nchild_size = 10", 1, "saturated at 1"),
        ("widths = [1]\nchild_size = 100", 0, "the base is infeasible"),
    ],
)
def test_a_score_that_cannot_rank_says_why_and_a_full_tie_selects_nothing(design, tmp_path, settings, score, words):
    table = run_sweep(design(f"networks = 3\npaths = 4\nmax_epochs = 20\n{settings}"), tmp_path / "out", jobs=1)
    assert (table.joint_bank == score).all() and Cohort(tmp_path / "out/cell-0000").selected is None
    assert table.reason.str.contains(f"joint_bank: .*{words}.*selected: none, since 3 networks tie").all()


def test_unresolved_verdicts_say_so_and_select_nothing(design, tmp_path, monkeypatch):
    judge = Solver.judge_path
    monkeypatch.setattr(Solver, "judge_path", lambda *given: [*judge(*given)[:1], *[Verdict.UNRESOLVED] * 3])
    table = run_sweep(design("networks = 3\npaths = 16"), tmp_path / "out", jobs=1)
    assert table.joint_bank.nunique() > 1 and Cohort(tmp_path / "out/cell-0000").selected is None
    assert table.reason.str.contains("48 of 64 statements are unresolved.*given unresolved verdicts").all()


@pytest.mark.parametrize(
    ("scores", "selected", "remarked"),
    [
        ([(0.2, 0.2), (0.4, 0.5), (0.3, 0.3), (None, None)], 1, []),
        ([(0.4, 0.4), (0.1, 0.1), (0.4, 0.4)], None, [0, 2]),
        ([(0.4, 0.4), (0.1, 0.5)], None, [0, 1]),
        ([(0.0, 0.0)], None, []),
    ],
)
def test_only_a_score_that_is_proved_the_highest_is_selected(scores, selected, remarked):
    rows = [{"seed": k, "joint_bank": low, "joint_bank_upper": high} for k, (low, high) in enumerate(scores)]
    assert seal._select(rows) == selected and [row["seed"] for row in rows if "reason" in row] == remarked


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("paths = 4\nnetworks\xa0= 2", r"line 2.*networks.xa0= 2.*U.00A0 NO-BREAK SPACE"),
        ("dataset = “dna”", "LEFT DOUBLE"),
    ],
)
def test_a_character_that_looks_like_another_is_shown_and_named(design, tmp_path, text, shown):
    with pytest.raises(ValueError, match=shown):
        run_sweep(design(text), tmp_path / "out")


def test_another_sweep_and_an_edited_table_are_refused(design, tmp_path, study, contents):
    out = tmp_path / "out"
    run_sweep(design(QUICK), out, jobs=1)
    before = contents(out)
    for change, message in (("sam_radius = 0.1", "sam_radius is 0.0 there"), ("resample = [0, 1]", "another sweep")):
        with pytest.raises(ValueError, match=message):
            run_sweep(design(QUICK + change), out)
    with pytest.raises(ValueError, match="holds a study"):
        run_sweep(design(QUICK), study)
    assert contents(out) == before
    (out / "sweep.csv").write_bytes(before["sweep.csv"].replace(b"mnist", b"fashion", 1))
    with pytest.raises(SealError, match="sweep.csv"):
        verify(out)


def test_only_a_few_tasks_are_held_at_once():
    issued = []
    tasks = ((issued.append(k) or k, (k,)) for k in range(200))
    with ThreadPoolExecutor(2) as executor:
        for count, (key, result) in enumerate(Pool(executor, lambda: 2).stream(str, tasks)):
            assert result == str(key) and len(issued) - count <= 4
    assert count == 199


@pytest.mark.parametrize("name", ["resamples", "sensitivity", "sam", "elsewhere"])
def test_each_stored_table_has_every_network_of_its_sweep_file(name):
    cells, table = read_sweep(data.FOLDER / "results" / f"{name}.toml"), data.results(name)
    assert list(table.cell.unique()) == list(cells)
    for cell, rows in table.groupby("cell"):
        assert rows.seed.tolist() == list(cells[cell].seeds)
        for key, value in asdict(cells[cell]).items():
            if key in rows:
                assert set(rows[key].astype(str).str.removesuffix(".0")) == {
                    " ".join(map(str, value)) if isinstance(value, tuple) else str(value).removesuffix(".0")
                }
