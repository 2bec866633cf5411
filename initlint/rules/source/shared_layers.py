"""Layers that should be independent are one layer, or start as copies.

`[nn.Linear(n, n)] * depth` repeats a reference, so the whole stack has one weight matrix. In
Keras, one initialiser object gives the same values to every layer of the same shape.

Sharing is right when the code says so: by a name or a condition with `shared`, `tied` or the like
in it, or by a branch whose other arm builds separate layers.
"""

import re
from collections.abc import Iterator

from initlint.source.description import Network, Repeat
from initlint.source.issues import Issue, Unshare

BAD = """\
from torch import nn

layers = nn.ModuleList([nn.Linear(16, 16)] * 4)
"""

GOOD = """\
from torch import nn

layers = nn.ModuleList([nn.Linear(16, 16) for _ in range(4)])
"""

DECLARED = re.compile(
    r"shar(?:e|ing)|(?<![a-z])(?:tie[ds]?|tying)(?![a-z])|recurren|reuse|universal"
)


def check(network: Network) -> Iterator[Issue]:
    for repeat in [] if network.test else network.repeats:
        if repeat.twin:
            yield Issue(
                "warning",
                repeat.site,
                "one initialiser object",
                "Layers of the same shape share this initialiser, so they start identical.",
                "Give each layer its own object, or name the initialiser by a string.",
                ((repeat.layer, "this layer"), (repeat.twin, "gets the same weights as this one")),
            )
        elif not _is_declared(repeat):
            yield Issue(
                "warning",
                repeat.site,
                "repeats one object",
                "Every place here holds the same layer, so they share one set of weights.",
                "Build a new layer for each place, or call it `shared` if that is meant.",
                ((repeat.layer, "built once"),),
                repair=Unshare(),
            )


def _is_declared(repeat: Repeat) -> bool:
    context = repeat.site.context()
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", " ".join([*context, *repeat.names])).lower()
    return bool(DECLARED.search(text)) or any(line.startswith("else") for line in context)
