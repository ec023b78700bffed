"""The folder of a study or sweep: who may use it, and the list of what it holds."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import filelock

from . import storage
from .datasets import OwnFile, facts, own_file
from .layout import Settings
from .protocol import Protocol, restore_protocol
from .provenance import made_by

MANIFEST = "flatlib.json"
_LOCK = ".flatlib.lock"
_LITTER = {".DS_Store", ".gitattributes", ".gitignore", ".gitkeep", ".ipynb_checkpoints", "Thumbs.db", "lost+found"}


@contextmanager
def claim(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Hold the folder, unless it has unrelated files or another run has it."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    present = sorted({path.name for path in folder.iterdir()} - {_LOCK, f".{MANIFEST}.partial", *_LITTER})
    if present and MANIFEST not in present:
        raise ValueError(f"{folder} holds other files ({', '.join(present[:3])}): choose a new or empty folder")
    try:
        held = filelock.FileLock(folder / _LOCK).acquire(blocking=wait)
    except filelock.Timeout:
        raise ValueError(f"{folder} is in use by another run: wait for it, or choose another folder") from None
    with held:
        yield


def read_manifest(folder: Path) -> dict[str, Any]:
    """A folder's ``kind``, the settings of its ``cohorts`` as they were stored, and its user's own ``data``."""
    manifest = storage.read_json(folder / MANIFEST, "format", "kind", "cohorts", cure="Restore it")
    manifest.setdefault("data", {})
    for table in (manifest["cohorts"], manifest["data"]):
        if not isinstance(table, dict) or not all(isinstance(entry, dict) for entry in table.values()):
            raise ValueError(f"{folder / MANIFEST} is damaged: it should list each cohort's settings. Restore it")
    return manifest


def stored_protocol(root: Path, settings: Settings, own: dict[str, Any] | None) -> Protocol:
    """The protocol with these settings. ``own`` is the manifest's entry for its dataset, if that is a user's file."""
    if own:
        file = own_file(settings["dataset"], root.resolve() / own["path"], own["facts"])
        settings = settings | {"dataset": file}
    return restore_protocol(settings)


def listed_protocols(folder: Path) -> dict[str, Protocol]:
    """The protocol of each cohort that has been begun in a folder."""
    if not (folder / MANIFEST).exists():
        return {}
    manifest = read_manifest(folder)
    return {
        name: stored_protocol(folder, settings, manifest["data"].get(settings.get("dataset")))
        for name, settings in manifest["cohorts"].items()
    }


def as_begun(folder: Path, cohorts: dict[str, Protocol]) -> dict[str, Protocol]:
    """These cohorts, with any file that the folder already uses scaled as it was there."""
    listed = read_manifest(folder)["data"] if (folder / MANIFEST).exists() else {}
    begun = dict(cohorts)
    for name, protocol in cohorts.items():
        file, known = protocol.dataset, listed.get(protocol.dataset, {}).get("facts")
        if isinstance(file, OwnFile) and known and known["sha256"] == file.facts["sha256"]:
            begun[name] = restore_protocol(vars(protocol) | {"dataset": own_file(file, Path(file.path), known)})
    return begun


def admit(folder: Path, kind: str, cohorts: dict[str, Protocol]) -> dict[str, Protocol]:
    """The folder's cohorts, if these may join them. Either kind may gain networks, and a study may gain datasets."""
    stored = listed_protocols(folder)
    if stored and (stored_kind := read_manifest(folder)["kind"]) != kind:
        raise ValueError(f"{folder} holds a {stored_kind}, not a {kind}: choose another folder")
    if stored and kind == "sweep" and len(stored) != len(cohorts):
        raise ValueError(
            f"{folder} holds another sweep ({len(stored)} cells, not {len(cohorts)}): choose another folder"
        )
    for name, new in cohorts.items():
        if name in stored:
            _check_same(folder, stored[name], new)
        elif (folder / name).exists():
            raise ValueError(f"{folder / name} is no part of this {kind}: move it, or choose another folder")
    return stored


def record(folder: Path, kind: str, cohorts: dict[str, Protocol]) -> dict[str, Settings]:
    """List these cohorts, and return the settings of all. One that is listed already gains no new setting."""
    old = read_manifest(folder) if (folder / MANIFEST).exists() else {"made_by": made_by(), "cohorts": {}, "data": {}}
    listed = dict(old["cohorts"])
    own = dict(old["data"])
    for name, protocol in cohorts.items():
        listed[name] = (listed.get(name) or asdict(protocol)) | {"networks": protocol.networks}
        if isinstance(protocol.dataset, OwnFile):
            own[protocol.dataset] = {"path": _way_to(protocol.dataset.path, folder), "facts": protocol.dataset.facts}
    if (listed, own) != (old["cohorts"], old["data"]):
        changes = {"format": storage.FORMAT, "cohorts": dict(sorted(listed.items())), "data": own}
        storage.write(folder / MANIFEST, storage.json_bytes({"format": None, "kind": kind} | old | changes))
    return listed


def _check_same(folder: Path, old: Protocol, new: Protocol) -> None:
    for key, there in vars(old).items():
        here = getattr(new, key)
        grown = key == "networks" and here > there
        if here != there and not grown:
            raise ValueError(
                f"{folder} holds another protocol's results ({key} is {there} there, and {here} here): "
                "choose another folder"
            )
    if facts(old.dataset) != facts(new.dataset):
        raise ValueError(
            f"{new.dataset} has changed since {folder} was begun: put the first version back, or choose another folder"
        )


def _way_to(file: str, folder: Path) -> str:
    """A path from the folder that still holds when the two are moved together."""
    start = folder.resolve()
    return Path(os.path.relpath(file, start) if Path(file).drive == start.drive else file).as_posix()
