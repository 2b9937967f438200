"""Finds codes such as -999, which stand for a missing cell in a column that is never negative."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.part import Keyed, Part
from pandas_imbx._numerics import Array, batches

_NINES = np.array([-float("9" * n + end) for n in range(1, 13) for end in ("", ".9", ".99")])
CODES = np.union1d(_NINES, _NINES[_NINES > -1e5].astype(np.float32))
_HEAD, _WIDEST = 64, 512  # rows, and columns


@dataclass(frozen=True)
class Lows:
    """For each candidate, its least value; or any negative one that is no code; or NaN."""

    values: Array

    def merge(self, later: "Lows") -> "Lows":
        return Lows(np.fmin(self.values, later.values))


def find_lows(part: Part, columns: Array) -> Lows:
    lows = np.full(len(part.families), np.nan)
    columns = columns[part.families[columns] <= Family.INTEGER]
    for start in range(0, len(columns) if part.n_rows else 0, _WIDEST):
        panel = columns[start : start + _WIDEST]
        read = part.reader(panel, {})

        def low(rows: slice, read: Any = read) -> Array:
            return np.asarray(np.fmin.reduce(read(rows), axis=0), float)

        lows[panel] = low(slice(_HEAD))
        if not ((lows[panel] < 0) & ~np.isin(lows[panel], CODES)).all():
            tasks = [partial(low, rows) for rows in batches(part.n_rows, len(panel))]
            lows[panel] = np.fmin.reduce(part.run(tasks), axis=0)
    return Lows(lows)


@dataclass(frozen=True)
class Negatives:
    """The negative cells of one column, and how the others lie."""

    counts: Counter[float]  # all those that are no code are counted as -1
    low: float
    sums: Array  # of the others' powers 0, 1 and 2

    def merge(self, later: "Negatives") -> "Negatives":
        low = min(self.low, later.low)
        return Negatives(self.counts + later.counts, low, self.sums + later.sums)

    def codes(self) -> tuple[float, ...]:
        """They must repeat, and lie more than a standard deviation under all other values."""
        n, total, squares = self.sums
        if -1 in self.counts or self.counts.total() < 2 or n == 0:
            return ()
        deviation = np.sqrt(max(squares / n - (total / n) ** 2, 0))
        return tuple(sorted(self.counts)) if 0 < deviation < self.low - min(self.counts) else ()


@np.errstate(over="ignore", under="ignore")
def find_negatives(part: Part, columns: list[int]) -> Keyed[Negatives]:
    found = {}
    for column in columns:
        values = part.reader(np.array([column]), {})(slice(None))[:, 0].astype(float)
        negative, others = values[values < 0], values[np.isfinite(values) & (values >= 0)]
        counts = Counter(np.where(np.isin(negative, CODES), negative, -1).tolist())
        sums = np.array([len(others), others.sum(), others @ others])
        found[column] = Negatives(counts, others.min(initial=np.inf), sums)
    return Keyed(found)
