"""Decides whether a column of text holds numbers or dates, and in which form.

A *form* is how text spells its values; see ``forms.py``. ``decide_alone`` shows the steps:

1. ``examples_of`` picks some of the column's distinct cells, its *examples*.
2. ``proposed_forms`` lists the forms that read the examples.
3. ``FormFit.of`` tries each of those on all the cells.
4. ``decide`` accepts the best, if it keeps different cells apart and throws no text away.

No step depends on the order of the rows, or on how a frame is partitioned.

A *placeholder*, such as "n/a", says that a cell is missing. A *stray* is any other cell that a form
cannot read. A *limit* is a cell such as "<0.4". The *known* form is the one that the column had in
a baseline, or in the frame that a model learned from.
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

# The reasons that are given for skipping a column whose numbers or dates cannot be read.
NUMBERS_AS_TEXT = "numbers stored as text"
DATES_AS_TEXT = "dates stored as text"

# The numbers here are judgements.
N_EXAMPLES = 200  # the most distinct cells that stand for a column
_GUESSED_CELLS = 5  # the most examples from which a format of dates is guessed
_NEARLY_ALL = 0.9  # as a share of the examples
MAX_BANDS = 40  # With no more distinct cells, a column such as 1, 2 and "3+" makes good levels,
_MIN_IN_A_LEVEL = 3  # provided that a level has so many rows on average.
_MAX_STRAY_SHARE = 0.01  # of a column's filled cells, that may be strays and be taken for missing
_MAX_WORDS = 10  # So many different words, such as "<LOD", may stand among numbers however often.
_MAX_STRAYS = 1_000  # The most different strays that are accepted, since a model stores them.
_MIN_UNUSED_YEARS = 10  # A longer gap between two-digit years shows where their century starts.
# The latest year on which a column of two-digit years may be centred. So 30 to 68 are births in
# the 1900s, and 25 to 55 are maturities in the 2000s.
_LATEST_MIDDLE_YEAR = 2044
# A column of amounts that reach the thousands also has some that are this large and need no mark.
_LARGE_WITHOUT_A_MARK = 100

# Dates in the years 0, 1 and 9999. Databases write these for "never" and "unknown", often on most
# rows.
_NO_DATE = re.compile(r"(\d\d?[-/.]\d\d?[-/.])?(0000|0001|9999)\b")
_NUMBERS = ("padded", "number", "formatted", "quantity")  # the answers of kind_of that are numbers


def examples_of(cells: pd.Series) -> list[str]:
    """Picks up to ``N_EXAMPLES`` of a column's distinct cells, stripped and without placeholders.

    They are those of the smallest hashes (bottom-k sampling), so any order or partition of the rows
    gives the same.
    """
    # There may be millions, so each step is a map that runs in C.
    texts = list(map(str.strip, map(str, cells.to_numpy(object))))
    encoded = map(str.encode, texts, repeat("utf-8"), repeat("replace"))
    hashes = np.fromiter(map(zlib.crc32, encoded), np.uint32, count=len(texts))
    chosen = dict.fromkeys(texts[j] for j in np.argsort(hashes)[: 2 * N_EXAMPLES].tolist())
    return [text for text in chosen if kind_of(text) != "placeholder"][:N_EXAMPLES]


def may_have_a_form(examples: list[str]) -> bool:
    """Whether more than half of a column's examples look like numbers or dates."""
    return 2 * sum(kind_of(cell) in (*_NUMBERS, "date") for cell in examples) > len(examples)


def proposed_forms(examples: list[str], known: Form | None) -> list[Form]:
    """Lists the forms worth trying on a whole column, among which the ``known`` one comes first.

    They are those that read nearly as many of the examples as the best does.
    """
    forms = [known.proposed()] if known and known.pattern else []
    dates = [cell for cell in examples if kind_of(cell) == "date"]
    if 2 * len(dates) > len(examples):
        spread = dates[:: len(dates) // _GUESSED_CELLS + 1]
        forms += [form for cell in spread for form in date_forms(cell)]
    else:
        unit = _usual_unit(examples)
        limits = forms[0].missing if forms else ()  # that the known form takes for missing
        forms += [Form(pattern=mark, unit=unit, missing=limits) for mark in ".,"]
    n_read = {form: form.parse(pd.Series(examples, dtype=object)).count() for form in forms}
    return [form for form in n_read if n_read[form] >= _NEARLY_ALL * max(n_read.values())]


def _usual_unit(examples: list[str]) -> str:
    """The commonest unit among the examples, or "" if nearly all of them lack it."""
    units = Counter(filter(None, map(unit_of, examples)))
    if not units:
        return ""
    [(unit, n_with_unit)] = units.most_common(1)
    return unit if n_with_unit > (1 - _NEARLY_ALL) * len(examples) else ""


@dataclass(frozen=True)
class FormFit:
    """How well one form fits a column, or a part of it. Elsewhere in this file it is a *tally*.

    A cell is counted as often as it occurs.
    """

    n_read: int  # cells that the form reads
    n_padded: int  # cells that are whole numbers with a leading zero
    is_whole: bool  # whether every cell that is read is written as an integer, and fits Int64
    years: set[int]  # those that occur among dates
    unread: Counter[str]  # how often each unread cell occurs; cut short once they are too many
    n_without_unit: int  # cells other than 0 that lack the form's unit, if it has one
    n_limits: int  # cells such as "<0.4"
    largest_without_mark: float  # the largest absolute value under 1,000 with no point or comma

    @classmethod
    def of(cls, form: Form, cells: pd.Series, values: pd.Series, sizes: Array) -> "FormFit":
        """Tallies a form on one part of a column.

        ``cells`` are the distinct cells, ``values`` is what ``form.parse`` made of them, and
        ``sizes`` is how often each occurs. All three are (distinct cells,).
        """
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
        """Combines the tallies of one form on two parts of a column."""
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
    """Marks the texts that start with the pattern after any spaces, as (texts,) booleans."""
    return np.asarray(texts.str.lstrip().str.match(pattern).to_numpy(bool, na_value=False))


class Decision(NamedTuple):
    """What becomes of a column of text: it is read in a form, is skipped, or stays text.

    It stays text if there is neither a form nor a reason to skip it.
    """

    form: Form | None = None  # in which the column is read
    skipped: str | None = None  # the reason, if the column is left out
    remark: str = ""  # what the user is told, in words that follow the column's name


def decide(examples: list[str], tallies: dict[Form, FormFit], known: Form | None) -> Decision:
    """Chooses a column's form, or decides that the column stays text or must be skipped.

    Parameters
    ----------
    examples : list of str
        What ``examples_of`` gave for the whole column.
    tallies : dict
        How each proposed form fits the whole column, in the order of ``proposed_forms``.
    known : Form or None
        The column's form in a baseline, or in the frame that a model learned from. It wins a tie,
        and shows that numbers are no codes.
    """
    # 1. Take the form that reads the most cells, and see what it leaves over.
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

    # 2. Codes and bands only look like numbers, and stay text.
    if not form.is_date and known is None:
        if _are_codes(examples, tally, strays) or _would_be_garbled(examples, form):
            return Decision()
        if has_few_values and tally.n_limits:  # "<5" and "5" are two bands.
            return Decision()
    if has_few_values and (most == 0 or strays.total() > 1):
        return Decision()

    # 3. Refuse a form that would lose a unit, or too many cells.
    if unit := _unit_of_only_some(form, tally, strays, known):
        if len(examples) <= MAX_BANDS:
            return Decision()
        at_fault = sorted({*examples, *strays}, key=lambda cell: (unit in cell, cell))
        cells = listing([at_fault[0], at_fault[-1]])
        return Decision(
            skipped=reason, remark=f"cells such as {cells} are written in different ways"
        )

    if most == 0 or not _may_be_taken_for_missing(strays, n_cells, len(examples)):
        alike = sum(kind_of(cell) in (*_NUMBERS, "date") for cell in examples)
        if alike < _NEARLY_ALL * len(examples):
            return Decision()
        others = [cell for cell in examples if cell not in strays][:1]
        cells = listing([*others, next(iter(strays or missing))])
        problem = "are written in different ways" if others else "are in no form that can be read"
        return Decision(skipped=reason, remark=f"cells such as {cells} {problem}")

    # 4. Dates are never read on a guess, whether of the century or of the order of day and month.
    if "%y" in form.pattern and not doubt:
        form, doubt = _with_century(form, tally.years, known)
    if form.is_date and doubt:
        return Decision(skipped=None if has_few_values else reason, remark=doubt)

    # 5. Accept the form, and tell the user what was assumed.
    if not form.is_date:
        form = replace(form, dtype="Int64" if tally.is_whole else "float64")
    remarks = [doubt] if doubt else []
    if tally.n_limits:
        remarks.append(
            f"the number after < or > taken for the value, in {counted(tally.n_limits, 'cell')}"
        )
    del tally.unread[""]  # Blanks need no remark.
    if tally.unread:
        cells = listing(tally.unread, most=3)
        remarks.append(f"{cells} taken for missing, in {counted(tally.unread.total(), 'cell')}")
    return Decision(replace(form, missing=missing), remark="; ".join(remarks))


def _may_be_taken_for_missing(strays: Counter[str], n_cells: int, n_examples: int) -> bool:
    """Whether the strays are rare, or are a few words such as "<LOD" among many different values.

    ``n_cells`` counts the column's filled cells, strays included.
    """
    are_rare = strays.total() <= max(_MAX_STRAY_SHARE * n_cells, 1)
    if are_rare and len(strays) <= _MAX_STRAYS:
        return True
    has_few_strays = len(strays) <= _MAX_WORDS
    has_many_values = n_examples > MAX_BANDS + _MAX_WORDS
    return (
        has_few_strays
        and has_many_values
        and all(kind_of(cell) in ("word", "bound") for cell in strays)
    )


def _with_century(form: Form, years: set[int], known: Form | None) -> tuple[Form, str]:
    """Places two-digit years in a century, which starts in the longest gap between them.

    ``years`` are those that occur, as pandas parsed them. It returns the form with its
    ``last_year`` and "", or the form unchanged and a remark if no gap is long enough.
    """
    if known and known.last_year:
        return replace(form, last_year=known.last_year), ""
    in_order = sorted(years)
    gaps = np.diff(in_order, append=in_order[0] + 100)
    if gaps.max() <= _MIN_UNUSED_YEARS:
        return form, "its years have two digits, and fill so much of a century that none is first"
    # The middle of the column's century lies 50 years from the middle of the gap. Whole centuries
    # are then added or taken, to make it as late as it may be.
    middle = int(in_order[gaps.argmax()] + gaps.max() // 2) - 50
    middle = _LATEST_MIDDLE_YEAR - (_LATEST_MIDDLE_YEAR - middle) % 100
    return replace(form, last_year=middle + 50), ""


def _break_tie(
    forms: list[Form], tallies: dict[Form, FormFit], examples: list[str], known: Form | None
) -> tuple[Form, str]:
    """Chooses among forms that read equally many cells.

    It returns the form, and a remark on what stays in doubt, which is "" if nothing does.
    """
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

    # Both decimal marks fit, as they do when every mark has three digits after it, like "1,250".
    # The cells without a mark are then small amounts beside thousands, or whole numbers among
    # fractions, and their size shows which.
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
    if mark == ",":  # With nothing to go by, the English convention holds.
        return as_thousands, f"{in_cells} to part thousands"
    return as_decimal, ""


def _would_be_garbled(examples: list[str], form: Form) -> bool:
    """Whether the form's decimal mark joins whole numbers, so that the cells are no fractions.

    It does in the release "3.10", and in the list of ticked boxes "1,3".
    """
    lists = [cell.split(form.pattern) for cell in examples if re.fullmatch(r"[\d.,]+", cell)]
    pairs = [pair for pair in lists if len(pair) == 2 and all(map(str.isdigit, pair))]
    tails = {tail for _, tail in pairs}  # the digits after the mark
    has_few_values = len(examples) <= MAX_BANDS

    # A fraction is written to a fixed length, or without zeros at its end: never "3.9" and "3.10".
    # But a tail such as that of "3.05" is no release's, and speaks for fractions if there are many.
    padded_lengths = [len(tail) for tail in tails if tail.endswith("0") and int(tail)]
    if padded_lengths and max(padded_lengths) > min(map(len, tails)):
        return has_few_values or not any(re.match(r"0\d", tail) for tail in tails)
    if form.pattern != ",":
        return False

    # A cell such as "1,3,4" is no number at all.
    if any(len(items) > 2 and len(items[-1]) < 3 for items in lists):
        return are_tags(examples)
    # Among ticked boxes, whatever comes second also comes first, and none is ticked twice.
    heads = {head for head, *_ in lists}
    are_items = len(tails) > 1 and tails <= heads - {"0"}
    return has_few_values and are_items and all(head != tail for head, tail in pairs)


def _unit_of_only_some(form: Form, tally: FormFit, strays: Counter[str], known: Form | None) -> str:
    """Finds a unit that only some cells have, such as the K of "950" and "1.2K", or returns "".

    Reading such a column in one form would throw the unit away. The form's unit does not count if
    it is the known one, or a currency, which only dresses a number. One odd cell is a slip.
    """
    is_known = known is not None and known.unit == form.unit
    if tally.n_without_unit > 1 and not (is_known or re.fullmatch(CURRENCY, form.unit, re.I)):
        return form.unit
    units = Counter(unit_of(cell) for cell in strays if kind_of(cell) == "quantity")
    return next((unit for unit, n in units.items() if unit and n > 1 and not form.is_date), "")


def _are_codes(examples: list[str], tally: FormFit, strays: Counter[str]) -> bool:
    """Whether cells that parse as numbers are really codes, such as postcodes or diagnoses.

    The signs are leading zeros, cells such as "V57", and more digits than an integer or a float can
    hold. A very few leading zeros among decimals are slips in a measurement.
    """
    n_lettered = sum(n for cell, n in strays.items() if kind_of(cell) == "code")
    is_too_long = not tally.is_whole and all(cell.isdigit() for cell in examples)
    if is_too_long and max(map(len, examples)) > np.finfo(float).precision:
        return True
    is_frequent = tally.n_padded + n_lettered > max(_MAX_STRAY_SHARE * tally.n_read, 1)
    return is_frequent or (tally.is_whole and tally.n_padded > 0)


def decide_alone(series: pd.Series, known: Form | None = None) -> Decision:
    """Takes every step of the decision, for a column that is in memory in one piece."""
    codes, distinct = factorize(series)
    cells = pd.Series(distinct, dtype=distinct.dtype)
    examples = examples_of(cells)
    if not may_have_a_form(examples):
        return Decision()
    sizes = np.bincount(codes + 1)[1:]  # without the missing cells, whose code is -1
    forms = proposed_forms(examples, known)
    tallies = {form: FormFit.of(form, cells, form.parse(cells), sizes) for form in forms}
    return decide(examples, tallies, known)


def as_read(series: pd.Series, known: Form | None = None) -> pd.Series:
    """Converts a column of text to numbers or dates if it plainly holds them, or returns it."""
    form = decide_alone(series, known).form
    return form.read(series) if form else series
