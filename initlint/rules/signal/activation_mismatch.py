"""A variance-scaling scheme that does not fit the activation that the layer feeds.

The probe fits the scheme to the weights, and sees which function their output really goes into.
Xavier before ReLU, GELU, SiLU or Mish halves the variance at every layer. Kaiming before tanh,
sigmoid or SELU saturates them. It is a note in a normalised residual block and on a gate. It is
silent before a norm, on a head whose activation only squashes the output, and wherever the values
also fit PyTorch's default, a fixed std, or a scheme that suits the activation.
"""

from __future__ import annotations

from collections.abc import Iterator

from initlint.rules.signal import Fault
from initlint.rules.signal._excuses import tensors_by_name
from initlint.rules.signal._stacks import mend
from initlint.runtime.trace import Stage, Trace
from initlint.theory.activations import ACTIVATIONS, Activation, mismatches
from initlint.theory.schemes import SCHEMES, Scheme
from initlint.thresholds import signal as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.distributions import FIT, has_std, rejection, uniform
from initlint.weights.tensor import Tensor

ORDER = 20
BAD = """\
model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 8))
nn.init.xavier_uniform_(model[0].weight)"""
GOOD = """\
model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 8))
nn.init.kaiming_uniform_(model[0].weight, nonlinearity="relu")"""


def check(trace: Trace, checkpoint: Checkpoint) -> Iterator[Fault]:
    if checkpoint.stage == "trained":
        return
    for name, stages in trace.calls.items():
        tensor, stage = checkpoint.fact(tensors_by_name)[name], stages[0]
        activation = ACTIVATIONS.get(stage.activation or "")
        if activation is None or not tensor.is_layer or not all(map(_is_judged, stages)):
            continue
        if activation.family == "xavier" and stage.last and not stage.gates:
            continue
        if tensor.declared and not tensor.rejection:
            continue
        scheme = _wrong_scheme(tensor, activation, checkpoint)
        # A gate widens its input, so drawing it by fan-out keeps it small.
        if scheme and not (stage.gates and scheme.mode == "fan_out"):
            fans = tensor.axes.fans
            due = SCHEMES[f"{activation.family}_normal"].std(*fans, activation.gain)
            yield Fault(
                "note" if stage.in_normalised_block or stage.gates else "warning",
                name,
                f"feeds {activation.title} but is {scheme.family.title()}-initialised: std "
                f"{tensor.stats.rms:.3g} where fan-in {fans.fan_in} calls for {due:.3g}.",
                mend(stage),
            )


def _is_judged(stage: Stage) -> bool:
    plain = stage.kind in ("linear", "convolution") and stage.computed_rms is None
    return plain and stage.feeds_directly and stage.factor == 1


def _wrong_scheme(tensor: Tensor, activation: Activation, checkpoint: Checkpoint) -> Scheme | None:
    fitting = [SCHEMES[name] for name in tensor.schemes if name in SCHEMES]
    wrong = next((s for s in fitting if mismatches(s.family, s.gain, activation)), None)
    if wrong is None or tensor.stats.size < limits.MIN_SCHEME_VALUES:
        return None
    if not has_std(tensor.stats, wrong.std(*tensor.axes.fans)):
        return None
    if _fits_a_right_scheme(tensor, wrong, activation) or _is_chance(tensor, wrong, checkpoint):
        return None
    return wrong


def _fits_a_right_scheme(tensor: Tensor, wrong: Scheme, activation: Activation) -> bool:
    """Xavier equals LeCun on every square layer, so the other layers have to settle that one."""
    for scheme in SCHEMES.values():
        gain = scheme.gain if scheme.family == "torch_default" else activation.gain
        gains = {gain} if activation.family == "kaiming" else {gain, scheme.gain}
        stds = [
            scheme.std(*tensor.axes.fans, gain)
            for gain in gains
            if not mismatches(scheme.family, gain, activation)
            # Few authors pair fan-out with anything but ReLU's gain and a normal.
            if scheme.mode != "fan_out" or activation.family == "kaiming"
        ]
        shaped = scheme.distribution == wrong.distribution or scheme.name in tensor.schemes
        if shaped and any(_is_near(tensor, std, scheme) for std in stds):
            return True
    return False


def _is_near(tensor: Tensor, std: float, scheme: Scheme) -> bool:
    seen = tensor.stats
    if scheme.distribution == "uniform":
        return rejection(seen, uniform(std), limits.RIVAL_DOUBT * FIT) is None
    return has_std(seen, std, limits.RIVAL_DOUBT * FIT)


def _is_chance(tensor: Tensor, scheme: Scheme, checkpoint: Checkpoint) -> bool:
    """Whether a fixed std or LeCun explains this layer too, and more of the other layers."""
    layers = checkpoint.fact(_drawn_layers)
    in_scheme = {layer for layer in layers if scheme.name in layer.schemes}
    shape = scheme.distribution
    alike = [layer for layer in layers if shape in layer.schemes or layer in in_scheme]
    fixed = {layer for layer in alike if has_std(layer.stats, tensor.stats.rms, 2 * FIT)}
    lecun = {layer for layer in alike if f"lecun_{shape}" in layer.schemes}
    # Two schemes can share a std too, as Xavier at one width and Kaiming at twice that.
    fixed -= {layer for layer in fixed - in_scheme if not SCHEMES.keys().isdisjoint(layer.schemes)}
    return any(
        tensor in rival and len(rival - in_scheme) > len(in_scheme - rival)
        for rival in (fixed, lecun)
    )


def _drawn_layers(checkpoint: Checkpoint) -> list[Tensor]:
    return [tensor for tensor in checkpoint.tensors if tensor.is_layer and tensor.looks_drawn]
