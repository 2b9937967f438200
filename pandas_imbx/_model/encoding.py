"""Encodes features so that units, tails, gaps and levels stop mattering."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pandas_imbx._model.class_shares import by_class_share
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.splits import Split
from pandas_imbx._typing import Array

_MOST_INDICATORS = 16  # A column with more levels is encoded by the class shares of each.
_NORMAL_90_RANGE = 3.3  # A normal distribution's 5% to 95% range, in standard deviations.
_TAIL_START, _TAIL_END = 4, 8  # In standard deviations: compressed from the first, cut at the last.


@dataclass(frozen=True)
class Design:
    """Two float32 views of the same (rows, columns), both centred and of about unit spread."""

    scores: Array  # normal scores, which only know the order of the values
    values: Array  # the values with their tails pulled in, which keep gaps and linearity
    owner: Array  # the feature that each column comes from
    many_levels: dict[int, Array]  # codes of the nominal features not yet among the columns

    @property
    def n_features(self) -> int:
        return max([*self.owner.tolist(), *self.many_levels]) + 1

    def with_class_shares(self, rows: Rows, train: Array, inner: Sequence[Split]) -> "Design":
        """The design with every feature encoded, from the labels of the training rows alone."""
        if not self.many_levels:
            return self
        encoded = [by_class_share(c, rows, train, inner) for c in self.many_levels.values()]
        owners = np.repeat(list(self.many_levels), encoded[0].shape[1])
        scores, values = np.hstack([self.scores, *encoded]), np.hstack([self.values, *encoded])
        return Design(scores, values, np.concatenate([self.owner, owners]), {})


def build_design(x: Array, is_nominal: Array) -> Design:
    """Encode whatever needs no label. Nominal columns hold codes, with -1 for missing."""
    scores, values, owner, many_levels = [], [], [], {}
    for feature, column in enumerate(x.T):
        if is_nominal[feature] and column.max() >= _MOST_INDICATORS:
            many_levels[feature] = column.astype(np.intp) + 1
            continue
        for score, value in _nominal(column) if is_nominal[feature] else _numeric(column):
            scores.append(score)
            values.append(value)
            owner.append(feature)
    return Design(
        _as_matrix(scores, len(x)),
        _as_matrix(values, len(x)),
        np.array(owner, np.intp),
        many_levels,
    )


def _as_matrix(columns: list[Array], n_rows: int) -> Array:
    return np.array(columns, np.float32).reshape(len(columns), n_rows).T.copy()


def _indicator(flag: Array) -> tuple[Array, Array]:
    centred = (2 * (flag - flag.mean())).astype(np.float32)  # A rare level stays near its mean.
    return centred, centred


def _nominal(codes: Array) -> Iterator[tuple[Array, Array]]:
    levels = np.unique(codes)
    for level in levels[1:] if len(levels) == 2 else levels:
        yield _indicator(codes == level)


def _numeric(column: Array) -> Iterator[tuple[Array, Array]]:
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
