"""Chunk-sized buffers, reused: faulting in fresh pages would cost more than the arithmetic."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from initlint.checkpoints.stored import Array
from initlint.thresholds import inputs as limits

POOLED_BYTES = limits.CHUNK_VALUES * np.dtype(np.float64).itemsize
CACHE_LINE = 64
_free: list[Array] = []


@contextmanager
def borrowed(count: int, dtype: Any) -> Iterator[Array]:
    size = count * np.dtype(dtype).itemsize
    if count < limits.MIN_POOLED_VALUES or size > POOLED_BYTES:
        yield np.empty(count, dtype)
        return
    try:
        buffer = _free.pop()
    except IndexError:
        buffer = np.empty(POOLED_BYTES + CACHE_LINE, np.uint8)
        buffer = buffer[-buffer.__array_interface__["data"][0] % CACHE_LINE :]
    try:
        yield buffer[:size].view(dtype)
    finally:
        _free.append(buffer)
