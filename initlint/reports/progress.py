"""A progress bar on stderr, which appears only on a terminal and only once a run is long."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

QUIET_SECONDS = 1.0


@contextmanager
def progress_bar(hidden: bool) -> Iterator[Callable[[int, int], None] | None]:
    """Yields a function to call, from any thread, with each amount done and the pass's total."""
    if hidden or not sys.stderr.isatty():
        yield None
        return
    start, lock = time.monotonic(), threading.Lock()
    bar: Any = None
    done = 0

    def advance(amount: int, total: int) -> None:
        nonlocal bar, done
        with lock:
            done += amount
            if bar is None and time.monotonic() - start > QUIET_SECONDS:
                from rich.console import Console
                from rich.progress import Progress

                bar = Progress(console=Console(stderr=True), transient=True)
                bar.add_task("Reading")
                bar.start()
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done, total=total)
            if done >= total:
                done = 0

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()
