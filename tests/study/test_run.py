import errno
import os
import signal
import subprocess

import numpy as np
import psutil
import pytest
import torch

import flatlib
from flatlib import Cohort, data, run_study, verify
from flatlib.cli.main import main
from flatlib.study import manifest, stages, storage


def test_the_table_follows_from_the_stored_weights(finished):
    cohort = Cohort(finished / "mnist")
    split, (inputs, labels) = cohort.split, data.test_partition("mnist")
    child = split.child_inputs, split.child_labels
    unlabelled, truth = data.training_rows("mnist", 250, 410)
    predictions = np.array([cohort.model(seed)(torch.tensor(unlabelled)).argmax(1) for seed in range(4)])
    for row in cohort.table.itertuples():
        model, own = cohort.model(row.seed), predictions[row.seed]
        score = flatlib.score_model(model, *child, split.anchor_inputs, split.probe_inputs)
        assert np.array_equal(score.verdicts, cohort.verdicts[row.seed])
        assert (
            row.joint_bank == score.score == np.mean([row.survival_2, row.survival_4, row.survival_8, row.survival_16])
        )
        assert row.hessian_trace == pytest.approx(flatlib.hessian_trace(model, *child))
        assert row.test_accuracy == pytest.approx(np.mean(model(torch.tensor(inputs)).argmax(1).numpy() == labels))
        assert row.holdout_accuracy == np.mean(own == truth)
        assert row.agreement == pytest.approx(np.mean(np.delete(predictions, row.seed, axis=0) == own))
    assert np.array_equal(cohort.anchor_predictions, predictions[:, :32])
    assert cohort.selected == cohort.table.joint_bank.idxmax()


def test_nothing_stored_is_a_pickle(finished):
    assert {path.suffix for path in finished.rglob("*") if path.is_file()} <= {".json", ".csv", ".npz", ".lock"}
    for path in finished.rglob("*.npz"):
        with np.load(path, allow_pickle=False) as arrays:
            assert all(arrays[name].dtype != object for name in arrays.files)


@pytest.mark.parametrize("failing_write", range(9))
def test_a_disk_that_fills_at_any_write_loses_nothing(finished, tmp_path, monkeypatch, contents, failing_write):
    expected = contents(finished)
    monkeypatch.setattr(stages, "train_part", lambda *arguments: expected["mnist/weights/00000.npz"])
    writes = iter(range(100))

    def fsync(descriptor):
        if next(writes) == failing_write:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="cannot write .*No space left"):
        run_study(tmp_path, ["mnist"], networks=4, jobs=1)
    assert len(contents(tmp_path)) == failing_write
    assert contents(tmp_path).items() <= expected.items()
    run_study(tmp_path, ["mnist"], networks=4, jobs=1)
    assert contents(tmp_path) == expected


@pytest.mark.slow
def test_two_workers_killed_and_interrupted_give_the_files_of_one(design, tmp_path, start, until, contents):
    path, folder = design("networks = 61\npaths = 8\nmax_epochs = 40\nchild_size = 60"), tmp_path / "two"
    flatlib.run_sweep(path, tmp_path / "one", jobs=1)
    command = ["flatlib", "sweep", path, "--out", folder, "--jobs", 2]

    process = start(*command)
    until(lambda: list(folder.glob("cell-0000/weights/*.npz")))
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.wait()
    until(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers))
    kept = {path: path.stat().st_mtime_ns for path in folder.glob("cell-0000/weights/*.npz")}
    assert not (folder / "cell-0000/networks.csv").exists()

    process = start(*command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    until(lambda: len(list(folder.glob("cell-0000/weights/*.npz"))) > len(kept))
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130

    flatlib.run_sweep(path, folder, jobs=1)
    assert contents(folder) == contents(tmp_path / "one")
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_a_study_gains_a_cohort_and_reports_progress(study, contents):
    before, seen = contents(study / "mnist"), []
    run_study(study, ["mnist", "fashion"], networks=4, jobs=1, progress=lambda *step: seen.append(step))
    assert seen == [("training", 4, 8), ("training", 8, 8), ("testing", 4, 8), ("testing", 8, 8)]
    assert set(verify(study)) == {"mnist", "fashion"}
    assert contents(study / "mnist") == before


def test_fewer_networks_are_refused(study, finished, contents):
    with pytest.raises(ValueError, match="networks is 4 there, and 3 here"):
        run_study(study, ["mnist"], networks=3)
    assert contents(study) == contents(finished)


def test_a_folder_with_only_litter_is_empty_and_names_take_any_case(tmp_path, capsys):
    (tmp_path / "lost+found").mkdir()
    (tmp_path / ".gitkeep").touch()
    assert main(["study", "--out", str(tmp_path), "--cohorts", "MNIST", "mnist", "--networks", "1", "--jobs", "1"]) == 0
    assert list(verify(tmp_path)) == ["mnist"]
    assert "networks.csv: 1 networks, 1 fitted" in capsys.readouterr().out


def test_unrelated_files_are_refused_and_left_alone(tmp_path, study):
    (study / "fashion").mkdir()
    with pytest.raises(ValueError, match="fashion is no part of this study"):
        run_study(study, ["fashion"], networks=4)
    with pytest.raises(ValueError, match="holds other files .study."):
        run_study(tmp_path, networks=4)
    assert list(tmp_path.iterdir()) == [study]
    with pytest.raises(ValueError, match="is a file"):
        run_study(study / manifest.MANIFEST)


def test_a_second_run_on_a_folder_is_refused(study):
    with manifest.claim(study), pytest.raises(ValueError, match="in use"):
        run_study(study, ["mnist"], networks=4)


def test_the_cache_is_keyed_by_settings_versions_and_code(tmp_path, monkeypatch):
    monkeypatch.setenv("FLATLIB_CACHE", str(tmp_path))
    first = flatlib.cached_cohort("mnist", 1, paths=2).folder
    assert flatlib.cached_cohort("mnist", 1, paths=3).folder != first
    with monkeypatch.context() as patch:
        patch.setattr(stages, "train_part", None)
        assert flatlib.cached_cohort("mnist", 1, paths=2).folder == first
    for library in ("torch", "numpy"):
        versions = {name: storage.version(name) for name in storage.LIBRARIES} | {library: "another"}
        with monkeypatch.context() as patch:
            patch.setattr(storage, "version", versions.get)
            assert flatlib.cached_cohort("mnist", 1, paths=2).folder != first
    monkeypatch.setattr(storage, "code_digest", lambda: "other code")
    assert flatlib.cached_cohort("mnist", 1, paths=2).folder != first


def test_the_cache_refuses_a_second_number_of_networks():
    with pytest.raises(ValueError, match="as n_networks"):
        flatlib.cached_cohort("mnist", 5, networks=1)
