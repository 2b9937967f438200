"""``split="auto"``: does a random split flatter the table, and which split would not?

``subjects.py`` and ``order.py`` propose candidates. They only keep the trials few: a split is found
if one quick learner clearly loses under it. The table is then read again, as if the call had passed
those groups or that time.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from pandas_imbx._cache import Cache, cached
from pandas_imbx._doubts.leak import proxies_of_the_weights
from pandas_imbx._doubts.order import (
    Order,
    blocks_of_neighbours,
    informative_parts_of_time,
    is_sorted,
    suspect_dates,
    suspect_file_order,
)
from pandas_imbx._doubts.resampling import Copies, find_copies
from pandas_imbx._doubts.subjects import Guess, guesses, may_be_a_category, without_spikes
from pandas_imbx._doubts.trial import Trial
from pandas_imbx._encoding.design_matrix import CalendarPart, plain_columns
from pandas_imbx._errors import DataError, listing, quote
from pandas_imbx._intake.classes import factorize_groups
from pandas_imbx._intake.part import TIME
from pandas_imbx._intake.table import Source, Table, WithVector, on_every_row, settle
from pandas_imbx._intake.times import as_dates, read_times
from pandas_imbx._parallel import estimating
from pandas_imbx._sample.reading import Choice, Reading, draw_sample, split_sample
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.sample import link_clusters

#: What holds rows together: a column of keys, columns whose values repeat or nearly do, their
#: places in the file, or a column of dates or else the order of the file.
Sign = Literal["key", "values", "clumps", "neighbours", "order"]


@dataclass(frozen=True)
class Dependence:
    sign: Sign
    columns: list[int]  # positions among the table's candidates
    rows: Rows  # the sample's, with the clusters or times that keep dependent rows together
    at_random: float  # the quick learner's kappa
    apart: float
    guess: Guess | None = None  # behind the subjects

    @property
    def role(self) -> Literal["groups", "time"]:
        return "time" if self.sign == "order" else "groups"


@dataclass(frozen=True)
class Dependences:
    subjects: Dependence | None
    order: Dependence | None
    chosen: Dependence | None  # One of those, or blocks of neighbours that do for the order.


class Findings(NamedTuple):
    trial: Trial
    copies: Copies
    proxies_of_the_weights: list[int]
    dependences: Dependences
    parts_of_time: list[CalendarPart]  # that tell the classes apart, and that no feature holds


@cached
def examine(reading: Reading) -> Findings:
    table = reading.table
    has_groups, has_counts = table.vectors.groups is not None, table.vectors.counts is not None
    sample = draw_sample(reading).sample
    assumes_no_drift = split_sample(reading).exchangeable
    design = plain_columns(reading)
    seed = int(reading.estimation.stream("doubts").integers(2**63))
    with estimating("doubts", progress=False):
        trial = Trial.of(sample, design, seed)
        copies = find_copies(trial, has_groups)
        proxies = proxies_of_the_weights(sample)
        found = find_dependence(
            trial,
            # Repeats that cross folds would be taken for subjects, and have their own doubt. So
            # would the cases of one row, and the rows that share a weight.
            subjects=not (has_groups or has_counts or copies.cross_splits or proxies),
            order=assumes_no_drift,
            # Resampling appends its rows, which would look like a drift. Exact copies are merged.
            file_order=not (copies.interpolated or copies.cross_splits or has_counts),
        )
        if found.chosen and (guess := found.chosen.guess):
            is_declared = table.columns.dtypes[found.chosen.columns[0]] == "category"
            if may_be_a_category(trial, guess, is_declared):  # Then it is only a doubt.
                found = replace(found, chosen=None)
        return Findings(trial, copies, proxies, found, _unused_parts_of_time(trial, table))


def _unused_parts_of_time(trial: Trial, table: Table) -> list[CalendarPart]:
    time = table.vectors.time
    if time is None or (time.name is not None and time.name in trial.sample.schema.names):
        return []
    dtype = (
        pd.api.types.pandas_dtype(table.forms[TIME].dtype) if TIME in table.forms else time.dtype
    )
    return informative_parts_of_time(trial, time.name, dtype)


def find_dependence(trial: Trial, *, subjects: bool, order: bool, file_order: bool) -> Dependences:
    """The flags say what is sought."""
    of_subjects = _of_subjects(trial) if subjects else None
    if not order:
        return Dependences(of_subjects, None, of_subjects)

    of_dates = (_of_time(trial, dates, of_subjects) for dates in suspect_dates(trial))
    if of_time := next(filter(None, of_dates), None):
        return Dependences(of_subjects, of_time, of_time)
    if not file_order:
        return Dependences(of_subjects, None, of_subjects)

    of_blocks = _of_blocks(trial) if subjects and not of_subjects else None
    # In a file that is sorted by a column, later rows differ anyway. That says nothing of time
    # unless neighbours give each other away too.
    if (of_file := suspect_file_order(trial)) and (of_blocks or not is_sorted(trial)):
        of_time = _of_time(trial, of_file, of_subjects)
    # The order of a file is not always that of time, so blocks serve unless they flatter it too.
    if of_blocks and not (
        of_time and trial.matters(of_blocks.apart - of_time.apart, of_blocks.rows)
    ):
        return Dependences(None if of_time else of_blocks, of_time, of_blocks)
    return Dependences(of_subjects, of_time, of_time or of_subjects)


def _of_subjects(trial: Trial) -> Dependence | None:
    sample = trial.sample
    # Natural repeats share every value, and so would pass for subjects. Both sides hold them out.
    natural_duplicates = np.empty(len(sample.rows), np.intp)
    natural_duplicates[sample.inverse_index] = sample.repeats.natural_duplicates
    rows = sample.rows
    if (np.bincount(natural_duplicates) > 1).any():
        rows = replace(rows, clusters=link_clusters(rows.clusters, natural_duplicates))
    for guess in guesses(trial):
        if found := _of_guess(trial, rows, guess):
            return found
    return None


def _of_guess(trial: Trial, rows: Rows, guess: Guess) -> Dependence | None:
    subjects = guess.subjects
    key = guess.columns[0] if guess.sign == "key" else -1
    if key not in trial.sample.unsampled:
        subjects = without_spikes(subjects)
    separated = replace(rows, clusters=link_clusters(rows.clusters, subjects))
    at_random = trial.kappa(rows, key=subjects, key_feature=key)
    apart = trial.kappa(separated, without=guess.hidden)
    columns = trial.sample.schema.column_positions[guess.columns].tolist()
    found = _if_lower(trial, guess.sign, columns, separated, at_random, apart)
    return replace(found, guess=guess) if found else None


def _of_blocks(trial: Trial) -> Dependence | None:
    blocks = blocks_of_neighbours(trial)
    if blocks is None:
        return None
    separated = replace(trial.sample.rows, clusters=blocks)
    return _if_lower(trial, "neighbours", [], separated, trial.at_random(), trial.kappa(separated))


def _of_time(trial: Trial, order: Order, of_subjects: Dependence | None) -> Dependence | None:
    in_order = replace(trial.sample.rows, times=order.times)
    forward = trial.kappa(in_order, without=order.feature)
    if of_subjects and (
        forward is None or not trial.matters(of_subjects.apart - forward, of_subjects.rows)
    ):
        return None  # The subjects explain it.
    return _if_lower(trial, "order", order.columns, in_order, trial.at_random(), forward)


def _if_lower(
    trial: Trial,
    sign: Sign,
    columns: list[int],
    rows: Rows,
    at_random: float | None,
    apart: float | None,
) -> Dependence | None:
    if at_random is None or apart is None or not trial.matters(at_random - apart):
        return None
    return Dependence(sign, columns, rows, at_random, apart)


def with_chosen_split(reading: Reading) -> Reading:
    """The same reading, unless a random split flatters its table or its calendar goes unused."""
    vectors = reading.source.vectors
    if reading.train is not None or reading.estimation.split == "random":
        return reading
    if vectors.time is not None:
        return _with_calendar(reading)
    if vectors.groups is not None:
        return reading
    table = _split_table(reading)
    if table is None:
        return reading
    found = examine(reading).dependences.chosen
    assert found is not None
    source = table.source
    if reading.source is not reading.table.source:  # The call brings vectors of its own.
        values = getattr(table.vectors, found.role)
        source = WithVector(_without_key(reading.source, found), found.role, values)
    is_named = found.sign in ("key", "order") and found.columns
    name = reading.table.columns.names[found.columns[0]] if is_named else None
    return Reading(table, source, reading.estimation, choice=Choice(found.role, name, reading))


def _with_calendar(reading: Reading) -> Reading:
    """The column of times becomes a feature too, if its hour, weekday, day or month matters."""
    table = _calendar_table(reading)
    if table is None:
        return reading
    source = table.source
    if reading.source is not reading.table.source:
        source = reading.source.with_candidates(reading.source.candidates.with_time())
    return Reading(table, source, reading.estimation)


@cached
def _calendar_table(reading: Reading) -> Table | None:
    candidates = reading.table.source.candidates
    try:
        parts = examine(reading).parts_of_time if candidates.time_column else []
    except DataError:
        return None
    if not parts:
        return None
    candidates = candidates.with_time()
    table = settle(reading.table.source.with_candidates(candidates), will_sample=True)
    note = (
        f"The {listing(parts, str)} of {quote(candidates.names[-1])} helps to tell the classes "
        "apart, so that column is also a feature. To keep it out, name it in exclude=."
    )
    return replace(table, column_notes=[*table.column_notes, note])


@cached
def _split_table(reading: Reading) -> Table | None:
    """None also if the rows allow no estimate, which the estimate itself will explain."""
    try:
        found = examine(reading).dependences.chosen
        if found is None:
            return None
        values = _times(reading, found) if found.role == "time" else _groups(reading, found)
        source = WithVector(_without_key(reading.table.source, found), found.role, values)
        if found.sign == "key":
            table = settle(source, will_sample=True)
        else:
            table = replace(reading.table, source=source, cache=Cache())
        split_sample(Reading(table, source, reading.estimation))
    except DataError:
        return None
    return table


def _without_key(source: Source, found: Dependence) -> Source:
    """A key is no feature. A date stays one, since its hour or weekday may well matter."""
    if found.sign != "key":
        return source
    others = np.delete(np.arange(len(source.candidates.names)), found.columns)
    return source.with_candidates(source.candidates.take(others))


def _groups(reading: Reading, found: Dependence) -> pd.Series:
    """For every row of the frame. A row that is in no group gets one of its own."""
    n_rows = sum(reading.table.survey.lengths)
    if found.sign in ("key", "values"):
        columns = on_every_row(reading.table, found.columns)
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
    sample = draw_sample(reading).sample
    clumps = pd.Series(found.rows.clusters[sample.inverse_index], sample.drawn.positions)
    return _by_row(clumps, n_rows).fillna(pd.Series(np.arange(n_rows) + n_rows)).astype(int)


def _by_row(drawn: pd.Series, n_rows: int) -> pd.Series:
    """NaN for the frame's rows that were not drawn."""
    return drawn[~drawn.index.duplicated()].reindex(range(n_rows))


def _times(reading: Reading, found: Dependence) -> pd.Series:
    """For every row of the frame. A row without a date counts as the earliest."""
    table = reading.table
    if not found.columns:
        return pd.Series(np.arange(sum(table.survey.lengths)))
    (position,) = found.columns
    times = on_every_row(table, [position])[position]
    if position not in table.columns.dates:
        in_order = as_dates(read_times(times), table.columns.names[position])
        times = times if in_order is None else pd.Series(in_order)
    return times.fillna(times.dropna().min())
