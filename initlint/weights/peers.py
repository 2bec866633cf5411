"""How a tensor's scale stands beside the same role in other blocks, and beside the whole file."""

from __future__ import annotations

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence

from initlint.weights.tensor import Tensor


def median_without(ordered: Sequence[float], own: float) -> float:
    """The median of sorted values, leaving out `own`, which is one of them."""
    upper, lower = (len(ordered) - 1) // 2, (len(ordered) - 2) // 2
    pair = [ordered[at] if ordered[at] < own else ordered[at + 1] for at in (lower, upper)]
    return math.sqrt(pair[0]) * math.sqrt(pair[1])


def apart(one: float, other: float) -> float:
    return max(one / other, other / one)


class Peers:
    """For tensors of one kind: layers, or gains."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        tensors = [tensor for tensor in tensors if tensor.stats.rms > 0]
        self._sizes: dict[str, list[float]] = defaultdict(list)
        self._ratios: dict[str, list[float]] = defaultdict(list)
        self._all: dict[str, list[float]] = defaultdict(list)
        for tensor in tensors:
            self._sizes[tensor.parsed.family].append(tensor.stats.rms)
            self._ratios[tensor.parsed.family].append(_ratio(tensor))
            self._all[tensor.stored.component].append(tensor.stats.rms)
        for values in (*self._sizes.values(), *self._ratios.values(), *self._all.values()):
            values.sort()

    def middle(self, tensor: Tensor) -> float:
        """The median RMS in its network."""
        everyone = self._all[tensor.stored.component] or [0.0]
        return everyone[len(everyone) // 2]

    def in_family(self, tensor: Tensor, factor: float) -> float | None:
        """The median RMS of its peers, if it lies `factor` from them whether or not fans count."""
        own, family = tensor.stats.rms, tensor.parsed.family
        if len(self._sizes[family]) < 2:
            return None
        usual = median_without(self._sizes[family], own)
        ratio = _ratio(tensor)
        if (
            min(apart(own, usual), apart(ratio, median_without(self._ratios[family], ratio)))
            < factor
        ):
            return None
        # Where a third are like it, either side may be the odd one: blame the one unlike the file.
        middle = self.middle(tensor)
        sizes = self._sizes[family]
        alike = bisect(sizes, own * factor**0.5) - bisect(sizes, own / factor**0.5)
        return (
            None if 3 * alike >= len(sizes) and apart(own, middle) < apart(usual, middle) else usual
        )

    def in_file(self, tensor: Tensor, factor: float, margin: float) -> float | None:
        """The file's median RMS, if it lies `factor` from that and `margin` beyond other roles."""
        own, family = tensor.stats.rms, self._sizes[tensor.parsed.family]
        everyone = self._all[tensor.stored.component]
        kin = len(family) if apart(family[0], family[-1]) < factor else 1
        if len(everyone) <= 2 * kin:
            return None
        usual = median_without(everyone, own)
        beyond = own > margin * everyone[-1 - kin] or margin * own < everyone[kin]
        return usual if beyond and apart(own, usual) > factor else None


def _ratio(tensor: Tensor) -> float:
    return tensor.ratio if tensor.has_fans else tensor.stats.rms
