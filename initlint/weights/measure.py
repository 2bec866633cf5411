"""Running a job over every tensor: large ones in threads, with BLAS kept to one thread each."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from initlint.checkpoints.stored import Array, StoredTensor, damaged
from initlint.findings import InitlintError
from initlint.thresholds import inputs as limits
from initlint.weights.layout import Layout
from initlint.weights.statistics import Statistics, Tally, step_for

Result = TypeVar("Result")
# Told how many more values are done, and how many there are in all.
Progress = Callable[[int, int], None]


class Pass:
    """One pass over a checkpoint, which stops soon after any job fails or is interrupted."""

    def __init__(self, tensors: Sequence[StoredTensor], progress: Progress | None = None) -> None:
        self._sizes = [tensor.size if tensor.chunks else 0 for tensor in tensors]
        self._total, self._progress = sum(self._sizes), progress
        self._failures: list[BaseException] = []

    def chunks(self, tensor: StoredTensor, step: int) -> Iterator[Array]:
        assert tensor.chunks is not None
        try:
            for values in tensor.chunks(step):
                if self._failures:
                    raise InitlintError("stopped")
                yield values
                if self._progress:
                    self._progress(values.size, self._total)
        except InitlintError:
            raise
        except Exception as error:
            # Decompressors and each format's library have their own errors for bad bytes.
            raise damaged(f"`{tensor.name}` cannot be read ({str(error)[:200]})") from error

    def run(self, job: Callable[[int], Result]) -> list[Result | None]:
        """`job` of the index of each tensor that has values."""
        results: list[Result | None] = [None] * len(self._sizes)
        order = sorted(range(len(results)), key=self._sizes.__getitem__, reverse=True)
        large = [index for index in order if self._sizes[index] >= limits.MIN_THREADED_VALUES]
        queue = iter(large)

        def work(indexes: Iterator[int]) -> None:
            try:
                for index in indexes:
                    results[index] = job(index)
            except BaseException as error:
                self._failures.append(error)

        helpers = min(_cores(), limits.MAX_THREADS, len(large)) - 1
        threads = [
            threading.Thread(target=work, args=(queue,), daemon=True) for _ in range(helpers)
        ]
        with _single_threaded_blas():
            for thread in threads:
                thread.start()
            work(queue)
            work(index for index in order[len(large) :] if self._sizes[index])
            for thread in threads:
                thread.join()
        if self._failures:
            raise self._failures[0]
        return results


def measure(
    tensors: Sequence[StoredTensor],
    layouts: Sequence[Layout | None],
    histograms: bool = False,
    progress: Progress | None = None,
) -> list[Statistics | None]:
    reading = Pass(tensors, progress)

    def job(index: int) -> Statistics:
        tensor, layout = tensors[index], layouts[index]
        tally = Tally(tensor.size, tensor.dtype, layout)
        for values in reading.chunks(tensor, step_for(layout)):
            tally.add(values)
        return tally.finish(histograms)

    return reading.run(job)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _single_threaded_blas() -> AbstractContextManager[object]:
    # The command line sets this before NumPy loads, which is quicker still.
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":
        return nullcontext()
    from threadpoolctl import threadpool_limits

    limit: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limit
