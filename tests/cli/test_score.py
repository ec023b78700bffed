import json
from pathlib import Path

import numpy as np
import pytest

from flatlib import sample_bank, score_bank
from flatlib.cli.main import main

# With class 0 at -1 and class 1 at 1, a head can put 0 in either class, but 2 only in class 1.
LINE = {"base_features": [[-1], [1]], "base_labels": [0, 1], "probe_features": [[0], [2]]}
BANK = {"bank_probes": [[0], [0], [1], [1]], "bank_labels": [[0], [1], [0], [1]], "orders": [1]}


@pytest.fixture
def score(tmp_path, capsys):
    def score(arrays, *options):
        path = tmp_path / "features.npz"
        path.write_bytes(arrays) if isinstance(arrays, bytes) else np.savez(path, **arrays)
        return main(["score", str(path), *options]), *capsys.readouterr()

    return score


@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_a_bank_in_the_file_is_used(score, solver):
    status, out, err = score({**LINE, **BANK, "n_classes": 2}, "--json", "--solver", solver)
    found = json.loads(out)
    assert (status, err, found["verdicts"]) == (0, "", [[1], [1], [0], [1]])
    assert (found["score"], found["lower"], found["upper"], found["survival"]) == (0.75, 0.75, 0.75, {"1": 0.75})
    assert "Joint bank score  0.7500" in score({**LINE, **BANK})[1]


def test_otherwise_the_bank_is_sampled(score):
    points = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float16)
    arrays = {"base_features": points[:10], "base_labels": points[:10].argmax(axis=1), "probe_features": points[10:]}
    asked = ["--paths", "9", "--orders", "1", "3", "--seed", "5", "--classes", "4"]
    for options, bank in [([], sample_bank(20, 3)), (asked, sample_bank(20, 4, n_paths=9, orders=(1, 3), seed=5))]:
        found = json.loads(score(arrays, "--json", *options)[1])
        assert found["verdicts"] == score_bank(*arrays.values(), bank).verdicts.tolist()


def test_saturation_is_a_warning_beside_clean_json(score):
    wide = {"base_features": np.eye(20)[:2], "base_labels": [0, 1], "probe_features": np.eye(20)[2:]}
    status, out, err = score(wide, "--json")
    assert (status, json.loads(out)["score"]) == (0, 1) and err.count("\n") == 1 and "saturated" in err


def test_an_idle_array_is_named_and_an_absent_class_counts_only_when_asked_for(score):
    assert "ignored class_names" in score({**LINE, "class_names": ["a", "b"]}, "--orders", "1")[2]
    found = score({**LINE, "base_labels": [1, 2]}, "--orders", "1", "--classes", "3", "--json")[1]
    assert json.loads(found)["n_classes"] == 3


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["base_labels", "notes"])
def test_nothing_is_unpickled(score, tmp_path, name):
    status, _, err = score({**LINE, name: np.array([Trap(tmp_path / "sprung")])})
    assert status == 1 and f"{name} holds pickled objects" in err and not (tmp_path / "sprung").exists()


def test_a_damaged_array_is_named(score, tmp_path):
    np.savez(tmp_path / "whole.npz", **{**LINE, "probe_features": [[0.0], [2.0]]})
    damaged = (tmp_path / "whole.npz").read_bytes().replace(np.float64(2).tobytes(), np.float64(3).tobytes())
    assert "probe_features is damaged" in score(damaged)[2]


@pytest.mark.parametrize(
    ("arrays", "options", "words"),
    [
        (b"", [], "not a whole .npz"),
        (b"a,b\n1,2\n", [], "not a whole .npz"),
        ({"base_features": [[0]], "base_labels": [0]}, [], "lacks probe_features"),
        ({**LINE, "bank_probes": [[0]]}, [], "lacks bank_labels and orders"),
        ({**LINE, **BANK}, ["--seed", "1"], "holds a bank"),
        ({**LINE, **BANK, "base_features": [[np.nan], [1]]}, [], "base_features holds NaN"),
        ({**LINE, "base_labels": ["cat", "dog"]}, [], "base_labels must hold real numbers"),
        ({**LINE, "base_labels": [0, 0]}, [], "give --classes"),
        ({**LINE, "n_classes": [2, 3]}, [], "n_classes"),
        ({**LINE, "base_labels": [1, 2]}, [], "runs from 1 to 2, and lacks 1 of the classes"),
        ({**LINE, "base_labels": [0, 7]}, [], "lacks 6 of the classes"),
        ({**LINE, **BANK, "base_labels": [1, 2], "bank_labels": [[1], [2], [1], [2]]}, [], "runs from 1 to 2"),
        ({**LINE, "num_classes": 3}, [], "rename it n_classes"),
        ({**LINE, "anchor_features": [[3]]}, [], "put the anchors in base_features"),
        (LINE, ["--paths", "1000000000", "--orders", "1"], "paths must be at most 100,000"),
        (LINE, [], "orders reach 16"),
    ],
)
def test_bad_files_get_one_line(score, arrays, options, words):
    status, out, err = score(arrays, *options)
    assert (status, out, err.count("\n")) == (1, "", 1) and words in err
