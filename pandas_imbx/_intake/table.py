"""The intake's entry point: two passes over a source give a checked table.

The first pass settles the classes and the columns' kinds. The second gathers, at once, whatever
the call needs. A pandas frame is a source of one partition, so Dask runs the very same code.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, warn
from pandas_imbx._intake import draw, dtypes, labels, predictions
from pandas_imbx._intake.columns import Columns, decide
from pandas_imbx._intake.identifiers import named_like_ids
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.roles import Candidates, Vectors, find_candidates, find_vectors
from pandas_imbx._intake.sample import MOST_CLASSES, Sample, prepare, refuse_too_many_classes
from pandas_imbx._intake.summary import Summary, summarise
from pandas_imbx._intake.survey import M, merge_by_key, survey
from pandas_imbx._options import Estimation, Roles, Testing
from pandas_imbx._typing import Array

_UNSTABLE = "The frame gave different rows when it was read again. Call .persist() on it first."


class Source(Protocol):
    """A frame, with the roles of its columns resolved."""

    candidates: Candidates
    vectors: Vectors  # Only their names and dtypes are read.

    def gather(self, job: Callable[[Part], M], columns: Array) -> M:
        """Run a job that reads these candidates on every partition, and merge the results."""


class FrameSource:
    def __init__(self, frame: pd.DataFrame, roles: Roles) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise ImbxError(f"ImbxAccessor takes a pandas DataFrame, not {type(frame).__name__}.")
        self._frame = frame
        self.vectors = find_vectors(frame, roles)
        self.candidates = find_candidates(frame, roles, self.vectors)

    @cached_property
    def _part(self) -> Part:
        return Part(self._frame, self.candidates.positions, self.vectors)

    def gather(self, job: Callable[[Part], M], columns: Array) -> M:
        return job(self._part)


@dataclass(frozen=True)
class Gathered:
    """What the second pass brings back. Each field is empty unless it was asked for."""

    n_rows: int = 0
    summaries: dict[tuple[Any, ...], Summary] = field(default_factory=dict)
    drawn: draw.Drawn | None = None
    tally: predictions.Tally | None = None

    def merge(self, later: "Gathered") -> "Gathered":
        return Gathered(
            self.n_rows + later.n_rows,
            merge_by_key(self.summaries, later.summaries),
            _merge(self.drawn, later.drawn),
            _merge(self.tally, later.tally),
        )


def _merge(first: M | None, later: M | None) -> M | None:
    return first.merge(later) if first and later else first or later


@dataclass(frozen=True)
class Table:
    """All that the analyses know of a frame."""

    vectors: Vectors
    classes: labels.Classes
    columns: Columns
    n_unlabelled: int
    notes: list[str]  # what the intake has to say
    gathered: Gathered

    @property
    def summary(self) -> Summary:
        return self.gathered.summaries[()]

    @property
    def predictions(self) -> Array:
        """Rows by (bucket of groups, true class, predicted class)."""
        assert self.gathered.tally is not None
        return self.gathered.tally.counts

    @cached_property
    def sample(self) -> Sample:
        """The rows for the kappa estimates. Raises DataError if they cannot support one."""
        refuse_too_many_classes(self.classes)
        assert self.gathered.drawn is not None
        has_groups = self.vectors.groups is not None
        return prepare(self.gathered.drawn, self.classes, self.columns, has_groups)


def read(
    source: Source, testing: Testing | None = None, estimation: Estimation | None = None
) -> Table:
    """Read what is needed for the feature tests, for the kappa estimates, or for both."""
    families = dtypes.families(source.candidates.dtypes)
    needs_a_look = families != dtypes.Family.FLOAT
    needs_a_look[named_like_ids(source.candidates.names.tolist())] = True
    undecided = np.flatnonzero(needs_a_look)
    # A sample is planned on the first pass's partitions, and Dask cuts a file into others when
    # other columns are selected. So a call that samples selects the same columns twice.
    every = np.arange(len(families))
    found = source.gather(partial(survey, columns=undecided), every if estimation else undecided)
    counts = sum(found.counts, Counter[Any]())
    labels.refuse_too_many(counts, source.vectors.target.dtype)
    classes = labels.find_classes(counts, found.n_unlabelled)
    columns, column_notes = decide(source.candidates, families, found, classes)
    notes = labels.label_notes(classes, found.n_unlabelled, source.vectors.target.name)
    notes += column_notes
    for note in notes:
        warn(note)
    notes += source.candidates.notes

    if source.vectors.predicted is not None:
        refuse_too_many_classes(classes)
    plan = None
    if estimation and len(classes) <= MOST_CLASSES:
        plan = draw.plan(classes, found.counts, estimation.max_rows, estimation.stream("sample"))
    gathered = Gathered()
    if testing or plan:
        job = partial(_second_pass, classes=classes, columns=columns, testing=testing, plan=plan)
        usable = np.sort(np.concatenate([columns.numeric, columns.nominal]))
        gathered = source.gather(job, every if estimation else usable)
        if gathered.n_rows != classes.counts.sum():
            raise ImbxError(_UNSTABLE)
    if gathered.tally:
        predictions.require_labels(gathered.tally, classes)
    return Table(source.vectors, classes, columns, found.n_unlabelled, notes, gathered)


def _second_pass(
    part: Part,
    classes: labels.Classes,
    columns: Columns,
    testing: Testing | None,
    plan: draw.Plan | None,
) -> Gathered:
    if part.n_rows == 0:
        return Gathered()
    if (classes.codes(part.labels) < 0).any():
        raise ImbxError(_UNSTABLE)
    return Gathered(
        part.n_rows,
        summarise(part, classes, columns, testing.needs_skewness) if testing else {},
        draw.draw(part, classes, columns, plan) if plan else None,
        predictions.tally(part, classes) if part.vectors.predicted is not None else None,
    )
