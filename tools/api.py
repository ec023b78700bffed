"""The Sphinx extension that writes the body of the API page from flatlib's public names."""

import inspect
import re
from collections.abc import Callable
from enum import Enum

from docutils.nodes import Element  # type: ignore[import-untyped]
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import make_refnode
from sphinx.util.typing import ExtensionMetadata

import flatlib

TOPICS = {  # heading: the modules whose public names it lists
    "Feasibility and the bank": ["bank"],
    "Measures": ["measures", "catalogue"],
    "Whole models": ["models"],
    "Statistics": ["stats", "report", "sweeps", "pooled"],
    "Studies and sweeps": ["study"],
    "Data": ["data"],
    "Training": ["networks", "counterexamples"],
    "The toy surface": ["toy"],
    "Weakness": ["weakness", "lemmas"],
    "Pages and figures": ["page", "plots", "widgets"],
    "Claims and records": ["claims", "records"],
}


def public_names() -> dict[str, Callable[..., object]]:
    """Each function and class that flatlib exports, or that an exported module defines, by its shortest name."""
    exported = {name: getattr(flatlib, name) for name in vars(flatlib)["__all__"]}
    names = {f"flatlib.{name}": value for name, value in exported.items() if not inspect.ismodule(value)}
    for module in filter(inspect.ismodule, exported.values()):
        for name in getattr(module, "__all__", vars(module)):
            value = getattr(module, name)
            defined_here = callable(value) and getattr(value, "__module__", "").startswith(module.__name__)
            if defined_here and not name.startswith("_") and value not in names.values():
                names[f"{module.__name__}.{name}"] = value
    return names


def reference() -> str:
    """MyST with a section for each topic and an autodoc entry for each name."""
    names = public_names()
    lines = []
    for topic, modules in TOPICS.items():
        lines += ["", f"## {topic}", "", "```{eval-rst}", f".. automodule:: flatlib.{modules[0]}", ""]
        for name in [name for name, value in names.items() if value.__module__.split(".")[1] in modules]:
            kind = "class" if inspect.isclass(names.pop(name)) else "function"
            lines += [f".. auto{kind}:: {name}", *(["   :members:"] if kind == "class" else []), ""]
        lines += ["```", ""]
    if names:
        raise ValueError(f"TOPICS has no heading for {', '.join(names)}")
    return "\n".join(lines)


def _add_reference(app: Sphinx, page: str, source: list[str]) -> None:
    if page == "docs/api":
        source[0] += reference()


def _prepare_docstring(app: Sphinx, kind: str, name: str, value: object, options: object, lines: list[str]) -> None:
    """Link to the pages that a docstring names, and stop Napoleon reading a property's first clause as its type."""
    lines[:] = [re.sub(r"\bdocs/(\w+)\.md\b", r":doc:`/docs/\1`", line) for line in lines]
    lines[:] = [re.sub(r'(?<= : )\{".*"\}$', r"``\g<0>``", line) for line in lines]  # choices keep straight quotes
    if kind in ("property", "attribute") and lines:
        lines[0] = f": {lines[0]}"


def _tidy_signature(
    app: Sphinx, kind: str, name: str, value: object, options: object, signature: str | None, returns: str | None
) -> tuple[str, str | None] | None:
    """Leave out Python's own machinery: an enumeration's arguments, and a dataclass's default factories."""
    if inspect.isclass(value) and issubclass(value, Enum):
        return "", None
    return (signature.replace("<factory>", "..."), returns) if signature else None


def _link_by_last_name(app: Sphinx, env: BuildEnvironment, node: pending_xref, words: Element) -> Element | None:
    """A docstring refers to a neighbour in its module, which the page may list under another path."""
    module, _, last = node["reftarget"].rpartition(".")
    if node.get("refdomain") != "py" or module.partition(".")[0] not in ("", "flatlib"):
        return None
    entries = [entry for name, entry in env.domaindata["py"]["objects"].items() if name.endswith(f".{last}")]
    homes = {(entry.docname, entry.node_id) for entry in entries if entry.objtype in ("function", "class")}
    return make_refnode(app.builder, node["refdoc"], *homes.pop(), words) if len(homes) == 1 else None


def setup(app: Sphinx) -> ExtensionMetadata:
    app.connect("source-read", _add_reference)
    app.connect("autodoc-process-docstring", _prepare_docstring, priority=400)
    app.connect("autodoc-process-signature", _tidy_signature)
    app.connect("missing-reference", _link_by_last_name)
    return {}
