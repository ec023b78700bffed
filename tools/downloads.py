"""Turn a chapter into a notebook that reads as a whole in plain Jupyter, away from the site and before it is run."""

import posixpath
import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import quote

import jupytext
from docutils.nodes import make_id  # type: ignore[import-untyped]
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from .chapters import Chapter, code_cells, tags
from .citations import Bibliography
from .sizes import HIDDEN

_LABEL = r"^\((?P<label>[\w:.-]+)\)= *$"
_CODE_BLOCK = r"^(?P<ticks>`{3,})\w*\n(?s:.*?)^(?P=ticks) *$"
_OUTLINE = re.compile(rf"{_CODE_BLOCK}|{_LABEL}|^#+ (?P<heading>.+)", re.MULTILINE)
_MYST = re.compile(
    "|".join(
        [
            r"^(?P<fence>:{3,}|`{3,})\{(?P<directive>[\w:-]+)\} *(?P<argument>.*)\n(?::[\w-]+:.*\n)*"
            r"(?P<body>(?s:.*?))^(?P=fence) *$",
            _CODE_BLOCK,
            _LABEL,
            r"\{(?P<role>[\w:-]+)\}`(?P<content>[^`]+)`",
            r"`[^`]+`",
            r"(?P<equation>\$\$[^$]+\$\$)(?: \([\w:-]+\) *$)?",
            r"(?<!\\)\$[^$]+\$",
            r"\[(?P<words>(?:[^\[\]]|\[[^\[\]]*\])*)\]\((?P<target>(?!\w+:)[^()\s]+)\)",
        ]
    ),
    re.MULTILINE,
)


def for_download(chapter: Chapter, repository: str | None = None, site: str | None = None) -> NotebookNode:
    """The chapter as a notebook that is yet to be run, with its solutions and the code that the page hides folded.

    ``repository`` is where flatlib is installed from. Links to other pages lead to ``site``, or else name the page.
    """
    notebook = chapter.read()
    plain = _Plain(chapter, site)
    notebook.metadata.pop("jupytext", None)
    for cell in code_cells(notebook):
        if HIDDEN.intersection(tags(cell)):
            cell.metadata.jupyter = {"source_hidden": True}
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            text = plain.convert(cell.source)
            cell.source = _fold("Show the solution", text) if "solution" in tags(cell) else text
    notebook.cells.insert(0, new_markdown_cell(_installing(repository, site)))
    if references := plain.bibliography.references():
        notebook.cells.append(new_markdown_cell(f"## References\n\n{references}"))
    return notebook


def _installing(repository: str | None, site: str | None) -> str:
    book = "*Do flat minima explain generalisation?*"
    where, source = ("", f"git+{repository}") if repository else (" in a clone of the book's repository", ".")
    return (
        f"This notebook is a chapter of {f'[{book}]({site})' if site else book} It needs the book's package, "
        f"`flatlib`, which is not on PyPI. To install it, run this{where}, in the environment that Jupyter uses:\n\n"
        f"```sh\npip install {source}\n```\n\n"
        "Then restart Jupyter and run all the cells, which draws the figures. Click a folded cell to see its code."
    )


def _fold(summary: str, text: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{text}\n\n</details>"


@dataclass
class _Page:
    """A page's path without its suffix, its title, and the heading that each of its labels and anchors leads to."""

    name: str
    title: str = ""
    headings: dict[str, str] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)


@cache
def _prose(script: str) -> str:
    cells = jupytext.reads(script, fmt="py:percent").cells
    return "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def _outline(root: Path, path: Path) -> _Page:
    text = path.read_text(encoding="utf-8")
    text = _prose(text) if path.suffix == ".py" else text
    page = _Page(path.relative_to(root).with_suffix("").as_posix())
    heading = ""
    for match in _OUTLINE.finditer(text):
        if label := match["label"]:
            following = re.match(r"\s*(?:\(\S+\)=\s*)*#+ (.+)", text[match.end() :])
            page.labels.append(label)
            page.headings[label] = following[1] if following else heading
        elif match["heading"]:
            heading = match["heading"]
            page.title = page.title or heading
            page.headings.setdefault(make_id(heading), heading)
    return page


class _Plain:
    """Rewrites one chapter's MyST as ordinary Markdown, and notes what it cites."""

    def __init__(self, chapter: Chapter, site: str | None) -> None:
        self.chapter = chapter
        self.site = site
        self.here = _outline(chapter.root, chapter.source)
        self.bibliography = Bibliography(chapter.root / "chapters" / "references.bib")

    @cached_property
    def pages(self) -> list[_Page]:
        root = self.chapter.root
        paths = [*root.glob("chapters/*.py"), *root.glob("chapters/*.md"), *root.glob("docs/*.md")]
        return [_outline(root, path) for path in paths]

    def convert(self, text: str) -> str:
        return _MYST.sub(self._replacement, text).strip()

    def _replacement(self, match: re.Match[str]) -> str:
        if match["directive"]:
            return self._directive(match["directive"], match["argument"], match["body"])
        if match["role"]:
            return self._role(match["role"], match["content"])
        if match["target"]:
            return self._link(self.convert(match["words"]), match["target"])
        if match["label"]:
            return f'<a id="{match["label"]}"></a>\n'
        return match["equation"] or match[0]

    def _directive(self, name: str, argument: str, body: str) -> str:
        if name == "math":
            return f"$$\n{body.strip()}\n$$"
        if name == "div":
            return f"\n{self.convert(body)}\n"
        if name == "dropdown":
            return _fold(self.convert(argument), self.convert(body))
        title, body = (argument, body) if name == "admonition" else (name.capitalize(), f"{argument}\n{body}")
        return re.sub(r"(?m)^", "> ", f"**{self.convert(title)}**\n\n{self.convert(body)}")

    def _role(self, name: str, content: str) -> str:
        if name.startswith("cite"):
            return self.bibliography.cite(content, textual=name.startswith("cite:t"))
        titled = re.fullmatch(r"(?s)(.+?)\s*<(.+)>", content)
        words, target = titled.groups() if titled else ("", content)
        if name in ("ref", "doc"):
            return self._link(words, f"#{target}" if name == "ref" else target)
        return f"${content}$" if name == "math" else f"`{words or target.lstrip('~')}`"

    def _link(self, words: str, target: str) -> str:
        path, _, anchor = target.partition("#")
        if not (page := self._page(path, anchor)):
            return words  # the site's build reports the broken link
        heading = page.headings.get(anchor, page.title)
        words = words or heading
        if page.name == self.here.name:  # Jupyter names a heading's anchor after its text, punctuation and all
            named = quote(re.sub("[`*]", "", heading).replace(" ", "-"), safe=",:;?!'")
            return f"[{words}](#{anchor if anchor in page.labels else named})"
        if self.site:
            fragment = make_id(anchor) if anchor in page.headings else anchor
            return f"[{words}]({self.site}{page.name}.html{f'#{fragment}' if anchor else ''})"
        if " ".join(words.lower().split()) == page.title.lower():
            return f"“{words}”"
        return f"{words} (see “{page.title}” in the book)"

    def _page(self, path: str, anchor: str) -> _Page | None:
        if not path and anchor in self.here.headings:
            return self.here
        if not path and anchor.startswith("flatlib."):
            path = "../docs/api"
        name = posixpath.normpath(posixpath.join("chapters", re.sub(r"\.(py|md)$", "", path))).lstrip("/")
        return next((page for page in self.pages if (page.name == name if path else anchor in page.labels)), None)
