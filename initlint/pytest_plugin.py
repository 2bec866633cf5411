"""`pytest --initlint` fails a test that is given a model with broken weights by a fixture.

pytest loads this in every project that has initlint installed, so it imports nothing up front.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from typing import Any

import pytest

MARKER = "initlint_allow"
# Containers nest no deeper in a fixture's value, and may hold cycles.
MAX_DEPTH = 3


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("initlint").addoption(
        "--initlint",
        action="store_true",
        help="fail tests whose fixtures give collapsed, non-finite or uninitialised weights",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(*fixtures): let these fixtures, or all, give broken weights"
    )
    if config.getoption("initlint"):
        config.pluginmanager.register(FixtureCheck())


class FixtureCheck:
    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self) -> Iterator[None]:
        # A suite that has not imported PyTorch should not have to wait for it.
        if "torch" not in sys.modules:
            yield
            return
        from initlint.runtime.memory import poisoned

        with poisoned():
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        markers = list(item.iter_markers(MARKER))
        if not isinstance(item, pytest.Function) or any(not marker.args for marker in markers):
            return
        if "torch" not in sys.modules:
            return
        allowed = {name for marker in markers for name in marker.args}
        complaints = [
            complaint
            for fixture in inspect.signature(item.function).parameters
            if fixture not in allowed
            for model in _modules_in(item.funcargs.get(fixture))
            for complaint in _complaints(fixture, model, str(item.path))
        ]
        if complaints:
            advice = f"If the test is about such weights, mark it `@pytest.mark.{MARKER}`."
            pytest.fail("\n".join([*complaints, advice]), pytrace=False)


def _modules_in(value: object, depth: int = 0) -> Iterator[Any]:
    from dataclasses import is_dataclass
    from types import SimpleNamespace

    if isinstance(value, sys.modules["torch"].nn.Module):
        yield value
    elif depth < MAX_DEPTH:
        if isinstance(value, SimpleNamespace) or is_dataclass(type(value)):
            value = getattr(value, "__dict__", None)
        items = value.values() if isinstance(value, dict) else value
        if isinstance(value, (dict, list, tuple)):
            for item in items:  # type: ignore[attr-defined]
                yield from _modules_in(item, depth + 1)


def _complaints(fixture: str, model: Any, path: str) -> Iterator[str]:
    from initlint.findings import InitlintError
    from initlint.probe import check_fixture
    from initlint.reports.wording import printable

    try:
        findings = check_fixture(model, path)
    except InitlintError as error:
        raise pytest.fail.Exception(f"initlint: {error}", pytrace=False) from None
    for finding in findings:
        yield printable(f"fixture `{fixture}`: [{finding.rule}] {finding.message} {finding.help}")
