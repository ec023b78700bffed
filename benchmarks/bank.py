"""Time ``score_bank`` beside its peers on networks of the three cohorts: ``python -m benchmarks.bank``."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import numpy as np
import pandas as pd
import threadpoolctl
import torch

from flatlib import Bank, Verdict, data, head_features, networks, sample_bank, score_bank
from flatlib._support.checks import Floats, Ints

from .peers import PEERS, Peer, judge

Case = tuple[Floats, Ints, Floats]  # base features, base labels, probe features
FIRST_CALL = """
import time
start = time.process_time()
import flatlib
flatlib.score_bank([[0], [1], [2]], [0, 1, 2], [[-1], [3]], flatlib.sample_bank(2, 3, orders=[1]))
print(time.process_time() - start)
"""


class Timing(NamedTuple):
    """A peer's CPU seconds for the whole bank, and how its verdicts on the sample compare with ours."""

    seconds: float
    statements: int
    differ: int
    unresolved: int


def trained_cases(dataset: str, n_networks: int, width: int = 8, child_size: int = 250) -> list[Case]:
    """The arguments of ``score_bank`` for the first seeds of a cohort."""
    split, training = data.split(dataset, child_size=child_size), networks.Training(widths=(64, width))
    cases = []
    for trained in networks.train_cohort(split.child_inputs, split.child_labels, range(n_networks), training):
        base = head_features(trained.model, np.concatenate([split.child_inputs, split.anchor_inputs]))
        predicted = trained.model(torch.tensor(split.anchor_inputs)).argmax(1).numpy()
        cases.append((base, np.append(split.child_labels, predicted), head_features(trained.model, split.probe_inputs)))
    return cases


def time_ours(case: Case, bank: Bank) -> tuple[float, Ints]:
    """CPU seconds for one whole call, with its verdicts."""
    start = time.process_time()
    verdicts = score_bank(*case, bank).verdicts
    return time.process_time() - start, verdicts.astype(np.int64)


def time_peer(peer: Peer, case: Case, bank: Bank, ours: Ints, paths: Ints) -> Timing:
    """Time a peer on some paths, and scale by the number of solves. Its set-up counts once."""
    start = time.process_time()
    decide = peer(*case, bank.n_classes)
    ready = time.process_time()
    theirs = judge(decide, Bank(bank.probes[paths], bank.labels[paths], bank.orders, bank.n_classes))
    spent = time.process_time() - ready
    solves = np.minimum((ours == Verdict.FEASIBLE).sum(axis=1) + 1, len(bank.orders))
    open_ = theirs == Verdict.UNRESOLVED
    seconds = ready - start + spent * solves.sum() / solves[paths].sum()
    return Timing(seconds, theirs.size, int(((theirs != ours[paths]) & ~open_).sum()), int(open_.sum()))


def first_calls() -> list[float]:
    """CPU seconds to import and score a tiny bank in a new process: with an empty cache, and then with a full one."""
    with tempfile.TemporaryDirectory() as cache:
        command, env = [sys.executable, "-c", FIRST_CALL], os.environ | {"NUMBA_CACHE_DIR": cache}
        return [float(subprocess.check_output(command, env=env)) for _ in range(2)]


def one_core() -> None:
    threadpoolctl.threadpool_limits(1)
    torch.set_num_threads(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=int, default=3, help="networks from each cohort")
    parser.add_argument("--paths", type=int, default=16, help="paths of each network that a peer solves, up to 128")
    arguments = parser.parse_args()
    one_core()
    bank, rng, rows = sample_bank(128, 10), np.random.default_rng(0), []
    for dataset in ("mnist", "fashion", "random"):
        for case in trained_cases(dataset, arguments.networks):
            verdicts = time_ours(case, bank)[1]
            paths = rng.choice(len(bank.probes), arguments.paths, replace=False)
            for name, peer in PEERS.items():  # ours is timed beside each peer, so that both meet the same load
                timing = time_peer(peer, case, bank, verdicts, paths)
                rows.append({"cohort": dataset, "peer": name, "ours": time_ours(case, bank)[0], **timing._asdict()})
    table = pd.DataFrame(rows)
    table["ratio"] = table["seconds"] / table["ours"]
    sums = dict.fromkeys(["statements", "differ", "unresolved"], "sum")
    for keys in (["peer", "cohort"], ["peer"]):
        summary = table.groupby(keys, sort=False).agg({"seconds": "mean", "ours": "mean", "ratio": "min", **sums})
        summary = summary.rename(columns={"ratio": "least speed-up"})
        summary.insert(2, "speed-up", summary["seconds"] / summary["ours"])
        print(summary.round(3).to_string(), end="\n\n")
    print("first call: {:.1f} s compiling, {:.1f} s from the cache".format(*first_calls()))


if __name__ == "__main__":
    main()
