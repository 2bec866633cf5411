"""Each signal rule's own examples."""

import subprocess
import sys

import pytest
import torch
from torch import nn

from initlint import probe_model
from initlint.rules import rules_of

# The examples that need two ranks run in tests/runtime/test_shards.py.
RULES = [rule for rule in rules_of("signal") if not hasattr(rule.module, "SHARDED")]


def probe(source):
    def factory():
        names = {"torch": torch, "nn": nn}
        exec(source, names)
        return names["model"]

    torch.manual_seed(0)
    return probe_model(factory, torch.randn(32, 64))


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_bad_example_fails_under_this_rule_alone(rule):
    failing = probe(rule.module.BAD).failing
    assert [finding.rule for finding in failing] == [rule.name]
    assert failing[0].message.startswith(f"`{failing[0].tensor}` ")
    assert failing[0].help


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_good_example_is_clean(rule):
    assert probe(rule.module.GOOD).findings == []


def test_rules_load_without_torch():
    code = (
        "import sys; from initlint.rules import rules_of;"
        "[rule.summary for rule in rules_of('signal')]; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
