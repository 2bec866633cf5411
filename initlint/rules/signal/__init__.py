"""Rules about what a running model did, for the probe.

Each has `check(trace, checkpoint)`, which yields faults, and an `ORDER`. Those with a negative
order are nearer the cause than any weights rule. `BAD` and `GOOD` define `model`, which is probed
with 32 rows of 64 features.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from initlint.config import Config
from initlint.findings import SEVERITIES, Finding, Severity
from initlint.rules import rules_of, weights

if TYPE_CHECKING:
    from initlint.runtime.trace import Trace
    from initlint.weights.checkpoint import Checkpoint

# Faults that cannot change the signal's size, and so explain none of its symptoms.
HARMLESS_TO_SIGNAL = frozenset({"duplicate-layers", "untrained-layer", "unexpected-scheme"})


class Fault(NamedTuple):
    severity: Severity
    # None where no layer is to blame.
    tensor: str | None
    # Follows the tensor's name: "feeds ReLU but ...".
    message: str
    help: str
    # It is a mere symptom if one of these tensors has a fault of its own.
    suspects: Collection[str] = ()
    # It is about a whole stack, so it is said even if its first layer has a fault of its own.
    of_stack: bool = False


def judge(trace: Trace, checkpoint: Checkpoint, config: Config) -> list[Finding]:
    """The weights rules and these, with one finding for each tensor, in the order that they ran."""
    from initlint.rules.signal._excuses import is_excused

    found: dict[str, Finding] = {}
    for finding in weights.judge(checkpoint, config):
        if not is_excused(finding, trace, checkpoint):
            found[str(finding.tensor)] = finding
    rules = [rule for rule in rules_of("signal") if config.selects(rule.name)]
    if trace.on_meta:
        # A layer with no values gives arbitrary results, so the signal says nothing.
        rules = [rule for rule in rules if rule.module.ORDER < 0]
    for rule in sorted(rules, key=lambda rule: rule.module.ORDER):
        for fault in rule.module.check(trace, checkpoint):
            if config.ignores(rule.name, checkpoint.path, fault.tensor):
                # An ignored cause takes its symptom with it.
                if rule.module.ORDER < 0:
                    found.pop(str(fault.tensor), None)
                continue
            earlier = found.get(fault.tensor or fault.message)
            if _is_symptom(fault, found) or not _replaces(fault, earlier, rule.module.ORDER):
                continue
            message = f"`{fault.tensor}` {fault.message}" if fault.tensor else fault.message
            found[fault.tensor or fault.message] = Finding(
                rule.name, fault.severity, message, fault.help, checkpoint.path, tensor=fault.tensor
            )
    ran = {name: index for index, name in enumerate(trace.calls)}
    return [found[name] for name in sorted(found, key=lambda name: ran.get(name, len(ran)))]


def _is_symptom(fault: Fault, found: dict[str, Finding]) -> bool:
    causes = (found[name] for name in fault.suspects if name in found)
    return any(c.severity != "note" and c.rule not in HARMLESS_TO_SIGNAL for c in causes)


def _replaces(fault: Fault, earlier: Finding | None, order: int) -> bool:
    if earlier is None:
        return True
    worse = SEVERITIES.index(fault.severity) - SEVERITIES.index(earlier.severity)
    return order < 0 or worse > 0 or (worse == 0 and fault.of_stack)
