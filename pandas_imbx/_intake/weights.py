"""Reads and checks weights and counts, and sums up each class's weights."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError, quote
from pandas_imbx._typing import Array

_WEIGHTS = (1e-100, 1e100)  # so that their squares can be summed
_MOST_CASES = 2**53  # Up to here float64 counts exactly.


def read_weights(series: pd.Series, option: str) -> Array:
    """``option`` is "weights" or "counts"."""
    try:
        if series.dtype.kind in "mMc":
            raise TypeError(series.dtype)
        values = series.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"{option} must hold numbers. Convert it with pd.to_numeric.") from error
    if len(values) == 0:
        return values
    low, high = values.min(), values.max()
    if np.isnan(low):
        raise DataError(
            f"{option} is missing on a row with a label. Fill it in; 0 leaves a row out."
        )
    if low < 0:
        raise DataError(
            f"{option} has a negative value, {quote(low)}. Mend it; 0 leaves a row out."
        )
    if np.isinf(high):
        raise DataError(f"{option} has an infinite value, as a division by 0 gives. Mend it.")
    if option == "counts":
        _require_cases(values)
    elif high > _WEIGHTS[1] or 0 < high < _WEIGHTS[0]:
        raise DataError(
            f"weights reaches {high:.3g}. Divide it by that; its scale changes nothing."
        )
    return values


def _require_cases(counts: Array) -> None:
    fractions = counts[counts != np.floor(counts)]
    if len(fractions):
        raise DataError(
            f"counts must be whole numbers, and one is {quote(fractions[0])}. If a row stands for "
            "a share of a population, pass it as weights=."
        )
    if counts.max() > _MOST_CASES or counts.sum() > _MOST_CASES:
        raise DataError(f"counts may add up to {_MOST_CASES:.0e} at most. Pass it as weights=.")


@dataclass(frozen=True)
class Weighing:
    """The weights of one class."""

    total: float
    squares: float
    heaviest: float

    def merge(self, later: "Weighing") -> "Weighing":
        heaviest = max(self.heaviest, later.heaviest)
        return Weighing(self.total + later.total, self.squares + later.squares, heaviest)


def weigh(weights: Array, codes: Array, n_labels: int) -> list[Weighing]:
    heaviest = np.zeros(n_labels)
    np.maximum.at(heaviest, codes, weights)
    totals, squares = (np.bincount(codes, w, n_labels) for w in (weights, weights * weights))
    return [Weighing(*sums) for sums in zip(totals, squares, heaviest, strict=True)]
