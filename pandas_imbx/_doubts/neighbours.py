"""Do rows resemble their neighbours in the file, beyond what its sorting explains?

Rows that agree on every column by which a file is sorted form a run. Sorting leaves the order
within a run as it was, so only there can neighbours show that they belong together.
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
_MIN_ALIKE_COLUMNS = 2
_N_BLOCKS = 60  # of neighbours. More would part more subjects, and fewer would widen the intervals.
_MANY_VALUES = 50  # A column that is sorted and takes more is a measurement, and may be a clock.


@dataclass(frozen=True)
class _Sorting:
    """The sample's rows in the file's order, and (rows,) numbers of their runs in that order."""

    in_file: Array
    runs: Array
    coarse_runs: Array  # by the columns that come before any measurement


@cached
def _sorting(trial: Trial) -> _Sorting:
    """The label and the features are tried in turn, those that change least often first."""
    features, rows = trial.sample.features, trial.sample.rows
    in_file = np.argsort(rows.positions, kind="stable")
    x = np.column_stack([rows.y[in_file], features.x[in_file]])
    is_nominal = np.append(True, features.is_nominal)
    changes = (x[1:] != x[:-1]) & ~(np.isnan(x[1:]) & np.isnan(x[:-1]))
    waiting = np.argsort(changes.sum(axis=0), kind="stable").tolist()

    starts = np.zeros(len(x) - 1, bool)  # of a run
    coarse_starts = None
    while (j := _next_key(x, changes, starts, is_nominal, waiting)) is not None:
        n_new = np.count_nonzero(changes[:, j] & ~starts)
        if coarse_starts is None and not is_nominal[j] and n_new >= _MANY_VALUES:
            coarse_starts = starts
        starts = starts | changes[:, j]
    coarse_starts = starts if coarse_starts is None else coarse_starts
    return _Sorting(in_file, np.append(0, starts.cumsum()), np.append(0, coarse_starts.cumsum()))


def _next_key(
    x: Array, changes: Array, starts: Array, is_nominal: Array, waiting: list[int]
) -> int | None:
    """The first column of ``waiting`` that varies within the runs so far, and is sorted in each."""
    within = ~starts[:, None]
    rises = np.asarray(((x[1:] > x[:-1]) & within).any(axis=0))
    falls = np.asarray(((x[1:] < x[:-1]) & within).any(axis=0))
    varies = np.asarray((changes & within).any(axis=0))
    runs = np.append(0, starts.cumsum())
    for j in waiting:
        if not varies[j]:
            continue
        if rises[j] != falls[j]:
            return j
        # The codes of levels are not in their sorted order, so it is enough that none returns.
        if is_nominal[j]:
            first = np.append(True, starts | changes[:, j])
            if not pd.MultiIndex.from_arrays([runs[first], x[first, j]]).has_duplicates:
                return j
    return None


@cached
def changing_file_order(trial: Trial) -> Order | None:
    """The order of the file, if the labels change along it as no sorting explains."""
    sorting, rows = _sorting(trial), trial.sample.rows
    order = Order(rows.positions.astype(float))
    if not sorting.runs.any():
        return order if drifting(trial, [order]) or _labels_are_alike(trial) else None
    return order if _labels_are_alike(trial) else None


def _labels_are_alike(trial: Trial) -> bool:
    """Among the first rows of the clusters, since those are kept together anyway."""
    sorting, rows = _sorting(trial), trial.sample.rows
    y = rows.y[sorting.in_file]
    counts = np.zeros(len(y), bool)
    counts[np.unique(rows.clusters[sorting.in_file], return_index=True)[1]] = True
    # Where the label is the last column of the sort, ties in a measurement make stretches of it.
    if not (np.diff(y) != 0)[np.diff(sorting.runs) == 0].any():
        counts &= np.bincount(sorting.runs)[sorting.runs] == 1
    if np.count_nonzero(counts) < MIN_ROWS:
        return False
    labels = centred_within(sorting.coarse_runs[counts], class_indicators(y[counts]))
    return likeness_over_time(np.arange(labels.shape[1]), labels) is not None


def _features_are_alike(x: Array, runs: Array) -> bool:
    """Whether several of the (rows, columns) follow on from row to row within the runs."""
    centred = centred_within(runs, x.T.astype(float)).T
    products = (centred[1:] * centred[:-1])[np.diff(runs) == 0]
    evidence = products.sum(axis=0) / (np.sqrt((products**2).sum(axis=0)) + 1e-3)
    return bool(np.count_nonzero(evidence >= CLEAR_EVIDENCE) >= _MIN_ALIKE_COLUMNS)


def blocks_of_neighbours(trial: Trial) -> Array | None:
    """(rows,): a block for each of the sample's, if rows resemble their neighbours in the file.

    Each class is spread over many blocks, and the cuts fall where neighbours differ most.
    """
    rows, sorting = trial.sample.rows, _sorting(trial)
    in_file = sorting.in_file
    y = rows.y[in_file]
    x = trial.design.scores[np.ix_(in_file, trial.ranking[:_COMPARED_COLUMNS])]
    if len(y) < MIN_ROWS:
        return None
    if not (changing_file_order(trial) or _features_are_alike(x, sorting.runs)):
        return None

    jumps = np.append(0, (np.diff(x, axis=0) ** 2).sum(axis=1))  # into each row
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
