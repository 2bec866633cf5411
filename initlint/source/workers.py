"""Checking many files, in worker processes where that is quicker."""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from initlint.findings import InitlintError
from initlint.source.checker import Checker, Result
from initlint.thresholds.source import BATCHES_PER_WORKER, BYTES_WORTH_A_POOL, RECURSION_LIMIT

if TYPE_CHECKING:
    from initlint.source.issues import Judge

# What a worker process has read, kept from one batch to the next.
_kept: dict[str, Checker] = {}


class Job(NamedTuple):
    """Both paths are absolute."""

    path: str
    project_root: str


def check_all(jobs: list[Job], judge: Judge, may_spawn: bool) -> list[Result]:
    """Spawning imports the caller's main module again, so only the command line `may_spawn`."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    size = sum(os.path.getsize(job.path) for job in jobs if os.path.isfile(job.path))
    workers = min(cores, len(jobs), 1 + size // BYTES_WORTH_A_POOL)
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    if workers < 2 or not (can_fork or may_spawn):
        return _check_batch(judge, jobs, {})
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    step = max(1, len(jobs) // (BATCHES_PER_WORKER * workers))
    batches = [jobs[start : start + step] for start in range(0, len(jobs), step)]
    pool = ProcessPoolExecutor(workers, get_context("fork" if can_fork else "spawn"), _start_worker)
    try:
        return [
            result for batch in pool.map(partial(_check_batch, judge), batches) for result in batch
        ]
    except BrokenExecutor as error:
        cause = "a worker process died, perhaps for want of memory. Lint fewer files at a time."
        raise InitlintError(cause) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    # Ctrl-C is the parent's to report.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()


def _check_batch(
    judge: Judge, jobs: list[Job], checkers: dict[str, Checker] = _kept
) -> list[Result]:
    results = []
    with _room_to_work():
        for path, root in jobs:
            if root not in checkers:
                # Files come project by project, so the one before is finished.
                checkers.clear()
                checkers[root] = Checker(root, judge)
            results.append(checkers[root].check(path))
    return results


@contextmanager
def _room_to_work() -> Iterator[None]:
    """Deep recursion, and no collections: each would scan every tree that is kept for later."""
    limit, collects = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collects:
            gc.enable()
