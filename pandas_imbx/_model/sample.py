"""Turns drawn rows into the arrays that the kappa estimates work on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pandas_imbx._errors import DataError
from pandas_imbx._intake.dtypes import factorize_objects
from pandas_imbx._intake.step4_columns import Columns
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._model.copies import Repeats, find_repeats
from pandas_imbx._model.levels import Unsampled
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.splits import in_spells
from pandas_imbx._model.structure import Encoded
from pandas_imbx._typing import Array

# Rows close in time err together, so intervals are also taken over this many stretches of time.
# The scored half then has 20: few enough to be long, and enough for a variance.
_N_SPELLS = 40


@dataclass(frozen=True)
class Features:
    x: Array  # (rows, features); levels are codes, with -1 for missing
    names: list[Any]
    places: Array  # among the table's candidates
    is_nominal: Array
    is_date: Array


@dataclass(frozen=True)
class Sample:
    """``rows`` are what is learned from: the drawn rows, with one standing in for its copies."""

    features: Features
    rows: Rows
    drawn: Rows
    stand_in: Array  # for each drawn row, its place in rows
    repeats: Repeats  # among the drawn rows
    n_ungrouped: int
    unsampled: dict[int, Unsampled] = field(default_factory=dict)

    @cached_property
    def encoded(self) -> Encoded:
        return Encoded.of(self.features.x, self.features.is_nominal, self.unsampled)


@np.errstate(over="ignore", under="ignore")  # Tiny chances of a repeat are 0.
def build_sample(
    drawn: Drawn,
    class_sizes: Array,
    columns: Columns,
    *,
    train: Drawn | None = None,
    chances: Array | None = None,
    is_extra: Array | None = None,
) -> Sample:
    """``chances`` are those of being drawn, where they differ within a class."""
    frames = [drawn] if train is None else [train, drawn]

    def joined(name: str) -> Array:
        return np.concatenate([getattr(frame, name) for frame in frames])

    features = _varying_columns(joined("numeric"), joined("nominal"), columns)
    y, n_classes = joined("y").astype(np.intp), len(class_sizes)
    groups, each = factorize_objects(joined("groups"))[0], np.arange(len(y))
    has_times = not np.isnan(drawn.times).any()
    # With times, which rows count as copies may not depend on a later label.
    repeats = find_repeats(features.x, features.is_nominal, np.zeros_like(y) if has_times else y)
    rows = Rows(
        y=y,
        # The training frame is weighted to this frame's class shares too.
        weights=np.concatenate([_weights(frame.y, class_sizes, chances) for frame in frames]),
        # A model had the benefit of any copies between its two frames, and so do the learners.
        units=link_units(repeats.copies if train is None else each, groups),
        positions=joined("positions"),
        n_classes=n_classes,
        times=joined("times") if has_times else None,
        is_train=None if train is None else each < len(train.y),
        is_extra=is_extra,
    )
    if rows.times is not None:
        rows = in_spells(rows, _N_SPELLS)

    learned, stand_in = rows, each
    if train is None and not has_times:
        cells = repeats.copies * n_classes + y
        _, kept, stand_in = np.unique(cells, return_index=True, return_inverse=True)
        learned = replace(rows.take(kept), weights=np.bincount(stand_in, rows.weights))
        features = replace(features, x=features.x[kept])
    return Sample(
        features=features,
        rows=learned,
        drawn=rows,
        stand_in=stand_in,
        repeats=repeats,
        n_ungrouped=int((groups < 0).sum()),
    )


def _weights(y: Array, class_sizes: Array, chances: Array | None) -> Array:
    inverse = np.ones(len(y)) if chances is None else 1 / chances
    return np.asarray(inverse * class_sizes[y] / np.bincount(y, inverse)[y])


def _varying_columns(numeric: Array, nominal: Array, columns: Columns) -> Features:
    """All features as floats, levels as codes. A column that only has gaps still varies."""
    places = np.concatenate([columns.numeric, columns.nominal])
    is_nominal = np.arange(len(places)) >= len(columns.numeric)
    x = np.empty((len(numeric), len(places)), order="F")
    x[:, : len(columns.numeric)] = numeric
    x[~np.isfinite(x)] = np.nan
    for place, levels in enumerate(nominal.T, len(columns.numeric)):
        x[:, place] = factorize_objects(levels)[0]
    varies = (x != x[0]).any(axis=0) & ~np.isnan(x).all(axis=0)
    if not varies.any():
        raise DataError(
            "There is no usable feature: every other column is constant, empty, skipped or "
            "excluded. feature_tests gives the reason for each."
        )
    places = places[varies]
    names = columns.names[places].tolist()
    return Features(x[:, varies], names, places, is_nominal[varies], np.isin(places, columns.dates))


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
