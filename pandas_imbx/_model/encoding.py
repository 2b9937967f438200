"""Encodes each feature so that units, tails, missing values and levels stop mattering.

No label is used. scikit-learn's transformers check their input in a way that is not safe on our
threads: see _process.py.
"""

from typing import Self

import numpy as np
import pandas as pd

from pandas_imbx._model.design import Column, Design, Views
from pandas_imbx._model.features import Features
from pandas_imbx._typing import Array

MOST_INDICATORS = 16  # A column with more levels is encoded by the class shares of each.
_NORMAL_90_RANGE = 3.3  # A normal distribution's 5% to 95% range, in standard deviations.
_TAIL_START, _TAIL_END = 4, 8  # In standard deviations: compressed from the first, cut at the last.
# The normal scores at which a value is remembered: twice as fine as the boosted trees' bins, and
# out to the first and last of a million rows.
_KNOTS = np.arange(-5, 5.01, 1 / 32)


class NumberEncoder:
    """A flag for missing values if training had any, and then the numbers if they varied."""

    @np.errstate(over="ignore", under="ignore")  # Extreme values are clipped.
    def fit(self, column: Array) -> Self:
        from scipy.special import ndtr, ndtri

        ordered = np.sort(column)
        ordered = ordered[: np.searchsorted(ordered, np.nan)]
        n = len(ordered)
        self.share_present_ = n / len(column)
        self.varies_ = bool(n and ordered[0] < ordered[-1])
        if not self.varies_:
            return self

        self.scale_ = max(-ordered[0], ordered[-1])
        ordered /= self.scale_
        knots = ordered[(ndtr(_KNOTS) * n).astype(np.intp)]
        self.knots_ = knots[np.append(True, knots[1:] > knots[:-1])]
        below, up_to = (np.searchsorted(ordered, self.knots_, side) for side in ("left", "right"))
        self.scores_ = ndtri((below + up_to) / (2 * n))

        low, self.middle_, high = ordered[[n // 20, n // 2, 19 * n // 20]]
        self.spread_ = (high - low) / _NORMAL_90_RANGE
        if self.spread_ == 0:  # Nearly every row has one value, so the others set the scale.
            self.spread_ = np.median(np.abs(ordered[ordered != low] - low)) / 3
        self.scores_ -= np.interp(ordered, self.knots_, self.scores_).mean()
        self.mean_ = self._tamed(ordered).mean()
        return self

    @np.errstate(over="ignore", under="ignore")
    def transform(self, column: Array) -> list[Views]:
        is_missing = np.isnan(column)
        views = [_indicator(~is_missing, self.share_present_)] if self.share_present_ < 1 else []
        if self.varies_:
            scaled = column / self.scale_
            score = np.interp(scaled, self.knots_, self.scores_).astype(np.float32)
            value = self._tamed(scaled) - self.mean_
            score[is_missing] = value[is_missing] = 0
            views.append(Views(score, value))
        return views

    def _tamed(self, scaled: Array) -> Array:
        deviates = ((scaled - self.middle_) / (_TAIL_START * self.spread_)).astype(np.float32)
        return np.asarray((_TAIL_START * np.arcsinh(deviates)).clip(-_TAIL_END, _TAIL_END))


class IndicatorEncoder:
    """A flag for each of a few levels. A level that training did not have is left at the mean."""

    def fit(self, column: Array) -> Self:
        codes, levels = pd.factorize(column)
        self.levels_ = levels if 1 < len(levels) <= MOST_INDICATORS else levels[:0]
        self.shares_ = np.bincount(codes)[: len(self.levels_)] / len(codes)
        return self

    def transform(self, column: Array) -> list[Views]:
        flags = column == self.levels_[:, None]
        flags = np.where(flags.any(axis=0), flags, self.shares_[:, None])
        views = [_indicator(flag, share) for flag, share in zip(flags, self.shares_, strict=True)]
        return views[1:] if len(views) == 2 else views


def _indicator(flag: Array, share: float) -> Views:
    centred = (2 * (flag - share)).astype(np.float32)  # A rare level stays near its mean.
    return Views(centred, centred)


class ColumnEncoder:
    """Gives each feature the encoder of its kind."""

    def fit(self, features: Features) -> Self:
        self.encoders_ = [
            (IndicatorEncoder() if is_nominal else NumberEncoder()).fit(column)
            for column, is_nominal in zip(features.x.T, features.is_nominal, strict=True)
        ]
        return self

    def transform(self, features: Features) -> Design:
        columns = [
            Column(views, (feature,), "plain")
            for feature, encoder in enumerate(self.encoders_)
            for views in encoder.transform(features.x[:, feature])
        ]
        if not columns:  # Nominal columns of many levels leave nothing to encode without a label.
            columns = [Column(Views(*np.zeros((2, len(features)))), (0,), "plain")]
        return Design.of(columns, len(features))
