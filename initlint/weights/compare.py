"""`--against`: how far each tensor has moved from the checkpoint that training started from."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from initlint.checkpoints.dtypes import FLOAT_TYPES
from initlint.checkpoints.stored import Array, StoredCheckpoint, StoredTensor, chunks_of
from initlint.findings import InitlintError
from initlint.frameworks import tensor_names as known
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint, lay_out
from initlint.weights.layout import Layout
from initlint.weights.measure import Pass, Progress
from initlint.weights.names import Name
from initlint.weights.statistics import QUANTISED_EPSILON, step_for
from initlint.weights.tensor import Tensor

# F16's smallest step, which bounds its rounding near zero.
F16_STEP = 2.0**-24


class Change(NamedTuple):
    # "moved", "unmoved", "new" or "reshaped".
    status: str
    # ‖after − before‖ / ‖before‖.
    relative: float = math.nan
    correlation: float = math.nan
    shape_before: tuple[int, ...] | None = None


def compare(
    after: Checkpoint, before: StoredCheckpoint, path: str, progress: Progress | None = None
) -> None:
    """Give each tensor of `after` its change, reading both checkpoints side by side."""
    stored, names, layouts = lay_out(before)
    keys = [_key(tensor.parsed) for tensor in after.tensors]
    keys_before = [_key(name) for name in names]
    prefix, prefix_before = _wrappers(keys, keys_before)
    earlier = {key: index for index, key in enumerate(keys_before)}
    pairs: list[tuple[Tensor, StoredTensor]] = []
    for tensor, key in zip(after.tensors, keys, strict=True):
        index = earlier.pop(prefix_before + key.removeprefix(prefix), None)
        index = earlier.pop(key, None) if index is None else index
        if index is None:
            tensor.change = Change("new")
        elif (old := _in_layout_of(tensor, stored[index], layouts[index])) is None:
            tensor.change = Change("reshaped", shape_before=stored[index].shape)
        elif tensor.measured is not None and old.chunks is not None:
            pairs.append((tensor, old))
    if not pairs:
        raise InitlintError(
            f"it has no tensor of the same name and shape as one in {path}, so there is nothing "
            "to compare. Give --against the checkpoint that training started from."
        )
    reading = Pass([old for _, old in pairs], progress)
    changes = reading.run(lambda index: _change(reading, *pairs[index]))
    for (tensor, _), change in zip(pairs, changes, strict=True):
        tensor.change = change
    after.before, after.missing = path, [stored[index].name for index in earlier.values()]


def _key(name: Name) -> str:
    """The name without what frameworks and wrappers add or spell differently."""
    parts = [part for part in name.parts[:-1] if part not in known.WRAPPER_PARTS]
    return ".".join((*parts, known.SAME_LEAVES.get(name.leaf, name.leaf)))


def _wrappers(keys: list[str], keys_before: list[str]) -> tuple[str, str]:
    """The pair of prefixes under which the most names agree."""
    tails: dict[str, list[str]] = {}
    for key in keys_before:
        for prefix, tail in _splits(key):
            tails.setdefault(tail, []).append(prefix)
    votes = Counter(
        (prefix, other)
        for key in keys
        for prefix, tail in _splits(key)
        for other in tails.get(tail, ())[: limits.MOST_WRAPPERS]
    )
    return max(votes, key=lambda pair: (votes[pair], -len("".join(pair))), default=("", ""))


def _splits(key: str) -> Iterable[tuple[str, str]]:
    """Each way to take wrappers off the front while keeping a layer and its leaf."""
    parts = key.split(".")
    for depth in range(min(limits.MOST_WRAPPERS, max(len(parts) - 2, 0)) + 1):
        yield "".join(f"{part}." for part in parts[:depth]), ".".join(parts[depth:])
        if parts[depth].isdigit():
            break


def _in_layout_of(tensor: Tensor, old: StoredTensor, layout: Layout | None) -> StoredTensor | None:
    """`old` with its axes in the order of `tensor`'s, or None if no order gives that shape."""
    shape, axes = tensor.stored.shape, list(range(len(old.shape)))
    if layout and tensor.layout and layout.inputs_first != tensor.layout.inputs_first:
        if layout.kind != "convolution":
            axes[-2:] = axes[:-3:-1]
        else:
            axes = [*axes[:-3:-1], *axes[:-2]] if layout.inputs_first else [*axes[2:], 1, 0]
        if tuple(old.shape[axis] for axis in axes) == shape:
            turned = old.chunks and chunks_of(lambda: old.whole().transpose(axes))
            return replace(old, shape=shape, chunks=turned)
    same = [size for size in old.shape if size != 1] == [size for size in shape if size != 1]
    return old if same else None


def _change(reading: Pass, tensor: Tensor, old: StoredTensor) -> Change:
    # A cast on saving is no movement: allow half a step of the coarser type, once dtypes differ.
    dtypes = {tensor.stored.dtype, old.dtype}
    steps = [FLOAT_TYPES[d].epsilon if d in FLOAT_TYPES else QUANTISED_EPSILON for d in dtypes]
    epsilon = max(steps) if len(dtypes) > 1 else 0.0
    floor = F16_STEP if "F16" in dtypes else 0.0
    if epsilon >= QUANTISED_EPSILON:
        # Codes are spaced by their block's largest value, not by their own.
        floor = epsilon * tensor.stats.peak
    step, moved, sums = step_for(tensor.layout), False, np.zeros(6)
    assert tensor.stored.chunks is not None
    with np.errstate(all="ignore"):
        for was, now in zip(reading.chunks(old, step), tensor.stored.chunks(step), strict=True):
            delta = now - was
            moved = moved or _exceeds_rounding(delta, was, epsilon, floor)
            sums += (was.sum(), now.sum(), was @ was, now @ now, was @ now, delta @ delta)
        sum_was, sum_now, was_was, now_now, was_now, delta_delta = sums / tensor.stored.size
        spreads = np.sqrt((was_was - sum_was**2) * (now_now - sum_now**2))
        correlation = np.clip((was_now - sum_was * sum_now) / spreads, -1, 1)
        relative = np.sqrt(delta_delta / was_was) if delta_delta else 0.0
        defined = spreads > limits.COLLAPSED_SPREAD * np.sqrt(was_was * now_now)
    status = "moved" if moved else "unmoved"
    return Change(status, float(relative), float(correlation) if defined else math.nan)


def _exceeds_rounding(delta: Array, was: Array, epsilon: float, floor: float) -> bool:
    if not epsilon:
        return bool(delta.any())
    return not (np.abs(delta) <= np.abs(was) * (epsilon / 2) + floor).all()
