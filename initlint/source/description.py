"""What a front end tells the rules about a model, in terms that no framework owns."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from initlint.findings import Span
from initlint.source.numbers import ONE, ZERO, Number, product
from initlint.theory.schemes import Scheme
from initlint.thresholds.source import MOST_WRITES

# The arms of unknown branches that enclose an event, outermost first.
Guard = tuple[int, ...]
Role = Literal[
    "dense", "conv", "recurrent", "embedding", "norm", "bias", "parameter", "buffer", "array"
]
# How people name the plain arrays that serve as weights: W1, w_hidden, Wxh, theta, syn0.
WEIGHT_NAME = re.compile(
    r"^(?!.*(?:att|rout|class|sample|loss|mask|top|gat)\w*_weight).*"
    r"(?:^|[_.])(?:[wW][a-z]{0,2}\d*|(?i:weights?|kernels?|theta|syn|synapse)\d*)(?:$|[_.\[A-Z])"
)


class Site(Hashable, Protocol):
    """A place in source. Its position is worked out only for a finding."""

    @property
    def path(self) -> str: ...

    def span(self, label: str = "") -> Span: ...

    def anchor(self) -> str:
        """Identifies the place wherever its lines move to."""

    def context(self) -> list[str]:
        """The headers of the blocks around it, outermost first, and then its own line."""


class Fans(NamedTuple):
    fan_in: Number
    fan_out: Number


def channels_first_fans(shape: tuple[Number, ...]) -> Fans | None:
    """The fans of an (out, in, *kernel) weight, which PyTorch assumes every tensor to be."""
    return Fans(product(shape[1:]), product((shape[0], *shape[2:]))) if len(shape) > 1 else None


class Draw(NamedTuple):
    """The values that an init writes. "other" is sound but not judged, as orthogonal init is."""

    kind: Literal[
        "default", "empty", "loaded", "unknown", "other", "constant", "normal", "uniform", "scheme"
    ]
    mean: Number = ZERO
    std: Number = ZERO
    scheme: Scheme | None = None

    @property
    def is_zero(self) -> bool:
        return self.kind == "constant" and self.mean.equals(0)


UNCHOSEN = ("default", "empty", "loaded", "unknown")
DEFAULT, EMPTY, LOADED = Draw("default"), Draw("empty"), Draw("loaded")
UNKNOWN, OTHER = Draw("unknown"), Draw("other")
ZEROS, ONES = Draw("constant"), Draw("constant", ONE)


class Argument(NamedTuple):
    value: Number | str | None
    positional: bool


class Spelling(NamedTuple):
    """An initialiser as it was called, with its arguments under their neutral names."""

    function: str
    arguments: Mapping[str, Argument] = {}
    # The framework's own keyword for each neutral name.
    keywords: Mapping[str, str] = {}


class Sweep(NamedTuple):
    """A pass over every layer of a model, by `apply` or by a loop."""

    # The `apply` call; None for a loop.
    site: Site | None


@dataclass(eq=False, slots=True)
class Init:
    draw: Draw
    site: Site
    guard: Guard = ()
    # The calls that led here, outermost first, and those of them that construct an object.
    callers: tuple[Site, ...] = ()
    constructors: tuple[Site, ...] = ()
    # True where it fills a tensor that exists; False where the values come with the tensor.
    in_place: bool = False
    partial: bool = False
    spelling: Spelling | None = None
    # The fans that a library scheme reads from the shape it is given.
    fans: Fans | None = None
    sweep: Sweep | None = None
    # Later statements that scale or shift these values.
    adjustments: tuple[Site, ...] = ()
    # Whether anything looked at the values before the next init.
    read: bool = False
    # A zero that nobody asked for by name, such as candle's default hint.
    implicit: bool = False


@dataclass(eq=False, slots=True)
class Weight:
    """A tensor's storage. A plain array counts as a weight by its name or by being trained."""

    site: Site
    role: Role = "array"
    shape: tuple[Number, ...] | None = None
    name: str = ""
    fans: Fans | None = None
    bias: Weight | None = None
    inits: list[Init] = field(default_factory=list)
    uses: list[Node] = field(default_factory=list)
    frozen: bool = False
    trained: bool = False
    # Saved in, and so restored from, a checkpoint.
    persistent: bool = True
    # Code that we cannot see had the chance to fill it.
    escaped: bool = False
    # Stands for a weight of a model that we cannot see.
    assumed: bool = False
    # Divided by its own norm at every use.
    normalised: bool = False
    # The assignment that put another layer or tensor in its place.
    discarded: Init | None = None
    # Its framework has done all the initialising that it ever will.
    finished: bool = False
    copy_of: Weight | None = None

    @property
    def title(self) -> str:
        return f"`{self.name}`" if self.name else "this layer"

    @property
    def learns(self) -> bool:
        if self.role == "array":
            return self.trained or bool(WEIGHT_NAME.search(self.name))
        return self.role != "buffer" and not self.frozen

    @property
    def is_matrix(self) -> bool:
        """Axes of length 1 do not make a vector a matrix."""
        if self.role in ("norm", "bias", "buffer"):
            return False
        if self.role not in ("parameter", "array"):
            return True
        if self.shape is None:
            return any(use.kind == "layer" for use in self.uses)
        return sum(not size.equals(1) for size in self.shape) > 1

    def write(self, init: Init) -> None:
        if len(self.inits) >= MOST_WRITES:
            self.inits[1:] = [Init(UNKNOWN, init.site, in_place=True)]
        self.inits.append(init)

    @property
    def starts(self) -> list[Init]:
        """The whole-tensor inits that may be the last to have run."""
        live: list[Init] = []
        for init in self.inits:
            if not init.partial:
                live = [old for old in live if not always_follows(init, old)]
                live.append(init)
        return live

    @property
    def chosen(self) -> list[Init]:
        """The starts that the author picked. A rule objects only if it objects to them all."""
        return [init for init in self.starts if init.draw.kind not in UNCHOSEN]

    def start_if(self, kind: str) -> Init | None:
        """The init that leaves every value of this kind, whichever way the branches go."""
        starts = self.starts
        if kind == starts[0].draw.kind == "constant" and starts[0].in_place:
            # That it may be loaded instead does not mend the start that it has otherwise.
            starts = [start for start in starts if start.draw.kind not in ("loaded", "unknown")]
        if starts and not self.inits[-1].partial and all(s.draw.kind == kind for s in starts):
            # The later ones only may have run.
            return starts[0]
        return None


def always_follows(later: Init, earlier: Init) -> bool:
    return earlier.guard[: len(later.guard)] == later.guard


NodeKind = Literal[
    "input",
    "layer",  # multiplies its input by a weight
    "read",  # a weight's own values, such as rows of an embedding
    "activation",
    "norm",
    "add",
    "multiply",
    "scale",  # by a number
    "shift",  # by a number
    "concat",
    "pass",  # keeps the scale: reshaping, pooling, dropout, a bias, a choice of branches
    "opaque",
    "output",
]


# The name of a step that stands for a part of the model on which no verdict depends.
UNWALKED = "unwalked"
# The name of a step that may be anything, an activation or a norm included.
UNRESOLVED = "unresolved"
ONE_HOT = "one-hot"


class Node:
    """One step of the forward pass."""

    __slots__ = ("consumers", "fans", "inputs", "kind", "name", "site", "slope", "weight", "width")

    def __init__(self, kind: NodeKind, site: Site, inputs: Iterable[Node] = (), name: str = ""):
        self.kind = kind
        self.site = site
        self.name = name
        self.inputs = tuple(inputs)
        self.consumers: list[Node] = []
        self.weight: Weight | None = None
        # The weight's true fans here; None if it is rescaled or reshaped on the way.
        self.fans: Fans | None = None
        self.slope: float | None = None
        # The length of the last axis, from which Keras and Flax layers take their fan-in.
        self.width: Number | None = None
        for source in self.inputs:
            source.consumers.append(self)


def weighted(
    kind: NodeKind,
    site: Site,
    weight: Weight,
    inputs: Iterable[Node] = (),
    fans: Fans | None = None,
) -> Node:
    node = Node(kind, site, inputs)
    node.weight, node.fans = weight, fans
    weight.uses.append(node)
    if weight.inits:
        weight.inits[-1].read = True
    return node


class Selection(NamedTuple):
    """An init behind a test of the layer's class, which no layer passed."""

    site: Site
    wanted: str
    # What the test saw, or should have seen: "Conv3d layers", "parameters".
    found: str
    example: Site | None


class Repeat(NamedTuple):
    """One layer, or one initialiser's values, in several places."""

    site: Site
    layer: Site
    names: tuple[str, ...]
    # The other layer that an initialiser object serves; None for a repeated layer.
    twin: Site | None = None


class Unapplied(NamedTuple):
    """An init function that nothing in the project names."""

    name: str
    sites: tuple[Site, ...]
    # Whether code outside the project might be meant to call it.
    offered: bool


class Trial(NamedTuple):
    """A test running a model whose matrices are all constant."""

    site: Site
    inits: tuple[Init, ...]
    # One linear unit has no symmetry to break, so training it from zero is a fair test.
    may_be_one_unit: bool


def trial_of(
    weights: Iterable[Weight], site: Site, starts: Mapping[Weight, Init | None] = {}
) -> Trial | None:
    """The run of these weights, if they are constant: now, or as `starts` recorded them."""
    matrices = matrices_among(dict.fromkeys(weights))
    judged = [weight for weight in matrices if weight.role != "embedding"] or matrices
    found = [starts[w] if w in starts else w.start_if("constant") for w in judged]
    inits = tuple(filter(None, found))
    if not inits or len(inits) < len(judged):
        return None
    # Zeroing a position table or a gain leaves the rest of a model as it was.
    if all(map(_is_offset, judged)) and not any(init.sweep for init in inits):
        return None
    sizes = (judged[0].shape or ())[:2]
    return Trial(site, inits, len(judged) == 1 and any(s.equals(1) or not s.known for s in sizes))


def matrices_among(weights: Iterable[Weight]) -> list[Weight]:
    """A model's matrices, frozen or not, without the plain arrays that are only data."""
    return [w for w in weights if w.is_matrix and (w.role != "array" or w.learns)]


def _is_offset(weight: Weight) -> bool:
    """A bare parameter that is read, but is in no matrix product."""
    return weight.role == "parameter" and all(use.kind == "read" for use in weight.uses)


@dataclass(eq=False)
class Test:
    __test__ = False

    name: str
    trials: list[Trial] = field(default_factory=list)
    # Constant layers that it also runs as part of a model whose other layers are not.
    in_sound_models: set[Init] = field(default_factory=set)
    # Whether it compares a model's output with a value that no model produced.
    checks_by_hand: bool = False
    # Whether it takes an optimiser's step.
    trains: bool = False


@dataclass(eq=False)
class Network:
    """All that came of building one model and running it."""

    language: Literal["python", "rust"] = "python"
    weights: list[Weight] = field(default_factory=list)
    selections: list[Selection] = field(default_factory=list)
    repeats: list[Repeat] = field(default_factory=list)
    unapplied: list[Unapplied] = field(default_factory=list)
    test: Test | None = None
    # Whether the number of layers is the real one, with no loop of unknown length.
    exact_depth: bool = True
    # The parts that nothing had to look into.
    unbuilt_parts: int = 0
    # Calls that were left unresolved because a limit was reached.
    calls_cut_short: int = 0

    @property
    def matrices(self) -> list[Weight]:
        """The trainable weight matrices of a model that is not a test's."""
        return [] if self.test else [w for w in self.weights if w.is_matrix and w.learns]
