"""Two sets of inputs that differ as the rows of a batch do.

The signal is the difference between a pass over each. That needs no batch axis inside the model,
and with the random state the same in both, noise that the model draws is not taken for signal.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from initlint.frameworks.torch_runtime import STRUCTURE_INPUTS
from initlint.runtime.gauges import is_real_valued
from initlint.runtime.nested import replace_tensors, tensors_in
from initlint.thresholds import signal as limits
from initlint.weights.names import words_in


class Inputs(NamedTuple):
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    def changed(self, change: Callable[[Tensor], Tensor]) -> Inputs:
        """A tensor that is passed twice, as query and key may be, stays one tensor."""
        done: dict[int, Tensor] = {}

        def once(tensor: Tensor) -> Tensor:
            if id(tensor) not in done:
                done[id(tensor)] = change(tensor)
            return done[id(tensor)]

        return Inputs(replace_tensors(self.args, once), replace_tensors(self.kwargs, once))

    def copy(self) -> Inputs:
        """The model may write into its inputs, and backward into their `grad`."""
        return self.changed(lambda t: t.detach().clone().requires_grad_(t.requires_grad))


class Variation:
    """`first` is the given inputs, perturbed if their rows are alike. `twins` differ from it."""

    def __init__(self, model: nn.Module, given: Inputs) -> None:
        self._generator = torch.Generator().manual_seed(0)
        data = _data(model, given)
        rows = len(data[0]) if data else 0
        if 0 < rows < limits.MIN_NORMALISED_ROWS and _has_batch_norm(model):
            given = given.changed(lambda tensor: _repeated(tensor, rows))
            data = _data(model, given)
            given = self._change(given, data[:1] + _floats(data), self._perturbed)
            data = _data(model, given)
        alike = [t for t in data[:1] + _floats(data) if _is_degenerate(t)]
        self.first = self._change(given, alike, self._perturbed)
        data = _data(model, self.first)
        # Inputs may have to agree with each other, so the second choice varies only one.
        choices = [data, data[:1]][: len(data)]
        self.twins = [self._change(self.first, chosen, self._other) for chosen in choices]

    @staticmethod
    def _change(inputs: Inputs, chosen: list[Tensor], change: Callable[[Tensor], Tensor]) -> Inputs:
        ids = set(map(id, chosen))
        return inputs.changed(
            lambda t: change(t.detach()).requires_grad_(t.requires_grad) if id(t) in ids else t
        )

    def _other(self, tensor: Tensor) -> Tensor:
        if _rows_are_alike(tensor):
            return self._perturbed(tensor)
        # One row twice, so that even a model that ignores their order sees a change.
        return torch.cat([tensor[1:], tensor[1:2]])

    def _perturbed(self, tensor: Tensor) -> Tensor:
        """Stays between zero and the given values, which keeps pixels, rates and ids valid."""
        noise = torch.rand(tensor.shape, generator=self._generator).to(tensor.device)
        if is_real_valued(tensor):
            return (tensor * noise if tensor.any() else noise).to(tensor.dtype)
        if tensor.numel() == 1:
            return (tensor == 0).to(tensor.dtype)
        if not _is_constant(tensor):
            return torch.cat([tensor.flatten()[1:], tensor.flatten()[:1]]).view(tensor.shape)
        ranks = noise.flatten().argsort().view(tensor.shape)
        return (ranks % (max(int(tensor.max()), 1) + 1)).to(tensor.dtype)


def _data(model: nn.Module, inputs: Inputs) -> list[Tensor]:
    """The tensors that hold examples, the main one first; not masks, lengths or edge lists."""
    names = argument_names(model, len(inputs.args))
    named = [*zip(names, inputs.args, strict=True), *inputs.kwargs.items()]
    named = [
        pair
        for name, value in named
        for pair in (value.items() if isinstance(value, Mapping) else [(name, value)])
    ]
    usable = [
        (bool(words_in(str(name)) & STRUCTURE_INPUTS), tensor)
        for name, value in named
        for tensor in tensors_in(value)
        if tensor.layout == torch.strided and not tensor.is_nested
        if tensor.dim() and tensor.numel() and not _is_additive_mask(tensor)
    ]
    # A model's first argument is data whatever it is called, such as the positions of a NeRF.
    first = next(tensors_in(inputs.args[:1]), None)
    data = [tensor for structure, tensor in usable if not structure or tensor is first]
    if not usable:
        return []
    main, *others = data or [usable[0][1]]
    return [main, *(t for t in others if is_real_valued(t) or _holds_labels(t, len(main)))]


def argument_names(model: nn.Module, count: int) -> list[str]:
    scripted = isinstance(model, torch.jit.ScriptModule)
    names = [] if scripted else list(inspect.signature(model.forward).parameters)
    return (names + [""] * count)[:count]


def _holds_labels(tensor: Tensor, rows: int) -> bool:
    """Lengths and offsets are sorted, and masks are boolean or constant."""
    if tensor.dtype == torch.bool or len(tensor) != rows or _rows_are_alike(tensor):
        return False
    steps = tensor.long().diff()
    return tensor.dim() > 1 or bool((steps > 0).any() and (steps < 0).any())


def _is_additive_mask(tensor: Tensor) -> bool:
    if not tensor.is_floating_point():
        return False
    blocked = tensor <= limits.MASK_VALUE
    return bool(blocked.any() and (blocked | (tensor == 0)).all())


def _floats(data: list[Tensor]) -> list[Tensor]:
    return list(filter(is_real_valued, data))


def _rows_are_alike(tensor: Tensor) -> bool:
    return bool((tensor == tensor[:1]).all())


def _is_constant(tensor: Tensor) -> bool:
    return _rows_are_alike(tensor.flatten())


def _is_degenerate(tensor: Tensor) -> bool:
    """A norm would turn it into zeros. One row of different values is sound."""
    if tensor.numel() == 1:
        return is_real_valued(tensor) and not tensor.any()
    return _is_constant(tensor) or (len(tensor) > 1 and _rows_are_alike(tensor))


def _has_batch_norm(model: nn.Module) -> bool:
    return any(isinstance(module, nn.modules.batchnorm._BatchNorm) for module in model.modules())


def _repeated(tensor: Tensor, rows: int) -> Tensor:
    if not tensor.dim() or len(tensor) != rows:
        return tensor
    return tensor.repeat_interleave(-(-limits.MIN_NORMALISED_ROWS // rows), dim=0)
