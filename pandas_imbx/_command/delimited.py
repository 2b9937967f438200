"""Reads text whose cells are parted by a separator, and makes sure that no row is lost.

CleverCSV finds the *dialect*, which is the separator and the quoting, and pandas reads the rows. A
*line* is one of the file. A *record* is the list of cells that makes one row or the header, and
takes several lines if a quoted cell has a line break. The *body* is whatever follows the header.
"""

import argparse
import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any, TextIO

import numpy as np
import pandas as pd

from pandas_imbx._command.flags import with_decimal_mark
from pandas_imbx._command.header import filled_width, find_header, has_row_names, under_header
from pandas_imbx._errors import ImbxError, counted, warn
from pandas_imbx._intake.find_forms import MAX_BANDS

_SEPARATORS = [",", ";", "\t", "|"]  # Left to choose freely, CleverCSV may take a space for one.
_UNUSED = "\x1f"  # ASCII's unit separator, which no table's text holds
_SPACES = r"\s+"  # as --sep, any run of white space
_LONGEST_CELL = 2**31 - 1  # characters; the highest limit that csv accepts on every platform

# These are judgements.
_FIRST_LINES = 100  # So many lines or records show the dialect, the header and which are fractions.
_DETECTED_CHARACTERS = 50_000  # CleverCSV gets those of the lines that fit in so many characters,
_FEWEST_LINES = 5  # but at least so many, however wide the file is.
# So many separators in a cell show that it has swallowed rows. An address on two lines has fewer.
_MIN_SWALLOWED = 4

#: Opens the file's text from its start.
OpenText = Callable[[], AbstractContextManager[TextIO]]


@dataclass(frozen=True)
class _Dialect:
    """How a file parts and quotes its cells, under the names that pandas and csv both use."""

    delimiter: str
    quotechar: str = '"'
    quoting: int = csv.QUOTE_MINIMAL
    escapechar: str | None = None
    skipinitialspace: bool = True

    def records(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """Splits lines into records. It takes no more lines than it needs for each."""
        return csv.reader(lines, **vars(self))


def read_delimited(open_text: OpenText, flags: argparse.Namespace) -> pd.DataFrame:
    """Reads a file of delimited text into a frame, by ``--sep``, ``--skiprows`` and ``--decimal``.

    Most columns stay text. What a cell means is left to the intake, so no word is taken for missing
    and no leading zero is lost.
    """
    sep = flags.sep.replace("\\t", "\t") if flags.sep else None
    if sep is None or len(sep) == 1:
        return _read_table(open_text, sep, flags)

    # pandas would take a longer separator for a pattern, and then ignore quotes. So one character
    # stands in for it, and is changed back where it was inside a cell.
    with open_text() as file:
        text = file.read()
    if sep == _SPACES:
        lines = (re.sub(r"\s+", " ", line.strip()) for line in text.splitlines())
        text = "\n".join(lines)
        return _read_table(lambda: io.StringIO(text), " ", flags)
    frame = _read_table(lambda: io.StringIO(text.replace(sep, _UNUSED)), _UNUSED, flags)
    return frame.replace(_UNUSED, sep.replace("\\", r"\\"), regex=True)


def _read_table(open_text: OpenText, sep: str | None, flags: argparse.Namespace) -> pd.DataFrame:
    """Reads text whose separator is one character, which is detected if ``sep`` is None."""

    @contextmanager
    def lines() -> Iterator[TextIO]:
        with open_text() as file:
            for _ in range(flags.skiprows or 0):
                file.readline()
            yield file

    with _cells_of_any_length():
        # 1. The first lines show the dialect and the header.
        with lines() as file:
            dialect = _detect(list(islice(file, _FIRST_LINES)), sep)
        with lines() as file:
            first = list(islice(dialect.records(file), _FIRST_LINES))
        start = find_header(first, is_first=flags.skiprows is not None)
        header, body = first[start], [record for record in first[start + 1 :] if record]
        body_width = max(map(filled_width, body), default=0)
        is_indexed = has_row_names(first[start:], body_width)
        header = ["row", *header] if is_indexed else header

        @contextmanager
        def lines_of_body() -> Iterator[TextIO]:
            with lines() as file:
                list(islice(dialect.records(file), start + 1))
                yield file

        # 2. pandas reads the rest.
        point_is_decimal = dialect.delimiter == "," and flags.decimal is None
        with lines_of_body() as file:
            rows = _read_rows(
                file, dialect, width=len(header), first=body, point_is_decimal=point_is_decimal
            )

        # 3. pandas silently pads a short line, and lets a stray quote swallow others. Check both.
        width = filled_width(header)
        _refuse_swallowed_lines(rows, dialect, width)
        if rows.iloc[:, width - 1].isna().any():
            with lines_of_body() as file:
                _require_whole_lines(dialect.records(file), width)
    if is_indexed:  # The rows' names are no feature.
        return under_header(header[1:], rows.iloc[:, 1:])
    return under_header(header, rows)


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    """Lifts the limits that csv and CleverCSV put on a cell's length, and then restores them."""
    import clevercsv

    limits = csv.field_size_limit(_LONGEST_CELL), clevercsv.field_size_limit(_LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(limits[0])
        clevercsv.field_size_limit(limits[1])


def _detect(lines: list[str], sep: str | None) -> _Dialect:
    """Finds the dialect from a file's first lines, and the user's separator if there is one."""
    from clevercsv import Detector

    lengths = np.cumsum([len(line) for line in lines])
    n_that_fit = int((lengths < _DETECTED_CHARACTERS).sum())
    sample = "".join(lines[: max(n_that_fit, _FEWEST_LINES)])
    if not sample.strip():
        raise ImbxError("It has no header and no rows.")
    found = Detector().detect(sample, delimiters=[sep] if sep else _SEPARATORS)
    if found is None and sep is None:
        raise ImbxError("It is not clear what parts its cells. Say so with --sep.")
    delimiter = sep or (found and found.delimiter) or ""
    if not delimiter:
        n_spaces = {line.count(" ") for line in lines if line.strip()}
        if min(n_spaces) > 0 and len(n_spaces) == 1:
            raise ImbxError(
                "Its cells seem to be parted by spaces. Say what parts them with --sep."
            )
        return _Dialect(_UNUSED)  # It has one column.
    if found is None or found.quotechar:
        escape = "\\" if found and found.escapechar == "\\" else None
        return _Dialect(delimiter, quotechar=(found and found.quotechar) or '"', escapechar=escape)
    # No cell here is quoted. Later ones may be, unless these lines use quotes as plain text, or are
    # parted by tabs, which seldom come with quoting.
    quotes_are_text = delimiter == "\t" or '"' in sample
    return _Dialect(delimiter, quoting=csv.QUOTE_NONE if quotes_are_text else csv.QUOTE_MINIMAL)


def _read_rows(
    file: TextIO, dialect: _Dialect, width: int, first: list[list[str]], point_is_decimal: bool
) -> pd.DataFrame:
    """Reads the body with pandas, as a (rows, width) frame, and refuses a row that is wider.

    Parameters
    ----------
    file : text file
        Open at the start of the body.
    dialect : _Dialect
    width : int
        The number of cells in the header.
    first : list of records
        The body's first records. They may end in separators, and so be longer than the header.
    point_is_decimal : bool
        Whether a point is known to be the decimal mark, as it is where commas part the cells.
    """
    n_cells = max([width, *map(len, first)])

    # Choose the columns that pandas may parse as numbers.
    head = pd.DataFrame(dict(enumerate(zip_longest(*first))), dtype=object)
    # Three digits after a point may be thousands, unless the point is known to be decimal.
    fraction = r"-?\d+\.\d+" if point_is_decimal else r"-?\d+\.(\d\d?|\d{4,})"
    of_fractions = [j for j in head if any(re.fullmatch(fraction, str(c)) for c in head[j])]
    # pandas reads a measurement far more quickly than the intake does. Few values may be codes.
    measurements = [j for j in of_fractions if head[j].nunique() > MAX_BANDS]
    dtypes: dict[Any, Any] = {j: str for j in range(n_cells) if j not in measurements}

    options: dict[str, Any] = {"keep_default_na": False, "na_values": [""], "low_memory": False}
    problem = f"Some lines do not fit the header's {counted(width, 'cell')}"
    remedy = "Check --sep and the quotes, or give the lines above the header as --skiprows."
    try:
        # pandas only warns when it cuts off the cells for which it has no name.
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            rows: pd.DataFrame = pd.read_csv(
                file,
                names=range(n_cells),
                index_col=False,
                dtype=dtypes,
                **vars(dialect),
                **options,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        cause = "" if isinstance(error, Warning) else f" ({str(error).strip()}, under the header)"
        raise ImbxError(f"{problem}{cause}. {remedy}") from error
    if n_cells > width:
        if (is_long := rows.iloc[:, width:].notna().any(axis=1)).any():
            raise ImbxError(f"{problem}, first on row {is_long.argmax() + 1:,}. {remedy}")
        rows = rows.iloc[:, :width].copy()

    # The intake cannot see the separator, so it might take the point of "1.250" to part thousands.
    if point_is_decimal:
        for j in of_fractions:
            if rows[j].dtype.kind != "f" and head[j].str.fullmatch(r"-?\d+\.\d{3}").any():
                rows[j] = with_decimal_mark(rows[j], ".")
    return rows


def _refuse_swallowed_lines(rows: pd.DataFrame, dialect: _Dialect, width: int) -> None:
    """Raises an error if a stray quote has made one cell of several rows, or warns if it may have.

    A cell that starts with a quote runs on to the next quote, over any lines between. ``width`` is
    the number of cells in the header.
    """
    if dialect.quoting == csv.QUOTE_NONE or width < 2:
        return
    doubtful = []
    for _, column in rows.items():
        if column.dtype.kind in "fiub" or not column.notna().any():
            continue
        for row in np.flatnonzero(column.str.contains("\n", regex=False, na=False)):
            cell = column.iloc[row]
            n_lines = cell.count("\n")
            # A runaway cell ends in the column where it began, or its row would have the wrong
            # length. So it holds a whole row's separators for each line, unlike most true cells.
            n_separators = cell.count(dialect.delimiter)
            if n_separators != n_lines * (width - 1):
                continue
            finding = f"A quote on row {row + 1:,} is closed only {counted(n_lines, 'line')} later"
            if n_separators >= _MIN_SWALLOWED:
                raise ImbxError(f"{finding}, which makes one cell of those rows. Mend the quotes.")
            doubtful.append(finding)
    if doubtful:
        warn(
            f"{doubtful[0]}, so those lines were read as one row. If they are not, mend the quotes."
        )


def _require_whole_lines(records: Iterable[list[str]], width: int) -> None:
    """Warns of records with fewer than ``width`` cells, and refuses a file that seems cut short.

    It seems so if its last record is the only short one.
    """
    not_blank = (record for record in records if len(record) > 1 or "".join(record).strip())
    lengths = np.fromiter(map(len, not_blank), np.intp)
    is_short = lengths < width
    if is_short[-1:].any() and is_short.sum() == 1:
        raise ImbxError(
            "Its last line has fewer cells than the header. The file seems to be cut short, or to "
            "end in a note."
        )
    if is_short.any():  # Some programs leave out the empty cells at the end of a line.
        warn(
            f"Found fewer cells than the header has on {counted(is_short.sum(), 'row')}, first on "
            f"row {is_short.argmax() + 1:,}. The last cells there were taken for empty."
        )
