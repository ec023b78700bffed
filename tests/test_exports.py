"""The public list. A caller can import from ``flatlib`` every type of ours that it may be given or catch."""

import importlib
import inspect
import pkgutil
import re
import tomllib
from functools import cached_property
from typing import get_args, get_origin

import pytest

import flatlib
from tools.api import PARTS, public_names, sections
from tools.chapters import ROOT, Chapter


@pytest.fixture(scope="module")
def classes():
    """Every class that the package defines."""
    names = [found.name for found in pkgutil.walk_packages(flatlib.__path__, "flatlib.")]
    modules = [importlib.import_module(name) for name in names if name != "flatlib.__main__"]
    members = (member for module in modules for _, member in inspect.getmembers(module, inspect.isclass))
    return {member for member in members if member.__module__.startswith("flatlib.")}


def results(value):
    """The annotations of what a function returns, or of a class's public fields, properties and methods."""
    if not inspect.isclass(value):
        yield inspect.get_annotations(value).get("return")
        return
    for parent in (each for each in value.__mro__ if each.__module__.startswith("flatlib.")):
        yield from (kind for name, kind in inspect.get_annotations(parent).items() if not name.startswith("_"))
        for name, member in vars(parent).items():
            if isinstance(member, property | cached_property):
                member = member.fget if isinstance(member, property) else member.func
            if callable(member) and (name.endswith("__") or not name.startswith("_")):
                yield from results(member)


def mentioned(annotation, classes):
    """Which of the classes an annotation holds, at any depth. A quoted one is read word by word."""
    text = getattr(annotation, "__forward_arg__", annotation)
    if isinstance(text, str):
        return {kind for kind in classes if kind.__name__ in re.findall(r"\w+", text)}
    parts = annotation if isinstance(annotation, list) else get_args(annotation)
    own = {kind for kind in classes if kind in (annotation, get_origin(annotation))}
    return own.union(*(mentioned(part, classes) for part in parts))


def missing(kinds):
    exported = [getattr(flatlib, name) for name in flatlib.__all__]
    return sorted(f"{kind.__module__}.{kind.__name__}" for kind in kinds if kind not in exported)


def test_every_returned_type_is_exported(classes):
    annotations = [annotation for value in public_names().values() for annotation in results(value)]
    returned = set().union(*(mentioned(annotation, classes) for annotation in annotations))
    assert {flatlib.Trained, flatlib.Conflict, flatlib.Difference} <= returned  # in a list, in a field, in quotes
    assert not missing(returned)


def test_every_error_and_warning_is_exported(classes):
    raised = {kind for kind in classes if issubclass(kind, BaseException) and not kind.__name__.startswith("_")}
    assert {flatlib.DataError, flatlib.SaturationWarning} <= raised
    assert not missing(raised)


def test_the_public_list_holds_every_exported_name_once_and_in_its_own_part():
    listed = {part: [name for section in sections(part) for name in section["names"]] for part in PARTS}
    everything = listed["library"] + listed["helpers"]
    assert len(set(everything)) == len(everything)
    assert {name.partition(".")[0] for name in everything} == set(flatlib.__all__)
    stub = (ROOT / "flatlib" / "__init__.pyi").read_text(encoding="utf-8").split("# isort: split")
    for part, lines in zip(PARTS, stub, strict=True):
        assert {name.partition(".")[0] for name in listed[part]} == set(re.findall(r" as (\w+)", lines))


def test_each_helper_names_a_chapter_that_uses_it_and_stands_above_the_library():
    for section in sections("helpers"):
        source = Chapter(section["chapter"]).source.read_text(encoding="utf-8")
        assert re.search(rf"(?m)^from flatlib.*\b{section['module']}\b", source)
    (contract,) = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["importlinter"][
        "contracts"
    ]
    assert {section["module"] for section in sections("helpers")} == set(contract["layers"][0].split(" : "))
