"""Unpickling that imports nothing and calls nothing that the file names."""

from __future__ import annotations

import io
import pickle
import pickletools
from collections.abc import Callable
from typing import IO, Any

from initlint.checkpoints.stored import check_limit, truncated
from initlint.thresholds import inputs as limits


class Inert:
    """Stands in for any class or function, and only records what it is given."""

    origin = ""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Inert:
        self = super().__new__(cls)
        self.arguments, self.entries, self.state = arguments, {}, None
        return self

    arguments: tuple[Any, ...]
    entries: dict[Any, Any]
    state: Any

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, value: Any) -> None:
        self.entries[len(self.entries)] = value

    add = append

    def __call__(self, *arguments: Any) -> Inert:
        return Inert(*arguments)


class InertUnpickler(pickle.Unpickler):
    def __init__(self, data: bytes, on_storage: Callable[[Any], Any]) -> None:
        super().__init__(io.BytesIO(data), encoding="latin1")
        self.persistent_load = on_storage  # type: ignore[method-assign]
        self.classes: dict[str, type[Inert]] = {}

    def find_class(self, module: str, name: str) -> type[Inert]:
        origin = f"{module}.{name}"
        if origin not in self.classes:
            self.classes[origin] = type("Inert", (Inert,), {"origin": origin})
        return self.classes[origin]


def next_pickle(stream: IO[bytes]) -> bytes:
    """The pickle that starts here, once it is known to load in bounded time and memory."""
    start = stream.tell()
    try:
        _vet(stream)
    except ValueError as error:
        if stream.read(1):
            raise
        raise truncated("its list of tensors stops part way") from error
    size = stream.tell() - start
    check_limit("the header's size in bytes", size, limits.MAX_HEADER_BYTES)
    stream.seek(start)
    return stream.read(size)


def _vet(stream: IO[bytes]) -> None:
    """Follow the stack as (depth, items) of tuples, which Python hashes with no guard."""
    leaf = (0, 1)
    stack: list[tuple[int, int]] = []
    marks: list[int] = []
    memo: dict[Any, tuple[int, int]] = {}
    for count, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
        name = opcode.name
        if count > limits.MAX_PICKLE_INSTRUCTIONS:
            check_limit("the number of pickle instructions", count, limits.MAX_PICKLE_INSTRUCTIONS)
        if name == "MARK":
            marks.append(len(stack))
        elif name.endswith("PUT") or name == "MEMOIZE":
            slot: Any = len(memo) if argument is None else argument
            # The unpickler allocates a table as long as the highest slot.
            check_limit("a pickle's memo slot", slot, limits.MAX_PICKLE_INSTRUCTIONS)
            memo[slot] = stack[-1]
        elif name.endswith("GET"):
            stack.append(memo[argument])
        elif name == "DUP":
            stack.append(stack[-1])
        elif not opcode.stack_before:
            stack += [leaf] * len(opcode.stack_after)
        else:
            before = opcode.stack_before
            if pickletools.markobject in before:
                keep = marks.pop() - before.index(pickletools.markobject)
            else:
                keep = len(stack) - len(before)
            taken = stack[keep:]
            del stack[keep:]
            if name.startswith(("TUPLE", "FROZENSET")) and taken:
                depth, items = 1 + max(taken)[0], sum(items for _, items in taken)
                check_limit("the depth of nesting", depth, limits.MAX_NESTING)
                check_limit("the size of a tuple", items, limits.MAX_PICKLE_INSTRUCTIONS)
                stack.append((depth, items))
            elif opcode.stack_after:
                # BUILD and APPENDS leave their first operand, which may be a tuple, in place.
                stack.append(taken[0] if name in ("BUILD", "APPENDS", "SETITEMS") else leaf)
