"""Puts the rule, the estimate, its interval, the ceiling and the test for signal together."""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._scores.ceiling import ceiling, unlearned_share
from pandas_imbx._scores.estimate import count_kappa, steadied_mass, trust_in_probabilities
from pandas_imbx._scores.kappa import cohen_kappa, confusion
from pandas_imbx._scores.rules import kappa_rule
from pandas_imbx._scores.signal import weigh_signal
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
    is_clear: bool
    unlearned: float


def best_kappa(oof: OutOfFold, level: float) -> BestKappa:
    predicted = kappa_rule(oof)
    counted = count_kappa(oof, predicted)
    trust = trust_in_probabilities(oof, predicted, counted)
    mass = steadied_mass(oof, trust)
    matrix = confusion(mass, predicted)
    kappa = cohen_kappa(matrix)

    low, high = score_interval(max(kappa, 0), counted.variance, counted.step, level)
    unlearned = 1 - (1 - unlearned_share(oof, high)) * (1 - oof.unfinished)
    high = max(high + unlearned * (1 - high), counted.kappa)
    signal = weigh_signal(oof, kappa, counted.standard_error)
    # Guessing at the same rates has a kappa of 0, so kappa is linear in this mixture.
    kept = signal.belief if kappa > 0 else 0.0
    guessed = np.outer(matrix.sum(axis=1), matrix.sum(axis=0)) / matrix.sum()
    matrix, kappa = kept * matrix + (1 - kept) * guessed, kept * max(kappa, 0.0)
    return BestKappa(
        kappa=kappa,
        low=float(np.clip(low, 0, kappa)) if signal.is_clear else 0.0,
        high=high,
        ceiling=ceiling(oof, high, unlearned, level),
        predicted=predicted,
        matrix=matrix,
        mass=mass,
        trust=trust,
        shrinkage=signal.belief,
        is_clear=signal.is_clear,
        unlearned=unlearned,
    )
