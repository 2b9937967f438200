"""Runs independent tasks on threads, and guards the settings that belong to the whole process.

Work is cut into tasks by the data alone and results come back in order, so no result depends on
the number of threads. The pool is our own, since joblib's threads are markedly slower on such short
tasks. A *helper* is any of its threads, as opposed to the calling thread.

Thread limits, warning filters and matplotlib's style belong to the whole process, and are saved and
restored around a step. That is safe only if no two such steps overlap, so steps on different
threads take turns. No such step runs the user's code or a Dask graph, which might wait for a turn
of its own.

Nothing in the package filters warnings itself. scikit-learn's input checks do, and two of them at
once can leave the filters changed. So a task that runs them is kept on the calling thread.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, lru_cache, partial
from typing import Any, Protocol, TypeVar, cast

import numpy as np

T = TypeVar("T")

# Both are judgements.
_MAX_THREADS = 4  # Each holds a block of the frame, and more would mostly wait for the GIL.
_PROGRESS_DELAY = 2.0  # seconds before a bar shows, unless it was asked for

_lock = threading.RLock()  # held by the step whose turn it is


class Runner(Protocol):
    """Runs a list of tasks. A step takes one, so that its caller decides on threads and bars."""

    def __call__(self, tasks: Sequence[Callable[[], T]], here: Collection[int] = ()) -> list[T]:
        """The tasks' results, in order. Those at the positions ``here`` run on this thread."""


def in_sequence(tasks: Sequence[Callable[[], T]], here: Collection[int] = ()) -> list[T]:
    """The plainest runner: one task after another, on this thread."""
    return [task() for task in tasks]


def on_threads(
    tasks: Sequence[Callable[[], T]],
    here: Collection[int] = (),
    *,
    tick: Callable[[], Any] = lambda: None,
    initializer: Callable[[], Any] | None = None,
) -> list[T]:
    """Runs the tasks on a few threads, and returns their results in the order of the tasks.

    The calling thread works too: it takes each task that no helper has begun.

    Parameters
    ----------
    tasks : sequence of functions
        They take no argument, and must not depend on each other.
    here : collection of int
        The positions of the tasks that must run on the calling thread.
    tick : function
        It is called on the calling thread once for each finished task, as a progress bar needs.
    initializer : function, optional
        Each helper calls it before its first task.
    """
    n_helpers = (min(_n_threads(), len(tasks)) - 1) if len(tasks) > 1 else 0
    pool = ThreadPoolExecutor(max(n_helpers, 1), initializer=initializer)
    try:
        others = [position for position in range(len(tasks)) if position not in here]
        offered = others if n_helpers else []
        futures = {position: pool.submit(tasks[position]) for position in offered}
        results = {}
        # A future can be cancelled only if no helper has begun it, and this thread then takes it.
        for position in [*here, *others]:
            if position not in futures or futures[position].cancel():
                results[position] = tasks[position]()
                tick()
        for position, future in futures.items():
            if position not in results:
                results[position] = future.result()
                tick()
    finally:
        # After Ctrl-C the waiting tasks never start, and no running one outlives the call.
        pool.shutdown(cancel_futures=True)
    return [results[position] for position in range(len(tasks))]


@contextmanager
def estimating(description: str, progress: bool | None) -> Iterator[Runner]:
    """Yields a runner for our own long numerical work, with a progress bar of this description.

    The tasks share our threads, so the numerical libraries are held to one thread each. This is a
    step that takes its turn: do not run the user's code or a Dask graph inside it.
    """
    with (
        single_threaded_libraries() as limit_threads,
        np.errstate(under="ignore"),  # Tiny probabilities are 0, whatever the caller has set.
        _bar(description, progress) as bar,
    ):

        def run(tasks: Sequence[Callable[[], T]], here: Collection[int] = ()) -> list[T]:
            bar.total = bar.n + len(tasks)
            return on_threads(tasks, here, tick=bar.update, initializer=limit_threads)

        yield run


@contextmanager
def serial_runner(description: str, progress: bool | None) -> Iterator[Runner]:
    """Yields a runner for the user's own estimators, with a progress bar of this description.

    They run one at a time on the calling thread, and no limit is put on the threads that they use.
    """
    with _start_method_kept(), _bar(description, progress) as bar:

        def run(tasks: Sequence[Callable[[], T]], here: Collection[int] = ()) -> list[T]:
            bar.total = bar.n + len(tasks)
            return on_threads(tasks, here=range(len(tasks)), tick=bar.update)

        yield run


def _bar(description: str, progress: bool | None) -> Any:
    """A progress bar with no steps yet. With ``progress=None`` it shows only if someone watches."""
    return _progress_bar()(
        desc=description,
        total=0,
        unit="step",
        leave=False,
        delay=0 if progress else _PROGRESS_DELAY,
        disable=not (_is_interactive() if progress is None else progress),
    )


def _is_interactive() -> bool:
    """Whether this is a notebook or a terminal.

    ``sys.stderr`` may be None, closed, or a logger that can only write.
    """
    is_open = hasattr(sys.stderr, "isatty") and not getattr(sys.stderr, "closed", False)
    return "ipykernel" in sys.modules or (is_open and sys.stderr.isatty())


@cache
def _progress_bar() -> Any:
    """A subclass of tqdm that leaves the process as it was.

    tqdm itself starts a monitor thread, and its lock fixes the start method of multiprocessing.
    """
    from tqdm import tqdm

    bar: Any = type("ProgressBar", (tqdm,), {"monitor_interval": 0})
    bar.set_lock(threading.RLock())
    return bar


def _n_threads() -> int:
    """How many threads may work at once, the calling one included."""
    from joblib import cpu_count

    threads = min(int(cpu_count()), _MAX_THREADS)
    # joblib and Dask set this in their worker processes, to ask libraries to hold back.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit():
        threads = max(1, min(threads, int(limit)))
    return threads


def _reset_lock() -> None:
    """Gives a forked child a new lock. It inherits the old one, but not the thread holding it."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_lock)


@contextmanager
def single_threaded_libraries(limit_threads: bool = True) -> Iterator[Callable[[], object]]:
    """Takes this thread's turn, and holds the loaded BLAS and OpenMP libraries to one thread each.

    Some limits hold only in the thread that sets them, so a helper thread must call the function
    that this yields. With ``limit_threads=False`` it only takes the turn.
    """
    import scipy.linalg  # noqa: F401  (It brings a second BLAS, which must be limited too.)

    with _lock, _start_method_kept():
        limit: Callable[[], Any] = nullcontext
        if limit_threads:
            limit = partial(_thread_pools(len(sys.modules)).limit, limits=1)
        with limit():
            yield limit


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> Any:
    """The controller of the thread pools of the libraries that are loaded.

    Finding them is slow, and only an import brings a new one. So the controller is kept until
    ``n_modules``, the number of imported modules, changes.
    """
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def _start_method_kept() -> Iterator[None]:
    """Leaves the start method of multiprocessing open for the user to set, if it was open before.

    scikit-learn fixes it through joblib, even where it starts no process.
    """
    was_open = multiprocessing.get_start_method(allow_none=True) is None
    try:
        yield
    finally:
        if was_open:
            multiprocessing.set_start_method(None, force=True)


def default_settings() -> AbstractContextManager[None]:
    """A context in which scikit-learn's transformers give their default types of output.

    Our own use of them goes inside it, since the user's ``set_config`` would otherwise reach it.
    """
    from sklearn import config_context, get_config

    defaults = {"transform_output": "default", "sparse_interface": "spmatrix"}
    known = {name: value for name, value in defaults.items() if name in get_config()}
    return cast(AbstractContextManager[None], config_context(**known))
