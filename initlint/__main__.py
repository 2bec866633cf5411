"""The process: settings that suit one short run, and would not suit a caller's own program."""

import gc
import os
import sys

from initlint.cli import main


def run() -> int:
    if sys.argv[1:2] == ["audit"]:
        # The audit has its own threads; starting BLAS's too would only slow NumPy's import.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        # It makes next to no cycles, and the collector would walk its tensors again and again.
        gc.disable()
    status = main()
    # Spares the interpreter a last walk over everything on its way out.
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(run())
