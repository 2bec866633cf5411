"""Checking syntax with CPython's parser, which is over ten times as fast as libcst's."""

from __future__ import annotations

import symtable
import warnings


def syntax_error(text: str) -> SyntaxError | None:
    """The running Python's objection, which may only mean that the code is for a newer one."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # Parses without building Python objects for the tree, or any bytecode.
            symtable.symtable(text, "<source>", "exec")
    except SyntaxError as error:
        return error
    except (RecursionError, MemoryError, ValueError) as error:
        return SyntaxError(str(error) or "too deeply nested")
    return None
