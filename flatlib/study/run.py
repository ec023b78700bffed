"""The paper's study, and one cohort from the cache."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import platformdirs

from ..checks import as_count
from ..progress import in_notebook
from ..resources import default_jobs
from .cohort import Cohort
from .datasets import facts
from .limits import check_run, count_jobs
from .manifest import claim
from .protocol import Protocol, read_protocol
from .provenance import made_by
from .stages import Progress, complete
from .storage import digest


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
    with claim(folder, wait=True), in_notebook(name) as progress:
        complete(folder, "study", {name: protocol}, default_jobs(), progress=progress)
    return Cohort(folder / name)


def _folder_name(protocol: Protocol) -> str:
    return Path(protocol.dataset).stem
