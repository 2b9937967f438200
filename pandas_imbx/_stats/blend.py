"""Blends the learners' scores into calibrated probabilities."""

from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from pandas_imbx._parallel import Runner
from pandas_imbx._stats.sampling import N_FOLDS, Rows, thin
from pandas_imbx._typing import Array

_FIT_CELLS = 60_000  # rows times classes
_RIDGE = 0.2  # Keeps the weights finite when the classes are separable.


def blend(scores: Array, rows: Rows, folds: Array, rng: np.random.Generator, run: Runner) -> Array:
    """Probabilities from (learners, rows, classes) scores, each fold's by the others' weights.

    The weights may not be negative: out-of-fold scores of pure noise lean against the labels,
    and a negative weight would turn that into skill.
    """
    scores = scores - scores.mean(axis=2, keepdims=True)
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= 2 * scores.std(axis=(1, 2), keepdims=True) + 1e-6
    most = max(_FIT_CELLS // rows.n_classes, 100 * rows.n_classes)
    fits = [thin(np.flatnonzero(folds != fold), rows.y, most, rng) for fold in range(N_FOLDS)]
    posterior = np.empty(scores.shape[1:])
    solutions = run([partial(_fit, scores, rows, fit) for fit in fits])
    for fold, (weights, offsets) in enumerate(solutions):
        logits = np.tensordot(weights, scores[:, folds == fold], 1) + offsets
        posterior[folds == fold] = softmax(logits, axis=1)
    return np.maximum(posterior, 1e-300)


def _fit(scores: Array, rows: Rows, fit: Array) -> tuple[Array, Array]:
    """A weight for each learner and an offset for each class, by weighted maximum likelihood."""
    x, y = np.ascontiguousarray(scores[:, fit].transpose(0, 2, 1), float), rows.y[fit]
    n_learners, shares = len(x), rows.totals() / rows.weights.sum()
    importance = (shares / np.bincount(y))[y]
    # In units of the rarest class, the curvature is near 1 however rare that is.
    importance /= shares.min()
    ridge, truth = _RIDGE * importance.min(), y == np.arange(rows.n_classes)[:, None]

    def loss(parameters: Array) -> tuple[float, Array]:
        weights, offsets = np.split(parameters, [n_learners])
        logits = np.tensordot(weights, x, 1) + offsets[:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        total = odds.sum(axis=0)
        value = importance @ (np.log(total) - (logits * truth).sum(axis=0))
        slope = (odds / total - truth) * importance
        gradient = np.r_[np.tensordot(x, slope, 2) + ridge * weights, slope.sum(axis=1)]
        return value + ridge * weights @ weights / 2, gradient

    start = np.r_[np.zeros(n_learners), np.log(shares)]
    bounds = [(0, None)] * n_learners + [(None, None)] * rows.n_classes
    solution = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    return solution[:n_learners], solution[n_learners:]
