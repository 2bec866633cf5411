"""Putting back whatever running a model changes."""

from __future__ import annotations

import random
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from initlint.runtime.gauges import is_sharded, local

CONTAINERS = (dict, OrderedDict, defaultdict, list, set, deque)


class RandomState:
    """The state of PyTorch's, NumPy's and Python's generators."""

    def __init__(self) -> None:
        self._cpu, self._numpy = torch.get_rng_state(), np.random.get_state()
        self._python = random.getstate()
        self._accelerator = None
        # Asking an accelerator that is not in use would start it.
        if torch.cuda.is_initialized() or torch.backends.mps.is_available():  # type: ignore[no-untyped-call]
            self._accelerator = torch.get_device_module().get_rng_state()

    def restore(self) -> None:
        torch.set_rng_state(self._cpu)
        np.random.set_state(self._numpy)
        random.setstate(self._python)
        if self._accelerator is not None:
            torch.get_device_module().set_rng_state(self._accelerator)


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


@contextmanager
def random_state_kept() -> Iterator[None]:
    state = RandomState()
    try:
        yield
    finally:
        state.restore()


class Snapshot:
    """A model's attributes, hooks and modes, and the values of its tensors.

    Forward passes write to more than buffers: `max_norm` rewrites an embedding, ActNorm sets its
    own parameters, and caches hang new tensors on modules.
    """

    def __init__(self, model: nn.Module) -> None:
        self._modules = list(model.modules())
        self.reshard()
        self._random = RandomState()
        holders: list[Any] = [vars(module) for module in self._modules]
        values = [value for attributes in holders for value in attributes.values()]
        holders += [value for value in values if type(value) in CONTAINERS]
        self._holders = [(holder, holder.copy()) for holder in holders]
        loose = [value for value in values if isinstance(value, Tensor) and not value.grad_fn]
        self._tensors = [_Saved(t) for t in (*model.parameters(), *model.buffers(), *loose)]

    def restore(self) -> None:
        self.reshard()
        for holder, content in self._holders:
            if holder or content:
                holder.clear()
                (holder.update if isinstance(holder, (dict, set)) else holder.extend)(content)
        for saved in self._tensors:
            saved.restore()
        self._random.restore()

    def reshard(self) -> None:
        """FSDP leaves gathered parameters in place after a forward pass with no backward."""
        for module in self._modules:
            if hasattr(type(module), "reshard"):
                module.reshard()  # type: ignore[operator]


class _Saved:
    def __init__(self, tensor: Tensor) -> None:
        self._tensor, self._data, self._gradient = tensor, tensor.data, tensor.grad
        self._requires_grad = tensor.requires_grad
        # On the CPU, since an accelerator has no room for a second copy of a large model.
        self._values = None if tensor.is_meta else local(tensor).to("cpu", copy=True)

    def restore(self) -> None:
        tensor = self._tensor
        if self._values is None:
            return
        if not is_sharded(tensor) and not tensor.is_inference():
            tensor.data = self._data
            tensor.requires_grad_(self._requires_grad)
        values = local(tensor)
        if values.shape != self._values.shape:
            values = local(tensor.resize_(self._values.shape))
        if not torch.equal(values.cpu(), self._values):
            # Through `data`, so that a graph that the caller still holds stays valid.
            values.data.copy_(self._values)
        tensor.grad = self._gradient
