"""Numerical routines that several parts of the package share."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

#: Any NumPy array. Its shape and meaning are given where it is used, as in ``(rows, classes)``.
Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
#: A share as two counts: the rows that have some property, and all the rows.
Tally: TypeAlias = tuple[float, float]

# Sizes of arrays, in elements. Neither moves a result, beyond rounding.
WORKING_ELEMENTS = 2**22  # the most that a step holds at once in one array: 32 MB of float64
CACHED_ELEMENTS = 2**18  # few enough to stay in the processor's cache, for the fastest passes

# These are judgements, unless a source is named.
#: Beyond this many rows we approximate, as scipy's exact methods take time and memory for each.
MAX_EXACT_ROWS = 10_000_000
_MAX_DENSE_CLASSES = 16  # With more classes, ``membership`` gives a sparse matrix.

# The search of ``fit_logistic`` ends at the first of these three limits.
_MAX_STEPS = 40  # iterations of L-BFGS
_GRADIENT_TOLERANCE = 1e-4  # the largest slope that counts as 0; scikit-learn's default
_LOSS_TOLERANCE = 1e-5  # the least relative fall in the loss that is worth another step
# The share by which the Hessian's diagonal is raised: more than the rounding of float32 products.
_MIN_CURVATURE = 1e-4


def batches(n_items: int, elements_each: int) -> list[slice]:
    """Slices that cut the items into batches, each of which fits in ``WORKING_ELEMENTS``.

    One item takes ``elements_each`` elements. A batch has at least one item, however large.
    """
    size = max(WORKING_ELEMENTS // max(elements_each, 1), 1)
    return [slice(start, start + size) for start in range(0, n_items, size)]


def dot_products(a: Array, b: Array) -> Array:
    """The dot products of two (..., n) arrays along their last axis, as a (...) array.

    As matrix products they take a third of the time that einsum does.
    """
    return np.asarray((a[..., None, :] @ b[..., :, None])[..., 0, 0])


def effective_size(total: Any, squares: Any) -> Any:
    """Kish's (1965) effective sample size: how many unweighted rows say as much as these.

    The arguments are the sum of the weights and that of their squares, as numbers or arrays.
    """
    return total**2 / np.maximum(squares, np.finfo(float).tiny)


def membership(y: Array, n_classes: int, weights: Array | None = None) -> Any:
    """A (classes, rows) indicator matrix, whose product with (rows, columns) sums them by class.

    ``y`` has each row's class code. With (weightings, rows) ``weights``, the matrix holds weights
    in place of ones, and is (weightings * classes, rows): all the classes of the first weighting,
    then those of the next. It is sparse if the classes are many.
    """
    if n_classes <= _MAX_DENSE_CLASSES:
        is_member = y == np.arange(n_classes)[:, None]
        if weights is None:
            return is_member.astype(float)
        return (weights[:, None] * is_member).reshape(-1, len(y))
    from scipy.sparse import csc_array

    weights = np.ones((1, len(y))) if weights is None else weights
    # Each row of the table is a column of the matrix, with one entry for each weighting.
    indices = (y[:, None] + n_classes * np.arange(len(weights))).ravel()
    starts = len(weights) * np.arange(len(y) + 1)
    shape = (len(weights) * n_classes, len(y))
    return csc_array((weights.T.ravel(), indices, starts), shape=shape)


def as_normal(chi_square: Array, df: Array | int) -> Array:
    """The normal deviate that is about as rare as each chi-square on ``df`` degrees of freedom.

    This is Wilson and Hilferty's cube-root approximation. Unlike a p-value it does not underflow.
    """
    return np.asarray((np.cbrt(chi_square / df) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df)))


def finite_product(a: Array, b: Array) -> Array:
    """The matrix product of two finite arrays, without a false warning of an invalid value.

    With AVX-512, OpenBLAS's float32 kernel for sums of five terms also adds stale memory that it
    then discards. The result is right, but the processor's flag may be raised.
    """
    with np.errstate(invalid="ignore"):
        return np.asarray(a @ b)


@dataclass(frozen=True)
class Linear:
    """A fitted linear classifier."""

    coefficients: Array  # (columns, classes)
    intercepts: Array  # (classes,)

    def logits(self, x: Array) -> Array:
        """The (rows, classes) scores of a (rows, columns) ``x``."""
        return np.asarray(x @ self.coefficients + self.intercepts)


def fit_logistic(x: Array, y: Array, ridge: float, sample_weight: Array | None = None) -> Linear:
    """Fits a multinomial logistic regression with a ridge penalty, by L-BFGS.

    It minimises the summed log loss plus ``ridge`` times half the squared coefficients. ``x`` is
    (rows, columns), and ``y`` has class codes from 0, all of which must occur.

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

    # Whiten by the Hessian of the loss at the start, where every row gets the class shares.
    shares = truth @ importance / importance.sum()
    centre = x.mean(axis=0)
    x = x - centre
    variance = np.mean(shares * (1 - shares))
    curvature = variance * (x.T @ x).astype(float) / len(y)
    curvature += np.diag(penalty + _MIN_CURVATURE * (curvature.diagonal() + _MIN_CURVATURE))
    whiten = solve_triangular(cholesky(curvature), np.eye(n_columns)) if n_columns else curvature

    def unpacked(flat: Array) -> tuple[Array, Array]:
        """The coefficients and intercepts at a point of the whitened search."""
        parameters = flat.reshape(n_columns + 1, len(to_classes))
        return whiten @ parameters[:-1], parameters[-1] / np.sqrt(variance)

    def loss(flat: Array) -> tuple[float, Array]:
        coefficients, intercepts = unpacked(flat)
        scores = finite_product(x, coefficients.astype(x.dtype)) + intercepts
        logits = to_classes.T @ scores.T
        value, slope = loss_and_slopes(logits + np.log(shares)[:, None], truth, importance)
        slope = to_classes @ slope
        gradient = whiten.T @ ((slope.astype(x.dtype) @ x).T + penalty * coefficients)
        value += penalty * (coefficients**2).sum() / 2
        return value, np.vstack([gradient, slope.sum(axis=1) / np.sqrt(variance)]).ravel()

    options = {"maxiter": _MAX_STEPS, "gtol": _GRADIENT_TOLERANCE, "ftol": _LOSS_TOLERANCE}
    start = np.zeros((n_columns + 1) * len(to_classes))
    solution = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    coefficients, intercepts = (fitted @ to_classes for fitted in unpacked(solution.x))
    return Linear(coefficients.astype(x.dtype), intercepts + np.log(shares) - centre @ coefficients)


def loss_and_slopes(logits: Array, truth: Array, importance: Array) -> tuple[float, Array]:
    """The weighted log loss of some logits, and its (classes, rows) gradient with respect to them.

    ``logits`` and the one-hot labels ``truth`` are (classes, rows). ``importance`` is (rows,), and
    multiplies each row's loss.
    """
    logits = logits - logits.max(axis=0)
    odds = np.exp(logits)
    total = odds.sum(axis=0)
    value = importance @ (np.log(total) - (logits * truth).sum(axis=0))
    return float(value), (odds / total - truth) * importance


def upper_tail(hits: Any, n_rows: Any, n_marked: Any, n_drawn: Any) -> Any:
    """The chance of ``hits`` or more marked rows among ``n_drawn`` rows taken without replacement.

    ``n_marked`` of the ``n_rows`` are marked. This is the hypergeometric tail. Beyond
    ``MAX_EXACT_ROWS`` the binomial tail stands in for it, which is wider and so cautious.
    """
    from scipy.stats import binom, hypergeom

    if n_rows <= MAX_EXACT_ROWS:
        return hypergeom.sf(hits - 1, n_rows, n_marked, n_drawn)
    return binom.sf(hits - 1, np.minimum(n_marked, n_drawn), np.maximum(n_marked, n_drawn) / n_rows)


def shares_pvalue(before: Tally, after: Tally, design_effect: float) -> float:
    """The two-sided p-value that two shares are equal, by Fisher's exact test.

    The smaller tail is doubled. Every count is first divided by ``design_effect``, the number of
    dependent rows that say as much as one independent row.
    """
    k_before, k_after = (round(k / design_effect) for k, _ in (before, after))
    n_before, n_after = (max(round(n / design_effect), 1) for _, n in (before, after))
    if k_after / n_after <= k_before / n_before:  # Swap, so that the smaller tail is the upper.
        k_after, n_after, k_before, n_before = k_before, n_before, k_after, n_after
    tail = upper_tail(
        hits=k_after, n_rows=n_before + n_after, n_marked=k_before + k_after, n_drawn=n_after
    )
    return min(2 * float(tail), 1)


def log_shares(y: Array) -> Array:
    """(classes,): the natural logarithm of each class's share of the class codes ``y``."""
    return np.asarray(np.log(np.bincount(y) / len(y)))
