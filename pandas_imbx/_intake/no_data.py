"""Finds the rows that are no data: a header that stands again, and a last row of totals.

The first pass only says whether there may be any. The search then reads a few whole columns.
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

_SEARCHED_COLUMNS = 12  # the frame's first
_MIN_AGREEING = 2  # cells of a row: names of their columns, or sums and a word for those
_MIN_SUMMED = 3  # cells other than 0
_ROUNDING = 1e-4  # of the sum of a column's sizes, by which a total as it was printed may be off
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal)\W*|all", re.IGNORECASE)


def shows_signs_of_no_data(part: Part) -> tuple[bool, bool]:
    """Whether a column holds its own name, and whether the part's last row may be one of totals."""
    columns = [part.frame.iloc[:, j] for j in range(min(part.frame.shape[1], _SEARCHED_COLUMNS))]
    # A header among the rows turns every column into text.
    text = [c for c in columns[:3] if dtypes.family(c.dtype) == Family.TEXT]
    has_header = any(part.labelled(_is_its_name(column)).any() for column in text[-1:])
    last = int(part.row_numbers(np.array([part.n_rows - 1]))[0])
    cells = [column.array[last] for column in columns]
    has_blank = any(pd.isna(cell) is True for cell in cells)
    has_word = any(map(_says_total, [*cells, part.frame.index[last]]))
    return has_header, has_word or (has_blank and not part.vectors.has_target)


def may_be_among(counts: Counter[Any], target_name: Any) -> bool:
    """Whether the labels hint at such rows: one is the target's own name, or has a single row."""
    return len(counts) > 2 and (str(target_name) in counts or min(counts.values()) == 1)


def without_rows_of_no_data(source: Source) -> WithoutRows | None:
    """The source without them, and with a note on them. None if there are none."""
    n_columns = min(len(source.candidates.has_role), _SEARCHED_COLUMNS)
    columns = [dtypes.usual(source.whole_column(Place(j))) for j in range(n_columns)]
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
    """The header of a joined file may still have its byte order mark."""
    name = str(column.name)
    try:
        return column.isin([name, f"\ufeff{name}"])
    except (TypeError, NotImplementedError, UnicodeError):  # lists
        return pd.Series(False, column.index)


def _headers(columns: list[pd.Series]) -> Array:
    """(rows,): whether at least half of a row's filled cells are the names of their columns."""
    n_names, n_filled = np.zeros((2, len(columns[0])), np.int8)
    for column in columns:
        n_filled += column.notna().to_numpy()
        if dtypes.family(column.dtype) < Family.CATEGORY:
            continue
        is_name = _is_its_name(column).to_numpy()
        # A column "spam" may well hold "spam" and "ham".
        if is_name.any() and column[~is_name].dropna().astype(str).nunique() > 1:
            n_names += is_name
    return np.asarray((n_names >= _MIN_AGREEING) & (2 * n_names >= n_filled))


def _row_of_totals(columns: list[pd.Series], is_header: Array) -> Array:
    """Its position, or nothing."""
    is_filled = np.any([column.notna().to_numpy() for column in columns], axis=0)
    rows = np.flatnonzero(is_filled & ~is_header)
    if len(rows) <= _MIN_SUMMED:
        return rows[:0]
    n_sums = sum(_adds_up(column.iloc[rows]) for column in columns)
    cells = [columns[0].index[rows[-1]], *(column.iloc[rows[-1]] for column in columns)]
    has_word = any(map(_says_total, cells))
    return rows[-1:] if n_sums + has_word >= _MIN_AGREEING else rows[:0]


def _adds_up(column: pd.Series) -> bool:
    """Whether the last cell is the sum of the others."""
    if dtypes.family(column.dtype) == Family.TEXT:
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
