"""The HTML report, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
import torch

from initlint import lint_paths, probe_model
from initlint.reports.html import render
from tests.reports.test_formats import HOSTILE
from tests.support import audit, mlp, save, state, train, transformer
from tests.verdict.test_baseline import SOURCE

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
STEPS = """
const shown = () => [...document.querySelectorAll("tbody tr:not([hidden])")];
const names = () => shown().map((row) => row.cells[0].firstChild.data.trim());
const heading = (text) => [...document.querySelectorAll("th button")]
  .find((button) => button.innerText == text);
const [search, flagged] = document.querySelectorAll("input");
const seen = {verdict: document.querySelector("h1").firstChild.data, first: shown().length};
seen.label = document.querySelector(".chart .label").textContent;
seen.bars = document.querySelector("tbody .histogram path").getBBox().height > 10;
search.value = "linear wide"; search.oninput();
heading("Std").click();
seen.sorted = [shown().length, names()[0]];
search.value = ""; flagged.click();
seen.flagged = names();
seen.requests = performance.getEntriesByType("resource").length;
seen.scripts = document.scripts.length;
document.body.textContent = "RESULT" + JSON.stringify(seen);
"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_works_in_a_browser(tmp_path):
    tensors = state(transformer(30))
    tensors["stack.7.think.wide.weight"].zero_()
    tensors[HOSTILE] = tensors["norm.bias"]
    page = tmp_path / "report.html"
    page.write_text(render(audit(tensors, tmp_path, format="html")) + f"<script>{STEPS}</script>")
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *FLAGS.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.run([*command, page.as_uri()], capture_output=True, text=True, timeout=120)
    assert json.loads(html.unescape(re.search(r"RESULT(\{.*\})", dom.stdout)[1])) == {
        "verdict": "Failed",
        "first": 200,
        "label": "stack.7.think.wide.weight",
        "bars": True,
        "sorted": [30, "stack.7.think.wide.weight"],
        "flagged": ["stack.7.think.wide.weight"],
        "requests": 0,
        "scripts": 2,
    }


def test_a_comparison_plots_the_change(tmp_path):
    before = save(model := mlp(), tmp_path / "before.safetensors")
    page = render(audit(train(model), tmp_path, against=before, format="html"))
    assert "Change by layer" in page
    assert "Correlation" in page


def test_a_probe_plots_signal_and_gradient():
    page = render(probe_model(mlp(), torch.randn(16, 96), format="html"))
    assert page.index("Passed") < page.index("Signal by depth") < page.index("Gradient by depth")


def test_a_lint_marks_its_excerpts(tmp_path):
    (tmp_path / "a.py").write_text(SOURCE.replace("weight)", "weight)  # <b>"))
    page = render(lint_paths([tmp_path]))
    assert '<mark class="primary">nn.init.xavier_uniform_(first.weight)</mark>  # &lt;b&gt;' in page
