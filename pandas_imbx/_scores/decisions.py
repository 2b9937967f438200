"""Scores of a confusion matrix besides kappa, and the rule that is best for each.

scikit-learn gives the scores alone. The slopes are what both an interval and a best rule need.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from pandas_imbx._model.out_of_fold import Predicted
from pandas_imbx._model.rows import Rows
from pandas_imbx._scores.kappa import confusion
from pandas_imbx._scores.rules import kappa_offsets
from pandas_imbx._scores.uncertainty import Measured
from pandas_imbx._typing import Array

_MOST_ROUNDS, _CONVERGED = 12, 1e-5

#: From a matrix that sums to 1: the score, and its slope in each cell with the true shares held.
MatrixScore = Callable[[Array], tuple[float, Array]]


def matrix_scores(positive: int | None) -> dict[str, MatrixScore]:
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
    k, sizes = len(matrix), matrix.sum(axis=1) + matrix.sum(axis=0)
    averaged = np.full(k, 1 / k) if positive is None else np.eye(k)[positive]
    by_class = 2 * np.diag(matrix) / sizes
    return float(averaged @ by_class), (2 * np.eye(k) - by_class) * averaged / sizes


def _balanced(matrix: Array) -> tuple[float, Array]:
    slopes = np.diag(1 / matrix.sum(axis=1)) / len(matrix)
    return float((slopes * matrix).sum()), slopes


def _quadratic_kappa(matrix: Array) -> tuple[float, Array]:
    """An error costs the square of its distance in the order of the classes (Cohen 1968)."""
    places = np.arange(len(matrix))
    costs = (places[:, None] - places) ** 2
    by_chance = matrix.sum(axis=1) @ costs  # for each predicted class
    expected = by_chance @ matrix.sum(axis=0)
    left = (costs * matrix).sum() / expected
    return float(1 - left), (left * by_chance - costs) / expected


def value_of(score: MatrixScore, matrix: Array) -> float:
    return score(matrix / matrix.sum())[0]


def measure_decisions(score: MatrixScore, rows: Rows, predicted: Array) -> Measured:
    weights = rows.weights / rows.weights.sum()
    value, slopes = score(confusion(rows.one_hot() * weights[:, None], predicted))
    return Measured(value, slopes[rows.y, predicted] * weights)


def best_gains(score: MatrixScore, rows: Predicted) -> Array:
    """The rule that is best if the probabilities are true: ``(probabilities @ gains).argmax``.

    From kappa's rule on, each round takes the rule that is best for the score's tangent.
    """
    mass = rows.probabilities * (rows.weights / rows.weights.sum())[:, None]
    gains = np.eye(rows.n_classes) - kappa_offsets(rows.probabilities, rows.weights)
    best, best_value = gains, -np.inf
    for _ in range(_MOST_ROUNDS):
        value, slopes = score(confusion(mass, (rows.probabilities @ gains).argmax(axis=1)))
        if value <= best_value + _CONVERGED:
            break
        best, best_value, gains = gains, value, slopes
    return best
