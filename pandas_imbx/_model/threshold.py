"""Fits the final model on the whole sample, and chooses the probability from which it flags a row.

A threshold must be chosen on held-out rows, and only the splits' fits have any. Their scores differ
from the final model's in offset and spread. So both kinds of fit score the same *reference rows*,
which are training rows with some cells swapped, and each held-out score is carried over by its rank
among those. That is quantile mapping.
"""

from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._attainable.attainable import score_predictions
from pandas_imbx._attainable.curve import FIGURES, Constraint, figures
from pandas_imbx._cache import cached
from pandas_imbx._encoding.encoded_splits import Reference
from pandas_imbx._errors import warn
from pandas_imbx._learners.blend import Blend
from pandas_imbx._learners.cross_validation import learning
from pandas_imbx._learners.fitting import (
    Pipeline,
    fit_to_whole_sample,
)
from pandas_imbx._numerics import Array
from pandas_imbx._parallel import serial_runner
from pandas_imbx._sample.rows import Features
from pandas_imbx._scores.kappa import kappa_offsets
from pandas_imbx._scores.scores import log_odds

# How far a threshold may miss the recall, precision or flagged share that was asked for, without a
# warning. A judgement: it is about the noise of such a figure on 100 rare rows.
_NOTABLE_MISS = 0.05
_DECIMALS = 4  # Log odds that agree to so many decimals are a tie, since scores are float32.
# A split's fit is flat if its log odds have under this share of the final fit's standard deviation.
# A judgement, whose outcome benchmarks/service.py measures.
_FLAT_SPREAD = 1 / 3


class FinalFit(NamedTuple):
    """The fit on the whole sample, which the models of one study share whatever their threshold."""

    pipeline: Pipeline  # calibrated at the table's class shares
    offsets: Array  # (classes,): the best kappa predicts the largest probability less its offset
    mattering: Array  # the sorted positions of the features that show any signal


@cached
def fit_on_every_row(analysis: Analysis) -> FinalFit:
    """Fits the learners on the whole sample, and their blend on their cross-validated scores.

    This is stacking. The learners keep the sizes that cross-validation chose.
    """
    sample = analysis.sample
    validated = analysis.cross_validation
    rng = analysis.estimation.stream("model")

    # The blend's rows are weighted to the table's class shares, so that it is calibrated there.
    tested = sample.rows.take(analysis.folds.tested())
    to_table = sample.rows.totals() / tested.totals()
    tested = replace(tested, weights=tested.weights * to_table[tested.y])

    train = sample.drawn.uniformly_sampled(np.arange(len(sample.drawn)))
    learners = analysis.own_learners
    with serial_runner("model", analysis.estimation.progress) as run:
        own_fits = run([partial(learners.fit, name, train) for name in learners.estimators])

    with learning("model", analysis.estimation.progress) as run:
        blend = Blend().fit(validated.scores, tested, rng, validated.prior)
        split, our_fits = fit_to_whole_sample(sample, validated.learners, rng, run)
        offsets = kappa_offsets(blend.predict_proba(validated.scores), tested.weights)
    design, screen = split.train
    mattering = np.unique(design.sources[screen.relevant])
    pipeline = Pipeline(encoder=split.encoder, learners=our_fits, blend=blend, own=own_fits)
    return FinalFit(pipeline, offsets, mattering)


def choose_threshold(analysis: Analysis, constraint: Constraint, positive: int) -> float:
    """The probability of the ``positive`` class from which the final model flags a row.

    ``constraint`` is the name and value of what was asked for, such as ``("recall", 0.8)``, or None
    for the best kappa. A recall, a precision or a flagged share is sought on the scored rows, near
    the point that ``operating_point`` states. A precision that is out of reach raises an error.
    """
    if constraint is None:  # Solve p - offsets[positive] = (1 - p) - offsets[other] for p.
        offsets = fit_on_every_row(analysis).offsets
        return float(1 + offsets[positive] - offsets[1 - positive]) / 2
    name, value = constraint
    if name == "miss_cost":  # The Bayes rule: flag where p * miss_cost is at least 1 - p.
        return 1 / (1 + value)

    curve = score_predictions(analysis).curve
    assert curve is not None
    if name == "precision":
        curve.require_precision(value, curve.own_share)
    table = curve.table(constraint, curve.own_share, analysis.estimation.confidence_level)
    stated = dict(zip(FIGURES, table, strict=True))  # each figure's estimate, low end and high end
    thresholds, reached = every_threshold(analysis, positive)

    # Precision rises and falls by chance, so it is sought where as many rows are flagged as stated.
    steady = "flagged" if name == "precision" else name
    above = np.searchsorted(reached[steady], stated[steady][0]).clip(1, len(thresholds) - 1)
    either_side = np.array([above - 1, above])
    nearest = either_side[np.abs(reached[name][either_side] - value).argmin()]

    # Tied scores make the figure move in steps, and one step may pass over what was asked for.
    _, low, high = stated[name]
    jumps_over = reached[name][either_side].min() < value < reached[name][either_side].max()
    is_near = (
        max(low, value - _NOTABLE_MISS)
        <= reached[name][nearest]
        <= min(high, value + _NOTABLE_MISS)
    )
    if jumps_over and not is_near:
        warn(
            f"The model's scores move in steps, as they do when many rows are alike, which puts "
            f"{name}={value:g} out of reach. It takes the nearest threshold, where {name} is about "
            f"{reached[name][nearest]:.2f}. For the next one, ask for a higher or lower value."
        )
    return float(thresholds[nearest])


@cached
def every_threshold(analysis: Analysis, positive: int) -> tuple[Array, dict[str, Array]]:
    """The thresholds that flag different sets of the scored rows, and what each of them reaches.

    Returns
    -------
    thresholds : (thresholds,) array
        On the final model's scale. They fall from one that flags no row to 0, which flags all.
    reached : dict of (thresholds,) arrays
        Each of ``FIGURES`` by name, with 0 where it is undefined.
    """
    rows = analysis.sample.rows.take(analysis.folds.scored())
    probabilities, is_flat = on_final_scale(analysis, positive)
    # A fit that missed the signal says nothing of a final model that found it.
    telling = np.flatnonzero(~is_flat)
    if len(np.unique(rows.y[telling])) == 2:
        rows, probabilities = rows.take(telling), probabilities[telling]
    scores, which = np.unique(-probabilities, return_inverse=True)
    scores = -scores
    above_all = (np.nextafter(1, 2) + scores[0]) / 2
    midpoints = (scores[:-1] + scores[1:]) / 2
    thresholds = np.r_[above_all, midpoints, 0]

    rates = np.zeros((len(thresholds), 2))  # the ROC curve: recall, and the rate of false alarms
    for column, c in enumerate([positive, 1 - positive]):
        flagged = np.bincount(which, rows.weights * (rows.y == c)).cumsum()
        rates[1:, column] = flagged / flagged[-1]
    reached = np.nan_to_num(figures(rates, rows.shares()[positive]))
    return thresholds, dict(zip(FIGURES, reached, strict=True))


@cached
def on_final_scale(analysis: Analysis, positive: int) -> tuple[Array, Array]:
    """Each scored row's held-out probability of ``positive``, on the final model's scale.

    That is what the final model might give to a new row like it. Where there are no reference rows,
    as with groups, the final blend of the held-out scores stands as it is.

    Returns
    -------
    probabilities : (scored rows,) array
    is_flat : (scored rows,) array
        Whether the row was scored by a fit that is flat beside the final one.
    """
    from scipy.special import expit

    cv = analysis.folds
    validated = analysis.cross_validation
    pipeline = fit_on_every_row(analysis).pipeline
    references = analysis.reference_rows
    rng = analysis.estimation.stream("ties")

    def rounded_log_odds(probabilities: Array) -> Array:
        return log_odds(probabilities)[:, positive].round(_DECIMALS)

    # The reference rows were scored by the first deal's fits, so only its scores rank among them.
    scores = validated.first_scores if references else validated.scores
    scored = rounded_log_odds(pipeline.blend.predict_proba(scores[:, -len(cv.scored()) :]))
    if not references:
        return expit(scored), np.zeros(len(scored), bool)

    # Score the reference rows twice: by their own split's fits (before), and by the final (after).
    by_learner = list(validated.reference_scores)
    raw = None
    if analysis.estimation.own_learners:
        frames = [_as_raw_rows(analysis, reference) for reference in references]
        raw = pd.concat(frames, ignore_index=True)
        for fits in validated.own.values():
            pairs = zip(fits[len(cv.warm_up) :], frames, strict=True)
            by_learner.append(np.vstack([fitted.logits(frame) for fitted, frame in pairs]))
    features = reduce(Features.followed_by, [reference.features for reference in references])
    before = rounded_log_odds(pipeline.blend.predict_proba(np.array(by_learner, np.float32)))
    after = rounded_log_odds(pipeline.trimmed().predict_proba(features, raw))
    of_split = np.repeat(np.arange(len(references)), [len(r.features) for r in references])

    by_split = np.split(scored, np.cumsum([len(split.test) for split in cv.splits[:-1]]))
    moved = []
    is_flat = []
    for s, held_out in enumerate(by_split):
        of_fit, of_final = before[of_split == s], after[of_split == s]
        is_flat.append(of_fit.std() < _FLAT_SPREAD * of_final.std())
        if is_flat[-1]:  # Its slight differences are accidents, and count as ties.
            held_out, of_fit = np.zeros_like(held_out), np.zeros_like(of_fit)
        moved.append(at_same_rank(held_out, of_fit, of_final, rng))
    return expit(np.concatenate(moved)), np.repeat(is_flat, [len(scores) for scores in moved])


def at_same_rank(scores: Array, before: Array, after: Array, rng: np.random.Generator) -> Array:
    """Quantile mapping: for each score, the value that ranks in ``after`` as it does in ``before``.

    ``before`` and ``after`` are (reference rows,): the log odds that two fits gave the same rows.
    A score that ties with several of ``before`` takes one of their ranks at random. The result has
    the shape of ``scores``.
    """
    before, after = np.sort(before), np.sort(after)
    first = np.searchsorted(before, scores, "left")
    n_tied = np.searchsorted(before, scores, "right") - first
    any_tied = first + (rng.random(len(scores)) * n_tied).astype(np.intp)
    # Between two reference scores it is interpolated. Beyond the ends it moves as the end does.
    between = np.interp(scores, before, after) + scores - scores.clip(before[0], before[-1])
    return np.where(n_tied > 0, after.take(any_tied, mode="clip"), between).round(_DECIMALS)


def _as_raw_rows(analysis: Analysis, reference: Reference) -> pd.DataFrame:
    """A split's reference rows as a frame of raw cells, which the user's own learners take."""
    sample = analysis.sample
    raw = analysis.raw_features
    sources = sample.first_drawn()[reference.sources]  # (rows, features): each cell's drawn row
    of_column = dict(zip(sample.names, sources.T, strict=True))
    # A column that is constant in the sample is no feature, so any drawn row serves for it.
    columns = [
        column.take(of_column.get(name, sources[:, 0])).reset_index(drop=True)
        for name, column in raw.items()
    ]
    return pd.concat(columns, axis=1).set_axis(raw.columns, axis=1)
