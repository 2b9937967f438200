"""What a single value means, however a file or a dtype has spelt it."""

import datetime
import re
import unicodedata
from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._intake.cells import kind_of
from pandas_imbx._numerics import Array

_WHOLE = re.compile(r"([-+]?[0-9]{1,100})(\.0*)?")
_FRACTION = re.compile(r"[-+]?[0-9]*\.?[0-9]+([eE][-+][0-9]{1,2})?")
_BYTES = re.compile(r"^b'(.*)'$")
_FLAGS = {"true": 1, "false": 0}
_MIDNIGHT = " 00:00:00"
# read_csv takes these for missing cells.
READ_AS_MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "None", "null", "NULL", "nan", "NaN"}

# The ways in which Python, pandas and JSON write each kind of time. None can be read two ways.
_TIMES = {
    "dates": (r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]* ?(Z|UTC|[-+][\d:]+)?)?", pd.Timestamp),
    "durations": (r"-?\d+ [a-z]+(,? [-+]?[\d:.]+)?|\d+:\d\d:[\d.]+|-?P[-\dDTHMS.]+", pd.Timedelta),
    "times of day": (r"\d\d:\d\d[\d:.]*(Z|[-+][\d:]+)?", datetime.time.fromisoformat),
}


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
    return _FLAGS.get(text.lower())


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
    if in_bytes := _BYTES.fullmatch(text):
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
    return _FLAGS.get(text.lower(), unicodedata.normalize("NFC", text))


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


def spelling_of(label: Any, keeps_case: bool = False) -> str:
    """A key that is equal for two spellings of one class. "01", "1.10" and "A*" are their own.

    >>> {spelling_of(label) for label in (1, "1.0", " 1", True, "TRUE")}
    {'1'}
    >>> {spelling_of(label) for label in ("no show", "No_Show ", "'no-show'", "no show.")}
    {'no show'}
    """
    text = unicodedata.normalize("NFKC", _BYTES.sub(r"\1", str(label)))
    text = " ".join("".join(c for c in text if unicodedata.category(c) != "Cf").split())
    text = re.sub(r"^(['\"])(.+)\1$", r"\2", text)
    text = re.sub(r"^(-?\d+)(\.0+|,0)$|(?<=[^.,;])[.,;]$", r"\1", text)
    text = re.sub(r"(?<=[^\W\d])[-_ ]+(?=[^\W\d])", " ", text)
    return str(_FLAGS.get(text.lower(), text if keeps_case else text.casefold()))


def subject_of(key: Any) -> Hashable:
    """Keys that may be one subject's are taken for one, since merging groups can leak nothing."""
    if isinstance(key, float) or key is None:
        return key
    meant = meaning(key)
    if isinstance(meant, float):  # float32 cannot tell long keys apart.
        return str(key).strip()
    return meant.casefold() if isinstance(meant, str) else meant
