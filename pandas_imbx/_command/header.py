"""Finds the table in a text file or a sheet: its header, and the columns under that."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, counted, listing, warn
from pandas_imbx._intake.cells import kind_of

#: The cells of one line or row. A blank cell is an empty string.
Record = Sequence[Any]


def filled_width(record: Record) -> int:
    """The number of its cells, without the blank ones at its end."""
    return max((j + 1 for j, cell in enumerate(record) if str(cell).strip()), default=0)


def find_header(records: Sequence[Record], is_first: bool) -> int:
    """The position of the first record that is as wide as the body. It warns of any above that.

    ``is_first`` says that the user has skipped whatever stood above it.
    """
    filled = [position for position, record in enumerate(records) if filled_width(record)]
    if not filled:
        raise ImbxError("It has no header and no rows.")
    if is_first:
        return filled[0]
    usual = Counter(len(records[position]) for position in filled[::-1]).most_common(1)[0][0]
    width = max(filled_width(records[p]) for p in filled if len(records[p]) == usual)
    found = next((p for p in filled if _is_as_wide(records[p:], width)), filled[0])

    above = [records[position] for position in filled if position < found]
    titles = [_as_text(record) for record in above if not str(record[0]).startswith("sep=")]
    if titles and any(map(_is_number, records[found])) and any(map(_looks_like_names, above)):
        raise ImbxError(
            f"Its lines have {width:,} cells, and its header {listing(titles, most=1)} has fewer. "
            "Mend it, or give the number of lines above the header as --skiprows."
        )
    if titles:
        warn(f"Skipped {counted(len(titles), 'line')} above the header: {listing(titles, most=2)}.")
    return found


def _is_as_wide(records: Sequence[Record], width: int) -> bool:
    """Of the first of these. A title that was padded with blanks has few cells that are filled."""
    names = [bool(str(cell).strip()) for cell in records[0]]
    if has_row_names(records, width):
        return True
    names[0] = names[0] or names[1:2] == [True]  # pandas gives its index no name.
    return len(names) >= width and 2 * sum(names) > width


def has_row_names(records: Sequence[Record], width: int) -> bool:
    """Whether the first record is a header as R writes it, with no cell above the rows' names."""
    header, *body = records
    body = [record for record in body if record]
    if not body or not len(header) == filled_width(header) == width - 1:
        return False
    are_names = len({record[0] for record in body}) == len(body)
    is_data = any(map(_is_number, body[0]))
    return are_names and is_data and all(len(record) == width for record in body[:-1])


def _is_number(cell: Any) -> bool:
    return kind_of(str(cell).strip()) in ("number", "padded")


def _looks_like_names(record: Record) -> bool:
    return filled_width(record) > 2 and not any(map(_is_number, record))


def _as_text(record: Record) -> str:
    return " ".join(" ".join(map(str, record)).split())


def under_header(header: Record, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with these names. A column with neither a name nor a cell is no column."""
    is_named = np.array([bool(str(name).strip()) for name in header])
    is_kept = is_named.copy()
    is_kept[~is_named] = rows.loc[:, ~is_named].notna().any().to_numpy()
    names = [name if is_named[j] else f"Unnamed: {j}" for j, name in enumerate(header)]
    names = [name for name, keeps in zip(names, is_kept, strict=True) if keeps]
    rows = rows if is_kept.all() else rows.loc[:, is_kept]

    if 2 * is_named.sum() < len(names):
        raise ImbxError(
            f"Its first line seems to be no header: {listing(names, most=2)}. Pass the number of "
            "lines above the header as --skiprows."
        )
    has_fraction = any(re.fullmatch(r"-?\d+[.,]\d+", str(name)) for name in names)
    if has_fraction and _reads_as_a_row(names, rows):
        raise ImbxError(f"It has no header: its first line holds {listing(names, most=3)}.")
    if doubled := [name for name, count in Counter(names).items() if count > 1]:
        raise ImbxError(f"Its header has {listing(doubled)} more than once. Keep one of each.")
    rows.columns = pd.Index(names)
    return rows


def _reads_as_a_row(names: list[Any], rows: pd.DataFrame) -> bool:
    """Columns may well be named by numbers, such as wavelengths, but then not by their cells."""
    return any(rows.iloc[:, j].isin([name]).any() for j, name in enumerate(names))
