"""Scores of the probabilities themselves, whatever the threshold."""

import numpy as np

from pandas_imbx._model.rows import Rows
from pandas_imbx._scores.uncertainty import Measured
from pandas_imbx._typing import Array


def roc_auc(rows: Rows, scores: Array) -> Measured:
    """For more than two classes, the mean over each class against the rest."""
    classes = [1] if rows.n_classes == 2 else np.flatnonzero(rows.totals()).tolist()
    by_class = [against_the_rest(scores[:, c], rows.y == c, rows.weights) for c in classes]
    return Measured.mean(by_class)


def log_odds(probabilities: Array) -> Array:
    """Orders the rows as each class's probability does, but does not round to 1 at the top."""
    others = probabilities @ (1 - np.eye(probabilities.shape[1]))
    return np.asarray(np.log(probabilities + 1e-300) - np.log(others + 1e-300))


def against_the_rest(scores: Array, is_positive: Array, weights: Array) -> Measured:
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


def average_precision(rows: Rows, scores: Array, positive: int | None) -> Measured:
    """Of the positive class; for more than two, the mean over each class against the rest."""
    classes = range(rows.n_classes) if positive is None else [positive]
    return Measured.mean(
        [_one_average_precision(scores[:, c], rows.y == c, rows.weights) for c in classes]
    )


def steadied_average_precision(mass: Array, scores: Array, positive: int | None) -> float:
    """Where ``mass[i, c]`` is how much of row i belongs to class c."""
    classes, weights = range(mass.shape[1]) if positive is None else [positive], mass.sum(axis=1)
    values = [
        _one_average_precision(scores[:, c], mass[:, c] / weights, weights).value for c in classes
    ]
    return float(np.mean(values))


def _one_average_precision(scores: Array, is_positive: Array, weights: Array) -> Measured:
    """The mean precision at each positive row. A row also moves it for every positive below it."""
    level = np.unique(-scores, return_inverse=True)[1]
    positives = np.bincount(level, weights * is_positive)
    flagged = np.bincount(level, weights).cumsum()
    precision, shares = positives.cumsum() / flagged, positives / positives.sum()
    value = float(shares @ precision)

    def from_here_down(terms: Array) -> Array:
        return np.asarray((shares * terms / flagged)[::-1].cumsum()[::-1][level])

    own = (precision[level] - value) / positives.sum()
    effects = np.where(is_positive, own + from_here_down(1 - precision), -from_here_down(precision))
    return Measured(value, effects * weights)


def log_loss(rows: Rows, probabilities: Array) -> Measured:
    """In nats. As in scikit-learn, a probability of 0 counts as the machine's epsilon."""
    of_label = np.maximum(probabilities[np.arange(len(rows)), rows.y], np.finfo(float).eps)
    effects = -np.log(of_label) * rows.weights / rows.weights.sum()
    return Measured(float(effects.sum()), effects)
