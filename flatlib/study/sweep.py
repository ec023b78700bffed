"""A grid of cohorts, read from a TOML file and gathered into one table."""

import math
import os
import re
import tomllib
import unicodedata
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from .._support.floats import read_exactly
from .manifest import claim
from .protocol import LISTS, Protocol, name_dataset, read_protocol
from .results import SWEEP_TABLE, write_sweep_table
from .run import MOST_CELLS, check_limit, check_run, count_jobs
from .stages import Progress, complete

if TYPE_CHECKING:
    import pandas as pd


def run_sweep(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> "pd.DataFrame":
    """Run the grid in the TOML file ``path`` in the folder ``out``, or finish it there, and return its table.

    Each key is a setting of :class:`Protocol`, and a list of values is an axis of the grid. ``scheduler`` is the
    address of a Dask scheduler; ``jobs`` and ``progress`` are as for :func:`run_study`.
    """
    if jobs is not None and scheduler:
        raise ValueError("give jobs or scheduler, not both")
    jobs = count_jobs(jobs)
    cells = read_sweep(Path(path))
    folder = Path(out)
    with claim(folder):
        complete(folder, "sweep", cells, jobs, scheduler, progress)
        write_sweep_table(folder)
    return read_exactly((folder / SWEEP_TABLE).read_bytes(), text=[*LISTS, "stop", "layer"])


def read_sweep(path: Path) -> dict[str, Protocol]:
    """The cells of a sweep file, by folder name. Each ``[[vary]]`` table overrides the top level to make one grid."""
    try:
        base = _parsed(path.read_text(encoding="utf-8-sig"))
        if not base:
            raise ValueError("it has no settings")
        variations = base.pop("vary", [{}])
        if not (isinstance(variations, list) and variations and all(isinstance(v, dict) for v in variations)):
            raise ValueError("vary must be one or more [[vary]] tables")
        grids = [_axes(base | variation) for variation in variations]
        check_limit("cells", sum(math.prod(map(len, axes.values())) for axes in grids), MOST_CELLS)
        cells = dict.fromkeys(cell for axes in grids for cell in _cells(axes, path.parent))
        check_run(cells)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: TOML must be saved as UTF-8") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return {f"cell-{index:04d}": cell for index, cell in enumerate(cells)}


def _parsed(text: str) -> dict[str, Any]:
    """The settings. A fault is shown with its line, and the name of any character there that looks like another."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        odd = dict.fromkeys(re.findall(r"[^\t -~]", line.partition("#")[0]))
        names = "".join(f", which holds U+{ord(each):04X} {unicodedata.name(each, '')}".rstrip() for each in odd)
        raise ValueError(f"{error}: {line[:80]!r}{names}") from None


def _axes(settings: dict[str, object]) -> dict[str, list[object]]:
    axes: dict[str, list[object]] = {}
    for key, value in sorted(settings.items()):
        if value == [] and key not in ("measures", "more_layers"):
            raise ValueError(f"{key} lists no values")
        if isinstance(value, list) and (key not in LISTS or any(isinstance(item, list) for item in value)):
            axes[key] = value
        else:
            axes[key] = [value]
    return axes


def _cells(axes: dict[str, list[object]], beside: Path) -> list[Protocol]:
    if "dataset" in axes:
        names = cast(list[str], axes["dataset"])  # name_dataset refuses anything else
        axes = {**axes, "dataset": [name_dataset(name, beside) for name in names]}
    return [read_protocol(dict(zip(axes, values, strict=True))) for values in product(*axes.values())]
