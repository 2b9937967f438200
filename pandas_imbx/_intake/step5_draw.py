"""Draws the rows that the kappa estimates work on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pandas_imbx._intake.part import Part
from pandas_imbx._intake.step3_classes import Classes, factorize_labels
from pandas_imbx._intake.step4_columns import Columns
from pandas_imbx._intake.table import Table
from pandas_imbx._typing import Array


@dataclass(frozen=True)
class Plan:
    """Which rows to draw, by their rank within their class over the whole frame.

    Ranks do not depend on how the frame is partitioned, so Dask draws the rows that pandas does.
    """

    ranks: list[Array]  # for each class, sorted
    starts: Array  # (partitions, classes): the rank of a partition's first row of each class
    first_rows: Array  # the position of each partition's first row


@dataclass(frozen=True)
class Drawn:
    y: Array
    positions: Array  # in the frame
    numeric: Array  # (rows, numeric columns)
    nominal: Array  # (rows, nominal columns) of levels, None where missing
    groups: Array  # (rows,) of labels, None where missing or not given

    def merge(self, later: "Drawn") -> "Drawn":
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Drawn(*(np.concatenate(pair) for pair in pairs))


def quotas(counts: Array, most: int) -> Array:
    """Rows to take from each class: equal numbers, or all of a class that has fewer."""
    taken = np.zeros_like(counts)
    for done, c in enumerate(np.argsort(counts, kind="stable")):
        taken[c] = min(counts[c], (most - taken.sum()) // (len(counts) - done))
    return taken


def plan(table: Table, max_rows: int, rng: np.random.Generator) -> Plan:
    classes, lengths = table.classes, np.array(table.survey.lengths)
    sizes = np.array([[part[label] for label in classes.labels] for part in table.survey.counts])
    ranks = [
        np.sort(rng.choice(size, quota, replace=False, shuffle=False))
        for size, quota in zip(classes.counts, quotas(classes.counts, max_rows), strict=True)
    ]
    return Plan(ranks, sizes.cumsum(axis=0) - sizes, lengths.cumsum() - lengths)


def draw(part: Part, classes: Classes, columns: Columns, chosen: Plan) -> Drawn:
    y = part.y(classes)
    members = np.split(
        np.argsort(y, kind="stable"), np.bincount(y, minlength=len(classes)).cumsum()
    )
    picks = [
        rows[ranks[(ranks >= start) & (ranks < start + len(rows))] - start]
        for rows, ranks, start in zip(
            members, chosen.ranks, chosen.starts[part.number], strict=False
        )
    ]
    rows = np.sort(np.concatenate(picks))

    nominal = np.empty((len(rows), len(columns.nominal)), object)
    for place, column in enumerate(columns.nominal):
        cells = part.nominal(column)
        nominal[:, place] = _decode(cells.codes[rows], cells.levels)
    groups = np.full(len(rows), None)
    if part.vectors.groups is not None:
        groups = _decode(*factorize_labels(part.labelled(part.vectors.groups).take(rows), "groups"))
    numeric = part.reader(columns.numeric, columns.origins)(rows)
    positions = chosen.first_rows[part.number] + part.row_numbers(rows)
    return Drawn(y[rows], positions, numeric, nominal, groups)


def _decode(codes: Array, levels: list[Any]) -> Array:
    return np.fromiter([*levels, None], object)[codes]
