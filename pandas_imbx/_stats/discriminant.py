"""Fisher's discriminant scores, which gather many weak columns into one coordinate."""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._stats.design import Design
from pandas_imbx._stats.moments import membership
from pandas_imbx._stats.sampling import N_FOLDS, Rows, thin
from pandas_imbx._stats.screening import Screen, screen
from pandas_imbx._typing import Array

FIT_ROWS = 4_000
BASES = ("screened terms", "leading columns", "all columns")
_MOST_CORRELATED_COLUMNS = 256


@dataclass(frozen=True)
class Projection:
    scores: Array  # (rows, classes); the difference of two columns separates those classes
    reliance: Array  # each design column's share of the weights
    n_terms: int


def project(
    basis: str, design: Design, found: Screen, rows: Rows, fit: Array, new: Array
) -> Projection:
    """The scores of the rows ``new``, from a discriminant fitted on the rows ``fit``."""
    both = np.concatenate([fit, new])
    if basis == "screened terms":
        x, columns = found.terms(design, both), found.term_columns
    elif basis == "leading columns":
        leading = found.ranking[:_MOST_CORRELATED_COLUMNS]
        x, columns = design.values[np.ix_(both, leading)], leading[:, None]
    else:
        x, columns = design.scores[both], np.arange(len(design.owner))[:, None]
    seen, unseen = x[: len(fit)], x[len(fit) :]
    weights, offsets = _fisher(seen, rows.y[fit], rows.n_classes, basis != "all columns")
    size = weights.var(axis=1) * seen.var(axis=0) / columns.shape[1]
    reliance = np.bincount(columns.ravel(), size.repeat(columns.shape[1]), len(design.owner))
    return Projection(unseen @ weights + offsets, reliance / (reliance.sum() or 1), x.shape[1])


def cross_fitted_scores(
    design: Design, rows: Rows, folds: Array, held_out: int, rng: "np.random.Generator"
) -> Array:
    """(bases, rows, classes): every row's scores from a fit that has not seen it.

    Each training fold is scored by a fit to the other three, and each held-out row by one of those
    four fits, taken at random. Training and held-out scores then have the same distribution.
    """
    training = np.delete(np.arange(N_FOLDS), held_out)
    scorer = np.where(folds == held_out, rng.choice(training, len(folds)), folds)
    scores = np.zeros((len(BASES), len(folds), rows.n_classes), np.float32)
    for fold in training:
        fit = thin(np.flatnonzero((folds != held_out) & (folds != fold)), rows.y, FIT_ROWS, rng)
        new = np.flatnonzero(scorer == fold)
        found = screen(design, fit, rows.y[fit], rows.n_classes)
        scores[:, new] = [project(basis, design, found, rows, fit, new).scores for basis in BASES]
    return scores


def _fisher(x: Array, y: Array, n_classes: int, correlated: bool) -> tuple[Array, Array]:
    """Weights and offsets of a ridge discriminant; without correlations, of the class means."""
    means = (membership(y, n_classes) @ x) / np.bincount(y)[:, None]
    centre = means.mean(axis=0)
    weights = (means - centre).T
    if correlated:
        residuals = x - means[y]
        ridge = 1e-3 + 2 * x.shape[1] / len(x)
        weights = np.linalg.solve(
            residuals.T @ residuals / len(x) + ridge * np.eye(x.shape[1]), weights
        )
    return weights.astype(np.float32), -((means + centre).T * weights).sum(axis=0) / 2
