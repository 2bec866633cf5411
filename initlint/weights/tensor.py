"""One tensor, described."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from initlint.frameworks import tensor_names as known
from initlint.theory.schemes import BOUND_PER_STD, stds_for

if TYPE_CHECKING:
    from initlint.checkpoints.stored import StoredTensor
    from initlint.weights.compare import Change
    from initlint.weights.layout import Layout
    from initlint.weights.names import Name
    from initlint.weights.statistics import Statistics

# Weights that multiply the signal, and so answer to their fans.
LAYERS = frozenset({"linear", "convolution", "recurrent", "experts"})
# Weights that are looked up or added, at whatever scale their author likes.
TABLES = frozenset({"embedding", "position", "parameter"})
ROLES = (*sorted(LAYERS), *sorted(TABLES), "adapter", "gain", "bias", "variance", "mask", "buffer")


@dataclass(eq=False, slots=True)
class Tensor:
    stored: StoredTensor
    parsed: Name
    layout: Layout | None
    # None when it is empty or not audited.
    measured: Statistics | None
    role: str = "buffer"
    schemes: list[str] = field(default_factory=list)
    bias: Tensor | None = None
    # The scheme that the user declared for it, and what rules that out, if anything does.
    declared: str | None = None
    rejection: str | None = None
    # How it differs from the checkpoint that training started from.
    change: Change | None = None
    is_matrix: bool = field(init=False)

    def __post_init__(self) -> None:
        # Axes of length 1 do not make a vector a matrix.
        shape = self.stored.shape
        self.is_matrix = self.measured is not None and len(shape) - shape.count(1) > 1

    @property
    def name(self) -> str:
        return self.stored.name

    @property
    def stats(self) -> Statistics:
        assert self.measured is not None
        return self.measured

    @property
    def axes(self) -> Layout:
        assert self.layout is not None
        return self.layout

    @property
    def has_fans(self) -> bool:
        if self.layout is None:
            return False
        two_axes = len(self.stored.shape) == 2
        return self.role in LAYERS or self.role == "adapter" or (self.role in TABLES and two_axes)

    @property
    def is_layer(self) -> bool:
        """A measured weight matrix or kernel."""
        return self.role in LAYERS and self.is_matrix

    @property
    def scales_signal(self) -> bool:
        """A layer whose scale is not divided out by weight or spectral normalisation."""
        return self.is_layer and self.parsed.leaf not in known.NORMALISED_LEAVES

    @property
    def is_weight(self) -> bool:
        """A measured layer or table."""
        return (self.role in LAYERS or self.role in TABLES) and self.is_matrix

    @property
    def is_as_declared(self) -> bool:
        """The user asked for exactly this, so its scale, centre and spread are not in question."""
        return self.declared is not None and self.rejection is None

    @property
    def looks_drawn(self) -> bool:
        """Its values could be a random initialiser's, untouched."""
        return bool(self.schemes) and not self.stats.constant

    @property
    def ratio(self) -> float:
        """RMS · √fan_in: the factor by which it scales a signal."""
        return self.stats.rms * math.sqrt(self.axes.fans.fan_in)

    @property
    def expected(self) -> dict[str, float]:
        stds = stds_for(*self.axes.fans)
        xavier, kaiming = stds["xavier_normal"], stds["kaiming_normal"]
        return {
            "xavier_std": xavier,
            "xavier_bound": BOUND_PER_STD * xavier,
            "kaiming_std": kaiming,
            "kaiming_bound": BOUND_PER_STD * kaiming,
        }
