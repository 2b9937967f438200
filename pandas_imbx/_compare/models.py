"""Scores the user's models on the study's own splits, so that their differences are paired.

A *deal* is one assignment of rows to folds, and a small table has several. The *drawn rows* are the
sampled rows with their copies, and the *sample's rows* are the distinct ones. A model's *tuned*
kappa is what it gets when its scores are calibrated on the other folds and then given the rule
that is best for kappa. For two classes, that amounts to moving its threshold.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._attainable.attainable import score_predictions
from pandas_imbx._cache import cached
from pandas_imbx._errors import ImbxError, counted, warn
from pandas_imbx._intake.dtypes import label_index
from pandas_imbx._learners.blend import blend_sample
from pandas_imbx._learners.estimators import (
    OwnEstimator,
    as_logits,
    drawn_sides,
    unweighted,
)
from pandas_imbx._numerics import Array
from pandas_imbx._options import cloned
from pandas_imbx._parallel import estimating, serial_runner
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.splits import positions_in
from pandas_imbx._scores.scores import average_precision, log_loss, measure, roc_auc
from pandas_imbx._scores.uncertainty import (
    Estimate,
    Measured,
    kappa_step,
    measure_kappa,
    paired_difference,
)

#: The figures of one model, as the tables of ``compare_models`` and ``remedies`` name them.
MODEL_COLUMNS = ["kappa", "tuned_kappa", "roc_auc", "average_precision", "log_loss"]
_OURS = "attainable"  # the name of our row in the table of ``compare_models``
_MIN_KEPT = 10  # training rows of a class that thinning leaves, if there are so many; a judgement


class Training(NamedTuple):
    """The training rows of one split, as an estimator is fitted on them."""

    x: pd.DataFrame  # (rows, columns)
    y: Array  # (rows,) class codes
    sample_weight: Array | None  # (rows,)
    groups: Array  # (rows,): each row's cluster, which is its group, or itself with its copies


@dataclass(frozen=True)
class ModelScores:
    """How one model did on the scored rows."""

    kappa: Measured  # of the model's own ``predict``
    tuned_kappa: Measured
    figures: list[float]  # one for each of MODEL_COLUMNS


@cached
def _sides(analysis: Analysis, deal: int) -> list[tuple[Array, Array]]:
    """The training and test rows of each split of a deal, as positions among the drawn rows.

    The training rows are thinned to the table's class shares. A sample favours the rare classes,
    so a model that was fitted on all of it would in effect be undersampled.
    """
    sample = analysis.sample
    rng = analysis.estimation.stream("thin")
    rows = sample.drawn
    sides = []
    could_train = rows.uniformly_sampled(np.arange(len(rows)))
    sampling_fractions = np.bincount(rows.y[could_train]) / analysis.classes.counts
    kept_shares = sampling_fractions.min() / sampling_fractions
    cv, _ = analysis.folds.deals()[deal]
    for split in cv.every_split():
        train, test = drawn_sides(sample, split)
        kept = []
        for c, share in enumerate(kept_shares):
            members = rng.permutation(train[rows.y[train] == c])
            kept.append(members[: max(round(share * len(members)), _MIN_KEPT)])
        sides.append((np.sort(np.concatenate(kept)), test))
    return sides


def thinning_notes(analysis: Analysis) -> list[str]:
    """A note on how many rows the models were fitted on, if the table had to be sampled."""
    rows = analysis.sample.drawn
    if len(rows) == analysis.classes.counts.sum():
        return []
    last_train, _ = _sides(analysis, 0)[-1]
    sizes = np.bincount(rows.y[last_train])
    return [
        f"The table is above max_rows, so the models were fitted on {counted(sizes.sum(), 'row')} "
        f"at its own class shares, with {sizes.min():,} of the smallest class. They may do better "
        "on all the rows; raise max_rows to see."
    ]


def cross_validate_model(
    analysis: Analysis,
    name: Hashable,
    estimator: Any,
    x: pd.DataFrame,
    resample: Callable[[Training], Training] = lambda training: training,
) -> ModelScores:
    """Cross-validates an estimator, and returns its figures as a weighted mean over the deals.

    Parameters
    ----------
    analysis : Analysis
        It supplies the sample and the folds.
    name : hashable
        What the progress bar and any error call the estimator.
    estimator : estimator
        A scikit-learn classifier. A clone is fitted for each split.
    x : DataFrame
        (drawn rows, columns): the features, as the estimator takes them.
    resample : callable, optional
        It takes each split's training rows, and returns those to fit on.
    """
    weights = [weight for _, weight in analysis.folds.deals()]
    by_deal = [
        _on_one_deal(analysis, deal, name=name, estimator=estimator, x=x, resample=resample)
        for deal in range(len(weights))
    ]
    return ModelScores(
        kappa=Measured.mean([scores.kappa for scores in by_deal], weights),
        tuned_kappa=Measured.mean([scores.tuned_kappa for scores in by_deal], weights),
        figures=np.average(
            [scores.figures for scores in by_deal], axis=0, weights=weights
        ).tolist(),
    )


def _on_one_deal(
    analysis: Analysis,
    deal: int,
    name: Hashable,
    estimator: Any,
    x: pd.DataFrame,
    resample: Callable[[Training], Training],
) -> ModelScores:
    """Fits the estimator on each split of one deal, and measures its out-of-fold outputs.

    ``deal`` is a position in ``analysis.folds.deals()``. The other arguments are those of
    ``cross_validate_model``.
    """
    sample = analysis.sample
    cv, _ = analysis.folds.deals()[deal]
    positive = analysis.positive

    def fit_and_score(train: Array, test: Array) -> tuple[Array, Array, bool]:
        rows = sample.drawn.take(train)
        training = resample(Training(x.take(train), rows.y, rows.sample_weight, rows.clusters))
        fitted = OwnEstimator(name).fit(estimator, analysis.classes, *training)
        tested = x.take(test)
        return fitted.scores(tested), fitted.predict(tested), fitted.has_probabilities()

    with serial_runner(str(name), analysis.estimation.progress) as run:
        scores, labels, has_probabilities = zip(
            *run([partial(fit_and_score, *side) for side in _sides(analysis, deal)]), strict=True
        )
    with estimating("calibrating", progress=False) as run:
        views = _views(np.vstack(scores), all(has_probabilities))
        oof = blend_sample(views, sample, cv, analysis.estimation.stream("blend"), run)

    # The model has scored each tested row once. ``oof`` has the scored rows with their copies, in
    # the frame's order, so the model's outputs are brought into that order.
    position = positions_in(cv.tested(), len(sample.rows))
    scored = position[sample.inverse_index[sample.drawn_indices_for(cv.scored())]]
    raw_scores = np.vstack(scores)[scored]
    kappa = measure_kappa(oof, np.concatenate(labels)[scored])
    tuned = measure("kappa", oof, positive)
    figures = [
        kappa.value,
        tuned.value,
        roc_auc(oof, raw_scores).value,
        average_precision(oof, raw_scores, positive).value,
        log_loss(oof, raw_scores).value if all(has_probabilities) else np.nan,
    ]
    return ModelScores(kappa, tuned, figures)


def _views(scores: Array, are_probabilities: bool) -> Array:
    """Increasing transforms of (rows, classes) scores, stacked as (transforms, rows, classes).

    They are the scores themselves, their normal scores, and the logits of probabilities. A blend
    of them with non-negative weights calibrates a model of any shape, and keeps its order. The
    rule that follows from that is far steadier than the best cut through the labels.
    """
    from scipy.special import ndtri
    from scipy.stats import rankdata

    normal_scores = ndtri(rankdata(scores, axis=0) / (len(scores) + 1))
    views = [scores, normal_scores]
    if are_probabilities:
        views.append(as_logits(scores))
    return np.array(views)


def paired_gain(first: Measured, second: Measured, rows: Rows, confidence_level: float) -> Estimate:
    """How far the first kappa exceeds the second on the same rows, with a paired interval."""
    return paired_difference(first, second, rows, confidence_level, step=kappa_step(rows))


def compare_models(analysis: Analysis, models: Mapping[Hashable, Any]) -> pd.DataFrame:
    """Cross-validates each named estimator, and returns a row for each and a last one for ours.

    The columns are ``MODEL_COLUMNS``, and then ``headroom``, ``low`` and ``high``: the attainable
    kappa less the model's tuned kappa, with its interval. A plain frame can carry no notes, so
    those are given as warnings.
    """
    models = cloned(models, "models")
    if not models or _OURS in models:
        raise ImbxError(f"models needs at least one estimator, and none may be named {_OURS!r}.")
    scored = [
        cross_validate_model(analysis, name, models[name], analysis.raw_features) for name in models
    ]
    oof = analysis.out_of_fold
    estimates = score_predictions(analysis).scores["estimate"]
    # The kappa that we report is smoothed. It borrows the influence values of the counted kappa.
    ours = Measured(estimates["kappa"], measure("kappa", oof, analysis.positive).influence_values)
    confidence_level = analysis.estimation.confidence_level
    table_rows = [
        [*model.figures, *paired_gain(ours, model.tuned_kappa, oof, confidence_level)]
        for model in scored
    ]
    no_headroom = [0, 0, 0]
    table_rows.append([ours.value, ours.value, *estimates[MODEL_COLUMNS[2:]], *no_headroom])

    analysis.warn_of_doubts()
    for note in unweighted(analysis.classes, models) + thinning_notes(analysis):
        warn(note)
    index = label_index([*models, _OURS], "model")
    return pd.DataFrame(table_rows, index, [*MODEL_COLUMNS, "headroom", "low", "high"], dtype=float)
