"""Reads the column that orders the rows, and recognises dates that are stored as numbers.

A number can stand for a date in two ways. It may count a unit from an epoch, as Unix time and a
spreadsheet's days do, or its digits may spell the date, as 20231231 does. Which it is, if either,
is judged from a *probe*: a few evenly spaced cells of the column.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError, ImbxError, counted, quote
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._numerics import Array

# What pandas' infer_dtype calls an object column of numbers, or one with no value at all.
_OBJECT_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
# The formats in which digits can spell a date, each with the least and the greatest number that it
# gives in the years from 1900 to 2099. With the year first, the numbers sort as the dates do.
_YEAR_FIRST = {
    "%Y%m": (190_001, 209_912),
    "%Y%m%d": (19_000_101, 20_991_231),
    "%Y%m%d%H": (1_900_010_100, 2_099_123_123),
    "%Y%m%d%H%M": (190_001_010_000, 209_912_312_359),
    "%Y%m%d%H%M%S": (19_000_101_000_000, 20_991_231_235_959),
}
# With the year last, they do not.
_YEAR_LAST = {
    "%m%Y": (11_900, 122_099),
    "%m%d%Y": (1_011_900, 12_312_099),
    "%d%m%Y": (1_011_900, 31_122_099),
}
_SPREADSHEET_EPOCH = 25_569  # a spreadsheet's number for the first day of 1970
# The length, in seconds, of each unit that dates may be counted in.
_SECONDS_IN = {"days": 86_400, "hours": 3_600, "s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_FURTHEST_SECOND = 9e9  # from 1970, within the range that every part of pandas can handle
_OFFSET = r"UTC([-+]\d\d:\d\d)?"  # the name of a time zone that is a fixed offset
MIN_DATE = 10_000  # No smaller number is taken for a date, in any unit or format.

# The rest are judgements. Each pair is the range in which numbers are taken for dates.
_UNIX_SECONDS = (1e9, 2.2e9)  # from 2001 to 2039
_SPREADSHEET_DAYS = (25_000, 55_000)  # from 1968 to 2050; only a name can tell these from amounts
_YEARS = (1900, 2100)  # for a column of bare years
_SPELT_YEARS = (1900, 2099)  # for the year in a date that digits spell
# More than this share of a probe must be dates. The others may be codes for "unknown", such as 0
# and 99991231.
_NEARLY_ALL = 0.9
_PROBED_CELLS = 200  # the most in a probe


def read_times(series: pd.Series) -> Array:
    """Converts the ``time=`` column to (rows,) floats that sort as it does, NaN where missing.

    Dates and durations become seconds, with zones compared in UTC. Numbers stay as they are, and an
    ordered category gives its codes. Text is refused.
    """
    family = dtypes.family(series.dtype)
    if family == Family.ORDERED:
        codes = series.cat.codes.to_numpy()
        return np.where(codes < 0, np.nan, codes)
    if family == Family.CATEGORY:
        of_categories = read_times(dtypes.usual(pd.Series(series.cat.categories)))
        return np.asarray(np.append(of_categories, np.nan)[series.cat.codes])
    if family in (Family.TIME, Family.INTEGER):
        return dtypes.from_origin(series, 0)

    held = pd.api.types.infer_dtype(series.dropna())
    if family == Family.FLOAT or held in _OBJECT_NUMBERS:
        values = series.to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)
    if held in dtypes.OBJECT_TIMES:
        codes, uniques = pd.factorize(series)  # A missing cell's code, -1, picks the NaN.
        return np.asarray(np.array([*map(dtypes.in_seconds, uniques), np.nan])[codes])
    if series.isna().all():
        return np.full(len(series), np.nan)
    raise ImbxError(
        f"time must hold dates or numbers, and a cell is {quote(series.dropna().iloc[0])}. Parse "
        "it with pd.to_datetime(..., format=...) or pd.to_numeric."
    )


def as_dates(values: Array, name: Hashable) -> Array | None:
    """Returns (rows,) numbers that sort as the dates do which ``values`` stand for.

    These are ``values`` themselves, unless the year comes last. It returns None if the column,
    which is called ``name``, holds no dates.
    """
    unit = unit_of_dates(values, name)
    if unit in _YEAR_LAST:
        return Clock(origin=0, unit=str(unit), zone=None).seconds(values)
    return None if unit is None else values


def are_years(values: Array) -> bool:
    """Whether every one of (rows,) numbers that is not missing could be a year."""
    present = values[~np.isnan(values)]
    if len(present) == 0 or present.min() < _YEARS[0] or present.max() > _YEARS[1]:
        return False
    return not (present % 1).any()


def unit_of_dates(values: Array, name: Hashable) -> str | None:
    """Finds how (rows,) numbers stand for dates, or returns None if they do not.

    The answer is the unit that they count ("s", "ms", "us" or "ns" of Unix time, or a spreadsheet's
    "days") or the format that they spell, such as "%Y%m%d". Days need "date" in the column's
    ``name``.
    """
    probe = _probe(values)
    for unit in ("s", "ms", "us", "ns"):
        if _lie_in(probe * _SECONDS_IN[unit], *_UNIX_SECONDS):
            return unit
    if "date" in str(name).lower() and _lie_in(probe, *_SPREADSHEET_DAYS):
        return "days"
    return _calendar_format(probe, _YEAR_FIRST) or _calendar_format(probe, _YEAR_LAST)


@dataclass(frozen=True)
class Clock:
    """The rule that turns a column's numbers into dates and times of day."""

    origin: int  # is added to each number, to give a count since 1970 or the digits of a date
    unit: str  # what the numbers count (a key of _SECONDS_IN), or the format that they spell
    zone: str | None  # the time zone whose wall clock is wanted, if the numbers count in UTC

    def __post_init__(self) -> None:
        if self.unit not in {*_SECONDS_IN, *_YEAR_FIRST, *_YEAR_LAST} or not _is_zone(self.zone):
            raise ValueError("its unit or its time zone is unknown")

    @classmethod
    def of(cls, values: Array, origin: int, name: Hashable, dtype: Any) -> "Clock | None":
        """Finds the clock of a column, or returns None if it holds no dates that can be read.

        Parameters
        ----------
        values : (rows,) array
            The column as floats, less ``origin``. Dates are in seconds, and periods are ordinals.
        origin : int
            What was subtracted from the column.
        name : hashable
            The column's name, which may show that it counts a spreadsheet's days.
        dtype : dtype
            The column's dtype in the frame. Of periods, only days and hours have a clock.
        """
        if isinstance(dtype, pd.PeriodDtype):
            unit = {"period[D]": "days", "period[h]": "hours"}.get(dtype.name)
            return cls(origin, unit, None) if unit else None
        if dtype.kind == "M":
            zone = str(getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None))
            return cls(origin, "s", zone if _is_zone(zone) else None)
        unit = unit_of_dates(values + float(origin), name)
        if unit == "days":
            origin -= _SPREADSHEET_EPOCH
        return cls(origin, unit, None) if unit else None

    def seconds(self, values: Array) -> Array:
        """Converts (rows,) numbers to (rows,) seconds since 1970 on the local wall clock.

        A number that is no date, or lies too far from 1970, gives NaN.
        """
        values = values + float(self.origin)
        if self.unit not in _SECONDS_IN:
            distinct, which = np.unique(values, return_inverse=True)
            return np.asarray(read_times(_parsed(distinct, self.unit))[which])
        seconds = values * _SECONDS_IN[self.unit]
        seconds[~(np.abs(seconds) < _FURTHEST_SECOND)] = np.nan
        if self.zone:
            present = ~np.isnan(seconds)
            moments = pd.DatetimeIndex(np.floor(seconds[present]).astype(np.int64).view("M8[s]"))
            local = moments.tz_localize("UTC").tz_convert(self.zone).tz_localize(None)
            seconds[present] = local.to_numpy("M8[s]").view(np.int64)
        return seconds


def _is_zone(name: str | None) -> bool:
    """Whether this can be a clock's zone: None, a fixed offset, or a zone that zoneinfo has."""
    if name is None or re.fullmatch(_OFFSET, name):
        return True
    try:
        ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        return False
    return True


def require_every_time(n_untimed: int) -> None:
    """Raises DataError if any rows lack a time. ``n_untimed`` is how many do."""
    if n_untimed:
        raise DataError(
            f"time is missing on {counted(n_untimed, 'row')}, which cannot be placed before or "
            "after the others. Fill it in, or drop those rows."
        )


def require_year_first(times: Array) -> None:
    """Refuses (rows,) times that spell dates with the year last, and so sort wrongly."""
    if pattern := _calendar_format(_probe(times), _YEAR_LAST):
        raise ImbxError(
            f"time seems to hold dates with the year last, such as {times[0]:.0f}, and as numbers "
            f"those are not in the order of time. Parse it with pd.to_datetime(time.astype(int)"
            f".astype(str).str.zfill({_width(pattern)}), format={pattern!r})."
        )


def _probe(values: Array) -> Array:
    """Takes a few evenly spaced values, and drops those that are 0, missing or infinite."""
    probe = values[:: len(values) // _PROBED_CELLS + 1]
    return np.asarray(probe[np.isfinite(probe) & (probe != 0)])


def _lie_in(probe: Array, low: float, high: float) -> bool:
    """Whether nearly all of the probe lies from ``low`` to ``high``. An empty one does not."""
    return bool(((probe >= low) & (probe <= high)).sum() > _NEARLY_ALL * len(probe))


def _calendar_format(probe: Array, formats: dict[str, tuple[int, int]]) -> str | None:
    """Finds the first of these formats in which nearly all of the probe spells valid dates.

    It returns None if there is none, or if the probe has a fraction or only one value.
    """
    for pattern, span in formats.items():
        if _lie_in(probe, *span) and not (probe % 1).any() and np.ptp(probe):
            years = _parsed(probe, pattern).dt.year.to_numpy(float)
            if _lie_in(years, *_SPELT_YEARS):
                return pattern
    return None


def _width(pattern: str) -> int:
    """The number of digits in a date of this format."""
    return len(pattern) + 2  # Each code has two characters and two digits, but %Y has four digits.


def _parsed(numbers: Array, pattern: str) -> pd.Series:
    """Parses numbers as dates of this format, with leading zeros restored. Others give NaT."""
    cells = pd.Series([f"{number:0{_width(pattern)}.0f}" for number in numbers])
    return pd.to_datetime(cells, format=pattern, errors="coerce")
