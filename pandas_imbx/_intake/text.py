"""Reads text, object and categorical columns, looking at each distinct cell once."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._intake.dtypes import OBJECT_TIMES, Family, family, in_seconds, without_arrow
from pandas_imbx._typing import Array

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,3}:\d\d(:\d\d([.,]\d+)?)?\s?([ap]m)?\s?(z|utc|[+-]\d\d:?\d\d)?"
_DAY = (
    r"\d{1,4}[-/.]\s?\d{1,2}[-/.]\s?\d{1,4}|(19|20)\d\d[-/](0[1-9]|1[0-2])"
    rf"|(\d{{1,2}}(st|nd|rd|th|\.)?[- ])?{_MONTH}[- ](\d{{1,2}}(st|nd|rd|th)?,? )?\d{{2,4}}"
)
_CURRENCY = r"[$\u20ac\u00a3\u00a5\u20b9]|usd|eur|gbp|chf"
_SIGN = r"[-+\u2212\u2013]?"

# The first pattern that matches a whole cell names its form. Any other cell is a "word".
_FORMS = {
    "integer": r"[-+]?[0-9]+",
    "number": r"[-+]?(([0-9]+\.[0-9]*|\.?[0-9]+)(e[-+]?[0-9]+)?|inf(inity)?|nan)",
    "placeholder": r"[-?.*_\u2013\u2014]+|n\.?/?a\.?|null|none|nil|missing|unknown|#[a-z/0]+[!?]?",
    "date": rf"({_DAY})([t ,]+{_CLOCK})?|{_CLOCK}",
    "formatted": (
        rf"['(]?{_SIGN}({_CURRENCY})?\s?{_SIGN}[.,]?\d([\d.,'\u2019_\s]*\d)?(e[-+]?\d+)?"
        rf"\s?(%|{_CURRENCY})?[-)]?"
    ),
    "quantity": rf"{_SIGN}\d[\d.,]*\s[^\d\s]{{1,8}}",
}
_FORM = re.compile("|".join(f"(?P<{k}>{v})" for k, v in _FORMS.items()), re.IGNORECASE)
_LONGEST_NUMBER = 400
_PROBE = 1_000


@dataclass(frozen=True)
class Cells:
    """A column as codes into its distinct non-blank cells; -1 is missing."""

    codes: Array
    levels: list[Any]

    @cached_property
    def numbers(self) -> Array:
        """The column as floats, for text that is all numbers."""
        return np.array([*map(float, self.levels), np.nan])[self.codes]

    def forms(self) -> tuple[Counter[str], Counter[str], dict[str, str]]:
        """How many cells, and how many levels, take each form; and an example of each."""
        sizes = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]
        probe = self.levels[:: len(self.levels) // _PROBE + 1]
        if len(self.levels) > _PROBE and all(_form(cell) == "word" for cell in probe):
            return Counter(word=int(sizes.sum())), Counter(word=len(sizes)), {"word": probe[0]}
        counts, levels, examples = Counter[str](), Counter[str](), dict[str, str]()
        for cell, size in zip(self.levels, sizes.tolist(), strict=True):
            form = _form(cell)
            counts[form] += size
            levels[form] += 1
            examples.setdefault(form, cell)
        return counts, levels, examples


def _form(cell: str) -> str:
    match = _FORM.fullmatch(cell) if len(cell) <= _LONGEST_NUMBER else None
    return str(match.lastgroup) if match else "word"


def read_cells(series: pd.Series) -> Cells | None:
    """The column without its surrounding spaces, or None if it holds lists or complex numbers."""
    series = without_arrow(series)
    try:
        codes, uniques = series.array.factorize()
    except TypeError:
        return None
    values = uniques.tolist()
    if family(series.dtype) == Family.TEXT:
        held = pd.api.types.infer_dtype(values)
        if held != "string" and any(isinstance(v, tuple | frozenset | complex) for v in values):
            return None
        if held == "boolean":
            values = [float(value) for value in values]
        elif held in OBJECT_TIMES:
            values = [in_seconds(value) for value in values]
        values = [str(value) for value in values]
    stripped = [(value.strip() or None) if isinstance(value, str) else value for value in values]
    if stripped != values or series.dtype == object:  # Distinct cells may now be one level.
        merged, levels = pd.factorize(np.fromiter(stripped, object, len(stripped)))
        codes, values = np.append(merged, -1)[codes], levels.tolist()
    return Cells(codes.astype(np.min_scalar_type(-len(values) - 2)), values)
