"""Keras: `.weights.h5`, the same inside a `.keras` archive, and the older `.h5`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from initlint.checkpoints import zips
from initlint.checkpoints.dtypes import FLOAT_TYPES, label_of
from initlint.checkpoints.stored import (
    Array,
    StoredTensor,
    check_expansion,
    check_limit,
    truncated,
)
from initlint.checkpoints.streams import Place, start_of
from initlint.findings import InitlintError, require_extra
from initlint.thresholds import inputs as limits

SUFFIXES = (".keras", ".h5", ".hdf5")
MAGIC = b"\x89HDF\r\n\x1a\n"
MEMBER = "model.weights.h5"
TRAINING_STATE = re.compile(r"(^|/)(\w*optimizer\w*|_?(compile_)?metrics|\w*seed_generator\w*)/")
# Keras 3 numbers a layer's variables. Their names, by a word in the layer's class.
VARIABLES = {
    "embedding": ("embeddings",),
    "cell": ("kernel", "recurrent_kernel", "bias"),
    "separable": ("depthwise_kernel", "pointwise_kernel", "bias"),
    "dense": ("kernel", "bias"),
    "conv": ("kernel", "bias"),
    "_norm": ("gamma", "beta"),
}
CONTAINERS = ("layers", "vars", "model_weights", "_layer_checkpoint_dependencies")


def recognises(path: Path, head: bytes) -> bool:
    return head.startswith(MAGIC) or MEMBER in zips.members_of(path, head)


def read(path: Path) -> list[StoredTensor]:
    require_extra("h5py", "keras", "reading Keras weights")
    import h5py

    if h5py.is_hdf5(path):
        start, source = start_of(path), path
    else:
        archive = zips.Archive(path)
        start, source = archive.place(MEMBER), archive.open(MEMBER)  # type: ignore[assignment]
    try:
        file = h5py.File(source, "r", locking=False)
    except OSError as error:
        if "truncated" in str(error):
            raise truncated("it is shorter than its header says") from error
        raise
    datasets = []

    # Unlike indexing, `visititems` follows no link out of the file.
    def visit(name: str, item: Any) -> None:
        check_limit("the depth of nesting", name.count("/"), limits.MAX_NESTING)
        if isinstance(item, h5py.Dataset) and not TRAINING_STATE.search(name):
            datasets.append(item)
            check_limit("the number of tensors", len(datasets), limits.MAX_TENSORS)

    file.visititems(visit)
    check_expansion(sum(dataset.nbytes for dataset in datasets), path.stat().st_size)
    tensors: dict[str, StoredTensor] = {}
    for dataset in datasets:
        name = _name(dataset)
        name = dataset.name.strip("/") if name in tensors else name
        tensors[name] = _tensor(name, dataset, start)
    return list(tensors.values())


def _name(dataset: Any) -> str:
    *groups, leaf = dataset.name.strip("/").split("/")
    if groups[-1:] != ["vars"] or len(groups) < 2:
        # The older layout repeats each layer's name: dense/dense/kernel:0.
        kept = [group for group in dict.fromkeys(groups) if group not in CONTAINERS]
        return ".".join((*kept, leaf.removesuffix(":0")))
    parts, group = [], dataset.file
    for name in groups[:-1]:
        group = group[name]
        if name not in CONTAINERS:
            parts.append(str(group["vars"].attrs.get("name", name)) if "vars" in group else name)
    return ".".join((*parts, _variable(groups[-2], int(leaf), dataset)))


def _variable(layer_class: str, index: int, dataset: Any) -> str:
    known = next((names for word, names in VARIABLES.items() if word in layer_class), ())
    count = len(dataset.parent)
    if "batch_norm" in layer_class:
        # With three variables, the file does not say whether scale or centre was turned off.
        known = (
            *(known if count == 4 else ["affine"] * (count - 2)),
            "moving_mean",
            "moving_variance",
        )
    elif "_norm" in layer_class and "rms" not in layer_class and count == 1:
        known = ()
    elif "depthwise" in layer_class:
        known = ("depthwise_kernel", "bias")
    return known[index] if index < len(known) else f"variable_{index}"


def _tensor(name: str, dataset: Any, start: Place) -> StoredTensor:
    if dataset.external or dataset.is_virtual:
        raise InitlintError(f"`{name}` names data outside the file. Save the model with Keras.")
    dtype = label_of(dataset.dtype.name)
    tensor = StoredTensor(name, dataset.shape or (), dtype, None)
    offset = dataset.id.get_offset()
    if offset is not None and dataset.dtype.isnative:
        tensor.chunks = start.at(offset).floats(dtype, tensor.size)
    elif dtype in FLOAT_TYPES:
        tensor.chunks = partial(_through_hdf5, dataset, dtype, dataset.file)
    return tensor


def _through_hdf5(dataset: Any, dtype: str, _keep_open: Any, step: int) -> Iterator[Array]:
    """For compressed datasets, whose bytes do not lie in order in the file."""
    kind, row = FLOAT_TYPES[dtype], math.prod(dataset.shape[1:])
    for start in range(0, dataset.size, step):
        first, skip = divmod(start, row)
        rows = dataset[first : -(-(start + step) // row)] if dataset.shape else dataset[...]
        flat = np.asarray(rows, rows.dtype.newbyteorder("=")).reshape(-1)[skip : skip + step]
        yield kind.decode(flat.view(kind.raw))
