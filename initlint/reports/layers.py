"""Which tensors a report lists, in what order, and on what scale."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from initlint.findings import SEVERITIES, Finding
from initlint.frameworks import tensor_names as known
from initlint.verdict import Report

if TYPE_CHECKING:
    from initlint.weights.checkpoint import Checkpoint
    from initlint.weights.tensor import Tensor

STAGES = {"init": "fresh", "trained": "trained", "unknown": "stage unknown"}
# A log scale covers at least this many decades, so that a healthy model looks level...
MIN_DECADES = 2
# ...and at most this many, so that one absurd value does not flatten the rest.
MAX_DECADES = 12


def blame(report: Report, path: str | None = None) -> Mapping[str, Finding]:
    """The worst finding on each tensor."""
    found = [f for f in report.findings if path in (None, f.path)]
    found.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return {finding.tensor: finding for finding in found if finding.tensor is not None}


def by_layer(blamed: Mapping[str, Finding]) -> Mapping[str, Finding]:
    """The same findings under their layers' names as well, as a probe's trace has them."""
    return {name.rpartition(".")[0]: finding for name, finding in blamed.items()} | dict(blamed)


def by_depth(checkpoint: Checkpoint) -> list[Tensor]:
    """Name order, but with embeddings first and heads last."""

    def depth(tensor: Tensor) -> tuple[str, int]:
        name = tensor.parsed
        if name.block is not None:
            return tensor.stored.component, 1
        first = tensor.role in ("embedding", "position") or name.mentions(known.EMBEDDINGS)
        last = name.mentions(known.HEADS) or name.layer in ("fc", *known.TOP_LEVEL_HEADS)
        return tensor.stored.component, 2 if last else 0 if first else 1

    return sorted(checkpoint.tensors, key=depth)


def left_aside(checkpoint: Checkpoint) -> dict[str, list[str]]:
    """The names of weights that were not audited or could not be compared, by reason."""
    found = {"missing": checkpoint.missing} if checkpoint.missing else {}
    for tensor in checkpoint.tensors:
        if tensor.stored.skipped not in (None, known.NOT_FLOATING):
            found.setdefault(f"not audited ({tensor.stored.skipped})", []).append(tensor.name)
        if tensor.change and tensor.change.status in ("new", "reshaped"):
            found.setdefault(tensor.change.status, []).append(tensor.name)
    return found


class LogScale(NamedTuple):
    """From 10**low to 10**high."""

    low: int
    high: int

    @classmethod
    def over(cls, values: Iterable[float]) -> LogScale:
        logs = sorted(math.log10(value) for value in values if 0 < value < math.inf) or [0.0]
        middle = round(logs[len(logs) // 2])
        high = min(math.floor(logs[-1]) + 1, middle + MAX_DECADES // 2)
        low = max(math.ceil(logs[0]) - 1, high - MAX_DECADES)
        return cls(min(low, high - MIN_DECADES), high)

    def share(self, value: float) -> float:
        """0 at the low end and for zero, 1 at the high end and for what is not finite."""
        if not 0 < value < math.inf:
            return 0.0 if value == 0 else 1.0
        return min(max((math.log10(value) - self.low) / (self.high - self.low), 0.0), 1.0)
