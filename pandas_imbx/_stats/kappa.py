"""Cohen's kappa, the rule that maximises it, and its sampling error."""

import numpy as np

from pandas_imbx._typing import Array

ALTMAN = {"poor": 0.2, "fair": 0.4, "moderate": 0.6, "good": 0.8, "very good": 1.0}


def rating(kappa: float) -> str:
    """Altman's word for a kappa; each band includes its upper end."""
    return next(word for word, top in ALTMAN.items() if min(kappa, 1) <= top)


def cohen_kappa(matrix: Array) -> float:
    shares = matrix / matrix.sum()
    missed = (shares * (1 - np.eye(len(shares)))).sum()  # Unlike 1 - trace, exact when small.
    kappa = float(1 - missed / _chance_disagreement(shares))
    return kappa if abs(kappa) > 1e-14 else 0.0  # A constant prediction scores exactly 0.


def _chance_disagreement(shares: Array) -> float:
    return float((1 - shares.sum(axis=1)) @ shares.sum(axis=0))


def confusion(mass: Array, predicted: Array) -> Array:
    """True classes in rows, where ``mass[i, c]`` is how much of row i belongs to class c."""
    return np.array([np.bincount(predicted, column, mass.shape[1]) for column in mass.T])


def best_rule(posterior: Array, weights: Array) -> Array:
    """The predictions with the highest kappa, if ``posterior`` holds the true class probabilities.

    Kappa is a ratio of two functions that are linear in the rule, so Dinkelbach's iteration finds
    its maximum: predict argmax(posterior - (1 - kappa) * shares), update kappa, and repeat.
    """
    mass = posterior * weights[:, None]
    shares, kappa = mass.sum(axis=0) / mass.sum(), 0.0
    while True:
        predicted = (posterior - (1 - kappa) * shares).argmax(axis=1)
        previous, kappa = kappa, cohen_kappa(confusion(mass, predicted))
        if not kappa > previous + 1e-12:
            return np.asarray(predicted)


def influence(matrix: Array) -> Array:
    """How far one more row in each cell would move kappa, with the class sizes held fixed."""
    shares, kappa = matrix / matrix.sum(), cohen_kappa(matrix)
    effect = (1 - kappa) * (1 - shares.sum(axis=1)) - (1 - np.eye(len(matrix)))
    effect -= (effect * matrix).sum(axis=1, keepdims=True) / matrix.sum(axis=1, keepdims=True)
    return np.asarray(effect / (matrix.sum() * _chance_disagreement(shares)))


def interval(kappa: float, variance: float, step: float, level: float) -> tuple[float, float]:
    """A score interval that stays below 1, and has a width even when no error was seen.

    ``step`` is the effect of one error. As for a Poisson count, each further error that the
    truth might hold adds its square to the variance; fewer errors take it away.
    """
    from scipy.special import ndtri

    z = ndtri((1 + level) / 2)
    lean = z**2 * step / 2
    reach = np.sqrt(lean**2 + z**2 * variance)
    # Near 0 the errors are not rare, and it is the few successes that make the interval lean.
    centre = kappa - lean * (2 * max(kappa, 0) - 1)
    return float(max(centre - reach, -1)), float(min(centre + reach, 1))


def counted_interval(counts: Array, level: float) -> tuple[float, float]:
    """The interval of a classifier's kappa, from its (groups, true, predicted) counts."""
    matrix = counts.sum(axis=0)
    effect = influence(matrix)
    between_rows, between_groups = (matrix * effect**2).sum(), (counts * effect).sum(axis=(1, 2))
    n_groups = np.count_nonzero(counts.any(axis=(1, 2)))
    variance = max(between_rows, (between_groups**2).sum() * n_groups / max(n_groups - 1, 1))
    step = 1 / (matrix.sum() * _chance_disagreement(matrix / matrix.sum()))
    return interval(cohen_kappa(matrix), variance, step, level)
