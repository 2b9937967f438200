"""From out-of-fold probabilities to the best kappa, its interval, its ceiling and other scores.

Three corrections recur. *Smoothing* mixes each row's label with its probabilities, into *soft
labels*. *Shrinkage* multiplies a skill by the chance that it is no luck. An *allowance* raises the
upper end of an interval by a share of its distance to 1, for what the learners may have missed.
docs/methods.md gives the derivations.
"""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._learners.blend import OutOfFold
from pandas_imbx._numerics import Array
from pandas_imbx._options import Score
from pandas_imbx._sample.rows import Rows
from pandas_imbx._scores.kappa import cohen_kappa, confusion, kappa_rule
from pandas_imbx._scores.scores import (
    OF_PROBABILITIES,
    against_the_rest,
    log_odds,
    matrix_scores,
    measure_outputs,
    no_skill,
    outputs_for,
    smoothed_average_precision,
    value_of,
)
from pandas_imbx._scores.uncertainty import (
    Counted,
    Estimate,
    count_kappa,
    kappa_step,
    noise_of_a_row,
    normal_half_width,
    score_interval,
    skill_against_chance,
    variance_of_sum,
)

# The most weight that the probabilities get beside the labels, set on benchmarks/accuracy.py.
_MAX_SMOOTHING = 0.5

# The next two were set on the tuning problems, and benchmarks/allowances.py measures them there.
# Covering the hardest of those too would widen the interval on every other table.
# The factor of the allowance for underfitting. What the learners miss grows with the signal, and
# shrinks with the cube root of the smallest class.
_BIAS_ALLOWANCE = 0.95
# The ceiling lies at least this times h * (1 - h) above the interval's upper end h.
_MIN_MARGIN = 0.1

# The scores that choose no threshold, and so are not lowered for luck.
_OF_RANKINGS = ("roc_auc", "average_precision")

#: The columns that ``per_class`` returns.
PER_CLASS = ["share", "precision", "recall", "f1", "roc_auc", "average_precision"]


@dataclass(frozen=True)
class BestKappa:
    """The best rule on out-of-fold probabilities, and how it scores."""

    kappa: Estimate
    ceiling: float  # a kappa that no model of these rows and columns is likely to pass
    predicted: Array  # (scored rows,): the class that the rule gives each
    matrix: Array  # (true classes, predicted classes), smoothed and shrunk as the kappa is
    soft_labels: Array  # (scored rows, classes): how much of the table each gives to each class
    smoothing: float  # the weight of the probabilities in the soft labels
    shrinkage: float  # the factor by which a score's skill is multiplied: 1 if it is no luck
    is_clear: bool  # whether the skill is clear enough for an interval to start above 0
    bias_allowance: float  # the share of its distance to 1 by which the upper end was raised


def best_kappa(oof: OutOfFold, confidence_level: float) -> BestKappa:
    """Estimates the attainable kappa, its interval and its ceiling from the scored rows."""
    # 1. Apply the best rule, and count its kappa against the labels.
    predicted = kappa_rule(oof)
    counted = count_kappa(oof, predicted, given_shares=True)

    # 2. Smooth the labels with the probabilities, which steadies the figure.
    smoothing = smoothing_weight(oof, predicted, counted)
    soft_labels = soft_labels_of(oof, smoothing)
    matrix = confusion(soft_labels, predicted)
    kappa = cohen_kappa(matrix)

    # 3. Raise the interval's upper end for what the learners may have missed. Each of the two
    # allowances is a share of its distance to 1.
    low, high = score_interval(max(kappa, 0), counted.variance, counted.step, confidence_level)
    for_few_rows = allowance_for_few_rows(oof, high)
    bias_allowance = 1 - (1 - for_few_rows) * (1 - oof.growth_allowance)
    high += bias_allowance * (1 - high)
    high = max(high, counted.kappa)

    # 4. Mix in guessing, as far as the skill may be luck. Guessing at the same rates has a kappa
    # of 0, so kappa is linear in the mixture.
    skill = skill_against_chance(
        oof, oof.cv.exchangeable, z=kappa / counted.standard_error, smallness=oof.cv.smallness
    )
    kept = skill.shrinkage if kappa > 0 else 0.0
    guessed = np.outer(matrix.sum(axis=1), matrix.sum(axis=0)) / matrix.sum()
    matrix = kept * matrix + (1 - kept) * guessed
    kappa = kept * max(kappa, 0.0)

    low = float(np.clip(low, 0, kappa)) if skill.is_clear else 0.0
    return BestKappa(
        kappa=Estimate(kappa, low, high),
        ceiling=ceiling(oof, high, bias_allowance, confidence_level),
        predicted=predicted,
        matrix=matrix,
        soft_labels=soft_labels,
        smoothing=smoothing,
        shrinkage=skill.shrinkage,
        is_clear=skill.is_clear,
        bias_allowance=bias_allowance,
    )


def smoothing_weight(rows: OutOfFold, predicted: Array, counted: Counted) -> float:
    """The weight that a row's probabilities get beside its label.

    Kappa from the probabilities is the steadier, but is biased where they are miscalibrated, so it
    may move the counted kappa by half a standard error at most. Rows that are later than the
    training rows, or from another frame, may not be calibrated at all.
    """
    if not rows.cv.exchangeable:
        return 0.0
    by_probabilities = cohen_kappa(confusion(soft_labels_of(rows, smoothing=1), predicted))
    gap = abs(by_probabilities - counted.kappa)
    return _MAX_SMOOTHING * counted.standard_error / max(gap, counted.standard_error)


def soft_labels_of(rows: OutOfFold, smoothing: float) -> Array:
    """(rows, classes): each row's weight, shared between its probabilities and its label.

    The probabilities get the share ``smoothing``. They are scaled so that each class keeps its
    total.
    """
    expected = rows.probabilities * rows.weights[:, None]
    expected *= rows.totals() / expected.sum(axis=0)
    return np.asarray(
        smoothing * expected + (1 - smoothing) * rows.one_hot() * rows.weights[:, None]
    )


def allowance_for_few_rows(rows: Rows, kappa: float) -> float:
    """The allowance for underfitting, as a share of the distance from this kappa to 1."""
    return float(_BIAS_ALLOWANCE * kappa / np.cbrt(rows.effective_sizes().min()))


def ceiling(rows: OutOfFold, high: float, bias_allowance: float, confidence_level: float) -> float:
    """A kappa that no model is likely to pass: the root of the Brier skill score's upper end.

    For true probabilities the best kappa is at most that root, as docs/methods.md derives. ``high``
    is the upper end of kappa's interval, and ``bias_allowance`` the allowance that it includes.
    """
    shares = rows.shares()
    losses = ((rows.probabilities - rows.one_hot()) ** 2).sum(axis=1) * rows.weights
    losses /= rows.weights.sum() * (1 - shares @ shares)
    skill = max(1 - losses.sum(), 0)
    _, most_skill = score_interval(
        skill, variance_of_sum(losses, rows), kappa_step(rows), confidence_level
    )
    most_skill += max(bias_allowance * high, rows.growth_allowance) * (1 - most_skill)
    # Under pure label noise the root equals kappa, and leaves no room for an imperfect learner.
    with_margin = high + _MIN_MARGIN * high * (1 - high)
    return float(max(np.sqrt(most_skill), with_margin))


def score_figures(
    score: Score, oof: OutOfFold, best: BestKappa, positive: int | None, confidence_level: float
) -> list[float]:
    """Estimates one score at its best rule, with corrections like those of ``best_kappa``.

    Returns six figures: the estimate, its low and high end, the score of no skill, and the variance
    and step of one test row, as ``noise_of_a_row`` gives them.
    """
    floor = no_skill(score, oof, positive)
    outputs = best.predicted if score == "kappa" else outputs_for(score, oof, positive)
    measured = measure_outputs(score, oof, outputs, positive)
    if score == "kappa":
        return [*best.kappa, floor, *noise_of_a_row(measured, oof, span=1)]
    value = measured.value
    variance = variance_of_sum(measured.influence_values, oof)
    if score not in OF_PROBABILITIES:
        value = value_of(matrix_scores(positive)[score], confusion(best.soft_labels, outputs))
    elif score == "average_precision":
        value = smoothed_average_precision(_labels_for_rankings(oof, best), outputs, positive)

    # As a skill, every score runs from 0 for no skill to 1 for no error, as kappa does.
    span = (0 if score == "log_loss" else 1) - floor
    noise = noise_of_a_row(measured, oof, max(span, 0))
    skill, variance = (value - floor) / span, variance / span**2
    if score == "log_loss":  # It has no bound on one error's effect.
        half_width = normal_half_width(variance, confidence_level)
        low = skill - half_width
        high = min(max(skill, 0) + half_width, 1)
    else:
        low, high = score_interval(max(skill, 0), variance, kappa_step(oof), confidence_level)
    # With a rare class a score can be far higher than kappa, and then has more to be missed.
    high += max(best.bias_allowance, allowance_for_few_rows(oof, high)) * (1 - high)
    skill = max(skill, 0)
    if score not in _OF_RANKINGS:
        skill *= best.shrinkage
    low = min(max(low, 0), skill) if best.is_clear else 0
    ends = sorted([floor + span * low, floor + span * high])  # Log loss falls as skill rises.
    return [floor + span * skill, *ends, floor, *noise]


def _labels_for_rankings(oof: OutOfFold, best: BestKappa) -> Array:
    """Soft labels that trust the probabilities only as far as their skill is no luck."""
    return soft_labels_of(oof, best.smoothing * best.shrinkage)


def per_class(oof: OutOfFold, best: BestKappa) -> Array:
    """(classes, figures): the figures that ``PER_CLASS`` names, for each class against the rest.

    As in scikit-learn, a class that is never predicted has a precision of 0. ROC AUC and average
    precision are never under those of guessing.
    """
    hits = best.matrix.diagonal()
    true = best.matrix.sum(axis=1)
    predicted = best.matrix.sum(axis=0)
    shares = oof.shares()
    scores = log_odds(oof.probabilities)
    classes = range(len(hits))
    aucs = [against_the_rest(scores[:, c], oof.y == c, oof.weights).value for c in classes]
    soft_labels = _labels_for_rankings(oof, best)
    precisions = [smoothed_average_precision(soft_labels, scores, c) for c in classes]
    return np.column_stack(
        [
            shares,
            hits / np.maximum(predicted, 1e-300),
            hits / true,
            2 * hits / (true + predicted),
            np.maximum(aucs, 0.5),
            np.maximum(precisions, shares),
        ]
    )
