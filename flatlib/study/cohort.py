"""A finished cohort, read from its folder."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..bank import Bank
from ..checks import Ints, as_count
from ..data import Split
from ..floats import read_exactly
from . import storage
from .batches import sealed_parts, unpack
from .manifest import MANIFEST, read_manifest, stored_protocol
from .verification import check_cohort, opened_before

if TYPE_CHECKING:
    import pandas as pd
    from torch import nn


class Cohort:
    """One cohort of a study or one cell of a sweep. Opening its folder checks it against its seal.

    Attributes
    ----------
    folder, protocol, seal
        Where it is, the :class:`Protocol` that made it, and the contents of ``seal.json``.
    selected
        The seed with the highest joint bank score, chosen before the test partition was opened. It is None if no
        one seed has it, as in a tie.
    made
        The versions and the definitions that made its networks. Format 1 recorded none.
    opened_before
        Its earlier seals, if it was enlarged or mended after its test data had been opened.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        described, self.seal = check_cohort(self.folder)
        root = self.folder.resolve().parent
        self.protocol = stored_protocol(root, described["settings"], _own_data(root, described))
        self.made: list[dict[str, Any]] = described.get("made", [])
        self.opened_before = opened_before(self.folder)
        self.selected: int | None = self.seal["selected"]

    def __repr__(self) -> str:
        return f"Cohort({str(self.folder)!r})"

    @property
    def table(self) -> "pd.DataFrame":
        """``networks.csv``: a row for each seed."""
        return read_exactly((self.folder / "networks.csv").read_bytes())

    @property
    def verdicts(self) -> Ints:
        """Every :class:`Verdict`, by network, path and order."""
        return storage.read_npz(self.folder / "verdicts.npz", "verdicts")[0].astype(int)

    @property
    def anchor_predictions(self) -> Ints:
        """The class that each network gives each anchor."""
        return storage.read_npz(self.folder / "anchor_predictions.npz", "anchor_predictions")[0].astype(int)

    @property
    def bank(self) -> Bank:
        """The bank that was scored."""
        probes, labels = storage.read_npz(self.folder / "verdicts.npz", "probes", "labels")
        return Bank(probes, labels, self.protocol.orders, self.protocol.n_classes)

    @property
    def split(self) -> Split:
        """The child inputs and labels, the anchors and the probes. Only this needs a user's own file."""
        return self.protocol.split()

    def model(self, seed: int) -> "nn.Sequential":
        """The trained network with this seed."""
        seed = as_count(seed, "seed", least=0)
        for name, seeds in sealed_parts(self.seal, self.protocol).items():
            if seed in seeds:
                return unpack((self.folder / name).read_bytes()).model(self.protocol, seeds.index(seed))
        seeds = self.protocol.seeds
        raise ValueError(f"seed must be at least {seeds.start} and below {seeds.stop}, not {seed}")


def _own_data(root: Path, described: dict[str, Any]) -> dict[str, Any] | None:
    """The sealed facts of a user's file, and where it was last seen. A cohort on its own looks beside its folder."""
    if not described.get("data"):
        return None
    name = described["settings"]["dataset"]
    listed = read_manifest(root)["data"] if (root / MANIFEST).exists() else {}
    return listed.get(name, {"path": name}) | {"facts": described["data"]}
