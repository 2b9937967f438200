"""Finds what the weights give away through other columns, and what ``time`` alone could tell."""

import numpy as np
import pandas as pd

from pandas_imbx._doubts.trial import CLEAR_EVIDENCE, Trial
from pandas_imbx._encoding.calendar import CYCLES, informative_parts
from pandas_imbx._encoding.design import CalendarPart
from pandas_imbx._intake.times import Clock
from pandas_imbx._numerics import Array
from pandas_imbx._sample.sample import Sample

# Of the logarithms of a column and of the weights: how far their slope may lie from 1 or -1, and
# the correlation at which one is nearly the other.
_SLOPE_TOLERANCE, _MIN_CORRELATION = 0.25, 0.95
_MEAN_TOLERANCE = 0.25  # as a share
# The classes' log weights must differ by this many standard deviations, which gives a kappa of
# about 0.05.
_MIN_WEIGHT_EFFECT = 0.15
_MIN_ROWS = 20


def proxies_of_the_weights(sample: Sample) -> list[int]:
    """The features that rise and fall with the weights, if those tell the classes apart.

    A replicate weight is the weight times a random factor, and the chance of selection is its
    inverse. Where the weights follow the class, so does any good feature. So it must also follow
    them within a class, or have their mean, or be nearly the same as they are.
    """
    rows, features = sample.rows, sample.features
    if rows.sample_weight is None:
        return []
    logs = np.log(rows.sample_weight)
    if np.ptp(_class_means(logs, rows.y)) <= _MIN_WEIGHT_EFFECT * logs.std() + 1e-6:
        return []
    found = []
    for j in np.flatnonzero(~features.is_nominal).tolist():
        column = features.x[:, j]
        used = column > 0
        if (column < 0).any() or used.sum() < _MIN_ROWS or j in features.terms:
            continue
        own, of_weights, y = np.log(column[used]), logs[used], rows.y[used]
        slope, correlation = _line(of_weights, own)
        inner_slope, inner = _line(
            of_weights - _class_means(of_weights, y), own - _class_means(own, y)
        )
        follows_within = abs(inner_slope - slope) < _SLOPE_TOLERANCE
        follows_within &= abs(inner) * np.sqrt(len(y)) > CLEAR_EVIDENCE
        has_their_mean = abs(np.nanmean(column) / sample.mean_weight - 1) < _MEAN_TOLERANCE
        is_proportional = abs(abs(slope) - 1) < _SLOPE_TOLERANCE
        if is_proportional and (
            follows_within or has_their_mean or abs(correlation) > _MIN_CORRELATION
        ):
            found.append(j)
    return found


def _class_means(values: Array, y: Array) -> Array:
    """For each row, the mean of its class."""
    return np.asarray((np.bincount(y, values) / np.maximum(np.bincount(y), 1))[y])


def _line(x: Array, y: Array) -> tuple[float, float]:
    """The slope and the correlation, which are 0 if either does not vary."""
    (x_variance, covariance), (_, y_variance) = np.cov(x, y)
    if min(x_variance, y_variance) < 1e-12:
        return 0.0, 0.0
    return covariance / x_variance, covariance / np.sqrt(x_variance * y_variance)


def informative_parts_of_time(trial: Trial, time: pd.Series | None) -> list[CalendarPart]:
    """The parts of the times that no column holds, and that clearly help the trial's learner."""
    rows = trial.sample.rows
    if time is None or rows.times is None:
        return []
    clock = Clock.of(rows.times, 0, time.name, time.dtype)
    if clock is None:
        return []
    is_rarest = rows.one_hot()[:, [rows.totals().argmin()]]
    parts = informative_parts(clock.seconds(rows.times), is_rarest - is_rarest.mean(), CYCLES)
    telling = []
    for part, codes in parts.items():
        if not _is_a_column(codes, trial.sample.features.x):
            without, with_it = trial.kappa(rows), trial.kappa(rows, key=codes)
            if without is not None and with_it is not None and trial.matters(with_it - without):
                telling.append(part)
    return telling


def _is_a_column(codes: Array, x: Array) -> bool:
    """Whether some column has one value for each code."""
    by_code = pd.DataFrame(x).groupby(codes)
    highest = by_code.max()
    return bool(((highest == by_code.min()).all() & (highest.nunique() == len(highest))).any())
