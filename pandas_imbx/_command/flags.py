"""Applies the flags and the baseline to the frame that a file gave.

A file loses what a frame knew: its dtypes, which words were blanks, and often the exact names of
its columns. The functions here restore those that the intake could not work out from the cells.
"""

import argparse
from collections.abc import Iterable
from typing import Any

import pandas as pd

from pandas_imbx._check.expectations import Expectations
from pandas_imbx._errors import ImbxError, listing, quote
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.cells import READ_AS_MISSING, as_number, distinct_cells
from pandas_imbx._intake.classes import MAX_CLASSES
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.find_forms import as_read, decide_alone
from pandas_imbx._intake.forms import ISO, Form
from pandas_imbx._intake.times import Clock


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    """Adds to a command's parser the flags that say how its file is written."""
    group = parser.add_argument_group("reading a file")
    group.add_argument("--sep", help="what parts the cells, if not a comma, semicolon, tab or bar")
    group.add_argument("--decimal", choices=[".", ","], help="where 1,250 could be read two ways")
    group.add_argument("--encoding", help="if not UTF-8, UTF-16 or Windows-1252")
    group.add_argument(
        "--skiprows", type=int, metavar="N", help="the lines above the header, if it is not found"
    )
    group.add_argument("--dates", nargs="+", default=[], metavar="COLUMN", help="must be dates")
    group.add_argument("--date-format", help="of --dates, such as %%d/%%m/%%Y")


def same_name(name: Any, among: Iterable[Any]) -> Any:
    """Finds the name ``among`` others that equals this one but for case, spaces or type.

    An exact match comes first. If there is no match, or more than one, ``name`` is returned.
    """
    among = list(among)
    if name in among:
        return name
    alike = [other for other in among if _plain(other) == _plain(name)]
    return alike[0] if len(alike) == 1 else name


def _plain(name: Any) -> str:
    return "".join(str(name).split()).casefold()


def named_as_in(expected: Expectations, frame: pd.DataFrame) -> pd.DataFrame:
    """Renames the columns whose names differ from the baseline's only by case, spaces or type."""
    wanted = expected.names
    others = [name for name in frame.columns if name not in wanted]
    # Names are compared only where they differ, which in a wide file is seldom.
    renamed = {same_name(name, others): name for name in wanted if name not in frame.columns}
    return frame.rename(columns=renamed)


def with_blanks_of(expected: Expectations, frame: pd.DataFrame) -> pd.DataFrame:
    """Blanks words such as "NA" in the baseline's columns of levels, unless they are levels there.

    A baseline that came through ``read_csv`` had blanks for them, but the command keeps them.
    """
    frame = frame.copy(deep=False)
    for name, column in expected.known.items():
        if column.kind == "levels" and name in frame:
            frame[name] = column.with_blanks(frame[name])
    return frame


def with_flags_applied(flags: argparse.Namespace, frame: pd.DataFrame) -> pd.DataFrame:
    """Converts the columns that the flags speak of, and returns a new frame.

    Those of ``--dates`` become dates. Text that is all true or false becomes booleans, a target of
    numbers becomes numbers, and other text follows ``--decimal``.
    """
    frame = frame.copy(deep=False)
    for given in flags.dates:
        if (name := same_name(given, frame.columns)) not in frame:
            raise ImbxError(f"--dates names {quote(given)}, and it has {listing(frame.columns)}.")
        frame[name] = _as_dates(frame[name], flags.date_format)
    target = same_name(flags.target, frame.columns)
    for name, column in frame.items():
        if dtypes.family(column.dtype) != Family.TEXT:
            continue
        if (booleans := _booleans(column)) is not None:
            frame[name] = column.astype(object).map(booleans).astype("boolean")
        elif name == target:
            frame[name] = _as_labels(column)
        elif flags.decimal:
            frame[name] = with_decimal_mark(column, flags.decimal)
    return frame


def _as_dates(column: pd.Series, pattern: str | None) -> pd.Series:
    """Converts a column of ``--dates`` to dates, and refuses it if any filled cell is no date.

    ``pattern`` is ``--date-format``, if that was given.
    """
    if column.dtype.kind == "M" or column.isna().all():
        return column
    form, _, problem = decide_alone(column.astype(object))
    # The user's format comes first. ISO is tried if the intake found neither a form nor a problem.
    if pattern or (form is None and not problem):
        has_zone = column.astype(str).str.contains(r":\d\d ?(?:Z|[-+]\d)").any()
        form = Form("datetime64[ns, UTC]" if has_zone else "datetime64[ns]", pattern or ISO)
    if form and not form.is_date:  # Spreadsheets count days, and JSON milliseconds.
        numbers = form.as_floats(column.astype(object)).to_numpy()
        if clock := Clock.of(numbers, origin=0, name="date", dtype=numbers.dtype):
            return pd.Series(pd.to_datetime(clock.seconds(numbers), unit="s"), column.index)
        form = Form("datetime64[ns]", ISO)
    if form:
        dates = form.read(column.astype(object))
        unread = column[dates.isna() & column.notna() & ~column.isin(READ_AS_MISSING)]
        if unread.empty:
            return dates
        problem = f"{quote(unread.iloc[0])} is not of the format {form.pattern}"
    raise ImbxError(
        f"{quote(column.name)} cannot be read as dates: {problem}. Give the format with "
        "--date-format."
    )


def _filled_cells(column: pd.Series) -> list[Any]:
    """Lists a column's first distinct cells, without blanks and the likes of "NA".

    It looks at one more than a target may have classes.
    """
    distinct = distinct_cells(column)
    cells = [] if distinct is None else distinct[1].iloc[: MAX_CLASSES + 1].tolist()
    return [cell for cell in cells if str(cell).strip() not in {"", *READ_AS_MISSING}]


def _booleans(column: pd.Series) -> dict[Any, bool] | None:
    """Maps each cell to True or False if all spell one of those, and otherwise returns None."""
    words = {cell: str(cell).strip().lower() for cell in _filled_cells(column)}
    words.pop(column.name, None)  # It comes from a repeated header, which is no row.
    if words and set(words.values()) <= {"true", "false"}:
        return {cell: word == "true" for cell, word in words.items()}
    return None


def _as_labels(column: pd.Series) -> pd.Series:
    """Converts a target to numbers if all its labels are, and "NA" is then a missing label."""
    are_numbers = all(as_number(str(cell).strip()) is not None for cell in _filled_cells(column))
    return as_read(column) if are_numbers else column


def with_decimal_mark(column: pd.Series, mark: str) -> pd.Series:
    """Converts text to numbers with this decimal mark, if the intake would doubt or mistake it.

    Any other column is returned as it is, for the intake to read.
    """
    form, _, remark = decide_alone(column)
    if form is None or form.is_date or (form.pattern == mark and not remark):
        return column
    has_marks = column.astype(str).str.contains("[.,]").any()
    return as_read(column, Form(pattern=mark, unit=form.unit)) if has_marks else column
