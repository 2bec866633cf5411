"""Facts about candle, from candle-nn 0.11: `init.rs`, `var_builder.rs` and the layers."""

from typing import Literal

from initlint.frameworks import words

# Functions that build a layer from a `VarBuilder`, and the role of its weight.
LAYER_FUNCTIONS: dict[str, Literal["dense", "conv", "recurrent", "embedding"]] = {
    **dict.fromkeys(("linear", "linear_no_bias", "linear_b"), "dense"),
    **{
        f"conv{kind}{rank}d{suffix}": "conv"
        for kind in ("", "_transpose")
        for rank in (1, 2)
        for suffix in ("", "_no_bias")
    },
    **dict.fromkeys(("lstm", "gru"), "recurrent"),
    "embedding": "embedding",
}
# Types whose `new` takes the weight itself.
LAYER_TYPES: dict[str, Literal["dense", "conv", "embedding"]] = {
    "Linear": "dense",
    "Embedding": "embedding",
    **dict.fromkeys(("Conv1d", "Conv2d", "ConvTranspose1d", "ConvTranspose2d"), "conv"),
}
BUILDER_TYPES = ("VarBuilder", "VarBuilderArgs")
# Constants of `candle_nn::init`, as keys of `theory.schemes.SCHEMES`.
SCHEME_CONSTANTS = {
    "DEFAULT_KAIMING_NORMAL": "kaiming_normal",
    "DEFAULT_KAIMING_UNIFORM": "kaiming_uniform",
}
# Methods that hand back what they are called on.
SAME_VALUE = words(
    """unwrap expect clone into to_owned as_ref borrow map_err context with_context ok as_tensor
    pp push_prefix set_prefix root to_dtype set_dtype set_device to_device contiguous detach iter
    iter_mut into_iter collect"""
)
