"""Which of flatlib's modules a result depends on, found by following imports, and a hash of what they do."""

import ast
import hashlib
import re
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


def reached(source: str, package: Path = PACKAGE) -> dict[str, ast.Module]:
    """The code of each module that a script imports, directly or not, without docstrings or imports for typing.

    The catalogue loads measures by name, so they count wherever there is a model to run them on.
    """
    exports = {name.rpartition(".")[2]: name for name in _named(_parsed(PACKAGE / "__init__.pyi"), "flatlib")}
    found: dict[str, ast.Module] = {}
    names = set(_named(ast.parse(source), ""))
    done = {"flatlib"}
    while waiting := {name for name in names - done if ":" not in name or "torch.nn" in names}:
        done |= waiting
        for top, *rest in (re.split("[.:]", name) for name in waiting):
            names.add(".".join([top, *rest[:-1]]))
            path = package.joinpath(*rest)
            file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
            if top == "flatlib" and file.is_file():
                found[".".join(rest)] = tree = _parsed(file)
                names.update(_named(tree, ".".join([top, *file.relative_to(package).parts[:-1]])))
            elif top == "flatlib" and len(rest) == 1:
                names.add(exports.get(rest[0], top))
    return found


def behaviour(modules: dict[str, ast.Module], *, wording: bool) -> str:
    """A hash that ignores comments and layout and, unless ``wording`` counts, all text of more than one word."""
    digest = hashlib.sha256()
    for name, tree in sorted(modules.items()):
        for node in () if wording else ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and re.search(r"\w | \w", node.value):
                node.value = ""
        digest.update(f"{name}\n{ast.unparse(tree)}\n".encode())
    return digest.hexdigest()


def _parsed(file: Path) -> ast.Module:
    tree = ast.parse(file.read_bytes())
    tree.body = [node for node in tree.body if getattr(getattr(node, "test", None), "id", "") != "TYPE_CHECKING"]
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return tree


def _named(tree: ast.Module, package: str) -> Iterator[str]:
    """The full names of what some code imports, takes from ``flatlib``, or names as ``flatlib.module:function``."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module, aliases, level):
                yield from (f"{resolve_name('.' * level + (module or ''), package)}.{each.name}" for each in aliases)
            case ast.Attribute(ast.Name("flatlib"), name):
                yield f"flatlib.{name}"
            case ast.Constant(str(text)) if re.fullmatch(r"flatlib[\w.]*:\w+", text):
                yield text
