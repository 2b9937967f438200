"""Decides which rows belong together, and reads the table a second time if that is news.

This is ``split="auto"``. A trial on a first sample shows whether a random split flatters the table.
If it does, the table is read as if the call had passed the groups or the time that were found.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pandas_imbx._cache import Cache
from pandas_imbx._doubts.dependence import (
    Dependence,
    dependence_of_blocks,
    dependence_of_subjects,
    dependence_of_time,
)
from pandas_imbx._doubts.leak import proxies_of_the_weights
from pandas_imbx._doubts.order import (
    informative_parts_of_time,
    is_sorted,
    suspect_dates,
    suspect_file_order,
)
from pandas_imbx._doubts.resampling import find_copies
from pandas_imbx._doubts.subjects import may_be_a_category, without_spikes
from pandas_imbx._doubts.trial import Trial
from pandas_imbx._doubts.wording import Dependences, Findings
from pandas_imbx._encoding.design_matrix import CalendarPart, plain_columns
from pandas_imbx._errors import listing, quote
from pandas_imbx._intake.classes import factorize_groups
from pandas_imbx._intake.settle import settle
from pandas_imbx._intake.source import Source, WithVector
from pandas_imbx._intake.table import Table
from pandas_imbx._intake.times import as_dates, read_times
from pandas_imbx._parallel import estimating
from pandas_imbx._sample.sample import Sample
from pandas_imbx._sample.splits import Splitter


@dataclass(frozen=True)
class Structure:
    """The table that is analysed, and how it differs from the one that the call gave."""

    table: Table
    chosen: Dependence | None = None  # the groups or the time that were found, and are split by
    column: Hashable = None  # the name of the key or the dates that gave those, if one did
    has_calendar: bool = False  # whether the column of ``time`` has become a feature too

    def applied_to(self, source: Source) -> Source:
        """Another call's source, with the changes that made ``table``."""
        if self.has_calendar:
            return source.with_candidates(source.candidates.with_time())
        if self.chosen is None:
            return source
        return _with_vector(source, self.chosen, getattr(self.table.vectors, self.chosen.role))


def run_trial(table: Table, sample: Sample, cv: Splitter, rng: np.random.Generator) -> Findings:
    """Runs the detectors on a sample, whose folds are ``cv``."""
    has_groups, has_counts = table.vectors.groups is not None, table.vectors.counts is not None
    design = plain_columns(sample.features)
    seed = int(rng.integers(2**63))
    with estimating("doubts", progress=False):
        trial = Trial.of(sample, design, seed)
        copies = find_copies(trial, has_groups)
        proxies = proxies_of_the_weights(sample)
        found = _find_dependences(
            trial,
            # Repeats that cross folds would be taken for subjects, and have their own doubt. So
            # would the cases of one row, and the rows that share a weight.
            subjects=not (has_groups or has_counts or copies.cross_splits or proxies),
            order=cv.exchangeable,
            # Resampling appends its rows, which would look like a drift. Exact copies are merged.
            file_order=not (copies.interpolated or copies.cross_splits or has_counts),
        )
        if found.chosen and (guess := found.chosen.guess):
            is_declared = table.columns.dtypes[found.chosen.columns[0]] == "category"
            if may_be_a_category(trial, guess, is_declared):  # Then it is only a doubt.
                found = replace(found, chosen=None)
        return Findings(trial, copies, proxies, found, _unused_parts_of_time(trial, table))


def _find_dependences(
    trial: Trial, *, subjects: bool, order: bool, file_order: bool
) -> Dependences:
    """Tries subjects, dates and the order of the file, as far as the flags ask, and chooses."""
    of_subjects = dependence_of_subjects(trial) if subjects else None
    if not order:
        return Dependences(subjects=of_subjects, order=None, chosen=of_subjects)

    of_dates = (dependence_of_time(trial, dates, of_subjects) for dates in suspect_dates(trial))
    if of_time := next(filter(None, of_dates), None):
        return Dependences(subjects=of_subjects, order=of_time, chosen=of_time)
    if not file_order:
        return Dependences(subjects=of_subjects, order=None, chosen=of_subjects)

    of_blocks = dependence_of_blocks(trial) if subjects and not of_subjects else None
    # In a file that is sorted by a column, later rows differ anyway. That says nothing of time
    # unless neighbours give each other away too.
    if (of_file := suspect_file_order(trial)) and (of_blocks or not is_sorted(trial)):
        of_time = dependence_of_time(trial, of_file, of_subjects)
    # The order of a file is not always that of time, so blocks serve unless they flatter it too.
    if of_blocks and not (
        of_time and trial.matters(of_blocks.apart - of_time.apart, of_blocks.rows)
    ):
        if of_time:  # The blocks stand in for the order, and are no sign of subjects.
            return Dependences(subjects=None, order=of_time, chosen=of_blocks)
        return Dependences(subjects=of_blocks, order=None, chosen=of_blocks)
    return Dependences(subjects=of_subjects, order=of_time, chosen=of_time or of_subjects)


def _unused_parts_of_time(trial: Trial, table: Table) -> list[CalendarPart]:
    time = table.vectors.time
    if time is None or (time.name is not None and time.name in trial.sample.names):
        return []
    dtype = pd.api.types.pandas_dtype(table.time_form.dtype) if table.time_form else time.dtype
    return informative_parts_of_time(trial, time.name, dtype)


def read_again(table: Table, findings: Findings) -> Structure:
    """The second reading of a table, or the same table if the trial gave no reason for one."""
    if table.vectors.time is not None:
        return _with_calendar(table, findings.parts_of_time)
    chosen = findings.dependences.chosen
    if chosen is None:
        return Structure(table)
    if chosen.role == "time":
        values = _times(table, chosen)
    else:
        values = _groups(table, findings.trial.sample, chosen)
    source = _with_vector(table.source, chosen, values)
    if chosen.sign == "key":  # The features have changed.
        second = settle(source, will_sample=True)
    else:
        second = replace(table, source=source, gathered=Cache())
    is_one_column = chosen.sign in ("key", "order") and chosen.columns
    name = table.columns.names[chosen.columns[0]] if is_one_column else None
    return Structure(second, chosen=chosen, column=name)


def _with_calendar(table: Table, parts: list[CalendarPart]) -> Structure:
    """The column of times becomes a feature too, if its hour, weekday, day or month matters."""
    if not parts:
        return Structure(table)
    candidates = table.source.candidates.with_time()
    second = settle(table.source.with_candidates(candidates), will_sample=True)
    note = (
        f"The {listing(parts, str)} of {quote(candidates.names[-1])} helps to tell the classes "
        "apart, so that column is also a feature. To keep it out, name it in exclude=."
    )
    return Structure(replace(second, column_notes=[*second.column_notes, note]), has_calendar=True)


def _with_vector(source: Source, chosen: Dependence, values: pd.Series) -> Source:
    """A key is then no feature. A date stays one, since its hour or weekday may well matter."""
    if chosen.sign == "key":
        others = np.delete(np.arange(len(source.candidates.names)), chosen.columns)
        source = source.with_candidates(source.candidates.take(others))
    return WithVector(source, chosen.role, values)


def _groups(table: Table, sample: Sample, found: Dependence) -> pd.Series:
    """For every row of the frame. A row that is in no group gets one of its own."""
    n_rows = sum(table.survey.lengths)
    if found.sign in ("key", "values"):
        columns = table.on_every_row(found.columns)
        if found.sign == "key":
            codes = factorize_groups(columns.iloc[:, 0])[0]
        else:
            codes = columns.groupby(found.columns, observed=True).ngroup().fillna(-1).to_numpy(int)
        alone = codes.max() + 1 + np.arange(n_rows)
        return pd.Series(without_spikes(np.where(codes < 0, alone, codes)))

    # Blocks and clumps were found in the sample. A row outside it joins the block before it, and
    # is in no clump.
    if found.sign == "neighbours":
        blocks = pd.Series(found.rows.clusters, found.rows.positions).sort_index()
        return _by_row(blocks, n_rows).ffill().bfill().astype(int)
    clumps = pd.Series(found.rows.clusters[sample.inverse_index], sample.drawn.positions)
    return _by_row(clumps, n_rows).fillna(pd.Series(np.arange(n_rows) + n_rows)).astype(int)


def _by_row(drawn: pd.Series, n_rows: int) -> pd.Series:
    """NaN for the frame's rows that were not drawn."""
    return drawn[~drawn.index.duplicated()].reindex(range(n_rows))


def _times(table: Table, found: Dependence) -> pd.Series:
    """For every row of the frame. A row without a date counts as the earliest."""
    if not found.columns:
        return pd.Series(np.arange(sum(table.survey.lengths)))
    (position,) = found.columns
    times = table.on_every_row([position])[position]
    if position not in table.columns.dates:
        in_order = as_dates(read_times(times), table.columns.names[position])
        times = times if in_order is None else pd.Series(in_order)
    return times.fillna(times.dropna().min())
