"""Recognises identifiers, from evidence that merges across partitions."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pandas_imbx._typing import Array

FEWEST_ROWS = 50  # Below this, ordinary features are often all distinct.
_SKETCH_SIZE = 8_192
# Even numbers have a mean of half their range and a variance of a twelfth of its square. These
# limits lie three standard errors from that at 50 values, and normal values have under half.
_OFF_CENTRE, _EVEN_VARIANCE = 0.13, 0.62
_SHORTEST_FILE, _MOST_FILES, _STEADY = 25, 20, 0.8
_CLOCK_PEAKS = {28, 29, 30, 31, 51, 52, 53, 59, 60, 364, 365, 366}
_SAVED_INDEX = re.compile(r"unnamed: 0(\.\d+)*|level_0|__index_level_0__")
_NAME_ENDINGS = {"id", "uid", "uuid", "guid", "key", "index", "idx", "identifier", "row"}
_WHOLE_NAMES = re.compile(
    r"unnamed: \d+.*|level_\d+|__index_level_\d+__|no\.?|#|"
    r"(row|customer|user|patient|order|account|record|serial|case)[ _]?(id|no|num|number)"
)
_ANY_HINT = re.compile("id|key|index|row|no|num|unnamed|level_|#")  # spares most names the rest


def _hashes(values: Array) -> Array:
    if values.dtype == object:  # ascii spells out a lone surrogate, which UTF-8 cannot hold.
        values = np.fromiter(map(ascii, values), object, len(values))
    return np.asarray(pd.util.hash_array(values, categorize=False))


@dataclass(frozen=True)
class Distinct:
    """The number of distinct values: exact for one partition, and sampled between several."""

    total: int  # summed over the partitions
    sketch: Array  # the smallest hashes of each partition's distinct values, repeats kept

    @classmethod
    def of(cls, uniques: Array, will_merge: bool) -> "Distinct":
        hashes = _hashes(uniques) if will_merge else np.empty(0)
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
    mean: float
    variance: float

    @classmethod
    def of(cls, values: Array, will_merge: bool) -> "Run | None":
        rising, falling = (values[1:] > values[:-1]).all(), (values[1:] < values[:-1]).all()
        if not (rising or falling) and len(pd.unique(values)) < len(values):
            return None
        distinct = Distinct.of(values, will_merge)
        return cls(
            distinct,
            int(values.min()),
            int(values.max()),
            bool(rising),
            bool(falling),
            float(values.astype(float).mean()),
            float(values.astype(float).var()),
        )

    def merge(self, later: "Run") -> "Run":
        share = later.distinct.total / (self.distinct.total + later.distinct.total)
        step = later.mean - self.mean
        return Run(
            self.distinct.merge(later.distinct),
            min(self.low, later.low),
            max(self.high, later.high),
            self.rising and later.rising and self.high < later.low,
            self.falling and later.falling and self.low > later.high,
            self.mean + share * step,
            (1 - share) * (self.variance + share * step**2) + share * later.variance,
        )

    def is_identifier(self, name: Hashable) -> bool:
        n = self.distinct.total
        dense = 2 * n > self.high - self.low
        is_sorted = self.rising or self.falling
        suspect = dense or is_named_like_id(name) or (is_sorted and self._is_even())
        return suspect and self.distinct.count == n and 2 * n >= FEWEST_ROWS

    def _is_even(self) -> bool:
        """Numbers that were handed out spread evenly over their range, and measurements bunch."""
        width = max(self.high - self.low, 1)
        off_centre = abs((self.mean - self.low) / width - 0.5)
        return off_centre < _OFF_CENTRE and 12 * self.variance / width**2 > _EVEN_VARIANCE


@dataclass(frozen=True)
class Climb:
    """A column of integers that mostly goes up, as row numbers do even if they restart."""

    n_rows: int
    first: int
    last: int
    low: int
    high: int
    n_ones: int  # steps up by one
    drops: list[tuple[int, int]]  # from and to, for the first few steps that do not go up
    n_drops: int

    @classmethod
    def of(cls, values: Array) -> "Climb":
        before, after = values[:-1], values[1:]
        places = np.flatnonzero(after <= before)
        drops = [(int(before[j]), int(after[j])) for j in places[:_MOST_FILES]]
        ends = map(int, (values[0], values[-1], values.min(), values.max()))
        first, last, low, high = ends
        return cls(
            len(values),
            first,
            last,
            low,
            high,
            int((after - before == 1).sum()),
            drops,
            len(places),
        )

    def merge(self, later: "Climb") -> "Climb":
        between = [(self.last, later.first)] if later.first <= self.last else []
        return Climb(
            n_rows=self.n_rows + later.n_rows,
            first=self.first,
            last=later.last,
            low=min(self.low, later.low),
            high=max(self.high, later.high),
            n_ones=self.n_ones + later.n_ones + (later.first == self.last + 1),
            drops=(self.drops + between + later.drops)[:_MOST_FILES],
            n_drops=self.n_drops + len(between) + later.n_drops,
        )

    def is_row_number(self, name: Hashable) -> bool:
        if self.low < 0 or self.high < _SHORTEST_FILE:
            return False
        if _SAVED_INDEX.fullmatch(str(name).lower()):  # in any order, as after a shuffle
            return self.high < _SHORTEST_FILE * self.n_rows
        if self.n_drops == 0 or self.n_rows < _SHORTEST_FILE * (self.n_drops + 1):
            return False
        restarts = self.first <= 1 and all(to <= 1 for _, to in self.drops)
        if not restarts or self.n_ones < _STEADY * self.n_rows:
            return False
        # A clock restarts at one height, and a count within each subject restarts often.
        peaks = [peak for peak, _ in self.drops]
        is_clock = max(peaks) - min(peaks) <= 1 and (len(peaks) > 1 or peaks[0] in _CLOCK_PEAKS)
        return is_named_like_id(name) or not (is_clock or self.n_drops >= _MOST_FILES)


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
