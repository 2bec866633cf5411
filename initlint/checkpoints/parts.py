"""Finding the model's weights among optimiser state, averages and the rest of a training file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from initlint.checkpoints.stored import StoredCheckpoint, StoredTensor
from initlint.findings import InitlintError, unknown_name
from initlint.frameworks import tensor_names as names

Keys = tuple[str, ...]
FLAT_OPTIMISER = re.compile(names.FLAT_OPTIMISER)
MOST_NAMED = 8


def model_part(tensors: Sequence[StoredTensor], key: str | None) -> StoredCheckpoint:
    """The tensors under `key`, or else all that are not training state."""
    if not tensors:
        raise InitlintError("it holds no tensors. Save `model.state_dict()`.")
    chosen = _model_tensors(tensors) if key is None else _under(key, tensors)
    left = sorted({_root(tensor) for tensor in tensors} - {_root(tensor) for tensor in chosen})
    listed = f"{', '.join(left[:MOST_NAMED])}. --key picks"
    if not chosen:
        raise InitlintError(f"it holds no weights, only training state: {listed} a part anyway.")
    # Keys that all share, such as "state_dict", are no part of the names.
    columns = zip(*{tensor.keys for tensor in chosen}, strict=False)
    shared = [*(len(set(column)) == 1 for column in columns), False].index(False)
    for tensor in chosen:
        if tensor.keys[shared:]:
            tensor.name = ".".join((*tensor.keys[shared:], tensor.name))
    remarks = [f"Left out: {listed} another part."] if any(left) and key is None else []
    return StoredCheckpoint(chosen, remarks=remarks)


def _address(tensor: StoredTensor) -> str:
    return ".".join((*tensor.keys, tensor.name)).replace("/", ".")


def _root(tensor: StoredTensor) -> str:
    return (tensor.keys or tensor.name.replace("/", ".").split(".", 1))[0]


def _under(key: str, tensors: Sequence[StoredTensor]) -> list[StoredTensor]:
    start = f"{key.replace('/', '.')}."
    if chosen := [tensor for tensor in tensors if _address(tensor).startswith(start)]:
        return chosen
    known = {".".join(_address(t).split(".")[:depth]) for t in tensors for depth in (1, 2)}
    raise unknown_name("key", key, sorted(known))


def _model_tensors(tensors: Sequence[StoredTensor]) -> list[StoredTensor]:
    parts: dict[Keys, list[StoredTensor]] = defaultdict(list)
    for tensor in tensors:
        if not FLAT_OPTIMISER.match(tensor.name):
            parts[tensor.keys].append(tensor)
    possible = [keys for keys in parts if not _has(keys, names.TRAINING_STATE)]
    possible = [keys for keys in possible if not _has(keys, names.AVERAGES)] or possible
    # Loose tensors beside a state dict are metrics, such as a best loss of infinity.
    roots = {keys[:1] for keys in possible if _holds_weights(parts[keys])}
    return [tensor for keys in possible if keys[:1] in roots or not roots for tensor in parts[keys]]


def _has(keys: Keys, pattern: str) -> bool:
    return any(re.search(pattern, key.lower()) for key in keys)


def _holds_weights(tensors: list[StoredTensor]) -> bool:
    return any(len(t.shape) > 1 or t.name.endswith(("weight", "bias")) for t in tensors)
