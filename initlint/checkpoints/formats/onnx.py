"""ONNX: the node that takes a weight gives its layout and, if the exporter lost it, its name."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from initlint.checkpoints.dtypes import FLOAT_TYPES, label_of
from initlint.checkpoints.sidecars import neighbour
from initlint.checkpoints.stored import (
    StoredTensor,
    chunks_of,
    damaged,
    truncated,
)
from initlint.checkpoints.streams import start_of
from initlint.findings import require_extra

SUFFIXES = (".onnx",)
# The role and usual name of each input that can be a parameter, by operator and position.
OPERANDS = {
    ("MatMul", 1): ("linear", "weight"),
    ("Gemm", 1): ("linear", "weight"),
    ("Gemm", 2): ("bias", "bias"),
    ("Conv", 1): ("convolution", "weight"),
    ("Conv", 2): ("bias", "bias"),
    ("ConvTranspose", 1): ("convolution", "weight"),
    ("ConvTranspose", 2): ("bias", "bias"),
    **{(cell, 1): ("recurrent", "weight_ih") for cell in ("LSTM", "GRU", "RNN")},
    **{(cell, 2): ("recurrent", "weight_hh") for cell in ("LSTM", "GRU", "RNN")},
    **{(cell, 3): ("bias", "bias") for cell in ("LSTM", "GRU", "RNN")},
    ("BatchNormalization", 1): ("gain", "weight"),
    ("BatchNormalization", 2): ("bias", "bias"),
    ("BatchNormalization", 4): ("variance", "running_var"),
    ("LayerNormalization", 1): ("gain", "weight"),
    ("LayerNormalization", 2): ("bias", "bias"),
}
PARAMETER_ENDINGS = ("weight", "bias", "running_var")


def recognises(path: Path, head: bytes) -> bool:
    # Protobuf has no magic number; a model starts with field 1, its small IR version.
    return path.suffix == ".onnx" or (head[0] == 8 and head[2:3] in (b"\x12", b":"))


def read(path: Path) -> list[StoredTensor]:
    require_extra("onnx", "onnx", "reading ONNX")
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]

    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise truncated("it does not parse as an ONNX model") from error
    graphs = list(_graphs(model.graph))
    nodes = [node for graph in graphs for node in graph.node]
    takers: dict[str, tuple[Any, int]] = {}
    for node in nodes:
        for position, name in enumerate(node.input):
            if name not in takers or (node.op_type, position) in OPERANDS:
                takers[name] = node, position
    protos = {proto.name: proto for graph in graphs for proto in graph.initializer}
    for node in nodes:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            taker, position = takers.get(node.output[0], (node, 0))
            if (taker.op_type, position) in OPERANDS:
                protos[node.output[0]] = node.attribute[0].t
    tensors, taken = [], set(protos)
    for name, proto in protos.items():
        tensor = _tensor(path, name, proto)
        if name in takers:
            _learn_from(tensor, *takers[name], taken)
        tensors.append(tensor)
    return tensors


def _graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _tensor(path: Path, name: str, proto: Any) -> StoredTensor:
    from onnx import helper, numpy_helper

    shape = tuple(proto.dims)
    dtype = label_of(helper.tensor_dtype_to_np_dtype(proto.data_type).name)
    tensor = StoredTensor(str(name), shape, dtype, None)
    if dtype not in FLOAT_TYPES:
        return tensor
    if proto.data_location != proto.EXTERNAL:
        tensor.chunks = chunks_of(partial(numpy_helper.to_array, proto))
        return tensor
    where = {entry.key: entry.value for entry in proto.external_data}
    file, offset = neighbour(path, where["location"]), int(where.get("offset", 0))
    if offset < 0:
        raise damaged(f"`{name}` has a negative offset")
    if offset + math.prod(shape) * FLOAT_TYPES[dtype].width > file.stat().st_size:
        raise truncated(f"{file.name} ends before `{name}` does")
    tensor.chunks = start_of(file).at(offset).floats(dtype, tensor.size)
    return tensor


def _learn_from(tensor: StoredTensor, node: Any, position: int, taken: set[str]) -> None:
    role, leaf = OPERANDS.get((node.op_type, position), (None, ""))
    if role is None:
        if node.op_type == "DequantizeLinear":
            tensor.chunks, tensor.skipped = None, "quantised"
        elif node.op_type not in ("Gather", "Transpose") and not tensor.name.endswith(
            PARAMETER_ENDINGS
        ):
            # A constant that the exporter folded, such as a mask or a table of angles.
            tensor.role = "buffer"
        return
    if role == "linear":
        transposed = any(field.name == "transB" and field.i for field in node.attribute)
        tensor.inputs_first = not transposed
    tensor.role = role
    # torch names a node /blocks/blocks.0/fc/MatMul, repeating a container's name.
    scopes = pairwise(str(node.name).strip("/").split("/"))
    module = ".".join(scope for scope, inner in scopes if not inner.startswith(f"{scope}."))
    if module and not tensor.name.endswith(PARAMETER_ENDINGS) and f"{module}.{leaf}" not in taken:
        tensor.name = f"{module}.{leaf}"
        taken.add(tensor.name)
