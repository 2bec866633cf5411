"""Thresholds for running a model and judging its signal.

A stack's "ratio" is the signal at its end over that at its start. The figures for plain stacks are
for width 256; `benchmarks/probe_trial.py` prints the range over healthy architectures.
"""

# Inputs

# Batch norm maps two rows to ±1 whatever they hold, so smaller batches are repeated to this size.
MIN_NORMALISED_ROWS = 4
# Random token ids stay below this, or below the size of the table that they index.
MAX_TOKEN_ID = 100
# Additive masks block with values at or below this.
MASK_VALUE = -1e4

# Measuring

# F32 holds the square of a norm in this range. Others are worked out again in F64.
F32_SAFE_NORMS = (1e-15, 1e15)
# A unit is dead when its input never rises above this, where its slope is under 1%...
DEAD_BELOW = {"relu": 0.0, "gelu": -3.1, "silu": -6.3, "mish": -6.3, "elu": -4.6, "selu": -5.2}
# ...and saturated when its input's magnitude never falls below this.
SATURATED_ABOVE = {"tanh": 3.0, "sigmoid": 6.0}

# The trial step

# No weight is drawn this small, so one that is stands for zero.
ZERO_PEAK = 1e-7
# LayerScale starts at 1e-4 or less in deep models, and one step outgrows that.
LAYER_SCALE_PEAK = 2e-4
# Over √fan_in, about Adam's first step: 1e-3 at a fan-in of 400.
TRIAL_STEP = 0.02
# Each step wakes one zero of a chain. A zero head on adaLN-zero blocks is a chain of two.
MAX_TRIAL_STEPS = 8

# Signal

# Ten ReLU layers at PyTorch's default keep 2e-4 and still train with Adam. Thirty with Xavier keep
# 1e-5 and do not.
VANISHED = 5e-5
# Below this, plain SGD stalls though Adam copes.
FADED = 2e-3
# Shorter stacks that fade have a small layer in them by choice.
MIN_FADING_LAYERS = 5
# Far beyond any healthy stack, and near where float16 ends.
EXPLODED = 1e4
# Ten unnormalised residual blocks with Kaiming grow 240×, and SGD diverges on them.
FRESH_GROWTH = 100.0
# One step is the cause when it makes up this share of a stack's change, on a log scale.
ABRUPT_SHARE = 0.5
# A stack's trouble starts at the first step that is this share of its median one.
NOTABLE_SHARE = 0.6
# A hidden layer that passes on less than this share starves the next. Std 0.001, the smallest in
# use, passes 0.004 at a fan-in of 16.
FAINT = 1e-3
# A few F32 roundings: an output that varies less than this share of its size is constant.
ROUNDING = 3e-7
# Fewer units than this are all dead by chance in one layer of some large models...
MIN_DEAD_UNITS = 16
# ...but not when something has pushed them this many times their input's size below zero.
DEAD_MARGIN = 3.0

# Structure

# A residual branch has at most this many layers: an inverted bottleneck with a gate has five.
MAX_BRANCH_LAYERS = 5
# A frozen kernel over this few channels, with this few different values, is a fixed filter.
MAX_FILTER_CHANNELS, MAX_FILTER_VALUES = 4, 64
# A constant this near 1 rescales nothing.
RESCALING = 1.1
# Fewer values cannot tell Xavier from Kaiming or from PyTorch's default.
MIN_SCHEME_VALUES = 64
# A rival scheme gets the benefit of this many times the usual doubt.
RIVAL_DOUBT = 1.5
