"""Zip archives, in which torch.save, NumPy and Keras keep their tensors."""

from __future__ import annotations

import io
import struct
import zipfile
from functools import partial
from pathlib import Path
from typing import IO

from initlint.checkpoints.stored import check_expansion, check_limit, truncated
from initlint.checkpoints.streams import Place, start_of
from initlint.thresholds import inputs as limits

MAGIC = b"PK\x03\x04"
# A member's own header ends with the lengths of its name and of its extra field.
LOCAL_HEADER = struct.Struct("<26xHH")


class Archive:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._zip = zipfile.ZipFile(path)
        except zipfile.BadZipFile as error:
            raise truncated("the zip archive's table of contents is missing") from error
        members = self._zip.infolist()
        check_limit("the number of zip members", len(members), limits.MAX_TENSORS)
        check_expansion(sum(member.file_size for member in members), path.stat().st_size)
        self.sizes = {member.filename: member.file_size for member in members}

    def open(self, name: str) -> IO[bytes]:
        return self._zip.open(name)

    def seekable(self, name: str) -> IO[bytes]:
        """`zipfile` seeks by reading, which a reader that jumps about would pay for each time."""
        if self._zip.getinfo(name).compress_type != zipfile.ZIP_STORED:
            return self.open(name)
        return _Window(self._path, self.place(name).offset, self.sizes[name])

    def header(self, name: str) -> bytes:
        """All of a member that describes the tensors."""
        check_limit(f"the size of {name} in bytes", self.sizes[name], limits.MAX_HEADER_BYTES)
        return self._zip.read(name)

    def place(self, name: str) -> Place:
        member = self._zip.getinfo(name)
        if member.compress_type != zipfile.ZIP_STORED:
            return Place(partial(self.open, name))
        header = start_of(self._path).at(member.header_offset)
        lengths = LOCAL_HEADER.unpack(next(header.read("u1", LOCAL_HEADER.size, 64)).tobytes())
        return header.at(LOCAL_HEADER.size + sum(lengths))


class _Window(io.FileIO):
    """A stretch of a file, with positions counted from its start."""

    def __init__(self, path: Path, start: int, size: int) -> None:
        super().__init__(path)
        self._start, self._size = start, size
        self.seek(0)

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        origin = (0, self.tell(), self._size)[whence]
        return super().seek(self._start + origin + offset) - self._start

    def tell(self) -> int:
        return super().tell() - self._start


def members_of(path: Path, head: bytes) -> list[str]:
    return list(Archive(path).sizes) if head.startswith(MAGIC) else []
