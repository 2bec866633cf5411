"""`--fix` and `--diff`."""

import subprocess
import sys
from pathlib import Path

import pytest

from initlint import lint_paths
from initlint.cli import main
from initlint.rules.source.activation_mismatch import BAD, GOOD

MODEL = """\
import keras
from torch import nn
from torch.nn.init import kaiming_normal_, xavier_normal_
net = nn.Sequential(nn.Linear(8, 8), nn.{}, nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 1))
w = net[0].weight
{}
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("model.py")


@pytest.mark.parametrize(
    ("activation", "before", "after"),
    [
        (
            "GELU()",
            "nn.init.xavier_normal_(w, gain=1)",
            'nn.init.kaiming_normal_(w, nonlinearity="relu")',
        ),
        (
            "LeakyReLU(0.2)",
            "nn.init.xavier_uniform_(w, generator=g)  # é",
            'nn.init.kaiming_uniform_(w, a=0.2, nonlinearity="leaky_relu", generator=g)  # é',
        ),
        (
            "Tanh()",
            "nn.init.kaiming_normal_(\n    w,\n    mode='fan_in',\n)",
            "nn.init.xavier_normal_(\n    w, gain=nn.init.calculate_gain('tanh'),\n)",
        ),
        (
            "SELU()",
            "nn.init.kaiming_normal_(w)",
            'nn.init.kaiming_normal_(w, nonlinearity="linear")',
        ),
        ("ReLU()", "xavier_normal_(w)", "xavier_normal_(w, gain=2**0.5)"),
        ("Tanh()", "kaiming_normal_(w)", 'kaiming_normal_(w, nonlinearity="tanh")'),
        ("ReLU()", "nn.init.normal_(w, (0.02))", "nn.init.normal_(w, std=(0.02))"),
        ("ReLU()", "w.data.normal_(0.02)", "w.data.normal_(std=0.02)"),
        ("ReLU()", "kaiming_normal_(w, 'relu')", "kaiming_normal_(w, nonlinearity='relu')"),
        (
            "ReLU()",
            "nn.ModuleList([nn.Linear(2, 2)] * (n + 1))",
            "nn.ModuleList([nn.Linear(2, 2) for _ in range(n + 1)])",
        ),
        (
            "ReLU()",
            "nn.Sequential(*3 * [nn.Linear(2, 2), nn.ReLU()])",
            "nn.Sequential(*[layer for _ in range(3) for layer in [nn.Linear(2, 2), nn.ReLU()]])",
        ),
        (
            "ReLU()",
            "if n:\n    nn.ModuleList([nn.Linear(\n        2, 2\n    )] * 3)",
            "if n:\n    nn.ModuleList([nn.Linear(\n        2, 2\n    ) for _ in range(3)])",
        ),
        (
            "ReLU()",
            "keras.layers.Dense(2, 'relu', kernel_initializer='glorot_normal')",
            "keras.layers.Dense(2, 'relu', kernel_initializer='he_normal')",
        ),
        (
            "ReLU()",
            "keras.layers.Dense(2, 'relu', kernel_initializer=keras.initializers.GlorotUniform(1))",
            "keras.layers.Dense(2, 'relu', kernel_initializer=keras.initializers.HeUniform(1))",
        ),
    ],
)
def test_a_fix_mends_the_finding_and_is_idempotent(file, activation, before, after):
    file.write_text(MODEL.format(activation, before), encoding="utf-8")
    for _ in range(2):
        assert main(["lint", "--fix"]) == 0
        assert file.read_text(encoding="utf-8") == MODEL.format(activation, after)


@pytest.mark.parametrize(
    "code",
    [
        "for layer in net[::2]:\n    nn.init.xavier_normal_(layer.weight)",
        "gain = 1.0\nnn.init.xavier_normal_(w, gain)",
        "nn.init.xavier_normal_(\n    w,  # why\n    gain=1,\n)",
        "layer = nn.Linear(2, 2)\nnn.ModuleList([layer] * 3)",
    ],
    ids=["serves-relu-and-tanh", "gain-from-elsewhere", "would-lose-a-comment", "built-elsewhere"],
)
def test_no_fix_without_one_right_answer(file, code):
    file.write_text(MODEL.format("ReLU()", code))
    assert [finding.fixable for finding in lint_paths(file).findings] == [False]
    assert main(["lint", "--fix"]) == 1
    assert file.read_text() == MODEL.format("ReLU()", code)


def test_a_helper_that_serves_a_tanh_model_elsewhere_is_not_fixed(file):
    Path("helper.py").write_text(
        "import torch\ndef init(m):\n    torch.nn.init.xavier_normal_(m.weight)\n"
    )
    for activation in ("ReLU", "Tanh"):
        model = MODEL.format(f"{activation}()", "from helper import init\ninit(net[0])")
        Path(f"with_{activation}.py").write_text(model)
    assert [(f.path, f.fixable) for f in lint_paths(".").findings] == [("helper.py", False)]


@pytest.mark.parametrize(
    ("cookie", "encoding"), [("", "utf-8-sig"), ("# coding: latin-1\n", "latin-1")]
)
def test_a_fix_keeps_every_other_byte(file, cookie, encoding):
    def saved(code):
        return (cookie + code + '\fname = "réseau" \t').replace("\n", "\r\n").encode(encoding)

    file.write_bytes(saved(BAD))
    file.chmod(0o750)
    mode = file.stat().st_mode
    main(["lint", "--fix"])
    assert (file.read_bytes(), file.stat().st_mode) == (saved(GOOD), mode)


@pytest.mark.parametrize("flags", [[], ["--diff"], ["--fix", "--ignore", "activation-mismatch"]])
def test_nothing_changes_unasked(file, flags):
    file.write_text(BAD)
    main(["lint", *flags])
    assert file.read_text() == BAD


def test_a_file_and_a_link_to_it_are_fixed_once(file):
    file.write_text(BAD)
    Path("link.py").symlink_to(file)
    assert main(["lint", "--fix"]) == 0
    assert (file.read_text(), Path("link.py").is_symlink()) == (GOOD, True)


def test_the_diff_is_a_patch(file):
    file.write_bytes(BAD.rstrip().encode("utf-8-sig"))
    done = subprocess.run([sys.executable, "-m", "initlint", "lint", "--diff"], capture_output=True)
    subprocess.run(["git", "apply", "-p0"], input=done.stdout, check=True)
    assert (done.returncode, file.read_bytes()) == (1, GOOD.rstrip().encode("utf-8-sig"))


def test_a_diff_on_a_terminal_is_inert(file, capsys, monkeypatch):
    file.write_text(BAD + "# \x1b[2J\n")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    main(["lint", "--diff"])
    assert "# \\x1b[2J\n" in capsys.readouterr().out
