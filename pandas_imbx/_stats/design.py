"""Encodes features so that units, tails, gaps and levels stop mattering."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from pandas_imbx._stats.contingency import dirichlet_evidence
from pandas_imbx._stats.sampling import N_FOLDS, Rows
from pandas_imbx._typing import Array

_MOST_INDICATORS = 16  # A column with more levels is encoded by the class shares of each.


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

    def for_fold(self, rows: Rows, folds: Array, held_out: int) -> "Design":
        """The design with every feature encoded, using no label of the held-out fold."""
        if not self.many_levels:
            return self
        encoded = [_by_class_share(c, rows, folds, held_out) for c in self.many_levels.values()]
        owners = np.repeat(list(self.many_levels), encoded[0].shape[1])
        scores, values = np.hstack([self.scores, *encoded]), np.hstack([self.values, *encoded])
        return Design(scores, values, np.r_[self.owner, owners], {})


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
    shape = (len(owner), len(x))
    both = (np.array(part, np.float32).reshape(shape).T.copy() for part in (scores, values))
    return Design(next(both), next(both), np.array(owner, np.intp), many_levels)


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
    spread = (high - low) / 3.3 or np.median(np.abs(distinct - middle)) / 3
    tamed = np.clip(4 * np.arcsinh((distinct - middle) / (4 * spread)), -8, 8)

    score, value = np.zeros((2, len(column)), np.float32)
    score[present] = (normal - np.average(normal, weights=counts))[codes]
    value[present] = (tamed - np.average(tamed, weights=counts))[codes]
    yield score, value


def _by_class_share(codes: Array, rows: Rows, folds: Array, held_out: int) -> Array:
    """Each level's log odds of each class, counted on training folds other than the row's own."""
    k, n_levels = rows.n_classes, codes.max() + 1
    cells = (folds * n_levels + codes) * k + rows.y
    counts = np.bincount(cells, minlength=N_FOLDS * n_levels * k).reshape(N_FOLDS, n_levels, k)
    counts[held_out] = 0
    total = counts.sum(axis=0)
    others = total - counts
    shares = others.sum(axis=1, keepdims=True) / others.sum(axis=(1, 2), keepdims=True)
    # Shrink by as many rows as best explain the table.
    prior = max((4.0**power for power in range(6)), key=partial(dirichlet_evidence, total))
    smoothed = (others + prior * shares) / (others.sum(axis=2, keepdims=True) + prior)
    odds = np.log(smoothed / shares) - np.log((1 - smoothed) / (1 - shares))
    encoded = odds[folds, codes][:, 1:] if k == 2 else odds[folds, codes]
    return np.asarray(encoded / np.maximum(encoded.std(axis=0), 0.25), np.float32)


def spread_ties(columns: Array, rng: "np.random.Generator") -> Array:
    """Normal scores with ties broken at random, which gives a discrete column a density."""
    spread = np.empty(columns.shape)
    for j, column in enumerate(columns.T):
        shuffle = rng.permutation(len(column))
        order = shuffle[np.argsort(column[shuffle], kind="stable")]
        # A sorted sample rather than quantiles: neighbour estimates assume irregular gaps.
        scores = np.sort(rng.standard_normal(len(column)))
        # Tied rows take only half their room, so that neighbours seldom cross to another value.
        tie = np.r_[0, np.cumsum(np.diff(column[order]) != 0)]
        spread[order, j] = (scores + (np.bincount(tie, scores) / np.bincount(tie))[tie]) / 2
    return spread
