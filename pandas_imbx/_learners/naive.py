"""Scores that add up each column's own evidence, as if the columns were independent.

They have far less to estimate than a joint fit, so they learn from a few rare rows what that
cannot. Dependent columns make them overconfident, which the blend's weight corrects.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pandas_imbx._encoding.design_matrix import DesignMatrix, block
from pandas_imbx._encoding.screening import Screened
from pandas_imbx._learners.fitting import Learner
from pandas_imbx._numerics import Array, Linear, effective_size, membership
from pandas_imbx._sample.rows import subsample

# These were set on the tuning part of benchmarks/accuracy.py.
_EFFECTS_EACH_SIDE, _EM_STEPS = 20, 40
_PRIOR_NULL_COLUMNS, _PRIOR_OTHER_COLUMNS = 2.0, 0.8  # added to the columns that were seen
_BLUR_FACTOR, _BLUR_POWER = 0.6, -0.2  # Silverman's rule has 1.06, which flattens a sharp peak.
_PRIOR_ROWS = 0.2  # of the smallest class, added to each stretch as wide as the blur

_FURTHEST_EFFECT = 10.0  # Keeps the effects within half a standard error of each other.
# Encoded columns have a spread near 1. Scaling up one that hardly varies would let an odd value in
# one new row outweigh all the other rows in the blend.
_MIN_SPREAD = 0.1


class Shifts(Learner):
    """For a class that lies a little to one side in many columns."""

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        fit = subsample(y, self.max_rows, self.rng())
        self.columns_ = train.screen.ranking
        x = block(train.design.scores, fit, self.columns_)
        self.model_ = fit_shifts(x, y[fit], sample_weight[fit])
        return self

    def decision_function(self, design: DesignMatrix) -> Array:
        return self.model_.logits(design.scores[:, self.columns_].astype(float))


class Spreads(Learner):
    """For a class that is a little wider or narrower in many columns."""

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        fit = subsample(y, self.max_rows, self.rng())
        self.columns_ = train.screen.ranking
        x = block(train.design.values, fit, self.columns_)
        self.model_ = fit_spreads(x, y[fit], sample_weight[fit])
        return self

    def decision_function(self, design: DesignMatrix) -> Array:
        return self.model_.logits(design.values[:, self.columns_].astype(float) ** 2)


@dataclass(kw_only=True)
class NaiveBayes(Learner):
    """For columns whose odds rise and fall again, as they do in heavy tails."""

    max_columns: int = 64
    bins_per_unit: int = 16
    furthest_score: int = 4

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        fit = subsample(y, self.max_rows, self.rng())
        self.columns_ = train.screen.relevant[: self.max_columns]
        x = block(train.design.scores, fit, self.columns_)
        self.log_densities_ = self._log_densities(self._bins(x), y[fit], sample_weight[fit])
        return self

    def decision_function(self, design: DesignMatrix) -> Array:
        bins = self._bins(design.scores[:, self.columns_])
        columns = zip(self.log_densities_, bins.T, strict=True)
        return np.asarray(sum(by_bin.take(of_rows, axis=0) for by_bin, of_rows in columns))

    def _log_densities(self, bins: Array, y: Array, weights: Array) -> Array:
        """(columns, bins, classes), from each class's blurred histograms."""
        from scipy.ndimage import gaussian_filter1d

        sizes = np.bincount(y, weights)
        n_bins = 2 * self.furthest_score * self.bins_per_unit + 1
        k = len(sizes)
        blur = _BLUR_FACTOR * sizes.min() ** _BLUR_POWER * self.bins_per_unit
        counts = np.array([np.bincount(column * k + y, weights, n_bins * k) for column in bins.T])
        densities = gaussian_filter1d(counts.reshape(-1, n_bins, k) / sizes, blur, axis=1)
        return np.asarray(np.log(densities + _PRIOR_ROWS / (sizes.min() * blur)))

    def _bins(self, scores: Array) -> Array:
        from_lowest = (
            np.clip(scores, -self.furthest_score, self.furthest_score) + self.furthest_score
        )
        return np.asarray(np.round(from_lowest * self.bins_per_unit).astype(np.intp))


def fit_shifts(x: Array, y: Array, weights: Array) -> Linear:
    """Scores a row by its agreement with the way that each class's means differ from all rows'."""
    return _fit_means(x, y, weights, [np.ptp(x, axis=0) > 0], is_symmetric=True)


def fit_spreads(x: Array, y: Array, weights: Array) -> Linear:
    """The same for the squares of ``x``, which are what its result must be given.

    Flags get a prior of their own: that a class is wider in most numbers says nothing about them.
    """
    low = x.min(axis=0)
    high = x.max(axis=0)
    is_flag = ((x == low) | (x == high)).all(axis=0)
    return _fit_means(x**2, y, weights, [is_flag & (low < high), ~is_flag], is_symmetric=False)


def _fit_means(
    x: Array, y: Array, weights: Array, families: list[Array], *, is_symmetric: bool
) -> Linear:
    """Each family marks columns that share a prior. A column in none gets no weight."""
    sizes = np.bincount(y, weights)
    by_row = weights.astype(x.dtype)
    centre = by_row @ x / by_row.sum()
    spread = np.maximum(x.std(axis=0), _MIN_SPREAD)
    sums = (membership(y, len(sizes)).astype(x.dtype) * by_row) @ (x - centre)
    effective_sizes = effective_size(sizes, np.bincount(y, weights**2))
    errors = np.sqrt((1 - sizes / sizes.sum()) / effective_sizes)[:, None]
    deviates = sums / sizes[:, None] / spread / errors
    shrunk = np.zeros_like(deviates)
    for family in filter(np.any, families):
        own = deviates[:, family]
        # Two classes mirror each other, unless their weights are unequally spread.
        if len(own) == 2 and np.allclose(own[0], -own[1], atol=1e-3):
            shrunk[:, family] = np.outer([-1, 1], shrink(own[1], is_symmetric=is_symmetric))
        else:
            shrunk[:, family] = [shrink(of_class, is_symmetric=is_symmetric) for of_class in own]
    coefficients = (errors * shrunk / spread).T.astype(x.dtype)
    return Linear(coefficients, -centre @ coefficients)


def shrink(deviates: Array, *, is_symmetric: bool) -> Array:
    """The expected true value of each normal deviate, under a prior that is fitted to them all.

    This is the empirical Bayes rule of Greenshtein and Park (2009). Unlike a ridge or a lasso, it
    suits many weak effects and a few strong ones alike. The prior ``is_symmetric`` where the sign
    of a column is arbitrary.
    """
    near = deviates.clip(-_FURTHEST_EFFECT, _FURTHEST_EFFECT)
    effects = np.linspace(-1, 1, 2 * _EFFECTS_EACH_SIDE + 1) * np.abs(near).max()
    misfit = (near[:, None] - effects) ** 2 / 2
    likelihoods = np.exp(misfit.min(axis=1, keepdims=True) - misfit)
    added = np.full(len(effects), _PRIOR_OTHER_COLUMNS / (2 * _EFFECTS_EACH_SIDE))
    added[_EFFECTS_EACH_SIDE] = _PRIOR_NULL_COLUMNS
    prior = np.ones(len(effects))
    for _ in range(_EM_STEPS):
        prior = added + prior * (1 / (likelihoods @ prior) @ likelihoods)
        if is_symmetric:
            prior = prior + prior[::-1]
    posterior_means = likelihoods @ (prior * effects) / (likelihoods @ prior)
    return np.asarray(posterior_means + deviates - near)
