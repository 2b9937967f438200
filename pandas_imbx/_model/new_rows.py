"""Turns new rows into the features that a model was fitted on.

Each feature keeps the ``Column`` that read it in training, and that reads the later cells too. So a
value means the same in any dtype or spelling, and a row's features do not depend on its batch.
"""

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
    """Reads a later frame's cells as the model's features, with one column for each feature."""

    columns: list[NumberColumn | LevelColumn | TextColumn]

    @classmethod
    def of(cls, sample: Sample) -> "FeatureReader":
        """The reader of a sample's features, with its levels in types that a file can hold."""
        columns = []
        for column in map(sample.column, range(len(sample.names))):
            assert isinstance(column, NumberColumn | LevelColumn | TextColumn)
            if isinstance(column, LevelColumn):
                column = replace(column, levels=[as_storable(level) for level in column.levels])
            columns.append(column)
        return cls(columns)

    @property
    def names(self) -> list[Any]:
        """The name of each feature's column, in the order of the features."""
        return [column.name for column in self.columns]

    def read(self, frame: pd.DataFrame, positions: list[int]) -> tuple[Features, Array]:
        """Reads the features from a frame, and counts the cells whose level was never learned.

        Parameters
        ----------
        frame : DataFrame
            The rows, as the user holds them.
        positions : list of int
            For each feature, the position of its column in the frame.

        Returns
        -------
        features : Features
            Its ``x`` is (rows, features): numbers, the codes of nominal levels, the ranks of
            ordered ones, or the length of a text. An infinite number counts as missing.
        n_new : (features,) array
            The cells of each feature that hold a new level.
        """
        x = np.zeros((len(frame), len(positions)), order="F")
        is_nominal = np.zeros(len(positions), bool)
        n_new = np.zeros(len(positions), int)
        terms = {}
        plain_cells = _plain_cells(frame, positions) if len(frame) == 1 else {}
        for feature, (column, position) in enumerate(zip(self.columns, positions, strict=True)):
            if isinstance(column, TextColumn):
                terms[feature] = column.read(dtypes.usual(frame.iloc[:, position]))
                continue
            cell = plain_cells.get(position)
            needs_parsing = isinstance(column, NumberColumn) and isinstance(cell, str)
            if position in plain_cells and not needs_parsing:
                x[0, feature] = column.read_cell(cell)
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
    """Those cells of a frame of one row that can be read without their column's dtype.

    They are keyed by their column's position, and a missing cell is None. This is the fast path of
    a service: pandas takes longer to hand over one column than it takes to read the whole row.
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
        elif type(cell) is float and abs(cell) < EXACT_IN_A_FLOAT:
            # A larger float may be an integer that pandas rounded to fit the row's one dtype.
            cells[position] = cell
    return cells
