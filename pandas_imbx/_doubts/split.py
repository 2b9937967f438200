"""``split="auto"``: reads the table again as if the call had passed the groups or time it lacks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pandas_imbx._cache import Cache, cached
from pandas_imbx._doubts.dependence import Dependence
from pandas_imbx._doubts.find import examine
from pandas_imbx._doubts.subjects import without_spikes
from pandas_imbx._errors import DataError, listing, quote
from pandas_imbx._intake.added_vector import WithVector, on_every_row
from pandas_imbx._intake.classes import factorize_groups
from pandas_imbx._intake.table import Source, Table, settle
from pandas_imbx._intake.times import as_dates, read_times
from pandas_imbx._sample.reading import Choice, Reading, draw_sample, split_sample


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
