"""The design matrix, and the *plain* columns that encode one feature each without a label.

Plain columns make units, tails, missing values and levels stop mattering. Every column has two
*views*: its *scores* are rank-based normal scores, and its *values* are robustly standardised
numbers with compressed tails. A *flag* is a centred indicator, and is the same in both views.

scikit-learn's transformers check their input in a way that is not safe on our threads: see
_parallel.py.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from pandas_imbx._numerics import CACHED_ELEMENTS, Array
from pandas_imbx._sample.rows import Features

_MAX_SOURCES = 3  # features in one column: the most is a product of three

#: A part of a date that comes round again. "day" is the day of the month.
CalendarPart = Literal["hour", "weekday", "day", "month", "hour and weekday"]
#: How a column was made. "plain" encodes one feature without a label, and "count" is the size of a
#: row's level. "codes" and "pair" are target encodings of the levels of one feature and of two, and
#: a calendar part is a target encoding of that part.
Kind = Literal[
    "plain", "count", "codes", "pair", "difference", "quotient", "product", "text", CalendarPart
]

#: The most levels that get a flag each, by judgement. A feature with more can be target encoded.
MAX_INDICATORS = 16
_NORMAL_90_RANGE = 3.3  # A normal distribution's 5% to 95% range, in standard deviations.
# In a nearly constant column, the typical other value is put this many spreads out: a judgement.
_SPREADS_TO_OTHER_VALUES = 3
# The normal scores at which a column's quantiles are stored: twice as fine as the boosted trees'
# bins, and out to the first and last of a million rows.
_KNOTS = np.arange(-5, 5.01, 1 / 32)


class Views(NamedTuple):
    """The two views of one encoded column. Each is (rows,), centred and of about unit spread."""

    score: Array  # normal scores, which only know the order of the values
    value: Array  # the values with their tails pulled in, which keep distances and linearity


class DesignColumn(NamedTuple):
    """One column of a design matrix, and how it was made."""

    views: Views
    features: tuple[int, ...]  # those that it is made from
    kind: Kind


@dataclass(frozen=True)
class DesignMatrix:
    """Encoded rows in both views, with the origin of each column. Nothing in it is missing."""

    scores: Array  # (rows, columns) of float32, stored by column
    values: Array  # the same
    sources: Array  # (columns, 3): the features that each is made from, repeated to fill
    kinds: Array  # (columns,): each one's ``Kind``

    @classmethod
    def of(cls, columns: Sequence[DesignColumn], n_rows: int) -> "DesignMatrix":
        """Stack columns of ``n_rows`` rows each into a matrix. There may be none."""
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
        """The first feature that each column is made from, as (columns,)."""
        return self.sources[:, 0]

    def take(self, rows: Array) -> "DesignMatrix":
        """Copy the rows at these indices, still stored by column."""
        scores, values = (view.T.take(rows, axis=1).T for view in (self.scores, self.values))
        return replace(self, scores=scores, values=values)

    def head(self, n_rows: int) -> "DesignMatrix":
        """Return the first rows, without copying them."""
        return replace(self, scores=self.scores[:n_rows], values=self.values[:n_rows])

    def extended(self, columns: Sequence[DesignColumn]) -> "DesignMatrix":
        """Return a matrix with these columns added on the right."""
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
    """Copy a (rows, columns) block out of a matrix, by indices. ``rows=None`` takes every row.

    The matrix is stored by column, so choosing the columns first copies least.
    """
    chosen = view.T[columns]
    return np.asarray((chosen if rows is None else chosen.take(rows, axis=1)).T)


class NumberEncoder:
    """Turns one column of numbers into its two views. ``fit_numbers`` fits many at once."""

    # Both are judgements, in spreads from the median.
    tail_start: float = 4  # Values are compressed beyond about this distance.
    tail_end: float = 8  # The compressed values are clipped here.
    share_present_: float  # of the training rows
    varies_: bool  # whether they had two different numbers
    # Only a column that varies has the attributes below.
    scale_: float  # the largest magnitude; the others describe the numbers divided by this
    knots_: Array  # (knots,): distinct quantiles, between which the scores are interpolated
    scores_: Array  # (knots,): the normal score of each
    middle_: float  # the median
    spread_: float  # a robust standard deviation
    mean_: float  # of the compressed values

    @staticmethod
    def of(column: Array) -> "NumberEncoder":
        """Fit an encoder to (rows,) numbers, in which NaN is missing."""
        return fit_numbers(column[None])[0]

    def transform(self, column: Array) -> list[Views]:
        """Encode (rows,) numbers as up to two columns: any flag, and the numbers if they varied."""
        views = self.flags(column)
        if self.varies_:
            scores, values = transform_numbers([self], column[None])
            views.append(Views(scores[0], values[0]))
        return views

    def flags(self, column: Array) -> list[Views]:
        """Return a flag for the cells that are filled, or none if training had no missing cell."""
        if self.share_present_ == 1:
            return []
        return [_indicator(~np.isnan(column), self.share_present_)]


@np.errstate(over="ignore", under="ignore")  # Extreme values are clipped.
def fit_numbers(x: Array) -> list[NumberEncoder]:
    """Fit an encoder to each column of numbers. ``x`` is transposed: (columns, rows)."""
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
    ranks = n[:, None] * [1, 10, 19] // 20  # of the 5%, 50% and 95% quantiles
    low, middles, high = np.take_along_axis(ordered, ranks, axis=1).T
    spreads = (high - low) / _NORMAL_90_RANGE
    for j in np.flatnonzero(spreads == 0):  # Nearly every row has one value, so the others decide.
        others = ordered[j, : n[j]][ordered[j, : n[j]] != low[j]]
        spreads[j] = np.median(np.abs(others - low[j])) / _SPREADS_TO_OTHER_VALUES
    tails = NumberEncoder.tail_start, NumberEncoder.tail_end
    means = np.nansum(_compressed(ordered, middles[:, None], spreads[:, None], *tails), axis=1) / n

    by_column = np.column_stack([scales, middles, spreads, means]).tolist()
    learned = zip(compress(encoders, varies), _normal_scores(ordered, n), by_column, strict=True)
    for encoder, knots, numbers in learned:
        encoder.knots_, encoder.scores_ = knots
        encoder.scale_, encoder.middle_, encoder.spread_, encoder.mean_ = numbers
    return encoders


def _normal_scores(ordered: Array, n_present: Array) -> list[tuple[Array, Array]]:
    """Tabulate the rank-based inverse normal transform of each column. Ties get their mid-rank.

    ``ordered`` is (columns, rows), each column sorted with NaN last, and ``n_present`` counts each
    one's numbers. Returns each column's distinct knots and their scores, which are shifted so that
    the column's mean score is 0.
    """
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
    """Encode (columns, rows) numbers, with one encoder for each column. All must have varied.

    Returns the scores and the values, both (columns, rows) of float32, with 0 for a missing cell.
    """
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
    """Standardise numbers, pull in their tails by the inverse hyperbolic sine, and clip them.

    The result is nearly linear within ``tail_start`` spreads of the middle, and logarithmic beyond.
    """
    deviates = ((scaled - middle) / (tail_start * spread)).astype(np.float32)
    start, end = np.float32(tail_start), np.float32(tail_end)
    return np.asarray(np.maximum(np.minimum(start * np.arcsinh(deviates), end), -end))


class IndicatorEncoder:
    """One-hot encodes a feature of a few levels. A level that training lacked is at the mean."""

    def fit(self, column: Array) -> Self:
        """Learn the levels of (rows,) codes and their shares, unless there is one or too many."""
        codes, levels = pd.factorize(column)
        self.levels_ = levels if 1 < len(levels) <= MAX_INDICATORS else levels[:0]
        self.shares_ = np.bincount(codes)[: len(self.levels_)] / len(codes)
        return self

    def flags(self, column: Array) -> list[Views]:
        """Return a flag for each learned level. Of two levels, only the second needs one."""
        flags = column == self.levels_[:, None]
        flags = np.where(flags.any(axis=0), flags, self.shares_[:, None])
        views = [_indicator(flag, share) for flag, share in zip(flags, self.shares_, strict=True)]
        return views[1:] if len(views) == 2 else views


def _indicator(flag: Array, share: float) -> Views:
    """Centre an indicator on its ``share`` of the training rows. An even one has unit spread."""
    centred = (2 * (flag - share)).astype(np.float32)  # A rare level stays near its mean.
    return Views(centred, centred)


class ColumnEncoder:
    """Makes the plain columns of all the features."""

    def fit(self, features: Features) -> Self:
        """Fit ``encoders_``, one for each feature: indicators if it is nominal, else numbers."""
        x = features.x.T
        numeric = np.flatnonzero(~features.is_nominal)
        numbers = (e for some in _in_cache(numeric, len(features)) for e in fit_numbers(x[some]))
        self.encoders_: list[NumberEncoder | IndicatorEncoder] = [
            IndicatorEncoder().fit(x[feature]) if is_nominal else next(numbers)
            for feature, is_nominal in enumerate(features.is_nominal.tolist())
        ]
        return self

    def transform(self, features: Features) -> DesignMatrix:
        """Encode the features in order. A feature's flags come first, and then its numbers."""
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

        # Nominal features of many levels may leave nothing to encode without a label. The matrix
        # then gets one column of zeros.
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
    """Yield the column indices in batches that are small enough for the processor's cache."""
    step = max(CACHED_ELEMENTS // 4 // max(n_rows, 1), 1)
    return (columns[start : start + step] for start in range(0, len(columns), step))


def plain_columns(features: Features) -> DesignMatrix:
    """Fit the plain columns to these rows and encode them, for a step that predicts no new row."""
    return ColumnEncoder().fit(features).transform(features)
