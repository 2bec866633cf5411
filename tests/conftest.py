import os

import pytest

# Parallel workers already fill the cores, and PyTorch's threads would spin waiting for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """A CI runner's own variables must not colour the output, or receive test summaries."""
    for name in ("FORCE_COLOR", "NO_COLOR", "COLUMNS", "GITHUB_STEP_SUMMARY", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("INITLINT_TRACEBACK", "1")
