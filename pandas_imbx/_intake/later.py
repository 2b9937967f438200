"""Reads a later frame by the columns of the first: a load by its baseline, a test set by train.

The later frame is first settled by itself, with the first frame's forms to break ties. Mostly that
gives the same kinds. Where it does not, as when flags have come as text or levels as integers, the
first frame's column reads the cells, just as a model's would. The first frame's columns are called
*known*, and one that takes over the reading is *restored*.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError
from pandas_imbx._intake.column import Column
from pandas_imbx._intake.columns import UNREADABLE, Columns
from pandas_imbx._intake.find_forms import DATES_AS_TEXT, NUMBERS_AS_TEXT
from pandas_imbx._intake.part import Keyed, Part
from pandas_imbx._intake.source import Source

#: A column that the later frame skipped for one of these reasons is never restored. It has no one
#: form, although each cell may be readable.
_BEYOND_HELP = (NUMBERS_AS_TEXT, DATES_AS_TEXT, UNREADABLE)


@dataclass(frozen=True)
class _Attempt:
    """How a known column fared on a later frame's cells."""

    is_blank: bool  # whether every cell is missing
    is_recognised: bool  # whether some cell is a value of the known column
    unreadable: list[Any]  # the first cell that it could not read, if there is one

    def merge(self, later: "_Attempt") -> "_Attempt":
        return _Attempt(
            is_blank=self.is_blank and later.is_blank,
            is_recognised=self.is_recognised or later.is_recognised,
            unreadable=self.unreadable or later.unreadable,
        )

    def succeeded(self) -> bool:
        """Whether the known column can stand in: it reads and recognises the cells, or has none."""
        return self.is_blank or (self.is_recognised and not self.unreadable)


def match_known_columns(
    source: Source, columns: Columns
) -> tuple[dict[int, Column], dict[int, list[Any]]]:
    """Tries the known columns wherever they differ from ``columns``, the later frame's reading.

    It takes one more pass, if any column differs.

    Returns
    -------
    restored
        By position, the known columns that can read the cells all the same.
    unlike
        The positions at which they cannot. Each has a list with the first cell at fault, which is
        empty if no one cell is.
    """
    known = source.candidates.known or {}
    to_try = {
        position: list(known[name].alternatives())
        for position, name in enumerate(columns.names if known else [])
        if name in known and not known[name].is_stored_like(columns[position])
    }
    if not to_try:
        return {}, {}
    task = partial(_try_each, to_try=to_try)
    attempts = source.gather(task, np.array(list(to_try), np.intp)).by_key
    restored: dict[int, Column] = {}
    unlike: dict[int, list[Any]] = {}
    for position, alternatives in to_try.items():
        able = [c for j, c in enumerate(alternatives) if attempts[position, j].succeeded()]
        if able and columns.skipped[position] not in _BEYOND_HELP:
            restored[position] = able[0]
        elif columns.skipped[position] == UNREADABLE:
            unlike[position] = []
        else:
            unlike[position] = attempts[position, 0].unreadable
    return restored, unlike


def _try_each(part: Part, to_try: dict[int, list[Column]]) -> Keyed[_Attempt]:
    """Tries each alternative of each known column on one partition, by (position, alternative)."""
    return Keyed(
        {
            (position, j): _try(column, part.series(position))
            for position, alternatives in to_try.items()
            for j, column in enumerate(alternatives)
        }
    )


def _try(column: Column, series: pd.Series) -> _Attempt:
    if series.isna().all():
        return _Attempt(is_blank=True, is_recognised=False, unreadable=[])
    try:
        return _Attempt(is_blank=False, is_recognised=column.recognises(series), unreadable=[])
    except ImbxError:
        cell = _first_unreadable(column, series)
        return _Attempt(is_blank=False, is_recognised=False, unreadable=[cell])


def _first_unreadable(column: Column, series: pd.Series) -> Any:
    """Finds the first cell that the column refuses, in a Series that is known to have one.

    It searches by bisection, which works because no cell's reading depends on the others.
    """
    while len(series) > 1:
        first, second = series.iloc[: len(series) // 2], series.iloc[len(series) // 2 :]
        try:
            column.recognises(first)
            series = second
        except ImbxError:
            series = first
    return series.iloc[0]
