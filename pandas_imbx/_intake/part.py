"""Reads one partition of a frame as arrays, and merges the results of several partitions.

A *part* is one partition; a pandas frame has only one. Its *labelled rows* are those that count:
they have a label, are neither empty nor set aside, and have no weight or count of 0. A *candidate*
is a column that may serve as a feature, and a *form* is how text spells numbers or dates.
"""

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
from pandas_imbx._numerics import WORKING_ELEMENTS, Array
from pandas_imbx._parallel import Runner, in_sequence, on_threads

#: Some of a part's labelled rows, as a slice or as (chosen rows,) positions among them.
RowChoice = slice | Array
#: Stands for the call's ``time=`` wherever the position of a candidate is expected.
TIME = -1

#: The most gaps between columns at which a short frame is still read in slices. Each slice costs
#: pandas as much as copying some ten thousand cells. The number is a judgement.
_MAX_SLICES = 16


class Part:
    """One partition, which gives its labelled rows as arrays.

    Unless a method says otherwise, a column is addressed by its position among the candidates, and
    a row by its position among the labelled rows. Nothing is copied until it is asked for, and each
    text column is decoded once.

    Parameters
    ----------
    frame
        The partition, with all its rows.
    positions
        (candidates,): the position of each in ``frame``.
    vectors
        The target, and the other columns that have a role, on the rows of ``frame``.
    number
        Which partition of a Dask frame this is, from 0. None for a frame that is in one piece.
    has_every_column
        Whether no column was dropped from ``frame``. Only then can a row be known to be empty.
    set_aside
        The positions in ``frame`` of rows that are no data, such as a repeated header.

    Attributes
    ----------
    labels
        The distinct labels of this partition, as they are spelt. They are not yet classes.
    label_codes
        (labelled rows,): the position of each row's label in ``labels``.
    label_sizes
        (labels,): the rows that have each label, or the sum of their counts.
    weights, counts
        (labelled rows,), or None if the call gave none.
    families
        (candidates,): the ``Family`` of the dtype that each is read as.
    n_rows, n_all_rows
        The number of labelled rows, and of all the rows.
    n_unlabelled, n_empty, n_set_aside
        The number of rows that were left out for each reason.
    is_partition
        Whether there may be other parts, with whose results this one's must merge.
    run
        Runs a list of tasks, on threads unless this is one of Dask's partitions.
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
        # The code -1 leaves a row out. At first it marks the rows that have no label.
        can_tell_empty_rows = has_every_column and frame.shape[1] > 1
        if can_tell_empty_rows and (codes.min(initial=0) < 0 or not vectors.has_target):
            may_be_empty = (codes < 0) | (not vectors.has_target)
            empty = empty_rows(frame, np.flatnonzero(may_be_empty))
            codes[empty], self.n_empty = -1, len(empty)
        if set_aside is not None and len(set_aside):
            codes[set_aside], self.n_set_aside = -1, len(set_aside)
            codes, self.labels = _without_unused(codes, self.labels)
        # (labelled rows,): their positions in the frame, or None if that is every row.
        self._kept = None if codes.min(initial=0) >= 0 else np.flatnonzero(codes >= 0)
        self.n_all_rows = len(codes)
        self.n_unlabelled = 0
        if self._kept is not None:
            self.n_unlabelled = len(codes) - len(self._kept) - self.n_empty - self.n_set_aside
        self.weights, self.counts = self._weighed("weights"), self._weighed("counts")
        self.label_codes = codes if self._kept is None else codes[self._kept]
        self.n_rows = len(self.label_codes)
        self.cache = Cache()
        self._lock = threading.Lock()
        sizes = np.bincount(self.label_codes, self.counts, len(self.labels))
        self.label_sizes = sizes.astype(np.int64)
        held = frame.dtypes.to_numpy()
        self.families = dtypes.families(held)[positions]
        # (candidates,): whether each must be converted by itself, and so cannot join a slice.
        self._is_unusual = dtypes.for_each(dtypes.is_unusual, held).astype(bool)[positions]

    def read_as(
        self,
        forms: dict[int, Form],
        restored: dict[int, Column] | None = None,
        respelt: dict[int, dict[Any, Any]] | None = None,
    ) -> "Part":
        """A view of the same rows, whose columns give what their cells mean.

        Each argument is keyed by the position of a column.

        Parameters
        ----------
        forms
            These columns are read as a clean frame would hold them: text is parsed, and codes for a
            missing cell are blanked. ``TIME`` may be among them.
        restored
            Columns of an earlier frame, which read the cells at these positions.
        respelt
            From a cell to the level of which it is another spelling.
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
        """The same part, with the rows at these positions in its frame set aside as no data."""
        return self._with(self.vectors, rows)

    def without_target(self) -> "Part":
        """The same part as if the call had no target, so that unlabelled rows count too."""
        return self._with(self.vectors.without_target(), self._set_aside)

    def _with(self, vectors: Vectors, set_aside: Array | None) -> "Part":
        """A new part of the same frame, whose labelled rows are found afresh."""
        number = self.number if self.is_partition else None
        return Part(
            self.frame,
            self._positions,
            vectors,
            number=number,
            has_every_column=self._has_every_column,
            set_aside=set_aside,
        )

    def _weighed(self, option: str) -> Array | None:
        """Reads the "weights" or the "counts", and drops the rows with 0 from the labelled rows.

        Returns the (labelled rows,) values that remain, or None if the call gave none.
        """
        if getattr(self.vectors, option) is None:
            return None
        values = read_weights(self.labelled(getattr(self.vectors, option)), option)
        if values.all():
            return values
        self._kept = self.row_numbers(np.flatnonzero(values))
        return np.asarray(values[values > 0])

    def if_small(self) -> SmallFrame | None:
        """The labelled rows and their labels, if few enough to be a table of counts; else None."""
        if self.n_rows > MAX_ROWS_OF_COUNTS or self.frame.shape[1] > MAX_COLUMNS_OF_COUNTS:
            return None
        frame = self.frame if self._kept is None else self.frame.take(self._kept)
        return SmallFrame(frame, [self.labels[code] for code in self.label_codes])

    def class_sizes(self, classes: Classes) -> Array:
        """(classes,): this part's rows in each class, or the sum of their counts."""
        sizes = np.zeros(len(classes), np.int64)
        np.add.at(sizes, classes.codes(self.labels), self.label_sizes)
        return sizes

    def y(self, classes: Classes) -> Array:
        """(labelled rows,): the position of each row's class among ``classes``."""
        return classes.codes(self.labels)[self.label_codes]

    def labelled(self, series: pd.Series) -> pd.Series:
        """Keeps the labelled rows of a Series that has all the part's rows."""
        return series if self._kept is None else series.take(self._kept)

    def row_numbers(self, rows: Array) -> Array:
        """Converts positions among the labelled rows to positions among all the part's rows."""
        return rows if self._kept is None else np.asarray(self._kept[rows])

    @cached
    def segments(self) -> dict[tuple[Any, ...], RowChoice]:
        """The labelled rows of each segment, which is a tuple of one value of each ``by`` vector.

        A missing value is None. Without ``by``, all the rows are in the one segment ``()``.
        """
        if not self.vectors.by:
            return {(): slice(None)}
        factorized = [_factorize_by(self.labelled(vector)) for vector in self.vectors.by]
        codes = [vector_codes for vector_codes, _ in factorized]
        # The code -1 picks None. NaN would not equal itself between partitions.
        values = [[*distinct, None] for _, distinct in factorized]
        by_codes = pd.DataFrame(dict(enumerate(codes))).groupby(list(range(len(codes))))
        segments: dict[tuple[Any, ...], RowChoice] = {}
        for rows in by_codes.indices.values():
            of_first_row = tuple(v[c[rows[0]]] for v, c in zip(values, codes, strict=True))
            segments[of_first_row] = np.asarray(rows)
        return segments

    def as_it_is(self, row_numbers: Array, columns: Array) -> pd.DataFrame:
        """Some rows of some candidates, with their cells and dtypes as the user gave them.

        ``row_numbers`` are positions among all the part's rows.
        """
        return self.frame.take(row_numbers).take(self._positions[columns], axis=1)

    def series(self, column: int) -> pd.Series:
        """A column on the labelled rows, as numbers or dates if ``read_as`` said how to read it."""
        if column in self._forms:
            return self._in_form(column, self._forms[column])
        return self._if_restored(column, self._as_held(column))

    def unfiltered(self, column: int) -> pd.Series:
        """A column as ``series`` reads it, but on all the part's rows, labelled or not."""
        held = dtypes.usual(self.frame.iloc[:, self._positions[column]])
        if column in self._forms:
            return self._forms[column].read(held)
        return self._if_restored(column, held)

    def _if_restored(self, column: int, held: pd.Series) -> pd.Series:
        """The cells as numbers, if an earlier frame's ``NumberColumn`` reads them; else as held."""
        known = self._restored.get(column)
        return pd.Series(known.read(held), held.index) if isinstance(known, NumberColumn) else held

    def _as_held(self, column: int) -> pd.Series:
        """A column on the labelled rows, unparsed, in a dtype that all of pandas can handle.

        ``TIME`` alone keeps all the part's rows, here and in the methods that build on this one.
        """
        if column == TIME:
            assert self.vectors.time is not None
            return self.vectors.time
        return self.labelled(dtypes.usual(self.frame.iloc[:, self._positions[column]]))

    def text_among(self, columns: list[int]) -> list[int]:
        """Those of these columns that hold text or Python's numbers, and so may have a form.

        An unordered categorical counts only if it is the call's ``time``.
        """
        time = self.vectors.time
        # One more entry at the end, which is where the position TIME points.
        is_text = np.append(self.families == Family.TEXT, False)
        is_text[TIME] = time is not None and dtypes.family(time.dtype) >= Family.CATEGORY
        return [c for c in columns if is_text[c] and is_written(self._distinct(c))]

    @cached
    def _distinct(self, column: int) -> tuple[Array, pd.Series] | None:
        """What ``distinct`` returns, or None if the column holds lists or the like."""
        return distinct_cells(self._as_held(column))

    def distinct(self, column: int) -> tuple[Array, pd.Series]:
        """Factorizes a column that is known to be readable, with its cells as they are spelt.

        Returns (labelled rows,) codes, with -1 for a missing cell, and the cells that they number.
        The codes of ``TIME`` cover all the part's rows.
        """
        distinct = self._distinct(column)
        assert distinct is not None
        return distinct

    @cached
    def parsed(self, column: int, form: Form) -> pd.Series:
        """The value of each distinct cell in this form, which is missing where it does not fit."""
        return form.parse(self.distinct(column)[1])

    @cached
    def _in_form(self, column: int, form: Form) -> pd.Series:
        """A column on the labelled rows, read in this form. Each distinct cell is parsed once."""
        series = self._as_held(column)
        if dtypes.family(series.dtype) <= Family.TIME:
            return form.read(series)
        return form.spread(self.parsed(column, form.proposed()), self.distinct(column)[0], series)

    def cells(self, column: int) -> Cells | None:
        """A column's labelled rows as codes into its levels; None if it holds lists or the like."""
        cells = self._cells(column, self._restored.get(column))
        if cells and column in self._respelt:
            return cells.respelt(self._respelt[column])
        return cells

    @cached
    def _cells(self, column: int, known: Column | None) -> Cells | None:
        """The levels before any respelling, as an earlier frame's column reads them if known."""
        return known.cells(self._as_held(column)) if known else read_cells(self._distinct(column))

    def nominal(self, column: int) -> Cells:
        """What ``cells`` returns, for a column that is known to be readable."""
        cells = self.cells(column)
        assert cells is not None
        return cells

    def reader(self, columns: Array, origins: dict[int, int]) -> Callable[[RowChoice], Array]:
        """Makes a function that reads some labelled rows of these numeric columns.

        The function returns a (rows, columns) array with NaN for a missing cell. It may be a view
        of the frame, so never write to it. ``origins`` has, by position, a number to subtract from
        a column before float64 can round its values.

        Neighbouring plain columns are sliced together, which costs no copy in a consolidated
        frame. Selecting them by a list copies every row, and is quicker only in a short frame.
        """
        positions = self._positions[columns]
        # A plain column can be taken from the frame as it is stored.
        plain = (self.families[columns] <= Family.INTEGER) & ~self._is_unusual[columns]
        if origins:
            plain &= np.array([column not in origins for column in columns.tolist()], dtype=bool)
        is_short = self.n_all_rows * len(columns) <= WORKING_ELEMENTS
        are_neighbours = np.diff(positions) == 1
        is_scattered = is_short and np.count_nonzero(~are_neighbours) > _MAX_SLICES
        joins_the_next = plain[1:] & plain[:-1] & (are_neighbours | is_scattered)
        edges = [0, *(np.flatnonzero(~joins_the_next) + 1), len(columns)] if len(columns) else []

        # A piece is either a function that reads a run of plain columns by the frame's rows, or
        # one converted column, (labelled rows,).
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
        """(rows, columns) of plain columns. Both arguments are positions in the frame."""
        return dtypes.block_reader(self.frame.take(positions, axis=1), self._lock)(rows)

    @cached
    def _as_known_numbers(self, column: int, known: Column) -> Array:
        """(labelled rows,): the numbers or ranks that an earlier frame's column reads."""
        if isinstance(known, LevelColumn):
            return known.ranks(known.read(self._as_held(column)))
        assert isinstance(known, NumberColumn)
        return known.read(self._as_held(column))

    @cached
    def _as_numbers(self, column: int, origin: int, _: Form | None) -> Array:
        """(labelled rows,): a column that is not plain, as floats less its origin.

        An ordered categorical gives the ranks of its levels. The last argument is the column's
        form, which is passed only so that the cache keeps the readings of two forms apart.
        """
        family = self.families[column]
        if family == Family.TEXT:
            return self.nominal(column).numbers() - origin
        if family == Family.ORDERED:
            codes = self.series(column).cat.codes.to_numpy()
            return np.where(codes < 0, np.nan, codes).astype(np.float32)
        return dtypes.from_origin(self.series(column), origin)


def _without_unused(codes: Array, labels: list[Any]) -> tuple[Array, list[Any]]:
    """Drops the labels that no row has, and renumbers the (rows,) codes. The code -1 stays."""
    used = np.unique(codes[codes >= 0])
    return np.where(codes < 0, -1, np.searchsorted(used, codes)), [labels[code] for code in used]


def _factorize_by(by: pd.Series) -> tuple[Array, list[Any]]:
    """The (rows,) codes of one ``by`` vector, with -1 where it is missing, and its values.

    Text is read as a feature's is, so "east" and "east " are one segment.
    """
    codes, values = factorize_labels(by, "by")
    plain = np.fromiter((composed(without_spaces(value)) for value in values), object, len(values))
    merged, distinct = dtypes.factorize_objects(plain)
    return np.append(merged, -1)[codes], distinct.tolist()


def empty_rows(frame: pd.DataFrame, rows: Array) -> Array:
    """Those of these positions of rows at which every cell of the frame is missing or blank."""
    # Numbers come first: they are the quickest to test, and leave few rows for the text.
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
    """What a task returns for one partition. The results merge in the order of the partitions."""

    def merge(self, later: Self, /) -> Self:
        """The result for these rows and the ``later`` ones, which follow them in the frame."""


M = TypeVar("M", bound=Mergeable)  # the result of a pass
T = TypeVar("T")


def merge_by_key(first: dict[Any, M], later: dict[Any, M]) -> dict[Any, M]:
    """The union of two dicts of results, in which two results under the same key are merged."""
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
