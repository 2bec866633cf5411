"""Flax, in its linen and nnx forms, and JAX beneath it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from initlint.frameworks import initializers
from initlint.frameworks.layers import LINEN, NNX
from initlint.frameworks.operations import plain_name
from initlint.source.description import UNKNOWN, Site, Weight
from initlint.source.python.draws import read_call
from initlint.source.python.libraries import declared, numpy
from initlint.source.python.libraries.layers import (
    add_parts,
    in_sequence,
    itself,
    library_class,
    note_listed,
    nothing,
    weightless,
    with_signals,
)
from initlint.source.python.libraries.torch import as_parameter
from initlint.source.python.objects import Class
from initlint.source.python.run import Run
from initlint.source.python.tensors import Tensor, allocate, copy_values, shape_from
from initlint.source.python.values import (
    ABSENT,
    Call,
    Handler,
    Native,
    Unknown,
    Value,
    weights_in,
)


class Tree(Value):
    """A model's parameters, apart from the model. Any branch of it stands for the whole."""

    def __init__(self, leaves: list[Tensor]) -> None:
        self.leaves = leaves

    def contents(self) -> Sequence[Any]:
        return self.leaves

    def item(self, run: Run, key: Any, site: Site) -> Any:
        return self if key == "params" else Unknown("branch")

    def set_item(self, run: Run, key: Any, value: Any, site: Site) -> None:
        self.leaves = value.leaves if type(value) is Tree else []

    def method(self, run: Run, name: str, call: Call) -> Any:
        return self if name in ("unfreeze", "copy") else Unknown(name)


def _tree_of(run: Run, weights: list[Weight], site: Site) -> Tree:
    if not any(weight.is_matrix for weight in weights):
        weights = [run.add_weight(Weight(site, "dense", assumed=True), UNKNOWN)]
    return Tree([Tensor(weight, weight.shape) for weight in weights if weight.role != "array"])


def _init_with_output(run: Run, call: Call) -> tuple[Any, Tree]:
    model, before = call.args[0], len(run.network.weights)
    result = _run(run, call)
    return result, _tree_of(run, weights_in(model) + run.network.weights[before:], call.site)


def _init(run: Run, call: Call) -> Tree:
    tree = _init_with_output(run, call)[1]
    run.runs_model = False
    return tree


def _run(run: Run, call: Call) -> Any:
    """The first argument of `init` and `apply` is not the model's."""
    model = call.args[0]
    return run.call(model, with_signals(run, call.with_args(model, *call.args[2:])).rest)


def _apply(run: Run, call: Call) -> Any:
    """Runs the model on the parameters that it is given, whatever its own initialisers say."""
    result = _run(run, call)
    run.runs_model = False
    run.note_trial(weights_in(call.get(1)), call.site)
    return result


def _param(run: Run, call: Call) -> Tensor:
    tensor = declared.new_parameter(run, call, call.get(3, "shape"), call.get(2), keyed=True)
    if type(name := call.get(1)) is str:
        tensor.weight.name = name
    return tensor


def _setup(run: Run, call: Call) -> None:
    call.args[0].special(run, "setup", call.site)


FUNCTIONAL: dict[str, Handler] = {
    "init": _init,
    "init_with_output": _init_with_output,
    "apply": _apply,
}
RECORD = library_class("Record")
LINEN_MODULE = library_class(
    "FlaxModule",
    [RECORD],
    __post_init__=_setup,
    __assigning__=note_listed,
    param=_param,
    **FUNCTIONAL,
)
NNX_MODULE = library_class(
    "FlaxModule", __init__=nothing, __assigning__=note_listed, eval=itself, train=itself
)
# Flax's own layers take ordinary arguments, and are no records.
BUILT_IN = library_class("FlaxLayer", **FUNCTIONAL)


def _new_sequential(run: Run, call: Call) -> None:
    first = call.get(1, "layers")
    layers = first if isinstance(first, (list, tuple)) else call.args[1:]
    add_parts(run, call.args[0], layers, call.site)


@cache
def _layer_class(name: str, is_nnx: bool) -> Class:
    facts = (NNX if is_nnx else LINEN).get(name)
    construct: Handler = nothing
    forward = weightless(name)
    if facts:
        construct = lambda run, call: declared.construct(run, call, facts, keyed=True)  # noqa: E731
        forward = declared.forward
    elif name == "Sequential":
        construct = _new_sequential
        forward = lambda run, c: in_sequence(run, c.args[0].parts, c.get(1), c.site)  # noqa: E731
    return library_class(name, [BUILT_IN], __init__=construct, __call__=forward)


def _tree_map(run: Run, call: Call) -> Any:
    function, tree, site = call.get(0), call.get(1), call.site
    if type(tree) is Unknown:
        tree = _tree_of(run, [], site)
    if isinstance(tree, dict) and len(call.args) == 2:
        return {key: _tree_map(run, Call(site, [function, item])) for key, item in tree.items()}
    if type(tree) is not Tree or len(call.args) > 2:
        return run.call(function, call.rest) if type(tree) is Tensor else Unknown("tree")
    leaves = []
    for leaf in tree.leaves:
        old = leaf.weight
        new = Weight(site, old.role, old.shape, old.name, assumed=True)
        leaves.append(Tensor(run.add_weight(new, UNKNOWN), old.shape))
        copy_values(run, leaves[-1], run.call(function, Call(site, [leaf])), site)
    return Tree(leaves)


def _update(run: Run, call: Call) -> None:
    state = call.get(1)
    leaves = state.leaves if type(state) is Tree else []
    for position, weight in enumerate(w for w in weights_in(call.get(0)) if w.role != "array"):
        start = leaves[position].weight.start_if("constant") if position < len(leaves) else None
        run.record(weight, start.draw if start else UNKNOWN, start.site if start else call.site)


def _random(name: str) -> Native:
    def handler(run: Run, call: Call) -> Tensor:
        draw, spelling = read_call(initializers.JAX_RANDOM[name], call.with_args(*call.args[2:]))
        return allocate(run, call.site, draw, shape_from([call.get(1, "shape")]), spelling=spelling)

    return Native(handler)


def _transformed(run: Run, call: Call) -> Any:
    """`jax.grad(f)` runs `f`, and gives something else."""
    function = call.get(0)

    def handler(run: Run, inner: Call) -> Unknown:
        run.call(function, inner)
        return Unknown("gradient")

    return Native(handler)


FUNCTIONS: dict[str, Handler] = {
    "tree_map": _tree_map,
    "Param": as_parameter,
    "state": lambda run, call: _tree_of(run, weights_in(call.get(0)), call.site),
    "update": _update,
    "List": itself,
    **dict.fromkeys(("freeze", "unfreeze", "FrozenDict"), itself),
    **dict.fromkeys(("grad", "value_and_grad"), _transformed),
}


def member(path: list[str]) -> Any:
    name, simple = path[-1], plain_name(path[-1])
    if "initializers" in path[:-1]:
        facts = initializers.JAX.get(simple)
        return declared.DrawerClass(facts, is_keras=False) if facts else ABSENT
    if "random" in path[:-1]:
        return _random(simple) if simple in initializers.JAX_RANDOM else ABSENT
    if "numpy" in path[:-1]:
        return numpy.member(path)
    if path[-2:] == ["tree", "map"]:
        name = "tree_map"
    if name in FUNCTIONS:
        return Native(FUNCTIONS[name])
    if name == "Module":
        return NNX_MODULE if "nnx" in path else LINEN_MODULE
    is_layer = name[0].isupper() and path[1] in ("linen", "nnx") and name != "Rngs"
    return _layer_class(name, "nnx" in path) if is_layer else ABSENT
