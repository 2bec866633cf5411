"""The linter's thresholds and limits."""

# Judging

# Admits a constant typed to three digits, such as 1.41 or 2.45, and no unrelated formula.
FORMULA_TOLERANCE = 0.005
# A fixed std below this is a choice, such as 0.02 or 0.1. From here up, nobody scaled the draw.
UNSCALED_STD = 0.5
# An unscaled layer is harmless until it multiplies the signal by this much: fan-in 16 at std 1.
UNSCALED_GROWTH = 4.0
# A fan that is off by less than this moves the std by under a quarter.
WRONG_FAN_RATIO = 1.5
# A lone positional argument up to this is a std. Above it, it is a mean, such as a norm's 1.0.
LARGEST_LIKELY_STD = 0.5
# Re-initialising up to this share of loaded matrices is fine-tuning practice, not a wipe.
WIPED_SHARE = 0.5
# A shrinking signal is worth a sentence from this many layers in a row.
CHAIN_WORTH_TELLING = 3
# Suites nest this deep. A folder called `test` further up says nothing about a file.
TEST_FOLDER_REACH = 3

# Standing in for what the source does not say

# Two rounds make a hidden layer and a head.
ASSUMED_COUNT = 2
# Three sizes make two layers.
ASSUMED_LENGTH = 3

# Bounding the interpreter. Past these it treats code as unresolved, and stays quiet about it.

# Statements for one model. About a second of work, and more than most whole models take.
STEPS_PER_MODEL = 30_000
# The same for one test, whose model is small. The rest would go on the code under test.
STEPS_PER_TEST = 6_000
# A counting loop that has taken this many statements skips to its last round.
STEPS_PER_LOOP = 600
# A loop of unknown length that meets no new weight goes on only if it is as short as this, as one
# that lists sizes is.
STEPS_PER_IDLE_ROUND = 8
# A call into another file that meets no weight for this long is configuration, data or logging.
STEPS_PER_IDLE_CALL = 300
# The rounds that a counting loop gets after it stops meeting new weights.
IDLE_ROUNDS = 3
# Items kept of a range or a repeated list; real stacks of layers are shorter.
MOST_ITEMS = 256
# Models nest a dozen deep; each level takes about twenty of our own frames.
CALL_DEPTH = 40
# Writes that a tensor remembers. One with more is a buffer in use, and its values are unknown.
MOST_WRITES = 40
# Values that one variable may stand for after unknown branches.
MOST_ALTERNATIVES = 8
# A definition with up to this many weight matrices is a layer or a helper: its users decide what
# it feeds. A larger one is a model, whose last layer is taken for a head.
MATRICES_IN_A_LAYER = 3
# No name is longer; without a bound, a loop could double a string until memory ran out.
LONGEST_STRING = 500
# Past this, an integer is no size, and arithmetic on it could take long.
LARGEST_INTEGER = 2**64
# Operands that a number remembers: more than any formula for a scale has.
MOST_TERMS = 16
# How many files away, and for how many statements in all, to follow the users of one file's code.
USER_HOPS = 6
STEPS_FOR_USERS = 40_000
# Reading a user costs about as much as this many statements, however little of it runs.
STEPS_TO_START = 200

# Refusing input

# Some 250,000 lines: only generated code is larger.
LARGEST_SOURCE_BYTES = 10 * 2**20
# Notebooks also hold their outputs, which are never parsed as code.
LARGEST_NOTEBOOK_BYTES = 200 * 2**20
# Operators, calls or `elif`s in one chain. libcst overflows the native stack from about 3,000.
DEEPEST_CHAIN = 1_000
# Processor time for one model, should some statements cost far more than `STEPS_PER_MODEL` assumes.
SECONDS_PER_MODEL = 30
# Lets libcst's visitors, at several frames a level, descend the deepest chain.
RECURSION_LIMIT = 10_000

# Speed

# A test that makes a constant gives it to the model within this many lines.
NEARBY_LINES = 4
# Listing every import of a project costs about as much as this many searches of its text.
SEARCHES_WORTH_AN_INDEX = 20
# Reading the processor's clock is a system call, which costs about as much as a branch.
ARMS_PER_CLOCK_READING = 256
# Parsed files kept for their neighbours to import. A tree takes several megabytes.
FILES_KEPT = 150
# Each worker imports libcst and reads shared files anew, which pays from about this much source.
BYTES_WORTH_A_POOL = 1_000_000
# Batches small enough to share evenly, and large enough for neighbours to share their imports.
BATCHES_PER_WORKER = 24
