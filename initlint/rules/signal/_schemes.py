"""Which scheme drew a layer, when its values fit several.

At some fans Xavier has Kaiming's std, LeCun's, or a round one. Authors use one scheme for many
layers, so the explanation that fits more of the other layers wins.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from initlint.theory.activations import Activation, mismatches
from initlint.theory.schemes import SCHEMES, Scheme
from initlint.thresholds import signal as limits
from initlint.weights.distributions import FIT, has_std, normal, rejection, uniform
from initlint.weights.tensor import Tensor


class Draw(NamedTuple):
    """A scheme with the gain that it was given."""

    scheme: Scheme
    gain: float

    def fits(self, layer: Tensor) -> bool:
        shape = uniform if self.scheme.distribution == "uniform" else normal
        due = shape(self.scheme.std(*layer.axes.fans, self.gain))
        return rejection(layer.stats, due, limits.RIVAL_DOUBT * FIT) is None


class Witnesses:
    """The layers that look drawn, and those among them that feed one activation."""

    def __init__(self, layers: Collection[Tensor], alike: Collection[Tensor], feeds: Activation):
        self._layers, self._alike, self._activation = layers, alike, feeds
        self._explained = cache(lambda draw: frozenset(filter(draw.fits, layers)))

    def wrong_scheme(self, layer: Tensor) -> Scheme | None:
        """The scheme that surely drew `layer`, if it does not suit the activation."""
        named = (SCHEMES[name] for name in layer.schemes if name in SCHEMES)
        wrong = next((s for s in named if mismatches(s.family, s.gain, self._activation)), None)
        if wrong is None or layer.stats.size < limits.MIN_SCHEME_VALUES:
            return None
        ours = self._explained(Draw(wrong, wrong.gain))
        if layer not in ours or len(self._same_std(layer, wrong, ours)) > len(ours):
            return None
        for rival in self._rivals():
            theirs = self._explained(rival)
            if layer in theirs and self._prevails(rival, layer, theirs, ours):
                return None
        return wrong

    def _rivals(self) -> Iterator[Draw]:
        activation = self._activation
        for scheme in SCHEMES.values():
            # Fan-out is only ever paired with ReLU's gain.
            if scheme.mode != "fan_out" or activation.family == "kaiming":
                own = scheme.family in ("lecun", "torch_default")
                for gain in {scheme.gain} if own else {scheme.gain, activation.gain}:
                    if not mismatches(scheme.family, gain, activation):
                        yield Draw(scheme, gain)

    def _prevails(
        self, rival: Draw, layer: Tensor, theirs: frozenset[Tensor], ours: frozenset[Tensor]
    ) -> bool:
        # Xavier is LeCun on every square layer, and far more often what was meant.
        if rival.scheme.family == "lecun" and self._activation.family == "kaiming":
            return len(theirs) > len(ours)
        if rival.scheme.mode == "fan_out" and layer.role != "convolution":
            return len(theirs) >= len(ours)
        # A careful author picks a scheme for each activation, so the others say nothing.
        return len(theirs.intersection(self._alike)) >= len(ours.intersection(self._alike))

    def _same_std(self, layer: Tensor, wrong: Scheme, ours: frozenset[Tensor]) -> list[Tensor]:
        """What a fixed std explains. Two schemes can share a std too, at different widths."""
        return [
            other
            for other in self._layers
            if other in ours
            or (wrong.distribution in other.schemes and SCHEMES.keys().isdisjoint(other.schemes))
            if has_std(other.stats, layer.stats.rms, 2 * FIT)
        ]
