"""The probe as users call it: the command, the functions, and a sample of the trial."""

import json
import re

import pytest
import torch
from torch import nn

from benchmarks import probe_research, probe_trial
from initlint import InitlintError, assert_initialized, probe_model
from initlint.cli import main
from tests.support import ROOT, faults, mlp, run, train

SOURCE = """\
import argparse
import atexit
import os
import torch
from torch import nn

argparse.ArgumentParser().parse_args()

class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.hidden, self.out = nn.Embedding(7, 32), nn.Linear(32, 48), nn.Linear(48, 4)

    def forward(self, ids, extra=0):
        return self.out(self.hidden(self.words(ids) + extra).relu())

    def fill(self):
        self.hidden.reset_parameters()
        self.out.reset_parameters()

def fill_all(model):
    model.fill()
    model.words.reset_parameters()

def noisy():
    print("from Python")
    os.write(1, b"from C")
    atexit.register(print, "at exit")
    model = Tagger()
    nn.init.xavier_uniform_(model.hidden.weight)
    return model

def with_inputs():
    return Tagger(), {"ids": torch.randint(7, (4, 5))}

def half():
    return Tagger().bfloat16()

def fails():
    raise KeyError("width")

def exits():
    raise SystemExit(0)

def bare():
    return nn.ReLU()

def wrong():
    return 3
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "tagger.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["initlint", "probe"])
    monkeypatch.setattr("atexit.register", lambda function, *_, **__: function)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def test_json_goes_alone_to_stdout(project):
    result = run("probe", "tagger.py:noisy", "--input", "4x5:int", "--format", "json")
    report = json.loads(result.stdout)
    assert result.returncode == 1
    assert "from Python" in result.stderr and "from C" in result.stderr
    assert [(f["rule"], f["tensor"], f["path"]) for f in report["findings"]] == [
        ("activation-mismatch", "hidden.weight", "tagger.py")
    ]
    assert [layer["name"] for layer in report["layers"]] == ["words", "hidden", "out"]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("tagger.py:Tagger --input 4x5:int:7 --input extra=4x5x32", 0),
        ("tagger:Tagger --input ids=1x5", 0),
        ("tagger.py:half --input 4x5:int --input 4x1x32:uniform", 0),
        ("tagger.py:Tagger --input 4x5", 0),
        ("tagger.py:with_inputs", 0),
        ("tagger.py:Tagger --input 4x5:int --init tagger.py:fill_all", 0),
        ("tagger.py:Tagger --input 4x5:int --init fill", 1),
        ("tagger.py:noisy --input 4x5:int --ignore activation-mismatch", 0),
        ("tagger.py:noisy --input 4x5:int --format html -o report.html", 1),
    ],
)
def test_exit_status(project, arguments, status):
    assert main(["probe", *arguments.split()]) == status


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("tagger.py:fails", r"KeyError: 'width'\s+at \S*tagger.py:\d+"),
        ("tagger.py:bare --input 4x5", "has no parameters"),
        ("tagger.py:exits", "SystemExit"),
        ("tagger.py:wrong", "returned int"),
        ("tagger.py:Tagger", "missing 1 required"),
        ("tagger.py:Tagger --input 4x5:float", "the forward pass raised RuntimeError"),
        ("tagger.py:Taggr", "did you mean 'Tagger'"),
        ("tagger.py:Tagger --input 4x0", "cannot read the input"),
        ("tagger.py:Tagger --input 4x5:itn", "did you mean 'int'"),
        ("tagger.py:Tagger --init fil", "did you mean 'fill'"),
        ("tagger.py", "names no function"),
        ("absent.py:build", "no such file"),
        ("absent:build", "No module named"),
    ],
)
def test_what_cannot_be_done_is_exit_2_with_its_cause(project, capsys, arguments, cause):
    assert main(["probe", *arguments.split()]) == 2
    printed = capsys.readouterr()
    assert re.search(cause, printed.err)
    assert printed.out == ""


def test_a_file_in_a_package_may_import_its_neighbours(project):
    package = project / "src/probed_package"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("")
    (package / "parts.py").write_text(SOURCE)
    (package / "top.py").write_text("from .parts import with_inputs as build")
    assert main(["probe", "src/probed_package/top.py:build"]) == 0


def test_the_seed_decides_the_report(project, capsys):
    def report(seed):
        main(["probe", "tagger.py:with_inputs", "--format", "json", "--seed", seed])
        return capsys.readouterr().out

    assert report("1") == report("1") != report("2")


def test_assert_initialized_names_the_layer():
    model = mlp()
    nn.init.zeros_(model[2].weight)
    with pytest.raises(AssertionError, match=r"`2\.weight` is all zero"):
        assert_initialized(model, torch.randn(8, 96))


def test_bounds_apply_to_the_inputs_as_given():
    model, x = mlp(), torch.ones(1, 96)
    output = model(x).detach()
    std, mean = output.std(correction=0).item(), output.mean().item()
    assert_initialized(model, x, std=(0.999 * std, 1.001 * std), mean=(mean - 1e-6, mean + 1e-6))
    with pytest.raises(AssertionError, match="std is"):
        assert_initialized(model, x, std=(2 * std, None))
    with pytest.raises(AssertionError, match="mean is"):
        assert_initialized(model, x, mean=(None, mean - 0.1))
    with pytest.raises(InitlintError, match="needs a pair"):
        assert_initialized(model, x, std=0.1)


def test_declared_schemes_are_tested():
    report = probe_model(mlp(), torch.randn(8, 96), expect={"0.weight": "kaiming_normal"})
    assert faults(report) == {"0.weight": "unexpected-scheme"}


def test_a_new_head_on_a_trained_body_passes():
    model = train(mlp())
    model[-1].reset_parameters()
    assert probe_model(model, torch.randn(8, 96)).ok
    report = probe_model(model, torch.randn(8, 96), stage="trained")
    assert faults(report) == {"6.weight": "untrained-layer"}


LIBRARY_SAMPLE = (
    "LlamaForCausalLM GPT2LMHeadModel BertForMaskedLM T5ForConditionalGeneration RwkvForCausalLM "
    "AfmoeForCausalLM ViTForImageClassification Wav2Vec2ForCTC ControlNetModel LoRA"
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [*probe_research.MODELS, *LIBRARY_SAMPLE.split()])
def test_healthy_models_pass_and_fail_on_a_planted_fault(name):
    healthy = probe_trial.probe(name)
    assert healthy.failing == []
    for fault, layer in probe_trial.plantings(name, healthy):
        if fault in ("never filled", "dead units"):
            assert f"{layer}.weight" in faults(probe_trial.probe(name, fault=fault, layer=layer))


@pytest.mark.parametrize("page", ["probe.md", "python-api.md"])
def test_the_docs_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    torch.manual_seed(0)
    names = {}
    for example in examples:
        exec(example, names)
