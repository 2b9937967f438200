"""How each column of a load differs from its description in the baseline."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pandas_imbx._check.changes import GONE, Change
from pandas_imbx._check.expectations import Baseline, positions_by_name
from pandas_imbx._check.row_changes import more_repeats
from pandas_imbx._check.value_changes import MORE_CELLS, UNEXPECTED_CELLS, ColumnCheck, has_moved_on
from pandas_imbx._errors import ImbxError, percent, quote
from pandas_imbx._intake.dtypes import factorize_objects
from pandas_imbx._intake.roles import misread_hint
from pandas_imbx._intake.table import Table
from pandas_imbx._model.new_rows import NumberReader
from pandas_imbx._numerics import Array
from pandas_imbx._profile.bins import distribution_bins, drawn_values, mean_group_size
from pandas_imbx._profile.description import (
    Cases,
    Description,
    blanks_of,
    holds_dates,
    pvalue_of_rise,
)
from pandas_imbx._profile.profile import watched_rows
from pandas_imbx._profile.repeats import RowHashes, cell_hashes
from pandas_imbx._profile.signals import Link, correlation, two_by_two
from pandas_imbx._sample.reading import Reading
from pandas_imbx._storage.writing import as_stored

_MIN_CORRELATION_LEFT = 0.5  # With less of its correlation, two columns no longer move together.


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

    target = load.options()["target"]
    linked = {name for link in baseline.links for name in link.names}
    bins = {}
    for column in baseline.columns:
        position = positions.get(as_stored(column.name))
        if as_stored(column.name) not in positions:
            yield gone(column.name, f"{quote(column.name)} is gone.", load)
            continue
        if position is not None:
            if column.kind == "other" and position in load.table.forms:
                continue  # The baseline could not read it, and so counted its blanks otherwise.
            values = drawn_values(drawn, load.table, position)
        elif target is not None and as_stored(column.name) == as_stored(target):
            values = np.fromiter(load.classes.labels, object)[drawn.y]  # It was no target then.
        else:
            continue
        try:
            values = _read_as(column, values, load.table, position)
        except OtherKindError as error:
            words = f"{quote(column.name)} held {column.scale or column.kind}, and now {error}."
            shared = "hold another kind of value."
            yield Change("features", 1, 0, 0, words, column.name, shared=shared)
            continue
        yield from ColumnCheck(column, cases, allowance).changes(
            values, _unread_cells(load, position)
        )
        if position is not None:
            yield from _repeats(column, baseline, cell_hashes(load.table, position), n_rows)
        own = column.distribution
        if (
            own
            and column.name in linked
            and not (blanks_of(values).all() or has_moved_on(column, values))
        ):
            bins[column.name] = distribution_bins(values, own.edges, own.levels)
    for link in baseline.links:
        if all(name in bins for name in link.names):
            yield _link_change(link, [bins[name] for name in link.names], cases)


def _unread_cells(load: Reading, position: int | None) -> list[str]:
    if position not in load.table.forms:
        return []
    known = (load.table.source.candidates.known_forms or {}).get(load.table.columns.names[position])
    return [c for c in load.table.forms[position].missing if not known or c not in known.missing]


def _link_change(link: Link, bins: list[Array], cases: Cases) -> Change:
    """The test is of the first column's rarer side: do as many of its rows have the second's?"""
    table = two_by_two(link.sides, bins, cases)
    was, now = correlation(link.table), correlation(table)
    side = int(link.table.sum(axis=1).argmin())
    before, after = link.table[side], table[side]
    pvalue = 1.0
    if now < _MIN_CORRELATION_LEFT * was and table.sum(axis=0).all() and table.sum(axis=1).all():
        shares = after[side] / after.sum(), before[side] / before.sum()
        pvalue = pvalue_of_rise(shares[0], after.sum(), shares[1], before.sum())
    first, second = link.names
    words = (
        f"{quote(first)} no longer moves with {quote(second)}: their correlation was {was:.2f}, "
        f"and is now {now:z.2f}. A join may have matched the wrong rows."
    )
    return Change("features", was, now, pvalue, words, first, size=1, allowed=0, partner=second)


def gone(name: Any, words: str, load: Reading) -> Change:
    hint = misread_hint(load.table.columns.names)
    return Change("features", 1, 0, 0, words, name, shared=GONE + hint)


class OtherKindError(Exception):
    """Its message says what a column holds now."""


def _read_as(column: Description, values: Array, table: Table, position: int | None) -> Array:
    """The load's values in the form of the baseline's, however the load alone would be read."""
    is_blank = blanks_of(values)
    scale = None if position is None else table.columns.time_scales.get(position)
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
    allowed = None
    if column.kind == "identifier" and was < MORE_CELLS:
        allowed = UNEXPECTED_CELLS if was < UNEXPECTED_CELLS / 10 else MORE_CELLS
    yield Change("features", was, now, pvalue, words, column.name, comparable - was, allowed)
