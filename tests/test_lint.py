"""The lint pipeline and command: which files, in which form, with which comments."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from initlint import lint_paths
from initlint.cli import main
from initlint.rules.source import uninitialized_parameter
from initlint.rules.source.activation_mismatch import BAD, GOOD
from initlint.source import workers
from initlint.thresholds.source import DEEPEST_CHAIN, LARGEST_SOURCE_BYTES

INIT = "nn.init.xavier_uniform_(model[0].weight)"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def places(report):
    return [(f.path, f.span.line, f.rule) for f in report.findings]


def notebook(*cells, **metadata):
    listed = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    return json.dumps(
        {"cells": [{"cell_type": "markdown", "source": "#"}, *listed], **metadata}, indent=1
    )


def test_finding_marks_the_init_the_layer_and_the_activation():
    (finding,) = lint_paths(write("model.py", BAD)).findings

    marked = [s.text[s.column - 1 : s.end_column - 1] for s in (finding.span, *finding.related)]
    assert marked == [INIT, "nn.Linear(128, 128)", "nn.ReLU()"]
    assert "std 0.0884 where fan-in 128 calls for 0.125" in finding.message
    assert pickle.loads(pickle.dumps(finding)) == finding


def test_message_gives_the_loss_over_a_stack():
    code = """\
from torch import nn
net = nn.Sequential(*[part for _ in range(12) for part in (nn.Linear(128, 128), nn.ReLU())])
for layer in net[::2]:
    nn.init.xavier_normal_(layer.weight)
"""
    (finding,) = lint_paths(write("model.py", code)).findings
    assert finding.message.endswith("Over these 12 layers the signal shrinks 64×.")


def test_anchor_survives_moving_and_reformatting():
    reformatted = "# moved\n\n" + BAD.replace("_(model[0].weight)", "_(\n    model[0].weight,\n)")
    first, second = (lint_paths(write("m.py", code)).findings[0] for code in (BAD, reformatted))
    assert first.anchor == second.anchor == ":" + INIT


@pytest.mark.parametrize(
    "saved",
    [
        BAD.replace("\n", "\r\n").encode("utf-8-sig"),
        BAD.replace("\n", "\r").encode(),
        BAD.rstrip().encode(),
        BAD.replace("from", "\ffrom").encode(),
        BAD.replace("\n\n", "\ntitle = 'réseau'\n")
        .replace(" nn\n", " nn # coding: latin-1\n")
        .encode(),
        BAD.replace("\n\n", '\ndef f[T](x: T): return f"{x["a"]}", t"{x}"\n').encode(),
        BAD.replace("\n\n", "\ntotal = " + "+".join("1" * (DEEPEST_CHAIN - 1)) + "\n").encode(),
        BAD.replace("\n\n", "\nopen('ran', 'w'); raise_ = __import__('os').abort()\n").encode(),
    ],
    ids=["bom-crlf", "cr", "unended", "form-feed", "accents", "new-syntax", "chain", "never-run"],
)
def test_ways_of_saving_give_the_same_finding(saved):
    assert places(lint_paths(write("mö del.py", saved))) == [
        ("mö del.py", 4, "activation-mismatch")
    ]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.py", "x = 1\ndef broken(:\n", "a.py:2: syntax error"),
        ("a.py", b"x = 1\ny = 2\nz = 'r\xe9seau'\n", "a.py:3: cannot decode"),
        ("a.py", BAD.encode("utf-16"), "a.py:1: cannot decode"),
        ("a.py", BAD + "x = " + "+".join("1" * 50_000), "a.py:5: nested too deep"),
        ("a.py", BAD + "x = y" + ".f(1, 2)" * 6_000, "a.py:5: nested too deep"),
        ("a.py", BAD + "x = " + "[" * 4_000 + "]" * 4_000, "a.py:5: nested too deep"),
        ("a.py", BAD + "if x: pass\n" + "elif x: pass\n" * 5_000, "nested too deep"),
        ("a.py", "#" * (LARGEST_SOURCE_BYTES + 1), "a.py: larger than the limit"),
        ("a.ipynb", notebook(BAD)[:-9], "a.ipynb: the notebook is not valid JSON"),
        ("a.ipynb", '{"worksheets": []}', "a.ipynb: not a notebook in format 4"),
        ("a.ipynb", notebook("x = 1", "y = 2\nz = = 3"), "a.ipynb:cell 3:2: syntax error"),
        ("a.rs", "use candle_nn;\nfn broken( {\n", "a.rs:2: syntax error"),
        ("a.rs", "use candle_nn;\nfn f() { x" + ".g()" * 20_000 + "; }", "nested too deep"),
        ("a.txt", BAD, "a.txt: not a source file"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_and_the_others_are_checked(name, content, complaint):
    report = lint_paths([write(name, content), write("model.py", BAD)])

    assert [complaint in problem for problem in report.problems] == [True]
    assert (report.exit_code, report.paths) == (2, ["model.py"])
    assert places(report) == [("model.py", 4, "activation-mismatch")]


def test_a_broken_import_does_not_stop_the_check():
    write("old.py", "def report(model):\n    print 'done'\n")
    report = lint_paths(write("model.py", BAD + "import old\nold.report(model)\n"))
    assert (places(report), report.problems) == ([("model.py", 4, "activation-mismatch")], [])


def test_a_fault_in_the_linter_is_a_problem_with_that_file(monkeypatch):
    monkeypatch.delenv("INITLINT_TRACEBACK", raising=False)
    monkeypatch.setattr("initlint.lint.judge", lambda network: 1 / 0)
    report = lint_paths([write("model.py", BAD), write("plain.py", "x = 1")])
    assert report.paths == ["plain.py"]
    assert report.problems[0].startswith(
        "model.py: initlint failed on this file: ZeroDivisionError"
    )


def test_a_notebook_counts_as_a_user():
    write("gate.py", uninitialized_parameter.BAD)
    assert not lint_paths("gate.py").ok
    write("use.ipynb", notebook("from gate import Router\nRouter(4, 2).weight.data.normal_()\n"))
    assert lint_paths("gate.py").ok


def test_a_missing_path_is_a_problem():
    assert lint_paths("absent.py").problems[0].startswith("absent.py: cannot read it")


def test_code_that_never_ends_is_still_linted():
    endless = """\
def f(n):
    return f(n) + f(n)
text = "ab"
while True:
    text += text
    f(9**9**9)
"""
    assert len(lint_paths(write("model.py", BAD + endless)).findings) == 1


def test_notebook_findings_count_lines_within_their_cell():
    magics = "%matplotlib inline\n!echo don't\nfiles = !ls\nrest = (7\n  % 4)\nlen?"
    cells = (magics, "%%bash\nfor x in a; do ls; done", "%%time\n" + BAD)

    (finding,) = lint_paths(write("train.ipynb", notebook(*cells))).findings

    assert (finding.span.cell, finding.span.line, finding.fixable) == (4, 5, False)


def test_a_notebook_in_another_language_is_passed_over():
    saved = notebook("x <- function() {", metadata={"kernelspec": {"language": "R"}})
    assert lint_paths(write("r.ipynb", saved)).ok


def test_folders_respect_gitignore_and_excludes():
    for name in ("kept", "build/a", "sub/local", "sub/keep", "vendor/a", ".hidden/a", "env/a"):
        write(f"{name}.py", BAD)
    write(".gitignore", "build/\n[\n!\n")
    write("sub/.gitignore", "*.py\n!keep.py\n")
    write("env/pyvenv.cfg", "")
    write("pyproject.toml", '[tool.initlint]\nexclude = ["vendor"]')

    assert lint_paths(".").paths == ["kept.py", str(Path("sub/keep.py"))]
    assert lint_paths(["vendor/a.py", "build"]).paths == [str(Path("build/a.py"))]


def test_a_changed_model_shows_the_mistake_in_its_helper():
    write("helper.py", "import torch\ndef init(m):\n    torch.nn.init.xavier_normal_(m.weight)\n")
    write("model.py", "from helper import init\n" + BAD.replace(INIT, "model[0].apply(init)"))

    (finding,) = lint_paths("model.py").findings

    assert (finding.path, finding.fixable) == ("helper.py", False)
    assert places(lint_paths(".")) == [("helper.py", 3, "activation-mismatch")]


@pytest.mark.parametrize(
    ("commented", "rules"),
    [
        (f"{INIT}  # initlint: ignore[activation-mismatch]", []),
        (f"{INIT}  # noqa: E501  # initlint: ignore", []),
        (f"# initlint: ignore[activation-mismatch]\n{INIT}", []),
        (f"{INIT[:-1]}\n)  # initlint: ignore[activation-mismatch]", []),
        (f"{INIT}\n# initlint: ignore-file[activation-mismatch]", []),
        (f"{INIT}  # initlint: ignore[activation-mismatch, wrong-fan]", ["unused-ignore"]),
        (f"{INIT}  # initlint: ignore[wrong-fan]", ["activation-mismatch", "unused-ignore"]),
        (f"{INIT}; text = '# initlint: ignore'", ["activation-mismatch"]),
    ],
)
def test_ignore_comments(commented, rules):
    report = lint_paths(write("model.py", BAD.replace(INIT, commented)))
    assert [finding.rule for finding in report.findings] == rules


def test_ignore_comments_in_rust():
    code = "fn main() {\n    Net::new(VarBuilder::zeros(dtype, &device));%s\n}\n"
    assert [f.rule for f in lint_paths(write("a.rs", code % "")).findings] == ["constant-weights"]
    assert not lint_paths(write("a.rs", code % " // initlint: ignore[constant-weights]")).findings


def test_worker_processes_give_the_same_report(monkeypatch):
    for number in range(4):
        write(f"m{number}.py", BAD if number % 2 else GOOD)
    write("broken.py", "def (")
    alone = lint_paths(".")
    monkeypatch.setattr(workers, "BYTES_WORTH_A_POOL", 1)
    assert lint_paths(".") == alone


def test_command_reports_and_exits(capsys):
    assert main(["lint", write("good.py", GOOD)]) == 0
    assert main(["lint", write("bad.py", BAD), "--ignore", "activation-mismatch"]) == 0
    assert main(["lint"]) == 1
    assert "bad.py:4:1" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import torch\nx = torch.zeros(3)\n", "libcst numpy torch tree_sitter"),
        (BAD, "numpy torch"),
    ],
)
def test_heavy_libraries_stay_unimported(code, absent):
    script = "import sys, initlint.cli; initlint.cli.main(['lint']); print(*sys.modules)"
    write("model.py", code)
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "initlint.lint" in output.split()
    assert not set(absent.split()) & set(output.split())
