"""The one place that decides which rows train and which are scored.

Everything downstream takes a list of splits as given. It may assume that no row is tested twice,
but not that every row is tested, nor that a split trains on all the rows that it does not test.
"""

from typing import NamedTuple

import numpy as np

from pandas_imbx._errors import DataError
from pandas_imbx._model.rows import Rows
from pandas_imbx._typing import Array

N_FOLDS = 5  # scikit-learn's default
_N_INNER_FOLDS = N_FOLDS - 1  # An inner fold is then as large as an outer one.
FEWEST_TO_TRAIN = 2  # units of each class: an inner split holds one out, and trains on the other
_TOO_FEW_GROUPS = "The groups are too few to spread each class over folds. Use finer groups."


class Split(NamedTuple):
    """Sorted indices into the sample's rows."""

    train: Array
    test: Array


def random_splits(rows: Rows, rng: np.random.Generator) -> list[Split]:
    """Folds with about equal class shares, which keep each unit whole."""
    splits = _from_folds(np.arange(len(rows)), _deal(rows, N_FOLDS, rng))
    for split in splits:
        if rows.take(split.train).units_per_class().min() < FEWEST_TO_TRAIN:
            raise DataError(_TOO_FEW_GROUPS)
    return splits


def inner_splits(rows: Rows, train: Array, rng: np.random.Generator) -> list[Split]:
    """Folds within a split's training rows, for a step that must not score the rows it fitted."""
    splits = _from_folds(train, _deal(rows.take(train), _N_INNER_FOLDS, rng))
    for split in splits:
        if np.bincount(rows.y[split.train], minlength=rows.n_classes).min() == 0:
            raise DataError(_TOO_FEW_GROUPS)
    return splits


def _from_folds(members: Array, folds: Array) -> list[Split]:
    return [Split(members[folds != fold], members[folds == fold]) for fold in np.unique(folds)]


def _deal(rows: Rows, n_folds: int, rng: np.random.Generator) -> Array:
    """A fold for each row. Units are dealt out whole, class by class from the rarest.

    StratifiedGroupKFold does the like, but kappa_bound must run without scikit-learn.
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
