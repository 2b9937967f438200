"""Sums up how each feature tells the classes apart, for a later load to be held against.

A feature's bins vote for classes. Votes are bounded, so one far value cannot raise a false alarm
as it would through a correlation, and they are scored within classes, so class shares do not count.
"""

from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses.reading import Reading
from pandas_imbx._intake.step4_columns import Columns
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._results.profile import Profile, Signal
from pandas_imbx._typing import Array

_EDGE_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MOST_LEVELS, _MOST_FEATURES = 24, 200
_PRIOR_ROWS = 2
CLEAR_SIGNAL = 4.0  # standard errors


def build_profile(reading: Reading, ranking: Array) -> Profile:
    """``ranking`` lists the candidates, the strongest first."""
    n_rows, drawn, columns = (
        reading.classes.counts.sum(),
        reading.random_rows(),
        reading.table.columns,
    )
    signals, rows_per_group = None, 1.0
    if drawn is not None:
        # The dates of a later load lie beyond every bin, and that is no fault.
        usable = np.setdiff1d(np.union1d(columns.numeric, columns.nominal), columns.dates)
        strongest = ranking[np.isin(ranking, usable)][:_MOST_FEATURES]
        signals = [s for place in strongest.tolist() if (s := _signal(drawn, columns, place))]
        groups = pd.factorize(drawn.groups)[0]
        sizes = np.bincount(groups + 1)[1:]
        # Two rows of a group are both drawn only as often as one row is, over again.
        rows_per_group += float(sizes @ (sizes - 1) / len(groups) * n_rows / len(groups))
    return Profile(
        n_unlabelled=reading.table.survey.n_unlabelled,
        repeated_share=reading.row_hashes().repeated_share(n_rows),
        rows_per_group=rows_per_group,
        signals=signals,
    )


def drawn_values(drawn: Drawn, columns: Columns, place: int) -> Array:
    if place in columns.nominal:
        return drawn.nominal[:, np.searchsorted(columns.nominal, place)]
    values = drawn.numeric[:, np.searchsorted(columns.numeric, place)].astype(float)
    return np.asarray(values + float(columns.origins.get(place, 0)))


def bins_of(values: Array, edges: Array, levels: list[str]) -> Array:
    """The last bin but one takes other levels, and the last missing cells."""
    if values.dtype != object:
        return np.where(np.isfinite(values), np.searchsorted(edges, values), -1)
    codes, present = pd.factorize(values)
    known = {level: place for place, level in enumerate(levels)}
    return np.asarray(np.array([*(known.get(str(v), -2) for v in present), -1])[codes])


def _signal(drawn: Drawn, columns: Columns, place: int) -> Signal | None:
    """Half of each class sets the votes and the other half scores them; None if they fail."""
    values, y, k = drawn_values(drawn, columns, place), drawn.y, drawn.y.max() + 1
    by_class = np.argsort(y, kind="stable")
    fit, held_out = by_class[::2], by_class[1::2]
    if np.bincount(y).min() < 4:
        return None
    edges, levels = np.empty(0), []
    if values.dtype == object:
        commonest: Any = pd.Series(values[fit]).value_counts(sort=False).nlargest(_MOST_LEVELS)
        levels = [str(level) for level in commonest.index]
    elif len(present := values[fit][np.isfinite(values[fit])]):
        edges = np.unique(np.quantile(present, _EDGE_SHARES, method="lower"))
    bins = bins_of(values, edges, levels)

    counts = np.zeros((max(len(edges) + 1, len(levels)) + 2, k))
    np.add.at(counts, (bins[fit], y[fit]), 1)
    rates = counts / counts.sum(axis=0) + _PRIOR_ROWS / counts.sum(axis=0).min() / k
    votes = (rates / rates.sum(axis=1, keepdims=True) - 1 / k).round(3)
    own, y = votes[bins[held_out], y[held_out]], y[held_out]
    sizes = np.bincount(y)
    merit = np.bincount(y, own) / sizes
    variance = np.bincount(y, (own - merit[y]) ** 2) / (sizes - 1)
    if merit.sum() <= CLEAR_SIGNAL * np.sqrt((variance / sizes).sum()) + 1e-9:
        return None
    return Signal(columns.names[place], edges, levels, votes, merit, variance, sizes * 1.0)
