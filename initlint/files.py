"""Writing a file so that no reader ever sees half of it."""

import os
from pathlib import Path

from initlint.findings import InitlintError


def write_atomically(path: str | Path, data: bytes) -> None:
    """Replace the file's content, keeping its mode and any link to it."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{target.name}.{os.getpid()}.tmp"
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or pipe, such as /dev/stdout, must be written to and never replaced.
            Path(path).write_bytes(data)
            return
        try:
            draft.write_bytes(data)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InitlintError(
            f"{path}: cannot write it: {error.strerror}. Check the folder and its permissions."
        ) from error
