"""Settings: the nearest `[tool.initlint]` table, overridden by flags."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from initlint.findings import SEVERITIES, InitlintError, unknown_name

FORMATS = ("text", "json", "sarif", "github", "html")
FAIL_LEVELS = (*SEVERITIES, "never")
STAGES = ("init", "trained")


class Config(NamedTuple):
    # The folder that the paths in a config file are relative to.
    root: Path
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    fail_on: str = "warning"
    format: str = "text"
    output: str | None = None
    baseline: str | None = None
    write_baseline: str | None = None
    exclude: tuple[str, ...] = ()
    per_file_ignores: Mapping[str, tuple[str, ...]] = {}
    per_tensor_ignores: Mapping[str, tuple[str, ...]] = {}
    expect: Mapping[str, str] = {}
    trainable: tuple[str, ...] = ()
    stage: str | None = None
    key: str | None = None

    def selects(self, rule: str) -> bool:
        return not self.select or rule in self.select

    def ignores(self, rule: str, path: str, tensor: str | None = None) -> bool:
        by_file = [glob for glob, rules in self.per_file_ignores.items() if rule in rules]
        by_tensor = [glob for glob, rules in self.per_tensor_ignores.items() if rule in rules]
        return (
            rule in self.ignore
            or self._covers(by_file, path)
            or (tensor is not None and matches_tensor(tensor, by_tensor))
        )

    def excludes(self, path: str | Path) -> bool:
        return self._covers(self.exclude, path)

    def _covers(self, patterns: Collection[str], path: str | Path) -> bool:
        """Path patterns read as lines of a `.gitignore` beside the config file."""
        if not patterns:
            return False
        from pathspec import GitIgnoreSpec

        absolute = Path(os.path.abspath(path))
        if not absolute.is_relative_to(self.root):
            return False
        return GitIgnoreSpec.from_lines(patterns).match_file(absolute.relative_to(self.root))


def matches_tensor(name: str, globs: Iterable[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs)


CHOICES = {"fail_on": FAIL_LEVELS, "format": FORMATS, "stage": STAGES}
PATHS = ("output", "baseline")
RULE_LISTS = ("select", "ignore")
RULE_TABLES = ("per_file_ignores", "per_tensor_ignores")
KEYS = Config._fields[1:]


class Settings:
    """One run's options. Each input gets the config nearest to it, unmerged, as in ruff."""

    def __init__(self, rules: Collection[str], options: Mapping[str, Any]) -> None:
        self._rules = rules
        self._overrides = self._checked({k: v for k, v in options.items() if v is not None})
        self._by_folder: dict[Path, Config | None] = {}

    def for_path(self, path: str | os.PathLike[str] = ".") -> Config:
        """The config above `path`, or else the one above the working directory."""
        here = Path.cwd()
        found = self._nearest(Path(os.path.abspath(path))) or self._nearest(here)
        return found or Config(here, **self._overrides)

    def for_run(self, paths: Iterable[str | os.PathLike[str]]) -> Config:
        """The config that decides a whole run's format, baseline and failing level."""
        absolute = [Path(os.path.abspath(path)) for path in paths]
        one_drive = len({path.drive for path in absolute}) == 1
        return self.for_path(os.path.commonpath(absolute) if one_drive else ".")

    def _nearest(self, folder: Path) -> Config | None:
        if folder not in self._by_folder:
            found = self._read(folder / "initlint.toml") or self._read(folder / "pyproject.toml")
            if found is None and folder.parent != folder:
                found = self._nearest(folder.parent)
            self._by_folder[folder] = found
        return self._by_folder[folder]

    def _read(self, file: Path) -> Config | None:
        if not os.path.isfile(file):
            return None
        try:
            table = _table_in(file)
            if table is None:
                return None
            values = self._checked(table)
            if "write_baseline" in values:
                raise InitlintError("write-baseline would accept every finding; use the flag")
        except (OSError, ValueError, RecursionError, InitlintError) as error:
            raise InitlintError(f"{file}: bad configuration: {error}") from error
        values |= {key: str(file.parent / values[key]) for key in PATHS if key in values}
        return Config(file.parent, **values | self._overrides)

    def _checked(self, table: Mapping[str, Any]) -> dict[str, Any]:
        values = {}
        for spelling, value in table.items():
            key = spelling.replace("-", "_")
            if key not in KEYS:
                raise unknown_name("key", spelling, (key.replace("_", "-") for key in KEYS))
            values[key] = self._value(key, value)
        return values

    def _value(self, key: str, value: object) -> object:
        if key in RULE_LISTS:
            return self._rule_names(key, value)
        if key in RULE_TABLES:
            return {glob: self._rule_names(key, v) for glob, v in _table(key, value).items()}
        if key == "expect":
            return {glob: _text(key, scheme) for glob, scheme in _table(key, value).items()}
        if key in ("exclude", "trainable"):
            return _texts(key, value)
        text = _text(key, value)
        if text not in CHOICES.get(key, [text]):
            raise unknown_name(key.replace("_", "-"), text, CHOICES[key])
        return text

    def _rule_names(self, key: str, value: object) -> tuple[str, ...]:
        names = _texts(key, value)
        for name in names:
            if name not in self._rules:
                raise unknown_name("rule", name, self._rules)
        return names


def _table_in(file: Path) -> Mapping[str, Any] | None:
    data, own_file = file.read_bytes(), file.name == "initlint.toml"
    # Another tool's pyproject.toml is not ours to parse, or to find fault with.
    if not own_file and b"initlint" not in data.replace(b"\0", b""):
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    document = tomllib.loads(data.decode("utf-8-sig"))
    table = _table("tool", document.get("tool", {})).get("initlint", document if own_file else None)
    return None if table is None else _table("tool.initlint", table)


def _wrong_type(key: str, wanted: str, value: object) -> InitlintError:
    return InitlintError(f"{key.replace('_', '-')} needs {wanted}, not {value!r}")


def _text(key: str, value: object) -> str:
    if not isinstance(value, (str, os.PathLike)):
        raise _wrong_type(key, "a string (quote table keys that hold dots)", value)
    return str(value)


def _texts(key: str, value: object) -> tuple[str, ...]:
    if not isinstance(value, (list, tuple)):
        raise _wrong_type(key, "a list of strings", value)
    return tuple(_text(key, item) for item in value)


def _table(key: str, value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise _wrong_type(key, "a table", value)
    return value
