"""Real model files, from the libraries that the tests install."""

from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pytest

from initlint import lint_paths


def installed(path):
    package, _, inside = path.partition("/")
    return Path(find_spec(package).origin).parent / inside


@pytest.mark.skipif(version("diffusers") != "0.44.0", reason="a later release may mend these")
@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("diffusers/models/transformers/transformer_nucleusmoe_image.py", 394),
        ("diffusers/pipelines/kolors/text_encoder.py", 94),
    ],
)
def test_parameters_that_diffusers_never_fills(path, line):
    findings = lint_paths(installed(path)).findings
    assert ("uninitialized-parameter", line) in [(f.rule, f.span.line) for f in findings]


@pytest.mark.parametrize(
    "path",
    [
        "diffusers/models/controlnets/controlnet.py",
        "transformers/models/gpt2/modeling_gpt2.py",
        "transformers/models/mixtral/modeling_mixtral.py",
        "transformers/models/resnet/modeling_resnet.py",
    ],
)
def test_healthy_models_pass(path):
    report = lint_paths(installed(path))
    assert report.ok
    assert report.counts["layers"]
