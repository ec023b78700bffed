"""The Sphinx extension that turns executed chapters into pages and downloadable notebooks."""

from dataclasses import dataclass, field
from html import escape
from itertools import groupby
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_output
from sphinx.addnodes import document
from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata
from sphinxcontrib.bibtex.plugin import register_plugin
from sphinxcontrib.bibtex.style.referencing import BracketStyle
from sphinxcontrib.bibtex.style.referencing.author_year import AuthorYearReferenceStyle

from . import pages
from .chapters import ROOT, Chapter, code_cells, tags
from .downloads import for_download

_UNSEEN = {"flatlib", "flatlib_check"}
_STATE, _VIEW = (f"application/vnd.jupyter.widget-{part}+json" for part in ("state", "view"))
_read: dict[str, Chapter] = {}  # by source text, which is all that MyST-NB gives a reader


@dataclass
class Citations(AuthorYearReferenceStyle):
    """Author and year, in round brackets."""

    bracket_parenthetical: BracketStyle = field(default_factory=lambda: BracketStyle(left="(", right=")"))
    bracket_textual: BracketStyle = field(default_factory=lambda: BracketStyle(left="(", right=")"))


def read_chapter(text: str) -> NotebookNode:
    """The reader for ``.py`` pages: the chapter's present prose, with the outputs of its kept papermill run."""
    notebook = _read[text].read()
    run = nbformat.read(_read[text].kept, 4)
    notebook.metadata = {"kernelspec": run.metadata.kernelspec, "language_info": run.metadata.language_info}
    if widgets := run.metadata.get("widgets", {}).get(_STATE, {}).get("state"):
        notebook.metadata.widgets = run.metadata.widgets
    for cell, ran in zip(code_cells(notebook), code_cells(run), strict=True):
        for output in ran.outputs:
            if view := output.get("data", {}).get(_VIEW):
                cell.outputs.append(_placeholder(widgets, view["model_id"]))
            if _UNSEEN.isdisjoint(output.get("metadata", {})):
                cell.outputs.append(output)
        if "checks" in tags(cell):
            cell.metadata.tags = [*tags(cell), "hide-input"]
            cell.metadata.mystnb = {"code_prompt_show": "Show the checks", "code_prompt_hide": "Hide the checks"}
    notebook.cells = _with_solutions_folded(_joined(notebook.cells))
    return notebook


def _placeholder(widgets: NotebookNode, figure: str) -> NotebookNode:
    """What stands in for a live figure until it is drawn. ``widgets.js`` and ``book.css`` choose its message."""
    parts = [widgets[child.removeprefix("IPY_MODEL_")].state for child in widgets[figure].state.get("children", [])]
    alt = next((part["alt"] for part in parts if "alt" in part), "")
    html = (
        f'<div class="flat-waiting" role="status" data-alt="{escape(alt)}">'
        '<span class="flat-coming">Loading the live figure…</span>'
        '<span class="flat-failed">This live figure could not load. It needs JavaScript: '
        "allow this site’s scripts, then reload the page.</span></div>"
    )
    return new_output("display_data", {"text/html": html})


def _with_solutions_folded(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Each run of cells tagged ``solution``, prose and code alike, goes into one closed box."""
    opening = '<details class="flat-solution"><summary>Show the solution</summary>'
    folded: list[NotebookNode] = []
    for is_solution, group in groupby(cells, lambda cell: "solution" in tags(cell)):
        run = list(group)
        folded += [new_markdown_cell(opening), *run, new_markdown_cell("</details>")] if is_solution else run
    return folded


def _joined(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Folded cells of one kind with no output between them share one fold."""
    kept = cells[:1]
    for cell in cells[1:]:
        folded = all(each.cell_type == "code" and "hide-input" in tags(each) for each in (kept[-1], cell))
        alike = {"checks", "solution"}.isdisjoint(set(tags(kept[-1])) ^ set(tags(cell)))
        if folded and alike and not kept[-1].outputs:
            cell.source = f"{kept.pop().source}\n\n{cell.source}"
        kept.append(cell)
    return kept


def _note_source(app: Sphinx, page: str, source: list[str]) -> None:
    _read[source[0]] = Chapter(Path(page).name)


def _allow_unlisted(app: Sphinx, doctree: document) -> None:
    if app.env.docname in pages.FOR_CONTRIBUTORS:
        app.env.metadata[app.env.docname]["orphan"] = True


def _drop_thebe(app: Sphinx) -> None:
    """Jupyter Book always adds Thebe, whose scripts log an error on a site that does not use it."""
    for event, listeners in app.events.listeners.items():
        for listener in [each for each in listeners if each.handler.__module__.startswith("sphinx_thebe")]:
            app.events.listeners[event].remove(listener)
    app.registry.js_files[:] = [entry for entry in app.registry.js_files if "thebe" not in (entry[0] or "")]
    app.registry.css_files[:] = [entry for entry in app.registry.css_files if "thebe" not in entry[0]]


def _unlink_absent_pages(app: Sphinx, doctree: document, page: str) -> None:
    """In a preview, a link to a page that was not built becomes plain text. In a full build it is also a warning."""
    for link in list(doctree.findall(lambda node: node.tagname == "reference")):
        if link.get("refid", "").partition("#")[0].endswith((".py", ".md")):
            link.replace_self(link.children)


def _offer_notebook(app: Sphinx, page: str, template: str, context: dict[str, str], doctree: document | None) -> None:
    if (ROOT / f"{page}.py").is_file():
        context["ipynb_source"] = f"{page}.ipynb"
        path = Path(app.outdir, "_sources", context["ipynb_source"])
        path.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(for_download(Chapter(Path(page).name), pages.repository(), pages.published()), path)


def setup(app: Sphinx) -> ExtensionMetadata:
    register_plugin("sphinxcontrib.bibtex.style.referencing", "round_author_year", Citations)
    app.connect("config-inited", lambda app, config: _drop_thebe(app), priority=1)
    app.connect("source-read", _note_source)
    app.connect("doctree-read", _allow_unlisted)
    app.connect("doctree-resolved", _unlink_absent_pages)
    app.connect("html-page-context", _offer_notebook, priority=400)
    return {}
