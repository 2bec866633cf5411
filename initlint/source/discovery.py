"""Finding the source files in a folder, as git would see them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

SUFFIXES = (".py", ".ipynb", ".rs")
# Other people's code, and copies of one's own. Hidden folders are left out too.
FOREIGN_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages", "dist-packages"})
# A file that marks its folder as a virtual environment, a conda one, or a build cache.
FOREIGN_MARKERS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})

Rules = tuple[tuple[str, "GitIgnoreSpec"], ...]


def source_files(folder: str, unreadable: Callable[[OSError], object]) -> Iterator[str]:
    """Paths that start with `folder`, in sorted order. Links to folders are not followed."""
    absolute = os.path.abspath(folder)
    inherited = _rules_above(absolute)
    # Naming an ignored folder asks for it, so the rules that hide it do not apply.
    above = Path(absolute)
    if any(_ignored(f"{path}{os.sep}", inherited) for path in (above, *above.parents)):
        inherited = ()
    return _walk(folder, absolute, inherited, unreadable, named=True)


def _walk(
    folder: str, absolute: str, rules: Rules, unreadable: Callable[[OSError], object], named: bool
) -> Iterator[str]:
    try:
        with os.scandir(folder) as scan:
            entries = {entry.name: entry for entry in scan}
    except OSError as error:
        unreadable(error)
        return
    if not named and not FOREIGN_MARKERS.isdisjoint(entries):
        return
    if ".gitignore" in entries:
        rules += _rules_in(absolute)
    for name, entry in sorted(entries.items()):
        inside = os.path.join(absolute, name)
        if name.startswith(".") or name in FOREIGN_FOLDERS:
            continue
        if entry.is_dir(follow_symlinks=False):
            if not _ignored(inside + os.sep, rules):
                yield from _walk(entry.path, inside, rules, unreadable, named=False)
        elif name.endswith(SUFFIXES) and entry.is_file() and not _ignored(inside, rules):
            yield entry.path


def _rules_above(folder: str) -> Rules:
    rules: Rules = ()
    if os.path.exists(os.path.join(folder, ".git")):
        return rules
    for parent in Path(folder).parents:
        rules = _rules_in(str(parent)) + rules
        if (parent / ".git").exists():
            return rules
    return ()


def _rules_in(folder: str) -> Rules:
    try:
        lines = Path(folder, ".gitignore").read_text("utf-8-sig", "replace").splitlines()
    except OSError:
        return ()
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(lines)
    except ValueError:
        # Git lets a malformed pattern match nothing, and keeps the others.
        spec = GitIgnoreSpec.from_lines(filter(_is_pattern, lines))
    return ((os.path.join(folder, ""), spec),)


def _is_pattern(line: str) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def _ignored(path: str, rules: Rules) -> bool:
    for folder, spec in reversed(rules):
        if path.startswith(folder):
            verdict = spec.check_file(path[len(folder) :]).include
            if verdict is not None:
                return verdict
    return False
