"""The Python in a Jupyter notebook."""

from __future__ import annotations

import json
import re
from typing import Any

from initlint.source.python.grammar import syntax_error

# Cell magics whose body is still Python.
PYTHON_CELL = re.compile(
    r"\s*%%(?:time|timeit|capture|prun|debug|python3?|(?:write)?file .*\.py)\b"
)
MAGIC = re.compile(
    r"(\s*)(?:[%!?/]|[\w.,() ]+=\s*[%!]|[\w.*]+\?\??\s*$"
    r"|(?:pip|conda|cd|ls|pwd|cat|mkdir|rm|cp|mv|env|run|time|matplotlib|load_ext)\s+[^\s=(])"
)


def code_cells(text: str) -> list[tuple[int, list[str]]]:
    """Each code cell's number and lines, with IPython's own syntax masked."""
    try:
        notebook = json.loads(text)
        if _language(notebook.get("metadata", {})) != "python":
            return []
        return [
            (number, _masked(re.split(r"\r\n?|\n", "".join(cell["source"]))))
            for number, cell in enumerate(notebook["cells"], 1)
            if cell["cell_type"] == "code"
        ]
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"the notebook is not valid JSON: {error}") from error
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("not a notebook in format 4, with a list of cells") from error


def _language(metadata: dict[str, Any]) -> str:
    named = metadata.get("kernelspec", {}).get("language")
    name = str(named or metadata.get("language_info", {}).get("name") or "python").lower()
    return "python" if "python" in name else name


def _masked(lines: list[str]) -> list[str]:
    first = next((line for line in lines if line.strip()), "")
    if first.lstrip().startswith("%%") and not PYTHON_CELL.match(first):
        return [""] * len(lines)
    # IPython lets a whole cell be indented.
    margin = first[: len(first) - len(first.lstrip())]
    lines = [line.removeprefix(margin) for line in lines]
    # A line that starts with % may continue an expression, so only the parser can tell.
    while error := syntax_error("\n".join(lines)):
        blamed = min(error.lineno or 1, len(lines)) - 1
        suspects = [n for n in (blamed, *range(len(lines))) if MAGIC.match(lines[n])]
        if not suspects:
            break
        _mask(lines, suspects[0])
    return lines


def _mask(lines: list[str], at: int) -> None:
    line = lines[at]
    lines[at] = line[: len(line) - len(line.lstrip())] + "pass"
    while line.endswith("\\") and at + 1 < len(lines):
        at += 1
        line, lines[at] = lines[at], ""
