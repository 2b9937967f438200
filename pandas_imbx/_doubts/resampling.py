"""Finds rows that were copied, or made between two others as SMOTE does."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pandas_imbx._doubts.trial import Trial
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.sample import Sample

# Copies that stay in one fold move kappa only through the class shares, and it takes about this
# share of a class to move it by 0.03. Repeats that cross folds give their label away.
_MANY_COPIES, _MANY_CROSSING = 0.2, 0.05
_MIN_COPY_RATIO = 1.5  # how much more one class was copied than another
# These were set on benchmarks/doubts.py.
_PROBES, _REFERENCES, _NEIGHBOURS, _MAX_COLUMNS = 100, 10_000, 12, 32
_MANY_BETWEEN, _MIN_BETWEEN = 0.1, 5  # a share of a class's probes beyond another's; a count
_COLLINEAR_TOLERANCE = 1e-4  # One less the cosine, for four columns or more: allows for rounding.
# In two or three columns, nearly straight lines are common.
_COLLINEAR_TOLERANCE_IN_FEW_COLUMNS = 1e-9
_CONTINUOUS_VALUES, _MANY_COLUMNS = 20, 4
_DECIMALS, _LARGEST_ROUNDED = 2, 1e5  # float32 can still tell such a number from its neighbours.


@dataclass(frozen=True)
class Interpolated:
    code: int  # of the class
    share: float


@dataclass(frozen=True)
class Copies:
    """Each count is of rows, and is 0 if they are too few to matter."""

    interpolated: Interpolated | None
    n_copies: int  # of an earlier row, with which they share a fold
    n_repeats: int  # unlikely repeats of discrete rows, which are not kept in one fold
    n_from_train: int

    @property
    def cross_splits(self) -> bool:
        return self.n_repeats + self.n_from_train > 0


def find_copies(trial: Trial, has_groups: bool) -> Copies:
    sample = trial.sample
    return Copies(
        interpolated=_find_interpolated(trial),
        n_copies=_n_copies(sample, has_groups),
        n_repeats=_if_notable(sample.repeats.is_unlikely, sample.drawn.y, _MANY_CROSSING),
        n_from_train=_n_from_train(sample),
    )


def _n_copies(sample: Sample, has_groups: bool) -> int:
    is_copy = sample.repeats.copies != np.arange(len(sample.drawn))
    y = sample.drawn.y
    originals = np.bincount(y, ~is_copy) / np.bincount(y)
    is_even = originals.max() < _MIN_COPY_RATIO * originals.min()
    # A subject's rows may well repeat, and so may rows of common values, such as whole years.
    # Those are suspect only if one class has more of them, as after oversampling.
    n_unmistakable = np.count_nonzero(is_copy & sample.repeats.is_unmistakable)
    if is_even and (has_groups or 2 * n_unmistakable < np.count_nonzero(is_copy)):
        return 0
    return _if_notable(is_copy, y, _MANY_COPIES)


def _n_from_train(sample: Sample) -> int:
    is_train = sample.drawn.is_train
    copies = sample.repeats.copies
    if is_train is None:
        return 0
    crosses = np.isin(copies[~is_train], copies[is_train])
    return _if_notable(crosses, sample.drawn.y[~is_train], _MANY_CROSSING)


def _if_notable(marked: Array, y: Array, share: float) -> int:
    is_notable = (np.bincount(y, marked) > np.maximum(share * np.bincount(y), 2)).any()
    return int(marked.sum()) if is_notable else 0


def _find_interpolated(trial: Trial) -> Interpolated | None:
    features, rows = trial.sample.features, trial.sample.rows
    is_number = ~features.is_nominal & ~trial.sample.is_date()
    x = features.x[:, np.flatnonzero(is_number)[: 4 * _MAX_COLUMNS]]
    x = x[:, ~np.isnan(x).any(axis=0)]
    return _on_lines(x, rows, trial.rng()) or _off_the_grid(x, rows)


def _off_the_grid(x: Array, rows: Rows) -> Interpolated | None:
    """A column that is rounded in a whole class, and has fractions of its own in another.

    Small numbers often keep more decimals, so only those of a size that both classes have count.
    """
    x = np.where(np.abs(x) < _LARGEST_ROUNDED, x, 0)
    is_off = x.round(_DECIMALS).astype(np.float32) != x.astype(np.float32)
    sizes = np.bincount(rows.y)
    shares = rows.one_hot().T @ is_off / sizes[:, None]
    varies = np.array([np.ptp(x[rows.y == c], axis=0) > 0 for c in range(rows.n_classes)])
    is_rounded = (shares == 0) & varies & (sizes >= _PROBES)[:, None]
    is_suspect = is_rounded.any(axis=0) & (shares.max(axis=0, initial=0) >= _MANY_BETWEEN)
    for j in np.flatnonzero(is_suspect):
        code = int(shares[:, j].argmax())
        rounded = np.abs(x[is_rounded[rows.y, j], j])
        least = 10 ** np.floor(np.log10(np.quantile(rounded[rounded > 0], _MANY_BETWEEN)))
        values = x[is_off[:, j] & (rows.y == code), j]
        n_alike = np.count_nonzero(np.abs(values) >= least)
        # A few values that repeat are rather an imputed mean.
        differ = len(np.unique(values)) > max(len(values) / 2, _CONTINUOUS_VALUES)
        if differ and n_alike >= _MANY_BETWEEN * sizes[code]:
            return Interpolated(code, float(shares[code, j]))
    return None


def _on_lines(x: Array, rows: Rows, rng: np.random.Generator) -> Interpolated | None:
    x = x[:, (np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0) >= _CONTINUOUS_VALUES]
    # SMOTE casts a column of integers back, which bends its lines.
    has_fractions = (x % 1 > 0).any(axis=0)
    if has_fractions.sum() >= 2:
        x = x[:, has_fractions]
    if x.shape[1] < 2:
        return None
    x = x[:, :_MAX_COLUMNS] / np.abs(x[:, :_MAX_COLUMNS]).max(axis=0)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    # Rounded values line up by chance, above all in few columns. They also repeat, as made ones
    # do not.
    is_own = ~np.array([pd.Index(column).duplicated(keep=False) for column in x.T])
    could_be_made = is_own.sum(axis=0) >= (x.shape[1] if x.shape[1] < _MANY_COLUMNS else 1)
    by_class = []
    for c in range(rows.n_classes):
        members = rng.permutation(np.flatnonzero(rows.y == c))[:_REFERENCES]
        by_class.append(_lies_between(x[members]) & could_be_made[members[:_PROBES]])
    # Columns that depend on each other put rows on lines too, but in every class.
    shares = np.array([between.mean() for between in by_class])
    code = int(shares.argmax())
    if shares[code] >= _MANY_BETWEEN + 3 * shares.min() and by_class[code].sum() >= _MIN_BETWEEN:
        return Interpolated(code, float(shares[code]))
    return None


def _lies_between(x: Array) -> Array:
    """For the first rows, whether two near neighbours lie in exactly opposite directions."""
    probes = x[:_PROBES]
    distances = (x**2).sum(axis=1) - 2 * probes @ x.T
    k = min(_NEIGHBOURS, len(x) - 1)
    steps = x[np.argpartition(distances, k, axis=1)[:, : k + 1]] - probes[:, None]
    # On a grid, steps along a few columns line up by chance.
    is_oblique = (steps != 0).sum(axis=2) >= min(x.shape[1], _MANY_COLUMNS)
    directions = steps / (np.linalg.norm(steps, axis=2, keepdims=True) + 1e-300)
    directions[~is_oblique] = 0
    cosines = directions @ directions.transpose(0, 2, 1)
    tolerance = (
        _COLLINEAR_TOLERANCE if x.shape[1] >= _MANY_COLUMNS else _COLLINEAR_TOLERANCE_IN_FEW_COLUMNS
    )
    return np.asarray(cosines.min(axis=(1, 2)) < tolerance - 1)
