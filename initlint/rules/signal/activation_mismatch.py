"""A variance-scaling scheme that does not fit the activation that the layer feeds.

The probe fits the scheme to the weights, and sees which function their output really goes into.
Xavier before ReLU, GELU, SiLU or Mish halves the variance at every layer. Kaiming before tanh,
sigmoid or SELU saturates them. It is a note in a normalised residual block and on a gate. It is
silent before a norm, on a head whose activation only squashes the output, and wherever PyTorch's
default, a fixed std, or a scheme that suits the activation explains the model's layers as well.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from initlint.rules.signal import Fault
from initlint.rules.signal._schemes import Witnesses
from initlint.rules.signal._stacks import mend
from initlint.runtime.trace import Stage, Trace
from initlint.theory.activations import ACTIVATIONS
from initlint.theory.schemes import SCHEMES
from initlint.weights.checkpoint import Checkpoint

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
    drawn = [tensor for tensor in checkpoint.tensors if tensor.is_layer and tensor.looks_drawn]
    feeding = defaultdict(list)
    for tensor in drawn:
        stages = trace.calls.get(tensor.name)
        if stages and all(map(_is_judged, stages)):
            feeding[ACTIVATIONS[str(stages[0].activation)]].append(tensor)
    for activation, layers in feeding.items():
        witnesses = Witnesses(drawn, layers, activation)
        for tensor in layers:
            stage, scheme = trace.calls[tensor.name][0], witnesses.wrong_scheme(tensor)
            if scheme is None or tensor.is_as_declared:
                continue
            # A gate widens its input, so drawing it by fan-out keeps it small.
            if stage.gates and scheme.mode == "fan_out":
                continue
            fans = tensor.axes.fans
            due = SCHEMES[f"{activation.family}_normal"].std(*fans, activation.gain)
            yield Fault(
                "note" if stage.in_normalised_block or stage.gates else "warning",
                tensor.name,
                f"feeds {activation.title} but is {scheme.family.title()}-initialised: std "
                f"{tensor.stats.rms:.3g} where fan-in {fans.fan_in} calls for {due:.3g}.",
                mend(stage),
            )


def _is_judged(stage: Stage) -> bool:
    activation = ACTIVATIONS.get(stage.activation or "")
    if activation is None or (activation.family == "xavier" and stage.last and not stage.gates):
        return False
    plain = stage.kind in ("linear", "convolution") and stage.computed_rms is None
    return plain and stage.feeds_directly and stage.factor == 1
