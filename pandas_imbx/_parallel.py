"""Runs independent tasks on threads.

Work is cut into tasks by the data alone and results come back in order, so no result depends on
the number of threads.
"""

import os
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, Protocol, TypeVar

import numpy as np

from pandas_imbx._process import borrowed_process

T = TypeVar("T")

_MOST_THREADS = 4  # Each holds a block of the frame, and more would mostly wait for the GIL.
_PROGRESS_DELAY = 2.0  # seconds


class Runner(Protocol):
    def __call__(self, tasks: Sequence[Callable[[], T]], here: Collection[int] = ()) -> list[T]:
        """The tasks' results, in order. Those at the places ``here`` run on this thread."""


def in_sequence(tasks: Sequence[Callable[[], T]], here: Collection[int] = ()) -> list[T]:
    return [task() for task in tasks]


def on_threads(
    tasks: Sequence[Callable[[], T]],
    here: Collection[int] = (),
    *,
    tick: Callable[[], Any] = lambda: None,
    initializer: Callable[[], Any] | None = None,
) -> list[T]:
    """The calling thread works too: it takes each task that no helper has begun."""
    n_helpers = min(_n_threads(), len(tasks)) - 1 if len(tasks) > 1 else 0
    pool = ThreadPoolExecutor(max(n_helpers, 1), initializer=initializer)
    try:
        others = [place for place in range(len(tasks)) if place not in here]
        offered = others if n_helpers else []
        futures = {place: pool.submit(tasks[place]) for place in offered}
        results = {}
        for place in [*here, *others]:
            if place not in futures or futures[place].cancel():
                results[place] = tasks[place]()
                tick()
        for place, future in futures.items():
            if place not in results:
                results[place] = future.result()
                tick()
    finally:
        # After Ctrl-C the waiting tasks never start, and no running one outlives the call.
        pool.shutdown(cancel_futures=True)
    return [results[place] for place in range(len(tasks))]


@contextmanager
def estimating(description: str, progress: bool | None) -> Iterator[Runner]:
    """A runner for long numerical work, with a progress bar and without nested thread pools."""
    with (
        borrowed_process() as limit_threads,
        np.errstate(under="ignore"),  # Tiny probabilities are 0, whatever the caller has set.
        _bar(description, progress) as bar,
    ):

        def run(tasks: Sequence[Callable[[], T]], here: Collection[int] = ()) -> list[T]:
            bar.total = bar.n + len(tasks)
            return on_threads(tasks, here, tick=bar.update, initializer=limit_threads)

        yield run


@contextmanager
def in_turn(description: str, progress: bool | None) -> Iterator[Runner]:
    """A runner for the user's own estimators: one at a time, with all the threads that they use."""
    with borrowed_process(limit_threads=False), _bar(description, progress) as bar:

        def run(tasks: Sequence[Callable[[], T]], here: Collection[int] = ()) -> list[T]:
            bar.total = bar.n + len(tasks)
            return on_threads(tasks, range(len(tasks)), tick=bar.update)

        yield run


def _bar(description: str, progress: bool | None) -> Any:
    return _progress_bar()(
        desc=description,
        total=0,
        unit="step",
        leave=False,
        delay=0 if progress else _PROGRESS_DELAY,
        disable=not (_is_watched() if progress is None else progress),
    )


def _is_watched() -> bool:
    """sys.stderr may be None, closed, or a logger that can only write."""
    is_open = hasattr(sys.stderr, "isatty") and not getattr(sys.stderr, "closed", False)
    return "ipykernel" in sys.modules or (is_open and sys.stderr.isatty())


@cache
def _progress_bar() -> Any:
    """tqdm without its monitor thread, and without the lock that fixes the start method."""
    from tqdm import tqdm

    bar: Any = type("ProgressBar", (tqdm,), {"monitor_interval": 0})
    bar.set_lock(threading.RLock())
    return bar


def _n_threads() -> int:
    from joblib import cpu_count

    threads = min(int(cpu_count()), _MOST_THREADS)
    # joblib and Dask set this in their worker processes, to ask libraries to hold back.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit():
        threads = max(1, min(threads, int(limit)))
    return threads
