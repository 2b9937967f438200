"""How the rows of a load differ from its baseline's: in their classes, repeats and predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._check.baseline import Baseline
from pandas_imbx._check.changes import Change, share_change
from pandas_imbx._errors import counted, listing, percent, quote, warn
from pandas_imbx._numerics import Array, Tally, shares_pvalue
from pandas_imbx._profile.columns import DESCRIBED_ROWS, pvalue_of_rise
from pandas_imbx._profile.repeats import SKETCH_SIZE, RowHashes, row_hashes
from pandas_imbx._sample.reading import Reading
from pandas_imbx._storage.writing import as_stored

_ROWS_IN_A_REPEAT = 2  # A repeat is a pair of rows, so repeats vary as half as many rows would.
_MAX_REPEATS_IN_A_COLUMN = 0.4  # With more, a load that was sent twice would not stand out.


def class_changes(baseline: Baseline, load: Reading) -> Iterator[Change]:
    classes, rows_per_group = baseline.classes, baseline.rows_per_group
    assert classes is not None
    known = classes.index.tolist()
    codes = baseline.codes_of(load.classes)
    labels = known + [load.classes.labels[c] for c in np.flatnonzero(codes < 0)]
    codes[codes < 0] = np.arange(len(known), len(labels))
    before = np.bincount(range(len(known)), classes["count"], len(labels))
    after = np.bincount(codes, load.classes.counts, len(labels))
    n_before, n_after = int(before.sum()), int(after.sum())
    shares: list[list[Tally]] = [[(n, sizes.sum()) for n in sizes] for sizes in (before, after)]
    whole = "population" if load.classes.weighings else "rows"
    if load.classes.weighings:
        shares = _weighted_shares(classes, load, codes, before, after)
    for label, was, now, *both in zip(
        labels, map(int, before), map(int, after), *shares, strict=True
    ):
        if was and now:
            what = f"Class {quote(label)} had {{}} of the {whole}, and now has {{}}."
            yield share_change("class_shares", what, both[0], both[1], rows_per_group)
            continue
        words = f"Class {quote(label)} had {counted(was, 'row')}, and now has none."
        if now:
            words = f"Class {quote(label)} had no rows, and now has {now:,}."
        pvalue = shares_pvalue((was, n_before), (now, n_after), rows_per_group)
        yield Change("classes", was / n_before, now / n_after, pvalue, words)


def _weighted_shares(
    classes: pd.DataFrame, load: Reading, codes: Array, before: Array, after: Array
) -> list[list[Tally]]:
    """Each class's share in the baseline and the load, as a count that is just as uncertain."""
    known = np.arange(len(classes))
    was, now = np.zeros((2, 2, len(before)))
    was[:, known] = classes[["share", "effective_rows"]].to_numpy().T
    now[:, codes] = load.classes.shares(), load.classes.effective_sizes()
    # A small load may lack the heavy rows that would show how unequal the weights are.
    now[1, known] = np.minimum(now[1, known], after[known] * was[1, known] / before[known])
    return [_as_counts(*was), _as_counts(*now)]


def row_changes(baseline: Baseline, load: Reading) -> Iterator[Change]:
    profile = baseline.profile
    assert profile is not None
    n_before = profile.n_rows if baseline.classes is None else int(baseline.classes["count"].sum())
    n_after = int(load.classes.counts.sum())
    if baseline.has_labels_as(load):
        before = (profile.n_unlabelled, n_before + profile.n_unlabelled)
        after = (load.table.survey.n_unlabelled, n_after + load.table.survey.n_unlabelled)
        what = "{} of the rows lacked a label, and now {} do."
        yield share_change("unlabelled", what, before, after, profile.rows_per_group).if_higher()

    yield from _repeated_rows(baseline, load, n_before, n_after)


def shared_columns(baseline: Baseline, load: Reading) -> tuple[Array, list[Any]]:
    """Of the columns by which the baseline counted repeats: those usable here, and the rest."""
    hashed = [c.name for c in baseline.columns if c.kind not in ("text", "other", "identifier")]
    if baseline.tests is not None:
        hashed = baseline.tests.index[baseline.tests["pvalue"].notna()].tolist()
    columns = load.table.columns
    usable = np.union1d(columns.numeric, columns.nominal).tolist()
    positions = {as_stored(columns.names[position]): position for position in usable}
    # A key or a text of few values counted too.
    known = [*hashed, *(column.name for column in baseline.columns if column.kind != "other")]
    shared = [positions[as_stored(name)] for name in known if as_stored(name) in positions]
    return np.unique(shared).astype(np.intp), [n for n in hashed if as_stored(n) not in positions]


def _repeated_rows(
    baseline: Baseline, load: Reading, n_before: int, n_after: int
) -> Iterator[Change]:
    profile = baseline.profile
    assert profile is not None
    if load.table.vectors.counts is not None or baseline.options.get("counts") is not None:
        return  # Counted cases repeat by design.
    if baseline.model and profile.repeated_features is None:
        return
    shared, lacking = shared_columns(baseline, load)
    repeats = row_hashes(load.table, shared)
    target = load.options()["target"]
    had_it_as_a_column = target is not None and as_stored(target) in map(as_stored, lacking)
    lacking = [name for name in lacking if target is None or as_stored(name) != as_stored(target)]

    was, hashes, where = profile.repeated_share, repeats.of_features, "every feature"
    if baseline.has_labels_as(load) or had_it_as_a_column:
        hashes, where = repeats.with_labels, "the label and every feature"
    elif profile.repeated_features is not None:
        was = profile.repeated_features
    elif baseline.classes is not None:  # Two equal rows share a label at least this often.
        was = min(was * len(baseline.classes), 1)
    words = f"{percent(was)} of the rows repeated another in {where}"
    if lacking:
        # Rows repeat no more often than the cells of any one column do.
        names = set(map(as_stored, load.table.columns.names[shared]))
        distinct = [c.distinct or 0 for c in baseline.columns if as_stored(c.name) in names]
        was, n_before = 1 - max(distinct, default=0), min(n_before, DESCRIBED_ROWS)
        words = f"At most {percent(was)} of the rows repeated another in the columns that are left"
        if was > _MAX_REPEATS_IN_A_COLUMN:
            warn(f"Repeated rows are not compared, because this load has no {listing(lacking)}.")
            return
    if len(shared):
        now, comparable, pvalue = more_repeats(was, n_before, hashes, n_after, baseline)
        rise = comparable / was - 1 if was else np.inf
        yield Change(
            "repeated_rows", was, now, pvalue, f"{words}, and now {percent(now)} do.", size=rise
        )


def more_repeats(
    was: float, n_before: int, hashes: RowHashes, n_after: int, baseline: Baseline
) -> tuple[float, float, float]:
    """The share that repeats now, the same at the baseline's size, and the p-value of a rise.

    Rows repeat by chance the more, the more there are.
    """
    now, comparable = (hashes.repeated_share(n_after, n) for n in (None, n_before))
    design_effect = _ROWS_IN_A_REPEAT * baseline.rows_per_group
    sizes = [min(n, SKETCH_SIZE) / design_effect for n in (n_before, min(n_before, n_after))]
    return now, comparable, pvalue_of_rise(was, sizes[0], comparable, sizes[1])


def _as_counts(shares: Array, effective_sizes: Array) -> list[Tally]:
    own = shares**2 / np.maximum(effective_sizes, 1)
    variances = own * (1 - shares) ** 2 + (own.sum() - own) * shares**2
    n_rows = np.maximum(shares * (1 - shares) / np.maximum(variances, 1e-300), 1)
    return list(zip(shares * n_rows, n_rows, strict=True))
