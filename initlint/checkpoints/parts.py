"""Finding the model's weights among optimiser state, averages and the rest of a training file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from initlint.checkpoints.stored import StoredCheckpoint, StoredTensor
from initlint.findings import InitlintError, unknown_name
from initlint.frameworks import tensor_names as names

KeyPath = tuple[str, ...]


def model_part(found: Sequence[tuple[KeyPath, StoredTensor]], key: str | None) -> StoredCheckpoint:
    """The tensors under `key`, or else under every key that is not training state."""
    parts: dict[KeyPath, list[StoredTensor]] = defaultdict(list)
    for path, tensor in found:
        parts[path].append(tensor)
    if key is not None:
        chosen = [path for path in parts if f"{'.'.join(path)}.".startswith(f"{key}.")]
        if not chosen:
            keys = {".".join(path[:depth]) for path in parts for depth in (1, 2)} - {""}
            if not keys:
                raise InitlintError("it is one flat set of tensors, so leave out --key.")
            raise unknown_name("key", key, sorted(keys))
    else:
        chosen = [path for path in parts if not _has(path, names.TRAINING_STATE)]
        # Loose tensors beside a state dict are metrics, such as a best loss of infinity.
        chosen = [path for path in chosen if _holds_weights(parts[path])] or chosen
        chosen = [path for path in chosen if not _has(path, names.AVERAGES)] or chosen
        roots = {path[:1] for path in chosen}
        chosen = [
            path
            for path in parts
            if path in chosen
            or (path and path[:1] in roots and not _has(path, names.TRAINING_STATE))
        ]
    shared = _shared_depth(chosen)
    checkpoint = StoredCheckpoint([])
    for path in chosen:
        for tensor in parts[path]:
            tensor.name = ".".join((*path[shared:], tensor.name))
            checkpoint.tensors.append(tensor)
    left = sorted({path[0] for path in parts if path} - {path[0] for path in chosen if path})
    if left:
        checkpoint.remarks.append(f"Left out: {', '.join(left[:8])}. --key picks another part.")
    return checkpoint


def _has(path: KeyPath, pattern: str) -> bool:
    return any(re.search(pattern, key.lower()) for key in path)


def _holds_weights(tensors: list[StoredTensor]) -> bool:
    return any(len(t.shape) > 1 or t.name.endswith(("weight", "bias")) for t in tensors)


def _shared_depth(paths: list[KeyPath]) -> int:
    depth = 0
    for keys in zip(*paths, strict=False):
        if len(set(keys)) > 1:
            break
        depth += 1
    return depth
