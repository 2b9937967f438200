"""The intake's entry point: a first pass over a source gives a checked table.

That pass settles the classes and the columns' kinds. ``Table.gather`` then runs, in one more pass,
whichever jobs a call needs. A pandas frame is a source of one partition, so Dask runs the very same
code.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from pandas_imbx._cache import Cache, cached
from pandas_imbx._errors import DataError, ImbxError, listing, warn
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.classes import (
    Classes,
    find_classes,
    in_order,
    refuse_too_many,
    require_two_classes,
)
from pandas_imbx._intake.columns import Columns, decide_kinds
from pandas_imbx._intake.label_checks import count_table_notes, label_notes, weight_notes
from pandas_imbx._intake.part import Keyed, M, Part
from pandas_imbx._intake.roles import (
    Candidates,
    Vectors,
    find_candidates,
    find_equal_columns,
    find_vectors,
)
from pandas_imbx._intake.survey import Survey, named_like_ids, survey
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
    cache: Cache = field(default_factory=Cache)  # of all the work on this table

    @property
    def vectors(self) -> Vectors:
        return self.source.vectors

    @property
    def first_rows(self) -> Array:
        """The position of each partition's first row."""
        return np.cumsum([0, *self.survey.lengths[:-1]])

    def gather(self, jobs: Jobs) -> dict[Hashable, Any]:
        """Each job's merged result, from one more pass. No job sees an empty partition."""
        if not jobs:
            return {}
        task = partial(_run_jobs, jobs=jobs, classes=self.classes)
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
    families = dtypes.families(source.candidates.dtypes)
    needs_a_look = families != dtypes.Family.FLOAT
    named = named_like_ids(source.candidates.names.tolist())
    needs_a_look[named] = True
    undecided = np.flatnonzero(needs_a_look)
    # A sample is planned on the first pass's partitions, and Dask cuts a file into others when
    # other columns are selected. So a call that samples selects the same columns every time.
    every = np.arange(len(families))
    job = partial(survey, columns=undecided, named_like_ids=named)
    surveyed = source.gather(job, every if will_sample else undecided)

    counts = sum(surveyed.counts, Counter[Any]())
    refuse_too_many(counts, source.vectors.target.dtype)
    if weightless := in_order({label for part in surveyed.counts for label in part} - set(counts)):
        option = "counts" if source.vectors.weights is None else "weights"
        raise DataError(
            f"{option} is 0 on every row of class {listing(weightless)}, so nothing of it is left. "
            "Mend the values, or drop its rows."
        )
    classes = find_classes(counts, surveyed.n_unlabelled, surveyed.weighings, surveyed.class_order)
    if not may_have_one_class:
        require_two_classes(classes.labels)
    columns, column_notes = decide_kinds(
        source.candidates, families, surveyed, classes, will_sample
    )
    notes = label_notes(classes, surveyed.n_unlabelled, source.vectors.target.name, list(counts))
    notes += count_table_notes(surveyed.small, classes) + weight_notes(classes)
    selection = every if will_sample else np.union1d(columns.numeric, columns.nominal)
    return Table(source, surveyed, classes, columns, notes, column_notes, selection)


@dataclass(frozen=True)
class _Gathered:
    n_rows: int
    results: Keyed[Any]

    def merge(self, later: "_Gathered") -> "_Gathered":
        return _Gathered(self.n_rows + later.n_rows, self.results.merge(later.results))


def _run_jobs(part: Part, jobs: Jobs, classes: Classes) -> _Gathered:
    if part.n_rows == 0:
        return _Gathered(0, Keyed({}))
    if (classes.codes(part.labels) < 0).any():
        raise ImbxError(_UNSTABLE)
    return _Gathered(part.n_rows, Keyed({name: job(part) for name, job in jobs.items()}))
