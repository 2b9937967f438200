"""A table whose classes and columns are settled, and the later passes over its rows.

``settle.py`` makes one. A *task* is a function of one partition. A *pass* runs some tasks on every
partition and merges what they return, so a pandas frame and a Dask frame go through the same code.
A *job* is a task whose result the table keeps. A column's *position* is its place among the
candidates, which are the columns that may serve as features.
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

#: The error for a Dask frame whose rows differ between two passes.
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
    """A source of rows, with its classes and the way to read each of its columns."""

    source: Source
    survey: RowSurvey  # how many rows each partition has, and with which labels
    classes: Classes
    columns: Columns
    time_form: Form | None  # how the call's ``time`` is parsed, if it is text
    #: In a later frame, the positions of the known columns that now hold another kind of value.
    #: Each has a list with the first cell that could not be read, if there is one.
    unlike: dict[int, list[Any]]
    label_notes: list[str]  # warnings about the labels and the rows
    column_notes: list[str]  # warnings about the columns
    selection: Array  # positions of the candidates that later passes read
    #: Whether the call will draw a sample. It then reads free text, and selects the same columns
    #: in every pass.
    will_sample: bool
    knows_codes: bool = False  # whether codes for a missing cell, such as -999, have been settled
    gathered: Cache = field(default_factory=Cache)  # the result of each job that has been run

    @property
    def vectors(self) -> Vectors:
        """The target and the other columns that have a role, for their names and dtypes."""
        return self.source.vectors

    @property
    def first_rows(self) -> Array:
        """(partitions,): the position in the whole frame of each partition's first row."""
        return np.cumsum([0, *self.survey.lengths[:-1]])

    def forms_by_name(self) -> dict[Any, Form]:
        """The form of each column that was parsed from text or had codes, ``time`` included."""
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
        n_weightless = sum(survey.lengths) - survey.n_unlabelled - n_no_data - n_rows
        if n_weightless:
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
        """The job's result, which takes one more pass unless the job has already been run."""
        self.gather(job)
        result: M = self.gathered[job]
        return result

    def gather(self, *jobs: Job[Any]) -> None:
        """Runs in one pass those of the jobs that have not been run, and keeps their results."""
        waiting = [job for job in dict.fromkeys(jobs) if job not in self.gathered]
        results = self.run_together([job.task(self) for job in waiting])
        self.gathered.update(zip(waiting, results, strict=True))

    def run(self, task: Callable[[Part], M], columns: Array | None = None) -> M:
        """Runs one task as ``run_together`` does, and returns its result without keeping it."""
        result: M = self.run_together([task], columns)[0]
        return result

    def run_together(
        self, tasks: Sequence[Callable[[Part], Any]], columns: Array | None = None
    ) -> list[Any]:
        """Runs the tasks in one pass, and returns the merged result of each.

        No task sees a partition that has no labelled rows. ``columns`` are the positions that the
        tasks read, if not all of ``selection``.
        """
        if not tasks:
            return []
        run = partial(_run_tasks, tasks=tasks, classes=self.classes, read=self._read_part())
        passed = self.source.gather(run, self.selection if columns is None else columns)
        if passed.n_rows != self.survey.n_rows:
            raise ImbxError(_UNSTABLE)
        return list(passed.results.by_key.values())

    def on_every_row(self, positions: list[int]) -> pd.DataFrame:
        """Reads these columns into memory, on all the frame's rows, labelled or not.

        The result's columns are named by their positions, and its rows are numbered from 0.
        """
        take = partial(_take, positions=positions, read=self._read_part(positions))
        frames = self.source.gather(take, np.array(positions, np.intp)).items
        return pd.concat([frame for frame in frames if len(frame)], ignore_index=True)

    def excerpt(self) -> Part:
        """The frame as one part in memory, with every column. A vast Dask frame gives some rows."""
        return self._read_part()(self.source.excerpt(sum(self.survey.lengths)))

    def _read_part(self, only: list[int] | None = None) -> Callable[[Part], Part]:
        """Makes the function that has a partition give the columns' values in place of raw cells.

        ``only`` limits the forms to those of the columns at these positions.
        """
        forms = self.columns.forms | ({TIME: self.time_form} if self.time_form else {})
        if only is not None:
            forms = {position: forms[position] for position in only if position in forms}
        restored = {position: self.columns[position] for position in self.columns.restored}
        return partial(Part.read_as, forms=forms, restored=restored, respelt=self.columns.respelt)


@dataclass(frozen=True)
class _Pass:
    """What the tasks of one pass found, in one partition or in several."""

    n_rows: int  # labelled rows, which must come to as many as the survey counted
    results: Keyed[Any]  # by the number of the task

    def merge(self, later: "_Pass") -> "_Pass":
        return _Pass(self.n_rows + later.n_rows, self.results.merge(later.results))


def _run_tasks(
    part: Part,
    tasks: Sequence[Callable[[Part], Any]],
    classes: Classes,
    read: Callable[[Part], Part],
) -> _Pass:
    """Runs every task on one partition, once ``read`` has told it how to read its columns.

    A label that belongs to no class shows that the frame has changed since it was surveyed.
    """
    if part.n_rows == 0:
        return _Pass(0, Keyed({}))
    if (classes.codes(part.labels) < 0).any():
        raise ImbxError(_UNSTABLE)
    part = read(part)
    return _Pass(part.n_rows, Keyed({number: task(part) for number, task in enumerate(tasks)}))


def _take(part: Part, positions: list[int], read: Callable[[Part], Part]) -> Listed[pd.DataFrame]:
    """One partition's share of ``Table.on_every_row``."""
    part = read(part)
    rows = pd.RangeIndex(part.n_all_rows)
    return Listed([pd.DataFrame({p: part.unfiltered(p).set_axis(rows) for p in positions}, rows)])
