"""Discriminant scores, which gather many weak columns into one coordinate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pandas_imbx._model.design import Design, block
from pandas_imbx._model.naive import fit_shifts, fit_spreads
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.screening import Screen, screen
from pandas_imbx._model.splits import Split
from pandas_imbx._typing import Array
from pandas_imbx._univariate.moments import membership

FIT_ROWS = 4_000
BASES = ("screened terms", "leading columns", "all columns")
_MOST_CORRELATED_COLUMNS = 256
_LEAST_RIDGE, _RIDGE_PER_TERM = 1e-3, 2  # set on benchmarks/accuracy.py


@dataclass(frozen=True)
class Projection:
    scores: Array  # (rows, classes); the difference of two columns separates those classes
    reliance: Array  # each design column's share of the weights
    n_terms: int


def project(
    basis: str, design: Design, screened: Screen, rows: Rows, fit: Array, new: Array
) -> Projection:
    """The scores of the rows ``new``, from a discriminant fitted on the rows ``fit``."""
    if basis == "all columns":
        return _project_naively(design, rows, fit, new)
    both = np.concatenate([fit, new])
    if basis == "screened terms":
        x, columns = screened.terms(design, both), screened.term_columns
    else:
        leading = screened.ranking[:_MOST_CORRELATED_COLUMNS]
        x, columns = block(design.values, both, leading), leading[:, None]
    x_train, x_test, y = x[: len(fit)], x[len(fit) :], rows.y[fit]
    scores, size = _scored(x_train, y, x_test, _fisher(x_train, y))
    shared = size.repeat(columns.shape[1]) / columns.shape[1]
    reliance = np.bincount(columns.ravel(), shared, len(design.owner))
    return Projection(scores, reliance / (reliance.sum() or 1), x.shape[1])


def _project_naively(design: Design, rows: Rows, fit: Array, new: Array) -> Projection:
    """Every column's shift and spread, as if the columns were independent."""
    x_train, x_test, y = design.scores[fit], design.scores[new], rows.y[fit]
    shifts, spreads = (
        fit_means(x_train, y, np.ones(len(y))) for fit_means in (fit_shifts, fit_spreads)
    )
    by_shift, shift_size = _scored(x_train, y, x_test, shifts.coefficients)
    by_spread, spread_size = _scored(x_train**2, y, x_test**2, spreads.coefficients)
    reliance = shift_size + spread_size
    return Projection(by_shift + by_spread, reliance / (reliance.sum() or 1), x_train.shape[1])


def cross_fitted_scores(
    design: Design, rows: Rows, inner: Sequence[Split], test: Array, rng: np.random.Generator
) -> Array:
    """(bases, rows, classes): the scores of a split's rows, from fits that have not seen them.

    Each training row is scored by the inner split that tests it, and each test row by one of the
    same fits, taken at random. Training and test scores then have the same distribution.
    """
    scorer = rng.integers(len(inner), size=len(test))
    scores = np.zeros((len(BASES), len(rows), rows.n_classes), np.float32)
    for place, split in enumerate(inner):
        fit = rows.subsample(split.train, FIT_ROWS, rng)
        new = np.concatenate([split.test, test[scorer == place]])
        screened = screen(design, fit, rows.y[fit], rows.n_classes)
        scores[:, new] = [project(b, design, screened, rows, fit, new).scores for b in BASES]
    return scores


def _class_means(x: Array, y: Array) -> Array:
    sizes = np.bincount(y)
    return np.asarray((membership(y, len(sizes)) @ x) / sizes[:, None])


def _fisher(x: Array, y: Array) -> Array:
    """The weights of a ridge discriminant. scikit-learn's is not safe on our threads."""
    means = _class_means(x, y)
    residuals = x - means[y]
    ridge = _LEAST_RIDGE + _RIDGE_PER_TERM * x.shape[1] / len(x)
    covariance = residuals.T @ residuals / len(x) + ridge * np.eye(x.shape[1])
    return np.linalg.solve(covariance, (means - means.mean(axis=0)).T).astype(np.float32)


def _scored(x_train: Array, y: Array, x_test: Array, weights: Array) -> tuple[Array, Array]:
    """The scores of the test rows, and the variance that each term gives them.

    Two classes' scores are equal halfway between their means, so that those of different fits
    line up.
    """
    means, weights = _class_means(x_train, y), weights - weights.mean(axis=1, keepdims=True)
    offsets = -((means + means.mean(axis=0)).T * weights).sum(axis=0) / 2
    return x_test @ weights + offsets, weights.var(axis=1) * x_train.var(axis=0)
