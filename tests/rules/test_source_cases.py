"""The cases in fixtures/lint, and each source rule's own examples."""

import re
from pathlib import Path

import pytest

from initlint import lint_paths
from initlint.rules import rules_of

FOLDER = Path(__file__).parents[2] / "fixtures" / "lint"
BLOCK = re.compile(r"^```(python|rust) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
MARKER = re.compile(r"  (?:#|//) (expect|note): ([a-z-]+)$", re.MULTILINE)
IMPORTS = "import copy, math, torch, numpy as np, torch.nn.functional as F\nfrom torch import nn\n"


def cases():
    for page in sorted(FOLDER.glob("*.md")):
        for section in page.read_text(encoding="utf-8").split("\n## ")[1:]:
            title = re.sub(r"\W+", "-", section.partition("\n")[0])
            yield pytest.param(BLOCK.findall(section), id=f"{page.stem}:{title}")


@pytest.mark.parametrize("blocks", list(cases()))
def test_case(blocks, tmp_path):
    (tmp_path / "pyproject.toml").touch()
    expected, files = set(), []
    for language, name, code in blocks:
        file = tmp_path / (name or {"python": "model.py", "rust": "lib.rs"}[language])
        if language == "python" and not re.search(r"^(import|from) ", code, re.MULTILINE):
            code = IMPORTS + code
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(MARKER.sub("", code), encoding="utf-8")
        files.append(str(file))
        for match in MARKER.finditer(code):
            line = code.count("\n", 0, match.start()) + 1
            expected.add((file.name, line, match[2], match[1] == "note"))

    report = lint_paths([tmp_path])

    found = {
        (Path(f.path).name, f.span.line, f.rule, f.severity == "note") for f in report.findings
    }
    assert not report.problems
    assert found == expected, f"extra {found - expected}, missing {expected - found}"
    for file in files if len(files) > 1 else ():
        alone = [finding for finding in lint_paths([file]).findings if finding.path == file]
        assert alone == [finding for finding in report.findings if finding.path == file]


@pytest.mark.parametrize("rule", rules_of("source"), ids=lambda rule: rule.name)
def test_documented_examples(rule, tmp_path):
    file = tmp_path / ("test_model.py" if rule.name == "zero-fixture" else "model.py")
    file.write_text(rule.module.BAD)
    assert [finding.rule for finding in lint_paths([file]).findings] == [rule.name]
    file.write_text(rule.module.GOOD)
    assert lint_paths([file]).findings == []
