"""Puts the rule, the estimate, its interval, the ceiling and the test for signal together."""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._scores.ceiling import ceiling, unlearned_share
from pandas_imbx._scores.estimate import count_kappa, steadied_mass
from pandas_imbx._scores.kappa import cohen_kappa, confusion
from pandas_imbx._scores.rules import kappa_rule
from pandas_imbx._scores.signal import beats_chance
from pandas_imbx._scores.uncertainty import score_interval
from pandas_imbx._typing import Array


@dataclass(frozen=True)
class BestKappa:
    kappa: float
    low: float
    high: float
    ceiling: float
    predicted: Array
    matrix: Array
    mass: Array  # (rows, classes): how much of the table each row gives to each class


def best_kappa(oof: OutOfFold, level: float) -> BestKappa:
    predicted = kappa_rule(oof)
    counted = count_kappa(oof, predicted)
    mass = steadied_mass(oof, predicted, counted)
    matrix = confusion(mass, predicted)
    kappa = cohen_kappa(matrix)

    low, high = score_interval(max(kappa, 0), counted.variance, counted.step, level)
    high = max(high + unlearned_share(oof, high) * (1 - high), counted.kappa)
    if not beats_chance(oof, kappa, counted.standard_error):
        kappa, low, mass = 0.0, 0.0, np.outer(oof.weights, oof.shares())
        matrix = confusion(mass, np.full(len(oof), oof.totals().argmax()))
    return BestKappa(kappa, max(low, 0.0), high, ceiling(oof, high, level), predicted, matrix, mass)
