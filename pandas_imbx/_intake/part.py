"""One in-memory frame or partition, read as arrays."""

import threading
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from pandas_imbx._intake import dtypes
from pandas_imbx._intake.count_tables import MOST_COLUMNS, MOST_ROWS, SmallFrame
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.step1_roles import Vectors
from pandas_imbx._intake.step3_classes import Classes, factorize_target
from pandas_imbx._intake.text import Cells, read_cells
from pandas_imbx._intake.weights import read_weights
from pandas_imbx._parallel import Runner, in_sequence, on_threads
from pandas_imbx._typing import Array

RowChoice = slice | Array


class Part:
    """The labelled rows of a frame. Columns are addressed by their place among the candidates.

    Nothing is copied until it is asked for, and each text column is decoded once.
    """

    def __init__(
        self, frame: pd.DataFrame, positions: Array, vectors: Vectors, number: int | None = None
    ) -> None:
        self._frame, self._positions, self.vectors = frame, positions, vectors
        self.is_partition = number is not None
        self.number = number or 0
        # Dask already runs one partition on each core.
        self.run: Runner = in_sequence if self.is_partition else on_threads
        codes, self.labels = factorize_target(vectors.target)
        self._kept = None if codes.min(initial=0) >= 0 else np.flatnonzero(codes >= 0)
        self.n_all_rows = len(codes)
        self.n_unlabelled = 0 if self._kept is None else len(codes) - len(self._kept)
        self.weights, self.counts = self._weighed("weights"), self._weighed("counts")
        self.label_codes = codes if self._kept is None else codes[self._kept]
        self.n_rows = len(self.label_codes)
        self._cells: dict[int, Cells | None] = {}
        self._turn = threading.Lock()
        self._converted: dict[int, Array] = {}
        sizes = np.bincount(self.label_codes, self.counts, len(self.labels))
        self.label_sizes = sizes.astype(np.int64)
        held = frame.dtypes.to_numpy()
        self.families = dtypes.families(held)[positions]
        self._is_unusual = dtypes.for_each(dtypes.is_unusual, held).astype(bool)[positions]

    def _weighed(self, option: str) -> Array | None:
        """The weights or the counts. From here on, the rows with 0 are left out."""
        if getattr(self.vectors, option) is None:
            return None
        values = read_weights(self.labelled(getattr(self.vectors, option)), option)
        if values.all():
            return values
        self._kept = self.row_numbers(np.flatnonzero(values))
        return np.asarray(values[values > 0])

    def if_small(self) -> SmallFrame | None:
        if self.n_rows > MOST_ROWS or self._frame.shape[1] > MOST_COLUMNS:
            return None
        frame = self._frame if self._kept is None else self._frame.take(self._kept)
        return SmallFrame(frame, [self.labels[code] for code in self.label_codes])

    def class_sizes(self, classes: Classes) -> Array:
        sizes = np.zeros(len(classes), np.int64)
        np.add.at(sizes, classes.codes(self.labels), self.label_sizes)
        return sizes

    def y(self, classes: Classes) -> Array:
        return classes.codes(self.labels)[self.label_codes]

    def labelled(self, series: pd.Series) -> pd.Series:
        return series if self._kept is None else series.take(self._kept)

    def row_numbers(self, rows: Array) -> Array:
        """Where these labelled rows stand among all the rows of the part."""
        return rows if self._kept is None else np.asarray(self._kept[rows])

    def as_it_is(self, row_numbers: Array, columns: Array) -> pd.DataFrame:
        return self._frame.take(row_numbers).take(self._positions[columns], axis=1)

    def series(self, column: int) -> pd.Series:
        return self.labelled(dtypes.usual(self._frame.iloc[:, self._positions[column]]))

    def cells(self, column: int) -> Cells | None:
        if column not in self._cells:
            self._cells[column] = read_cells(self.series(column))
        return self._cells[column]

    def nominal(self, column: int) -> Cells:
        """The cells of a column already known to be readable."""
        cells = self.cells(column)
        assert cells is not None
        return cells

    def reader(self, columns: Array, origins: dict[int, int]) -> Callable[[RowChoice], Array]:
        """A function that gives some rows of these numeric columns as a 2-D array.

        Neighbouring plain columns are sliced together, which costs no copy in a consolidated
        frame; selecting them by a list would copy every row.
        """
        positions = self._positions[columns]
        plain = (self.families[columns] <= Family.INTEGER) & ~self._is_unusual[columns]
        if origins:
            plain &= np.array([column not in origins for column in columns.tolist()], dtype=bool)
        joined = plain[1:] & plain[:-1] & (np.diff(positions) == 1)
        edges = [0, *(np.flatnonzero(~joined) + 1), len(columns)] if len(columns) else []
        pieces: list[Callable[[RowChoice], Array] | Array] = [
            dtypes.block_reader(
                self._frame.iloc[:, positions[start] : positions[stop - 1] + 1], self._turn
            )
            if plain[start]
            else self._convert(int(columns[start]), origins)
            for start, stop in pairwise(edges)
        ]

        def read(rows: RowChoice) -> Array:
            in_frame = rows if self._kept is None else self._kept[rows]
            blocks = [
                piece(in_frame).T if callable(piece) else piece[None, rows] for piece in pieces
            ]
            if len(blocks) == 1:
                return blocks[0].T
            empty = np.empty((0, len(self.label_codes[rows])))
            return np.concatenate([empty, *blocks], dtype=float).T

        return read

    def _convert(self, column: int, origins: dict[int, int]) -> Array:
        if column not in self._converted:
            family = self.families[column]
            if family == Family.TEXT:
                values = self.nominal(column).numbers()
            elif family == Family.ORDERED:
                codes = self.series(column).cat.codes.to_numpy()
                values = np.where(codes < 0, np.nan, codes).astype(np.float32)
            elif family == Family.FLOAT:  # It has an origin if NaNs turned its integers to floats.
                values = self.series(column).to_numpy(float, na_value=np.nan)
                values = values - origins.get(column, 0)
            else:
                values = dtypes.from_origin(self.series(column), origins.get(column, 0))
            self._converted[column] = values
        return self._converted[column]
