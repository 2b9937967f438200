"""Blends the learners' scores into calibrated probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pandas_imbx._model.logistic import log_loss
from pandas_imbx._model.rows import Rows, subsample
from pandas_imbx._typing import Array

_FEWEST_ROWS_PER_CLASS = 100
_RIDGE = 0.2  # Keeps the weights finite when the classes are separable.
# In logits. Scores that hardly vary are not scaled up, since the next fit's may vary far more.
_LEAST_SPREAD = 0.05
_SMALLEST_PROBABILITY = 1e-300  # Keeps logarithms finite.


@dataclass
class Blend:
    """A weight for each learner's logits, and an intercept for each class."""

    max_cells: int = 60_000  # rows times classes; a dozen parameters need no more

    def fit(self, scores: Array, rows: Rows, rng: np.random.Generator) -> Self:
        """Weighted maximum likelihood, on scores that the learners gave to rows they had not seen.

        The weights may not be negative: out-of-fold scores of pure noise lean against the labels,
        and a negative weight would turn that into skill.
        """
        from scipy.optimize import minimize

        most = max(self.max_cells // rows.n_classes, _FEWEST_ROWS_PER_CLASS * rows.n_classes)
        fit = subsample(rows.y, most, rng)
        # (learners, classes, rows)
        x = np.ascontiguousarray(scores[:, fit].transpose(0, 2, 1), float)
        x -= x.mean(axis=1, keepdims=True)
        centres = x.mean(axis=2, keepdims=True)
        x -= centres
        spreads = 2 * x.std(axis=(1, 2)) + _LEAST_SPREAD
        x /= spreads[:, None, None]

        y, shares, n_learners = rows.y[fit], rows.shares(), len(x)
        # In units of the rarest class, the curvature is near 1 however rare that is.
        weights = rows.weights[fit]
        importance = weights * (shares / np.bincount(y, weights))[y] / shares.min()
        ridge, truth = _RIDGE / np.bincount(y).min(), y == np.arange(rows.n_classes)[:, None]

        def loss(parameters: Array) -> tuple[float, Array]:
            weights, offsets = parameters[:n_learners], parameters[n_learners:]
            value, slope = log_loss(
                np.tensordot(weights, x, 1) + offsets[:, None], truth, importance
            )
            gradient = np.concatenate(
                [np.tensordot(x, slope, 2) + ridge * weights, slope.sum(axis=1)]
            )
            return value + ridge * weights @ weights / 2, gradient

        start = np.concatenate([np.zeros(n_learners), np.log(shares)])
        bounds = [(0, None)] * n_learners + [(None, None)] * rows.n_classes
        solution = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
        self.importances_ = solution[:n_learners]  # the weights, for scores of equal spread
        self.weights_ = self.importances_ / spreads
        self.intercepts_ = solution[n_learners:] - self.weights_ @ centres[:, :, 0]
        return self

    def predict_proba(self, scores: Array) -> Array:
        """(rows, classes), from (learners, rows, classes) scores."""
        from scipy.special import softmax

        logits = np.tensordot(self.weights_, scores, 1) + self.intercepts_
        return np.asarray(np.maximum(softmax(logits, axis=1), _SMALLEST_PROBABILITY))
