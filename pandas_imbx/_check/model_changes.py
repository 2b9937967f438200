"""How a model's answers on a load differ from what it promised.

A model's *promise* is its confusion matrix on held-out rows of its study. A ``Batch`` holds its
answers on the load's drawn rows. Their *outcomes* are confusion matrices: the one that is counted
from the labels, or without labels the one or two that the probabilities lead us to expect.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pandas_imbx._check.allowances import Allowances
from pandas_imbx._check.changes import Change, Failure, share_change
from pandas_imbx._check.expectations import ExpectedModel
from pandas_imbx._check.load import Load
from pandas_imbx._errors import listing, quote, warn
from pandas_imbx._model.performance import Batch, Confusion, figures_of, kappa_of
from pandas_imbx._numerics import Array
from pandas_imbx._storage.old_baselines import NO_PROMISE_TO_CHECK

MAX_KAPPA_DROP = 0.1  # the default of max_kappa_drop: half a step of Altman's scale
# A model's shares were counted on the splits' fits, whose difference from its own is taken to
# double their variance. benchmarks/gate.py measures the false alarms that follow.
_REFIT_NOISE = 2
_MAX_SHORTFALL = 0.1  # of the figure that a model was asked for; the same as for kappa
_RARE_PREDICTION = 0.01  # of the rows. A rarer prediction need have no labelled row. A judgement.
_SOME_LABELS = (
    "The model's kappa is not checked, because the rows of one of its predictions all lack a "
    "label. Label a random few of those too."
)


def scored_batch(model: ExpectedModel, load: Load) -> Batch:
    """The model's answers on the load's drawn rows. Raises ImbxError if it refuses them.

    The model reads the rows for itself, so a load that passes is one that it will take.
    """
    cases = load.cases(is_weighted=False)
    return model.score(load.raw_rows(), cases.weights, cases.n_rows())


def prediction_changes(model: ExpectedModel, batch: Batch, allowed: Allowances) -> Iterator[Change]:
    """Yields the change in how often the model predicts the positive class, or else each class."""
    codes = model.decide(batch.probabilities)
    n_before, n_after = model.n_scored / _REFIT_NOISE, batch.n_rows
    for label, code in zip(model.labels, model.codes, strict=True):
        if model.positive is None or model.positive == code:
            before = (model.predicted_shares[code] * n_before, n_before)
            after = (np.average(codes == code, weights=batch.weights) * n_after, n_after)
            what = f"The model gave class {quote(label)} to {{}} of its rows, and now to {{}}."
            change = share_change("predictions", what, before, after, design_effect=1)
            yield allowed.of_class(change, code)


def kappa_failures(
    model: ExpectedModel, load: Load, of_every_row: Batch, drop: float | None, false_alarms: float
) -> list[Failure]:
    """The failures of a model: classes that it never learned, and scores that have clearly fallen.

    Parameters
    ----------
    model : ExpectedModel
    load : Load
    of_every_row : Batch
        The model's answers on ``load.on_every_row()``.
    drop : float or None
        How far kappa may fall under the promise; by default, ``MAX_KAPPA_DROP``.
    false_alarms : float
        The one-sided error rate of each score's test.
    """
    batch = of_every_row if load.on_every_row() is load else scored_batch(model, load)
    promise, vectors = model.promise, load.table.vectors
    failures = []
    y = None
    if vectors.has_target:
        codes = model.codes_of(load.classes.labels)
        y = codes[load.drawn.y]
        if unknown := [load.classes.labels[c] for c in np.flatnonzero(codes < 0)]:
            words = f"The model never learned {listing(unknown)}. It has {listing(model.labels)}."
            share = float(load.classes.shares()[codes < 0].sum())
            failures.append(Failure("classes", limit=0, value=share, reason=words))
    if promise is None:
        warn(NO_PROMISE_TO_CHECK)
    if promise is None or (y is not None and (y < 0).all()):
        return failures

    cases = load.cases(is_weighted=True)
    if vectors.weights is None and vectors.counts is None:
        cases = replace(cases, weights=cases.weights * model.weights_in(load.raw_rows()))
    if batch is not of_every_row:
        factors = _to_every_row(batch, of_every_row)
        if factors is None:
            warn(_SOME_LABELS)
            return failures
        cases = replace(cases, weights=cases.weights * factors)
    batch = replace(batch, weights=cases.weights, n_rows=cases.n_rows())
    if y is None:
        outcomes = batch.expected(promise)
    else:
        counted = batch.counted(y)
        # The promise has a sampling error too. At this size, one interval has both variances.
        n_rows = 1 / (1 / counted.n_rows + 1 / promise.n_scored)
        outcomes = [counted._replace(n_rows=n_rows)]

    level = 1 - 2 * false_alarms  # Only the interval's upper end is used.
    was, now = kappa_of([promise.scored()], level), kappa_of(outcomes, level)
    seasonal = load.allowances().scores
    allowed_drop = MAX_KAPPA_DROP if drop is None else drop
    if now.high < was.estimate - seasonal.get("kappa", 0) - allowed_drop:
        how = "is expected to reach" if y is None else "reaches"
        words = f"The model promised a kappa of {was.estimate:.2f}, and {how} {now.estimate:z.2f}."
        failures.append(Failure("kappa", was.estimate, now.estimate, words))
    if y is not None:
        failures += _missed_aim(model, promise.scored(), outcomes, level=level, seasonal=seasonal)
    return failures


def _to_every_row(labelled: Batch, of_every_row: Batch) -> Array | None:
    """(labelled rows,) factors on the weights, that give each prediction its share of all the rows.

    This is post-stratification by the prediction, since flagged rows often get their labels first.
    The result is None if a prediction that is not rare has no labelled row.
    """
    n_classes = labelled.probabilities.shape[1]
    seen, wanted = (
        np.bincount(batch.predicted, batch.weights, n_classes) / batch.weights.sum()
        for batch in (labelled, of_every_row)
    )
    if ((seen == 0) & (wanted > _RARE_PREDICTION)).any():
        return None
    return np.asarray(wanted[labelled.predicted] / seen[labelled.predicted])


def _missed_aim(
    model: ExpectedModel,
    promised: Confusion,
    outcomes: list[Confusion],
    level: float,
    seasonal: dict[str, float],
) -> list[Failure]:
    """A failure if the recall or precision that the model was asked for is clearly short.

    The bar is the lower of what was asked and what was ``promised``, less what a season of the
    baseline lost (``seasonal``, by score) and ``_MAX_SHORTFALL``. The whole interval of the load's
    figure, at the confidence ``level``, must lie under it.
    """
    if model.aim is None or model.aim[0] not in ("recall", "precision"):
        return []  # The share that it flags is watched among the predictions.
    name, asked = model.aim
    was = min(asked, figures_of([promised], model.positive, level)[name].estimate)
    now = figures_of(outcomes, model.positive, level)[name]
    if not now.high < was - seasonal.get(name, 0) - _MAX_SHORTFALL:
        return []
    words = f"The model was asked for a {name} of {asked:.2f}, and reaches {now.estimate:.2f}."
    return [Failure(name, asked, now.estimate, words)]
