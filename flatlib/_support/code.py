"""Which of flatlib's modules a result depends on, found by following imports, and a hash of what they do."""

import ast
import hashlib
import re
from dataclasses import dataclass, field
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


@dataclass
class Code:
    """Some source, without its comments, docstrings, layout and imports for typing."""

    names: set[str] = field(default_factory=set)  # what it imports, takes from flatlib, or names as flatlib:function
    syntax: list[str] = field(default_factory=list)
    words: set[str] = field(default_factory=set)  # text of one word, which may name a file
    phrases: list[str] = field(default_factory=list)  # text of several words, of which the syntax has only the place

    def add(self, node: object, package: str) -> None:
        match node:
            case ast.Expr(ast.Constant()) | ast.If(ast.Name("TYPE_CHECKING")):
                return
            case ast.Constant() | ast.JoinedStr() if any(map(_is_phrase, ast.walk(node))):
                self.phrases.append(ast.dump(node))
                node = "a phrase"
            case ast.Constant(str(text)) if re.fullmatch(r"flatlib[\w.]*:\w+", text):
                self.names.add(text)
            case ast.Constant(str(text)):
                self.words.add(text)
            case ast.Attribute(ast.Name("flatlib"), name):
                self.names.add(f"flatlib.{name}")
            case ast.Import(aliases):  # a module under another name may be used for anything
                self.names |= {each.name + ".*" * bool(each.asname) for each in aliases}
            case ast.ImportFrom(module, aliases, level):
                self.names |= {f"{resolve_name('.' * level + (module or ''), package)}.{a.name}" for a in aliases}
        if isinstance(node, ast.AST | list):
            self.syntax.append("(")
            for part in node if isinstance(node, list) else [getattr(node, name, None) for name in node._fields]:
                self.add(part, package)
            self.syntax.append(type(node).__name__)
        else:
            self.syntax.append(repr(node))


def reached(source: str, package: Path = PACKAGE) -> dict[str, Code]:
    """Each module that a script imports, directly or not.

    The catalogue loads measures by name, so they count wherever there is a model to run them on.
    """
    exports = {name.split(".")[-1]: name for name in _read((PACKAGE / "__init__.pyi").read_bytes(), "flatlib").names}
    found: dict[str, Code] = {}
    names = set(_read(source.encode(), "").names)
    done = {"flatlib"}
    while waiting := {name for name in names - done if ":" not in name or "torch.nn" in names}:
        done |= waiting
        for top, *rest in (re.split("[.:]", name) for name in waiting):
            names.add(".".join([top, *rest[:-1]]))
            path = package.joinpath(*rest)
            file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
            if top == "flatlib" and file.is_file():
                parent = ".".join([top, *file.parent.relative_to(package).parts])
                found[".".join(rest)] = module = _read(file.read_bytes(), parent)
                names |= module.names
            elif top == "flatlib" and len(rest) == 1:
                names |= {full for short, full in exports.items() if rest[0] in (short, "*")}
    return found


def behaviour(modules: dict[str, Code], *, wording: bool) -> str:
    """A hash of the modules' syntax and, if their ``wording`` counts, their phrases."""
    parts = [(name, each.syntax, wording and each.phrases) for name, each in sorted(modules.items())]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _is_phrase(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and bool(re.search(r"\w | \w", node.value))


@cache
def _read(source: bytes, package: str) -> Code:
    code = Code()
    code.add(ast.parse(source), package)
    return code
