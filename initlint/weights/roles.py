"""What each tensor is for, from its name where that says, and from its values where not."""

from __future__ import annotations

import math
import re
from collections import Counter

from initlint.frameworks import tensor_names as known
from initlint.thresholds import weights as limits
from initlint.weights.names import Name
from initlint.weights.statistics import Statistics
from initlint.weights.structure import Structure
from initlint.weights.tensor import LAYERS, Tensor

ADAPTER_PART = re.compile(rf"(?:^|(?<=\.))(?:{known.ADAPTER_PART})")
WEIGHT_LEAF = re.compile(known.WEIGHT_LEAF)
BIAS_LEAF = re.compile(known.BIAS_LEAF)
RECURRENT_LEAF = re.compile(known.RECURRENT_LEAF)


def assign_roles(tensors: list[Tensor], is_adapter: bool) -> None:
    by_place = {(tensor.parsed.layer, tensor.parsed.leaf): tensor for tensor in tensors}
    # Where no name follows a convention, an unknown name is no sign of an unusual tensor.
    conventional = any(_names_a_weight(tensor.parsed) for tensor in tensors)
    for tensor in tensors:
        name = tensor.parsed
        found = (by_place.get((name.layer, leaf)) for leaf in name.bias_leaves)
        tensor.bias = next(filter(None, found), None)
        tensor.role = tensor.stored.role or _role(tensor, conventional, is_adapter)
    _find_unnamed_embeddings(tensors)
    _find_unnamed_adapters(tensors)


def adapter_place(name: str) -> tuple[str, str]:
    """The layer that an adapter's tensor changes, and which of its factors the tensor is."""
    part = ADAPTER_PART.search(name)
    if part is None:
        layer, _, factor = name.removesuffix(".weight").rpartition(".")
        return layer, factor
    return name[: part.start()], name[part.start() :]


def _names_a_weight(name: Name) -> bool:
    return name.is_layer_weight or WEIGHT_LEAF.fullmatch(name.leaf) is not None


def _role(tensor: Tensor, conventional: bool, is_adapter: bool) -> str:
    name, seen = tensor.parsed, tensor.measured
    if name.leaf in known.VARIANCE_LEAVES:
        return "variance"
    if name.leaf not in known.WEIGHT_LEAVES and _is_mask(tensor):
        return "mask"
    if BIAS_LEAF.fullmatch(name.leaf):
        return "bias"
    if ADAPTER_PART.search(tensor.name):
        return "adapter"
    standard = name.is_layer_weight
    if not tensor.stored.size:
        return "linear" if _names_a_weight(name) else "buffer"
    if is_adapter and not standard and tensor.layout and not name.has(known.EMBEDDINGS):
        return "adapter"
    if name.leaf in known.MAGNITUDE_LEAVES:
        return "buffer"
    if tensor.layout is None or (not tensor.is_matrix and name.has(known.NORMS) and seen):
        return _vector_role(tensor, conventional)
    if seen is not None and _is_fixed(seen, standard):
        return "buffer"
    if table := _table_role(tensor, standard):
        return table
    if RECURRENT_LEAF.fullmatch(name.leaf):
        return "recurrent"
    leading_one = tensor.stored.shape[0] == 1 and not standard
    if standard or ((_names_a_weight(name) or not conventional) and not leading_one):
        return "buffer" if name.has(known.FIXED) and not _is_centred(seen) else tensor.layout.kind
    return "parameter" if _is_centred(seen) and not name.has(known.FIXED) else "buffer"


def _is_mask(tensor: Tensor) -> bool:
    """Its values only let through or block: 0 and 1, or 0 and minus infinity."""
    seen, name = tensor.measured, tensor.parsed
    if seen is None or seen.nan or seen.positive_infinite:
        return False
    if tensor.is_matrix and (_is_binary(seen) or (seen.negative_infinite and seen.zero)):
        return True
    if name.has(known.MASKS):
        return not name.has(known.TOKENS) and not (seen.huge and seen.tiny)
    return bool(seen.negative_infinite) and tensor.is_matrix and "bias" in name.leaf


def _is_binary(seen: Statistics) -> bool:
    """Values between zero and one end, with the largest variance possible, lie at the ends."""
    if seen.constant or 0 not in (seen.low, seen.high):
        return False
    end = seen.low + seen.high
    share = seen.mean / end
    return math.isclose((seen.std / end) ** 2, share * (1 - share), rel_tol=limits.BINARY_TOLERANCE)


def _is_fixed(seen: Statistics, named_weight: bool) -> bool:
    """Identities, sinusoids and other tables that are computed rather than drawn."""
    if seen.constant or seen.non_finite or not seen.size:
        return False
    if _is_binary(seen):
        return seen.high == 1
    if abs(seen.peak - 1) > limits.SINUSOID_PEAK_TOLERANCE or seen.low >= 0:
        return False
    # A table named `weight` must hold cos 0 exactly.
    exact = seen.high == 1 or not named_weight
    return exact and abs(seen.rms**2 - 0.5) < limits.SINUSOID_POWER_TOLERANCE


def _is_centred(seen: Statistics | None) -> bool:
    return seen is not None and abs(seen.mean) < limits.OFF_CENTER["init"] * seen.std


def _vector_role(tensor: Tensor, conventional: bool) -> str:
    name, seen = tensor.parsed, tensor.measured
    if tensor.stored.size == 1 or seen is None:
        return "buffer"
    low, high = limits.GAIN_LIKE_MEANS
    near_one = seen.low > 0 and low < seen.mean < high
    if not conventional:
        return "gain" if near_one else "bias" if seen.low <= 0 else "buffer"
    if name.leaf not in known.GAIN_LEAVES:
        return "buffer"
    with_bias = tensor.bias is not None and tensor.bias.stored.shape == tensor.stored.shape
    if name.has(known.NORMS) or (with_bias and name.leaf in ("weight", "gamma", "scale")):
        return "gain"
    # A lone `weight` is an RMS norm's, unless it is a PReLU's slope or a layer scale.
    return "gain" if name.leaf == "weight" and near_one else "buffer"


def _table_role(tensor: Tensor, standard: bool) -> str | None:
    name = tensor.parsed
    if name.has(known.NORMS) and tensor.bias and tensor.bias.stored.shape == tensor.stored.shape:
        return "gain"
    if name.leaf == "kernel" or (standard and (tensor.bias or len(tensor.stored.shape) > 2)):
        return None
    embedding = name.has(known.EMBEDDINGS) or name.leaf in known.EMBEDDINGS
    # The last word decides: `query_embeddings` is a table, and `embed_out` a layer.
    tabular = name.noun in known.TABLE_NOUNS or name.leaf in known.EMBEDDINGS
    if name.has(known.LINEAR) and not tabular:
        return None
    if name.has(known.POSITIONS) or (name.has(known.TOKENS) and not standard and not embedding):
        return "position" if embedding or not standard or not name.has(known.HEADS) else None
    if embedding:
        return "embedding" if standard or name.leaf in ("embedding", "embeddings") else "position"
    return None


def _find_unnamed_adapters(tensors: list[Tensor]) -> None:
    """A product of two thin factors is an adapter if, in any block, one of them is zero."""
    zeros = [t for t in tensors if t.is_layer and t.stats.zero and t.role != "recurrent"]
    structure = Structure(tensors if zeros else [])
    pairs = [(layer, partner) for layer in zeros if (partner := structure.other_factor(layer))]
    # The layers of one Sequential share a family, so the shape must agree too.
    kinds = {(factor.parsed.family, factor.stored.shape) for pair in pairs for factor in pair}
    for tensor in tensors if kinds else ():
        if tensor.is_layer and (tensor.parsed.family, tensor.stored.shape) in kinds:
            tensor.role = "adapter"


def _find_unnamed_embeddings(tensors: list[Tensor]) -> None:
    layers = [tensor for tensor in tensors if tensor.role in LAYERS and tensor.is_matrix]
    bare = [layer for layer in layers if layer.role == "linear" and layer.bias is None]
    repeats = Counter(layer.parsed.family for layer in bare if layer.parsed.block is not None)
    unnamed = [
        layer
        for layer in bare
        if layer.stored.role is None
        and not layer.parsed.has(known.LINEAR | known.HEADS)
        and repeats[layer.parsed.family] <= 1
    ]
    # One of PyTorch's default std, 1, is a table unless it chains with another such.
    unit = {t for t in layers if abs(t.stats.std - 1) < limits.UNIT_STD_TOLERANCE}
    squares = Counter(t.axes.inputs for t in unit if t.axes.inputs == t.axes.outputs)
    taken = {t.axes.inputs for t in unit}
    given = {t.axes.outputs for t in unit if t.axes.inputs != t.axes.outputs}
    for layer in unit.intersection(unnamed):
        inputs, outputs = layer.axes.inputs, layer.axes.outputs
        # One square table beside others of its width only looks chained.
        if not (inputs in given or squares[inputs] > 1 or (inputs != outputs and outputs in taken)):
            layer.role = "embedding"
    # So is one of the few that lack a bias, if it is as wide as an input and feeds nothing.
    if 2 * len(bare) < len(layers) and not any(t.role == "embedding" for t in tensors):
        takers = Counter(layer.axes.inputs for layer in layers)
        for layer in unnamed:
            inputs, outputs = layer.axes.inputs, layer.axes.outputs
            if (
                layer.parsed.block is None
                and outputs > inputs
                and takers[inputs] > 1 > takers[outputs]
            ):
                layer.role = "embedding"
