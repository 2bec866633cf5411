"""What an operation does to a signal, under the one spelling that all frameworks share.

`MaxPool2d`, `max_pool2d` and `MaxPool2D` are all `maxpool`.
"""

import re
from functools import cache


@cache
def plain_name(name: str) -> str:
    return re.sub(r"[123]d$", "", name.lower().replace("_", ""))


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each spelling with its name in `theory.activations`, or its own where no scheme is preferred.
ACTIVATIONS = {
    **{
        name: name
        for name in _names(
            """relu gelu silu mish tanh sigmoid selu elu celu prelu rrelu softplus softsign
            hardtanh hardswish hardsigmoid logsigmoid glu sin cos"""
        )
    },
    **dict.fromkeys(_names("leakyrelu lrelu"), "leaky_relu"),
    **dict.fromkeys(
        _names("newgelu quickgelu fastgelu gelunew gelufast geluerf gelupytorchtanh gelutanh"),
        "gelu",
    ),
    "relu6": "relu",
    "swish": "silu",
    "expit": "sigmoid",
}

NORMS = _names(
    """batchnorm layernorm groupnorm instancenorm rmsnorm syncbatchnorm lazybatchnorm normalize
    batchnormalization layernormalization groupnormalization rmsnormalization unitnormalization
    instancenormalization l2normalize localresponsenorm frozenbatchnorm cosinesimilarity"""
)

# The same values in the same memory.
ALIASES = _names("data detach contiguous requiresgrad numpy value astensor asarray fromnumpy")
VIEWS = _names(
    """view viewas reshape reshapeas flatten ravel unflatten squeeze unsqueeze expand expandas
    expanddims permute movedim broadcastto rearrange"""
)
TRANSPOSES = _names("t mt transpose swapaxes")
PARTS = _names("narrow select diagonal")
SPLITS = _names("chunk split unbind tensorsplit")
# The same values, in new memory whenever the dtype or the device differs.
CASTS = _names("to todtype float double half bfloat16 type typeas astype cast cuda cpu")
COPIES = _names("clone copy deepcopy repeat tile repeatinterleave array tensor converttotensor")
LOOKUPS = _names("embedding embeddinglookup indexselect take gather")
PRODUCTS = _names("matmul broadcastmatmul mm bmm mv dot")
CONCATENATIONS = _names("cat concat concatenate stack hstack vstack")

# These hand a signal on at about the scale at which it came.
PASSES = (
    ALIASES
    | VIEWS
    | TRANSPOSES
    | PARTS
    | SPLITS
    | CASTS
    | COPIES
    | _names(
        """identity dropout alphadropout spatialdropout gaussiandropout gaussiannoise droppath
        stochasticdepth maxpool avgpool maxpooling averagepooling adaptiveavgpool adaptivemaxpool
        globalaveragepooling globalmaxpooling globalavgpool globalmaxpool pad zeropad zeropadding
        reflectionpad replicationpad constantpad cropping upsample upsampling interpolate resize
        upsamplingnearest upsamplingbilinear pixelshuffle pixelunshuffle roll flip mean
        maskedfill item tolist stopgradient inputlayer"""
    )
)

ARITHMETIC = {
    **dict.fromkeys(_names("add broadcastadd"), "+"),
    **dict.fromkeys(_names("sub subtract broadcastsub"), "-"),
    **dict.fromkeys(_names("mul multiply broadcastmul"), "*"),
    **dict.fromkeys(_names("div divide truedivide broadcastdiv"), "/"),
    **dict.fromkeys(_names("pow power"), "**"),
}

# Facts about a tensor that are not its values.
METADATA = _names("shape size dim ndim ndimension numel nelement dtype device iscuda ismeta grad")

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

# Checks that two values are equal or close.
COMPARISONS = _names(
    """allclose isclose equal arrayequal assertclose assertallclose assertequal assertalmostequal
    assertarrayequal assertarrayalmostequal assertlistequal assertequals"""
)
