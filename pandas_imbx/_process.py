"""Borrows the settings that belong to the whole process, and puts them back.

Thread limits, warning filters and matplotlib's style are each saved and restored around a step.
That is safe only if no two such steps overlap, so steps on different threads take turns. Nothing in
the package filters warnings itself.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

_turn = threading.RLock()  # The user's estimator may be one of ours.


def _start_afresh() -> None:
    """A forked child inherits the lock, but not the thread that would release it."""
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def borrowed_process(limit_threads: bool = True) -> Iterator[Callable[[], object]]:
    """Holds the libraries that are loaded to one thread each.

    Some limits hold only in the thread that sets them, so a helper thread must call the function
    that this yields.
    """
    import scipy.linalg  # noqa: F401  (it brings a second BLAS)
    from threadpoolctl import ThreadpoolController

    with _turn:
        limit: Callable[[], Any] = nullcontext
        if limit_threads:
            limit = partial(ThreadpoolController().limit, limits=1)
        # scikit-learn fixes the start method through joblib, although it starts no process.
        was_open = multiprocessing.get_start_method(allow_none=True) is None
        try:
            with limit():
                yield limit
        finally:
            if was_open:
                multiprocessing.set_start_method(None, force=True)
