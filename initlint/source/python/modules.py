"""Imports: modules of the project are read lazily, and libraries are known by name."""

from __future__ import annotations

import os
import re
from functools import cached_property
from typing import Any

from initlint.source.description import Site
from initlint.source.python import libraries
from initlint.source.python.objects import Scope
from initlint.source.python.project import Project, module_at, qualified_name
from initlint.source.python.run import Run
from initlint.source.python.values import ABSENT, Call, Unknown, Value

STAR_IMPORT = re.compile(r"\s*from\s+(\.*)\s*([\w.]*)\s+import")


class Library(Value):
    """A dotted name in code that we do not read."""

    truth = None

    def __init__(self, name: str) -> None:
        self.name = name

    def attribute(self, run: Run, name: str, site: Site) -> Any:
        return library_member(f"{self.name}.{name}")

    def call(self, run: Run, call: Call) -> Any:
        return libraries.call_unlisted(run, self.name, call)

    def item(self, run: Run, key: Any, site: Site) -> Any:
        return self


def library_member(dotted: str) -> Any:
    found = libraries.lookup(dotted)
    return Library(dotted) if found is ABSENT else found


class Module(Value):
    """A file of the project, or a folder without an `__init__.py`."""

    def __init__(self, importer: Importer, path: str) -> None:
        self.importer, self.path = importer, path
        is_folder = not path.endswith((".py", ".ipynb"))
        self.folder = path if is_folder else os.path.dirname(path)
        self.is_package = is_folder or os.path.basename(path) == "__init__.py"
        self._is_folder = is_folder
        # Names that are being looked for, or that were not found: star imports may form cycles.
        self._searching: set[str] = set()

    @cached_property
    def scope(self) -> Scope:
        outline = None if self._is_folder else self.importer.project.outline(self.path)
        return Scope(self.path, block=outline.root if outline else None)

    def find(self, run: Run, name: str) -> Any:
        if name in self._searching:
            return self._submodule(name)
        self._searching.add(name)
        found = self.scope.own(run, name)
        if found is ABSENT:
            found = self._submodule(name)
        if found is ABSENT:
            found = self._starred(run, name)
        if found is not ABSENT:
            self._searching.remove(name)
        return found

    def _submodule(self, name: str) -> Any:
        path = self.is_package and module_at(os.path.join(self.folder, name))
        return self.importer.module(path) if path else ABSENT

    def _starred(self, run: Run, name: str) -> Any:
        for block in self.scope.block.bindings.get("*", ()) if self.scope.block else ():
            if match := STAR_IMPORT.match(block.code):
                module = self.importer.resolve(match[2], len(match[1]), self.path)
                if type(module) is Module and (found := module.find(run, name)) is not ABSENT:
                    return found
                if type(module) is Library and (found := libraries.starred(module.name, name)):
                    return library_member(found)
        return ABSENT

    def attribute(self, run: Run, name: str, site: Site | None) -> Any:
        if libraries.is_summarised(dotted := f"{qualified_name(self.path)}.{name}"):
            return library_member(dotted)
        found = self.find(run, name)
        return Unknown(name) if found is ABSENT else found


class Importer:
    """The modules of one run, whose globals start afresh for each model."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._modules: dict[str, Module] = {}

    def module(self, path: str) -> Module:
        if path not in self._modules:
            self._modules[path] = Module(self, path)
        return self._modules[path]

    def resolve(self, dotted: str, level: int, importer: str) -> Any:
        """The module that `importer` names, with `level` leading dots."""
        if not level:
            is_framework = dotted.partition(".")[0] in libraries.NEVER_READ
            path = None if is_framework else self.project.find_module(dotted, importer)
        else:
            folder = importer
            for _ in range(level):
                folder = os.path.dirname(folder)
            path = module_at(os.path.join(folder, *dotted.split(".")).rstrip(os.sep))
            if path and (name := qualified_name(path)).partition(".")[0] in libraries.NEVER_READ:
                return library_member(name)
        return self.module(path) if path else library_member(dotted or "package")
