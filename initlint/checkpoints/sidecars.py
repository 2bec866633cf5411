"""Files that lie beside the weights: configs, indexes, shards and external data."""

from __future__ import annotations

import json
from pathlib import Path, PureWindowsPath
from typing import Any

from initlint.checkpoints.stored import FETCH_AGAIN, check_limit
from initlint.findings import InitlintError
from initlint.thresholds import inputs as limits


def read_json(path: Path) -> dict[str, Any]:
    check_limit(f"the size of {path.name}", path.stat().st_size, limits.MAX_HEADER_BYTES)
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InitlintError(f"{path.name} is not valid JSON: {error}. {FETCH_AGAIN}") from error
    if not isinstance(content, dict):
        raise InitlintError(f"{path.name} does not hold a JSON object. {FETCH_AGAIN}")
    return content


def neighbour(of: Path, name: str) -> Path:
    """The file that an index or ONNX model names, which must lie in its folder.

    The name is what is checked: in the Hub's cache, each file links to a blob elsewhere.
    """
    written = PureWindowsPath(name)  # Understands both kinds of separator.
    if written.anchor or ".." in written.parts:
        raise InitlintError(
            f"it names {name}, which is outside its folder. Keep the data beside the file."
        )
    path = of.parent.joinpath(*written.parts)
    if not path.is_file():
        raise InitlintError(f"it needs {name}, which is missing. Fetch the whole folder.")
    return path
