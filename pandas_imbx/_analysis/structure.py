"""Reads a table a second time, as if the call had passed the groups or the time that were found.

This is ``split="auto"``. ``ties.py`` finds a key or dates, for every call. Where it finds none,
``detectors.py`` may still find something for the estimates to split by. What was found is a
``Choice``, and the table that results is a ``Structure``.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from pandas_imbx._analysis.candidates import Candidate, times_in
from pandas_imbx._analysis.ties import Ties, find_ties
from pandas_imbx._cache import Cache
from pandas_imbx._doubts.dependence import Dependence, Sign
from pandas_imbx._doubts.intraclass import without_spikes
from pandas_imbx._doubts.wording import note_on_tests, why_no_split
from pandas_imbx._encoding.design_matrix import CalendarPart
from pandas_imbx._errors import DataError, listing, quote, warn
from pandas_imbx._intake.classes import factorize_groups
from pandas_imbx._intake.settle import settle
from pandas_imbx._intake.source import Source, WithVector
from pandas_imbx._intake.table import Table
from pandas_imbx._intake.times import read_times
from pandas_imbx._options import SplitOption, require_choice
from pandas_imbx._sample.sample import Sample
from pandas_imbx._sample.splits import N_FOLDS


@dataclass(frozen=True)
class Choice:
    """Groups or a time that we chose to split by, and that the call did not pass."""

    sign: Sign  # what showed that the rows belong together
    names: tuple[Hashable, ...]  # of the columns that show it
    values: pd.Series  # the group or the time of every row of the frame
    column: Candidate | None = None  # the key or the dates, if one column holds them
    stands_in_for_time: bool = False  # whether the groups are blocks of a file in time order

    @property
    def role(self) -> Literal["groups", "time"]:
        """The option that it stands in for."""
        return "time" if self.sign == "order" else "groups"

    @property
    def is_in_time(self) -> bool:
        """Whether its doubt is of the kind "order"."""
        return self.role == "time" or self.stands_in_for_time

    def applied_to(self, source: Source) -> Source:
        """The source as if its call had passed these groups or this time.

        A key is then no feature. A date stays one, since its hour or weekday may well matter.
        """
        if self.column and not self.column.place.is_in_index:
            candidates, position = source.candidates, self.column.place.position
            has_role = candidates.has_role.copy()
            has_role[position] = True
            if self.sign == "key":
                candidates = candidates.take(np.flatnonzero(candidates.positions != position))
            source = source.with_candidates(replace(candidates, has_role=has_role))
        return WithVector(source, self.role, self.values)

    def is_covariate_of(self, source: Source) -> bool:
        """Whether the call adjusts for this column, and so has said what to do about it."""
        names = [vector.name for vector in source.vectors.adjust_for if vector.name is not None]
        return self.column is not None and self.column.name in names

    def refusal(self, cause: DataError) -> DataError:
        """The error for rows that do not allow this choice."""
        return DataError(why_no_split(self.sign, self.names, cause))


@dataclass(frozen=True)
class Structure:
    """The table that is analysed, and how it differs from the one that the call gave."""

    table: Table
    chosen: Choice | None = None  # None if the rows are split as the call said
    has_calendar: bool = False  # whether the column of ``time`` has become a feature too

    def applied_to(self, source: Source) -> Source:
        """Another call's source, with the changes that made ``table``."""
        if self.has_calendar:
            return source.with_candidates(source.candidates.with_time())
        return self.chosen.applied_to(source) if self.chosen else source

    def note_on_tests(self) -> str:
        """What a call that tests the features must say of the choice; empty if there is none."""
        return note_on_tests(self.chosen.sign, self.chosen.names) if self.chosen else ""


def for_feature_tests(table: Table, split: SplitOption) -> Structure:
    """The structure for a call that only tests features, and so runs no trial.

    It follows the ties, unless the call says how its rows belong together or adjusts for that
    column. A warning says what was chosen.
    """
    require_choice("split", split, SplitOption)
    if split == "random" or table.vectors.groups is not None or table.vectors.time is not None:
        return Structure(table)
    structure = by_ties(table, find_ties(table))
    if structure.chosen is None or structure.chosen.is_covariate_of(table.source):
        return Structure(table)
    warn(structure.note_on_tests())
    return structure


def by_ties(table: Table, ties: Ties) -> Structure:
    """The table with the key or the dates on which its label depends, if there are any."""
    if ties.chosen is None:
        return Structure(table)
    column = ties.chosen.candidate
    if ties.chosen.role == "time":
        choice = Choice("order", (column.name,), all_times(table, column), column)
    else:
        choice = Choice("key", (column.name,), all_groups(table, column), column)
    return _read_again(table, choice)


def by_dependence(table: Table, sample: Sample, found: Dependence, ties: Ties) -> Structure:
    """The table with the groups or the time that a trial on this sample has found.

    For an order, ``ties`` has the column of dates, unless that is one which only the trial
    recognised.
    """
    if found.sign != "order":
        groups = _groups(table, sample, found)
        choice = Choice(found.sign, found.names, groups, stands_in_for_time=found.is_in_time)
        return _read_again(table, choice)
    (name,) = found.names
    column = next((dates for dates in ties.dates if dates.name == name), None)
    column = column or Candidate.of_feature(table, table.columns.names.tolist().index(name))
    return _read_again(table, Choice("order", found.names, all_times(table, column), column))


def _read_again(table: Table, choice: Choice) -> Structure:
    """The table under this choice. Its columns are settled afresh only if a key has left them."""
    source = choice.applied_to(table.source)
    if len(source.candidates.names) < len(table.columns.names):
        return Structure(settle(source, will_sample=table.will_sample), choice)
    return Structure(replace(table, source=source, gathered=Cache()), choice)


def with_calendar(table: Table, parts: list[CalendarPart]) -> Structure:
    """The table with its column of times as a feature too, if any calendar ``parts`` matter."""
    if not parts:
        return Structure(table)
    candidates = table.source.candidates.with_time()
    second = settle(table.source.with_candidates(candidates), will_sample=True)
    note = (
        f"The {listing(parts, str)} of {quote(candidates.names[-1])} helps to tell the classes "
        "apart, so that column is also a feature. To keep it out, name it in exclude=."
    )
    return Structure(replace(second, column_notes=[*second.column_notes, note]), has_calendar=True)


def all_groups(table: Table, column: Candidate) -> pd.Series:
    """The code of every row's group, by this key. A row without a key is a group by itself."""
    codes = factorize_groups(table.source.whole_column(column.place))[0]
    # A subject may have very many rows, so a value stays whole unless it overfills a fold.
    return pd.Series(without_spikes(codes.astype(np.intp), least_share=1 / N_FOLDS))


def all_times(table: Table, column: Candidate) -> pd.Series:
    """The time of every row of the frame, by these dates. A blank counts as the earliest."""
    cells = column.read(table.source.whole_column(column.place))
    assert cells is not None
    in_order = times_in(cells, column.name)
    if in_order is None:  # The searched rows held dates, but the whole column does not.
        cells = pd.Series(np.zeros(len(cells)))
    elif cells.dtype.kind in "iuf" and not np.array_equal(
        in_order, read_times(cells), equal_nan=True
    ):
        # Numbers that spell the year last, as 31122020 does, do not sort in the order of time.
        cells = pd.Series(in_order)
    return cells.fillna(cells.dropna().min())


def _groups(table: Table, sample: Sample, found: Dependence) -> pd.Series:
    """Extends the subjects that a trial found in the sample to a code for every row of the frame.

    A row that belongs to no subject is a group by itself.
    """
    n_rows = sum(table.survey.lengths)
    if found.sign == "values":
        positions = [int(sample.column_positions[sample.names.index(n)]) for n in found.names]
        by_values = table.on_every_row(positions).groupby(positions, observed=True)
        return pd.Series(without_spikes(by_values.ngroup().fillna(-1).to_numpy(int)))

    # Blocks and clumps were found in the sample. A row outside it joins the block before it, and
    # is in no clump.
    if found.sign == "neighbours":
        blocks = pd.Series(found.rows.clusters, found.rows.positions).sort_index()
        return _by_row(blocks, n_rows).ffill().bfill().astype(int)
    clumps = pd.Series(found.rows.clusters[sample.inverse_index], sample.drawn.positions)
    return _by_row(clumps, n_rows).fillna(pd.Series(np.arange(n_rows) + n_rows)).astype(int)


def _by_row(drawn: pd.Series, n_rows: int) -> pd.Series:
    """Spreads values that are indexed by row position over the frame, with NaN for other rows."""
    return drawn[~drawn.index.duplicated()].reindex(range(n_rows))
