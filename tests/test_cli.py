import json
import os
import pty
import signal
import subprocess
import sys

import pytest
import torch
import yaml

import initlint
from initlint.cli import COMMANDS, main
from initlint.rules import rule_names
from initlint.weights import statistics
from tests.support import BROKEN, HEALTHY, ROOT, run, save


def test_exit_status_and_verdict():
    assert (done := run("audit", HEALTHY)).returncode == 0
    assert done.stdout.endswith("Passed: no findings (8 tensors)\n")
    assert (done := run("audit", BROKEN)).returncode == 1
    assert done.stdout.endswith("Failed: 1 error, 1 warning (8 tensors)\n")


def test_one_unreadable_input_does_not_stop_the_others():
    done = run("audit", "absent.pt", BROKEN, "--format", "json")
    assert done.returncode == 2
    assert done.stderr == "initlint: absent.pt: no such file or folder. Check the path.\n"
    assert len(json.loads(done.stdout)["findings"]) == 2


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["--ignore", "collapsed-layer"], 1),
        (["--ignore", "collapsed-layer,scale-mismatch"], 0),
        (["--select", "non-finite"], 0),
        (["--select", "scale-mismatch", "--fail-on", "error"], 0),
        (["--fail-on", "never"], 0),
        (["--select", "low-rank", "--expect", "*=zeros"], 2),
        (["--select", "colapsed-layer"], 2),
    ],
)
def test_flags_choose_what_fails(flags, status):
    assert main(["audit", str(BROKEN), *flags]) == status


def test_quiet_prints_only_what_fails():
    assert run("audit", HEALTHY, "--quiet").stdout == ""
    assert run("audit", BROKEN, "-q").stdout.startswith(f"{BROKEN}: error[collapsed-layer]")


def on_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "initlint", *map(str, arguments)]
    subprocess.run(command, stdout=theirs, env=os.environ | {"TERM": "xterm", **environment})
    output = os.read(ours, 100_000).decode()
    os.close(ours)
    os.close(theirs)
    return output


def test_colour_is_for_terminals_that_want_it():
    assert "\x1b[" in on_terminal("audit", BROKEN)
    assert "\x1b" not in on_terminal("audit", BROKEN, NO_COLOR="1")
    assert "\x1b" not in run("audit", BROKEN).stdout


def test_an_ascii_locale_does_not_break_the_report():
    assert "fc2" in run("audit", BROKEN, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


def test_a_closed_pipe_ends_cleanly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "initlint", "audit", HEALTHY]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, b"")


def test_an_unwritable_output_is_exit_2(tmp_path):
    for target in (tmp_path / "absent" / "report.txt", tmp_path):
        done = run("audit", HEALTHY, "--output", target)
        assert done.returncode == 2
        assert f"{target}: cannot write it" in done.stderr
    assert not list(tmp_path.iterdir())


def test_an_interrupt_leaves_the_old_report(tmp_path, monkeypatch, capsys):
    path = save({f"fc{n}.weight": torch.ones(300, 300) for n in range(8)}, tmp_path / "m.sft")
    (report := tmp_path / "report.txt").write_text("old")
    # Once only: a second one, from another thread, could arrive after `main` and stop pytest.
    pending = iter([signal.SIGINT])
    monkeypatch.setattr(statistics.Tally, "finish", lambda *_: [*map(signal.raise_signal, pending)])
    assert main(["audit", str(path), "--output", str(report)]) == 2
    assert "interrupted" in capsys.readouterr().err
    assert report.read_text() == "old"


def test_a_crash_is_not_mistaken_for_findings(monkeypatch, capsys):
    monkeypatch.delenv("INITLINT_TRACEBACK")
    monkeypatch.setattr(statistics.Tally, "finish", lambda *_: 1 / 0)
    assert main(["audit", str(HEALTHY)]) == 2
    assert "internal error: ZeroDivisionError" in capsys.readouterr().err


def test_scale_marks_the_scheme_that_fits():
    rows = [
        line.split() for line in run("scale", 64, 64, "--activation", "ReLU").stdout.splitlines()
    ]
    assert ["xavier_uniform", "1.000", "0.1250", "0.2165"] in rows
    assert [row[0] for row in rows if "←" in row] == ["kaiming_uniform", "kaiming_normal"]
    assert "must be positive" in run("scale", 0, 64).stderr


def test_rule_lists_and_explains():
    listing = run("rule").stdout
    assert all(name in listing for name in rule_names())
    assert "outer product" in run("rule", "low-rank").stdout
    assert "did you mean 'low-rank'" in run("rule", "lowrank").stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_examples(command):
    assert f"examples:\n  initlint {command}" in run(command, "--help").stdout


def test_version():
    assert run("--version").stdout == f"initlint {initlint.__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "libcst", "rich"}),
        (["audit", HEALTHY], {"torch", "libcst", "ml_dtypes", "jinja2"}),
        (["rule"], {"torch"}),
    ],
)
def test_a_command_imports_only_what_it_needs(arguments, unwanted):
    log = run(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert not unwanted & {line.split()[-1] for line in log.splitlines()}


def test_the_action_passes_its_inputs_as_text(tmp_path):
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    (tmp_path / "initlint").symlink_to(sys.prefix)
    (tmp_path / "$(touch ran) b.safetensors").symlink_to(BROKEN)
    inputs = {
        "COMMAND": "audit",
        "PATHS": "$(touch ran) b.safetensors\n",
        "ARGS": "--select=scale-mismatch",
    }
    environment = os.environ | inputs | {"RUNNER_TEMP": str(tmp_path)}
    done = subprocess.run(
        ["bash", "-ec", step["run"]], cwd=tmp_path, env=environment, capture_output=True
    )
    assert done.returncode == 1
    assert done.stdout.startswith(b"::warning file=$(touch ran) b.safetensors,")
    assert not (tmp_path / "ran").exists()
