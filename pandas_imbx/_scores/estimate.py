"""The kappa of a rule on the scored rows, and its sampling error."""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._model.rows import Rows
from pandas_imbx._scores.kappa import cohen_kappa, confusion, influence
from pandas_imbx._scores.uncertainty import Measured, kappa_step, variance_of_sum
from pandas_imbx._typing import Array

_MOST_TRUST = 0.5  # in the probabilities, beside the labels; set on benchmarks/accuracy.py


@dataclass(frozen=True)
class Counted:
    """Kappa as the labels give it."""

    kappa: float
    variance: float
    step: float  # the effect of one error

    @property
    def standard_error(self) -> float:
        return float(np.sqrt(self.variance + self.step**2))


def measure_kappa(rows: Rows, predicted: Array) -> Measured:
    matrix = confusion(rows.one_hot() * rows.weights[:, None], predicted)
    return Measured(cohen_kappa(matrix), influence(matrix)[rows.y, predicted] * rows.weights)


def count_kappa(rows: Rows, predicted: Array) -> Counted:
    measured = measure_kappa(rows, predicted)
    return Counted(measured.value, variance_of_sum(measured.effects, rows), kappa_step(rows))


def trust_in_probabilities(rows: OutOfFold, predicted: Array, counted: Counted) -> float:
    """The weight that a row's probabilities get beside its label.

    Kappa from the probabilities is the steadier, but is biased where they are miscalibrated, so it
    may move the counted kappa by half a standard error at most. Rows that are later than the
    training rows, or from another frame, may not be calibrated at all.
    """
    if not rows.cv.exchangeable:
        return 0.0
    gap = abs(cohen_kappa(confusion(steadied_mass(rows, 1), predicted)) - counted.kappa)
    return _MOST_TRUST * counted.standard_error / max(gap, counted.standard_error)


def steadied_mass(rows: OutOfFold, trust: float) -> Array:
    """(rows, classes): each row's weight, shared between its probabilities and its label."""
    expected = rows.probabilities * rows.weights[:, None]
    expected *= rows.totals() / expected.sum(axis=0)
    return np.asarray(trust * expected + (1 - trust) * rows.one_hot() * rows.weights[:, None])
