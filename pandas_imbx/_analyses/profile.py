"""Sums up how each feature tells the classes apart, for a later load to be held against.

A feature's bins vote for classes. Votes are bounded, so one far value cannot raise a false alarm
as it would through a correlation, and they are scored within classes, so class shares do not count.
"""

import numpy as np

from pandas_imbx._analyses import distributions
from pandas_imbx._analyses.distributions import bins_of, drawn_values
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._intake.table import Table
from pandas_imbx._results.profile import Profile, Signal
from pandas_imbx._typing import Array

_EDGE_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MOST_FEATURES = 200
_PRIOR_ROWS = 2
CLEAR_SIGNAL = 4.0  # standard errors


def build_profile(reading: Reading, ranking: Array) -> Profile:
    """``ranking`` lists the candidates, the strongest first."""
    table, drawn, n_rows = reading.table, reading.random_rows(), reading.classes.counts.sum()
    signals, rows_per_group = None, 1.0
    if drawn is not None:
        # The dates of a later load lie beyond every bin, and that is no fault.
        dates = list(table.columns.dates_among(drawn.numeric))
        usable = np.setdiff1d(np.union1d(table.columns.numeric, table.columns.nominal), dates)
        strongest = ranking[np.isin(ranking, usable)][:_MOST_FEATURES]
        signals = [s for place in strongest.tolist() if (s := _signal(drawn, table, place))]
        rows_per_group = distributions.rows_per_group(drawn, n_rows)
    return Profile(
        n_unlabelled=reading.table.survey.n_unlabelled,
        repeated_share=reading.row_hashes().repeated_share(n_rows),
        rows_per_group=rows_per_group,
        signals=signals,
    )


def _signal(drawn: Drawn, table: Table, place: int) -> Signal | None:
    """Half of each class sets the votes and the other half scores them; None if they fail."""
    values, y, k = drawn_values(drawn, table, place), drawn.y, drawn.y.max() + 1
    by_class = np.argsort(y, kind="stable")
    fit, held_out = by_class[::2], by_class[1::2]
    if np.bincount(y).min() < 4:
        return None
    edges, levels = distributions.choose_bins(values[fit], _EDGE_SHARES)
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
    distribution = distributions.summarise(values, distributions.class_weights(drawn, table))
    name = table.columns.names[place]
    return Signal(name, edges, levels, votes, merit, variance, sizes * 1.0, distribution)
