"""Read an ``.npz`` file that anyone may have made. Nothing is unpickled, and sizes are checked before any value.

A fault is a ``ValueError`` that names the array. The caller adds the file's name.
"""

import io
import math
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

MOST_BYTES = 2**30  # of all a file's arrays, unpacked

_DAMAGE = (ValueError, EOFError, RuntimeError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error)


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]


def read_headers(file: Path | IO[bytes], required: Collection[str] = ()) -> dict[str, Header]:
    """The shape and type of every array, if the file is safe to read and holds those required."""
    with _open(file) as archive:
        members = [each for each in archive.infolist() if each.filename.endswith(".npy") and "/._" not in each.filename]
        sizes = {member.filename.removesuffix(".npy"): member.file_size for member in members}
        if lacking := [name for name in required if name not in sizes]:
            raise ValueError(f"it lacks {' and '.join(lacking)}; it holds {', '.join([*sizes][:12]) or 'nothing'}")
        _check_size(sizes)
        headers = {name: _header(archive, name) for name in sizes}
    for name, header in headers.items():
        if header.dtype.hasobject:
            raise ValueError(
                f"{name} holds pickled objects, which are never loaded; save it again as a plain array, with "
                ".astype(float) or .astype(str)"
            )
    # An empty axis counts as 1, so that it cannot hide an endless one.
    _check_size({name: math.prod(max(n, 1) for n in (*h.shape, h.dtype.itemsize)) for name, h in headers.items()})
    return headers


def read_arrays(file: Path | IO[bytes], names: Collection[str]) -> dict[str, NDArray[np.generic]]:
    """These arrays, and no other's values."""
    read_headers(file, names)
    arrays = {}
    with _open(file) as archive:
        for name in names:
            with _member(archive, name) as stream:
                arrays[name] = npy.read_array(stream, allow_pickle=False)
                if stream.read(1):  # the checksum is only compared at the end
                    raise ValueError
    return arrays


def _open(file: Path | IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except _DAMAGE:
        raise ValueError("this is not a whole .npz file; write it with numpy.savez") from None


@contextmanager
def _member(archive: zipfile.ZipFile, name: str) -> Iterator[IO[bytes]]:
    """An array's bytes. Any error in reading them is reported as damage to that array."""
    member = archive.getinfo(f"{name}.npy")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack without a bound
        raise ValueError(f"{name} is not compressed as NumPy does it; write the file with numpy.savez_compressed")
    try:
        with archive.open(member) as stream:
            yield stream
    except (*_DAMAGE, OSError):
        raise ValueError(f"{name} is damaged; save it again") from None


def _header(archive: zipfile.ZipFile, name: str) -> Header:
    with _member(archive, name) as stream:
        if npy.read_magic(stream) == (1, 0):
            shape, _, dtype = npy.read_array_header_1_0(stream)
        else:  # its header may claim to be 4 GB long, and NumPy would unpack all that before it objects
            shape, _, dtype = npy.read_array_header_2_0(io.BytesIO(stream.read(2**16)))
        if min(shape, default=0) < 0:
            raise ValueError
    return Header(shape, dtype)


def _check_size(sizes: dict[str, int]) -> None:
    if sum(sizes.values()) > MOST_BYTES:
        raise ValueError(
            f"it unpacks to {sum(sizes.values()) // 2**20:,} MiB, and the limit is {MOST_BYTES // 2**20:,} MiB; "
            f"save {max(sizes, key=sizes.__getitem__)} with fewer rows or in a smaller type"
        )
