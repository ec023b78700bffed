"""Check a study, sweep or cohort against its seals and its own stored settings, and never against today's."""

import os
from pathlib import Path
from typing import Any

from . import storage
from .layout import EarlierSeal, Seal
from .manifest import MANIFEST, read_manifest
from .seal import EARLIER, SealError, check_file, check_seal, read_seal
from .sweep_table import check_sweep_table


def verify(folder: str | os.PathLike[str]) -> dict[str, str]:
    """Check every file of a study, a sweep or one cohort, and return the digest of each cohort's seal.

    Raises :class:`SealError`, naming the file, if one is missing or was changed. Hashes show change, not authorship:
    to rule out someone who rewrites the seal as well, publish the digests and compare them.
    """
    folder = Path(folder)
    if not (folder / MANIFEST).exists():
        if not (folder / "weights").exists() and not (folder / "seal.json").exists():
            raise SealError(f"{folder} is not a study, a sweep or a cohort: it has no {MANIFEST} or seal.json")
        return {folder.resolve().name: check_cohort(folder)[1]["digest"]}
    manifest = read_manifest(folder)
    cohorts = manifest["cohorts"]
    if not cohorts or {seal.parent.name for seal in folder.glob("[!.]*/seal.json")} - cohorts.keys():
        raise SealError(f"{folder / MANIFEST} does not list all the cohorts in its folder")
    digests = {}
    for name, settings in cohorts.items():
        described, seal = check_cohort(folder / name)
        own = manifest["data"].get(settings.get("dataset"), {}).get("facts")
        if (described["settings"], described.get("data")) != (settings, own):
            raise SealError(
                f"{folder / MANIFEST} disagrees with the sealed protocol of {name}. If a run was stopped, finish it"
            )
        digests[name] = seal["digest"]
    if manifest["kind"] == "sweep":
        check_sweep_table(folder)
    return digests


def check_cohort(folder: Path) -> tuple[dict[str, Any], Seal]:
    """Return a finished cohort's ``protocol.json`` and seal, after checking its files."""
    seal = check_seal(folder)
    if not (folder / "opened.json").exists():
        raise SealError(
            f"{folder / 'opened.json'} is missing: the cohort is unfinished. Rerun its command to finish it"
        )
    opened = storage.read_json(folder / "opened.json", "seal", "networks.csv")
    if opened["seal"] != seal["digest"]:
        raise SealError(f"{folder / 'seal.json'} is not the seal under which the test data were opened. {storage.CURE}")
    check_file(folder / "networks.csv", opened["networks.csv"])
    sealed, final = (storage.read_csv(folder / name) for name in ("training.csv", "networks.csv"))
    if len(sealed) != len(final) or any(not a.items() <= b.items() for a, b in zip(sealed, final, strict=True)):
        raise SealError(f"{folder / 'networks.csv'} does not hold the sealed rows of training.csv. {storage.CURE}")
    return storage.read_json(folder / "protocol.json", "format", "settings"), seal


def is_tested(folder: Path) -> bool:
    return (folder / "opened.json").exists() and (folder / "networks.csv").exists()


def is_sealed(folder: Path, networks: int) -> bool:
    """Whether a cohort is whole under its seal, at this size. A missing file can be made; a changed one is refused."""
    if is_tested(folder):
        check_file(folder / "networks.csv", storage.read_json(folder / "opened.json", "networks.csv")["networks.csv"])
    if not (folder / "seal.json").exists():
        return False
    files = read_seal(folder)["files"]
    present = [name for name in files if (folder / name).exists()]
    for name in present:
        check_file(folder / name, files[name])
    if len(present) < len(files):
        return False
    return storage.read_json(folder / "protocol.json", "format", "settings")["settings"]["networks"] == networks


def opened_before(folder: Path) -> list[EarlierSeal]:
    """The ``seal`` and number of ``networks`` of each earlier state in which a cohort could see its test data."""
    names = [name for name in read_seal(folder)["files"] if name.startswith(EARLIER)]
    return sorted((storage.read_json(folder / name) for name in names), key=lambda entry: entry["networks"] or 0)
