"""Summaries of libraries. Each file answers `member(path)` for the dotted names that it knows."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from initlint.frameworks import operations as names
from initlint.frameworks.layers import PLAIN_TORCH_MODULES, WRAPPERS
from initlint.source.python.libraries import flax, keras, model_hubs, numpy, standard, torch
from initlint.source.python.libraries.assumed import loads_pretrained, pretrained
from initlint.source.python.libraries.torch_module import MODULE
from initlint.source.python.objects import Class
from initlint.source.python.operations import operate
from initlint.source.python.run import Run
from initlint.source.python.values import ABSENT, Call, Native, Unknown

Member = Callable[[list[str]], Any]
# Known by these summaries alone, even where their source is at hand.
NEVER_READ: dict[str, Member] = {
    "torch": torch.member,
    "numpy": numpy.member,
    "cupy": numpy.member,
    "jax": flax.member,
    "flax": flax.member,
    "keras": keras.member,
    "tf_keras": keras.member,
    "tensorflow": keras.member,
    **dict.fromkeys(standard.PACKAGES, standard.member),
}
# Summarised in part; the rest of their source is read when it is the project.
PARTLY_READ: dict[str, Member] = dict.fromkeys(model_hubs.PACKAGES, model_hubs.member)


@cache
def lookup(dotted: str) -> Any:
    path = dotted.split(".")
    member = NEVER_READ.get(path[0]) or PARTLY_READ.get(path[0])
    found = member(path) if member and len(path) > 1 else ABSENT
    if found is ABSENT and member and names.plain_name(path[-1]) in names.ACTIVATIONS:
        return Native(lambda run, call: call_unlisted(run, dotted, call))
    return found


def is_summarised(dotted: str) -> bool:
    """Whether a definition goes unread even when the project is the very library that holds it."""
    package = dotted.partition(".")[0]
    if package not in PARTLY_READ:
        return package in NEVER_READ
    return model_hubs.member(dotted.split(".")) is not ABSENT or bool(
        model_hubs.PLUMBING.match(dotted)
    )


def starred(module: str, name: str) -> str | None:
    dotted = f"{module}.{name}"
    return None if lookup(dotted) is ABSENT else dotted


def is_builtin(name: str) -> bool:
    return name in standard.BUILTINS


def builtin(name: str) -> Any:
    return standard.BUILTINS.get(name) or Unknown(name)


def call_unlisted(run: Run, dotted: str, call: Call) -> Any:
    package, leaf = dotted.partition(".")[0], dotted.rpartition(".")[2]
    if loads_pretrained(leaf, call):
        return pretrained(run, call, dotted)
    if leaf in WRAPPERS and call.args:
        return call.args[0]
    if leaf.endswith("_") and (init := torch.initializer(leaf, extended=True)) is not ABSENT:
        return run.call(init, call)
    if "distributed" in dotted:
        return run.unresolved(dotted, call, trusted=True)
    is_framework = package in NEVER_READ or package in ("einops", "scipy")
    if is_framework and (result := operate(run, leaf, call)) is not ABSENT:
        return result
    return run.unresolved(dotted, call, trusted=is_framework)


@cache
def unlisted_class(dotted: str) -> Class:
    """A base class for which there is neither source nor a summary."""
    name = dotted.rpartition(".")[2]
    if name in PLAIN_TORCH_MODULES:
        return Class(name, [MODULE])
    if dotted.startswith("transformers.") and "PreTrained" in name and "Config" not in name:
        return model_hubs.PRETRAINED_MODEL
    is_harmless = name.endswith(("Mixin", "TestCase")) or name in standard.PLAIN_BASES
    if is_harmless:
        return Class("TestCase" if name.endswith("TestCase") else name)
    # Most unknown bases of a model are modules, and their methods do no harm on anything else.
    return Class(name, [MODULE], opaque=True)
