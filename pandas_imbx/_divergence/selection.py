"""Chooses the few coordinates in which nearest neighbours see the classes best.

The criterion is the Brier score of a vote among neighbours. The divergence itself would be the
natural one, but it is too noisy to take the first step on imbalanced data.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from pandas_imbx._typing import Array

MOST_COORDINATES = 8
_MOST_PAIRS = 3
# These were set on benchmarks/accuracy.py. Gains are in standard errors.
_FEWEST_VOTES, _MOST_VOTES = 5, 20
_GAIN_FOR_COLUMNS, _GAIN_FOR_PROJECTION = 1.5, 0.5


def vote_losses(x: Array, y: Array, side: Array) -> Array:
    """Each row's Brier loss under a vote among rows of the other side. Classes weigh equally."""
    from scipy.spatial import KDTree

    n_classes = y.max() + 1
    weights = 1 / (n_classes * np.bincount(y)[y])
    votes = np.zeros((len(y), n_classes))
    for voters in (side, ~side):
        k = min(int(np.clip(np.sqrt(voters.sum()), _FEWEST_VOTES, _MOST_VOTES)), voters.sum())
        neighbours = KDTree(x[voters]).query(x[~voters], range(1, k + 1))[1]
        cells = np.arange(len(neighbours))[:, None] * n_classes + y[voters][neighbours]
        tally = np.bincount(
            cells.ravel(), weights[voters][neighbours].ravel(), len(neighbours) * n_classes
        ).reshape(-1, n_classes)
        votes[~voters] = tally / tally.sum(axis=1, keepdims=True)

    # Shrink the vote as far as helps, or its own noise would hide a weak signal.
    votes -= 1 / n_classes
    truth = np.eye(n_classes)[y] - 1 / n_classes
    slope = (weights @ (votes * truth).sum(axis=1)) / (weights @ (votes**2).sum(axis=1) + 1e-12)
    return np.asarray(weights * ((truth - max(slope, 0) * votes) ** 2).sum(axis=1))


def choose(
    projections: Sequence[Array], columns: Array, pairs: Array, y: Array, side: Array
) -> tuple[int | None, list[int]]:
    """At most one of the projections, and some of the columns to go with it or stand alone.

    ``pairs`` lists columns that are known to matter together.
    """

    def losses(projection: int | None, chosen: Sequence[int]) -> Array:
        start = [] if projection is None else [projections[projection]]
        return vote_losses(np.hstack([*start, columns[:, list(chosen)]]), y, side)

    def extend(
        projection: int | None, chosen: list[int], current: Array
    ) -> tuple[list[int], Array]:
        helpful = [j for j in every if j not in chosen]
        while len(chosen) + (projection is not None) < MOST_COORDINATES:
            trials = {j: losses(projection, [*chosen, j]) for j in helpful}
            best = min(trials, key=lambda j: trials[j].sum(), default=None)
            if best is None or not _is_better(trials[best], current, _GAIN_FOR_COLUMNS):
                break
            helpful = [j for j in helpful if j != best and trials[j].sum() < current.sum()]
            chosen, current = [*chosen, best], trials[best]
        return chosen, current

    every = range(columns.shape[1])
    projection, projected = 0, losses(0, [])
    for other in range(1, len(projections)):
        if _is_better(trial := losses(other, []), projected, _GAIN_FOR_PROJECTION):
            projection, projected = other, trial
    added, projected = extend(projection, [], projected)

    starts = [(j,) for j in every] + [tuple(pair) for pair in pairs]
    starts += sorted(combinations(every, 2), key=max)[:_MOST_PAIRS]
    trials = {start: losses(None, start) for start in dict.fromkeys(starts)}
    start = min(trials, key=lambda start: trials[start].sum())
    alone, plain = extend(None, list(start), trials[start])
    if _is_better(plain, projected, _GAIN_FOR_COLUMNS):
        return None, alone
    return projection, added


def _is_better(trial: Array, current: Array, standard_errors: float) -> bool:
    gain = current - trial
    return bool(gain.sum() > standard_errors * np.sqrt(len(gain)) * gain.std() + 1e-4)
