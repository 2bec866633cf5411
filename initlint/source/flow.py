"""Questions about the forward pass: what a layer feeds, and what surrounds it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from initlint.source.description import (
    ONE_HOT,
    UNRESOLVED,
    UNWALKED,
    Fans,
    Init,
    Node,
    Weight,
    matrices_among,
)
from initlint.source.issues import UseScheme
from initlint.source.numbers import QUOTIENT, ROOT
from initlint.theory.activations import ACTIVATIONS
from initlint.thresholds.source import UNSCALED_STD

# These give something other than zero at zero.
OFFSET_ACTIVATIONS = ("sigmoid", "softplus", "hardsigmoid", "logsigmoid", "gates")


def _walk(
    start: Iterable[Node],
    step: Callable[[Node], Iterable[Node]],
    through: Callable[[Node], bool] | None,
) -> Iterator[Node]:
    queue = list(start)
    seen = set(queue)
    for node in queue:
        yield node
        if through is None or through(node):
            fresh = [other for other in dict.fromkeys(step(node)) if other not in seen]
            seen.update(fresh)
            queue += fresh


def downstream(node: Node, through: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """The nodes after `node`, nearest first, going on only past those that `through` admits."""
    return _walk(node.consumers, lambda other: other.consumers, through)


def upstream(node: Node, through: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    return _walk(node.inputs, lambda other: other.inputs, through)


def is_suspect(weight: Weight) -> bool:
    """Whether a verdict on the weight hangs on the forward pass."""
    if weight.inits[-1].draw.kind == "default" or weight.role in ("bias", "norm", "buffer"):
        return False
    if not weight.learns or not (weight.is_matrix or weight.shape is None):
        return False
    return any(_may_be_wrong(init, weight) for init in (*weight.chosen, weight.inits[-1]))


def _may_be_wrong(init: Init, weight: Weight) -> bool:
    draw = init.draw
    if draw.kind == "scheme":
        is_default = draw.scheme is not None and draw.scheme.family == "torch_default"
        return not is_default or weight.role == "parameter"
    if draw.kind in ("normal", "uniform"):
        is_large = draw.std.known and draw.std.value >= UNSCALED_STD
        return is_large or bool(draw.std.marks & (QUOTIENT | ROOT)) or not draw.mean.equals(0)
    return draw.kind == "constant"


def recent_weights(signals: list[Node]) -> list[Weight]:
    """The weights whose verdict may depend on where these signals go next."""

    def behind(carries: Callable[[Node], bool]) -> list[Weight]:
        return [node.weight for node in _walk(signals, lambda n: n.inputs, carries) if node.weight]

    # A scheme is judged by its first activation; equal units stay equal until they meet others.
    scaled = [weight for weight in behind(_keeps_scale) if not weight.start_if("constant")]
    return scaled + [weight for weight in behind(keeps_units_equal) if weight.start_if("constant")]


def keeps_units_equal(node: Node) -> bool:
    if node.kind in ("add", "concat"):
        return is_constant(node)
    return node.kind in ("pass", "activation", "scale", "shift", "norm")


def constant_matrices(weights: Iterable[Weight]) -> list[Weight]:
    return [weight for weight in matrices_among(weights) if weight.start_if("constant")]


def layer_uses(weight: Weight) -> list[Node]:
    return [use for use in weight.uses if use.kind == "layer"]


def true_fans(weight: Weight) -> Fans | None:
    return weight.fans or next((use.fans for use in weight.uses if use.fans), None)


def _keeps_scale(node: Node) -> bool:
    if node.kind == "add":
        # `tanh(W x + U h)` sums the parts of one layer; a skip connection does not.
        return all(_ends_in_layer(term) for term in node.inputs)
    return node.kind in ("pass", "concat", "shift")


def _ends_in_layer(node: Node) -> bool:
    while node.kind == "pass" and node.inputs:
        node = node.inputs[0]
    return node.kind == "layer" or (node.kind == "add" and _keeps_scale(node))


def fed_by(use: Node) -> list[Node]:
    """The first steps after a layer that do more than move its output about."""
    return [node for node in downstream(use, _keeps_scale) if not _keeps_scale(node)]


def steps_fed(weight: Weight) -> list[Node]:
    return [step for use in layer_uses(weight) for step in fed_by(use)]


def feeds_a_constant_layer(weight: Weight) -> bool:
    """Beside a zero factor, as in LoRA, the scale only sets how fast that factor learns."""
    return any(step.kind == "layer" and is_constant(step) for step in steps_fed(weight))


def activations_fed(weight: Weight) -> list[tuple[Node, Node]]:
    """Each use of the weight with the activation that it feeds; none if a norm may come first."""
    pairs = [(use, node) for use in layer_uses(weight) if use.fans for node in fed_by(use)]
    if weight.normalised or any(
        node.kind == "norm" or node.name == UNRESOLVED for _, node in pairs
    ):
        return []
    return [(use, node) for use, node in pairs if node.kind == "activation"]


def scheme_for(activation: Node) -> UseScheme | None:
    """The scheme that belongs before an activation; None where any will do."""
    known = ACTIVATIONS.get(activation.name)
    if known is None or known.family is None:
        return None
    return UseScheme(known.family, known.nonlinearity, activation.slope)


def takes_one_hot(use: Node) -> bool:
    """A product with one-hot rows looks them up, as an embedding does."""
    return any(node.name == ONE_HOT for node in upstream(use, lambda node: node.kind == "pass"))


def is_normalised_later(use: Node) -> bool:
    """Whether a norm undoes its scale, with only products and reshaping on the way."""

    def carries(node: Node) -> bool:
        return node.kind in ("pass", "multiply")

    ends = [node for node in downstream(use, carries) if not carries(node)]
    return bool(ends) and all(node.kind == "norm" for node in ends)


def reaches_a_layer(node: Node) -> bool:
    later = downstream(node, lambda step: step.kind != "output")
    return any(
        step.kind == "layer" or (step.kind, step.name) == ("opaque", UNWALKED) for step in later
    )


def is_undecided(weight: Weight) -> bool:
    """Whether what the weight computes leaves the model before anything has settled its verdict."""

    def carries(node: Node) -> bool:
        return node.kind != "norm" and keeps_units_equal(node)

    uses = layer_uses(weight)
    return not uses or any(n.kind == "output" for use in uses for n in downstream(use, carries))


def in_normalised_residual_block(use: Node) -> bool:
    """Whether a skip connection passes the layer by, with a norm on the branch or at its end."""
    before = list(upstream(use))
    earlier, later = set(before), set(downstream(use))
    for join in downstream(use):
        if join.kind != "add":
            continue
        for skip in join.inputs:
            # The skip may be scaled, or go through a projection of its own.
            sources = [] if skip in later else _walk([skip], lambda n: n.inputs, _is_shortcut)
            fork = next((node for node in sources if node in earlier), None)
            around = (*_between(fork, join), fork, *fed_by(join)) if fork else ()
            if any(node.kind == "norm" for node in around):
                return True
    return False


def _between(first: Node, last: Node) -> set[Node]:
    after = set(downstream(first, lambda node: node is not last))
    return after.intersection(upstream(last, lambda node: node is not first))


def _is_shortcut(node: Node) -> bool:
    return node.kind in ("pass", "scale", "layer", "norm", "multiply")


def is_constant(node: Node, exactly_zero: bool = False) -> bool:
    """Whether every unit of a signal holds the same value at the start of training."""
    sources = _walk([node], lambda n: n.inputs, lambda n: _relays(n, exactly_zero))
    return all(_relays(n, exactly_zero) or _emits_constant(n, exactly_zero) for n in sources)


def _relays(node: Node, exactly_zero: bool) -> bool:
    if exactly_zero and (node.kind == "shift" or node.name in OFFSET_ACTIVATIONS):
        return False
    return node.kind in ("pass", "add", "scale", "shift", "activation", "concat")


def _emits_constant(node: Node, exactly_zero: bool) -> bool:
    if node.weight is None:
        return False
    parts = [node.weight, node.weight.bias] if exactly_zero else [node.weight]
    starts = [part.start_if("constant") for part in parts if part]
    return all(start and (start.draw.is_zero or not exactly_zero) for start in starts)
