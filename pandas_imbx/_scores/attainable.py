"""Puts the rule, the estimate, its interval, the ceiling and the test for signal together."""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._scores.ceiling import ceiling, unlearned_share
from pandas_imbx._scores.estimate import count_kappa, steadied_mass, trust_in_probabilities
from pandas_imbx._scores.kappa import cohen_kappa, confusion
from pandas_imbx._scores.rules import kappa_rule
from pandas_imbx._scores.signal import shrinkage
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
    trust: float
    shrinkage: float
    unlearned: float


def best_kappa(oof: OutOfFold, level: float) -> BestKappa:
    predicted = kappa_rule(oof)
    counted = count_kappa(oof, predicted)
    trust = trust_in_probabilities(oof, predicted, counted)
    mass = steadied_mass(oof, trust)
    matrix = confusion(mass, predicted)
    kappa = cohen_kappa(matrix)

    low, high = score_interval(max(kappa, 0), counted.variance, counted.step, level)
    unlearned = unlearned_share(oof, high)
    high = max(high + unlearned * (1 - high), counted.kappa)
    belief = shrinkage(oof, kappa, counted.standard_error)
    if kappa <= 0 or belief < 1:
        kappa, low = 0.0, 0.0
        matrix = confusion(mass, np.full(len(oof), oof.totals().argmax()))
    return BestKappa(
        kappa=kappa,
        low=max(low, 0.0),
        high=high,
        ceiling=ceiling(oof, high, level),
        predicted=predicted,
        matrix=matrix,
        mass=mass,
        trust=trust,
        shrinkage=belief,
        unlearned=unlearned,
    )
