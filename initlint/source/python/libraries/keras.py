"""Keras, and the little of TensorFlow that makes weights."""

from __future__ import annotations

from functools import cache
from typing import Any

from initlint.frameworks import initializers
from initlint.frameworks.layers import KERAS, WRAPPERS
from initlint.frameworks.operations import plain_name
from initlint.source.description import LOADED, Node
from initlint.source.flow import upstream
from initlint.source.python.draws import read_call
from initlint.source.python.libraries import declared
from initlint.source.python.libraries.layers import (
    add_parts,
    in_sequence,
    library_class,
    note_listed,
    nothing,
    output_of,
    weightless,
    with_signals,
)
from initlint.source.python.libraries.numpy import from_data
from initlint.source.python.libraries.torch import as_parameter
from initlint.source.python.objects import Class, Instance
from initlint.source.python.products import arithmetic
from initlint.source.python.run import Run
from initlint.source.python.tensors import (
    Signal,
    Tensor,
    allocate,
    copy_values,
    shape_from,
    signals_in,
    step,
)
from initlint.source.python.values import (
    ABSENT,
    Call,
    Handler,
    Native,
    Unknown,
    as_size,
    plain,
    present,
    reachable,
    weights_in,
)

SYMBOLIC = "symbolic"
MERGES = {"Add": "+", "add": "+", "Average": "+", "Multiply": "*", "multiply": "*"}


def _input(run: Run, call: Call) -> Signal:
    node = Node("input", call.site, name=SYMBOLIC)
    shape = call.get(0, "shape", call.keywords.get("input_shape"))
    if isinstance(shape, (list, tuple)) and shape and shape[-1] is not None:
        node.width = as_size(shape[-1])
    return Signal(node)


def _call(run: Run, call: Call) -> Any:
    layer = call.args[0]
    if run.network.test:
        nodes = [n for node in signals_in(call.values) for n in (node, *upstream(node))]
        if any(node.name == SYMBOLIC for node in nodes) and run.runs_model is None:
            run.runs_model = False
    if "built" not in layer.attrs:
        layer.attrs["built"] = True
        layer.special(run, "build", call.site, Unknown("input_shape"))
    method = layer.lookup(run, "call", call.site)
    return run.call(Unknown("") if method is ABSENT else method, with_signals(run, call).rest)


def _add_weight(run: Run, call: Call) -> Tensor:
    shapes = [value for value in call.args[1:] if isinstance(value, (list, tuple))]
    shape = call.keywords.get("shape", shapes[0] if shapes else None)
    initializer = call.keywords.get("initializer")
    tensor = declared.new_parameter(run, call, shape, initializer, keyed=False)
    call.args[0].parts = call.args[0].parts or run.items()
    call.args[0].parts.append(tensor)
    return tensor


def _variables(run: Run, call: Call) -> Any:
    items = run.items(Tensor(weight, weight.shape) for weight in weights_in(call.args[0]))
    items.sweeps = True
    return items


def _set_weights(run: Run, call: Call) -> None:
    values = run.elements(call.get(1), call.site)
    for position, tensor in enumerate(_variables(run, call)):
        value = present(values[position]) if position < len(values) else Unknown("weights")
        copy_values(run, tensor, value, call.site)


def _load_weights(run: Run, call: Call) -> None:
    for weight in weights_in(call.args[0]):
        run.record(weight, LOADED, call.site)


def _missing(run: Run, call: Call) -> Any:
    layer, name = call.args
    if name.endswith(("weights", "variables")):
        return _variables(run, call)
    if name == "layers":
        return run.items(v for v in reachable(layer) if type(v) is Instance and v is not layer)
    return ABSENT


def _run_model(run: Run, call: Call) -> Any:
    run.runs_model = True
    return run.call(call.args[0], Call(call.site, [call.get(1, "x")]))


LAYER = library_class(
    "KerasLayer",
    __init__=nothing,
    __call__=_call,
    __missing__=_missing,
    __assigning__=note_listed,
    add_weight=_add_weight,
    get_weights=_variables,
    set_weights=_set_weights,
    load_weights=_load_weights,
    **dict.fromkeys(("compile", "summary", "build"), nothing),
    **dict.fromkeys(
        ("predict", "fit", "evaluate", "predict_on_batch", "train_on_batch"), _run_model
    ),
)


def _new_model(run: Run, call: Call) -> None:
    """A functional model holds the layers between its inputs and its outputs."""
    outputs = signals_in(call.get(2, "outputs"))
    used = {node.weight for output in outputs for node in (output, *upstream(output))}
    held = [layer for layer in run.instances if not used.isdisjoint(weights_in(layer))]
    if held:
        add_parts(run, call.args[0], held, call.site)
        call.args[0].has_run = True


def _run_functional(run: Run, call: Call) -> Signal:
    run.runs_model = run.runs_model is not False
    return output_of(run, weights_in(call.args[0]), call.rest)


def _add(run: Run, call: Call) -> None:
    add_parts(run, call.args[0], [call.get(1, "layer")], call.site)


def _new_sequential(run: Run, call: Call) -> None:
    layers = call.get(1, "layers")
    add_parts(run, call.args[0], run.elements(layers, call.site) if layers else [], call.site)


def _run_sequential(run: Run, call: Call) -> Any:
    layers, source = run.items(call.args[0].parts or ()), call.get(1)
    if layers and type(layers[0]) is Signal:
        source = step("pass", call.site, signals_in(source))
        source.node.width = layers.pop(0).node.width
    return in_sequence(run, layers, source, call.site)


MODEL = library_class("Model", [LAYER], __init__=_new_model, call=_run_functional)
SEQUENTIAL = library_class(
    "KerasSequential", [MODEL], __init__=_new_sequential, add=_add, call=_run_sequential
)


def _merge(symbol: str) -> Handler:
    def handler(run: Run, call: Call) -> Any:
        first, *others = map(present, run.elements(call.args[-1], call.site) or [None])
        for other in others:
            first = arithmetic(run, symbol, first, other, call.site)
        return first

    return lambda run, call: handler(run, call) if call.args else Unknown("merged")


def _keep_argument(run: Run, call: Call) -> None:
    call.args[0].attrs["slope"] = plain(call.get(1, "negative_slope", call.keywords.get("alpha")))
    call.args[0].attrs["function"] = call.get(1, "activation", call.keywords.get("function"))


def _apply_argument(run: Run, call: Call) -> Any:
    layer = call.args[0]
    return declared.activate(run, layer.attrs.get("function"), call.get(1), layer.site)


@cache
def _layer_class(name: str) -> Class:
    if name in KERAS:
        facts = KERAS[name]
        return library_class(
            name,
            [LAYER],
            __init__=lambda run, call: declared.construct(run, call, facts, keyed=False),
            call=declared.forward,
        )
    forward = _apply_argument if name in ("Activation", "Lambda") else weightless(name)
    return library_class(
        name,
        [LAYER],
        __init__=_keep_argument,
        call=_merge(MERGES[name]) if name in MERGES else forward,
    )


def _random(name: str) -> Native:
    def handler(run: Run, call: Call) -> Tensor:
        draw, spelling = read_call(initializers.KERAS_RANDOM[name], call.rest)
        return allocate(run, call.site, draw, shape_from([call.get(0, "shape")]), spelling=spelling)

    return Native(handler)


MEMBERS = {
    "Layer": LAYER,
    "Module": LAYER,
    "Model": MODEL,
    "Sequential": SEQUENTIAL,
    "Input": Native(_input),
    "InputLayer": Native(_input),
    "Variable": Native(as_parameter),
    "constant": from_data("array"),
}


def member(path: list[str]) -> Any:
    name, simple = path[-1], plain_name(path[-1])
    if "initializers" in path[:-1] or simple.endswith("initializer"):
        facts = initializers.KERAS.get(simple.removesuffix("initializer"))
        return declared.DrawerClass(facts, is_keras=True) if facts else ABSENT
    is_random = "random" in path[:-1] or simple.startswith(("random", "truncated"))
    if is_random and simple.removeprefix("random") in initializers.KERAS_RANDOM:
        return _random(simple.removeprefix("random"))
    if name in MEMBERS:
        return MEMBERS[name]
    if "layers" not in path[:-1] or name in WRAPPERS:
        return ABSENT
    if name[0].isupper():
        return _layer_class(name)
    return Native(_merge(MERGES[name])) if name in MERGES else ABSENT
