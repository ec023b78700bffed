"""What a folder stores: files that appear whole or not at all, their hashes, and the versions that made them."""

import csv
import hashlib
import io
import json
import os
import platform
import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from .. import __version__, data
from .._support import code

FORMAT = 3  # the one that is written. Every earlier one is read
CURE = "Restore it from a copy, or move it away and rerun the command to make it again"
KEPT = "Finished work is kept; rerun to go on"
LIBRARIES = ("torch", "numpy", "scipy", "numba", "highspy")

Row = dict[str, Any]  # one network's cells, whose columns depend on the protocol
Settings = dict[str, Any]  # a protocol's fields, as typed or as stored


class Made(TypedDict, total=False):
    """The versions that made a batch, and the canary's row under them. It is empty in format 1."""

    made_by: dict[str, str]
    definitions: Row


class Seal(TypedDict):
    """``seal.json``: the selected seed, each file's hash, and a digest of both."""

    selected: int | None
    files: dict[str, str]
    digest: str


def add_reason(row: Row, column: str, words: str) -> None:
    """Say in a row why one of its cells is blank, or means less than it seems to."""
    reason = f"{column}: {' '.join(words.split())}"
    row["reason"] = f"{row['reason']}; {reason}" if "reason" in row else reason


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read(path: Path) -> bytes:
    """A file as it was written, undoing any line ends that git gave to text."""
    content = path.read_bytes()
    if path.suffix == ".npz" or b"\r\n" not in content:
        return content
    warnings.warn(
        "this folder's line ends were changed, as git does on Windows, and the change is ignored. To have the sealed "
        "bytes back, add `* -text` to a .gitattributes file in the folder, remove the files and check them out again",
        stacklevel=1,
    )
    return content.replace(b"\r\n", b"\n")


def write(path: Path, content: bytes) -> None:
    """Write a file atomically. The folder's lock makes a fixed temporary name safe, and a rerun reuses it."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}. {KEPT}") from error
    finally:
        partial.unlink(missing_ok=True)


def json_bytes(value: object) -> bytes:
    return (json.dumps(value, indent=1) + "\n").encode()


def csv_bytes(rows: Sequence[Mapping[str, object]]) -> bytes:
    """A table with every float in full, and an empty cell for None or a column that a row lacks."""
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(key for row in rows for key in row), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def npz_bytes(**arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def read_json(path: Path, *keys: str, cure: str = CURE) -> Any:
    """A JSON object that must have these keys. The caller knows its type."""
    try:
        value = json.loads(path.read_bytes())
    except ValueError:
        value = None
    if not isinstance(value, dict) or not value.keys() >= set(keys):
        raise ValueError(f"{path} is damaged: it should be a JSON object with {', '.join(keys)}. {cure}")
    if value.get("format", FORMAT) not in range(1, FORMAT + 1):
        raise ValueError(f"{path} has format {value['format']!r}, and this flatlib's is {FORMAT}: upgrade flatlib")
    return value


def read_csv(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def read_npz(path: Path, *names: str) -> list[NDArray[np.integer]]:
    with np.load(path, allow_pickle=False) as arrays:
        return [arrays[name] for name in names]


@cache
def code_digest() -> str:
    """A hash of the code that makes a cohort, apart from its sentences, and of the shipped arrays."""
    modules = code.reached("import flatlib.study.stages")
    del modules["_support.progress"]
    arrays = [(data.FOLDER / kind / "SHA256SUMS").read_text().split() for kind in ("images", "vectors")]
    return digest(f"{code.behaviour(modules, wording=False)} {arrays}".encode())


def made_by() -> dict[str, str]:
    """The versions in this process. They key the cache of cohorts. A study only records them, for the reader."""
    versions = {"flatlib": __version__} | {name: version(name) for name in LIBRARIES}
    return versions | {"python": platform.python_version(), "code": code_digest()}
