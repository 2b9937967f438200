"""Cohen's kappa, each cell's influence on it, and the rule that makes the most of it."""

import numpy as np

from pandas_imbx._learners.blend import OutOfFold
from pandas_imbx._numerics import Array
from pandas_imbx._options import Score
from pandas_imbx._sample.rows import Rows

_ROUNDING = 1e-14

_CONVERGED = 1e-12
_FLOAT32_STEP = 2.0**-23  # The user may compare in float32.


def cohen_kappa(matrix: Array) -> float:
    """One less the ratio of observed to chance disagreement (Cohen 1960)."""
    shares = matrix / matrix.sum()
    missed = (shares * (1 - np.eye(len(shares)))).sum()  # Unlike 1 - trace, exact when small.
    kappa = float(1 - missed / chance_disagreement(matrix))
    return kappa if abs(kappa) > _ROUNDING else 0.0  # A constant prediction scores exactly 0.


def chance_disagreement(matrix: Array) -> float:
    shares = matrix / matrix.sum()
    return float((1 - shares.sum(axis=1)) @ shares.sum(axis=0))


def confusion(soft_labels: Array, predicted: Array) -> Array:
    """True classes in rows, where ``soft_labels[i, c]`` is how much of row i belongs to class c."""
    return np.array(
        [np.bincount(predicted, column, soft_labels.shape[1]) for column in soft_labels.T]
    )


def confusion_of(rows: Rows, predicted: Array) -> Array:
    """Against the rows' own labels, by their weights."""
    return confusion(rows.one_hot() * rows.weights[:, None], predicted)


def influence(matrix: Array) -> Array:
    """How far one more row in each cell would move kappa.

    This is the delta method, as in Fleiss, Cohen and Everitt (1969).
    """
    shares = matrix / matrix.sum()
    by_chance = shares.sum(axis=1) + shares.sum(axis=0)[:, None]
    effect = np.eye(len(matrix)) - (1 - cohen_kappa(matrix)) * by_chance
    effect -= (effect * shares).sum()
    return np.asarray(effect / (matrix.sum() * chance_disagreement(matrix)))


def kappa_offsets(probabilities: Array, weights: Array) -> Array:
    """What to take from each class's probability, so that the largest left gives the best kappa.

    The probabilities are taken as true, so no label is needed. Kappa is a ratio of two functions
    that are linear in the rule, and the iteration of Dinkelbach (1967) finds its maximum.
    """
    soft_labels = probabilities * weights[:, None]
    shares = soft_labels.sum(axis=0) / soft_labels.sum()
    kappa = 0.0
    while True:
        offsets = (1 - kappa) * shares
        predicted = (probabilities - offsets).argmax(axis=1)
        previous = kappa
        kappa = cohen_kappa(confusion(soft_labels, predicted))
        if not kappa > previous + _CONVERGED:
            return np.asarray(offsets)


def kappa_rule(oof: OutOfFold) -> Array:
    """A class for each scored row, by the rule that was best on its split's training rows."""
    offsets = np.array([kappa_offsets(c.probabilities, c.weights) for c in oof.calibration])
    return np.asarray((oof.probabilities - offsets[oof.split]).argmax(axis=1))


def best_cut(scores: Array, is_positive: Array, weights: Array, score: Score = "kappa") -> float:
    """The value from which rows are best called positive, going by these very labels."""
    levels, which = np.unique(scores, return_inverse=True)
    hits = np.bincount(which, weights * is_positive)[::-1].cumsum()[::-1] / weights.sum()
    flagged = np.bincount(which, weights)[::-1].cumsum()[::-1] / weights.sum()
    share = hits[0]
    covariance = hits - share * flagged
    by_cut = {
        "kappa": covariance / (share + flagged - 2 * share * flagged),
        "mcc": covariance / np.sqrt(np.maximum(flagged * (1 - flagged), _CONVERGED)),
        "f1": hits / (share + flagged),
        "balanced_accuracy": covariance,
    }[score]  # each up to a constant
    best = int(by_cut.argmax())
    return _shortest_between(float(levels[max(best - 1, 0)]), float(levels[best]))


def _shortest_between(low: float, high: float) -> float:
    """A cut that can be printed whole, and for which ``>`` does the same as ``>=``.

    >>> _shortest_between(0.3121, 0.3348), _shortest_between(0.999961, 0.99998)
    (0.32, 0.99997)
    """
    for digits in range(1, 17):
        cut = float(f"{(low + high) / 2:.{digits}g}")
        if low + abs(low) * _FLOAT32_STEP < cut < high - abs(high) * _FLOAT32_STEP:
            return cut
    return high
