"""The words without which a piece of code can hold no init mistake.

This filter decides what gets parsed at all, so each pattern errs on the side of matching.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from initlint.source.python.harness import is_among_tests, is_harness, serves_tests
from initlint.source.python.outline import Block, Outline
from initlint.thresholds.source import NEARBY_LINES

FRAMEWORK_WORDS = ("torch", "numpy", "keras", "tensorflow", "jax", "flax", "cupy", "import *")
MODEL_WORDS = (".weight", ".parameters(", "init_weights", "weights_init", "zero_")
INIT_WORDS = (
    *("orthogonal_(", "constant_(", "zeros_(", "ones_("),
    *("xavier", "kaiming", "to_empty", "skip_init", "add_weight(", ".param("),
    *("kernel_init", "embedding_init", "bias_init", "initializers", "_initializer"),
)
# Each comes with a word that it needs, since a substring search is far quicker.
INIT_PATTERNS = {
    "init.": re.compile(r"\binit\.\w"),
    "getattr(": re.compile(r"getattr\([\w.]*\binit,"),
    # Not `torch.empty_like(x).normal_()`, which is noise.
    "normal_(": re.compile(r"(?<!\)\.)normal_\(|[pP]aram|weight"),
    "uniform_(": re.compile(r"(?<!\)\.)uniform_\(|[pP]aram|weight"),
    "_(": re.compile(r"(?:weight|param|kernel|\.data|\bp\.)[^\n]*(?:fill|zero|copy)_\("),
    ".data": re.compile(r"(?<!self)\.data(?:\[[^\n]*\])? *[*/]?=[^=]"),
    ".weight[": re.compile(r"\.weight\[[^\n]*\] *=[^=]"),
    ".weight.": re.compile(r"(?m)^ *[\w.]+\.weight(?:\.data)?\.(?:mul|div)\(.*\)$"),
    # Not `Function.apply(x, y)`, which is autograd's.
    ".apply(": re.compile(r"(?:\b[a-z_]\w*|[)\]])\.apply\((?:[^,\n]*[()]|\s*(?:lambda|partial))"),
    ".reset_parameters()": re.compile(r"(?<!self)\.reset_parameters\(\)"),
}
# An init helper that is given the model.
INIT_CALL = re.compile(
    r"init(?<!__init)(?<!post_init)(?<!def init)(?<!def _init)"
    r"\w*\((?:self|[\w.]*(?:model|net)\w*)[,)]"
)
# `main()` does in the script just what it does alone.
BARE_CALL = re.compile(r"\s*\w+\(\)\s*")
RENAMED = re.compile(r"(?:[a-z]_|\binit|Parameter|initializers) as (\w+)")
CONTAINER_WORDS = ("ModuleList", "ModuleDict", "ParameterList", "Sequential", "Dense(")
MULTIPLIED = re.compile(r"(?<![\w)\]])\[([^\[\]]*)\]\s*\*(?!\*)|[\w)]\s*\*\s*\[([^\[\]]*)\]")
REPEATED = re.compile(r"(?:fromkeys\((?:\[.*\]|[\w.]+), |(?:itertools\.|\()repeat\()([\w.]+\(?)")
LAYER_WORD = re.compile(
    r"nn\.|[A-Z]\w*\(|(?<!per_)(?:layer|module|block|head|conv|cell|fc|linear|net)\d*\b(?!\.)"
)
# `[layer for _ in ...]`, where `layer` is not the loop's own variable.
LISTED = re.compile(
    r"(?:[(\[]\s*|: )(?:copy\.copy\()?([a-z_][\w.]*)\)?\s+for (?![\w, ]*\b\1\b[\w, ]* in )"
)
APPENDED = re.compile(r"(?:append|add|add_module)\((?:[^\n,(]*,\s*)?([\w.]+)\)")
NAMED_TWICE = re.compile(
    r"Sequential\([^()]*?(?<![\w.])([\w.]+),(?:[^()]|\([^()]*\))*?(?<![\w.])\1[,)\s]"
)
PARAMETER_WORDS = ("Parameter(", "Param(", "Variable(")
LEAVES_EMPTY = re.compile(r"empty\w*\(|Tensor\(")
MATMUL_WORDS = ("dot(", "matmul(", "mm(", "einsum(", "linear(", "conv1d(", "conv2d(", "conv3d(")
MATMUL = re.compile(r"@(?:(?<=\S@)|(?<=\S @)|\s)")

ARRAY_WORDS = ("rand", "normal(", "uniform(", "zeros", "ones", "full", "empty")
ARRAYS = re.compile(
    r"\b(?:randn?|random|normal|uniform|standard_normal|zeros|ones|full|empty)\w*\("
)
WEIGHT_TARGET = re.compile(
    r"""(?:\b|_)(?:[wW][a-z]{0,2}|(?i:weights?|kernels?|theta|syn|synapse))\d*(?:_\w*)?
    (?:\[[^\n]*\])?(?:\ *=[^=]|\.append\(|["'])""",
    re.VERBOSE,
)
# A class, a script, or a function that is named for making a model.
MAKES_WEIGHTS = re.compile(r"(?:def \w*(?:init|param|weight|layer|net|mlp|model)|class |(?!def ))")

FILLS = re.compile(
    r"(?:zeros?|ones|fill|constant)_\(|\.fill\(|mul_\(0|\*=? *0\.?0?(?![.\d])"
    r"|\[(?:[:, ]+|\.\.\.)\] = \d"
)
MAKES_CONSTANT = re.compile(r"[zZ]eros?(?!_grad)|[oO]nes|[cC]onstant|full(?:_like)?\(")
HANDLES_WEIGHTS = re.compile(
    r"[wW]eight|[pP]aram(?!ete?ri[sz]e)|kernel(?!_size)|(?<!f)init(?!__|_kwargs)|tree|variables"
    r"|(?<!hidden_)(?<!random_)state|\.data\b|\b[Ww]\d?\b|(?<!test_)zero(?!s|_grad)\w+\("
)


def may_matter(source_text: str, path: str) -> bool:
    """Judged on a file's raw text, before anything is outlined or parsed."""
    return _has(source_text, FRAMEWORK_WORDS + MODEL_WORDS) or is_among_tests(path)


def seeds(outline: Outline) -> list[Block]:
    """The definitions that may set weights, and the file's root block if its script may."""
    in_product_file = _has_matmul(outline.code) or "torch" not in outline.code
    names = set(RENAMED.findall(outline.code)) if " as " in outline.code else set()

    def is_seed(block: Block) -> bool:
        if serves_tests(block):
            return fills_weights(block.text)
        return _sets_weights(block.code, block.text, in_product_file) or _names(block, names)

    found = set(filter(is_seed, outline.definitions))
    if is_harness(outline):
        return [block for block in outline.definitions if block in found]
    # Whoever calls a helper of this file may be where it goes wrong.
    names |= {block.name for block in found if block.kind == "def"}
    blocks = [block for block in outline.definitions if block in found or _names(block, names)]
    code = "\n".join(statement.code for statement in outline.script)
    text = "\n".join(statement.text for statement in outline.script)
    callers = (s for s in outline.script if _names(s, names) and not BARE_CALL.fullmatch(s.code))
    if _sets_weights(code, text, in_product_file) or any(callers):
        blocks.append(outline.root)
    return blocks


def names_an_initialiser(statement: Block) -> bool:
    is_named = len(statement.bound_names()) == 1 and "Sequential" not in statement.code
    return is_named and _has(statement.code, INIT_WORDS)


def _has(code: str, words: tuple[str, ...]) -> bool:
    return any(map(code.__contains__, words))


def _names(block: Block, names: set[str]) -> bool:
    return any(name in block.code and name in block.words for name in names)


def _sets_weights(code: str, text: str, in_product_file: bool) -> bool:
    if _has(code, INIT_WORDS) or INIT_CALL.search(code):
        return True
    if any(word in code and pattern.search(code) for word, pattern in INIT_PATTERNS.items()):
        return True
    if _has(code, CONTAINER_WORDS) and _may_repeat_a_layer(code):
        return True
    if _has(code, (*PARAMETER_WORDS, "Buffer(", "_buffer(")) and LEAVES_EMPTY.search(code):
        return True
    # A class's own parameter that is in no product can be wrong only by staying empty.
    if _has(code, PARAMETER_WORDS) and ("__init__" not in code or multiplies(code)):
        return True
    if not _has(code, ARRAY_WORDS) or not ARRAYS.search(code):
        return False
    if ".parameters():" in code:
        return True
    # A plain array is a weight only if it is in a matrix product.
    if not in_product_file:
        return False
    is_named = any(map(WEIGHT_TARGET.search, _surroundings(ARRAYS, text, lines_after=0)))
    is_trained = ("-=" in code or "+=" in code) and "np." in code and _has_matmul(code)
    return is_named or ("torch" not in code and (is_trained or bool(MAKES_WEIGHTS.match(code))))


def _may_repeat_a_layer(code: str) -> bool:
    if any(_is_layer(match[1] or match[2] or "", code) for match in MULTIPLIED.finditer(code)):
        return True
    if any(_is_layer(item, code) for item in REPEATED.findall(code)):
        return True
    if NAMED_TWICE.search(code) or any(_is_layer(name, code) for name in LISTED.findall(code)):
        return True
    for match in APPENDED.finditer(code):
        # Was it last assigned before the loop that appends it began?
        before = code[: match.start()]
        if not _is_layer(match[1], before):
            continue
        loops = [
            line for line in before[before.rfind(f"{match[1]} = ") :].split("\n") if "for " in line
        ]
        if any(line.endswith(":") and not re.search(rf"\b{match[1]}\b", line) for line in loops):
            return True
    return False


def _is_layer(expression: str, code: str) -> bool:
    """Whether it looks like a layer, or is a name for something that does."""
    _, assigned, rest = code.partition(f" {expression} = ")
    return bool(
        LAYER_WORD.search(expression) or (assigned and LAYER_WORD.search(rest.partition("\n")[0]))
    )


def _has_matmul(code: str) -> bool:
    return _has(code, MATMUL_WORDS) or MATMUL.search(code) is not None


def multiplies(code: str) -> bool:
    """Whether it has a matrix product, or a dot product that is written as a sum."""
    return _has_matmul(code) or ").sum(" in code or "torch.sum(" in code


def fills_weights(text: str) -> bool:
    """Whether test code may make weights constant. Keras names its initialisers in strings."""
    if FILLS.search(text) and HANDLES_WEIGHTS.search(text):
        return True
    return any(map(HANDLES_WEIGHTS.search, _surroundings(MAKES_CONSTANT, text, NEARBY_LINES)))


def _surroundings(pattern: re.Pattern[str], text: str, lines_after: int) -> Iterator[str]:
    """Each line that matches, with the line on which its statement may have begun."""
    lines = text.split("\n")
    found = (number for number, line in enumerate(lines) if pattern.search(line))
    return (" ".join(lines[max(number - 1, 0) : number + 1 + lines_after]) for number in found)
