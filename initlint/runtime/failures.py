"""Errors from the user's own code."""

from __future__ import annotations

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from initlint.findings import InitlintError

LIBRARIES = (str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"), "<frozen")


@contextmanager
def users_code(job: str, remedy: str) -> Iterator[None]:
    """Turns what it raises into an InitlintError that names the user's innermost line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        own = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith(LIBRARIES) and "-packages" not in frame.filename
        ]
        where = f"\nat {own[-1].filename}:{own[-1].lineno}: {own[-1].line}" if own else ""
        raise InitlintError(
            f"{job} raised {type(error).__name__}: {error}{where}\n{remedy}"
        ) from error


def forward_pass() -> AbstractContextManager[None]:
    return users_code("the forward pass", "Check the inputs' number, shapes and dtypes.")
