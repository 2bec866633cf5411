"""Listing an HDF5 file's datasets in a child process, since one bad byte can hang or crash HDF5."""

from __future__ import annotations

import faulthandler
import json
import math
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple

import numpy as np

from initlint.checkpoints import zips
from initlint.checkpoints.dtypes import FLOAT_TYPES, label_of
from initlint.checkpoints.stored import check_expansion, check_limit, damaged, truncated
from initlint.checkpoints.streams import Place, start_of
from initlint.findings import InitlintError
from initlint.thresholds import inputs as limits

# Takes the parent's import path before importing anything, so that nothing in the working folder,
# which may be the checkpoint's, can stand in for a library.
CHILD = (
    f"import sys; sys.path[:] = sys.argv[4:]; from {__name__} import serve; serve(*sys.argv[1:4])"
)


class Dataset(NamedTuple):
    path: list[str]
    # For each group on the path, the `name` attribute of its `vars` group, or else its own name.
    labels: list[str]
    siblings: int
    shape: tuple[int, ...]
    dtype: str
    place: Place


def datasets_in(path: Path, member: str = "") -> list[Dataset]:
    """`member` names the HDF5 file inside a zip archive."""
    folder = TemporaryDirectory()
    arguments = [str(path), member, str(Path(folder.name, "unpacked")), *filter(None, sys.path)]
    child = subprocess.run([sys.executable, "-c", CHILD, *arguments], capture_output=True)
    if child.returncode:
        raise damaged("HDF5 crashed or stalled on it")
    answer = json.loads(child.stdout)
    if isinstance(answer, str):
        raise InitlintError(answer)
    starts = {
        "file": zips.Archive(path).place(member) if member else start_of(path),
        "unpacked": Place(partial(_open_unpacked, folder)),
    }
    return [
        Dataset(names, labels, siblings, tuple(shape), dtype, starts[where].at(offset))
        for names, labels, siblings, shape, dtype, where, offset in answer
    ]


def _open_unpacked(folder: TemporaryDirectory[str]) -> IO[bytes]:
    return Path(folder.name, "unpacked").open("rb")


def serve(path: str, member: str, unpacked: str) -> None:
    """Prints the datasets as JSON, or the reason why it cannot."""
    answer: object
    try:
        with open(unpacked, "wb") as spool:
            answer = _list(Path(path), member, spool)
    except InitlintError as error:
        answer = str(error)
    except Exception as error:
        cut = "truncated" in str(error)
        answer = str(
            truncated("it is shorter than its header says") if cut else damaged(str(error))
        )
    json.dump(answer, sys.stdout)


def _keep_watch() -> None:
    """Ends the process unless called again soon. It works even while HDF5 holds the interpreter."""
    faulthandler.dump_traceback_later(limits.HDF5_STALL_SECONDS, exit=True)


def _list(path: Path, member: str, spool: IO[bytes]) -> list[tuple[Any, ...]]:
    import h5py

    _keep_watch()
    file = h5py.File(zips.Archive(path).seekable(member) if member else path, "r", locking=False)
    found: list[tuple[Any, ...]] = []

    def visit(name: str, item: Any) -> None:
        _keep_watch()
        *groups, _ = parts = name.split("/")
        check_limit("the depth of nesting", len(groups), limits.MAX_NESTING)
        if not isinstance(item, h5py.Dataset):
            return
        if item.external or item.is_virtual:
            raise InitlintError(f"`{name}` names data outside the file. Save the model with Keras.")
        check_limit("the number of tensors", len(found) + 1, limits.MAX_TENSORS)
        dtype, place = label_of(item.dtype.name), ("file", item.id.get_offset() or 0)
        if dtype in FLOAT_TYPES and not (place[1] and item.dtype.isnative):
            check_expansion(spool.tell() + item.nbytes, path.stat().st_size)
            place = "unpacked", spool.tell()
            _unpack(item, spool)
        labels = [
            _label(file["/".join(groups[: at + 1])], group) for at, group in enumerate(groups)
        ]
        found.append((parts, labels, len(item.parent), item.shape or (), dtype, *place))

    # Unlike indexing, this follows no link out of the file.
    file.visititems(visit)
    return found


def _label(group: Any, fallback: str) -> str:
    import h5py

    own = isinstance(group.get("vars", getlink=True), h5py.HardLink)
    return str(group["vars"].attrs.get("name", fallback)) if own else fallback


def _unpack(dataset: Any, spool: IO[bytes]) -> None:
    """For compressed datasets, whose bytes do not lie in order in the file."""
    step = max(1, limits.CHUNK_VALUES // max(math.prod(dataset.shape[1:]), 1))
    pieces = (
        [slice(at, at + step) for at in range(0, len(dataset), step)] if dataset.shape else [...]
    )
    for piece in pieces:
        _keep_watch()
        spool.write(np.asarray(dataset[piece], dataset.dtype.newbyteorder("<")).tobytes())
