"""The commands `study`, `sweep` and `verify`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from .._support.progress import bar
from ..data import DATASETS

if TYPE_CHECKING:
    import pandas as pd

COHORTS = ["mnist", "fashion", "random"]
_OUT = "a new folder, or one where the same command was begun"
_JOBS = "worker processes (default: the usable cores); it changes no result"


def register(commands: argparse._SubParsersAction) -> None:
    study = commands.add_parser("study", help="train, score, seal and test the paper's cohorts")
    study.add_argument("--out", type=Path, required=True, metavar="DIR", help=_OUT)
    study.add_argument(
        "--cohorts", nargs="+", type=str.lower, choices=DATASETS, default=COHORTS, help="default: the paper's three"
    )
    study.add_argument("--networks", type=int, default=100, metavar="N", help="seeds in each cohort (default: 100)")
    study.add_argument("--jobs", type=int, metavar="N", help=_JOBS)
    study.set_defaults(run=_study)

    sweep = commands.add_parser("sweep", help="run a grid of cohorts from a TOML file")
    sweep.add_argument("file", type=Path, metavar="SWEEP.toml")
    sweep.add_argument("--out", type=Path, required=True, metavar="DIR", help=_OUT)
    where = sweep.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=int, metavar="N", help=_JOBS)
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    sweep.set_defaults(run=_sweep)

    verify = commands.add_parser("verify", help="check a study or sweep against its seals")
    verify.add_argument("folder", type=Path, metavar="DIR")
    verify.set_defaults(run=_verify)


def _study(arguments: argparse.Namespace) -> None:
    from ..study import run_study

    with bar() as progress:
        cohorts = run_study(
            arguments.out, arguments.cohorts, networks=arguments.networks, jobs=arguments.jobs, progress=progress
        )
    for cohort in cohorts.values():
        _summarise(cohort.folder / "networks.csv", cohort.table)


def _sweep(arguments: argparse.Namespace) -> None:
    from ..study import run_sweep

    with bar() as progress:
        table = run_sweep(
            arguments.file, arguments.out, jobs=arguments.jobs, scheduler=arguments.scheduler, progress=progress
        )
    _summarise(arguments.out / "sweep.csv", table)


def _verify(arguments: argparse.Namespace) -> None:
    from ..study.results import opened_before, verify

    root = arguments.folder
    for name, digest in verify(root).items():
        print(f"{name}: intact, seal {digest}")
        for earlier in opened_before(root if (root / "seal.json").exists() else root / name):
            print(f"{name}: its test data had been opened before, under seal {earlier['seal']}")


def _summarise(path: Path, table: "pd.DataFrame") -> None:
    print(
        f"{path}: {len(table)} networks, {table.fitted.sum()} fitted, {table.diverged.sum()} diverged, "
        f"{table.unresolved.sum():.0f} statements unresolved; mean joint bank score {table.joint_bank.mean():.3f}, "
        f"mean test accuracy {table.test_accuracy.mean():.3f}"
    )
    if "reason" in table:
        reasons = table.reason.dropna()
        print(f"{len(reasons)} networks have a remark in the column `reason`. The first: {reasons.iloc[0]}")
