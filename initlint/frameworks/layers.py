"""The layers that hold weights: their roles, and their constructors' arguments in order."""

from typing import Literal, NamedTuple

from initlint.frameworks import words


class Layer(NamedTuple):
    role: Literal["dense", "conv", "recurrent", "embedding"]
    # The arguments in order; the first one or two are sizes.
    arguments: tuple[str, ...]
    # The kernel's axes.
    rank: int = 0
    # Stores its weight as (in, out, ...) in a framework that otherwise stores (out, in, ...).
    transposed: bool = False
    # The keyword for the main weight's initialiser.
    initializer: str = ""


CONV = ("in_channels", "out_channels", "kernel_size", "stride", "padding")
TORCH = {
    "Linear": Layer("dense", ("in_features", "out_features", "bias")),
    "Embedding": Layer("embedding", ("num_embeddings", "embedding_dim", "padding_idx")),
    "EmbeddingBag": Layer("embedding", ("num_embeddings", "embedding_dim")),
    **{
        f"Conv{rank}d": Layer("conv", (*CONV, "dilation", "groups", "bias"), rank)
        for rank in (1, 2, 3)
    },
    **{
        f"ConvTranspose{rank}d": Layer(
            "conv", (*CONV, "output_padding", "groups", "bias"), rank, transposed=True
        )
        for rank in (1, 2, 3)
    },
}
# Each with the number of gates that its weights stack.
TORCH_RECURRENT = {"RNN": 1, "GRU": 3, "LSTM": 4, "RNNCell": 1, "GRUCell": 3, "LSTMCell": 4}

# Base classes in `torch.nn` that `isinstance` may ask for, by a pattern over their subclasses.
TORCH_BASES = {
    "_ConvNd": r"(Lazy)?Conv(Transpose)?\dd",
    "_BatchNorm": r"(Sync)?BatchNorm(\dd)?",
    "_InstanceNorm": r"InstanceNorm\dd",
    "RNNBase": r"RNN|GRU|LSTM",
    "RNNCellBase": r"(RNN|GRU|LSTM)Cell",
}

# Subclasses of `torch.nn.Module` in other libraries that initialise nothing.
PLAIN_TORCH_MODULES = frozenset(
    {"LightningModule", "ModelMixin", "GradientCheckpointingLayer", "MessagePassing", "Function"}
)

# Calls that hand back the model that they are given, with its weights as they were.
WRAPPERS = words(
    """DataParallel DistributedDataParallel compile script trace jit vmap remat checkpoint_wrapper
    convert_sync_batchnorm TimeDistributed Bidirectional function"""
)

KERNEL = "kernel_initializer"
KERAS_CONV = ("filters", "kernel_size", "strides", "padding")
KERAS = {
    "Dense": Layer("dense", ("units", "activation", "use_bias", KERNEL), initializer=KERNEL),
    "Embedding": Layer(
        "embedding",
        ("input_dim", "output_dim", "embeddings_initializer"),
        initializer="embeddings_initializer",
    ),
    **{
        f"{prefix}{rank}D{suffix}": Layer("conv", KERAS_CONV, rank, initializer=KERNEL)
        for prefix in ("Conv", "Convolution")
        for rank in (1, 2, 3)
        for suffix in ("", "Transpose")
    },
    **{
        name: Layer("recurrent", ("units",), initializer=KERNEL)
        for name in ("SimpleRNN", "GRU", "LSTM")
    },
}

FLAX_CONV = Layer("conv", ("features", "kernel_size"), 2, initializer="kernel_init")
LINEN = {
    "Dense": Layer("dense", ("features", "use_bias"), initializer="kernel_init"),
    "DenseGeneral": Layer("dense", ("features",), initializer="kernel_init"),
    "Embed": Layer("embedding", ("num_embeddings", "features"), initializer="embedding_init"),
    "Conv": FLAX_CONV,
    "ConvTranspose": FLAX_CONV,
}
NNX_CONV = FLAX_CONV._replace(arguments=("in_features", "out_features", "kernel_size"))
NNX = {
    "Linear": Layer("dense", ("in_features", "out_features"), initializer="kernel_init"),
    "Embed": LINEN["Embed"],
    "Conv": NNX_CONV,
    "ConvTranspose": NNX_CONV,
}
