"""Scopes, functions, classes and their instances."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from initlint.source.description import Site, Weight
from initlint.source.python.outline import WORD, Block
from initlint.source.python.run import Run, Whereabouts
from initlint.source.python.syntax import Chunk, chunk_of
from initlint.source.python.tensors import Tensor
from initlint.source.python.values import (
    ABSENT,
    Call,
    Handler,
    Items,
    Native,
    Unknown,
    Value,
    christen,
    reachable,
)


class Scope:
    """Variables. Those of a module or a class are worked out only when they are asked for."""

    def __init__(self, path: str, parent: Scope | None = None, block: Block | None = None) -> None:
        self.path, self.parent, self.block = path, parent, block
        self.variables: dict[str, Any] = {}
        # For a call: the function, the parsed code being executed, and what it has returned.
        self.function: Function | None = None
        self.chunk: Chunk = None  # type: ignore[assignment]
        self.receiver: Any = None
        self.results: list[Any] = []
        self.yields: Items | None = None
        # For a class body: the class, and the annotated names in order.
        self.owner: Class | None = None
        self.fields: list[str] = []
        self._asked: set[str] = set()

    def own(self, run: Run, name: str) -> Any:
        if name not in self.variables and self.block and name not in self._asked:
            self._asked.add(name)
            if blocks := self.block.bindings.get(name):
                # Of conditional imports the first is the wanted one; otherwise the last wins.
                block = blocks[0] if blocks[0].is_import else blocks[-1]
                if block.parent is self.block or block.kind or block.is_import:
                    run.define(block, self, name)
                self.variables.setdefault(name, Unknown(name))
        return self.variables.get(name, ABSENT)

    def enclosing(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


class Function(Value):
    def __init__(
        self, name: str, scope: Scope, source: Block | tuple[Chunk, Any], decorators: str = ""
    ) -> None:
        self.name, self.source, self.decorators = name, source, decorators
        self.owner = scope.owner
        # A method does not see the variables of its class body.
        self.scope = scope.parent if scope.owner and scope.parent else scope

    @cached_property
    def code(self) -> tuple[Chunk, Any]:
        if isinstance(self.source, Block):
            chunk = chunk_of(self.source)
            return chunk, chunk.node
        return self.source

    @property
    def parameters(self) -> list[Any]:
        declared = self.code[1].params
        return [*declared.posonly_params, *declared.params]

    def decorated(self, *names: str) -> bool:
        return bool(self.decorators) and any(w in names for w in WORD.findall(self.decorators))

    def attribute(self, run: Run, name: str, site: Site) -> Any:
        return self.name if name == "__name__" else Unknown(name)

    def call(self, run: Run, call: Call) -> Any:
        return run.invoke(self, call)


class Bound(Value):
    """A callable with its leading arguments given: a method, or a `functools.partial`."""

    def __init__(self, callee: Any, args: list[Any], keywords: Mapping[str, Any] = {}) -> None:
        self.callee, self.args, self.keywords = callee, args, keywords

    def call(self, run: Run, call: Call) -> Any:
        keywords = {**self.keywords, **call.keywords}
        return run.call(self.callee, Call(call.site, self.args + call.args, keywords, call.open))


class Class(Value):
    """A class of the project, or a library's class that handlers stand in for."""

    def __init__(
        self,
        name: str,
        bases: Iterable[Class] | Callable[[], list[Class]] = (),
        handlers: Mapping[str, Handler] = {},
        opaque: bool = False,
    ) -> None:
        self.name, self._bases = name, bases
        self.natives = {method: Native(handler) for method, handler in handlers.items()}
        # Whether it is a library's class of which we know nothing.
        self.opaque = opaque
        self.scope: Scope | None = None
        self.decorators = ""

    @cached_property
    def lineage(self) -> list[Class]:
        # A class that names itself as a base, as after a re-import, must not loop.
        self.__dict__["lineage"] = [self]
        bases = self._bases() if callable(self._bases) else self._bases
        chain = [self, *(ancestor for base in bases for ancestor in base.lineage)]
        # Keeping each class's last place gives Python's order for all ordinary hierarchies.
        return list(dict.fromkeys(reversed(chain)))[::-1]

    def descends_from(self, *names: str) -> bool:
        return any(cls.scope is None and cls.name in names for cls in self.lineage)

    @property
    def partly_unknown(self) -> bool:
        return any(cls.opaque for cls in self.lineage)

    def find(self, run: Run, name: str, after: Class | None = None) -> Any:
        lineage = self.lineage
        for cls in lineage[lineage.index(after) + 1 :] if after in lineage else lineage:
            found = cls.scope.own(run, name) if cls.scope else cls.natives.get(name, ABSENT)
            if found is not ABSENT:
                return found
        return ABSENT

    def attribute(self, run: Run, name: str, site: Site) -> Any:
        if name in ("__name__", "__qualname__"):
            return self.name
        found = self.find(run, name)
        if type(found) is Function and found.decorated("classmethod"):
            return Bound(found, [self])
        return Unknown(f"{self.name}.{name}") if found is ABSENT else found

    def item(self, run: Run, key: Any, site: Site) -> Any:
        return self

    def call(self, run: Run, call: Call) -> Instance:
        instance = Instance(self, call.site)
        run.instances.append(instance)
        run.steps += 1
        block = self.scope and self.scope.block
        where = Whereabouts(run.guard, run.callers, run.constructors, None)
        if self.scope:
            where = where._replace(constructors=(*run.constructors, call.site))

        def build(is_late: bool = True) -> None:
            run.entered.update(c.scope.block for c in self.lineage if c.scope and c.scope.block)
            run.as_if(where, lambda: self._construct(run, instance, call), is_late)

        if block and run.constructors and run.may_defer(block) and self._stands_alone(call):
            instance.unbuilt = build
        else:
            build(is_late=False)
        return instance

    def _stands_alone(self, call: Call) -> bool:
        """Whether building it can touch nothing else, and builds nothing that the caller chose."""
        chosen = (v for v in reachable(call.values) if type(v) in (Class, Function, Bound, Weight))
        return not any(map(_is_projects, chosen)) and self.descends_from("Module")

    def _construct(self, run: Run, instance: Instance, call: Call) -> None:
        constructor = self.find(run, "__init__")
        if type(constructor) is not Function and self._is_record():
            self._fill_fields(run, instance, call)
        elif constructor is not ABSENT:
            run.call(constructor, call.on(instance))
        elif self.partly_unknown:
            run.unresolved(self.name, call)

    def _is_record(self) -> bool:
        declared = any("dataclass" in cls.decorators for cls in self.lineage)
        return declared or self.descends_from("Record")

    def _fill_fields(self, run: Run, instance: Instance, call: Call) -> None:
        fields: list[str] = []
        for scope in (cls.scope for cls in reversed(self.lineage) if cls.scope):
            fields += scope.fields
            if scope.block:
                simple = [block for block in scope.block.children if not block.kind]
                fields += [n for b in simple for n in b.bound_names() if f"{n}:" in b.code]
        for index, name in enumerate(dict.fromkeys(fields)):
            value = call.get(index, name, ABSENT)
            value = self.find(run, name) if value is ABSENT else value
            instance.attrs[name] = Unknown(name) if value is ABSENT else value
        if (hook := self.find(run, "__post_init__")) is not ABSENT:
            run.call(hook, Call(call.site, [instance]))


def _is_projects(value: Any) -> bool:
    return type(value) is not Class or value.scope is not None


class Instance(Value):
    """A part of a larger model is built only when something looks inside it."""

    def __init__(self, cls: Class, site: Site) -> None:
        self.cls, self.site = cls, site
        self.unbuilt: Callable[[], None] | None = None
        self._attrs: dict[str, Any] = {}
        self._parts: Items | None = None
        self.names: list[str] = []
        self.has_run = False
        # Whether it stands for a model that we cannot see.
        self.assumed = False
        self.is_test_case = False
        self._missing = Unknown("self")

    def build(self) -> None:
        if build := self.unbuilt:
            self.unbuilt = None
            build()

    @property
    def attrs(self) -> dict[str, Any]:
        self.build()
        return self._attrs

    @attrs.setter
    def attrs(self, attrs: dict[str, Any]) -> None:
        self._attrs = attrs

    @property
    def parts(self) -> Items | None:
        """The layers of a container, in order."""
        self.build()
        return self._parts

    @parts.setter
    def parts(self, parts: Items | None) -> None:
        self._parts = parts

    @property
    def truth(self) -> bool | None:  # type: ignore[override]
        return None if self.cls.descends_from("Sequential", "ModuleList") else True

    def contents(self) -> Sequence[Any]:
        return [*self._attrs.values(), *(self._parts or ())]

    def christen(self, name: str) -> None:
        is_first = not self.names
        self.names.append(name)
        if self.cls.scope is None and (is_first or self.names[-2].isidentifier()):
            for key, value in self.attrs.items():
                if type(value) is Tensor:
                    is_main = key in ("weight", "kernel", "embedding")
                    value.weight.name = name if is_main else f"{name}.{key}"
            if self.parts is not None and len(self.names) < 3:
                christen(self.parts, name)

    def bind(self, run: Run, found: Any, site: Site) -> Any:
        if type(found) is Function:
            if found.decorated("property", "cached_property", "setter"):
                return run.call(found, Call(site, [self]))
            if found.decorated("staticmethod"):
                return found
            return Bound(found, [self.cls if found.decorated("classmethod") else self])
        return Bound(found, [self]) if type(found) is Native else found

    def lookup(self, run: Run, name: str, site: Site) -> Any:
        if name in self.attrs:
            return self.attrs[name]
        if name == "__class__":
            return self.cls
        found = self.cls.find(run, name)
        if found is ABSENT and type(hook := self.cls.find(run, "__missing__")) is Native:
            return hook.handler(run, Call(site, [self, name]))
        return found if found is ABSENT else self.bind(run, found, site)

    def attribute(self, run: Run, name: str, site: Site) -> Any:
        found = self.lookup(run, name, site)
        return self._missing.member(name) if found is ABSENT else found

    def set_attribute(self, run: Run, name: str, value: Any, site: Site) -> None:
        christen(value, name)
        if type(value) is Tensor:
            value.mark_read()
        if type(hook := self.cls.find(run, "__assigning__")) is Native:
            hook.handler(run, Call(site, [self, self.attrs.get(name), value]))
        run.store(self.attrs, name, value)

    def method(self, run: Run, name: str, call: Call) -> Any:
        found = self.lookup(run, name, call.site)
        if found is ABSENT and self.is_test_case:
            return run.unresolved(name, call, trusted=name.startswith("assert"))
        if found is ABSENT:
            return run.unresolved(name, call.on(self), trusted=not self.cls.partly_unknown)
        self.has_run |= name in ("forward", "call")
        if self.is_test_case:
            return run.call(found, call)
        is_part = name in self.attrs and type(found) is Instance
        return run.observe(found if is_part else self, call.site, lambda: run.call(found, call))

    def special(self, run: Run, name: str, site: Site, *args: Any) -> Any:
        found = self.cls.find(run, name)
        return found if found is ABSENT else run.call(found, Call(site, [self, *args]))

    def call(self, run: Run, call: Call) -> Any:
        self.has_run = True
        found = self.cls.find(run, "__call__")
        if found is ABSENT and self.cls.partly_unknown:
            found = self.cls.find(run, "forward")
        if found is ABSENT:
            return run.unresolved("", call)
        return run.observe(self, call.site, lambda: run.call(found, call.on(self)))

    def item(self, run: Run, key: Any, site: Site) -> Any:
        found = self.special(run, "__getitem__", site, key)
        return Unknown("item") if found is ABSENT else found

    def set_item(self, run: Run, key: Any, value: Any, site: Site) -> None:
        self.special(run, "__setitem__", site, key, value)

    def elements(self, run: Run, site: Site) -> list[Any] | None:
        found = self.special(run, "__iter__", site)
        return found if isinstance(found, list) else None


class Super(Value):
    def __init__(self, owner: Class | None, receiver: Any) -> None:
        self.owner, self.receiver = owner, receiver

    def method(self, run: Run, name: str, call: Call) -> Any:
        receiver = self.receiver
        if type(receiver) is not Instance:
            return run.unresolved(name, call, trusted=name == "__init__")
        found = receiver.cls.find(run, name, after=self.owner)
        if name == "__init__" and receiver.cls.partly_unknown:
            # A base that we cannot see may fill whatever it is given.
            run.unresolved("", call)
        if found is not ABSENT:
            outer = run.constructors
            run.constructors = (*outer, call.site) if name == "__init__" else outer
            result = run.call(receiver.bind(run, found, call.site), call)
            run.constructors = outer
            return result
        return None if name == "__init__" else run.unresolved(name, call.on(receiver))
