"""Finds the rows that are no data: a repeated header, and a last row of totals.

Joining files leaves the first, and exporting a spreadsheet the second. The first pass only looks
for cheap signs of them. If there are any, ``without_rows_of_no_data`` reads a few whole columns.
"""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import counted
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.find_forms import as_read
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.source import Place, Source, WithoutRows
from pandas_imbx._numerics import Array

# These numbers are judgements.
_SEARCHED_COLUMNS = 12  # Only so many of the frame's first columns are read.
_GLANCED_COLUMNS = 3  # The first pass seeks a repeated header in one of so many first columns.
# The cells of a row that must show it to be no data: by holding their column's name, or else by
# holding their column's sum or a word such as "Total".
_MIN_AGREEING = 2
_MIN_SUMMED = 3  # cells other than 0 that a total must be the sum of
_ROUNDING = 1e-4  # A printed total may be off by this share of the sum of the absolute values.
# The words that mark a row of totals, in several languages. "All" is that of pandas' margins.
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal)\W*|all", re.IGNORECASE)


def shows_signs_of_no_data(part: Part) -> tuple[bool, bool]:
    """Whether a part may repeat the header, and whether its last row may be one of totals.

    The sign of a header is a cell that holds its column's name. The sign of totals is a word such
    as "Total" in the last labelled row, or a blank there if the call has no target.
    """
    columns = [part.frame.iloc[:, j] for j in range(min(part.frame.shape[1], _SEARCHED_COLUMNS))]
    # A header among the rows turns every column into text, so one column is enough to look at.
    text = [c for c in columns[:_GLANCED_COLUMNS] if dtypes.family(c.dtype) == Family.TEXT]
    has_header = any(part.labelled(_is_its_name(column)).any() for column in text[-1:])
    last = int(part.row_numbers(np.array([part.n_rows - 1]))[0])
    cells = [column.array[last] for column in columns]
    has_blank = any(pd.isna(cell) is True for cell in cells)
    has_word = any(map(_says_total, [*cells, part.frame.index[last]]))
    return has_header, has_word or (has_blank and not part.vectors.has_target)


def may_be_among(counts: Counter[Any], target_name: Any) -> bool:
    """Whether the labels hint at rows that are no data, which would make a class of their own.

    ``counts`` has the size of each label. There must be three labels or more, of which one is the
    target's name or has a single row.
    """
    return len(counts) > 2 and (str(target_name) in counts or min(counts.values()) == 1)


def without_rows_of_no_data(source: Source) -> WithoutRows | None:
    """Searches a source for repeated headers and a row of totals, and sets them aside.

    It returns the source without them, with a note for the user, or None if there are none.
    """
    n_columns = min(len(source.candidates.has_role), _SEARCHED_COLUMNS)
    columns = [source.whole_column(Place(j)) for j in range(n_columns)]
    if not columns:
        return None
    is_header = _headers(columns)
    total = _row_of_totals(columns, is_header)
    findings = []
    if n_headers := int(is_header.sum()):
        findings.append(f"{counted(n_headers, 'row')} with the header's own words")
    if len(total):
        findings.append("the last row, which holds the totals of the others")
    if not findings:
        return None
    note = f"Left out {', and '.join(findings)}."
    return WithoutRows(source, np.append(np.flatnonzero(is_header), total), note)


def _is_its_name(column: pd.Series) -> pd.Series:
    """Marks the cells that hold their column's name.

    The header of a joined file may still start with its byte order mark.
    """
    name = str(column.name)
    try:
        return column.isin([name, f"\ufeff{name}"])
    except (TypeError, NotImplementedError, UnicodeError):  # as from a column of lists
        return pd.Series(False, column.index)


def _headers(columns: list[pd.Series]) -> Array:
    """Marks the repeated headers, as (rows,) booleans.

    In such a row, at least two cells and half of the filled ones hold their column's name.
    """
    n_names, n_filled = np.zeros((2, len(columns[0])), np.int8)
    for column in columns:
        n_filled += column.notna().to_numpy()
        if dtypes.family(column.dtype) < Family.CATEGORY:
            continue
        is_name = _is_its_name(column).to_numpy()
        # A column "spam" may well hold "spam" and "ham", so it must have two other values.
        if is_name.any() and column[~is_name].dropna().astype(str).nunique() > 1:
            n_names += is_name
    return np.asarray((n_names >= _MIN_AGREEING) & (2 * n_names >= n_filled))


def _row_of_totals(columns: list[pd.Series], is_header: Array) -> Array:
    """Returns the position of the row of totals as a (1,) array, or an empty one if there is none.

    Only the last row that is neither blank nor marked in the (rows,) ``is_header`` can be it.
    """
    is_filled = np.any([column.notna().to_numpy() for column in columns], axis=0)
    rows = np.flatnonzero(is_filled & ~is_header)
    if len(rows) <= _MIN_SUMMED:
        return rows[:0]
    n_sums = sum(_adds_up(column.iloc[rows]) for column in columns)
    cells = [columns[0].index[rows[-1]], *(column.iloc[rows[-1]] for column in columns)]
    has_word = any(map(_says_total, cells))
    return rows[-1:] if n_sums + has_word >= _MIN_AGREEING else rows[:0]


def _adds_up(column: pd.Series) -> bool:
    """Whether the last cell is the sum of the others, up to rounding."""
    if dtypes.family(column.dtype) == Family.TEXT:
        # Parsing the column is worth its cost only if the last cell looks like an amount.
        if not re.fullmatch(r"\D{0,4}[\d.,' \u00a0]+\D{0,4}", str(column.iloc[-1])):
            return False
        column = as_read(column)
    if dtypes.family(column.dtype) > Family.INTEGER:
        return False
    values = column.to_numpy(float, na_value=np.nan)
    others = values[:-1][np.isfinite(values[:-1])]
    if np.count_nonzero(others) < _MIN_SUMMED or values[-1] == 0:
        return False
    with np.errstate(all="ignore"):
        return bool(abs(values[-1] - others.sum()) <= _ROUNDING * np.abs(others).sum())


def _says_total(cell: Any) -> bool:
    return isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) is not None
