"""Quantised weights: FP8 gets its scales applied, and packed codes are set aside."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from initlint.checkpoints.stored import Array, Chunks, StoredCheckpoint, StoredTensor
from initlint.frameworks import tensor_names as names

PACKED = "quantised or packed"


def resolve(checkpoint: StoredCheckpoint) -> None:
    by_name = {tensor.name: tensor for tensor in checkpoint.tensors}
    for tensor in checkpoint.tensors:
        # bitsandbytes may label its codes with a float dtype.
        if f"{tensor.name}.absmax" in by_name:
            tensor.chunks, tensor.skipped = None, PACKED
        elif tensor.dtype.startswith("F8") and tensor.chunks and tensor.size:
            _apply_scale(tensor, by_name, checkpoint.config)
        elif tensor.chunks is None and tensor.skipped is None:
            leaf = tensor.name.rpartition(".")[2]
            named = any(word in leaf for word in names.PACKED_LEAVES)
            packed = len(tensor.shape) > 1 and (
                named or tensor.dtype.startswith(names.PACKED_DTYPES)
            )
            tensor.skipped = PACKED if packed else names.NOT_FLOATING


def _apply_scale(
    tensor: StoredTensor, by_name: Mapping[str, StoredTensor], config: Mapping[str, Any]
) -> None:
    module = tensor.name.removesuffix("weight")
    spellings = (form.format(name=tensor.name, module=module) for form in names.FP8_SCALES)
    scale = next((by_name[name] for name in spellings if name in by_name), None)
    if scale is None or len(tensor.shape) < 2:
        return
    scale.role = "buffer"
    grid = (*scale.shape, *[1] * len(tensor.shape))[: len(tensor.shape)]
    if scale.chunks is None or not scale.size or np.prod(grid) != scale.size:
        tensor.chunks, tensor.skipped = None, "quantised with scales of an unknown layout"
        return
    assert tensor.chunks is not None
    blocks = [_block(*sizes, config) for sizes in zip(tensor.shape, grid, strict=True)]
    tensor.chunks = partial(_scaled, tensor.chunks, tensor.shape, scale, grid, blocks)


def _block(length: int, cells: int, config: Mapping[str, Any]) -> int:
    """How many values along an axis share a scale. The last block may be short."""
    settings = config.get("quantization_config")
    declared = settings.get("weight_block_size") if isinstance(settings, dict) else None
    sizes = [*(declared if isinstance(declared, list) else ()), names.FP8_BLOCK]
    fitting = (s for s in sizes if isinstance(s, int) and s > 0 and -(-length // s) == cells)
    return next(fitting, -(-length // cells))


def _scaled(
    codes: Chunks,
    shape: tuple[int, ...],
    scale: StoredTensor,
    grid: tuple[int, ...],
    blocks: list[int],
    step: int,
) -> Iterator[Array]:
    scales, width, done = scale.whole().reshape(grid), shape[-1], 0
    for values in codes(step):
        first, skip = divmod(done, width)
        done += values.size
        rows = np.unravel_index(np.arange(first, -(-done // width)), shape[:-1])
        cells = scales[tuple(row // block for row, block in zip(rows, blocks, strict=False))]
        factors = cells.repeat(blocks[-1], axis=1)[:, :width].reshape(-1)
        yield values * factors[skip : skip + values.size]
