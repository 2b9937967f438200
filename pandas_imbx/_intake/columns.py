"""Decides from the survey whether each column is numeric, nominal, free text or skipped.

The columns here are the *candidates*, those that may serve as features, and a *position* is a place
among them. A *form* is how text spells numbers or dates. An *identifier* names or numbers the rows,
and is skipped. ``decide_kinds`` is the entry point, and ``Columns`` holds what it decided.
"""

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

# The limits in this file are judgements.

#: The most entries, levels times classes, in the contingency table of one nominal column.
MAX_TABLE_ENTRIES = 2_000_000
#: The same for a column that is named in ``include``: 400 MB of counts.
_MAX_INCLUDED_ENTRIES = 25 * MAX_TABLE_ENTRIES
#: The share of a column's cells that counts as all of them. The rest may be typing errors.
_NEARLY_ALL = 0.9
#: The mean words in a level from which the levels are sentences. Names and addresses mostly have
#: fewer, and the labels of a category seldom that many.
WORDS_IN_A_SENTENCE = 5
#: The mean words in a level from which the levels are phrases.
_WORDS_IN_A_PHRASE = 3
#: Phrases are free text if they have more than this many levels for each filled cell.
_DISTINCT_IN_FREE_TEXT = 0.5
#: Sentences are free text if they have more levels than this, however often those repeat.
_MAX_WORDY_LEVELS = 100

#: The time scales that are no dates. None is that of plain numbers.
_NO_DATES = (None, "durations", "times of day")

# The reasons for which a column is skipped, as the user reads them. ``find_forms.py`` has two more.
IDENTIFIER = "identifier"
FREE_TEXT = "free text"
UNREADABLE = "lists or complex numbers"
TOO_MANY_LEVELS = "too many levels"

# The remedies that end the notes on skipped columns. A report knows those notes by these endings.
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
    dtypes: Array  # (columns,), as they are read: text that has a form counts as numbers or dates
    kinds: Array  # (columns,): "numeric", "nominal" or "other", as the feature tests name them
    skipped: Array  # (columns,): why each is skipped, or None if it is usable
    numeric: Array  # positions of the usable numeric columns
    nominal: Array  # positions of the usable nominal columns
    text: Array  # positions of the columns that the kappa estimates read as text, skipped or not
    others: Array  # positions of the other skipped columns, if the call watches every column
    built: dict[int, Column]  # by position, every column that holds more than plain numbers
    #: The positions at which a later frame stores its cells in another way than the first frame
    #: did. The first frame's column reads them.
    restored: frozenset[int] = frozenset()
    #: By position, from each cell that is another spelling of a level to that level.
    respelt: dict[int, dict[Any, Any]] = field(default_factory=dict)
    #: The positions of the skipped columns that are so plainly identifiers as to need no warning.
    plain_identifiers: list[int] = field(default_factory=list)
    # These three are taken from ``built``, in the shape that a pass over the rows needs.
    origins: dict[int, int] = field(init=False)  # to subtract from times and vast integers
    forms: dict[int, Form] = field(init=False)  # but for those of the restored columns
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
        vars(self).update(origins=origins, forms=forms, dates=dates)  # The dataclass is frozen.

    def __getitem__(self, position: int) -> Column:
        return self.built.get(position) or NumberColumn(self.names[position])

    def updated(self, columns: dict[int, Column]) -> "Columns":
        """A copy with these columns at these positions. Their kinds must stay as they are."""
        return replace(self, built=self.built | columns)

    def usable(self) -> Array:
        """The sorted positions of the numeric and the nominal columns."""
        return np.sort(np.concatenate([self.numeric, self.nominal]))

    def learned(self) -> Array:
        """The sorted positions of the columns that the kappa estimates use."""
        return np.unique(np.concatenate([self.numeric, self.nominal, self.text]))

    def quiet_notes(self) -> list[str]:
        """The notes on the columns that a result carries, but that are not given as warnings."""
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
        """Finds the numeric columns that hold dates, by their type or by values such as 20240131.

        ``numeric`` is (rows, numeric columns): some rows' values, less their origins. It returns,
        by position, (rows,) numbers that sort as the dates do.
        """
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
    """Decides what each candidate is, and how its cells are read.

    Parameters
    ----------
    candidates
        The columns, and what the call says of them.
    survey
        The evidence that the first pass gathered on their cells.
    decisions
        By position, whether a column of text is numbers or dates, and in which form.
    classes
        The target's classes, whose number limits that of a column's levels.
    n_rows
        The number of labelled rows.
    reads_text
        Whether the call takes free text as a feature.
    restored
        By position, an earlier frame's columns, which keep their kind whatever the survey found.

    Returns
    -------
    columns
        What was decided.
    notes
        What the user must be warned of.
    """
    names = candidates.names

    # 1. A column is numeric or nominal by the dtype that it is read as.
    as_read = candidates.dtypes.copy()
    for position, decision in decisions.items():
        if decision.form:
            as_read[position] = pd.api.types.pandas_dtype(decision.form.dtype)
    families = dtypes.families(as_read)
    is_numeric = families <= Family.ORDERED
    # Objects that are flags or times are numeric too, unless some partition has text among them.
    is_numeric[list(survey.time_scales.keys() - survey.text.keys())] = True
    for position, known in restored.items():
        is_numeric[position] = isinstance(known, NumberColumn) or known.is_ordered

    # 2. Find the reasons to skip a column, and the levels that have two spellings.
    may_skip = ~candidates.trusted & (classes.counts.sum() >= MIN_ROWS)
    may_skip[list(restored)] = False
    reasons = dict.fromkeys(survey.unreadable, UNREADABLE)
    decisions = {c: decision for c, decision in decisions.items() if c not in restored}
    # These hold numbers or dates as text that no one form reads.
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

    # 3. Word the notes. Skipping needs none if the call reads the column all the same.
    prose = [c for c, text in sorted(survey.text.items()) if reads_text and _is_text(text)]
    prose = [c for c in prose if not is_numeric[c] and c not in {*misread, *survey.unreadable}]
    unused = {c: reason for c, reason in reasons.items() if c not in prose}
    if candidates.watches_all:
        unused = {}
    plain_identifiers = [
        c for c in sorted(unused) if _is_plain_identifier(survey, c, names[c], unused[c])
    ]
    to_warn_of = {c: reason for c, reason in unused.items() if c not in plain_identifiers}
    notes = [
        _skipped_note(names, to_warn_of),
        *_reading_notes(names, decisions, misread),
        _spellings_note(names, respelt),
    ]

    # 4. Sort the positions by kind.
    reasons |= misread
    kinds = np.array(["nominal", "numeric"], object)[is_numeric.astype(int)]
    kinds[list(survey.unreadable)] = "other"
    skipped = np.full(len(names), None)
    usable = np.ones(len(names), bool)
    skipped[list(reasons)] = list(reasons.values())
    usable[list(reasons)] = False
    numeric, nominal = np.flatnonzero(usable & is_numeric), np.flatnonzero(usable & ~is_numeric)
    as_text = np.array(prose, int)

    # 5. Build an object for each column that holds more than plain numbers.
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
        plain_identifiers=plain_identifiers,
    )
    return columns, [note for note in notes if note]


def _level_column(
    name: Hashable, position: int, family: Family, survey: ColumnSurvey
) -> LevelColumn:
    """Builds the column of a categorical or of text. Only an ordered one knows its levels yet."""
    if position in survey.orders:
        return LevelColumn(name, levels=survey.orders[position], is_ordered=True)
    text = survey.text.get(position)
    merges = bool(text and text.sizes and family == Family.TEXT)
    return LevelColumn(
        name, has_strings=text.has_strings if text else None, merges_spellings=merges
    )


def _respellings(sizes: Counter[Any], dtype: Any, known: Column | None) -> dict[Any, Any]:
    """From each cell that is another spelling of a level, to that level.

    ``sizes`` counts the cells of each spelling, and the commonest is the level. A later frame keeps
    the levels of the first, whose column is ``known``.
    """
    if isinstance(known, LevelColumn):
        return known.respellings(list(sizes))
    return {cell: level for cell, level in class_of_each(sizes, dtype).items() if cell != level}


def _is_row_number(survey: ColumnSurvey, n_rows: int, column: int, name: Hashable) -> bool:
    """Whether a column of integers is an identifier: distinct, or row numbers that restart."""
    is_distinct = column not in survey.repeating_integers
    if is_distinct and survey.distinct_integers[column].is_identifier(name):
        return True
    # A partition that repeats a value in its first rows was not looked at, so ask for nearly all.
    rising = survey.rising_integers[column]
    return rising.n_rows >= _NEARLY_ALL * n_rows and rising.is_row_number(name)


def _is_plain_identifier(survey: ColumnSurvey, column: int, name: Hashable, reason: str) -> bool:
    """Whether a skipped column needs no warning: it numbers the rows, or is named like an id."""
    if reason != IDENTIFIER:
        return False
    integers = survey.distinct_integers.get(column)
    has_no_gaps = integers is not None and integers.high - integers.low < integers.distinct.total
    rising = survey.rising_integers.get(column)
    counts_rows = rising is not None and rising.is_row_number(name)
    return has_no_gaps or counts_rows or is_named_like_id(name)


def _is_too_large(text: TextProfile, classes: Classes, name: Hashable, is_included: bool) -> bool:
    """Whether a column has too many levels for its contingency table, and so must be skipped.

    A column that is named in ``include`` has a higher limit, beyond which this raises.
    """
    n_entries = text.distinct.count * len(classes)
    if is_included and n_entries > _MAX_INCLUDED_ENTRIES:
        raise DataError(
            f"{quote(name)} has too many levels: even with include=, levels times classes may be "
            f"at most {_MAX_INCLUDED_ENTRIES:,}. Merge its rare levels."
        )
    return n_entries > MAX_TABLE_ENTRIES and not is_included


def _as_identifier(text: TextProfile) -> str | None:
    """The reason to skip text whose cells mostly differ, IDENTIFIER or FREE_TEXT; else None."""
    n_cells = text.n_cells
    if 2 * n_cells < MIN_ROWS:  # Mostly blank: whether it is filled in may well be a feature.
        return None
    if text.distinct.count >= _NEARLY_ALL * n_cells:
        return FREE_TEXT if _is_text(text) else IDENTIFIER
    are_sentences = text.mean_words >= WORDS_IN_A_SENTENCE
    mostly_differ = text.distinct.count > _DISTINCT_IN_FREE_TEXT * n_cells
    return FREE_TEXT if are_sentences and mostly_differ else None


def _is_text(text: TextProfile) -> bool:
    """Whether a column is free text, which is better read by its words than as levels.

    It is if it has phrases that mostly differ. It also is if it has many different sentences or
    lists of tags, however often they repeat.
    """
    n_levels = text.distinct.count
    n_cells = text.n_cells
    if text.mean_words >= WORDS_IN_A_SENTENCE and n_levels > _MAX_WORDY_LEVELS:
        return True
    if n_levels > MAX_BANDS and are_tags(text.first_levels):
        return True
    mostly_differ = 2 * n_cells >= MIN_ROWS and n_levels > _DISTINCT_IN_FREE_TEXT * n_cells
    return mostly_differ and text.mean_words >= _WORDS_IN_A_PHRASE


def _skipped_note(names: pd.Index, reasons: dict[int, str]) -> str:
    """The warning on the columns that are skipped for these reasons; empty if there are none."""
    if not reasons:
        return ""
    named = listing(sorted(reasons), lambda column: f"{quote(names[column])} ({reasons[column]})")
    note = f"Skipped {counted(len(reasons), 'column')}: {named}."
    if FREE_TEXT in reasons.values():
        note += " Only the feature tests skip free text; the kappa estimates read its words."
    if TOO_MANY_LEVELS in reasons.values():
        note += f" Values times classes may be at most {MAX_TABLE_ENTRIES:,}; merge rare values."
    return f"{note} {HOW_TO_INCLUDE}"


def _reading_notes(
    names: pd.Index, decisions: dict[int, Decision], misread: dict[int, str]
) -> Iterator[str]:
    """Yields the warnings on text that looks like numbers or dates.

    There is one for each outcome: parsed with a remark, kept as categories, or skipped.
    """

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
    """The warning on levels that had two spellings, with an example a column; empty if none had."""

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
