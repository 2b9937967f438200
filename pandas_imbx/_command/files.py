"""Reads a file as its suffix says, and refuses a damaged one.

charset-normalizer turns bytes into text. ``delimited.py`` reads text with separators, and
``header.py`` finds the table there and in a sheet.
"""

import argparse
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import unquote

import pandas as pd
from pandas.io.common import get_handle  # type: ignore[import-not-found]

from pandas_imbx._command.delimited import OpenText, read_delimited
from pandas_imbx._command.header import find_header, under_header
from pandas_imbx._errors import ImbxError, counted, listing, quote, warn

STANDARD_INPUT = Path("-")  # its name on the command line
# The kinds of file, as messages name them.
_DELIMITED = "delimited text"
_PARQUET = "Parquet"
_EXCEL = "Excel"
_JSON = "JSON"
# The engine with which pandas reads each suffix of a workbook.
_ENGINES: dict[str, Any] = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".xls": "xlrd", ".ods": "odf"}
#: The kind of file that each suffix means. Any other suffix is read as delimited text.
KINDS = {
    **dict.fromkeys([".csv", ".tsv"], _DELIMITED),
    **dict.fromkeys([".parquet", ".pq"], _PARQUET),
    **dict.fromkeys(_ENGINES, _EXCEL),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _JSON),
}
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst", ".tar")  # suffixes that pandas unpacks
# How each kind of file starts. These only explain a refusal, and never choose a reader.
_SIGNATURES = {
    _PARQUET: rb"PAR1[\x00-\x08\x0e-\x1f]",
    _EXCEL: rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    _JSON: rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"',
    "a compressed file": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ",
    "HTML or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|table|\?xml)",
    "a PDF": rb"%PDF-",
}
_FIRST_BYTES = 100  # that are searched for a signature or a null byte; a judgement
# The encodings that are detected. Left to choose freely, the detector takes cp1252 for others.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_FIRST_ROWS = 100  # of a sheet, among which its header is sought; a judgement
# The columns in which Dask and pandas store an index that has no name.
_UNNAMED_INDEX = re.compile(r"__null_dask_index__|__index_level_\d+__")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"  # stands for a missing value in a folder's name

#: A file's path, or its bytes if it can be read only once.
Contents = Path | bytes


def read_file(path: Path, flags: argparse.Namespace) -> pd.DataFrame:
    """Reads the table in a file, in a folder of Parquet files, or on standard input.

    Messages call the file "it", and leave its name to the caller.
    """
    suffixes = [suffix for suffix in map(str.lower, path.suffixes) if suffix not in _COMPRESSED]
    kind = KINDS.get(suffixes[-1], _DELIMITED) if suffixes else _DELIMITED
    source: Contents = path
    if path == STANDARD_INPUT:
        source = sys.stdin.buffer.read()
    elif path.is_dir() and kind == _PARQUET:
        return _parquet_folder(path)
    elif path.is_dir():
        raise ImbxError(f"It is a folder. Name its files, as in {path / '*.csv'}.")
    elif path.is_fifo():  # It can be read only once.
        source = path.read_bytes()
    with _opened(source) as file:
        _require_kind(file.read(_FIRST_BYTES), kind)

    if kind in (_PARQUET, _EXCEL):
        with _opened(source) as file:
            if kind == _PARQUET:
                return _from_arrow(_read_parquet(file))
            return _excel(file, _ENGINES[suffixes[-1]], flags)
    open_text = partial(_as_text, source, flags.encoding or _encoding_of(source))
    try:
        return _json(open_text) if kind == _JSON else read_delimited(open_text, flags)
    except UnicodeError as error:
        raise ImbxError(f"{error}. Give the file's encoding with --encoding.") from error


@contextmanager
def _opened(source: Contents) -> Iterator[Any]:
    """Opens the contents as a binary file, which pandas unpacks if its suffix says to."""
    given = io.BytesIO(source) if isinstance(source, bytes) else source
    with get_handle(given, "rb", compression="infer", is_text=False) as handles:
        yield handles.handle


@contextmanager
def _as_text(source: Contents, encoding: str) -> Iterator[TextIO]:
    """Opens the contents as text, without a UTF-8 byte order mark and with line ends untouched."""
    is_utf8 = encoding.lower().replace("_", "-") in ("utf-8", "utf8")
    encoding = "utf-8-sig" if is_utf8 else encoding
    with _opened(source) as file, io.TextIOWrapper(file, encoding, newline="") as text:
        yield text


def _encoding_of(source: Contents) -> str:
    """Detects which of ``_ENCODINGS`` the contents are in, and refuses them if in none.

    It warns of Windows-1252, since text in any other single-byte encoding may pass for that.
    """
    from charset_normalizer import from_bytes

    with _opened(source) as file:
        content = file.read()
    found = from_bytes(content, cp_isolation=_ENCODINGS).best()
    if found is None or (found.encoding != "utf_16" and b"\0" in content[:_FIRST_BYTES]):
        raise ImbxError(
            "It is not text in UTF-8, UTF-16 or Windows-1252. Give its encoding with --encoding."
        )
    if found.encoding == "cp1252" and not content.isascii():
        warn("Read it as Windows-1252. If its letters are of another alphabet, pass --encoding.")
    return str(found.encoding)


def _require_kind(start: bytes, kind: str) -> None:
    """Refuses a file that is empty, or whose first bytes contradict the kind that its name says."""
    if not start:
        raise ImbxError("It is empty.")
    found = next((name for name, mark in _SIGNATURES.items() if re.match(mark, start)), None)
    needs_a_signature = kind not in (_DELIMITED, _JSON)
    if found != kind and (found or needs_a_signature):
        raise ImbxError(
            f"By its name it is {kind}, but it holds {found or 'something else'}. Save it under "
            "a name with the right suffix."
        )


def _excel(file: Any, engine: Any, flags: argparse.Namespace) -> pd.DataFrame:
    """Reads the sheet of a workbook that has the most filled cells, and warns of any others.

    Hidden sheets are passed over where the engine is openpyxl.
    """
    try:
        with pd.ExcelFile(file, engine=engine) as book:
            sheets = {
                name: pd.read_excel(
                    book, name, header=None, skiprows=flags.skiprows, dtype=object, na_filter=False
                )
                for name in book.sheet_names
                if engine != "openpyxl" or book.book[name].sheet_state == "visible"
            }
    except ImportError as error:
        raise ImbxError(f"{error} The extra pandas-imbx[excel] reads xlsx files.") from error
    # A blank cell comes as an empty string, and one with an error as NaN.
    sizes = {name: int(sheet.ne("").to_numpy().sum()) for name, sheet in sheets.items()}
    if not any(sizes.values()):
        raise ImbxError("It has no header and no rows.")
    largest = max(sizes, key=sizes.__getitem__)
    if others := [name for name in sizes if name != largest and sizes[name]]:
        warn(f"Read the largest sheet, {quote(largest)}, and not {listing(others)}.")
    sheet = sheets[largest]
    if n_errors := int(sheet.isna().to_numpy().sum()):
        warn(f"Took for missing {counted(n_errors, 'cell')} with an error, such as #DIV/0!.")

    is_filled = sheet.ne("")
    sheet = sheet.loc[is_filled.any(axis=1), is_filled.any()]
    first_records = sheet[:_FIRST_ROWS].to_numpy().tolist()
    start = find_header(first_records, is_first=flags.skiprows is not None)
    cells = sheet.iloc[start + 1 :].to_numpy(object, copy=True)
    cells[cells == ""] = None
    return _typed(under_header(sheet.iloc[start].tolist(), pd.DataFrame(cells, dtype=object)))


def _json(open_text: OpenText) -> pd.DataFrame:
    """Reads an array of records, or one record on each line.

    The standard library parses them, since pandas would round or wrap long integers.
    """
    problem = "It is neither an array of records nor one record on each line"
    with open_text() as file:
        text = file.read().strip()
    try:
        if text.startswith("["):
            records = json.loads(text)
        else:
            records = [json.loads(line) for line in text.split("\n") if line.strip()]
    except ValueError as error:
        raise ImbxError(f"{problem}: {error}. It may be cut short, or be other JSON.") from error
    are_records = all(isinstance(record, dict) for record in records)
    # One object that holds lists or objects is a whole frame, in another of to_json's layouts.
    if not are_records or (
        len(records) == 1 and any(isinstance(v, dict | list) for v in records[0].values())
    ):
        raise ImbxError(f"{problem}. Save it with to_json(orient='records').")
    return _typed(pd.DataFrame(records, dtype=object))


def _typed(cells: pd.DataFrame) -> pd.DataFrame:
    """Gives each column of objects the dtype that its cells call for.

    Integers beside a blank stay objects, since floats could round them. The intake keeps every
    digit of those.
    """
    typed = cells.infer_objects()
    for j, (_, column) in enumerate(cells.items()):
        if pd.api.types.infer_dtype(column) == "integer" and column.isna().any():
            typed.isetitem(j, column.array)
    return typed


def _read_parquet(file: Any) -> Any:
    """Reads one Parquet file as an Arrow table.

    Spark's timestamps are read in microseconds, since in nanoseconds those after 2262 would wrap.
    """
    from pyarrow.parquet import ParquetFile

    return ParquetFile(file, coerce_int96_timestamp_unit="us").read()


def _parquet_folder(folder: Path) -> pd.DataFrame:
    """Reads a folder of Parquet files as one frame, with the columns of all of them.

    A subfolder named like "year=2023" (Hive partitioning) adds that column to the files in it.
    """
    import pyarrow
    import pyarrow.dataset

    tables = []
    for name in pyarrow.dataset.dataset(folder).files:
        with open(name, "rb") as file:
            table = _read_parquet(file)
        for subfolder in Path(name).resolve().relative_to(folder.resolve()).parent.parts:
            column, has_value, value = map(unquote, subfolder.partition("="))
            if has_value and column not in table.column_names:
                # The value stays text, or zip=042 would become 42.
                cell = pyarrow.scalar(None if value == _NO_KEY else value, pyarrow.string())
                table = table.append_column(column, pyarrow.repeat(cell, len(table)))
        tables.append(table)
    if not tables:
        raise ImbxError("It is a folder with no file in it.")

    # A column may be a category in one file and plain in another. It is then made plain in all.
    plain = {f.name for t in tables for f in t.schema if not pyarrow.types.is_dictionary(f.type)}
    for position, table in enumerate(tables):
        fields = [
            f.with_type(f.type.value_type)
            if f.name in plain and pyarrow.types.is_dictionary(f.type)
            else f
            for f in table.schema
        ]
        tables[position] = table.cast(pyarrow.schema(fields, table.schema.metadata))
    return _from_arrow(pyarrow.concat_tables(tables, promote_options="permissive"))


def _from_arrow(table: Any) -> pd.DataFrame:
    """Converts an Arrow table to a frame whose index only numbers the rows.

    A stored index becomes a column if it has a name, and is dropped otherwise. Integers and
    booleans get nullable dtypes, so that integers beside a blank keep every digit.
    """
    import pyarrow

    def nullable(kind: Any) -> Any:
        if pyarrow.types.is_integer(kind):  # Arrow's "uint8" is pandas' "UInt8".
            return pd.api.types.pandas_dtype(str(kind).title().replace("Ui", "UI"))
        return pd.BooleanDtype() if pyarrow.types.is_boolean(kind) else None

    frame: pd.DataFrame = table.to_pandas(types_mapper=nullable)
    for position, name in enumerate(frame.index.names):
        level = pd.Series(frame.index.get_level_values(position), frame.index)
        if name is None:
            continue
        if name not in frame:
            frame.insert(0, name, level.array)
        elif not level.astype(object).equals(frame[name].astype(object)):
            frame.insert(0, f"{name} (index)", level.array)
    unnamed = [name for name in frame.columns if _UNNAMED_INDEX.fullmatch(str(name))]
    return frame.drop(columns=unnamed).reset_index(drop=True)
