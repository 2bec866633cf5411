"""Which of a fresh file's norm gains may be zero."""

from __future__ import annotations

from collections import Counter, defaultdict

from initlint.frameworks import tensor_names as known
from initlint.thresholds import weights as limits
from initlint.weights.checkpoint import Checkpoint
from initlint.weights.names import Name
from initlint.weights.stage import share
from initlint.weights.tensor import Tensor


class Gains:
    def __init__(self, checkpoint: Checkpoint) -> None:
        gains = [t for t in checkpoint.tensors if t.role == "gain" and t.measured is not None]
        live = [gain.parsed for gain in gains if not gain.stats.zero]
        bias_free_zeros = share([gain.stats.zero for gain in gains if gain.bias is None])
        plain = str(checkpoint.model_type) in known.PLAIN_GAIN_MODELS
        self._adds_one = bias_free_zeros > limits.MOST_GAINS and not plain
        self._live_families = {name.family for name in live}
        self._last_live = {name.series: name.number or 0 for name in live}
        self._batch_norms = {t.parsed.layer for t in checkpoint.tensors if t.role == "variance"}
        self._zeros_in = Counter(gain.parsed.block for gain in gains if gain.stats.zero)
        blocks = {gain.parsed.block for gain in gains} - {None}
        ended = [self._zeros_in[block] == 1 for block in blocks]
        # Blocks that change the width have no skip path, and so keep a live gain.
        shapes = defaultdict(list)
        for tensor in checkpoint.tensors:
            shapes[tensor.parsed.block].append(tensor.stored.shape)
        self._designs = {block: hash(tuple(held)) for block, held in shapes.items()}
        self._zeros_by_design = Counter(
            self._kind(gain.parsed) for gain in gains if gain.stats.zero
        )
        self._live_designs = set(map(self._kind, live))
        self._each_block_has_one = sum(ended) > 1 and share(ended) > limits.MOST_GAINS

    def _kind(self, name: Name) -> tuple[str, int]:
        return name.family, self._designs[name.block]

    def may_be_zero(self, gain: Tensor) -> bool:
        """The norm computes 1 + weight, or it closes a residual branch as its like do elsewhere."""
        name = gain.parsed
        if gain.bias is None and self._adds_one:
            return True
        if not self._live_families or (name.block is None and not name.mentions(known.BRANCHES)):
            return False
        # A zero bn1 before a live bn2 feeds a ReLU, which never wakes.
        if name.layer in self._batch_norms and self._last_live.get(name.series, 0) > (
            name.number or 0
        ):
            return False
        # Blocks of different kinds end in norms of different names.
        alone_in_block = self._each_block_has_one and self._zeros_in[name.block] == 1
        kind = self._kind(name)
        in_all_alike = self._zeros_by_design[kind] > 1 and kind not in self._live_designs
        return name.family not in self._live_families or alone_in_block or in_all_alike
