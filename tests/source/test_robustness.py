"""Seeded damage to the lint cases: any valid code gets a verdict, never a crash."""

import ast
import random
import re
from pathlib import Path

import pytest

from initlint import lint_paths
from initlint.source.python.outline import Outline
from initlint.source.text import Source

ROOT = Path(__file__).parents[2]
IMPORTS = "import copy, math, torch, numpy as np, torch.nn.functional as F\nfrom torch import nn\n"
CASES = [
    IMPORTS + code
    for page in sorted((ROOT / "fixtures/lint").glob("*.md"))
    for code in re.findall(r"^```python.*?\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
]
OPERANDS = ("value", "func", "left", "right", "iter", "test", "slice")
ODD_VALUES = [
    "None",
    "0",
    "-1",
    "1e308",
    "''",
    "[]",
    "()",
    "{}",
    "nn",
    "nn.Linear",
    "unknown",
    "...",
]


def scrambled(code, generator):
    """The code with a few expressions swapped for others of its own, or for odd values."""
    tree = ast.parse(code)
    nodes = list(ast.walk(tree))
    slots = [
        (vars(n), key) for n in nodes for key in OPERANDS if isinstance(vars(n).get(key), ast.expr)
    ]
    slots += [(n.args, i) for n in nodes if isinstance(n, ast.Call) for i in range(len(n.args))]
    texts = [ast.unparse(holder[key]) for holder, key in slots]
    for holder, key in generator.sample(slots, min(3, len(slots))):
        text = generator.choice(generator.choice([texts, ODD_VALUES]))
        holder[key] = ast.Name(f"({text})")
    return ast.unparse(tree)


@pytest.mark.parametrize("seed", range(4))
def test_scrambled_code_gets_a_verdict(seed, tmp_path):
    generator = random.Random(seed)
    for number, code in enumerate(CASES):
        (tmp_path / f"c{number}/.git").mkdir(parents=True)
        name = "test_case.py" if "def test_" in code else "case.py"
        (tmp_path / f"c{number}" / name).write_text(scrambled(code, generator), "utf-8")

    report = lint_paths(tmp_path)

    assert all("syntax error" in problem for problem in report.problems)
    assert len(report.paths) > 0.8 * len(CASES)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "initlint/source").glob("*.py")), ids=lambda p: p.name
)
def test_the_outline_agrees_with_pythons_parser(path):
    def starts(statements):
        return [min(n.lineno for n in (s, *getattr(s, "decorator_list", ()))) for s in statements]

    tree, root = ast.parse(path.read_text("utf-8")), Outline(Source(str(path))).root

    assert [block.start + 1 for block in root.children] == starts(tree.body)
    for block, statement in zip(root.children, tree.body, strict=True):
        if block.kind == "class":
            assert [child.start + 1 for child in block.children] == starts(statement.body)


LOOPS = {
    "a sum under a branch": "if part.shared:\n            total += part.size",
    "a copy under a branch": "if part.shared:\n            fc.weight.data.copy_(spare)\n"
    "            spare.copy_(fc.weight)",
}


@pytest.mark.parametrize("body", LOOPS.values(), ids=LOOPS)
def test_what_a_loop_piles_up_stays_bounded(body, tmp_path):
    file = tmp_path / "model.py"
    file.write_text(
        f"{IMPORTS}def build(part):\n"
        "    fc, spare, total = nn.Linear(8, 8), torch.zeros(8, 8), 0\n"
        f"    for _ in {list(range(2000))}:\n        {body}\n"
        "    nn.init.xavier_uniform_(fc.weight)\n"
        "    return nn.Sequential(fc, nn.ReLU(), nn.Linear(8, total))\n"
    )
    assert [finding.rule for finding in lint_paths(file).findings] == ["activation-mismatch"]


def test_a_model_past_the_time_limit_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr("initlint.source.python.run.SECONDS_PER_MODEL", -1)
    file = tmp_path / "model.py"
    file.write_text(f"{IMPORTS}def fill(m):\n    if m.on:\n        nn.init.normal_(m.weight)\n")
    (problem,) = lint_paths(file).problems
    assert problem.startswith(f"{file}: a model takes over")
