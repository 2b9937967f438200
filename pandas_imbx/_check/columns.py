"""How each column of a load differs from its description in the baseline."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._check.baseline import Baseline, positions_by_name
from pandas_imbx._check.changes import GONE, Change
from pandas_imbx._check.rows import more_repeats
from pandas_imbx._errors import ImbxError, listing, percent, quote
from pandas_imbx._intake.dtypes import factorize_objects
from pandas_imbx._intake.roles import misread_hint
from pandas_imbx._intake.table import Table
from pandas_imbx._model.new_rows import NumberReader
from pandas_imbx._numerics import Array
from pandas_imbx._profile.bins import OTHER, bins_of, drawn_values, mean_group_size, shifts
from pandas_imbx._profile.columns import (
    Cases,
    Description,
    blanks_of,
    holds_dates,
    is_far,
    lengths_of,
    pvalue_of_rise,
    uncommon_words,
)
from pandas_imbx._profile.profile import watched_rows
from pandas_imbx._profile.repeats import RowHashes, cell_hashes
from pandas_imbx._sample.reading import Reading
from pandas_imbx._sample.sample import Drawn
from pandas_imbx._storage.writing import as_stored

_MORE_CELLS = 0.05  # that may be blank, new or far; a tenth of the rows spoilt must fail clearly


def unit_changes(baseline: Baseline, load: Reading) -> Iterator[Change]:
    known = load.table.source.candidates.known_forms or {}
    numbers = {as_stored(name) for name in baseline.known_features()}
    for name, form in load.table.forms_by_name().items():
        if as_stored(name) in numbers and not form.keeps_the_unit(before := known.get(name)):
            was = f"was in {quote(before.unit)}" if before and before.unit else "had no unit"
            words = f"{quote(name)} {was}, and is now in {quote(form.unit)}."
            yield Change("features", 1, 0, 0, words, name, shared="are in another unit.")


def column_changes(baseline: Baseline, load: Reading) -> Iterator[Change]:
    if not baseline.columns:
        return
    drawn = watched_rows(load)
    n_rows = int(load.classes.counts.sum())
    rows_per_group = max(baseline.rows_per_group, mean_group_size(drawn, n_rows))
    cases = Cases.of(drawn, load.table, rows_per_group, is_weighted=baseline.model is None)
    allowance = baseline.allowance(load)
    positions = positions_by_name(load)

    for column in baseline.columns:
        if as_stored(column.name) not in positions:
            yield gone(column.name, f"{quote(column.name)} is gone.", load)
        elif (position := positions[as_stored(column.name)]) is not None:
            if column.kind == "other" and position in load.table.forms:
                continue  # The baseline could not read it, and so counted its blanks otherwise.
            try:
                values = _read_as(column, load.table, drawn, position)
            except OtherKindError as error:
                words = f"{quote(column.name)} held {column.scale or column.kind}, and now {error}."
                shared = "hold another kind of value."
                yield Change("features", 1, 0, 0, words, column.name, shared=shared)
                continue
            yield from _value_changes(column, values, cases, allowance)
            yield from _repeats(column, baseline, cell_hashes(load.table, position), n_rows)


def gone(name: Any, words: str, load: Reading) -> Change:
    hint = misread_hint(load.table.columns.names)
    return Change("features", 1, 0, 0, words, name, shared=GONE + hint)


class OtherKindError(Exception):
    """Its message says what a column holds now."""


def _read_as(column: Description, table: Table, drawn: Drawn, position: int) -> Array:
    """The load's values in the form of the baseline's, however the load alone would be read."""
    values = drawn_values(drawn, table, position)
    is_blank = blanks_of(values)
    scale = table.columns.time_scales.get(position)
    if is_blank.all() or column.blank == 1 or column.kind in ("identifier", "other"):
        return values
    example = f"has cells such as {quote(values[~is_blank][0])}"

    if column.kind == "dates":
        is_number = values.dtype != object and scale is None
        if (is_number and column.scale) or (values.dtype == object and not holds_dates(values)):
            raise OtherKindError(example)
        return values
    if scale not in (None, column.scale):
        raise OtherKindError(f"holds {scale}")
    if column.kind != "numbers":
        cells = values.astype(object)
        cells[is_blank] = None
        return cells
    if values.dtype != object:
        if scale != column.scale:
            raise OtherKindError(example)
        return values

    codes, cells = factorize_objects(values)
    seen = table.survey.text[position].first_levels if position in table.survey.text else []
    reader = NumberReader(column.name, 0, column.scale, None)
    numbers = []
    for cell in [*cells, *seen]:
        try:
            numbers.append(reader.read_cell(cell))
        except ImbxError:
            raise OtherKindError(f"has cells such as {quote(cell)}") from None
    return np.array([*numbers, np.nan])[codes]


def _value_changes(
    column: Description, values: Array, cases: Cases, allowance: float
) -> Iterator[Change]:
    name = quote(column.name)
    change = partial(Change, "features", feature=column.name)

    def rise(was: float, now: float, words: str, shared: str = "") -> Change:
        pvalue = pvalue_of_rise(was, column.n_rows, now, cases.n_rows())
        return change(was, now, pvalue, words, size=now - was, allowed=_MORE_CELLS, shared=shared)

    is_blank = blanks_of(values)
    was, now = column.blank, cases.share(is_blank)
    words = f"{name} was blank on {percent(was)} of the rows, and now is on {percent(now)}."
    yield rise(was, now, words, shared="are blank more often.")
    if is_blank.all() or column.kind not in ("numbers", "levels", "text") or was == 1:
        return

    commonest, value = cases.commonest(values)
    if commonest == 1:
        n_before, n_after = column.n_rows * (1 - was), cases.n_rows() * (1 - now)
        pvalue = pvalue_of_rise(column.commonest, n_before, 1, n_after)
        words = (
            f"{name} is stuck on {quote(value)}, where its commonest value filled "
            f"{percent(column.commonest)} of its cells."
        )
        yield change(column.commonest, 1, pvalue, words, size=1, allowed=0)

    if column.kind == "text":
        yield _word_change(column, values, cases)
        values = lengths_of(values)
    if column.distribution and column.kind == "levels":
        yield _strange_cells(column, values, cases, rise)
    if column.distribution:
        subject = f"The length of {name}" if column.kind == "text" else name
        in_all = replace(column.distribution, n_rows=column.distribution.n_rows * cases.together)
        for shift in shifts(in_all, values, cases.weights, cases.together, allowance):
            meaning = "" if column.kind == "text" else shift.meaning
            words = f"{subject} {shift.was}, and now {shift.now}. {meaning}".strip()
            yield change(0, shift.size, shift.pvalue, words, size=shift.size)
    if column.limits:
        yield _strange_cells(column, values, cases, rise)


def _strange_cells(
    column: Description, values: Array, cases: Cases, rise: Callable[[float, float, str], Change]
) -> Change:
    if column.limits:
        is_strange = is_far(values, column.limits)
        what = "values outside {:.4g} to {:.4g}".format(*column.limits)
    else:
        is_strange = bins_of(values, np.empty(0), column.known) == OTHER
        what = "new levels"
    now = cases.share(is_strange)
    examples = listing(pd.unique(values[is_strange])[:2], _in_few_digits)
    words = (
        f"{quote(column.name)} has {what} on {percent(now)} of the rows, such as {examples}, "
        f"where {percent(column.strange)} were expected."
    )
    return rise(column.strange, now, words)


def _in_few_digits(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else quote(value)


def _word_change(column: Description, cells: Array, cases: Cases) -> Change:
    """The p-value is Hoeffding's bound."""
    uncommon, n_cells = uncommon_words(cells, column.known)
    was, now = 1 - column.strange, 1 - uncommon
    variance = cases.together / n_cells + 1 / column.n_rows
    pvalue = float(np.exp(-2 * max(was - now, 0) ** 2 / variance))
    words = (
        f"In {quote(column.name)}, common words such as {listing(column.known[:3])} made up "
        f"{percent(was)} of the text, and now {percent(now)}."
    )
    return Change("features", was, now, pvalue, words, column.name)


def _repeats(
    column: Description, baseline: Baseline, hashes: RowHashes | None, n_rows: int
) -> Iterator[Change]:
    if column.repeated is None or hashes is None or baseline.profile is None:
        return
    was = column.repeated
    now, comparable, pvalue = more_repeats(was, baseline.profile.n_rows, hashes, n_rows, baseline)
    words = (
        f"In {quote(column.name)}, {percent(was)} of the cells repeated another, and now "
        f"{percent(now)} do."
    )
    # A busy day has more equal times, and a key that repeats may do so more or less often.
    was_unique = column.kind == "identifier" and was < _MORE_CELLS
    allowed = _MORE_CELLS if was_unique else None
    yield Change("features", was, now, pvalue, words, column.name, comparable - was, allowed)
