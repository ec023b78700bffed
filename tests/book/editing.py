"""Run an edited chapter in a fork of a process that has its libraries loaded, which saves five seconds a run."""

import io
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from types import SimpleNamespace

from tools.chapters import Chapter, code_cells, parameter_names, tags

LOADED = ["torch._dynamo", "scipy.stats", "pandas.io.formats.style", "pulp", "matplotlib.backends.backend_svg"]
LOADED += ["flatlib.study", "flatlib.measures.comparing", "flatlib.page", "flatlib.widgets", __name__]


def edited(name, replace=None, **parameters):
    notebook = Chapter(name).read()
    assert set(parameters) <= set(parameter_names(name, notebook))
    cells = []
    for cell in code_cells(notebook):
        cells += [cell.source, f"globals().update({parameters!r})"] if "parameters" in tags(cell) else [cell.source]
    for old, new in (replace or {}).items():
        place = next(place for place, cell in enumerate(cells) if old in cell)
        cells[place] = cells[place].replace(old, new, 1)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LOADED)
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_run, cells, dict(os.environ)).result()


def _run(cells, environment):
    from flatlib import page
    from flatlib._support import progress

    run = SimpleNamespace(entries={}, failed=[], refusal="")
    shown, complaints = io.StringIO(), io.StringIO()

    def display(data, raw, metadata=None):
        print(*data.values(), sep="\n")
        run.entries |= (metadata or {}).get("flatlib", {})
        if (check := (metadata or {}).get("flatlib_check")) and not check["holds"]:
            run.failed.append(check["sentence"])

    os.environ.update(environment)
    page.display, progress.tqdm = display, partial(progress.tqdm, disable=True)
    names = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(shown), redirect_stderr(complaints):
        os.chdir(folder)
        try:
            for cell in cells:
                exec(cell, names)
        except page.SettingError as error:
            run.refusal = str(error)
    assert not complaints.getvalue(), complaints.getvalue()
    run.text, run.results = shown.getvalue(), {key: entry["value"] for key, entry in run.entries.items()}
    return run
