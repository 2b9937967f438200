"""What a user's model gave, on every scored row and on those that our learners scored."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pandas_imbx._analyses.call_vectors import read_vectors
from pandas_imbx._analyses.output_checks import require_right_columns
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._analyses.sampling import draw_sample, split_sample
from pandas_imbx._errors import ImbxError, counted
from pandas_imbx._intake.probabilities import class_columns
from pandas_imbx._intake.step5_predictions import require_labels
from pandas_imbx._model.out_of_fold import Predicted
from pandas_imbx._model.rows import Rows
from pandas_imbx._results.base import Interval
from pandas_imbx._scores.decisions import best_gains, matrix_scores
from pandas_imbx._scores.estimate import count_kappa, measure_kappa
from pandas_imbx._scores.kappa import cohen_kappa, confusion
from pandas_imbx._scores.rules import best_cut, kappa_offsets
from pandas_imbx._scores.table import OF_PROBABILITIES, measure_outputs
from pandas_imbx._scores.uncertainty import Measured, counted_interval, score_interval
from pandas_imbx._typing import Array, Score

#: From probabilities to classes.
Rule = Callable[[Array], Array]


@dataclass(frozen=True)
class Given:
    """A model's outputs for some rows."""

    rows: Rows
    labels: Array | None
    probabilities: Array | None  # (rows, classes)


@dataclass(frozen=True)
class ModelOutputs:
    """The model's own figures are from ``whole``. ``sampled`` pairs it with our learners."""

    whole: Given
    sampled: Given
    positive: int | None
    given_class: int | None  # the class whose probability was given, if only one was
    epsilon: float  # of the probabilities' dtype, at which scikit-learn clips them

    def measure(self, score: Score) -> tuple[float, Measured] | None:
        """On every row, and on the sample's. None if the score needs probabilities."""
        if self.whole.probabilities is None and score in OF_PROBABILITIES:
            return None
        whole, sampled = (
            measure_outputs(score, given.rows, outputs, self.positive)
            for given, outputs in zip((self.whole, self.sampled), self.outputs(score), strict=True)
        )
        return whole.value, sampled

    def outputs(self, score: Score) -> tuple[Array, Array]:
        """Its own labels if it gave any; else each score gets its best rule, as ours do."""
        whole, sampled = self.whole, self.sampled
        if score not in OF_PROBABILITIES and whole.labels is not None:
            assert sampled.labels is not None
            return whole.labels, sampled.labels
        assert whole.probabilities is not None
        assert sampled.probabilities is not None
        convert: Rule = self._ranks
        if score == "log_loss":
            convert = self._clipped
        elif score not in OF_PROBABILITIES:
            convert = self.best_rule(score)[0]
        return convert(whole.probabilities), convert(sampled.probabilities)

    def best_rule(self, score: Score) -> tuple[Rule, float | None]:
        """The rule, and for two classes its threshold."""
        rows, probabilities, positive = self.whole.rows, self.whole.probabilities, self.positive
        assert probabilities is not None
        if positive is not None:
            cut = best_cut(probabilities[:, positive], rows.y == positive, rows.weights, score)
            return lambda p: np.where(p[:, positive] >= cut, positive, 1 - positive), cut
        if score != "kappa":
            scored = Predicted(**vars(rows), probabilities=probabilities)
            gains = best_gains(matrix_scores(None)[score], scored)
            return lambda p: (p @ gains).argmax(axis=1), None
        # The rule for kappa trusts the probabilities, which does not suit every model.
        offsets = kappa_offsets(probabilities, rows.weights)
        rules: list[Rule] = [lambda p: (p - offsets).argmax(axis=1), lambda p: p.argmax(axis=1)]
        return max(rules, key=lambda rule: measure_kappa(rows, rule(probabilities)).value), None

    def _ranks(self, probabilities: Array) -> Array:
        """Taking small probabilities from 1 would tie them."""
        if self.given_class is None:
            return probabilities
        signs = np.where(np.arange(2) == self.given_class, 1, -1)
        return np.outer(probabilities[:, self.given_class], signs)

    def _clipped(self, probabilities: Array) -> Array:
        return probabilities.clip(self.epsilon, 1 - self.epsilon)


@dataclass(frozen=True)
class Standing:
    """The model's kappa, as it was given and at its best."""

    matrix: Array
    kappa: float
    ci: Interval
    best_kappa: float | None  # None without probabilities
    threshold: float | None


def model_outputs(reading: Reading) -> ModelOutputs:
    vectors, classes, positive = reading.source.vectors, reading.classes, reading.positive()
    rows = draw_sample(reading).sample.drawn_for(split_sample(reading).scored())
    drawn, outputs = read_vectors(reading)
    assert outputs is not None
    require_labels(outputs, classes)
    lines, drawn = outputs.lines, drawn.at(rows.positions)
    if rows.times is not None and reading.train is None:
        lines = lines[lines["time"] >= rows.times.min()]

    def given(rows: Rows, predicted: Array, values: Array) -> Given:
        labels = probabilities = None
        if vectors.predicted is not None:
            labels = predicted.astype(np.intp)
        if vectors.probabilities:
            probabilities = _by_class(values, reading)
        return Given(rows, labels, probabilities)

    values = lines[list(range(len(vectors.probabilities)))].to_numpy(float)
    _require_present("probabilities", lines[np.isnan(values).any(axis=1)])
    if vectors.predicted is not None:
        _require_present("predicted", lines[lines["predicted"] < 0])
    dtypes = {getattr(p.dtype, "numpy_dtype", p.dtype) for p in vectors.probabilities}
    model = ModelOutputs(
        whole=given(_as_rows(lines, len(classes)), lines["predicted"].to_numpy(), values),
        sampled=given(rows, drawn.predicted, drawn.probabilities),
        positive=positive,
        given_class=positive if len(vectors.probabilities) == 1 else None,
        epsilon=float(np.finfo("f4" if dtypes == {np.dtype("f4")} else float).eps),
    )
    if model.sampled.probabilities is not None:
        require_right_columns(model.sampled.probabilities, rows, reading)
    return model


def standing(model: ModelOutputs, level: float) -> Standing:
    rows, (predicted, of_sample) = model.whole.rows, model.outputs("kappa")
    matrix = confusion(rows.one_hot() * rows.weights[:, None], predicted)
    kappa, best_kappa, threshold = cohen_kappa(matrix), None, None
    if model.sampled.rows.times is None:
        low, high = counted_interval(rows, predicted, level)
    else:  # Only the sample knows which rows are close in time.
        count = count_kappa(model.sampled.rows, of_sample)
        low, high = score_interval(kappa, count.variance, count.step, level)
    if model.whole.probabilities is not None:
        rule, threshold = model.best_rule("kappa")
        best_kappa = measure_kappa(rows, rule(model.whole.probabilities)).value
    if rows.sample_weight is None:
        matrix = matrix.round().astype(np.int64)
    return Standing(matrix, kappa, Interval(low, high, level), best_kappa, threshold)


def _as_rows(lines: pd.DataFrame, n_classes: int) -> Rows:
    y, buckets = lines["y"].to_numpy(np.intp), lines["bucket"].to_numpy()
    rows = Rows(y, lines["n_rows"].to_numpy(float), buckets, np.arange(len(y)), n_classes)
    if "weight" not in lines:
        return rows
    weights, squares = lines["weight"].to_numpy(), lines["square"].to_numpy()
    return replace(rows, weights=weights, sample_weight=squares / weights)


def _require_present(option: str, missing: pd.DataFrame) -> None:
    if n_missing := int(missing["n_rows"].sum()):
        raise ImbxError(
            f"{option} is missing on {counted(n_missing, 'row')}. Predict every row, or with "
            "time= the later half, or compare only the rows that have a prediction."
        )


def _by_class(given: Array, reading: Reading) -> Array:
    columns = class_columns(reading.source.vectors.probabilities, reading.classes)
    if columns is not None:
        return given[:, columns]
    return np.hstack([1 - given, given] if reading.positive() == 1 else [given, 1 - given])
