"""Turns drawn rows into the arrays that the kappa estimates work on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError
from pandas_imbx._intake.step4_columns import Columns
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._model.copies import find_copies, is_notable
from pandas_imbx._model.encoding import Design, build_design
from pandas_imbx._model.rows import Rows
from pandas_imbx._typing import Array


@dataclass(frozen=True)
class Sample:
    x: Array  # (rows, features); levels are codes, with -1 for missing
    names: list[Any]
    design: Design
    rows: Rows
    n_drawn: int  # copies included
    n_copies: int
    has_many_copies: bool
    n_unlikely_repeats: int  # taken for ordinary rows
    n_ungrouped: int


@np.errstate(over="ignore", under="ignore")  # Extreme values are clipped, and tiny chances are 0.
def build_sample(drawn: Drawn, class_sizes: Array, columns: Columns) -> Sample:
    x, is_nominal, names = _varying_columns(drawn, columns)
    y, n_classes = drawn.y.astype(np.intp), len(class_sizes)
    groups = pd.factorize(drawn.groups)[0]
    copies, n_unlikely_repeats = find_copies(x, is_nominal, y)

    # One row stands for its copies within a class, and carries their weight.
    _, kept, times = np.unique(copies * n_classes + y, return_index=True, return_counts=True)
    class_weights = class_sizes / np.bincount(y, minlength=n_classes).clip(1)
    weights = times * class_weights[y[kept]]
    rows = Rows(y[kept], weights, _link(copies, groups)[kept], drawn.positions[kept], n_classes)
    x = x[kept]
    return Sample(
        x=x,
        names=names,
        design=build_design(x, is_nominal),
        rows=rows,
        n_drawn=len(y),
        n_copies=len(y) - len(np.unique(copies)),
        has_many_copies=is_notable(np.bincount(copies)[copies] > 1, y),
        n_unlikely_repeats=n_unlikely_repeats,
        n_ungrouped=int((groups < 0).sum()),
    )


def _varying_columns(drawn: Drawn, columns: Columns) -> tuple[Array, Array, list[Any]]:
    """All features as floats, levels as codes. A column that only has gaps still varies."""
    places = np.concatenate([columns.numeric, columns.nominal])
    is_nominal = np.arange(len(places)) >= len(columns.numeric)
    x = np.empty((len(drawn.y), len(places)), order="F")
    x[:, : len(columns.numeric)] = drawn.numeric
    x[~np.isfinite(x)] = np.nan
    for place, levels in enumerate(drawn.nominal.T, len(columns.numeric)):
        x[:, place] = pd.factorize(levels)[0]
    varies = (x != x[0]).any(axis=0) & ~np.isnan(x).all(axis=0)
    if not varies.any():
        raise DataError(
            "There is no usable feature: every other column is constant, empty, skipped or "
            "excluded. feature_tests gives the reason for each."
        )
    return x[:, varies], is_nominal[varies], columns.names[places[varies]].tolist()


def _link(copies: Array, groups: Array) -> Array:
    """Units that join the rows with the same copy number or the same group (-1 is no group)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n, grouped = len(copies), groups >= 0
    edges = (copies[grouped].astype(np.int32), (n + groups[grouped]).astype(np.int32))
    graph = coo_array((np.ones(grouped.sum()), edges), shape=(2 * n, 2 * n))
    components = connected_components(graph, directed=False)[1]
    return np.unique(components[copies], return_inverse=True)[1]
