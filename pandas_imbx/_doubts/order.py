"""Finds what time does to a table: the orders along which it drifts, and the cycles it follows.

A table *drifts* along an order of its rows if the class shares, or the links between the features
and the label, differ from one block of consecutive rows to another.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._doubts.trial import CLEAR_EVIDENCE, Trial
from pandas_imbx._encoding.design_matrix import CalendarPart
from pandas_imbx._encoding.levels import CYCLES, informative_parts
from pandas_imbx._intake.times import Clock, are_years
from pandas_imbx._numerics import Array, as_normal, fit_logistic

# These were set on benchmarks/doubts.py.
MIN_ROWS = 50  # the fewest in which an order is sought
MAX_DATES = 8  # the most columns of dates that are tested for drift
_MAX_TRIED = 2  # the most of those that get a trial
_LINKED_COLUMNS = 4  # the strongest columns, whose link to the label is watched
_MIN_BLOCKS = 4  # the fewest blocks of rows, which sets the longest scale
_BLOCK_GROWTH = 4  # the factor by which blocks lengthen from one scale to the next
_TREND_DEGREE = 3  # of the polynomial that stands for a smooth trend


@dataclass(frozen=True)
class Order:
    """An order of the rows that may be that of time."""

    times: Array  # (rows,): a number for each of the sample's rows, higher for later ones
    names: tuple[Hashable, ...] = ()  # of the one column of dates; empty for the file's order
    feature: int = -1  # that column's number among the sample's features; -1 if it is none


def dates_among_features(trial: Trial) -> Iterator[Order]:
    """Yields the order of each feature that holds dates or years. A blank counts as earliest."""
    sample = trial.sample
    first_drawn = sample.first_drawn()
    times = {j: of_drawn[first_drawn] for j, of_drawn in sample.dates.items()}
    x = sample.features.x
    for j in np.flatnonzero(~sample.features.is_nominal).tolist():
        if are_years(x[:1, j]) and are_years(x[:, j]):  # One row clears most columns.
            times[j] = x[:, j]
    for j in list(times)[:MAX_DATES]:
        yield Order(np.nan_to_num(times[j], nan=-np.inf), (sample.names[j],), j)


def drifting(trial: Trial, orders: list[Order]) -> list[Order]:
    """The few ``orders`` along which the table drifts most clearly, the clearest first."""
    judged = [(_evidence_of_drift(trial, order), order) for order in orders]
    judged.sort(key=lambda pair: -pair[0])
    return [order for evidence, order in judged[:_MAX_TRIED] if evidence >= CLEAR_EVIDENCE]


def _evidence_of_drift(trial: Trial, candidate: Order) -> float:
    """How clearly the table drifts along an order, in standard errors.

    Several series are watched: the residuals of the two rarest classes, and the products of the
    rarest one's residuals with the strongest columns. Each is summed over blocks of rows, and the
    variance of those sums gets a chi-square test against that of independent rows. The result is
    the largest normal deviate of any series, at any length of block.
    """
    rows, times = trial.sample.rows, candidate.times
    shuffle = trial.rng().permutation(len(rows))
    one_of_each_cluster = shuffle[np.sort(np.unique(rows.clusters[shuffle], return_index=True)[1])]
    order = one_of_each_cluster[np.argsort(times[one_of_each_cluster], kind="stable")]
    if len(order) < MIN_ROWS:
        return 0.0
    labels = rows.one_hot()[order][:, np.argsort(rows.totals())[:2]]  # the rarest classes
    design = trial.design
    strongest = trial.ranking[design.owner[trial.ranking] != candidate.feature][:_LINKED_COLUMNS]
    scores = design.scores[np.ix_(order, strongest)]
    labels = _detrended(labels - labels.mean(axis=0), scores)
    series = np.hstack([labels, labels[:, :1] * (scores - scores.mean(axis=0))])
    series = (series - series.mean(axis=0)) / (series.std(axis=0) + 1e-12)

    evidence, size = 0.0, 2
    while (n_blocks := len(series) // size) >= _MIN_BLOCKS:
        sums = series[: n_blocks * size].reshape(n_blocks, size, -1).sum(axis=1)
        deviates = as_normal((sums**2).sum(axis=0) / size, n_blocks - 1)
        evidence = max(evidence, deviates.max())
        size = size * _BLOCK_GROWTH
    return evidence


def _detrended(labels: Array, scores: Array) -> Array:
    """The residuals of the labels, after a logistic regression on a smooth trend and the columns.

    ``labels`` is (rows, classes) of centred indicators, and ``scores`` is (rows, columns), both in
    the order under test. The result has the shape of ``labels``. A smooth trend is no sign of
    drift: a date of birth has one too, as has a file that was sorted by some score.
    """
    from scipy.special import softmax

    curve = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(labels)), _TREND_DEGREE)
    x = np.hstack([curve[:, 1:], scores])
    residuals = []
    for label in (labels > 0).T:
        if not label.any():
            return labels
        logits = fit_logistic(x, label.astype(np.intp), ridge=1).logits(x)
        residuals.append(label - softmax(logits, axis=1)[:, 1])
    return np.column_stack(residuals)


def informative_parts_of_time(trial: Trial, name: Hashable, dtype: Any) -> list[CalendarPart]:
    """The calendar parts of ``time``, such as its hour, that clearly help the trial's learner.

    A part that some feature holds already is left out. ``name`` and ``dtype`` are those of the
    column of times, and say how its numbers are read as dates.
    """
    rows = trial.sample.rows
    if rows.times is None:
        return []
    clock = Clock.of(rows.times, origin=0, name=name, dtype=dtype)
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
    """Whether some column of (rows, features) ``x`` maps one to one onto the (rows,) ``codes``."""
    by_code = pd.DataFrame(x).groupby(codes)
    highest = by_code.max()
    is_constant_within_codes = (highest == by_code.min()).all()
    differs_between_codes = highest.nunique() == len(highest)
    return bool((is_constant_within_codes & differs_between_codes).any())
