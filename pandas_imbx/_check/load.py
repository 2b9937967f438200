"""The frame under check, read by its baseline's columns, with all that the checks take from it.

A column's *stored name* is its name as ``as_stored`` gives it. The load's columns are matched to
the baseline's by those, since the baseline may have been through JSON.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._cache import Cache, cached
from pandas_imbx._check.allowances import Allowances
from pandas_imbx._check.expectations import Expectations
from pandas_imbx._errors import DataError
from pandas_imbx._imbalance.feature_tests import plain_tests
from pandas_imbx._intake.classes import Classes, find_labels
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.roles import name_of
from pandas_imbx._intake.settle import settle
from pandas_imbx._intake.source import Place, Source, WithoutTarget, named_columns
from pandas_imbx._intake.table import Job, Table
from pandas_imbx._numerics import Array
from pandas_imbx._options import TABLE_ROLES, Estimation, Roles, as_list
from pandas_imbx._profile.bins import drawn_values, mean_group_size
from pandas_imbx._profile.description import Cases
from pandas_imbx._profile.repeats import HashCells, HashRows, RepeatedRows, RowHashes
from pandas_imbx._sample.drawing import MAX_KAPPA_CLASSES, DrawRows
from pandas_imbx._sample.raw import RawRows
from pandas_imbx._sample.sample import Drawn, Plan, plan_draw, planned_rows
from pandas_imbx._storage.writing import as_stored

# Unlabelled rows for each labelled one. So few cannot move a column far. It is a judgement.
_FEW_UNLABELLED = 0.05


def with_known_columns(source: Source, expected: Expectations) -> Source:
    """The same frame, to be read as the baseline's was.

    A feature of the baseline is trusted: in a small load it might look like an identifier.
    """
    candidates = source.candidates
    features = set(map(as_stored, expected.features()))
    is_feature = np.array([as_stored(name) in features for name in candidates.names], bool)
    stored = {as_stored(name): column for name, column in expected.known.items()}
    known = {}
    for name in [*candidates.names, name_of(source.vectors.time)]:
        if column := stored.get(as_stored(name)):
            known[name] = column if column.name == name else replace(column, name=name)
    trusted = candidates.trusted | is_feature
    return source.with_candidates(replace(candidates, trusted=trusted, known=known))


class Load:
    """A table beside what is expected of it, with its drawn rows and its repeats.

    Making one takes a pass over the frame. Any ``other_jobs`` run in the same pass, and the table
    keeps their results. ``estimation`` says how many rows to draw.
    """

    def __init__(
        self,
        table: Table,
        expected: Expectations,
        estimation: Estimation,
        other_jobs: list[Job[Any]],
    ) -> None:
        self.table, self.expected = table, expected
        self._estimation = estimation
        self.cache = Cache()
        self.classes = table.classes
        self.n_rows = int(table.classes.counts.sum())  # without those that lack a label
        named = named_columns(table.source)
        self.target = named["target"]  # its name, or None

        left_out = [*table.source.candidates.excluded, *(named[role] for role in TABLE_ROLES)]
        #: Each column's position in the table, by stored name. None marks a column that this call
        #: leaves out or gives a role. A column that the frame lacks has no entry.
        self.positions: dict[Any, int | None] = dict.fromkeys(map(as_stored, left_out))
        self.positions |= {as_stored(name): p for p, name in enumerate(table.columns.names)}

        #: The positions of the usable columns by which the baseline counted repeats.
        self.hashed = self.usable_positions(expected.repeats.counted if expected.repeats else [])
        drawing, hashing = DrawRows(estimation), HashRows.of(table, self.hashed)
        self._raw_rows = _DrawRawRows(estimation)
        for_model = [self._raw_rows] if expected.model else []
        table.gather(*other_jobs, drawing, hashing, HashCells(), *for_model)
        self.drawn: Drawn = table.result(drawing)
        #: Sketches of the rows, and by position of the cells of each likely key or date.
        self.repeated_rows: RepeatedRows = table.result(hashing)
        self.repeated_cells: dict[int, RowHashes] = table.result(HashCells()).by_key

    @property
    def has_labels_to_compare(self) -> bool:
        """Whether both the load and the baseline have classes."""
        return self.expected.classes is not None and self.table.vectors.has_target

    @property
    def has_few_classes(self) -> bool:
        """Whether the classes are few enough for the drawn rows to show a signal."""
        return len(self.classes) <= MAX_KAPPA_CLASSES

    def usable_positions(self, names: list[Any]) -> Array:
        """The sorted positions of those of these columns that are here, and are not skipped."""
        found = [self.positions.get(as_stored(name)) for name in names]
        positions = np.array([position for position in found if position is not None], np.intp)
        return np.unique(positions[pd.isna(self.table.columns.skipped[positions])])

    def values(self, position: int, as_codes: bool = False) -> Array:
        """(drawn rows,): one column's numbers, or its levels as objects.

        With ``as_codes``, an ordered category gives its codes.
        """
        return drawn_values(self.drawn, self.table, position, as_codes)

    @cached
    def raw_rows(self) -> pd.DataFrame:
        """The drawn rows as the frame holds them, for a model to read by itself.

        They include the excluded columns of the baseline, since the model needs them to predict.
        """
        source = self.table.source
        pieces = [self.table.result(self._raw_rows).frame]
        for name, position in source.candidates.excluded.items():
            if name in self.expected.names:
                column = source.whole_column(Place(position)).take(self.drawn.positions)
                pieces.append(column.reset_index(drop=True).to_frame())
        return pd.concat(pieces, axis=1) if len(pieces) > 1 else pieces[0]

    @cached
    def allowances(self) -> Allowances:
        """How far the baseline's periods of this load's length have strayed."""
        if self.expected.seasons is None:
            return Allowances()
        n_rows = self.cases(self.expected.is_weighted).n_rows()
        return Allowances.of(self.expected.seasons, self.drawn, self.table, n_rows)

    @cached
    def on_every_row(self) -> "Load":
        """The load on which to judge the columns: with its unlabelled rows too, and then no target.

        The rows that have a label may be a special few. But if many of the baseline's own rows had
        none, it described the others, and so must the load. This load itself is returned then, and
        when every row has a label.
        """
        expected = self.expected
        had_few = (expected.n_unlabelled or 0) <= _FEW_UNLABELLED * expected.n_rows
        if self.table.survey.n_unlabelled == 0 or not had_few:
            return self
        try:
            table = settle(
                WithoutTarget(self.table.source), will_sample=True, may_have_one_class=True
            )
        except DataError:  # Those rows lack their weights too.
            return self
        load = Load(table, expected, self._estimation, other_jobs=[])
        load.positions |= {as_stored(self.target): None}
        return load

    @cached
    def plain_tests(self) -> pd.DataFrame:
        """Zhu, Guo and Xue's test of every column, in a table like that of ``feature_tests``."""
        return plain_tests(self.table).to_frame()

    def cases(self, is_weighted: bool) -> Cases:
        """The weights and clusters of the drawn rows, with the user's weights if ``is_weighted``.

        Groups are taken to be as large as in the baseline or in the load, whichever has the larger.
        """
        in_load = mean_group_size(self.drawn, self.n_rows)
        rows_per_group = max(self.expected.rows_per_group, in_load)
        return Cases.of(self.drawn, self.table, rows_per_group, is_weighted)

    def class_codes(self) -> Array:
        """(classes,): the position of each of the load's classes among the baseline's, or -1."""
        assert self.expected.classes is not None
        return find_labels(self.classes.labels, self.expected.classes.index.tolist())

    def share_that_classes_explain(self) -> float:
        """The share of the rows whose values other class shares could have moved.

        It is the total variation distance between the two sets of shares, or 0 without labels.
        """
        before = self.expected.classes
        if before is None or not self.has_labels_to_compare:
            return 0.0
        # A new class has the code -1, and so takes the 0 at the end.
        was = np.append(before["count"] / before["count"].sum(), 0)[self.class_codes()]
        now = self.classes.counts / self.classes.counts.sum()
        return float(np.maximum(now - was, 0).sum())


@dataclass(frozen=True)
class _DrawRawRows(Job[RawRows]):
    """Draws the same rows as ``DrawRows``, but leaves their cells as the frame holds them."""

    estimation: Estimation

    def task(self, table: Table) -> Callable[[Part], RawRows]:
        plan = plan_draw(table, self.estimation)
        return partial(_draw_raw, classes=table.classes, plan=plan, columns=table.selection)


def _draw_raw(part: Part, classes: Classes, plan: Plan, columns: Array) -> RawRows:
    rows = part.row_numbers(planned_rows(part, classes, plan))
    return RawRows(part.as_it_is(rows, columns).reset_index(drop=True))


def with_retired_columns(frame: Any, roles: Roles, expected: Expectations) -> tuple[Any, Roles]:
    """Lets ``exclude`` name a column of the baseline that the pandas or Dask frame now lacks.

    The frame gets that column as blanks, so that it is silenced like any other. A model cannot do
    without a column that it reads, so there the name leaves ``exclude``, and the load fails.
    """
    names = as_list(roles.exclude)
    retired = [name for name in names if name in expected.names and name not in frame.columns]
    if not retired:
        return frame, roles
    if expected.model:
        return frame, replace(roles, exclude=[name for name in names if name not in retired])
    frame = frame.copy(deep=False)
    for name in retired:
        frame[name] = np.nan
    return frame, roles
