"""Rules about tensors, for the audit and the probe.

Each has `check(tensor, checkpoint) -> Fault | None` and an `ORDER`. A tensor is reported once,
under the earliest rule that objects, which is the one nearest the cause. `BAD` and `GOOD` change
`model`, a fresh `Sequential` of four linear layers with ReLUs between them, or replace it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from initlint.config import Config
from initlint.findings import Finding, Severity
from initlint.rules import rules_of

if TYPE_CHECKING:
    from initlint.weights.checkpoint import Checkpoint


class Fault(NamedTuple):
    severity: Severity
    # Follows the tensor's name: "is all zero".
    message: str
    help: str


def judge(checkpoint: Checkpoint, config: Config) -> Iterator[Finding]:
    rules = [rule for rule in rules_of("weights") if config.selects(rule.name)]
    checks = [(rule.name, rule.module) for rule in sorted(rules, key=lambda r: r.module.ORDER)]
    for tensor in checkpoint.tensors:
        if tensor.stored.skipped:
            continue
        ignored = False
        for name, module in checks:
            # An ignored cause takes its symptoms with it, but not what the user asked to test.
            if ignored and not getattr(module, "DECLARED_BY_USER", False):
                continue
            if fault := module.check(tensor, checkpoint):
                ignored = config.ignores(name, checkpoint.path, tensor.name)
                if not ignored:
                    message, path = f"`{tensor.name}` {fault.message}", checkpoint.path
                    yield Finding(
                        name, fault.severity, message, fault.help, path, tensor=tensor.name
                    )
                    break
            elif tensor.measured is None:
                break
