"""Reads numbers and dates that are written as text, by the form that their column has.

A *form* is how a column's text spells its values: a decimal mark and a unit for numbers, or a
format for dates. ``find_forms.py`` decides it, and pandas does the parsing. A *limit* is a cell
such as "<0.4", which a laboratory writes for a value beyond what it can detect.
"""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from pandas_imbx._intake import dtypes
from pandas_imbx._intake.cells import BOUND, CURRENCY, UNIT, kind_of
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._numerics import Array

#: The dtypes that a column of text can be read as.
FormDtype: TypeAlias = Literal["float64", "Int64", "datetime64[ns]", "datetime64[ns, UTC]"]

ISO = "ISO8601"  # pandas' name for the format that accepts any date of ISO 8601
# The patterns that are applied to whole columns must suit both Python's engine and Arrow's.
_SPACE = "[ \t\u00a0\u2009\u202f]"  # also a tab, and no-break, thin and narrow spaces
_MINUS = "\u2212\u2013"  # the minus sign and the en dash
_GROUPING = " \u00a0\u2009\u202f'\u2019"  # spaces and apostrophes, which may part thousands
_WHOLE = "[-+]?[0-9]+"  # an exponent
_WITHOUT_ZONE = "[-0-9]+(?:[T ][0-9:.]+)?"  # an ISO date that names no time zone
# Matches a number. Group 1 is a currency before it, and group 2 a unit or currency after it.
_AROUND_A_NUMBER = re.compile(
    rf"[-+({_MINUS}]?({CURRENCY})?\s?[-+({_MINUS}]?[\d.,{_GROUPING}]*\d\s?(%|{CURRENCY}|{UNIT})?[-)]?",
    re.IGNORECASE,
)
# These are proposed for any date in which pandas does not find both a year and a day.
_FORMATS_PANDAS_CANNOT_GUESS = ["%m/%Y", "%b-%y", "%b-%Y", "%b %Y", "%B %Y", "%Y年%m月%d日"]
# The whole years that every release of pandas can hold. Dates beyond them are read as missing.
_FIRST_DATE = "1678-01-01"
_LAST_DATE = "2261-12-31"


@dataclass(frozen=True)
class Form:
    """How one column spells its numbers or dates, and which of its cells stand for no value."""

    dtype: FormDtype = "float64"  # what the column is read as
    pattern: str = ""  # the decimal mark or the format of the dates; empty if it was no text
    unit: str = ""  # the unit of measure, currency or percent sign that stands beside the numbers
    missing: tuple[str, ...] = ()  # cells that did not fit, other than placeholders such as "n/a"
    codes: tuple[float, ...] = ()  # the numbers that stand for a missing cell, such as -999
    last_year: int = 0  # ends the century that two-digit years fall in; 0 if years have four digits

    def __post_init__(self) -> None:
        if not self.is_date and self.pattern not in ("", ".", ","):
            raise ValueError("its decimal mark is unknown")

    @property
    def is_date(self) -> bool:
        """Whether it reads dates, with or without a time zone, and not numbers."""
        return self.dtype.startswith("datetime")

    def keeps_the_unit(self, known: "Form | None") -> bool:
        """Whether numbers in this form are in the same unit as those of an earlier frame.

        ``known`` is the column's form there, or None if it held plain numbers. Leaving out a known
        unit changes nothing. Where none was known, a unit of measure counts as a change. A currency
        or percent sign does not, as 0.45 may be written 45%; the check of the range judges those.
        """
        if known and known.unit:
            return self.unit in ("", known.unit)
        return self.unit in ("", "%") or re.fullmatch(CURRENCY, self.unit, re.I) is not None

    def proposed(self) -> "Form":
        """Reduces the form to what decides how a cell is parsed, as when it was first proposed.

        Of ``missing``, it keeps the limits: a form that an earlier release stored may take some for
        missing, and they must stay so.
        """
        limits = tuple(cell for cell in self.missing if re.match(BOUND + r"\D?\d", cell))
        dtype: FormDtype = self.dtype if self.is_date else "float64"
        return Form(dtype=dtype, pattern=self.pattern, unit=self.unit, missing=limits)

    def read(self, series: pd.Series) -> pd.Series:
        """Converts a whole column to this form's dtype, as a clean frame would hold it.

        Cells that do not fit the form, and codes such as -999, become missing.
        """
        if dtypes.family(series.dtype) > Family.TIME:
            codes, cells = dtypes.factorize(series)
            values = self.parse(pd.Series(cells, dtype=cells.dtype))
            return self.spread(values, codes, like=series)
        return self._without_codes(series.astype(self.dtype))

    def as_floats(self, series: pd.Series) -> pd.Series:
        """Converts a whole column to floats for the user's own estimators.

        Dates become seconds since 1970. Codes such as -999 stay as they are.
        """
        values = dtypes.from_origin(replace(self, codes=()).read(series), 0)
        return pd.Series(values, series.index, name=series.name)

    def spread(self, values: pd.Series, codes: Array, like: pd.Series) -> pd.Series:
        """Builds a whole column from the parsed ``values`` of its distinct cells.

        ``codes`` is (rows,): each row's position in ``values``, or -1 if its cell is missing. The
        result has the index and the name of ``like``.
        """
        values = self._without_codes(self.in_its_century(values).astype(self.dtype))
        return pd.Series(values.array.take(codes, allow_fill=True), like.index, name=like.name)

    def in_its_century(self, parsed: pd.Series) -> pd.Series:
        """Moves dates whose year had two digits into the hundred years that end in ``last_year``.

        pandas puts every such year between 1969 and 2068.
        """
        if not self.last_year:
            return parsed
        century = pd.DateOffset(years=100)
        moved = parsed.mask(parsed.dt.year > self.last_year, parsed - century)
        return moved.mask(parsed.dt.year <= self.last_year - 100, parsed + century)

    def _without_codes(self, values: pd.Series) -> pd.Series:
        return values.mask(values.isin(self.codes)) if self.codes else values

    def parse(self, cells: pd.Series) -> pd.Series:
        """Parses each cell, and gives a missing value for one that is not of this form.

        The result has the index of ``cells``. ``codes`` and ``last_year`` are not yet applied.
        """
        if not isinstance(cells.dtype, pd.StringDtype):
            cells = pd.Series([self._as_text(cell) for cell in cells], cells.index, object)
        cells = cells.str.strip()
        return self._parse_dates(cells) if self.is_date else self._parse_numbers(cells)

    def _as_text(self, cell: Any) -> str:
        """Writes a cell as text, with this form's decimal mark if it is a true number.

        A spreadsheet's column can hold true numbers among its text.
        """
        if isinstance(cell, str) or self.pattern != ",":
            return str(cell)
        return str(cell).replace(".", ",")

    def _parse_numbers(self, cells: pd.Series) -> pd.Series:
        """Parses stripped text as numbers. A percentage becomes a fraction.

        If all are whole, the result is Int64, so that they keep every digit.
        """
        # 1. Find the cells that fit this form. Whichever mark is not decimal may part thousands.
        grouping = _GROUPING + ("." if self.pattern == "," else ",")
        # India puts two digits in every group but the last.
        whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping}][0-9]{{2,3}})*[{grouping}][0-9]{{3}})"
        mark = re.escape(self.pattern)
        number = rf"(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE]{_WHOLE})?"
        unit = re.escape(self.unit).replace("\\ ", " ")
        sign = f"[-+{_MINUS}]?"
        amount = f"(?:{unit}{_SPACE}?{number}|{number}{_SPACE}?{unit}|{number})"
        if self.unit == "%":  # A bare 12 could be 12% or 1,200%.
            amount = f"(?:%{number}|{number}{_SPACE}?%|0)"
        # Accounts write a negative amount in brackets, or with the minus after it.
        signed = rf"{sign}{amount}|{unit}{_SPACE}?{sign}{number}|\({amount}\)|{amount}-"
        pattern = f"(?:{signed}|[-+]?[iI]nf(?:inity)?)"
        fits = cells.str.fullmatch(pattern).to_numpy(bool)
        if not fits.all():  # "<0.4" and ">3" are read as their limits.
            is_limit = ~fits & cells.str.match(BOUND).to_numpy(bool) & ~cells.isin(self.missing)
            cells = cells.mask(is_limit, cells[is_limit].str.replace(f"^{BOUND}", "", regex=True))
            fits = fits.copy()
            fits[is_limit] = cells[is_limit].str.fullmatch(pattern).to_numpy(bool)
        fitting = cells[fits]

        # 2. Strip them down to what Python can read as a number.
        if self.unit:
            fitting = fitting.str.replace(self.unit, "", regex=False)
        fitting = fitting.str.replace(grouping[-1], "", regex=False)
        if self.pattern == ",":
            fitting = fitting.str.replace(",", ".", regex=False)
        try:
            values = _as_numbers(fitting)
        except ValueError:  # The rarer marks are slow to remove, so that waits until one is met.
            is_negated = fitting.str.contains(f"[({_MINUS}]|-$").to_numpy(bool)
            plain = fitting.str.replace(f"[\t(){_GROUPING}{_MINUS}]|-$", "", regex=True)
            values = _as_numbers(plain) * np.where(is_negated, -1, 1)
        return (values / 100 if self.unit == "%" else values).reindex(cells.index)

    def _parse_dates(self, cells: pd.Series) -> pd.Series:
        """Parses stripped text as dates, which are in UTC if the form has a time zone."""
        dates = pd.to_datetime(cells, format=self.pattern, errors="coerce", utc=True, cache=False)
        # A format that was guessed from "May" cannot tell short month names (%b) from full ones
        # (%B), so the cells that fail are tried with the other.
        other = re.sub("%[bB]", lambda code: code[0].swapcase(), self.pattern)
        if other != self.pattern and dates.isna().any():
            rest = pd.to_datetime(cells[dates.isna()], format=other, errors="coerce", utc=True)
            dates = dates.fillna(rest.astype(dates.dtype)) if dates.notna().any() else rest
        has_zone = "UTC" in self.dtype
        is_date = dates.between(_FIRST_DATE, _LAST_DATE)
        if self.pattern == ISO:  # It accepts dates with and without a zone, which must not mix.
            is_date &= cells.str.fullmatch(_WITHOUT_ZONE).to_numpy(bool) != has_zone
        if self.pattern != ISO or has_zone:  # pandas reads these words as dates in any format.
            is_date &= ~cells.isin(["now", "today"])
        dates = dates.where(is_date)
        return dates if has_zone else dates.dt.tz_localize(None)


def _as_numbers(plain: pd.Series) -> pd.Series:
    """Converts text such as "-1200.5" to floats, or to Int64 if all are written as integers."""
    values = pd.Series(plain.to_numpy(object).astype(float), plain.index)
    may_be_whole = ((values == values.round()) & (values.abs() < 2**63)).all()
    if may_be_whole and not plain.str.contains("[.eE]").any():
        return pd.Series(plain.to_numpy(object).astype(np.int64), plain.index, "Int64")
    return values


def unit_of(cell: str) -> str:
    """Finds the unit, currency or percent sign beside a cell's number, or returns "".

    >>> [unit_of(cell) for cell in ["$1,200.50", "12 %", "3,5kg", "7", "1e5"]]
    ['$', '%', 'kg', '', '']
    """
    match = _AROUND_A_NUMBER.fullmatch(re.sub(f"^{BOUND}", "", cell))
    return (match[1] or match[2] or "") if match else ""


def form_of_amount(cell: Any) -> Form | None:
    """The form of text such as "$1,200.50", if the cell alone leaves no doubt of its value.

    The point is the decimal mark. One comma before three digits could be a decimal mark too.

    >>> [bool(form_of_amount(cell)) for cell in ["$1,200.50", "1,200,000", "1,200", "5 kg", "5"]]
    [True, True, False, False, False]
    """
    if not isinstance(cell, str) or kind_of(cell) != "formatted":
        return None
    form = Form(pattern=".", unit=unit_of(cell))
    has_lone_comma = cell.count(",") == 1 and "." not in cell
    if has_lone_comma or form.unit == "%" or not form.keeps_the_unit(None):
        return None
    return form


def date_forms(cell: str) -> list[Form]:
    """Lists the forms in which this cell may be a date. Some may fail to parse it.

    >>> [form.pattern for form in date_forms("31/12/2023 1:30 PM")]
    ['%m/%d/%Y %I:%M %p', '%d/%m/%Y %I:%M %p']
    """
    if re.match(r"\d{4}-\d\d(-\d\d([T ][-+\d:.Z ]+)?)?$", cell):
        return [_date_form(ISO, has_zone=not re.fullmatch(_WITHOUT_ZONE, cell))]
    # pandas guesses the format from a plainer date of the same shape: 01/02 for the day and month,
    # 10 AM for the hour, and 2021 for a year of two digits. It would warn of a day that comes
    # first, and can guess neither a year of two digits nor an afternoon.
    plain = re.sub(r"(?<![\d:])\d\d?([-/. ] ?)\d\d?(?![\d:])", r"01\g<1>02", cell, count=1)
    plain = re.sub(r"(?i)\d\d?(:[\d:.]+ ?)[ap]m", r"10\1AM", plain)
    without_clock = re.sub(r":[\d:.]+( ?[-+]\d{4})?", "", plain)
    has_century = re.search(r"\d{4}", without_clock) is not None
    if re.fullmatch(r"\d+\.\d+\.\d\d?", cell) and len(cell) < len("31.12.99"):
        plain = ""  # A cell such as "1.2.3" is more likely a version number.
    if not has_century:
        plain = re.sub(r"(?<=[-/.A-Za-z ])\d\d(?=$|,? \d+:)", "2021", plain, count=1)
    pattern = guess_datetime_format(plain) or ""
    if "%Y" not in pattern or "%d" not in pattern:
        return [_date_form(pattern, has_zone=False) for pattern in _FORMATS_PANDAS_CANNOT_GUESS]

    # Offer the other orders too: the day before the month, and a year of two digits before both.
    patterns = [pattern]
    if re.search("%m.*%d.*%Y", pattern):
        patterns.append(with_day_and_month_swapped(pattern))
    if not has_century:
        patterns += [re.sub("%m(.*)%d(.*)%Y", r"%Y\1%m\2%d", pattern)]
        patterns = [pattern.replace("%Y", "%y") for pattern in patterns]
    return [_date_form(pattern, has_zone="%z" in pattern.lower()) for pattern in patterns]


def _date_form(pattern: str, has_zone: bool) -> Form:
    return Form("datetime64[ns, UTC]" if has_zone else "datetime64[ns]", pattern)


def with_day_and_month_swapped(pattern: str) -> str:
    """Exchanges %d and %m in a format, which gives the other way to read "01/02/2023"."""
    return re.sub("%[dm]", lambda code: "%m" if code[0] == "%d" else "%d", pattern)
