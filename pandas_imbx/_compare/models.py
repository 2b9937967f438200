"""Scores the user's models on the study's own splits, so that their differences are paired."""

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

MODEL_COLUMNS = ["kappa", "tuned_kappa", "roc_auc", "average_precision", "log_loss"]
_OURS = "attainable"
_MIN_KEPT = 10  # training rows of a class


class Training(NamedTuple):
    x: pd.DataFrame
    y: Array
    sample_weight: Array | None
    groups: Array


@dataclass(frozen=True)
class ModelScores:
    """How one model did on the scored rows."""

    kappa: Measured
    tuned_kappa: Measured
    figures: list[float]  # MODEL_COLUMNS


@cached
def _sides(analysis: Analysis, deal: int) -> list[tuple[Array, Array]]:
    """The drawn rows of each split of a deal, with those that train thinned to the table's shares.

    A sample favours the rare classes, and a model that was fitted on it would be undersampled.
    """
    sample = analysis.sample
    rng = analysis.estimation.stream("thin")
    rows = sample.drawn
    sides = []
    could_train = rows.uniformly_sampled(np.arange(len(rows)))
    drawn_shares = np.bincount(rows.y[could_train]) / analysis.classes.counts
    cv, _ = analysis.folds.deals()[deal]
    for split in cv.every_split():
        train, test = drawn_sides(sample, split)
        kept = []
        for c, share in enumerate(drawn_shares.min() / drawn_shares):
            members = rng.permutation(train[rows.y[train] == c])
            kept.append(members[: max(round(share * len(members)), _MIN_KEPT)])
        sides.append((np.sort(np.concatenate(kept)), test))
    return sides


def thinning_notes(analysis: Analysis) -> list[str]:
    rows = analysis.sample.drawn
    if len(rows) == analysis.classes.counts.sum():
        return []
    sizes = np.bincount(rows.y[_sides(analysis, 0)[-1][0]])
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
    """A model's figures, as the mean over the deals of the folds.

    ``x`` has the drawn rows. ``resample`` may change each split's training rows.
    """
    weights = [weight for _, weight in analysis.folds.deals()]
    by_deal = [
        _on_one_deal(analysis, deal, name, estimator, x, resample) for deal in range(len(weights))
    ]
    return ModelScores(
        kappa=Measured.mean([scores.kappa for scores in by_deal], weights),
        tuned_kappa=Measured.mean([scores.tuned_kappa for scores in by_deal], weights),
        figures=np.average([scores.figures for scores in by_deal], 0, weights).tolist(),
    )


def _on_one_deal(
    analysis: Analysis,
    deal: int,
    name: Hashable,
    estimator: Any,
    x: pd.DataFrame,
    resample: Callable[[Training], Training],
) -> ModelScores:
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

    position = positions_in(cv.tested(), len(sample.rows))
    scored = position[sample.inverse_index[sample.drawn_indices_for(cv.scored())]]
    own = np.vstack(scores)[scored]
    kappa = measure_kappa(oof, np.concatenate(labels)[scored])
    tuned = measure("kappa", oof, positive)
    figures = [
        kappa.value,
        tuned.value,
        roc_auc(oof, own).value,
        average_precision(oof, own, positive).value,
        log_loss(oof, own).value if all(has_probabilities) else np.nan,
    ]
    return ModelScores(kappa, tuned, figures)


def _views(scores: Array, are_probabilities: bool) -> Array:
    """Rising functions of the scores. Their blend calibrates a model of any shape, in its order.

    The rule that follows from that is far steadier than the best cut through the labels.
    """
    from scipy.special import ndtri
    from scipy.stats import rankdata

    normal_scores = ndtri(rankdata(scores, axis=0) / (len(scores) + 1))
    return np.array([scores, normal_scores, *([as_logits(scores)] if are_probabilities else [])])


def paired_gain(first: Measured, second: Measured, rows: Rows, confidence_level: float) -> Estimate:
    """How far the first kappa exceeds the second, on the same rows."""
    return paired_difference(first, second, rows, confidence_level, kappa_step(rows))


def compare_models(analysis: Analysis, models: Mapping[Hashable, Any]) -> pd.DataFrame:
    models = cloned(models, "models")
    if not models or _OURS in models:
        raise ImbxError(f"models needs at least one estimator, and none may be named {_OURS!r}.")
    scored = [
        cross_validate_model(analysis, name, models[name], analysis.raw_features) for name in models
    ]
    oof = analysis.out_of_fold
    estimates = score_predictions(analysis).scores["estimate"]
    # The figure that we report is smoothed, and the rows' effects on it are those of the count.
    ours = Measured(estimates["kappa"], measure("kappa", oof, analysis.positive).influence_values)
    confidence_level = analysis.estimation.confidence_level
    lines = [
        [*model.figures, *paired_gain(ours, model.tuned_kappa, oof, confidence_level)]
        for model in scored
    ]
    lines.append([ours.value, ours.value, *estimates[MODEL_COLUMNS[2:]], 0, 0, 0])

    analysis.warn_of_doubts()
    for note in unweighted(analysis.classes, models) + thinning_notes(analysis):
        warn(note)
    index = label_index([*models, _OURS], "model")
    return pd.DataFrame(lines, index, [*MODEL_COLUMNS, "headroom", "low", "high"], dtype=float)
