"""Reading values from a stretch of a file.

Files are read, never mapped: a mapped file that shrinks kills the process.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from initlint.checkpoints.buffers import borrowed
from initlint.checkpoints.dtypes import FLOAT_TYPES
from initlint.checkpoints.stored import Array, Chunks, truncated


class Place(NamedTuple):
    """Where bytes start in a file or a zip member."""

    open: Callable[[], Any]
    offset: int = 0

    def at(self, offset: int) -> Place:
        return Place(self.open, self.offset + offset)

    def read(self, dtype: Any, count: int, step: int) -> Iterator[Array]:
        """`count` items, `step` at a time, through one buffer."""
        with self.open() as stream, borrowed(min(step, count), dtype) as buffer:
            stream.seek(self.offset)
            for start in range(0, count, step):
                part = buffer[: count - start]
                if stream.readinto(part.view(np.uint8)) != part.nbytes:
                    raise truncated("it ended while its values were being read")
                yield part

    def floats(self, dtype: str, count: int) -> Chunks | None:
        return partial(self._floats, dtype, count) if dtype in FLOAT_TYPES else None

    def _floats(self, dtype: str, count: int, step: int) -> Iterator[Array]:
        kind = FLOAT_TYPES[dtype]
        with borrowed(min(step, count) if kind.widen else 0, np.float32) as spare:
            for raw in self.read(kind.raw, count, step):
                yield kind.decode(raw, spare)


def start_of(path: Path) -> Place:
    return Place(partial(open, path, "rb"))
