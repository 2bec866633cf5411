"""The documentation's examples are run, and must show what really happens."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml

from initlint import audit_checkpoint
from initlint.config import KEYS
from initlint.reports import json as json_report
from initlint.reports.reference import reference
from initlint.weights.expectations import PARAMETERS
from initlint.weights.tensor import ROLES
from tests.support import HEALTHY, ROOT, mlp, run, save

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(name, language=r"\w+"):
    return re.findall(rf"^```({language})\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)


def test_the_rule_reference_is_current():
    assert page("docs/rules.md") == reference(), "run python -m initlint.reports.reference"


def test_the_readme_shows_real_output(tmp_path):
    shutil.copytree(ROOT / "fixtures/checkpoints", tmp_path / "fixtures/checkpoints")
    for language, text in blocks("README.md", "python|console"):
        if named := re.match(r"# (\w+\.py)\n", text):
            (tmp_path / named[1]).write_text(text)
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=tmp_path, check=True)
        for command, shown in re.findall(
            r"^\$ initlint (.*)\n((?:[^$].*\n|\n)*)", text, re.MULTILINE
        ):
            done = run(*shlex.split(command), cwd=tmp_path)
            assert done.stdout + done.stderr == shown, command
            assert done.returncode == ("Failed" in shown)


def test_ci_runs_the_readmes_test_command():
    (command,) = (text.strip() for _, text in blocks("README.md", "sh") if "pytest" in text)
    assert command in page(".ci/run")


def test_the_example_config_works(tmp_path):
    (tmp_path / "pyproject.toml").write_text(blocks("docs/configuration.md", "toml")[0][1])
    report = audit_checkpoint(shutil.copy(HEALTHY, tmp_path))
    assert report.ok
    assert all(tensor.declared for tensor in report.checkpoints[0].tensors)


def test_the_example_baseline_is_read(tmp_path):
    (baseline := tmp_path / "base.json").write_text(blocks("docs/ci.md", "json")[0][1])
    report = audit_checkpoint(shutil.copy(HEALTHY, tmp_path / "init.pt"), baseline=baseline)
    assert [finding.rule for finding in report.findings] == ["stale-baseline"]


def test_recipes_use_the_actions_own_inputs():
    inputs = yaml.safe_load(page("action.yml"))["inputs"].keys()
    workflow, steps, _ = (yaml.safe_load(text) for _, text in blocks("docs/ci.md", "yaml"))
    ours = [s for s in steps + workflow["jobs"]["initlint"]["steps"] if "initlint@" in s["uses"]]
    assert ours
    assert all(step.get("with", {}).keys() <= inputs for step in ours)


def test_the_example_rule_and_format_need_one_file_each(tmp_path):
    package = shutil.copytree(ROOT / "initlint", tmp_path / "initlint")
    files = "rules/weights/oversized_bias.py", "checkpoints/formats/npy.py"
    for file, (_, text) in zip(files, blocks("docs/architecture.md", "python"), strict=True):
        (package / file).write_text(text)
    np.save(tmp_path / "fc.bias.npy", np.full(8, 500.0))
    done = run(
        "audit", "fc.bias.npy", "--stage=init", env=os.environ | {"PYTHONPATH": "."}, cwd=tmp_path
    )
    assert "warning[oversized-bias] fc.bias" in done.stdout


def test_every_key_scheme_and_role_is_documented(tmp_path):
    def keys(value):
        children = (
            value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        )
        return {
            *(value if isinstance(value, dict) else ()),
            *(k for c in children for k in keys(c)),
        }

    before = save(mlp(), tmp_path / "before.safetensors")
    document = json.loads(json_report.render(audit_checkpoint(before, against=before)))
    for name, words in (
        ("reports", [*keys(document), *ROLES]),
        ("audit", [scheme.removesuffix("_fan_out") for scheme in PARAMETERS]),
        ("configuration", [key.replace("_", "-") for key in KEYS if key != "write_baseline"]),
    ):
        assert not [word for word in words if f"`{word}`" not in page(f"docs/{name}.md")]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)(?:#([^)]+))?\)", path.read_text()):
        text = (path.parent / target if target else path).read_text(encoding="utf-8")
        headings = [
            re.sub(r"[^\w -]", "", h).replace(" ", "-")
            for h in re.findall("^#+ (.*)", text.lower(), re.M)
        ]
        assert not anchor or anchor in headings
