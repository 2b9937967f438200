"""Memoisation: the one way in which work is kept, so that it is done once.

An outcome lives as long as the object that it belongs to, which ``functools.cache`` would keep
alive. No lock is taken, whereas before Python 3.12 ``functools.cached_property`` has one that can
deadlock with ours.
"""

from collections.abc import Callable, Hashable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Cache(dict[Hashable, Any]):
    """Outcomes by their keys. Work that fails or is interrupted leaves nothing here."""

    def fetch(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The outcome under this key, which ``compute`` gives if there is none yet."""
        if key not in self:
            self.setdefault(key, compute())  # If two threads do the work, the first one's stays.
        outcome: T = self[key]
        return outcome


def cached(step: Callable[P, T]) -> Callable[P, T]:
    """Decorates a function or method, so that it runs once for each set of arguments.

    Its first argument must have a ``Cache`` in the attribute ``cache``, which keeps the outcome.
    The others must be hashable. Callers share the outcome, and so must not change it.
    """

    @wraps(step)
    def reusing(*args: P.args, **kwargs: P.kwargs) -> T:
        owner: Any = args[0]
        cache: Cache = owner.cache
        return cache.fetch((step, *args[1:], *kwargs.items()), partial(step, *args, **kwargs))

    return reusing
