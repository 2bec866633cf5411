"""A trainable weight that can never learn.

Deliberate zeros, such as LoRA's B, adaLN-zero and a zero head, block gradients for a step or two.
So the probe takes trial steps, which it undoes, and reports what is still stuck: zeros that block
each other, a layer whose units are all dead, and layers cut off on every path to the output, as by
`detach`. A side branch without a gradient is only counted. Frozen weights, layers under `no_grad`,
and heads that this forward pass does not use are right.
"""

from __future__ import annotations

from collections.abc import Iterator

from initlint.rules.signal import Fault
from initlint.rules.signal._stacks import mend, suspects_for
from initlint.runtime.trace import Stage, Trace
from initlint.runtime.wiring import title_of
from initlint.thresholds import signal as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.roles import adapter_place

ORDER = 70
BAD = """\
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 8))
model[1].register_forward_hook(lambda _, __, out: out.detach())"""
GOOD = """\
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 8))
nn.init.zeros_(model[2].weight)"""


def check(trace: Trace, checkpoint: Checkpoint) -> Iterator[Fault]:
    if trace.outputs and trace.gradients is None:
        remedy = "To check them, probe the model unfrozen and have it return what the loss takes."
        yield Fault(
            "note", None, "No output has a gradient, so gradients were not checked.", remedy
        )
    settled = trace.settled
    gradients = settled.gradients or {}
    for name, stages in trace.calls.items():
        if name in trace.deadlocked:
            partners = trace.deadlocked & _beside(name, checkpoint)
            yield Fault(
                "error",
                name,
                "is zero and never gets a gradient, so it stays zero.",
                "Start only one factor of a product at zero, and none before a ReLU. "
                + mend(stages[0]),
                partners,
            )
    dead = [
        s
        for name, s in settled.calls.items()
        if name in gradients and _is_dead(s, gradients[name], checkpoint)
    ]
    for first, *_ in dead:
        yield Fault(
            "error",
            first.weight,
            f"gets no gradient: all {first.units} units are flat in {title_of(first.activation)}.",
            f"{mend(first)} Start its bias at zero.",
            suspects_for(first, settled),
        )
    if dead or trace.deadlocked or trace.awake.constant_output:
        return
    if cut := settled.cut:
        yield Fault(
            "warning",
            cut.weight,
            "shapes the output but gets no gradient, and nor does any layer before it.",
            "Look after it for `detach`, `.data`, rounding or saturation. "
            "If it is meant to be fixed, call `requires_grad_(False)`.",
            list(trace.calls),
        )


def _is_dead(calls: list[Stage], gradient: float, checkpoint: Checkpoint) -> bool:
    # A gate may start saturated, and a trained layer may find nothing in a random input.
    may_be_flat = calls[0].activation in limits.SATURATED_ABOVE or checkpoint.stage == "trained"
    driven = [call for call in calls if call.driven and call.size]
    return bool(driven) and not (may_be_flat and gradient) and all(map(_is_flat, driven))


def _is_flat(call: Stage) -> bool:
    pushed = call.outgoing.rms > limits.DEAD_MARGIN * call.incoming.rms
    by_chance = call.units < limits.MIN_DEAD_UNITS and not pushed
    return call.inactive == 1 and call.incoming.rms > 0 and not by_chance


def _beside(name: str, checkpoint: Checkpoint) -> set[str]:
    """The other factors of its adapter, which `dead-adapter` reports as one."""
    tensors = checkpoint.by_name
    if tensors[name].role != "adapter":
        return set()
    layer = adapter_place(name)[0]
    return {other for other in tensors if adapter_place(other)[0] == layer}
