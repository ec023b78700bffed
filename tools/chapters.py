"""Run chapters through papermill, and keep each run until its inputs change."""

import ast
import hashlib
import json
import os
import re
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict
from unittest.mock import patch

import jupytext
import nbformat
import papermill
import psutil
from filelock import FileLock
from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode
from sphinx_external_toc.parsing import parse_toc_yaml

from flatlib._support import code

ROOT = Path(__file__).resolve().parent.parent
Json = bool | int | float | str | None | list["Json"] | dict[str, "Json"]


class Entry(TypedDict):
    """A recorded result, and the terms on which it is compared."""

    value: Json
    tolerance: float
    scale: NotRequired[str]
    close_call: NotRequired[bool]


Records = Mapping[str, Mapping[str, Entry]]  # by chapter, and then by name


class BookError(Exception):
    """A failure that its message explains, so that the command needs no traceback."""


@dataclass(frozen=True)
class Chapter:
    """A chapter of the book whose files are under ``root``."""

    name: str
    root: Path = ROOT

    @property
    def source(self) -> Path:
        return self.root / "chapters" / f"{self.name}.py"

    @property
    def baseline(self) -> Path:
        return self.root / "data" / "baselines" / f"{self.name}.json"

    @property
    def kept(self) -> Path:
        return self.root / "_build" / "executed" / f"{self.name}.ipynb"

    def read(self) -> NotebookNode:
        if not self.source.is_file():
            known = ", ".join(sorted(path.stem for path in self.source.parent.glob("*.py")))
            raise BookError(f"there is no chapter named {self.name!r}; the chapters are {known}")
        notebook = jupytext.read(self.source, fmt="py:percent")
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        return notebook

    def reads_records(self) -> bool:
        """Whether it quotes other chapters, and so runs after them."""
        return any("records.read(" in cell.source for cell in code_cells(self.read()))


def contents(root: Path = ROOT) -> list[str]:
    """The pages of the table of contents in reading order, as paths without a suffix."""
    return list(parse_toc_yaml(root / "_toc.yml"))


def all_chapters(root: Path = ROOT) -> list[Chapter]:
    """The executable chapters in reading order."""
    return [Chapter(Path(page).name, root) for page in contents(root) if (root / f"{page}.py").is_file()]


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def fingerprint(chapter: Chapter, records: Records | None = None) -> str:
    """A hash of what a chapter's outputs depend on.

    That is its code, the modules that it reaches, the scripts and styles that those name, the data, the versions, and
    any records that it reads.
    """
    source = "\n".join(cell.source for cell in code_cells(chapter.read()))
    package, data = chapter.root / "flatlib", chapter.root / "data"
    modules = code.reached(TransformerManager().transform_cell(source), package)
    named = {text.split(".")[0] for module in modules.values() for text in module.words}
    named |= set(re.findall(r'live_figure\(\s*"(\w+)', source))
    files = [path for path in package.glob("widgets/*.*s") if "widgets" in modules and path.name.split(".")[0] in named]
    files += [path for path in data.rglob("*") if path.is_file() and path.name not in ("README.md", "Thumbs.db")]
    unread = set() if chapter.reads_records() and records is None else {"baselines"}
    installed = sorted(path.name for path in Path(sysconfig.get_path("purelib")).glob("*-info"))
    digest = hashlib.sha256(json.dumps([source, code.behaviour(modules, wording=True), installed, records]).encode())
    for path in sorted(files):
        parts = path.relative_to(chapter.root).parts
        if path != chapter.baseline and not any(part in unread or part.startswith(".") for part in parts):
            digest.update("/".join(parts).encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def build_records(root: Path = ROOT) -> Records:
    """What this build's chapters record, leaving out those that quote the others."""
    return {each.name: recorded(executed(each)) for each in all_chapters(root) if not each.reads_records()}


def executed(chapter: Chapter, *, force: bool = False, alone: bool = False) -> NotebookNode:
    """The chapter's run with its default parameters, in which every check must hold.

    It runs only if the kept run is missing or out of date. A chapter that quotes others is given their runs from this
    build or, when ``alone``, is left to read the baselines.
    """
    records = build_records(chapter.root) if chapter.reads_records() and not alone else None
    key = fingerprint(chapter, records)
    chapter.kept.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(chapter.kept.with_suffix(".lock")):
        run = nbformat.read(chapter.kept, 4) if chapter.kept.exists() and not force else None
        if run is None or run.metadata.run.fingerprint != key:
            run = execute(chapter.name, chapter.read(), {}, records)
            run.metadata.run.fingerprint = key
            nbformat.write(run, chapter.kept.with_suffix(".part"))
            chapter.kept.with_suffix(".part").replace(chapter.kept)
    if failed := failed_checks(run):
        raise BookError("\n  ".join([f"in {chapter.name}, these sentences no longer hold:", *failed]))
    return run


def execute(
    name: str, notebook: NotebookNode, parameters: Mapping[str, object], records: Records | None = None
) -> NotebookNode:
    """One papermill run in an empty folder. An unknown parameter, an exception or anything on stderr is an error.

    ``records`` holds, by chapter, what ``flatlib.records`` is to read in place of the baselines.
    """
    known = parameter_names(name, notebook)
    if unknown := [key for key in parameters if key not in known]:
        raise BookError(f"{name} has no parameter {', '.join(unknown)}; it has {', '.join(known) or 'none'}")
    print(f"Running {name}", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory() as folder, _measured() as cost:
        source = Path(folder) / f"{name}.ipynb"
        nbformat.write(notebook, source)
        for chapter, results in (records or {}).items():
            Path(folder, f"{chapter}.json").write_text(json.dumps(results), encoding="utf-8")
        variables = {
            "JUPYTER_PREFER_ENV_PATH": "1",  # this environment's kernel, not a user-wide one of the same name
            "FLATLIB_RECORDS": "" if records is None else folder,
        }
        try:
            with patch.dict(os.environ, variables):
                run = papermill.execute_notebook(
                    source,
                    None,
                    dict(parameters),
                    cwd=folder,
                    progress_bar=False,
                    start_timeout=300,
                    extra_arguments=["--HistoryManager.enabled=False", "--IPKernelApp.log_level=CRITICAL"],
                )
        except papermill.PapermillExecutionError as error:
            raise BookError(f"{name} failed: {error}") from None
    for cell in code_cells(run):
        if complaints := "".join(output.text for output in cell.outputs if output.get("name") == "stderr"):
            raise BookError(f"{name} warned or wrote to stderr:\n{complaints.rstrip()}\nin the cell\n{cell.source}")
    run.metadata.run = cost
    print(f"Ran {name} in {cost['seconds']:.0f} s and {cost['megabytes']:.0f} MB", file=sys.stderr, flush=True)
    return run


def parameter_names(name: str, notebook: NotebookNode) -> list[str]:
    cells = [cell for cell in code_cells(notebook) if "parameters" in tags(cell)]
    if len(cells) != 1:
        raise BookError(f"{name} must have one cell tagged 'parameters', not {len(cells)}")
    nodes = ast.walk(ast.parse(cells[0].source))
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


@contextmanager
def _measured() -> Iterator[dict[str, float]]:
    """Wall time, and the peak of the resident memory summed over the processes started meanwhile."""
    cost = {"megabytes": 0.0}
    done = threading.Event()
    start = time.perf_counter()
    earlier = set(psutil.Process().children(recursive=True))

    def sample() -> None:
        while not done.wait(0.1):
            with suppress(psutil.Error):  # a worker ended between the listing and the reading
                started = set(psutil.Process().children(recursive=True)) - earlier
                cost["megabytes"] = max(cost["megabytes"], sum(child.memory_info().rss for child in started) / 1e6)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield cost
    finally:
        done.set()
        cost["seconds"] = time.perf_counter() - start


def _notes(notebook: NotebookNode, kind: str) -> list[NotebookNode]:
    outputs = (output for cell in code_cells(notebook) for output in cell.outputs)
    return [output.metadata[kind] for output in outputs if kind in output.get("metadata", {})]


def recorded(notebook: NotebookNode) -> dict[str, Entry]:
    """What the run passed to ``page.record``, by name."""
    results: dict[str, Entry] = {}
    for entries in _notes(notebook, "flatlib"):
        if twice := results.keys() & entries.keys():
            raise BookError(f"recorded twice: {', '.join(sorted(twice))}")
        results |= entries
    return json.loads(json.dumps(results, sort_keys=True))  # a kept run is sorted, and a fresh one must match it


def failed_checks(notebook: NotebookNode) -> list[str]:
    """The sentences whose ``page.check`` failed in the run."""
    return [check["sentence"] for check in _notes(notebook, "flatlib_check") if not check["holds"]]
