"""Arithmetic on tensors and signals, above all the products that make a weight a layer."""

from __future__ import annotations

import re
from typing import Any

from initlint.source.description import ZEROS, Fans, Node, Site, channels_first_fans, weighted
from initlint.source.numbers import Number, calculate, product
from initlint.source.python.run import Run
from initlint.source.python.tensors import (
    Signal,
    Tensor,
    adjust,
    allocate,
    as_node,
    derive,
    step,
    through_layer,
)
from initlint.source.python.values import Either, Unknown, as_number


def arithmetic(run: Run, symbol: str, left: Any, right: Any, site: Site) -> Any:
    """`left symbol right`, for anything but lists and strings."""
    if type(left) is Either and not as_number(left):
        return run.spread(left, lambda option: arithmetic(run, symbol, option, right, site))
    if type(right) is Either and not as_number(right):
        return run.spread(right, lambda option: arithmetic(run, symbol, left, option, site))
    if symbol == "@":
        return matrix_product(run, left, right, site)
    kinds = (type(left), type(right))
    if Signal in kinds or (kinds == (Tensor, Tensor) and _both_weights(left, right, symbol)):
        return _on_signals(run, symbol, left, right, site)
    if Tensor in kinds:
        return _on_tensors(run, symbol, left, right, site)
    first, second = as_number(left), as_number(right)
    result = calculate(symbol, first, second) if first and second else None
    if result is None:
        return Unknown("result")
    return result if result.marks or result.unknowns else result.value


def _both_weights(left: Tensor, right: Tensor, symbol: str) -> bool:
    return symbol == "*" and left.partial and right.partial and left.is_weight and right.is_weight


def _on_tensors(run: Run, symbol: str, left: Any, right: Any, site: Site) -> Tensor:
    if type(left) is Tensor and (type(right) is not Tensor or not right.is_weight):
        tensor, operand = left, right
    else:
        tensor, operand = right, left
    if type(operand) is Tensor:
        operand.mark_read()
    if symbol == "*" and type(operand) in (int, float) and operand == 0:
        return allocate(run, site, ZEROS, tensor.shape)
    reverses = tensor is right and symbol not in ("+", "*")
    if type(operand) is Tensor or reverses or tensor.origin.role != "array":
        result = derive(run, tensor, site)
        # Adding to a weight, or masking it, leaves its scale as it is.
        masks = type(operand) is Tensor and "mask" in operand.origin.name
        result.rescaled = tensor.rescaled or not masks
        return result
    return adjust(run, derive(run, tensor, site, same_values=True), symbol, operand, site)


def _on_signals(run: Run, symbol: str, left: Any, right: Any, site: Site) -> Signal:
    signal, other = (left, right) if type(left) is Signal else (right, left)
    node = as_node(run, signal, site)
    number = None if type(other) is Unknown and symbol in "+-" else as_number(other)
    if symbol in ("+", "-"):
        if number and number.known:
            return step("pass" if number.equals(0) else "shift", site, [node])
        if type(other) is Tensor and _is_bias(other):
            as_node(run, other, site)
            if node.weight and node.kind == "layer" and not node.weight.bias:
                node.weight.bias = other.origin
            return step("pass", site, [node])
        return step("add", site, [as_node(run, side, site) for side in (left, right)])
    if symbol == "*" and number is None:
        second = as_node(run, other, site)
        if "rsqrt" in (node.name, second.name):
            return step("norm", site, [node, second])
        return (
            _swish(node, second) or _swish(second, node) or step("multiply", site, [node, second])
        )
    if symbol == "/" and type(left) is type(right):
        return step("norm", site, [node, other.node])
    if symbol in ("*", "/"):
        return step("pass" if number and number.equals(1) else "scale", site, [node])
    return step("opaque", site, [node])


def _is_bias(tensor: Tensor) -> bool:
    if tensor.node:
        return False
    origin = tensor.origin
    is_vector = tensor.shape is not None and not origin.is_matrix
    return is_vector or origin.role == "bias" or (origin.role == "array" and not origin.learns)


def _swish(value: Node, gate: Node) -> Signal | None:
    """`x * sigmoid(x)` is SiLU, and `x * (x > 0)` is ReLU."""
    if gate.name not in ("sigmoid", "positive"):
        return None
    source = gate.inputs[0]
    if (source.inputs[0] if source.kind == "scale" else source) is not value:
        return None
    gate.kind, gate.name = "activation", "silu" if gate.name == "sigmoid" else "relu"
    return Signal(gate)


def is_layer_weight(value: Any) -> bool:
    return type(value) is Tensor and value.is_weight


def matrix_product(run: Run, left: Any, right: Any, site: Site) -> Any:
    if is_layer_weight(left) and is_layer_weight(right) and not (left.partial or right.partial):
        # Two factors of one matrix, whose use is yet to come.
        return apply_weight(run, left, right, None, site)
    if is_layer_weight(right) and not (is_layer_weight(left) and _is_row(right)):
        shape = right.shape
        fans = Fans(shape[-2], shape[-1]) if shape and len(shape) > 1 else None
        return apply_weight(run, right, left, fans, site)
    if is_layer_weight(left):
        shape = left.shape
        fans = Fans(shape[-1], shape[-2]) if shape and len(shape) > 1 else None
        return apply_weight(run, left, right, fans, site)
    if all(type(side) is Tensor and side.partial and side.weight.name for side in (left, right)):
        return apply_weight(run, right, Signal(weighted("read", site, left.origin)), None, site)
    if not {Signal, Unknown} & {type(left), type(right)}:
        return Unknown("product")
    # An array that has yet to show that it is trained.
    for array, other in ((right, left), (left, right)):
        if type(array) is Tensor and not array.node and array.weight.name and array.shape:
            fans = (
                Fans(*array.shape[:: 1 if array is right else -1])
                if len(array.shape) == 2
                else None
            )
            return apply_weight(run, array, other, fans, site)
    return step("multiply", site, [as_node(run, side, site) for side in (left, right)], "product")


def _is_row(tensor: Tensor) -> bool:
    return tensor.partial and (tensor.shape is None or len(tensor.shape) < 2)


def apply_weight(run: Run, weight: Any, source: Any, fans: Fans | None, site: Site) -> Signal:
    if type(weight) is not Tensor:
        inputs = [as_node(run, side, site) for side in (source, weight)]
        return step("multiply", site, inputs, "product")
    weight.mark_read()
    origin = weight.origin
    result = through_layer(run, site, origin, source, None if weight.rescaled else fans)
    # Even where its fans are unclear, an embedding used as a matrix is a layer.
    result.node.kind = "layer"
    result.node.width = fans and fans.fan_out
    return result


def linear(run: Run, source: Any, weight: Any, bias: Any, site: Site) -> Signal:
    """`F.linear` and the convolutions, whose weight is (out, in, *kernel)."""
    shape = weight.shape if type(weight) is Tensor else None
    result = apply_weight(run, weight, source, channels_first_fans(shape or ()), site)
    if type(bias) is Tensor:
        as_node(run, bias, site)
        if result.node.weight and not result.node.weight.bias:
            result.node.weight.bias = bias.origin
    return result


def einsum(run: Run, equation: str, operands: list[Any], site: Site) -> Signal:
    terms, _, output = re.sub(r"\.\.\.", "", equation).partition("->")
    spaced = any(" " in term.strip() for term in terms.split(","))
    *axes, kept = [t.split() if spaced else list(t.strip()) for t in (*terms.split(","), output)]
    for index, weight in enumerate(operands):
        if is_layer_weight(weight) and len(axes) == len(operands) == 2:
            fans = None
            if weight.shape and len(weight.shape) == len(axes[index]) and kept:
                sizes: dict[str, Number] = dict(zip(axes[index], weight.shape, strict=True))
                summed = [size for axis, size in sizes.items() if axis not in kept]
                new = [size for axis, size in sizes.items() if axis not in axes[1 - index]]
                fans = Fans(product(summed), product(new)) if summed and new else None
            return apply_weight(run, weight, operands[1 - index], fans, site)
    return step("multiply", site, [as_node(run, operand, site) for operand in operands], "product")
