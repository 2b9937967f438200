"""The intake's entry point: a first pass over a source gives a checked table.

That pass settles the classes and the columns' kinds. ``Table.gather`` then runs, in one more pass,
whichever jobs a call needs. A pandas frame is a source of one partition, so Dask runs the very same
code.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from pandas_imbx._cache import Cache, cached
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
from pandas_imbx._intake.columns import Columns, decide_kinds
from pandas_imbx._intake.find_forms import (
    Decision,
    FormFit,
    decide,
    may_have_a_form,
    proposed_forms,
)
from pandas_imbx._intake.forms import Form
from pandas_imbx._intake.label_checks import count_table_notes, label_notes, weight_notes
from pandas_imbx._intake.part import TIME, Keyed, M, Part
from pandas_imbx._intake.roles import (
    Candidates,
    Vectors,
    find_candidates,
    find_equal_columns,
    find_vectors,
    name_of,
)
from pandas_imbx._intake.survey import (
    CODES,
    Survey,
    find_minimums,
    find_negatives,
    named_like_ids,
    survey,
)
from pandas_imbx._numerics import Array
from pandas_imbx._options import Roles

Jobs = dict[Hashable, Callable[[Part], Any]]

_UNSTABLE = "The frame gave different rows when it was read again. Call .persist() on it first."


class Source(Protocol):
    """A frame, with the roles of its columns resolved."""

    candidates: Candidates
    vectors: Vectors  # Only their names and dtypes are read.

    def gather(self, job: Callable[[Part], M], columns: Array) -> M:
        """Run a job that reads these candidates on every partition, and merge the results."""

    def with_candidates(self, candidates: Candidates) -> Self:
        """The same frame and vectors, with other columns as its features."""


class FrameSource:
    def __init__(self, frame: pd.DataFrame, roles: Roles) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise ImbxError(f"ImbxAccessor takes a pandas DataFrame, not {type(frame).__name__}.")
        self._frame = frame
        self.cache = Cache()
        self.vectors = find_vectors(frame, roles)
        self.candidates = find_candidates(
            frame, roles, self.vectors, partial(find_equal_columns, frame)
        )

    def gather(self, job: Callable[[Part], M], columns: Array) -> M:
        return job(self._part())

    @cached
    def _part(self) -> Part:
        return Part(self._frame, self.candidates.positions, self.vectors)

    def with_candidates(self, candidates: Candidates) -> Self:
        changed = copy(self)
        changed.candidates = candidates
        changed.cache = Cache()
        return changed


@dataclass(frozen=True)
class Table:
    """A source whose classes and columns are settled."""

    source: Source
    survey: Survey
    classes: Classes
    columns: Columns
    label_notes: list[str]
    column_notes: list[str]
    selection: Array  # the candidates that later passes read
    forms: dict[int, Form]  # of the columns that are not read as the frame holds them
    knows_codes: bool = False  # for a missing cell
    cache: Cache = field(default_factory=Cache)  # of all the work on this table

    @property
    def vectors(self) -> Vectors:
        return self.source.vectors

    @property
    def first_rows(self) -> Array:
        """The position of each partition's first row."""
        return np.cumsum([0, *self.survey.lengths[:-1]])

    def forms_by_name(self) -> dict[Any, Form]:
        return {_name_of(self.source, column): form for column, form in self.forms.items()}

    def gather(self, jobs: Jobs) -> dict[Hashable, Any]:
        """Each job's merged result, from one more pass. No job sees an empty partition."""
        if not jobs:
            return {}
        task = partial(_run_jobs, jobs=jobs, classes=self.classes, forms=self.forms)
        gathered = self.source.gather(task, self.selection)
        if gathered.n_rows != self.survey.n_rows:
            raise ImbxError(_UNSTABLE)
        return gathered.results.by_key

    def gather_once(self, jobs: Jobs) -> dict[Hashable, Any]:
        """The same, but no job runs twice. Asking for several together spares a pass."""
        waiting = {key: job for key, job in jobs.items() if key not in self.cache}
        self.cache.update(self.gather(waiting))
        return {key: self.cache[key] for key in jobs}


def read_table(
    source: Source, will_sample: bool = False, may_have_one_class: bool = False
) -> Table:
    """Takes the first pass, and warns of what it found."""
    return announce(settle(source, will_sample, may_have_one_class))


def announce(table: Table) -> Table:
    for note in table.label_notes + table.column_notes:
        warn(note)
    return table


def settle(source: Source, will_sample: bool, may_have_one_class: bool = False) -> Table:
    """Unless it ``will_sample``, codes for a missing cell are left to ``without_codes``."""
    candidates = source.candidates
    needs_a_look = dtypes.families(candidates.dtypes) != dtypes.Family.FLOAT
    named = named_like_ids(candidates.names.tolist())
    needs_a_look[named] = True
    # A sample is planned on the first pass's partitions, and Dask cuts a file into others when
    # other columns are selected. So a call that samples selects the same columns every time.
    every = np.arange(len(needs_a_look))
    undecided = np.flatnonzero(needs_a_look)
    selection = every if will_sample else undecided

    def first_pass(forms: dict[int, Form] | None) -> dict[Any, Any]:
        look = partial(
            survey, columns=undecided, named_like_ids=named, knows_forms=forms is not None
        )
        jobs = Jobs({"survey": look})
        if will_sample and candidates.known_forms is None:
            jobs["minimums"] = partial(find_minimums, columns=every)
        return source.gather(partial(_run_all, jobs=jobs, forms=forms or {}), selection).by_key

    gathered = first_pass(None)
    decisions = _decide_forms(source, gathered["survey"])
    forms = {column: decision.form for column, decision in decisions.items() if decision.form}
    if gathered["survey"].unsurveyed:
        gathered = first_pass(forms)
    surveyed: Survey = gathered["survey"]
    decisions.pop(TIME, None)

    counts = sum(surveyed.counts, Counter[Any]())
    refuse_too_many(counts, source.vectors.target.dtype)
    if weightless := in_order({label for part in surveyed.counts for label in part} - set(counts)):
        option = "counts" if source.vectors.weights is None else "weights"
        raise DataError(
            f"{option} is 0 on every row of class {listing(weightless)}, so nothing of it is left. "
            "Mend the values, or drop its rows."
        )
    class_of = class_of_each(counts, source.vectors.target.dtype)
    class_of = {label: class_of[label] for label in counts}
    surveyed = surveyed.with_labels(class_of)
    counts = sum(surveyed.counts, Counter[Any]())
    classes = find_classes(counts, surveyed.n_unlabelled, surveyed.weighings, surveyed.class_order)
    if not may_have_one_class:
        require_two_classes(classes.labels)
    as_read = candidates.dtypes.copy()
    for column in forms.keys() - {TIME}:
        as_read[column] = pd.api.types.pandas_dtype(forms[column].dtype)
    columns, column_notes = decide_kinds(
        replace(candidates, dtypes=as_read), surveyed, classes, decisions, will_sample
    )
    notes = label_notes(classes, surveyed.n_unlabelled, source.vectors.target.name, class_of)
    notes += count_table_notes(surveyed.small, classes) + weight_notes(classes)
    selection = every if will_sample else np.union1d(columns.numeric, columns.nominal)
    table = Table(source, surveyed, classes, columns, notes, column_notes, selection, forms)
    if candidates.known_forms is not None:
        known = {c: _known_form(source, c) for c in columns.numeric.tolist()}
        return _with_codes(table, {c: form.codes for c, form in known.items() if form})
    if will_sample:
        return _with_found_codes(table, gathered["minimums"].values[columns.numeric])
    return table


def _name_of(source: Source, column: int) -> Any:
    return name_of(source.vectors.time) if column == TIME else source.candidates.names[column]


def _known_form(source: Source, column: int) -> Form | None:
    return (source.candidates.known_forms or {}).get(_name_of(source, column))


def _decide_forms(source: Source, surveyed: Survey) -> dict[int, Decision]:
    """Takes one more pass, if some text may be numbers or dates."""
    candidates = source.candidates
    stays_text = {name for name, form in (candidates.known_forms or {}).items() if form is None}
    proposed = {
        column: proposed_forms(examples, _known_form(source, column))
        for column, examples in sorted(surveyed.examples.items())
        if column in surveyed.unsurveyed and may_have_a_form(examples)
        if column == TIME or candidates.names[column] not in stays_text
    }
    if not proposed:
        return {}
    columns = np.array([column for column in proposed if column != TIME], np.intp)
    tallies = source.gather(partial(_tally, proposed=proposed), columns).by_key
    decisions = {}
    for column, forms in proposed.items():
        own = {form: tallies[column, form] for form in forms}
        decisions[column] = decide(surveyed.examples[column], own, _known_form(source, column))
    if TIME in decisions and decisions[TIME].remark and not decisions[TIME].form:
        raise ImbxError(
            f"time cannot be read: {decisions[TIME].remark}. Parse it with "
            "pd.to_datetime(..., format=...)."
        )
    return decisions


def _tally(part: Part, proposed: dict[int, list[Form]]) -> Keyed[FormFit]:
    tallies = {}
    for column in part.text_among(list(proposed)):
        codes, cells = part.distinct(column)
        sizes = np.bincount(codes + 1, None if column == TIME else part.counts)[1:]
        for form in proposed[column]:
            tallies[column, form] = FormFit.of(form, cells, part.parsed(column, form), sizes)
    return Keyed(tallies)


def code_jobs(table: Table) -> Jobs:
    """For ``without_codes``, in a pass that is taken anyway."""
    if table.knows_codes:
        return {}
    return {"minimums": partial(find_minimums, columns=table.columns.numeric)}


def without_codes(table: Table, minimums: Array | None = None) -> Table:
    """Reads any codes for a missing cell as missing, and warns. If none, the cache stays.

    ``minimums`` are those of the numeric columns, if another job has found them.
    """
    if table.knows_codes:
        return table
    if minimums is None:
        minimums = table.gather_once(code_jobs(table))["minimums"].values[table.columns.numeric]
    read = _with_found_codes(table, minimums)
    for note in read.column_notes[len(table.column_notes) :]:
        warn(note)
    return read


def _with_found_codes(table: Table, minimums: Array) -> Table:
    suspects = table.columns.numeric[np.isin(minimums, CODES)]
    jobs = Jobs({0: partial(find_negatives, columns=suspects.tolist())} if len(suspects) else {})
    found = table.gather(jobs).get(0, Keyed({})).by_key
    codes = {column: own.codes() for column, own in found.items() if own.codes()}
    if not codes:
        return _with_codes(table, {})

    def show(column: int) -> str:
        cells = counted(found[column].counts.total(), "cell")
        return f"{listing(codes[column], '{:g}'.format)} in {quote(names[column])} ({cells})"

    names = table.columns.names
    note = (
        f"Took for missing {listing(codes, show)}, as no other value there is negative. If that is "
        "a true value, add a constant to the column."
    )
    return _with_codes(replace(table, column_notes=[*table.column_notes, note]), codes)


def _with_codes(table: Table, codes: dict[int, tuple[float, ...]]) -> Table:
    forms = table.forms.copy()
    for column, own in codes.items():
        family = dtypes.family(table.columns.dtypes[column])
        if own and family <= dtypes.Family.INTEGER:
            plain = Form("Int64" if family == dtypes.Family.INTEGER else "float64")
            forms[column] = replace(forms.get(column, plain), codes=own)
    if forms != table.forms:
        table = replace(table, forms=forms, cache=Cache())
    return replace(table, knows_codes=True)


@dataclass(frozen=True)
class _Gathered:
    n_rows: int
    results: Keyed[Any]

    def merge(self, later: "_Gathered") -> "_Gathered":
        return _Gathered(self.n_rows + later.n_rows, self.results.merge(later.results))


def _run_jobs(part: Part, jobs: Jobs, classes: Classes, forms: dict[int, Form]) -> _Gathered:
    if part.n_rows == 0:
        return _Gathered(0, Keyed({}))
    if (classes.codes(part.labels) < 0).any():
        raise ImbxError(_UNSTABLE)
    return _Gathered(part.n_rows, _run_all(part, jobs, forms))


def _run_all(part: Part, jobs: Jobs, forms: dict[int, Form]) -> Keyed[Any]:
    read = part.read_as(forms)
    return Keyed({name: job(read) for name, job in jobs.items()})


@dataclass(frozen=True)
class _Frames:
    frames: list[pd.DataFrame]

    def merge(self, later: "_Frames") -> "_Frames":
        return _Frames(self.frames + later.frames)


def on_every_row(table: Table, columns: list[int]) -> pd.DataFrame:
    """These candidates under their positions, on the frame's rows numbered from 0."""
    forms = {column: table.forms[column] for column in columns if column in table.forms}
    take = partial(_take, columns=columns, forms=forms)
    frames = table.source.gather(take, np.array(columns, np.intp)).frames
    return pd.concat([frame for frame in frames if len(frame)], ignore_index=True)


def _take(part: Part, columns: list[int], forms: dict[int, Form]) -> _Frames:
    part = part.read_as(forms)
    rows = pd.RangeIndex(part.n_all_rows)
    return _Frames([pd.DataFrame({c: part.unfiltered(c).set_axis(rows) for c in columns}, rows)])


class WithVector:
    """The same source, as if the call had passed ``values`` for this role."""

    def __init__(self, source: Source, role: str, values: pd.Series) -> None:
        self._source, self._role, self._values = source, role, values
        self.candidates = source.candidates
        self.vectors = replace(source.vectors, **{role: values})  # type: ignore[arg-type]
        self.cache = Cache()

    def gather(self, job: Callable[[Part], M], columns: Array) -> M:
        first_rows = self._first_rows(tuple(columns.tolist()))
        task = partial(_with_values, job, self._role, self._values, first_rows)
        return self._source.gather(task, columns)

    def with_candidates(self, candidates: Candidates) -> Self:
        return type(self)(self._source.with_candidates(candidates), self._role, self._values)

    @cached
    def _first_rows(self, columns: tuple[int, ...]) -> Array:
        """Dask cuts a file at other rows when other columns are read."""
        take = partial(_take, columns=[], forms={})
        frames = self._source.gather(take, np.array(columns, np.intp)).frames
        return np.cumsum([0, *map(len, frames)])


def _with_values(
    job: Callable[[Part], M], role: str, values: pd.Series, first_rows: Array, part: Part
) -> M:
    own = values.iloc[first_rows[part.number] : first_rows[part.number + 1]]
    part = copy(part)
    part.vectors = replace(part.vectors, **{role: own.set_axis(part.vectors.target.index)})  # type: ignore[arg-type]
    return job(part)
