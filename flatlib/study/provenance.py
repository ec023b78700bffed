"""What made a result: the versions, and a hash of the code."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from .. import __version__, data
from .storage import digest

PACKAGE = Path(__file__).resolve().parents[1]
LIBRARIES = ("torch", "numpy", "scipy", "numba", "highspy")
# What no cohort depends on. Anything else counts, so that a new module or dataset needs no entry here.
UNUSED = {"claims", "cli", "widgets", "lemmas", "page", "plots", "pooled", "records", "report", "stats", "sweeps"}
UNUSED |= {"toy", "weakness", "baselines", "results"}


@cache
def code_digest() -> str:
    """A hash of the source and the shipped arrays that a cohort's results depend on."""
    hashes = []
    for root, pattern in ((PACKAGE, "*.py"), (data.FOLDER, "*.npz")):
        for name in sorted(file.relative_to(root).as_posix() for file in root.rglob(pattern)):
            parts = name.removesuffix(".py").split("/")
            if parts[0] not in UNUSED and not any(part.startswith(".") for part in parts):
                hashes.append(digest((root / name).read_bytes().replace(b"\r\n", b"\n")))
    return digest("".join(hashes).encode())


def made_by() -> dict[str, str]:
    """The versions in this process. They key the cache of cohorts. A study only records them, for the reader."""
    versions = {"flatlib": __version__} | {name: version(name) for name in LIBRARIES}
    return versions | {"python": platform.python_version(), "code": code_digest()}
