"""The design matrix, and the plain columns that encode one feature each.

Those use no label, and make units, tails, missing values and levels stop mattering. scikit-learn's
transformers check their input in a way that is not safe on our threads: see _parallel.py.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from pandas_imbx._numerics import CACHED_CELLS, Array
from pandas_imbx._sample.rows import Features

_MAX_SOURCES = 3

CalendarPart = Literal["hour", "weekday", "day", "month", "hour and weekday"]
#: A plain column encodes one feature without a label, and a count is the size of a row's level.
Kind = Literal[
    "plain", "count", "codes", "pair", "difference", "quotient", "product", "text", CalendarPart
]

MAX_INDICATORS = 16  # A column with more levels is encoded by the class shares of each.
_NORMAL_90_RANGE = 3.3  # A normal distribution's 5% to 95% range, in standard deviations.
# The normal scores at which a value is remembered: twice as fine as the boosted trees' bins, and
# out to the first and last of a million rows.
_KNOTS = np.arange(-5, 5.01, 1 / 32)


class Views(NamedTuple):
    """One encoded column in two forms, both centred and of about unit spread."""

    score: Array  # normal scores, which only know the order of the values
    value: Array  # the values with their tails pulled in, which keep distances and linearity


class DesignColumn(NamedTuple):
    views: Views
    features: tuple[int, ...]
    kind: Kind


@dataclass(frozen=True)
class DesignMatrix:
    """``scores`` and ``values`` are float32 (rows, columns), stored by column."""

    scores: Array
    values: Array
    sources: Array  # (columns, 3): the features that each is made from, repeated to fill
    kinds: Array

    @classmethod
    def of(cls, columns: Sequence[DesignColumn], n_rows: int) -> "DesignMatrix":
        shape = (len(columns), n_rows)
        sources = [(column.features * _MAX_SOURCES)[:_MAX_SOURCES] for column in columns]
        return cls(
            np.array([column.views.score for column in columns], np.float32).reshape(shape).T,
            np.array([column.views.value for column in columns], np.float32).reshape(shape).T,
            np.array(sources, np.intp).reshape(-1, _MAX_SOURCES),
            np.array([column.kind for column in columns], object),
        )

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def owner(self) -> Array:
        """The first feature that each column is made from."""
        return self.sources[:, 0]

    def take(self, rows: Array) -> "DesignMatrix":
        scores, values = (view.T.take(rows, axis=1).T for view in (self.scores, self.values))
        return replace(self, scores=scores, values=values)

    def head(self, n_rows: int) -> "DesignMatrix":
        return replace(self, scores=self.scores[:n_rows], values=self.values[:n_rows])

    def extended(self, columns: Sequence[DesignColumn]) -> "DesignMatrix":
        if not columns:
            return self
        more = DesignMatrix.of(columns, len(self))
        return DesignMatrix(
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
    """What was learned about one column of numbers. ``fit_numbers`` makes many at once."""

    # In standard deviations: values are compressed from the first, and cut at the second.
    tail_start: float = 4
    tail_end: float = 8
    share_present_: float
    varies_: bool
    # Only a column that varies has the rest. All but the first are of its values over that.
    scale_: float
    knots_: Array
    scores_: Array  # at the knots
    middle_: float
    spread_: float
    mean_: float  # of the compressed values

    @staticmethod
    def of(column: Array) -> "NumberEncoder":
        return fit_numbers(column[None])[0]

    def transform(self, column: Array) -> list[Views]:
        """A flag for missing values if training had any, and then the numbers if they varied."""
        views = self.flags(column)
        if self.varies_:
            scores, values = transform_numbers([self], column[None])
            views.append(Views(scores[0], values[0]))
        return views

    def flags(self, column: Array) -> list[Views]:
        if self.share_present_ == 1:
            return []
        return [_indicator(~np.isnan(column), self.share_present_)]


@np.errstate(over="ignore", under="ignore")  # Extreme values are clipped.
def fit_numbers(x: Array) -> list[NumberEncoder]:
    """For each row of ``x``, which is (columns, rows)."""
    ordered = np.sort(x, axis=1)
    n_present = x.shape[1] - np.isnan(ordered).sum(axis=1)
    last = ordered[np.arange(len(x)), n_present - 1]
    varies = ordered[:, 0] < last
    encoders = [NumberEncoder() for _ in x]
    for encoder, n, its_varies in zip(encoders, n_present.tolist(), varies.tolist(), strict=True):
        encoder.share_present_, encoder.varies_ = n / x.shape[1], its_varies
    if not varies.any():
        return encoders

    scales = np.maximum(-ordered[:, 0], last)[varies]
    ordered, n = ordered[varies] / scales[:, None], n_present[varies]
    low, middles, high = np.take_along_axis(ordered, n[:, None] * [1, 10, 19] // 20, axis=1).T
    spreads = (high - low) / _NORMAL_90_RANGE
    for j in np.flatnonzero(spreads == 0):  # Nearly every row has one value, so the others decide.
        others = ordered[j, : n[j]][ordered[j, : n[j]] != low[j]]
        spreads[j] = np.median(np.abs(others - low[j])) / 3
    tails = NumberEncoder.tail_start, NumberEncoder.tail_end
    means = np.nansum(_compressed(ordered, middles[:, None], spreads[:, None], *tails), axis=1) / n

    by_column = np.column_stack([scales, middles, spreads, means]).tolist()
    learned = zip(compress(encoders, varies), _normal_scores(ordered, n), by_column, strict=True)
    for encoder, knots, numbers in learned:
        encoder.knots_, encoder.scores_ = knots
        encoder.scale_, encoder.middle_, encoder.spread_, encoder.mean_ = numbers
    return encoders


def _normal_scores(ordered: Array, n_present: Array) -> list[tuple[Array, Array]]:
    """For each sorted column, its distinct knots and their scores, whose mean over it is 0."""
    from scipy.special import ndtr, ndtri

    sizes, which = np.unique(n_present, return_inverse=True)
    ranks = np.unique((sizes[:, None] * ndtr(_KNOTS)).astype(np.intp), axis=1)[which]
    knots = np.take_along_axis(ordered, ranks, axis=1)
    is_new = np.diff(knots, axis=1, prepend=-np.inf) > 0
    middle_ranks = ranks + 0.5
    for j in np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1)):  # those with ties
        below, up_to = (ordered[j].searchsorted(knots[j], side) for side in ("left", "right"))
        middle_ranks[j] = (below + up_to) / 2
    # The distinct knots of one column after another.
    knots, scores = knots[is_new], ndtri(middle_ranks / n_present[:, None])[is_new]
    n_knots = is_new.sum(axis=1)
    spans = [slice(*ends) for ends in pairwise([0, *n_knots.cumsum().tolist()])]
    of_rows = [np.interp(ordered[j], knots[span], scores[span]) for j, span in enumerate(spans)]
    scores -= np.repeat(np.nansum(of_rows, axis=1) / n_present, n_knots)
    return [(knots[span], scores[span]) for span in spans]


@np.errstate(over="ignore", under="ignore")
def transform_numbers(encoders: list[NumberEncoder], x: Array) -> tuple[Array, Array]:
    """The scores and values of (columns, rows) numbers that varied; 0 where they are missing."""
    learned = [
        (e.scale_, e.mean_, e.middle_, e.spread_, e.tail_start, e.tail_end) for e in encoders
    ]
    scales, means, *shape = np.array(learned).T[:, :, None]
    scaled = x / scales
    scores = np.empty(x.shape, np.float32)
    for j, encoder in enumerate(encoders):
        scores[j] = np.interp(scaled[j], encoder.knots_, encoder.scores_)
    values = _compressed(scaled, *shape) - means.astype(np.float32)
    is_missing = np.isnan(x)
    scores[is_missing] = values[is_missing] = 0
    return scores, values


def _compressed(scaled: Array, middle: Any, spread: Any, tail_start: Any, tail_end: Any) -> Array:
    deviates = ((scaled - middle) / (tail_start * spread)).astype(np.float32)
    start, end = np.float32(tail_start), np.float32(tail_end)
    return np.asarray(np.maximum(np.minimum(start * np.arcsinh(deviates), end), -end))


class IndicatorEncoder:
    """A flag for each of a few levels. A level that training did not have is left at the mean."""

    def fit(self, column: Array) -> Self:
        codes, levels = pd.factorize(column)
        self.levels_ = levels if 1 < len(levels) <= MAX_INDICATORS else levels[:0]
        self.shares_ = np.bincount(codes)[: len(self.levels_)] / len(codes)
        return self

    def flags(self, column: Array) -> list[Views]:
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
        x = features.x.T
        numeric = np.flatnonzero(~features.is_nominal)
        numbers = (e for some in _in_cache(numeric, len(features)) for e in fit_numbers(x[some]))
        self.encoders_: list[NumberEncoder | IndicatorEncoder] = [
            IndicatorEncoder().fit(x[feature]) if is_nominal else next(numbers)
            for feature, is_nominal in enumerate(features.is_nominal.tolist())
        ]
        return self

    def transform(self, features: Features) -> DesignMatrix:
        """A feature's flags come first, and then its numbers."""
        x = features.x.T
        owners: list[int] = []
        flags: dict[int, Array] = {}
        numbers: dict[int, NumberEncoder] = {}  # Both are by their position in the design.
        for feature, encoder in enumerate(self.encoders_):
            for views in encoder.flags(x[feature]):
                flags[len(owners)] = views.score
                owners.append(feature)
            if isinstance(encoder, NumberEncoder) and encoder.varies_:
                numbers[len(owners)] = encoder
                owners.append(feature)

        # Nominal columns of many levels may leave nothing to encode without a label.
        sources = np.array(owners or [0], np.intp)
        scores, values = np.zeros((2, len(sources), len(features)), np.float32)
        for position, flag in flags.items():
            scores[position] = values[position] = flag
        for some in _in_cache(np.array(list(numbers), np.intp), len(features)):
            encoders = [numbers[position] for position in some.tolist()]
            scores[some], values[some] = transform_numbers(encoders, x[sources[some]])
        kinds = np.full(len(sources), "plain", object)
        return DesignMatrix(
            scores.T, values.T, sources[:, None].repeat(_MAX_SOURCES, axis=1), kinds
        )


def _in_cache(columns: Array, n_rows: int) -> Iterator[Array]:
    """As many at a time as stay in the processor's cache."""
    step = max(CACHED_CELLS // 4 // max(n_rows, 1), 1)
    return (columns[start : start + step] for start in range(0, len(columns), step))


def plain_columns(features: Features) -> DesignMatrix:
    """These rows, encoded without their labels, for the steps that predict no new row."""
    return ColumnEncoder().fit(features).transform(features)
