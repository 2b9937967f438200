"""Turns new rows into the features that a model was fitted on, each through its own column."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._intake import dtypes
from pandas_imbx._intake.cells import without_spaces
from pandas_imbx._intake.column import EXACT_IN_A_FLOAT, LevelColumn, NumberColumn, TextColumn
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import Features, with_text
from pandas_imbx._sample.sample import Sample
from pandas_imbx._storage.writing import as_storable


@dataclass(frozen=True)
class FeatureReader:
    """The column behind each of a model's features."""

    columns: list[NumberColumn | LevelColumn | TextColumn]

    @classmethod
    def of(cls, sample: Sample) -> "FeatureReader":
        """With levels that a file can hold."""
        columns = []
        for column in map(sample.column, range(len(sample.names))):
            assert isinstance(column, NumberColumn | LevelColumn | TextColumn)
            if isinstance(column, LevelColumn):
                column = replace(column, levels=[as_storable(level) for level in column.levels])
            columns.append(column)
        return cls(columns)

    @property
    def names(self) -> list[Any]:
        return [column.name for column in self.columns]

    def read(self, frame: pd.DataFrame, positions: list[int]) -> tuple[Features, Array]:
        """The features at these positions of the frame, and (features,) counts of new levels."""
        x = np.zeros((len(frame), len(positions)), order="F")
        is_nominal = np.zeros(len(positions), bool)
        n_new = np.zeros(len(positions), int)
        terms = {}
        row = _plain_cells(frame, positions) if len(frame) == 1 else {}
        for feature, (column, position) in enumerate(zip(self.columns, positions, strict=True)):
            if isinstance(column, TextColumn):
                terms[feature] = column.read(dtypes.usual(frame.iloc[:, position]))
                continue
            needs_parsing = isinstance(column, NumberColumn) and isinstance(row.get(position), str)
            if position in row and not needs_parsing:
                x[0, feature] = column.read_cell(row[position])
            else:
                x[:, feature] = column.read(dtypes.usual(frame.iloc[:, position]))
            if isinstance(column, LevelColumn):
                is_nominal[feature] = not column.is_ordered
                n_new[feature] = np.count_nonzero(x[:, feature] == column.new)
                if column.is_ordered:
                    x[:, feature] = column.ranks(x[:, feature])
        x[np.isinf(x)] = np.nan
        return with_text(x, is_nominal, terms), n_new


def _plain_cells(frame: pd.DataFrame, positions: list[int]) -> dict[int, Any]:
    """By position, those cells of a lone row that need no look at their column's dtype.

    pandas takes longer to hand over one column than it takes to read the whole row.
    """
    row = list(frame.iloc[0].array)
    cells: dict[int, Any] = {}
    for position in positions:
        cell = row[position]
        if isinstance(cell, np.floating | np.integer | np.bool_):
            cell = cell.item()
        if cell is None or cell is pd.NA or (type(cell) is float and math.isnan(cell)):
            cells[position] = None
        elif type(cell) in (str, int, bool):
            cells[position] = without_spaces(cell)
        elif type(cell) is float and abs(cell) < EXACT_IN_A_FLOAT:  # It may have been an integer.
            cells[position] = cell
    return cells
