"""Thresholds for judging tensors.

"Ratio" is std · √fan_in: 1 for LeCun, 1.41 for Kaiming. Healthy ranges are those of published
models and of freshly built ones; `docs/statistics.md` has the method.
"""

# Measuring

# F32 sums are exact enough while fourth powers stay in range...
F32_SAFE_MAGNITUDES = (1e-7, 1e3)
# ...and the mean does not swamp the spread. Other chunks are summed in F64.
F32_SAFE_OFFSET = 2.0
# A mean below this share of the RMS changes the kurtosis by less than its own noise.
NEGLIGIBLE_MEAN = 0.01
# Longer dot products in F32 lose more than pairwise sums do.
F32_SAFE_ROW = 2**14
# Rank and histograms use this many rows and columns, spread over the tensor.
SAMPLE_SHAPE = (128, 256)
HISTOGRAM_BINS = 32
# A histogram stops this many stds from the mean, so that outliers do not flatten it.
HISTOGRAM_STDS = 4.5

# Statistical tests

# `--expect` wrongly rejects at most this share of correct files.
EXPECT_FALSE_REJECTION = 1e-4
# The chance, for each test, of leaving the true scheme out of `schemes`.
FIT_FALSE_REJECTION = 1e-3
# Generators that start from 24 random bits draw nothing much beyond this many stds.
GENERATOR_REACH = 5.0
# A gain typed as 1.41 stands for √2.
TYPED_PRECISION = 0.004
MOST_SCHEMES = 4
# Fewer values fit almost any distribution.
MIN_FIT_VALUES = 16
# With this many values, a std is known to a few per cent, and a match with a formula counts.
MIN_TELLING_VALUES = 2048
# Cuts, in stds, that `trunc_normal` is recognised at.
USUAL_CUTS = (2.0, 3.0, 1.0)
# Row energies may vary this many standard errors more than independent draws would.
DISPERSION_ERRORS = 6.0
# Orthogonal rows vary by rounding alone: far less than this share of independent draws' variation.
ORTHOGONAL_DISPERSION = 0.02

# Roles

# An unnamed, bias-free matrix this near std 1 is an embedding at PyTorch's default.
UNIT_STD_TOLERANCE = 0.2
# Masks and identities have a variance this near the most that their mean allows.
BINARY_TOLERANCE = 1e-4
# Sines and cosines peak this near 1, and their mean square is this near one half.
SINUSOID_PEAK_TOLERANCE, SINUSOID_POWER_TOLERANCE = 1e-3, 0.03
# Both axes of a stacked expert are at least this long, and few kernels are.
MIN_STACKED_WIDTH = 32
# A low-rank factor's inner width is at most this share of its outer one.
MAX_FACTOR_SHARE = 0.25
# Beyond these, thin siblings are more likely the layers of a wide network.
MAX_FACTOR_RANK = 128
MAX_FACTOR_SIBLINGS = 16
# More unnamed layers of one shape than a mean and a variance head are blocks, not heads.
MOST_LIKE_HEADS = 2
# A constant bias this large sets a gate. Those that only keep ReLU alive are 0.1 at most.
MIN_GATE_BIAS = 1.0
# An unnamed vector in this range, and of one sign, is taken for a norm's gain.
GAIN_LIKE_MEANS = (0.5, 2.0)
# A table with a padding row or two is still a plain draw.
MAX_PADDING_ROWS = 2

# Stage

# The share of norms, or else of matrices, that must have moved for a file to be trained...
TRAINED_SHARE = 0.7
# ...and of matrices that must look as drawn for it to be fresh, since faults also look moved.
FRESH_SHARE = 0.5
# A fresh file may have this share of odd norms, such as faulty or loaded ones.
ODD_NORMS_SHARE = 0.1
# In coarser types than this, many optimiser steps leave a gain at exactly 1.
FINE_EPSILON = 1e-6
# Smaller matrices say too little about their distribution to vote.
MIN_STAGE_VALUES = 256
# Halfway from a uniform (1.8) to a normal cut at two stds (2.36).
UNIFORM_LIKE_KURTOSIS = 2.1
# A uniform layer proves that it never moved only if training would have pushed this many values
# past its bound.
MIN_EXPECTED_ESCAPES = 10
# With no bias or bound to show it, a layer is untrained only when this share of others has moved.
WELL_TRAINED_SHARE = 0.9

# Collapse and scale

# The smallest healthy ratio is that of a policy head, 0.01.
COLLAPSED_RATIO = 1e-6
# A spread this small beside the mean is rounding error.
COLLAPSED_SPREAD = 1e-4
# Above Kaiming divided by 100 (0.014), and below SIREN's hidden layers (0.047).
MIN_FRESH_RATIO = 0.018
# A round std this large was typed on purpose, whatever the fans: 0.001 is usual in detectors.
MIN_CHOSEN_STD = 9.5e-4
# A fresh layer in this range suits its fans, whatever its peers do.
SENSIBLE_RATIOS = (0.2, 2.0)
# The first digits of the stds that people type, as in 0.01, 0.02, 0.05 and 0.006.
ROUND_DIGITS = (1, 2, 5, 6, 10)
# Four times Kaiming, and Xavier with the largest gain in use (4, for sigmoid).
MAX_FRESH_RATIO = 5.7
# Fixed stds up to Keras's 0.05 are conventions, however wide the layer...
MAX_CONVENTIONAL_STD = 0.06
# ...and so is Inception's 0.1, on a convolution whose norm undoes its scale.
MAX_STD_BEFORE_NORM = 0.12
# Sampling error, on top of the largest std that any scheme gives.
FAN_OUT_MARGIN = 1.1
# A unit normal is already a mistake at a lower ratio than other stds.
MAX_UNIT_NORMAL_RATIO = 3.0
# Above this ratio, a variance passed as a std does too little harm to tell from a choice.
MAX_VARIANCE_AS_STD_RATIO = 0.2
# Healthy trained matrices lie within 5.5× of their peers, and gains within 20×.
PEER_FACTOR = {"init": 8.0, "matrix": 18.0, "gain": 40.0}
# A head may start at a hundredth of the usual scale, and grows slowly.
SMALL_HEAD_FACTOR = 50.0
# A layer with no peers must lie this far from the file's median, and beyond every other layer.
LONER_FACTOR = 25.0
LONER_MARGIN = 4.0
# Healthy trained ratios end at 61; int8 codes without their scale have a std of about 40.
MAX_TRAINED_RATIO, MAX_TRAINED_STD = 200.0, 10.0

# Trained tables reach an RMS of 25, in T5; adapters start at 1 at most; biases stay below 1,000.
MAX_RMS = {"embedding": 100.0, "position": 1e3, "adapter": 10.0, "bias": 1e6}

# |mean| / std: 0.37 at most in healthy trained matrices, and 1.73 from `rand`.
OFF_CENTER = {"init": 0.5, "trained": 1.1}
# Small tensors are off centre by chance; allow this many standard errors of the mean.
OFF_CENTER_ERRORS = 5.0

# Leftover bytes spread over every exponent. Weights stay below 800, variances below 6,000.
STRAY_MAGNITUDE = 1e10
# F16 ends at 65,504, so there it takes a lower bar and a share of the values.
STRAY_MAGNITUDE_F16 = 1e3
STRAY_SHARE_F16 = 0.002

# Units

# A row with this share of the mean energy (a thousandth of the RMS) is dead.
DEAD_ENERGY = 1e-6
# Published ResNets have up to 31% dead filters.
MOST_DEAD = 0.5
# No random draw has zero rows, but a fresh table or sparse init may have a few.
FRESH_ZERO_SHARE = 0.12
# The longest healthy run of dead rows is 3.
MIN_ZERO_RUN = 4
# A run is a block when scattered zeros would make it less often than this.
ZERO_RUN_CHANCE = 1e-6
# A zero rectangle must cover this share of the matrix.
MIN_ZERO_TILE = 1 / 20
# It must also hold this share of all zeros; a triangular or block-diagonal mask spreads them.
ZERO_TILE_PURITY = 0.9
VOCABULARY_MULTIPLE = 64
# Padding for tensor parallelism, and reserved tokens, take at most this share of a vocabulary.
SPARE_VOCABULARY = 0.02
# A table below this share of its twin's RMS started at zero, and has only begun to fill.
GROWN_TABLE_SHARE = 0.2
# Fingerprints this close, relative to the row's norm, differ by rounding alone.
TWIN_TOLERANCE = 1e-5
# Healthy matrices have one pair of equal rows at most; faults have half or more.
MIN_TWIN_SHARE = 1 / 3
# Shorter rows, and fewer of them, coincide or depend on each other by chance.
MIN_UNITS = 8
# A singular value below this share of their RMS is rounding noise: BF16 leaves 0.002.
NOISE_FLOOR = 0.005
# Weight decay can shrink unused directions without limit, but seldom to this or to rounding error.
TRAINED_NOISE_FLOOR = 1e-5
# Training decays a spectrum smoothly; a product of thin factors drops this steeply at its rank.
RANK_CLIFF = 8.0
# Smaller matrices can be equal by design, such as colour conversions.
MIN_COPY_VALUES = 32

# Norms

# Gains centred on zero, with |mean| / std below this, flip signs and shrink the signal.
CENTRED_GAIN = 1.0
# Zero is a convention, not an accident, when more than this share of gains or blocks has it.
MOST_GAINS = 0.5

# Comparing two checkpoints

# Fine-tuning keeps the correlation far above this; a new draw leaves it within chance of zero.
UNRELATED_CORRELATION = 0.1
UNRELATED_ERRORS = 4.0
# A run is a fine-tune when this share of its layers keeps this correlation.
KEPT_SHARE, RELATED_CORRELATION = 0.25, 0.7
# Below this many values, chance correlation hides the difference.
MIN_COMPARED_VALUES = 256
# Prefixes such as `module.base_model.model.` are at most this many parts long.
MOST_WRAPPERS = 4
