import shutil

import pytest

from initlint import InitlintError, audit_checkpoint
from tests.support import BROKEN, faults


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "mes modèles").mkdir()
    return shutil.copy(BROKEN, folder / "a.safetensors")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    ("file", "head"),
    [
        ("pyproject.toml", "[tool.initlint]"),
        ("initlint.toml", "[tool.initlint]"),
        ("initlint.toml", ""),
    ],
)
def test_either_file_is_read_however_it_was_saved(file, head, encoding, model, tmp_path):
    text = f'{head}\nper-file-ignores = {{ "mes modèles/" = ["scale-mismatch"] }}\n'
    (tmp_path / file).write_text(text, encoding=encoding, newline="\r\n")
    assert faults(audit_checkpoint(model)) == {"fc2.weight": "collapsed-layer"}


def test_the_nearest_config_wins_unmerged_and_options_override_it(model, tmp_path):
    (tmp_path / "initlint.toml").write_text('ignore = ["scale-mismatch"]')
    (model.parent / "initlint.toml").write_text('ignore = ["collapsed-layer"]')
    assert faults(audit_checkpoint(model)) == {"fc3.weight": "scale-mismatch"}
    assert len(audit_checkpoint(model, ignore=[]).findings) == 2


def test_a_pyproject_without_our_table_is_passed_over(model, tmp_path):
    (tmp_path / "initlint.toml").write_text('fail-on = "never"')
    (model.parent / "pyproject.toml").write_text("[not toml")
    assert audit_checkpoint(model).ok


def test_tensor_patterns(model, tmp_path):
    (tmp_path / "initlint.toml").write_text(
        '[per-tensor-ignores]\n"fc2.*" = ["collapsed-layer"]\n'
        '[expect]\n"fc3.weight" = "normal(std=1)"\n"fc1.weight" = "xavier_uniform"'
    )
    assert faults(audit_checkpoint(model)) == {"fc1.weight": "unexpected-scheme"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('ignor = ["low-rank"]', "unknown key 'ignor'; did you mean 'ignore'"),
        ('ignore = ["lowrank"]', "did you mean 'low-rank'"),
        ('ignore = "low-rank"', "needs a list"),
        ('fail-on = "warn"', "did you mean 'warning'"),
        ('[expect]\nfc1.weight = "zeros"', "quote table keys"),
        ('write-baseline = "b.json"', "use the flag"),
        ("ignore = [", "initlint.toml: bad configuration"),
    ],
)
def test_a_bad_config_names_the_cause(text, words, model, tmp_path):
    (tmp_path / "initlint.toml").write_text(text)
    with pytest.raises(InitlintError, match=words):
        audit_checkpoint(model)
