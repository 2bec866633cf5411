"""From what the user gave to a model that is ready to run."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import nn

from initlint.findings import InitlintError, unknown_name
from initlint.runtime import memory
from initlint.runtime.failures import forward_pass, users_code
from initlint.runtime.inputs import Inputs
from initlint.runtime.names import named_tensors
from initlint.runtime.ranks import Ranks

Subject = nn.Module | Callable[[], Any]
# A function of the model, or the name of one of its methods.
Init = Callable[[Any], object] | str


class Built(NamedTuple):
    model: nn.Module
    # The inputs that the factory returned beside the model.
    inputs: Inputs | None = None
    unfilled: Mapping[str, int] = {}


def build(subject: Subject, init: Init | None) -> Built:
    if isinstance(subject, nn.Module) and init is None:
        return Built(_unwrapped(subject))
    if not callable(subject):
        raise InitlintError(
            f"cannot probe {type(subject).__name__} objects. Give a torch.nn.Module, or a "
            "function that takes no arguments and returns one."
        )
    with memory.poisoned():
        built = _build_once(subject, init)
    ranks, suspects = Ranks(built.model), memory.poison_in(built.model)
    if not ranks.any(bool(suspects)):
        return built
    own = memory.unfilled_in(suspects, lambda: _build_once(subject, init).model)
    return built._replace(unfilled=sum(map(Counter, ranks.gather(own)), Counter()))


def _build_once(subject: Subject, init: Init | None) -> Built:
    if init is None:
        return _call(subject)
    if isinstance(subject, nn.Module):
        built = Built(_unwrapped(copy.deepcopy(subject)))
    else:
        with torch.device("meta"):
            built = _call(subject)._replace(inputs=None)
    model = built.model
    if isinstance(init, str) and not callable(getattr(model, init, None)):
        raise unknown_name("method", init, dir(type(model)))
    with users_code("the init function", "It is called with the model, after `to_empty`."):
        meshes = (getattr(p, "device_mesh", None) for p in model.parameters())
        mesh = next((mesh for mesh in meshes if mesh is not None), None)
        model.to_empty(device=torch.get_default_device() if mesh is None else mesh.device_type)
        with torch.no_grad():
            getattr(model, init)() if isinstance(init, str) else init(model)
    return built


def _call(factory: Callable[[], Any]) -> Built:
    with users_code("the factory", "It is called with no arguments."):
        made = factory()
    model, *rest = made if isinstance(made, tuple) and made else (made,)
    if not isinstance(model, nn.Module):
        raise InitlintError(
            f"the factory returned {type(model).__name__}. "
            "Return a torch.nn.Module, or a pair of the module and its inputs."
        )
    if not rest:
        return Built(_unwrapped(model))
    given = rest[0] if len(rest) == 1 else tuple(rest)
    if isinstance(given, Mapping):
        return Built(_unwrapped(model), Inputs((), dict(given)))
    return Built(_unwrapped(model), Inputs(given if isinstance(given, tuple) else (given,), {}))


def _unwrapped(model: nn.Module) -> nn.Module:
    """Wrappers hide the arguments' names, and DDP would wait for the other ranks."""
    if isinstance(model, (nn.DataParallel, nn.parallel.DistributedDataParallel)):
        return _unwrapped(model.module)
    compiled = dict(model.named_children()).get("_orig_mod")
    return model if compiled is None else _unwrapped(compiled)


def left_on_meta(model: nn.Module) -> list[str]:
    # accelerate keeps offloaded weights there, and loads each as its layer runs.
    if any(hasattr(module, "_hf_hook") for module in model.modules()):
        return []
    tensors = named_tensors(model)
    on_meta = [name for name, tensor in tensors.items() if tensor.is_meta]
    if on_meta and len(on_meta) == len(tensors):
        raise InitlintError(
            "the model is on the meta device, so it has no values. Name the function that fills "
            "it after `to_empty`, with `--init` or `init=`."
        )
    return on_meta


def materialised(model: nn.Module, inputs: Inputs) -> nn.Module:
    """Lazy modules become real on their first call, so a copy is called in the model's place."""
    if not any(map(nn.parameter.is_lazy, named_tensors(model).values())):
        return model
    # PyTorch can copy a lazy parameter, but not a lazy buffer.
    lazy = filter(nn.parameter.is_lazy, model.buffers())
    fresh = {id(b): nn.UninitializedBuffer(device=b.device, dtype=b.dtype) for b in lazy}  # type: ignore[call-arg]
    args, kwargs = inputs.copy()
    with forward_pass():
        model = copy.deepcopy(model, fresh).eval()
        model(*args, **kwargs)
    return model
