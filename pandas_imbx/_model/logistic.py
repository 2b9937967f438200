"""Ridge logistic regression.

scikit-learn's warns when it stops short of the optimum, which does a blend no harm, and a warning
cannot be silenced for one thread alone.
"""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._typing import Array

_MOST_STEPS = 100  # This and the next are scikit-learn's defaults.
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Linear:
    coefficients: Array  # (columns, classes)
    intercepts: Array

    def logits(self, x: Array) -> Array:
        return np.asarray(x @ self.coefficients + self.intercepts)


def fit_logistic(x: Array, y: Array, ridge: float, sample_weight: Array | None = None) -> Linear:
    """Minimises the summed log loss plus ``ridge`` times half the squared coefficients."""
    from scipy.optimize import minimize

    n_classes = y.max() + 1
    # Two classes need only one column of coefficients, which is the difference of their logits.
    to_classes = np.array([[-0.5, 0.5]]) if n_classes == 2 else np.eye(n_classes)
    shape = (x.shape[1] + 1, len(to_classes))
    importance = (np.ones(len(y)) if sample_weight is None else sample_weight) / len(y)
    truth, penalty = y == np.arange(n_classes)[:, None], ridge / len(y)

    def loss(flat: Array) -> tuple[float, Array]:
        coefficients, intercepts = flat.reshape(shape)[:-1], flat.reshape(shape)[-1]
        logits = to_classes.T @ (x @ coefficients.astype(x.dtype) + intercepts).T
        value, slope = log_loss(logits, truth, importance)
        slope = to_classes @ slope
        gradient = (slope.astype(x.dtype) @ x).T + penalty * coefficients
        value += penalty * (coefficients**2).sum() / 2
        return value, np.vstack([gradient, slope.sum(axis=1)]).ravel()

    options = {"maxiter": _MOST_STEPS, "gtol": _TOLERANCE, "ftol": 1e-8}
    solution = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options)
    by_class = solution.x.reshape(shape) @ to_classes
    return Linear(by_class[:-1].astype(x.dtype), by_class[-1])


def log_loss(logits: Array, truth: Array, importance: Array) -> tuple[float, Array]:
    """The weighted log loss of (classes, rows) logits, and its slope in each of them."""
    logits = logits - logits.max(axis=0)
    odds = np.exp(logits)
    total = odds.sum(axis=0)
    value = importance @ (np.log(total) - (logits * truth).sum(axis=0))
    return float(value), (odds / total - truth) * importance
