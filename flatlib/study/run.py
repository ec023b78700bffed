"""The paper's study and one cohort from the cache, with the limits that any run must meet before it starts."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from .. import data
from .._support.checks import as_count
from .._support.progress import bar, in_notebook
from .._support.resources import default_jobs
from ..bank.solvers import check_size
from ..measures.head import head_features
from .batches import PART_SIZE
from .manifest import claim
from .protocol import FEATURES, Protocol, facts, read_protocol
from .results import Cohort
from .stages import Progress, complete
from .storage import digest, made_by

MOST_JOBS = 1_000
MOST_CELLS = 10_000
MOST_ROWS = 1_000_000  # networks in all the cohorts of a run
MOST_WEIGHTS = 250_000_000  # in one batch, which a worker holds several times over
MOST_VERDICTS = 10**9  # in one cohort, whose seal holds them all in memory


def run_study(
    out: str | os.PathLike[str],
    cohorts: Sequence[str] = ("mnist", "fashion", "random"),
    *,
    networks: int = 100,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Cohort]:
    """Run the paper's study in the folder ``out``, or finish or enlarge it there, and return its cohorts.

    ``jobs`` defaults to the usable cores and changes no result. ``progress`` is called with the stage ("training" or
    "testing"), the networks done and their total.
    """
    datasets = [cohorts] if isinstance(cohorts, str | os.PathLike) else cohorts
    distinct = dict.fromkeys(Protocol(dataset=dataset, networks=networks) for dataset in datasets)
    protocols = {_folder_name(protocol): protocol for protocol in distinct}
    if not protocols or len(protocols) < len(distinct):
        raise ValueError(f"cohorts must name at least one dataset, and no two files of one name, not {cohorts!r}")
    jobs = count_jobs(jobs)
    check_run(distinct)
    with claim(Path(out)):
        complete(Path(out), "study", protocols, jobs, progress=progress)
    return {name: Cohort(Path(out) / name) for name in protocols}


def cached_cohort(dataset: str = "mnist", n_networks: int = 100, **settings: Any) -> Cohort:
    """One sealed cohort, run now or reused from the cache. ``settings`` are those of :class:`Protocol`.

    The cache is keyed by the code, the libraries' versions, the data and the settings. It is in the folder that
    ``FLATLIB_CACHE`` names, or else in the user's cache folder. In a notebook, a bar shows how training goes.
    """
    if "networks" in settings:
        raise ValueError("give the number of networks as n_networks, the second argument, and not as networks")
    protocol = read_protocol({"dataset": dataset, "networks": as_count(n_networks, "n_networks"), **settings})
    check_run([protocol])
    root = Path(os.environ.get("FLATLIB_CACHE") or platformdirs.user_cache_path("flatlib"))
    folder = root / "cohorts" / digest(f"{made_by()} {protocol} {facts(protocol.dataset)}".encode())[:20]
    name = _folder_name(protocol)
    with claim(folder, wait=True), bar(shown=in_notebook()) as show:
        complete(folder, "study", {name: protocol}, default_jobs(), None, lambda what, *n: show(f"{name}, {what}", *n))
    return Cohort(folder / name)


def _folder_name(protocol: Protocol) -> str:
    return Path(protocol.dataset).stem


def count_jobs(jobs: int | None) -> int:
    return default_jobs() if jobs is None else as_count(jobs, "jobs", most=MOST_JOBS)


def check_limit(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"the run has {size:,} {what}, and the limit is {limit:,}")


def check_run(protocols: Collection[Protocol]) -> None:
    """Refuse cohorts that are too large together, or one that the network builder or the engine would refuse."""
    check_limit("networks in all", sum(protocol.networks for protocol in protocols), MOST_ROWS)
    shapes = {}
    for protocol in protocols:
        verdicts = protocol.networks * protocol.paths * len(protocol.orders)
        check_limit("verdicts (networks x paths x orders) in one cohort", verdicts, MOST_VERDICTS)
        key = (protocol.dataset, protocol.architecture, protocol.widths, protocol.layer, protocol.more_layers)
        if key not in shapes:
            shapes[key] = _shape(protocol)
        n_weights, n_features = shapes[key]
        check_limit("weights in one batch of networks", n_weights * min(protocol.networks, PART_SIZE), MOST_WEIGHTS)
        name = f"the cohort with widths {list(protocol.widths)} and child_size {protocol.child_size}"
        n_inputs = protocol.child_size + data.N_UNLABELLED - max(0, data.N_ANCHORS - protocol.anchors)
        check_size(name, n_inputs, n_features, protocol.n_classes)


def _shape(protocol: Protocol) -> tuple[int, int]:
    """The number of weights in one network, and of features in the widest layer that is scored."""
    model = protocol.network()
    n_weights = sum(weight.numel() for weight in model.parameters())
    inputs = np.zeros((2, *facts(protocol.dataset)["input_shape"]), np.float32)
    return n_weights, max(
        protocol.widths[-1] if layer == FEATURES else head_features(model, inputs, layer=layer).shape[1]
        for layer in (protocol.layer, *protocol.more_layers)
    )
