"""Every score by its name: measured on the scored rows, and as a line with its interval."""

from typing import Any, get_args

import numpy as np

from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._model.rows import Rows
from pandas_imbx._scores import ranking
from pandas_imbx._scores.attainable import BestKappa
from pandas_imbx._scores.decisions import best_gains, matrix_scores, measure_decisions, value_of
from pandas_imbx._scores.estimate import measure_kappa
from pandas_imbx._scores.kappa import confusion
from pandas_imbx._scores.rules import kappa_rule
from pandas_imbx._scores.uncertainty import (
    Measured,
    kappa_step,
    noise_of_a_row,
    normal_reach,
    score_interval,
    variance_of_sum,
)
from pandas_imbx._typing import Array, Score

OF_PROBABILITIES = ("roc_auc", "average_precision", "log_loss")


def scores_of(classes: Classes) -> list[Score]:
    has_distances = classes.is_ordered and len(classes) > 2
    return [score for score in get_args(Score) if has_distances or score != "quadratic_kappa"]


def sign(score: Score) -> int:
    """1 if more is better."""
    return -1 if score == "log_loss" else 1


def no_skill(score: Score, rows: Rows, positive: int | None) -> float:
    """The best that can be had without looking at the features."""
    shares, even = rows.shares(), 1 / rows.n_classes
    floors: dict[Score, Any] = {
        "kappa": 0.0,
        "quadratic_kappa": 0.0,
        "mcc": 0.0,
        "f1": even if positive is None else 2 * shares[positive] / (1 + shares[positive]),
        "balanced_accuracy": even,
        "roc_auc": 0.5,
        "average_precision": even if positive is None else shares[positive],
        "log_loss": -shares @ np.log(shares),
    }
    return float(floors[score])


def best_predictions(score: Score, oof: OutOfFold, positive: int | None) -> Array:
    """By the rule that was best for this score on each split's training rows."""
    if score == "kappa":
        return kappa_rule(oof)
    predicted = np.empty(len(oof), np.intp)
    for s, calibration in enumerate(oof.calibration):
        gains = best_gains(matrix_scores(positive)[score], calibration)
        predicted[oof.split == s] = (oof.probabilities[oof.split == s] @ gains).argmax(axis=1)
    return predicted


def measure_outputs(score: Score, rows: Rows, outputs: Array, positive: int | None) -> Measured:
    """``outputs`` are probabilities or predicted classes, as the score needs."""
    if score == "kappa":
        return measure_kappa(rows, outputs)
    if score == "roc_auc":
        return ranking.roc_auc(rows, outputs)
    if score == "average_precision":
        return ranking.average_precision(rows, outputs, positive)
    if score == "log_loss":
        return ranking.log_loss(rows, outputs)
    return measure_decisions(matrix_scores(positive)[score], rows, outputs)


def outputs_for(score: Score, oof: OutOfFold, positive: int | None) -> Array:
    if score == "log_loss":
        return oof.probabilities
    if score in OF_PROBABILITIES:
        return ranking.log_odds(oof.probabilities)
    return best_predictions(score, oof, positive)


def measure(score: Score, oof: OutOfFold, positive: int | None) -> Measured:
    return measure_outputs(score, oof, outputs_for(score, oof, positive), positive)


def score_line(
    score: Score, oof: OutOfFold, best: BestKappa, positive: int | None, level: float
) -> list[float]:
    """The estimate, its low and high end, the score of no skill, and the noise of one test row."""
    floor = no_skill(score, oof, positive)
    outputs = best.predicted if score == "kappa" else outputs_for(score, oof, positive)
    measured = measure_outputs(score, oof, outputs, positive)
    if score == "kappa":
        return [best.kappa, best.low, best.high, floor, *noise_of_a_row(measured, oof, 1)]
    value, variance = measured.value, variance_of_sum(measured.effects, oof)
    if score not in OF_PROBABILITIES:
        value = value_of(matrix_scores(positive)[score], confusion(best.mass, outputs))
    elif score == "average_precision":
        value = ranking.steadied_average_precision(best.mass, outputs, positive)

    # As a skill, every score runs from 0 for no skill to 1 for no error, as kappa does.
    span = (0 if score == "log_loss" else 1) - floor
    noise = noise_of_a_row(measured, oof, max(span, 0))
    skill, variance = (value - floor) / span, variance / span**2
    if score == "log_loss":  # It has no bound on one error's effect.
        reach = normal_reach(variance, level)
        low, high = skill - reach, min(max(skill, 0) + reach, 1)
    else:
        low, high = score_interval(max(skill, 0), variance, kappa_step(oof), level)
    high += best.unlearned * (1 - high)
    skill = best.shrinkage * max(skill, 0)
    low = min(max(low, 0), skill) if best.is_clear else 0
    return [floor + span * skill, *sorted([floor + span * low, floor + span * high]), floor, *noise]


PER_CLASS = ["share", "precision", "recall", "f1", "roc_auc", "average_precision"]


def per_class(oof: OutOfFold, best: BestKappa) -> Array:
    """(classes, PER_CLASS). As in scikit-learn, a class never predicted has a precision of 0."""
    hits = best.matrix.diagonal()
    true = best.matrix.sum(axis=1)
    predicted = best.matrix.sum(axis=0)
    shares = oof.shares()
    scores = ranking.log_odds(oof.probabilities)
    classes = range(len(hits))
    aucs = [ranking.against_the_rest(scores[:, c], oof.y == c, oof.weights).value for c in classes]
    precisions = [ranking.steadied_average_precision(best.mass, scores, c) for c in classes]
    return np.column_stack(
        [
            shares,
            hits / np.maximum(predicted, 1e-300),
            hits / true,
            2 * hits / (true + predicted),
            0.5 + best.shrinkage * np.maximum(np.subtract(aucs, 0.5), 0),
            shares + best.shrinkage * np.maximum(precisions - shares, 0),
        ]
    )
