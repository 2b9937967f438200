"""Decides whether each candidate column is numeric, nominal or skipped."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError, counted, listing, quote
from pandas_imbx._intake.cells import are_tags
from pandas_imbx._intake.classes import Classes
from pandas_imbx._intake.dtypes import Family, time_scale
from pandas_imbx._intake.roles import Candidates
from pandas_imbx._intake.survey import FEWEST_ROWS, Survey, TextProfile
from pandas_imbx._intake.times import LEAST_DATE, as_dates
from pandas_imbx._numerics import Array

MOST_TABLE_CELLS = 2_000_000  # levels times classes, for one nominal column
_NEARLY_ALL = 0.9  # of a column's cells; the rest may be typing errors
_FEW_LEVELS, _MOST_BANDS, _FEWEST_IN_A_LEVEL = 20, 40, 3
_SELDOM = 0.01  # of the cells
_MOST_INCLUDED_CELLS = 25 * MOST_TABLE_CELLS  # 400 MB of counts
# Names and addresses mostly have under five words, and the labels of a category seldom that many.
_WORDS_IN_A_SENTENCE, _WORDS_IN_A_PHRASE = 5, 3
_DISTINCT_IN_FREE_TEXT, _MOST_WORDY_LEVELS = 0.5, 100
_DECIMALS_IN_A_MEASUREMENT = 0.5  # of the cells

IDENTIFIER = "identifier"
FREE_TEXT = "free text"
UNREADABLE = "lists or complex numbers"
TOO_MANY_LEVELS = "too many levels"
NUMBERS_AS_TEXT = "numbers stored as text"
DATES_AS_TEXT = "dates stored as text"

HOW_TO_INCLUDE = (
    "To use an identifier or free text anyway, name it in include=; to leave a column out without "
    "this warning, name it in exclude=."
)
_REMEDIES = {
    "date": "parse it with pd.to_datetime(..., format=...)",
    "formatted": "read the file with decimal= or thousands=, or strip the symbols and use "
    "pd.to_numeric",
    "quantity": "bring its cells to one unit, strip that, and use pd.to_numeric",
    "placeholder": "read the file with na_values=, or use pd.to_numeric(..., errors='coerce')",
    **dict.fromkeys(
        ["word", "code", "bound"], "if it is a mistake, use pd.to_numeric(..., errors='coerce')"
    ),
}


@dataclass(frozen=True)
class Columns:
    """The candidate columns, with one entry each in the first four fields."""

    names: pd.Index
    dtypes: Array
    kinds: Array  # "numeric", "nominal" or "other"
    skipped: Array  # the reason, or None
    numeric: Array  # positions of the usable numeric columns
    nominal: Array  # positions of the usable nominal columns
    text: Array  # positions of the columns that the kappa estimates read as text, skipped or not
    dates: list[int]  # positions of the numeric columns whose dtype says that they are dates
    origins: dict[int, int]
    time_scales: dict[int, str | None]  # of the numeric columns that hold times
    others: Array  # positions of the skipped columns that are drawn all the same

    def learned(self) -> Array:
        """Positions of the columns that the kappa estimates use."""
        return np.unique(np.concatenate([self.numeric, self.nominal, self.text]))

    def dates_among(self, numeric: Array) -> dict[int, Array]:
        """By position, the dates among some rows of the numeric columns, as numbers that sort."""
        largest = np.fmax.reduce(numeric, axis=0, initial=0)
        dates = {}
        for j, position in enumerate(self.numeric.tolist()):
            if position in self.dates:
                dates[position] = numeric[:, j]
            elif position not in self.time_scales and (
                largest[j] > LEAST_DATE or position in self.origins
            ):
                stored = numeric[:, j].astype(float) + float(self.origins.get(position, 0))
                if (in_order := as_dates(stored, self.names[position])) is not None:
                    dates[position] = in_order
        return dates


def decide_kinds(
    candidates: Candidates, families: Array, survey: Survey, classes: Classes, reads_text: bool
) -> tuple[Columns, list[str]]:
    """The columns' kinds, and what the user must be told about them."""
    names = candidates.names
    is_numeric = families <= Family.ORDERED
    may_skip = ~candidates.trusted & (classes.counts.sum() >= FEWEST_ROWS)
    reasons = dict.fromkeys(survey.unreadable, UNREADABLE)
    misread = {}
    mixed = {}
    duplicates = {}
    float_ids = []
    for column, text in survey.text.items():
        if column in reasons:
            continue
        if set(text.forms) <= {"integer", "number", "padded"} and not _are_codes(text):
            is_numeric[column] = True
        elif not candidates.included[column] and (form := _misread_form(text)):
            misread[column] = form
        elif may_skip[column] and (reason := _as_identifier(text)):
            reasons[column] = reason
        elif _is_too_large(text, classes, names[column], candidates.included[column]):
            reasons[column] = TOO_MANY_LEVELS
        elif not candidates.included[column] and (word := _word_among_numbers(text)):
            mixed[column] = word
        elif text.duplicates:
            duplicates[column] = text.duplicates
    for column in sorted(survey.climbs):
        if may_skip[column] and _numbers_rows(survey, column, names[column]):
            if families[column] == Family.FLOAT:
                float_ids.append(names[column])
            else:
                reasons[column] = IDENTIFIER

    prose = [c for c, text in sorted(survey.text.items()) if reads_text and _is_text(text)]
    prose = [c for c in prose if not is_numeric[c] and c not in {*misread, *survey.unreadable}]
    unused = {c: reason for c, reason in reasons.items() if c not in prose}
    as_numbers = {c: form for c, form in misread.items() if form != "date"}
    notes = [
        "" if candidates.watches_all else _skipped_note(names, unused),
        _misread_note(names, as_numbers if candidates.watches_all else misread, survey),
        _mixed_note(names, mixed),
        _duplicates_note(names, {c: levels for c, levels in duplicates.items() if c not in prose}),
        "" if candidates.watches_all else _float_id_note(float_ids),
    ]
    reasons |= {c: DATES_AS_TEXT if f == "date" else NUMBERS_AS_TEXT for c, f in misread.items()}
    kinds = np.array(["nominal", "numeric"], object)[is_numeric.astype(int)]
    kinds[list(survey.unreadable)] = "other"
    skipped = np.full(len(names), None)
    usable = np.ones(len(names), bool)
    skipped[list(reasons)] = list(reasons.values())
    usable[list(reasons)] = False
    numeric, nominal = np.flatnonzero(usable & is_numeric), np.flatnonzero(usable & ~is_numeric)
    times = np.flatnonzero(families == Family.TIME).tolist()
    scales = {c: time_scale(candidates.dtypes[c]) for c in times} | survey.time_scales
    dates = [c for c in sorted(scales) if scales[c] not in ("durations", "times of day")]
    as_text = np.array(prose, int)
    others = np.setdiff1d(np.flatnonzero(~usable & candidates.watches_all), as_text)
    columns = Columns(
        names,
        candidates.dtypes,
        kinds,
        skipped,
        numeric,
        nominal,
        as_text,
        dates,
        survey.origins,
        scales,
        others,
    )
    return columns, [note for note in notes if note]


def _numbers_rows(survey: Survey, column: int, name: Hashable) -> bool:
    if column not in survey.not_runs and survey.runs[column].is_identifier(name):
        return True
    # A partition that repeats a value in its first rows was not looked at.
    climb = survey.climbs[column]
    return climb.n_rows >= _NEARLY_ALL * survey.n_rows and climb.is_row_number(name)


def _is_too_large(text: TextProfile, classes: Classes, name: Hashable, is_included: bool) -> bool:
    cells = text.distinct.count * len(classes)
    if is_included and cells > _MOST_INCLUDED_CELLS:
        raise DataError(
            f"{quote(name)} has too many levels: even with include=, levels times classes may be "
            f"at most {_MOST_INCLUDED_CELLS:,}. Merge its rare levels."
        )
    return cells > MOST_TABLE_CELLS and not is_included


def _are_codes(text: TextProfile) -> bool:
    """Leading zeros mark codes, and so do several cells such as "V57" among the digits.

    A few such cells among decimals are slips in a measurement.
    """
    if _are_plainly_codes(text):
        return True
    is_measured = text.forms["number"] > _DECIMALS_IN_A_MEASUREMENT * text.forms.total()
    return not is_measured and (_n_padded(text) > 0 or text.level_forms["code"] > 1)


def _are_plainly_codes(text: TextProfile) -> bool:
    return _n_padded(text) + text.forms["code"] > _SELDOM * text.forms.total()


def _n_padded(text: TextProfile) -> int:
    """Among dates or formatted numbers, a leading zero says nothing."""
    return 0 if text.forms["formatted"] or text.forms["date"] else text.forms["padded"]


def _are_a_few_levels(text: TextProfile, form: str) -> bool:
    """Such as 1, 2 and "3+", or four prices. A slip or a missing cell among numbers is no level."""
    n_levels = text.distinct.count
    forms = text.forms
    if _FEWEST_IN_A_LEVEL * n_levels > forms.total() or form == "placeholder":
        return False
    if form == "bound":
        return n_levels <= _MOST_BANDS
    if form in ("word", "code"):
        return n_levels <= _FEW_LEVELS and forms[form] > max(_SELDOM * forms.total(), 1)
    has_decimal_comma = re.fullmatch(r"-?\d+,\d+", text.examples[form]) is not None
    return n_levels <= _FEW_LEVELS and not has_decimal_comma


def _misread_form(text: TextProfile) -> str | None:
    """The form of cell to blame, if nine cells in ten look like numbers or dates."""
    forms = text.forms
    alike = sum(forms[form] for form in ("padded", "integer", "number", "formatted", "date"))
    # A few quantities, such as "36 months", make good levels.
    if text.distinct.count > _FEW_LEVELS:
        alike += forms["quantity"]
    if alike == 0 or alike < _NEARLY_ALL * (forms.total() - forms["placeholder"]):
        return None
    form = max(_REMEDIES, key=lambda form: forms[form])
    if form == "formatted" and forms["quantity"]:  # Stripping would make "$2K" less than "$9".
        form = "quantity"
    return None if _are_codes(text) or _are_a_few_levels(text, form) else form


def _word_among_numbers(text: TextProfile) -> str | None:
    """A cell such as "<LOD" or "E1" among many numbers, which as levels lose their order."""
    levels = text.level_forms
    odd_forms = ["word", "code", "bound"] if text.distinct.count > _MOST_BANDS else ["word", "code"]
    examples = [text.examples[form] for form in odd_forms if levels[form]]
    is_mostly_numbers = levels["integer"] + levels["number"] >= _NEARLY_ALL * levels.total()
    if (
        text.distinct.count > _FEW_LEVELS
        and examples
        and is_mostly_numbers
        and not _are_plainly_codes(text)
    ):
        return examples[0]
    return None


def _as_identifier(text: TextProfile) -> str | None:
    cells = text.forms.total()
    if 2 * cells < FEWEST_ROWS:  # Mostly blank: whether it is filled in may well be a feature.
        return None
    if text.distinct.count >= _NEARLY_ALL * cells:
        return FREE_TEXT if _is_text(text) else IDENTIFIER
    are_sentences = text.mean_words >= _WORDS_IN_A_SENTENCE
    differ = text.distinct.count > _DISTINCT_IN_FREE_TEXT * cells
    return FREE_TEXT if are_sentences and differ else None


def _is_text(text: TextProfile) -> bool:
    """Phrases that mostly differ; or many sentences or lists of tags, however often they repeat."""
    n_levels = text.distinct.count
    cells = text.forms.total()
    if text.mean_words >= _WORDS_IN_A_SENTENCE and n_levels > _MOST_WORDY_LEVELS:
        return True
    if n_levels > _MOST_BANDS and are_tags(text.first_levels):
        return True
    differ = 2 * cells >= FEWEST_ROWS and n_levels > _DISTINCT_IN_FREE_TEXT * cells
    return differ and text.mean_words >= _WORDS_IN_A_PHRASE


def _skipped_note(names: pd.Index, reasons: dict[int, str]) -> str:
    if not reasons:
        return ""
    named = listing(sorted(reasons), lambda column: f"{quote(names[column])} ({reasons[column]})")
    note = f"Skipped {counted(len(reasons), 'column')}: {named}."
    if FREE_TEXT in reasons.values():
        note += " Only the feature tests skip free text; the kappa estimates read its words."
    if TOO_MANY_LEVELS in reasons.values():
        note += f" Values times classes may be at most {MOST_TABLE_CELLS:,}; merge rare values."
    return f"{note} {HOW_TO_INCLUDE}"


def _misread_note(names: pd.Index, misread: dict[int, str], survey: Survey) -> str:
    if not misread:
        return ""

    def show(column: int) -> str:
        form = misread[column]
        cell = survey.text[column].examples[form]
        return f"{quote(names[column])} (a cell is {quote(cell)}: {_REMEDIES[form]})"

    return (
        f"Skipped {counted(len(misread), 'column')} of numbers or dates stored as text: "
        f"{listing(sorted(misread), show)}. To use such cells as categories, name the column in "
        "include= or convert it with .astype('category')."
    )


def _mixed_note(names: pd.Index, words: dict[int, str]) -> str:
    if not words:
        return ""
    named = listing(sorted(words), lambda c: f"{quote(names[c])} (a cell is {quote(words[c])})")
    return (
        f"Text among many numbers makes {named} a category, which loses their order. Convert with "
        "pd.to_numeric(..., errors='coerce'), or if the numbers are codes, .astype('category')."
    )


def _float_id_note(names: list[Hashable]) -> str:
    if not names:
        return ""
    return (
        f"Used {listing(names)} as a feature because it holds floats, but it looks like an "
        "identifier; blank rows in a file turn integers to floats. Name it in exclude= or include=."
    )


def _duplicates_note(names: pd.Index, duplicates: dict[int, list[str]]) -> str:
    if not duplicates:
        return ""
    named = listing(sorted(duplicates), lambda c: f"{quote(names[c])} ({listing(duplicates[c])})")
    return (
        f"Values that differ only by case or spacing, a closing stop or the width of their letters "
        f"are kept apart in {named}. "
        "If they mean the same, merge them, for example with .str.lower()."
    )
