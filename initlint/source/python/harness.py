"""Telling tests, fixtures and their helpers from the code that they test."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from pathlib import Path

from initlint.source.python.outline import Block, Outline
from initlint.thresholds.source import TEST_FOLDER_REACH

TEST_FILE = re.compile(r"(?:test_.*|.*_tests?|tests|conftest)\.\w+")
TEST_FOLDERS = ("tests", "test", "testing")
FIXTURE_NAME = re.compile(r"""fixture\([^)]*name\s*=\s*["'](\w+)""")
MAKES_CONSTANT = re.compile(r"zero|ones|fill|constant|full")


def is_test_file(path: str) -> bool:
    return TEST_FILE.fullmatch(os.path.basename(path)) is not None


@lru_cache(maxsize=64)
def is_among_tests(path: str) -> bool:
    folders = path.split(os.sep)[-1 - TEST_FOLDER_REACH : -1]
    return is_test_file(path) or any(name in TEST_FOLDERS for name in folders)


@lru_cache(maxsize=64)
def _is_in_suite(path: str) -> bool:
    """A folder called `test` may as well be somebody's scratch project, so it takes more."""
    return any(
        any((package / "__init__.py").exists() for package in (folder, folder.parent))
        or (folder.name == "tests" and (is_test_file(path) or (folder / "conftest.py").exists()))
        for folder in Path(path).parents[:TEST_FOLDER_REACH]
        if folder.name in TEST_FOLDERS
    )


def is_harness(outline: Outline) -> bool:
    """Whether all of a file is test code. `test_model.py` is as often an evaluation script."""
    path, code = outline.source.path, outline.code
    if not is_among_tests(path):
        return False
    if _is_in_suite(path):
        return True
    return "pytest" in code or "unittest" in code or ("def test_" in code and is_test_file(path))


def serves_tests(block: Block) -> bool:
    if is_harness(block.outline) or is_fixture(block) or tests_in(block):
        return True
    return is_among_tests(block.outline.source.path) and bool(MAKES_CONSTANT.search(block.text))


def is_fixture(block: Block) -> bool:
    return block.kind == "def" and "fixture" in block.decorators


def fixture_name(block: Block) -> str:
    renamed = FIXTURE_NAME.search(block.text) if is_fixture(block) else None
    return renamed[1] if renamed else block.name


def tests_in(block: Block) -> list[Block]:
    """The test that a definition is, or the tests that it holds."""
    if block.kind == "class":
        holds_tests = "Test" in block.signature or is_among_tests(block.outline.source.path)
        return list(filter(_is_named_test, block.children)) if holds_tests else []
    if not _is_named_test(block):
        return []
    is_collected = is_among_tests(block.outline.source.path) or "pytest" in block.outline.code
    return [block] if is_collected or "assert" in block.code else []


def _is_named_test(block: Block) -> bool:
    """A plain `test` is a training script's evaluation."""
    return (
        block.kind == "def"
        and block.name.startswith("test")
        and block.name != "test"
        and not is_fixture(block)
    )
