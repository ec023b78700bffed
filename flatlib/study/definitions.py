"""Keep results that were made under different definitions out of one folder. Definitions are judged by behaviour."""

import math
from pathlib import Path

from ..networks import Trained
from . import canary, tasks
from .batches import Batch, read_batch, stored_batches
from .layout import Row
from .protocol import Protocol

RELATIVE = 1e-3  # far above what another processor's rounding does
ABSOLUTE = 1e-6
REPLAYS = 8  # the most stored networks that are measured again


class Definitions:
    """How this process trains and measures, for the length of one run."""

    def __init__(self) -> None:
        self._canaries: dict[Protocol, Row] = {}

    def difference(self, batch: Batch, protocol: Protocol) -> str | None:
        """How the batch's canary differs from ours, if it does."""
        if not batch.made:
            return None
        small = canary.miniature(protocol)
        if small not in self._canaries:
            self._canaries[small] = tasks.definitions(protocol)
        return _difference(batch.made["definitions"], self._canaries[small], "a fixed trial network")

    def check_folder(self, root: Path, cohorts: dict[str, Protocol]) -> None:
        """Refuse to add to a folder unless every batch has our canary, and some of its networks measure as they did."""
        stored = [(path, protocol) for name, protocol in cohorts.items() for path in stored_batches(root / name)]
        replay_from = 0
        for index, (path, protocol) in enumerate(stored):
            batch = read_batch(path, protocol)
            found = self.difference(batch, protocol)
            if not found and index >= replay_from and not all(row["diverged"] for row in batch.rows):
                found = _replay(batch, protocol)
                replay_from = index + math.ceil(len(stored) / REPLAYS)
            if found:
                maker = ", ".join(f"{key} {value[:12]}" for key, value in batch.made.get("made_by", {}).items())
                raise ValueError(
                    f"{path} was made under other definitions: {found}. "
                    f"Finish it with the code that began it{maker and f' ({maker})'}, or choose another folder"
                )


def _replay(batch: Batch, protocol: Protocol) -> str | None:
    """Measure the batch's best network again. This also tries the data, the bank and the layer."""
    row = max((row for row in batch.rows if not row["diverged"]), key=lambda row: row["joint_bank"] or 0)
    model = batch.model(protocol, batch.rows.index(row))
    trained = Trained(row["seed"], model, row["epochs"], row["fitted"], row["diverged"], row["train_loss"])
    with tasks.alone():
        again, _, _ = tasks.measure(trained, protocol, protocol.split(), protocol.bank())
    return _difference(row, again, f"seed {row['seed']}")


def _difference(theirs: Row, ours: Row, network: str) -> str | None:
    """The first of their columns that we do not give. A column that only we have is no difference."""
    for column, there in theirs.items():
        here = ours.get(column)
        if column == "reason" or there == here:
            continue
        if there is None or here is None or not math.isclose(there, here, rel_tol=RELATIVE, abs_tol=ABSOLUTE):
            return f"{column} of {network} is {there} there, and {here} here"
    return None
