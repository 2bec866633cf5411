"""Finding tensors that nothing filled, by poisoning fresh memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from initlint.runtime.gauges import local
from initlint.runtime.names import named_tensors
from initlint.runtime.ranks import Ranks

WARN_ONLY = 1


@contextmanager
def poisoned() -> Iterator[None]:
    """In deterministic mode, PyTorch fills fresh memory with NaN or the largest integer."""
    mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(mode or WARN_ONLY)
    try:
        yield
    finally:
        # The user's code may have chosen a mode of its own meanwhile.
        if torch.get_deterministic_debug_mode() == WARN_ONLY:
            torch.set_deterministic_debug_mode(mode)


class Cleaned(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Fills fresh memory with harmless values, to tell poison from a NaN that was computed."""

    def __torch_dispatch__(
        self,
        func: Any,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if "empty" in func.__name__ and isinstance(result, Tensor) and _has_values(result):
            local(result).fill_(int(result.is_floating_point() or result.is_complex()))
        return result


def _has_values(tensor: Tensor) -> bool:
    dense = tensor.layout == torch.strided and not tensor.is_quantized
    return dense and not tensor.is_meta and not nn.parameter.is_lazy(tensor)


def _poison_in(tensor: Tensor) -> int:
    values = local(tensor)
    if values.is_floating_point():
        # A sum is far quicker than a mask, and is NaN if any value is.
        narrow = values.element_size() == 1
        return int(values.isnan().sum()) if narrow or values.sum().isnan() else 0
    highest = True if values.dtype == torch.bool else torch.iinfo(values.dtype).max
    found = values == highest
    # Narrow integers reach their largest value in earnest.
    return int(found.sum()) if values.element_size() > 2 or found.all() else 0


def poison_in(model: nn.Module) -> dict[str, int]:
    counts = {name: _poison_in(t) for name, t in named_tensors(model).items() if _has_values(t)}
    return {name: count for name, count in counts.items() if count}


def unfilled_in(suspects: Mapping[str, int], build: Callable[[], nn.Module]) -> dict[str, int]:
    """Those of the suspects' poison values that a build on clean memory does not have."""
    with Cleaned():  # type: ignore[no-untyped-call]
        model = build()
    meant = poison_in(model)
    return {name: n - meant.get(name, 0) for name, n in suspects.items() if n > meant.get(name, 0)}


def overwritten(model: nn.Module, unfilled: Mapping[str, int]) -> set[str]:
    """After a forward pass: the tensors that the pass itself writes to, such as a cache."""
    if not unfilled or Ranks(model).sharded:
        return set()
    left, tensors = poison_in(model), named_tensors(model)
    # Counting up from poison changes an integer too, without filling it.
    floats = [name for name in unfilled if tensors[name].is_floating_point()]
    return {name for name in floats if left.get(name, 0) < unfilled[name]}
