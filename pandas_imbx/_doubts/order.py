"""What time may do to a table: the orders in which it changes, and the cycles that it follows."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._cache import cached
from pandas_imbx._doubts.trial import CLEAR_EVIDENCE, Trial
from pandas_imbx._encoding.design_matrix import CalendarPart
from pandas_imbx._encoding.levels import CYCLES, informative_parts
from pandas_imbx._intake.times import Clock
from pandas_imbx._numerics import Array, as_normal, fit_logistic
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.splits import N_FOLDS

_MAX_DATES, _MAX_TRIED = 8, 2
_YEARS = (1900, 2100)
_LINKED_COLUMNS = 4  # the strongest, whose link to the label is watched
_COMPARED_COLUMNS = 32  # the strongest, in which neighbouring rows are compared
_MIN_BLOCKS, _BLOCK_GROWTH = 4, 4
_RUNS_PER_CLASS = 3  # A file with no more runs of one label was sorted by class, maybe in batches.
_MIN_ROWS = 50
_MAX_TREND_BLOCKS, _SHORTEST_STRETCH, _TREND_DEGREE = 20, 20, 3
_N_BLOCKS = 60  # of neighbours. More would part more subjects, and fewer would widen the intervals.
_IN_FILE_ORDER = 0.95  # the rank correlation of a date with the rows' places in the file


@dataclass(frozen=True)
class Order:
    times: Array  # for each of the sample's rows
    columns: list[int]  # the date's position among the candidates; none for the file's own order
    feature: int  # the same among the sample's features, or -1
    is_when_seen: bool  # It surely says when a row arose, as dates do that follow the file.


def suspect_dates(trial: Trial) -> list[Order]:
    """The columns of dates or years along which labels are too alike, the clearest first."""
    dated = [(_evidence(trial, order), order) for order in _dated(trial)]
    dated.sort(key=lambda pair: -pair[0])
    return [order for evidence, order in dated[:_MAX_TRIED] if evidence >= CLEAR_EVIDENCE]


@cached
def suspect_file_order(trial: Trial) -> Order | None:
    """The order of the file, if labels are too alike along it."""
    rows = trial.sample.rows
    if _is_sorted_by_class(rows, _sorted_cells(trial)):
        return None
    order = Order(rows.positions.astype(float), [], -1, is_when_seen=False)
    return order if _evidence(trial, order) >= CLEAR_EVIDENCE else None


def is_sorted(trial: Trial) -> bool:
    """By a feature that is no date."""
    return bool(_sorted_cells(trial).any())


def _dated(trial: Trial) -> Iterator[Order]:
    sample = trial.sample
    first_drawn = sample.first_drawn()
    positions = sample.column_positions.tolist()
    dates = [(positions[j], j, of_drawn) for j, of_drawn in sample.dates.items()]
    for position, feature, of_drawn in dates[:_MAX_DATES]:
        times = np.nan_to_num(of_drawn[first_drawn], nan=-np.inf)
        follows = (
            pd.Series(times).rank().corr(pd.Series(sample.rows.positions).rank())
            if times.min() < times.max()
            else 0
        )
        yield Order(times, [position], feature, is_when_seen=abs(follows) >= _IN_FILE_ORDER)

    for feature in years_among(trial)[:_MAX_DATES]:
        yield Order(
            sample.features.x[:, feature], [positions[feature]], feature, is_when_seen=False
        )


@cached
def years_among(trial: Trial) -> list[int]:
    """The features whose values could all be years."""
    features = trial.sample.features
    x = features.x
    in_range = ((x >= _YEARS[0]) & (x <= _YEARS[1])).all(axis=0) & ~features.is_nominal
    return [j for j in np.flatnonzero(in_range).tolist() if not (x[:, j] % 1).any()]


def blocks_of_neighbours(trial: Trial) -> Array | None:
    """A block for each of the sample's rows, if rows resemble their neighbours in the file.

    Each class is spread over many blocks, and the cuts fall where neighbours differ most.
    """
    rows = trial.sample.rows
    in_file = np.argsort(rows.positions, kind="stable")
    y = rows.y[in_file]
    x = trial.design.scores[np.ix_(in_file, trial.ranking[:_COMPARED_COLUMNS])]
    cells = _sorted_cells(trial)[in_file]
    if len(y) < _MIN_ROWS or not (suspect_file_order(trial) or _are_alike(x, y, cells)):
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


def _are_alike(x: Array, y: Array, cells: Array) -> bool:
    """Whether, within a class, at least two columns follow on from row to row."""
    # A class that was sorted by one column has a trend in the others, which stretches take out.
    by_class = pd.Series(y).groupby(y)
    length = np.maximum(by_class.transform("size") // _MAX_TREND_BLOCKS, _SHORTEST_STRETCH)
    stretches: Array = (by_class.cumcount() // length).to_numpy()
    centred = x - pd.DataFrame(x).groupby([y, cells, stretches]).transform("mean").to_numpy()
    # What follows such a column closely is still alike within a stretch.
    steps = np.diff(x, axis=0)[y[1:] == y[:-1]]
    sorting = centred[:, (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)]
    if sorting.size:
        centred = centred - sorting @ np.linalg.lstsq(sorting, centred, rcond=None)[0]
    products = centred[1:] * centred[:-1]
    evidence = products.sum(axis=0) / (np.sqrt((products**2).sum(axis=0)) + 1e-3)
    return bool(np.count_nonzero(evidence >= CLEAR_EVIDENCE) >= 2)


def _evidence(trial: Trial, candidate: Order) -> float:
    """How much more alike neighbouring labels are than chance allows, at the clearest scale."""
    rows, times = trial.sample.rows, candidate.times
    shuffle = trial.rng().permutation(len(rows))
    one_of_each_cluster = shuffle[np.sort(np.unique(rows.clusters[shuffle], return_index=True)[1])]
    order = one_of_each_cluster[np.argsort(times[one_of_each_cluster], kind="stable")]
    if len(order) < _MIN_ROWS:
        return 0.0
    labels = rows.one_hot()[order]
    cells = np.zeros(len(order), np.intp) if candidate.columns else _sorted_cells(trial)[order]
    has_cells = cells.any()
    labels = labels - pd.DataFrame(labels).groupby(cells).transform("mean").to_numpy()
    labels = labels[:, np.argsort(rows.totals())[:2]]  # the rarest classes

    series = labels
    if not has_cells:
        design = trial.design
        strongest = trial.ranking[design.owner[trial.ranking] != candidate.feature][
            :_LINKED_COLUMNS
        ]
        scores = design.scores[np.ix_(order, strongest)]
        if not candidate.is_when_seen:
            labels = _detrended(labels, scores)
        series = np.hstack([labels, labels[:, :1] * (scores - scores.mean(axis=0))])
    series = (series - series.mean(axis=0)) / (series.std(axis=0) + 1e-12)

    strongest_sign, size = 0.0, 2
    # Blocks of a sorted file must be short, or what is left of the trend would count.
    fewest_blocks = _BLOCK_GROWTH * _MAX_TREND_BLOCKS if has_cells else _MIN_BLOCKS
    while (n_blocks := len(series) // size) >= fewest_blocks:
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


def _is_sorted_by_class(rows: Rows, cells: Array) -> bool:
    """As a whole, in a few batches, or within each cell of the columns that it is sorted by."""
    in_file = np.argsort(rows.positions)
    changes = np.diff(rows.y[in_file]) != 0
    if changes.sum() < _RUNS_PER_CLASS * rows.n_classes:
        return True
    return _comes_in_one_run(rows.y[in_file], cells[in_file])


@cached
def _sorted_cells(trial: Trial) -> Array:
    """For each row, its stretch of a file that is sorted by features; all 0 if it is not.

    The class shares then follow those features, which is no drift.
    """
    features, rows = trial.sample.features, trial.sample.rows
    in_file = np.argsort(rows.positions)
    x = features.x[in_file][:, ~trial.sample.is_date()]
    is_nominal = features.is_nominal[~trial.sample.is_date()]
    rises, falls = x[1:] > x[:-1], x[1:] < x[:-1]
    n_changes = (rises | falls).sum(axis=0)
    starts = np.zeros(len(x) - 1, bool)
    for j in np.argsort(n_changes, kind="stable"):
        is_key = not (rises[:, j] & ~starts).any() or not (falls[:, j] & ~starts).any()
        if is_nominal[j] and not is_key:  # The codes of its levels are not in their sorted order.
            is_key = _comes_in_one_run(x[:, j], np.append(0, starts.cumsum()))
        if is_key and not (starts.any() or is_nominal[j]) and n_changes[j] >= _MAX_TREND_BLOCKS:
            # A measurement, which may be a clock. Only its trend is taken out.
            starts = np.diff(np.arange(len(x)) * _MAX_TREND_BLOCKS // len(x)) > 0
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
