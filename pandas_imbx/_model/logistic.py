"""Ridge logistic regression.

scikit-learn's warns when it stops short of the optimum, which does a blend no harm, and a warning
cannot be silenced for one thread alone.
"""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._typing import Array

_MOST_STEPS, _TOLERANCE = 40, 1e-4  # The tolerance is scikit-learn's.
_LEAST_CURVATURE = 1e-4  # above the rounding of float32 products


@dataclass(frozen=True)
class Linear:
    coefficients: Array  # (columns, classes)
    intercepts: Array

    def logits(self, x: Array) -> Array:
        return np.asarray(x @ self.coefficients + self.intercepts)


def fit_logistic(x: Array, y: Array, ridge: float, sample_weight: Array | None = None) -> Linear:
    """Minimises the summed log loss plus ``ridge`` times half the squared coefficients.

    The search runs in whitened coordinates, where correlated columns do not slow it down.
    """
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import minimize

    n_classes, n_columns = y.max() + 1, x.shape[1]
    # Two classes need only one column of coefficients, which is the difference of their logits.
    to_classes = np.array([[-0.5, 0.5]]) if n_classes == 2 else np.eye(n_classes)
    importance = (np.ones(len(y)) if sample_weight is None else sample_weight) / len(y)
    truth, penalty = y == np.arange(n_classes)[:, None], ridge / len(y)

    shares, centre = truth @ importance / importance.sum(), x.mean(axis=0)
    x, variance = x - centre, np.mean(shares * (1 - shares))
    curvature = variance * (x.T @ x).astype(float) / len(y)
    curvature += np.diag(penalty + _LEAST_CURVATURE * (curvature.diagonal() + _LEAST_CURVATURE))
    whiten = solve_triangular(cholesky(curvature), np.eye(n_columns)) if n_columns else curvature

    def unpacked(flat: Array) -> tuple[Array, Array]:
        parameters = flat.reshape(n_columns + 1, len(to_classes))
        return whiten @ parameters[:-1], parameters[-1] / np.sqrt(variance)

    def loss(flat: Array) -> tuple[float, Array]:
        coefficients, intercepts = unpacked(flat)
        logits = to_classes.T @ (x @ coefficients.astype(x.dtype) + intercepts).T
        value, slope = log_loss(logits + np.log(shares)[:, None], truth, importance)
        slope = to_classes @ slope
        gradient = whiten.T @ ((slope.astype(x.dtype) @ x).T + penalty * coefficients)
        value += penalty * (coefficients**2).sum() / 2
        return value, np.vstack([gradient, slope.sum(axis=1) / np.sqrt(variance)]).ravel()

    options = {"maxiter": _MOST_STEPS, "gtol": _TOLERANCE, "ftol": 1e-5}
    start = np.zeros((n_columns + 1) * len(to_classes))
    solution = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    coefficients, intercepts = (part @ to_classes for part in unpacked(solution.x))
    return Linear(coefficients.astype(x.dtype), intercepts + np.log(shares) - centre @ coefficients)


def log_loss(logits: Array, truth: Array, importance: Array) -> tuple[float, Array]:
    """The weighted log loss of (classes, rows) logits, and its slope in each of them."""
    logits = logits - logits.max(axis=0)
    odds = np.exp(logits)
    total = odds.sum(axis=0)
    value = importance @ (np.log(total) - (logits * truth).sum(axis=0))
    return float(value), (odds / total - truth) * importance
