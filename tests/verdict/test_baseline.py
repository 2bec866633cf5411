import json

import pytest
import torch

from initlint import InitlintError, audit_checkpoint, lint_paths
from initlint.cli import main
from tests.support import faults, mlp, save

SOURCE = """\
from torch import nn

def build():
    first = nn.Linear(8, 8)
    nn.init.xavier_uniform_(first.weight)
    return nn.Sequential(first, nn.ReLU(), nn.Linear(8, 2))
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.py").write_text(SOURCE)
    (tmp_path / "b.py").write_text(SOURCE)


def accept(*arguments):
    assert main([*arguments, "--write-baseline", "base.json"]) == 0


def rules(report):
    return [finding.rule for finding in report.findings]


def entries(folder):
    return [
        (e["command"], e["path"]) for e in json.loads((folder / "base.json").read_text())["entries"]
    ]


def scaled(folder, **factors):
    model = mlp()
    with torch.no_grad():
        for layer, factor in factors.items():
            model[int(layer[1:])].weight.mul_(factor)
    return save(model, folder / "m.safetensors")


def test_entries_survive_moved_lines_and_another_working_folder(tmp_path, monkeypatch):
    accept("lint", ".")
    (tmp_path / "a.py").write_text("# moved\n\n\n" + SOURCE)
    monkeypatch.chdir(tmp_path.parent)
    assert rules(lint_paths([tmp_path], baseline=tmp_path / "base.json")) == []


def test_a_new_finding_fails(tmp_path):
    accept("lint", ".")
    (tmp_path / "a.py").write_text(SOURCE + SOURCE.replace("build", "other"))
    (finding,) = lint_paths(["."], baseline="base.json").failing
    assert finding.span.line == 11


def test_entries_survive_changed_statistics(tmp_path):
    accept("audit", str(scaled(tmp_path, l2=100)))
    report = audit_checkpoint(scaled(tmp_path, l2=300, l4=100), baseline="base.json")
    assert faults(report) == {"4.weight": "scale-mismatch"}
    assert report.counts["findings in the baseline"] == 1


def test_only_what_was_checked_can_be_stale(tmp_path):
    accept("lint", ".")
    (tmp_path / "a.py").write_text(SOURCE.replace("xavier", "kaiming"))
    assert rules(lint_paths(["b.py"], baseline="base.json")) == []
    report = lint_paths(["."], baseline="base.json")
    assert report.ok
    assert rules(report) == ["stale-baseline"]


def test_writing_keeps_the_entries_of_other_runs(tmp_path):
    accept("lint", ".")
    accept("audit", str(scaled(tmp_path, l2=0)))
    accept("lint", "a.py", "--select", "wrong-fan")
    assert entries(tmp_path) == [("audit", "m.safetensors"), ("lint", "a.py"), ("lint", "b.py")]
    (tmp_path / "b.py").unlink()
    accept("lint", ".")
    assert entries(tmp_path) == [("audit", "m.safetensors"), ("lint", "a.py")]


def test_version_1_is_read_as_people_save_it(tmp_path):
    entry = (
        '{"command": "audit", "path": "m.safetensors", "rule": "collapsed-layer", '
        '"at": "2.weight", "severity": "error"}'
    )
    text = f'{{\n"version": 1,\n"entries": [{entry}]}}'
    (tmp_path / "base.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert rules(audit_checkpoint(scaled(tmp_path, l2=0), baseline="base.json")) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [("<<<<<<< HEAD", "merge conflict"), ('{"version": 2}', "Upgrade"), ("[]", "not an")],
)
def test_an_unreadable_baseline_is_neither_used_nor_overwritten(text, words, tmp_path):
    (tmp_path / "base.json").write_text(text)
    with pytest.raises(InitlintError, match=words):
        lint_paths(["."], baseline="base.json")
    assert main(["lint", ".", "--write-baseline", "base.json"]) == 2
    assert (tmp_path / "base.json").read_text() == text
