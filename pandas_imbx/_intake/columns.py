"""A table's columns, and how each becomes numeric, nominal, text or skipped."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError, counted, listing, quote
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.cells import are_tags
from pandas_imbx._intake.classes import Classes, class_of_each
from pandas_imbx._intake.column import Column, LevelColumn, NumberColumn, TextColumn
from pandas_imbx._intake.dtypes import Family, time_scale
from pandas_imbx._intake.find_forms import MAX_BANDS, Decision
from pandas_imbx._intake.forms import Form
from pandas_imbx._intake.roles import Candidates
from pandas_imbx._intake.survey import MIN_ROWS, ColumnSurvey, TextProfile, is_named_like_id
from pandas_imbx._intake.times import MIN_DATE, as_dates
from pandas_imbx._numerics import Array

MAX_TABLE_CELLS = 2_000_000  # levels times classes, for one nominal column
_NEARLY_ALL = 0.9  # of a column's cells; the rest may be typing errors
_MAX_INCLUDED_CELLS = 25 * MAX_TABLE_CELLS  # 400 MB of counts
# Names and addresses mostly have under five words, and the labels of a category seldom that many.
WORDS_IN_A_SENTENCE, _WORDS_IN_A_PHRASE = 5, 3
_DISTINCT_IN_FREE_TEXT, _MAX_WORDY_LEVELS = 0.5, 100

_NO_DATES = (None, "durations", "times of day")  # among the time scales

IDENTIFIER = "identifier"
FREE_TEXT = "free text"
UNREADABLE = "lists or complex numbers"
TOO_MANY_LEVELS = "too many levels"

HOW_TO_USE_A_KEY = "If one is a feature after all, name it in include=."
HOW_TO_INCLUDE = (
    "To use an identifier or free text anyway, name it in include=; to leave a column out without "
    "this warning, name it in exclude=."
)


@dataclass(frozen=True)
class Columns:
    """A table's candidate columns. ``columns[position]`` gives one of them as a ``Column``.

    Most columns of a wide frame hold plain numbers, and building an object for each would take a
    good part of ``adjusted_ir``. So those are built when asked for, and choices among all the
    columns go through the arrays.
    """

    names: pd.Index
    dtypes: Array  # (columns,), as they are read
    kinds: Array  # (columns,): "numeric", "nominal" or "other", as the feature tests name them
    skipped: Array  # (columns,): the reason, or None
    numeric: Array  # positions of the usable numeric columns
    nominal: Array  # positions of the usable nominal columns
    text: Array  # positions of the columns that the kappa estimates read as text, skipped or not
    others: Array  # positions of the skipped columns that are drawn all the same
    built: dict[int, Column]  # by position, every column that holds more than plain numbers
    #: The positions at which a later frame stores its cells in another way than the first frame
    #: did. The first frame's column reads them.
    restored: frozenset[int] = frozenset()
    #: By position, the cells that are read as another spelling of their level.
    respelt: dict[int, dict[Any, Any]] = field(default_factory=dict)
    #: The positions of the skipped columns that are so plainly identifiers as to need no warning.
    plain_identifiers: list[int] = field(default_factory=list)
    # These three are taken from ``built``, in the shape that a pass over the rows needs.
    origins: dict[int, int] = field(init=False)
    forms: dict[int, Form] = field(init=False)
    dates: list[int] = field(init=False)  # positions of the columns whose type says they are dates

    def __post_init__(self) -> None:
        numbers = {p: c for p, c in self.built.items() if isinstance(c, NumberColumn)}
        forms = {p: c.form for p, c in numbers.items() if c.form and p not in self.restored}
        origins = {
            p: c.origin
            for p, c in numbers.items()
            if c.origin or dtypes.family(self.dtypes[p]) == Family.TIME
        }
        dates = sorted(p for p, c in numbers.items() if c.time_scale not in _NO_DATES)
        vars(self).update(origins=origins, forms=forms, dates=dates)

    def __getitem__(self, position: int) -> Column:
        return self.built.get(position) or NumberColumn(self.names[position])

    def updated(self, columns: dict[int, Column]) -> "Columns":
        """With more known of the columns at these positions, whose kinds stay as they are."""
        return replace(self, built=self.built | columns)

    def learned(self) -> Array:
        """Positions of the columns that the kappa estimates use."""
        return np.unique(np.concatenate([self.numeric, self.nominal, self.text]))

    def quiet_notes(self) -> list[str]:
        """What a result says of the columns, and no warning does."""
        if not self.plain_identifiers:
            return []
        named = listing(self.names[self.plain_identifiers])
        kind = "an identifier" if len(self.plain_identifiers) == 1 else "identifiers"
        return [f"Skipped {named} as {kind}. {HOW_TO_USE_A_KEY}"]

    def flags(self) -> Array:
        """(columns,): whether each holds True and False, in any dtype."""
        is_flag = np.array([dtype.kind == "b" for dtype in self.dtypes], bool)
        for position, column in self.built.items():
            # Objects that are numbers without a form are times or flags.
            if isinstance(column, NumberColumn) and not (column.time_scale or column.form):
                is_flag[position] |= dtypes.family(self.dtypes[position]) == Family.TEXT
        return is_flag

    def dates_among(self, numeric: Array) -> dict[int, Array]:
        """By position, the dates among (rows, numeric columns) values, as numbers that sort."""
        largest = np.fmax.reduce(numeric, axis=0, initial=0)
        dates = {}
        for j, position in enumerate(self.numeric.tolist()):
            if position in self.dates:
                dates[position] = numeric[:, j]
            elif largest[j] > MIN_DATE or position in self.origins:
                stored = numeric[:, j].astype(float) + float(self.origins.get(position, 0))
                column = self[position]
                in_order = None if column.time_scale else as_dates(stored, column.name)
                if in_order is not None:
                    dates[position] = in_order
        return dates


def decide_kinds(
    candidates: Candidates,
    survey: ColumnSurvey,
    decisions: dict[int, Decision],
    *,
    classes: Classes,
    n_rows: int,
    reads_text: bool,
    restored: dict[int, Column],
) -> tuple[Columns, list[str]]:
    """The columns, and what the user must be told about them.

    ``decisions`` say which text is numbers or dates. The ``restored`` columns are an earlier
    frame's, and keep their kind whatever the survey found. Free text is a feature only if the
    call ``reads_text``.
    """
    names = candidates.names
    as_read = candidates.dtypes.copy()
    for position, decision in decisions.items():
        if decision.form:
            as_read[position] = pd.api.types.pandas_dtype(decision.form.dtype)
    families = dtypes.families(as_read)
    is_numeric = families <= Family.ORDERED
    is_numeric[list(survey.time_scales.keys() - survey.text.keys())] = True
    for position, known in restored.items():
        is_numeric[position] = isinstance(known, NumberColumn) or known.is_ordered
    may_skip = ~candidates.trusted & (classes.counts.sum() >= MIN_ROWS)
    may_skip[list(restored)] = False
    reasons = dict.fromkeys(survey.unreadable, UNREADABLE)
    decisions = {c: decision for c, decision in decisions.items() if c not in restored}
    misread = {
        c: d.skipped for c, d in decisions.items() if d.skipped and not candidates.included[c]
    }
    respelt = {}
    for column, text in survey.text.items():
        if column in reasons or column in misread or column in restored:
            continue
        if may_skip[column] and (reason := _as_identifier(text)):
            reasons[column] = reason
        elif _is_too_large(text, classes, names[column], candidates.included[column]):
            reasons[column] = TOO_MANY_LEVELS
        elif text.sizes and not _is_text(text):
            earlier = (candidates.known or {}).get(names[column])
            if found := _respellings(text.sizes, as_read[column], earlier):
                respelt[column] = found
    for column in sorted(survey.rising_integers):
        if may_skip[column] and _is_row_number(survey, n_rows, column, names[column]):
            reasons[column] = IDENTIFIER

    prose = [c for c, text in sorted(survey.text.items()) if reads_text and _is_text(text)]
    prose = [c for c in prose if not is_numeric[c] and c not in {*misread, *survey.unreadable}]
    unused = {c: reason for c, reason in reasons.items() if c not in prose}
    if candidates.watches_all:
        unused = {}
    plain = [c for c in sorted(unused) if _is_plain_identifier(survey, c, names[c], unused[c])]
    notes = [
        _skipped_note(names, {c: reason for c, reason in unused.items() if c not in plain}),
        *_reading_notes(names, decisions, misread),
        _spellings_note(names, respelt),
    ]
    reasons |= misread
    kinds = np.array(["nominal", "numeric"], object)[is_numeric.astype(int)]
    kinds[list(survey.unreadable)] = "other"
    skipped = np.full(len(names), None)
    usable = np.ones(len(names), bool)
    skipped[list(reasons)] = list(reasons.values())
    usable[list(reasons)] = False
    numeric, nominal = np.flatnonzero(usable & is_numeric), np.flatnonzero(usable & ~is_numeric)
    as_text = np.array(prose, int)
    forms = {c: decision.form for c, decision in decisions.items() if decision.form}
    is_plain = is_numeric & (families < Family.TIME)
    is_plain[list(survey.origins)] = False
    built: dict[int, Column] = {}
    for position in dict.fromkeys([*forms, *np.flatnonzero(~is_plain).tolist()]):
        name = names[position]
        if position in survey.unreadable:
            built[position] = Column(name)
        elif position in prose:
            built[position] = TextColumn(name)
        elif position in survey.orders or not is_numeric[position]:
            built[position] = _level_column(name, position, families[position], survey)
        else:
            built[position] = NumberColumn(
                name,
                form=forms.get(position),
                time_scale=time_scale(as_read[position]) or survey.time_scales.get(position),
                origin=survey.origins.get(position, 0),
                has_zone=position in survey.zoned,
            )
    columns = Columns(
        names=names,
        dtypes=as_read,
        kinds=kinds,
        skipped=skipped,
        numeric=numeric,
        nominal=nominal,
        text=as_text,
        others=np.setdiff1d(np.flatnonzero(~usable & candidates.watches_all), as_text),
        built=built | restored,
        restored=frozenset(restored),
        respelt=respelt,
        plain_identifiers=plain,
    )
    return columns, [note for note in notes if note]


def _level_column(
    name: Hashable, position: int, family: Family, survey: ColumnSurvey
) -> LevelColumn:
    if position in survey.orders:
        return LevelColumn(name, levels=survey.orders[position], is_ordered=True)
    text = survey.text.get(position)
    merges = bool(text and text.sizes and family == Family.TEXT)
    return LevelColumn(
        name, has_strings=text.has_strings if text else None, merges_spellings=merges
    )


def _respellings(sizes: Counter[Any], dtype: Any, known: Column | None) -> dict[Any, Any]:
    """The levels that are another's spelling. A later frame keeps those of the first."""
    if isinstance(known, LevelColumn):
        return known.respellings(list(sizes))
    return {cell: level for cell, level in class_of_each(sizes, dtype).items() if cell != level}


def _is_row_number(survey: ColumnSurvey, n_rows: int, column: int, name: Hashable) -> bool:
    is_distinct = column not in survey.repeating_integers
    if is_distinct and survey.distinct_integers[column].is_identifier(name):
        return True
    # A partition that repeats a value in its first rows was not looked at.
    rising = survey.rising_integers[column]
    return rising.n_rows >= _NEARLY_ALL * n_rows and rising.is_row_number(name)


def _is_plain_identifier(survey: ColumnSurvey, column: int, name: Hashable, reason: str) -> bool:
    """Whether a skipped column numbers the rows, or is named as an identifier is."""
    if reason != IDENTIFIER:
        return False
    integers = survey.distinct_integers.get(column)
    has_no_gaps = integers is not None and integers.high - integers.low < integers.distinct.total
    rising = survey.rising_integers.get(column)
    counts_rows = rising is not None and rising.is_row_number(name)
    return has_no_gaps or counts_rows or is_named_like_id(name)


def _is_too_large(text: TextProfile, classes: Classes, name: Hashable, is_included: bool) -> bool:
    cells = text.distinct.count * len(classes)
    if is_included and cells > _MAX_INCLUDED_CELLS:
        raise DataError(
            f"{quote(name)} has too many levels: even with include=, levels times classes may be "
            f"at most {_MAX_INCLUDED_CELLS:,}. Merge its rare levels."
        )
    return cells > MAX_TABLE_CELLS and not is_included


def _as_identifier(text: TextProfile) -> str | None:
    cells = text.n_cells
    if 2 * cells < MIN_ROWS:  # Mostly blank: whether it is filled in may well be a feature.
        return None
    if text.distinct.count >= _NEARLY_ALL * cells:
        return FREE_TEXT if _is_text(text) else IDENTIFIER
    are_sentences = text.mean_words >= WORDS_IN_A_SENTENCE
    differ = text.distinct.count > _DISTINCT_IN_FREE_TEXT * cells
    return FREE_TEXT if are_sentences and differ else None


def _is_text(text: TextProfile) -> bool:
    """Phrases that mostly differ; or many sentences or lists of tags, however often they repeat."""
    n_levels = text.distinct.count
    cells = text.n_cells
    if text.mean_words >= WORDS_IN_A_SENTENCE and n_levels > _MAX_WORDY_LEVELS:
        return True
    if n_levels > MAX_BANDS and are_tags(text.first_levels):
        return True
    differ = 2 * cells >= MIN_ROWS and n_levels > _DISTINCT_IN_FREE_TEXT * cells
    return differ and text.mean_words >= _WORDS_IN_A_PHRASE


def _skipped_note(names: pd.Index, reasons: dict[int, str]) -> str:
    if not reasons:
        return ""
    named = listing(sorted(reasons), lambda column: f"{quote(names[column])} ({reasons[column]})")
    note = f"Skipped {counted(len(reasons), 'column')}: {named}."
    if FREE_TEXT in reasons.values():
        note += " Only the feature tests skip free text; the kappa estimates read its words."
    if TOO_MANY_LEVELS in reasons.values():
        note += f" Values times classes may be at most {MAX_TABLE_CELLS:,}; merge rare values."
    return f"{note} {HOW_TO_INCLUDE}"


def _reading_notes(
    names: pd.Index, decisions: dict[int, Decision], misread: dict[int, str]
) -> Iterator[str]:
    def show(column: int) -> str:
        return f"{quote(names[column])} ({decisions[column].remark})"

    remedy = "Convert such a column with pd.to_numeric or pd.to_datetime(..., format=...)"
    if read := [c for c, decision in decisions.items() if decision.remark and decision.form]:
        yield f"Read text as numbers or dates in {listing(read, show)}."
    if kept := [c for c, d in decisions.items() if d.remark and not (d.form or d.skipped)]:
        yield f"Read as categories: {listing(kept, show)}. {remedy}."
    if misread:
        yield (
            f"Skipped {counted(len(misread), 'column')} of numbers or dates stored as text: "
            f"{listing(misread, show)}. {remedy}, or name it in include= to use it as categories."
        )


def _spellings_note(names: pd.Index, respelt: dict[int, dict[Any, Any]]) -> str:
    def show(column: int) -> str:
        cell, level = next(iter(respelt[column].items()))
        more = f", and {len(respelt[column]) - 1:,} more" if len(respelt[column]) > 1 else ""
        return f"{quote(names[column])} ({quote(cell)} as {quote(level)}{more})"

    if not respelt:
        return ""
    return (
        f"Read two spellings as one level in {listing(sorted(respelt), show)}. If they mean "
        "different things, convert the column with .astype('category')."
    )
