"""Which axes of a weight are its inputs and outputs, from names and shapes alone."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from initlint.checkpoints.stored import StoredTensor
from initlint.frameworks import tensor_names as known
from initlint.theory.fans import Fans, fans_of
from initlint.thresholds import weights as limits
from initlint.weights.names import Name

Shape = tuple[int, ...]
FUSED_PARTS = (3, 2, 4)


class Layout(NamedTuple):
    kind: str
    fans: Fans
    # The widths that it takes and gives: features, or channels.
    inputs: int
    outputs: int
    # The tensor is measured as a matrix with this many columns.
    columns: int
    # Its rows are inputs, as in Keras, rather than outputs, as in PyTorch.
    inputs_first: bool = False
    # Kernel positions for each input channel.
    taps: int = 1
    # Other fans that its author may have drawn it with.
    other_fans: tuple[Fans, ...] = ()


class Neighbours(NamedTuple):
    # The shape of each tensor, by layer and leaf.
    shapes: Mapping[tuple[str, str], Shape]
    hidden_size: object
    has_conv1d: bool
    # Bare matrices such as W1 and W2 chain as (in, out), for `x @ W`.
    bare_inputs_first: bool

    def bias_of(self, name: Name) -> Shape | None:
        found = (self.shapes.get((name.layer, leaf)) for leaf in name.bias_leaves)
        return next((shape for shape in found if shape is not None), None)


def neighbours_of(
    tensors: list[StoredTensor], names: list[Name], hidden_size: object
) -> Neighbours:
    shapes = {(n.layer, n.leaf): t.shape for t, n in zip(tensors, names, strict=True)}
    # nanoGPT has the same names on plain Linear layers, so it takes a widening shape to tell.
    conv1d = any(
        layer.endswith(("c_attn", "c_fc")) and len(shape) == 2 and shape[0] < shape[1]
        for (layer, _), shape in shapes.items()
    )
    bare = [(n, t.shape) for t, n in zip(tensors, names, strict=True) if _is_bare(t.shape, n)]
    links = [
        (a, b) for (name, a), (following, b) in pairwise(bare) if name.series == following.series
    ]
    forward, backward = (all(a[1 - axis] == b[axis] for a, b in links) for axis in (0, 1))
    return Neighbours(shapes, hidden_size, conv1d, forward and not backward)


def _is_bare(shape: Shape, name: Name) -> bool:
    return (
        len(shape) == 2
        and name.number is not None
        and "weight_" not in name.leaf
        and name.leaf != "weight"
    )


def layout_of(tensor: StoredTensor, name: Name, neighbours: Neighbours) -> Layout | None:
    shape = tensor.shape
    if len(shape) < 2 or not tensor.size:
        return None
    bias = neighbours.bias_of(name)
    inputs_first = tensor.inputs_first
    if inputs_first is None:
        inputs_first = _inputs_first(shape, name, bias, neighbours)
    if len(shape) == 2:
        return _matrix(shape, name, inputs_first)
    if len(shape) == 3 and tensor.role != "convolution":
        if name.mentions(known.ATTENTION) and name.leaf == "kernel":
            return _attention(shape, name, bias)
        if tensor.role is not None or _is_stack(shape, name, bias):
            return _stack(shape, inputs_first or _stack_inputs_first(shape, name, neighbours))
    layout = _convolution(shape, bias, inputs_first)
    if name.is_layer_weight or min(shape[-2:]) < limits.MIN_UNITS:
        return layout
    # A parameter of the author's own may as well be a stack of small matrices.
    return layout._replace(other_fans=(Fans(*shape[-2:]), Fans(*shape[:-3:-1])))


def _inputs_first(shape: Shape, name: Name, bias: Shape | None, neighbours: Neighbours) -> bool:
    if name.leaf.endswith("kernel"):
        return True
    if bias and shape[0] != shape[-1] and bias[-1] in (shape[0], shape[-1]):
        # A transposed convolution's bias follows axis 1, which may equal the kernel's width.
        return bias[-1] == shape[-1] and (len(shape) == 2 or bias[-1] != shape[1])
    if _is_bare(shape, name):
        return neighbours.bare_inputs_first
    return neighbours.has_conv1d and name.has(known.CONV1D)


def _matrix(shape: Shape, name: Name, inputs_first: bool) -> Layout:
    inputs, outputs = shape if inputs_first else shape[::-1]
    others = []
    if name.has(known.FUSED) or name.leaf.startswith("weight_"):
        others = [Fans(inputs, outputs // parts) for parts in FUSED_PARTS if outputs % parts == 0]
    if inputs_first != name.leaf.endswith("kernel") or name.leaf not in ("weight", "kernel"):
        others.append(Fans(outputs, inputs))
    fans = Fans(inputs, outputs)
    return Layout("linear", fans, inputs, outputs, shape[1], inputs_first, 1, tuple(others))


def _attention(shape: Shape, name: Name, bias: Shape | None) -> Layout:
    """Keras and Flax keep heads as an axis: (in, heads, size), or (heads, size, out)."""
    gathers = len(bias) == 1 if bias else name.has(known.BRANCH_ENDS)
    split = 2 if gathers else 1
    return _matrix((math.prod(shape[:split]), math.prod(shape[split:])), name, True)


def _is_stack(shape: Shape, name: Name, bias: Shape | None) -> bool:
    if bias is not None:
        return len(bias) == 2
    wide = min(shape[1:]) >= limits.MIN_STACKED_WIDTH
    plain = name.leaf == "kernel" or name.leaf in known.NORMALISED_LEAVES or "conv" in name.own
    return name.mentions(known.EXPERTS) or (wide and not plain)


def _stack_inputs_first(shape: Shape, name: Name, neighbours: Neighbours) -> bool:
    up = neighbours.shapes.get((name.layer, "gate_up_proj"))
    down = neighbours.shapes.get((name.layer, "down_proj"))
    if up and down and len(up) == len(down) == 3:
        return up[1] != 2 * down[2]
    ends_branch = name.has(known.BRANCH_ENDS) or name.number == 2
    return shape[1] != shape[2] and shape[2 if ends_branch else 1] == neighbours.hidden_size


def _stack(shape: Shape, inputs_first: bool) -> Layout:
    inputs, outputs = shape[1:] if inputs_first else shape[:0:-1]
    # torch.nn.init takes the stack for a convolution.
    others = (Fans(outputs, inputs), fans_of(shape))
    fans = Fans(inputs, outputs)
    return Layout("experts", fans, inputs, outputs, shape[2], inputs_first, 1, others)


def _convolution(shape: Shape, bias: Shape | None, inputs_first: bool) -> Layout:
    # A transposed convolution maps the other way, though frameworks read its fans as stored.
    transposed = bias == (shape[-2 if inputs_first else 1],) != (shape[-1 if inputs_first else 0],)
    if inputs_first:
        fans, taps = fans_of(shape, -2, -1), math.prod(shape[:-2])
        inputs, outputs = shape[:-3:-1] if transposed else shape[-2:]
        return Layout("convolution", fans, inputs, outputs, shape[-1], True, taps)
    fans, taps = fans_of(shape), math.prod(shape[2:])
    inputs, outputs = shape[:2] if transposed else shape[1::-1]
    return Layout("convolution", fans, inputs, outputs, fans.fan_in, False, taps)
