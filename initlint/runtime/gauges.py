"""Measurements of live tensors, on their own device."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from initlint.runtime.trace import Level
from initlint.thresholds import signal as limits


def is_sharded(tensor: Tensor) -> bool:
    # Importing DTensor to ask would cost every probe a second.
    return hasattr(tensor, "device_mesh")


def local(tensor: Tensor) -> Tensor:
    return plain(torch.func.debug_unwrap(tensor).detach())


def plain(values: Tensor) -> Tensor:
    """The values that this process holds, as a dense tensor of real numbers."""
    values = values.to_local() if is_sharded(values) else values  # type: ignore[attr-defined]
    if values.is_meta:
        return torch.zeros(0)
    if values.is_sparse:
        return values.coalesce().values()
    if values.is_nested or values.layout != torch.strided:
        return values.values()
    return torch.view_as_real(values.resolve_conj()) if values.is_complex() else values


def is_real_valued(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _widened(values: Tensor) -> Tensor:
    return values if values.dtype == torch.float64 else values.float()


def rms(tensor: Tensor) -> float:
    values = _widened(local(tensor))
    if not values.numel():
        return 0.0
    norm = float(torch.linalg.vector_norm(values))
    smallest, largest = limits.F32_SAFE_NORMS
    if not smallest < norm < largest and values.any():
        norm = float(torch.linalg.vector_norm(values.cpu().double()))
    return norm / math.sqrt(values.numel())


def peak(tensor: Tensor) -> float:
    values = _widened(local(tensor))
    if not values.numel():
        return 0.0
    low, high = torch.aminmax(values)
    return float(torch.maximum(-low, high))


def level(tensor: Tensor, twin: Tensor | None) -> Level:
    """`twin` is the same place's value for other inputs; two draws differ by √2 of their spread."""
    if twin is None:
        return Level(rms(tensor))
    values = _widened(local(tensor))
    if values.shape != twin.shape:
        # An expert gets as many rows as are routed to it.
        shared = min(values.numel(), twin.numel())
        if not shared:
            return Level(rms(tensor))
        values, twin = values.reshape(-1)[:shared], twin.reshape(-1)[:shared]
    return Level(rms(tensor), rms(values - _widened(twin)) / math.sqrt(2))


def inactive_share(activation: str, tensor: Tensor, axis: int, units: int) -> float:
    """The share of units on which `activation` is flat for every one of these inputs."""
    values = local(tensor)
    if not values.numel() or activation not in limits.DEAD_BELOW | limits.SATURATED_ABOVE:
        return 0.0
    values = values if values.dim() > 1 else values.reshape(1, -1)
    if values.shape[axis] != units and units in values.shape:
        axis = values.dim() - 1 - values.shape[::-1].index(units)
    others = [other for other in range(values.dim()) if other != axis % values.dim()]
    if activation in limits.DEAD_BELOW:
        flat = values.amax(others) <= limits.DEAD_BELOW[activation]
    else:
        flat = values.abs().amin(others) > limits.SATURATED_ABOVE[activation]
    return float(flat.float().mean())
