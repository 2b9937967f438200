"""Finds codes such as -999, which stand for a missing cell in a column that is never negative."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.part import Keyed, Part
from pandas_imbx._numerics import WORKING_CELLS, Array, batches

_NINES = np.array([-float("9" * n + end) for n in range(1, 13) for end in ("", ".9", ".99")])
CODES = np.union1d(_NINES, _NINES[_NINES > -1e5].astype(np.float32))
_HEAD = 32  # rows
_NARROWEST = 128  # columns that are read together


@dataclass(frozen=True)
class Minimums:
    """For each candidate, its least value; or any negative one that is no code; or NaN."""

    values: Array

    def merge(self, later: "Minimums") -> "Minimums":
        return Minimums(np.fmin(self.values, later.values))


def minimums_of(block: Array) -> Array:
    """For ``Minimums``. Most columns that can be negative show it in their first rows."""
    minimums = np.fmin.reduce(block[:_HEAD], axis=0).astype(float)
    if ((minimums > _NINES.max()) & (minimums < 0)).all():
        return np.asarray(minimums)
    return np.asarray(np.fmin.reduce(block, axis=0), float)


def find_minimums(part: Part, columns: Array) -> Minimums:
    minimums = np.full(len(part.families), np.nan)
    columns = columns[part.families[columns] <= Family.INTEGER]
    width = max(WORKING_CELLS // max(part.n_rows, 1), _NARROWEST)
    for start in range(0, len(columns) if part.n_rows else 0, width):
        panel = columns[start : start + width]
        task = partial(_minimums_in, part.reader(panel, {}))
        found = part.run([partial(task, rows) for rows in batches(part.n_rows, len(panel))])
        minimums[panel] = np.fmin.reduce(found, axis=0)
    return Minimums(minimums)


def _minimums_in(read: Callable[[slice], Array], rows: slice) -> Array:
    return minimums_of(read(rows))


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
