"""What an operation does to a signal, under the one spelling that all frameworks share.

`MaxPool2d`, `max_pool2d` and `MaxPool2D` are all `maxpool`.
"""

import re
from functools import cache

from initlint.frameworks import words


@cache
def plain_name(name: str) -> str:
    return re.sub(r"[123]d$", "", name.lower().replace("_", ""))


# Each spelling with its name in `theory.activations`, or its own where no scheme is preferred.
ACTIVATIONS = {
    **{
        name: name
        for name in words(
            """relu gelu silu mish tanh sigmoid selu elu celu prelu rrelu softplus softsign
            hardtanh hardswish hardsigmoid logsigmoid glu sin cos"""
        )
    },
    **dict.fromkeys(words("leakyrelu lrelu"), "leaky_relu"),
    **dict.fromkeys(
        words("newgelu quickgelu fastgelu gelunew gelufast geluerf gelupytorchtanh gelutanh"),
        "gelu",
    ),
    "relu6": "relu",
    "swish": "silu",
    "expit": "sigmoid",
}

NORMS = words(
    """batchnorm layernorm groupnorm instancenorm rmsnorm syncbatchnorm lazybatchnorm normalize
    batchnormalization layernormalization groupnormalization rmsnormalization unitnormalization
    instancenormalization l2normalize localresponsenorm frozenbatchnorm cosinesimilarity"""
)

# The same values in the same memory.
ALIASES = words("data detach contiguous requiresgrad numpy value astensor asarray fromnumpy")
VIEWS = words(
    """view viewas reshape reshapeas flatten ravel unflatten squeeze unsqueeze expand expandas
    expanddims permute movedim broadcastto rearrange"""
)
TRANSPOSES = words("t mt transpose swapaxes")
PARTS = words("narrow select diagonal")
SPLITS = words("chunk split unbind tensorsplit")
# The same values, in new memory whenever the dtype or the device differs.
CASTS = words("to todtype float double half bfloat16 type typeas astype cast cuda cpu")
COPIES = words("clone copy deepcopy repeat tile repeatinterleave array tensor converttotensor")
LOOKUPS = words("embedding embeddinglookup indexselect take gather")
ONE_HOTS = words("onehot tocategorical")
PRODUCTS = words("matmul broadcastmatmul mm bmm mv dot")
CONCATENATIONS = words("cat concat concatenate stack hstack vstack")

# These hand a signal on at about the scale at which it came.
PASSES = (
    ALIASES
    | VIEWS
    | TRANSPOSES
    | PARTS
    | SPLITS
    | CASTS
    | COPIES
    | words(
        """identity dropout alphadropout spatialdropout gaussiandropout gaussiannoise droppath
        stochasticdepth maxpool avgpool maxpooling averagepooling adaptiveavgpool adaptivemaxpool
        globalaveragepooling globalmaxpooling globalavgpool globalmaxpool pad zeropad zeropadding
        reflectionpad replicationpad constantpad cropping upsample upsampling interpolate resize
        upsamplingnearest upsamplingbilinear pixelshuffle pixelunshuffle roll flip mean
        maskedfill item tolist stopgradient inputlayer"""
    )
)

ARITHMETIC = {
    **dict.fromkeys(words("add broadcastadd"), "+"),
    **dict.fromkeys(words("sub subtract broadcastsub"), "-"),
    **dict.fromkeys(words("mul multiply broadcastmul"), "*"),
    **dict.fromkeys(words("div divide truedivide broadcastdiv"), "/"),
    **dict.fromkeys(words("pow power"), "**"),
}

# Facts about a tensor that are not its values.
METADATA = words("shape size dim ndim ndimension numel nelement dtype device iscuda ismeta grad")

# Functions that make a tensor from a shape, with what they fill it with.
ALLOCATORS = {
    "empty": "empty",
    "emptystrided": "empty",
    "zeros": "zeros",
    "ones": "ones",
    "full": "full",
    "randn": "randn",
    "standardnormal": "randn",
    "rand": "rand",
    "random": "rand",
    "randomsample": "rand",
}


@cache
def is_comparison(spelling: str) -> bool:
    """Whether it checks that two values are equal or close."""
    pattern = r"allclose|isclose|(array)?equal|assert(?!not)\w*(close|equal|expected|near)\w*"
    return re.fullmatch(pattern, plain_name(spelling)) is not None
