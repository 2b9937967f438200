"""Finds one far value that repeats, such as -999 for "missing", which can hide a correlation."""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._intake.part import Part
from pandas_imbx._intake.step4_columns import Columns
from pandas_imbx._intake.text import is_sentinel_like
from pandas_imbx._typing import Array

# The probe is a fixed cost of a few milliseconds, however large the frame.
_PROBED_CELLS, _MOST_ROWS, _MOST_COLUMNS = 2**18, 8_192, 512
_FEWEST_REPEATS = 3
_FAR = 2  # times the range of all the other values
_FEWEST_OTHERS = 6  # distinct values; with fewer, a far one may be just another code
_MOST_ZEROS = 0.25  # A far 0 that is commoner than this is a true amount of nothing.


@dataclass(frozen=True)
class Probe:
    """Evenly spaced rows of the numeric columns."""

    values: Array

    def merge(self, later: "Probe") -> "Probe":
        values = np.concatenate([self.values, later.values])
        return Probe(values[_spaced(*values.shape)])


def _spaced(n_rows: int, n_columns: int) -> Array:
    most = min(_PROBED_CELLS // max(n_columns, 1), _MOST_ROWS, n_rows)
    return np.linspace(0, n_rows - 1, most).astype(np.intp)


def _probed(columns: Columns) -> Array:
    """Dates and vast integers are held less an origin, and so not as the user would know them."""
    return np.setdiff1d(columns.numeric[:_MOST_COLUMNS], list(columns.origins))


def probe(part: Part, columns: Columns) -> Probe:
    places = _probed(columns)
    return Probe(part.reader(places, {})(_spaced(part.n_rows, len(places))).astype(float))


def find_sentinels(probed: Probe, columns: Columns) -> dict[int, float]:
    """Each column's far value, by the column's place."""
    x, sentinels = np.where(np.isfinite(probed.values), probed.values, np.nan), {}
    for end in (np.fmin.reduce(x, axis=0), np.fmax.reduce(x, axis=0)):
        for j in np.flatnonzero((x == end).sum(axis=0) >= _FEWEST_REPEATS):
            if _is_sentinel(float(end[j]), x[~np.isnan(x[:, j]), j]):
                sentinels[int(_probed(columns)[j])] = float(end[j])
    return sentinels


def _is_sentinel(value: float, column: Array) -> bool:
    others = column[column != value]
    if len(others) < _FEWEST_REPEATS:
        return False
    low, high = float(others.min()), float(others.max())
    if not 0 < _FAR * (high - low) < max(low - value, value - high):
        return False
    if value == 0 and len(others) < (1 - _MOST_ZEROS) * len(column):
        return False
    if is_sentinel_like(value) or value < 0 <= low:
        return True
    return len(np.unique(others)) >= _FEWEST_OTHERS and (others == 0).mean() < 0.5
