"""Densities from the distance to a nearest neighbour."""

import numpy as np

from pandas_imbx._typing import Array

_MOST_TREE_DIMENSIONS = 10  # Beyond this, matrix products find neighbours sooner than a KD-tree.
_DISTANCES_AT_ONCE = 2**21


def log_density(queries: Array, references: Array, k: int) -> Array:
    """log2 of the k-nearest-neighbour density at each query, less a constant of k and d.

    The mean difference of two of these over points of P is the estimate of D(P||Q) of
    Wang, Kulkarni and Verdu (2009): ``d * mean(log2(nu / rho)) + log2(m / n)``.
    """
    from scipy.spatial import KDTree

    dimensions = references.shape[1]
    if dimensions <= _MOST_TREE_DIMENSIONS:
        distances = KDTree(references).query(queries, [k])[0][:, 0]
    else:
        norms, distances = (references**2).sum(axis=1), np.empty(len(queries))
        step = max(_DISTANCES_AT_ONCE // len(references), 1)
        for start in range(0, len(queries), step):
            block = queries[start : start + step]
            ranks = norms - 2 * block @ references.T
            kth = ranks.min(axis=1) if k == 1 else np.partition(ranks, k - 1, axis=1)[:, k - 1]
            distances[start : start + step] = np.sqrt(np.abs(kth + (block**2).sum(axis=1)))
    return np.asarray(
        -dimensions * np.log2(np.maximum(distances, 1e-12)) - np.log2(len(references))
    )


def spread_ties(columns: Array, rng: np.random.Generator) -> Array:
    """Normal scores with ties broken at random, which gives a discrete column a density."""
    spread = np.empty(columns.shape)
    for j, column in enumerate(columns.T):
        shuffle = rng.permutation(len(column))
        order = shuffle[np.argsort(column[shuffle], kind="stable")]
        # A sorted sample rather than quantiles: neighbour estimates assume irregular gaps.
        scores = np.sort(rng.standard_normal(len(column)))
        # Tied rows take only half their room, so that neighbours seldom cross to another value.
        tie = np.r_[0, np.cumsum(np.diff(column[order]) != 0)]
        spread[order, j] = (scores + (np.bincount(tie, scores) / np.bincount(tie))[tie]) / 2
    return spread
