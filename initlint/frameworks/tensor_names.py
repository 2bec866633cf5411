"""What the names in checkpoints usually mean. Names are evidence; structure has the last word."""

from initlint.frameworks import words

# Files and keys, as regular expressions.
TRAINING_FILES = r"^(optim|scheduler|scaler|rng_state|random_states|training_args|trainer_state)"
VARIANTS = r"[._-](b?fp?\d+|non_ema|ema|weights|quantized|u?int8|[iI]?[qQ]\d\w*|B?F\d+)$"
TRAINING_STATE = (
    r"optim|(^|_)opt($|_|\d|[gd]$)|sched|scaler|rng|random_state|callbacks|^loops$|hyper_param"
    r"|^hparams$|^param_groups$|^args$|^config$|^cfg$|history|metrics|replay"
)
FLAT_OPTIMISER = r"(optimi[sz]er\w*|opt_state)[./]"
AVERAGES = r"(^|_)(ema|swa|avg|average|averaged|shadow)($|_)"

# The dtypes, and the leaves of other integer tensors, that hold quantised weights.
PACKED_DTYPES = ("I8", "I4", "U4", "F4", "F6")
PACKED_LEAVES = ("weight", "kernel", "qzeros", "blocks", "codes", "quantized")
# Where an FP8 weight's scale is kept. Each multiplies the stored value, `_inv` included.
FP8_SCALES = ("{name}_scale_inv", "{name}_scale", "{module}scale_weight", "{module}scale")
FP8_BLOCK = 128

# The last part of a tensor's name.
# These name a part of a standard layer; any other is a parameter of the author's.
LAYER_LEAF = (
    r"weight(_v|_g|_orig|_bar)?|original\d?|kernel|w|bias|b|gamma|beta|scale|g|embeddings?"
    r"|running_\w+|moving_\w+"
)
WEIGHT_LEAF = (
    r"w_?\d+|w_?[a-z]{1,2}\d*|w_\w+|.*(weights?|kernel|proj|projection)(_[ih][ihr].*|_?\d+)?"
)
# The direction of a weight- or spectral-normalised layer, whose scale is divided out.
NORMALISED_LEAVES = words("weight_v weight_orig original original1 weight_bar")
WEIGHT_LEAVES = words("weight kernel w") | NORMALISED_LEAVES
MAGNITUDE_LEAVES = words("weight_g original0")
GAIN_LEAVES = words("weight gamma scale g gain")
BIAS_LEAF = r"b_?\d*|beta|offset|.*bias(es)?(_.*|\d+)?"
VARIANCE_LEAVES = words("running_var moving_variance moving_var var variance _variance")
RECURRENT_LEAF = r"weight_[ih][ihr].*|recurrent_kernel"

# Words anywhere in a layer's own name.
NORMS = words("norm layernorm rmsnorm batchnorm groupnorm normalization bn ln gn lnf")
EMBEDDINGS = words("embed embeds embedding embeddings emb embs embd wte shared codebook lut table")
# Tables that are added to the signal or to attention, and may start at zero.
POSITIONS = words(
    "pos position positions positional wpe pe rel relative type segment cls class register "
    "temporal spatial tile level modality"
)
LEARNED_POSITIONS = words("pos position positions positional wpe")
TABLE_NOUNS = EMBEDDINGS | words("bias tokens token")
TOKENS = words("token tokens latents queries prompt")
MASKS = words("mask masked causal tril triu")
# Fixed filters and running state that are stored like weights.
FIXED = words(
    "blur filter filt mel window basis dft stft fourier sobel gaussian resample queue grid "
    "anchor anchors mean std running sigma rho logvar"
)
EXTREMES = words("min max best")
LINEAR = words(
    "fc linear lin dense proj projection mlp ffn ff attn attention query key value head "
    "classifier conv hidden layer out output"
)
HEADS = words(
    "head heads classifier cls logits logit score scores readout outputs final pred predictor "
    "prediction predictions regressor"
)
# These name a head only at the top of a network.
OUTPUTS = words("out output last")
TOP_LEVEL_HEADS = OUTPUTS | words("decoder decode")
POOLERS = words("pooler")
BRANCH_ENDS = words("out output o wo down final last")
PLAIN_PROJECTIONS = words("proj c c_proj cproj projection")
ENCODERS = words("encoder encode enc")
BRANCHES = words("block blocks res residual resblock mlp ff ffn attn attention branch mid middle")
MODULATIONS = words("ada adaln modulation mod modulate film")
GATES = words("gate gates gating")
ZERO_BY_DESIGN = words("zero controlnet control")
FUSED_ATTENTION = words("qkv wqkv in_proj_weight c_attn query_key_value qkv_proj to_qkv attn_qkv")
FUSED = FUSED_ATTENTION | words("kv gate_up_proj")
ATTENTION = words("attention attn mha query key value")
QUERIES = words("q query wq")
EXPERTS = words("expert experts exps moe")
COPIES = words("ema target targ teacher shadow momentum shared tied ref reference old frozen")
BLOCKS = words("layer block h stage expert attn attention ff ffn")
# GPT-2's Conv1D, which stores (in, out).
CONV1D = words("c_attn q_attn c_fc c_proj")

# The part of a name that starts an adapter's parameter, for PEFT's methods and kohya's.
ADAPTER_PART = (
    r"(ada|rand|vb|de|gra)?lora($|[._]?[AaBbE]$|_(?!unet|te\d?_|transformer))"
    r"|(hada|lokr|b?oft|ia3|vera|fourierft|hra|bone|miss|poly|shira|c3a|road|waveft)_"
)

# These multiply the layer's output, and so start at one.
SCALING_ADAPTERS = words("ia")

# Families whose norms multiply by the stored gain, not by one plus it, by `model_type`.
PLAIN_GAIN_MODELS = words("llama mistral mixtral qwen2 qwen3 phi3 t5 mt5 olmo2 granite mamba")

# For matching two checkpoints: parts that wrappers add, and leaves that mean the same.
WRAPPER_PARTS = words("module _orig_mod _checkpoint_wrapped_module _fsdp_wrapped_module params")
SAME_LEAVES = {
    **dict.fromkeys(("kernel", "gamma", "scale", "embedding", "embeddings"), "weight"),
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}

# Why integer and boolean tensors are passed over.
NOT_FLOATING = "not floating point"
