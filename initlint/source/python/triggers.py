"""The words without which a piece of code can hold no init mistake."""

from __future__ import annotations

import os
import re

from initlint.source.python.outline import Block, Outline

# Any file that sets weights names one of these; a plain substring search is the fastest filter.
FILE_WORDS = """init. nit_ nitiali _init Parameter( normal uniform zero ones fill empty rand Tensor(
    .apply( ModuleList Sequential""".split()
LIBRARY_WORDS = ("torch", "numpy", "keras", "tensorflow", "jax", "flax", "cupy", "import *", "nn")
SETS_WEIGHTS = re.compile(
    r"""\binit\.\w|(?:normal|uniform|orthogonal|constant|zeros|ones)_\(|(?:xavier|kaiming)\w*\(
    |Param(?:eter)?\(|Variable\(|Buffer\(|\.param\(|add_weight\(|skip_init|to_empty|\.apply\(
    |register_buffer\([^\n]*(?:\n[^\n]*){0,2}(?:empty|Tensor\()
    |(?:kernel|embeddings?|bias)_init|initializers\b|_initializer\(
    |(?:weight|param|kernel|\.data)[^\n]*(?:fill_|zero_|copy_)\(
    |(?<!def\ )\b(?!__)\w*init\w*\((?:self|[\w.]*(?:model|net)\w*)[,)]|\w\.reset_parameters\(\)
    |\.data(?:\[[^\n]*\])?\ *[*/]?=[^=]""",
    re.VERBOSE,
)
RENAMED = re.compile(r"(?:[a-z]_|\binit|Parameter|initializers) as (\w+)")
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
PRODUCT = re.compile(r"[\w)\]] *@|(?:dot|mul|mm|einsum|linear|conv\w*\dd)\(|\)\.sum\(")
LISTS_LAYERS = re.compile(r"ModuleList|Sequential")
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
    return bool(
        SETS_WEIGHTS.search(code)
        or (LISTS_LAYERS.search(code) and REPEATS.search(code))
        or (ARRAYS.search(code) and _names_weights(code))
    )


def _names_weights(code: str) -> bool:
    """Whether a plain array may be a weight: it is named as one, or it is in a product."""
    lines = code.split("\n")
    drawn = (
        " ".join(lines[max(n - 1, 0) : n + 1]) for n, s in enumerate(lines) if ARRAYS.search(s)
    )
    is_trained = ("-=" in code or "+=" in code) and "np." in code and PRODUCT.search(code)
    return any(map(WEIGHT_TARGET.search, drawn)) or bool(is_trained or MAKES_WEIGHTS.search(code))


def multiplies(block: Block) -> bool:
    return PRODUCT.search(block.code) is not None


def is_test_file(path: str) -> bool:
    folder, name = os.path.split(path)
    stem = os.path.splitext(name)[0]
    is_named = stem.startswith("test_") or stem.endswith(("_test", "_tests")) or stem == "conftest"
    return is_named or stem == "tests" or os.path.basename(folder) in ("tests", "test", "testing")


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
        holds_tests = "Test" in header or is_test_file(outline.source.path)
        return [child for child in block.children if holds_tests and _is_named_test(child)]
    is_collected = is_test_file(outline.source.path) or "pytest" in outline.code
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
            if in_tests or tests_in(block) or is_fixture(block)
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
