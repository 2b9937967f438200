"""Turns drawn rows into the arrays that the kappa estimates work on."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError
from pandas_imbx._intake.dtypes import factorize_objects
from pandas_imbx._intake.step4_columns import Columns
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._intake.table import Table
from pandas_imbx._model.copies import Repeats, find_repeats, of_counted_cases
from pandas_imbx._model.features import Features
from pandas_imbx._model.levels import ClassCounts
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.splits import Split, in_time_blocks
from pandas_imbx._model.words import with_text
from pandas_imbx._typing import Array

# Rows close in time err together, so intervals are also taken over this many stretches of time.
# The scored half then has 20: few enough to be long, and enough for a variance.
_N_TIME_BLOCKS = 40


@dataclass(frozen=True)
class Schema:
    """What each of the sample's features is in the frame."""

    names: list[Any]
    places: Array  # among the table's candidates
    dates: dict[int, Array]  # for each feature that holds dates, the drawn rows' order in time
    levels: dict[int, list[Any]]  # of each nominal feature, in the order of their codes

    def is_date(self) -> Array:
        return np.isin(np.arange(len(self.names)), list(self.dates))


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
    """``rows`` are what is learned from: the drawn rows, with one standing in for its copies."""

    features: Features
    schema: Schema
    rows: Rows
    drawn: Rows
    stand_in: Array  # for each drawn row, its place in rows
    repeats: Repeats  # among the drawn rows
    n_ungrouped: int
    unsampled: dict[int, Unsampled] = field(default_factory=dict)

    def counts_for(self, split: Split) -> dict[int, ClassCounts]:
        """Of the rows outside the sample that this split may learn from."""
        return {feature: rows.until(split.until) for feature, rows in self.unsampled.items()}

    def places_drawn_for(self, chosen: Array) -> Array:
        """Those of the drawn rows that these rows stand in for, in the frame's order."""
        return np.flatnonzero(np.isin(self.stand_in, chosen))

    def drawn_for(self, chosen: Array) -> Rows:
        return self.drawn.take(self.places_drawn_for(chosen))


@np.errstate(over="ignore", under="ignore")  # Tiny chances of a repeat are 0.
def build_sample(
    drawn: Drawn,
    table: Table,
    *,
    train: Drawn | None = None,
    chances: Array | None = None,
    is_extra: Array | None = None,
) -> Sample:
    """``chances`` are those of being drawn, where they differ within a class."""
    classes, columns = table.classes, table.columns
    frames = [drawn] if train is None else [train, drawn]

    def joined(name: str) -> Array:
        return np.concatenate([getattr(frame, name) for frame in frames])

    numeric = joined("numeric")
    nominal = joined("nominal")
    text = joined("text")
    features, schema = _varying_columns(numeric, nominal, text, columns)
    y, n_classes = joined("y").astype(np.intp), len(classes)
    groups, each = factorize_objects(joined("groups"))[0], np.arange(len(y))
    has_times = not np.isnan(drawn.times).any()
    # With times, which rows count as copies may not depend on a later label.
    repeats = find_repeats(features, np.zeros_like(y) if has_times else y)
    if table.vectors.counts is not None:
        repeats = of_counted_cases(repeats, y)
    # The training frame is weighted to this frame's class shares too.
    weights = np.concatenate([_scaled(f.weights, f.y, classes.totals, chances) for f in frames])
    cases = np.concatenate([_scaled(1.0, f.y, classes.counts, chances) for f in frames])
    rows = Rows(
        y=y,
        weights=weights,
        # A model had the benefit of any copies between its two frames, and so do the learners.
        units=link_units(repeats.copies if train is None else each, groups),
        positions=joined("positions"),
        n_classes=n_classes,
        times=joined("times") if has_times else None,
        is_train=None if train is None else each < len(train.y),
        is_extra=is_extra,
        sample_weight=weights / cases if classes.weighings else None,
    )
    if rows.times is not None:
        rows = in_time_blocks(rows, _N_TIME_BLOCKS)

    learned, stand_in = rows, each
    if train is None and not has_times:
        cells = repeats.copies * n_classes + y
        _, kept, stand_in = np.unique(cells, return_index=True, return_inverse=True)
        learned = replace(rows.take(kept), weights=np.bincount(stand_in, rows.weights))
        if classes.weighings:
            learned = replace(learned, sample_weight=learned.weights / np.bincount(stand_in, cases))
        features = features.take(kept)
    return Sample(
        features=features,
        schema=schema,
        rows=learned,
        drawn=rows,
        stand_in=stand_in,
        repeats=repeats,
        n_ungrouped=int((groups < 0).sum()),
    )


def _scaled(own: Array | float, y: Array, class_sizes: Array, chances: Array | None) -> Array:
    """Each row's own weight over its chance of being drawn, adding up to its class's size."""
    inverse = own / (np.ones(len(y)) if chances is None else chances)
    return np.asarray(inverse * class_sizes[y] / np.bincount(y, inverse)[y])


def _varying_columns(
    numeric: Array, nominal: Array, text: Array, columns: Columns
) -> tuple[Features, Schema]:
    """All features as floats, levels as codes. One value beside missing ones still varies."""
    is_level = ~np.isin(columns.nominal, columns.text)
    places = np.concatenate([columns.numeric, columns.nominal[is_level], columns.text])
    is_nominal = np.isin(places, columns.nominal[is_level])
    x = np.empty((len(numeric), len(places)), order="F")
    x[:, : len(columns.numeric)] = numeric
    x[~np.isfinite(x)] = np.nan
    levels = {}
    for j, cells in enumerate([*nominal.T[is_level], *text.T], len(columns.numeric)):
        x[:, j], levels[j] = factorize_objects(cells)
    varies = (x != x[0]).any(axis=0) & ~np.isnan(x).all(axis=0)
    if not varies.any():
        raise DataError(
            "There is no usable feature: every other column is constant, empty, skipped or "
            "excluded. feature_tests gives the reason for each."
        )
    kept, dates = np.flatnonzero(varies), columns.dates_among(numeric)
    schema = Schema(
        names=columns.names[places[kept]].tolist(),
        places=places[kept],
        dates={j: dates[p] for j, p in enumerate(places[kept].tolist()) if p in dates},
        levels={
            feature: levels[j].tolist() for feature, j in enumerate(kept.tolist()) if is_nominal[j]
        },
    )
    by_place = dict(zip(columns.text.tolist(), text.T, strict=True))
    texts = {j: by_place[p] for j, p in enumerate(schema.places.tolist()) if p in by_place}
    return with_text(x.T[kept].T, is_nominal[kept], texts), schema


def link_units(copies: Array, groups: Array) -> Array:
    """Units that join the rows with the same copy number or the same group (-1 is no group)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n, grouped = len(copies), groups >= 0
    edges = (copies[grouped].astype(np.int32), (n + groups[grouped]).astype(np.int32))
    n_nodes = n + groups.max() + 1
    graph = coo_array((np.ones(grouped.sum()), edges), shape=(n_nodes, n_nodes))
    components = connected_components(graph, directed=False)[1]
    return np.unique(components[copies], return_inverse=True)[1]
