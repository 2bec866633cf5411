"""What makes a finding the same one in a later run: not its line, and not its numbers."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from initlint.findings import Finding


class Identity(NamedTuple):
    path: str
    rule: str
    # The tensor's name, or the source finding's anchor.
    at: str


def identity(finding: Finding, root: str | Path) -> Identity:
    return Identity(
        relative_path(finding.path, root), finding.rule, finding.tensor or finding.anchor
    )


def relative_path(path: str, root: str | Path) -> str:
    """With forward slashes. Addresses, labels and other drives stay as they are."""
    if not os.path.lexists(path) or Path(path).absolute().drive != Path(root).absolute().drive:
        return path
    return Path(os.path.relpath(path, root)).as_posix()
