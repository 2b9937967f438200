"""Finds rows that resemble their neighbours in the file, beyond what its sorting explains.

Rows that agree on every column by which a file is sorted form a *run*. Sorting leaves the order
within a run as it was, so only there can neighbours show that they belong together. A *block* is a
stretch of neighbouring rows that a split keeps on one side.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from pandas_imbx._cache import cached
from pandas_imbx._doubts.intraclass import centred_within, class_indicators, likeness_over_time
from pandas_imbx._doubts.order import MIN_ROWS, Order, drifting
from pandas_imbx._doubts.trial import CLEAR_EVIDENCE, Trial
from pandas_imbx._numerics import Array
from pandas_imbx._sample.splits import N_FOLDS

# These were set on benchmarks/doubts.py.
_COMPARED_COLUMNS = 32  # the strongest, in which neighbouring rows are compared
_MIN_ALIKE_COLUMNS = 2  # of those, in which neighbours must be clearly alike
_N_BLOCKS = 60  # More blocks would cut through more subjects, and fewer would widen the intervals.
_MANY_VALUES = 50  # A sorted column of numbers with so many is a measurement, and may be a clock.


@dataclass(frozen=True)
class _Sorting:
    """How the file is sorted. Each array is (rows,), in the file's order."""

    in_file: Array  # the indices of the sample's rows
    runs: Array  # the number of each row's run; all 0 if the file is not sorted
    coarse_runs: Array  # the same, by only the sort columns that come before any measurement


@cached
def _sorting(trial: Trial) -> _Sorting:
    """Works out the columns by which the file is sorted, and so its runs.

    The label and the features are tried in turn, those that change least often first.
    """
    features, rows = trial.sample.features, trial.sample.rows
    in_file = np.argsort(rows.positions, kind="stable")
    x = np.column_stack([rows.y[in_file], features.x[in_file]])
    is_nominal = np.append(True, features.is_nominal)
    changes = (x[1:] != x[:-1]) & ~(np.isnan(x[1:]) & np.isnan(x[:-1]))
    candidates = np.argsort(changes.sum(axis=0), kind="stable").tolist()

    starts = np.zeros(len(x) - 1, bool)  # whether a new run starts after each row
    coarse_starts = None
    while (j := _next_sort_column(x, changes, starts, is_nominal, candidates)) is not None:
        n_new = np.count_nonzero(changes[:, j] & ~starts)
        if coarse_starts is None and not is_nominal[j] and n_new >= _MANY_VALUES:
            coarse_starts = starts
        starts = starts | changes[:, j]
    coarse_starts = starts if coarse_starts is None else coarse_starts
    return _Sorting(in_file, np.append(0, starts.cumsum()), np.append(0, coarse_starts.cumsum()))


def _next_sort_column(
    x: Array, changes: Array, starts: Array, is_nominal: Array, candidates: list[int]
) -> int | None:
    """The first of the ``candidates`` that varies within the runs so far, and is sorted in each.

    ``x`` is (rows, columns) in the file's order. ``changes`` is (rows - 1, columns): whether a cell
    differs from the next. ``starts`` is (rows - 1,): whether the next row starts a run.
    """
    within = ~starts[:, None]
    rises = np.asarray(((x[1:] > x[:-1]) & within).any(axis=0))
    falls = np.asarray(((x[1:] < x[:-1]) & within).any(axis=0))
    varies = np.asarray((changes & within).any(axis=0))
    runs = np.append(0, starts.cumsum())
    for j in candidates:
        if not varies[j]:
            continue
        if rises[j] != falls[j]:
            return j
        # The codes of levels are not in their sorted order. So a nominal column counts as sorted
        # if no level comes back within a run.
        if is_nominal[j]:
            first = np.append(True, starts | changes[:, j])
            if not pd.MultiIndex.from_arrays([runs[first], x[first, j]]).has_duplicates:
                return j
    return None


@cached
def changing_file_order(trial: Trial) -> Order | None:
    """The order of the file, if the labels change along it as no sorting explains; else None."""
    sorting, rows = _sorting(trial), trial.sample.rows
    order = Order(rows.positions.astype(float))
    is_sorted = sorting.runs.any()
    if not is_sorted and drifting(trial, [order]):
        return order
    return order if _labels_are_alike(trial) else None


def _labels_are_alike(trial: Trial) -> bool:
    """Whether the class shares jump between stretches of the file, within its coarse runs.

    Only the first row of each cluster counts, since a split keeps clusters together anyway.
    """
    sorting, rows = _sorting(trial), trial.sample.rows
    y = rows.y[sorting.in_file]
    is_counted = np.zeros(len(y), bool)
    is_counted[np.unique(rows.clusters[sorting.in_file], return_index=True)[1]] = True
    # If the file is sorted by the label too, rows that tie in the earlier sort columns lie in
    # stretches of one class. Only the rows that are alone in their run then say anything.
    label_changes_in_a_run = (np.diff(y) != 0)[np.diff(sorting.runs) == 0].any()
    if not label_changes_in_a_run:
        is_counted &= np.bincount(sorting.runs)[sorting.runs] == 1
    if np.count_nonzero(is_counted) < MIN_ROWS:
        return False
    labels = centred_within(sorting.coarse_runs[is_counted], class_indicators(y[is_counted]))
    return likeness_over_time(np.arange(labels.shape[1]), labels) is not None


def _features_are_alike(x: Array, runs: Array) -> bool:
    """Whether several columns have a clear lag-1 autocorrelation within the runs.

    ``x`` is (rows, columns) and ``runs`` is (rows,), both in the file's order.
    """
    centred = centred_within(runs, x.T.astype(float)).T
    products = (centred[1:] * centred[:-1])[np.diff(runs) == 0]
    evidence = products.sum(axis=0) / (np.sqrt((products**2).sum(axis=0)) + 1e-3)
    return bool(np.count_nonzero(evidence >= CLEAR_EVIDENCE) >= _MIN_ALIKE_COLUMNS)


def blocks_of_neighbours(trial: Trial) -> Array | None:
    """(rows,): the block of each of the sample's rows, if they resemble their neighbours.

    Each class is spread over many blocks, and the cuts fall where neighbours differ most. Returns
    None if neighbours are not alike, or if some class would lie in fewer blocks than there are
    folds.
    """
    rows, sorting = trial.sample.rows, _sorting(trial)
    in_file = sorting.in_file
    y = rows.y[in_file]
    x = trial.design.scores[np.ix_(in_file, trial.ranking[:_COMPARED_COLUMNS])]
    if len(y) < MIN_ROWS:
        return None
    if not (changing_file_order(trial) or _features_are_alike(x, sorting.runs)):
        return None

    # Divide each class's rows into equal stretches, and cut each stretch at its largest jump.
    jumps = np.append(0, (np.diff(x, axis=0) ** 2).sum(axis=1))  # squared, from the row before
    cuts = []
    n_stretches = max(_N_BLOCKS // rows.n_classes, N_FOLDS)
    for c in range(rows.n_classes):
        members = np.flatnonzero(y == c)
        edges = members[np.linspace(0, len(members) - 1, n_stretches + 1).astype(int)]
        cuts += [
            start + 1 + jumps[start + 1 : end + 1].argmax()
            for start, end in pairwise(np.unique(edges))
        ]
    # Two unrelated rows differ by twice the variance. Far less is a step within a subject.
    between_subjects = [cut for cut in cuts if jumps[cut] >= x.var(axis=0).sum() / 2]
    for chosen in (between_subjects, cuts):
        blocks = np.empty(len(y), np.intp)
        blocks[in_file] = np.searchsorted(np.unique(chosen), np.arange(len(y)), side="right")
        if replace(rows, clusters=blocks).clusters_per_class().min() >= N_FOLDS:
            return blocks
    return None
