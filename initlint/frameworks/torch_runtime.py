"""What PyTorch's functions do to a signal, by the name that a running model calls them by.

Names carry no underscores at either end, so `add`, `add_` and `__add__` are one entry.
"""

from initlint.frameworks import words

# Functions that take their weight second, under the keyword `weight`.
CONVOLUTIONS = words("conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d")
LOOKUPS = words("embedding embedding_bag")
LAYERS = CONVOLUTIONS | LOOKUPS | words("linear")
# Products that take a weight anywhere among their arguments.
PRODUCTS = words(
    "matmul rmatmul linalg_matmul mm bmm mv addmm baddbmm addmv einsum tensordot bilinear dot "
    "inner grouped_mm"
)
# Several layers in one call.
ATTENTION = "multi_head_attention_forward"
RECURRENT = words("lstm gru rnn_tanh rnn_relu lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell")
INDEXING = words("getitem index_select")

NORMS = words("batch_norm layer_norm group_norm instance_norm rms_norm normalize")
# What a norm that is written out by hand divides by.
SPREADS = words("rsqrt var var_mean std std_mean norm linalg_norm linalg_vector_norm")
SUMS = words("add radd iadd sub rsub isub addcmul")
SCALINGS = words("mul rmul imul multiply")
DIVISIONS = words("div truediv itruediv true_divide")
POWERS = words("pow square")
AVERAGES = words(
    "mean avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d "
    "adaptive_avg_pool3d"
)

# These hand on their first argument's values, at most rearranged, thinned out or cast.
CASTS = words("to type type_as float double half bfloat16 cpu cuda contiguous clone")
REARRANGEMENTS = CASTS | words(
    "view view_as reshape reshape_as flatten unflatten squeeze unsqueeze permute transpose t T mT "
    "movedim swapaxes expand expand_as repeat getitem chunk split split_with_sizes tensor_split "
    "unbind narrow select detach data requires_grad pad pixel_shuffle pixel_unshuffle dropout "
    "dropout1d dropout2d dropout3d alpha_dropout max_pool1d max_pool2d max_pool3d"
)
# These take only a shape, a dtype or a device from their argument.
BLANKS = words(
    "zeros_like ones_like empty_like full_like rand_like randn_like randint_like new new_zeros "
    "new_ones new_empty new_full new_tensor"
)

# Each function's key in `theory.activations.ACTIVATIONS`, or its title if it has none there.
ACTIVATIONS = {
    **{name: name for name in words("relu leaky_relu gelu silu mish tanh sigmoid selu elu")},
    "relu6": "relu",
    "special_expit": "sigmoid",
    "celu": "CELU",
    "erf": "erf",
    "glu": "GLU",
    "hardsigmoid": "Hardsigmoid",
    "hardswish": "Hardswish",
    "hardtanh": "Hardtanh",
    "log_sigmoid": "LogSigmoid",
    "log_softmax": "softmax",
    "prelu": "PReLU",
    "rrelu": "RReLU",
    "sin": "sin",
    "softmax": "softmax",
    "softplus": "Softplus",
    "softsign": "Softsign",
}
# These are a ReLU when their lower bound, under one of these keywords, is zero.
CLAMPS = words("clamp clip clamp_min hardtanh")
LOWER_BOUNDS = ("min", "min_val")
# Activations that are written out as x times curves of x.
SELF_GATED = {
    words("sigmoid"): "silu",
    words("tanh"): "gelu",
    words("erf"): "gelu",
    words("tanh Softplus"): "mish",
}

# Words in the names of inputs that describe the batch, and so are not varied.
STRUCTURE_INPUTS = words(
    "mask masks len lens length lengths position positions index indices offsets ptr size sizes "
    "shape shapes grid seqlens"
)
# Parts that wrappers add to a parameter's name.
WRAPPERS = words("_orig_mod _checkpoint_wrapped_module")
