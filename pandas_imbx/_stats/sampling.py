"""Samples within classes, and folds that keep related rows together."""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._errors import DataError
from pandas_imbx._typing import Array

N_FOLDS = 5


@dataclass(frozen=True)
class Rows:
    """What is known of each sampled row besides its features."""

    y: Array
    weights: Array  # the rows of the whole table that it stands for
    units: Array  # rows of one unit are not independent: a group, or copies
    n_classes: int

    def totals(self) -> Array:
        return np.bincount(self.y, self.weights, self.n_classes)

    def units_per_class(self) -> Array:
        pairs = np.unique(self.units * self.n_classes + self.y)
        return np.bincount(pairs % self.n_classes, minlength=self.n_classes)


def quotas(counts: Array, most: int) -> Array:
    """Rows to take from each class: equal numbers, or all of a class that has fewer."""
    taken = np.zeros_like(counts)
    for done, c in enumerate(np.argsort(counts, kind="stable")):
        taken[c] = min(counts[c], (most - taken.sum()) // (len(counts) - done))
    return taken


def thin(rows: Array, y: Array, most: int, rng: "np.random.Generator") -> Array:
    """At most so many of the rows, with rare classes kept whole where they can be."""
    if len(rows) <= most:
        return rows
    labels = y[rows]
    picks = [
        rng.choice(rows[labels == c], quota, replace=False)
        for c, quota in enumerate(quotas(np.bincount(labels), most))
    ]
    return np.sort(np.concatenate(picks))


def link(copies: Array, groups: Array) -> Array:
    """Units that join the rows with the same copy number or the same group (-1 is no group)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n, grouped = len(copies), groups >= 0
    edges = (copies[grouped].astype(np.int32), (n + groups[grouped]).astype(np.int32))
    graph = coo_array((np.ones(grouped.sum()), edges), shape=(2 * n, 2 * n))
    components = connected_components(graph, directed=False)[1]
    return np.unique(components[copies], return_inverse=True)[1]


def assign_folds(rows: Rows, rng: "np.random.Generator") -> Array:
    """A fold for each row. Units are dealt out whole, class by class from the rarest."""
    fold_of_unit = np.full(rows.units.max() + 1, -1)
    for c in np.argsort(rows.units_per_class(), kind="stable"):
        units, sizes = np.unique(rows.units[rows.y == c], return_counts=True)
        dealt = fold_of_unit[units] >= 0
        of_class = np.bincount(fold_of_unit[units[dealt]], sizes[dealt], N_FOLDS)
        overall = np.bincount(fold_of_unit + 1, minlength=N_FOLDS + 1)[1:]
        emptiest_first = np.lexsort((overall, of_class))
        largest_first = np.lexsort((rng.random(len(units)), -sizes))
        waiting = units[largest_first[~dealt[largest_first]]]
        fold_of_unit[waiting] = np.resize(np.r_[emptiest_first, emptiest_first[::-1]], len(waiting))
    folds = fold_of_unit[rows.units]
    spread = np.bincount(np.unique(rows.y * N_FOLDS + folds) // N_FOLDS)
    if spread.min() < 3:  # Nested fits leave out two folds, and must still see every class.
        raise DataError("The groups are too few to spread each class over folds. Use finer groups.")
    return np.asarray(folds)
