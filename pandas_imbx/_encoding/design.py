"""The design matrix, and the plain columns that encode one feature each.

Those use no label, and make units, tails, missing values and levels stop mattering. scikit-learn's
transformers check their input in a way that is not safe on our threads: see _parallel.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from pandas_imbx._cache import cached
from pandas_imbx._numerics import Array
from pandas_imbx._sample.reading import Reading, draw_sample
from pandas_imbx._sample.rows import Features

_MOST_SOURCES = 3

CalendarPart = Literal["hour", "weekday", "day", "month", "hour and weekday"]
#: A plain column encodes one feature without a label, and a count is the size of a row's level.
Kind = Literal[
    "plain", "count", "codes", "pair", "difference", "quotient", "product", "text", CalendarPart
]

MOST_INDICATORS = 16  # A column with more levels is encoded by the class shares of each.
_NORMAL_90_RANGE = 3.3  # A normal distribution's 5% to 95% range, in standard deviations.
# The normal scores at which a value is remembered: twice as fine as the boosted trees' bins, and
# out to the first and last of a million rows.
_KNOTS = np.arange(-5, 5.01, 1 / 32)


class Views(NamedTuple):
    """One encoded column in two forms, both centred and of about unit spread."""

    score: Array  # normal scores, which only know the order of the values
    value: Array  # the values with their tails pulled in, which keep distances and linearity


class Column(NamedTuple):
    views: Views
    features: tuple[int, ...]
    kind: Kind


@dataclass(frozen=True)
class Design:
    """``scores`` and ``values`` are float32 (rows, columns), stored by column."""

    scores: Array
    values: Array
    sources: Array  # (columns, 3): the features that each is made from, repeated to fill
    kinds: Array

    @classmethod
    def of(cls, columns: Sequence[Column], n_rows: int) -> "Design":
        shape = (len(columns), n_rows)
        sources = [(column.features * _MOST_SOURCES)[:_MOST_SOURCES] for column in columns]
        return cls(
            np.array([column.views.score for column in columns], np.float32).reshape(shape).T,
            np.array([column.views.value for column in columns], np.float32).reshape(shape).T,
            np.array(sources, np.intp).reshape(-1, _MOST_SOURCES),
            np.array([column.kind for column in columns], object),
        )

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def owner(self) -> Array:
        """The first feature that each column is made from."""
        return self.sources[:, 0]

    def take(self, rows: Array) -> "Design":
        scores, values = (view.T.take(rows, axis=1).T for view in (self.scores, self.values))
        return replace(self, scores=scores, values=values)

    def head(self, n_rows: int) -> "Design":
        return replace(self, scores=self.scores[:n_rows], values=self.values[:n_rows])

    def select(self, columns: Array) -> "Design":
        scores, values = self.scores[:, columns], self.values[:, columns]
        return Design(scores, values, self.sources[columns], self.kinds[columns])

    def extended(self, columns: Sequence[Column]) -> "Design":
        if not columns:
            return self
        more = Design.of(columns, len(self))
        return Design(
            np.vstack([self.scores.T, more.scores.T]).T,
            np.vstack([self.values.T, more.values.T]).T,
            np.vstack([self.sources, more.sources]),
            np.concatenate([self.kinds, more.kinds]),
        )


def block(view: Array, rows: Array | None, columns: Array) -> Array:
    """Some rows, or all, of some columns. A view is stored by column: this order copies least."""
    chosen = view.T[columns]
    return np.asarray((chosen if rows is None else chosen.take(rows, axis=1)).T)


class NumberEncoder:
    """A flag for missing values if training had any, and then the numbers if they varied."""

    # In standard deviations: values are compressed from the first, and cut at the second.
    tail_start: float = 4
    tail_end: float = 8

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
        deviates = ((scaled - self.middle_) / (self.tail_start * self.spread_)).astype(np.float32)
        compressed = self.tail_start * np.arcsinh(deviates)
        return np.asarray(np.maximum(np.minimum(compressed, self.tail_end), -self.tail_end))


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


@cached
def plain_columns(reading: Reading) -> Design:
    """The whole sample, encoded without its labels, for the steps that predict no new row."""
    features = draw_sample(reading).sample.features
    return ColumnEncoder().fit(features).transform(features)
