"""safetensors: the library validates the header, and the values are read by offset."""

from __future__ import annotations

import math
import re
from functools import cache
from pathlib import Path

from safetensors import SafetensorError, safe_open

from initlint.checkpoints.stored import (
    StoredTensor,
    check_limit,
    damaged,
    truncated,
)
from initlint.checkpoints.streams import start_of
from initlint.thresholds import inputs as limits

SUFFIXES = (".safetensors", ".sft")
LENGTH_BYTES = 8


def recognises(path: Path, head: bytes) -> bool:
    # The header's length never needs its top bytes, whereas other formats have flags there.
    return head[5:9] == b"\0\0\0{" and not head.startswith(b"GGUF")


def read(path: Path) -> list[StoredTensor]:
    start = start_of(path)
    header_bytes = int(next(start.read("<u8", 1, 1))[0])
    check_limit("the header's size in bytes", header_bytes, limits.MAX_HEADER_BYTES)
    offset = LENGTH_BYTES + header_bytes
    if offset > path.stat().st_size:
        raise truncated("it is shorter than its own header")
    tensors = []
    try:
        with safe_open(path, framework="np") as file:
            names = file.offset_keys()
            check_limit("the number of tensors", len(names), limits.MAX_TENSORS)
            for name in names:
                entry = file.get_slice(name)
                shape, dtype = tuple(entry.get_shape()), entry.get_dtype()
                size = math.prod(shape)
                tensors.append(
                    StoredTensor(name, shape, dtype, start.at(offset).floats(dtype, size))
                )
                offset += size * _bits(dtype) // 8
    except SafetensorError as error:
        if "not fully covered" in str(error):
            raise truncated("its size is not what its header says") from error
        raise damaged(str(error)[:200]) from error
    return tensors


@cache
def _bits(dtype: str) -> int:
    """Every dtype but BOOL has its width as the first number in its name."""
    number = re.search(r"\d+", dtype)
    return int(number[0]) if number else 8
