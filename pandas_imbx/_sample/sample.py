"""Draws rows within each class, and turns them into the arrays that the estimates work on."""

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
# The scored half then has 20: few enough to be long, and enough for a variance.
_N_TIME_BLOCKS = 40


class NoFeatureError(DataError):
    """``compare`` can do without features, and so tells this from other errors."""


@dataclass(frozen=True)
class Plan:
    """Which cases to draw, by their rank within their class over the whole frame.

    Ranks do not depend on how the frame is partitioned, so Dask draws the rows that pandas does.
    """

    ranks: list[Array]  # for each class, sorted
    starts: Array  # (partitions, classes): the rank of a partition's first row of each class
    first_rows: Array  # the position of each partition's first row


@dataclass(frozen=True)
class Drawn:
    y: Array
    weights: Array  # the user's; 1 if there are none
    positions: Array  # in the frame; with counts, a row may be drawn for several of its cases
    index: pd.Index
    numeric: Array  # (rows, numeric columns)
    nominal: Array  # (rows, nominal columns) of levels, None where missing
    text: Array  # (rows, text columns) of shortened cells, None where missing
    others: Array  # the same for the columns in Columns.others
    groups: Array  # (rows,) of labels, None where missing or not given
    times: Array  # (rows,) of floats, NaN if not given
    time_labels: Array  # the same as the frame holds them
    by: Array  # (rows, keys) of labels
    predicted: Array  # (rows,) of classes, -1 where missing or not given
    probabilities: Array  # (rows, given columns)
    n_untimed: int  # among all rows, drawn or not

    def _arrays(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if isinstance(v, np.ndarray)}

    def merge(self, later: "Drawn") -> "Drawn":
        arrays = {
            name: np.concatenate([v, vars(later)[name]]) for name, v in self._arrays().items()
        }
        index = self.index.append(later.index)
        n_untimed = self.n_untimed + later.n_untimed
        return replace(self, **arrays, index=index, n_untimed=n_untimed)

    def take(self, rows: Array) -> "Drawn":
        arrays = {name: array[rows] for name, array in self._arrays().items()}
        return replace(self, **arrays, index=self.index[rows])

    def at(self, positions: Array) -> "Drawn":
        return self.take(np.searchsorted(self.positions, positions))


def plan_draw(table: Table, estimation: Estimation) -> Plan:
    """The same arguments always give the same plan."""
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
    rows = planned_rows(part, classes, chosen)
    return read_rows(part, rows, classes, columns, chosen.first_rows[part.number])


def planned_rows(part: Part, classes: Classes, chosen: Plan) -> Array:
    y = part.y(classes)
    members = np.split(
        np.argsort(y, kind="stable"), np.bincount(y, minlength=len(classes)).cumsum()
    )
    picks = []
    starts = chosen.starts[part.number]
    sizes = part.class_sizes(classes)
    for rows, ranks, start, size in zip(members, chosen.ranks, starts, sizes, strict=False):
        own = ranks[(ranks >= start) & (ranks < start + size)] - start
        if part.counts is not None:
            own = np.searchsorted(part.counts[rows].cumsum(), own, side="right")
        picks.append(rows[own])
    return np.sort(np.concatenate(picks))


def read_again(
    part: Part, classes: Classes, columns: Columns, positions: Array, first_rows: Array
) -> Drawn:
    """The rows that an earlier pass drew, however the frame is partitioned now."""
    first_row = first_rows[part.number]
    is_drawn = np.isin(first_row + part.row_numbers(np.arange(part.n_rows)), positions)
    return read_rows(part, np.flatnonzero(is_drawn), classes, columns, first_row)


def read_rows(part: Part, rows: Array, classes: Classes, columns: Columns, first_row: int) -> Drawn:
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
        else:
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
    return np.fromiter([*levels, None], object)[codes]


@dataclass(frozen=True)
class Unsampled:
    """How the rows outside the sample divide into classes, in each level of one feature."""

    levels: pd.Index  # of keys
    counts: Array  # (levels, periods, classes)
    ends: Array  # the time at which each period ends

    def until(self, time: float) -> ClassCounts:
        return ClassCounts(self.levels, self.counts[:, self.ends <= time].sum(axis=1))

    def subsampled(self, shares: Array, rng: np.random.Generator) -> Self:
        return replace(self, counts=rng.binomial(self.counts, shares))


@dataclass(frozen=True)
class Sample:
    """``rows`` are what is learned from: the drawn rows, with one standing in for its copies.

    A feature is a column that varies among them. Features are numbered from 0, as in ``features``.
    """

    features: Features
    columns: Columns  # the table's, with the levels that were drawn
    column_positions: Array  # (features,): where each stands among those
    names: list[Any]  # of the features
    dates: dict[int, Array]  # for each feature that holds dates, the drawn rows' order in time
    rows: Rows
    drawn: Rows
    inverse_index: Array  # for each drawn row, its position in rows
    repeats: Repeats  # among the drawn rows
    n_ungrouped: int
    mean_weight: float  # of the drawn rows, as the user gave them
    repeated_texts: list[int]  # the features by whose text many rows were put in clusters
    unsampled: dict[int, Unsampled] = field(default_factory=dict)

    def column(self, feature: int) -> Column:
        """The column behind a feature. A nominal feature's codes number its levels."""
        return self.columns[int(self.column_positions[feature])]

    def is_date(self) -> Array:
        """(features,)."""
        return np.isin(np.arange(len(self.names)), list(self.dates))

    def counts_for(self, split: Split) -> dict[int, ClassCounts]:
        """Of the rows outside the sample that this split may learn from."""
        return {feature: rows.until(split.until) for feature, rows in self.unsampled.items()}

    def drawn_indices_for(self, chosen: Array) -> Array:
        """Those of the drawn rows that these rows stand in for, in the frame's order."""
        return np.flatnonzero(np.isin(self.inverse_index, chosen))

    def first_drawn(self) -> Array:
        """For each of ``rows``, the first of the drawn rows that it stands in for."""
        return np.unique(self.inverse_index, return_index=True)[1]

    def drawn_for(self, chosen: Array) -> Rows:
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
    """``chances`` are those of being drawn, where they differ within a class."""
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
        cells = (repeats.copies * len(y) + clusters) * n_classes + y
        _, kept, inverse_index = np.unique(cells, return_index=True, return_inverse=True)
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
    """For those of the features in ``dates`` whose calendar is known."""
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
    """Clusters that join the groups which share a copy, unless that would chain many together."""
    each = np.arange(len(groups))
    apart = link_clusters(np.where(groups < 0, copies + len(each), each), groups)
    linked = link_clusters(copies, groups)
    return apart if _chains(apart, linked) else linked


def _chains(clusters: Array, linked: Array) -> bool:
    """Whether linking has made a cluster so large that the folds could not be even."""
    largest, was = np.bincount(linked).max(), np.bincount(clusters).max()
    return bool(largest > max(was, len(linked) / N_FOLDS / 2))


def _with_same_texts(clusters: Array, features: Features, y: Array) -> tuple[Array, list[int]]:
    """Clusters that also join the rows of one text, and the features in which that joined many."""
    repeated = []
    for feature, counts in features.terms.items():
        linked = link_clusters(clusters, families_of_text(counts))
        if not _chains(clusters, linked):
            before, after = (np.bincount(codes)[codes] for codes in (clusters, linked))
            clusters = linked
            if is_notable(after > before, y):
                repeated.append(feature)
    return clusters, repeated


def _scaled(own: Array | float, y: Array, class_sizes: Array, chances: Array | None) -> Array:
    """Each row's own weight over its chance of being drawn, adding up to its class's size."""
    inverse = own / (np.ones(len(y)) if chances is None else chances)
    return np.asarray(inverse * class_sizes[y] / np.bincount(y, inverse)[y])


def _varying_columns(
    numeric: Array, nominal: Array, text: Array, columns: Columns
) -> tuple[Features, Array, Columns]:
    """The features as floats and codes, their positions, and the columns with their levels.

    One value beside missing ones still varies.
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
    """In place. Ranks would turn the last digits of a constant into a feature."""
    low, high = np.fmin.reduce(numeric, axis=0), np.fmax.reduce(numeric, axis=0)
    is_constant = varies_by_rounding(
        high / 2 - low / 2, np.abs(low), columns.dtypes[columns.numeric]
    )
    for j in np.flatnonzero(is_constant):
        numeric[~np.isnan(numeric[:, j]), j] = low[j]


def link_clusters(copies: Array, groups: Array) -> Array:
    """Clusters that join the rows with the same copy number or the same group (-1 is no group)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = copies.max() + 1
    grouped = groups >= 0
    edges = (copies[grouped].astype(np.int32), (n + groups[grouped]).astype(np.int32))
    n_nodes = n + groups.max() + 1
    graph = coo_array((np.ones(grouped.sum()), edges), shape=(n_nodes, n_nodes))
    components = connected_components(graph, directed=False)[1]
    return np.unique(components[copies], return_inverse=True)[1]
