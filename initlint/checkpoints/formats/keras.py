"""Keras: `.weights.h5`, the same inside a `.keras` archive, and the older `.h5`."""

from __future__ import annotations

import math
import re
from pathlib import Path

from initlint.checkpoints import zips
from initlint.checkpoints.hdf5 import Dataset, datasets_in
from initlint.checkpoints.stored import StoredTensor
from initlint.findings import require_extra

SUFFIXES = (".keras", ".h5", ".hdf5")
MAGIC = b"\x89HDF\r\n\x1a\n"
MEMBER = "model.weights.h5"
TRAINING_STATE = re.compile(r"\w*optimizer\w*|_?(compile_)?metrics|\w*seed_generator\w*")
# Keras 3 numbers a layer's variables. Their names, by a word in the layer's class.
VARIABLES = {
    "embedding": ("embeddings",),
    "cell": ("kernel", "recurrent_kernel", "bias"),
    "separable": ("depthwise_kernel", "pointwise_kernel", "bias"),
    "depthwise": ("depthwise_kernel", "bias"),
    "transpose": ("transposed_kernel", "bias"),
    "dense": ("kernel", "bias"),
    "conv": ("kernel", "bias"),
    "_norm": ("gamma", "beta"),
}
CONTAINERS = ("layers", "model_weights", "_layer_checkpoint_dependencies")


def recognises(path: Path, head: bytes) -> bool:
    return head.startswith(MAGIC) or MEMBER in zips.members_of(path, head)


def read(path: Path) -> list[StoredTensor]:
    require_extra("h5py", "keras", "reading Keras weights")
    with path.open("rb") as file:
        bare = file.read(len(MAGIC)) == MAGIC
    tensors: dict[str, StoredTensor] = {}
    for dataset in datasets_in(path, "" if bare else MEMBER):
        if not any(map(TRAINING_STATE.fullmatch, dataset.path[:-1])):
            name = _name(dataset)
            name = ".".join(dataset.path) if name in tensors else name
            chunks = dataset.place.floats(dataset.dtype, math.prod(dataset.shape))
            tensors[name] = StoredTensor(name, dataset.shape, dataset.dtype, chunks)
    return list(tensors.values())


def _name(dataset: Dataset) -> str:
    *groups, leaf = dataset.path
    if groups[-1:] != ["vars"] or not leaf.isdigit():
        # The older layout repeats each layer's name: dense/dense/kernel:0.
        kept = [group for group in dict.fromkeys(groups) if group not in CONTAINERS]
        return ".".join((*kept, leaf.removesuffix(":0")))
    named = zip(groups[:-1], dataset.labels, strict=False)
    layers = [label for group, label in named if group not in CONTAINERS]
    known = _variables("".join(groups[-2:-1]), dataset.siblings)
    return ".".join((*layers, known[int(leaf)] if int(leaf) < len(known) else f"variable_{leaf}"))


def _variables(layer_class: str, count: int) -> tuple[str, ...]:
    known = next((names for word, names in VARIABLES.items() if word in layer_class), ())
    # With one of them missing, the file does not say whether scale or centre was turned off.
    if "batch_norm" in layer_class:
        return (
            *(known if count == 4 else ["affine"] * (count - 2)),
            "moving_mean",
            "moving_variance",
        )
    return () if "_norm" in layer_class and "rms" not in layer_class and count == 1 else known
