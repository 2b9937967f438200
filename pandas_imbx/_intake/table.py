"""A table whose classes and columns are settled, and the later passes over its rows.

``settle.py`` makes one. A pass runs some tasks on every partition and merges what they return, so
a pandas frame and a Dask frame go through the same code.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic

import numpy as np
import pandas as pd

from pandas_imbx._cache import Cache
from pandas_imbx._errors import ImbxError, counted
from pandas_imbx._intake.classes import Classes
from pandas_imbx._intake.columns import Columns
from pandas_imbx._intake.forms import Form
from pandas_imbx._intake.part import TIME, Keyed, Listed, M, Part
from pandas_imbx._intake.roles import Vectors, name_of
from pandas_imbx._intake.source import Source
from pandas_imbx._intake.survey import RowSurvey
from pandas_imbx._numerics import Array

_UNSTABLE = "The frame gave different rows when it was read again. Call .persist() on it first."


class Job(ABC, Generic[M]):
    """Something to find out in a pass, whose result the table keeps.

    A job is a frozen dataclass of its settings, so equal jobs share one result.
    """

    @abstractmethod
    def task(self, table: "Table") -> Callable[[Part], M]:
        """What to run on each partition. It travels to Dask's workers, so it holds no table."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    """A source whose classes and columns are settled."""

    source: Source
    survey: RowSurvey
    classes: Classes
    columns: Columns
    time_form: Form | None  # if ``time`` is text
    #: In a later frame, the positions of the known columns that now hold another kind of value.
    #: Each has a list with the first cell that could not be read, if there is one.
    unlike: dict[int, list[Any]]
    label_notes: list[str]
    column_notes: list[str]
    selection: Array  # positions of the candidates that later passes read
    will_sample: bool  # and so reads free text, and the same columns in every pass
    knows_codes: bool = False  # for a missing cell, such as -999
    gathered: Cache = field(default_factory=Cache)  # the result of each job

    @property
    def vectors(self) -> Vectors:
        return self.source.vectors

    @property
    def first_rows(self) -> Array:
        """(partitions,): the position in the frame of each one's first row."""
        return np.cumsum([0, *self.survey.lengths[:-1]])

    def forms_by_name(self) -> dict[Any, Form]:
        """Of the columns that were text or had codes, and of ``time``."""
        of_time = {name_of(self.vectors.time): self.time_form} if self.time_form else {}
        return of_time | {self.columns.names[p]: form for p, form in self.columns.forms.items()}

    def notes(self) -> list[str]:
        """All that a result must say about how the frame was read."""
        notes = self.label_notes + self.column_notes + self.columns.quiet_notes()
        notes += self.source.candidates.notes
        vectors, survey = self.vectors, self.survey
        n_rows = survey.n_rows
        n_no_data = survey.n_empty + survey.n_set_aside
        if survey.n_empty:
            notes.append(f"Left out {counted(survey.n_empty, 'row')} with every cell empty.")
        if n_weightless := sum(survey.lengths) - survey.n_unlabelled - n_no_data - n_rows:
            notes.append(f"Left out {counted(n_weightless, 'row')} with a weight or count of 0.")
        if vectors.weights is not None:
            notes.append(
                f"The rows are weighted, so shares and scores are the population's. Tests and "
                f"intervals rest on the {n_rows:,} rows that were seen. If a row stands for many "
                "cases that were all seen, pass counts= instead."
            )
        if vectors.counts is not None:
            notes.append(
                f"The {n_rows:,} rows count {self.classes.counts.sum():,} cases, and each case is "
                "taken for a row of its own."
            )
        return notes

    def result(self, job: Job[M]) -> M:
        """The job's result, from one more pass unless it has been gathered."""
        self.gather(job)
        result: M = self.gathered[job]
        return result

    def gather(self, *jobs: Job[Any]) -> None:
        """Runs, in one pass, those of the jobs that have not been run."""
        waiting = [job for job in dict.fromkeys(jobs) if job not in self.gathered]
        results = self.run_together([job.task(self) for job in waiting])
        self.gathered.update(zip(waiting, results, strict=True))

    def run(self, task: Callable[[Part], M], columns: Array | None = None) -> M:
        """The merged result of a pass for one task, which is not kept."""
        result: M = self.run_together([task], columns)[0]
        return result

    def run_together(
        self, tasks: Sequence[Callable[[Part], Any]], columns: Array | None = None
    ) -> list[Any]:
        """Each task's merged result, from one pass. No task sees an empty partition.

        ``columns`` are the positions that the tasks read, if not all of ``selection``.
        """
        if not tasks:
            return []
        run = partial(_run_tasks, tasks=tasks, classes=self.classes, read=self._read_part())
        passed = self.source.gather(run, self.selection if columns is None else columns)
        if passed.n_rows != self.survey.n_rows:
            raise ImbxError(_UNSTABLE)
        return list(passed.results.by_key.values())

    def on_every_row(self, positions: list[int]) -> pd.DataFrame:
        """These columns under their positions, on all the frame's rows, numbered from 0."""
        take = partial(_take, positions=positions, read=self._read_part(positions))
        frames = self.source.gather(take, np.array(positions, np.intp)).items
        return pd.concat([frame for frame in frames if len(frame)], ignore_index=True)

    def excerpt(self) -> Part:
        """The frame in memory, with every column. Of a vast Dask frame, only some rows."""
        return self._read_part()(self.source.excerpt(sum(self.survey.lengths)))

    def _read_part(self, only: list[int] | None = None) -> Callable[[Part], Part]:
        """What makes a partition give the values of the columns, in place of their cells."""
        forms = self.columns.forms | ({TIME: self.time_form} if self.time_form else {})
        if only is not None:
            forms = {position: forms[position] for position in only if position in forms}
        restored = {position: self.columns[position] for position in self.columns.restored}
        return partial(Part.read_as, forms=forms, restored=restored, respelt=self.columns.respelt)


@dataclass(frozen=True)
class _Pass:
    n_rows: int
    results: Keyed[Any]  # by the number of the task

    def merge(self, later: "_Pass") -> "_Pass":
        return _Pass(self.n_rows + later.n_rows, self.results.merge(later.results))


def _run_tasks(
    part: Part,
    tasks: Sequence[Callable[[Part], Any]],
    classes: Classes,
    read: Callable[[Part], Part],
) -> _Pass:
    if part.n_rows == 0:
        return _Pass(0, Keyed({}))
    if (classes.codes(part.labels) < 0).any():
        raise ImbxError(_UNSTABLE)
    part = read(part)
    return _Pass(part.n_rows, Keyed({number: task(part) for number, task in enumerate(tasks)}))


def _take(part: Part, positions: list[int], read: Callable[[Part], Part]) -> Listed[pd.DataFrame]:
    part = read(part)
    rows = pd.RangeIndex(part.n_all_rows)
    return Listed([pd.DataFrame({p: part.unfiltered(p).set_axis(rows) for p in positions}, rows)])
