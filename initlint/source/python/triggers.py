"""The words without which a piece of code can hold no init mistake."""

from __future__ import annotations

import os
import re

from initlint.source.python.outline import Block, Outline

# Any file that sets weights names one of these; a plain substring search is the fastest filter.
FILE_WORDS = """init. nit_ nitiali _init Parameter( normal uniform zero ones fill empty rand Tensor(
    .apply( ModuleList Sequential""".split()
LIBRARY_WORDS = ("torch", "numpy", "keras", "tensorflow", "jax", "flax", "cupy", "import *", "nn")
# Each pattern comes after a word that it needs, since a substring search is far quicker.
SETS_WEIGHTS = [
    (word, re.compile(pattern))
    for word, pattern in (
        ("init", r"init(?<!\winit)\.\w|init(?:(?<=kernel_init)|(?<=bias_init)|(?<=ing_init))"),
        ("init", r"init(?:ializers?\b|(?<=skip_init))"),
        # A helper that is given the model.
        (
            "init",
            r"init(?<!__init)(?<!def init)(?<!def _init)\w*\((?:self|[\w.]*(?:model|net)\w*)[,)]",
        ),
        ("_(", r"_\((?:(?<=normal_\()|(?<=uniform_\()|(?<=gonal_\()|(?<=constant_\())"),
        ("_(", r"_\((?:(?<=zeros_\()|(?<=ones_\())"),
        ("_(", r"(?:weight|param|kernel|\.data)[^\n]*(?:fill|zero|copy)_\("),
        ("xavier", r"xavier\w*\("),
        ("kaiming", r"kaiming\w*\("),
        (".apply(", r"\.apply\([^,\n]*[(,)]"),
        (".data", r"\.data(?:\[[^\n]*\])? *[*/]?=[^=]"),
        ("to_empty", ""),
        ("add_weight(", ""),
        (".param(", ""),
        ("reset_parameters()", r"(?<!self)\.reset_parameters\(\)"),
    )
]
MAKES_TENSOR = re.compile(r"(?:Param(?:eter)?|Variable|Buffer|register_buffer)\(")
LEAVES_EMPTY = re.compile(r"empty\w*\(|Tensor\(")
RENAMED = re.compile(r"(?:[a-z]_|\binit|Parameter|initializers) as (\w+)")
ARRAY_WORDS = ("rand", "normal(", "uniform(", "zeros", "ones", "full", "empty")
ARRAYS = re.compile(
    r"\b(?:randn?|random|normal|uniform|standard_normal|zeros|ones|full|empty)\w*\("
)
WEIGHT_TARGET = re.compile(
    r"""(?:\b|_)(?:[wW][a-z]{0,2}\d*|(?i:weights?|kernels?|theta|syn|synapse)\d*)(?:_\w*)?
    (?:\[[^\n]*\])?(?:\ *=|\.append\()|(?:param|network|model)\w*(?:\[""[^\n]*\]\ *=|\ *=\ *[{[])""",
    re.VERBOSE,
)
MAKES_WEIGHTS = re.compile(
    r"\A\s*def \w*(?:init|params|weights|layers)\w*\(|in [\w.]+\.parameters\(\):"
)
PRODUCT = re.compile(
    r"[\w)\]] *@|\((?:(?<=dot\()|(?<=mul\()|(?<=mm\()|(?<=sum\()|(?<=linear\()|(?<=conv\dd\())"
)
REPEATS = re.compile(
    r"\]\s*\*|\bcopy\(|\*\s*\[|[(\[]\s*[\w.]+\s+for\s|(?:append|add|add_module)\((?:[^\n,]*,\s*)?[\w.]+\)"
)
FILLS = re.compile(
    r"[zZ]eros?(?!_grad)|[oO]nes|fill_?\(|[cC]onstant|full(?:_like)?\(|mul_\(0|\*=? *0\b|\] = \d"
)
HANDLES_WEIGHTS = re.compile(
    r"[wW]eight|[pP]aram|zero(?!s|_grad)\w+\(|kernel|init|state|tree|\.data|variables|\bW\w?\b"
)
FILLS_IN_PLACE = re.compile(r"\binit\.\w+\(|weight[^\n]*(?:fill|zero)_\(")
# Without one of these, a function that builds a model leaves its weights as they are.
MAY_FILL = re.compile(r"init|reset|apply|load|parameters|modules|weight|Sequential|_\(|\.data")
FILLS_A_MODEL = re.compile(r"(?<!__)init|reset|\.apply\(|load_|_\(\w*\.?(?:weight|data)")
# A call whose arguments can be judged without knowing the layer.
TAKES_ARGUMENTS = re.compile(r"(?:[nN]ormal|[uU]niform)_?\(")


def may_matter(text: str) -> bool:
    """Judged on a file's raw text, before anything is outlined or parsed."""
    return any(word in text for word in FILE_WORDS) and (
        any(word in text for word in LIBRARY_WORDS) or ".parameters(" in text or ".apply(" in text
    )


def sets_weights(code: str) -> bool:
    if any(word in code and pattern.search(code) for word, pattern in SETS_WEIGHTS):
        return True
    if ("ModuleList" in code or "Sequential" in code) and REPEATS.search(code):
        return True
    if made := MAKES_TENSOR.search(code):
        # A class's own parameter that is in no product can be wrong only by staying empty.
        is_bare = code.lstrip("@ ").startswith("class") and not PRODUCT.search(code)
        if LEAVES_EMPTY.search(code) or not (is_bare or "uffer" in made[0] and "Param" not in code):
            return True
    return any(word in code for word in ARRAY_WORDS) and _names_weights(code)


def _names_weights(code: str) -> bool:
    """Whether a plain array may be a weight: it is named as one, or it is in a product."""
    # An assignment may break its line before the call.
    starts = (match.start() for match in ARRAYS.finditer(code))
    drawn = (code[max(code.rfind("\n", 0, max(code.rfind("\n", 0, n), 0)), 0) : n] for n in starts)
    if any(map(WEIGHT_TARGET.search, drawn)):
        return True
    is_trained = ("-=" in code or "+=" in code) and "np." in code and PRODUCT.search(code)
    return bool((is_trained or MAKES_WEIGHTS.search(code)) and ARRAYS.search(code))


def multiplies(block: Block) -> bool:
    return PRODUCT.search(block.code) is not None


def is_test_file(path: str) -> bool:
    stem = os.path.splitext(os.path.basename(path))[0]
    return (
        stem.startswith("test_")
        or stem.endswith(("_test", "_tests"))
        or stem in ("conftest", "tests")
    )


def is_among_tests(path: str) -> bool:
    folders = path.split(os.sep)[-4:-1]
    return is_test_file(path) or any(name in ("tests", "test", "testing") for name in folders)


def serves_tests(block: Block) -> bool:
    """Whether a definition is test code. A model that merely sits among tests is not."""
    outline = block.outline
    if is_test_file(outline.source.path) or is_fixture(block) or tests_in(block):
        return True
    is_harness = "import pytest" in outline.code or "import unittest" in outline.code
    return is_among_tests(outline.source.path) and (is_harness or fills_weights(block.text))


def fills_weights(text: str) -> bool:
    """Whether test code may make weights constant. Keras names its initialisers in strings."""
    return bool(FILLS.search(text) and HANDLES_WEIGHTS.search(text))


def is_fixture(block: Block) -> bool:
    return block.kind == "def" and "fixture" in block.decorators


def tests_in(block: Block) -> list[Block]:
    """The test that a definition is, or the tests that it holds."""
    outline = block.outline
    if block.kind == "class":
        header = " ".join(outline.lines[slice(*block.header_lines)])
        holds_tests = "Test" in header or is_among_tests(outline.source.path)
        return [child for child in block.children if holds_tests and _is_named_test(child)]
    is_collected = is_among_tests(outline.source.path) or "pytest" in outline.code
    return [block] if _is_named_test(block) and is_collected else []


def _is_named_test(block: Block) -> bool:
    return block.kind == "def" and block.name.startswith("test") and not is_fixture(block)


def seeds(outline: Outline) -> list[Block]:
    """The definitions that may set weights, and the file's root block if its script may."""
    in_tests = is_test_file(outline.source.path)
    aliases = set(RENAMED.findall(outline.code)) if " as " in outline.code else set()
    found = [
        block
        for block in outline.definitions
        if (
            fills_weights(block.text)
            if serves_tests(block)
            else sets_weights(block.code) or (aliases and not aliases.isdisjoint(block.words))
        )
    ]
    # Whoever calls a helper of this file may be where it goes wrong.
    helpers = {block.name for block in found if block.kind == "def"}
    aliases |= helpers
    if helpers and not in_tests:
        found = [b for b in outline.definitions if b in found or not helpers.isdisjoint(b.words)]
    script = "\n".join(statement.code for statement in outline.script)
    is_model = sets_weights(script) or any(alias in script for alias in aliases)
    return [*found, outline.root] if is_model and not in_tests else found
