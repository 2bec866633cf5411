import json

import pytest
import torch

from initlint import audit_checkpoint, lint_paths
from initlint.cli import main
from initlint.config import FORMATS
from initlint.reports import github, sarif, text
from initlint.reports import json as json_report
from initlint.reports.folding import fold
from initlint.reports.text.lines import plain
from tests.support import BROKEN, ROOT, audit, save, state, transformer
from tests.verdict.test_baseline import SOURCE

HOSTILE = "::error::x\x1b[2J\n::stop-commands::y ##[group]<script>alert(1)</script>[a](b){0}\u202e"


@pytest.fixture
def linted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my net, v2.py").write_text(SOURCE)
    return lint_paths(["my net, v2.py"])


@pytest.mark.parametrize(
    ("names", "folded"),
    [
        ([f"layers.{n}.up" for n in range(32)], ["layers.{0..31}.up"]),
        (["h.0.fc1", "h.1.fc1", "h.5.fc1", "head"], ["h.{0,1,5}.fc1", "head"]),
        ([f"{a}.e.{b}" for a in range(3) for b in range(4)], ["{0..2}.e.{0..3}"]),
        ([f"net.{n}" for n in range(0, 20, 2)], ["net.{0,2..18}"]),
        ([f"net.{n * n}" for n in range(2, 12)], ["net.{4,9,16,25,…,121}"]),
        (["0.e.0", "1.e.1"], ["0.e.0", "1.e.1"]),
        ([f"{n}.e.{n}.w2" for n in range(9)], ["*.e.*.w2"]),
    ],
)
def test_folding(names, folded):
    assert [found.name for found in fold(names, [None] * len(names))] == folded


@pytest.mark.parametrize("width", [80, 140])
def test_the_table_fits_and_sets_the_odd_layer_apart(width, tmp_path):
    tensors = state(transformer(30))
    tensors["stack.7.think.wide.weight"].zero_()
    report = audit(tensors, tmp_path)
    _, *lines = plain(text.lines(report, width, quiet=False, verbose=False)).splitlines()
    assert max(map(len, lines)) <= width
    assert len(lines) < 30
    assert any("stack.{0..29}" in line for line in lines)
    (marked,) = (line for line in lines if line.startswith("✗"))
    assert "wide" in marked
    assert text.render(report, verbose=True).count("steer") == 60


def test_many_broken_tensors_fold_on_the_terminal_but_not_in_json(tmp_path):
    report = audit({name: t * torch.nan for name, t in state(transformer(30)).items()}, tmp_path)
    assert len(text.render(report).splitlines()) < 90
    document = json.loads(json_report.render(report), parse_constant=pytest.fail)
    assert len(document["findings"]) == len(document["checkpoints"][0]["tensors"]) == 485
    assert document["checkpoints"][0]["tensors"][0]["std"] is None


def test_json_has_the_documented_keys():
    document = json.loads(json_report.render(audit_checkpoint(BROKEN)))
    assert document["findings"][0].keys() == {
        "rule",
        "severity",
        "message",
        "help",
        "path",
        "tensor",
    }
    bias, weight = document["checkpoints"][0]["tensors"][:2]
    assert "fan_in" not in bias
    assert (weight["fan_in"], weight["fan_out"], weight["dtype"]) == (32, 96, "F32")
    assert weight["schemes"][0] == "kaiming_uniform"
    assert weight["expected"]["xavier_std"] == 0.125


def test_a_source_finding_shows_its_three_places(linted):
    shown = text.render(linted)
    assert shown.startswith("my net, v2.py:5:5: warning[activation-mismatch]")
    assert "5 | nn.init.xavier_uniform_(first.weight)\n    | " + "^" * 37 in shown
    assert "4 | first = nn.Linear(8, 8)" in shown
    assert "6 | return nn.Sequential" in shown


def test_annotations_and_summary(linted, tmp_path, monkeypatch):
    assert github.render(linted).startswith(
        "::warning file=my net%2C v2.py,line=5,endLine=5,col=5,endColumn=42,"
        "title=initlint (activation-mismatch)::"
    )
    (summary := tmp_path / "summary.md").write_text("earlier step\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    assert main(["lint", ".", "--format", "github"]) == 1
    assert summary.read_text().startswith("earlier step\n### initlint lint\n\nFailed: 1 warning")


def test_sarif_places_source_findings_and_keeps_their_fingerprints(linted, tmp_path):
    (run,) = json.loads(sarif.render(linted))["runs"]
    (result,) = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "my%20net%2C%20v2.py"
    assert place["region"] == {"startLine": 5, "startColumn": 5, "endLine": 5, "endColumn": 42}
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert rule["id"] == result["ruleId"]
    assert "```python" in rule["help"]["markdown"]
    (tmp_path / "my net, v2.py").write_text("\n\n" + SOURCE)
    (moved,) = json.loads(sarif.render(lint_paths(["."])))["runs"][0]["results"]
    assert moved["partialFingerprints"] == result["partialFingerprints"]


def test_sarif_places_tensors(monkeypatch):
    monkeypatch.chdir(ROOT)
    results = json.loads(sarif.render(audit_checkpoint(BROKEN)))["runs"][0]["results"]
    location = results[0]["locations"][0]
    assert location["physicalLocation"]["artifactLocation"]["uri"].startswith("fixtures/")
    assert location["logicalLocations"][0]["fullyQualifiedName"] == "fc2.weight"
    assert results[0]["partialFingerprints"] != results[1]["partialFingerprints"]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("command", ["audit", "lint"])
def test_names_paths_and_source_stay_text(form, command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    path = tmp_path / (HOSTILE.replace("/", "") + ".py")
    if command == "audit":
        save({f"{HOSTILE}.weight": torch.full((4, 4), torch.nan)}, path)
    else:
        path.write_text(SOURCE.replace("weight)", "weight)  # " + HOSTILE.replace("\n", "")))
    assert main([command, "--format", form, "--", path.name, f"absent{HOSTILE}"]) == 2
    report, errors = capsys.readouterr()
    output = report + errors
    summary = (tmp_path / "summary.md").read_text() if form == "github" else ""
    assert not [mark for mark in ("\x1b", "\u202e") if mark in output + summary]
    assert "<script>alert" not in (report if form == "html" else summary)
    if form != "html":
        assert "##[" not in output
        commands = [line for line in output.splitlines() if line.lstrip().startswith("::")]
        assert len(commands) == (2 if form == "github" else 0)
