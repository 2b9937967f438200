"""Finds the codes, such as -999 and 9998, that stand for a missing cell among numbers.

In this file a *code* is always such a sentinel value. The search has two steps. ``find_extremes``
takes each column's least and greatest value, which is cheap. Only where one of those is written
like a code does ``find_nines`` look closer, to see whether it lies far from the other values.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pandas as pd

from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.part import Keyed, Part
from pandas_imbx._numerics import CACHED_ELEMENTS, Array, batches

# Which numbers are written like codes, and the thresholds below, are judgements.
# 9, and then 97 to 99, 997 to 999 and so on, up to twelve digits.
_WHOLE = [9, *(10**digits - last for digits in range(2, 13) for last in (1, 2, 3))]
# Instruments write 999.9 and -99.9. With other decimals, or 99.9 above 0, it is rather a price.
_DECIMAL = [10**digits - 0.1 for digits in range(3, 9)]
# All of those, with either sign.
_CODES = np.array([-99.9, *(sign * code for code in _WHOLE + _DECIMAL for sign in (1, -1))])
#: Every number that is written like a code, with the shorter ones also as float32 rounds them.
CODES = np.union1d(_CODES, _CODES[np.abs(_CODES) < 1e5].astype(np.float32))

_FAR = 2  # A code lies beyond the other values by more than so many times their range.
_MIN_REPEATS = 2  # the fewest cells of a column that must hold a code
_NARROWEST = 128  # the fewest columns that are read together, however long the part is


@dataclass(frozen=True)
class Extremes:
    """The least and the greatest value of each column, which is where any code would lie."""

    # (2, columns): the least values, and then the greatest. The least is exact only if negative.
    values: Array

    @classmethod
    def of(cls, block: Array) -> "Extremes":
        """Finds the extremes of (rows, columns) numbers, and ignores NaN."""
        if block.dtype == np.float64:
            # As unsigned integers, negative floats come after all others, and in reverse. So one
            # pass gives the least value, or if none is negative the greatest.
            ends = block.view(np.uint64).max(axis=0).view(np.float64)
            if (ends > 0).all():
                return cls(np.array([np.zeros(len(ends)), ends]))
            if not np.isnan(ends).any():
                return cls(np.array([ends, np.fmax.reduce(block, axis=0)]))
        return cls(np.array([np.fmin.reduce(block, axis=0), np.fmax.reduce(block, axis=0)], float))

    def merge(self, later: "Extremes") -> "Extremes":
        """Combines the extremes of the same columns over two sets of rows."""
        (low, high), (later_low, later_high) = self.values, later.values
        return Extremes(np.array([np.fmin(low, later_low), np.fmax(high, later_high)]))

    def may_be_codes(self) -> Array:
        """(columns,): whether the greatest value, or a negative least, is written like a code."""
        low, high = self.values
        return np.asarray((np.isin(low, CODES) & (low < 0)) | np.isin(high, CODES))


def find_extremes(part: Part, columns: Array) -> Extremes:
    """Finds the extremes of those of these ``columns`` that hold numbers, in one part.

    ``columns`` has positions among the candidates. The result covers every candidate, with NaN for
    those that were not read.
    """
    extremes = np.full((2, len(part.families)), np.nan)
    columns = columns[part.families[columns] <= Family.INTEGER]
    width = max(CACHED_ELEMENTS // max(part.n_rows, 1), _NARROWEST)
    for start in range(0, len(columns) if part.n_rows else 0, width):
        panel = columns[start : start + width]
        task = partial(_extremes_in, part.reader(panel, {}))
        found = part.run([partial(task, rows) for rows in batches(part.n_rows, len(panel))])
        extremes[:, panel] = reduce(Extremes.merge, found).values
    return Extremes(extremes)


def _extremes_in(read: Callable[[slice], Array], rows: slice) -> Extremes:
    return Extremes.of(read(rows))


@dataclass(frozen=True)
class Nines:
    """The cells of one column that are written like codes, and a summary of its other values."""

    counts: Counter[float]  # the cells that hold each number of CODES
    low: float  # the least of the other finite values
    high: float  # the greatest of them
    n_others: int  # those of them that are not 0
    n_ending_in_nine: int  # among those, as prices do

    def merge(self, later: "Nines") -> "Nines":
        """Combines what was found in two parts of one column."""
        low, high = min(self.low, later.low), max(self.high, later.high)
        return Nines(
            counts=self.counts + later.counts,
            low=low,
            high=high,
            n_others=self.n_others + later.n_others,
            n_ending_in_nine=self.n_ending_in_nine + later.n_ending_in_nine,
        )

    def codes(self) -> tuple[float, ...]:
        """Decides which numbers are codes: those that lie far beyond every other value.

        Where nothing else is negative, any negative one is far enough. Among prices such as 49 and
        199, a positive one is a price too. It returns the codes sorted, or none if only one cell
        holds any or the other values do not vary.
        """
        if not self.low < self.high:
            return ()
        are_prices = 2 * self.n_ending_in_nine > self.n_others
        low, high, far = self.low, self.high, []
        # The nearest comes first, since each that proves to be a true value widens the range.
        for value in sorted(self.counts, key=lambda value: max(low - value, value - high)):
            least_gap = 0 if value < 0 <= low else _FAR * (high - low)
            gap = low - value if value < 0 else value - high
            if gap > least_gap and not (are_prices and value > 0):
                far.append(value)
            else:  # It is one of the other values.
                low, high = min(low, value), max(high, value)
        return tuple(sorted(far)) if self.n_cells(far) >= _MIN_REPEATS else ()

    def n_cells(self, codes: Iterable[float]) -> int:
        """Counts the cells that hold one of these codes."""
        return sum(self.counts[code] for code in codes)


def find_nines(part: Part, columns: list[int]) -> Keyed[Nines]:
    """Gathers the ``Nines`` of each of these columns in one part, by the column's position."""
    found = {}
    for column in columns:
        values = part.reader(np.array([column]), {})(slice(None))[:, 0].astype(float)
        is_like_a_code = pd.Series(values).isin(CODES).to_numpy()
        others = values[np.isfinite(values) & ~is_like_a_code]
        nines, counts = np.unique(values[is_like_a_code], return_counts=True)
        found[column] = Nines(
            counts=Counter(dict(zip(nines.tolist(), counts.tolist(), strict=True))),
            low=others.min(initial=np.inf),
            high=others.max(initial=-np.inf),
            n_others=int(np.count_nonzero(others)),
            n_ending_in_nine=int(np.count_nonzero(others % 10 == 9)),
        )
    return Keyed(found)
