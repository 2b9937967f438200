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

_ROWS_IN_A_REPEAT = 2  # A repeat is a pair of rows, so repeats vary as half as many rows would.

# Shares of the rows. These are judgements.
_MORE_EMPTY_ROWS = 0.1  # the rise that fails. A few empty lines in a file lose no data.
_REPEATS_BY_CHANCE = 0.001  # With no more repeats, a baseline's rows never agreed by chance.
_MAX_REPEATS_IN_A_COLUMN = 0.4  # With more, a load that was sent twice would not stand out.


def class_changes(load: Load) -> Iterator[Change]:
    """Yields a change for each class of the baseline or the load.

    It is in the class's share if both have the class, and otherwise in whether it occurs at all.
    """
    classes, rows_per_group = load.expected.classes, load.expected.rows_per_group
    assert classes is not None
    known = classes.index.tolist()
    codes = load.class_codes()
    labels = known + [load.classes.labels[c] for c in np.flatnonzero(codes < 0)]
    codes[codes < 0] = np.arange(len(known), len(labels))  # New classes follow the known ones.
    before = np.bincount(range(len(known)), classes["count"], len(labels))
    after = np.bincount(codes, load.classes.counts, len(labels))
    n_before, n_after = int(before.sum()), int(after.sum())
    shares: list[list[Tally]] = [[(n, sizes.sum()) for n in sizes] for sizes in (before, after)]
    whole = "population" if load.classes.weighings else "rows"
    if load.classes.weighings:
        shares = _weighted_shares(classes, load, codes, before=before, after=after)
    allowed = load.allowances()
    for code, label in enumerate(labels):
        was, now = int(before[code]), int(after[code])
        if was and now:
            what = f"Class {quote(label)} had {{}} of the {whole}, and now has {{}}."
            change = share_change(
                "class_shares",
                what,
                before=shares[0][code],
                after=shares[1][code],
                design_effect=rows_per_group,
            )
            yield allowed.of_class(change, code)
            continue
        words = f"Class {quote(label)} had {counted(was, 'row')}, and now has none."
        if now:
            words = f"Class {quote(label)} had no rows, and now has {now:,}."
        pvalue = shares_pvalue((was, n_before), (now, n_after), rows_per_group)
        change = Change(
            "classes", was=was / n_before, now=now / n_after, pvalue=pvalue, words=words
        )
        yield allowed.of_class(change, code)


def _weighted_shares(
    classes: pd.DataFrame, load: Load, codes: Array, before: Array, after: Array
) -> list[list[Tally]]:
    """Each class's weighted share as a tally: a list for the baseline, and one for the load.

    ``classes`` is the baseline's table. ``before`` and ``after`` count each side's rows in (all
    classes,), where the baseline's come first. ``codes`` places the load's classes among those.
    """
    known = np.arange(len(classes))
    shares_before, sizes_before, shares_now, sizes_now = np.zeros((4, len(before)))
    shares_before[known], sizes_before[known] = classes[["share", "effective_rows"]].to_numpy().T
    shares_now[codes], sizes_now[codes] = load.classes.shares(), load.classes.effective_sizes()
    # A small load may lack the heavy rows that would show how unequal the weights are. So its
    # rows are taken to be no more efficient than the baseline's.
    at_most = after[known] * sizes_before[known] / before[known]
    sizes_now[known] = np.minimum(sizes_now[known], at_most)
    return [_as_counts(shares_before, sizes_before), _as_counts(shares_now, sizes_now)]


def row_changes(load: Load) -> Iterator[Change]:
    """Yields the changes in the shares of rows that are empty, lack a label, or repeat another."""
    expected, every_row = load.expected, load.on_every_row()
    if n_empty := every_row.table.survey.n_empty:
        before = (expected.n_empty, expected.n_rows + expected.n_empty)
        after = (n_empty, sum(every_row.table.survey.lengths))
        what = "Every column was blank on {} of the rows, and now is on {}."
        change = share_change("features", what, before, after, design_effect=1)
        yield replace(change, size=change.now - change.was, allowed=_MORE_EMPTY_ROWS)
    if expected.n_unlabelled is not None and load.has_labels_to_compare:
        n_unlabelled = load.table.survey.n_unlabelled
        before = (expected.n_unlabelled, expected.n_rows + expected.n_unlabelled)
        after = (n_unlabelled, load.n_rows + n_unlabelled)
        what = "{} of the rows lacked a label, and now {} do."
        change = share_change(
            "unlabelled", what, before, after, design_effect=expected.rows_per_group
        )
        yield change.if_higher()
    if expected.repeats and load.table.vectors.counts is None:  # Counted cases repeat by design.
        # A few rows without a label leave the repeats with the label worth comparing.
        is_mostly_labelled = load.n_rows >= (1 - MORE_CELLS) * every_row.n_rows
        yield from _repeated_rows(expected.repeats, load if is_mostly_labelled else every_row)


def _repeated_rows(repeats: ExpectedRepeats, load: Load) -> Iterator[Change]:
    """Yields the change in the share of the rows that repeat another, if that can be compared.

    The label counts if both sides have it. If the load lacks a column by which the baseline counted
    repeats, an upper bound takes the place of the baseline's share.
    """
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
    elif expected.classes is not None:
        # An older baseline counted repeats only with the label. Two rows with equal features share
        # a label with a probability of at least 1 / classes, which bounds the repeats without it.
        was = min(was * len(expected.classes), 1)
    words = f"{percent(was)} of the rows repeated another in {where}"
    if lacking:
        # Rows repeat no more often than the cells of any one column do.
        described = [column.description for column in expected.columns]
        distinct = [column.distinct or 0 for column in described if as_stored(column.name) in names]
        was, n_before = 1 - max(distinct, default=0), min(n_before, DESCRIBED_ROWS)
        words = f"At most {percent(was)} of the rows repeated another in the columns that are left"
        if was > _MAX_REPEATS_IN_A_COLUMN:
            warn(f"Repeated rows are not compared, as {listing(lacking)} is absent or excluded.")
            return
    if names:
        # Where rows never agreed by chance, any repeat is news.
        narrowing = _narrowing(load) if was > _REPEATS_BY_CHANCE else 1
        now, comparable, pvalue = more_repeats(was, n_before, hashes, load, narrowing=narrowing)
        rise = comparable / was - 1 if was else np.inf
        words = f"{words}, and now {percent(now)} do."
        yield Change("repeated_rows", was=was, now=now, pvalue=pvalue, words=words, size=rise)


def _narrowing(load: Load) -> float:
    """The load's variety of years and of fields of the date, as a fraction of the baseline's.

    A load from one year has no year to tell its rows apart, so more of them agree by chance. Its
    repeats are then compared among as many rows as one of the baseline's years had. A column's
    variety is taken to be 1 over the share of its commonest value.
    """
    narrowing = 1.0
    cases = load.cases(is_weighted=False)
    for column in load.expected.columns:
        before = column.description
        position = load.positions.get(as_stored(before.name))
        is_calendar = as_stored(before.name) in load.allowances().calendar
        if position is not None and (is_calendar or holds_periods(before)):
            values = load.values(position)
            if not blanks_of(values).all():
                narrowing *= min(before.commonest / cases.commonest(values)[0], 1)
    return narrowing


def more_repeats(
    was: float, n_before: int, hashes: RowHashes, load: Load, narrowing: float
) -> tuple[float, float, float]:
    """Tests whether more of a load's rows or cells repeat another than the baseline's did.

    The more rows there are, the more repeat by chance, so the load is rarefied to the baseline's
    size before Fisher's exact test.

    Parameters
    ----------
    was : float
        The share that repeated in the baseline.
    n_before : int
        The baseline's rows.
    hashes : RowHashes
        The load's sketch.
    load : Load
    narrowing : float
        The load's room to differ in, as a fraction of the baseline's. The load is rarefied to this
        fraction of ``n_before``.

    Returns
    -------
    now : float
        The share that repeats in the whole load.
    comparable : float
        That share in the rarefied load.
    pvalue : float
        Of the rise from ``was`` to ``comparable``.
    """
    n_after = load.n_rows
    now = hashes.repeated_share(n_after)
    comparable = hashes.repeated_share(n_after, among=math.ceil(narrowing * n_before))
    design_effect = _ROWS_IN_A_REPEAT * load.expected.rows_per_group
    size_before = min(n_before, SKETCH_SIZE) / design_effect
    size_now = min(n_before, n_after, SKETCH_SIZE) / design_effect
    return now, comparable, pvalue_of_rise(was, size_before, comparable, size_now)


def _as_counts(shares: Array, effective_sizes: Array) -> list[Tally]:
    """Each class's weighted share as a tally of unweighted rows that is just as uncertain.

    Both arguments are (classes,). A share's variance comes from the delta method for a ratio, and
    the tally has the number of rows at which a binomial share has that variance.
    """
    # The sum of each class's squared weights, if all the weights sum to 1.
    squares = shares**2 / np.maximum(effective_sizes, 1)
    variances = squares * (1 - shares) ** 2 + (squares.sum() - squares) * shares**2
    n_rows = np.maximum(shares * (1 - shares) / np.maximum(variances, 1e-300), 1)
    return list(zip(shares * n_rows, n_rows, strict=True))
