"""The layers of `torch.nn`."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from initlint.frameworks import operations as names
from initlint.frameworks.layers import TORCH, TORCH_BASES, TORCH_RECURRENT, Layer
from initlint.source.description import (
    DEFAULT,
    EMPTY,
    Role,
    Weight,
    channels_first_fans,
)
from initlint.source.numbers import calculate
from initlint.source.python.libraries.layers import in_sequence, library_class, weightless
from initlint.source.python.libraries.torch_module import CONTAINERS, MODULE
from initlint.source.python.objects import Class, Function, Instance
from initlint.source.python.products import arithmetic, linear
from initlint.source.python.run import Run
from initlint.source.python.tensors import (
    Shape,
    Signal,
    Tensor,
    as_node,
    fill,
    step,
    through_layer,
)
from initlint.source.python.values import ABSENT, Call, Unknown, as_size, plain, truth

BASES = {name: library_class(name, [MODULE]) for name in TORCH_BASES}


def _add_tensor(run: Run, layer: Instance, name: str, role: Role, shape: Shape) -> Weight:
    weight = Weight(layer.site, role, shape, fans=channels_first_fans(shape or ()))
    # A subclass's own `reset_parameters` takes the place of the default.
    overridden = type(layer.cls.find(run, "reset_parameters")) is Function
    run.add_weight(weight, EMPTY if overridden else DEFAULT)
    layer.attrs[name] = Tensor(weight, shape)
    return weight


def _reset(run: Run, call: Call) -> None:
    for value in call.args[0].attrs.values():
        if type(value) is Tensor and value.weight.site is call.args[0].site:
            fill(run, value, DEFAULT, call.site)


def _finish(run: Run, call: Call) -> None:
    layer = call.args[0]
    if type(layer.cls.find(run, "reset_parameters")) is Function:
        layer.method(run, "reset_parameters", Call(call.site))


def _weighted_layer(name: str, facts: Layer) -> Class:
    def construct(run: Run, call: Call) -> None:
        layer = call.args[0]
        given = {key: call.get(at + 1, key, ABSENT) for at, key in enumerate(facts.arguments)}
        defaults = {"groups": 1, "bias": facts.role != "embedding", "padding_idx": None}
        for key, value in given.items():
            layer.attrs[key] = defaults.get(key, Unknown(key)) if value is ABSENT else value
        for key in facts.arguments[:2]:
            layer.attrs[key] = as_size(layer.attrs[key])
        inputs, outputs = (layer.attrs[key] for key in facts.arguments[:2])
        shape: Shape = (inputs, outputs) if facts.role == "embedding" else (outputs, inputs)
        if facts.role == "conv":
            shape = _kernel_shape(layer, facts)
        has_bias = truth(layer.attrs.get("bias", False)) is not False
        weight = _add_tensor(run, layer, "weight", facts.role, shape)
        if facts.role != "embedding":
            layer.attrs["bias"] = None
        if has_bias:
            weight.bias = _add_tensor(run, layer, "bias", "bias", (outputs,))
        _finish(run, call)

    def forward(run: Run, call: Call) -> Any:
        layer, source = call.args[0], call.get(1, "input")
        weight = layer.attrs.get("weight")
        if type(weight) is not Tensor:
            return step("opaque", layer.site, [as_node(run, source, layer.site)])
        if facts.role == "embedding":
            return through_layer(run, layer.site, weight.origin, source, None)
        return linear(run, source, weight, layer.attrs.get("bias"), layer.site)

    return _class(name, __init__=construct, forward=forward, _conv_forward=_conv_forward)


def _lazy(name: str, eager: Class) -> Class:
    """The same layer, but not told its number of inputs."""

    def construct(run: Run, call: Call) -> None:
        layer, *args = call.args
        run.call(eager.find(run, "__init__"), call.with_args(layer, Unknown("inputs"), *args))

    return library_class(name, [eager], __init__=construct)


def _conv_forward(run: Run, call: Call) -> Signal:
    return linear(run, call.get(1), call.get(2), call.get(3), call.site)


def _kernel_shape(layer: Instance, facts: Layer) -> Shape:
    kernel = layer.attrs["kernel_size"]
    sizes = tuple(
        map(as_size, kernel if isinstance(kernel, (list, tuple)) else [kernel] * facts.rank)
    )
    layer.attrs["kernel_size"] = sizes
    first, second = layer.attrs["out_channels"], layer.attrs["in_channels"]
    if facts.transposed:
        first, second = second, first
    return (first, as_size(calculate("//", second, as_size(layer.attrs["groups"]))), *sizes)


def _recurrent(name: str) -> Class:
    suffix = "" if name.endswith("Cell") else "_l0"

    def construct(run: Run, call: Call) -> None:
        layer = call.args[0]
        for at, key in enumerate(("input_size", "hidden_size"), 1):
            layer.attrs[key] = as_size(call.get(at, key, Unknown(key)))
        rows = layer.attrs["hidden_size"].times(TORCH_RECURRENT[name])
        for part, key in (("ih", "input_size"), ("hh", "hidden_size")):
            _add_tensor(run, layer, f"weight_{part}{suffix}", "recurrent", (rows, layer.attrs[key]))
        for part in ("ih", "hh"):
            _add_tensor(run, layer, f"bias_{part}{suffix}", "bias", (rows,))
        _finish(run, call)

    def forward(run: Run, call: Call) -> Any:
        layer = call.args[0]
        gated = _through(run, layer, f"weight_ih{suffix}", call.get(1, "input"))
        return step("activation", layer.site, [gated.node], "gates")

    return _class(name, __init__=construct, forward=forward)


def _through(run: Run, layer: Instance, name: str, source: Any) -> Signal:
    return linear(run, source, layer.attrs.get(name), None, layer.site)


def _part(run: Run, layer: Instance, name: str, cls: str, *args: Any) -> None:
    layer.attrs[name] = run.call(layer_class(cls), Call(layer.site, list(args)))


def _new_attention(run: Run, call: Call) -> None:
    layer, size = call.args[0], as_size(call.get(1, "embed_dim"))
    _add_tensor(run, layer, "in_proj_weight", "dense", (size.times(3), size))
    _add_tensor(run, layer, "in_proj_bias", "bias", (size.times(3),))
    _part(run, layer, "out_proj", "Linear", size, size)


def _attend(run: Run, call: Call) -> Any:
    layer = call.args[0]
    packed = _through(run, layer, "in_proj_weight", call.get(1, "query"))
    mixed = step("activation", layer.site, [packed.node], "attention")
    return layer.method(run, "out_proj", Call(call.site, [mixed])), Unknown("attention")


def _new_block(run: Run, call: Call) -> None:
    layer, size = call.args[0], call.get(1, "d_model")
    inner = call.get(3, "dim_feedforward", 2048)
    _part(run, layer, "self_attn", "MultiheadAttention", size)
    _part(run, layer, "linear1", "Linear", size, inner)
    _part(run, layer, "linear2", "Linear", inner, size)
    _part(run, layer, "norm1", "LayerNorm", size)


def _run_block(run: Run, call: Call) -> Any:
    """PyTorch's own wiring, which the author did not choose, so its activation is not named."""
    layer, site = call.args[0], call.site
    source = Signal(as_node(run, call.get(1, "src"), site))
    mixed = run.elements(layer.method(run, "self_attn", Call(site, [source])), site)[0]
    hidden = as_node(run, layer.method(run, "linear1", Call(site, [source])), site)
    activated = step("activation", site, [hidden], "feed-forward")
    for branch in (mixed, layer.method(run, "linear2", Call(site, [activated]))):
        source = arithmetic(run, "+", source, branch, site)
    return layer.method(run, "norm1", Call(site, [source]))


def _new_stack(run: Run, call: Call) -> None:
    block = call.get(1, "encoder_layer", call.keywords.get("decoder_layer"))
    _part(run, call.args[0], "layers", "ModuleList", [block])


def _run_stack(run: Run, call: Call) -> Any:
    layers = run.elements(call.args[0].attrs.get("layers"), call.site)
    return in_sequence(run, layers, call.get(1, "src"), call.site)


def _new_norm(run: Run, call: Call) -> None:
    layer = call.args[0]
    is_instance_norm = any(cls.name.startswith("Instance") for cls in layer.cls.lineage)
    affine = call.keywords.get(
        "elementwise_affine", call.keywords.get("affine", not is_instance_norm)
    )
    shape = (as_size(call.get(1)),)
    layer.attrs |= {"weight": None, "bias": None}
    if truth(affine) is not False:
        _add_tensor(run, layer, "weight", "norm", shape)
        _add_tensor(run, layer, "bias", "bias", shape)
    if layer.cls.descends_from("_BatchNorm"):
        for statistic in ("running_mean", "running_var"):
            _add_tensor(run, layer, statistic, "buffer", shape)
    _finish(run, call)


def _new_weightless(run: Run, call: Call) -> None:
    call.args[0].attrs["slope"] = plain(call.get(1, "negative_slope"))


RESETTABLE = library_class(
    "Resettable", [MODULE], reset_parameters=_reset, _reset_parameters=_reset
)
COMPOSITES = {
    "MultiheadAttention": (_new_attention, _attend),
    "TransformerEncoderLayer": (_new_block, _run_block),
    "TransformerDecoderLayer": (_new_block, _run_block),
    "TransformerEncoder": (_new_stack, _run_stack),
    "TransformerDecoder": (_new_stack, _run_stack),
}


def _class(name: str, **handlers: Any) -> Class:
    bases = [BASES[base] for base, pattern in TORCH_BASES.items() if re.fullmatch(pattern, name)]
    return library_class(name, [*bases, RESETTABLE], **handlers)


@cache
def layer_class(name: str) -> Class:
    if name in CONTAINERS or name in BASES:
        return CONTAINERS.get(name) or BASES[name]
    if name in TORCH:
        return _weighted_layer(name, TORCH[name])
    if name.removeprefix("Lazy") in TORCH:
        return _lazy(name, layer_class(name.removeprefix("Lazy")))
    if name in TORCH_RECURRENT:
        return _recurrent(name)
    if name in COMPOSITES:
        return _class(name, __init__=COMPOSITES[name][0], forward=COMPOSITES[name][1])
    if names.plain_name(name) in names.NORMS and name != "LocalResponseNorm":
        return _class(name, __init__=_new_norm, forward=weightless(name))
    return library_class(name, [MODULE], __init__=_new_weightless, forward=weightless(name))
