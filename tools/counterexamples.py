"""Train and measure the networks of data/results/counterexamples.toml, for `tools.results`."""

import tomllib
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

import loky
import pandas as pd
import torch
from torch import nn
from tqdm import tqdm

from flatlib import compare_models, counterexamples, data
from flatlib.study import storage
from flatlib.study.tasks import alone


def run(folder: Path, jobs: int) -> pd.DataFrame:
    """A row for each network. Finished cohorts are kept in ``folder``, so a run can be resumed."""
    design = tomllib.loads(counterexamples.DESIGN.read_text(encoding="utf-8"))
    cells = list(product(design["resamples"], design["datasets"], design["kinds"]))
    folder.mkdir(parents=True, exist_ok=True)
    with loky.ProcessPoolExecutor(jobs) as workers:
        files = list(tqdm(workers.map(partial(_stored, folder, design["networks"]), cells), total=len(cells)))
    return pd.concat(map(pd.read_csv, files), ignore_index=True)


def _stored(folder: Path, networks: int, cell: tuple[int, str, str]) -> Path:
    resample, dataset, kind = cell
    file = folder / f"{dataset}-{resample}-{kind}.csv"
    if not file.exists():
        with alone():
            storage.write(file, cohort(dataset, resample, kind, networks).to_csv(index=False).encode())
    return file


def cohort(dataset: str, resample: int, kind: str, networks: int) -> pd.DataFrame:
    """The rows of one kind on one resample, with those of the twins if it is the ordinary kind."""
    split = data.split(dataset, resample=resample)
    recipe = counterexamples.recipes(dataset)[kind]
    child = torch.tensor(split.child_inputs), torch.tensor(split.child_labels)
    unlabelled = torch.tensor(split.anchor_inputs), torch.tensor(split.probe_inputs)
    extra = counterexamples.extra_images(dataset, resample, recipe)
    seeds = pd.RangeIndex(1000 * resample, 1000 * resample + networks, name="seed")
    trained: dict[int, nn.Sequential] = {}
    for seed in seeds:
        with suppress(ValueError):  # its row stays, unfitted
            trained[seed] = counterexamples.train(child, recipe, extra=extra, seed=seed)
    kinds = {kind: trained}
    if kind == "ordinary":
        seen = torch.cat([child[0], *unlabelled])
        kinds["blind"] = {seed: counterexamples.blind_twin(model, seen, seed=seed) for seed, model in trained.items()}
        kinds["lopsided"] = {seed: counterexamples.lopsided_twin(model) for seed, model in trained.items()}

    images, labels = map(torch.tensor, data.test_partition(dataset))
    tables = []
    for name, models in kinds.items():
        head = pd.DataFrame({"dataset": dataset, "resample": resample, "kind": name, "seed": seeds}, seeds)
        head["fitted"] = seeds.isin(list(models))
        if models:
            head = head.join(compare_models(models, *child, *unlabelled, progress=False).drop(columns="notes"))
        right = {seed: (model(images).argmax(1) == labels).double().mean().item() for seed, model in models.items()}
        tables.append(head.assign(test_accuracy=pd.Series(right, dtype=float)))
    return pd.concat(tables)
