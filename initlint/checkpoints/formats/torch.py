"""torch.save files, zip and legacy, read without torch and without running their code."""

from __future__ import annotations

import io
import math
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from initlint.checkpoints import zips
from initlint.checkpoints.dtypes import FLOAT_TYPES, label_of
from initlint.checkpoints.pickles import Inert, InertUnpickler, next_pickle
from initlint.checkpoints.stored import (
    Array,
    StoredTensor,
    check_expansion,
    check_limit,
    chunks_of,
    damaged,
    truncated,
)
from initlint.checkpoints.streams import Place, start_of
from initlint.findings import InitlintError
from initlint.thresholds import inputs as limits

SUFFIXES = (".bin", ".pt", ".pth", ".ckpt", ".pth.tar")
LEGACY_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
# Each storage class's dtype and bytes for an item.
STORAGES = {
    "Double": ("F64", 8),
    "Float": ("F32", 4),
    "Half": ("F16", 2),
    "BFloat16": ("BF16", 2),
    "Long": ("I64", 8),
    "Int": ("I32", 4),
    "QInt32": ("I32", 4),
    "Short": ("I16", 2),
    "Char": ("I8", 1),
    "QInt8": ("I8", 1),
    "Bool": ("BOOL", 1),
    "ComplexFloat": ("C64", 8),
    "ComplexDouble": ("C128", 16),
}
BYTES = ("U8", 1)
MODULE_TABLES = ("_parameters", "_buffers", "_modules")


@dataclass(slots=True)
class Storage:
    dtype: str
    byte_count: int
    place: Place | None = None


def recognises(path: Path, head: bytes) -> bool:
    legacy = head.startswith(pickle.PROTO) and LEGACY_MAGIC in head[:32]
    return legacy or any(name.endswith("/data.pkl") for name in zips.members_of(path, head))


def read(path: Path) -> list[StoredTensor]:
    storages: dict[str, Storage] = {}
    with path.open("rb") as file:
        zipped = file.read(len(zips.MAGIC)) == zips.MAGIC
    content, origins = (_load_zip if zipped else _load_legacy)(path, storages)
    tensors = list(_Walk().tensors(content, (), "", 0))
    if not tensors and origins:
        raise InitlintError(
            f"it holds no tensors; it names {', '.join(origins[:3])}, which was not run. "
            "Save `model.state_dict()`."
        )
    # A view with a stride of zero can claim any size.
    check_expansion(sum(t.size for t in tensors if t.chunks), path.stat().st_size)
    return tensors


def _unpickle(data: bytes, storages: dict[str, Storage]) -> tuple[Any, list[str]]:
    def on_storage(record: tuple[Any, ...]) -> Storage | None:
        if record[0] != "storage":
            return None
        kind = record[1].origin.rpartition(".")[2].removesuffix("Storage")
        dtype, width = STORAGES.get(kind, BYTES)
        return storages.setdefault(str(record[2]), Storage(dtype, int(record[4]) * width))

    unpickler = InertUnpickler(data, on_storage)
    return unpickler.load(), list(unpickler.classes)


def _load_zip(path: Path, storages: dict[str, Storage]) -> tuple[Any, list[str]]:
    archive = zips.Archive(path)
    index = min((name for name in archive.sizes if name.endswith("/data.pkl")), key=len)
    folder = index.removesuffix("data.pkl")
    if f"{folder}constants.pkl" in archive.sizes:
        raise InitlintError(
            "it is a TorchScript archive. If you trust it, convert it with "
            '`torch.save(torch.jit.load(path).state_dict(), "weights.pt")`.'
        )
    if f"{folder}byteorder" in archive.sizes and archive.header(f"{folder}byteorder") == b"big":
        raise InitlintError("it is big-endian. Load it with torch and save it on this machine.")
    loaded = _unpickle(next_pickle(io.BytesIO(archive.header(index))), storages)
    for name, storage in storages.items():
        member = f"{folder}data/{name}"
        if archive.sizes.get(member, -1) < storage.byte_count:
            raise truncated(f"{member} is missing or too short")
        storage.place = archive.place(member)
    return loaded


def _load_legacy(path: Path, storages: dict[str, Storage]) -> tuple[Any, list[str]]:
    """Five pickles (magic, version, system, content, storage order), then the storages."""
    with path.open("rb") as file:
        *_, content, order = (next_pickle(file) for _ in range(5))
        offset = file.tell()
    loaded = _unpickle(content, storages)
    for name in _unpickle(order, {})[0]:
        # Each storage follows its length, of eight bytes.
        storages[name].place = start_of(path).at(offset + 8)
        offset += 8 + storages[name].byte_count
    if offset > path.stat().st_size:
        raise truncated("it is shorter than its tensors need")
    return loaded


class _Walk:
    """Finds the tensors in unpickled data, and gives each the keys that lead to it."""

    def __init__(self) -> None:
        # What is being walked, or was and held no tensor. A shared module is walked at each name.
        self._seen: dict[int, object] = {}
        self._found = 0

    def tensors(
        self, value: Any, keys: tuple[str, ...], name: str, depth: int
    ) -> Iterator[StoredTensor]:
        if not isinstance(value, (dict, list, tuple, Inert)) or id(value) in self._seen:
            return
        check_limit("the depth of nesting", depth, limits.MAX_NESTING)
        if isinstance(value, Inert) and (tensor := _tensor(value, name or "tensor")):
            self._found += 1
            check_limit("the number of tensors", self._found, limits.MAX_TENSORS)
            tensor.keys = keys
            yield tensor
            return
        self._seen[id(value)], found_before = value, self._found
        if isinstance(value, Inert) and _is_module(value):
            # A submodule's name ends in a dot, and is the prefix of its tensors' names.
            inside, prefix = (keys, name) if name[-1:] in ("", ".") else ((*keys, name), "")
            for table in MODULE_TABLES:
                for key, child in _items(value.state.get(table)):
                    dot = "." if _is_module(child) else ""
                    yield from self.tensors(child, inside, f"{prefix}{key}{dot}", depth + 1)
        else:
            for key, child in _items(value):
                yield from self.tensors(child, (*keys, name) if name else keys, key, depth + 1)
        if self._found > found_before:
            del self._seen[id(value)]


def _is_module(value: Any) -> bool:
    return isinstance(value, Inert) and isinstance(value.state, dict) and "_modules" in value.state


def _items(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, Inert):
        if value.origin == "collections.OrderedDict" and value.arguments:
            return _items(dict(value.arguments[0]))  # As Python 2 wrote it.
        return _items(value.entries or value.state or value.arguments)
    if isinstance(value, dict):
        return [(str(key), child) for key, child in value.items()]
    return _items(dict(enumerate(value))) if isinstance(value, (list, tuple)) else []


def _tensor(call: Inert, name: str) -> StoredTensor | None:
    """The tensor that one of torch's `_rebuild_*` functions would have made."""
    module, _, function = call.origin.rpartition(".")
    if not module.startswith("torch") or not function.startswith("_rebuild"):
        return None
    arguments = call.arguments
    if function.startswith("_rebuild_parameter"):
        return _tensor(arguments[0], name)
    if function.startswith("_rebuild_from_type"):
        return _tensor(arguments[0](*arguments[2]), name)
    if function == "_rebuild_meta_tensor_no_storage":
        reason = "on the meta device, with no values"
        return StoredTensor(name, tuple(arguments[1]), _dtype(arguments[0]), None, reason)
    if not isinstance(arguments[0], Storage):
        return StoredTensor(name, (), "?", None, "sparse, sharded or a tensor subclass")
    dtype = _dtype(arguments[6]) if function == "_rebuild_tensor_v3" else arguments[0].dtype
    return _view(name, dtype, arguments[0], arguments[1], tuple(arguments[2]), tuple(arguments[3]))


def _dtype(named: type[Inert]) -> str:
    return label_of(named.origin.rpartition(".")[2])


def _view(
    name: str,
    dtype: str,
    storage: Storage,
    offset: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
) -> StoredTensor:
    tensor = StoredTensor(name, shape, dtype, None, storage=(id(storage), offset, shape))
    if dtype not in FLOAT_TYPES:
        return tensor
    width = FLOAT_TYPES[dtype].width
    axes = list(zip(shape, strides, strict=True))
    span = 1 + sum((size - 1) * stride for size, stride in axes) if tensor.size else 0
    outside = min((offset, *strides)) < 0 or (span and (offset + span) * width > storage.byte_count)
    if outside or storage.place is None:
        raise damaged(f"`{name}` lies outside its storage")
    place = storage.place.at(offset * width)
    contiguous = all(
        size == 1 or stride == math.prod(shape[axis + 1 :])
        for axis, (size, stride) in enumerate(axes)
    )
    if contiguous:
        tensor.chunks = place.floats(dtype, tensor.size)
    else:
        flat = StoredTensor(name, (span,), dtype, place.floats(dtype, span))
        tensor.chunks = chunks_of(partial(_strided, flat, shape, strides))
    return tensor


def _strided(flat: StoredTensor, shape: tuple[int, ...], strides: tuple[int, ...]) -> Array:
    values = flat.whole()
    return np.ndarray(shape, values.dtype, values, strides=[s * values.itemsize for s in strides])
