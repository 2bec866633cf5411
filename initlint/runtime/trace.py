"""What one forward and backward pass showed."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class LayerSignal:
    """One weighted layer's output. Numbers that could not be measured are NaN."""

    name: str
    # The title of the activation that it feeds, such as "ReLU"; None if there is none.
    activation: str | None
    rms: float
    # The RMS of its variation across the batch.
    signal: float
    # The share of its units that are dead or saturated after the activation.
    inactive: float
    # The RMS of the gradient at its output.
    gradient: float


@dataclass
class Trace:
    # In the order in which they ran.
    layers: list[LayerSignal] = field(default_factory=list)
