"""Healthy models in the styles of research code, each with its inputs, for the probe's trial."""

import math
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

MODELS = {}


def trial(*shapes):
    """Registers a factory. A tuple is a float input's shape, and a list is that of token ids."""

    def register(factory):
        def draw(shape):
            return torch.randint(50, shape) if isinstance(shape, list) else torch.randn(shape)

        MODELS[factory.__name__] = lambda: (factory(), tuple(map(draw, shapes)))
        return factory

    return register


class Net(nn.Module):
    """Parts, and a function of the module and its inputs that wires them."""

    def __init__(self, wiring, **parts):
        super().__init__()
        self.wiring = wiring
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.wiring(self, *inputs)


def mlp(*widths, activation=nn.ReLU, init=None):
    layers = [nn.Linear(*pair) for pair in pairwise(widths)]
    for layer in layers if init else ():
        init(layer.weight)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(*[part for layer in layers for part in (layer, activation())][:-1])


def zeroed(module):
    for parameter in module.parameters():
        nn.init.zeros_(parameter)
    return module


def residual(*parts):
    return Net(lambda m, x: x + m.branch(x), branch=nn.Sequential(*parts))


def repeat(count, make):
    return nn.Sequential(*(make() for _ in range(count)))


def conv(inputs, outputs, stride=1, **options):
    return nn.Conv2d(inputs, outputs, 3, stride, 1, **options)


def pooled_head(width):
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10))


@trial((32, 48))
def default_mlp():
    return mlp(48, 96, 64, 10)


@trial((32, 48))
def deep_kaiming_mlp():
    return mlp(48, *[96] * 20, 10, activation=lambda: nn.ReLU(True), init=nn.init.kaiming_normal_)


@trial((32, 48))
def tanh_mlp():
    return mlp(48, *[96] * 8, 10, activation=nn.Tanh, init=nn.init.xavier_uniform_)


@trial((32, 48))
def self_normalising_mlp():
    def lecun(weight):
        nn.init.kaiming_normal_(weight, nonlinearity="linear")

    return mlp(48, *[96] * 12, 10, activation=nn.SELU, init=lecun)


@trial((1, 48))
def batch_norm_mlp_on_one_row():
    blocks = repeat(12, lambda: nn.Sequential(nn.Linear(48, 48), nn.BatchNorm1d(48), nn.ReLU()))
    return nn.Sequential(blocks, nn.Dropout(0.5), nn.Linear(48, 10))


@trial((16, 24))
def ppo_agent():
    def wiring(m, x):
        return torch.distributions.Normal(m.actor(x), m.log_std.exp()), m.critic(x)

    def tower(outputs, last_gain):
        layers = mlp(24, 64, 64, outputs, activation=nn.Tanh, init=nn.init.orthogonal_)
        nn.init.orthogonal_(layers[-1].weight, last_gain)
        return layers

    log_std = nn.Parameter(torch.zeros(1, 6))
    return Net(wiring, actor=tower(6, 0.01), critic=tower(1, 1.0), log_std=log_std)


@trial((16, 24), (16, 6))
def ddpg_critic():
    layers = mlp(30, 128, 96, 1)
    nn.init.uniform_(layers[-1].weight, -3e-3, 3e-3)
    return Net(lambda m, state, action: m.q(torch.cat([state, action], 1)), q=layers)


@trial((16, 24))
def masked_policy():
    def wiring(m, x):
        return m.logits(x).masked_fill(x[:, :8] > 1, -math.inf)

    return Net(wiring, logits=mlp(24, 64, 64, 8))


@trial((16, 24))
def dqn_with_target():
    def wiring(m, x):
        return F.mse_loss(m.online(x), m.target(x).detach() + 1)

    model = Net(wiring, online=mlp(24, 64, 48, 4), target=mlp(24, 64, 48, 4))
    model.target.load_state_dict(model.online.state_dict())
    return model


@trial((8, 32, 1, 1))
def dcgan_generator():
    def up(inputs, outputs, *geometry):
        layer, norm = nn.ConvTranspose2d(inputs, outputs, 4, *geometry), nn.BatchNorm2d(outputs)
        nn.init.normal_(layer.weight, std=0.02)
        nn.init.normal_(norm.weight, 1, 0.02)
        return nn.Sequential(layer, norm, nn.ReLU(True))

    return nn.Sequential(up(32, 64), up(64, 32, 2, 1), up(32, 16, 2, 1), conv(16, 3), nn.Tanh())


@trial((8, 3, 16, 16))
def spectral_discriminator():
    layers = [conv(3, 32), conv(32, 32, 2), conv(32, 48), conv(48, 48, 2), conv(48, 64)]
    parts = [part for c in layers for part in (nn.utils.spectral_norm(c), nn.LeakyReLU(0.2))]
    return nn.Sequential(*parts, nn.Flatten(), nn.Linear(1024, 1))


@trial((8, 64))
def equalised_mapping():
    def layer():
        def wiring(m, x):
            return F.leaky_relu(F.linear(x, m.weight * (0.01 / 8), m.bias), 0.2) * 2**0.5

        weight, bias = nn.Parameter(torch.randn(64, 64) / 0.01), nn.Parameter(torch.zeros(64))
        return Net(wiring, weight=weight, bias=bias)

    return repeat(6, layer)


@trial((8, 16, 8, 8))
def input_scaled_convolutions():
    def layer():
        inner = conv(16, 16)
        nn.init.normal_(inner.weight)
        return Net(lambda m, x: F.leaky_relu(m.conv(x * (2 / 144) ** 0.5), 0.2), conv=inner)

    return repeat(4, layer)


@trial((16, 48))
def vae():
    def wiring(m, x):
        mean, log_variance = m.encoder(x).chunk(2, 1)
        z = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        return torch.sigmoid(m.decoder(z)), mean, log_variance

    return Net(wiring, encoder=mlp(48, 64, 32), decoder=mlp(16, 64, 48))


@trial((16, 32))
def coupling_flow():
    def coupling():
        def wiring(m, x):
            kept, moved = x.chunk(2, 1)
            shift, log_scale = m.net(kept).chunk(2, 1)
            return torch.cat([moved * log_scale.tanh().exp() + shift, kept], 1)

        net = mlp(16, 64, 64, 32)
        zeroed(net[-1])
        return Net(wiring, net=net)

    return repeat(4, coupling)


@trial((64, 2))
def siren():
    layers = mlp(2, 64, 64, 64, 3, activation=lambda: Net(lambda _, x: torch.sin(30 * x)))
    for index, layer in enumerate(layers[::2]):
        bound = math.sqrt(6 / 64) / 30 if index else 1 / 2
        nn.init.uniform_(layer.weight, -bound, bound)
    return layers


@trial((64, 3))
def fourier_features():
    def wiring(m, x):
        angles = x @ m.frequencies
        return m.net(torch.cat([angles.sin(), angles.cos()], 1))

    frequencies = nn.Parameter(10 * torch.randn(3, 32), requires_grad=False)
    return Net(wiring, frequencies=frequencies, net=mlp(64, 96, 96, 4))


@trial((32, 2))
def physics_informed():
    def wiring(m, x):
        u = m.net(x.requires_grad_())
        return u, torch.autograd.grad(u.sum(), x, create_graph=True)[0]

    return Net(wiring, net=mlp(2, 48, 48, 1, activation=nn.Tanh, init=nn.init.xavier_normal_))


@trial((32, 48))
def functional_weights():
    def wiring(m, x):
        return torch.einsum("bi,io->bo", (x @ m.first + m.shift).relu(), m.second).relu_() @ m.third

    shapes = {"first": (48, 96), "second": (96, 64), "third": (64, 10)}
    weights = {k: nn.Parameter(torch.randn(s) * (2 / s[0]) ** 0.5) for k, s in shapes.items()}
    return Net(wiring, shift=nn.Parameter(torch.zeros(96)), **weights)


@trial([8, 12])
def lstm_language_model():
    def wiring(m, ids):
        states, last = m.lstm(m.embedding(ids))
        return m.head(states), last

    lstm = nn.LSTM(32, 48, 2, batch_first=True, dropout=0.3)
    return Net(wiring, embedding=nn.Embedding(50, 32), lstm=lstm, head=nn.Linear(48, 50))


@trial((12, 8, 16))
def packed_gru():
    def wiring(m, x):
        packed = nn.utils.rnn.pack_padded_sequence(x, torch.arange(12, 4, -1))
        return m.head(m.gru(packed)[1].mean(0))

    return Net(wiring, gru=nn.GRU(16, 32, bidirectional=True), head=mlp(32, 48, 4))


@trial((8, 30, 16))
def unrolled_identity_rnn():
    def wiring(m, x):
        state = x.new_zeros(len(x), 48)
        for step in x.unbind(1):
            state = torch.relu(m.read(step) + m.recur(state))
        return m.head(state)

    model = Net(wiring, read=nn.Linear(16, 48), recur=nn.Linear(48, 48), head=nn.Linear(48, 4))
    nn.init.eye_(model.recur.weight)
    return model


@trial((10, 4, 32), (6, 4, 32))
def torch_transformer():
    return nn.Transformer(32, 4, 2, 2, 96)


@trial((4, 10, 32))
def torch_encoder_layer():
    return nn.TransformerEncoderLayer(32, 4, 64, batch_first=True, norm_first=True)


@trial([4, 12])
def zero_started_gpt():
    def block():
        def wiring(m, x):
            heads = m.qkv(F.rms_norm(x, (48,))).unflatten(-1, (3, 4, 12)).permute(2, 0, 3, 1, 4)
            mixed = F.scaled_dot_product_attention(*heads, is_causal=True)
            x = x + m.mix(mixed.transpose(1, 2).flatten(2))
            return x + m.shrink(F.relu(m.grow(F.rms_norm(x, (48,)))).square())

        ends = {"mix": zeroed(nn.Linear(48, 48)), "shrink": zeroed(nn.Linear(128, 48))}
        return Net(wiring, qkv=nn.Linear(48, 144), grow=nn.Linear(48, 128), **ends)

    return nn.Sequential(nn.Embedding(50, 48), repeat(3, block), zeroed(nn.Linear(48, 50)))


@trial((4, 10, 48), (4, 48))
def adaln_zero():
    def block_wiring(m, x, condition):
        shift, scale, gate = m.steer(F.silu(condition))[:, None].chunk(3, -1)
        return x + gate * m.net(F.layer_norm(x, (48,)) * (1 + scale) + shift)

    def wiring(m, x, condition):
        x, condition = m.stem(x), m.time(condition)
        for block in m.blocks:
            x = block(x, condition)
        return m.end(x)

    def block():
        net = mlp(48, 96, 48, activation=nn.GELU, init=nn.init.xavier_uniform_)
        return Net(block_wiring, steer=zeroed(nn.Linear(48, 144)), net=net)

    ends = {"stem": nn.Linear(48, 48), "end": zeroed(nn.Linear(48, 48))}
    return Net(wiring, time=mlp(48, 48, 48), blocks=repeat(3, block), **ends)


@trial((16, 48))
def rezero():
    def block():
        gain = nn.Parameter(torch.zeros(1))
        return Net(lambda m, x: x + m.alpha * m.net(x), net=mlp(48, 64, 48), alpha=gain)

    return repeat(12, block)


@trial((4, 3, 16, 16))
def resnet_with_zero_last_gain():
    def block():
        first, last = nn.BatchNorm2d(24), zeroed(nn.BatchNorm2d(24))
        return nn.Sequential(
            residual(conv(24, 24), first, nn.ReLU(), conv(24, 24), last), nn.ReLU()
        )

    return nn.Sequential(conv(3, 24), repeat(6, block), pooled_head(24))


@trial((4, 3, 16, 16))
def squeeze_and_excite():
    def block():
        def wiring(m, x):
            x = m.body(x)
            return x * torch.sigmoid(m.gate(x.mean((2, 3))))[..., None, None]

        body = nn.Sequential(conv(32, 32), nn.BatchNorm2d(32), nn.SiLU(True))
        return Net(wiring, body=body, gate=mlp(32, 16, 32, init=nn.init.kaiming_normal_))

    return nn.Sequential(conv(3, 32), repeat(3, block), pooled_head(32))


@trial((2, 3, 128, 128))
def plain_convnet_on_large_images():
    parts = [part for _ in range(4) for part in (conv(16, 16), nn.ReLU())]
    return nn.Sequential(conv(3, 16), nn.ReLU(), *parts, pooled_head(16))


@trial((2, 3, 16, 16))
def unet():
    def wiring(m, x):
        skip = m.down(x)
        return m.out(m.merge(torch.cat([m.up(m.middle(F.max_pool2d(skip, 2))), skip], 1)))

    def double(inputs, outputs):
        return nn.Sequential(conv(inputs, outputs), nn.ReLU(), conv(outputs, outputs), nn.ReLU())

    parts = {"down": double(3, 16), "middle": double(16, 32), "merge": double(32, 16)}
    return Net(wiring, up=nn.ConvTranspose2d(32, 16, 2, 2), out=nn.Conv2d(16, 2, 1), **parts)


@trial((4, 1, 16, 16))
def spatial_transformer():
    def wiring(m, x):
        grid = F.affine_grid(m.locate(x.flatten(1)).view(-1, 2, 3), x.shape, align_corners=False)
        return m.classify(F.grid_sample(x, grid, align_corners=False).flatten(1))

    model = Net(wiring, locate=mlp(256, 32, 6), classify=mlp(256, 64, 10))
    zeroed(model.locate[-1]).bias.data[[0, 4]] = 1
    return model


@trial((4, 3, 16, 16))
def fixed_blur():
    blur = conv(16, 16, groups=16, bias=False).requires_grad_(False)
    nn.init.constant_(blur.weight, 1 / 9)
    return nn.Sequential(conv(3, 16), nn.ReLU(), blur, conv(16, 24), nn.ReLU(), pooled_head(24))


@trial((4, 16, 64))
def wavenet():
    def block(dilation):
        def wiring(m, x):
            value, gate = m.dilated(F.pad(x, (dilation, 0))).chunk(2, 1)
            return x + m.back(value.tanh() * gate.sigmoid())

        dilated = nn.utils.parametrizations.weight_norm(nn.Conv1d(16, 48, 2, dilation=dilation))
        return Net(wiring, dilated=dilated, back=nn.Conv1d(24, 16, 1))

    return nn.Sequential(*(block(2**level) for level in range(5)))


@trial((20, 16))
def graph_convolution():
    def wiring(m, x):
        source, target = torch.arange(60) % 20, torch.arange(60) * 7 % 20
        for layer in m.layers:
            x = F.elu(torch.zeros(20, 32).index_add_(0, target, layer(x)[source]) / 3)
        return x

    return Net(wiring, layers=nn.ModuleList([nn.Linear(16, 32), nn.Linear(32, 32)]))


@trial((4, 2000, 3))
def deep_sets():
    return Net(lambda m, x: m.rho(m.phi(x).sum(1)), phi=mlp(3, 32, 32), rho=mlp(32, 32, 4))


@trial((32, 32))
def routed_experts():
    def wiring(m, x):
        weights, chosen = m.router(x).softmax(1).max(1)
        result = torch.zeros_like(x)
        for index, expert in enumerate(m.experts):
            result[chosen == index] = expert(x[chosen == index])
        return m.head(result * weights[:, None])

    experts = repeat(6, lambda: mlp(32, 48, 32))
    return Net(wiring, router=nn.Linear(32, 6), experts=experts, head=nn.Linear(32, 8))


@trial([16], [16])
def matrix_factorisation():
    def wiring(m, user, item):
        return (m.users(user) * m.items(item)).sum(1) + m.offsets(item)[:, 0]

    tables = {name: nn.Embedding(50, 24, sparse=True) for name in ("users", "items")}
    return Net(wiring, offsets=zeroed(nn.Embedding(50, 1)), **tables)


@trial((16, 48))
def checkpointed():
    def wiring(m, x):
        x = checkpoint(m.first, m.stem(x), use_reentrant=True)
        return checkpoint(m.second, x.relu(), use_reentrant=False)

    return Net(wiring, stem=nn.Linear(48, 48), first=mlp(48, 64, 48), second=mlp(48, 64, 8))


@trial((16, 48))
def linear_probe_under_no_grad():
    def wiring(m, x):
        with torch.no_grad():
            features = m.backbone(x)
        return m.head(features)

    return Net(wiring, backbone=mlp(48, 64, 32), head=nn.Linear(32, 8), spare=nn.Linear(32, 3))


@trial((16, 48))
def half_precision():
    layers = mlp(48, *[64] * 6, 8, init=nn.init.kaiming_uniform_).half()
    return Net(lambda m, x: m.net(x.half()), net=layers)


@trial((16, 48))
def autocast_with_zero_head():
    def wiring(m, x):
        with torch.autocast("cpu", torch.bfloat16):
            return m.net(x)

    layers = mlp(48, 64, 64, 8)
    nn.init.zeros_(layers[-1].weight)
    return Net(wiring, net=layers)


@trial((4, 16, 32))
def fourier_operator():
    def wiring(m, x):
        spectrum = torch.einsum("bix,iox->box", torch.fft.rfft(m.lift(x)), m.modes)
        return m.out(F.gelu(torch.fft.irfft(spectrum) + m.skip(x)))

    modes = nn.Parameter(torch.rand(16, 16, 17, dtype=torch.cfloat) / 256)
    return Net(wiring, modes=modes, **{k: nn.Conv1d(16, 16, 1) for k in ("lift", "skip", "out")})
