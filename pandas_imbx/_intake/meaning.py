"""What a label, a level or a key is, however it was stored."""

import re
from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from pandas_imbx._typing import Array

_WHOLE = re.compile(r"([-+]?[0-9]{1,100})(\.0*)?")
_FRACTION = re.compile(r"[-+]?[0-9]*\.?[0-9]+([eE][-+][0-9]{1,2})?")
_BYTES, _MIDNIGHT = re.compile(r"b'(.*)'"), " 00:00:00"
_FLAGS = {"True": 1, "False": 0}


def meaning(value: Any) -> Hashable:
    """A key that is equal for equal values, whatever their types.

    >>> {meaning(v) for v in (1, 1.0, True, Decimal("1.00"), "01", b"1")}
    {1}
    >>> meaning(0.1) == meaning(float(np.float32(0.1)))
    True
    >>> meaning("2020-01-02") == meaning("2020-01-02 00:00:00")
    True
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
    return _FLAGS.get(text, text.removesuffix(_MIDNIGHT))


class Lookup:
    """Finds values among known ones, by their text or failing that by their meaning."""

    def __init__(self, known: Iterable[Any]) -> None:
        known = list(known)
        self._by_text = {repr(value): place for place, value in enumerate(known)}
        self._by_meaning = {meaning(value): place for place, value in enumerate(known)}

    def places(self, values: Iterable[Any], absent: float = -1) -> Array:
        return np.array([self._place(value, absent) for value in values], type(absent))

    def _place(self, value: Any, absent: float) -> float:
        if repr(value) in self._by_text:
            return self._by_text[repr(value)]
        return self._by_meaning.get(meaning(value), absent)


def subject_of(key: Any) -> Hashable:
    """Keys that may be one subject's are taken for one, since merging groups can leak nothing."""
    if isinstance(key, float) or key is None:
        return key
    meant = meaning(key)
    if isinstance(meant, float):  # float32 cannot tell long keys apart.
        return str(key).strip()
    return meant.casefold() if isinstance(meant, str) else meant
