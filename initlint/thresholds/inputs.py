"""Limits on checkpoints, each well above real use, and the sizes of reads."""

# safetensors' own limit. A real header takes about 150 bytes for each tensor.
MAX_HEADER_BYTES = 100_000_000
# The largest published mixture-of-experts models hold about 140,000 tensors.
MAX_TENSORS = 1_000_000
# Training checkpoints nest about five deep, and pickled modules three for each submodule.
MAX_NESTING = 100
# NumPy's own limit on axes.
MAX_AXES = 32
# Weights barely compress. Zeros shrink 1,000-fold, so a small file is let off whatever its ratio.
MAX_EXPANSION = 100
ALWAYS_EXPANDABLE_BYTES = 2**30
# The largest vocabularies, with their merges, have about half a million entries.
MAX_HEADER_ITEMS = 4_000_000
# A tensor takes about 30 instructions to pickle, and a module about 100.
MAX_PICKLE_INSTRUCTIONS = 10_000_000
# Listing one dataset, or unpacking one chunk, takes milliseconds.
HDF5_STALL_SECONDS = 5

# Large enough to hide Python's cost for each call, small enough to stay in the last-level cache.
CHUNK_VALUES = 2**20
# The allocator keeps smaller buffers at hand by itself.
MIN_POOLED_VALUES = 2**13
# Longer rows than this are measured without row and column statistics, to bound memory.
MAX_ROW_VALUES = 2**22
# Memory bandwidth and the interpreter lock leave nothing to gain beyond this.
MAX_THREADS = 4
# Smaller tensors cost more in Python than in NumPy, so threads would only queue for the lock.
MIN_THREADED_VALUES = 2**16
