"""Stand-ins for models that we cannot see, so that what is done to them still shows."""

from __future__ import annotations

import re
from typing import Any

from initlint.frameworks import words
from initlint.frameworks.operations import CASTS, plain_name
from initlint.source.description import LOADED, Site
from initlint.source.python.libraries.layers import output_of
from initlint.source.python.libraries.torch_layers import layer_class
from initlint.source.python.libraries.torch_module import MODULE
from initlint.source.python.objects import Class, Instance
from initlint.source.python.run import Run
from initlint.source.python.tensors import Signal, signals_in
from initlint.source.python.values import ABSENT, Call, Unknown, reachable, weights_in

# Only a model has these methods.
MODEL_METHODS = words(
    """parameters named_parameters modules named_modules children named_children state_dict
    load_state_dict to_empty"""
)
SAME_MODEL = frozenset({"eval", "train", "requires_grad_"})
RUNNING = frozenset({"forward", "generate", "predict", "encode", "decode", "sample"})
# The name of what an imported class or function gave.
IMPORTED_CALL = re.compile(r"\w+\.[\w.]+\(.*\)")
VISION = re.compile(r"vision|timm|resnet|vgg|densenet|efficientnet|mobilenet|convnext", re.I)
# The layers that a stand-in holds, by name and class.
GENERIC_PARTS = {"_first": "Linear", "_second": "Linear"}
VISION_PARTS = {"conv1": "Conv2d", "conv2": "Conv2d", "fc": "Linear"}


def assume_layer(run: Run, cls: Class, site: Site) -> Instance:
    layer = cls.call(run, Call(site))
    for found in reachable(layer):
        if type(found) is Instance:
            found.assumed = found.has_run = True
    for weight in weights_in(layer):
        weight.assumed = True
    return layer


def assume_parts(run: Run, model: Instance, parts: dict[str, str] = GENERIC_PARTS) -> None:
    model.assumed = True
    for name, cls in parts.items():
        model.attrs[name] = assume_layer(run, layer_class(cls), model.site)
    # Lets a test for any other class of layer go either way.
    model.attrs["unseen"] = Unknown("module")


def _assume_model(run: Run, unknown: Unknown, site: Site, parts: dict[str, str]) -> Instance:
    unknown.model = model = assume_layer(run, MODULE, site)
    assume_parts(run, model, parts)
    return model


def loads_pretrained(function: str, call: Call) -> bool:
    weights = call.keywords.get("weights")
    is_named = type(weights) is str or "Weights" in getattr(weights, "name", "")
    return function == "from_pretrained" or call.keywords.get("pretrained") is True or is_named


def pretrained(run: Run, call: Call, origin: str) -> Unknown:
    parts = VISION_PARTS if VISION.search(origin) else GENERIC_PARTS
    unknown = Unknown("pretrained")
    model = _assume_model(
        run, unknown, call.site, {"table": origin} if origin == "Embedding" else parts
    )
    for weight in weights_in(model):
        run.record(weight, LOADED, call.site)
    return unknown


def assumed_method(run: Run, receiver: Unknown, name: str, call: Call) -> Any:
    """A module's method, called on an unknown; ABSENT for any other method."""
    if name == "from_pretrained":
        return pretrained(run, call, receiver.name)
    if name in SAME_MODEL and not call.keywords and len(call.args) < 2:
        return receiver
    if name in RUNNING and receiver.model:
        return run_assumed(run, receiver, call)
    is_apply = name == "apply" and len(call.values) == 1 and not signals_in(call.args)
    if name not in MODEL_METHODS and not is_apply:
        if receiver.model and plain_name(name) not in CASTS:
            run.hand_over(name, Call(call.site, [receiver]), trusted=False)
        return ABSENT
    model = receiver.model or _assume_model(run, receiver, call.site, GENERIC_PARTS)
    if name == "to_empty" and IMPORTED_CALL.fullmatch(receiver.name):
        # Built here, so whatever fills it from now on is in view.
        for weight in weights_in(model):
            weight.assumed, weight.name = False, ""
    result = run.unobserved(lambda: model.method(run, name, call))
    return receiver if result is model else result


def run_assumed(run: Run, unknown: Unknown, call: Call) -> Signal:
    run.run_unseen(unknown, call.site)
    return output_of(run, weights_in(unknown), call)
