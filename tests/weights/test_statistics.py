import numpy as np
import pytest
import torch

from initlint.checkpoints.dtypes import FLOAT_TYPES, FP8_TYPES
from initlint.theory.fans import Fans
from initlint.thresholds import inputs
from initlint.weights.layout import Layout
from initlint.weights.statistics import Tally
from tests.support import audit, described

# Each dtype with the scales that it can hold, huge and tiny included.
SCALES = {
    torch.float64: (1e-300, 1e-40, 1, 1e40, 1e300),
    torch.float32: (1e-40, 1e-20, 1e-6, 0.02, 300, 1e20, 1e34),
    torch.bfloat16: (1e-35, 0.02, 1e30),
    torch.float16: (1e-6, 0.02, 30),
}


def assert_agrees(seen, tensor):
    values = tensor.double().numpy()
    unit = np.abs(values).max() or 1.0
    mean, std = (values / unit).mean() * unit, (values / unit).std() * unit
    tolerance = 1e-5 * std + 1e-15 * unit
    assert abs(seen.mean - mean) <= tolerance
    assert abs(seen.std - std) <= tolerance
    assert (seen.low, seen.high) == (values.min(), values.max())


@pytest.mark.parametrize("dtype", SCALES)
@pytest.mark.parametrize("chunk", [7, 64, 1000, 2**20])
def test_statistics_agree_with_float64(dtype, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "CHUNK_VALUES", chunk)
    generator, tensors = np.random.default_rng(chunk), {}
    for number in range(60):
        shape = generator.integers(1, 14, generator.integers(0, 5))
        values = generator.standard_t(5, shape) + generator.choice([0, 0, 0.3, 1.9, 5, 1000])
        tensors[f"t{number}.weight"] = torch.tensor(values * generator.choice(SCALES[dtype])).to(
            dtype
        )
    for name, tensor in described(audit(tensors, tmp_path)).items():
        assert_agrees(tensor.stats, tensors[name])


@pytest.mark.parametrize("shape", [(1_200_001,), (1100, 1001), (2, 600_000), (600_000, 2)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_large_offset_tensors_agree_too(shape, dtype, tmp_path):
    torch.manual_seed(0)
    tensor = (torch.randn(shape) + 1.9).to(dtype)
    assert_agrees(described(audit({"a.weight": tensor}, tmp_path))["a.weight"].stats, tensor)


def test_non_finite_values_are_counted_and_left_out(tmp_path):
    tensor = torch.tensor([[1.0, torch.nan, 3.0], [torch.inf, -torch.inf, -torch.inf]])
    seen = described(audit({"a.weight": tensor}, tmp_path))["a.weight"].stats
    assert (seen.nan, seen.positive_infinite, seen.negative_infinite) == (1, 1, 2)
    assert (seen.mean, seen.std) == (2, 1)


@pytest.mark.parametrize(
    ("label", "name"), [("F16", "float16"), ("BF16", "bfloat16"), *(t[:2] for t in FP8_TYPES)]
)
def test_every_bit_pattern_decodes_as_in_torch(label, name):
    kind = FLOAT_TYPES[label]
    raw = np.arange(256**kind.width).astype(kind.raw)
    due = torch.from_numpy(raw).view(getattr(torch, name)).float().numpy()
    np.testing.assert_array_equal(kind.decode(raw), due)
    finite = np.isfinite(due)
    np.testing.assert_array_equal(kind.decode(raw[finite]), due[finite])


def test_tallies_of_shards_merge_into_the_whole():
    values = np.random.default_rng(0).standard_normal(40 * 30).astype(np.float32)
    values[600:] = values[:600]
    layout = Layout("linear", Fans(30, 40), 30, 40, 30)
    first, second = (Tally(values.size, "F32", layout, start) for start in (0, 600))
    first.add(values[:600])
    second.add(values[600:])
    first.merge(second)
    seen = first.finish()
    assert seen.std == pytest.approx(values.std(), rel=1e-6)
    assert (seen.outputs.twins, seen.outputs.twin_groups) == (40, 20)
