"""What a stored model makes of a load: the classes that it gives, and the kappa that it reaches."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pandas_imbx._check.baseline import Baseline
from pandas_imbx._check.changes import Change, Failure, share_change
from pandas_imbx._errors import listing, quote, warn
from pandas_imbx._intake.classes import Classes
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.table import Jobs
from pandas_imbx._learners.estimators import RawRows
from pandas_imbx._model.performance import Batch, kappa_of
from pandas_imbx._numerics import Array
from pandas_imbx._profile.bins import mean_group_size
from pandas_imbx._profile.columns import Cases
from pandas_imbx._profile.profile import watched_rows
from pandas_imbx._sample.reading import Reading
from pandas_imbx._sample.sample import Plan, plan_draw, planned_rows

MAX_KAPPA_DROP = 0.1  # by default. It is half a step of Altman's scale.
# A model's shares were counted on the splits' fits, whose difference from its own is taken to
# double their variance. benchmarks/gate.py measures the false alarms that follow.
_REFIT_NOISE = 2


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
