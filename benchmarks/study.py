"""Cohort training and the whole study beside the plain pipeline, and a sweep's memory: `python -m benchmarks.study`."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import torch

from flatlib import Protocol, data, head_features
from flatlib._support.resources import default_jobs
from flatlib.networks import train_cohort
from flatlib.study.batches import parts
from flatlib.study.tasks import COMPARATORS

from .peers import linprog_verdicts
from .plain import train_plainly

COHORTS = ("mnist", "fashion", "random")


def training(n_networks: int) -> None:
    print(f"| Cohort of {n_networks} | Plain loop (s) | Batched (s) | Ratio |\n|---|---|---|---|")
    for dataset in COHORTS:
        protocol = Protocol(dataset=dataset, networks=n_networks)
        inputs, labels = map(torch.tensor, data.training_rows(dataset, 0, protocol.child_size))
        train_plainly(inputs, labels, 0, Protocol(max_epochs=1))  # the optimiser's first use imports a great deal
        plain = batched = 0.0
        for seeds in parts(protocol).values():
            start = time.process_time()
            train_cohort(inputs, labels, seeds, protocol)
            middle = time.process_time()
            for seed in seeds:
                train_plainly(inputs, labels, seed, protocol)
            batched, plain = batched + middle - start, plain + time.process_time() - middle
        print(f"| {dataset} | {plain:.1f} | {batched:.1f} | {plain / batched:.1f}x |", flush=True)


def plain_network(dataset: str, seed: int) -> float:
    """CPU seconds for one network of the plain pipeline. It may use our exact comparators."""
    protocol = Protocol(dataset=dataset)
    split, bank, (test_inputs, _) = protocol.split(), protocol.bank(), data.test_partition(dataset)
    start = time.process_time()
    model, _ = train_plainly(torch.tensor(split.child_inputs), torch.tensor(split.child_labels), seed, protocol)
    labels = np.concatenate([split.child_labels, model(torch.tensor(split.anchor_inputs)).argmax(1)])
    base = head_features(model, np.vstack([split.child_inputs, split.anchor_inputs]))
    linprog_verdicts(base, labels, head_features(model, split.probe_inputs), bank)
    for measure in COMPARATORS.values():
        measure(model, split.child_inputs, split.child_labels)
    model(torch.tensor(test_inputs))
    return time.process_time() - start


def command(*arguments: object) -> tuple[float, float, list[float]]:
    """Run `flatlib`. Return its wall seconds, its CPU seconds with workers, and each process's peak MB."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    quiet = subprocess.DEVNULL
    process = psutil.Popen([sys.executable, "-m", "flatlib", *map(str, arguments)], stdout=quiet, stderr=quiet)
    peaks: dict[int, float] = defaultdict(float)
    while process.poll() is None:
        try:
            for member in [process, *process.children()]:
                peaks[member.pid] = max(peaks[member.pid], member.memory_info().rss / 1e6)
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    if process.returncode:
        raise RuntimeError(f"flatlib {arguments[0]} failed with status {process.returncode}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2]), list(peaks.values())


def whole_study(sample: int, scratch: Path) -> None:
    jobs = default_jobs()
    command("study", "--out", scratch / "warm", "--networks", 1, "--jobs", 1)  # compilation is reported elsewhere
    wall, cpu, _ = command("study", "--out", scratch / "study", "--jobs", jobs)
    table = pd.concat(pd.read_csv(scratch / "study" / dataset / "networks.csv") for dataset in COHORTS)
    each = [plain_network(dataset, seed) for dataset in COHORTS for seed in range(sample)]
    plain = len(table) * float(np.mean(each))
    print(f"\n{len(table)} networks on {jobs} cores, with {table.unresolved.sum()} statements unresolved.")
    print(f"The plain pipeline took {min(each):.1f} to {max(each):.1f} s a network over {len(each)} networks.\n")
    print("| | Plain, shared perfectly | `flatlib study` | Ratio |\n|---|---|---|---|")
    print(f"| Wall time (s) | {plain / jobs:.0f} | {wall:.1f} | {plain / jobs / wall:.0f}x |")
    print(f"| CPU time (s) | {plain:.0f} | {cpu:.1f} | {plain / cpu:.0f}x |", flush=True)


def sweep_memory(scratch: Path) -> None:
    print("\n| Networks | Main process (MB) | Largest worker (MB) |\n|---|---|---|")
    for cells in (1, 10):
        design = scratch / f"{cells}.toml"
        design.write_text(f"networks = 100\nresample = {list(range(cells))}\n")
        _, _, (main, *workers) = command("sweep", design, "--out", scratch / f"sweep-{cells}", "--jobs", 2)
        print(f"| {100 * cells} | {main:.0f} | {max(workers):.0f} |", flush=True)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["training", "study", "memory"])
    parser.add_argument("--networks", type=int, default=40, help="seeds of each cohort in the training benchmark")
    parser.add_argument("--sample", type=int, default=3, help="seeds of each cohort put through the plain pipeline")
    arguments = parser.parse_args(argv)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only in (None, "training"):
            training(arguments.networks)
        if arguments.only in (None, "study"):
            whole_study(arguments.sample, Path(scratch))
        if arguments.only in (None, "memory"):
            sweep_memory(Path(scratch))


if __name__ == "__main__":
    main()
