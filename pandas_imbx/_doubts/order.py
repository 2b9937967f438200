"""What time may do to a table: the orders in which it changes, and the cycles that it follows."""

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
MIN_ROWS = 50  # in which an order is looked for
MAX_DATES = 8  # columns that are looked at
_MAX_TRIED = 2  # of those, that get a trial
_LINKED_COLUMNS = 4  # the strongest, whose link to the label is watched
_MIN_BLOCKS = 4  # of rows, at the longest scale
_BLOCK_GROWTH = 4  # from one scale to the next
_TREND_DEGREE = 3  # of the polynomial that stands for a smooth trend


@dataclass(frozen=True)
class Order:
    """An order of the rows that may be that of time."""

    times: Array  # (rows,) of the sample
    names: tuple[Hashable, ...] = ()  # of the one column of dates; none for the file's own order
    feature: int = -1  # the same among the sample's features, if it is one


def dates_among_features(trial: Trial) -> Iterator[Order]:
    """The features that hold dates or years. A row without one counts as the earliest."""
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
    """Those along which the labels or their links to the features change, the clearest first."""
    judged = sorted(((_evidence(trial, order), order) for order in orders), key=lambda p: -p[0])
    return [order for evidence, order in judged[:_MAX_TRIED] if evidence >= CLEAR_EVIDENCE]


def _evidence(trial: Trial, candidate: Order) -> float:
    """In standard errors: how much the sums over blocks of rows vary, at the clearest scale."""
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

    strongest_sign, size = 0.0, 2
    while (n_blocks := len(series) // size) >= _MIN_BLOCKS:
        sums = series[: n_blocks * size].reshape(n_blocks, size, -1).sum(axis=1)
        signs = as_normal((sums**2).sum(axis=0) / size, n_blocks - 1)
        strongest_sign = max(strongest_sign, signs.max())
        size = size * _BLOCK_GROWTH
    return strongest_sign


def _detrended(labels: Array, scores: Array) -> Array:
    """What is left of centred labels, in order, beside a smooth curve and the strongest columns.

    A date of birth has such a curve too, as has a file that was sorted by some score.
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
    """The parts of the times that no column holds, and that clearly help the trial's learner."""
    rows = trial.sample.rows
    if rows.times is None:
        return []
    clock = Clock.of(rows.times, 0, name, dtype)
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
