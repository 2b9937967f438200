"""Finds an order of the rows in which the labels, or their link to the features, change."""

from dataclasses import dataclass, replace

import numpy as np

from pandas_imbx._doubts.trial import CLEAR_EVIDENCE, Trial
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.screening import as_normal
from pandas_imbx._typing import Array

_MOST_DATES = 8
_LINKED_COLUMNS = 4  # the strongest, whose link to the label is watched
_FEWEST_BLOCKS, _BLOCK_GROWTH = 4, 4
_RUNS_PER_CLASS = 3  # A file with no more runs of one label was sorted by class, maybe in batches.
_FEWEST_ROWS = 50
_MOST_DETRENDING_BLOCKS = 20


@dataclass(frozen=True)
class Drift:
    date: int | None  # the feature that gives the order, or None for the file's own
    at_random: float
    forward: float


def find_drift(trial: Trial, rows: Rows, trust_file_order: bool) -> Drift | None:
    features = trial.sample.features
    orders: dict[int | None, Array] = {}
    for date in np.flatnonzero(trial.sample.schema.is_date)[:_MOST_DATES].tolist():
        column = features.x[:, date]
        orders[date] = np.where(np.isnan(column), -np.inf, column)
    in_file = np.argsort(rows.positions)
    n_runs = 1 + np.count_nonzero(np.diff(rows.y[in_file]))
    if trust_file_order and n_runs > _RUNS_PER_CLASS * rows.n_classes:
        orders[None] = rows.positions.astype(float)

    evidence = {date: _evidence(trial, rows, times, date) for date, times in orders.items()}
    clear = [date for date in orders if evidence[date] >= CLEAR_EVIDENCE]
    # A date column says more than the file's order, so it is tried first.
    for date in sorted(clear, key=lambda date: (date is None, -evidence[date]))[:2]:
        at_random = trial.kappa(rows)
        forward = trial.kappa(
            replace(rows, times=orders[date]), without=-1 if date is None else date
        )
        if (
            at_random is not None
            and forward is not None
            and trial.matters(abs(at_random - forward))
        ):
            return Drift(date, at_random, forward)
    return None


def _evidence(trial: Trial, rows: Rows, times: Array, date: int | None) -> float:
    """How much more alike neighbouring rows are than chance allows, at the clearest scale."""
    shuffle = trial.rng().permutation(len(rows))
    one_of_each_unit = shuffle[np.sort(np.unique(rows.units[shuffle], return_index=True)[1])]
    order = one_of_each_unit[np.argsort(times[one_of_each_unit], kind="stable")]
    if len(order) < _FEWEST_ROWS:
        return 0.0
    labels = rows.one_hot()[order]
    is_sorted = date is None and _is_sorted_by_a_measurement(trial, rows)
    labels -= _trend(labels) if is_sorted else labels.mean(axis=0)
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
    fewest_blocks = _BLOCK_GROWTH * _MOST_DETRENDING_BLOCKS if is_sorted else _FEWEST_BLOCKS
    while (n_blocks := len(series) // size) >= fewest_blocks:
        sums = series[: n_blocks * size].reshape(n_blocks, size, -1).sum(axis=1)
        signs = as_normal((sums**2).sum(axis=0) / size, n_blocks - 1)
        strongest_sign, size = max(strongest_sign, signs.max()), size * _BLOCK_GROWTH
    return strongest_sign


def _is_sorted_by_a_measurement(trial: Trial, rows: Rows) -> bool:
    """Then the class shares follow that feature, which is no drift."""
    features = trial.sample.features
    steps = np.diff(features.x[np.argsort(rows.positions)], axis=0)
    is_monotone = ~(steps > 0).any(axis=0) | ~(steps < 0).any(axis=0)
    return bool(
        (is_monotone & (np.abs(steps) > 0).any(axis=0) & ~trial.sample.schema.is_date).any()
    )


def _trend(labels: Array) -> Array:
    blocks = np.array_split(labels, _MOST_DETRENDING_BLOCKS)
    return np.repeat([block.mean(axis=0) for block in blocks], list(map(len, blocks)), axis=0)
