"""Condenses the out-of-fold probabilities of two classes into counts at a few dozen cuts."""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._scores.ranking import log_odds
from pandas_imbx._scores.uncertainty import variance_of_sum
from pandas_imbx._typing import Array

_EVEN_CUTS, _CUTS_PER_CLASS, _FURTHEST_DEVIATE = 24, 19, 3.0
# Where a cut leaves this few rows of a class on one side, labels and probabilities count equally.
_FEW_BEYOND = 5
_MEASURED_CUTS = 12  # The variances change slowly, so they are found at this many cuts.


@dataclass(frozen=True)
class Roc:
    """As the fields of the same names in the results' Curve."""

    cuts: Array
    flagged: Array
    chooses: Array
    n_effective: Array


def condense(oof: OutOfFold, positive: int, trust: float, shrinkage: float) -> Roc:
    """``trust`` is that in the probabilities. ``shrinkage`` is 1 for a clear signal, 0 for none."""
    classes = [positive, 1 - positive]
    shares = np.array([trained.shares()[classes] for trained in oof.calibration])
    ratios = (
        log_odds(oof.probabilities)[:, positive] - np.log(shares[:, 0] / shares[:, 1])[oof.split]
    )
    cuts = _choose_cuts(ratios, oof.probabilities * oof.weights[:, None])
    n_effective = _n_effective(oof, ratios, cuts, classes)

    counted = _above(cuts, ratios, oof.one_hot()[:, classes] * oof.weights[:, None])
    expected = _above(cuts, ratios, oof.probabilities[:, classes] * oof.weights[:, None])
    rates, totals = expected / expected[-1], counted[-1]
    n_beyond = np.minimum(rates, 1 - rates).clip(0) * n_effective
    by_labels = (1 - trust) * n_beyond / (n_beyond + _FEW_BEYOND)
    flagged = np.maximum.accumulate(by_labels * counted + (1 - by_labels) * rates * totals)
    flagged = np.minimum(flagged, totals)

    # Without signal, a cut flags the same share of both classes.
    by_chance = flagged.sum(axis=1, keepdims=True) * totals / totals.sum()
    flagged = shrinkage * flagged + (1 - shrinkage) * by_chance
    in_one_part = flagged[None].astype(np.float32)
    return Roc(cuts, in_one_part, np.ones((1, 1), bool), n_effective.astype(np.float32))


def _choose_cuts(ratios: Array, mass: Array) -> Array:
    """Evenly spaced ones, and more where either class is expected to be dense."""
    from scipy.special import ndtr

    order = np.argsort(ratios)
    shares = ndtr(np.linspace(-_FURTHEST_DEVIATE, _FURTHEST_DEVIATE, _CUTS_PER_CLASS))
    cuts = [np.linspace(ratios.min() - 1e-3, ratios.max() + 1e-3, _EVEN_CUTS)]
    for of_class in mass[order].T:
        cuts.append(np.interp(shares, of_class.cumsum() / of_class.sum(), ratios[order]))
    return np.unique(np.concatenate(cuts))[::-1]


def _above(cuts: Array, ratios: Array, mass: Array) -> Array:
    first = np.searchsorted(-cuts, -ratios).clip(1, len(cuts) - 1)
    return np.column_stack([np.bincount(first, column, len(cuts)).cumsum() for column in mass.T])


def _n_effective(oof: OutOfFold, ratios: Array, cuts: Array, classes: list[int]) -> Array:
    sizes = np.empty((len(cuts), 2))
    for place, c in enumerate(classes):
        rows, of_class = oof.take(np.flatnonzero(oof.y == c)), ratios[oof.y == c]
        weights = rows.weights / rows.weights.sum()
        known = {}
        for cut in np.linspace(0, len(cuts) - 1, _MEASURED_CUTS).astype(int):
            is_flagged = of_class >= cuts[cut]
            rate = weights @ is_flagged
            if 0 < is_flagged.sum() < len(rows):
                variance = variance_of_sum(weights * (is_flagged - rate), rows)
                # Few clusters can agree by luck, but never beat independent rows for long.
                known[cut] = (
                    rate * (1 - rate) / max(variance, weights**2 @ (is_flagged - rate) ** 2)
                )
        known = known or {0: rows.effective_sizes()[c]}
        sizes[:, place] = np.exp(
            np.interp(range(len(cuts)), list(known), np.log(list(known.values())))
        )
    return sizes
