"""`pytest --initlint`, run on a small suite."""

import re
import subprocess
import sys

import pytest

SUITE = """\
import pytest
import torch
from torch import nn

def build():
    torch.manual_seed(0)
    hidden = nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 24), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(24, 4))

@pytest.fixture
def healthy():
    model = build()
    nn.init.zeros_(model[-1].weight)
    return model

@pytest.fixture(scope="module")
def collapsed():
    model = build()
    nn.init.zeros_(model[2].weight)
    yield model

@pytest.fixture
def lone_zero():
    layer = nn.Linear(4, 4)
    nn.init.zeros_(layer.weight)
    return layer

@pytest.fixture
def nested(healthy):
    healthy[0].bias.data[0] = float("inf")
    return {"parts": (3, healthy)}

@pytest.fixture
def empty():
    return build().to_empty(device="cpu")

@pytest.fixture
def filled(empty):
    empty.load_state_dict(build().state_dict())
    return empty

@pytest.fixture
def unbuilt():
    return nn.LazyLinear(4), nn.Linear(4, 4, device="meta"), nn.ReLU()

def test_healthy(healthy, unbuilt):
    assert not torch.are_deterministic_algorithms_enabled()

def test_filled(filled): ...
def test_collapsed(collapsed): ...
def test_lone_zero(lone_zero): ...
def test_nested(nested): ...
def test_empty(empty): ...

@pytest.mark.initlint_allow
def test_allowed(collapsed, empty): ...

@pytest.mark.initlint_allow("collapsed")
def test_partly_allowed(collapsed, lone_zero): ...
"""


def run_pytest(folder, source, *flags):
    (folder / "test_suite.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "--strict-markers", "-rA", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return run_pytest(tmp_path_factory.mktemp("suite"), SUITE, "--initlint").stdout


def test_only_tests_with_broken_fixtures_fail(output):
    def tests(outcome):
        return set(re.findall(rf"^{outcome} test_suite.py::test_(\w+)", output, re.MULTILINE))

    assert tests("PASSED") == {"healthy", "filled", "allowed"}
    assert tests("FAILED") == {"collapsed", "lone_zero", "nested", "empty", "partly_allowed"}


@pytest.mark.parametrize(
    "complaint",
    [
        "fixture `collapsed`: [collapsed-layer] `2.weight`",
        "fixture `lone_zero`: [zero-fixture] `weight`",
        "fixture `nested`: [non-finite] `0.bias`",
        "fixture `empty`: [non-finite] `4.weight`",
    ],
)
def test_names_the_fixture_and_the_tensor(output, complaint):
    assert complaint in output


def test_without_the_flag_nothing_fails(tmp_path):
    assert "8 passed" in run_pytest(tmp_path, SUITE).stdout


@pytest.mark.parametrize("flags", [(), ("--initlint",)])
def test_imports_nothing_heavy(tmp_path, flags):
    source = (
        "import sys\n"
        "def test_modules():\n"
        "    assert 'initlint.pytest_plugin' in sys.modules\n"
        "    assert not {'torch', 'numpy', 'libcst', 'initlint.probe'} & sys.modules.keys()\n"
    )
    assert run_pytest(tmp_path, source, *flags).returncode == 0
