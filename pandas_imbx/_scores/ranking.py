"""Scores of how well probabilities order the rows, whatever the threshold."""

import numpy as np

from pandas_imbx._model.rows import Rows
from pandas_imbx._scores.uncertainty import Measured
from pandas_imbx._typing import Array


def roc_auc(rows: Rows, probabilities: Array) -> Measured:
    """For more than two classes, the mean over each class against the rest."""
    classes = [1] if rows.n_classes == 2 else np.flatnonzero(rows.totals()).tolist()
    by_class = [_one_roc_auc(ranker(probabilities, c), rows.y == c, rows.weights) for c in classes]
    return Measured.mean(by_class)


def ranker(probabilities: Array, c: int) -> Array:
    """Orders the rows as a class's probability does, but does not round to 1 at the top."""
    others = np.delete(probabilities, c, axis=1).sum(axis=1)
    return np.asarray(np.log(probabilities[:, c] + 1e-300) - np.log(others + 1e-300))


def _one_roc_auc(scores: Array, is_positive: Array, weights: Array) -> Measured:
    """From each row's placement among the other class, which also gives its effect (DeLong 1988).

    scikit-learn gives the score alone.
    """
    level = np.unique(scores, return_inverse=True)[1]
    positives = np.bincount(level, weights * is_positive)
    negatives = np.bincount(level, weights * ~is_positive)
    negatives_below = (negatives.cumsum() - negatives / 2) / negatives.sum()
    positives_above = 1 - (positives.cumsum() - positives / 2) / positives.sum()
    value = float(positives @ negatives_below / positives.sum())
    effects = np.where(
        is_positive,
        (negatives_below[level] - value) / positives.sum(),
        (positives_above[level] - value) / negatives.sum(),
    )
    return Measured(value, effects * weights)
