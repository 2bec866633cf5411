"""One reader for each format, found by file name and chosen by a file's first bytes.

A reader has `SUFFIXES`, `recognises(path, head)` and `read(path)`.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from initlint.checkpoints.stored import FETCH_AGAIN, StoredTensor, damaged
from initlint.findings import InitlintError

HEAD_BYTES = 512
# Tried first, so that the usual audit imports no other reader, and preferred in a folder.
PREFERRED = ("safetensors", "torch")


def readers() -> Iterator[ModuleType]:
    names = {file.removesuffix(".py") for file in os.listdir(__path__[0]) if file.endswith(".py")}
    for name in (*PREFERRED, *sorted(names - {*PREFERRED, "__init__"})):
        yield import_module(f"{__name__}.{name}")


def read_file(path: Path) -> list[StoredTensor]:
    if path.exists() and not path.is_file():
        raise InitlintError("it is not a regular file. Save the checkpoint to a file first.")
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    _refuse_failed_download(head)
    try:
        for reader in readers():
            if reader.recognises(path, head):
                tensors: list[StoredTensor] = reader.read(path)
                return tensors
    except InitlintError:
        raise
    except Exception as error:
        # Each format's library has its own ways to say that the bytes make no sense.
        raise damaged(f"{type(error).__name__}: {str(error)[:200]}") from error
    raise InitlintError(
        "it is truncated, has a damaged header, or is not a checkpoint. The formats are "
        "safetensors, torch.save, npz, GGUF, ONNX and Keras."
    )


def _refuse_failed_download(head: bytes) -> None:
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not head:
        raise InitlintError(f"the file is empty (0 bytes). {FETCH_AGAIN}")
    if text.startswith(b"version https://git-lfs"):
        raise InitlintError("it is a Git LFS pointer, not the weights. Run `git lfs pull`.")
    if text.startswith((b"<!doctype", b"<html", b"<?xml")):
        raise InitlintError(
            "it is a web page (HTML), not a checkpoint. Check the link and your access, "
            "then download it again."
        )
