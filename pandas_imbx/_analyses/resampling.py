"""The remedies for imbalance, each of which changes one split's training rows.

The resampling is imbalanced-learn's. What is here takes a raw frame to it, and back.
"""

from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses.contest import Training
from pandas_imbx._errors import DataError
from pandas_imbx._intake.dtypes import factorize
from pandas_imbx._typing import Array

_NEIGHBOURS = 5  # imbalanced-learn's default
# SMOTE's variants hold a flag for each level of each neighbour, or a distance for each pair of
# rows. These keep that to a few hundred megabytes.
_MOST_LEVELS, _MOST_FLAGS, _MOST_NOMINAL_ROWS = 30, 200, 4_000
_MOST_MADE_ROWS = 1_000_000


def class_weights(training: Training, seed: int) -> Training:
    x, y, weights = training
    weights = np.ones(len(y)) if weights is None else weights
    return Training(x, y, weights / np.bincount(y, weights)[y])


def undersample(training: Training, seed: int) -> Training:
    from imblearn.under_sampling import RandomUnderSampler

    return _picked(training, RandomUnderSampler(random_state=seed))


def oversample(training: Training, seed: int) -> Training:
    from imblearn.over_sampling import RandomOverSampler

    _require_room(training)
    return _picked(training, RandomOverSampler(random_state=seed))


def _require_room(training: Training) -> None:
    sizes = np.bincount(training.y)
    if (n_rows := sizes.max() * len(sizes)) > _MOST_MADE_ROWS:
        raise DataError(f"It would make {n_rows:,} rows, and the limit is {_MOST_MADE_ROWS:,}.")


def _picked(training: Training, sampler: Any) -> Training:
    rows, _ = sampler.fit_resample(np.arange(len(training.y))[:, None], training.y)
    return _take(training, rows[:, 0])


def _take(training: Training, rows: Array) -> Training:
    """The user's weights then count within each class, so that the classes stay balanced."""
    x, y, weights = training
    if weights is not None:
        weights = (weights * (np.bincount(y) / np.bincount(y, weights))[y])[rows]
    return Training(x.take(rows).reset_index(drop=True), y[rows], weights)


def smote(training: Training, seed: int) -> Training:
    """A made row starts as its nearest real one, and keeps what SMOTE cannot make, such as text."""
    _require_room(training)
    x, y, _ = training
    numeric: list[Any] = [
        name for name in x if x[name].dtype.kind in "iuf" and x[name].nunique() > 2
    ]
    numbers = x[numeric].astype(float).replace([np.inf, -np.inf], np.nan)
    centres, spreads = numbers.median(), numbers.std()
    levels = _few_levels(x.drop(columns=numeric))
    scaled = ((numbers - centres) / spreads).fillna(0).to_numpy()
    encoded = np.column_stack([scaled, *levels.values()]).astype(float)

    whole, whole_y = _sampler(y, len(numeric), len(levels), seed).fit_resample(encoded, y)
    resampled = _take(training, _nearest_real(whole, whole_y, len(y)))
    is_made = np.arange(len(whole)) >= len(y)
    for name, values in zip(numeric, whole.T, strict=False):
        column, values = resampled.x[name], values * spreads[name] + centres[name]
        values = pd.Series(values.round() if column.dtype.kind in "iu" else values)
        resampled.x[name] = column.mask(is_made & column.notna(), values.astype(column.dtype))
    for name, codes in zip(levels, whole[:, len(numeric) :].T, strict=True):
        known, examples = np.unique(levels[name], return_index=True)
        resampled.x[name] = x[name].take(examples[np.searchsorted(known, codes)]).array
    return resampled


def _few_levels(x: pd.DataFrame) -> dict[Any, Array]:
    """The codes of the columns that have few levels. A missing cell is a level too."""
    levels, n_flags = {}, 0
    for name, column in x.items():
        codes = factorize(column)[0] + 1
        if codes.max() <= _MOST_LEVELS and n_flags + codes.max() < _MOST_FLAGS:
            levels[name], n_flags = codes, n_flags + codes.max() + 1
    return levels


def _nearest_real(x: Array, y: Array, n_real: int) -> Array:
    """For each row, the nearest real one of its class. The real rows come first."""
    from sklearn.neighbors import NearestNeighbors

    nearest = np.arange(len(y))
    for c in np.unique(y[n_real:]):
        real, made = np.flatnonzero(y[:n_real] == c), n_real + np.flatnonzero(y[n_real:] == c)
        nearest[made] = real[
            NearestNeighbors(n_neighbors=1).fit(x[real]).kneighbors(x[made])[1][:, 0]
        ]
    return nearest


def _sampler(y: Array, n_numeric: int, n_nominal: int, seed: int) -> Any:
    """The nominal columns come last."""
    from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC

    sizes = np.sort(np.bincount(y))
    options = {"k_neighbors": int(min(_NEIGHBOURS, sizes[0] - 1)), "random_state": seed}
    if n_numeric and n_nominal:
        return SMOTENC(list(range(n_numeric, n_numeric + n_nominal)), **options)
    if n_numeric:
        return SMOTE(**options)
    if not n_nominal:
        raise DataError("It needs a column of numbers, or of a few levels.")
    if sizes[-2] > _MOST_NOMINAL_ROWS:
        raise DataError(f"On levels alone it takes classes of at most {_MOST_NOMINAL_ROWS:,} rows.")
    return SMOTEN(**options)
