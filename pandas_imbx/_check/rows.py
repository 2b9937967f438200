"""How the rows of a load differ from its baseline's: in their classes, repeats and predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._check.baseline import Baseline
from pandas_imbx._check.changes import Change, share_change
from pandas_imbx._errors import counted, listing, percent, quote, warn
from pandas_imbx._numerics import Array, Tally, shares_pvalue
from pandas_imbx._profile.columns import Cases, pvalue_of_rise
from pandas_imbx._profile.profile import watched_rows
from pandas_imbx._profile.repeats import SKETCH_SIZE, RowHashes, row_hashes
from pandas_imbx._sample.reading import Reading
from pandas_imbx._storage.writing import as_stored

_REPEATS_AT_ONCE = 2  # A repeat is a pair of rows, so repeats vary as half as many rows would.
# A model's shares were counted on the splits' fits, whose difference from its own is taken to
# double their variance. benchmarks/gate.py measures the false alarms that follow.
_REFIT_NOISE = 2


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

    if load.table.vectors.counts is not None or baseline.options.get("counts") is not None:
        return  # Counted cases repeat by design.
    if (baseline.classes is not None) != load.table.vectors.has_target:
        return  # More rows look alike without their labels.
    if lacking := _lacking(baseline, load):
        warn(f"Repeated rows are not compared, because this load has no {listing(lacking)}.")
        return
    was = profile.repeated_share
    now, comparable, pvalue = more_repeats(was, n_before, row_hashes(load.table), n_after, baseline)
    where = "the label and every feature" if baseline.classes is not None else "every feature"
    words = f"{percent(was)} of the rows repeated another in {where}, and now {percent(now)} do."
    rise = comparable / was - 1 if was else np.inf
    yield Change("repeated_rows", was, now, pvalue, words, size=rise)


def more_repeats(
    was: float, n_before: int, hashes: RowHashes, n_after: int, baseline: Baseline
) -> tuple[float, float, float]:
    """The share that repeats now, the same at the baseline's size, and the p-value of a rise.

    Rows repeat by chance the more, the more there are.
    """
    now, comparable = (hashes.repeated_share(n_after, n) for n in (None, n_before))
    together = _REPEATS_AT_ONCE * baseline.rows_per_group
    sizes = [min(n, SKETCH_SIZE) / together for n in (n_before, min(n_before, n_after))]
    return now, comparable, pvalue_of_rise(was, sizes[0], comparable, sizes[1])


def _lacking(baseline: Baseline, load: Reading) -> list[Any]:
    """The baseline's features that the load lacks. Without them, more rows look alike."""
    names = set(map(as_stored, load.table.columns.names))
    tests = baseline.tests
    hashed = [c.name for c in baseline.columns if c.kind not in ("text", "other", "identifier")]
    if tests is not None:
        hashed = tests.index[tests["pvalue"].notna()].tolist()
    return [name for name in hashed if as_stored(name) not in names]


def prediction_changes(baseline: Baseline, load: Reading, rows: pd.DataFrame) -> Iterator[Change]:
    """``rows`` are the drawn ones, as the frame holds them."""
    model = baseline.model
    fitted = model._fitted
    watch = fitted.watch
    probabilities = np.vstack([chunk for _, chunk in model._chunks(rows, warns=False)])
    codes = model._decide(probabilities, watch.threshold)
    cases = Cases.of(watched_rows(load), load.table, baseline.rows_per_group, is_weighted=False)

    n_before, n_after = watch.n_scored / _REFIT_NOISE, cases.n_rows()
    for label, code in zip(fitted.classes.tolist(), fitted.codes, strict=True):
        if fitted.positive in (None, code):
            before = (watch.predicted[code] * n_before, n_before)
            after = (cases.share(codes == code) * n_after, n_after)
            what = f"The model gave class {quote(label)} to {{}} of its rows, and now to {{}}."
            yield share_change("predictions", what, before, after, 1)


def _as_counts(shares: Array, effective_sizes: Array) -> list[Tally]:
    own = shares**2 / np.maximum(effective_sizes, 1)
    variances = own * (1 - shares) ** 2 + (own.sum() - own) * shares**2
    n_rows = np.maximum(shares * (1 - shares) / np.maximum(variances, 1e-300), 1)
    return list(zip(shares * n_rows, n_rows, strict=True))
