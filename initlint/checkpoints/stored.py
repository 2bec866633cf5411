"""What a reader hands on: named tensors whose values can be streamed."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from initlint.findings import InitlintError
from initlint.thresholds import inputs as limits

Array = NDArray[Any]
# Given a step, yields the values in C order as flat F32 or F64 arrays of that length, the last
# one shorter. Each is valid until the next is asked for.
Chunks = Callable[[int], Iterator[Array]]

FETCH_AGAIN = "Download or save it again."


@dataclass(slots=True)
class StoredTensor:
    name: str
    shape: tuple[int, ...]
    # safetensors' spelling, such as F32 or BF16.
    dtype: str
    # None for values that are not weights in floating point.
    chunks: Chunks | None
    # Why the values are not audited, where the dtype alone does not say.
    skipped: str | None = None
    # What the format or a live module knows for certain; otherwise inferred from the name.
    role: str | None = None
    inputs_first: bool | None = None
    # Equal for tensors that share their memory.
    storage: Hashable | None = None
    # The keys that lead to its state dict, in a nested file.
    keys: tuple[str, ...] = ()
    # The network that it belongs to, in a pipeline of several.
    component: str = ""

    def __post_init__(self) -> None:
        if len(self.shape) > limits.MAX_AXES or any(
            type(size) is not int or not 0 <= size < 2**63 for size in self.shape
        ):
            raise damaged(f"`{self.name}` has an impossible shape")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def whole(self) -> Array:
        assert self.chunks is not None
        parts = [values.copy() for values in self.chunks(limits.CHUNK_VALUES)]
        return np.concatenate(parts).reshape(self.shape)


@dataclass
class StoredCheckpoint:
    tensors: list[StoredTensor]
    # The `config.json` beside the weights.
    config: Mapping[str, Any] = field(default_factory=dict)
    # An `adapter_config.json` lies beside the weights.
    is_adapter: bool = False
    # What the reader chose or left out, for the user to know.
    remarks: list[str] = field(default_factory=list)


def damaged(cause: str) -> InitlintError:
    return InitlintError(f"the file is damaged: {cause}. {FETCH_AGAIN}")


def truncated(detail: str) -> InitlintError:
    return InitlintError(f"the file is truncated: {detail}. {FETCH_AGAIN}")


def check_limit(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise InitlintError(
            f"{what} is {amount:,}, past the limit of {limit:,}. "
            "If the file is sound, save its weights alone as safetensors, in smaller parts."
        )


def check_expansion(expanded: int, on_disk: int) -> None:
    allowed = max(limits.ALWAYS_EXPANDABLE_BYTES, limits.MAX_EXPANSION * on_disk)
    check_limit("the decompressed size in bytes", expanded, allowed)


def chunks_of(load: Callable[[], Array]) -> Chunks:
    """For values that can only be had whole, such as a transposed view's."""

    def chunks(step: int) -> Iterator[Array]:
        values = load()
        kind = np.float64 if values.dtype == np.float64 else np.float32
        flat = values.reshape(-1)
        for start in range(0, values.size, step):
            yield flat[start : start + step].astype(kind, copy=False)

    return chunks
