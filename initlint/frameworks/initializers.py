"""Each framework's initialisers: what they draw, and their arguments in order.

Checked against torch 2.13 `nn/init.py`, keras 3 `initializers/` and jax `nn/initializers.py`.
"""

from typing import NamedTuple


class Parameter(NamedTuple):
    keyword: str
    # The name that the rules know it by.
    meaning: str
    default: float | str | None = None


class Initializer(NamedTuple):
    # A key of `theory.schemes.SCHEMES`, or another kind of draw.
    function: str
    parameters: tuple[Parameter, ...] = ()


MEAN, SEED = Parameter("mean", "mean", 0), Parameter("seed", "seed")
GAIN = Parameter("gain", "gain", 1)
KAIMING = (
    Parameter("a", "slope", 0),
    Parameter("mode", "mode", "fan_in"),
    Parameter("nonlinearity", "nonlinearity", "leaky_relu"),
)
CONSTANTS = {"zeros": Initializer("zeros"), "ones": Initializer("ones")}
OTHER = Initializer("other")

# Keys are spelt as `operations.plain_name` spells them. The tensor comes before these arguments.
TORCH = {
    **CONSTANTS,
    "constant": Initializer("constant", (Parameter("val", "value"),)),
    "uniform": Initializer("uniform", (Parameter("a", "low", 0), Parameter("b", "high", 1))),
    "normal": Initializer("normal", (MEAN, Parameter("std", "std", 1))),
    "truncnormal": Initializer(
        "trunc_normal",
        (MEAN, Parameter("std", "std", 1), Parameter("a", "low", -2), Parameter("b", "high", 2)),
    ),
    "xavieruniform": Initializer("xavier_uniform", (GAIN,)),
    "xaviernormal": Initializer("xavier_normal", (GAIN,)),
    "kaiminguniform": Initializer("kaiming_uniform", KAIMING),
    "kaimingnormal": Initializer("kaiming_normal", KAIMING),
    "orthogonal": Initializer("other", (GAIN,)),
    **dict.fromkeys(("eye", "dirac", "sparse"), OTHER),
}

# What timm and transformers add.
TORCH_EXTENSIONS = {
    "lecunnormal": Initializer("lecun_normal"),
    "truncnormaltf": Initializer("normal", (MEAN, Parameter("std", "std", 1))),
    "variancescaling": Initializer(
        "variance_scaling",
        (
            Parameter("scale", "scale", 1),
            Parameter("mode", "mode", "fan_in"),
            Parameter("distribution", "distribution", "normal"),
        ),
    ),
}

TENSOR_METHODS = {
    "zero": Initializer("zeros"),
    "fill": Initializer("constant", (Parameter("value", "value"),)),
    "normal": TORCH["normal"],
    "uniform": Initializer("uniform", (Parameter("from", "low", 0), Parameter("to", "high", 1))),
}

NUMPY_RANDOM = {
    "normal": Initializer("normal", (Parameter("loc", "mean", 0), Parameter("scale", "std", 1))),
    "uniform": Initializer("uniform", (Parameter("low", "low", 0), Parameter("high", "high", 1))),
}


def _schemes(parameters: tuple[Parameter, ...]) -> dict[str, Initializer]:
    families = {"glorot": "xavier", "xavier": "xavier", "he": "kaiming", "kaiming": "kaiming"}
    return {
        alias + shape: Initializer(f"{family}_{shape}", parameters)
        for alias, family in (families | {"lecun": "lecun"}).items()
        for shape in ("normal", "uniform")
    }


KERAS_NORMAL = Initializer("normal", (MEAN, Parameter("stddev", "std", 0.05), SEED))
KERAS_UNIFORM = Initializer(
    "uniform", (Parameter("minval", "low", -0.05), Parameter("maxval", "high", 0.05), SEED)
)
KERAS = {
    **CONSTANTS,
    **_schemes((SEED,)),
    "zero": CONSTANTS["zeros"],
    "one": CONSTANTS["ones"],
    "constant": Initializer("constant", (Parameter("value", "value", 0),)),
    **dict.fromkeys(("normal", "randomnormal", "truncatednormal"), KERAS_NORMAL),
    **dict.fromkeys(("uniform", "randomuniform"), KERAS_UNIFORM),
    "variancescaling": Initializer(
        "variance_scaling", (*TORCH_EXTENSIONS["variancescaling"].parameters, SEED)
    ),
    "orthogonal": Initializer("other", (GAIN, SEED)),
    "identity": OTHER,
}

# The shape comes before these arguments, and in JAX a key before that.
KERAS_RANDOM = {
    **dict.fromkeys(
        ("normal", "truncatednormal"), Initializer("normal", (MEAN, Parameter("stddev", "std", 1)))
    ),
    "uniform": Initializer(
        "uniform", (Parameter("minval", "low", 0), Parameter("maxval", "high", 1))
    ),
}
JAX_RANDOM = {
    "normal": Initializer("normal", (Parameter("", "mean", 0), Parameter("", "std", 1))),
    "uniform": Initializer(
        "uniform", (Parameter("dtype", "dtype"), *KERAS_RANDOM["uniform"].parameters)
    ),
}

JAX_NORMAL = Initializer("normal", (Parameter("stddev", "std", 0.01), Parameter("dtype", "dtype")))
JAX = {
    **CONSTANTS,
    **_schemes((Parameter("in_axis", "axis"), Parameter("batch_axis", "batch"))),
    "zerosinit": CONSTANTS["zeros"],
    "onesinit": CONSTANTS["ones"],
    "constant": Initializer("constant", (Parameter("value", "value"),)),
    "normal": JAX_NORMAL,
    "truncatednormal": JAX_NORMAL,
    # Draws from [0, scale).
    "uniform": Initializer("uniform", (Parameter("scale", "high", 0.01),)),
    "variancescaling": TORCH_EXTENSIONS["variancescaling"],
    **dict.fromkeys(("orthogonal", "deltaorthogonal"), OTHER),
}
