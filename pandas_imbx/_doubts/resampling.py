"""Finds the traces of resampling: rows that were copied, or interpolated as SMOTE does.

SMOTE makes a row on the straight line between two real rows of its class. Such a row is found by
its fractions in a column that is otherwise rounded, or by lying between two of its neighbours. The
*probes* are the few rows of each class whose neighbours are searched.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pandas_imbx._doubts.trial import Trial
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.sample import Sample

# The share of a class from which copies are reported. Copies that stay in one fold move kappa only
# through the class shares, and it takes about this many to move it by 0.03.
_MANY_COPIES = 0.2
# The same for repeats that cross folds, which give their label away. This and the next two are
# judgements.
_MANY_CROSSING = 0.05
_FEW_REPEATS = 2  # rows of a class, which are never reported
_MIN_COPY_RATIO = 1.5  # how much more one class was copied than another, if it was oversampled

# These find interpolated rows, and were set on benchmarks/doubts.py.
_PROBES = 100  # rows of each class, for which neighbours are sought
_MIN_ROUNDED_ROWS = 100  # in a class, before its lack of long decimals is taken for rounding
_REFERENCES = 10_000  # the most rows of a class among which a probe's neighbours are sought
_NEIGHBOURS = 12  # of each probe
_MAX_COLUMNS = 32  # in which neighbours are sought
_MAX_CANDIDATE_COLUMNS = 4 * _MAX_COLUMNS  # numeric features, among which those are chosen
_MANY_BETWEEN = 0.1  # the share of a class from which interpolated rows are reported
_MIN_BETWEEN = 5  # the fewest probes that must lie between their neighbours
_MANY_COLUMNS = 4  # In fewer, rows often line up by chance.
_COLLINEAR_TOLERANCE = 1e-4  # how far a cosine may lie from -1; it allows for rounding
_COLLINEAR_TOLERANCE_IN_FEW_COLUMNS = 1e-9  # the same in fewer than _MANY_COLUMNS
_CONTINUOUS_VALUES = 20  # A continuous column has more distinct values than this.
_DECIMALS = 2  # the most that a rounded number has
_LARGEST_ROUNDED = 1e5  # Up to here, float32 can tell a rounded number from its neighbours.

# These two are judgements.
_BACKGROUND_FACTOR = 3  # times the lowest share of any class, which is added to _MANY_BETWEEN
_LOW_QUANTILE = 0.1  # of a column's rounded values; it gives their least usual magnitude


@dataclass(frozen=True)
class Interpolated:
    """A class that seems to hold rows which were made between two others."""

    code: int  # of the class
    share: float  # of its rows that seem to be made


@dataclass(frozen=True)
class Copies:
    """The traces of resampling in a sample. A count of rows is 0 if they are too few to matter."""

    interpolated: Interpolated | None
    n_copies: int  # copies of an earlier row, with which they share a fold
    n_repeats: int  # unlikely repeats of discrete rows, which are not kept in one fold
    n_from_train: int  # scored rows that are also in the user's training frame

    @property
    def cross_splits(self) -> bool:
        """Whether equal rows lie on both sides of a split, and so give their label away."""
        return self.n_repeats + self.n_from_train > 0


def find_copies(trial: Trial, has_groups: bool) -> Copies:
    """Seeks every trace of resampling. ``has_groups`` is whether the table has ``groups``."""
    sample = trial.sample
    return Copies(
        interpolated=_find_interpolated(trial),
        n_copies=_n_copies(sample, has_groups),
        n_repeats=_if_notable(sample.repeats.is_unlikely, sample.drawn.y, _MANY_CROSSING),
        n_from_train=_n_from_train(sample),
    )


def _n_copies(sample: Sample, has_groups: bool) -> int:
    """The number of drawn rows that copy an earlier one; 0 if they are few or seem innocent."""
    is_copy = sample.repeats.copies != np.arange(len(sample.drawn))
    y = sample.drawn.y
    original_shares = np.bincount(y, ~is_copy) / np.bincount(y)
    is_even = original_shares.max() < _MIN_COPY_RATIO * original_shares.min()
    # A subject's rows may well repeat, and so may rows of common values, such as whole years.
    # Those are suspect only if one class has more of them, as after oversampling.
    n_unmistakable = np.count_nonzero(is_copy & sample.repeats.is_unmistakable)
    most_could_be_chance = 2 * n_unmistakable < np.count_nonzero(is_copy)
    if is_even and (has_groups or most_could_be_chance):
        return 0
    return _if_notable(is_copy, y, _MANY_COPIES)


def _n_from_train(sample: Sample) -> int:
    """The number of scored rows that copy a row of ``train``; 0 if they are few."""
    is_train = sample.drawn.is_train
    copies = sample.repeats.copies
    if is_train is None:
        return 0
    crosses = np.isin(copies[~is_train], copies[is_train])
    return _if_notable(crosses, sample.drawn.y[~is_train], _MANY_CROSSING)


def _if_notable(marked: Array, y: Array, share: float) -> int:
    """The number of (rows,) ``marked`` rows if they exceed this share of some class, else 0."""
    allowed = np.maximum(share * np.bincount(y), _FEW_REPEATS)
    is_notable = (np.bincount(y, marked) > allowed).any()
    return int(marked.sum()) if is_notable else 0


def _find_interpolated(trial: Trial) -> Interpolated | None:
    """Seeks interpolated rows in the numeric features that have no blanks and are no dates."""
    features, rows = trial.sample.features, trial.sample.rows
    is_number = ~features.is_nominal & ~trial.sample.is_date()
    x = features.x[:, np.flatnonzero(is_number)[:_MAX_CANDIDATE_COLUMNS]]
    x = x[:, ~np.isnan(x).any(axis=0)]
    return _on_lines(x, rows, trial.rng()) or _off_the_grid(x, rows)


def _off_the_grid(x: Array, rows: Rows) -> Interpolated | None:
    """Finds a class with many unrounded values in a column that is rounded in another class.

    ``x`` is (rows, columns). Small numbers often keep more decimals, so only values of a magnitude
    that both classes have count.
    """
    x = np.where(np.abs(x) < _LARGEST_ROUNDED, x, 0)
    is_off = x.round(_DECIMALS).astype(np.float32) != x.astype(np.float32)
    sizes = np.bincount(rows.y)
    shares = rows.one_hot().T @ is_off / sizes[:, None]  # (classes, columns): of unrounded cells
    varies = np.array([np.ptp(x[rows.y == c], axis=0) > 0 for c in range(rows.n_classes)])
    is_rounded = (shares == 0) & varies & (sizes >= _MIN_ROUNDED_ROWS)[:, None]
    is_suspect = is_rounded.any(axis=0) & (shares.max(axis=0, initial=0) >= _MANY_BETWEEN)
    for j in np.flatnonzero(is_suspect):
        code = int(shares[:, j].argmax())
        rounded = np.abs(x[is_rounded[rows.y, j], j])
        least_magnitude = 10 ** np.floor(np.log10(np.quantile(rounded[rounded > 0], _LOW_QUANTILE)))
        values = x[is_off[:, j] & (rows.y == code), j]
        n_alike = np.count_nonzero(np.abs(values) >= least_magnitude)
        # A few values that repeat are rather an imputed mean.
        differ = len(np.unique(values)) > max(len(values) / 2, _CONTINUOUS_VALUES)
        if differ and n_alike >= _MANY_BETWEEN * sizes[code]:
            return Interpolated(code, float(shares[code, j]))
    return None


def _on_lines(x: Array, rows: Rows, rng: np.random.Generator) -> Interpolated | None:
    """Finds a class in which many rows lie on the straight line between two of their neighbours.

    ``x`` is (rows, columns), of which only the continuous columns are used.
    """
    n_gaps = (np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0)  # between distinct values
    x = x[:, n_gaps >= _CONTINUOUS_VALUES]
    # SMOTE casts a column of integers back, which bends its lines.
    has_fractions = (x % 1 > 0).any(axis=0)
    if has_fractions.sum() >= 2:
        x = x[:, has_fractions]
    if x.shape[1] < 2:
        return None
    x = x[:, :_MAX_COLUMNS] / np.abs(x[:, :_MAX_COLUMNS]).max(axis=0)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    # Rounded values line up by chance, above all in few columns. They also repeat, while an
    # interpolated value is unique in its column.
    is_unique = ~np.array([pd.Index(column).duplicated(keep=False) for column in x.T])
    n_unique_needed = x.shape[1] if x.shape[1] < _MANY_COLUMNS else 1
    could_be_made = is_unique.sum(axis=0) >= n_unique_needed
    by_class = []
    for c in range(rows.n_classes):
        members = rng.permutation(np.flatnonzero(rows.y == c))[:_REFERENCES]
        by_class.append(_lies_between(x[members]) & could_be_made[members[:_PROBES]])
    # Columns that depend on each other put rows on lines too, but in every class.
    shares = np.array([between.mean() for between in by_class])
    code = int(shares.argmax())
    stands_out = shares[code] >= _MANY_BETWEEN + _BACKGROUND_FACTOR * shares.min()
    if stands_out and by_class[code].sum() >= _MIN_BETWEEN:
        return Interpolated(code, float(shares[code]))
    return None


def _lies_between(x: Array) -> Array:
    """(probes,): whether two near neighbours lie in exactly opposite directions from a probe.

    ``x`` is (rows, columns) of one class, and its first rows are the probes.
    """
    probes = x[:_PROBES]
    # Squared distances, less a constant for each probe that does not change their order.
    distances = (x**2).sum(axis=1) - 2 * probes @ x.T
    k = min(_NEIGHBOURS, len(x) - 1)
    # (probes, k + 1, columns): from each probe to its nearest rows, of which it is one itself.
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
