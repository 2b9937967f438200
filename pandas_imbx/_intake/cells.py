"""Says what a cell is and what it means, however a file or a dtype has spelt it.

A cell's *kind* is what its text looks like, such as a number, a date or a placeholder for a missing
value (``kind_of``). Its *meaning* is its value whatever its type, so that 1, 1.0 and "1" are equal
(``meaning``). A column is held as ``Cells``: its distinct values, the *levels*, and each row's
*code* into them, so that each distinct cell is looked at once. The code -1 is a missing cell, and
indexing by the codes gives it whatever was appended to an array of one element for each level.
"""

import datetime
import re
import unicodedata
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._intake.dtypes import (
    OBJECT_TIMES,
    Family,
    factorize,
    factorize_objects,
    family,
    in_seconds,
)
from pandas_imbx._numerics import Array
from pandas_imbx._parallel import default_settings

# The pieces of the patterns in _KINDS, which ignore case.
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# A time of day, or a duration, with any seconds, AM or PM, and time zone.
_CLOCK = r"\d{1,3}:\d\d(:\d\d([.,]\d+)?)?\s?([ap]m)?\s?(z|utc|[+-]\d\d(:?\d\d)?)?"
_YEAR = r"(19|20)\d\d"
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_NUMBER_IN_DATE = r"\d{1,4}(st|nd|rd|th)?"
_BETWEEN = r"( of | de |[-/.,' ]{0,2})"  # what parts a day, a month's name and a year
_ANY_MONTH = r"[^\W\d]{3,10}\.?"  # a word that could name a month in some language
# A date without its time of day.
_DAY = _WEEKDAY + "({})".format(
    "|".join(
        [
            # 2023-12-31 and 31.12.23
            r"\d{1,4}[-/.]\s?\d{1,2}[-/.]\s?\d{1,4}",
            # 2023-12, 2023M12, 2023_12_31 and 12/2023
            rf"{_YEAR}[-/ _m](0[1-9]|1[0-2])([ _]\d\d)?|(0?[1-9]|1[0-2])[-/]{_YEAR}",
            # 31 Dec 2023, December 31st, and Dec 31 23:59:59 UTC 2023
            rf"({_NUMBER_IN_DATE}{_BETWEEN})?{_MONTH}({_BETWEEN}{_NUMBER_IN_DATE}){{1,2}}"
            rf"( {_CLOCK}( [a-z]{{3,4}})? {_YEAR})?",
            # 31-Dec
            rf"{_NUMBER_IN_DATE}{_BETWEEN}{_MONTH}",
            # 31 de diciembre de 2023: any word will do between a day and a year.
            rf"\d{{1,2}}{_BETWEEN}{_ANY_MONTH}{_BETWEEN}{_YEAR}",
            # Quarters, weeks and halves: 2023Q4, 2023-W52-7 and H2 2023
            rf"{_YEAR}[- /]?[qwh]\d\d?(-\d)?|[qwh]\d\d?[- /]{_YEAR}",
            # 20231231T235959Z
            rf"{_YEAR}\d{{4}}[t _]\d{{4,6}}z?",
            # Chinese, Japanese and Korean dates, with a character after each number
            rf"{_YEAR}[^\x00-\x7f] ?\d\d?[^\x00-\x7f]( ?\d\d?[^\x00-\x7f])?",
        ]
    )
)
#: A pattern for the sign or the code of a currency. It must be matched without regard to case.
CURRENCY = r"[a-z]{0,3}\$|[\u00a2-\u00a5\u20a0-\u20bf]|usd|eur|gbp|chf|cad|aud|jpy|inr|rs\.?|kr\.?"
BOUND = "[<>\u2264\u2265]=? ?"  # a pattern for the sign before a limit of detection, as in "<0.4"
_SIGN = r"[-+\u2212\u2013]?"
#: A pattern for a short unit of measure, such as "kg", "mg/dl" or "m2".
UNIT = r"(?:[^\W\d_]|[\u00b0\"'/])[^\d\s]{0,7}[23]?"

# The first pattern that matches a whole cell names its kind. Any other cell is a "word".
_KINDS = {
    # "007"
    "padded": r"0[0-9]+",
    # What Python reads as a number: "-1.5", "2e3" and "inf"
    "number": r"[-+]?(([0-9]+\.[0-9]*|\.?[0-9]+)(e[-+]?[0-9]+)?|inf(inity)?)",
    # What stands for a missing value: "", "?", "n/a", "unknown" and "#DIV/0!"
    "placeholder": (
        r"[-?.*_\u2013\u2014]*|<?n\.?/?[ad]\.?>?|na[nt]|null|none|nil|missing|unk(nown)?|tb[acd]|\\n"
        r"|undefined|un(label+ed|specified|assigned|classified)|#[a-z/0]+[!?]?"
        r"|(not|no) (known|available|recorded|specified|label+ed|label|data)"
    ),
    # A date, a time of day, or both
    "date": rf"({_DAY})(([t ,:]+| at ){_CLOCK}( [a-z]{{3,4}})?)?|{_CLOCK}",
    # "1,200.50", "$5", "12%" and "(300)"
    "formatted": (
        rf"['(]?{_SIGN}({CURRENCY})?\s?{_SIGN}[.,]?\d([\d.,'\u2019_\s]*\d)?(e[-+]?\d+)?"
        rf"\s?(%|{CURRENCY})?[-)]?"
    ),
    # "<0.4", "3+" and "5 or more"
    "bound": rf"{BOUND}{_SIGN}[.,]?\d[\d.,]*(\s?(%|{UNIT}))?|\d+ ?(\+|or more|or less)",
    # "V57" and "12A". A capital after a whole number makes a seat or a flat, unless it is a usual
    # unit or multiple, as in "12V" and "5K".
    "code": r"(?-i:[A-Z]{1,2}\d[\d.]*|\d+[AC-FHJN-UX-Z])",
    # A number with a unit: "5 kg" and "$1.2M"
    "quantity": (
        rf"[(~]?{_SIGN}(({CURRENCY})\s?{_SIGN})?\d[\d.,]*(\s[^\d\s]{{1,8}}|\s?{UNIT})"
        rf"(\s({CURRENCY}))?"
    ),
}
_KIND = re.compile("|".join(f"(?P<{k}>{v})" for k, v in _KINDS.items()), re.IGNORECASE)

# These numbers are judgements.
_LONGEST_NUMBER = 400  # characters; a longer cell is a "word" without being matched
MAX_CHARACTERS = 5_000  # that are read of a cell of free text, which is about two pages
#: Words are counted in so many characters of a cell, so that one vast cell cannot make a column
#: look like prose.
COUNTED_CHARACTERS = 200
# Tags make more different lists than there are different items. This bounds items over lists.
_MAX_ITEMS_PER_LIST = 0.9
# Of tags, more than this share come first in one list and later in another.
_MIN_SHARE_OF_ITEMS_THAT_CHANGE_POSITION = 0.2

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = (
    r"\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    r"\U00020000-\U0002ffff"
)
# Punctuation and emoji, of which each character is a token.
_MARKS = r"!-/:-@\[-`{-\x7f\u2000-\u206f\u3000-\u303f\uff01-\uff0f\U0001f300-\U0001faff"
_SPACES = r"\s\ud800-\udfff"  # Lone surrogates, which UTF-8 cannot encode, count as spaces.
#: A pattern for one token of free text: a word, or else one character. scikit-learn's pattern would
#: drop punctuation, which often tells who wrote a text, and would cut the words of Indian scripts
#: at every vowel sign.
TOKEN = rf"[^{_UNSPACED}{_MARKS}{_SPACES}]+|[^{_SPACES}]"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")

_WHOLE = re.compile(r"([-+]?[0-9]{1,100})(\.0*)?")  # "12" or "12.0"; group 1 is the integer
# A float as Python prints it. An exponent needs its sign, so a code such as "1e5" does not match.
_FRACTION = re.compile(r"[-+]?[0-9]*\.?[0-9]+([eE][-+][0-9]{1,2})?")
BYTES = re.compile(r"^b'(.*)'$")  # what str makes of bytes; group 1 is the text inside
FLAGS = {"true": 1, "false": 0}  # the number that each word means, in lower case
_MIDNIGHT = " 00:00:00"  # how a Timestamp without a time of day ends
#: Words that read_csv takes for missing cells by default.
READ_AS_MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "None", "null", "NULL", "nan", "NaN"}

# For each time scale, a pattern for the ways in which Python, pandas and JSON write it, and its
# parser. No text that matches can be read in two ways.
_TIMES = {
    "dates": (r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]* ?(Z|UTC|[-+][\d:]+)?)?", pd.Timestamp),
    "durations": (r"-?\d+ [a-z]+(,? [-+]?[\d:.]+)?|\d+:\d\d:[\d.]+|-?P[-\dDTHMS.]+", pd.Timedelta),
    "times of day": (r"\d\d:\d\d[\d:.]*(Z|[-+][\d:]+)?", datetime.time.fromisoformat),
}


@dataclass(frozen=True)
class Cells:
    """A column as codes into its distinct non-blank cells; -1 is missing."""

    codes: Array  # (rows,): each row's position in levels
    levels: list[Any]
    are_numbers: bool = False  # whether Python's booleans or times were turned into numbers
    time_scale: str | None = None  # of such times, whose levels are seconds
    has_zone: bool = False  # whether such times are dates with a time zone

    def numbers(self) -> Array:
        """Converts levels that spell numbers to (rows,) floats, with NaN for a missing cell."""
        return np.array([*map(float, self.levels), np.nan])[self.codes]

    def respelt(self, level_of: dict[Any, Any]) -> "Cells":
        """The same column, with each level replaced as ``level_of`` says and equal ones merged."""
        respelt = np.fromiter((level_of.get(cell, cell) for cell in self.levels), object)
        merged, levels = factorize_objects(respelt)
        return Cells(np.append(merged, -1).astype(self.codes.dtype)[self.codes], levels.tolist())


def kind_of(cell: str) -> str:
    """Names what a stripped cell looks like, from its text alone.

    The answer is "padded", "number", "placeholder", "date", "formatted", "bound", "code",
    "quantity" or "word". ``_KINDS`` has examples.
    """
    match = _KIND.fullmatch(cell) if len(cell) <= _LONGEST_NUMBER else None
    return str(match.lastgroup) if match else "word"


def is_fraction(cell: str) -> bool:
    """Whether a cell is a number, with any unit, that has more than 0 after a point or comma."""
    is_number = kind_of(cell.strip()) in ("number", "formatted", "quantity")
    return is_number and re.search(r"[.,]0*[1-9]", cell) is not None


def is_sentinel_like(number: float) -> bool:
    """Whether a number is -1 or all nines, as codes for "missing" mostly are."""
    return number == -1 or re.fullmatch(r"9+(\.9+)?", f"{abs(number):.15g}") is not None


def distinct_cells(series: pd.Series) -> tuple[Array, pd.Series] | None:
    """Factorizes a column into (rows,) codes and its distinct cells, which are left as they are.

    It returns None if the cells cannot be hashed, as lists cannot.
    """
    try:
        codes, uniques = factorize(series)
    except (TypeError, NotImplementedError):
        return None
    return codes.astype(_dtype_of_codes(len(uniques))), pd.Series(uniques, dtype=uniques.dtype)


def _dtype_of_codes(n_levels: int) -> np.dtype[Any]:
    """The smallest signed dtype for the codes of so many levels, with room to count past them."""
    return np.min_scalar_type(-n_levels - 2)


def is_written(distinct: tuple[Array, pd.Series] | None) -> bool:
    """Whether the cells from ``distinct_cells`` could be read in a form of numbers or dates.

    Text and Python's numbers could. Its booleans, complex numbers, times and lists could not.
    """
    if distinct is None:
        return False
    return pd.api.types.infer_dtype(distinct[1]) not in ("boolean", "complex", *OBJECT_TIMES)


def read_cells(distinct: tuple[Array, pd.Series] | None, *, learns: bool = True) -> Cells | None:
    """Turns what ``distinct_cells`` gave into levels, or returns None if there can be none.

    Cells lose their surrounding spaces, blank ones become missing, and objects become their text.
    Lists, tuples, sets and complex numbers make no levels.

    ``learns`` is for a first frame. Objects that are all booleans or all times are then found to be
    numbers, and accented letters get one spelling. Otherwise no cell depends on the others.
    """
    if distinct is None:
        return None
    codes, series = distinct
    values = series.tolist()

    time_scale = None
    are_numbers = has_zone = False
    if family(series.dtype) == Family.TEXT:
        held = pd.api.types.infer_dtype(values)
        if held != "string" and any(isinstance(v, tuple | frozenset | complex) for v in values):
            return None
        are_numbers = learns and held in ("boolean", *OBJECT_TIMES)
        if learns and held == "boolean":
            values = [float(value) for value in values]
        elif learns and held in OBJECT_TIMES:
            time_scale = OBJECT_TIMES[held]
            has_zone = time_scale == "dates" and getattr(values[0], "tzinfo", None) is not None
            values = [in_seconds(value) for value in values]
        values = [str(value) for value in values]

    stripped = [*map(without_spaces, values)]
    if learns:
        stripped = [*map(composed, stripped)]
    if stripped != values or series.dtype == object:  # Distinct cells may now be one level.
        merged, levels = factorize_objects(np.fromiter(stripped, object, len(stripped)))
        codes = np.append(merged, -1)[codes]
        values = levels.tolist()
    codes = codes.astype(_dtype_of_codes(len(values)), copy=False)
    return Cells(codes, values, are_numbers, time_scale, has_zone)


def without_spaces(cell: Any) -> Any:
    """Strips a cell of text, and returns None if it is blank. Any other cell is unchanged."""
    return (cell.strip() or None) if isinstance(cell, str) else cell


def composed(cell: Any) -> Any:
    """Gives text one spelling (NFC), since Unicode can write an accent apart from its letter."""
    return unicodedata.normalize("NFC", cell) if isinstance(cell, str) else cell


def count_words(cell: str) -> float:
    """Counts the words in the first ``COUNTED_CHARACTERS`` of a cell.

    In a script without spaces, a word is taken to have two characters.

    >>> count_words("It broke after a week"), count_words("\u4e00\u5468\u5c31\u574f")
    (5.0, 2.0)
    """
    start = cell[:COUNTED_CHARACTERS]
    unspaced = 0 if start.isascii() else len(_UNSPACED_CHARACTER.findall(start))
    return float(max(len(start.split()), unspaced / 2))


def are_tags(levels: list[str]) -> bool:
    """Whether cells list a few of the same items, in any position, as "b;c" and "a;b" do.

    The parts of a name, a place or a key each keep to their own position.
    """
    lists = [[item.strip(" []{}()'\"") for item in re.split("[;,|/+]", cell)] for cell in levels]
    first = {items[0] for items in lists}
    later = {item for items in lists for item in items[1:]}
    n_items = len(first | later)
    return (
        n_items < _MAX_ITEMS_PER_LIST * len(lists)
        and len(first & later) > _MIN_SHARE_OF_ITEMS_THAT_CHANGE_POSITION * n_items
    )


def shortened(levels: list[Any]) -> Array:
    """Cuts each level's text to ``MAX_CHARACTERS``, as (levels + 1,) objects to index by codes.

    The last is None, for a missing cell. One character beyond the limit is kept, which shows that
    the cell was longer.
    """
    return np.array([*(str(level)[: MAX_CHARACTERS + 1] for level in levels), None], object)


@dataclass(frozen=True)
class LevelCounts:
    """The contingency table of a column's levels against the classes.

    With several weightings, the axis of classes has those of one weighting after another.
    """

    levels: Array  # (levels,) objects: those that occur
    counts: Array  # (levels, classes): the rows, or the sum of their weights
    missing: Array  # (classes,): the same for the rows whose cell is missing

    def merge(self, later: "LevelCounts") -> "LevelCounts":
        """Adds up the tables of two parts of a frame, whose levels may differ."""
        codes, levels = factorize_objects(np.concatenate([self.levels, later.levels]))
        counts = np.zeros((len(levels), len(self.missing)), self.missing.dtype)
        counts[: len(self.levels)] = self.counts
        counts[codes[len(self.levels) :]] += later.counts
        return LevelCounts(levels, counts, self.missing + later.missing)


def count_levels(
    cells: Cells, rows: slice | Array, y: Array, n_classes: int, weights: Array | None = None
) -> LevelCounts:
    """Cross-tabulates some rows' levels against their classes.

    Parameters
    ----------
    cells : Cells
        The whole column.
    rows : slice or array
        The rows to count.
    y : (rows,) array
        The class of each of those rows, as a code under ``n_classes``.
    n_classes : int
    weights : (weightings, rows) array, optional
        Each weighting gives a table, and the tables are set side by side.
    """
    codes = cells.codes[rows].astype(np.intp) + 1  # A missing cell is now 0.
    present = np.arange(len(cells.levels) + 1)
    if len(codes) < len(cells.levels):  # A small segment should not pay for every level.
        present, codes = np.unique(np.append(codes, 0), return_inverse=True)
        codes = codes[:-1]
    n_entries = len(present) * n_classes
    by_weighting = [
        np.bincount(codes * n_classes + y, weighting, n_entries).reshape(-1, n_classes)
        for weighting in ([None] if weights is None else weights)
    ]
    table = np.hstack(by_weighting)
    missing, counts = table[0], table[1:]
    occurs = counts.any(axis=1)
    levels = np.fromiter((cells.levels[code - 1] for code in present[1:][occurs]), object)
    return LevelCounts(levels, counts[occurs], missing)


def as_time(text: str, scale: str) -> Any:
    """Parses text as a time of this ``scale``, or returns None if it spells none.

    ``scale`` is "dates", "durations", "times of day", or a period's dtype such as "period[M]".
    """
    try:
        if scale not in _TIMES:
            period = pd.Period(text, scale.removeprefix("period[").removesuffix("]"))
            return period if str(period) == text else None
        pattern, parse = _TIMES[scale]
        return parse(text) if re.fullmatch(pattern, text) else None  # type: ignore[operator]
    except (ValueError, OverflowError):
        return None


def as_number(text: str) -> int | float | None:
    """Parses plain text as a number, or returns None if it is none.

    Whole numbers stay exact, and true and false are 1 and 0.
    """
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if kind_of(text) in ("padded", "number"):
        return float(text)
    return FLAGS.get(text.lower())


def meaning(value: Any) -> Hashable:
    """Reduces a value to one that is equal for equal values, whatever their types.

    Whole numbers and flags become integers, and fractions are rounded to float32, in which they may
    have been stored. Dates, durations and anything else become a standard text.

    >>> {meaning(v) for v in (1, 1.0, True, "true", Decimal("1.00"), "01", b"1")}
    {1}
    >>> meaning(0.1) == meaning(float(np.float32(0.1)))
    True
    >>> {meaning(v) for v in ("2020-01-02", "2020-01-02T00:00:00.000", pd.Timestamp(2020, 1, 2))}
    {'2020-01-02'}
    """
    if value is None or isinstance(value, int):
        return value
    text = format(value, "f") if isinstance(value, Decimal) else str(value).strip()
    if in_bytes := BYTES.fullmatch(text):
        text = in_bytes[1].strip()
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if _FRACTION.fullmatch(text):
        number = float(text)
        return int(number) if number.is_integer() else float(np.float32(number))
    # A glance at the text spares most cells the slower attempt to parse a time.
    if text[4:5] == "-" and (date := as_time(text, "dates")) is not None:
        return str(date.tz_convert("UTC")) if date.tz else str(date).removesuffix(_MIDNIGHT)
    if (" day" in text or "DT" in text) and (duration := as_time(text, "durations")) is not None:
        return str(duration)
    return FLAGS.get(text.lower(), unicodedata.normalize("NFC", text))


class Lookup:
    """Finds values among known ones, by their text or failing that by their meaning."""

    def __init__(self, known: Iterable[Any]) -> None:
        self._by_text: dict[str, int] = {}
        self._by_meaning: dict[Hashable, list[int]] = {}
        for position, value in enumerate(known):
            self._by_text[repr(value)] = position
            self._by_meaning.setdefault(meaning(value), []).append(position)

    def matches(self, value: Any) -> list[int]:
        """Lists the positions of the known values that this one may stand for.

        One with the same ``repr`` is the only match. Otherwise all of the same meaning are.
        """
        if repr(value) in self._by_text:
            return [self._by_text[repr(value)]]
        return self._by_meaning.get(meaning(value), [])

    def positions(self, values: Iterable[Any], absent: int = -1) -> Array:
        """(values,): the position of each value's last match, or ``absent`` if it has none."""
        return np.array([(self.matches(value) or [absent])[-1] for value in values], int)


def subject_of(key: Any) -> Hashable:
    """Reduces a cell of a key to the subject that it names, whatever its type, case or spaces.

    Cells that may name one subject are taken for one, since merging groups can leak nothing.
    """
    if isinstance(key, float) or key is None:
        return key
    meant = meaning(key)
    if isinstance(meant, float):  # It was rounded to float32, which would merge long names.
        return str(key).strip()
    return meant.casefold() if isinstance(meant, str) else meant


@dataclass(frozen=True)
class Hashing:
    """Turns text into counts of its terms by feature hashing. A term is a run of tokens.

    It learns nothing, so all splits can share it.
    """

    pattern: str = TOKEN  # matches one token
    most_characters: int = MAX_CHARACTERS  # that are read from the start of a cell
    most_words: int = 2  # tokens in a term
    n_terms: int = 2**20  # the columns that terms are hashed into; scikit-learn's default
    composes: bool = True  # whether accented letters get one spelling first; not in old models

    def count(self, cells: Array) -> Any:
        """Counts the terms in (cells,) texts or Nones, as a sparse (cells, n_terms) array."""
        from scipy.sparse import csr_array
        from sklearn.feature_extraction.text import HashingVectorizer

        vectorizer = HashingVectorizer(
            token_pattern=self.pattern,
            ngram_range=(1, self.most_words),
            n_features=self.n_terms,
            alternate_sign=False,
            norm=None,
            dtype=np.float32,
        )
        starts = ((cell or "")[: self.most_characters] for cell in cells)
        with default_settings():
            return csr_array(
                vectorizer.transform(map(composed, starts) if self.composes else starts)
            )
