"""Fisher's discriminant scores, which gather many weak columns into one coordinate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pandas_imbx._model.encoding import Design, block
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
    both = np.concatenate([fit, new])
    if basis == "screened terms":
        x, columns = screened.terms(design, both), screened.term_columns
    elif basis == "leading columns":
        leading = screened.ranking[:_MOST_CORRELATED_COLUMNS]
        x, columns = block(design.values, both, leading), leading[:, None]
    else:
        x, columns = design.scores[both], np.arange(len(design.owner))[:, None]
    seen, unseen = x[: len(fit)], x[len(fit) :]
    weights, offsets = _fisher(seen, rows.y[fit], rows.n_classes, basis != "all columns")
    size = weights.var(axis=1) * seen.var(axis=0) / columns.shape[1]
    reliance = np.bincount(columns.ravel(), size.repeat(columns.shape[1]), len(design.owner))
    return Projection(unseen @ weights + offsets, reliance / (reliance.sum() or 1), x.shape[1])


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
        fit = rows.thin(split.train, FIT_ROWS, rng)
        new = np.concatenate([split.test, test[scorer == place]])
        screened = screen(design, fit, rows.y[fit], rows.n_classes)
        scores[:, new] = [project(b, design, screened, rows, fit, new).scores for b in BASES]
    return scores


def _fisher(x: Array, y: Array, n_classes: int, correlated: bool) -> tuple[Array, Array]:
    """Weights and offsets of a ridge discriminant; without correlations, of the class means.

    scikit-learn has one, but kappa_bound must run without it.
    """
    means = (membership(y, n_classes) @ x) / np.bincount(y)[:, None]
    centre = means.mean(axis=0)
    weights = (means - centre).T
    if correlated:
        residuals = x - means[y]
        ridge = _LEAST_RIDGE + _RIDGE_PER_TERM * x.shape[1] / len(x)
        weights = np.linalg.solve(
            residuals.T @ residuals / len(x) + ridge * np.eye(x.shape[1]), weights
        )
    return weights.astype(np.float32), -((means + centre).T * weights).sum(axis=0) / 2
