"""Reads new rows with the intake's own steps, steered by what was learned about each column.

No cell's reading depends on the other rows of its batch.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, listing, quote
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.cells import (
    READ_AS_MISSING,
    Cells,
    Lookup,
    as_number,
    as_time,
    distinct_cells,
    kind_of,
    read_cells,
    without_spaces,
)
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.find_forms import decide_alone
from pandas_imbx._intake.forms import Form
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import Features, Hashing, with_text
from pandas_imbx._sample.sample import Sample
from pandas_imbx._storage.writing import as_storable

_EXACT_IN_A_FLOAT, _LARGEST_INTEGER = 2**53, 2.0**64
_PLAIN = Form()
_CONVERTERS = {"dates": "pd.to_datetime(..., format=...)", "durations": "pd.to_timedelta"}


@dataclass(frozen=True)
class NumberReader:
    name: Any
    origin: int
    time_scale: str | None
    has_zone: bool | None  # None if that was not recorded
    form: Form | None = None  # if it was text, or had codes for a missing cell

    def read(self, series: pd.Series) -> Array:
        family = dtypes.family(series.dtype)
        if family > Family.TIME:
            if (distinct := distinct_cells(series)) is None:
                raise _holds_lists(self.name)
            codes, cells = distinct
            values = self._read_text([without_spaces(cell) for cell in cells.tolist()])
            return np.asarray(np.append(values, np.nan)[codes])

        if self.form and self.form.codes:
            series = series.mask(series.isin(self.form.codes))
        if self.form and self.form.unit == "%" and series.fillna(0).any():
            raise self._no_percent_sign()
        found = dtypes.time_scale(series.dtype)
        if found != self.time_scale:
            if series.isna().all():  # pandas gives an empty column any dtype.
                return np.full(len(series), np.nan)
            raise self._error(f"it now holds {found or 'numbers'}. Convert it to what it was")
        if found == "dates" and series.notna().any():
            self._require_zone(series.dropna().iloc[0])
        values = dtypes.from_origin(series, self.origin)
        if family == Family.FLOAT:
            self._require_digits(values + self.origin)
        return values

    def _read_text(self, cells: list[Any]) -> Array:
        form = self.form
        if not (form and form.pattern):
            try:
                return np.array([*map(self.read_cell, cells)], float)
            except ImbxError:
                # The model learned from a clean column, but this one may be beyond doubt.
                form, _, remark = decide_alone(pd.Series(cells, dtype=object))
                if remark or not (form and form.unit != "%" and form.keeps_the_unit(None)):
                    raise
        parsed = form.in_its_century(form.parse(pd.Series(cells, dtype=object)))
        plain = replace(self, form=self.form and replace(self.form, unit=""))
        values = plain.read(parsed).copy()
        for j in np.flatnonzero(parsed.isna()):
            values[j] = self.read_cell(cells[j])
        return values

    def read_cell(self, cell: Any) -> float:
        """One that is not text of the column's own form."""
        form = self.form or _PLAIN
        if cell is None or cell in form.missing or cell in form.codes:
            return np.nan
        if isinstance(cell, str) and kind_of(cell) == "placeholder":
            return np.nan
        if form.unit == "%" and cell != 0:
            raise self._no_percent_sign()
        if self.time_scale is None and isinstance(cell, float):
            self._require_digits(cell)
            return cell - self.origin
        text = str(cell)
        if self.time_scale is None:
            number = as_number(text)
            if number is None or (form.pattern == "," and isinstance(cell, str)):
                raise self._error(
                    f"a cell is the text {quote(text)}. Replace such cells with the numbers that "
                    "they stand for, or with missing values"
                )
            return np.nan if number in form.codes else float(number - self.origin)

        time = as_time(text, self.time_scale)
        if time is None:
            converter = _CONVERTERS.get(self.time_scale, "the call that made it")
            raise self._error(f"a cell is {quote(text)}. Convert the column with {converter}")
        if self.time_scale == "dates":
            self._require_zone(time)
        return dtypes.in_seconds(time, self.origin)

    def _no_percent_sign(self) -> ImbxError:
        return self._error(
            "those had a percent sign, and without it 12 could be 12% or 1,200%. Write each cell "
            "as text with that sign"
        )

    def _require_zone(self, date: pd.Timestamp) -> None:
        if self.has_zone and date.tz is None:
            raise self._error(
                f"those had a time zone, and {date} has none, so it could be any of several "
                "moments. Give it its zone with .dt.tz_localize(...)"
            )
        if self.has_zone is False and date.tz is not None and str(date.tz).upper() != "UTC":
            raise self._error(
                f"those had no time zone, and {date} has one. Convert it to the zone that they "
                "were in, and drop that with .dt.tz_localize(None)"
            )

    def _require_digits(self, floats: Array | float) -> None:
        if abs(self.origin) <= _EXACT_IN_A_FLOAT:
            return
        if np.any((np.abs(floats) > _EXACT_IN_A_FLOAT) & (np.abs(floats) <= _LARGEST_INTEGER)):
            raise self._error(
                "it now holds floats, which round numbers so large. Read it with dtype='Int64'"
            )

    def _error(self, problem: str) -> ImbxError:
        learned = self.time_scale or "numbers"
        return ImbxError(f"The model learned {quote(self.name)} as {learned}, but {problem}.")


@dataclass
class LevelReader:
    """Gives each level its code. A new level has no place in an order, so there it is missing."""

    name: Any
    levels: list[Any]
    is_ordered: bool
    had_blanks: bool

    def __post_init__(self) -> None:
        self._lookup = Lookup(self.levels)
        # If no cell was ever missing, a blank is taken for a misread level such as "None".
        codes = [code for word in READ_AS_MISSING for code in self._lookup.matches(word)]
        self._missing = codes[0] if len(codes) == 1 and not self.had_blanks else -1
        self._times = None
        match self.levels[:1]:
            case [pd.Timestamp() as first]:
                self._times = NumberReader(self.name, 0, "dates", first.tz is not None)
            case [pd.Timedelta()]:
                self._times = NumberReader(self.name, 0, "durations", None)

    @property
    def new(self) -> int:
        return len(self.levels)

    def read(self, series: pd.Series) -> Array:
        """-1 for a missing cell, and ``new`` for a new level."""
        cells = _cells(series, self.name)
        return np.array([*map(self.read_cell, cells.levels), self._missing], float)[cells.codes]

    def read_cell(self, cell: Any) -> int:
        if cell is None:
            return self._missing
        matches = self._lookup.matches(cell)
        if len(matches) > 1:
            raise ImbxError(
                f"The cell {quote(cell)} in {quote(self.name)} could be "
                f"{listing([self.levels[code] for code in matches]).replace(' and ', ' or ')}, "
                "which the model learned as different levels. Read the column with dtype=str."
            )
        if matches:
            return matches[0]
        if self._times:  # A new level must at least be a time of the same kind.
            self._times.read_cell(cell)
        return self.new


@dataclass(frozen=True)
class TextReader:
    name: Any
    hashing: Hashing

    def read(self, series: pd.Series) -> Any:
        cells = _cells(series, self.name)
        texts = cells.levels
        if series.dtype.kind == "f":  # read_csv makes floats of whole numbers beside a blank.
            texts = [str(number).removesuffix(".0") for number in texts]
        return self.hashing.count(np.array([*map(str, texts), None], object))[cells.codes]


def _cells(series: pd.Series, name: Any) -> Cells:
    cells = read_cells(distinct_cells(series), learns=False)
    if cells is None:
        raise _holds_lists(name)
    return cells


def _holds_lists(name: Any) -> ImbxError:
    return ImbxError(f"{quote(name)} holds lists or the like; it needs one value a row.")


@dataclass(frozen=True)
class FrameReader:
    """A reader for each feature."""

    readers: list[NumberReader | LevelReader | TextReader]

    @classmethod
    def of(cls, table: Table, sample: Sample) -> "FrameReader":
        columns, survey, schema = table.columns, table.survey, sample.schema
        readers: list[NumberReader | LevelReader | TextReader] = []
        for feature, position in enumerate(schema.column_positions.tolist()):
            name = schema.names[feature]
            levels = schema.levels.get(feature, survey.orders.get(position))
            if feature in sample.features.terms:
                readers.append(TextReader(name, Hashing()))
            elif levels is not None:
                had_blanks = not (sample.features.x[:, feature] >= 0).all()
                storable = [as_storable(level) for level in levels]
                readers.append(LevelReader(name, storable, position in survey.orders, had_blanks))
            else:
                origin = columns.origins.get(position, 0)
                scale = columns.time_scales.get(position)
                form = table.forms.get(position)
                readers.append(NumberReader(name, origin, scale, position in survey.zoned, form))
        return cls(readers)

    @property
    def names(self) -> list[Any]:
        return [reader.name for reader in self.readers]

    def read(self, frame: pd.DataFrame, positions: list[int]) -> tuple[Features, Array]:
        """The features at these positions of the frame, and how many new levels each has."""
        x = np.zeros((len(frame), len(positions)), order="F")
        is_nominal = np.zeros(len(positions), bool)
        n_new = np.zeros(len(positions), int)
        terms = {}
        row = _plain_cells(frame, positions) if len(frame) == 1 else {}
        for feature, (reader, position) in enumerate(zip(self.readers, positions, strict=True)):
            if isinstance(reader, TextReader):
                terms[feature] = reader.read(dtypes.usual(frame.iloc[:, position]))
            elif position in row and not (
                isinstance(row[position], str) and isinstance(reader, NumberReader)
            ):
                x[0, feature] = reader.read_cell(row[position])
            else:
                x[:, feature] = reader.read(dtypes.usual(frame.iloc[:, position]))

            if isinstance(reader, LevelReader):
                codes = x[:, feature]
                is_nominal[feature] = not reader.is_ordered
                n_new[feature] = np.count_nonzero(codes == reader.new)
                if reader.is_ordered:
                    codes[(codes < 0) | (codes == reader.new)] = np.nan
        x[np.isinf(x)] = np.nan
        return with_text(x, is_nominal, terms), n_new


def _plain_cells(frame: pd.DataFrame, positions: list[int]) -> dict[int, Any]:
    """By position, those cells of a lone row that need no look at their column's dtype.

    pandas takes longer to hand over one column than a reader takes over the whole row.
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
        elif type(cell) is float and abs(cell) < _EXACT_IN_A_FLOAT:  # It may have been an integer.
            cells[position] = cell
    return cells


@dataclass(frozen=True)
class RawReader:
    """Gives the user's own learners each column in the dtype and spelling that they fitted."""

    empty: pd.DataFrame  # the columns, with no rows
    known: dict[int, pd.Series]  # the distinct cells of those that hold levels or objects
    parsers: list[NumberReader] = field(default_factory=list)  # of numbers and dates that were text

    @classmethod
    def of(cls, raw: pd.DataFrame, table: Table) -> "RawReader":
        free_text = table.columns.names[table.columns.text].tolist()
        known = {
            position: column.dropna().drop_duplicates().reset_index(drop=True)
            for position, (name, column) in enumerate(raw.items())
            if dtypes.family(column.dtype) > Family.TIME and name not in free_text
        }
        parsers = [
            NumberReader(name, 0, "dates" if form.is_date else None, None, replace(form, codes=()))
            for name, form in table.forms_by_name().items()
            if form.pattern and name in raw.columns
        ]
        return cls(raw.iloc[:0].copy(), known, parsers)

    def read(self, frame: pd.DataFrame) -> pd.DataFrame:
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
    """A cell that stands for a known one becomes that one."""
    codes, uniques = dtypes.factorize(series)
    cells, spellings = uniques.tolist(), known.tolist()
    positions = Lookup(spellings).positions(cells)
    if all(isinstance(spelling, str) for spelling in spellings):
        cells = [str(cell) for cell in cells]
    respelt = [spellings[p] if p >= 0 else cell for p, cell in zip(positions, cells, strict=True)]
    return pd.Series(np.fromiter([*respelt, np.nan], object)[codes], dtype=object, name=series.name)


def _in_dtype(series: pd.Series, dtype: Any) -> pd.Series:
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
    """In floats, if the dtype cannot hold them."""
    floats = pd.Series(NumberReader(series.name, 0, None, None).read(series))
    if dtype.kind == "f":
        return floats.astype(dtype)
    for source in (series, floats):  # The first keeps every digit of a long integer.
        with suppress(TypeError, ValueError, OverflowError):
            converted: pd.Series = source.astype(dtype)
            if converted.astype(float).equals(floats):
                return converted
    return floats


def find_columns(frame: pd.DataFrame, names: list[Any]) -> list[int]:
    """Each feature's position in the frame."""
    positions: dict[Any, list[int]] = {}
    for position, name in enumerate(frame.columns):
        positions.setdefault(name, []).append(position)
    if absent := [name for name in names if name not in positions]:
        raise ImbxError(
            f"The frame has no column {listing(absent)}, which the model needs. Add it; a "
            "column whose values are all missing will do."
        )
    if repeated := [name for name in names if len(positions[name]) > 1]:
        raise ImbxError(f"Column names are duplicated: {listing(repeated)}. Keep one of each.")
    return [positions[name][0] for name in names]
