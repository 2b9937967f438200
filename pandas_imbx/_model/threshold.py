"""Fits the model on every row, and chooses the probability from which it flags one."""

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

_NOTABLE_MISS = 0.05  # of the figure that was asked for; about its noise on 100 rare rows
_DECIMALS = 4  # Log odds that agree to so many are a tie; they were stored as float32.


class FinalFit(NamedTuple):
    pipeline: Pipeline  # calibrated at the table's class shares
    offsets: Array  # for each class, those of the best kappa
    mattering: Array  # the features that show any signal


@cached
def fit_on_every_row(analysis: Analysis) -> FinalFit:
    """The blend is fitted on the learners' cross-validated scores, and they on the whole sample."""
    sample = analysis.sample
    validated = analysis.cross_validation
    rng = analysis.estimation.stream("model")

    tested = sample.rows.take(analysis.folds.tested())
    to_table = sample.rows.totals() / tested.totals()
    tested = replace(tested, weights=tested.weights * to_table[tested.y])

    train = sample.drawn.uniformly_sampled(np.arange(len(sample.drawn)))
    learners = analysis.own_learners
    with serial_runner("model", analysis.estimation.progress) as run:
        own = run([partial(learners.fit, name, train) for name in learners.estimators])

    with learning("model", analysis.estimation.progress) as run:
        blend = Blend().fit(validated.scores, tested, rng, validated.prior)
        split, ours = fit_to_whole_sample(sample, validated.learners, rng, run)
        offsets = kappa_offsets(blend.predict_proba(validated.scores), tested.weights)
    design, screen = split.train
    mattering = np.unique(design.sources[screen.relevant])
    return FinalFit(Pipeline(split.encoder, ours, blend, own), offsets, mattering)


def choose_threshold(analysis: Analysis, constraint: Constraint, positive: int) -> float:
    if constraint is None:
        offsets = fit_on_every_row(analysis).offsets
        return float(1 + offsets[positive] - offsets[1 - positive]) / 2
    name, value = constraint
    if name == "miss_cost":
        return 1 / (1 + value)

    curve = score_predictions(analysis).curve
    assert curve is not None
    if name == "precision":
        curve.require_precision(value, curve.own_share)
    table = curve.table(constraint, curve.own_share, analysis.estimation.confidence_level)
    stated = dict(zip(FIGURES, table, strict=True))
    thresholds, reached = every_threshold(analysis, positive)

    # Precision rises and falls by chance, so it is sought where as many rows are flagged as stated.
    steady = "flagged" if name == "precision" else name
    above = np.searchsorted(reached[steady], stated[steady][0]).clip(1, len(thresholds) - 1)
    either_side = np.array([above - 1, above])
    nearest = either_side[np.abs(reached[name][either_side] - value).argmin()]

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
    """Those that differ on the scored rows, from the highest; and ``FIGURES`` at each."""
    rows = analysis.sample.rows.take(analysis.folds.scored())
    scores, which = np.unique(-on_final_scale(analysis, positive), return_inverse=True)
    scores = -scores
    thresholds = np.r_[(np.nextafter(1, 2) + scores[0]) / 2, (scores[:-1] + scores[1:]) / 2, 0]

    rates = np.zeros((len(thresholds), 2))
    for column, c in enumerate([positive, 1 - positive]):
        flagged = np.bincount(which, rows.weights * (rows.y == c)).cumsum()
        rates[1:, column] = flagged / flagged[-1]
    reached = np.nan_to_num(figures(rates, rows.shares()[positive]))
    return thresholds, dict(zip(FIGURES, reached, strict=True))


@cached
def on_final_scale(analysis: Analysis, positive: int) -> Array:
    """Each scored row's probability, as the final model might give it to a new row like it."""
    from scipy.special import expit

    cv = analysis.folds
    validated = analysis.cross_validation
    pipeline = fit_on_every_row(analysis).pipeline
    references = analysis.reference_rows
    rng = analysis.estimation.stream("ties")

    def odds(probabilities: Array) -> Array:
        return log_odds(probabilities)[:, positive].round(_DECIMALS)

    # The reference rows were scored by the first deal's fits, so only its scores rank among them.
    scores = validated.first_scores if references else validated.scores
    scored = odds(pipeline.blend.predict_proba(scores[:, -len(cv.scored()) :]))
    if not references:
        return np.asarray(expit(scored))

    by_splits = list(validated.reference_scores)
    raw = None
    if analysis.estimation.own_learners:
        frames = [_as_raw_rows(analysis, reference) for reference in references]
        raw = pd.concat(frames, ignore_index=True)
        for fits in validated.own.values():
            pairs = zip(fits[len(cv.warm_up) :], frames, strict=True)
            by_splits.append(np.vstack([fitted.logits(frame) for fitted, frame in pairs]))
    features = reduce(Features.followed_by, [reference.features for reference in references])
    before = odds(pipeline.blend.predict_proba(np.array(by_splits, np.float32)))
    after = odds(pipeline.trimmed().predict_proba(features, raw))
    of_split = np.repeat(np.arange(len(references)), [len(r.features) for r in references])

    by_split = np.split(scored, np.cumsum([len(split.test) for split in cv.splits[:-1]]))
    moved = [
        at_same_rank(own, before[of_split == s], after[of_split == s], rng)
        for s, own in enumerate(by_split)
    ]
    return np.asarray(expit(np.concatenate(moved)))


def at_same_rank(scores: Array, before: Array, after: Array, rng: np.random.Generator) -> Array:
    """For each score, the value that ranks among ``after`` as it does among ``before``."""
    before, after = np.sort(before), np.sort(after)
    first = np.searchsorted(before, scores, "left")
    n_tied = np.searchsorted(before, scores, "right") - first
    any_tied = first + (rng.random(len(scores)) * n_tied).astype(np.intp)
    # Between two of them it is interpolated, and beyond the ends it moves as the end does.
    between = np.interp(scores, before, after) + scores - scores.clip(before[0], before[-1])
    return np.where(n_tied > 0, after.take(any_tied, mode="clip"), between).round(_DECIMALS)


def _as_raw_rows(analysis: Analysis, reference: Reference) -> pd.DataFrame:
    """The same made-up rows, as the user's own learners take them."""
    sample = analysis.sample
    raw = analysis.raw_features
    sources = sample.first_drawn()[reference.sources]
    of_column = dict(zip(sample.names, sources.T, strict=True))
    columns = [
        column.take(of_column.get(name, sources[:, 0])).reset_index(drop=True)
        for name, column in raw.items()
    ]
    return pd.concat(columns, axis=1).set_axis(raw.columns, axis=1)
