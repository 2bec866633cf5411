"""The rules, found by file name: `rules/FAMILY/some_rule.py` is the rule `some-rule`.

A rule's file holds its explanation as the docstring, `BAD` and `GOOD` examples that the tests
run, and `check`. A name that stands in two families is one rule with two ways to find it.
"""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

FAMILIES = {"source": "lint", "weights": "audit, probe", "signal": "probe", "upkeep": "all"}


class Rule(NamedTuple):
    name: str
    family: str

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.family}.{self.name.replace('-', '_')}")

    @property
    def summary(self) -> str:
        return str(self.module.__doc__).partition("\n")[0]

    @property
    def explanation(self) -> str:
        return str(self.module.__doc__).partition("\n")[2].strip()


@cache
def rules_of(family: str) -> list[Rule]:
    """Imports none of them, so that the linter never loads what the audit needs."""
    files = sorted(os.listdir(os.path.join(__path__[0], family)))
    return [
        Rule(file.removesuffix(".py").replace("_", "-"), family)
        for file in files
        if file.endswith(".py") and not file.startswith("_")
    ]


def all_rules() -> list[Rule]:
    return [rule for family in FAMILIES for rule in rules_of(family)]


def rule_names() -> list[str]:
    return list(dict.fromkeys(rule.name for rule in all_rules()))
