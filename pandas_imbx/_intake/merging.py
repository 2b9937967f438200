"""What a job gives back for one partition, which must merge with that of the next."""

from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar


class Mergeable(Protocol):
    def merge(self, later: Self, /) -> Self: ...


M = TypeVar("M", bound=Mergeable)


def merge_by_key(first: dict[Any, M], later: dict[Any, M]) -> dict[Any, M]:
    merged = first.copy()
    for key, value in later.items():
        merged[key] = first[key].merge(value) if key in first else value
    return merged


@dataclass(frozen=True)
class Keyed(Generic[M]):
    """Several results, which merge key by key."""

    by_key: dict[Any, M]

    def merge(self, later: "Keyed[M]") -> "Keyed[M]":
        return Keyed(merge_by_key(self.by_key, later.by_key))
