"""The chapter runner, on small books made in a temporary folder."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tools import chapters
from tools.baselines import differences, write_baseline
from tools.book import parse_setting
from tools.chapters import BookError, Chapter, execute, executed, fingerprint, recorded
from tools.extension import for_download

SOURCE = """# %% [markdown]
# # Title

# %% tags=["parameters"]
n_networks = 3
low, high = 0, 1

# %% tags=["remove-input"]
{code}
"""
RECORD = "from IPython.display import display\ndisplay('', metadata={'flatlib': {'n': {'value': %s, 'tolerance': 0}}})"


def write(root, path, text):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text)


def chapter_with(root, code):
    write(root, "chapters/small.py", SOURCE.format(code=code))
    return Chapter("small", root)


def entry(value, tolerance=0):
    return {"x": {"value": value, "tolerance": tolerance}}


@pytest.mark.parametrize(
    ("path", "code", "changes"),
    [
        ("flatlib/stats.py", "from flatlib import stats", True),
        ("flatlib/stats.py", "import flatlib\n%time flatlib.stats.holm\nflatlib.holm([1])", True),
        ("flatlib/stats.py", "from flatlib import toy", False),
        ("data/README.md", "pass", False),
        ("data/results/sweep.csv", "pass", True),
        ("data/baselines/other.json", "pass", False),
        ("data/baselines/other.json", "records.read()", True),
        ("data/baselines/small.json", "records.read()", False),
        ("flatlib/__pycache__/stats.pyc", "pass", False),
        ("data/images/.DS_Store", "pass", False),
        ("data/images/.ipynb_checkpoints/SHA256SUMS-checkpoint", "pass", False),
        ("chapters/other.py", "pass", False),
    ],
)
def test_what_makes_a_run_out_of_date(tmp_path, path, code, changes):
    chapter = chapter_with(tmp_path, code)
    write(tmp_path, path, "old")
    before = fingerprint(chapter)
    write(tmp_path, path, "new")
    assert (fingerprint(chapter) != before) == changes


@pytest.mark.slow
def test_a_chapter_runs_again_for_new_data_but_not_for_new_prose(tmp_path):
    number, log = tmp_path / "data" / "number", tmp_path / "log"
    chapter = chapter_with(
        tmp_path, f"_ = open({str(log)!r}, 'a').write('.')\n" + RECORD % f"open({str(number)!r}).read()"
    )
    write(tmp_path, number, "1")
    assert recorded(executed(chapter))["n"]["value"] == "1"
    chapter.source.write_text(chapter.source.read_text().replace("Title", "Better title"))
    write_baseline(chapter)
    assert json.loads(chapter.baseline.read_text()) == {"n": {"value": "1", "tolerance": 0}}
    assert log.read_text() == "."
    write(tmp_path, number, "2")
    assert recorded(executed(chapter))["n"]["value"] == "2"
    assert log.read_text() == ".."


@pytest.mark.slow
def test_parameters_reach_the_run_and_memory_counts_its_workers(tmp_path):
    script = "import time; x = bytes([1]) * 400_000_000; time.sleep(2)"
    worker = f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {script!r}])"
    run = execute("small", chapter_with(tmp_path, f"{worker}\n{RECORD % '[n_networks, high]'}").read(), {"high": 7})
    assert recorded(run)["n"]["value"] == [3, 7]
    assert run.metadata.run["megabytes"] > 400


@pytest.mark.slow
@pytest.mark.parametrize("code", ["import warnings; warnings.warn('the cause')", "raise KeyError('the cause')"])
def test_a_warning_or_an_exception_fails_the_run_and_is_not_kept(tmp_path, code):
    chapter = chapter_with(tmp_path, code)
    with pytest.raises(BookError, match="(?s)small.*the cause"):
        executed(chapter)
    assert not chapter.kept.exists()


def test_a_misspelt_parameter_or_chapter_is_named(tmp_path):
    with pytest.raises(BookError, match="no parameter n_netwroks; it has n_networks, low, high"):
        execute("small", chapter_with(tmp_path, "pass").read(), {"n_netwroks": 10})
    with pytest.raises(BookError, match="'smal'; the chapters are small"):
        Chapter("smal", tmp_path).read()


def test_settings_are_literals_or_text():
    given_settings = ["n=10", "rate=1e-3", "cohort=mnist", "orders=[2,4]", "on=false", "note=a=b"]
    expected = {"n": 10, "rate": 0.001, "cohort": "mnist", "orders": [2, 4], "on": False, "note": "a=b"}
    assert dict(map(parse_setting, given_settings)) == expected
    with pytest.raises(BookError, match="KEY=VALUE, not 'n'"):
        parse_setting("n")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-99, 99), min_size=1), st.integers(-9, 9), st.integers(0, 9))
def test_a_nested_number_may_move_by_its_tolerance_and_no_more(values, shift, tolerance):
    moved = [*values[:-1], values[-1] + shift]
    found = differences(entry({"a": moved}, tolerance), entry({"a": values}, tolerance))
    assert [line.split(":")[0] for line in found] == [f"x['a'][{len(values) - 1}]"] * (abs(shift) > tolerance)


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ({}, entry(1)),
        (entry(1), {}),
        (entry(1, 2), entry(1, 1)),
        (entry(True, 5), entry(False, 5)),
        (entry(True), entry(1)),
        (entry("a"), entry("b")),
        (entry([1, 2]), entry([1])),
        (entry({"a": 1}), entry({"b": 1})),
    ],
)
def test_other_departures_from_a_baseline_are_named(new, old):
    assert [line[:2] for line in differences(new, old)] == ["x:"]


def test_a_download_folds_the_code_that_the_page_hides(tmp_path):
    cells = chapters.code_cells(for_download(chapter_with(tmp_path, "pass")))
    assert [cell.metadata.get("jupyter") for cell in cells] == [None, {"source_hidden": True}]


@pytest.mark.slow
def test_a_failed_check_informs_a_reader_and_stops_a_build(tmp_path):
    code = "from flatlib import page\npage.check('There are many', n_networks > 5)\npage.record(went_on=True)"
    chapter = chapter_with(tmp_path, code)
    run = execute("small", chapter.read(), {"n_networks": 1})
    assert chapters.failed_checks(run) == ["There are many"]
    assert recorded(run)["went_on"]["value"]
    for _ in range(2):  # the kept run fails too
        with pytest.raises(BookError, match="(?s)small.*no longer hold.*There are many"):
            executed(chapter)


@pytest.mark.slow
def test_a_quoting_chapter_reads_this_builds_run_and_alone_the_baselines(tmp_path):
    write(tmp_path, "_toc.yml", "format: jb-book\nroot: chapters/small\nchapters: [{file: chapters/cohort}]\n")
    code = "from flatlib import page, records\nsizes = records.read()['cohort']['layer_sizes']\n"
    chapter = chapter_with(tmp_path, code + "page.record(sizes=sizes, origin=records.origin())")
    for sizes in ([1], [2]):
        code = f"from flatlib import page\npage.record(layer_sizes={sizes})"
        write(tmp_path, "chapters/cohort.py", SOURCE.format(code=code))
        built = recorded(executed(chapter))
        assert built["sizes"]["value"] == sizes
        assert "this build" in built["origin"]["value"]
    alone = recorded(executed(chapter, alone=True))
    assert alone["sizes"]["value"] == [784, 64, 8, 10]
    assert "stored baselines" in alone["origin"]["value"]
