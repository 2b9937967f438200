"""Runs independent tasks on threads.

Work is cut into tasks by the data alone and results come back in order, so no result depends on
the number of threads.
"""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

_MOST_THREADS = 4  # Each holds a block of the frame, and more would mostly wait for the GIL.
_PROGRESS_DELAY = 2.0


class Runner(Protocol):
    def __call__(self, tasks: Sequence[Callable[[], T]]) -> list[T]: ...


def in_sequence(tasks: Sequence[Callable[[], T]]) -> list[T]:
    return [task() for task in tasks]


def on_threads(tasks: Sequence[Callable[[], T]]) -> list[T]:
    if len(tasks) < 2:
        return in_sequence(tasks)
    with _pool() as pool:
        return list(pool.map(lambda task: task(), tasks))


@contextmanager
def estimating(description: str, progress: bool | None) -> Iterator[Runner]:
    """A runner for long numerical work, with a progress bar and without nested thread pools.

    Import the libraries that the tasks use first: only those already loaded can be limited.
    """
    from threadpoolctl import ThreadpoolController
    from tqdm import tqdm

    libraries = ThreadpoolController()
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    with (
        # Recorded rather than ignored: scikit-learn resets the filters from its own threads.
        warnings.catch_warnings(record=True, action="ignore"),
        libraries.limit(limits=1),
        tqdm(
            desc=description,
            total=0,
            unit="step",
            leave=False,
            delay=0 if progress else _PROGRESS_DELAY,
            disable=not (watched if progress is None else progress),
        ) as bar,
        # An OpenMP limit holds only in the thread that sets it.
        _pool(lambda: libraries.select(user_api="openmp").limit(limits=1)) as pool,
    ):

        def run(tasks: Sequence[Callable[[], T]]) -> list[T]:
            bar.total = bar.n + len(tasks)
            results = []
            for result in pool.map(lambda task: task(), tasks):
                results.append(result)
                bar.update()
            return results

        yield run


@contextmanager
def _pool(initializer: Callable[[], Any] | None = None) -> Iterator[ThreadPoolExecutor]:
    from joblib import cpu_count

    threads = min(cpu_count(), _MOST_THREADS)
    # joblib and Dask set this in their worker processes, to ask libraries to hold back.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit():
        threads = max(1, min(threads, int(limit)))
    pool = ThreadPoolExecutor(threads, initializer=initializer)
    try:
        yield pool
    finally:
        # After Ctrl-C, return at once: the running tasks end unobserved and the rest never start.
        pool.shutdown(wait=False, cancel_futures=True)
