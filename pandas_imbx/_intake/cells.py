"""What cells are and what they mean, however a file or a dtype has spelt them.

Each distinct cell of a column is looked at once.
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

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,3}:\d\d(:\d\d([.,]\d+)?)?\s?([ap]m)?\s?(z|utc|[+-]\d\d(:?\d\d)?)?"
_YEAR, _WEEKDAY = r"(19|20)\d\d", r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_NUMBER_IN_DATE = r"\d{1,4}(st|nd|rd|th)?"
_BETWEEN, _ANY_MONTH = r"( of | de |[-/.,' ]{0,2})", r"[^\W\d]{3,10}\.?"
_DAY = _WEEKDAY + "({})".format(
    "|".join(
        [
            r"\d{1,4}[-/.]\s?\d{1,2}[-/.]\s?\d{1,4}",
            rf"{_YEAR}[-/ _m](0[1-9]|1[0-2])([ _]\d\d)?|(0?[1-9]|1[0-2])[-/]{_YEAR}",
            # A month's name among numbers; in any language, if it stands between a day and a year.
            rf"({_NUMBER_IN_DATE}{_BETWEEN})?{_MONTH}({_BETWEEN}{_NUMBER_IN_DATE}){{1,2}}"
            rf"( {_CLOCK}( [a-z]{{3,4}})? {_YEAR})?",
            rf"{_NUMBER_IN_DATE}{_BETWEEN}{_MONTH}",
            rf"\d{{1,2}}{_BETWEEN}{_ANY_MONTH}{_BETWEEN}{_YEAR}",
            rf"{_YEAR}[- /]?[qwh]\d\d?(-\d)?|[qwh]\d\d?[- /]{_YEAR}",
            rf"{_YEAR}\d{{4}}[t _]\d{{4,6}}z?",
            rf"{_YEAR}[^\x00-\x7f] ?\d\d?[^\x00-\x7f]( ?\d\d?[^\x00-\x7f])?",
        ]
    )
)
CURRENCY = r"[a-z]{0,3}\$|[\u00a2-\u00a5\u20a0-\u20bf]|usd|eur|gbp|chf|cad|aud|jpy|inr|rs\.?|kr\.?"
BOUND = "[<>\u2264\u2265]=? ?"  # before a limit of detection
_SIGN = r"[-+\u2212\u2013]?"
UNIT = r"(?:[^\W\d_]|[\u00b0\"'/])[^\d\s]{0,7}[23]?"

# The first pattern that matches a whole cell names its kind. Any other cell is a "word".
_KINDS = {
    "padded": r"0[0-9]+",
    "number": r"[-+]?(([0-9]+\.[0-9]*|\.?[0-9]+)(e[-+]?[0-9]+)?|inf(inity)?)",
    "placeholder": (
        r"[-?.*_\u2013\u2014]*|<?n\.?/?[ad]\.?>?|na[nt]|null|none|nil|missing|unk(nown)?|tb[acd]|\\n"
        r"|undefined|un(label+ed|specified|assigned|classified)|#[a-z/0]+[!?]?"
        r"|(not|no) (known|available|recorded|specified|label+ed|label|data)"
    ),
    "date": rf"({_DAY})(([t ,:]+| at ){_CLOCK}( [a-z]{{3,4}})?)?|{_CLOCK}",
    "formatted": (
        rf"['(]?{_SIGN}({CURRENCY})?\s?{_SIGN}[.,]?\d([\d.,'\u2019_\s]*\d)?(e[-+]?\d+)?"
        rf"\s?(%|{CURRENCY})?[-)]?"
    ),
    "bound": rf"{BOUND}{_SIGN}[.,]?\d[\d.,]*(\s?(%|{UNIT}))?|\d+ ?(\+|or more|or less)",
    # A capital after a whole number makes a seat or a flat, unless it is a usual unit.
    "code": r"(?-i:[A-Z]{1,2}\d[\d.]*|\d+[AC-FHJN-UX-Z])",
    "quantity": (
        rf"[(~]?{_SIGN}(({CURRENCY})\s?{_SIGN})?\d[\d.,]*(\s[^\d\s]{{1,8}}|\s?{UNIT})"
        rf"(\s({CURRENCY}))?"
    ),
}
_KIND = re.compile("|".join(f"(?P<{k}>{v})" for k, v in _KINDS.items()), re.IGNORECASE)
_LONGEST_NUMBER = 400
# Tags make more different lists than there are items, and this share of the items come both first
# and later.
_MAX_ITEMS_PER_LIST, _MIN_SHARE_OF_ITEMS_THAT_CHANGE_POSITION = 0.9, 0.2


MAX_CHARACTERS = 5_000  # of a cell, which is about two pages
COUNTED_CHARACTERS = 200  # so that one vast cell cannot make a column look like prose

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = (
    r"\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    r"\U00020000-\U0002ffff"
)
# And emoji.
_MARKS = r"!-/:-@\[-`{-\x7f\u2000-\u206f\u3000-\u303f\uff01-\uff0f\U0001f300-\U0001faff"
_SPACES = r"\s\ud800-\udfff"
#: A word, or else one character. scikit-learn's own pattern would drop punctuation, which often
#: tells who wrote a text, and would cut the words of Indian scripts at every vowel sign.
TOKEN = rf"[^{_UNSPACED}{_MARKS}{_SPACES}]+|[^{_SPACES}]"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")

_WHOLE = re.compile(r"([-+]?[0-9]{1,100})(\.0*)?")
_FRACTION = re.compile(r"[-+]?[0-9]*\.?[0-9]+([eE][-+][0-9]{1,2})?")
BYTES = re.compile(r"^b'(.*)'$")
FLAGS = {"true": 1, "false": 0}
_MIDNIGHT = " 00:00:00"
# read_csv takes these for missing cells.
READ_AS_MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "None", "null", "NULL", "nan", "NaN"}

# The ways in which Python, pandas and JSON write each kind of time. None can be read two ways.
_TIMES = {
    "dates": (r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]* ?(Z|UTC|[-+][\d:]+)?)?", pd.Timestamp),
    "durations": (r"-?\d+ [a-z]+(,? [-+]?[\d:.]+)?|\d+:\d\d:[\d.]+|-?P[-\dDTHMS.]+", pd.Timedelta),
    "times of day": (r"\d\d:\d\d[\d:.]*(Z|[-+][\d:]+)?", datetime.time.fromisoformat),
}


@dataclass(frozen=True)
class Cells:
    """A column as codes into its distinct non-blank cells; -1 is missing."""

    codes: Array
    levels: list[Any]
    are_numbers: bool = False  # because the cells were Python's booleans or times
    time_scale: str | None = None  # of such times, whose levels are seconds
    has_zone: bool = False

    def numbers(self) -> Array:
        return np.array([*map(float, self.levels), np.nan])[self.codes]

    def respelt(self, level_of: dict[Any, Any]) -> "Cells":
        """With these cells as the levels that they stand for."""
        respelt = np.fromiter((level_of.get(cell, cell) for cell in self.levels), object)
        merged, levels = factorize_objects(respelt)
        return Cells(np.append(merged, -1).astype(self.codes.dtype)[self.codes], levels.tolist())


def kind_of(cell: str) -> str:
    match = _KIND.fullmatch(cell) if len(cell) <= _LONGEST_NUMBER else None
    return str(match.lastgroup) if match else "word"


def is_fraction(cell: str) -> bool:
    """A number with a part after a decimal point or comma, with or without a unit."""
    is_number = kind_of(cell.strip()) in ("number", "formatted", "quantity")
    return is_number and re.search(r"[.,]0*[1-9]", cell) is not None


def is_sentinel_like(number: float) -> bool:
    """All nines, as codes for "missing" mostly are, or -1."""
    return number == -1 or re.fullmatch(r"9+(\.9+)?", f"{abs(number):.15g}") is not None


def distinct_cells(series: pd.Series) -> tuple[Array, pd.Series] | None:
    """Codes and the cells that they number, or None if the column holds lists."""
    try:
        codes, uniques = factorize(series)
    except (TypeError, NotImplementedError):
        return None
    smallest_dtype = np.min_scalar_type(-len(uniques) - 2)
    return codes.astype(smallest_dtype), pd.Series(uniques, None, uniques.dtype)


def is_written(distinct: tuple[Array, pd.Series] | None) -> bool:
    """Whether the cells are text or Python's numbers, and not its booleans, times or lists."""
    if distinct is None:
        return False
    return pd.api.types.infer_dtype(distinct[1]) not in ("boolean", "complex", *OBJECT_TIMES)


def read_cells(distinct: tuple[Array, pd.Series] | None, *, learns: bool = True) -> Cells | None:
    """The column without its surrounding spaces, or None if it holds lists or complex numbers.

    When it ``learns``, objects that are all booleans or all times are found to be numbers.
    Otherwise no cell depends on the others.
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
    codes = codes.astype(np.min_scalar_type(-len(values) - 2), copy=False)
    return Cells(codes, values, are_numbers, time_scale, has_zone)


def without_spaces(cell: Any) -> Any:
    """None if nothing else is there."""
    return (cell.strip() or None) if isinstance(cell, str) else cell


def composed(cell: Any) -> Any:
    """Unicode can spell an accented letter as one character or as two."""
    return unicodedata.normalize("NFC", cell) if isinstance(cell, str) else cell


def count_words(cell: str) -> float:
    """Where there are no spaces, a word is taken to have two characters.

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
    """The start of each level's text, and then None for a missing cell.

    One character beyond the limit is kept, which shows that the cell was longer.
    """
    return np.array([*(str(level)[: MAX_CHARACTERS + 1] for level in levels), None], object)


@dataclass(frozen=True)
class LevelCounts:
    levels: Array  # those that occur
    counts: Array  # (levels, classes)
    missing: Array  # (classes,)

    def merge(self, later: "LevelCounts") -> "LevelCounts":
        codes, levels = factorize_objects(np.concatenate([self.levels, later.levels]))
        counts = np.zeros((len(levels), len(self.missing)), self.missing.dtype)
        counts[: len(self.levels)] = self.counts
        counts[codes[len(self.levels) :]] += later.counts
        return LevelCounts(levels, counts, self.missing + later.missing)


def count_levels(
    cells: Cells, rows: slice | Array, y: Array, n_classes: int, weights: Array | None = None
) -> LevelCounts:
    codes = cells.codes[rows].astype(np.intp) + 1
    present = np.arange(len(cells.levels) + 1)
    if len(codes) < len(cells.levels):  # A small segment should not pay for every level.
        present, codes = np.unique(np.append(codes, 0), return_inverse=True)
        codes = codes[:-1]
    by_weighting = [
        np.bincount(codes * n_classes + y, own, len(present) * n_classes).reshape(-1, n_classes)
        for own in ([None] if weights is None else weights)
    ]
    table = np.hstack(by_weighting)
    missing, counts = table[0], table[1:]
    occurs = counts.any(axis=1)
    levels = np.fromiter((cells.levels[code - 1] for code in present[1:][occurs]), object)
    return LevelCounts(levels, counts[occurs], missing)


def as_time(text: str, scale: str) -> Any:
    """The date, duration, time of day or period that the text spells; None if it spells none."""
    try:
        if scale not in _TIMES:
            period = pd.Period(text, scale.removeprefix("period[").removesuffix("]"))
            return period if str(period) == text else None
        pattern, parse = _TIMES[scale]
        return parse(text) if re.fullmatch(pattern, text) else None  # type: ignore[operator]
    except (ValueError, OverflowError):
        return None


def as_number(text: str) -> int | float | None:
    """Whole numbers stay exact, and true and false are 1 and 0."""
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if kind_of(text) in ("padded", "number"):
        return float(text)
    return FLAGS.get(text.lower())


def meaning(value: Any) -> Hashable:
    """A key that is equal for equal values, whatever their types.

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
        """The positions of the known values that this one may stand for."""
        if repr(value) in self._by_text:
            return [self._by_text[repr(value)]]
        return self._by_meaning.get(meaning(value), [])

    def positions(self, values: Iterable[Any], absent: int = -1) -> Array:
        return np.array([(self.matches(value) or [absent])[-1] for value in values], int)


def subject_of(key: Any) -> Hashable:
    """Keys that may be one subject's are taken for one, since merging groups can leak nothing."""
    if isinstance(key, float) or key is None:
        return key
    meant = meaning(key)
    if isinstance(meant, float):  # float32 cannot tell long keys apart.
        return str(key).strip()
    return meant.casefold() if isinstance(meant, str) else meant


@dataclass(frozen=True)
class Hashing:
    """Turns text into counts of its terms. It learns nothing, so all splits can share it."""

    pattern: str = TOKEN
    most_characters: int = MAX_CHARACTERS
    most_words: int = 2  # in a term
    n_terms: int = 2**20  # scikit-learn's default
    composes: bool = True  # accented letters

    def count(self, cells: Array) -> Any:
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
