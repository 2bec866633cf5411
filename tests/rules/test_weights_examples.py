import pytest
import torch

from initlint.rules import all_rules, rules_of
from tests.support import audit, mlp, save, train


def outcome(rule, example, folder):
    scope = {"model": mlp(), "torch": torch, "nn": torch.nn, "train": train}
    options = dict(getattr(rule.module, "OPTIONS", {}))
    if options.get("against"):
        options["against"] = save(scope["model"], folder / "before.safetensors")
    with torch.no_grad():
        exec(example, scope)
    return {finding.rule for finding in audit(scope["model"], folder, **options).findings}


@pytest.mark.parametrize("rule", rules_of("weights"), ids=lambda rule: rule.name)
def test_the_documented_examples_hold(rule, tmp_path):
    assert outcome(rule, rule.module.BAD, tmp_path) == {rule.name}
    assert outcome(rule, rule.module.GOOD, tmp_path) == set()


def test_every_rule_explains_itself():
    for rule in all_rules():
        assert rule.summary.endswith(".")
        assert rule.explanation
        assert rule.module.BAD != rule.module.GOOD
