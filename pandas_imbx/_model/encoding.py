"""Encodes features so that units, tails, gaps and levels stop mattering. No label is used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pandas_imbx._typing import Array

MOST_INDICATORS = 16  # A column with more levels is encoded by the class shares of each.
_MOST_SOURCES = 3
_NORMAL_90_RANGE = 3.3  # A normal distribution's 5% to 95% range, in standard deviations.
_TAIL_START, _TAIL_END = 4, 8  # In standard deviations: compressed from the first, cut at the last.


class Column(NamedTuple):
    score: Array
    value: Array
    features: tuple[int, ...]  # that it is made from


@dataclass(frozen=True)
class Design:
    """Two float32 views of the same (rows, columns), both centred and of about unit spread."""

    scores: Array  # normal scores, which only know the order of the values
    values: Array  # the values with their tails pulled in, which keep gaps and linearity
    sources: Array  # (columns, 3): the features that each is made from, repeated to fill

    @classmethod
    def of(cls, columns: Sequence[Column], n_rows: int) -> "Design":
        shape = (len(columns), n_rows)
        sources = [(column.features * _MOST_SOURCES)[:_MOST_SOURCES] for column in columns]
        return cls(
            np.array([column.score for column in columns], np.float32).reshape(shape).T,
            np.array([column.value for column in columns], np.float32).reshape(shape).T,
            np.array(sources, np.intp).reshape(-1, _MOST_SOURCES),
        )

    @property
    def owner(self) -> Array:
        """The first feature that each column is made from."""
        return self.sources[:, 0]

    def take(self, columns: Array) -> "Design":
        return Design(self.scores[:, columns], self.values[:, columns], self.sources[columns])

    def extended(self, columns: Sequence[Column]) -> "Design":
        if not columns:
            return self
        more = Design.of(columns, len(self.scores))
        return Design(
            np.vstack([self.scores.T, more.scores.T]).T,
            np.vstack([self.values.T, more.values.T]).T,
            np.vstack([self.sources, more.sources]),
        )


def block(view: Array, rows: Array, columns: Array) -> Array:
    """Some rows of some columns. A view is stored by column, so this order copies least."""
    return np.asarray(view.T[columns].take(rows, axis=1).T)


def build_design(x: Array, is_nominal: Array) -> Design:
    """Nominal columns hold codes, with -1 for missing. Those of many levels give their sizes."""
    columns = []
    for feature, column in enumerate(x.T):
        if not is_nominal[feature]:
            encoded = encode_numbers(column)
        elif column.max() < MOST_INDICATORS:
            encoded = _indicators(column)
        else:
            encoded = encode_numbers(level_sizes(column.astype(np.intp) + 1))
        columns += [Column(score, value, (feature,)) for score, value in encoded]
    return Design.of(columns, len(x))


def level_sizes(codes: Array) -> Array:
    return np.asarray(np.log(np.bincount(codes)[codes]))


def _indicator(flag: Array) -> tuple[Array, Array]:
    centred = (2 * (flag - flag.mean())).astype(np.float32)  # A rare level stays near its mean.
    return centred, centred


def _indicators(codes: Array) -> Iterator[tuple[Array, Array]]:
    levels = np.flatnonzero(np.bincount(codes.astype(np.intp) + 1)) - 1
    for level in levels[1:] if len(levels) == 2 else levels:
        yield _indicator(codes == level)


def encode_numbers(column: Array) -> Iterator[tuple[Array, Array]]:
    """A flag for the gaps if there are any, and then the numbers if they vary."""
    from scipy.special import ndtri

    present = ~np.isnan(column)
    if not present.all():
        yield _indicator(present)
    distinct, codes, counts = np.unique(column[present], return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return
    below = counts.cumsum() / len(codes)
    normal = ndtri(below - counts / (2 * len(codes)))

    distinct = distinct / np.abs(distinct).max()
    low, middle, high = distinct[np.searchsorted(below, [0.05, 0.5, 0.95])]
    spread = (high - low) / _NORMAL_90_RANGE
    if spread == 0:  # Nearly every row has one value, so the others set the scale.
        spread = np.median(np.abs(distinct - middle)) / 3
    tamed = _TAIL_START * np.arcsinh((distinct - middle) / (_TAIL_START * spread))
    tamed = np.clip(tamed, -_TAIL_END, _TAIL_END)

    score, value = np.zeros((2, len(column)), np.float32)
    score[present] = (normal - np.average(normal, weights=counts))[codes]
    value[present] = (tamed - np.average(tamed, weights=counts))[codes]
    yield score, value
