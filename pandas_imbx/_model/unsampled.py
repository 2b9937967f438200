"""Counts the classes of each level on the rows outside the sample.

A column of very many levels is learned from counts, and a sample has too few rows for each. Rows
outside it are never scored, so every split may count them, except those that are later than its
test rows or share a group with the sample.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pandas_imbx._intake.dtypes import factorize_objects
from pandas_imbx._intake.merging import Keyed
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.step3_classes import Classes, factorize_groups
from pandas_imbx._intake.step4_columns import MOST_TABLE_CELLS, Columns
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._intake.text import Cells
from pandas_imbx._intake.times import read_times
from pandas_imbx._model.levels import level_keys
from pandas_imbx._model.sample import Sample, Unsampled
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
    features, schema, rows = sample.features, sample.schema, sample.drawn
    if (sample.repeats.copies != np.arange(len(rows))).mean() > _MOST_COPIES:
        return None
    n_levels = {}
    for j, column in enumerate(features.x.T):
        if j in schema.dates or j in features.terms or (column[:_FEW_ROWS] % 1 > 0).any():
            continue
        sizes = np.bincount(pd.factorize(column)[0] + 1)[1:]
        # Chao (1984) estimates the levels that were not drawn from those drawn once and twice.
        once, twice = (sizes == 1).sum(), (sizes == 2).sum()
        fits = (len(sizes) + once**2 / (2 * twice + 1)) * rows.n_classes <= MOST_TABLE_CELLS
        if len(sizes) * _FEW_ROWS > len(column) and (fits or features.is_nominal[j]):
            n_levels[int(schema.places[j])] = len(sizes)
    if not n_levels:
        return None
    cuts = np.empty(0)
    if rows.times is not None:
        cuts = time_cuts(rows.times, rows.cases(), np.arange(1, _N_PERIODS) / _N_PERIODS)
    places = sorted(n_levels, key=lambda place: -n_levels[place])[:_MOST_COUNTED]
    return Counting(places, sampled, set(drawn.groups) - {None}, cuts)


def count_unsampled(
    part: Part, classes: Classes, columns: Columns, counting: Counting, first_rows: Array
) -> Keyed[LevelCounts]:
    """For each column, its levels against each class in each period."""
    positions = first_rows[part.number] + part.row_numbers(np.arange(part.n_rows))
    counts = ~np.isin(positions, counting.sampled)
    if part.vectors.groups is not None:
        codes, groups = factorize_groups(part.labelled(part.vectors.groups))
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


def with_counts(sample: Sample, counted: Keyed[LevelCounts], counting: Counting) -> Sample:
    """The sample with these counts. Its nominal features gain the levels that were not drawn."""
    rows, k = sample.drawn, sample.drawn.n_classes
    cells = rows.y
    if rows.times is not None:
        cells = cells + k * np.searchsorted(counting.cuts, rows.times, side="right")
    levels, unsampled = sample.schema.levels.copy(), {}
    for feature, place in enumerate(sample.schema.places.tolist()):
        if place not in counted.by_key:
            continue
        table = counted.by_key[place]
        if feature in levels:
            drawn = np.fromiter(levels[feature], object)
            codes, known = factorize_objects(np.concatenate([drawn, table.levels]))
            values, levels[feature] = np.append(codes[len(drawn) :], -1.0), known.tolist()
        else:
            values = np.append(table.levels.astype(float), np.nan)
            values[np.isinf(values)] = np.nan
        codes, keys = pd.factorize(level_keys(values[:, None]))
        counts = np.zeros((len(keys), len(table.missing)), np.int64)
        np.add.at(counts, codes, np.vstack([table.counts, table.missing]))
        if rows.is_extra is not None:  # These were drawn in the very pass that counted them.
            extra = level_keys(sample.features.x[sample.stand_in[rows.is_extra], feature, None])
            np.subtract.at(counts, (pd.Index(keys).get_indexer(extra), cells[rows.is_extra]), 1)
        ends = np.append(counting.cuts, np.inf)
        unsampled[feature] = Unsampled(pd.Index(keys), counts.reshape(len(keys), -1, k), ends)
    return replace(sample, schema=replace(sample.schema, levels=levels), unsampled=unsampled)
