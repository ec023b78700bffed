"""Measure how far other rounding moves a chapter's results, and hold its tolerances to that."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from math import log10
from pathlib import Path
from typing import TypedDict
from unittest.mock import patch

import platformdirs
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from .baselines import distance, is_number, leaves
from .chapters import BookError, Chapter, Entry, all_chapters, execute, executed, failed_checks, recorded

LEVEL = 0.05  # at which the book calls a p-value significant
RUNS = 10
LEAST = 1.5  # a tolerance is at least this multiple of the widest range seen
MOST = 5  # and at most this multiple
SHARE = 0.02  # or this share of the result's size, for a rounding event that no run happened to see
FLOOR = 1e-6  # a tolerance this small is never too loose


class Movement(TypedDict):
    """The widest range of each result that moves, and the results in which a decision turns."""

    range: dict[str, float]
    turned: list[str]


class Spread(Movement):
    """What is stored: also the number of nudged runs, and the sentences whose check failed in any."""

    runs: int
    failed: list[str]


def stored_spread(chapter: Chapter) -> Path:
    return chapter.root / "tests" / "book" / "rounding" / f"{chapter.name}.json"


def measure(chapter: Chapter, runs: int = RUNS) -> list[str]:
    """Run the chapter under ``runs`` nudges, store the spread, and report it with any faults."""
    if runs < 1:
        raise BookError(f"runs must be at least 1, not {runs}")
    notebooks = [executed(chapter), *(nudged(chapter, seed) for seed in range(1, runs + 1))]
    results = [recorded(notebook) for notebook in notebooks]
    failed = sorted({sentence for notebook in notebooks for sentence in failed_checks(notebook)})
    spread: Spread = {"runs": runs, **summarise(results), "failed": failed}
    stored_spread(chapter).parent.mkdir(parents=True, exist_ok=True)
    stored_spread(chapter).write_text(json.dumps(spread, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    lines = [
        f"{key}: range {size:g}, tolerance {results[0][key]['tolerance']:g}" for key, size in spread["range"].items()
    ]
    return [f"{chapter.name}, over {runs} nudged runs:", *lines, *faults(results[0], spread)]


def nudged(chapter: Chapter, seed: int) -> NotebookNode:
    """One run with the inputs moved in their last bit, kept in ``_build/nudged/``. Its cohorts are cached apart."""
    records = None
    if chapter.reads_records():
        others = [each for each in all_chapters(chapter.root) if not each.reads_records()]
        records = {each.name: _latest(each, seed) for each in others}
    notebook = chapter.read()
    script = Path(__file__).with_name("nudge.py")
    notebook.cells.insert(0, new_code_cell(f"import runpy\nrunpy.run_path({str(script)!r})['nudge']({seed})"))
    cache = Path(os.environ.get("FLATLIB_CACHE") or platformdirs.user_cache_path("flatlib"), "nudged", str(seed))
    threads = {"OMP_NUM_THREADS": "1"} if seed % 2 else {}  # another number of threads adds in another order
    with patch.dict(os.environ, threads, FLATLIB_CACHE=str(cache)):
        run = execute(chapter.name, notebook, {}, records)
    _kept(chapter, seed).parent.mkdir(parents=True, exist_ok=True)
    _kept(chapter, seed).write_text(json.dumps(recorded(run)), encoding="utf-8")
    return run


def _kept(chapter: Chapter, seed: int) -> Path:
    return chapter.root / "_build" / "nudged" / f"{chapter.name}-{seed}.json"


def _latest(chapter: Chapter, seed: int) -> dict[str, Entry]:
    """What the chapter last recorded under this nudge or, if it has had fewer runs, in this build."""
    kept = _kept(chapter, seed)
    return json.loads(kept.read_bytes()) if kept.exists() else recorded(executed(chapter))


def summarise(runs: Sequence[Mapping[str, Entry]]) -> Movement:
    """How far the runs differ. A result's range is the widest of any number in it."""
    ranges: dict[str, float] = {}
    turned = set()
    for key, entry in runs[0].items():
        for one, other in combinations([dict(leaves(run[key]["value"], key)) for run in runs], 2):
            for where in one.keys() | other.keys():
                apart = distance(one.get(where), other.get(where), entry)
                if apart and not entry.get("close_call"):
                    ranges[key] = max(ranges.get(key, 0), float(f"{apart:.3g}"))
                elif one.get(where) != other.get(where):
                    turned.add(key)
    return {"range": ranges, "turned": sorted(turned)}


def faults(baseline: Mapping[str, Entry], spread: Spread) -> Iterator[str]:
    """Each tolerance that the spread shows to be too tight or too loose, and each unnamed close call."""
    yield from (f"FAULT {key}: measured but not recorded" for key in spread["range"] if key not in baseline)
    yield from (f"FAULT rounding can make this sentence false: {sentence}" for sentence in spread["failed"])
    for key, entry in baseline.items():
        seen = spread["range"].get(key, 0)
        tolerance = entry["tolerance"]
        sizes = [abs(value) for _, value in leaves(entry["value"], key) if is_number(value)]
        size = 10 if entry.get("scale") == "log" else max(sizes, default=0)
        if key in spread["turned"] and not entry.get("close_call"):
            yield f"FAULT {key}: rounding can turn it, so it is a close call"
        if entry.get("scale") == "log" and any(abs(log10(each / LEVEL)) < tolerance for each in sizes):
            yield f"FAULT {key}: its tolerance lets a p-value cross {LEVEL}"
        most = max(MOST * seen, SHARE * size, FLOOR)
        if not LEAST * seen <= tolerance <= most:
            yield f"FAULT {key}: its tolerance of {tolerance:g} should lie from {LEAST * seen:.3g} to {most:.3g}"
