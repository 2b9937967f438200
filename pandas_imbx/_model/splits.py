"""A split, and the ways of cutting rows that the splitters are built from."""

from dataclasses import dataclass, replace

import numpy as np

from pandas_imbx._errors import DataError
from pandas_imbx._model.rows import Rows
from pandas_imbx._typing import Array

N_FOLDS = 5  # scikit-learn's default
N_INNER_FOLDS = N_FOLDS - 1  # An inner fold is then as large as an outer one.
FEWEST_TO_TRAIN = 2  # units of each class: an inner split holds one out, and trains on the other
_TOO_FEW_GROUPS = "The groups are too few to train and test on each class. Use finer groups."


@dataclass(frozen=True)
class Split:
    """Sorted indices into the sample's rows."""

    train: Array
    test: Array
    until: float = np.inf  # Rows outside the sample may be learned from if they are earlier.


def random_splits(rows: Rows, rng: np.random.Generator) -> list[Split]:
    """Folds with about equal class shares, which keep each unit whole."""
    splits = from_folds(np.arange(len(rows)), _deal(rows, N_FOLDS, rng))
    if min(rows.take(split.train).units_per_class().min() for split in splits) < FEWEST_TO_TRAIN:
        raise DataError(_TOO_FEW_GROUPS)
    return splits


def inner_folds(rows: Rows, rng: np.random.Generator) -> Array:
    """A fold for each training row, for a step that must not score the rows that it fitted."""
    folds = np.unique(_deal(rows, N_INNER_FOLDS, rng), return_inverse=True)[1]
    occurs = np.zeros((rows.n_classes, N_INNER_FOLDS), bool)
    occurs[rows.y, folds] = True
    if occurs.sum(axis=1).min() < FEWEST_TO_TRAIN:
        raise DataError(_TOO_FEW_GROUPS)
    return folds


def from_folds(members: Array, folds: Array) -> list[Split]:
    return [Split(members[folds != fold], members[folds == fold]) for fold in np.unique(folds)]


def places_in(chosen: Array, n_rows: int) -> Array:
    """For each of the rows, its place among the chosen ones, or -1."""
    places = np.full(n_rows, -1)
    places[chosen] = np.arange(len(chosen))
    return places


def time_cuts(times: Array, weights: Array, shares: Array) -> Array:
    """The times that have about these shares of the rows before them. Ties are never parted."""
    distinct, which = np.unique(times, return_inverse=True)
    before = np.bincount(which, weights).cumsum()[:-1] / weights.sum()
    if len(before) == 0:
        return distinct[1:]
    return np.unique([distinct[1 + np.abs(before - share).argmin()] for share in shares])


def in_time_blocks(rows: Rows, n_blocks: int) -> Rows:
    """The rows, cut into stretches of time of about equal size."""
    assert rows.times is not None
    cuts = time_cuts(rows.times, rows.cases(), np.arange(1, n_blocks) / n_blocks)
    return replace(rows, time_blocks=np.searchsorted(cuts, rows.times, side="right"))


def _deal(rows: Rows, n_folds: int, rng: np.random.Generator) -> Array:
    """A fold for each row. Units are dealt out whole, class by class from the rarest.

    StratifiedGroupKFold does the like, but takes half a minute for 50,000 units.
    """
    fold_of_unit = np.full(rows.units.max() + 1, -1)
    for c in np.argsort(rows.units_per_class(), kind="stable"):
        units, sizes = np.unique(rows.units[rows.y == c], return_counts=True)
        is_dealt = fold_of_unit[units] >= 0
        rows_of_class = np.bincount(fold_of_unit[units[is_dealt]], sizes[is_dealt], n_folds)
        units_in_fold = np.bincount(fold_of_unit[fold_of_unit >= 0], minlength=n_folds)
        emptiest_first = np.lexsort((units_in_fold, rows_of_class))
        largest_first = np.lexsort((rng.random(len(units)), -sizes))
        waiting = units[largest_first[~is_dealt[largest_first]]]
        # Dealing back and forth keeps the first fold from getting the larger unit of every round.
        back_and_forth = np.concatenate([emptiest_first, emptiest_first[::-1]])
        fold_of_unit[waiting] = np.resize(back_and_forth, len(waiting))
    return np.asarray(fold_of_unit[rows.units])
