"""NumPy archives, streamed from the zip; object arrays are never unpickled."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path

from numpy.lib import format as npy

from initlint.checkpoints import zips
from initlint.checkpoints.dtypes import label_of
from initlint.checkpoints.stored import Array, StoredTensor, chunks_of, truncated

SUFFIXES = (".npz",)


def recognises(path: Path, head: bytes) -> bool:
    return any(name.endswith(".npy") for name in zips.members_of(path, head))


def read(path: Path) -> list[StoredTensor]:
    archive = zips.Archive(path)
    members = [name for name in archive.sizes if name.endswith(".npy")]
    return [_tensor(archive, member) for member in members]


def _tensor(archive: zips.Archive, member: str) -> StoredTensor:
    with archive.open(member) as stream:
        short = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if short else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(stream)
        offset = stream.tell()
    label, size = label_of(dtype.name), math.prod(shape)
    chunks = archive.place(member).at(offset).floats(label, size)
    if chunks and offset + size * dtype.itemsize > archive.sizes[member]:
        raise truncated(f"{member} is shorter than its shape needs")
    if chunks and (fortran_order or dtype.byteorder == ">"):
        if dtype.kind == "f":
            chunks = chunks_of(partial(_load, archive, member))
        else:
            reversed_axes = StoredTensor(member, shape[::-1], label, chunks)
            chunks = chunks_of(lambda: reversed_axes.whole().T)
    return StoredTensor(member.removesuffix(".npy"), shape, label, chunks)


def _load(archive: zips.Archive, member: str) -> Array:
    with archive.open(member) as stream:
        return npy.read_array(stream, allow_pickle=False)
