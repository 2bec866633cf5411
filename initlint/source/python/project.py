"""The files around a linted one: what it imports, and who imports it."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from initlint.source.discovery import FOREIGN_FOLDERS, source_files
from initlint.source.python.harness import is_among_tests
from initlint.source.python.outline import Outline
from initlint.source.text import Source, SourceError, saved_bytes
from initlint.thresholds.source import FILES_KEPT, SEARCHES_WORTH_AN_INDEX

ROOT_MARKERS = (".git", "pyproject.toml", "initlint.toml", "setup.py", "setup.cfg")
IMPORTED = re.compile(rb"import[ \t]*(?:\([^)]*|[ \t*][^\n]*(?:(?:(?<=\\)|(?<=\\\r))\n[^\n]*)*)")
# With those of the JSON in which a notebook keeps its lines.
SEPARATORS = bytes.maketrans(b'(),.;\\"', b" " * 7)


def root_of(path: str, named_folder: str | None) -> str:
    """The repository or installed package that holds a file, or else the folder in view."""
    file = Path(path)
    for folder in file.parents:
        if folder.parent.name in FOREIGN_FOLDERS:
            return str(folder)
        if any(os.path.exists(folder / marker) for marker in ROOT_MARKERS):
            return str(folder)
    # The parent of the outermost package holds the scripts that use it.
    top = file.parent
    while (top / "__init__.py").exists() and top != top.parent:
        top = top.parent
    here = Path.cwd()
    in_view = [Path(named_folder)] if named_folder else []
    in_view += [here] if here not in (Path.home(), here.parent) else []
    return str(next((folder for folder in in_view if top.is_relative_to(folder)), top))


class Project:
    """All paths here are absolute."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._outlines: dict[str, Outline | None] = {}
        self._imports: dict[str, frozenset[bytes]] = {}
        self._searches = 0
        self._matches: dict[tuple[str, str], bool] = {}
        self._modules: dict[tuple[str, str], str | None] = {}

    def outline(self, path: str) -> Outline | None:
        """None for a file that cannot be read, which is reported only if it is itself linted."""
        if path not in self._outlines:
            self._outlines[path] = None
            with suppress(SourceError):
                self._outlines[path] = Outline(Source(path))
        return self._outlines[path]

    def forget_if_full(self) -> bool:
        """Let go of the files read so far, and their trees, once there are many."""
        is_full = len(self._outlines) > FILES_KEPT
        if is_full:
            self._outlines.clear()
        return is_full

    def adopt(self, source: Source) -> Outline:
        outline = self._outlines.get(source.path) or Outline(source)
        self._outlines[source.path] = outline
        return outline

    def find_module(self, dotted: str, importer: str) -> str | None:
        """The file or folder that an absolute import names, if it is in the project."""
        key = dotted, os.path.dirname(importer)
        if key not in self._modules:
            bases = (os.path.join(base, *dotted.split(".")) for base in self._search_path(key[1]))
            self._modules[key] = next(filter(None, map(module_at, bases)), None)
        return self._modules[key]

    def _search_path(self, folder: str) -> list[str]:
        folders = [str(f) for f in (Path(folder), *Path(folder).parents)]
        inside = [f for f in folders if len(f) >= len(self.root)]
        is_package = os.path.exists(os.path.join(self.root, "__init__.py"))
        extra = os.path.dirname(self.root) if is_package else os.path.join(self.root, "src")
        # A package's own folder is not on Python's path, but scripts are often run from one.
        inside.sort(key=lambda f: os.path.exists(os.path.join(f, "__init__.py")))
        return [extra, *inside] if is_package else [*inside, extra]

    @cached_property
    def _texts(self) -> dict[str, bytes]:
        texts = {}
        for path in source_files(self.root, unreadable=lambda _: None):
            with suppress(SourceError):
                if not path.endswith(".rs"):
                    texts[path] = saved_bytes(path)
        return texts

    def files_naming(self, name: str) -> list[str]:
        """The files whose text holds `name`, if only as part of a longer word."""
        needle = name.encode()
        return [path for path, text in self._texts.items() if needle in text]

    def has_code(self, pattern: str, word: str) -> bool:
        """Whether any file but a test matches `pattern`, which only a file with `word` can."""
        if (pattern, word) not in self._matches:
            texts = (self._texts[p] for p in self.files_naming(word) if not is_among_tests(p))
            self._matches[pattern, word] = any(map(re.compile(pattern.encode()).search, texts))
        return self._matches[pattern, word]

    def _imported_by(self, path: str) -> frozenset[bytes]:
        if path not in self._imports:
            names = b" ".join(IMPORTED.findall(self._texts[path])).translate(SEPARATORS).split()
            self._imports[path] = frozenset(names)
        return self._imports[path]

    def files_importing(self, name: str, home: str) -> list[str]:
        """The files that name `name` and import it, a module that may hold it, or everything."""
        holders = Path(home).with_suffix("").parts[len(Path(self.root).parts) - 1 :][-3:]
        clues = {os.fsencode(clue) for clue in (name, "*", *holders)}
        # Searching all text is quicker for a few names, and listing all imports for many.
        self._searches += 1
        paths = self.files_naming(name) if self._searches < SEARCHES_WORTH_AN_INDEX else self._texts
        importers = (path for path in paths if not clues.isdisjoint(self._imported_by(path)))
        return [path for path in importers if path != home and name.encode() in self._texts[path]]


def is_template(path: str) -> bool:
    """transformers' `modular_x.py` is never run: a script turns it into `modeling_x.py`."""
    folder, name = os.path.split(path)
    generated = os.path.join(folder, name.replace("modular_", "modeling_", 1))
    return name.startswith("modular_") and os.path.exists(generated)


def module_at(base: str) -> str | None:
    """A module's file, a package's `__init__.py`, or a namespace package's folder."""
    for path in (base + ".py", os.path.join(base, "__init__.py")):
        if os.path.isfile(path):
            return path
    return base if os.path.isdir(base) else None


@lru_cache(maxsize=4096)
def qualified_name(path: str) -> str:
    """The dotted name under which a file is imported."""
    file = Path(path)
    parts = [] if file.stem == "__init__" else [file.stem]
    for folder in file.parents:
        if not (folder / "__init__.py").exists():
            break
        parts.append(folder.name)
    return ".".join(reversed(parts))
