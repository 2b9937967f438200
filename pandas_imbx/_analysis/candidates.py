"""Lists the columns and index levels that could be a key or dates, and reads their cells.

A *key* is a column that names subjects. The *candidates* are only listed here, by cheap rules, and
``ties.py`` tests them. A column that is no feature can be one, as an excluded "patient_id" is.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from pandas_imbx._intake import dtypes
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.find_forms import DATES_AS_TEXT, NUMBERS_AS_TEXT, as_read
from pandas_imbx._intake.forms import Form
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.source import Place
from pandas_imbx._intake.survey import is_named_like_id, named_like_ids
from pandas_imbx._intake.table import Table
from pandas_imbx._intake.times import MIN_DATE, are_years, as_dates, read_times
from pandas_imbx._numerics import Array

# Both numbers are judgements.
MAX_SEARCHED = 64  # columns, half at either end of the frame, besides those named like a key
_HEAD = 16  # the first rows, in which most columns of floats show a fraction
# Whole names that mark a key, besides those that are like "id".
_NAMES_OF_SUBJECTS = re.compile("subject|subj|patient|participant|respondent|person|individual")
# Names that are like "id", and yet mark no key. A "price index" is a measurement, a "row" may be
# one of seats, a "key" one of music, and a "date_id" holds dates.
_NOT_OF_KEYS = re.compile("index|idx|row$|^key$|date|day|year|time")


@dataclass(frozen=True)
class Candidate:
    """A column or a level of the index, in which a key or dates are sought."""

    name: Hashable
    kept_as: Literal["feature", "left out", "index"]  # what it is to the table
    place: Place  # where the frame holds it
    form: Form | None = None  # how its text spells numbers or dates, if the table reads it so

    @classmethod
    def of_feature(cls, table: Table, column: int) -> Self:
        """The candidate for a feature. ``column`` is its position in ``table.columns``."""
        place = Place(int(table.source.candidates.positions[column]))
        return cls(table.columns.names[column], "feature", place, table.columns.forms.get(column))

    @property
    def has_name_of_key(self) -> bool:
        """Whether it is called something like "id" or "subject"."""
        name = str(self.name).strip().lower()
        if _NAMES_OF_SUBJECTS.fullmatch(name):
            return True
        return is_named_like_id(self.name) and not _NOT_OF_KEYS.search(name)

    @property
    def is_named_as_key(self) -> bool:
        """Whether the user calls it a key, or indexes by it."""
        return self.has_name_of_key or self.kept_as == "index"

    @property
    def is_vouched_for(self) -> bool:
        """Whether the user names it as a key, indexes by it or keeps it out of the features.

        Each of those is a hint, so that less evidence is asked of such a column.
        """
        return self.is_named_as_key or self.kept_as != "feature"

    def read(self, cells: pd.Series) -> pd.Series | None:
        """Converts some of its cells to numbers or dates, if they spell those, and else keeps them.

        Returns None if they cannot be compared, as lists cannot.
        """
        cells = cells.reset_index(drop=True)
        if self.form:
            return self.form.read(cells)
        if dtypes.family(cells.dtype) != Family.TEXT:
            return cells
        try:
            dtypes.factorize(cells)
        except (TypeError, NotImplementedError):
            return None
        if pd.api.types.infer_dtype(cells) in dtypes.OBJECT_TIMES or self.kept_as == "feature":
            return cells
        return as_read(cells)


def list_candidates(table: Table, part: Part) -> list[Candidate]:
    """The levels of the index, and the columns that have no role, be they features or not.

    ``part`` is an excerpt of the table's frame. Columns with fractions are passed over, and of very
    many columns only those at either end and those named like a key are listed.
    """
    columns, of_call = table.columns, table.source.candidates
    frame = part.frame
    is_feature = np.zeros(frame.shape[1], bool)
    is_feature[of_call.positions[columns.numeric]] = True
    is_feature[of_call.positions[columns.nominal]] = True

    positions = np.flatnonzero(~of_call.has_role & ~_has_fractions(frame))
    if len(positions) > MAX_SEARCHED:
        named = positions[named_like_ids(frame.columns[positions].tolist())][:MAX_SEARCHED]
        ends = [positions[: MAX_SEARCHED // 2], positions[-MAX_SEARCHED // 2 :]]
        positions = np.unique(np.concatenate([*ends, named]))
    forms = {int(of_call.positions[column]): form for column, form in columns.forms.items()}
    reasons = np.full(frame.shape[1], None)
    reasons[of_call.positions] = columns.skipped
    found = _levels_of_index(frame)
    for position in positions.tolist():
        candidate = Candidate(
            name=frame.columns[position],
            kept_as="feature" if is_feature[position] else "left out",
            place=Place(position),
            form=forms.get(position),
        )
        # Text that could not be read is mostly a measurement, and the user has not left it out.
        is_unread = reasons[position] in (NUMBERS_AS_TEXT, DATES_AS_TEXT)
        if candidate.has_name_of_key or not is_unread:
            found.append(candidate)
    return found


def _has_fractions(frame: pd.DataFrame) -> Array:
    """(columns,): whether a column of floats shows, in its first rows, that it is a measurement."""
    floats = np.flatnonzero(dtypes.for_each(_is_plain_float, frame.dtypes.to_numpy()))
    head = frame.iloc[:_HEAD]
    if len(floats) < frame.shape[1]:
        head = head.take(floats, axis=1)
    values = head.to_numpy(float)
    has_fractions = np.zeros(frame.shape[1], bool)
    # Values as large as seconds since 1970 may be times, which have fractions too.
    has_fractions[floats] = ((np.floor(values) < values) & (values < MIN_DATE)).any(axis=0)
    return has_fractions


def _is_plain_float(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind == "f" and not dtypes.is_unusual(dtype)


def _levels_of_index(frame: pd.DataFrame) -> list[Candidate]:
    """The candidates among the levels of the index.

    Integers without a name only number the rows, even if they start again. A level with the name of
    a column is left to that column.
    """
    index = frame.index
    held: list[Any] = index.dtypes.tolist() if isinstance(index, pd.MultiIndex) else [index.dtype]
    found = []
    for level, (name, dtype) in enumerate(zip(index.names, held, strict=True)):
        is_passed_over = dtype.kind in "iu" if name is None else name in frame.columns
        if not is_passed_over:
            place = Place(level, is_in_index=True)
            found.append(Candidate(name=name, kept_as="index", place=place))
    return found


def times_in(cells: pd.Series, name: Hashable) -> Array | None:
    """(rows,) numbers in the order of time, or None if the cells are neither dates nor years.

    A missing cell gives NaN. The column's ``name`` helps to tell dates from other numbers.
    """
    family = dtypes.family(cells.dtype)
    if family == Family.TEXT:
        are_dates = dtypes.OBJECT_TIMES.get(pd.api.types.infer_dtype(cells)) == "dates"
        return read_times(cells) if are_dates else None
    if family == Family.TIME:
        return None if dtypes.time_scale(cells.dtype) == "durations" else read_times(cells)
    if family > Family.TIME or cells.dtype.kind == "b":
        return None
    values = read_times(cells)
    return values if are_years(values) else as_dates(values, name)
