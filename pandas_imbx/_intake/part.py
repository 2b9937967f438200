"""One in-memory frame or partition, read as arrays, and how the results of several merge."""

import threading
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from pandas_imbx._cache import Cache, cached
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.cells import (
    Cells,
    composed,
    distinct_cells,
    is_written,
    read_cells,
    without_spaces,
)
from pandas_imbx._intake.classes import Classes, factorize_labels, factorize_target, read_weights
from pandas_imbx._intake.column import Column, LevelColumn, NumberColumn
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.forms import Form
from pandas_imbx._intake.label_checks import MAX_COLUMNS_OF_COUNTS, MAX_ROWS_OF_COUNTS, SmallFrame
from pandas_imbx._intake.roles import Vectors
from pandas_imbx._numerics import WORKING_CELLS, Array
from pandas_imbx._parallel import Runner, in_sequence, on_threads

RowChoice = slice | Array
TIME = -1  # stands for the call's time= among the positions of columns

_MAX_SLICES = 16  # Each costs pandas as much as copying some ten thousand cells.


class Part:
    """The labelled rows of a frame. Columns are addressed by their position among the candidates.

    Nothing is copied until it is asked for, and each text column is decoded once.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        positions: Array,
        vectors: Vectors,
        number: int | None = None,
        has_every_column: bool = True,
        set_aside: Array | None = None,
    ) -> None:
        self.frame, self._positions, self.vectors = frame, positions, vectors
        self._forms: dict[int, Form] = {}
        self._restored: dict[int, Column] = {}
        self._respelt: dict[int, dict[Any, Any]] = {}
        self._has_every_column, self._set_aside = has_every_column, set_aside
        self.is_partition = number is not None
        self.number = number or 0
        # Dask already runs one partition on each core.
        self.run: Runner = in_sequence if self.is_partition else on_threads
        codes, self.labels = factorize_target(vectors.target)
        self.n_empty = self.n_set_aside = 0
        if (
            has_every_column
            and frame.shape[1] > 1
            and (codes.min(initial=0) < 0 or not vectors.has_target)
        ):
            empty = empty_rows(frame, np.flatnonzero((codes < 0) | (not vectors.has_target)))
            codes[empty], self.n_empty = -1, len(empty)
        if set_aside is not None and len(set_aside):
            codes[set_aside], self.n_set_aside = -1, len(set_aside)
            codes, self.labels = _without_unused(codes, self.labels)
        self._kept = None if codes.min(initial=0) >= 0 else np.flatnonzero(codes >= 0)
        self.n_all_rows = len(codes)
        self.n_unlabelled = (
            0
            if self._kept is None
            else len(codes) - len(self._kept) - self.n_empty - self.n_set_aside
        )
        self.weights, self.counts = self._weighed("weights"), self._weighed("counts")
        self.label_codes = codes if self._kept is None else codes[self._kept]
        self.n_rows = len(self.label_codes)
        self.cache = Cache()
        self._lock = threading.Lock()
        sizes = np.bincount(self.label_codes, self.counts, len(self.labels))
        self.label_sizes = sizes.astype(np.int64)
        held = frame.dtypes.to_numpy()
        self.families = dtypes.families(held)[positions]
        self._is_unusual = dtypes.for_each(dtypes.is_unusual, held).astype(bool)[positions]

    def read_as(
        self,
        forms: dict[int, Form],
        restored: dict[int, Column] | None = None,
        respelt: dict[int, dict[Any, Any]] | None = None,
    ) -> "Part":
        """The same rows, with the columns of these ``forms`` as a clean frame would hold them.

        The ``restored`` columns are an earlier frame's, and read the cells at their positions.
        ``respelt`` has, by position, the level that some cells stand for.
        """
        if not (forms or restored or respelt):
            return self
        part = copy(self)
        part._forms, part._restored, part._respelt = forms, restored or {}, respelt or {}
        part.families, part._is_unusual = self.families.copy(), self._is_unusual.copy()
        for column, form in forms.items():
            if column == TIME:
                part.vectors = replace(self.vectors, time=self._in_form(TIME, form))
            else:
                part.families[column] = dtypes.family(pd.api.types.pandas_dtype(form.dtype))
                part._is_unusual[column] = True
        for column, known in part._restored.items():
            is_number = isinstance(known, NumberColumn)
            part.families[column] = Family.FLOAT if is_number else Family.CATEGORY
            part._is_unusual[column] = True
        return part

    def without(self, rows: Array) -> "Part":
        """The same part, in which the rows at these positions are no data."""
        return self._with(self.vectors, rows)

    def without_target(self) -> "Part":
        """The same part, with the rows that have no label too."""
        return self._with(self.vectors.without_target(), self._set_aside)

    def _with(self, vectors: Vectors, set_aside: Array | None) -> "Part":
        number = self.number if self.is_partition else None
        return Part(self.frame, self._positions, vectors, number, self._has_every_column, set_aside)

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
        if self.n_rows > MAX_ROWS_OF_COUNTS or self.frame.shape[1] > MAX_COLUMNS_OF_COUNTS:
            return None
        frame = self.frame if self._kept is None else self.frame.take(self._kept)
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

    @cached
    def segments(self) -> dict[tuple[Any, ...], RowChoice]:
        """The rows of each value of ``by``; without ``by``, all of them under the key ``()``."""
        if not self.vectors.by:
            return {(): slice(None)}
        keys = [_factorize_keys(self.labelled(key)) for key in self.vectors.by]
        codes = pd.DataFrame({position: key[0] for position, key in enumerate(keys)})
        # The code -1 picks None. NaN would not equal itself between partitions.
        values = [[*labels, None] for _, labels in keys]
        return {
            tuple(v[key[0][rows[0]]] for v, key in zip(values, keys, strict=True)): np.asarray(rows)
            for rows in codes.groupby(list(codes.columns)).indices.values()
        }

    def as_it_is(self, row_numbers: Array, columns: Array) -> pd.DataFrame:
        return self.frame.take(row_numbers).take(self._positions[columns], axis=1)

    def series(self, column: int) -> pd.Series:
        if column in self._forms:
            return self._in_form(column, self._forms[column])
        return self._if_restored(column, self._as_held(column))

    def unfiltered(self, column: int) -> pd.Series:
        """With the rows that have no label too."""
        held = dtypes.usual(self.frame.iloc[:, self._positions[column]])
        if column in self._forms:
            return self._forms[column].read(held)
        return self._if_restored(column, held)

    def _if_restored(self, column: int, held: pd.Series) -> pd.Series:
        known = self._restored.get(column)
        return pd.Series(known.read(held), held.index) if isinstance(known, NumberColumn) else held

    def _as_held(self, column: int) -> pd.Series:
        if column == TIME:
            assert self.vectors.time is not None
            return self.vectors.time
        return self.labelled(dtypes.usual(self.frame.iloc[:, self._positions[column]]))

    def text_among(self, columns: list[int]) -> list[int]:
        """Those that hold text or Python's numbers. An unordered category counts as time= only."""
        time = self.vectors.time
        is_text = np.append(self.families == Family.TEXT, False)
        is_text[TIME] = time is not None and dtypes.family(time.dtype) >= Family.CATEGORY
        return [c for c in columns if is_text[c] and is_written(self._distinct(c))]

    @cached
    def _distinct(self, column: int) -> tuple[Array, pd.Series] | None:
        return distinct_cells(self._as_held(column))

    def distinct(self, column: int) -> tuple[Array, pd.Series]:
        """The codes and distinct cells of a column already known to be readable."""
        distinct = self._distinct(column)
        assert distinct is not None
        return distinct

    @cached
    def parsed(self, column: int, form: Form) -> pd.Series:
        """The distinct cells in this form."""
        return form.parse(self.distinct(column)[1])

    @cached
    def _in_form(self, column: int, form: Form) -> pd.Series:
        series = self._as_held(column)
        if dtypes.family(series.dtype) <= Family.TIME:
            return form.read(series)
        return form.spread(self.parsed(column, form.proposed()), self.distinct(column)[0], series)

    def cells(self, column: int) -> Cells | None:
        """A column as levels, or None if it holds lists or the like."""
        cells = self._cells(column, self._restored.get(column))
        return cells.respelt(self._respelt[column]) if cells and column in self._respelt else cells

    @cached
    def _cells(self, column: int, known: Column | None) -> Cells | None:
        return known.cells(self._as_held(column)) if known else read_cells(self._distinct(column))

    def nominal(self, column: int) -> Cells:
        """The cells of a column already known to be readable."""
        cells = self.cells(column)
        assert cells is not None
        return cells

    def reader(self, columns: Array, origins: dict[int, int]) -> Callable[[RowChoice], Array]:
        """A function that gives some rows of these numeric columns as a 2-D array.

        Neighbouring plain columns are sliced together, which costs no copy in a consolidated
        frame. Selecting them by a list copies every row, and is quicker only in a short frame.
        """
        positions = self._positions[columns]
        plain = (self.families[columns] <= Family.INTEGER) & ~self._is_unusual[columns]
        if origins:
            plain &= np.array([column not in origins for column in columns.tolist()], dtype=bool)
        is_short = self.n_all_rows * len(columns) <= WORKING_CELLS
        are_neighbours = np.diff(positions) == 1
        is_scattered = is_short and np.count_nonzero(~are_neighbours) > _MAX_SLICES
        joined = plain[1:] & plain[:-1] & (are_neighbours | is_scattered)
        edges = [0, *(np.flatnonzero(~joined) + 1), len(columns)] if len(columns) else []
        pieces: list[Callable[[RowChoice], Array] | Array] = []
        for start, stop in pairwise(edges):
            if plain[start] and is_scattered:
                pieces.append(partial(self._read_scattered, positions[start:stop]))
            elif plain[start]:
                block = self.frame.iloc[:, positions[start] : positions[stop - 1] + 1]
                pieces.append(dtypes.block_reader(block, self._lock))
            elif known := self._restored.get(int(columns[start])):
                pieces.append(self._as_known_numbers(int(columns[start]), known))
            else:
                column = int(columns[start])
                pieces.append(
                    self._as_numbers(column, origins.get(column, 0), self._forms.get(column))
                )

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

    def _read_scattered(self, positions: Array, rows: RowChoice) -> Array:
        return dtypes.block_reader(self.frame.take(positions, axis=1), self._lock)(rows)

    @cached
    def _as_known_numbers(self, column: int, known: Column) -> Array:
        if isinstance(known, LevelColumn):
            return known.ranks(known.read(self._as_held(column)))
        assert isinstance(known, NumberColumn)
        return known.read(self._as_held(column))

    @cached
    def _as_numbers(self, column: int, origin: int, _: Form | None) -> Array:
        """The form is given so that it is part of the key in the cache."""
        family = self.families[column]
        if family == Family.TEXT:
            return self.nominal(column).numbers() - origin
        if family == Family.ORDERED:
            codes = self.series(column).cat.codes.to_numpy()
            return np.where(codes < 0, np.nan, codes).astype(np.float32)
        return dtypes.from_origin(self.series(column), origin)


def _without_unused(codes: Array, labels: list[Any]) -> tuple[Array, list[Any]]:
    used = np.unique(codes[codes >= 0])
    return np.where(codes < 0, -1, np.searchsorted(used, codes)), [labels[code] for code in used]


def _factorize_keys(by: pd.Series) -> tuple[Array, list[Any]]:
    """Text is read as a feature's is, so "east" and "east " are one segment."""
    codes, keys = factorize_labels(by, "by")
    plain = np.fromiter((composed(without_spaces(key)) for key in keys), object, len(keys))
    merged, distinct = dtypes.factorize_objects(plain)
    return np.append(merged, -1)[codes], distinct.tolist()


def empty_rows(frame: pd.DataFrame, rows: Array) -> Array:
    """Those of these rows in which every cell is missing or blank."""
    for position in np.argsort(dtypes.families(frame.dtypes.to_numpy()), kind="stable"):
        cells = dtypes.usual(frame.iloc[:, position]).take(rows)
        is_blank = cells.isna().to_numpy()
        if dtypes.family(cells.dtype) == Family.TEXT:
            is_blank = is_blank | np.array(
                [isinstance(c, str) and not c.strip() for c in cells], bool
            )
        rows = rows[is_blank]
        if len(rows) == 0:
            break
    return rows


class Mergeable(Protocol):
    def merge(self, later: Self, /) -> Self: ...


M = TypeVar("M", bound=Mergeable)
T = TypeVar("T")


def merge_by_key(first: dict[Any, M], later: dict[Any, M]) -> dict[Any, M]:
    merged = first.copy()
    for key, value in later.items():
        merged[key] = first[key].merge(value) if key in first else value
    return merged


@dataclass(frozen=True)
class Keyed(Generic[M]):
    """Several results, which merge key by key."""

    by_key: dict[Any, M]

    def merge(self, later: "Keyed[M]") -> "Keyed[M]":
        return Keyed(merge_by_key(self.by_key, later.by_key))


@dataclass(frozen=True)
class Listed(Generic[T]):
    """What each partition gave, in order."""

    items: list[T]

    def merge(self, later: "Listed[T]") -> "Listed[T]":
        return Listed(self.items + later.items)
