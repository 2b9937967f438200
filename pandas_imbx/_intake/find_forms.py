"""Decides the form of each column of text.

Some of a column's distinct cells propose forms, and each is then tried on all its cells. Neither
step depends on the order of the rows, or on how a frame is partitioned. A form is accepted only if
it keeps different cells apart and throws no text away.
"""

import re
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_imbx._errors import counted, listing, quote
from pandas_imbx._intake.cells import BOUND, CURRENCY, are_tags, kind_of
from pandas_imbx._intake.dtypes import factorize
from pandas_imbx._intake.forms import Form, date_forms, unit_of, with_day_and_month_swapped
from pandas_imbx._numerics import Array

NUMBERS_AS_TEXT, DATES_AS_TEXT = "numbers stored as text", "dates stored as text"
N_EXAMPLES = 200  # distinct cells
MAX_BANDS = 40  # With no more values, a column such as 1, 2 and "3+" makes good levels.
_MIN_IN_A_LEVEL = 3
_NEARLY_ALL = 0.9
_MAX_STRAY_SHARE = 0.01  # of the cells
_MAX_WORDS = 10  # different ones, such as "<LOD", that may be frequent among numbers
_MAX_STRAYS = 1_000  # different cells that fit no form. A model stores them.
_GUESSED_CELLS = 5
_MIN_UNUSED_YEARS = 10  # in a hundred, that show where years of two digits start
_LATEST_MIDDLE_YEAR = 2044  # of a column. So 30 to 68 are births, and 25 to 55 are maturities.
# Databases write these for "never" and "unknown", often on most rows.
_NO_DATE = re.compile(r"(\d\d?[-/.]\d\d?[-/.])?(0000|0001|9999)\b")
_NUMBERS = ("padded", "number", "formatted", "quantity")
_LARGE_WITHOUT_A_MARK = 100  # Amounts that reach the thousands have some of three digits.


def examples_of(cells: pd.Series) -> list[str]:
    """Some of these distinct cells, without those that mean "missing".

    They are those of the smallest hashes, so any order or partition of the rows gives the same.
    """
    # There may be millions, so each step is a map that runs in C.
    texts = list(map(str.strip, map(str, cells.to_numpy(object))))
    encoded = map(str.encode, texts, repeat("utf-8"), repeat("replace"))
    hashes = np.fromiter(map(zlib.crc32, encoded), np.uint32, count=len(texts))
    chosen = dict.fromkeys(texts[j] for j in np.argsort(hashes)[: 2 * N_EXAMPLES].tolist())
    return [text for text in chosen if kind_of(text) != "placeholder"][:N_EXAMPLES]


def may_have_a_form(examples: list[str]) -> bool:
    return 2 * sum(kind_of(cell) in (*_NUMBERS, "date") for cell in examples) > len(examples)


def proposed_forms(examples: list[str], known: Form | None) -> list[Form]:
    """Those that read the most examples, a known form first."""
    forms = [known.proposed()] if known and known.pattern else []
    dates = [cell for cell in examples if kind_of(cell) == "date"]
    if 2 * len(dates) > len(examples):
        spread = dates[:: len(dates) // _GUESSED_CELLS + 1]
        forms += [form for cell in spread for form in date_forms(cell)]
    else:
        units = Counter(filter(None, map(unit_of, examples))).most_common(1)
        unit = units[0][0] if units and units[0][1] > (1 - _NEARLY_ALL) * len(examples) else ""
        limits = forms[0].missing if forms else ()  # that the known form takes for missing
        forms += [Form(pattern=mark, unit=unit, missing=limits) for mark in ".,"]
    n_read = {form: form.parse(pd.Series(examples, dtype=object)).count() for form in forms}
    return [form for form in n_read if n_read[form] >= _NEARLY_ALL * max(n_read.values())]


@dataclass(frozen=True)
class FormFit:
    """How one form fits a column."""

    n_read: int
    n_padded: int  # whole numbers with a leading zero
    is_whole: bool
    years: set[int]
    unread: Counter[str]  # cut short once they are too many
    n_without_unit: int  # numbers other than 0, in a form that has a unit
    n_limits: int  # such as "<0.4"
    largest_without_mark: float  # among the whole numbers under 1,000

    @classmethod
    def of(cls, form: Form, cells: pd.Series, values: pd.Series, sizes: Array) -> "FormFit":
        """From the distinct cells, their values in this form, and how many rows each has."""
        is_read = values.notna().to_numpy()
        unread = Counter[str]()
        for j in np.flatnonzero(~is_read)[: 2 * _MAX_STRAYS]:
            unread[str(cells.iloc[j]).strip()] += int(sizes[j])
        n_padded = n_without_unit = n_limits = 0
        years, largest = set(), 0.0
        if form.is_date:
            years = set(values[is_read].dt.year.unique().tolist())
        else:
            is_whole = (values == values.round()).fillna(False).astype(bool).to_numpy()
            texts = cells.astype(str)
            n_padded = int(sizes[is_whole][_match(texts[is_whole], r"0[0-9]+\s*$")].sum())
            n_limits = int(sizes[is_read & _match(texts, BOUND)].sum())
            magnitudes = np.abs(values.to_numpy(float, na_value=np.nan))
            is_small = is_whole & (magnitudes < 1_000)
            largest = magnitudes[is_small][_match(texts[is_small], r"[^.,]*$")].max(initial=0)
            if form.unit:
                has_unit = texts.str.contains(form.unit, regex=False).to_numpy(bool, na_value=False)
                n_without_unit = int(sizes[(magnitudes > 0) & ~has_unit].sum())
        are_integers = values.dtype == "Int64" or not is_read.any()
        return cls(
            n_read=int(sizes[is_read].sum()),
            n_padded=n_padded,
            is_whole=are_integers,
            years=years,
            unread=unread,
            n_without_unit=n_without_unit,
            n_limits=n_limits,
            largest_without_mark=float(largest),
        )

    def merge(self, later: "FormFit") -> "FormFit":
        return FormFit(
            n_read=self.n_read + later.n_read,
            n_padded=self.n_padded + later.n_padded,
            is_whole=self.is_whole and later.is_whole,
            years=self.years | later.years,
            unread=Counter(dict((self.unread + later.unread).most_common(2 * _MAX_STRAYS))),
            n_without_unit=self.n_without_unit + later.n_without_unit,
            n_limits=self.n_limits + later.n_limits,
            largest_without_mark=max(self.largest_without_mark, later.largest_without_mark),
        )


def _match(texts: pd.Series, pattern: str) -> Array:
    return np.asarray(texts.str.match(r"\s*" + pattern).to_numpy(bool, na_value=False))


class Decision(NamedTuple):
    """With no form and no reason to skip it, the column is ordinary text."""

    form: Form | None = None
    skipped: str | None = None
    remark: str = ""  # follows the column's name


def decide(examples: list[str], tallies: dict[Form, FormFit], known: Form | None) -> Decision:
    """``known`` is the column's form in a baseline, or in the frame that a model learned from."""
    most = max(tally.n_read for tally in tallies.values())
    best = [form for form, tally in tallies.items() if tally.n_read == most]
    form, doubt = _break_tie(best, tallies, examples, known)
    tally = tallies[form]
    strays = Counter({c: n for c, n in tally.unread.items() if kind_of(c) != "placeholder"})
    missing = tuple(sorted(strays))
    if form.is_date:
        strays = Counter({c: n for c, n in strays.items() if not _NO_DATE.match(c)})
    n_cells = most + strays.total()
    has_few_values = len(examples) <= min(MAX_BANDS, n_cells / _MIN_IN_A_LEVEL)
    reason = DATES_AS_TEXT if form.is_date else NUMBERS_AS_TEXT
    if not form.is_date and known is None:
        if _are_codes(examples, tally, strays) or _would_be_garbled(examples, form):
            return Decision()
        if has_few_values and tally.n_limits:  # "<5" and "5" are two bands.
            return Decision()
    if has_few_values and (most == 0 or strays.total() > 1):
        return Decision()
    if unit := _unit_of_only_some(form, tally, strays, known):
        if len(examples) <= MAX_BANDS:
            return Decision()
        at_fault = sorted({*examples, *strays}, key=lambda cell: (unit in cell, cell))
        cells = listing([at_fault[0], at_fault[-1]])
        return Decision(
            skipped=reason, remark=f"cells such as {cells} are written in different ways"
        )

    are_few = strays.total() <= max(_MAX_STRAY_SHARE * n_cells, 1) and len(strays) <= _MAX_STRAYS
    are_words = len(strays) <= _MAX_WORDS < len(examples) - MAX_BANDS and all(
        kind_of(cell) in ("word", "bound") for cell in strays
    )
    if most == 0 or not (are_few or are_words):
        alike = sum(kind_of(cell) in (*_NUMBERS, "date") for cell in examples)
        if alike < _NEARLY_ALL * len(examples):
            return Decision()
        others = [cell for cell in examples if cell not in strays][:1]
        cells = listing([*others, next(iter(strays or missing))])
        problem = "are written in different ways" if others else "are in no form that can be read"
        return Decision(skipped=reason, remark=f"cells such as {cells} {problem}")
    if "%y" in form.pattern and not doubt:
        form, doubt = _with_century(form, tally.years, known)
    if form.is_date and doubt:
        return Decision(skipped=None if has_few_values else reason, remark=doubt)

    if not form.is_date:
        form = replace(form, dtype="Int64" if tally.is_whole else "float64")
    remarks = [doubt] if doubt else []
    if tally.n_limits:
        remarks.append(
            f"the number after < or > taken for the value, in {counted(tally.n_limits, 'cell')}"
        )
    del tally.unread[""]
    if tally.unread:
        cells = listing(tally.unread, most=3)
        remarks.append(f"{cells} taken for missing, in {counted(tally.unread.total(), 'cell')}")
    return Decision(replace(form, missing=missing), remark="; ".join(remarks))


def _with_century(form: Form, years: set[int], known: Form | None) -> tuple[Form, str]:
    """Years of two digits start after the longest run of them that the column does not use."""
    if known and known.last_year:
        return replace(form, last_year=known.last_year), ""
    in_order = sorted(years)
    gaps = np.diff(in_order, append=in_order[0] + 100)
    if gaps.max() <= _MIN_UNUSED_YEARS:
        return form, "its years have two digits, and fill so much of a century that none is first"
    middle = int(in_order[gaps.argmax()] + gaps.max() // 2) - 50
    middle = _LATEST_MIDDLE_YEAR - (_LATEST_MIDDLE_YEAR - middle) % 100
    return replace(form, last_year=middle + 50), ""


def _break_tie(
    forms: list[Form], tallies: dict[Form, FormFit], examples: list[str], known: Form | None
) -> tuple[Form, str]:
    """Among forms that read equally many cells; and what stays in doubt, if anything does."""
    first = forms[0]
    if len(forms) == 1 or (known and known.pattern == first.pattern) or not tallies[first].n_read:
        return first, ""
    if first.is_date:
        # A day that is taken for a year of two digits spreads the dates over three decades.
        spans = {f: max(tallies[f].years) - min(tallies[f].years) for f in forms}
        form = min(forms, key=spans.__getitem__)
        if with_day_and_month_swapped(form.pattern) in {f.pattern for f in forms if f != form}:
            return form, f"day and month cannot be told apart in cells such as {quote(examples[0])}"
        return form, ""

    # Every mark has three digits after it. Cells without one are small amounts beside thousands, or
    # whole numbers among fractions, and their size shows which.
    marked = [cell for cell in examples if re.search(r"\d[.,]\d", cell)]
    if not marked:
        return first, ""
    mark = "," if "," in marked[0] else "."
    as_decimal, as_thousands = sorted(forms, key=lambda form: form.pattern != mark)[:2]
    largest = tallies[as_decimal].largest_without_mark
    usual = as_decimal.parse(pd.Series(marked, dtype=object)).abs().median()
    name = "comma" if mark == "," else "point"
    in_cells = f"the {name} in cells such as {quote(marked[0])} taken"
    if largest >= max(_LARGE_WITHOUT_A_MARK, 2 * usual):
        return as_thousands, ""
    if largest:
        return as_decimal, f"{in_cells} for a decimal mark"
    return (as_thousands, f"{in_cells} to part thousands") if mark == "," else (as_decimal, "")


def _would_be_garbled(examples: list[str], form: Form) -> bool:
    """Whether the mark joins whole numbers, as in the release "3.10" and the ticked boxes "1,3"."""
    parts = [cell.split(form.pattern) for cell in examples if re.fullmatch(r"[\d.,]+", cell)]
    pairs = [pair for pair in parts if len(pair) == 2 and all(map(str.isdigit, pair))]
    seconds = {second for _, second in pairs}
    has_few_values = len(examples) <= MAX_BANDS

    # A fraction is written to a fixed length, or without zeros at its end: never "3.9" and "3.10".
    padded = [len(second) for second in seconds if second.endswith("0") and int(second)]
    if padded and max(padded) > min(map(len, seconds)):
        return has_few_values or not any(re.match(r"0\d", second) for second in seconds)
    if form.pattern != ",":
        return False
    if any(len(items) > 2 and len(items[-1]) < 3 for items in parts):
        return are_tags(examples)
    items = {first for first, *_ in parts}
    are_items = len(seconds) > 1 and seconds <= items - {"0"}
    return has_few_values and are_items and all(first != second for first, second in pairs)


def _unit_of_only_some(form: Form, tally: FormFit, strays: Counter[str], known: Form | None) -> str:
    """A unit or suffix that the form would throw away, such as the K of "950" and "1.2K".

    A currency sign only dresses a number, and one odd cell is a slip.
    """
    is_known = known is not None and known.unit == form.unit
    if tally.n_without_unit > 1 and not (is_known or re.fullmatch(CURRENCY, form.unit, re.I)):
        return form.unit
    units = Counter(unit_of(cell) for cell in strays if kind_of(cell) == "quantity")
    return next((unit for unit, n in units.items() if unit and n > 1 and not form.is_date), "")


def _are_codes(examples: list[str], tally: FormFit, strays: Counter[str]) -> bool:
    """Leading zeros mark codes, and so do cells such as "V57" and more digits than a number has.

    A very few leading zeros among decimals are slips in a measurement.
    """
    n_lettered = sum(n for cell, n in strays.items() if kind_of(cell) == "code")
    is_too_long = not tally.is_whole and all(cell.isdigit() for cell in examples)
    if is_too_long and max(map(len, examples)) > np.finfo(float).precision:
        return True
    is_frequent = tally.n_padded + n_lettered > max(_MAX_STRAY_SHARE * tally.n_read, 1)
    return is_frequent or (tally.is_whole and tally.n_padded > 0)


def decide_alone(series: pd.Series, known: Form | None = None) -> Decision:
    """For a column that is at hand in one piece."""
    codes, distinct = factorize(series)
    cells = pd.Series(distinct, None, distinct.dtype)
    examples = examples_of(cells)
    if not may_have_a_form(examples):
        return Decision()
    sizes = np.bincount(codes + 1)[1:]
    forms = proposed_forms(examples, known)
    return decide(examples, {f: FormFit.of(f, cells, f.parse(cells), sizes) for f in forms}, known)


def as_read(series: pd.Series, known: Form | None = None) -> pd.Series:
    """The column as numbers or dates if it plainly holds them, else as it is."""
    form = decide_alone(series, known).form
    return form.read(series) if form else series
