"""Tensor operations by name, whether they are called as functions or as methods."""

from __future__ import annotations

from typing import Any, Literal

from initlint.frameworks import operations as names
from initlint.frameworks.initializers import TENSOR_METHODS
from initlint.source.description import (
    EMPTY,
    ONE_HOT,
    ONES,
    OTHER,
    UNKNOWN,
    ZEROS,
    Argument,
    Draw,
    Site,
    Spelling,
    weighted,
)
from initlint.source.flow import upstream
from initlint.source.numbers import AXIS, ONE, ZERO, Number, product, stand_in
from initlint.source.python.draws import read_call, uniform_draw
from initlint.source.python.outline import WORD
from initlint.source.python.products import arithmetic, einsum, linear, matrix_product
from initlint.source.python.run import Run
from initlint.source.python.tensors import (
    Shape,
    Signal,
    Tensor,
    adjust,
    allocate,
    as_node,
    copy_values,
    derive,
    fill,
    shape_from,
    signals_in,
    step,
)
from initlint.source.python.values import ABSENT, Call, Either, Unknown, as_number, plain, reachable

FILLINGS = {
    "empty": EMPTY,
    "zeros": ZEROS,
    "ones": ONES,
    "randn": Draw("normal", ZERO, ONE),
    "rand": uniform_draw(ZERO, ONE),
}
PAIRWISE = ("maximum", "max", "clamp", "clampmin", "clip", "where")


def operate(run: Run, spelling: str, call: Call) -> Any:
    """The result of a tensor operation on `call.args[0]`, or ABSENT if we know none so named."""
    name, site = names.plain_name(spelling), call.site
    first = call.get(0, "input", call.keywords.get("x"))
    if type(first) is Either and not as_number(first) and call.args:
        rest = call.args[1:]
        return run.spread(first, lambda one: operate(run, spelling, call.with_args(one, *rest)))
    if names.is_comparison(name):
        note_comparison(run, first, call.get(1, "expected"))
        return Unknown("comparison")
    if type(first) is Tensor and spelling.endswith("_") and name != "requiresgrad":
        return _in_place(run, name, first, call.rest)
    if (made := _make(run, name, call)) is not ABSENT:
        return made
    if (combined := _combine(run, name, call)) is not ABSENT:
        return combined
    if type(first) is Tensor and not signals_in(call.values):
        return _on_tensor(run, name, first, call.rest)
    if signals_in(first):
        return on_signal(run, name, call.with_args(first, *call.args[1:]))
    if name in names.ALIASES and type(first) is Unknown:
        return first
    if name in ("sqrt", "rsqrt") and as_number(first):
        return arithmetic(run, "**", first, 0.5 if name == "sqrt" else -0.5, site)
    if name in names.COPIES | names.CASTS | {"item"} and type(first) in (int, float, Number):
        return first
    return ABSENT


def _make(run: Run, name: str, call: Call) -> Any:
    like, new = name.endswith("like"), name.startswith("new")
    filling = names.ALLOCATORS.get(name.removesuffix("like").removeprefix("new"))
    if filling is None:
        return ABSENT
    model, call = (call.get(0), call.rest) if like or new else (None, call)
    sizes = call.args or [call.keywords.get("size", call.keywords.get("shape"))]
    draw = FILLINGS.get(filling, UNKNOWN)
    if filling == "full":
        value, sizes = as_number(call.get(0 if like else 1, "fill_value")), sizes[:1]
        draw = Draw("constant", value) if value and value.known else UNKNOWN
    if like:
        shape = model.shape if type(model) is Tensor else None
    else:
        shape = shape_from(sizes[:1] if isinstance(sizes[0], (list, tuple)) else sizes)
    typed = {"dtype": Argument(None, False)} if "dtype" in call.keywords else {}
    return allocate(run, call.site, draw, shape, spelling=Spelling(filling, typed))


def _combine(run: Run, name: str, call: Call) -> Any:
    """Operations with two tensor operands, of which either may be a weight."""
    args, site = call.args, call.site
    if name in names.ARITHMETIC and len(args) > 1:
        return arithmetic(run, names.ARITHMETIC[name], args[0], args[1], site)
    if name in names.PRODUCTS and len(args) > 1:
        return matrix_product(run, args[0], args[1], site)
    if name in ("addmm", "baddbmm") and len(args) > 2:
        return arithmetic(run, "+", matrix_product(run, args[1], args[2], site), args[0], site)
    if name in ("linear", "conv") and (weight := call.get(1, "weight")) is not None:
        return linear(run, call.get(0, "input"), weight, call.get(2, "bias"), site)
    if name == "einsum" and args:
        equations = [arg for arg in args if type(arg) is str]
        if equations and len(args) > 2:
            return einsum(run, equations[0], [arg for arg in args if type(arg) is not str], site)
    if name in names.LOOKUPS and (tables := [arg for arg in args if type(arg) is Tensor]):
        table = next((tensor for tensor in tables if tensor.is_weight), tables[0])
        return Signal(as_node(run, table, site)) if table.is_weight else ABSENT
    if name in names.LOOKUPS and args and type(args[0]) is Signal:
        return step("pass", site, [args[0].node], "reshaped")
    if name in names.ONE_HOTS:
        return step("opaque", site, signals_in(args), ONE_HOT)
    if name in PAIRWISE and (rectified := _rectified(name, call)):
        return activation(run, "relu", rectified, site)
    return ABSENT


def _rectified(name: str, call: Call) -> Signal | None:
    """The argument of a ReLU that is spelt as a comparison with zero."""
    args = [*call.args, *(call.keywords[key] for key in ("min", "a_min") if key in call.keywords)]
    if name == "where" and len(args) == 3 and type(args[0]) is Signal:
        test = args[0].node
        positive = test.name == "positive" and signals_in(args[1]) == [test.inputs[0]]
        args = args[1:] if positive else []
    args = [arg for arg in args if arg is not None]
    signals = [arg for arg in args if type(arg) is Signal]
    zeros = [arg for arg in args if type(arg) in (int, float) and arg == 0]
    is_axis = name == "max" and zeros and type(zeros[0]) is int
    simple = len(args) == 2 and "max" not in call.keywords and not is_axis
    return signals[0] if simple and signals and zeros else None


def activation(run: Run, name: str, source: Any, site: Site, slope: Any = None) -> Signal:
    result = step("activation", site, [as_node(run, source, site)], names.ACTIVATIONS[name])
    if result.node.name == "leaky_relu" and type(plain(slope)) in (int, float):
        result.node.slope = plain(slope)
    return result


def on_signal(run: Run, name: str, call: Call) -> Any:
    """Apply a weightless operation to `call.args[0]`; ABSENT if we know none so named."""
    source, site = call.get(0), call.site
    if name in names.ACTIVATIONS:
        return activation(run, name, source, site, call.get(1, "negative_slope"))
    if name in names.METADATA:
        return Unknown(f"input.{name}")
    for weight in call.values[1:]:
        if type(weight) is Tensor:
            as_node(run, weight, site)
    if name in names.NORMS:
        return step("norm", site, [as_node(run, source, site)])
    if name in names.CONCATENATIONS:
        parts = source if isinstance(source, (list, tuple)) else [source]
        return step("concat", site, [as_node(run, part, site) for part in parts])
    if name in names.PASSES:
        reshapes = name in names.VIEWS | names.TRANSPOSES | names.SPLITS
        return step("pass", site, [as_node(run, source, site)], "reshaped" if reshapes else "")
    if name == "sum":
        return step("scale", site, [as_node(run, source, site)])
    if name in ("rsqrt", "argmax"):
        return step("opaque", site, [as_node(run, source, site)], name)
    if name == "exp":
        return step("activation", site, [as_node(run, source, site)], name)
    return ABSENT


def _in_place(run: Run, name: str, tensor: Tensor, call: Call) -> Tensor:
    if name in TENSOR_METHODS:
        draw, spelling = read_call(TENSOR_METHODS[name], call)
        return fill(run, tensor, draw, call.site, spelling=spelling)
    if name in ("copy", "set"):
        return copy_values(run, tensor, call.get(0, "src"), call.site)
    if name in names.ARITHMETIC:
        return adjust(run, tensor, names.ARITHMETIC[name], call.get(0, "other"), call.site)
    if name in ("detach", "sharememory") or tensor.weight.uses:
        return tensor
    tensor.mark_read()
    return fill(run, tensor, OTHER, call.site)


def _on_tensor(run: Run, name: str, tensor: Tensor, call: Call) -> Any:
    site, shape = call.site, tensor.shape
    if name in names.METADATA:
        return _metadata(tensor, name, call)
    if name == "requiresgrad":
        tensor.weight.frozen = call.get(0, "requires_grad", True) is not True
    if name == "contiguous" and tensor.transposed:
        return derive(run, tensor, site, same_values=True)
    if name in names.ALIASES or (name in names.CASTS and tensor.origin.role == "array"):
        return tensor
    if name in names.TRANSPOSES:
        turned = tensor.view(_transposed(shape, [plain(axis) for axis in call.args]))
        turned.transposed = not tensor.transposed
        return turned
    if name in names.VIEWS:
        return tensor.view(_reshaped(name, shape, call.args))
    if name in names.PARTS | names.SPLITS:
        return tensor.view(None, partial=True)
    if name in names.CASTS | names.COPIES:
        copy = derive(run, tensor, site, same_values=True)
        copy.shape = None if name in ("repeat", "tile", "repeatinterleave") else shape
        return copy
    if name in ("fill", "assign"):
        return copy_values(run, tensor, call.get(0), site)
    if name in names.ACTIVATIONS and not tensor.is_weight:
        return activation(run, name, tensor, site)
    if name in ("assignadd", "assignsub"):
        tensor.weight.trained = True
    for other in call.values:
        if type(other) is Tensor:
            other.mark_read()
    result = derive(run, tensor, site)
    result.shape = result.weight.shape = None
    result.weight.name = ""
    return result


def _metadata(tensor: Tensor, name: str, call: Call) -> Any:
    shape = tensor.shape
    if shape is None or name in ("dtype", "device", "iscuda", "ismeta", "grad"):
        return Unknown(f"{tensor.weight.name}.{name}")
    if name in ("dim", "ndim", "ndimension"):
        return len(shape)
    if name in ("numel", "nelement"):
        return product(shape)
    sizes = tuple(size.marked(AXIS) for size in shape)
    axis = plain(call.get(0, "dim"))
    if axis is None:
        return sizes
    return sizes[axis] if type(axis) is int and -len(sizes) <= axis < len(sizes) else Unknown(name)


def _transposed(shape: Shape, axes: list[Any]) -> Shape:
    if shape is None or len(shape) < 2:
        return shape
    last_two = {len(shape) - 2, len(shape) - 1}
    if all(type(axis) is int for axis in axes) and {a % len(shape) for a in axes} in (
        last_two,
        set(),
    ):
        return (*shape[:-2], shape[-1], shape[-2])
    return None


def _reshaped(name: str, shape: Shape, args: list[Any]) -> Shape:
    if name not in ("view", "reshape") or shape is None or not args:
        return None
    sizes = shape_from(args)
    if sizes is None:
        return None
    total, given = product(shape), product(size for size in sizes if size.value != -1)
    if not given.value:
        return None
    rest = Number(total.value / given.value, 0, total.unknowns - given.unknowns)
    return tuple(rest if size.value == -1 else size for size in sizes)


def index_tensor(run: Run, tensor: Tensor, key: Any, site: Site) -> Any:
    """Slices give a view; indexing by a tensor or a list gives a copy."""
    keys = list(key) if type(key) is tuple else [key]
    if signals_in(keys):
        is_table = tensor.weight.name and tensor.weight.is_matrix
        return Signal(
            weighted("read", site, tensor.origin) if is_table else as_node(run, tensor, site)
        )
    if any(type(k) is Tensor or isinstance(k, list) for k in keys):
        copy = derive(run, tensor, site, same_values=True)
        return copy.view(None, partial=tensor.origin.role == "array")
    if all(k is Ellipsis or k is None or k == slice(None) for k in keys):
        return tensor.view(None if None in keys else tensor.shape)
    shape = tensor.shape
    if shape and len(keys) == 1:
        first = (stand_in("slice"),) if type(keys[0]) is slice else ()
        return tensor.view((*first, *shape[1:]), partial=True)
    return tensor.view(None, partial=True)


def note_comparison(run: Run, left: Any, right: Any) -> None:
    """Note a test that checks what a model gave against a value that no model produced."""
    if run.network.test is None:
        return
    makers = _maker(left), _maker(right)
    # Values that we could not follow, held against others, are most likely the model's output.
    is_unseen = {type(left), type(right)} <= {Unknown, Tensor} and not any(makers)
    if makers[0] != makers[1] or (is_unseen and not _is_fact(left)):
        run.network.test.checks_by_hand = True


def _is_fact(value: Any) -> bool:
    """A shape, a dtype or the like."""
    return type(value) is Unknown and not names.METADATA.isdisjoint(WORD.findall(value.name))


def _maker(value: Any) -> Literal["layers", "arrays", ""]:
    """What a value was computed with. Beside layers, plain arrays are a reference."""
    if type(value) is Unknown:
        return "layers" if value.name.endswith("grad") else ""
    if type(value) is Tensor:
        return "layers" if value.origin.role != "array" else ""
    signals = (found.node for found in reachable(value) if type(found) is Signal)
    nodes = (node for signal in signals for node in (signal, *upstream(signal)))
    roles = {node.weight.role for node in nodes if node.weight}
    return "layers" if roles - {"array"} else "arrays" if roles else ""
