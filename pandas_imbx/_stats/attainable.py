"""From out-of-fold class probabilities to the best kappa, its interval and its ceiling."""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._stats.kappa import best_rule, cohen_kappa, confusion, influence, interval
from pandas_imbx._stats.sampling import Rows
from pandas_imbx._typing import Array

RAREST = 1e-6  # the end of the prevalence curve
_CURVE_STEP, _CURVE_SMOOTHING = 0.2, 0.7  # in log odds
# What the learners miss shrinks with the root of the smallest class. Upper ends allow this much.
_UNLEARNED = 0.35
_LEAST_MARGIN = 0.2
# In standard errors. It is high because the blend has had several learners' luck to choose from.
_CLEAR_SIGNAL = 3.3


@dataclass(frozen=True)
class Best:
    kappa: float
    low: float
    high: float
    ceiling: float
    matrix: Array
    posterior: Array
    mass: Array  # (rows, classes): how much of the table each row gives to each class


def summarise(posterior: Array, rows: Rows, level: float) -> Best:
    """The kappa of the best rule, between that counted from the labels and that expected.

    The expected kappa takes the probabilities at their word. It is the steadier, but is biased
    where they are miscalibrated, so it may move the counted kappa by half a standard error at most.
    """
    totals, truth = rows.totals(), np.eye(rows.n_classes)[rows.y]
    shares, predicted = totals / totals.sum(), best_rule(posterior, rows.weights)
    counted = truth * rows.weights[:, None]
    expected = _scaled(posterior * rows.weights[:, None], totals)
    matrix = confusion(counted, predicted)
    variance = _variance(influence(matrix)[rows.y, predicted] * rows.weights, rows)
    step = _largest_step(rows) / (1 - shares @ shares)

    counted_kappa = cohen_kappa(matrix)
    gap = abs(cohen_kappa(confusion(expected, predicted)) - counted_kappa)
    error = np.sqrt(variance + step**2)
    trust = 0.5 * min(1, error / max(gap, 1e-12))
    mass = trust * expected + (1 - trust) * counted
    matrix = confusion(mass, predicted)
    kappa = cohen_kappa(matrix)

    unlearned = _UNLEARNED / np.sqrt(rows.units_per_class().min())
    low, high = interval(max(kappa, 0), variance, step, level)
    high = max(high + unlearned * (1 - high), counted_kappa)
    skill, skill_variance = _brier_skill(posterior, truth, rows)
    most_skill = interval(max(skill, 0), skill_variance, step, level)[1]
    # Under pure label noise the root equals kappa, and leaves no room for an imperfect learner.
    least_ceiling = high + _LEAST_MARGIN * high * (1 - high)
    ceiling = max(np.sqrt(most_skill + unlearned * high * (1 - most_skill)), least_ceiling)

    if kappa <= 0 or max(kappa / error, _rank_evidence(posterior, truth, rows)) < _CLEAR_SIGNAL:
        kappa, low, mass = 0.0, 0.0, np.outer(rows.weights, shares)
        matrix = np.outer(totals, np.arange(rows.n_classes) == totals.argmax())
    return Best(kappa, max(low, 0.0), float(high), float(ceiling), matrix, posterior, mass)


def prevalence_curve(best: Best, rows: Rows, positive: int) -> tuple[Array, Array]:
    """Log odds of the positive class, the table's own among them, and the best kappa at each."""
    from scipy.ndimage import gaussian_filter1d

    totals = rows.totals()
    own = np.log(totals[positive] / totals[1 - positive])
    reach = int((abs(own) - np.log(RAREST)) / _CURVE_STEP) + 1
    grid = own + _CURVE_STEP * np.arange(-reach, reach + 1)

    # With two classes every best rule is a cut in one order, so all cuts can be tried at once.
    order = np.argsort(
        np.log(best.posterior[:, 1 - positive]) - np.log(best.posterior[:, positive])
    )
    expected, observed = (
        _scaled(mass, np.ones(2))[order].cumsum(axis=0)
        for mass in (best.posterior * rows.weights[:, None], best.mass)
    )

    def kappas(flagged: Array, share: float) -> Array:
        recall, alarms = flagged[..., positive], flagged[..., 1 - positive]
        rate = share * recall + (1 - share) * alarms
        chance = share * (1 - rate) + (1 - share) * rate
        return np.asarray(2 * share * (1 - share) * (recall - alarms) / chance)

    smooth, excess = np.empty((2, len(grid)))
    for point, share in enumerate(1 / (1 + np.exp(-grid))):
        by_cut = kappas(expected, share)
        smooth[point] = by_cut.max()
        excess[point] = kappas(observed[by_cut.argmax()], share) - by_cut.max()
    # What the labels add jumps as single rows cross the cut, so it is averaged over nearby shares.
    curve = smooth + gaussian_filter1d(excess, _CURVE_SMOOTHING / _CURVE_STEP)
    curve += (best.kappa - curve[reach]) * np.exp(-(((grid - own) / _CURVE_SMOOTHING) ** 2) / 4)
    return grid, curve.clip(0, 1) * (best.kappa > 0)


def _scaled(mass: Array, totals: Array) -> Array:
    return np.asarray(mass * (totals / mass.sum(axis=0)))


def _variance(effects: Array, rows: Rows) -> float:
    """The variance of a sum over rows, given the class sizes, when units are independent."""
    class_means = np.bincount(rows.y, effects) / rows.totals()
    by_unit = np.bincount(rows.units, effects - rows.weights * class_means[rows.y])
    fewest = rows.units_per_class().min()
    return float(by_unit @ by_unit * fewest / (fewest - 1))


def _largest_step(rows: Rows) -> float:
    """The share of the table that one independent error stands for, in the worst class."""
    sizes = np.bincount(rows.units)[rows.units]
    _, cell, alike = np.unique(
        rows.units * rows.n_classes + rows.y, return_inverse=True, return_counts=True
    )
    # A unit of one class tends to be right or wrong as a whole.
    independent = np.bincount(rows.y, np.where(alike[cell] == sizes, 1 / sizes, 1))
    return float((rows.totals() / independent).max() / rows.weights.sum())


def _brier_skill(posterior: Array, truth: Array, rows: Rows) -> tuple[float, float]:
    """R squared and its variance. For true probabilities, the best kappa is at most its root."""
    shares = rows.totals() / rows.weights.sum()
    losses = ((posterior - truth) ** 2).sum(axis=1) * rows.weights
    losses /= rows.weights.sum() * (1 - shares @ shares)
    return float(1 - losses.sum()), _variance(losses, rows)


def _rank_evidence(posterior: Array, truth: Array, rows: Rows) -> float:
    """How well the labels follow the ranks of their probabilities: Wilcoxon's z-score."""
    from scipy.stats import rankdata

    ranks, labels = (part - part.mean(axis=0) for part in (rankdata(posterior, axis=0), truth))
    terms = (ranks * labels).sum(axis=1)
    if_shuffled = ((ranks.T @ ranks) * (labels.T @ labels)).sum() / len(terms)
    by_unit = np.bincount(rows.units, terms - terms.mean())
    design_effect = max(by_unit @ by_unit / (len(terms) * terms.var() + 1e-12), 1)
    return float(terms.sum() / np.sqrt(if_shuffled * design_effect + 1e-12))
