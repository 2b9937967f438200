"""Computes each score by its name, with each row's influence on it and its best decision rule.

scikit-learn gives the scores alone, but an interval and a best rule both need their derivatives. A
score's *outputs* are what it is computed from: (rows,) predicted classes, or for the scores in
``OF_PROBABILITIES`` a (rows, classes) array. ``positive`` is the code of the positive class, or
None for more than two classes, which take the macro average.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import numpy as np

from pandas_imbx._intake.classes import Classes
from pandas_imbx._learners.blend import OutOfFold, Predicted
from pandas_imbx._numerics import Array
from pandas_imbx._options import Score
from pandas_imbx._sample.rows import Rows
from pandas_imbx._scores.kappa import confusion, kappa_offsets, kappa_rule
from pandas_imbx._scores.uncertainty import Measured, measure_kappa

#: The scores that need no decision rule.
OF_PROBABILITIES = ("roc_auc", "average_precision", "log_loss")

# These steer the search for a score's best rule. All are judgements.
_STEPS = 0.5 ** np.arange(10)  # the shares of the way to a new rule that are tried
_MAX_ROUNDS = 50  # of the iteration
_CONVERGED = 1e-5  # the gain in the score that is not worth another round

#: A score of a (classes, classes) confusion matrix that sums to 1, with the true classes in rows.
#: It returns the score, and its derivative in each entry while the true class shares are held.
MatrixScore = Callable[[Array], tuple[float, Array]]


def scores_of(classes: Classes) -> list[Score]:
    """The scores that suit these classes. Quadratic kappa needs three or more in an order."""
    has_distances = classes.is_ordered and len(classes) > 2
    return [score for score in get_args(Score) if has_distances or score != "quadratic_kappa"]


def sign(score: Score) -> int:
    """1 if a higher score is better, and -1 if a lower one is."""
    return -1 if score == "log_loss" else 1


def no_skill(score: Score, rows: Rows, positive: int | None) -> float:
    """The best score that can be had on these rows without looking at the features."""
    shares = rows.shares()
    even = 1 / rows.n_classes
    floors: dict[Score, Any] = {
        "kappa": 0.0,
        "quadratic_kappa": 0.0,
        "mcc": 0.0,
        "f1": even if positive is None else 2 * shares[positive] / (1 + shares[positive]),
        "balanced_accuracy": even,
        "roc_auc": 0.5,
        "average_precision": even if positive is None else shares[positive],
        "log_loss": -shares @ np.log(shares),
    }
    return float(floors[score])


def best_predictions(score: Score, oof: OutOfFold, positive: int | None) -> Array:
    """(scored rows,): each row's class, by the score's best rule on its split's training rows."""
    if score == "kappa":
        return kappa_rule(oof)
    predicted = np.empty(len(oof), np.intp)
    for s, calibration in enumerate(oof.calibration):
        gains = best_gains(matrix_scores(positive)[score], calibration)
        predicted[oof.split == s] = (oof.probabilities[oof.split == s] @ gains).argmax(axis=1)
    return predicted


def measure_outputs(score: Score, rows: Rows, outputs: Array, positive: int | None) -> Measured:
    """The score of these outputs against the rows' labels, with each row's influence on it."""
    if score == "kappa":
        return measure_kappa(rows, outputs)
    if score == "roc_auc":
        return roc_auc(rows, outputs)
    if score == "average_precision":
        return average_precision(rows, outputs, positive)
    if score == "log_loss":
        return log_loss(rows, outputs)
    return measure_decisions(matrix_scores(positive)[score], rows, outputs)


def outputs_for(score: Score, oof: OutOfFold, positive: int | None) -> Array:
    """The outputs from which a score is computed: probabilities, log odds or predicted classes."""
    if score == "log_loss":
        return oof.probabilities
    if score in OF_PROBABILITIES:
        return log_odds(oof.probabilities)
    return best_predictions(score, oof, positive)


def measure(score: Score, oof: OutOfFold, positive: int | None) -> Measured:
    """The score of out-of-fold probabilities at its best rule, with each row's influence on it."""
    return measure_outputs(score, oof, outputs_for(score, oof, positive), positive)


def matrix_scores(positive: int | None) -> dict[str, MatrixScore]:
    """The scores of a confusion matrix by their names, except kappa, which ``kappa.py`` has."""
    return {
        "mcc": _mcc,
        "f1": partial(_f1, positive=positive),
        "balanced_accuracy": _balanced,
        "quadratic_kappa": _quadratic_kappa,
    }


def _mcc(matrix: Array) -> tuple[float, Array]:
    """Matthews' correlation, as Gorodkin (2004) extends it to more classes."""
    true, predicted = matrix.sum(axis=1), matrix.sum(axis=0)
    spread = predicted @ (1 - predicted)
    if spread < 1e-14:
        return 0.0, np.zeros_like(matrix)
    scale = np.sqrt(spread * (true @ (1 - true)))
    value = float((np.trace(matrix) - true @ predicted) / scale)
    return value, (np.eye(len(matrix)) - true) / scale + value * predicted / spread


def _f1(matrix: Array, positive: int | None) -> tuple[float, Array]:
    """The F1 score of the positive class, or else its mean over the classes that occur."""
    k = len(matrix)
    sizes = matrix.sum(axis=1) + matrix.sum(axis=0)
    sizes = np.maximum(sizes, 1e-300)
    occurs = matrix.sum(axis=1) > 0
    averaged = occurs / occurs.sum() if positive is None else np.eye(k)[positive]
    by_class = 2 * np.diag(matrix) / sizes
    return float(averaged @ by_class), (2 * np.eye(k) - by_class) * averaged / sizes


def _balanced(matrix: Array) -> tuple[float, Array]:
    """Balanced accuracy: the mean recall of the classes that occur."""
    sizes = matrix.sum(axis=1)
    slopes = np.diag(1 / np.where(sizes > 0, sizes, np.inf)) / np.count_nonzero(sizes)
    return float((slopes * matrix).sum()), slopes


def _quadratic_kappa(matrix: Array) -> tuple[float, Array]:
    """Weighted kappa (Cohen 1968), where an error costs its squared distance in the class order."""
    positions = np.arange(len(matrix))
    costs = (positions[:, None] - positions) ** 2
    by_chance = matrix.sum(axis=1) @ costs  # for each predicted class
    expected = by_chance @ matrix.sum(axis=0)
    cost_ratio = (costs * matrix).sum() / expected
    return float(1 - cost_ratio), (cost_ratio * by_chance - costs) / expected


def value_of(score: MatrixScore, matrix: Array) -> float:
    """The score of a confusion matrix with any total."""
    return score(matrix / matrix.sum())[0]


def measure_decisions(score: MatrixScore, rows: Rows, predicted: Array) -> Measured:
    """The score of (rows,) predicted classes, with each row's influence by the delta method."""
    weights = rows.weights / rows.weights.sum()
    value, slopes = score(confusion(rows.one_hot() * weights[:, None], predicted))
    return Measured(value, slopes[rows.y, predicted] * weights)


def best_gains(score: MatrixScore, rows: Predicted) -> Array:
    """(classes, classes) gains, for which ``(probabilities @ gains).argmax(axis=1)`` scores best.

    ``gains[i, j]`` is the worth of predicting class j for a row of class i. The probabilities are
    taken as true, so no label is needed.

    The search is Frank and Wolfe's (1956), over confusion matrices, from that of kappa's rule. Each
    round takes the rule that is best for the score's linear approximation, and moves the matrix
    towards that rule's as far as the score gains. A whole step would overshoot where a rare class
    is not yet predicted. The best rule that was met is returned.
    """
    soft_labels = rows.probabilities * (rows.weights / rows.weights.sum())[:, None]

    def matrix_of(gains: Array) -> Array:
        return confusion(soft_labels, (rows.probabilities @ gains).argmax(axis=1))

    best = np.eye(rows.n_classes) - kappa_offsets(rows.probabilities, rows.weights)
    matrix = matrix_of(best)
    best_value = score(matrix)[0]
    for _ in range(_MAX_ROUNDS):
        value, gains = score(matrix)
        of_rule = matrix_of(gains)
        if (rule_value := score(of_rule)[0]) > best_value + _CONVERGED:
            best, best_value = gains, rule_value
        mixtures = [(1 - step) * matrix + step * of_rule for step in _STEPS]
        matrix = max(mixtures, key=lambda mixture: score(mixture)[0])
        if score(matrix)[0] <= value + _CONVERGED:
            break
    return best


def roc_auc(rows: Rows, scores: Array) -> Measured:
    """The ROC AUC of (rows, classes) scores. Of more classes than two, the macro average."""
    classes = [1] if rows.n_classes == 2 else np.flatnonzero(rows.totals()).tolist()
    by_class = [against_the_rest(scores[:, c], rows.y == c, rows.weights) for c in classes]
    return Measured.mean(by_class)


def log_odds(probabilities: Array) -> Array:
    """The log odds of (rows, classes) probabilities, each class against the rest.

    They order the rows as the probabilities do, but keep apart those that have rounded to 1.
    """
    others = probabilities @ (1 - np.eye(probabilities.shape[1]))
    return np.asarray(np.log(probabilities + 1e-300) - np.log(others + 1e-300))


def against_the_rest(scores: Array, is_positive: Array, weights: Array) -> Measured:
    """The ROC AUC of one class against the rest, with each row's influence on it (DeLong 1988).

    The arguments are (rows,). Both results come from each row's placement value: the share of the
    other side that it is rightly ranked against, where a tie counts half.
    """
    rank = np.unique(scores, return_inverse=True)[1]
    positives = np.bincount(rank, weights * is_positive)
    negatives = np.bincount(rank, weights * ~is_positive)
    negatives_below = (negatives.cumsum() - negatives / 2) / negatives.sum()
    positives_above = 1 - (positives.cumsum() - positives / 2) / positives.sum()
    value = float(positives @ negatives_below / positives.sum())
    influence_values = np.where(
        is_positive,
        (negatives_below[rank] - value) / positives.sum(),
        (positives_above[rank] - value) / negatives.sum(),
    )
    return Measured(value, influence_values * weights)


def average_precision(rows: Rows, scores: Array, positive: int | None) -> Measured:
    """The average precision of (rows, classes) scores, for the positive class or on average."""
    classes = range(rows.n_classes) if positive is None else [positive]
    return Measured.mean(
        [_one_average_precision(scores[:, c], rows.y == c, rows.weights) for c in classes]
    )


def smoothed_average_precision(soft_labels: Array, scores: Array, positive: int | None) -> float:
    """The average precision of (rows, classes) scores against soft labels.

    ``soft_labels[i, c]`` is how much of row i's weight belongs to class c.
    """
    classes = range(soft_labels.shape[1]) if positive is None else [positive]
    weights = soft_labels.sum(axis=1)
    values = [
        _one_average_precision(scores[:, c], soft_labels[:, c] / weights, weights).value
        for c in classes
    ]
    return float(np.mean(values))


def _one_average_precision(scores: Array, is_positive: Array, weights: Array) -> Measured:
    """The average precision of one class: the mean precision at a cut on each positive row.

    The arguments are (rows,). ``is_positive`` may hold shares, and then only the value is right. A
    row has influence by its own precision if it is positive, and by moving that of each positive
    below it.
    """
    rank = np.unique(-scores, return_inverse=True)[1]
    positives = np.bincount(rank, weights * is_positive)
    flagged = np.bincount(rank, weights).cumsum()
    precision, shares = positives.cumsum() / flagged, positives / positives.sum()
    value = float(shares @ precision)

    def from_here_down(terms: Array) -> Array:
        """For each row, the terms' effect on the mean through the cuts that flag that row."""
        return np.asarray((shares * terms / flagged)[::-1].cumsum()[::-1][rank])

    direct = (precision[rank] - value) / positives.sum()
    influence_values = np.where(
        is_positive, direct + from_here_down(1 - precision), -from_here_down(precision)
    )
    return Measured(value, influence_values * weights)


def log_loss(rows: Rows, probabilities: Array) -> Measured:
    """The weighted mean log loss of (rows, classes) probabilities, in nats.

    As in scikit-learn, a probability of 0 counts as the machine's epsilon.
    """
    of_label = np.maximum(probabilities[np.arange(len(rows)), rows.y], np.finfo(float).eps)
    influence_values = -np.log(of_label) * rows.weights / rows.weights.sum()
    return Measured(float(influence_values.sum()), influence_values)
