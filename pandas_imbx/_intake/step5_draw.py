"""Draws the rows that the kappa estimates work on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._intake.part import Part
from pandas_imbx._intake.probabilities import read_probabilities
from pandas_imbx._intake.prose import shortened
from pandas_imbx._intake.step3_classes import Classes, factorize_groups, factorize_labels
from pandas_imbx._intake.step4_columns import Columns
from pandas_imbx._intake.step5_predictions import predicted_classes
from pandas_imbx._intake.table import Table
from pandas_imbx._intake.times import read_times
from pandas_imbx._typing import Array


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
        index, n_untimed = self.index.append(later.index), self.n_untimed + later.n_untimed
        return replace(self, **arrays, index=index, n_untimed=n_untimed)

    def take(self, rows: Array) -> "Drawn":
        arrays = {name: array[rows] for name, array in self._arrays().items()}
        return replace(self, **arrays, index=self.index[rows])

    def at(self, positions: Array) -> "Drawn":
        return self.take(np.searchsorted(self.positions, positions))


def quotas(counts: Array, most: int) -> Array:
    """Rows to take from each class: equal numbers, or all of a class that has fewer."""
    taken = np.zeros_like(counts)
    for done, c in enumerate(np.argsort(counts, kind="stable")):
        taken[c] = min(counts[c], (most - taken.sum()) // (len(counts) - done))
    return taken


def plan(table: Table, max_rows: int, rng: np.random.Generator) -> Plan:
    classes = table.classes
    sizes = np.array([[part[label] for label in classes.labels] for part in table.survey.counts])
    ranks = []
    for size, quota in zip(classes.counts, quotas(classes.counts, max_rows), strict=True):
        if table.vectors.counts is None:
            ranks.append(np.sort(rng.choice(size, quota, replace=False, shuffle=False)))
        else:  # Even steps give each row its exact share of the cases, to within one.
            steps = (np.arange(quota) + rng.random()) * (size / quota)
            ranks.append(np.minimum(steps.astype(np.int64), size - 1))
    return Plan(ranks, sizes.cumsum(axis=0) - sizes, table.first_rows)


def draw(part: Part, classes: Classes, columns: Columns, chosen: Plan) -> Drawn:
    y = part.y(classes)
    members = np.split(
        np.argsort(y, kind="stable"), np.bincount(y, minlength=len(classes)).cumsum()
    )
    picks = []
    starts, sizes = chosen.starts[part.number], part.class_sizes(classes)
    for rows, ranks, start, size in zip(members, chosen.ranks, starts, sizes, strict=False):
        own = ranks[(ranks >= start) & (ranks < start + size)] - start
        if part.counts is not None:
            own = np.searchsorted(part.counts[rows].cumsum(), own, side="right")
        picks.append(rows[own])
    rows = np.sort(np.concatenate(picks))
    return read_rows(part, rows, classes, columns, chosen.first_rows[part.number])


def read_again(
    part: Part, classes: Classes, columns: Columns, positions: Array, first_rows: Array
) -> Drawn:
    """The rows that an earlier pass drew, however the frame is partitioned now."""
    first_row = first_rows[part.number]
    is_drawn = np.isin(first_row + part.row_numbers(np.arange(part.n_rows)), positions)
    return read_rows(part, np.flatnonzero(is_drawn), classes, columns, first_row)


def read_rows(part: Part, rows: Array, classes: Classes, columns: Columns, first_row: int) -> Drawn:
    vectors, nothing = part.vectors, np.full(len(rows), None)
    nominal = np.empty((len(rows), len(columns.nominal)), object)
    for place, column in enumerate(columns.nominal):
        cells = part.nominal(column)
        nominal[:, place] = _decode(cells.codes[rows], cells.levels)
    text = np.empty((len(rows), len(columns.text)), object)
    for place, column in enumerate(columns.text):
        cells = part.nominal(column)
        text[:, place] = shortened(cells.levels)[cells.codes[rows]]
    by = np.empty((len(rows), len(vectors.by)), object)
    for place, key in enumerate(vectors.by):
        by[:, place] = _decode(*factorize_labels(part.labelled(key).take(rows), "by"))
    groups = nothing
    if vectors.groups is not None:
        groups = _decode(*factorize_groups(part.labelled(vectors.groups).take(rows)))
    times, time_labels, n_untimed = np.full(len(rows), np.nan), nothing, 0
    if vectors.time is not None:
        every_time = read_times(part.labelled(vectors.time))
        times, n_untimed = every_time[rows], int(np.isnan(every_time).sum())
        time_labels = part.labelled(vectors.time).take(rows).to_numpy(object)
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
        groups=groups,
        times=times,
        time_labels=time_labels,
        by=by,
        predicted=predicted_classes(part, classes)[0][rows],
        probabilities=probabilities,
        n_untimed=n_untimed,
    )


def _decode(codes: Array, levels: list[Any]) -> Array:
    return np.fromiter([*levels, None], object)[codes]
