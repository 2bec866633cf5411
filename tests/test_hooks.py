"""The hooks, driven by the real pre-commit in a scratch repository."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import pytest
import yaml

from initlint.rules.source import activation_mismatch

ROOT = Path(__file__).parent.parent
CHECKPOINTS = ROOT / "fixtures/checkpoints"
RUST_TEST = """\
#[test]
fn runs() {
    let layer = linear(4, 4, VarBuilder::zeros(DType::F32, &Device::Cpu)).unwrap();
    layer.forward(&input()).unwrap();
}
"""


@pytest.fixture
def repository(tmp_path):
    """Its hooks are the published ones, run from this environment so that nothing is fetched."""
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    config = {"repos": [{"repo": "local", "hooks": [h | {"language": "system"} for h in hooks]}]}
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / ".pre-commit-config.yaml").write_text(yaml.safe_dump(config))
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    return folder


def pre_commit(folder, *arguments):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PRE_COMMIT_HOME": str(folder.parent / "cache")}
    subprocess.run(["git", "add", "."], cwd=folder, check=True)
    command = [sys.executable, "-m", "pre_commit", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_manifest_is_valid(repository):
    assert (
        pre_commit(repository, "validate-manifest", ROOT / ".pre-commit-hooks.yaml").returncode == 0
    )


def test_both_hooks_reject_faulty_files(repository):
    (repository / "model.py").write_text(activation_mismatch.BAD)
    (repository / "lib.rs").write_text(RUST_TEST)
    shutil.copy(CHECKPOINTS / "broken.safetensors", repository)

    done = pre_commit(repository, "run")

    assert done.returncode == 1
    for words in ("hook id: initlint\n", "hook id: initlint-audit", "model.py:4:1", "lib.rs:3:30"):
        assert words in done.stdout


def test_both_hooks_accept_clean_and_excluded_files(repository):
    (repository / "model.py").write_text(activation_mismatch.GOOD)
    (repository / "vendored.py").write_text(activation_mismatch.BAD)
    (repository / "initlint.toml").write_text('exclude = ["vendored.py"]')
    shutil.copy(CHECKPOINTS / "healthy.safetensors", repository)

    done = pre_commit(repository, "run")

    assert (done.returncode, done.stdout.count("Passed")) == (0, 2)


def test_installing_a_hook_does_not_install_torch():
    core = [requirement for requirement in requires("initlint") if "extra ==" not in requirement]
    assert core
    assert not [requirement for requirement in core if requirement.startswith("torch")]
