"""PyTorch's functions."""

from __future__ import annotations

import re
from typing import Any

from initlint.frameworks import initializers
from initlint.frameworks.operations import plain_name
from initlint.source.description import EMPTY, UNKNOWN, channels_first_fans
from initlint.source.numbers import IGNORED_SLOPE
from initlint.source.python.draws import read_call, torch_gain
from initlint.source.python.libraries.layers import itself
from initlint.source.python.libraries.numpy import PLAIN_ARRAYS, from_data, plain_array
from initlint.source.python.libraries.torch_layers import layer_class
from initlint.source.python.libraries.torch_module import as_buffer
from initlint.source.python.objects import Instance
from initlint.source.python.run import Run
from initlint.source.python.tensors import Tensor, allocate, as_tensor, derive, fill, shape_from
from initlint.source.python.values import (
    ABSENT,
    Call,
    Handler,
    Native,
    Unknown,
    as_number,
    present,
    weights_in,
)

SIZE_NAME = re.compile(
    r"(?:^|[._])(?:dim|size|features|channels|hidden|num|n|d|units|width|out|in)(?:_\w+)?$"
)


def initializer(name: str, extended: bool = False) -> Any:
    table = initializers.TORCH | (initializers.TORCH_EXTENSIONS if extended else {})
    facts = table.get(plain_name(name))
    if facts is None:
        return ABSENT

    accepted = {"tensor", "generator", *(parameter.keyword for parameter in facts.parameters)}

    def handler(run: Run, call: Call) -> Any:
        # With a keyword that PyTorch lacks, it is some other function of that name, or it raises.
        rest = call.rest
        rest.open |= not call.keywords.keys() <= accepted
        draw, spelling = read_call(facts, rest)

        def write(target: Any) -> Any:
            if tensor := as_tensor(run, target, call.site):
                fans = channels_first_fans(tensor.shape or ())
                fill(run, tensor, draw, call.site, spelling=spelling, fans=fans)
            return tensor or target

        return run.spread(call.get(0, "tensor"), write)

    return Native(handler)


def _calculate_gain(run: Run, call: Call) -> Any:
    nonlinearity, slope = call.get(0, "nonlinearity"), as_number(call.get(1, "param"))
    gain = torch_gain(nonlinearity, slope)
    if gain and slope and slope.known and slope.value and nonlinearity != "leaky_relu":
        return gain.marked(IGNORED_SLOPE)
    return gain or Unknown("gain")


def _fans(run: Run, call: Call) -> Any:
    tensor = call.get(0)
    fans = channels_first_fans(tensor.shape or ()) if type(tensor) is Tensor else None
    return tuple(fans) if fans else (Unknown("fan_in"), Unknown("fan_out"))


def _one_fan(run: Run, call: Call) -> Any:
    mode = call.get(1, "mode")
    return _fans(run, call)[mode == "fan_out"] if type(mode) is str else Unknown("fan")


def as_parameter(run: Run, call: Call) -> Any:
    def promote(data: Any) -> Tensor:
        if type(data) is not Tensor:
            data = allocate(run, call.site, UNKNOWN, None)
        data.mark_read()
        if data.partial and data.weight.role == "array":
            data = derive(run, data, call.site)
        weight = data.weight
        if weight.role == "array":
            weight.role, weight.shape, weight.name, weight.copy_of = (
                "parameter",
                data.shape,
                "",
                None,
            )
            run.progress += 1
        trainable = call.keywords.get("trainable", call.get(1, "requires_grad", True))
        weight.frozen = trainable is not True
        return Tensor(weight, data.shape)

    return run.spread(call.get(0, "data", call.keywords.get("initial_value")), promote)


def _legacy_tensor(run: Run, call: Call) -> Any:
    """`torch.Tensor(2, 3)` is empty memory, and `torch.Tensor([2, 3])` is data."""

    def is_size(value: Any) -> bool:
        number = as_number(value)
        return number is not None and all(map(SIZE_NAME.search, number.unknowns))

    if len(call.args) > 1 or (call.args and is_size(call.args[0])):
        return allocate(run, call.site, EMPTY, shape_from([tuple(call.args)]))
    return from_data("tensor").handler(run, call)


def _normal(run: Run, call: Call) -> Any:
    size = call.get(2, "size")
    if size is None:
        return run.unresolved("normal", call, trusted=True)
    draw, spelling = read_call(initializers.TORCH["normal"], call)
    return allocate(run, call.site, draw, shape_from([size]), spelling=spelling)


def _skip_init(run: Run, call: Call) -> Any:
    layer = run.call(call.get(0), call.rest)
    for weight in weights_in(layer, build=True):
        run.record(weight, EMPTY, call.site)
    return layer


def _normalising(recomputes: bool) -> Handler:
    """`weight_norm` and `spectral_norm`. The first makes `.weight` a value worked out afresh."""

    def handler(run: Run, call: Call) -> Any:
        layer = call.get(0, "module")
        tensor = layer.attrs.get("weight") if type(layer) is Instance else None
        if type(tensor) is Tensor:
            tensor.weight.normalised = True
            if recomputes:
                layer.attrs["weight_v"] = tensor
                layer.attrs["weight"] = derive(run, tensor, call.site)
        return layer

    return handler


def _vector_to_parameters(run: Run, call: Call) -> None:
    vector = call.get(0, "vec")
    start = vector.weight.start_if("constant") if type(vector) is Tensor else None
    for weight in weights_in(call.get(1, "parameters")):
        run.record(weight, start.draw if start else UNKNOWN, start.site if start else call.site)


def _zero_each(run: Run, call: Call) -> None:
    for tensor in run.elements(call.get(0), call.site):
        run.method(present(tensor), "zero_", Call(call.site))


def _checkpoint(run: Run, call: Call) -> Any:
    return run.call(call.get(0), Call(call.site, call.args[1:]))


def _sharded(run: Run, call: Call) -> Any:
    """Sharding wrappers, which may be told how to fill the model."""
    if "param_init_fn" in call.keywords or call.open:
        run.hand_over("init", call, trusted=False)
    return call.get(0, "module")


FUNCTIONS: dict[str, Handler] = {
    "calculate_gain": _calculate_gain,
    "_calculate_fan_in_and_fan_out": _fans,
    "_calculate_correct_fan": _one_fan,
    "Parameter": as_parameter,
    "Buffer": lambda run, c: as_buffer(run, c.get(0), c.keywords.get("persistent"), c.site),
    "Variable": itself,
    "Size": itself,
    "normal": _normal,
    "vector_to_parameters": _vector_to_parameters,
    "_foreach_zero_": _zero_each,
    "skip_init": _skip_init,
    "weight_norm": _normalising(recomputes=True),
    "spectral_norm": _normalising(recomputes=False),
    **dict.fromkeys(("FullyShardedDataParallel", "fully_shard"), _sharded),
    **dict.fromkeys(("Tensor", "FloatTensor", "DoubleTensor", "HalfTensor"), _legacy_tensor),
    **dict.fromkeys((*PLAIN_ARRAYS, "LongTensor", "BoolTensor", "nonzero"), plain_array),
}


def member(path: list[str]) -> Any:
    name = path[-1]
    if "init" in path[:-1] and (found := initializer(name)) is not ABSENT:
        return found
    if name in FUNCTIONS:
        return Native(FUNCTIONS[name])
    if name == "tensor":
        return from_data(name)
    if path[-2:] == ["checkpoint", "checkpoint"]:
        return Native(_checkpoint)
    is_class = name.lstrip("_")[:1].isupper() and "Parallel" not in name
    return layer_class(name) if is_class and path[1] == "nn" else ABSENT
