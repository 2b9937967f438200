"""The one way in which work is kept, so that it is done once."""

from collections.abc import Callable, Hashable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Cache(dict[Hashable, Any]):
    """Outcomes by their keys. Work that fails or is interrupted leaves nothing here."""

    def fetch(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self:
            self.setdefault(key, compute())  # If two threads do the work, the first one's stays.
        outcome: T = self[key]
        return outcome


def cached(step: Callable[P, T]) -> Callable[P, T]:
    """Keeps a step's outcome in the ``cache`` of its first argument, under the other arguments."""

    @wraps(step)
    def reusing(*args: P.args, **kwargs: P.kwargs) -> T:
        owner: Any = args[0]
        cache: Cache = owner.cache
        return cache.fetch((step, *args[1:], *kwargs.items()), partial(step, *args, **kwargs))

    return reusing
