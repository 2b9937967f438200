"""Draws rows within each class, and turns them into the arrays that the estimates work on.

``plan_draw`` chooses the rows, ``draw_rows`` reads them from each part of the frame, and
``build_sample`` makes a ``Sample`` of them.

The *drawn rows* are all that were drawn, copies included. The *sample's rows* are the distinct
ones, each of which stands in for its copies. A *cluster* is a group, or a row with its copies. A
*case* is one row, or with ``counts=`` one of the cases that a row counts.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError
from pandas_imbx._intake.cells import distinct_cells, read_cells, shortened
from pandas_imbx._intake.classes import Classes, factorize_groups, factorize_labels
from pandas_imbx._intake.column import Column, LevelColumn, TextColumn
from pandas_imbx._intake.columns import Columns
from pandas_imbx._intake.dtypes import factorize_objects, varies_by_rounding
from pandas_imbx._intake.outputs import predicted_classes, read_probabilities
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.table import Table
from pandas_imbx._intake.times import Clock, read_times
from pandas_imbx._numerics import Array
from pandas_imbx._options import Estimation
from pandas_imbx._sample.copies import (
    Repeats,
    families_of_text,
    find_repeats,
    is_notable,
    of_counted_cases,
)
from pandas_imbx._sample.rows import ClassCounts, Features, Rows, quotas, with_text
from pandas_imbx._sample.splits import N_FOLDS, Split, in_time_blocks

# Rows close in time err together, so intervals are also taken over this many stretches of time.
# It is a judgement. The scored half has 20: few enough to be long, and enough for a variance.
_N_TIME_BLOCKS = 40


class NoFeatureError(DataError):
    """No column varies among the drawn rows. ``compare`` needs no features, and catches this."""


@dataclass(frozen=True)
class Plan:
    """Which cases to draw, by their rank within their class over the whole frame.

    Ranks do not depend on how the frame is partitioned, so Dask draws the rows that pandas does.
    """

    ranks: list[Array]  # for each class, sorted
    starts: Array  # (partitions, classes): the rank of a partition's first row of each class
    first_rows: Array  # (partitions,): the position in the frame of each one's first row


@dataclass(frozen=True)
class Drawn:
    """The drawn rows as they were read, in the frame's order. Each array has one entry a row."""

    y: Array  # class codes
    weights: Array  # the user's; 1 if there are none
    positions: Array  # in the frame; with counts, a row may be drawn for several of its cases
    index: pd.Index  # the rows' labels in the frame's index
    numeric: Array  # (rows, numeric columns)
    nominal: Array  # (rows, nominal columns) of levels, None where missing
    text: Array  # (rows, text columns) of shortened cells, None where missing
    others: Array  # (rows, Columns.others) of the cells of skipped columns, None where missing
    groups: Array  # (rows,) of labels, None where missing or not given
    times: Array  # (rows,) of floats, NaN if not given
    time_labels: Array  # the same times as the frame holds them
    by: Array  # (rows, columns of by=) of labels
    predicted: Array  # (rows,) of class codes, -1 where missing or not given
    probabilities: Array  # (rows, given columns)
    n_untimed: int  # the rows that lack a time, whether drawn or not

    def _arrays(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if isinstance(v, np.ndarray)}

    def merge(self, later: "Drawn") -> "Drawn":
        """Append the rows that were drawn from a later part."""
        arrays = {
            name: np.concatenate([v, vars(later)[name]]) for name, v in self._arrays().items()
        }
        index = self.index.append(later.index)
        n_untimed = self.n_untimed + later.n_untimed
        return replace(self, **arrays, index=index, n_untimed=n_untimed)

    def take(self, rows: Array) -> "Drawn":
        """Select rows by their indices among the drawn rows."""
        arrays = {name: array[rows] for name, array in self._arrays().items()}
        return replace(self, **arrays, index=self.index[rows])

    def at(self, positions: Array) -> "Drawn":
        """Select rows by their positions in the frame, all of which must have been drawn."""
        return self.take(np.searchsorted(self.positions, positions))


def plan_draw(table: Table, estimation: Estimation) -> Plan:
    """Choose which cases of each class to draw. The same arguments always give the same plan.

    Each class gets a simple random sample, or with ``counts=`` a systematic one.
    """
    classes = table.classes
    max_rows = estimation.max_rows
    rng = estimation.stream("sample")
    sizes = np.array([[part[label] for label in classes.labels] for part in table.survey.counts])
    ranks = []
    for size, quota in zip(classes.counts, quotas(classes.counts, max_rows), strict=True):
        if table.vectors.counts is None:
            ranks.append(np.sort(rng.choice(size, quota, replace=False, shuffle=False)))
        else:  # Even steps give each row its exact share of the cases, to within one.
            steps = (np.arange(quota) + rng.random()) * (size / quota)
            ranks.append(np.minimum(steps.astype(np.int64), size - 1))
    return Plan(ranks, sizes.cumsum(axis=0) - sizes, table.first_rows)


def draw_rows(part: Part, classes: Classes, columns: Columns, chosen: Plan) -> Drawn:
    """Read the rows that the plan draws from one part."""
    rows = planned_rows(part, classes, chosen)
    return read_rows(part, rows, classes, columns, chosen.first_rows[part.number])


def planned_rows(part: Part, classes: Classes, chosen: Plan) -> Array:
    """Return the sorted indices, among a part's labelled rows, of those that the plan draws.

    With ``counts=``, a row comes once for each of its cases that is drawn.
    """
    y = part.y(classes)
    members = np.split(
        np.argsort(y, kind="stable"), np.bincount(y, minlength=len(classes)).cumsum()
    )
    picks = []
    starts = chosen.starts[part.number]
    sizes = part.class_sizes(classes)
    for rows, ranks, start, size in zip(members, chosen.ranks, starts, sizes, strict=False):
        in_part = ranks[(ranks >= start) & (ranks < start + size)] - start
        if part.counts is not None:  # Find the row that holds each case.
            in_part = np.searchsorted(part.counts[rows].cumsum(), in_part, side="right")
        picks.append(rows[in_part])
    return np.sort(np.concatenate(picks))


def read_again(
    part: Part, classes: Classes, columns: Columns, positions: Array, first_rows: Array
) -> Drawn:
    """Read one part's share of the rows that an earlier pass drew, however it was partitioned.

    ``positions`` are those rows' positions in the frame, and ``first_rows`` those at which the
    parts begin.
    """
    first_row = first_rows[part.number]
    is_drawn = np.isin(first_row + part.row_numbers(np.arange(part.n_rows)), positions)
    return read_rows(part, np.flatnonzero(is_drawn), classes, columns, first_row)


def read_rows(part: Part, rows: Array, classes: Classes, columns: Columns, first_row: int) -> Drawn:
    """Read the cells and vectors of some rows of one part.

    ``rows`` are indices among the part's labelled rows. ``first_row`` is the position in the frame
    at which the part begins.
    """
    vectors = part.vectors
    nothing = np.full(len(rows), None)
    nominal = np.empty((len(rows), len(columns.nominal)), object)
    for position, column in enumerate(columns.nominal):
        cells = part.nominal(column)
        nominal[:, position] = _decode(cells.codes[rows], cells.levels)
    text = np.empty((len(rows), len(columns.text)), object)
    for position, column in enumerate(columns.text):
        cells = part.nominal(column)
        text[:, position] = shortened(cells.levels)[cells.codes[rows]]
    others = np.empty((len(rows), len(columns.others)), object)
    for position, column in enumerate(columns.others):
        series = part.series(column).take(rows)
        if its_cells := read_cells(distinct_cells(series), learns=False):
            others[:, position] = _decode(its_cells.codes, its_cells.levels)
        else:  # Lists and the like cannot be compared, so only their presence is kept.
            others[:, position] = _decode(np.where(series.isna(), -1, 0), ["a list"])

    by = np.empty((len(rows), len(vectors.by)), object)
    for position, key in enumerate(vectors.by):
        by[:, position] = _decode(*factorize_labels(part.labelled(key).take(rows), "by"))
    groups = nothing
    if vectors.groups is not None:
        groups = _decode(*factorize_groups(part.labelled(vectors.groups).take(rows)))
    times = np.full(len(rows), np.nan)
    time_labels = nothing
    n_untimed = 0
    if vectors.time is not None:
        every_time = read_times(part.labelled(vectors.time))
        times = every_time[rows]
        n_untimed = int(np.isnan(every_time).sum())
        time_labels = part.labelled(vectors.time).take(rows).to_numpy(object)
    predicted = np.full(len(rows), -1, np.int16)
    if vectors.predicted is not None:
        predicted = predicted_classes(part, classes)[0][rows]
    probabilities = np.empty((len(rows), 0))
    if vectors.probabilities:
        probabilities = read_probabilities(part, classes)[rows]
    return Drawn(
        y=part.y(classes)[rows],
        weights=np.ones(len(rows)) if part.weights is None else part.weights[rows],
        positions=first_row + part.row_numbers(rows),
        index=vectors.target.index[part.row_numbers(rows)],
        numeric=part.reader(columns.numeric, columns.origins)(rows),
        nominal=nominal,
        text=text,
        others=others,
        groups=groups,
        times=times,
        time_labels=time_labels,
        by=by,
        predicted=predicted,
        probabilities=probabilities,
        n_untimed=n_untimed,
    )


def _decode(codes: Array, levels: list[Any]) -> Array:
    """Return the level of each code as an object, with None for the code -1."""
    return np.fromiter([*levels, None], object)[codes]


@dataclass(frozen=True)
class Unsampled:
    """How the rows outside the sample divide into classes, in each level of one feature."""

    levels: pd.Index  # of the hashes that ``level_keys`` gives
    counts: Array  # (levels, periods, classes); without times there is one period
    ends: Array  # (periods,): the time at which each ends, which for the last is infinity

    def until(self, time: float) -> ClassCounts:
        """Sum the counts of the periods that have ended by this time."""
        return ClassCounts(self.levels, self.counts[:, self.ends <= time].sum(axis=1))

    def subsampled(self, shares: Array, rng: np.random.Generator) -> Self:
        """Thin the counts binomially, as if each class had only its share of the rows."""
        return replace(self, counts=rng.binomial(self.counts, shares))


@dataclass(frozen=True)
class Sample:
    """The rows that an estimate works on, weighted back to the whole table.

    ``rows`` are what is learned from: the drawn rows, with one standing in for its copies. With
    ``time=`` or ``train=`` no rows are merged, and ``rows`` are the same as ``drawn``.

    A feature is a column that varies among them. Features are numbered from 0, as in ``features``.
    """

    features: Features  # of ``rows``
    columns: Columns  # the table's, with the levels that were drawn
    column_positions: Array  # (features,): where each stands among those columns
    names: list[Any]  # of the features
    dates: dict[int, Array]  # for each feature of dates, (drawn rows,) numbers that sort by time
    rows: Rows  # the sample's rows
    drawn: Rows  # the drawn rows; any from the user's training frame come first
    inverse_index: Array  # (drawn rows,): the index in ``rows`` of the row that stands in for each
    repeats: Repeats  # among the drawn rows
    n_ungrouped: int  # the drawn rows without a group, which is all if there are no groups
    mean_weight: float  # of the drawn rows, as the user gave them
    repeated_texts: list[int]  # the features by whose text many rows were put in clusters
    unsampled: dict[int, Unsampled] = field(default_factory=dict)  # by feature, where counted

    def column(self, feature: int) -> Column:
        """Return the column behind a feature. A nominal feature's codes number its levels."""
        return self.columns[int(self.column_positions[feature])]

    def is_date(self) -> Array:
        """Mark the features that hold dates, as (features,) booleans."""
        return np.isin(np.arange(len(self.names)), list(self.dates))

    def counts_for(self, split: Split) -> dict[int, ClassCounts]:
        """Return, by feature, the counts of rows outside the sample that this split may use."""
        return {feature: rows.until(split.until) for feature, rows in self.unsampled.items()}

    def drawn_indices_for(self, chosen: Array) -> Array:
        """Turn indices into ``rows`` into the sorted indices of the drawn rows behind them."""
        return np.flatnonzero(np.isin(self.inverse_index, chosen))

    def first_drawn(self) -> Array:
        """Return, for each of ``rows``, the index of the first drawn row that it stands in for."""
        return np.unique(self.inverse_index, return_index=True)[1]

    def drawn_for(self, chosen: Array) -> Rows:
        """Return the drawn rows behind these indices into ``rows``, in the frame's order."""
        return self.drawn.take(self.drawn_indices_for(chosen))


@np.errstate(over="ignore", under="ignore")  # Tiny chances of a repeat are 0.
def build_sample(
    drawn: Drawn,
    table: Table,
    *,
    train: Drawn | None = None,
    chances: Array | None = None,
    is_importance_sampled: Array | None = None,
) -> Sample:
    """Make a sample of the drawn rows: find their features, copies, weights and clusters.

    Parameters
    ----------
    drawn : Drawn
        The rows that were drawn from ``table``.
    table : Table
        The table under test, to whose class totals the rows are weighted.
    train : Drawn, optional
        The rows that were drawn from the user's training frame. They come first in the sample.
    chances : (drawn rows,), optional
        The inclusion probabilities, where they differ within a class.
    is_importance_sampled : (drawn rows,) of bool, optional
        The rows that were drawn for being hard.
    """
    classes = table.classes
    frames = [drawn] if train is None else [train, drawn]

    def joined(name: str) -> Array:
        return np.concatenate([getattr(frame, name) for frame in frames])

    numeric = joined("numeric")
    nominal = joined("nominal")
    text = joined("text")
    features, positions, columns = _varying_columns(numeric, nominal, text, table.columns)
    by_position = columns.dates_among(numeric)
    dates = {j: by_position[p] for j, p in enumerate(positions.tolist()) if p in by_position}
    features = replace(features, clocks=_clocks(features, list(dates), positions, columns))
    y = joined("y").astype(np.intp)
    n_classes = len(classes)
    groups = factorize_objects(joined("groups"))[0]
    each = np.arange(len(y))
    has_times = not np.isnan(drawn.times).any()
    # With times, which rows count as copies may not depend on a later label.
    repeats = find_repeats(features, np.zeros_like(y) if has_times else y)
    if table.vectors.counts is not None:
        repeats = of_counted_cases(repeats, y)
    # The training frame is weighted to this frame's class shares too.
    weights = np.concatenate([_scaled(f.weights, f.y, classes.totals, chances) for f in frames])
    cases = np.concatenate([_scaled(1.0, f.y, classes.counts, chances) for f in frames])
    # A model had the benefit of any copies between its two frames, and so do the learners.
    clusters = _with_same_copies(groups, repeats.copies if train is None else each)
    repeated_texts: list[int] = []
    if train is None and table.vectors.counts is None:
        clusters, repeated_texts = _with_same_texts(clusters, features, y)
    rows = Rows(
        y=y,
        weights=weights,
        clusters=clusters,
        positions=joined("positions"),
        n_classes=n_classes,
        times=joined("times") if has_times else None,
        is_train=None if train is None else each < len(train.y),
        is_importance_sampled=is_importance_sampled,
        sample_weight=weights / cases if classes.weighings else None,
    )
    if rows.times is not None:
        rows = in_time_blocks(rows, _N_TIME_BLOCKS)

    learned, inverse_index = rows, each
    if train is None and not has_times:
        # Copies become one row, with their total weight, if they also agree in cluster and class.
        copy_and_cluster = repeats.copies * len(y) + clusters
        merge_codes = copy_and_cluster * n_classes + y
        _, kept, inverse_index = np.unique(merge_codes, return_index=True, return_inverse=True)
        learned = replace(rows.take(kept), weights=np.bincount(inverse_index, rows.weights))
        if classes.weighings:
            learned = replace(
                learned, sample_weight=learned.weights / np.bincount(inverse_index, cases)
            )
        features = features.take(kept)
    return Sample(
        features=features,
        columns=columns,
        column_positions=positions,
        names=columns.names[positions].tolist(),
        dates=dates,
        rows=learned,
        drawn=rows,
        inverse_index=inverse_index,
        repeats=repeats,
        n_ungrouped=int((groups < 0).sum()),
        mean_weight=float(drawn.weights.mean()),
        repeated_texts=repeated_texts,
    )


def _clocks(
    features: Features, dates: list[int], positions: Array, columns: Columns
) -> dict[int, Clock]:
    """Find how each feature in ``dates`` tells the date and hour, where its calendar is known.

    ``positions`` is (features,): where each feature stands among ``columns``.
    """
    clocks = {}
    for feature in dates:
        position = int(positions[feature])
        column, dtype = columns[position], columns.dtypes[position]
        if dtype.kind != "M" and column.time_scale == "dates":
            dtype = np.dtype("M8[s]")  # Python's own dates
        origin = columns.origins.get(position, 0)
        if clock := Clock.of(features.x[:, feature], origin, column.name, dtype):
            clocks[feature] = clock
    return clocks


def _with_same_copies(groups: Array, copies: Array) -> Array:
    """Return (rows,) clusters that join the groups which share a copy.

    If that would chain many groups together, they stay apart, and only the rows without a group
    (-1) are joined to their copies. ``copies`` has the index of each row's first copy.
    """
    each = np.arange(len(groups))
    apart = link_clusters(np.where(groups < 0, copies + len(each), each), groups)
    linked = link_clusters(copies, groups)
    return apart if _chains(apart, linked) else linked


def _chains(clusters: Array, linked: Array) -> bool:
    """Say whether linking has made a cluster so large that the folds could not be even."""
    largest, largest_before = np.bincount(linked).max(), np.bincount(clusters).max()
    half_a_fold = len(linked) / N_FOLDS / 2
    return bool(largest > max(largest_before, half_a_fold))


def _with_same_texts(clusters: Array, features: Features, y: Array) -> tuple[Array, list[int]]:
    """Join the clusters of rows that have nearly the same text, unless that chains too many.

    Returns the new (rows,) clusters, and the features whose text joined a notable share of a class.
    """
    repeated = []
    for feature, counts in features.terms.items():
        linked = link_clusters(clusters, families_of_text(counts))
        if not _chains(clusters, linked):
            before, after = (np.bincount(codes)[codes] for codes in (clusters, linked))
            clusters = linked
            if is_notable(after > before, y):
                repeated.append(feature)
    return clusters, repeated


def _scaled(weights: Array | float, y: Array, class_sizes: Array, chances: Array | None) -> Array:
    """Return (rows,) inverse-probability weights, scaled to add up to each class's size.

    Each row's weight is divided by its chance of being drawn. ``chances`` is None if those are
    equal within each class.
    """
    inverse = weights / (np.ones(len(y)) if chances is None else chances)
    return np.asarray(inverse * class_sizes[y] / np.bincount(y, inverse)[y])


def _varying_columns(
    numeric: Array, nominal: Array, text: Array, columns: Columns
) -> tuple[Features, Array, Columns]:
    """Make features of the columns that vary. One value beside missing ones still varies.

    The three arrays are those of ``Drawn``. Returns the features, their (features,) positions among
    the columns, and the columns with the levels that were drawn. Raises NoFeatureError if no column
    varies.
    """
    is_level = ~np.isin(columns.nominal, columns.text)
    positions = np.concatenate([columns.numeric, columns.nominal[is_level], columns.text])
    is_nominal = np.isin(positions, columns.nominal[is_level])
    x = np.empty((len(numeric), len(positions)), order="F")
    x[:, : len(columns.numeric)] = numeric
    x[~np.isfinite(x)] = np.nan
    _remove_rounding_error(x[:, : len(columns.numeric)], columns)
    levels = {}
    for j, cells in enumerate([*nominal.T[is_level], *text.T], len(columns.numeric)):
        x[:, j], levels[j] = factorize_objects(cells)
    varies = (x != x[0]).any(axis=0) & ~np.isnan(x).all(axis=0)
    if not varies.any():
        raise NoFeatureError(
            "There is no usable feature: every other column is constant, empty, skipped or "
            "excluded. feature_tests gives the reason for each."
        )
    kept = np.flatnonzero(varies)
    text_at = dict(zip(columns.text.tolist(), text.T, strict=True))
    terms = {}
    learned: dict[int, Column] = {}
    for feature, j in enumerate(kept.tolist()):
        position = int(positions[j])
        column = columns.built.get(position)
        if isinstance(column, TextColumn):
            terms[feature] = column.hashing.count(text_at[position])
        elif isinstance(column, LevelColumn):
            learned[position] = replace(
                column,
                levels=column.levels if column.is_ordered else levels[j].tolist(),
                had_blanks=not (x[:, j] >= 0).all(),
            )
    features = with_text(x.T[kept].T, is_nominal[kept], terms)
    return features, positions[kept], columns.updated(learned)


def _remove_rounding_error(numeric: Array, columns: Columns) -> None:
    """Make constant, in place, each column of ``numeric`` that varies only by rounding.

    Ranks would otherwise turn the last digits of a constant into a feature.
    """
    low, high = np.fmin.reduce(numeric, axis=0), np.fmax.reduce(numeric, axis=0)
    is_constant = varies_by_rounding(
        high / 2 - low / 2, np.abs(low), columns.dtypes[columns.numeric]
    )
    for j in np.flatnonzero(is_constant):
        numeric[~np.isnan(numeric[:, j]), j] = low[j]


def link_clusters(copies: Array, groups: Array) -> Array:
    """Join the rows that share a code in either of two (rows,) arrays, and number the clusters.

    A code of -1 in ``groups`` joins nothing. The clusters are the connected components of a
    bipartite graph, in which each row is an edge from its code in ``copies`` to its group.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = copies.max() + 1
    grouped = groups >= 0
    edges = (copies[grouped].astype(np.int32), (n + groups[grouped]).astype(np.int32))
    n_nodes = n + groups.max() + 1
    graph = coo_array((np.ones(grouped.sum()), edges), shape=(n_nodes, n_nodes))
    components = connected_components(graph, directed=False)[1]
    return np.unique(components[copies], return_inverse=True)[1]
