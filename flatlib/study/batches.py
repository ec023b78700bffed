"""The files of ``weights/``, each holding a batch of networks that were trained together, and their measures."""

import io
import json
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from . import storage
from .protocol import Protocol
from .storage import Made, Row, Seal

PART_SIZE = 20  # networks trained together. It is fixed, so that results do not depend on the number of workers


@dataclass(frozen=True)
class Batch:
    """Each network's row, verdicts, predictions and weights, and what ``made`` them, which format 1 does not say."""

    rows: list[Row]
    verdicts: NDArray[np.integer]
    predictions: NDArray[np.integer]
    weights: Sequence[NDArray[np.float32]]
    made: Made

    def __bytes__(self) -> bytes:
        return storage.npz_bytes(
            rows=np.array(json.dumps(self.rows)),
            made=np.array(json.dumps(self.made)),
            verdicts=np.array(self.verdicts, dtype=np.int8),
            predictions=np.array(self.predictions, dtype=np.int16),
            **{f"parameter_{index}": stack for index, stack in enumerate(self.weights)},
        )

    def model(self, protocol: Protocol, index: int) -> nn.Sequential:
        model = protocol.network()
        tensors = (torch.from_numpy(stack[index]) for stack in self.weights)
        model.load_state_dict(dict(zip(model.state_dict(), tensors, strict=True)))
        return model


def unpack(content: bytes) -> Batch:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return Batch(
            json.loads(str(arrays["rows"])),
            arrays["verdicts"],
            arrays["predictions"],
            [arrays[name] for name in arrays.files if name.startswith("parameter_")],
            json.loads(str(arrays.get("made", "{}"))),
        )


def read_batch(path: Path, protocol: Protocol) -> Batch:
    """A stored batch, once every checksum in it holds and its networks are those that its name promises."""
    content = path.read_bytes()
    try:
        if member := zipfile.ZipFile(io.BytesIO(content)).testzip():
            raise ValueError(f"the checksum of {member} is wrong")
        batch = unpack(content)
        batch.model(protocol, -1)
        if batch.rows[0]["seed"] != int(path.stem):
            raise ValueError("it holds other seeds")
    except Exception as error:  # zipfile, NumPy and PyTorch raise a dozen kinds, depending on the byte
        raise ValueError(f"{path} is damaged ({str(error).partition(chr(10))[0]}). {storage.CURE}") from error
    return batch


def stored_batches(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("weights/*.npz") if path.stem.isdecimal())


def parts(protocol: Protocol, edges: Iterable[int] = ()) -> dict[str, range]:
    """The file that holds each batch, and its seeds. A cohort that grew has further ``edges`` between batches."""
    seeds = protocol.seeds
    starts = sorted({*seeds[::PART_SIZE], *(edge for edge in edges if edge in seeds)})
    return {f"weights/{start:05d}.npz": range(start, stop) for start, stop in pairwise([*starts, seeds.stop])}


def planned_parts(folder: Path, protocol: Protocol) -> dict[str, range]:
    """The batches of a cohort, laid out so as to keep each one that its folder already holds."""
    edges = []
    for path in stored_batches(folder):
        edges += [int(path.stem), read_batch(path, protocol).rows[-1]["seed"] + 1]
    return parts(protocol, edges)


def sealed_parts(seal: Seal, protocol: Protocol) -> dict[str, range]:
    return parts(protocol, (int(Path(name).stem) for name in seal["files"] if name.startswith("weights/")))
