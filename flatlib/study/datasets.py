"""The dataset of a protocol: a shipped name, or a user's own file, known by its hash."""

import os
from pathlib import Path

from .. import data
from ..own_data import Facts, OwnFile


def own_file(name: str, path: Path, facts: Facts) -> OwnFile:
    file = OwnFile(name)
    file.path = os.path.abspath(path)
    file.facts = facts
    return file


def name_dataset(dataset: str | os.PathLike[str], beside: Path = Path()) -> str:
    """A shipped dataset's name, or the :class:`OwnFile` at a path that is relative to ``beside``."""
    if isinstance(dataset, OwnFile):
        return dataset
    if not isinstance(dataset, str | os.PathLike) or Path(dataset).suffix.lower() != ".npz":
        return data.source(dataset).name
    path = beside / os.path.expanduser(dataset)
    name = Path(dataset).as_posix()
    if name.startswith(tuple("=+-@")):
        name = f"./{name}"  # so that a spreadsheet does not take it for a formula
    return own_file(name, path, _facts(data.source(str(path))))


def facts(dataset: str) -> Facts:
    """A dataset's hash and sizes. A user's file need not be there now."""
    return dataset.facts if isinstance(dataset, OwnFile) else _facts(data.source(dataset))


def locate(dataset: str) -> str:
    """The dataset, once a user's file is known to be as it was when the study began."""
    if not isinstance(dataset, OwnFile):
        return dataset
    if not os.path.exists(dataset.path):
        raise ValueError(f"{dataset.path} is missing: put it back, or rerun the command to record where it is now")
    if data.source(dataset).sha256 != dataset.facts["sha256"]:
        raise ValueError(f"{dataset.path} has changed since these networks were begun: put the first version back")
    return dataset


def _facts(source: data.Source) -> Facts:
    found = Facts(
        sha256=source.sha256,
        n_classes=source.n_classes,
        training_rows=source.training_rows,
        input_shape=list(source.input_shape),
    )
    if source.scaling != "none":
        found["scaling"] = source.scaling
    return found
