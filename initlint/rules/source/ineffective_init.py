"""An init has no effect, or it destroys weights that were just loaded.

The model then trains from its default, and nothing says so. This finds an init that

- sits in a function which nothing in the project names;
- sits behind a class test that no layer passes, such as `Conv2d` in a `Conv3d` network;
- fills a copy: `weight.float()`, `weight.clone()`, `weight[indices]`, or `weight` after
  `weight_norm`;
- is overwritten, or its layer replaced, before anything reads it;
- sweeps over a model after a checkpoint was loaded into it.

A general init followed by a special one for some layers is the usual order, and is right. So is
re-initialising a new head.
"""

from collections.abc import Iterator

from initlint.source.description import Init, Network, Site, Weight, always_follows
from initlint.source.issues import Issue
from initlint.thresholds.source import WIPED_SHARE

BAD = """\
from torch import nn

model = nn.Sequential(nn.Conv3d(1, 8, 3), nn.ReLU())
for layer in model.modules():
    if isinstance(layer, nn.Conv2d):
        nn.init.kaiming_normal_(layer.weight)
"""

GOOD = """\
from torch import nn

model = nn.Sequential(nn.Conv3d(1, 8, 3), nn.ReLU())
for layer in model.modules():
    if isinstance(layer, nn.Conv3d):
        nn.init.kaiming_normal_(layer.weight)
"""

FRESH = ("default", "constant", "normal", "uniform", "scheme", "other")


def check(network: Network) -> Iterator[Issue]:
    if network.test:
        return
    for function in network.unapplied:
        yield Issue(
            "note" if function.offered else "warning",
            function.sites[0],
            "never runs",
            f"Nothing in the project calls or applies `{function.name}`, so its init never runs.",
            "Call it after the layers are built, or delete it.",
            tuple((site, "nor does this") for site in function.sites[1:]),
        )
    for miss in network.selections:
        yield Issue(
            "warning",
            miss.site,
            "never runs",
            f"This init is for `{miss.wanted}`, but the test before it never meets one"
            + (
                f": the {miss.found} keep their default."
                if miss.example
                else f", only {miss.found}."
            ),
            "Test for the class that the model uses, on each of `modules()`, once it is built.",
            ((miss.example, "left at its default"),),
            needs_full_view=True,
        )
    yield from _lost(network)
    yield from _wipes(network)


def _lost(network: Network) -> Iterator[Issue]:
    """The init calls of which no run leaves a trace."""
    losses: dict[Site, list[Issue | None]] = {}
    for weight in network.weights:
        for position, init in enumerate(weight.inits):
            if (
                init.in_place
                and init.draw.kind in FRESH[1:]
                and (weight.copy_of or not init.adjustments)
            ):
                loss = (
                    _on_copy(weight, init)
                    or _on_temporary(weight, init)
                    or _replaced(weight, init)
                    or _overwritten(weight, init, position)
                )
                losses.setdefault(init.site, []).append(loss)
    yield from (found[0] for found in losses.values() if all(found) and found[0])


def _on_copy(weight: Weight, init: Init) -> Issue | None:
    if weight.copy_of is None or (init.spelling is None):
        return None
    is_recomputed = weight.copy_of.normalised
    if not is_recomputed and any(other.read for other in weight.inits[weight.inits.index(init) :]):
        return None
    return Issue(
        "warning",
        init.site,
        "fills a copy",
        f"This fills a copy, so {weight.copy_of.title} keeps the values that it had.",
        "Initialise the layer before `weight_norm` wraps it."
        if is_recomputed
        else "Fill the parameter itself, or copy the result back into it.",
        ((weight.site, "the copy is made here"),),
        needs_full_view=True,
    )


def _on_temporary(weight: Weight, init: Init) -> Issue | None:
    is_kept = weight.role != "array" or weight.uses or any(other.read for other in weight.inits)
    if is_kept or init.draw.kind != "scheme" or not init.constructors:
        return None
    message = "This fills a tensor that no layer is ever given."
    return Issue("warning", init.site, "lost", message, "Fill the layer's own weight.")


def _replaced(weight: Weight, init: Init) -> Issue | None:
    end = weight.discarded
    if end is None or weight.uses or init.read or not weight.is_matrix or init.sweep:
        return None
    if end.constructors != init.constructors or not always_follows(end, init):
        return None
    return Issue(
        "warning",
        init.site,
        "replaced",
        f"{weight.title} is replaced after this init, so the init has no effect.",
        "Initialise the layer that stays.",
        ((end.site, "replaced here"),),
        needs_full_view=True,
    )


def _overwritten(weight: Weight, init: Init, position: int) -> Issue | None:
    later = next(iter(weight.inits[position + 1 :]), None)
    if later is None or init.read or init.sweep or weight.role == "array" or weight.assumed:
        return None
    if (
        init.partial
        or later.partial
        or later.draw.kind not in FRESH
        or not always_follows(later, init)
    ):
        return None
    if any(
        other.site == init.site or _same_values(init, other)
        for other in weight.inits[position + 1 :]
    ):
        return None
    if init.draw.is_zero and not weight.is_matrix:
        return None
    # A model may overrule its parts' own defaults, but a sweep that undoes a zero start is a slip.
    undoes_zero = init.draw.is_zero and later.sweep is not None
    if init.constructors != later.constructors and not undoes_zero:
        return None
    return Issue(
        "warning",
        init.site,
        "overwritten",
        f"{weight.title} is initialised again before it is used, so this init has no effect.",
        "Run the general init first and the special one after it, or delete one of them.",
        ((later.sweep and later.sweep.site, "by this sweep"), (later.site, "overwritten here")),
        needs_full_view=True,
    )


def _same_values(init: Init, later: Init) -> bool:
    first, second = init.draw, later.draw
    same_numbers = first.mean.matches(second.mean) and first.std.matches(second.std)
    return (first.kind, first.scheme) == (second.kind, second.scheme) and same_numbers


def _wipes(network: Network) -> Iterator[Issue]:
    wipers: dict[Site, list[Init | None]] = {}
    for weight in network.weights:
        loads = [init for init in weight.inits if init.draw.kind == "loaded"]
        if loads and weight.is_matrix and not weight.discarded:
            last = weight.starts[-1]
            is_wiped = last.sweep and last.draw.kind in FRESH and always_follows(last, loads[-1])
            wipers.setdefault(loads[-1].site, []).append(last if is_wiped else None)
    for load, found in wipers.items():
        wiping = [init for init in found if init]
        if len(wiping) > WIPED_SHARE * len(found):
            init = wiping[0]
            yield Issue(
                "error",
                (init.sweep and init.sweep.site) or init.site,
                "reaches the loaded layers",
                "This re-initialises weights that were just loaded, so the pretraining is lost.",
                "Initialise only the new layers, or load the checkpoint afterwards.",
                ((load, "loaded here"), (init.site, "overwritten here")),
            )
