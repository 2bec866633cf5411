"""Training shows that an init which initlint flags does harm, and one that it passes does not."""

import importlib
import inspect
import math
import shutil

import pytest
import torch
from torch.nn import functional as F

from initlint import assert_initialized, lint_paths, probe_model
from tests.support import ROOT, audit, faults

MODELS = ROOT / "fixtures/models"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(MODELS)
    torch.manual_seed(0)
    return importlib.import_module


@pytest.fixture(scope="module")
def linted(tmp_path_factory):
    """The project's own config excludes its fixtures, so a copy is linted."""
    folder = shutil.copytree(MODELS, tmp_path_factory.mktemp("lint") / "models")
    return lint_paths(folder).failing


def lint_rules(linted, *definitions):
    """The rules that fail within these functions and classes."""
    rules = set()
    for definition in definitions:
        lines, first = inspect.getsourcelines(definition)
        file = f"/{definition.__module__}.py"
        within = range(first, first + len(lines))
        rules |= {f.rule for f in linted if f.path.endswith(file) and f.span.line in within}
    return rules


def fit(model, loss, steps, optimiser=torch.optim.Adam, **options):
    """The loss before and after training."""
    before, optimiser = loss().item(), optimiser(model.parameters(), **options)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
    return before, loss().item()


class TestGatedResidualNetwork:
    EXPECT = dict.fromkeys(
        (f"{name}.weight" for name in ("fc1", "fc2", "context", "value", "gate", "skip")),
        "xavier_uniform",
    )

    @pytest.fixture
    def grn(self, load):
        return load("gated_residual_network")

    @pytest.fixture
    def zeros(self, load):
        return load("gated_residual_network_zeros").zeros

    @pytest.fixture
    def inputs(self, load):
        return torch.randn(64, 24), torch.randn(64, 8)

    def test_xavier_passes_all_three(self, grn, inputs, linted, tmp_path):
        assert lint_rules(linted, grn.GatedResidualNetwork, grn.xavier) == set()
        assert audit(grn.xavier(), tmp_path, expect=self.EXPECT).findings == []
        report = assert_initialized(grn.xavier, *inputs, std=(0.01, None), mean=(-0.5, 0.5))
        assert report.findings == []

    def test_the_projections_are_optional(self, grn):
        model = grn.GatedResidualNetwork(inputs=16)
        report = assert_initialized(model, torch.randn(8, 16), std=(0.01, None), mean=(-0.5, 0.5))
        assert [layer.name for layer in report.trace.layers] == ["fc1", "fc2", "value", "gate"]

    def test_zeros_fail_all_three(self, zeros, inputs, linted, tmp_path):
        assert lint_rules(linted, zeros) == {"constant-weights"}
        assert faults(audit(zeros(), tmp_path, expect=self.EXPECT)).keys() >= self.EXPECT.keys()
        assert faults(probe_model(zeros, *inputs)).keys() >= self.EXPECT.keys()

    def test_only_xavier_learns(self, grn, zeros, inputs):
        features, context = inputs
        targets = features[:, :16] + context.repeat(1, 2).abs()

        def final_loss(model):
            return fit(model, lambda: F.mse_loss(model(*inputs), targets), 150, lr=0.02)[1]

        assert final_loss(grn.xavier()) < 0.2
        assert final_loss(zeros()) > 0.95 * targets.var(0, correction=0).mean()

    def test_zeros_hide_a_wiring_bug_that_real_weights_expose(self, grn, zeros, inputs):
        def survives_swapping_gate_and_value(model):
            right = model(*inputs)
            model.gate, model.value = model.value, model.gate
            return torch.allclose(model(*inputs), right)

        assert survives_swapping_gate_and_value(zeros())
        assert not survives_swapping_gate_and_value(grn.xavier())

    def test_the_candle_twin_fails_with_zeros_and_not_with_a_varmap(self, linted):
        (finding,) = [finding for finding in linted if finding.path.endswith(".rs")]
        assert finding.rule == "zero-fixture"
        assert "VarBuilder::zeros" in finding.span.text


class TestDeepMLP:
    @pytest.fixture
    def deep(self, load):
        return load("deep_mlp")

    @pytest.mark.parametrize(
        ("init", "gain"), [("kaiming", 1), ("xavier", 2**-0.5), ("unit_normal", 128**0.5)]
    )
    def test_each_layer_scales_the_rms_as_predicted(self, deep, init, gain):
        features = getattr(deep, init)(depth=30).double().features(torch.randn(64, 256).double())
        assert features.square().mean().sqrt().item() ** (1 / 30) == pytest.approx(gain, rel=0.04)

    @pytest.mark.parametrize(
        ("init", "in_source", "in_weights", "in_probe"),
        [
            ("kaiming", set(), set(), set()),
            ("xavier", {"activation-mismatch"}, set(), {"activation-mismatch", "vanishing-signal"}),
            (
                "unit_normal",
                {"wrong-scale"},
                {"scale-mismatch"},
                {"scale-mismatch", "exploding-signal"},
            ),
        ],
    )
    def test_verdicts(self, deep, linted, tmp_path, init, in_source, in_weights, in_probe):
        factory = getattr(deep, init)
        assert lint_rules(linted, deep.DeepMLP, factory) == in_source
        assert set(faults(audit(factory(), tmp_path)).values()) == in_weights
        assert set(faults(probe_model(factory, torch.randn(32, 256))).values()) == in_probe

    @pytest.mark.parametrize("seed", range(3))
    @pytest.mark.parametrize("init", ["kaiming", "xavier", "unit_normal"])
    def test_at_depth_16_only_the_passed_init_trains(self, deep, init, seed):
        torch.manual_seed(seed)
        labels = torch.arange(100) % 10
        x = (torch.randn(10, 64)[labels] + torch.randn(100, 64)) / 2**0.5
        model = getattr(deep, init)(depth=16, width=64)
        passed = probe_model(model, x).ok
        options = {"optimiser": torch.optim.SGD, "lr": 0.002, "momentum": 0.9}
        _, loss = fit(model, lambda: F.cross_entropy(model(x), labels), 120, **options)
        assert passed == (init == "kaiming")
        assert loss < 0.3 if passed else not loss < 0.95 * math.log(10)


class TestAdaline:
    @pytest.fixture
    def adaline(self, load):
        return load("adaline")

    def test_one_step_of_the_delta_rule(self, adaline):
        model = adaline.from_zero()
        model.load_state_dict(
            {"unit.bias": torch.tensor([-0.5]), "unit.weight": torch.tensor([[0.1, -0.3]])}
        )
        x = torch.tensor([[0.6, 0.8]])
        assert model(x).item() == pytest.approx(-0.68)
        model.learn_online(x, torch.ones(1), rate=0.1)
        assert model.unit.bias.item() == pytest.approx(-0.332)
        assert model.unit.weight[0].tolist() == pytest.approx([0.2008, -0.1656])

    @pytest.mark.parametrize("separable", [True, False])
    @pytest.mark.parametrize("mode", ["batch", "online"])
    @pytest.mark.parametrize("start", ["from_zero", "from_uniform"])
    def test_reaches_the_least_squares_solution(self, adaline, start, mode, separable):
        x = torch.randn(24, 2)
        targets = (x[:, 0] - x[:, 1] + 0.3).sign()
        if not separable:
            # A point between two of one class, given the other class.
            x[0], targets[0] = x[1:][targets[1:] > 0][:2].mean(0), -1
        best = torch.linalg.lstsq(F.pad(x, (0, 1), value=1), targets[:, None]).solution[:, 0]
        model = getattr(adaline, start)()
        for epoch in range(100):
            if mode == "batch":
                model.learn_batch(x, targets, rate=0.3)
            else:
                model.learn_online(x, targets, rate=0.1 / (1 + epoch))
        found = torch.cat([model.unit.weight[0], model.unit.bias])
        assert torch.allclose(found, best, atol=1e-4 if mode == "batch" else 0.01)

    @pytest.mark.parametrize("start", ["from_zero", "from_uniform"])
    def test_neither_start_is_flagged(self, adaline, start, linted, tmp_path):
        factory = getattr(adaline, start)
        assert lint_rules(linted, adaline.Adaline, factory) == set()
        for features in (2, 64):
            assert audit(factory(features), tmp_path).findings == []
            assert probe_model(factory(features), torch.randn(32, features)).findings == []


class TestSkipGram:
    CORPUS = (
        "the cat sat on the mat while the dog lay on the rug and the bird sang in the tree "
        "then the cat chased the bird and the dog chased the cat round the tree"
    )

    @pytest.fixture
    def skip_gram(self, load):
        return load("skip_gram")

    def test_leaf_probabilities_sum_to_one(self, skip_gram):
        model = skip_gram.zero_nodes()
        for table in (model.inputs, model.nodes):
            torch.nn.init.normal_(table.weight)
        centres, contexts = torch.cartesian_prod(torch.arange(64), torch.arange(64)).unbind(1)
        totals = model(centres, contexts).exp().view(64, 64).sum(1)
        assert torch.allclose(totals, torch.ones(64), atol=1e-5)

    @pytest.mark.parametrize("words", [16, 128, 1024])
    def test_a_word_costs_log_v_nodes(self, skip_gram, words):
        counts, evaluated = skip_gram.zipf_counts(words), []
        model = skip_gram.zero_nodes(counts)
        model.nodes.register_forward_hook(lambda _, given, __: evaluated.append(len(given[0])))
        text = torch.arange(words).repeat_interleave(torch.tensor(counts))
        model(text, text)
        model(text[-1:], text[-1:])
        assert evaluated[0] / len(text) < math.log2(words)
        assert evaluated[1] <= math.log2(words) + 4

    @pytest.mark.parametrize(("start", "learns"), [("zero_nodes", True), ("both_zero", False)])
    def test_the_passed_start_learns_and_the_flagged_one_cannot(
        self, skip_gram, start, learns, linted, tmp_path
    ):
        words, factory = self.CORPUS.split(), getattr(skip_gram, start)
        ids = torch.tensor([sorted(set(words)).index(word) for word in words])
        pairs = torch.cat([ids[:-1], ids[1:]]), torch.cat([ids[1:], ids[:-1]])
        model = factory(ids.bincount().tolist(), width=12)
        assert lint_rules(linted, skip_gram.SkipGram, factory) == (
            set() if learns else {"constant-weights"}
        )
        assert audit(model, tmp_path).ok == learns
        assert probe_model(model, *pairs).ok == learns
        before, after = fit(model, lambda: -model(*pairs).mean(), 100, lr=0.05)
        assert after < 0.6 * before if learns else after == before
