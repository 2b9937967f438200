"""Numerical routines that several parts of the package share."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Tally: TypeAlias = tuple[float, float]  # so many, of so many rows

# Neither of these moves a result, beyond rounding.
WORKING_CELLS = 2**22  # the most that a step holds at once in one array: 32 MB of float64
CACHED_CELLS = 2**18  # few enough to stay in the processor's cache, for the fastest passes

MAX_EXACT_ROWS = 10_000_000  # scipy's exact methods take time and memory for each row.
_MAX_DENSE_CLASSES = 16

_MAX_STEPS, _TOLERANCE = 40, 1e-4  # The tolerance is scikit-learn's.
_MIN_CURVATURE = 1e-4  # above the rounding of float32 products


def batches(n_items: int, cells_each: int) -> list[slice]:
    """Slices of the items, each of which fits in the working memory."""
    size = max(WORKING_CELLS // max(cells_each, 1), 1)
    return [slice(start, start + size) for start in range(0, n_items, size)]


def dot_products(a: Array, b: Array) -> Array:
    """Along the last axis. As matrix products they take a third of the time that einsum does."""
    return np.asarray((a[..., None, :] @ b[..., :, None])[..., 0, 0])


def effective_size(total: Any, squares: Any) -> Any:
    """How many rows of equal weight say as much as these weighted ones (Kish 1965).

    The arguments are the sum of the weights, and that of their squares.
    """
    return total**2 / np.maximum(squares, np.finfo(float).tiny)


def membership(y: Array, n_classes: int, weights: Array | None = None) -> Any:
    """A (classes, rows) indicator matrix, whose product with a block sums it by class.

    With (weightings, rows) ``weights``, it has the classes of one weighting after another.
    """
    if n_classes <= _MAX_DENSE_CLASSES:
        is_member = y == np.arange(n_classes)[:, None]
        if weights is None:
            return is_member.astype(float)
        return (weights[:, None] * is_member).reshape(-1, len(y))
    from scipy.sparse import csc_array

    weights = np.ones((1, len(y))) if weights is None else weights
    rows = (y[:, None] + n_classes * np.arange(len(weights))).ravel()
    starts = len(weights) * np.arange(len(y) + 1)
    shape = (len(weights) * n_classes, len(y))
    return csc_array((weights.T.ravel(), rows, starts), shape=shape)


def as_normal(chi_square: Array, df: Array | int) -> Array:
    """Wilson and Hilferty's normal deviate, which unlike a p-value does not underflow."""
    return np.asarray((np.cbrt(chi_square / df) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df)))


@dataclass(frozen=True)
class Linear:
    coefficients: Array  # (columns, classes)
    intercepts: Array

    def logits(self, x: Array) -> Array:
        return np.asarray(x @ self.coefficients + self.intercepts)


def fit_logistic(x: Array, y: Array, ridge: float, sample_weight: Array | None = None) -> Linear:
    """Minimises the summed log loss plus ``ridge`` times half the squared coefficients.

    The search runs in whitened coordinates, where correlated columns do not slow it down.
    scikit-learn's is as fast and as accurate, but unsafe on threads: see _parallel.py.
    """
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import minimize

    n_classes = y.max() + 1
    n_columns = x.shape[1]
    # Two classes need only one column of coefficients, which is the difference of their logits.
    to_classes = np.array([[-0.5, 0.5]]) if n_classes == 2 else np.eye(n_classes)
    importance = (np.ones(len(y)) if sample_weight is None else sample_weight) / len(y)
    truth = y == np.arange(n_classes)[:, None]
    penalty = ridge / len(y)

    shares = truth @ importance / importance.sum()
    centre = x.mean(axis=0)
    x = x - centre
    variance = np.mean(shares * (1 - shares))
    curvature = variance * (x.T @ x).astype(float) / len(y)
    curvature += np.diag(penalty + _MIN_CURVATURE * (curvature.diagonal() + _MIN_CURVATURE))
    whiten = solve_triangular(cholesky(curvature), np.eye(n_columns)) if n_columns else curvature

    def unpacked(flat: Array) -> tuple[Array, Array]:
        parameters = flat.reshape(n_columns + 1, len(to_classes))
        return whiten @ parameters[:-1], parameters[-1] / np.sqrt(variance)

    def loss(flat: Array) -> tuple[float, Array]:
        coefficients, intercepts = unpacked(flat)
        logits = to_classes.T @ (x @ coefficients.astype(x.dtype) + intercepts).T
        value, slope = loss_and_slopes(logits + np.log(shares)[:, None], truth, importance)
        slope = to_classes @ slope
        gradient = whiten.T @ ((slope.astype(x.dtype) @ x).T + penalty * coefficients)
        value += penalty * (coefficients**2).sum() / 2
        return value, np.vstack([gradient, slope.sum(axis=1) / np.sqrt(variance)]).ravel()

    options = {"maxiter": _MAX_STEPS, "gtol": _TOLERANCE, "ftol": 1e-5}
    start = np.zeros((n_columns + 1) * len(to_classes))
    solution = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    coefficients, intercepts = (part @ to_classes for part in unpacked(solution.x))
    return Linear(coefficients.astype(x.dtype), intercepts + np.log(shares) - centre @ coefficients)


def loss_and_slopes(logits: Array, truth: Array, importance: Array) -> tuple[float, Array]:
    """The weighted log loss of (classes, rows) logits, and its slope in each of them."""
    logits = logits - logits.max(axis=0)
    odds = np.exp(logits)
    total = odds.sum(axis=0)
    value = importance @ (np.log(total) - (logits * truth).sum(axis=0))
    return float(value), (odds / total - truth) * importance


def upper_tail(hits: Any, n_rows: Any, n_marked: Any, n_drawn: Any) -> Any:
    """The chance of drawing so many marked rows or more. Among very many, a bound on it."""
    from scipy.stats import binom, hypergeom

    if n_rows <= MAX_EXACT_ROWS:
        return hypergeom.sf(hits - 1, n_rows, n_marked, n_drawn)
    return binom.sf(hits - 1, np.minimum(n_marked, n_drawn), np.maximum(n_marked, n_drawn) / n_rows)


def shares_pvalue(before: Tally, after: Tally, design_effect: float) -> float:
    """Fisher's exact test with its smaller tail doubled, if ``design_effect`` rows count as one."""
    k_before, k_after = (round(k / design_effect) for k, _ in (before, after))
    n_before, n_after = (max(round(n / design_effect), 1) for _, n in (before, after))
    if k_after / n_after <= k_before / n_before:
        k_after, n_after, k_before, n_before = k_before, n_before, k_after, n_after
    return min(2 * float(upper_tail(k_after, n_before + n_after, k_before + k_after, n_after)), 1)


def log_shares(y: Array) -> Array:
    return np.asarray(np.log(np.bincount(y) / len(y)))
