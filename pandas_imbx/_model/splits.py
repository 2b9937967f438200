"""The one place that decides which rows train and which are scored.

Everything downstream takes a list of splits as given. It may not assume that every row is tested,
nor that a split trains on all the rows that it does not test.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pandas_imbx._errors import DataError
from pandas_imbx._model.rows import Rows
from pandas_imbx._typing import Array

N_FOLDS = 5  # scikit-learn's default
N_STEPS = 5
_N_INNER_FOLDS = N_FOLDS - 1  # An inner fold is then as large as an outer one.
_FEWEST_TO_TRAIN = 2  # units of each class: an inner split holds one out, and trains on the other
_N_WARM_UP_STEPS = 2
_FEWEST_TO_WARM_UP = 15  # units of each class, on either side: two for each weight of the blend
_TOO_FEW_GROUPS = "The groups are too few to spread each class over folds. Use finer groups."


class Split(NamedTuple):
    """Sorted indices into the sample's rows."""

    train: Array
    test: Array


@dataclass(frozen=True)
class Scheme:
    """The splits that are scored, and any more that the blend needs. No row is tested twice."""

    splits: list[Split]
    warm_up: list[Split] = field(default_factory=list)

    @property
    def scored(self) -> Array:
        return np.concatenate([split.test for split in self.splits])

    @property
    def is_cross_validation(self) -> bool:
        """Whether the scored rows also train, so that both come from one population."""
        return not self.warm_up


class ThinClassError(DataError):
    """A split has too few training rows of a class. The caller knows the class's label."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code


def make_scheme(rows: Rows, rng: np.random.Generator) -> Scheme:
    """The user's own split if there is one, else forward steps if there are times, else folds."""
    if rows.is_train is not None:
        splits = [_apart(rows, np.flatnonzero(rows.is_train), np.flatnonzero(~rows.is_train))]
    elif rows.times is not None:
        splits = _forward(rows, np.arange(len(rows)), N_STEPS)
        if not splits:
            raise DataError("time has only one value, so no row is later than another.")
    else:
        return Scheme(random_splits(rows, rng))

    for split in splits:
        _require_every_class(rows, split.train, _FEWEST_TO_TRAIN)
    scheme = Scheme(splits, _warm_up(rows, splits[0].train, rng))
    tested = np.concatenate([split.test for split in scheme.warm_up + splits])
    for split in splits:
        _require_every_class(rows, np.intersect1d(split.train, tested), 1)
    return scheme


def random_splits(rows: Rows, rng: np.random.Generator) -> list[Split]:
    """Folds with about equal class shares, which keep each unit whole."""
    splits = _from_folds(np.arange(len(rows)), _deal(rows, N_FOLDS, rng))
    if min(_fewest_units(rows, split.train) for split in splits) < _FEWEST_TO_TRAIN:
        raise DataError(_TOO_FEW_GROUPS)
    return splits


def nested_scheme(rows: Rows, scheme: Scheme, share: float, rng: np.random.Generator) -> Scheme:
    """The same test rows, after a share of each class's training units.

    Generators in the same state give subsets that lie one inside the other.
    """
    priority = rng.permutation(rows.units.max() + 1)[rows.units]
    is_tested = np.zeros(len(rows), bool)
    is_tested[np.concatenate([split.test for split in scheme.warm_up + scheme.splits])] = True

    def thinned(split: Split) -> Split:
        kept = []
        # The blend needs every class among the rows that some split tests.
        strata = 2 * rows.y[split.train] + is_tested[split.train]
        for stratum in np.unique(strata):
            units = np.unique(priority[split.train[strata == stratum]])
            kept.append(units[: max(round(share * len(units)), _N_INNER_FOLDS)])
        return Split(split.train[np.isin(priority[split.train], np.concatenate(kept))], split.test)

    return Scheme([*map(thinned, scheme.splits)], [*map(thinned, scheme.warm_up)])


def inner_splits(rows: Rows, train: Array, rng: np.random.Generator) -> list[Split]:
    """Folds within a split's training rows, for a step that must not score the rows it fitted."""
    splits = _from_folds(train, _deal(rows.take(train), _N_INNER_FOLDS, rng))
    for split in splits:
        if np.bincount(rows.y[split.train], minlength=rows.n_classes).min() == 0:
            raise DataError(_TOO_FEW_GROUPS)
    return splits


def time_cuts(times: Array, weights: Array, shares: Array) -> Array:
    """The times that have about these shares of the rows before them. Ties are never parted."""
    distinct, which = np.unique(times, return_inverse=True)
    before = np.bincount(which, weights).cumsum()[:-1] / weights.sum()
    if len(before) == 0:
        return distinct[1:]
    return np.unique([distinct[1 + np.abs(before - share).argmin()] for share in shares])


def in_spells(rows: Rows, n_spells: int) -> Rows:
    """The rows, cut into stretches of time of about equal size."""
    assert rows.times is not None
    cuts = time_cuts(rows.times, rows.weights, np.arange(1, n_spells) / n_spells)
    return replace(rows, spells=np.searchsorted(cuts, rows.times, side="right"))


def _forward(rows: Rows, members: Array, n_steps: int) -> list[Split]:
    """The later half of these rows in steps, each trained on all that came before it."""
    assert rows.times is not None
    times = rows.times[members]
    cuts = time_cuts(times, rows.weights[members], np.linspace(0.5, 1, n_steps, endpoint=False))
    return [
        _apart(rows, members[times < start], members[(times >= start) & (times < end)])
        for start, end in pairwise([*cuts, np.inf])
    ]


def _apart(rows: Rows, train: Array, test: Array) -> Split:
    """A split that does not train on the units that it tests."""
    return Split(train[~np.isin(rows.units[train], rows.units[test])], test)


def _warm_up(rows: Rows, past: Array, rng: np.random.Generator) -> list[Split]:
    """Splits within the first training rows: forward ones where each class allows it."""
    if rows.times is not None and (steps := _forward(rows, past, _N_WARM_UP_STEPS)):
        sides = [step.train for step in steps] + [np.concatenate([step.test for step in steps])]
        if min(_fewest_units(rows, side) for side in sides) >= _FEWEST_TO_WARM_UP:
            return steps
    splits = inner_splits(rows, past, rng)
    for split in splits:
        _require_every_class(rows, split.train, _FEWEST_TO_TRAIN)
    return splits


def _fewest_units(rows: Rows, chosen: Array) -> int:
    return int(rows.take(chosen).units_per_class().min())


def _require_every_class(rows: Rows, chosen: Array, fewest: int) -> None:
    sizes = rows.take(chosen).units_per_class()
    if sizes.min() < fewest:
        raise ThinClassError(int(sizes.argmin()))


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
