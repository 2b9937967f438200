"""The intake's entry point: the first passes over a source settle its classes and its columns.

A *pass* reads every partition once. A *candidate* is a column that may serve as a feature, and is
addressed by its position among the candidates. A *form* is how text spells numbers or dates. A
*code* is a number, such as -999, that stands for a missing cell. A *later frame* is a load or a
test set, which is read by the *known* columns of its baseline or training frame.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pandas_imbx._cache import Cache
from pandas_imbx._errors import DataError, ImbxError, counted, listing, quote, warn
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.classes import (
    Classes,
    class_of_each,
    find_classes,
    in_order,
    refuse_too_many,
    require_two_classes,
)
from pandas_imbx._intake.codes import Extremes, find_extremes, find_nines
from pandas_imbx._intake.column import Column, NumberColumn
from pandas_imbx._intake.columns import decide_kinds
from pandas_imbx._intake.find_forms import (
    Decision,
    FormFit,
    decide,
    may_have_a_form,
    proposed_forms,
)
from pandas_imbx._intake.forms import Form
from pandas_imbx._intake.label_checks import count_table_notes, label_notes, weight_notes
from pandas_imbx._intake.later import match_known_columns
from pandas_imbx._intake.no_data import may_be_among, without_rows_of_no_data
from pandas_imbx._intake.part import TIME, Keyed, Part
from pandas_imbx._intake.roles import name_of
from pandas_imbx._intake.source import Source
from pandas_imbx._intake.survey import (
    ColumnSurvey,
    RowSurvey,
    named_like_ids,
    survey_columns,
    survey_rows,
)
from pandas_imbx._intake.table import Job, Table
from pandas_imbx._numerics import Array


def read_table(
    source: Source, will_sample: bool = False, may_have_one_class: bool = False
) -> Table:
    """Settles a source as ``settle`` does, and warns of what was found."""
    return announce(settle(source, will_sample, may_have_one_class))


def announce(table: Table) -> Table:
    """Gives each note on the table's labels and columns as a warning, and returns the table."""
    for note in table.label_notes + table.column_notes:
        warn(note)
    return table


def settle(source: Source, will_sample: bool, may_have_one_class: bool = False) -> Table:
    """Finds a source's classes and how to read each column, and returns them as a table.

    What the user should know goes into the table's notes, and ``announce`` warns of those.

    Parameters
    ----------
    source
        The frame, with the roles of its columns resolved.
    will_sample
        Whether the call will draw a sample of rows. If so, free text is a feature, and codes are
        sought here. If not, the caller seeks them later, with ``without_codes``.
    may_have_one_class
        Whether a target with a single class is accepted.
    """
    candidates = source.candidates

    # 1. Survey the cells. If some text is numbers or dates, read it and survey what it holds.
    surveyed = _first_pass(source, will_sample, forms=None)
    if _may_have_no_data(source, surveyed.rows) and (rest := without_rows_of_no_data(source)):
        return settle(rest, will_sample, may_have_one_class)
    decisions = _decide_forms(source, surveyed.columns)
    forms = {column: decision.form for column, decision in decisions.items() if decision.form}
    if surveyed.columns.unsurveyed:
        surveyed = _first_pass(source, will_sample, forms)
    decisions.pop(TIME, None)

    # 2. The labels become classes.
    rows, classes, notes = _settle_classes(source, surveyed.rows, may_have_one_class)

    # 3. Each candidate becomes a column. In a later frame, it stays what it was in the first.
    decide_columns = partial(
        decide_kinds,
        candidates,
        surveyed.columns,
        decisions,
        classes=classes,
        n_rows=rows.n_rows,
        reads_text=will_sample,
    )
    columns, column_notes = decide_columns(restored={})
    restored, unlike = match_known_columns(source, columns)
    if restored:
        columns, column_notes = decide_columns(restored=restored)

    # A sample is planned on the first pass's partitions, and Dask cuts a file into others when
    # other columns are selected. So a call that samples selects the same columns every time.
    every = np.arange(len(candidates.names))
    table = Table(
        source=source,
        survey=rows,
        classes=classes,
        columns=columns,
        time_form=forms.get(TIME),
        unlike=unlike,
        label_notes=notes,
        column_notes=column_notes,
        selection=every if will_sample else columns.usable(),
        will_sample=will_sample,
    )

    # 4. Codes for a missing cell are read as missing. A later frame has only the first one's.
    if candidates.known is not None:
        known = {c: _known_form(source, c) for c in columns.numeric.tolist() if c not in restored}
        return _with_codes(table, {c: form.codes for c, form in known.items() if form})
    if surveyed.extremes:
        return _with_found_codes(table, surveyed.extremes.may_be_codes()[columns.numeric])
    return table


class _FirstPass(NamedTuple):
    """What the first pass finds, in one partition or in several."""

    rows: RowSurvey
    columns: ColumnSurvey
    extremes: Extremes | None  # of every candidate; None unless this pass seeks codes such as -999

    def merge(self, later: "_FirstPass") -> "_FirstPass":
        extremes = self.extremes and later.extremes and self.extremes.merge(later.extremes)
        return _FirstPass(self.rows.merge(later.rows), self.columns.merge(later.columns), extremes)


def _first_pass(source: Source, will_sample: bool, forms: dict[int, Form] | None) -> _FirstPass:
    """Surveys the rows and the columns of every partition.

    ``forms`` is None until they have been decided. Text that may be numbers or dates then gives
    only examples, and the pass must be repeated with the forms.
    """
    candidates = source.candidates
    named = named_like_ids(candidates.names.tolist())
    # A column of floats is numeric whatever it holds, unless its name suggests an identifier.
    needs_a_look = dtypes.families(candidates.dtypes) != dtypes.Family.FLOAT
    needs_a_look[named] = True
    undecided = np.flatnonzero(needs_a_look)
    every = np.arange(len(needs_a_look))
    task = partial(
        _survey,
        forms=forms,
        undecided=undecided,
        named=named,
        may_have_codes=every if will_sample and candidates.known is None else None,
    )
    return source.gather(task, every if will_sample else undecided)


def _survey(
    part: Part,
    forms: dict[int, Form] | None,
    undecided: Array,
    named: list[int],
    may_have_codes: Array | None,
) -> _FirstPass:
    """Runs the first pass on one partition.

    The last three arguments are positions of candidates: those whose cells must be looked at, those
    that are named like identifiers, and those in which codes are sought, if any are.
    """
    part = part.read_as(forms or {})
    return _FirstPass(
        rows=survey_rows(part),
        columns=survey_columns(part, undecided, named, knows_forms=forms is not None),
        extremes=None if may_have_codes is None else find_extremes(part, may_have_codes),
    )


def _may_have_no_data(source: Source, surveyed: RowSurvey) -> bool:
    """Whether the survey hints at rows that are no data: a repeated header, or a row of totals."""
    if source.candidates.note_on_rows:  # Such rows have already been set aside.
        return False
    counts = sum(surveyed.counts, Counter[Any]())
    is_hinted = may_be_among(counts, source.vectors.target.name)
    return is_hinted or surveyed.may_have_header or surveyed.may_end_in_totals


def _settle_classes(
    source: Source, surveyed: RowSurvey, may_have_one_class: bool
) -> tuple[RowSurvey, Classes, list[str]]:
    """Turns the labels that were counted into classes, and raises if they are no set of classes.

    Returns the survey with one spelling for each class, the classes, and notes for the user.
    """
    counts = sum(surveyed.counts, Counter[Any]())
    refuse_too_many(counts, source.vectors.target.dtype)
    # Adding Counters drops the labels whose total is 0.
    labels_seen = {label for of_part in surveyed.counts for label in of_part}
    if weightless := in_order(labels_seen - set(counts)):
        option = "counts" if source.vectors.weights is None else "weights"
        raise DataError(
            f"{option} is 0 on every row of class {listing(weightless)}, so nothing of it is left. "
            "Mend the values, or drop its rows."
        )
    class_of = class_of_each(counts, source.vectors.target.dtype)
    class_of = {label: class_of[label] for label in counts}  # in the order of first occurrence
    surveyed = surveyed.with_labels(class_of)
    counts = sum(surveyed.counts, Counter[Any]())
    classes = find_classes(counts, surveyed.n_unlabelled, surveyed.weighings, surveyed.class_order)
    if not may_have_one_class:
        require_two_classes(classes.labels)
    notes = label_notes(classes, surveyed.n_unlabelled, source.vectors.target.name, class_of)
    notes += count_table_notes(surveyed.small, classes) + weight_notes(classes)
    return surveyed, classes, [*filter(None, [source.candidates.note_on_rows]), *notes]


def _known(source: Source, position: int) -> Column | None:
    """The column of the same name in the baseline or training frame, if there is one."""
    candidates = source.candidates
    if candidates.known is None:
        return None
    name = name_of(source.vectors.time) if position == TIME else candidates.names[position]
    return candidates.known.get(name)


def _known_form(source: Source, position: int) -> Form | None:
    """The form of the known column of the same name, or None unless it held numbers or times.

    The default ``Form()`` says that it held them as such, and not as text.
    """
    known = _known(source, position)
    return (known.form or Form()) if isinstance(known, NumberColumn) else None


def _stays_text(source: Source, position: int) -> bool:
    """Whether the known column held no numbers, so that no form is sought in the later frame."""
    known = _known(source, position)
    return position != TIME and known is not None and not isinstance(known, NumberColumn)


def _decide_forms(source: Source, surveyed: ColumnSurvey) -> dict[int, Decision]:
    """Decides which text is numbers or dates, and returns the decisions by position.

    Each column's examples propose some forms. One more pass then tries those on all its cells.
    """
    proposed = {
        column: proposed_forms(examples, _known_form(source, column))
        for column, examples in sorted(surveyed.examples.items())
        if column in surveyed.unsurveyed and may_have_a_form(examples)
        if not _stays_text(source, column)
    }
    if not proposed:
        return {}
    columns = np.array([column for column in proposed if column != TIME], np.intp)
    tallies = source.gather(partial(_tally, proposed=proposed), columns).by_key
    decisions = {}
    for column, forms in proposed.items():
        fits = {form: tallies[column, form] for form in forms}
        decisions[column] = decide(surveyed.examples[column], fits, _known_form(source, column))
    if TIME in decisions and decisions[TIME].remark and not decisions[TIME].form:
        raise ImbxError(
            f"time cannot be read: {decisions[TIME].remark}. Parse it with "
            "pd.to_datetime(..., format=...)."
        )
    return decisions


def _tally(part: Part, proposed: dict[int, list[Form]]) -> Keyed[FormFit]:
    """Measures how each proposed form fits one partition's cells, by (position, form)."""
    tallies = {}
    for column in part.text_among(list(proposed)):
        codes, cells = part.distinct(column)
        # How often each distinct cell occurs. ``time`` has all the part's rows, so takes no counts.
        sizes = np.bincount(codes + 1, None if column == TIME else part.counts)[1:]
        for form in proposed[column]:
            tallies[column, form] = FormFit.of(form, cells, part.parsed(column, form), sizes)
    return Keyed(tallies)


@dataclass(frozen=True)
class FindExtremes(Job[Extremes]):
    """Finds the extremes of the numeric columns, which show ``without_codes`` where to look.

    It is a job so that it can share a pass that is taken anyway.
    """

    def task(self, table: Table) -> Callable[[Part], Extremes]:
        return partial(find_extremes, columns=table.columns.numeric)


def without_codes(table: Table, extremes: Extremes | None = None) -> Table:
    """Seeks codes for a missing cell, warns of them, and returns a table that reads them as blank.

    If there are none, the table keeps the results that it has gathered. ``extremes`` are those of
    the numeric columns, if another job has found them.
    """
    if table.knows_codes:
        return table
    if extremes is None:
        extremes = Extremes(table.result(FindExtremes()).values[:, table.columns.numeric])
    read = _with_found_codes(table, extremes.may_be_codes())
    for note in read.column_notes[len(table.column_notes) :]:
        warn(note)
    return read


def _with_found_codes(table: Table, may_have_codes: Array) -> Table:
    """Takes a pass to confirm the suspected codes, and returns a table that reads and notes them.

    ``may_have_codes`` is (numeric columns,): whether an extreme value of each looks like a code.
    """
    suspects = [
        p
        for p in table.columns.numeric[may_have_codes].tolist()
        if dtypes.family(table.columns.dtypes[p]) <= dtypes.Family.INTEGER
    ]
    found = {}
    if len(suspects):
        found = table.run(partial(find_nines, columns=suspects)).by_key
    codes = {column: nines.codes() for column, nines in found.items() if nines.codes()}
    if not codes:
        return _with_codes(table, {})

    def show(column: int) -> str:
        cells = counted(found[column].n_cells(codes[column]), "cell")
        return f"{listing(codes[column], '{:.7g}'.format)} in {quote(names[column])} ({cells})"

    names = table.columns.names
    note = (
        f"Took for missing {listing(codes, show)}, as it lies far from every other value. If it is "
        "a true value, add a constant to the column."
    )
    return _with_codes(replace(table, column_notes=[*table.column_notes, note]), codes)


def _with_codes(table: Table, codes: dict[int, tuple[float, ...]]) -> Table:
    """The table, with these codes read as missing in the columns at these positions.

    If any column changes, the results that were gathered before are wrong, and so are forgotten.
    """
    with_codes = {}
    for position, column_codes in codes.items():
        if not column_codes:
            continue
        family = dtypes.family(table.columns.dtypes[position])
        if family <= dtypes.Family.INTEGER:
            column = table.columns[position]
            form = column.form or Form("Int64" if family == dtypes.Family.INTEGER else "float64")
            with_codes[position] = replace(column, form=replace(form, codes=column_codes))
    if with_codes:
        table = replace(table, columns=table.columns.updated(with_codes), gathered=Cache())
    return replace(table, knows_codes=True)
