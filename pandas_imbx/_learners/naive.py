"""The learners that add up each column's evidence, as if the columns were independent.

They have far less to estimate than a joint fit, so they learn from a few rare rows what that
cannot. Dependent columns make them overconfident, which the blend's weight corrects.

A *deviate* is the distance of a class's mean from the overall mean in one column, in standard
errors. Its *effect* is the true value of that distance.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pandas_imbx._encoding.design_matrix import DesignMatrix, block
from pandas_imbx._encoding.screening import Screened
from pandas_imbx._learners.fitting import Learner
from pandas_imbx._numerics import Array, Linear, effective_size, finite_product, membership
from pandas_imbx._sample.rows import subsample

# These were set on the tuning part of benchmarks/accuracy.py.
_EFFECTS_EACH_SIDE = 20  # of zero, in the grid on which the prior of the effects is fitted
_EM_STEPS = 40  # iterations of that fit
_PRIOR_NULL_COLUMNS = 2.0  # imaginary columns with no effect, added to those that were seen
_PRIOR_OTHER_COLUMNS = 0.8  # the same, spread over all the other effects
# The bandwidth of a kernel density estimate is this factor, times the rows to this power.
_BLUR_FACTOR = 0.6  # Silverman's rule has 1.06, which flattens a sharp peak.
_BLUR_POWER = -0.2  # as in Silverman's rule
_PRIOR_ROWS = 0.2  # rows of the smallest class, added to a density for each bandwidth

# These two are judgements.
_FURTHEST_EFFECT = 10.0  # standard errors; it keeps the grid's points within half of one apart
# Encoded columns have a spread near 1. Scaling up one that hardly varies would let an odd value in
# one new row outweigh all the other rows in the blend.
_MIN_SPREAD = 0.1


class Shifts(Learner):
    """A score from shrunk class means, for a class that is slightly shifted in many columns."""

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        fit = subsample(y, self.max_rows, self.rng())
        self.columns_ = train.screen.ranking
        x = block(train.design.scores, fit, self.columns_)
        self.model_ = fit_shifts(x, y[fit], sample_weight[fit])
        return self

    def decision_function(self, design: DesignMatrix) -> Array:
        return self.model_.logits(design.scores[:, self.columns_].astype(float))


class Spreads(Learner):
    """A score from shrunk mean squares, for a class that is wider or narrower in many columns."""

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
    """Naive Bayes with a kernel density estimate for each column and class.

    It suits columns whose odds rise and fall again, as they do in heavy tails.
    """

    max_columns: int = 64
    bins_per_unit: int = 16  # of a normal score
    furthest_score: int = 4  # Scores beyond this, on either side, fall in the outermost bins.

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
        """Estimate (columns, bins, classes) log densities from (rows, columns) bins.

        Each class's histogram is smoothed by a Gaussian kernel, sized for the smallest class.
        """
        from scipy.ndimage import gaussian_filter1d

        sizes = np.bincount(y, weights)
        n_bins = 2 * self.furthest_score * self.bins_per_unit + 1
        n_classes = len(sizes)
        blur = _BLUR_FACTOR * sizes.min() ** _BLUR_POWER * self.bins_per_unit  # in bins
        counts = np.array(
            [np.bincount(column * n_classes + y, weights, n_bins * n_classes) for column in bins.T]
        )
        densities = gaussian_filter1d(counts.reshape(-1, n_bins, n_classes) / sizes, blur, axis=1)
        return np.asarray(np.log(densities + _PRIOR_ROWS / (sizes.min() * blur)))

    def _bins(self, scores: Array) -> Array:
        """Round normal scores to equally wide bins, numbered from 0."""
        from_lowest = (
            np.clip(scores, -self.furthest_score, self.furthest_score) + self.furthest_score
        )
        return np.asarray(np.round(from_lowest * self.bins_per_unit).astype(np.intp))


def fit_shifts(x: Array, y: Array, weights: Array) -> Linear:
    """Fit a model that scores a row by its agreement with each class's shrunk shift in the mean.

    ``x`` is (rows, columns). ``y`` holds the (rows,) class codes, and ``weights`` their weights.
    """
    return _fit_means(x, y, weights, [np.ptp(x, axis=0) > 0], is_symmetric=True)


def fit_spreads(x: Array, y: Array, weights: Array) -> Linear:
    """Fit as ``fit_shifts`` does, but to the squares of ``x``. The model must be given squares too.

    Flags, which have two values, get a separate prior: that a class is wider in most numbers says
    nothing about them.
    """
    low = x.min(axis=0)
    high = x.max(axis=0)
    is_flag = ((x == low) | (x == high)).all(axis=0)
    return _fit_means(x**2, y, weights, [is_flag & (low < high), ~is_flag], is_symmetric=False)


def _fit_means(
    x: Array, y: Array, weights: Array, families: list[Array], *, is_symmetric: bool
) -> Linear:
    """Fit a diagonal linear discriminant, whose class means are shrunk by empirical Bayes.

    Each of ``families`` is a (columns,) mask of columns that share a prior. A column in none of
    them gets no weight. ``is_symmetric`` is as in ``shrink``.
    """
    sizes = np.bincount(y, weights)
    by_row = weights.astype(x.dtype)
    centre = by_row @ x / by_row.sum()
    spread = np.maximum(x.std(axis=0), _MIN_SPREAD)
    sums = (membership(y, len(sizes)).astype(x.dtype) * by_row) @ (x - centre)
    effective_sizes = effective_size(sizes, np.bincount(y, weights**2))
    # The standard error of a class's mean less the overall mean, in a column of unit spread.
    errors = np.sqrt((1 - sizes / sizes.sum()) / effective_sizes)[:, None]
    deviates = sums / sizes[:, None] / spread / errors  # (classes, columns)
    shrunk = np.zeros_like(deviates)
    for family in filter(np.any, families):
        of_family = deviates[:, family]
        # Two classes mirror each other, unless their weights are unequally spread.
        if len(of_family) == 2 and np.allclose(of_family[0], -of_family[1], atol=1e-3):
            shrunk[:, family] = np.outer([-1, 1], shrink(of_family[1], is_symmetric=is_symmetric))
        else:
            shrunk[:, family] = [
                shrink(of_class, is_symmetric=is_symmetric) for of_class in of_family
            ]
    coefficients = (errors * shrunk / spread).T.astype(x.dtype)
    return Linear(coefficients, finite_product(-centre, coefficients))


def shrink(deviates: Array, *, is_symmetric: bool) -> Array:
    """Return the posterior mean effect of each of (columns,) deviates, under a prior fitted to all.

    This is the empirical Bayes rule of Greenshtein and Park (2009), with the prior fitted on a grid
    by the EM algorithm. Unlike a ridge or a lasso, it suits many weak effects and a few strong ones
    alike. The prior ``is_symmetric`` where the sign of a column is arbitrary. The part of a deviate
    that lies beyond ``_FURTHEST_EFFECT`` is not shrunk.
    """
    near = deviates.clip(-_FURTHEST_EFFECT, _FURTHEST_EFFECT)
    effects = np.linspace(-1, 1, 2 * _EFFECTS_EACH_SIDE + 1) * np.abs(near).max()
    misfit = (near[:, None] - effects) ** 2 / 2
    likelihoods = np.exp(misfit.min(axis=1, keepdims=True) - misfit)
    added = np.full(len(effects), _PRIOR_OTHER_COLUMNS / (2 * _EFFECTS_EACH_SIDE))
    added[_EFFECTS_EACH_SIDE] = _PRIOR_NULL_COLUMNS
    prior = np.ones(len(effects))  # It is never normalised, since its scale cancels.
    for _ in range(_EM_STEPS):
        prior = added + prior * (1 / (likelihoods @ prior) @ likelihoods)
        if is_symmetric:
            prior = prior + prior[::-1]
    posterior_means = likelihoods @ (prior * effects) / (likelihoods @ prior)
    return np.asarray(posterior_means + deviates - near)
