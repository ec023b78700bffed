"""Describe what programs can rely on, and say where today's code breaks a release's description.

``python -m tools.interface > tests/release/COMMIT.json`` freezes a release.
"""

import argparse
import ast
import dataclasses
import importlib
import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

import flatlib
from flatlib.cli import report, score, studies

from .chapters import ROOT, all_chapters, code_cells, tags

UNEXPORTED = ["bank", "measures", "models", "report", "resources", "study", "widgets.toy", "cli.main"]
Entry = dict[str, Any]
Argument = tuple[str, str, str | None]  # its name, its kind, and its default as text


def describe() -> dict[str, Entry]:
    """An entry for each public name, flag, chapter parameter and make target."""
    exported = [name for name in vars(flatlib)["__all__"] if inspect.ismodule(getattr(flatlib, name))]
    modules = [flatlib, *(importlib.import_module(f"flatlib.{name}") for name in [*exported, *UNEXPORTED])]
    entries = {name: entry for module in modules for name, entry in _module(module)}
    targets = re.findall(r"(?m)^([a-z]+):", (ROOT / "Makefile").read_text(encoding="utf-8"))
    entries.update(_flags())
    entries.update(_chapter_parameters())
    entries.update({f"make {target}": {} for target in targets})
    return json.loads(json.dumps(entries, sort_keys=True))


def breaks(released: Mapping[str, Entry], present: Mapping[str, Entry]) -> list[str]:
    """Each way in which a program written against ``released`` could fail with ``present``. Additions are none."""
    found = [f"{name} is gone" for name in released if name not in present]
    for name in released.keys() & present.keys():
        old = released[name]
        new = present[name]
        for key in old:
            if key == "arguments":
                found += [f"{name}: {fault}" for fault in _argument_breaks(old[key], new.get(key, []))]
            elif not _keeps(old[key], new.get(key)):
                found.append(f"{name}: its {key} was {old[key]!r}, and is {new.get(key)!r}")
    commands = {name.rpartition(" ")[0] for name in released}
    added = {name for name in present.keys() - released.keys() if name.rpartition(" ")[0] in commands}
    return sorted(found + [f"{name} is new and required" for name in added if present[name].get("required")])


def _keeps(old: object, new: object) -> bool:
    """Dicts may gain keys; everything else stays as it was."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and _keeps(value, new[key]) for key, value in old.items())
    return bool(old == new)


def _argument_breaks(old: list[Argument], new: list[Argument]) -> Iterator[str]:
    places = {name: place for place, (name, _, _) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if name not in places:
            yield f"{name} is gone"
            continue
        _, new_kind, new_default = new[places[name]]
        if new_kind != kind and (new_kind != "POSITIONAL_OR_KEYWORD" or "VAR" in kind):
            yield f"{name} was {kind}, and is {new_kind}"
        elif "POSITIONAL" in kind and places[name] != place:
            yield f"{name} has moved"
        if default is not None and new_default != default:
            yield f"{name} had the default {default}, and has {new_default}"
    for name, kind, default in new:
        if default is None and "VAR" not in kind and name not in [each[0] for each in old]:
            yield f"{name} is new and required"


def _module(module: ModuleType) -> Iterator[tuple[str, Entry]]:
    for name in getattr(module, "__all__", [name for name in vars(module) if not name.startswith("_")]):
        value = getattr(module, name)
        path = f"{module.__name__}.{name}"
        if inspect.ismodule(value):
            if module is flatlib:
                yield path, {}
        elif name.isupper() and name != "TYPE_CHECKING":
            yield path, _constant(value)
        elif getattr(value, "__module__", "").startswith(module.__name__):
            yield path, _callable(value)
            if inspect.isclass(value):
                yield from ((f"{path}.{member}", entry) for member, entry in _members(value))


def _members(kind: type) -> Iterator[tuple[str, Entry]]:
    if dataclasses.is_dataclass(kind):
        yield from ((field.name, {}) for field in dataclasses.fields(kind))
    for parent in (each for each in kind.__mro__ if each.__module__.startswith("flatlib")):
        for name, value in vars(parent).items():
            if name.startswith("_") or isinstance(value, type):
                continue
            if inspect.isfunction(value):
                yield name, _callable(value)
            else:
                yield name, {"value": value} if name.isupper() else {}


def _callable(value: Callable[..., object]) -> Entry:
    if inspect.isclass(value) and not inspect.isfunction(vars(value).get("__init__")):
        return {"bases": {base.__name__: True for base in value.__mro__[1:] if base.__module__ == "builtins"}}
    parameters = inspect.signature(value).parameters.values()
    return {"arguments": [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in parameters]}


def _constant(value: object) -> Entry:
    try:
        return {"value": json.loads(json.dumps(value))}
    except TypeError:  # a path, or a table of functions or styles
        return {"keys": dict.fromkeys(map(str, value), True)} if isinstance(value, dict) else {}


def _flags() -> Iterator[tuple[str, Entry]]:
    commands = argparse.ArgumentParser().add_subparsers()
    for module in (studies, score, report):
        module.register(commands)
    for command, parser in commands.choices.items():
        for action in parser._actions:
            entry: Entry = {"default": repr(action.default), "nargs": action.nargs, "required": action.required}
            if action.choices:
                entry["choices"] = dict.fromkeys(action.choices, True)
            yield from ((f"flatlib {command} {flag}", entry) for flag in action.option_strings or [action.dest])


def _chapter_parameters() -> Iterator[tuple[str, Entry]]:
    for chapter in all_chapters():
        cells = code_cells(chapter.read())
        defaults: dict[str, object] = {}
        exec(next(cell.source for cell in cells if "parameters" in tags(cell)), {}, defaults)
        nodes = ast.walk(ast.parse("\n".join(cell.source for cell in cells)))
        used = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        for name, default in defaults.items():
            yield f"chapter {chapter.name} {name}", {"default": repr(default), "used": name in used}


if __name__ == "__main__":
    print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in describe().items()) + "\n}")
