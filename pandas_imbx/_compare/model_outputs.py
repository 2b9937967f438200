"""Gathers and checks the labels and probabilities that a user's model gave, and scores them.

The outputs are held twice: for every scored row of the frame, which gives the model's own figures,
and for the drawn rows that our learners scored, which gives paired differences.

The first are held as *pooled rows*. Each stands for one or more rows of the frame that agree in
class, prediction, segment and bucket of groups. With probabilities or times, nothing is pooled, and
each stands for one row, or with ``counts=`` for that row's cases. An *absent* class is one that the
model predicts and no row has.
"""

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

#: A decision rule: from (rows, classes) probabilities to (rows,) class codes.
Rule = Callable[[Array], Array]

# Stretches of time within which errors may be correlated: as many as a sample's scored half has.
_N_TIME_BLOCKS = 20
# Standard errors of evidence before probabilities are refused as being in the wrong order.
_MIN_Z_SCORE = 3.0  # a judgement
# The remedy that those errors give.
_NAME_THEM = (
    "Put the columns in the sorted order of the classes, or name each after its class, as in "
    "pd.DataFrame(probabilities, df.index, model.classes_)."
)


@dataclass(frozen=True)
class Given:
    """A model's outputs for some rows."""

    rows: Rows
    labels: Array | None  # (rows,) predicted class codes; None without ``predicted=``
    probabilities: Array | None  # (rows, classes); None without ``probabilities=``


@dataclass(frozen=True)
class ModelOutputs:
    """A model's outputs on the whole frame and on our sample, with the means to score them."""

    whole: Given  # for every scored row of the frame, as pooled rows
    n_rows: Array  # (pooled rows,): how many of the frame's rows each stands for
    sampled: Given  # for the drawn rows that our learners scored
    positive: int | None  # the positive class's code; None with more than two classes
    given_class: int | None  # the class whose probability was given, if only one was
    segments: dict[tuple[Any, ...], Array]  # for each value of ``by``, its positions in ``whole``
    absent: list[Any]  # the absent classes' labels; they share the code after the last class's
    epsilon: float  # the machine epsilon of the probabilities' dtype, where scikit-learn clips
    is_ranking: bool  # The "probabilities" are scores outside 0 to 1, which only rank the rows.
    cache: Cache = field(default_factory=Cache)  # of ``best_rule``

    def measure(self, score: Score) -> tuple[float, Measured] | None:
        """Measures a score, or returns None if the outputs do not allow it.

        The pair has the score's value on ``whole``, and its measurement on ``sampled``, with the
        influence values that a paired difference needs.
        """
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
        """The predicted class codes of ``whole``: as given, or else by the best rule for kappa."""
        return self.outputs("kappa")[0]

    def rows_of(self, given: Given, score: Score) -> Rows:
        """The rows on which to measure a score.

        A score of labels counts any absent classes as one more class.
        """
        if self.absent and score not in OF_PROBABILITIES:
            return replace(given.rows, n_classes=given.rows.n_classes + 1)
        return given.rows

    def outputs(self, score: Score) -> tuple[Array, Array]:
        """What a score is computed from, for ``whole`` and for ``sampled``.

        A score of probabilities gets (rows, classes) values. Any other gets (rows,) class codes:
        the model's labels if it gave any, and otherwise those of the score's best rule, which is
        how our learners are treated.
        """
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
            convert, _ = self.best_rule(score)
        return convert(whole.probabilities), convert(sampled.probabilities)

    @cached
    def best_rule(self, score: Score) -> tuple[Rule, float | None]:
        """The decision rule that is best for a score of labels, and its threshold if it has one.

        It is chosen on ``whole``. Two classes get the cut that does best on these very labels. More
        classes get the rule that would be best if the probabilities were true, and no threshold.
        """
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
        """(rows, classes) values that order the rows as each class's probability does.

        If only one class's probability p was given, the other class gets -p. Its 1 - p would round
        very small values of p to ties.
        """
        if self.given_class is None:
            return probabilities
        signs = np.where(np.arange(2) == self.given_class, 1, -1)
        return np.outer(probabilities[:, self.given_class], signs)

    def _clipped(self, probabilities: Array) -> Array:
        return probabilities.clip(self.epsilon, 1 - self.epsilon)


@dataclass(frozen=True)
class ModelKappa:
    """The model's kappa, as it was given and at its best."""

    #: (classes, classes): the confusion matrix, with the true classes in its rows. Any absent
    #: classes add one row and one column.
    matrix: Array
    kappa: float  # of the given labels, or without any, of the best rule
    ci: Interval
    best_kappa: float | None  # of the best rule on the probabilities; None without them
    threshold: float | None  # that rule's cut on the positive class, if there are two classes
    output: str  # the words for what the threshold cuts, such as "probability"


def model_outputs(analysis: Analysis, is_paired: bool = True) -> ModelOutputs:
    """Reads the call's ``predicted`` and ``probabilities``, and refuses any that cannot be right.

    ``is_paired`` says that they will be held against our learners, which needs the sample and
    its folds. Otherwise ``sampled`` is the same as ``whole``.

    Scores outside 0 to 1 are taken as a ranking. Of two columns, each class gets its margin over
    the other. More are scaled and passed through a softmax, so that the rules for probabilities
    apply.
    """
    from scipy.special import softmax

    vectors = analysis.source.vectors
    classes = analysis.classes
    positive = analysis.positive
    called = analysis.call_vectors() if is_paired else None
    outputs = called.outputs if called else outputs_alone(analysis.source)
    assert outputs is not None
    require_labels(outputs, classes)
    pooled = outputs.pooled
    if is_paired:
        rows = analysis.sample.drawn_for(analysis.folds.scored())
        if rows.times is not None and analysis.train is None:
            # Our learners score only the later rows, so the model is judged on those too.
            pooled = pooled[pooled["time"] >= rows.times.min()]
    elif "time" in pooled:
        require_every_time(int(pooled["time"].isna().sum()))
    values = pooled[list(range(len(vectors.probabilities)))].to_numpy(float)
    _require_present("probabilities", pooled[~np.isfinite(values).all(axis=1)])
    is_ranking = are_scores(values)
    if is_ranking:
        _require_no_code(values)
    spread = values.std() if is_ranking else 0
    is_margin = is_ranking and values.shape[1] == 2

    def given(rows: Rows, predicted: Array, values: Array) -> Given:
        """The outputs of some rows, from (rows,) class codes and (rows, given columns) values."""
        labels = probabilities = None
        if vectors.predicted is not None:
            labels = predicted.astype(np.intp)
        if vectors.probabilities:
            if not is_ranking:
                values = values.clip(0, 1)
            elif is_margin:
                values = values - values[:, ::-1]
            elif values.shape[1] > 1:
                values = softmax(values / (spread or 1), axis=1)
            probabilities = _by_class(values, analysis, outputs.unknown)
        return Given(rows, labels, probabilities)

    if vectors.predicted is not None:
        _require_present("predicted", pooled[pooled["predicted"] < 0])
    dtypes = {getattr(p.dtype, "numpy_dtype", p.dtype) for p in vectors.probabilities}
    precision = "f4" if dtypes == {np.dtype("f4")} else float
    whole = sampled = given(_as_rows(pooled, len(classes)), pooled["predicted"].to_numpy(), values)
    if called:
        drawn = called.drawn.at(rows.positions)
        sampled = given(rows, drawn.predicted, drawn.probabilities)
    model = ModelOutputs(
        whole=whole,
        n_rows=pooled["n_rows"].to_numpy(),
        sampled=sampled,
        positive=positive,
        given_class=positive if len(vectors.probabilities) == 1 else None,
        segments={
            outputs.segments[number]: np.asarray(members)  # type: ignore[call-overload]
            for number, members in pooled.groupby("segment").indices.items()
        },
        absent=outputs.unknown,
        epsilon=float(np.finfo(precision).eps),
        is_ranking=is_ranking,
    )
    if sampled.probabilities is not None:
        rows = sampled.rows
        if not is_paired and vectors.groups is None:
            # Without groups all rows have the same bucket, which would count as one cluster.
            rows = replace(rows, clusters=np.arange(len(rows)))
        require_right_columns(sampled.probabilities, rows, analysis)
    return model


def model_kappa(model: ModelOutputs, confidence_level: float) -> ModelKappa:
    """The model's confusion matrix and kappa on every scored row, and its best rule's kappa."""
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
    output = "probability"
    if model.is_ranking:
        output = "margin in score" if model.given_class is None else "score"
    return ModelKappa(
        matrix=matrix,
        kappa=kappa,
        ci=Interval(low, high, confidence_level),
        best_kappa=best_kappa,
        threshold=threshold,
        output=output,
    )


def _as_rows(pooled: pd.DataFrame, n_classes: int) -> Rows:
    """The pooled rows as ``Rows``, each weighted by all the rows that it stands for.

    ``pooled`` is the table of ``Outputs.pooled``. Its buckets, into which the groups were hashed,
    serve as clusters.
    """
    y, buckets = pooled["y"].to_numpy(np.intp), pooled["bucket"].to_numpy()
    rows = Rows(
        y=y,
        weights=pooled["n_rows"].to_numpy(float),
        clusters=buckets,
        positions=np.arange(len(y)),
        n_classes=n_classes,
    )
    if "weight" in pooled:
        weights, squares = pooled["weight"].to_numpy(), pooled["square"].to_numpy()
        # Variances need the sum of the squared weights, which is weights * sample_weight.
        rows = replace(rows, weights=weights, sample_weight=squares / weights)
    if "time" in pooled:
        rows = in_time_blocks(replace(rows, times=pooled["time"].to_numpy()), _N_TIME_BLOCKS)
    return rows


def _require_present(option: str, missing: pd.DataFrame) -> None:
    """Raises if there are any ``missing`` pooled rows, which lack a value for this option."""
    if n_missing := int(missing["n_rows"].sum()):
        raise ImbxError(
            f"{option} is missing on {counted(n_missing, 'row')}. Predict every row, or with "
            "time= the later half, or compare only the rows that have a prediction."
        )


def _require_no_code(values: Array) -> None:
    """Raises if the lowest or highest score looks like a code for a missing value, such as -999.

    Such a code would pass for a real score, and turn probabilities into a mere ranking.
    """
    for end in (values.min(), values.max()):
        others = values[values != end]
        if len(others) == 0 or not (are_scores(end) and is_sentinel_like(end)):
            continue
        are_probabilities = not are_scores(others) and (others % 1).any()
        is_only_negative = end < -1 and others.min() >= 0
        if are_probabilities or is_only_negative:
            raise ImbxError(
                f"probabilities holds {end:g}, which seems to stand for a missing value. Predict "
                "every row, or compare only the rows that have a prediction."
            )


def _by_class(given: Array, analysis: Analysis, absent: list[Any]) -> Array:
    """Turns (rows, given columns) into (rows, classes), in the order of the class codes.

    A single column is the positive class's, and the other class gets 1 less that.
    """
    columns = class_columns(analysis.source.vectors.probabilities, analysis.classes, absent)
    if columns is not None:
        return given[:, columns]
    return np.hstack([1 - given, given] if analysis.positive == 1 else [given, 1 - given])


def require_right_columns(probabilities: Array, rows: Rows, analysis: Analysis) -> None:
    """Raises if the columns of (rows, classes) probabilities clearly belong to other classes.

    The signs are a ROC AUC clearly under 0.5 or, with more than two classes, another order of the
    columns that fits clearly better.
    """
    labels = analysis.classes.labels
    positive = analysis.positive
    if positive is None and (owners := _other_owners(probabilities, rows)):
        swaps = listing(owners, lambda j: f"{quote(labels[j])} fits {quote(labels[owners[j]])}")
        raise ImbxError(
            f"The columns of probabilities seem to be in another order: the one taken for {swaps}. "
            f"{_NAME_THEM}"
        )
    auc = roc_auc(rows, probabilities)
    delong_variance = variance_of_sum(auc.influence_values, rows)
    # That fails if a class has few rows. Under shuffled labels, the Mann-Whitney variance is about
    # 1 / (12 n), where n is the size of the smallest class.
    null_variance = (1 / np.bincount(rows.y).clip(1)).max() / 12
    variance = max(delong_variance, null_variance)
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
    """Maps each column that seems to be misplaced to the class that it belongs to.

    Columns are matched to classes so that the sum of their ROC AUCs is largest, which is a linear
    assignment problem. The result is empty unless the moved columns clearly gain, on average.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.stats import rankdata

    sizes = np.bincount(rows.y)
    ranks = rankdata(probabilities, axis=0) / len(rows) - 0.5
    # (classes, columns): each column's ROC AUC for each class against the rest, from rank sums.
    auc = 0.5 + rows.one_hot().T @ ranks / (sizes * (1 - sizes / len(rows)))[:, None]
    classes, columns = linear_sum_assignment(auc, maximize=True)
    moved = np.flatnonzero(classes != columns)
    # The standard error of a difference between two ROC AUCs, under shuffled labels.
    errors = np.sqrt(2 / (12 * rows.clusters_per_class() * (1 - sizes / len(rows))))
    z_scores = ((auc[classes, columns] - auc.diagonal()) / errors)[moved]
    if len(moved) == 0 or z_scores.mean() < _MIN_Z_SCORE:
        return {}
    return dict(sorted(zip(columns[moved].tolist(), moved.tolist(), strict=True)))
