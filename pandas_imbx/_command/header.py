"""Finds the table in a text file or a sheet: its header, and the columns under that.

A *record* is the list of cells in one row of the file. Those above the header are *titles*, and
those under it are the *body*.
"""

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
    """Counts a record's cells, without the blank ones at its end."""
    return max((j + 1 for j, cell in enumerate(record) if str(cell).strip()), default=0)


def find_header(records: Sequence[Record], is_first: bool) -> int:
    """Returns the header's position among a file's first records, and warns of titles above it.

    The header is the first record that is as wide as the body. With ``is_first``, the user has
    skipped whatever stood above it, so it is the first that is not blank.
    """
    filled = [position for position, record in enumerate(records) if filled_width(record)]
    if not filled:
        raise ImbxError("It has no header and no rows.")
    if is_first:
        return filled[0]
    # The body's records have the commonest length. Counting from the end breaks a tie their way.
    lengths = Counter(len(records[position]) for position in filled[::-1])
    [(usual_length, _)] = lengths.most_common(1)
    width = max(filled_width(records[p]) for p in filled if len(records[p]) == usual_length)
    found = next((p for p in filled if _is_as_wide(records[p:], width)), filled[0])

    above = [records[position] for position in filled if position < found]
    # A line such as "sep=;" is a hint for Excel, and not worth a warning.
    titles = [_as_text(record) for record in above if not str(record[0]).startswith("sep=")]
    # If what was found has numbers, with names above it, then the true header is too short.
    if titles and any(map(_is_number, records[found])) and any(map(_looks_like_names, above)):
        raise ImbxError(
            f"Its lines have {width:,} cells, and its header {listing(titles, most=1)} has fewer. "
            "Mend it, or give the number of lines above the header as --skiprows."
        )
    if titles:
        warn(f"Skipped {counted(len(titles), 'line')} above the header: {listing(titles, most=2)}.")
    return found


def _is_as_wide(records: Sequence[Record], width: int) -> bool:
    """Whether the first record could be the header of a body of ``width`` columns.

    More than half of its cells must be filled, since a title may have been padded with blanks.
    """
    is_named = [bool(str(cell).strip()) for cell in records[0]]
    if has_row_names(records, width):
        return True
    is_named[0] = is_named[0] or is_named[1:2] == [True]  # pandas gives its index no name.
    return len(is_named) >= width and 2 * sum(is_named) > width


def has_row_names(records: Sequence[Record], width: int) -> bool:
    """Whether the first record is a header as R writes it, with no cell above the rows' names.

    It is then one cell short of the body's ``width``, and each row starts with a different cell.
    """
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
    """Whether a record is more like a header than a title: three cells or more, and no number."""
    return filled_width(record) > 2 and not any(map(_is_number, record))


def _as_text(record: Record) -> str:
    return " ".join(" ".join(map(str, record)).split())


def under_header(header: Record, rows: pd.DataFrame) -> pd.DataFrame:
    """Names the columns of ``rows`` by the header, and refuses a header that is none or repeats.

    A column with neither a name nor a cell is dropped. One with cells but no name is named as
    ``read_csv`` would name it. ``rows`` itself may be changed.
    """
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
    """Whether some name also occurs as a cell of its column, which shows the header to be a row.

    Numbers alone do not show that, since columns may be named by numbers such as wavelengths.
    """
    return any(rows.iloc[:, j].isin([name]).any() for j, name in enumerate(names))
