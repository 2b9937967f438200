"""Reads text whose cells are parted by a separator, and makes sure that no row is lost.

CleverCSV names the separator and the quoting, and pandas reads the rows.
"""

import argparse
import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pandas as pd

from pandas_imbx._command.flags import with_decimal_mark
from pandas_imbx._command.header import filled_width, find_header, has_row_names, under_header
from pandas_imbx._errors import ImbxError, counted, warn
from pandas_imbx._intake.find_forms import MAX_BANDS

_SEPARATORS = [",", ";", "\t", "|"]  # Left free, CleverCSV may take a space for one.
_UNUSED = "\x1f"  # ASCII's unit separator, which no table's text holds
_SPACES = r"\s+"
_FIRST_LINES = 100  # that show the dialect, the header and the columns of fractions
_FEWEST_LINES = 5  # of a wide file, that CleverCSV gets
_DETECTED_CHARACTERS = 50_000
_MIN_SWALLOWED = 4  # separators in one cell; an address on two lines has fewer
_LONGEST_CELL = 2**31 - 1  # characters

#: Opens the file's text from its start.
OpenText = Callable[[], AbstractContextManager[TextIO]]


@dataclass(frozen=True)
class _Dialect:
    """Its fields have the names that both pandas and the csv module give them."""

    delimiter: str
    quotechar: str = '"'
    quoting: int = csv.QUOTE_MINIMAL
    escapechar: str | None = None
    skipinitialspace: bool = True

    def records(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, **vars(self))


def read_delimited(open_text: OpenText, flags: argparse.Namespace) -> pd.DataFrame:
    """What a cell means is left to the intake, so no word is taken for missing, nor a zero lost."""
    sep = flags.sep.replace("\\t", "\t") if flags.sep else None
    if sep is None or len(sep) == 1:
        return _read_table(open_text, sep, flags)

    # pandas would take a longer one for a pattern, and ignore quotes.
    with open_text() as file:
        text = file.read()
    if sep == _SPACES:
        lines = (re.sub(r"\s+", " ", line.strip()) for line in text.splitlines())
        text = "\n".join(lines)
        return _read_table(lambda: io.StringIO(text), " ", flags)
    frame = _read_table(lambda: io.StringIO(text.replace(sep, _UNUSED)), _UNUSED, flags)
    return frame.replace(_UNUSED, sep.replace("\\", r"\\"), regex=True)


def _read_table(open_text: OpenText, sep: str | None, flags: argparse.Namespace) -> pd.DataFrame:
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
        is_indexed = has_row_names(first[start:], max(map(filled_width, body), default=0))
        header = ["row", *header] if is_indexed else header

        @contextmanager
        def lines_of_body() -> Iterator[TextIO]:
            with lines() as file:
                list(islice(dialect.records(file), start + 1))
                yield file

        # 2. pandas reads the rest.
        point_is_decimal = dialect.delimiter == "," and flags.decimal is None
        with lines_of_body() as file:
            rows = _read_rows(file, dialect, len(header), body, point_is_decimal)

        # 3. It fills up a short line, and lets a stray quote swallow others, without a word.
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
    import clevercsv

    limits = csv.field_size_limit(_LONGEST_CELL), clevercsv.field_size_limit(_LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(limits[0])
        clevercsv.field_size_limit(limits[1])


def _detect(lines: list[str], sep: str | None) -> _Dialect:
    from clevercsv import Detector

    lengths = np.cumsum([len(line) for line in lines])
    sample = "".join(lines[: max(int((lengths < _DETECTED_CHARACTERS).sum()), _FEWEST_LINES)])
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
        return _Dialect(delimiter, (found and found.quotechar) or '"', escapechar=escape)
    # Where these lines have no quote, later ones may, except that tabs seldom come with any.
    quotes_are_text = delimiter == "\t" or '"' in sample
    return _Dialect(delimiter, quoting=csv.QUOTE_NONE if quotes_are_text else csv.QUOTE_MINIMAL)


def _read_rows(
    file: TextIO, dialect: _Dialect, width: int, first: list[list[str]], point_is_decimal: bool
) -> pd.DataFrame:
    """(rows, ``width``) cells. ``first`` has the first records, which may end in separators."""
    n_cells = max([width, *map(len, first)])
    head = pd.DataFrame(first, columns=range(max(map(len, first), default=0)), dtype=object)
    # Three digits after a point may be thousands, except between commas.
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
    for j in of_fractions if point_is_decimal else []:
        if rows[j].dtype.kind != "f" and head[j].str.fullmatch(r"-?\d+\.\d{3}").any():
            rows[j] = with_decimal_mark(rows[j], ".")
    return rows


def _refuse_swallowed_lines(rows: pd.DataFrame, dialect: _Dialect, width: int) -> None:
    """A cell that starts with a stray quote runs on to the next one, over any lines between."""
    if dialect.quoting == csv.QUOTE_NONE or width < 2:
        return
    doubtful = []
    for _, column in rows.items():
        if column.dtype.kind in "fiub" or not column.notna().any():
            continue
        for row in np.flatnonzero(column.str.contains("\n", regex=False, na=False)):
            cell = column.iloc[row]
            n_lines = cell.count("\n")
            # It ends in its own column, or the row would have the wrong length. So each line brings
            # all its separators, which those of a true cell seldom do.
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
    lengths = np.fromiter((len(r) for r in records if len(r) > 1 or "".join(r).strip()), np.intp)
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
