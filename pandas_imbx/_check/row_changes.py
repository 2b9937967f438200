"""How the rows of a load differ from its baseline's: in their classes, repeats and predictions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._check.changes import Change, Failure, share_change
from pandas_imbx._check.expectations import Baseline
from pandas_imbx._errors import counted, listing, percent, quote, warn
from pandas_imbx._intake.classes import Classes
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.table import Jobs
from pandas_imbx._learners.estimators import RawRows
from pandas_imbx._model.performance import Batch, kappa_of
from pandas_imbx._numerics import Array, Tally, shares_pvalue
from pandas_imbx._profile.bins import mean_group_size
from pandas_imbx._profile.description import DESCRIBED_ROWS, Cases, pvalue_of_rise
from pandas_imbx._profile.profile import watched_rows
from pandas_imbx._profile.repeats import SKETCH_SIZE, RowHashes, row_hashes
from pandas_imbx._sample.reading import Reading
from pandas_imbx._sample.sample import Plan, plan_draw, planned_rows
from pandas_imbx._storage.writing import as_stored

_ROWS_IN_A_REPEAT = 2  # A repeat is a pair of rows, so repeats vary as half as many rows would.
_MAX_REPEATS_IN_A_COLUMN = 0.4  # With more, a load that was sent twice would not stand out.

MAX_KAPPA_DROP = 0.1  # by default. It is half a step of Altman's scale.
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


def raw_jobs(load: Reading) -> Jobs:
    """The rows that are drawn, as the frame holds them."""
    plan = plan_draw(load.table, load.estimation)
    return {
        "raw": partial(_draw_raw, classes=load.classes, plan=plan, columns=load.table.selection)
    }


def _draw_raw(part: Part, classes: Classes, plan: Plan, columns: Array) -> RawRows:
    rows = part.row_numbers(planned_rows(part, classes, plan))
    return RawRows(part.as_it_is(rows, columns).reset_index(drop=True))


def _cases(baseline: Baseline, load: Reading, is_weighted: bool) -> Cases:
    drawn = watched_rows(load)
    in_load = mean_group_size(drawn, int(load.classes.counts.sum()))
    return Cases.of(drawn, load.table, max(baseline.rows_per_group, in_load), is_weighted)


def scored_batch(baseline: Baseline, load: Reading) -> Batch:
    """The model reads the rows for itself, so a load that passes is one that it will take."""
    rows = load.cache["raw"].frame
    cases = _cases(baseline, load, is_weighted=False)
    batch: Batch = baseline.model._batch(rows, cases.weights, cases.n_rows(), warns=False)
    return batch


def prediction_changes(baseline: Baseline, batch: Batch) -> Iterator[Change]:
    fitted = baseline.model._fitted
    watch = fitted.watch
    codes = baseline.model._decide(batch.probabilities, watch.threshold)
    n_before, n_after = watch.n_scored / _REFIT_NOISE, batch.n_rows
    for label, code in zip(fitted.classes.tolist(), fitted.codes, strict=True):
        if fitted.positive in (None, code):
            before = (watch.predicted[code] * n_before, n_before)
            after = (np.average(codes == code, weights=batch.weights) * n_after, n_after)
            what = f"The model gave class {quote(label)} to {{}} of its rows, and now to {{}}."
            yield share_change("predictions", what, before, after, 1)


def kappa_failures(
    baseline: Baseline, load: Reading, batch: Batch, drop: float | None, false_alarms: float
) -> list[Failure]:
    model = baseline.model
    promise = model._fitted.watch.promise
    failures = []
    y = None
    if load.table.vectors.has_target:
        codes = model._codes_of_classes(load.classes.labels)
        y = codes[watched_rows(load).y]
        if unknown := [load.classes.labels[c] for c in np.flatnonzero(codes < 0)]:
            words = f"The model never learned {listing(unknown)}. It has {listing(model.classes_)}."
            failures.append(
                Failure("classes", 0, float(load.classes.shares()[codes < 0].sum()), words)
            )
    if promise is None:
        warn(
            "The model could not be scored: an earlier pandas-imbx fitted it, and stored no "
            "promise of its kappa. Fit it again."
        )
    if promise is None or (y is not None and (y < 0).all()):
        return failures

    cases = _cases(baseline, load, is_weighted=True)
    if load.table.vectors.weights is None and load.table.vectors.counts is None:
        cases = replace(
            cases, weights=cases.weights * model._weights_in(load.cache["raw"].frame)[0]
        )
    batch = replace(batch, weights=cases.weights, n_rows=cases.n_rows())
    if y is None:
        outcomes = batch.expected(promise)
    else:  # The promise has an error too.
        counted = batch.counted(y)
        outcomes = [counted._replace(n_rows=1 / (1 / counted.n_rows + 1 / promise.n_scored))]
    was, now = (kappa_of(own, 1 - 2 * false_alarms) for own in ([promise.scored()], outcomes))
    if now.high < was.estimate - (MAX_KAPPA_DROP if drop is None else drop):
        how = "is expected to reach" if y is None else "reaches"
        words = f"The model promised a kappa of {was.estimate:.2f}, and {how} {now.estimate:z.2f}."
        failures.append(Failure("kappa", was.estimate, now.estimate, words))
    return failures
