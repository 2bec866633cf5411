"""GGUF, dequantised by the gguf package.

The header is walked here: `gguf.GGUFReader` maps the file and makes an array of every token,
which takes ten seconds and half a gigabyte for a large vocabulary.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from initlint.checkpoints.stored import (
    Array,
    StoredTensor,
    check_limit,
    truncated,
)
from initlint.checkpoints.streams import Place, start_of
from initlint.findings import InitlintError, require_extra
from initlint.thresholds import inputs as limits

SUFFIXES = (".gguf",)
# `struct` codes of the metadata types, by number; 8 is a string and 9 an array.
SCALARS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
STRING = 8


def recognises(path: Path, head: bytes) -> bool:
    return head.startswith(b"GGUF")


def read(path: Path) -> list[StoredTensor]:
    require_extra("gguf", "gguf", "reading GGUF")
    import gguf

    file_size = path.stat().st_size
    with path.open("rb") as file:
        header = _Header(file, file_size)
        _, version, tensor_count, key_count = header.numbers("IIQQ")
        if version not in (2, 3):
            raise InitlintError("it is not little-endian GGUF 2 or 3. Convert the model again.")
        check_limit("the number of tensors", tensor_count, limits.MAX_TENSORS)
        check_limit("the number of metadata keys", key_count, limits.MAX_TENSORS)
        metadata = {header.text(): header.value(*header.numbers("I")) for _ in range(key_count)}
        entries = [header.tensor() for _ in range(tensor_count)]
        alignment = metadata.get("general.alignment", gguf.GGUF_DEFAULT_ALIGNMENT)
        data = start_of(path).at(file.tell() + -file.tell() % alignment)
    tensors = []
    for name, shape, number, offset in entries:
        kind, size, place = gguf.GGMLQuantizationType(number), math.prod(shape), data.at(offset)
        block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        if place.offset + size // block_values * block_bytes > file_size:
            raise truncated(f"it ends before `{name}` does")
        tensor = StoredTensor(name, shape, kind.name, place.floats(kind.name, size))
        if block_values > 1 and _can_dequantise(kind) and shape[-1] % block_values == 0:
            tensor.chunks = partial(_dequantised, place, kind, size)
        elif block_values > 1:
            tensor.skipped = "quantised in a type that gguf cannot unpack"
        tensors.append(tensor)
    return tensors


@cache
def _can_dequantise(kind: Any) -> bool:
    import gguf

    try:
        gguf.dequantize(np.zeros(gguf.GGML_QUANT_SIZES[kind][1], np.uint8), kind)
    except NotImplementedError:
        return False
    return True


def _dequantised(place: Place, kind: Any, size: int, step: int) -> Iterator[Array]:
    import gguf

    values, width = gguf.GGML_QUANT_SIZES[kind]
    for raw in place.read(np.uint8, size // values * width, step // values * width):
        yield gguf.dequantize(raw, kind)


class _Header:
    def __init__(self, file: IO[bytes], file_size: int) -> None:
        self._file, self._file_size, self._used = file, file_size, 0

    def _take(self, count: int) -> bytes:
        self._used += count
        if self._used > self._file_size:
            raise truncated("it is shorter than its own header")
        check_limit("the header's size in bytes", self._used, limits.MAX_HEADER_BYTES)
        return self._file.read(count)

    def numbers(self, codes: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{codes}", self._take(struct.calcsize(f"<{codes}")))

    def text(self) -> str:
        return self._take(int.from_bytes(self._take(8), "little")).decode(errors="replace")

    def value(self, kind: int, depth: int = 0) -> Any:
        """A scalar or string. Arrays, which hold the vocabulary, are passed over."""
        if kind in SCALARS:
            return self.numbers(SCALARS[kind])[0]
        if kind == STRING:
            return self.text()
        check_limit("the depth of nesting", depth, limits.MAX_NESTING)
        item, count = self.numbers("IQ")
        if item in SCALARS:
            self._take(count * struct.calcsize(f"<{SCALARS[item]}"))
            return None
        check_limit("the length of a list in the header", count, limits.MAX_HEADER_ITEMS)
        for _ in range(count):
            self.value(item, depth + 1)
        return None

    def tensor(self) -> tuple[str, tuple[int, ...], int, int]:
        name, (axes,) = self.text(), self.numbers("I")
        check_limit("the number of axes", axes, limits.MAX_AXES)
        *sizes, kind, offset = self.numbers(f"{axes}QIQ")
        return name, tuple(reversed(sizes)), kind, offset
