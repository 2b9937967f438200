"""Scores that add up each column's own evidence, as if the columns were independent.

They have far less to estimate than a joint fit, so they learn from a few rare rows what that
cannot. Dependent columns make them overconfident, which the blend's weight corrects.
"""

import numpy as np

from pandas_imbx._model.logistic import Linear
from pandas_imbx._typing import Array
from pandas_imbx._univariate.moments import membership

# These were set on the tuning part of benchmarks/accuracy.py.
_EFFECTS_EACH_SIDE, _EM_STEPS = 20, 40
_PRIOR_NULL_COLUMNS, _PRIOR_OTHER_COLUMNS = 2.0, 0.8  # added to the columns that were seen
_BINS_PER_UNIT, _FURTHEST_SCORE = 16, 4
_BLUR_FACTOR, _BLUR_POWER = 0.6, -0.2  # Silverman's rule has 1.06, which flattens a sharp peak.
_PRIOR_ROWS = 0.2  # of the smallest class, added to each stretch as wide as the blur

_FURTHEST_EFFECT = 10.0  # Keeps the effects within half a standard error of each other.
# Encoded columns have a spread near 1. Scaling up one that hardly varies would let an odd value in
# one new row outweigh all the other rows in the blend.
_LEAST_SPREAD = 0.1


def fit_shifts(x: Array, y: Array) -> Linear:
    """Scores a row by its agreement with the way that each class's means differ from all rows'."""
    return _fit_means(x, y, [np.ptp(x, axis=0) > 0], is_symmetric=True)


def fit_spreads(x: Array, y: Array) -> Linear:
    """The same for the squares of ``x``, which are what its result must be given.

    Flags get a prior of their own: that a class is wider in most numbers says nothing about them.
    """
    low, high = x.min(axis=0), x.max(axis=0)
    is_flag = ((x == low) | (x == high)).all(axis=0)
    return _fit_means(x**2, y, [is_flag & (low < high), ~is_flag], is_symmetric=False)


def _fit_means(x: Array, y: Array, families: list[Array], *, is_symmetric: bool) -> Linear:
    """Each family marks columns that share a prior. A column in none gets no weight."""
    sizes, centre = np.bincount(y), x.mean(axis=0)
    spread = np.maximum(x.std(axis=0), _LEAST_SPREAD)
    sums = membership(y, len(sizes)).astype(x.dtype) @ (x - centre)
    errors = np.sqrt(1 / sizes - 1 / len(y))[:, None]
    deviates = sums / sizes[:, None] / spread / errors
    shrunk = np.zeros_like(deviates)
    for family in filter(np.any, families):
        shrunk[:, family] = [shrink(d[family], is_symmetric=is_symmetric) for d in deviates]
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


def log_densities(seen: Array, y: Array, unseen: Array) -> Array:
    """(rows, classes): naive Bayes on normal scores, from each class's blurred histograms."""
    from scipy.ndimage import gaussian_filter1d

    sizes = np.bincount(y)
    n_bins, k = 2 * _FURTHEST_SCORE * _BINS_PER_UNIT + 1, len(sizes)
    blur = _BLUR_FACTOR * sizes.min() ** _BLUR_POWER * _BINS_PER_UNIT
    floor = _PRIOR_ROWS / (sizes.min() * blur)
    total = np.zeros((len(unseen), k))
    for trained, tested in zip(_bins(seen).T, _bins(unseen).T, strict=True):
        counts = np.bincount(trained * k + y, minlength=n_bins * k).reshape(n_bins, k)
        total += np.log(gaussian_filter1d(counts / sizes, blur, axis=0) + floor)[tested]
    return total


def _bins(scores: Array) -> Array:
    from_lowest = np.clip(scores, -_FURTHEST_SCORE, _FURTHEST_SCORE) + _FURTHEST_SCORE
    return np.asarray(np.round(from_lowest * _BINS_PER_UNIT).astype(np.intp))
