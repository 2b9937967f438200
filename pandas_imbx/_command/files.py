"""Reads a file as its suffix, the flags and the baseline say, and refuses a damaged one.

What a cell means is left to the intake, so no word is taken for missing here and no zero is lost.
"""

import argparse
import csv
import io
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._check.expectations import Expectations
from pandas_imbx._errors import ImbxError, counted, listing, quote, warn
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.cells import READ_AS_MISSING, as_number, distinct_cells
from pandas_imbx._intake.classes import MAX_CLASSES
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.find_forms import as_read, decide_alone
from pandas_imbx._intake.forms import ISO, Form
from pandas_imbx._intake.times import Clock

STANDARD_INPUT = Path("-")
_DELIMITED, _PARQUET, _EXCEL, _JSON = "delimited text", "Parquet", "Excel", "JSON Lines"
KINDS = dict.fromkeys([".csv", ".tsv"], _DELIMITED) | dict.fromkeys([".parquet", ".pq"], _PARQUET)
KINDS |= dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _EXCEL)
KINDS |= dict.fromkeys([".jsonl", ".ndjson", ".json"], _JSON)
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst", ".tar")
# How each kind of file starts. These only explain a refusal, and never choose a reader.
_SIGNATURES = {
    _PARQUET: rb"PAR1",
    _EXCEL: rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    _JSON: rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"',
    "a compressed file": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ",
    "HTML or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|table|\?xml)",
    "a PDF": rb"%PDF-",
}
_SEPARATORS = ",;\t|"
_UNUSED = "\x1f"  # ASCII's unit separator, which no table's text holds
_FIRST_LINES, _LINES_AT_ONCE = 100, 50_000

Contents = Path | bytes


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading a file")
    group.add_argument("--sep", help="what parts the cells, if not a comma, semicolon, tab or bar")
    group.add_argument("--decimal", choices=[".", ","], help="where 1,250 could be read two ways")
    group.add_argument("--encoding", help="such as cp1252 or utf-16; UTF-8 by default")
    group.add_argument("--skiprows", type=int, metavar="N", help="the lines above the header")
    group.add_argument("--dates", nargs="+", default=[], metavar="COLUMN", help="must be dates")
    group.add_argument("--date-format", help="of --dates, such as %%d/%%m/%%Y")


def read_file(path: Path, flags: argparse.Namespace) -> pd.DataFrame:
    suffixes = [suffix for suffix in map(str.lower, path.suffixes) if suffix not in _COMPRESSED]
    kind = KINDS.get(suffixes[-1], _DELIMITED) if suffixes else _DELIMITED
    source: Contents = path
    if path == STANDARD_INPUT:
        source = sys.stdin.buffer.read()
    elif path.is_dir() and kind != _PARQUET:
        raise ImbxError(f"It is a folder. Name its files, as in {path / '*.csv'}.")
    elif path.is_fifo():  # It can be read only once.
        source = path.read_bytes()
    if not (path.is_dir() or path.suffix.lower() in _COMPRESSED):
        _require_kind(source, kind, flags)

    readers = {_DELIMITED: _delimited, _PARQUET: _parquet, _EXCEL: _excel, _JSON: _json_lines}
    try:
        return readers[kind](source, flags)
    except UnicodeError as error:
        raise ImbxError(f"{error}. Give the file's encoding with --encoding.") from error


def _opened(source: Contents) -> Any:
    return io.BytesIO(source) if isinstance(source, bytes) else source


def _require_kind(source: Contents, kind: str, flags: argparse.Namespace) -> None:
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        start = file.read(_FIRST_LINES)
    if not start:
        raise ImbxError("It is empty.")
    is_text = kind in (_DELIMITED, _JSON)
    found = next((name for name, mark in _SIGNATURES.items() if re.match(mark, start)), None)
    if found is None and is_text and b"\0" in start and not flags.encoding:
        raise ImbxError("It is not UTF-8 text. Give its encoding, such as utf-16, with --encoding.")
    if found != kind and (found or not is_text):
        raise ImbxError(
            f"By its name it is {kind}, but it holds {found or 'something else'}. Save it under "
            "a name with the right suffix."
        )


def _lines(source: Contents, flags: argparse.Namespace, n_lines: int | None = None) -> list[str]:
    """Those that are not blank. Through pandas, which unpacks a file by its suffix."""
    lines = pd.read_csv(
        _opened(source),
        sep=_UNUSED,
        names=[0],
        dtype=object,
        na_filter=False,
        quoting=csv.QUOTE_NONE,
        encoding=flags.encoding,
        skiprows=flags.skiprows,
        nrows=n_lines,
    )
    return list(lines[0])


def _separator(lines: list[str]) -> str:
    in_header = "".join(mark for mark in _SEPARATORS if mark in lines[0])
    if len(in_header) == 1:
        return in_header
    try:
        found = csv.Sniffer().sniff("\n".join(lines), in_header or " ").delimiter
    except csv.Error:
        return max(_SEPARATORS, key=lines[0].count)
    if found == " " and " " in lines[0] and not any(mark in "".join(lines) for mark in _SEPARATORS):
        raise ImbxError("Its cells seem to be parted by spaces. Say what parts them with --sep.")
    return found if in_header else ","


def _delimited(source: Contents, flags: argparse.Namespace) -> pd.DataFrame:
    first_lines = _lines(source, flags, _FIRST_LINES)
    if not first_lines:
        raise ImbxError("It has no header and no rows.")
    sep = flags.sep.replace("\\t", "\t") if flags.sep else _separator(first_lines)
    options: dict[str, Any] = {"sep": sep, "encoding": flags.encoding, "skiprows": flags.skiprows}
    if len(sep) > 1 and sep != r"\s+":  # pandas would take it for a pattern, and ignore quotes.
        source = "\n".join(_lines(source, flags)).replace(sep, _UNUSED).encode()
        options = {"sep": _UNUSED}
    options |= {"keep_default_na": False, "skipinitialspace": True, "index_col": False}

    header = pd.read_csv(_opened(source), header=None, nrows=1, dtype=str, **options).iloc[0]
    options |= {"header": 0, "names": range(len(header))}
    try:
        # pandas only warns when it cuts off the cells for which the header has no name.
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            head = pd.read_csv(_opened(source), nrows=_FIRST_LINES, dtype=str, **options)
            # Nothing is lost of a number such as 12.5, and pandas reads those far more quickly.
            as_text = {j: str for j, cells in head.items() if not _has_fractions(cells)}
            rows = pd.read_csv(
                _opened(source), dtype=as_text, na_values=[""], low_memory=False, **options
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        cause = "" if isinstance(error, Warning) else f" ({str(error).strip()})"
        raise ImbxError(
            f"Some lines do not fit the header's {counted(len(header), 'cell')}{cause}. If a title "
            "stands above the header, pass --skiprows. Otherwise check --sep and the quotes."
        ) from error
    frame = _under_header(header.tolist(), rows)
    if rows.iloc[:, -1].isna().any():
        _require_whole_lines(source, options)
    if options["sep"] == _UNUSED:
        frame = frame.replace(_UNUSED, sep.replace("\\", r"\\"), regex=True)
    return frame


def _has_fractions(cells: pd.Series) -> bool:
    """Three digits after a point may be thousands."""
    return bool(cells.str.fullmatch(r"-?[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,})").any())


def _require_whole_lines(source: Contents, options: dict[str, Any]) -> None:
    """Only pandas' slower engine tells a cell that is absent from one that is empty."""
    slowly: dict[str, Any] = options | {
        "engine": "python",
        "dtype": object,
        "chunksize": _LINES_AT_ONCE,
    }
    with pd.read_csv(_opened(source), **slowly) as chunks:
        is_short = np.concatenate([chunk.iloc[:, -1].isna() for chunk in chunks])
    if is_short[-1] and is_short.sum() == 1:
        raise ImbxError(
            "Its last line has fewer cells than the header. The file seems to be cut short, or to "
            "end in a note."
        )
    if is_short.any():  # Some programs leave out the empty cells at the end of a line.
        warn(
            f"Found fewer cells than the header has on {counted(is_short.sum(), 'row')}, first on "
            f"row {is_short.argmax() + 1:,}. The last cells there were taken for empty."
        )


def _under_header(header: list[Any], rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with these names. A column with neither a name nor a cell is no column."""
    is_named = np.array([not pd.isna(name) and bool(str(name).strip()) for name in header])
    is_kept = is_named | rows.notna().any().to_numpy()
    names = [name if is_named[j] else f"Unnamed: {j}" for j, name in enumerate(header)]
    names = [name for name, keeps in zip(names, is_kept, strict=True) if keeps]
    rows = rows.loc[:, is_kept]

    is_titled = 2 * is_named.sum() < len(names) or (len(names) == 2 and not is_named[1])
    if is_titled or not names:
        raise ImbxError(
            f"Its first line seems to be no header: {listing(names, most=2) or 'it is empty'}. "
            "Pass the number of lines above the header as --skiprows."
        )
    if any(re.fullmatch(r"-?\d+[.,]\d+", str(name)) for name in names) and _reads_as_a_row(
        names, rows
    ):
        raise ImbxError(f"It has no header: its first line holds {listing(names, most=3)}.")
    if doubled := [name for name, count in Counter(names).items() if count > 1]:
        raise ImbxError(f"Its header has {listing(doubled)} more than once. Keep one of each.")
    again = rows
    for j, name in enumerate(names):
        if len(again) and not str(name).startswith("Unnamed: "):
            again = again[again.iloc[:, j].isin([name, f"\ufeff{name}"])]
    if len(again) and len(names) > 1 and not all(str(name).isdigit() for name in names):
        raise ImbxError(
            f"Its header stands again on row {again.index[0] + 1:,}, as when files are joined. "
            "Delete that line."
        )
    named: pd.DataFrame = rows.set_axis(names, axis=1)
    return named


def _reads_as_a_row(names: list[Any], rows: pd.DataFrame) -> bool:
    """Columns may well be named by numbers, such as wavelengths, but then not by their cells."""
    return any(rows.iloc[:, j].isin([name]).any() for j, name in enumerate(names))


def _excel(source: Contents, flags: argparse.Namespace) -> pd.DataFrame:
    try:
        sheets = pd.read_excel(
            _opened(source),
            sheet_name=None,
            header=None,
            skiprows=flags.skiprows,
            dtype=object,
            keep_default_na=False,
            na_values=[""],
        )
    except ImportError as error:
        raise ImbxError(f"{error} The extra pandas-imbx[excel] reads xlsx files.") from error
    sizes = {name: sheet.count().sum() for name, sheet in sheets.items() if sheet.count().any()}
    if not sizes:
        raise ImbxError("It has no header and no rows.")
    largest = max(sizes, key=sizes.__getitem__)
    if others := [name for name in sizes if name != largest]:
        warn(f"Read the largest sheet, {quote(largest)}, and not {listing(others)}.")
    sheet = sheets[largest].dropna(how="all").reset_index(drop=True)
    return _typed(_under_header(sheet.iloc[0].tolist(), sheet.iloc[1:].reset_index(drop=True)))


def _json_lines(source: Contents, flags: argparse.Namespace) -> pd.DataFrame:
    """As a Series of records, since a frame would round long integers beside a null."""
    problem = "It is not JSON Lines, with one whole record on each line"
    options = {"typ": "series", "dtype": False, "precise_float": True}
    text = io.StringIO("\n".join(_lines(source, flags)))
    try:
        records = pd.read_json(text, lines=True, **options).tolist()  # type: ignore[call-overload]
    except ValueError as error:
        raise ImbxError(f"{problem}: {error}. It may be cut short, or be other JSON.") from error
    are_records = all(isinstance(record, dict) for record in records)
    if not are_records or (
        len(records) == 1 and any(isinstance(v, dict | list) for v in records[0].values())
    ):
        raise ImbxError(f"{problem}. Save it with to_json(orient='records', lines=True).")
    return _typed(pd.DataFrame(records, dtype=object))


def _typed(cells: pd.DataFrame) -> pd.DataFrame:
    """Integers beside a blank stay objects, of which the intake keeps every digit."""
    typed = cells.infer_objects()
    for j, (_, column) in enumerate(cells.items()):
        if pd.api.types.infer_dtype(column) == "integer" and column.isna().any():
            typed.isetitem(j, column.array)
    return typed


def _parquet(source: Contents, flags: argparse.Namespace) -> pd.DataFrame:
    options: dict[str, Any] = {"dtype_backend": "numpy_nullable"}
    if isinstance(source, Path) and source.is_dir():  # The first file alone would name the columns.
        import pyarrow.dataset

        files = pyarrow.dataset.dataset(source, partitioning="hive")
        schemas = [file.physical_schema for file in files.get_fragments()]
        stored = {name for schema in schemas for name in schema.names}
        # The keys in the names of folders are text, or zip=042 would be the number 42.
        keys = [(name, pyarrow.string()) for name in files.schema.names if name not in stored]
        schemas.append(pyarrow.schema(keys))
        options["schema"] = pyarrow.unify_schemas(schemas, promote_options="permissive")
    frame = pd.read_parquet(_opened(source), **options)
    for position, name in enumerate(frame.index.names):
        level = pd.Series(frame.index.get_level_values(position), frame.index)
        if name is None:
            continue
        if name not in frame:
            frame.insert(0, name, level.array)
        elif not level.astype(object).equals(frame[name].astype(object)):
            frame.insert(0, f"{name} (index)", level.array)
    return frame.reset_index(drop=True)


def same_name(name: Any, among: Iterable[Any]) -> Any:
    """The one name that is this but for case, spaces or type. If there is none, this name."""
    among = list(among)
    if name in among:
        return name
    alike = [other for other in among if _plain(other) == _plain(name)]
    return alike[0] if len(alike) == 1 else name


def _plain(name: Any) -> str:
    return "".join(str(name).split()).casefold()


def named_as_in(expected: Expectations, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with the baseline's names, where its own differ only by case or spaces."""
    wanted = expected.names
    others = [name for name in frame.columns if name not in wanted]
    # Names are compared only where they differ, which in a wide file is seldom.
    renamed = {same_name(name, others): name for name in wanted if name not in frame.columns}
    return frame.rename(columns=renamed)


def with_blanks_of(expected: Expectations, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with blanks for words such as "NA", in the columns where the baseline had them."""
    frame = frame.copy(deep=False)
    for name, column in expected.known.items():
        if column.kind == "levels" and name in frame:
            frame[name] = column.with_blanks(frame[name])
    return frame


def with_flags_applied(flags: argparse.Namespace, frame: pd.DataFrame) -> pd.DataFrame:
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
            frame[name] = _with_decimal_mark(column, flags.decimal)
    return frame


def _as_dates(column: pd.Series, pattern: str | None) -> pd.Series:
    if column.dtype.kind == "M" or column.isna().all():
        return column
    form, _, problem = decide_alone(column.astype(object))
    if pattern or (form is None and not problem):
        has_zone = column.astype(str).str.contains(r":\d\d ?(?:Z|[-+]\d)").any()
        form = Form("datetime64[ns, UTC]" if has_zone else "datetime64[ns]", pattern or ISO)
    if form and not form.is_date:  # Spreadsheets count days, and JSON milliseconds.
        numbers = form.as_floats(column.astype(object)).to_numpy()
        if clock := Clock.of(numbers, 0, "date", numbers.dtype):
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
    """The first different ones, without the likes of "NA"."""
    distinct = distinct_cells(column)
    cells = [] if distinct is None else distinct[1].iloc[: MAX_CLASSES + 1].tolist()
    return [cell for cell in cells if str(cell).strip() not in {"", *READ_AS_MISSING}]


def _booleans(column: pd.Series) -> dict[Any, bool] | None:
    """If every cell is true or false, as pandas would read it, what each stands for."""
    words = {cell: str(cell).strip().lower() for cell in _filled_cells(column)}
    if words and set(words.values()) <= {"true", "false"}:
        return {cell: word == "true" for cell, word in words.items()}
    return None


def _as_labels(column: pd.Series) -> pd.Series:
    """Numbers if they all are, and then "NA" is a missing label."""
    are_numbers = all(as_number(str(cell).strip()) is not None for cell in _filled_cells(column))
    return as_read(column) if are_numbers else column


def _with_decimal_mark(column: pd.Series, mark: str) -> pd.Series:
    """As numbers, if the intake would doubt that mark or take the other."""
    form, _, remark = decide_alone(column)
    if form is None or form.is_date or (form.pattern == mark and not remark):
        return column
    has_marks = column.astype(str).str.contains("[.,]").any()
    return as_read(column, Form(pattern=mark, unit=form.unit)) if has_marks else column
