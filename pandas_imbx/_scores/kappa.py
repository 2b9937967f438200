"""Cohen's kappa, its influence function, and the decision rule that maximises it.

A ``matrix`` is a (classes, classes) confusion matrix of weights, with the true classes in its rows
and the predicted ones in its columns. ``soft_labels`` is (rows, classes): how much of each row's
weight belongs to each class.
"""

import numpy as np

from pandas_imbx._learners.blend import OutOfFold
from pandas_imbx._numerics import Array
from pandas_imbx._options import Score
from pandas_imbx._sample.rows import Rows

# The first three are judgements, at the scale of float64's rounding.
_ROUNDING = 1e-14  # A kappa this near to 0 is rounding error.
_CONVERGED = 1e-12  # The search for the best rule ends when kappa gains no more than this.
_MIN_VARIANCE = 1e-12  # of a rule's predictions; it is 0 if the rule flags every row
_FLOAT32_STEP = 2.0**-23  # float32's relative spacing. The user may apply a cut in float32.
_FLOAT64_DIGITS = 16  # about the significant digits that float64 holds


def cohen_kappa(matrix: Array) -> float:
    """Kappa of a confusion matrix: one less observed over chance disagreement (Cohen 1960)."""
    shares = matrix / matrix.sum()
    missed = (shares * (1 - np.eye(len(shares)))).sum()  # Unlike 1 - trace, exact when small.
    kappa = float(1 - missed / chance_disagreement(matrix))
    return kappa if abs(kappa) > _ROUNDING else 0.0  # A constant prediction scores exactly 0.


def chance_disagreement(matrix: Array) -> float:
    """Kappa's denominator: the error rate if predictions were independent of the true classes."""
    shares = matrix / matrix.sum()
    return float((1 - shares.sum(axis=1)) @ shares.sum(axis=0))


def confusion(soft_labels: Array, predicted: Array) -> Array:
    """The confusion matrix of (rows,) predicted classes against (rows, classes) soft labels."""
    return np.array(
        [np.bincount(predicted, column, soft_labels.shape[1]) for column in soft_labels.T]
    )


def confusion_of(rows: Rows, predicted: Array) -> Array:
    """The confusion matrix of (rows,) predicted classes against the rows' labels, by weight."""
    return confusion(rows.one_hot() * rows.weights[:, None], predicted)


def influence(matrix: Array) -> Array:
    """(classes, classes): how far one more unit of weight in each entry would move kappa.

    This is the delta method, as in Fleiss, Cohen and Everitt (1969).
    """
    shares = matrix / matrix.sum()
    by_chance = shares.sum(axis=1) + shares.sum(axis=0)[:, None]
    effect = np.eye(len(matrix)) - (1 - cohen_kappa(matrix)) * by_chance
    effect -= (effect * shares).sum()
    return np.asarray(effect / (matrix.sum() * chance_disagreement(matrix)))


def kappa_offsets(probabilities: Array, weights: Array) -> Array:
    """(classes,) offsets that give ``(probabilities - offsets).argmax(axis=1)`` the best kappa.

    ``probabilities`` is (rows, classes) and ``weights`` is (rows,). The probabilities are taken as
    true, so no label is needed. Kappa is a ratio of two functions that are linear in the rule, and
    the iteration of Dinkelbach (1967) finds its maximum.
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
    """(scored rows,): each row's class, by kappa's best rule on its split's training rows."""
    offsets = np.array([kappa_offsets(c.probabilities, c.weights) for c in oof.calibration])
    return np.asarray((oof.probabilities - offsets[oof.split]).argmax(axis=1))


def best_cut(scores: Array, is_positive: Array, weights: Array, score: Score = "kappa") -> float:
    """The threshold on ``scores`` that maximises a score of two classes, on these very labels.

    The three arrays are (rows,). Rows at or above the threshold are called positive. ``score`` is
    "kappa", "mcc", "f1" or "balanced_accuracy".
    """
    values, which = np.unique(scores, return_inverse=True)
    # For a cut at each distinct value, the true positives and all flagged rows, as shares of all.
    hits = np.bincount(which, weights * is_positive)[::-1].cumsum()[::-1] / weights.sum()
    flagged = np.bincount(which, weights)[::-1].cumsum()[::-1] / weights.sum()
    prevalence = hits[0]
    covariance = hits - prevalence * flagged
    # Each score is given up to constants, which do not move its maximum.
    by_cut = {
        "kappa": covariance / (prevalence + flagged - 2 * prevalence * flagged),
        "mcc": covariance / np.sqrt(np.maximum(flagged * (1 - flagged), _MIN_VARIANCE)),
        "f1": hits / (prevalence + flagged),
        "balanced_accuracy": covariance,
    }[score]
    best = int(by_cut.argmax())
    return _shortest_between(float(values[max(best - 1, 0)]), float(values[best]))


def _shortest_between(low: float, high: float) -> float:
    """The midpoint, rounded to the fewest digits that keep it strictly between the two.

    Such a cut can be printed whole, and ``>`` does the same with it as ``>=``. If there is no room
    for one, the result is ``high``.

    >>> _shortest_between(0.3121, 0.3348), _shortest_between(0.999961, 0.99998)
    (0.32, 0.99997)
    """
    for digits in range(1, _FLOAT64_DIGITS + 1):
        cut = float(f"{(low + high) / 2:.{digits}g}")
        if low + abs(low) * _FLOAT32_STEP < cut < high - abs(high) * _FLOAT32_STEP:
            return cut
    return high
