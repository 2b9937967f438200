"""Finds an order of the rows in which the labels, or their link to the features, change."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pandas_imbx._doubts.trial import CLEAR_EVIDENCE, Trial
from pandas_imbx._numerics import Array, as_normal
from pandas_imbx._sample.rows import Rows

_MOST_DATES = 8
_LINKED_COLUMNS = 4  # the strongest, whose link to the label is watched
_FEWEST_BLOCKS, _BLOCK_GROWTH = 4, 4
_RUNS_PER_CLASS = 3  # A file with no more runs of one label was sorted by class, maybe in batches.
_FEWEST_ROWS = 50
_MOST_TREND_BLOCKS = 20


@dataclass(frozen=True)
class Drift:
    date: int | None  # the feature that gives the order, or None for the file's own
    at_random: float
    forward: float


def find_drift(trial: Trial, rows: Rows, trust_file_order: bool) -> Drift | None:
    orders: dict[int | None, Array] = {}
    for feature, of_drawn in list(trial.sample.schema.dates.items())[:_MOST_DATES]:
        orders[feature] = np.empty(len(rows))
        orders[feature][trial.sample.inverse_index] = np.where(
            np.isnan(of_drawn), -np.inf, of_drawn
        )
    cells = _sorted_cells(trial, rows)
    if trust_file_order and not _is_sorted_by_class(rows, cells):
        orders[None] = rows.positions.astype(float)

    evidence = {date: _evidence(trial, rows, times, date, cells) for date, times in orders.items()}
    clear = [date for date in orders if evidence[date] >= CLEAR_EVIDENCE]
    # A date column says more than the file's order, so it is tried first.
    for date in sorted(clear, key=lambda date: (date is None, -evidence[date]))[:2]:
        at_random = trial.kappa(rows)
        forward = trial.kappa(
            replace(rows, times=orders[date]), without=-1 if date is None else date
        )
        if at_random is not None and forward is not None and trial.matters(at_random - forward):
            return Drift(date, at_random, forward)
    return None


def _evidence(trial: Trial, rows: Rows, times: Array, date: int | None, cells: Array) -> float:
    """How much more alike neighbouring rows are than chance allows, at the clearest scale."""
    shuffle = trial.rng().permutation(len(rows))
    one_of_each_cluster = shuffle[np.sort(np.unique(rows.clusters[shuffle], return_index=True)[1])]
    order = one_of_each_cluster[np.argsort(times[one_of_each_cluster], kind="stable")]
    if len(order) < _FEWEST_ROWS:
        return 0.0
    labels = rows.one_hot()[order]
    cells = cells[order] if date is None else np.zeros(len(order), np.intp)
    is_sorted = cells.any()
    labels = labels - pd.DataFrame(labels).groupby(cells).transform("mean").to_numpy()
    labels = labels[:, np.argsort(rows.totals())[:2]]  # the rarest classes

    series = labels
    if not is_sorted:
        design = trial.design
        strongest = trial.ranking[design.owner[trial.ranking] != date][:_LINKED_COLUMNS]
        scores = design.scores[np.ix_(order, strongest)]
        series = np.hstack([labels, labels[:, :1] * (scores - scores.mean(axis=0))])
    series = (series - series.mean(axis=0)) / (series.std(axis=0) + 1e-12)

    strongest_sign, size = 0.0, 2
    # Blocks of a sorted file must be short, or what is left of the trend would count.
    fewest_blocks = _BLOCK_GROWTH * _MOST_TREND_BLOCKS if is_sorted else _FEWEST_BLOCKS
    while (n_blocks := len(series) // size) >= fewest_blocks:
        sums = series[: n_blocks * size].reshape(n_blocks, size, -1).sum(axis=1)
        signs = as_normal((sums**2).sum(axis=0) / size, n_blocks - 1)
        strongest_sign = max(strongest_sign, signs.max())
        size = size * _BLOCK_GROWTH
    return strongest_sign


def _is_sorted_by_class(rows: Rows, cells: Array) -> bool:
    """As a whole, in a few batches, or within each cell of the columns that it is sorted by."""
    in_file = np.argsort(rows.positions)
    changes = np.diff(rows.y[in_file]) != 0
    if changes.sum() < _RUNS_PER_CLASS * rows.n_classes:
        return True
    return _comes_in_one_run(rows.y[in_file], cells[in_file])


def _sorted_cells(trial: Trial, rows: Rows) -> Array:
    """For each row, its stretch of a file that is sorted by features; all 0 if it is not.

    The class shares then follow those features, which is no drift.
    """
    features = trial.sample.features
    in_file = np.argsort(rows.positions)
    x = features.x[in_file][:, ~trial.sample.schema.is_date()]
    is_nominal = features.is_nominal[~trial.sample.schema.is_date()]
    rises, falls = x[1:] > x[:-1], x[1:] < x[:-1]
    n_changes = (rises | falls).sum(axis=0)
    starts = np.zeros(len(x) - 1, bool)
    for j in np.argsort(n_changes, kind="stable"):
        is_key = not (rises[:, j] & ~starts).any() or not (falls[:, j] & ~starts).any()
        if is_nominal[j] and not is_key:  # The codes of its levels are not in their sorted order.
            is_key = _comes_in_one_run(x[:, j], np.append(0, starts.cumsum()))
        if is_key and not (starts.any() or is_nominal[j]) and n_changes[j] >= _MOST_TREND_BLOCKS:
            # A measurement, which may be a clock. Only its trend is taken out.
            starts = np.diff(np.arange(len(x)) * _MOST_TREND_BLOCKS // len(x)) > 0
            break
        if is_key:
            starts |= rises[:, j] | falls[:, j]
    cells = np.empty(len(x), np.intp)
    cells[in_file] = np.append(0, starts.cumsum())
    return cells


def _comes_in_one_run(values: Array, cells: Array) -> bool:
    """Whether no value returns within a cell after another has come."""
    starts = np.append(True, (values[1:] != values[:-1]) | (np.diff(cells) != 0))
    return not pd.MultiIndex.from_arrays([cells[starts], values[starts]]).has_duplicates
