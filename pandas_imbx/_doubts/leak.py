"""Finds columns that give the label away."""

import numpy as np

from pandas_imbx._model.rows import Rows
from pandas_imbx._typing import Array

_LEAK_SKILL = 0.85  # as a kappa; the best column of the breast cancer table has about 0.7


def leaking_features(x: Array, rows: Rows) -> Array:
    """The columns in whose order a row's label can be guessed from the next row's."""
    shuffle = np.random.default_rng(0).permutation(len(x))  # Ties must not follow the file's order.
    y, units = rows.y[shuffle], rows.units[shuffle]
    by_chance = 1 - ((np.bincount(y) / len(y)) ** 2).sum()
    skill = np.empty(x.shape[1])
    for j, column in enumerate(x.T):
        order = np.argsort(column[shuffle])
        independent = np.diff(units[order]) != 0
        skill[j] = 1 - (np.diff(y[order]) != 0)[independent].mean() / by_chance
    return np.flatnonzero(skill >= _LEAK_SKILL)
