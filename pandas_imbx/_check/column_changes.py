"""How each column of a load differs from its description in the baseline.

This file finds each column, and checks its unit, its kind, its repeats and its links. A *link* is a
pair of columns that moved together in the baseline. ``value_changes.py`` checks the values.
"""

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

# Shares of a link's correlation in the baseline. Both are judgements.
_MIN_CORRELATION_LEFT = 0.5  # With less left, two columns no longer move together.
_CORRELATION_LEFT_BY_A_JOIN = 0.2  # With less left, the message may suggest a wrong join.


def unit_changes(load: Load) -> Iterator[Change]:
    """Yields a certain change for each feature whose text now has another unit."""
    known = load.table.source.candidates.known or {}
    features = set(map(as_stored, load.expected.features()))
    for name, form in load.table.forms_by_name().items():
        before = known[name].form if name in known else None
        if as_stored(name) in features and not form.keeps_the_unit(before):
            was = f"was in {quote(before.unit)}" if before and before.unit else "had no unit"
            words = f"{quote(name)} {was}, and is now in {quote(form.unit)}."
            yield Change.certain(column=name, words=words, shared="are in another unit.")


def column_changes(load: Load) -> Iterator[Change]:
    """Yields each described column's changes in kind, values and repeats, and then each link's."""
    expected = load.expected
    if not expected.columns:
        return
    cases, allowance = load.cases(expected.is_weighted), load.share_that_classes_explain()
    seasonal = load.allowances()
    linked = {name for link in expected.links for name in link.names}
    bins = {}  # by name, the (drawn rows,) bins of the linked columns that can be compared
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
        if before.kind in ("levels", "text") and values.dtype != object:
            # Numbers in place of text become objects, and so count as new levels.
            values = np.where(blanks_of(values), None, values)  # type: ignore[call-overload]
        unread = [] if position is None else _unread_cells(load.table, position)
        is_calendar = seasonal.moves_with_the_date(before.name, values)
        changes = ColumnCheck(column, cases, allowance).changes(values, unread, is_calendar)
        yield from map(seasonal.of_column, changes)
        if before.repeated is not None and position in load.repeated_cells:
            yield _repeats(before, load.repeated_cells[position], load)
        histogram = before.distribution
        is_linked = before.name in linked and not blanks_of(values).all()
        if histogram and is_linked and not (is_calendar or has_moved_on(before, values)):
            bins[before.name] = distribution_bins(values, histogram.edges, histogram.levels)
    for link in expected.links:
        if all(name in bins for name in link.names):
            yield seasonal.of_link(_link_change(link, [bins[name] for name in link.names], cases))


def gone(name: Any, words: str, load: Load) -> Change:
    """The certain change for a column that the load lacks, with a hint if its file was misread."""
    hint = misread_hint(load.table.columns.names)
    return Change.certain(column=name, words=words, shared=GONE + hint)


def _values_of(before: Description, load: Load, position: int | None) -> Array | None:
    """A described column's (drawn rows,) values in the load, or None if it is not to be compared.

    ``position`` is None if this call excludes the column or gives it a role.
    """
    if position is not None:
        # If the baseline could not read it, it counted its blanks otherwise.
        was_unread = before.kind == "other" and position in load.table.columns.forms
        return None if was_unread else load.values(position)
    if load.target is None or as_stored(before.name) != as_stored(load.target):
        return None
    # The load's target was an ordinary column of the baseline, so its labels are the values.
    labels = np.fromiter(load.classes.labels, object)
    known = load.expected.known.get(before.name)
    if before.kind == "numbers" and isinstance(known, NumberColumn):
        with suppress(ImbxError):  # Labels that are no numbers are reported as another kind.
            labels = known.read(pd.Series(labels))
    return np.asarray(labels[load.drawn.y])


def _other_kind(before: Description, values: Array, table: Table, position: int | None) -> str:
    """A phrase for what the column holds now, if that is another kind of value; else empty.

    It completes "... held numbers, and now", as "holds dates" does.
    """
    filled = values[~blanks_of(values)]
    if len(filled) == 0 or before.blank == 1 or before.kind in ("identifier", "other"):
        return ""
    scale = None if position is None else table.columns[position].time_scale
    are_objects = values.dtype == object  # and not numbers or times
    if before.kind == "dates":
        is_alike = holds_dates(values) if are_objects else scale or not before.scale
    elif scale not in (None, before.scale):
        return f"holds {scale}"
    else:
        is_alike = before.kind != "numbers" or (not are_objects and scale == before.scale)
    if is_alike:
        return ""
    at_fault = table.unlike.get(position, []) if are_objects and position is not None else []
    example = at_fault[0] if at_fault else filled[0]
    return f"has cells such as {quote(example)}"


def _unread_cells(table: Table, position: int) -> list[str]:
    """The column's distinct cells that were taken for blank, and that the baseline never had."""
    form = table.columns.forms.get(position)
    if form is None:
        return []
    known = (table.source.candidates.known or {}).get(table.columns.names[position])
    had = known.form.missing if known and known.form else ()
    return [cell for cell in form.missing if cell not in had]


def _repeats(before: Description, hashes: RowHashes, load: Load) -> Change:
    """The change in how many cells of an identifier or of a column of dates repeat another.

    ``hashes`` is the sketch of that column's cells in the load.
    """
    was = before.repeated
    assert was is not None
    allowances = load.allowances()
    # A load that spans fewer days has fewer dates to choose from.
    narrowing = allowances.share_of_span if as_stored(before.name) == allowances.dates else 1
    now, comparable, pvalue = more_repeats(
        was, n_before=load.expected.n_rows, hashes=hashes, load=load, narrowing=narrowing
    )
    words = (
        f"In {quote(before.name)}, {percent(was)} of the cells repeated another, and now "
        f"{percent(now)} do."
    )
    # A busy day has more equal times, and a key that repeats may do so more or less often. Those
    # get the user's tolerance. Only a key that seldom repeated is held to less.
    allowed = None
    if before.kind == "identifier" and was < MORE_CELLS:
        was_unique = was < UNEXPECTED_CELLS / 10
        allowed = UNEXPECTED_CELLS if was_unique else MORE_CELLS
    size = comparable - was
    return Change(
        "features",
        was=was,
        now=now,
        pvalue=pvalue,
        words=words,
        feature=before.name,
        size=size,
        allowed=allowed,
    )


def _link_change(link: Link, bins: list[Array], cases: Cases) -> Change:
    """The change in two columns' correlation. ``bins`` has the (drawn rows,) bins of each.

    It is tested only if much of the correlation is lost. Fisher's exact test then takes the rows on
    the first column's rarer side, and asks whether fewer are on the same side of the second.
    """
    table = two_by_two(link.sides, bins, cases)
    was, now = correlation(link.table), correlation(table)
    side = int(link.table.sum(axis=1).argmin())
    before, after = link.table[side], table[side]
    pvalue = 1.0
    has_every_side = table.sum(axis=0).all() and table.sum(axis=1).all()
    if now < _MIN_CORRELATION_LEFT * was and has_every_side:
        agree_now, agreed_before = after[side] / after.sum(), before[side] / before.sum()
        # A fall is a rise from the load to the baseline.
        pvalue = pvalue_of_rise(agree_now, after.sum(), agreed_before, before.sum())
    first, second = link.names
    words = (
        f"{quote(first)} no longer moves with {quote(second)}: their correlation was {was:.2f}, "
        f"and is now {now:z.2f}."
    )
    # After a wrong join each column is as it was, and nothing is left of their correlation.
    margins = [
        np.append(counts.sum(axis=0), counts.sum(axis=1)) / counts.sum()
        for counts in (link.table, table)
    ]
    has_same_margins = np.ptp(margins, axis=0).max() < MORE_CELLS
    if abs(now) < _CORRELATION_LEFT_BY_A_JOIN * was and has_same_margins:
        words += " A join may have matched the wrong rows."
    return Change(
        "features",
        was=was,
        now=now,
        pvalue=pvalue,
        words=words,
        feature=first,
        size=1,
        allowed=0,
        partner=second,
    )
