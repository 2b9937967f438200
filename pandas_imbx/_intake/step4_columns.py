"""Decides whether each candidate column is numeric, nominal or skipped."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError, counted, listing, quote
from pandas_imbx._intake.dtypes import Family, time_scale
from pandas_imbx._intake.identifiers import FEWEST_ROWS
from pandas_imbx._intake.step1_roles import Candidates
from pandas_imbx._intake.step2_survey import Survey, TextProfile
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._intake.times import LEAST_DATE, as_dates
from pandas_imbx._typing import Array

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
    """The candidate columns, with one entry each in ``names``, ``kinds`` and ``skipped``."""

    names: pd.Index
    kinds: Array  # "numeric", "nominal" or "other"
    skipped: Array  # the reason, or None
    numeric: Array  # places of the usable numeric columns
    nominal: Array  # places of the usable nominal columns
    text: Array  # places of the columns that the kappa estimates read as text, skipped or not
    dates: list[int]  # places of the numeric columns whose dtype says that they are dates
    origins: dict[int, int]
    time_scales: dict[int, str | None]  # of the numeric columns that hold times

    def learned(self) -> Array:
        """Places of the columns that the kappa estimates use."""
        return np.unique(np.concatenate([self.numeric, self.nominal, self.text]))

    def dates_among(self, numeric: Array) -> dict[int, Array]:
        """By place, the dates among some rows of the numeric columns, as numbers that sort."""
        largest = np.fmax.reduce(numeric, axis=0, initial=0)
        dates = {}
        for j, place in enumerate(self.numeric.tolist()):
            if place in self.dates:
                dates[place] = numeric[:, j]
            elif place not in self.time_scales and (
                largest[j] > LEAST_DATE or place in self.origins
            ):
                stored = numeric[:, j].astype(float) + float(self.origins.get(place, 0))
                if (in_order := as_dates(stored, self.names[place])) is not None:
                    dates[place] = in_order
        return dates


def decide(
    candidates: Candidates, families: Array, survey: Survey, classes: Classes, reads_text: bool
) -> tuple[Columns, list[str]]:
    """The columns' kinds, and what the user must be told about them."""
    names, is_numeric = candidates.names, families <= Family.ORDERED
    may_skip = ~candidates.trusted & (classes.counts.sum() >= FEWEST_ROWS)
    reasons = dict.fromkeys(survey.unreadable, UNREADABLE)
    misread, mixed, twins, float_ids = {}, {}, {}, []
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
        elif text.twins:
            twins[column] = text.twins
    for column in sorted(survey.climbs):
        if may_skip[column] and _numbers_rows(survey, column, names[column]):
            if families[column] == Family.FLOAT:
                float_ids.append(names[column])
            else:
                reasons[column] = IDENTIFIER

    prose = [c for c, text in sorted(survey.text.items()) if reads_text and _is_text(text)]
    prose = [c for c in prose if not is_numeric[c] and c not in {*misread, *survey.unreadable}]
    notes = [
        _skipped_note(names, {c: reason for c, reason in reasons.items() if c not in prose}),
        _misread_note(names, misread, survey),
        _mixed_note(names, mixed),
        _twins_note(names, {c: levels for c, levels in twins.items() if c not in prose}),
        _float_id_note(float_ids),
    ]
    reasons |= {c: DATES_AS_TEXT if f == "date" else NUMBERS_AS_TEXT for c, f in misread.items()}
    kinds = np.array(["nominal", "numeric"], object)[is_numeric.astype(int)]
    kinds[list(survey.unreadable)] = "other"
    skipped, usable = np.full(len(names), None), np.ones(len(names), bool)
    skipped[list(reasons)], usable[list(reasons)] = list(reasons.values()), False
    numeric, nominal = np.flatnonzero(usable & is_numeric), np.flatnonzero(usable & ~is_numeric)
    times = np.flatnonzero(families == Family.TIME).tolist()
    scales = {c: time_scale(candidates.dtypes[c]) for c in times} | survey.time_scales
    dates = [c for c in sorted(scales) if scales[c] not in ("durations", "times of day")]
    columns = Columns(
        names, kinds, skipped, numeric, nominal, np.array(prose, int), dates, survey.origins, scales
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
    n_levels, forms = text.distinct.count, text.forms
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
    if (
        text.mean_words >= _WORDS_IN_A_SENTENCE
        and text.distinct.count > _DISTINCT_IN_FREE_TEXT * cells
    ):
        return FREE_TEXT
    return IDENTIFIER if text.distinct.count >= _NEARLY_ALL * cells else None


def _is_text(text: TextProfile) -> bool:
    """Phrases that mostly differ, or many sentences however often they repeat."""
    n_levels, cells = text.distinct.count, text.forms.total()
    if text.mean_words >= _WORDS_IN_A_SENTENCE and n_levels > _MOST_WORDY_LEVELS:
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
    return (
        f"{note} To use an identifier or free text anyway, name it in include=; to leave a column "
        "out without this warning, name it in exclude=."
    )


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


def _twins_note(names: pd.Index, twins: dict[int, list[str]]) -> str:
    if not twins:
        return ""
    named = listing(sorted(twins), lambda c: f"{quote(names[c])} ({listing(twins[c])})")
    return (
        f"Values that differ only by case or spacing are kept apart in {named}. "
        "If they mean the same, merge them, for example with .str.lower()."
    )
