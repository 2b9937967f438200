"""What a user's model gave, on every scored row and on those that our learners scored."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._cache import Cache, cached
from pandas_imbx._errors import ImbxError, counted, listing, quote
from pandas_imbx._intake.cells import is_sentinel_like
from pandas_imbx._intake.outputs import are_scores, class_columns, require_labels
from pandas_imbx._intake.times import require_every_time
from pandas_imbx._learners.blend import Predicted
from pandas_imbx._numerics import Array
from pandas_imbx._options import Score
from pandas_imbx._sample.drawing import outputs_alone
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.splits import in_time_blocks
from pandas_imbx._scores.kappa import best_cut, confusion_of, kappa_offsets
from pandas_imbx._scores.scores import (
    OF_PROBABILITIES,
    best_gains,
    matrix_scores,
    measure_outputs,
    roc_auc,
)
from pandas_imbx._scores.uncertainty import (
    Measured,
    classifier_kappa,
    measure_kappa,
    variance_of_sum,
)
from pandas_imbx._storage.result import Interval

#: From probabilities to classes.
Rule = Callable[[Array], Array]

_N_TIME_BLOCKS = 20  # as many as the scored half of a sample has
_MIN_Z_SCORE = 3.0  # standard errors
_NAME_THEM = (
    "Put the columns in the sorted order of the classes, or name each after its class, as in "
    "pd.DataFrame(probabilities, df.index, model.classes_)."
)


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
    n_rows: Array  # that each line of ``whole`` sums up
    sampled: Given
    positive: int | None
    given_class: int | None  # the class whose probability was given, if only one was
    segments: dict[tuple[Any, ...], Array]  # for each value of by, its lines of ``whole``
    absent: list[Any]  # classes that it predicted and no row has; they share one more code
    epsilon: float  # of the probabilities' dtype, at which scikit-learn clips them
    is_ranking: bool  # The probabilities are other scores, which say nothing of calibration.
    cache: Cache = field(default_factory=Cache)

    def measure(self, score: Score) -> tuple[float, Measured] | None:
        """On every row, and on the sample's. None if the score needs probabilities."""
        if self.whole.probabilities is None and score in OF_PROBABILITIES:
            return None
        if self.is_ranking and score == "log_loss":
            return None
        if self.absent and score == "quadratic_kappa":  # Their place in the order is not known.
            return None
        whole, sampled = (
            measure_outputs(score, self.rows_of(given, score), outputs, self.positive)
            for given, outputs in zip((self.whole, self.sampled), self.outputs(score), strict=True)
        )
        return whole.value, sampled

    def labels(self) -> Array:
        """For ``whole``: the model's own, or else those of its best threshold."""
        return self.outputs("kappa")[0]

    def rows_of(self, given: Given, score: Score) -> Rows:
        if self.absent and score not in OF_PROBABILITIES:
            return replace(given.rows, n_classes=given.rows.n_classes + 1)
        return given.rows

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

    @cached
    def best_rule(self, score: Score) -> tuple[Rule, float | None]:
        """The rule, and for two classes its threshold."""
        rows = self.whole.rows
        probabilities = self.whole.probabilities
        positive = self.positive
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
class ModelKappa:
    """The model's kappa, as it was given and at its best."""

    matrix: Array
    kappa: float
    ci: Interval
    best_kappa: float | None  # None without probabilities
    threshold: float | None
    output: str  # what that cuts: a "probability" or a "score"


def model_outputs(analysis: Analysis, is_paired: bool = True) -> ModelOutputs:
    """Unless it ``is_paired`` with our learners, ``sampled`` is ``whole``."""
    from scipy.special import softmax

    vectors = analysis.source.vectors
    classes = analysis.classes
    positive = analysis.positive
    called = analysis.call_vectors() if is_paired else None
    outputs = called.outputs if called else outputs_alone(analysis.source)
    assert outputs is not None
    require_labels(outputs, classes)
    lines = outputs.lines
    if is_paired:
        rows = analysis.sample.drawn_for(analysis.folds.scored())
        if rows.times is not None and analysis.train is None:
            lines = lines[lines["time"] >= rows.times.min()]
    elif "time" in lines:
        require_every_time(int(lines["time"].isna().sum()))
    values = lines[list(range(len(vectors.probabilities)))].to_numpy(float)
    _require_present("probabilities", lines[~np.isfinite(values).all(axis=1)])
    is_ranking = are_scores(values)
    if is_ranking:
        _require_no_code(values)
    spread = values.std() if is_ranking else 0

    def given(rows: Rows, predicted: Array, values: Array) -> Given:
        labels = probabilities = None
        if vectors.predicted is not None:
            labels = predicted.astype(np.intp)
        if vectors.probabilities:
            if not is_ranking:
                values = values.clip(0, 1)
            elif values.shape[1] > 1:
                values = softmax(values / (spread or 1), axis=1)
            probabilities = _by_class(values, analysis, outputs.unknown)
        return Given(rows, labels, probabilities)

    if vectors.predicted is not None:
        _require_present("predicted", lines[lines["predicted"] < 0])
    dtypes = {getattr(p.dtype, "numpy_dtype", p.dtype) for p in vectors.probabilities}
    whole = sampled = given(_as_rows(lines, len(classes)), lines["predicted"].to_numpy(), values)
    if called:
        drawn = called.drawn.at(rows.positions)
        sampled = given(rows, drawn.predicted, drawn.probabilities)
    model = ModelOutputs(
        whole=whole,
        n_rows=lines["n_rows"].to_numpy(),
        sampled=sampled,
        positive=positive,
        given_class=positive if len(vectors.probabilities) == 1 else None,
        segments={
            outputs.segments[number]: np.asarray(members)  # type: ignore[call-overload]
            for number, members in lines.groupby("segment").indices.items()
        },
        absent=outputs.unknown,
        epsilon=float(np.finfo("f4" if dtypes == {np.dtype("f4")} else float).eps),
        is_ranking=is_ranking,
    )
    if sampled.probabilities is not None:
        rows = sampled.rows
        if not is_paired and vectors.groups is None:  # Then the lines are all in one bucket.
            rows = replace(rows, clusters=np.arange(len(rows)))
        require_right_columns(sampled.probabilities, rows, analysis)
    return model


def model_kappa(model: ModelOutputs, confidence_level: float) -> ModelKappa:
    rows = model.rows_of(model.whole, "kappa")
    predicted = model.labels()
    matrix = confusion_of(rows, predicted)
    best_kappa = None
    threshold = None
    kappa, low, high = classifier_kappa(rows, predicted, confidence_level)
    if model.whole.probabilities is not None:
        rule, threshold = model.best_rule("kappa")
        best_kappa = measure_kappa(rows, rule(model.whole.probabilities)).value
    if rows.sample_weight is None:
        matrix = matrix.round().astype(np.int64)
    output = "score" if model.is_ranking else "probability"
    return ModelKappa(
        matrix, kappa, Interval(low, high, confidence_level), best_kappa, threshold, output
    )


def _as_rows(lines: pd.DataFrame, n_classes: int) -> Rows:
    y, buckets = lines["y"].to_numpy(np.intp), lines["bucket"].to_numpy()
    rows = Rows(y, lines["n_rows"].to_numpy(float), buckets, np.arange(len(y)), n_classes)
    if "weight" in lines:
        weights, squares = lines["weight"].to_numpy(), lines["square"].to_numpy()
        rows = replace(rows, weights=weights, sample_weight=squares / weights)
    if "time" in lines:
        rows = in_time_blocks(replace(rows, times=lines["time"].to_numpy()), _N_TIME_BLOCKS)
    return rows


def _require_present(option: str, missing: pd.DataFrame) -> None:
    if n_missing := int(missing["n_rows"].sum()):
        raise ImbxError(
            f"{option} is missing on {counted(n_missing, 'row')}. Predict every row, or with "
            "time= the later half, or compare only the rows that have a prediction."
        )


def _require_no_code(values: Array) -> None:
    """One such as -999 would be the lowest score, and make a ranking of the probabilities."""
    for end in (values.min(), values.max()):
        others = values[values != end]
        if len(others) == 0 or not (are_scores(end) and is_sentinel_like(end)):
            continue
        are_probabilities = not are_scores(others) and (others % 1).any()
        if are_probabilities or (end < -1 and others.min() >= 0):
            raise ImbxError(
                f"probabilities holds {end:g}, which seems to stand for a missing value. Predict "
                "every row, or compare only the rows that have a prediction."
            )


def _by_class(given: Array, analysis: Analysis, absent: list[Any]) -> Array:
    columns = class_columns(analysis.source.vectors.probabilities, analysis.classes, absent)
    if columns is not None:
        return given[:, columns]
    return np.hstack([1 - given, given] if analysis.positive == 1 else [given, 1 - given])


def require_right_columns(probabilities: Array, rows: Rows, analysis: Analysis) -> None:
    labels = analysis.classes.labels
    positive = analysis.positive
    if positive is None and (owners := _other_owners(probabilities, rows)):
        swaps = listing(owners, lambda j: f"{quote(labels[j])} fits {quote(labels[owners[j]])}")
        raise ImbxError(
            f"The columns of probabilities seem to be in another order: the one taken for {swaps}. "
            f"{_NAME_THEM}"
        )
    auc = roc_auc(rows, probabilities)
    # The second term is the variance under shuffled labels, which holds when few rows are rare.
    variance = max(
        variance_of_sum(auc.influence_values, rows), (1 / np.bincount(rows.y).clip(1)).max() / 12
    )
    if auc.value >= 0.5 - _MIN_Z_SCORE * np.sqrt(variance):
        return
    remedy = _NAME_THEM
    if positive is not None:
        taken, other = (quote(labels[c]) for c in (positive, 1 - positive))
        if len(analysis.source.vectors.probabilities) == 1:
            remedy = (
                f"They were taken for class {taken}. Pass that class's column, or say with "
                f"positive={other} that they are the other's."
            )
        else:
            remedy += " Or pass one column, and name its class in positive=."
    raise ImbxError(f"probabilities run against the labels: ROC AUC is {auc.value:.2f}. {remedy}")


def _other_owners(probabilities: Array, rows: Rows) -> dict[int, int]:
    """The columns that clearly rank another class better than their own, each with that class."""
    from scipy.optimize import linear_sum_assignment
    from scipy.stats import rankdata

    sizes = np.bincount(rows.y)
    ranks = rankdata(probabilities, axis=0) / len(rows) - 0.5
    auc = 0.5 + rows.one_hot().T @ ranks / (sizes * (1 - sizes / len(rows)))[:, None]
    classes, columns = linear_sum_assignment(auc, maximize=True)
    moved = np.flatnonzero(classes != columns)
    # The error of a difference between two ROC AUCs, under shuffled labels.
    errors = np.sqrt(2 / (12 * rows.clusters_per_class() * (1 - sizes / len(rows))))
    gains = ((auc[classes, columns] - auc.diagonal()) / errors)[moved]
    if len(moved) == 0 or gains.mean() < _MIN_Z_SCORE:
        return {}
    return dict(sorted(zip(columns[moved].tolist(), moved.tolist(), strict=True)))
