"""Hidden units start equal, so that they learn the same thing or nothing.

A layer whose weights are all one value gives each unit the same output. Before ReLU, or before
another constant layer, they get the same gradient or none, and never part. Two zero factors of a
product, such as LoRA's A and B, hold each other at zero.

Zero is right for a network's last layer, a single linear unit, the end of a residual branch, a
modulation such as adaLN-zero, and one factor of a product, such as LoRA's B or the node vectors of
a hierarchical softmax. Frozen filters may hold anything. In candle, plain `vb.get` on a fresh
`VarMap` gives zeros.
"""

from collections.abc import Iterator

from initlint.source import flow
from initlint.source.description import Init, Network, Node, Weight
from initlint.source.issues import Issue

BAD = """\
from torch import nn

model = nn.Sequential(nn.Linear(12, 32), nn.ReLU(), nn.Linear(32, 4))
nn.init.zeros_(model[0].weight)
"""

GOOD = """\
from torch import nn

model = nn.Sequential(nn.Linear(12, 32), nn.ReLU(), nn.Linear(32, 4))
nn.init.zeros_(model[2].weight)
"""

REMEDIES = {
    "python": "Draw it at random, with the scheme for its activation.",
    "rust": "Use `from_varmap`, and `get_with_hints` with `init::DEFAULT_KAIMING_NORMAL`.",
}


def check(network: Network) -> Iterator[Issue]:
    blamed: set[Weight | None] = set()
    for weight in network.matrices:
        init = weight.start_if("constant")
        # A parameter made of zeros may be a blank that unseen code fills.
        is_blank = init is not None and weight.role in ("parameter", "array") and not init.in_place
        if init is None or weight.discarded or (is_blank and weight.escaped) or weight in blamed:
            continue
        stuck = next(filter(None, (_stuck_at(use, init) for use in weight.uses)), None)
        if stuck is None and not (init.implicit and _is_plain_layer(weight)):
            continue
        # The other zero factor of a product would be right by itself.
        if stuck and stuck.kind == "multiply":
            blamed |= {node.weight for node in flow.upstream(stuck, lambda n: not n.weight)}
        values = "zero" if init.draw.is_zero else f"{init.draw.mean.value:g} everywhere"
        yield Issue(
            "error",
            init.site,
            "one value for every weight",
            f"{weight.title} starts at {values}, so its units are identical and training cannot "
            "tell them apart.",
            REMEDIES[network.language],
            ((weight.site, "the layer"), (stuck.site if stuck else None, "its units feed this")),
            weight,
            needs_full_view=is_blank,
        )


def _stuck_at(use: Node, init: Init) -> Node | None:
    """The later step that makes these units hidden ones, with nothing between to set them apart."""
    if use.fans and use.fans.fan_out.equals(1):
        return None
    is_table, is_zero = use.kind == "read", init.draw.is_zero

    def carries(node: Node) -> bool:
        # A table that is added to the signal, as positions are, makes no units of its own.
        return (
            node is not use
            and flow.keeps_units_equal(node)
            and not (is_table and node.kind == "add")
        )

    for step in flow.downstream(use, carries):
        # ReLU passes no gradient at exactly zero.
        if step.name == "relu" and not is_table and flow.is_constant(step, exactly_zero=True):
            return step
        is_product = step.kind == "multiply" and len(set(step.inputs)) > 1 and (is_table or is_zero)
        if is_product and all(flow.is_constant(factor, is_zero) for factor in step.inputs):
            return step
        if step.kind == "layer" and step.weight is not use.weight:
            is_hidden = any(node.kind == "activation" for node in flow.upstream(step, carries))
            if is_hidden or flow.is_constant(step):
                return step
    return None


def _is_plain_layer(weight: Weight) -> bool:
    """Whether nothing suggests that the zero is meant: no branch, product or single unit."""
    steps = [step for use in weight.uses for step in flow.downstream(use, flow.keeps_units_equal)]
    merges = any(step.kind in ("add", "multiply") and not flow.is_constant(step) for step in steps)
    return not merges and not (weight.shape and weight.shape[0].equals(1))
