"""Gives the drawn rows to the user's own estimators as they take them: in a *raw* frame.

A raw frame keeps the dtypes and spellings of the user's frame. Only numbers and dates that were
written as text are converted. ``RawReader`` brings a later frame into the same shape.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._intake import dtypes
from pandas_imbx._intake.cells import Lookup
from pandas_imbx._intake.column import NumberColumn
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.forms import Form
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.roles import find_columns
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array
from pandas_imbx._sample.sample import Drawn


@dataclass(frozen=True)
class RawRows:
    """Some rows of the frame as it holds them, which merge across partitions."""

    frame: pd.DataFrame

    def merge(self, later: "RawRows") -> "RawRows":
        """Append a later part's rows, and keep categorical columns categorical.

        pandas would make text of a column whose categories differ between the two.
        """
        frame = pd.concat([self.frame, later.frame], ignore_index=True)
        was_category = self.frame.dtypes.map(lambda dtype: isinstance(dtype, pd.CategoricalDtype))
        return RawRows(frame.astype(dict.fromkeys(frame.columns[was_category], "category")))


def raw_features(table: Table, drawn: Drawn) -> pd.DataFrame:
    """Read the raw frame of the drawn rows, as (drawn rows, learned columns).

    This takes a pass over the table. Numbers and dates that were text become floats.
    """
    frame = _drawn_as_held(table, drawn)
    for j, position in enumerate(table.columns.learned().tolist()):
        if (form := table.columns.forms.get(position)) and form.pattern:
            frame.isetitem(j, form.as_floats(frame.iloc[:, j]).to_numpy())
    return frame


def raw_features_of_both(train: Table, trained: Drawn, table: Table, drawn: Drawn) -> pd.DataFrame:
    """Read one raw frame of the rows drawn from ``train``, and then those drawn from ``table``.

    The later rows are brought to the dtypes and spellings of the training rows.
    """
    first, later = raw_features(train, trained), _drawn_as_held(table, drawn)
    for j, position in enumerate(table.columns.learned().tolist()):
        was_parsed = (train.columns[position].form or Form()).pattern != ""
        form = table.columns.forms.get(position)
        cells = later.iloc[:, j]
        is_parsed = bool(form and form.pattern)
        if form and is_parsed:
            cells = replace(form, codes=()).read(cells)
        if position in table.columns.restored or (is_parsed and not was_parsed):
            cells = RawReader.of(first.iloc[:, [j]], train).read(cells.to_frame()).iloc[:, 0]
        elif was_parsed:
            cells = pd.Series(dtypes.from_origin(dtypes.usual(cells), 0))
        later.isetitem(j, cells.array)
    return RawRows(first).merge(RawRows(later)).frame


def _drawn_as_held(table: Table, drawn: Drawn) -> pd.DataFrame:
    """Read the learned columns of the drawn rows, with no text parsed."""
    columns, first_rows = table.columns.learned(), table.first_rows
    task = partial(_read_raw, columns=columns, positions=drawn.positions, first_rows=first_rows)
    return table.run(task).frame


def _read_raw(part: Part, columns: Array, positions: Array, first_rows: Array) -> RawRows:
    """Take from one part its share of the rows at these positions in the frame.

    ``positions`` are sorted, and may repeat. ``first_rows`` has the position of each part's first.
    """
    in_part = positions - first_rows[part.number]
    rows = in_part[(in_part >= 0) & (in_part < part.n_all_rows)]
    frame = part.as_it_is(rows, columns).reset_index(drop=True)
    if part.is_partition:  # Dask gives text a dtype of its own, whose blanks scikit-learn refuses.
        for position, (_, column) in enumerate(frame.items()):
            if isinstance(column.dtype, pd.StringDtype):
                frame.isetitem(position, column.to_numpy(object, na_value=np.nan))
    return RawRows(frame)


@dataclass(frozen=True)
class RawReader:
    """Gives the user's own learners each column in the dtype and spelling that they fitted."""

    empty: pd.DataFrame  # the columns, with no rows
    known: dict[int, pd.Series]  # by position, the distinct cells of columns of levels or objects
    parsers: list[NumberColumn] = field(default_factory=list)  # of numbers and dates that were text

    @classmethod
    def of(cls, raw: pd.DataFrame, table: Table) -> "RawReader":
        """Learn the dtypes and spellings of a frame that ``raw_features`` gave of this table."""
        free_text = table.columns.names[table.columns.text].tolist()
        known = {
            position: column.dropna().drop_duplicates().reset_index(drop=True)
            for position, (name, column) in enumerate(raw.items())
            if dtypes.family(column.dtype) > Family.TIME and name not in free_text
        }
        parsers = [
            NumberColumn(
                name,
                form=replace(form, codes=()),
                time_scale="dates" if form.is_date else None,
                has_zone=None,
            )
            for name, form in table.forms_by_name().items()
            if form.pattern and name in raw.columns
        ]
        return cls(raw.iloc[:0].copy(), known, parsers)

    def read(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the raw frame of a later frame: the fitted columns alone, in the fitted order."""
        columns = []
        parsers = {parser.name: parser for parser in self.parsers}
        for j, position in enumerate(find_columns(frame, self.empty.columns.tolist())):
            series = frame.iloc[:, position].reset_index(drop=True)
            dtype = self.empty.dtypes.iloc[j]
            if series.name in parsers:
                series = pd.Series(parsers[series.name].read(dtypes.usual(series)))
            elif j in self.known:
                series = _respelt(dtypes.usual(series), self.known[j])
            columns.append(_in_dtype(series, dtype))
        raw = pd.concat(columns, axis=1)
        return raw.set_axis(self.empty.columns, axis=1).set_axis(frame.index)


def _respelt(series: pd.Series, known: pd.Series) -> pd.Series:
    """Replace each cell that stands for a ``known`` one with that one, and return objects.

    If the known cells are all strings, the others become strings too.
    """
    codes, uniques = dtypes.factorize(series)
    cells, spellings = uniques.tolist(), known.tolist()
    positions = Lookup(spellings).positions(cells)
    if all(isinstance(spelling, str) for spelling in spellings):
        cells = [str(cell) for cell in cells]
    respelt = [spellings[p] if p >= 0 else cell for p, cell in zip(positions, cells, strict=True)]
    return pd.Series(np.fromiter([*respelt, np.nan], object)[codes], dtype=object, name=series.name)


def _in_dtype(series: pd.Series, dtype: Any) -> pd.Series:
    """Convert a column to the fitted dtype. A level that a categorical dtype lacks goes missing."""
    if isinstance(dtype, pd.CategoricalDtype):  # Equal dtypes may still differ in their codes.
        codes = dtype.categories.get_indexer(pd.Index(series.astype(object)))
        return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype))
    if series.dtype == dtype:
        return series
    series = dtypes.usual(series)
    if dtypes.family(dtype) <= Family.INTEGER:
        return _as_numbers(series, dtype)

    cells = pd.Series(series.to_numpy(object, na_value=np.nan), dtype=object)
    if dtype.kind == "M":
        dates = pd.to_datetime(cells, format="ISO8601", utc=True)
        has_zone = dtypes.usual(pd.Series(dtype=dtype)).dt.tz is not None
        return (dates if has_zone else dates.dt.tz_localize(None)).astype(dtype)
    if dtype.kind == "m":
        return pd.to_timedelta(cells).astype(dtype)
    return cells.astype(dtype)


def _as_numbers(series: pd.Series, dtype: Any) -> pd.Series:
    """Convert a column to a numeric or boolean dtype, or to floats if that cannot hold it."""
    floats = pd.Series(NumberColumn(series.name).read(series))
    if dtype.kind == "f":
        return floats.astype(dtype)
    for source in (series, floats):  # The first keeps every digit of a long integer.
        with suppress(TypeError, ValueError, OverflowError):
            converted: pd.Series = source.astype(dtype)
            if converted.astype(float).equals(floats):
                return converted
    return floats
