"""How each column of a load differs from its description in the baseline."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._check.changes import GONE, Change
from pandas_imbx._check.load import Load
from pandas_imbx._check.row_changes import more_repeats
from pandas_imbx._check.value_changes import MORE_CELLS, UNEXPECTED_CELLS, ColumnCheck, has_moved_on
from pandas_imbx._errors import ImbxError, percent, quote
from pandas_imbx._intake.column import NumberColumn
from pandas_imbx._intake.roles import misread_hint
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array
from pandas_imbx._profile.bins import distribution_bins
from pandas_imbx._profile.description import (
    Cases,
    Description,
    blanks_of,
    holds_dates,
    pvalue_of_rise,
)
from pandas_imbx._profile.repeats import RowHashes
from pandas_imbx._profile.signals import Link, correlation, two_by_two
from pandas_imbx._storage.writing import as_stored

_MIN_CORRELATION_LEFT = 0.5  # With less of its correlation, two columns no longer move together.
_CORRELATION_LEFT_BY_A_JOIN = 0.2


def unit_changes(load: Load) -> Iterator[Change]:
    """For each feature whose text now has another unit."""
    known = load.table.source.candidates.known or {}
    features = set(map(as_stored, load.expected.features()))
    for name, form in load.table.forms_by_name().items():
        before = known[name].form if name in known else None
        if as_stored(name) in features and not form.keeps_the_unit(before):
            was = f"was in {quote(before.unit)}" if before and before.unit else "had no unit"
            words = f"{quote(name)} {was}, and is now in {quote(form.unit)}."
            yield Change.certain(column=name, words=words, shared="are in another unit.")


def column_changes(load: Load) -> Iterator[Change]:
    """For each described column, in its kind, values and repeats; and for each link of two."""
    expected = load.expected
    if not expected.columns:
        return
    cases, allowance = load.cases(expected.is_weighted), load.allowance()
    allowed = load.allowances()
    linked = {name for link in expected.links for name in link.names}
    bins = {}
    for column in expected.columns:
        before = column.description
        if as_stored(before.name) not in load.positions:
            yield gone(before.name, f"{quote(before.name)} is gone.", load)
            continue
        position = load.positions[as_stored(before.name)]
        values = _values_of(before, load, position)
        if values is None:
            continue
        if other_kind := _other_kind(before, values, load.table, position):
            words = (
                f"{quote(before.name)} held {before.scale or before.kind}, and now {other_kind}."
            )
            shared = "hold another kind of value."
            yield Change.certain(column=before.name, words=words, shared=shared)
            continue
        if before.kind in ("levels", "text") and values.dtype != object:  # All are new levels.
            values = np.where(blanks_of(values), None, values)  # type: ignore[call-overload]
        unread = [] if position is None else _unread_cells(load.table, position)
        is_calendar = allowed.moves_with_the_date(before.name, values)
        changes = ColumnCheck(column, cases, allowance).changes(values, unread, is_calendar)
        yield from map(allowed.of_column, changes)
        if before.repeated is not None and position in load.repeated_cells:
            yield _repeats(before, load.repeated_cells[position], load)
        own = before.distribution
        is_linked = before.name in linked and not blanks_of(values).all()
        if own and is_linked and not (is_calendar or has_moved_on(before, values)):
            bins[before.name] = distribution_bins(values, own.edges, own.levels)
    for link in expected.links:
        if all(name in bins for name in link.names):
            yield allowed.of_link(_link_change(link, [bins[name] for name in link.names], cases))


def gone(name: Any, words: str, load: Load) -> Change:
    """For a column that the load lacks."""
    hint = misread_hint(load.table.columns.names)
    return Change.certain(column=name, words=words, shared=GONE + hint)


def _values_of(before: Description, load: Load, position: int | None) -> Array | None:
    """The column on the drawn rows, or None if it is not to be compared."""
    if position is not None:
        # If the baseline could not read it, it counted its blanks otherwise.
        was_unread = before.kind == "other" and position in load.table.columns.forms
        return None if was_unread else load.values(position)
    if load.target is None or as_stored(before.name) != as_stored(load.target):
        return None
    labels = np.fromiter(load.classes.labels, object)  # It was no target in the baseline.
    known = load.expected.known.get(before.name)
    if before.kind == "numbers" and isinstance(known, NumberColumn):
        with suppress(ImbxError):  # They are then of another kind.
            labels = known.read(pd.Series(labels))
    return np.asarray(labels[load.drawn.y])


def _other_kind(before: Description, values: Array, table: Table, position: int | None) -> str:
    """What the column holds now, if that is another kind of value than it held."""
    filled = values[~blanks_of(values)]
    if len(filled) == 0 or before.blank == 1 or before.kind in ("identifier", "other"):
        return ""
    scale = None if position is None else table.columns[position].time_scale
    are_cells = values.dtype == object  # and not numbers or times
    if before.kind == "dates":
        is_alike = holds_dates(values) if are_cells else scale or not before.scale
    elif scale not in (None, before.scale):
        return f"holds {scale}"
    else:
        is_alike = before.kind != "numbers" or (not are_cells and scale == before.scale)
    if is_alike:
        return ""
    at_fault = table.unlike.get(position, []) if are_cells and position is not None else []
    return f"has cells such as {quote([*at_fault, filled[0]][0])}"


def _unread_cells(table: Table, position: int) -> list[str]:
    """Those that were taken for blank, and that the baseline never had."""
    form = table.columns.forms.get(position)
    if form is None:
        return []
    known = (table.source.candidates.known or {}).get(table.columns.names[position])
    had = known.form.missing if known and known.form else ()
    return [cell for cell in form.missing if cell not in had]


def _repeats(before: Description, hashes: RowHashes, load: Load) -> Change:
    was = before.repeated
    assert was is not None
    allowances = load.allowances()
    narrowing = allowances.share_of_span if as_stored(before.name) == allowances.dates else 1
    now, comparable, pvalue = more_repeats(was, load.expected.n_rows, hashes, load, narrowing)
    words = (
        f"In {quote(before.name)}, {percent(was)} of the cells repeated another, and now "
        f"{percent(now)} do."
    )
    # A busy day has more equal times, and a key that repeats may do so more or less often.
    allowed = None
    if before.kind == "identifier" and was < MORE_CELLS:
        allowed = UNEXPECTED_CELLS if was < UNEXPECTED_CELLS / 10 else MORE_CELLS
    size = comparable - was
    return Change("features", was, now, pvalue, words, before.name, size=size, allowed=allowed)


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
        f"and is now {now:z.2f}."
    )
    # After a wrong join each column is as it was, and nothing is left of their correlation.
    margins = [
        np.append(own.sum(axis=0), own.sum(axis=1)) / own.sum() for own in (link.table, table)
    ]
    if abs(now) < _CORRELATION_LEFT_BY_A_JOIN * was and np.ptp(margins, axis=0).max() < MORE_CELLS:
        words += " A join may have matched the wrong rows."
    return Change("features", was, now, pvalue, words, first, size=1, allowed=0, partner=second)
