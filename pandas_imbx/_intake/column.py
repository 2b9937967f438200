"""A column as the first frame taught it, which reads later cells as it read the first.

The *first frame* is the one that a model was trained on, or that a baseline describes. A model
keeps a column for each feature. ``check`` and ``train=`` read a later frame through them too, in
``later.py``. No cell's reading depends on the cells that come with it, nor on their dtype.

A *form* is how text spells numbers or dates, and a *level* is one value of a category.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from pandas_imbx._cache import Cache, cached
from pandas_imbx._errors import ImbxError, listing, quote
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.cells import (
    READ_AS_MISSING,
    Cells,
    Hashing,
    Lookup,
    as_number,
    as_time,
    distinct_cells,
    kind_of,
    read_cells,
    without_spaces,
)
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.forms import Form, form_of_amount
from pandas_imbx._intake.spellings import Spellings
from pandas_imbx._numerics import Array

EXACT_IN_A_FLOAT = 2**53  # Up to here, float64 holds every whole number.
_LARGEST_INTEGER = 2.0**64  # A larger float cannot have come from a column of integers.
_PLAIN = Form()  # the form of numbers that were no text and had no codes
#: By time scale, the call that an error recommends for a cell that cannot be read.
_CONVERTERS = {"dates": "pd.to_datetime(..., format=...)", "durations": "pd.to_timedelta"}


@dataclass(frozen=True, eq=False)
class Column:
    """What is known of one column. Each kind that can be learned from has a subclass.

    This class itself stands for a column of which nothing is learned, such as one of lists.
    """

    name: Any
    _: KW_ONLY
    #: How the cells were written, if numbers or dates were text or had codes for a missing cell.
    form: Form | None = None
    #: For times: "dates", "durations", "times of day", or the name of a period's dtype.
    time_scale: str | None = None
    levels: Sequence[Any] = ()  # in the order of their codes; empty until rows have been drawn
    is_ordered: bool = False  # whether that order means something

    kind: ClassVar[Literal["numbers", "levels", "text", "other"]] = "other"

    def is_stored_like(self, later: "Column") -> bool:
        """Whether a later frame, read by itself as ``later``, needs no help from this column."""
        return True

    def alternatives(self) -> Sequence["Column"]:
        """The columns that this may have been, to be tried in turn on a later frame.

        That is only the column itself, unless it comes from a stored result that left a doubt.
        """
        return [self]

    def recognises(self, series: pd.Series) -> bool:
        """Whether some cell is a value of this column. Raises ImbxError if one cannot be read."""
        return True

    def cells(self, series: pd.Series) -> Cells:
        """Reads later cells as codes into their distinct values, without surrounding spaces."""
        cells = read_cells(distinct_cells(series), learns=False)
        if cells is None:
            raise self._holds_lists()
        return cells

    def with_blanks(self, series: pd.Series) -> pd.Series:
        """Blanks the words in a file's text, such as "NA", that were blanks in the first frame.

        Only a column that comes from a stored result knows of any.
        """
        return series

    def _holds_lists(self) -> ImbxError:
        return ImbxError(f"{quote(self.name)} holds lists or the like; it needs one value a row.")


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberColumn(Column):
    """Numbers, flags or times. Times are read as seconds, and periods as their ordinals."""

    #: It is subtracted from each value, before float64 can round a time or a vast integer.
    origin: int = 0
    has_zone: bool | None = False  # whether dates had a time zone; None if that was not recorded

    kind = "numbers"

    def is_stored_like(self, later: Column) -> bool:
        return isinstance(later, NumberColumn) and later.time_scale == self.time_scale

    def recognises(self, series: pd.Series) -> bool:
        self.read(series)
        return True

    def read(self, series: pd.Series) -> Array:
        """Reads later cells as (rows,) floats less the origin, with NaN where a cell is missing.

        It raises ImbxError if a cell cannot be read, or could mean something else than it did.
        """
        family = dtypes.family(series.dtype)
        if family > Family.TIME:  # Text, objects and categories are read by their distinct cells.
            if (distinct := distinct_cells(series)) is None:
                raise self._holds_lists()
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
        """(cells,): the values of distinct cells, which are text or Python's numbers or times."""
        if self.form and self.form.pattern:
            return self._read_in_form(self.form, cells)
        try:
            return np.array([*map(self.read_cell, cells)], float)
        except ImbxError:
            if self.time_scale:
                raise
        # The first frame had true numbers, so each cell must show by itself how it is written.
        by_form = defaultdict(list)
        for position, cell in enumerate(cells):
            by_form[form_of_amount(cell)].append(position)
        values = np.empty(len(cells))
        for form, positions in by_form.items():
            alike = [cells[position] for position in positions]
            if form is None:
                values[positions] = [*map(self.read_cell, alike)]
            else:
                values[positions] = self._read_in_form(form, alike)
        return values

    def _read_in_form(self, form: Form, cells: list[Any]) -> Array:
        """(cells,): the values of cells in this form. ``read_cell`` takes those that do not fit."""
        parsed = form.in_its_century(form.parse(pd.Series(cells, dtype=object)))
        # ``read`` would refuse the parsed numbers of a column of percentages, for lack of the sign.
        without_unit = replace(self, form=self.form and replace(self.form, unit=""))
        values = without_unit.read(parsed).copy()
        for position in np.flatnonzero(parsed.isna()):
            values[position] = self.read_cell(cells[position])
        return values

    def read_cell(self, cell: Any) -> float:
        """Reads one cell that is not text of the column's form, as a float less the origin.

        A missing cell, a placeholder such as "n/a" and a code such as -999 give NaN. Any other cell
        that cannot be read raises ImbxError.
        """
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
        """Raises unless a date has a time zone exactly if the first frame's dates had one.

        UTC is accepted where they had none, and any date if that was not recorded.
        """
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
        """Raises if a column of vast integers has come as floats, which have lost digits."""
        if abs(self.origin) <= EXACT_IN_A_FLOAT:
            return
        if np.any((np.abs(floats) > EXACT_IN_A_FLOAT) & (np.abs(floats) <= _LARGEST_INTEGER)):
            raise self._error(
                "it now holds floats, which round numbers so large. Read it with dtype='Int64'"
            )

    def _error(self, problem: str) -> ImbxError:
        """The error for later cells that do not suit the column. ``problem`` ends its sentence."""
        learned = self.time_scale or "numbers"
        return ImbxError(f"The model learned {quote(self.name)} as {learned}, but {problem}.")


@dataclass(frozen=True, eq=False, kw_only=True)
class LevelColumn(Column):
    """A column of categories, whose cells are read as *codes*: positions among its levels.

    A cell is a known level if it has that level's text, or else its meaning, as "1" has that of 1.
    """

    had_blanks: bool = True  # whether the first frame's sample had a missing cell
    merges_spellings: bool = False  # whether a cell such as "OSLO" is read as the level "Oslo"
    #: Whether the levels were strings, and not numbers or dates. None if that is not known.
    has_strings: bool | None = None

    kind = "levels"

    def __post_init__(self) -> None:
        object.__setattr__(self, "cache", Cache())  # The levels are indexed when first read.

    @property
    def new(self) -> int:
        """The code of every level that the first frame did not have."""
        return len(self.levels)

    def is_stored_like(self, later: Column) -> bool:
        if self.is_ordered or later.is_ordered:
            return self.is_ordered == later.is_ordered and self.levels == later.levels
        if isinstance(later, LevelColumn):
            # They differ only if one is known to have strings, and the other known to have none.
            return {self.has_strings, later.has_strings} != {True, False}
        return isinstance(later, TextColumn) and self.has_strings is not False

    def recognises(self, series: pd.Series) -> bool:
        codes = self.read(series)
        return bool(((codes >= 0) & (codes < self.new)).any())

    def read(self, series: pd.Series) -> Array:
        """Reads later cells as (rows,) float codes: -1 if missing, and ``new`` for a new level."""
        cells = super().cells(series)
        # None comes last, where the -1 of a missing cell picks it.
        codes = np.array([*map(self.read_cell, [*cells.levels, None])], float)
        return codes[cells.codes]

    def ranks(self, codes: Array) -> Array:
        """Turns an ordered column's (rows,) codes into ranks. A blank or a new level is NaN."""
        return np.where((codes < 0) | (codes == self.new), np.nan, codes)

    def respellings(self, cells: list[Any]) -> dict[Any, Any]:
        """Maps each of a later frame's distinct cells that respells a known level to that level."""
        if not self.merges_spellings:
            return {}
        positions = {
            cell: self._spellings().position(cell) for cell in set(cells) - set(self.levels)
        }
        return {cell: self.levels[j] for cell, j in positions.items() if j >= 0}

    def cells(self, series: pd.Series) -> Cells:
        """Reads later cells as the base class does, but spells known levels as they first were."""
        cells = super().cells(series)
        respelt = np.empty(len(cells.levels), object)
        for position, cell in enumerate(cells.levels):
            code = self.read_cell(cell)
            respelt[position] = cell if code == self.new else self.levels[code]
        merged, levels = dtypes.factorize_objects(respelt)
        return Cells(np.append(merged, -1)[cells.codes], levels.tolist())

    def read_cell(self, cell: Any) -> int:
        """The code of one cell. Pass None for a missing cell.

        It raises ImbxError if the cell could be either of two levels, as 1 could be "1" or "01".
        """
        lookup, code_of_blank = self._index()
        if cell is None:
            return code_of_blank
        matches = lookup.matches(cell)
        if len(matches) > 1:
            raise ImbxError(
                f"The cell {quote(cell)} in {quote(self.name)} could be "
                f"{listing([self.levels[code] for code in matches]).replace(' and ', ' or ')}, "
                "which the model learned as different levels. Read the column with dtype=str."
            )
        if matches:
            return matches[0]
        if self.merges_spellings and (code := self._spellings().position(cell)) >= 0:
            return code
        self._require_same_kind_of_time(cell)
        return self.new

    @cached
    def _spellings(self) -> Spellings:
        """An index of the levels, which finds one under another spelling."""
        return Spellings(self.levels)

    @cached
    def _index(self) -> tuple[Lookup, int]:
        """A lookup of the levels, and the code of a blank cell.

        ``read_csv`` blanks a level such as "None". So if the first frame had one such level and no
        blank, a blank is taken for that level.
        """
        lookup = Lookup(self.levels)
        blanked = [code for word in READ_AS_MISSING for code in lookup.matches(word)]
        if len(blanked) == 1 and not self.had_blanks:
            return lookup, blanked[0]
        return lookup, -1

    def _require_same_kind_of_time(self, cell: Any) -> None:
        """Raises if the levels are dates or durations and this cell cannot be read as one.

        Otherwise a date in another format would silently count as a new level.
        """
        match self.levels[:1]:
            case [pd.Timestamp() as first]:
                has_zone = first.tz is not None
                NumberColumn(self.name, time_scale="dates", has_zone=has_zone).read_cell(cell)
            case [pd.Timedelta()]:
                NumberColumn(self.name, time_scale="durations").read_cell(cell)


@dataclass(frozen=True, eq=False, kw_only=True)
class TextColumn(Column):
    """Free text, which is read as counts of its terms."""

    hashing: Hashing = Hashing()  # noqa: RUF009  (it is frozen)

    kind = "text"

    def is_stored_like(self, later: Column) -> bool:
        return isinstance(later, TextColumn | LevelColumn) and not later.is_ordered

    def recognises(self, series: pd.Series) -> bool:
        return any(isinstance(cell, str) for cell in self.cells(series).levels)

    def read(self, series: pd.Series) -> Any:
        """Reads later cells as a sparse (rows, terms) matrix of counts."""
        cells = self.cells(series)
        texts = cells.levels
        if series.dtype.kind == "f":  # read_csv makes floats of whole numbers beside a blank.
            texts = [str(number).removesuffix(".0") for number in texts]
        return self.hashing.count(np.array([*map(str, texts), None], object))[cells.codes]
