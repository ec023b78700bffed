"""The time that `flatlib report` takes, and how often its intervals miss: `python -m benchmarks.report`."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from flatlib import report_table

SIZES = [(100, 0, 1), (100, 3, 1), (300, 3, 1), (1000, 0, 1), (2000, 3, 1), (5000, 0, 1), (10_000, 3, 1)]
SIZES += [(10_000, 3, 10), (10_000, 1000, 2500)]
DESIGNS: dict[str, list[float]] = {  # each measure's linear correlation with the outcome
    "noise": [0, 0, 0, 0, 0],
    "equally strong": [0.5, -0.5, 0.5, -0.5, 0.5],
    "two, very strong": [0.9, -0.9],
    "unequal": [0.8, -0.5, 0.2, 0],
}


def simulated(rng: np.random.Generator, links: list[float], rows: int, gaps: int = 0, groups: int = 1) -> pd.DataFrame:
    """Normal measures of a normal outcome ``y``, each with some cells missing, in groups that shift them all."""
    group, y = np.arange(rows) % groups, rng.normal(size=rows)
    table = pd.DataFrame({f"m{k}": r * y + (1 - r**2) ** 0.5 * rng.normal(size=rows) for k, r in enumerate(links)})
    for name in table:
        table.loc[rng.choice(rows, gaps, replace=False), name] = np.nan
    return table.assign(y=y).add(3 * group, axis=0).assign(group=[f"g{each}" for each in group])


def misses(links: list[float], rows: int, tables: int, gaps: int = 0, groups: int = 1) -> dict[str, float]:
    """The share of a measure's intervals that miss the truth, and of tables in which any default difference does."""
    rng, size = np.random.default_rng(0), rows // groups if groups > 1 else 10**9
    truth = pd.Series({f"m{k}": _expected_rho(r, size) for k, r in enumerate(links)})
    single, family = [], []
    for seed in range(tables):
        table = simulated(rng, links, rows, gaps, groups)
        by = ["group"] * (groups > 1)
        found = report_table(table, "y", columns=[*truth.index], by=by, seed=seed, permutations=1, resamples=1000)
        gap = (abs(truth[found.against]) - truth.abs())[found.differences.index]
        single.append(((found.measures.low > truth) | (found.measures.high < truth)).mean())
        family.append(((found.differences.low > gap) | (found.differences.high < gap)).any())
    return {"intervals": float(np.mean(single)), "differences": float(np.mean(family))}


def _expected_rho(r: float, n: int) -> float:
    """The mean of Spearman's correlation over n normal pairs (Moran 1948)."""
    return 6 / np.pi / (n + 1) * (np.arcsin(r) + (n - 2) * np.arcsin(r / 2))


def seconds(rows: int, gaps: int, groups: int) -> float:
    """The wall time of the whole command, on ten measures."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "runs.csv"
        simulated(np.random.default_rng(0), [*np.linspace(0, 0.9, 10)], rows, gaps, groups).to_csv(path, index=False)
        command = [sys.executable, "-m", "flatlib", "report", str(path), "--outcome", "y"]
        start = time.perf_counter()
        subprocess.run(command + ["--by", "group"] * (groups > 1), check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200, help="to simulate for each design; 0 gives only the times")
    tables = parser.parse_args().tables
    for size in SIZES:
        print("{} rows, {} gaps in each measure, {} groups:".format(*size), f"{seconds(*size):.1f} s", flush=True)
    for rows, gaps, groups in [(12, 0, 1), (30, 0, 1), (100, 0, 1), (2000, 3, 1), (120, 0, 6)] * bool(tables):
        for name, links in DESIGNS.items():
            print(f"{rows} rows, {gaps} gaps, {groups} groups, {name}:", misses(links, rows, tables, gaps, groups))


if __name__ == "__main__":
    main()
