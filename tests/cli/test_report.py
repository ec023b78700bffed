import json
import os
import re
import subprocess
import sys

import pandas as pd
import pytest
from scipy.stats import spearmanr

from flatlib.cli.main import main
from flatlib.report.columns import LIMITS

TABLE = "My runs\nrun;$x^$;loss;flat;acc\na;1,5;4;1;60%\nb;2,5;crashed;1;80%\nc;3,5;2;1;70%\nd;4,5;1;1;90%\n"


@pytest.fixture
def command(tmp_path):
    (tmp_path / "runs.csv").write_text(TABLE)
    return ["report", str(tmp_path / "runs.csv"), "--outcome", "Acc"]


def test_json_is_strict_and_explains_itself(command, capsys):
    assert main([*command, "--json"]) == 0
    found = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert found["measures"]["$x^$"]["rho"] == pytest.approx(0.8)
    assert found["measures"]["$x^$"]["q"] == pytest.approx(8 / 24, abs=0.01)
    assert found["measures"]["flat"]["rho"] is None and found["family_size"] == 1
    assert "line 4 holds 'crashed'" in found["left_out"]["loss"] and "My runs" in found["notes"][-1]


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_text_and_plot(command, capsys, tmp_path, suffix, start):
    plot = tmp_path / f"forest.{suffix}"
    assert main([*command, "--missing", "crashed", "--negate", "loss", "--against", "$x^$", "--plot", str(plot)]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert any(line.startswith("loss (negated) 3 +1.000") for line in lines)
    assert "'loss' is missing in 1 of 4 rows." in lines and plot.read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--outcome", "loss"], "runs.csv: the outcome 'loss' cannot be used: line 4 holds 'crashed'"),
        (["--columns", "flatt"], "did you mean 'flat'"),
        (["--plot", "runs.csv"], "--plot must end in"),
        (["--plot", "no/such/plot.png"], "no folder"),
        (["--seed", "-1"], "seed"),
    ],
)
def test_errors_are_one_line(command, capsys, more, words):
    assert main([*command, *more]) == 1
    out, err = capsys.readouterr()
    assert out == "" and err.count("\n") == 1 and words in err


MARGIN = [1.44, 1.74, 2.41, 3.36, 3.2, 3.39, 5.8, 6.26, 6.83, 7.51]
ACC = [0.739, 0.732, 0.748, 0.751, 0.769, 0.767, 0.821, 0.819, 0.838, 0.841]


def runs(names=None, rows=slice(None)):
    cells = zip(names or [f"r{row}" for row in range(10)], MARGIN, ACC, strict=True)
    return "name,margin,acc\n" + "".join([f"{name},{margin},{acc}\n" for name, margin, acc in cells][rows])


SAME_RUNS = {  # each with the lines that are not runs
    "clean": (runs(), []),
    "abbreviations": (runs() + "Avg,4.194,0.7825\nStDev,2.209,0.0426\n", [12, 13]),
    "statistics": (
        runs() + "mean,4.194,0.7825\nstd,2.209,0.0426\nmin,1.440,0.7320\nmax,7.510,0.8410\n",
        [12, 13, 14, 15],
    ),
    "unlabelled": (runs() + ",,\n,41.940,7.8250\n", [13]),
    "percentages": (runs() + "Schnitt,4.19,78.3%\n", [12]),
    "joined": ("\ufeff" + runs(rows=slice(5)) + "\ufeff" + runs(rows=slice(5, None)), [7]),
    "numpy": ("# acc,margin\n" + "".join(f"{acc},{margin}\n" for acc, margin in zip(ACC, MARGIN, strict=True)), []),
    "named mean": (runs(["max", "min", "l2", "gem", "attention", "lse", "first", "last", "mean", "sum"]), []),
    "lists": (runs(['"128,64"', '"256,32"'] * 5), []),
    "lists that look like thousands": (runs(['"256,128"', '"512,256"'] * 5), []),
    "lists of any sizes": (runs(['"100,50"', '"30,10"'] * 5), []),
    "subtotals": (
        runs(rows=slice(5))
        + "Subtotal,12.15,3.739\n"
        + runs(rows=slice(5, None)).partition("\n")[2]
        + "Subtotal,29.79,4.086\n",
        [7, 13],
    ),
    "described": (
        pd.concat([each := pd.DataFrame({"margin": MARGIN, "acc": ACC}), each.describe()]).to_csv(),
        [*range(12, 20)],
    ),
    "widths": (runs(["64 128", "64 256", "128 256", "32 512", "256 128"] * 2), []),
}


@pytest.fixture
def reported(tmp_path, capsys):
    def reported(text, *more):
        (tmp_path / "runs.csv").write_text(text, encoding="utf-8")
        draws = ["--permutations", "99", "--resamples", "99"]
        assert main(["report", str(tmp_path / "runs.csv"), "--outcome", "acc", "--json", *draws, *more]) == 0
        return json.loads(capsys.readouterr().out)

    return reported


@pytest.mark.parametrize("case", SAME_RUNS)
def test_the_same_runs_give_the_same_report(reported, case):
    text, lines = SAME_RUNS[case]
    found = reported(text)
    assert found["rows"] == 10 and list(found["measures"]) == ["margin"]
    assert found["measures"]["margin"]["rho"] == pytest.approx(spearmanr(MARGIN, ACC)[0])
    skipped = " ".join(note for note in found["notes"] if note.startswith("Skipped"))
    assert list(map(int, re.findall(r"line (\d+)", skipped))) == lines


def test_a_skipped_line_can_be_kept(reported):
    found = reported(runs() + "ensemble,4.194,0.7825\n", "--keep", "12")
    assert found["measures"]["margin"]["rho"] == pytest.approx(spearmanr([*MARGIN, 4.194], [*ACC, 0.7825])[0])
    assert (found["rows"], found["notes"]) == (11, [])


def test_by_and_exclude(reported):
    table = pd.DataFrame({"decay": ["none", "l2"] * 5, "seed": range(10), "margin": MARGIN, "acc": ACC})
    found = reported(table.to_csv(index=False), "--by", "decay", "--exclude", "seed")
    each = {name: spearmanr(rows.margin, rows.acc)[0] for name, rows in table.groupby("decay")}
    assert {row["group"]: row["rho"] for row in found["groups"]} == pytest.approx(each)
    assert found["measures"]["margin"]["rho"] == pytest.approx(sum(each.values()) / 2) and found["family_size"] == 1


def test_labels_that_are_equal_only_as_numbers_stay_apart(reported):
    table = pd.DataFrame({"version": ["1.1", "1.10", "007"] * 3 + ["1.1"], "margin": MARGIN, "acc": ACC})
    found = reported(table.to_csv(index=False), "--by", "version")
    assert [(row["group"], row["n"]) for row in found["groups"]] == [("1.1", 4), ("1.10", 3), ("007", 3)]


def test_pooled_is_asked_for_by_name(reported, tmp_path, capsys):
    table = pd.DataFrame({"data": ["a", "b"] * 10, "margin": MARGIN * 2, "acc": ACC[::-1] * 2})
    table.loc[table.data == "b", ["margin", "acc"]] += 10
    found = reported(table.to_csv(index=False), "--pooled")
    assert found["measures"]["margin"]["rho"] == pytest.approx(spearmanr(table.margin, table.acc)[0])
    assert main(["report", str(tmp_path / "runs.csv"), "--outcome", "acc"]) == 1
    assert "Pass --by data" in capsys.readouterr().err


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from flatlib.cli.main import main
sys.exit(main())
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize(
    ("limit", "rows", "columns"), [("rows", 10**6, 5), ("columns", 3, 10**4), ("cells", 10**4, 10**3), ("bytes", 3, 2)]
)
def test_a_huge_table_is_refused_under_a_cap_on_memory_and_time(tmp_path, limit, rows, columns):
    path = tmp_path / "huge.csv"
    path.write_text(
        ",".join(f"c{place}" for place in range(columns)) + "\n" + (",".join(["0.25"] * columns) + "\n") * rows
    )
    if limit == "bytes":
        os.truncate(path, 2**33)
    command = [sys.executable, "-c", CAPPED, "report", path, "--outcome", "c0", "--plot", tmp_path / "forest.png"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert done.returncode == 1 and f"too many {limit} for a report: the limit is {LIMITS[limit]:,}" in done.stderr
    assert list(tmp_path.iterdir()) == [path]
    path.unlink()
