"""Counts the classes of each level on the rows outside the sample.

A column of very many levels is learned from counts, and a sample has too few rows for each. Rows
outside it are never scored, so every split may count them, except those that are later than its
test rows or share a group with the sample.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pandas_imbx._intake.merging import Keyed
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.step3_classes import Classes, factorize_labels
from pandas_imbx._intake.step4_columns import MOST_TABLE_CELLS, Columns
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._intake.text import Cells
from pandas_imbx._intake.times import read_times
from pandas_imbx._model.levels import Unsampled
from pandas_imbx._model.sample import Sample
from pandas_imbx._model.splits import time_cuts
from pandas_imbx._typing import Array
from pandas_imbx._univariate.summary import LevelCounts, count_levels

_FEW_ROWS = 100  # for each level, on average; with more, the sample's own counts will do
_MOST_COUNTED = 16  # columns
_N_PERIODS = 10  # They end where the forward steps do.
_MOST_COPIES = 0.002  # With more in the sample, a scored row may well have a copy outside it.


@dataclass(frozen=True)
class Counting:
    """What the pass is to count."""

    places: list[int]  # among the candidates
    sampled: Array  # positions
    groups: set[object]  # that the sample has
    cuts: Array  # the times at which periods end


def plan_counting(sample: Sample, drawn: Drawn, sampled: Array) -> Counting | None:
    """``drawn`` is of the frame that trains, and ``sampled`` the positions that will stay drawn."""
    features, rows = sample.features, sample.drawn
    if (sample.repeats.copies != np.arange(len(rows))).mean() > _MOST_COPIES:
        return None
    n_levels = {}
    for j, column in enumerate(features.x.T):
        if features.is_date[j] or (column[:_FEW_ROWS] % 1 > 0).any():
            continue
        sizes = np.bincount(pd.factorize(column)[0] + 1)[1:]
        # Chao (1984) estimates the levels that were not drawn from those drawn once and twice.
        once, twice = (sizes == 1).sum(), (sizes == 2).sum()
        fits = (len(sizes) + once**2 / (2 * twice + 1)) * rows.n_classes <= MOST_TABLE_CELLS
        if len(sizes) * _FEW_ROWS > len(column) and (fits or features.is_nominal[j]):
            n_levels[int(features.places[j])] = len(sizes)
    if not n_levels:
        return None
    cuts = np.empty(0)
    if rows.times is not None and rows.is_train is None:
        cuts = time_cuts(rows.times, rows.weights, np.arange(1, _N_PERIODS) / _N_PERIODS)
    places = sorted(n_levels, key=lambda place: -n_levels[place])[:_MOST_COUNTED]
    return Counting(places, sampled, set(drawn.groups) - {None}, cuts)


def count_unsampled(
    part: Part, classes: Classes, columns: Columns, counting: Counting, first_rows: Array
) -> Keyed[LevelCounts]:
    """For each column, its levels against each class in each period."""
    positions = first_rows[part.number] + part.row_numbers(np.arange(part.n_rows))
    counts = ~np.isin(positions, counting.sampled)
    if part.vectors.groups is not None:
        codes, groups = factorize_labels(part.labelled(part.vectors.groups), "groups")
        counts &= np.array([group not in counting.groups for group in groups] + [True])[codes]
    rows, cells = np.flatnonzero(counts), part.y(classes).astype(np.intp)
    if len(counting.cuts):
        assert part.vectors.time is not None
        times = read_times(part.labelled(part.vectors.time))
        cells += len(classes) * np.searchsorted(counting.cuts, times, side="right")
    width = len(classes) * (len(counting.cuts) + 1)

    def levels_of(place: int) -> Cells:
        if place in columns.nominal:
            return part.nominal(place)
        values = part.reader(np.array([place]), columns.origins)(slice(None))[:, 0]
        codes, uniques = pd.factorize(values.astype(float))
        return Cells(codes, uniques.tolist())

    return Keyed({p: count_levels(levels_of(p), rows, cells[rows], width) for p in counting.places})


def by_feature(
    counted: Keyed[LevelCounts],
    counting: Counting,
    sample: Sample,
    frames: list[Drawn],
    columns: Columns,
) -> dict[int, Unsampled]:
    """Each sampled row's counts. ``frames`` hold the rows of ``sample.drawn``."""
    rows, k, unsampled = sample.drawn, sample.drawn.n_classes, {}
    cells = rows.y
    if rows.times is not None:
        cells = cells + k * np.searchsorted(counting.cuts, rows.times, side="right")
    for feature, place in enumerate(sample.features.places.tolist()):
        if place not in counted.by_key:
            continue
        table = counted.by_key[place]
        if sample.features.is_nominal[feature]:
            pieces = [f.nominal[:, np.searchsorted(columns.nominal, place)] for f in frames]
        else:
            pieces = [f.numeric[:, np.searchsorted(columns.numeric, place)] for f in frames]
        values = np.concatenate(pieces).astype(object)
        level = pd.Index(table.levels, dtype=object).get_indexer(pd.Index(values, dtype=object))
        level[pd.isna(values)] = len(table.levels)
        counts = np.vstack([table.counts, table.missing, np.zeros_like(table.missing)])
        if rows.is_extra is not None:  # These were drawn in the very pass that counted them.
            np.subtract.at(counts, (level[rows.is_extra], cells[rows.is_extra]), 1)
        of_rows = np.empty((len(sample.rows), counts.shape[1]), np.float32)
        of_rows[sample.stand_in] = counts[level]
        ends = np.append(counting.cuts, np.inf) if len(counting.cuts) else None
        unsampled[feature] = Unsampled(of_rows.reshape(len(of_rows), -1, k), ends)
    return unsampled
