"""How the rows of a load differ from its baseline's: in their classes, labels and repeats."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pandas_imbx._check.changes import Change, share_change
from pandas_imbx._check.expectations import (
    ExpectedRepeats,
)
from pandas_imbx._check.load import Load
from pandas_imbx._check.value_changes import MORE_CELLS, holds_periods
from pandas_imbx._errors import counted, listing, percent, quote, warn
from pandas_imbx._numerics import Array, Tally, shares_pvalue
from pandas_imbx._profile.description import DESCRIBED_ROWS, blanks_of, pvalue_of_rise
from pandas_imbx._profile.repeats import SKETCH_SIZE, RowHashes
from pandas_imbx._storage.writing import as_stored

_MORE_EMPTY_ROWS = 0.1  # of the rows. A few empty lines between others lose no data.
_REPEATS_BY_CHANCE = 0.001  # of the rows
_ROWS_IN_A_REPEAT = 2  # A repeat is a pair of rows, so repeats vary as half as many rows would.
_MAX_REPEATS_IN_A_COLUMN = 0.4  # With more, a load that was sent twice would not stand out.


def class_changes(load: Load) -> Iterator[Change]:
    """For each class of either side: in its share, or in whether it occurs at all."""
    classes, rows_per_group = load.expected.classes, load.expected.rows_per_group
    assert classes is not None
    known = classes.index.tolist()
    codes = load.class_codes()
    labels = known + [load.classes.labels[c] for c in np.flatnonzero(codes < 0)]
    codes[codes < 0] = np.arange(len(known), len(labels))
    before = np.bincount(range(len(known)), classes["count"], len(labels))
    after = np.bincount(codes, load.classes.counts, len(labels))
    n_before, n_after = int(before.sum()), int(after.sum())
    shares: list[list[Tally]] = [[(n, sizes.sum()) for n in sizes] for sizes in (before, after)]
    whole = "population" if load.classes.weighings else "rows"
    if load.classes.weighings:
        shares = _weighted_shares(classes, load, codes, before, after)
    allowed = load.allowances()
    for code, label in enumerate(labels):
        was, now = int(before[code]), int(after[code])
        if was and now:
            what = f"Class {quote(label)} had {{}} of the {whole}, and now has {{}}."
            tallies = shares[0][code], shares[1][code]
            yield allowed.of_class(
                share_change("class_shares", what, *tallies, rows_per_group), code
            )
            continue
        words = f"Class {quote(label)} had {counted(was, 'row')}, and now has none."
        if now:
            words = f"Class {quote(label)} had no rows, and now has {now:,}."
        pvalue = shares_pvalue((was, n_before), (now, n_after), rows_per_group)
        yield allowed.of_class(
            Change("classes", was / n_before, now / n_after, pvalue, words), code
        )


def _weighted_shares(
    classes: pd.DataFrame, load: Load, codes: Array, before: Array, after: Array
) -> list[list[Tally]]:
    """Each class's share in the baseline and the load, as a count that is just as uncertain."""
    known = np.arange(len(classes))
    was, now = np.zeros((2, 2, len(before)))
    was[:, known] = classes[["share", "effective_rows"]].to_numpy().T
    now[:, codes] = load.classes.shares(), load.classes.effective_sizes()
    # A small load may lack the heavy rows that would show how unequal the weights are.
    now[1, known] = np.minimum(now[1, known], after[known] * was[1, known] / before[known])
    return [_as_counts(*was), _as_counts(*now)]


def row_changes(load: Load) -> Iterator[Change]:
    """In the shares of the rows that are empty, that lack a label, and that repeat another."""
    expected, every_row = load.expected, load.on_every_row()
    if n_empty := every_row.table.survey.n_empty:
        before = (expected.n_empty, expected.n_rows + expected.n_empty)
        after = (n_empty, sum(every_row.table.survey.lengths))
        what = "Every column was blank on {} of the rows, and now is on {}."
        change = share_change("features", what, before, after, 1)
        yield replace(change, size=change.now - change.was, allowed=_MORE_EMPTY_ROWS)
    if expected.n_unlabelled is not None and load.has_labels_to_compare:
        n_unlabelled = load.table.survey.n_unlabelled
        before = (expected.n_unlabelled, expected.n_rows + expected.n_unlabelled)
        after = (n_unlabelled, load.n_rows + n_unlabelled)
        what = "{} of the rows lacked a label, and now {} do."
        yield share_change("unlabelled", what, before, after, expected.rows_per_group).if_higher()
    if expected.repeats and load.table.vectors.counts is None:  # Counted cases repeat by design.
        # A few rows without a label leave the repeats with the label worth comparing.
        is_mostly_labelled = load.n_rows >= (1 - MORE_CELLS) * every_row.n_rows
        yield from _repeated_rows(expected.repeats, load if is_mostly_labelled else every_row)


def _repeated_rows(repeats: ExpectedRepeats, load: Load) -> Iterator[Change]:
    expected, n_before = load.expected, load.expected.n_rows
    names = set(map(as_stored, load.table.columns.names[load.hashed]))
    absent = [name for name in repeats.needed if as_stored(name) not in names]
    target = as_stored(load.target)
    lacking = [name for name in absent if load.target is None or as_stored(name) != target]
    was_target_a_column = len(lacking) < len(absent)

    was, hashes, where = repeats.with_labels, load.repeated_rows.of_features, "every feature"
    if load.has_labels_to_compare or was_target_a_column:
        hashes, where = load.repeated_rows.with_labels, "the label and every feature"
    elif repeats.of_features is not None:
        was = repeats.of_features
    elif expected.classes is not None:  # Two equal rows share a label at least this often.
        was = min(was * len(expected.classes), 1)
    words = f"{percent(was)} of the rows repeated another in {where}"
    if lacking:
        # Rows repeat no more often than the cells of any one column do.
        described = [column.description for column in expected.columns]
        distinct = [own.distinct or 0 for own in described if as_stored(own.name) in names]
        was, n_before = 1 - max(distinct, default=0), min(n_before, DESCRIBED_ROWS)
        words = f"At most {percent(was)} of the rows repeated another in the columns that are left"
        if was > _MAX_REPEATS_IN_A_COLUMN:
            warn(f"Repeated rows are not compared, as {listing(lacking)} is absent or excluded.")
            return
    if names:
        # Where rows never agreed by chance, any repeat is news.
        narrowing = _narrowing(load) if was > _REPEATS_BY_CHANCE else 1
        now, comparable, pvalue = more_repeats(was, n_before, hashes, load, narrowing)
        rise = comparable / was - 1 if was else np.inf
        words = f"{words}, and now {percent(now)} do."
        yield Change("repeated_rows", was, now, pvalue, words, size=rise)


def _narrowing(load: Load) -> float:
    """How much fewer years, or parts of a date, tell the load's rows apart than the baseline's.

    Rows are then compared among as many as one of the baseline's years had.
    """
    narrowing = 1.0
    cases = load.cases(is_weighted=False)
    for own in (column.description for column in load.expected.columns):
        position = load.positions.get(as_stored(own.name))
        is_calendar = as_stored(own.name) in load.allowances().calendar
        if position is not None and (is_calendar or holds_periods(own)):
            values = load.values(position)
            if not blanks_of(values).all():
                narrowing *= min(own.commonest / cases.commonest(values)[0], 1)
    return narrowing


def more_repeats(
    was: float, n_before: int, hashes: RowHashes, load: Load, narrowing: float
) -> tuple[float, float, float]:
    """The share that repeats now, the same at the baseline's size, and the p-value of a rise.

    Rows repeat by chance the more, the more there are. If the load has only ``narrowing`` times
    the baseline's room to differ in, the baseline's size counts as that much smaller.
    """
    n_after = load.n_rows
    now, comparable = (
        hashes.repeated_share(n_after, n) for n in (None, math.ceil(narrowing * n_before))
    )
    design_effect = _ROWS_IN_A_REPEAT * load.expected.rows_per_group
    sizes = [min(n, SKETCH_SIZE) / design_effect for n in (n_before, min(n_before, n_after))]
    return now, comparable, pvalue_of_rise(was, sizes[0], comparable, sizes[1])


def _as_counts(shares: Array, effective_sizes: Array) -> list[Tally]:
    own = shares**2 / np.maximum(effective_sizes, 1)
    variances = own * (1 - shares) ** 2 + (own.sum() - own) * shares**2
    n_rows = np.maximum(shares * (1 - shares) / np.maximum(variances, 1e-300), 1)
    return list(zip(shares * n_rows, n_rows, strict=True))
