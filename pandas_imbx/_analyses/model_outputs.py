"""What a user's model gave for the rows that our learners scored."""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._analyses.call_vectors import read_vectors
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._analyses.sampling import draw_sample, split_sample
from pandas_imbx._errors import ImbxError, counted, quote
from pandas_imbx._intake.probabilities import class_columns
from pandas_imbx._intake.step5_predictions import require_labels
from pandas_imbx._model.out_of_fold import Predicted
from pandas_imbx._model.rows import Rows
from pandas_imbx._results.base import Interval
from pandas_imbx._scores.decisions import best_gains, matrix_scores, value_of
from pandas_imbx._scores.estimate import count_kappa
from pandas_imbx._scores.kappa import cohen_kappa, confusion
from pandas_imbx._scores.ranking import roc_auc
from pandas_imbx._scores.rules import best_cut, kappa_offsets
from pandas_imbx._scores.table import OF_PROBABILITIES
from pandas_imbx._scores.uncertainty import counted_interval, score_interval, variance_of_sum
from pandas_imbx._typing import Array, Score

_CLEARLY_AGAINST = 3.0  # standard errors under a ROC AUC of 0.5


@dataclass(frozen=True)
class ModelOutputs:
    rows: Rows
    predicted: Array  # the model's own labels, or else those of the best cut
    probabilities: Array | None  # (rows, classes)
    at_best_cut: Array | None
    threshold: float | None
    matrix: Array
    kappa: float
    ci: Interval
    has_labels: bool

    def outputs_for(self, score: Score, positive: int | None) -> Array | None:
        """Its own labels if it gave any; else each score gets its best rule, as ours do."""
        if score in OF_PROBABILITIES:
            return self.probabilities
        if self.has_labels or self.probabilities is None or score == "kappa":
            return self.predicted
        if positive is not None:
            return _at_best_cut(self.probabilities, self.rows, positive, score)[0]
        rows = Predicted(**vars(self.rows), probabilities=self.probabilities)
        gains = best_gains(matrix_scores(None)[score], rows)
        return np.asarray((self.probabilities @ gains).argmax(axis=1))

    def on_every_row(self, score: Score, positive: int | None, on_the_sample: float) -> float:
        if score == "kappa":
            return self.kappa
        if self.has_labels and score not in OF_PROBABILITIES:
            return value_of(matrix_scores(positive)[score], self.matrix)
        return on_the_sample


def model_outputs(reading: Reading) -> ModelOutputs:
    vectors, level = reading.source.vectors, reading.estimation.confidence_level
    rows = draw_sample(reading).sample.drawn_for(split_sample(reading).scored())
    drawn, tally = read_vectors(reading)
    scores_every_row = len(rows) == len(drawn.y)
    if tally:
        require_labels(tally, reading.classes, scores_every_row)
    drawn = drawn.at(rows.positions)
    probabilities = at_best_cut = threshold = None
    if vectors.probabilities:
        _require_present("probabilities", np.isnan(drawn.probabilities.sum(axis=1)))
        direction = reading.positive()
        probabilities = _by_class(drawn.probabilities, reading, direction)
        _require_right_way_round(probabilities, rows, reading, direction)
        at_best_cut, threshold = _best_rule(probabilities, rows, direction)
    if vectors.predicted is None:
        assert at_best_cut is not None
        predicted = at_best_cut
    else:
        predicted = drawn.predicted.astype(np.intp)
        _require_present("predicted", predicted < 0)

    if tally and scores_every_row:
        matrix = tally.counts.sum(axis=0)
        low, high = counted_interval(tally.counts, level)
    else:
        matrix = confusion(rows.one_hot() * rows.weights[:, None], predicted)
        count = count_kappa(rows, predicted)
        low, high = score_interval(count.kappa, count.variance, count.step, level)
    return ModelOutputs(
        rows=rows,
        predicted=predicted,
        probabilities=probabilities,
        at_best_cut=at_best_cut,
        threshold=threshold,
        matrix=matrix,
        kappa=cohen_kappa(matrix),
        ci=Interval(low, high, level),
        has_labels=vectors.predicted is not None,
    )


def _require_present(option: str, is_missing: Array) -> None:
    if is_missing.any():
        raise ImbxError(
            f"{option} is missing on {counted(int(is_missing.sum()), 'scored row')}. Predict every "
            "row, or with time= the later half, or compare only the rows that have a prediction."
        )


def _by_class(given: Array, reading: Reading, positive: int | None) -> Array:
    columns = class_columns(reading.source.vectors.probabilities, reading.classes)
    if columns is not None:
        return given[:, columns]
    return np.hstack([1 - given, given] if positive == 1 else [given, 1 - given])


def _require_right_way_round(
    probabilities: Array, rows: Rows, reading: Reading, positive: int | None
) -> None:
    auc = roc_auc(rows, probabilities)
    # The second term is the variance under shuffled labels, which holds when few rows are rare.
    variance = max(variance_of_sum(auc.effects, rows), (1 / np.bincount(rows.y).clip(1)).max() / 12)
    if auc.value >= 0.5 - _CLEARLY_AGAINST * np.sqrt(variance):
        return
    remedy = "Put the columns in the sorted order of the classes, or name each after its class."
    if positive is not None:
        taken, other = (quote(reading.classes.labels[c]) for c in (positive, 1 - positive))
        if len(reading.source.vectors.probabilities) == 1:
            remedy = f"They were taken for class {taken}. For the other, pass positive={other}."
        else:
            remedy += " Or pass one column, and name its class in positive=."
    raise ImbxError(f"probabilities run against the labels: ROC AUC is {auc.value:.2f}. {remedy}")


def _best_rule(
    probabilities: Array, rows: Rows, positive: int | None
) -> tuple[Array, float | None]:
    if positive is not None:
        return _at_best_cut(probabilities, rows, positive, "kappa")
    # The rule for kappa trusts the probabilities, which does not suit every model.
    rules = [probabilities - kappa_offsets(probabilities, rows.weights), probabilities]
    choices = [rule.argmax(axis=1) for rule in rules]
    return max(choices, key=lambda choice: count_kappa(rows, choice).kappa), None


def _at_best_cut(
    probabilities: Array, rows: Rows, positive: int, score: Score
) -> tuple[Array, float]:
    threshold = best_cut(probabilities[:, positive], rows.y == positive, rows.weights, score)
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive), threshold
