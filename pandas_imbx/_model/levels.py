"""Finds the columns, and pairs of columns, whose levels differ in their class shares.

A level is a value of a nominal column or a number that repeats, as an integer code does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd

from pandas_imbx._model.encoding import MOST_INDICATORS, Column, encode_numbers, level_sizes
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.splits import Split
from pandas_imbx._typing import Array

# These were set on the tuning part of benchmarks/accuracy.py and on benchmarks/noise.py.
# Evidence is in standard errors.
_MOST_CODED_COLUMNS = 256
_LEAST_REPEATED = 0.1  # of a numeric column's rows
_LEVEL_EVIDENCE, _CODE_EVIDENCE, _PAIR_EVIDENCE = 3.0, 3.5, 3.5
_MOST_ENCODED, _MOST_PAIRED, _MOST_PAIRS = 64, 12, 12
_THIN_LEVEL = 30  # rows, on average
_PRIOR_ROWS = (1, 1_000)  # the least and the most that a level is shrunk by
_LEAST_SPREAD = 0.25  # in log odds; a column that varies less is not scaled up to look important

Key = tuple[int, ...]  # one feature, or a pair


@dataclass(frozen=True)
class Unsampled:
    """How the rows outside the sample divide into classes, in each sampled row's level."""

    counts: Array  # (rows, periods, classes)
    ends: Array | None  # the time at which each period ends, if time limits what a split may count

    def thinned(self, share: float, rng: np.random.Generator) -> "Unsampled":
        return Unsampled(rng.binomial(self.counts.astype(np.int64), share), self.ends)

    def by_level(self, codes: Array, rows: Rows, split: Split) -> Array:
        periods = self.counts.shape[1]
        if self.ends is not None and rows.times is not None:
            periods = np.searchsorted(self.ends, rows.times[split.test].min(), side="right")
        table = np.zeros((codes.max() + 1, rows.n_classes))
        table[codes] = self.counts[:, :periods].sum(axis=1)
        return table


@dataclass(frozen=True)
class Levels:
    """Each row's level in the features that have levels. No label is used."""

    singles: dict[int, Array]
    is_nominal: Array
    unsampled: dict[int, Unsampled]
    _pairs: dict[Key, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, x: Array, is_nominal: Array, unsampled: dict[int, Unsampled]) -> "Levels":
        singles = {int(j): x[:, j].astype(np.intp) + 1 for j in np.flatnonzero(is_nominal)}
        numeric = {*np.flatnonzero(~is_nominal)[:_MOST_CODED_COLUMNS].tolist(), *unsampled}
        for j in sorted(numeric - set(singles)):
            codes, values = pd.factorize(x[:, j])
            if j in unsampled or len(values) <= (1 - _LEAST_REPEATED) * (codes >= 0).sum():
                singles[j] = codes + 1
        return cls(singles, is_nominal, unsampled)

    def codes(self, key: Key) -> Array:
        if len(key) == 1:
            return self.singles[key[0]]
        if key not in self._pairs:
            first, second = (self.singles[feature] for feature in key)
            self._pairs[key] = pd.factorize(first * (second.max() + 1) + second)[0]
        return self._pairs[key]

    def has_many(self, feature: int) -> bool:
        return bool(self.singles[feature].max() > MOST_INDICATORS)


def likeness(codes: Array, residuals: Array) -> tuple[float, float]:
    """The correlation between the residuals of two rows of one level, and its z-score.

    This is the moment estimate of an intraclass correlation, with each level weighted by its rows.
    ``residuals`` is (rows, axes), and the axes are taken as uncorrelated.
    """
    sizes = np.bincount(codes)
    inverse = 1 / np.maximum(sizes, 1)
    products, variance = 0.0, 0.0
    for axis in residuals.T:
        squares = axis * axis
        sums, sums_of_squares = np.bincount(codes, axis), np.bincount(codes, squares)
        products += float((sums**2 - sums_of_squares) @ inverse)
        variance += 2 * float(
            (sums_of_squares**2 - np.bincount(codes, squares * squares)) @ inverse**2
        )
    scale = (residuals**2).sum() / len(codes) * np.maximum(sizes - 1, 0).sum()
    return products / (scale + 1e-300), products / np.sqrt(max(variance, 1e-300))


def telling_singles(levels: Levels, train: Array, residuals: Array) -> tuple[list[Key], list[int]]:
    """The features worth encoding by class shares, and those worth trying in pairs."""
    evidence = {j: likeness(codes[train], residuals)[1] for j, codes in levels.singles.items()}
    strongest_first = sorted(evidence, key=lambda j: -evidence[j])
    telling, pairable = [], []
    for j in strongest_first:
        if j in levels.unsampled:  # The sample is too thin to judge it.
            is_telling = True
        elif levels.is_nominal[j]:
            is_telling = levels.has_many(j) and evidence[j] >= _LEVEL_EVIDENCE
        else:
            is_telling = evidence[j] >= _CODE_EVIDENCE
        if is_telling:
            telling.append((j,))
        if is_telling or levels.is_nominal[j] or not levels.has_many(j):
            pairable.append(j)
    return list(telling[:_MOST_ENCODED]), sorted(pairable[:_MOST_PAIRED])


def telling_pairs(levels: Levels, features: list[int], train: Array, residuals: Array) -> list[Key]:
    evidence: dict[Key, float] = {
        pair: likeness(levels.codes(pair)[train], residuals)[1]
        for pair in combinations(features, 2)
    }
    strongest_first = sorted(evidence, key=lambda pair: -evidence[pair])
    return [pair for pair in strongest_first[:_MOST_PAIRS] if evidence[pair] >= _PAIR_EVIDENCE]


def class_share_columns(
    levels: Levels, key: Key, rows: Rows, split: Split, folds: Sequence[tuple[Array, Array]]
) -> list[Column]:
    """Each row's log odds of each class in its level, counted on the split's training rows.

    Each of ``folds`` gives training rows, and the rows that are encoded without counting them.
    scikit-learn's TargetEncoder draws its own folds, which would part the rows of a unit.
    """
    codes, k, train = levels.codes(key), rows.n_classes, split.train
    n_levels = codes.max() + 1

    def count(chosen: Array) -> Array:
        cells = codes[chosen] * k + rows.y[chosen]
        return np.bincount(cells, minlength=n_levels * k).reshape(n_levels, k)

    total = count(train)
    if len(key) == 1 and key[0] in levels.unsampled:
        total = total + levels.unsampled[key[0]].by_level(codes, rows, split)
    prior = prior_rows(total)
    encoded = _log_odds(total, prior, codes)
    for uncounted, members in folds:
        encoded[members] = _log_odds(total - count(uncounted), prior, codes[members])
    encoded -= encoded[train].mean(axis=0)
    encoded /= np.maximum(encoded[train].std(axis=0), _LEAST_SPREAD)
    return [Column(column, column, key) for column in encoded.T]


def size_columns(levels: Levels, key: Key) -> list[Column]:
    """A thin level's size says how far to trust its shares. A nominal column has its own."""
    codes = levels.codes(key)
    if len(key) > 1 or levels.is_nominal[key[0]] or len(codes) >= _THIN_LEVEL * codes.max():
        return []
    return [Column(*views, key) for views in encode_numbers(level_sizes(codes))]


def prior_rows(counts: Array) -> float:
    """The rows at the overall shares to add to each level: the beta-binomial's moment estimate."""
    sizes, shares = counts.sum(axis=1), counts.sum(axis=0) / counts.sum()
    counts, sizes = counts[sizes > 0], sizes[sizes > 0]
    expected = np.outer(sizes, shares)
    chi_square = ((counts - expected) ** 2 / expected).sum() / (len(shares) - 1)
    correlation = (chi_square - (len(sizes) - 1)) / max((sizes - 1).sum(), 1)
    return float(np.clip(1 / max(correlation, 1e-9) - 1, *_PRIOR_ROWS))


def _log_odds(counts: Array, prior: float, codes: Array) -> Array:
    """Against the overall odds. Of two classes, the second says it all."""
    shares = counts.sum(axis=0) / counts.sum()
    smoothed = (counts + prior * shares) / (counts.sum(axis=1, keepdims=True) + prior)
    if len(shares) == 2:
        smoothed, shares = smoothed[:, 1:], shares[1:]
    return np.asarray(np.log(smoothed / (1 - smoothed) * ((1 - shares) / shares))[codes])
