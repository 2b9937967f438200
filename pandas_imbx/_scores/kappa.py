"""Cohen's kappa of a confusion matrix, and each cell's effect on it."""

import numpy as np

from pandas_imbx._typing import Array

_ROUNDING = 1e-14


def cohen_kappa(matrix: Array) -> float:
    """One less the ratio of observed to chance disagreement (Cohen 1960)."""
    shares = matrix / matrix.sum()
    missed = (shares * (1 - np.eye(len(shares)))).sum()  # Unlike 1 - trace, exact when small.
    kappa = float(1 - missed / chance_disagreement(matrix))
    return kappa if abs(kappa) > _ROUNDING else 0.0  # A constant prediction scores exactly 0.


def chance_disagreement(matrix: Array) -> float:
    shares = matrix / matrix.sum()
    return float((1 - shares.sum(axis=1)) @ shares.sum(axis=0))


def confusion(mass: Array, predicted: Array) -> Array:
    """True classes in rows, where ``mass[i, c]`` is how much of row i belongs to class c."""
    return np.array([np.bincount(predicted, column, mass.shape[1]) for column in mass.T])


def influence(matrix: Array) -> Array:
    """How far one more row in each cell would move kappa, with the class sizes held fixed.

    This is the delta method, as in Fleiss, Cohen and Everitt (1969).
    """
    shares, kappa = matrix / matrix.sum(), cohen_kappa(matrix)
    sizes = matrix.sum(axis=1, keepdims=True)
    effect = (1 - kappa) * (1 - shares.sum(axis=1)) - (1 - np.eye(len(matrix)))
    effect -= (effect * matrix).sum(axis=1, keepdims=True) / np.maximum(sizes, 1e-300)
    return np.asarray(effect / (matrix.sum() * chance_disagreement(matrix)))
