"""Layers that are told their initialiser and learn their fan-in later, as in Keras and Flax."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from initlint.frameworks import operations as names
from initlint.frameworks.initializers import KERAS, Initializer
from initlint.frameworks.layers import Layer
from initlint.source.description import (
    DEFAULT,
    UNKNOWN,
    Draw,
    Fans,
    Repeat,
    Role,
    Site,
    Spelling,
    Weight,
)
from initlint.source.numbers import ONE, Number, product, stand_in
from initlint.source.python.draws import read_call
from initlint.source.python.objects import Bound, Function, Instance
from initlint.source.python.operations import on_signal
from initlint.source.python.run import Run
from initlint.source.python.syntax import argument_site
from initlint.source.python.tensors import (
    Shape,
    Signal,
    Tensor,
    allocate,
    as_node,
    shape_from,
    step,
    through_layer,
)
from initlint.source.python.values import ABSENT, Call, Unknown, Value, as_size, plain, truth


def channels_last_fans(shape: Shape) -> Fans | None:
    if shape is None or len(shape) < 2:
        return None
    return Fans(product(shape[:-1]), product((*shape[:-2], shape[-1])))


class Drawer(Value):
    """An initialiser object, which gives a tensor for a shape."""

    def __init__(self, draw: Draw, spelling: Spelling, site: Site, repeats: bool = False) -> None:
        self.draw, self.spelling, self.site = draw, spelling, site
        # Whether it gives the same values for the same shape, and the layers that it has served.
        self.repeats = repeats
        self.served: list[Weight] = []

    def call(self, run: Run, call: Call) -> Tensor:
        shapes = [value for value in call.values if isinstance(value, (list, tuple))]
        shape = shape_from(shapes[:1]) if shapes else None
        fans = channels_last_fans(shape)
        return allocate(run, self.site, self.draw, shape, spelling=self.spelling, fans=fans)


class DrawerClass(Value):
    """Makes initialiser objects, and may itself be given where one is wanted."""

    def __init__(self, facts: Initializer, is_keras: bool) -> None:
        self.facts, self.is_keras = facts, is_keras

    def call(self, run: Run, call: Call) -> Any:
        if not self.facts.parameters and call.args:
            return self.call(run, Call(call.site)).call(run, call)
        draw, spelling = read_call(self.facts, call)
        # Only a seed generator, which is no number, makes each call draw afresh.
        seed = plain(call.keywords.get("seed"))
        is_random = draw.kind in ("normal", "uniform", "scheme")
        repeats = self.is_keras and is_random and (seed is None or type(seed) is int)
        return Drawer(draw, spelling, call.site, repeats)


def initialise(run: Run, weight: Weight, initializer: Any, site: Site, keyed: bool) -> None:
    """Record what `initializer` does to `weight`. A `keyed` function takes a random key first."""

    def write(option: Any) -> None:
        if type(option) is str and (facts := KERAS.get(names.plain_name(option))):
            option = DrawerClass(facts, is_keras=False)
        if type(option) is DrawerClass:
            option = option.call(run, Call(site))
        if type(option) in (Function, Bound):
            shape = weight.shape or Unknown("shape")
            made = run.call(option, Call(site, [Unknown("key"), shape] if keyed else [shape]))
            if type(made) is Tensor and len(starts := made.weight.starts) == 1:
                option = Drawer(starts[0].draw, starts[0].spelling or Spelling(""), starts[0].site)
        if type(option) is Drawer:
            fans = channels_last_fans(weight.shape) if weight.role == "parameter" else None
            run.record(weight, option.draw, option.site, spelling=option.spelling, fans=fans)
        else:
            run.record(weight, DEFAULT if option is None else UNKNOWN, site)

    run.network.weights.append(weight)
    run.record(weight, DEFAULT, weight.site)
    if initializer is not None:
        run.spread(initializer, write)


def new_parameter(run: Run, call: Call, shape: Any, initializer: Any, keyed: bool) -> Tensor:
    """`add_weight` and `self.param`."""
    weight = Weight(call.site, "parameter", shape_from([shape]))
    weight.frozen = call.keywords.get("trainable", True) is not True
    initialise(run, weight, initializer, argument_site(call.site, "initializer"), keyed)
    return Tensor(weight, weight.shape)


def construct(run: Run, call: Call, facts: Layer, keyed: bool) -> None:
    layer: Instance = call.args[0]
    given = call.keywords | dict(zip(facts.arguments, call.args[1:], strict=False))
    layer.attrs["activation"] = given.get("activation")
    weight = Weight(layer.site, facts.role, _shape(facts, given))
    weight.fans = channels_last_fans(weight.shape)
    weight.frozen = given.get("trainable", True) is not True
    weight.name = given["name"] if type(given.get("name")) is str else ""
    initializer = given.get(facts.initializer, Unknown("initializer") if call.open else None)
    initialise(run, weight, initializer, argument_site(call.site, facts.initializer), keyed)
    layer.attrs["embedding" if facts.role == "embedding" else "kernel"] = Tensor(
        weight, weight.shape
    )
    layer.attrs["initializer"] = initializer
    if facts.role != "embedding" and truth(given.get("use_bias", True)) is not False:
        weight.bias = _vector(run, layer, "bias")
        keyword = "bias_init" if keyed else "bias_initializer"
        zeros = given.get(keyword, "zeros")
        initialise(run, weight.bias, zeros, argument_site(call.site, keyword), keyed)


def _vector(run: Run, layer: Instance, role: Role) -> Weight:
    layer.attrs[role] = Tensor(Weight(layer.site, role), None)
    return layer.attrs[role].weight  # type: ignore[no-any-return]


def _shape(facts: Layer, given: Mapping[str, Any]) -> tuple[Number, ...]:
    sizes = [given.get(name, Unknown(name)) for name in facts.arguments]
    if facts.role == "embedding" or facts.arguments[0] == "in_features":
        inputs, outputs = sizes[:2]
    else:
        declared = given.get("input_shape")
        last = declared[-1] if isinstance(declared, (list, tuple)) and declared else None
        inputs, outputs = given.get("input_dim", last or UNBUILT), sizes[0]
    kernel = given.get("kernel_size", ()) if facts.role == "conv" else ()
    field = kernel if isinstance(kernel, (list, tuple)) else [kernel] * facts.rank
    return tuple(as_size(size) for size in (*field, inputs, outputs))


# The fan-in of a layer that has yet to see its input.
UNBUILT = stand_in("input width")


def forward(run: Run, call: Call) -> Any:
    layer, site = call.args[0], call.args[0].site
    source = as_node(run, call.get(1, "inputs"), site)
    tensor = layer.attrs.get("kernel") or layer.attrs.get("embedding")
    if type(tensor) is not Tensor or tensor.weight.shape is None:
        return step("opaque", site, [source])
    weight = tensor.weight
    if not weight.uses:
        source.width = source.width or stand_in(f"width {run.new_arm()}")
        _build(run, weight, source.width, layer.attrs["initializer"])
    fans = None if weight.role == "embedding" else weight.fans
    result = through_layer(run, site, weight, Signal(source), fans)
    result.node.width = (weight.shape or (ONE,))[-1]
    if weight.role == "recurrent":
        return step("activation", site, [result.node], "gates")
    return activate(run, layer.attrs["activation"], result, argument_site(site, "activation"))


def _build(run: Run, weight: Weight, width: Number | None, initializer: Any) -> None:
    *field, inputs, outputs = weight.shape or (UNBUILT, ONE)
    if width and inputs.matches(UNBUILT) and type(initializer) not in (Function, Bound):
        inputs = width
        weight.shape = (*field, inputs, outputs)
        weight.fans = channels_last_fans(weight.shape)
    if type(initializer) is Drawer and initializer.repeats and not inputs.matches(UNBUILT):
        for twin in initializer.served:
            shapes = twin.shape or (), weight.shape or ()
            if len(shapes[0]) == len(shapes[1]) and all(map(Number.matches, *shapes)):
                run.network.repeats.append(Repeat(initializer.site, twin.site, (), weight.site))
                break
        initializer.served.append(weight)


def activate(run: Run, activation: Any, source: Any, site: Site) -> Any:
    """Apply an activation that is given as a name, a function or a layer."""

    def apply(option: Any) -> Any:
        if option is None or option == "linear":
            return source
        if type(option) is not str:
            return run.call(option, Call(site, [source]))
        result = on_signal(run, names.plain_name(option), Call(site, [source]))
        return step("opaque", site, [as_node(run, source, site)]) if result is ABSENT else result

    return run.spread(activation, apply)
