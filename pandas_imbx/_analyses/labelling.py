"""Puts the labels of classes and segments on arrays."""

from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._intake.step3_classes import Classes, in_order
from pandas_imbx._labels import label_index
from pandas_imbx._typing import Array


def labelled_matrix(matrix: Array, classes: Classes) -> pd.DataFrame:
    return pd.DataFrame(matrix, classes.index("true"), classes.index("predicted"))


def by_pair(classes: Classes, **matrices: Array) -> pd.DataFrame:
    """A row for each pair of classes, and a column for the upper triangle of each matrix."""
    first, second = np.triu_indices(len(classes), 1)
    labels = classes.index("class")
    index = pd.MultiIndex.from_arrays([labels[first], labels[second]], names=["class_1", "class_2"])
    return pd.DataFrame({name: matrix[first, second] for name, matrix in matrices.items()}, index)


def sorted_keys(keys: list[tuple[Any, ...]], by: list[pd.Series]) -> list[tuple[Any, ...]]:
    """The keys in groupby's order: by categories where there are any, missing values last."""
    ranks = []
    for values, series in zip(zip(*keys, strict=True), by, strict=True):
        declared = getattr(series.dtype, "categories", [])
        order = dict.fromkeys([*declared, *in_order(set(values) - {None}), None])
        ranks.append({value: rank for rank, value in enumerate(order)})
    return sorted(keys, key=lambda key: [rank[v] for rank, v in zip(ranks, key, strict=True)])


def segment_index(keys: list[tuple[Any, ...]], by: list[pd.Series]) -> pd.Index:
    levels = [label_index([key[j] for key in keys], series.name) for j, series in enumerate(by)]
    index = pd.MultiIndex.from_arrays(levels)
    return index if index.nlevels > 1 else index.get_level_values(0)
