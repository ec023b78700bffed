"""Folders that earlier releases wrote. They are never regenerated: each must open, whole, in every later release."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from flatlib import Cohort, Protocol, data, run_study, run_sweep, verify
from flatlib.study import protocol, storage

STORED = [Path(__file__).parent / f"format-{number}" for number in range(1, storage.FORMAT + 1)]


@pytest.fixture(params=STORED, ids=lambda path: path.name)
def stored(request):
    return request.param


@pytest.fixture(params=["today", "later"])
def release(request, monkeypatch):
    """Today's flatlib, or one with a further setting and a higher format number."""
    if request.param == "later":
        field = copy.copy(Protocol.__dataclass_fields__["label_noise"])
        field.name = "dropout"
        monkeypatch.setitem(Protocol.__dataclass_fields__, "dropout", field)
        monkeypatch.setattr(Protocol, "dropout", 0.0, raising=False)
        monkeypatch.setattr(storage, "FORMAT", storage.FORMAT + 1)


@pytest.mark.parametrize("name", ["study/mnist", "sweep/cell-0000"])
def test_a_stored_cohort_opens_whole(stored, release, name, monkeypatch):
    monkeypatch.setattr(protocol, "MOST_PATHS", 1)  # today's limits are no concern of a finished folder
    cohort = Cohort(stored / name)
    monkeypatch.setattr(np.random, "default_rng", None)  # nor is what a later NumPy makes of a seed
    inputs, labels = data.test_partition(cohort.protocol.dataset)
    assert verify(cohort.folder.parent)[cohort.folder.name] == cohort.seal["digest"]
    assert cohort.bank == cohort.protocol.bank()
    assert np.array_equal((cohort.verdicts == 1).mean((1, 2)), cohort.table.joint_bank)
    assert cohort.anchor_predictions.shape == (cohort.protocol.networks, 32)
    assert len(cohort.split.child_inputs) == cohort.protocol.child_size
    for row in cohort.table.itertuples():
        accuracy = np.mean(cohort.model(row.seed)(torch.tensor(inputs)).argmax(1).numpy() == labels)
        assert accuracy == pytest.approx(row.test_accuracy, abs=0.001)


def test_rerunning_on_a_stored_folder_changes_nothing(stored, release, tmp_path, contents):
    folder = shutil.copytree(stored, tmp_path / "copy")
    run_study(folder / "study", ["mnist"], networks=Cohort(stored / "study/mnist").protocol.networks)
    table = run_sweep(folder / "sweep.toml", folder / "sweep")
    assert table.seed.tolist() == pd.read_csv(stored / "sweep/sweep.csv").seed.tolist()
    assert contents(folder) == contents(stored)


def test_a_half_finished_stored_sweep_resumes_to_its_table(stored, release, tmp_path):
    folder = shutil.copytree(stored, tmp_path / "copy") / "sweep"
    shutil.rmtree(folder / "cell-0001")
    for path in [folder / "sweep.csv", *folder.glob("cell-0000/*.*")]:
        path.unlink()
    run_sweep(folder.parent / "sweep.toml", folder, jobs=1)
    assert len(verify(folder)) == 2
    now, then = (pd.read_csv(each / "sweep.csv") for each in (folder, stored / "sweep"))
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=0.02)


def test_a_stored_study_gains_networks(stored, tmp_path):
    folder, before = shutil.copytree(stored / "study", tmp_path / "copy"), Cohort(stored / "study/mnist")
    size = before.protocol.networks
    after = run_study(folder, ["mnist"], networks=size + 1, jobs=1)["mnist"]
    assert after.table.hessian_trace[:size].tolist() == before.table.hessian_trace.tolist()
    assert after.opened_before[-1] == {"seal": before.seal["digest"], "networks": size}
    assert verify(folder) == {"mnist": after.seal["digest"]}


def test_a_folder_of_unscaled_inputs_stays_unscaled_and_a_new_one_is_scaled(tmp_path, contents):
    """Format 2 wrote this folder, from a file in its own units."""
    stored = Path(__file__).parent / "format-2-unscaled"
    folder = shutil.copytree(stored, tmp_path / "copy")
    raw, before = np.load(folder / "mine.npz"), Cohort(folder / "sweep/cell-0000")
    inputs, labels = data.test_partition(before.protocol.dataset)
    assert np.array_equal(inputs, raw["test_inputs"]) and np.isin(before.split.child_inputs, raw["inputs"]).all()
    assert np.mean(before.model(0)(torch.tensor(inputs)).argmax(1).numpy() == labels) == before.table.test_accuracy[0]
    old = run_sweep(folder / "sweep.toml", folder / "sweep", jobs=1)
    assert contents(folder) == contents(stored)
    design = folder / "sweep.toml"
    design.write_text(design.read_text().replace("networks = 2", "networks = 3"))
    grown, fresh = (run_sweep(design, folder / name, jobs=1) for name in ("sweep", "new"))
    assert grown.hessian_trace[:2].tolist() == old.hessian_trace.tolist() and len(verify(folder / "sweep")) == 1
    means = [Cohort(folder / name / "cell-0000").split.child_inputs.mean() for name in ("sweep", "new")]
    assert means[0] > 5 > 0.5 > abs(means[1]) and len(fresh) == len(grown) == 3


def test_a_setting_from_a_later_release_is_named(study):
    manifest = json.loads((study / "flatlib.json").read_text())
    manifest["cohorts"]["mnist"]["dropout"] = 0.5
    (study / "flatlib.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="'dropout'.*upgrade"):
        run_study(study, ["mnist"], networks=4)
