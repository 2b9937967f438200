"""Recognises identifiers, from evidence that merges across partitions."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pandas_imbx._typing import Array

FEWEST_ROWS = 50  # Below this, ordinary features are often all distinct.
_SKETCH_SIZE = 8_192
_NAME_ENDINGS = {"id", "uid", "uuid", "guid", "key", "index", "idx", "identifier", "row"}
_WHOLE_NAMES = re.compile(
    r"unnamed: \d+.*|level_\d+|__index_level_\d+__|no\.?|#|"
    r"(row|customer|user|patient|order|account|record|serial|case)[ _]?(id|no|num|number)"
)
_ANY_HINT = re.compile("id|key|index|row|no|num|unnamed|level_|#")  # spares most names the rest


@dataclass(frozen=True)
class Distinct:
    """The number of distinct values: exact for one partition, and sampled between several."""

    total: int  # summed over the partitions
    sketch: Array  # the smallest hashes of each partition's distinct values, repeats kept

    @classmethod
    def of(cls, uniques: Array, will_merge: bool) -> "Distinct":
        hashes = pd.util.hash_array(uniques, categorize=False) if will_merge else np.empty(0)
        return cls(len(uniques), np.sort(hashes)[:_SKETCH_SIZE])

    def merge(self, other: "Distinct") -> "Distinct":
        hashes = np.sort(np.concatenate([self.sketch, other.sketch]))
        return Distinct(self.total + other.total, hashes[:_SKETCH_SIZE])

    @property
    def count(self) -> float:
        if len(self.sketch) == 0:
            return self.total
        return self.total * len(np.unique(self.sketch)) / len(self.sketch)


@dataclass(frozen=True)
class Run:
    """A column of integers in which no partition repeats a value."""

    distinct: Distinct
    low: int
    high: int
    rising: bool
    falling: bool

    @classmethod
    def of(cls, values: Array, will_merge: bool) -> "Run | None":
        rising, falling = (values[1:] > values[:-1]).all(), (values[1:] < values[:-1]).all()
        if not (rising or falling) and len(pd.unique(values)) < len(values):
            return None
        distinct = Distinct.of(values, will_merge)
        return cls(distinct, int(values.min()), int(values.max()), bool(rising), bool(falling))

    def merge(self, later: "Run") -> "Run":
        return Run(
            self.distinct.merge(later.distinct),
            min(self.low, later.low),
            max(self.high, later.high),
            self.rising and later.rising and self.high < later.low,
            self.falling and later.falling and self.low > later.high,
        )

    def is_identifier(self, name: Hashable) -> bool:
        n = self.distinct.total
        dense = 2 * n > self.high - self.low
        suspect = self.rising or self.falling or dense or is_named_like_id(name)
        return suspect and self.distinct.count == n and 2 * n >= FEWEST_ROWS


def named_like_ids(names: list[Hashable]) -> list[int]:
    """The places of the names that suggest an identifier."""
    hinted = (place for place, name in enumerate(names) if _ANY_HINT.search(str(name).lower()))
    return [place for place in hinted if is_named_like_id(names[place])]


def is_named_like_id(name: Hashable) -> bool:
    """
    >>> [is_named_like_id(name) for name in ["PassengerId", "row_id", "Unnamed: 0", "paid"]]
    [True, True, True, False]
    """
    text = str(name[-1] if isinstance(name, tuple) and name else name).strip()
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]
    by_word = bool(words) and (words[-1] in _NAME_ENDINGS or words[0] == "id")
    return by_word or _WHOLE_NAMES.fullmatch(text.lower()) is not None
