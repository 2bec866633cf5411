"""The parts of transformers, diffusers and timm that decide how weights start."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from initlint.frameworks import operations as names
from initlint.frameworks.layers import PLAIN_TORCH_MODULES, TORCH
from initlint.source.description import DEFAULT, Site
from initlint.source.python.libraries import torch
from initlint.source.python.libraries.layers import library_class, nothing
from initlint.source.python.libraries.torch_layers import layer_class
from initlint.source.python.libraries.torch_module import MODULE, sweep
from initlint.source.python.objects import Class, Instance
from initlint.source.python.run import Run
from initlint.source.python.tensors import Tensor, as_tensor, copy_values, fill
from initlint.source.python.values import ABSENT, Call, Native, Unknown, Value, weights_in

PACKAGES = ("transformers", "diffusers", "timm")
# Downloading, configuration, caching and the like, which set no weights. They are never read.
PLUMBING = re.compile(
    r"\w+\.(?:utils|integrations|generation|quantizers|loaders|hooks|data|models\.auto)\b"
    r"|transformers\.(?!pytorch_utils)\w+_utils\b|.*\.configuration_"
)
# The inherited `_init_weights` fills these, and any class named like a norm.
HANDLED = (*TORCH.keys() - {"EmbeddingBag", "ConvTranspose3d"}, "LSTM", "MultiheadAttention")


def _construct(run: Run, call: Call) -> None:
    call.args[0].attrs["config"] = call.get(1, "config", Unknown("config"))


def _post_init(run: Run, call: Call) -> None:
    """Each layer goes to the `_init_weights` of the nearest model above it."""
    root = call.args[0]

    def visit(_: str, layer: Any) -> None:
        root.method(run, "_init_weights", Call(call.site, [layer]))

    sweep(run, root, call.site, visit, skips=_is_done)
    for weight in weights_in(root):
        weight.finished = True


def _is_done(part: Any) -> bool:
    """Loaded tensors carry a flag that keeps inits off them, and an inner model sees to itself."""
    if type(part) is not Instance:
        return False
    blocks = [cls.scope.block for cls in part.cls.lineage if cls.scope and cls.scope.block]
    is_model = PRETRAINED_MODEL in part.cls.lineage
    return part.assumed or (is_model and any("post_init" in block.words for block in blocks))


def _init_weights(run: Run, call: Call) -> None:
    layer = call.get(1, "module")
    if type(layer) is Instance and (layer.cls.descends_from(*HANDLED) or "Norm" in layer.cls.name):
        for name, value in layer.attrs.items():
            if type(value) is Tensor and ("weight" in name or "bias" in name):
                fill(run, value, DEFAULT, call.site)


PRETRAINED_MODEL = library_class(
    "PreTrainedModel",
    [MODULE],
    __init__=_construct,
    _init_weights=_init_weights,
    tie_weights=nothing,
    **dict.fromkeys(("post_init", "init_weights", "initialize_weights"), _post_init),
)
PLAIN_MODULES = {name: library_class(name, [MODULE]) for name in PLAIN_TORCH_MODULES}


def _activation(run: Run, name: Any, site: Site) -> Any:
    if type(name) is str and names.plain_name(name) in names.ACTIVATIONS:
        return run.call(layer_class(name), Call(site))
    return Unknown("activation")


class ActivationTable(Value):
    def item(self, run: Run, key: Any, site: Site) -> Any:
        return _activation(run, key, site)


def _named_apply(run: Run, call: Call) -> Any:
    function, root = call.get(0, "fn"), call.get(1, "module")
    if type(root) is not Instance:
        return run.unresolved("init", call)

    def visit(name: str, layer: Any) -> None:
        if layer is not root or call.keywords.get("include_root") is True:
            run.call(function, Call(call.site, [], {"module": layer, "name": name}))

    sweep(run, root, call.site, visit)
    return root


def _copy(run: Run, call: Call) -> Any:
    def write(target: Any) -> Any:
        tensor = as_tensor(run, target, call.site)
        return tensor and copy_values(run, tensor, call.get(1), call.site)

    return run.spread(call.get(0), write)


MEMBERS = {
    "PreTrainedModel": PRETRAINED_MODEL,
    "ACT2FN": ActivationTable(),
    "get_activation": Native(lambda run, call: _activation(run, call.get(0), call.site)),
    "named_apply": Native(_named_apply),
    "copy_": Native(_copy),
    **PLAIN_MODULES,
}


def member(path: list[str]) -> Any:
    name = path[-1]
    if name in MEMBERS:
        return MEMBERS[name]
    if name == "DropPath":
        return layer_class(name)
    if name.endswith("Mixin"):
        return _mixin(name)
    return torch.initializer(name, extended=True) if name.endswith("_") else ABSENT


@cache
def _mixin(name: str) -> Class:
    return Class(name)
