"""The chosen scheme or gain does not fit the activation that the layer feeds.

ReLU zeroes half of its input, so a layer before it needs twice the variance that Xavier gives.
Without that the signal shrinks by √2 a layer: to 3% after ten layers. Kaiming before tanh, sigmoid
or SELU errs the other way.

| Layer feeds | Mismatch | Fix |
|---|---|---|
| ReLU, LeakyReLU, GELU, SiLU, Mish | Xavier with gain 1 | Kaiming |
| tanh, sigmoid | Kaiming with the ReLU gain | Xavier with that activation's gain |
| SELU | Kaiming with the ReLU gain | LeCun |

A hand-written formula counts as the scheme that it amounts to. A framework's default, `a=√5`,
orthogonal init and a fixed std are not judged, nor is a layer that feeds ELU or a norm, nor a head
whose sigmoid or tanh only squashes the output. Inside a normalised residual block, such as a
transformer's MLP, this is a note.
"""

from collections.abc import Iterator

from initlint.source import flow
from initlint.source.description import Network, Node, Weight
from initlint.source.formulas import scheme_of
from initlint.source.issues import Issue
from initlint.theory.activations import ACTIVATIONS, Activation, mismatches
from initlint.theory.schemes import SCHEMES, Scheme
from initlint.thresholds.source import CHAIN_WORTH_TELLING

BAD = """\
from torch import nn

model = nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 10))
nn.init.xavier_uniform_(model[0].weight)
"""

GOOD = """\
from torch import nn

model = nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 10))
nn.init.kaiming_uniform_(model[0].weight, nonlinearity="relu")
"""


def check(network: Network) -> Iterator[Issue]:
    faults = {w: fault for w in network.matrices if (fault := _fault(w))}
    # The deepest layer comes first, since its message can count all the others.
    for weight, (scheme, use, step) in reversed(faults.items()):
        init, activation = weight.chosen[-1], ACTIVATIONS[step.name]
        message = (
            f"{weight.title} feeds {activation.title} but is {scheme.family.title()}-initialised"
        )
        message += _numbers(scheme, use, activation)
        if network.exact_depth:
            message += _shrinkage(use, faults)
        yield Issue(
            "note" if flow.in_normalised_residual_block(use) else "warning",
            init.site,
            f"{scheme.family.title()} init",
            message,
            _remedy(activation, scheme, is_torch=init.in_place),
            ((weight.site, "the layer"), (step.site, f"feeds {activation.title}")),
            weight,
            repair=flow.scheme_for(step) if init.draw.scheme and not init.adjustments else None,
        )


def _fault(weight: Weight) -> tuple[Scheme, Node, Node] | None:
    fed = flow.activations_fed(weight)
    schemes = [scheme_of(init, weight) for init in weight.chosen]
    for scheme in schemes:
        for _, step in fed:
            known = ACTIVATIONS.get(step.name)
            if not (scheme and known and mismatches(scheme.family, scheme.gain, known)):
                return None
    hidden = [p for p in fed if p[1].name not in ("tanh", "sigmoid") or flow.reaches_a_layer(p[1])]
    return (schemes[-1], *hidden[0]) if hidden and schemes and schemes[-1] else None


def _stds(scheme: Scheme, use: Node, activation: Activation) -> tuple[float, float] | None:
    if not use.fans or not all(fan.known and fan.value > 0 for fan in use.fans):
        return None
    fans = use.fans.fan_in.value, use.fans.fan_out.value
    return scheme.std(*fans), SCHEMES[f"{activation.family}_normal"].std(*fans, activation.gain)


def _numbers(scheme: Scheme, use: Node, activation: Activation) -> str:
    stds = _stds(scheme, use, activation)
    if stds is None or use.fans is None:
        return "."
    return f": std {stds[0]:.3g} where fan-in {use.fans.fan_in.value:.0f} calls for {stds[1]:.3g}."


def _shrinkage(last: Node, faults: dict[Weight, tuple[Scheme, Node, Node]]) -> str:
    layers, factor, node = 0, 1.0, last
    while node.kind in ("layer", "activation", "pass"):
        if node.weight in faults and faults[node.weight][1] is node:
            scheme, use, step = faults[node.weight]
            stds = _stds(scheme, use, ACTIVATIONS[step.name])
            if stds is None or scheme.family != "xavier":
                return ""
            layers, factor = layers + 1, factor * stds[1] / stds[0]
        if len(node.inputs) != 1:
            break
        node = node.inputs[0]
    if layers < CHAIN_WORTH_TELLING or factor < 2:
        return ""
    return f" Over these {layers} layers the signal shrinks {factor:,.0f}×."


def _remedy(activation: Activation, scheme: Scheme, is_torch: bool) -> str:
    shape, name = scheme.distribution, activation.nonlinearity
    if not is_torch:
        family = {"kaiming": "he", "xavier": "glorot"}.get(str(activation.family), "lecun")
        return f"Use `{family}_{shape}`, or its formula."
    if activation.family == "xavier":
        return f'Use `xavier_{shape}_(..., gain=calculate_gain("{name}"))`.'
    return f'Use `kaiming_{shape}_(..., nonlinearity="{name}")`.'
