"""The decision rule that makes the most of given probabilities."""

import numpy as np

from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._scores.kappa import cohen_kappa, confusion
from pandas_imbx._typing import Array, Score

_CONVERGED = 1e-12
_FLOAT32_STEP = 2.0**-23  # The user may compare in float32.


def kappa_offsets(probabilities: Array, weights: Array) -> Array:
    """What to take from each class's probability, so that the largest left gives the best kappa.

    The probabilities are taken as true, so no label is needed. Kappa is a ratio of two functions
    that are linear in the rule, and the iteration of Dinkelbach (1967) finds its maximum.
    """
    mass = probabilities * weights[:, None]
    shares, kappa = mass.sum(axis=0) / mass.sum(), 0.0
    while True:
        offsets = (1 - kappa) * shares
        predicted = (probabilities - offsets).argmax(axis=1)
        previous, kappa = kappa, cohen_kappa(confusion(mass, predicted))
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
        if low * (1 + _FLOAT32_STEP) < cut < high * (1 - _FLOAT32_STEP):
            return cut
    return high
