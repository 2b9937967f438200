"""What a model promised, and what it reaches on a batch, with or without the batch's labels.

The *promise* is the confusion matrix of the rows that the study scored out of fold. A *batch* is
some later rows. Classes are in the order of the pipeline's codes. A number of *independent rows* is
an effective sample size, which allows for weights and clusters.

Without labels, the probabilities give an expected confusion matrix. That is right under covariate
shift, where the mix of people has moved. Under label shift, where the class shares have moved, the
probabilities must first be reweighted (Saerens, Latinne and Decaestecker 2002).

The columns tell which it is: under label shift each is distributed as the stored classes were,
mixed by the new shares. That is tested on *indicators*. Each says whether a feature is at most some
value or, if the feature is nominal, whether it has some level.
"""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError
from pandas_imbx._numerics import Array, effective_size, membership
from pandas_imbx._sample.rows import Features, Rows
from pandas_imbx._scores.kappa import chance_disagreement, cohen_kappa, confusion_of, influence
from pandas_imbx._scores.uncertainty import Estimate, score_interval
from pandas_imbx._storage.old_baselines import NO_PROMISE_TO_ESTIMATE_FROM

# These four are judgements.
_MAX_FEATURES = 50  # that get indicators
_MAX_LEVELS = 4  # of a nominal feature that get an indicator, from the commonest
_QUARTILES = (0.25, 0.5, 0.75)  # where the indicators of a numeric feature cut it
_MAX_ROWS = 20_000  # of a batch, from which its indicators and class shares are estimated

# Two limits on ``Promise.excess``, in standard errors. benchmarks/performance.py measures the error
# and the coverage that follow.
_DIFFERENT_Z = 1.0  # Above this, the indicators differ from what was expected.
_SURELY_DIFFERENT_Z = 4.0  # Above this, there is no doubt of it.

# A class's estimated share over its stored share. Covariate shift often drives the estimate under
# this, so label shift is then not the likelier reading. A judgement.
_MIN_SHARE_RATIO = 0.1

# In kappa: how far probabilities that are not quite calibrated can move an estimate, however many
# rows there are. It was set from benchmarks/performance.py.
_MISFIT = 0.08


@dataclass(frozen=True)
class Promise:
    """How a model should do on new rows, and what each class looked like when it was fitted."""

    matrix: Array  # (true classes, predicted classes): shares of all the rows, which sum to 1
    n_scored: float  # the independent rows behind the matrix
    features: Array  # (indicators,): the feature that each looks at
    values: Array  # (indicators,): the cut of a numeric feature, or the code of a level
    means: Array  # (indicators, classes): the share of each class on which an indicator holds
    class_sizes: Array  # (classes,): the independent rows behind the means

    @classmethod
    def of(
        cls, scored: Rows, predicted: Array, rows: Rows, features: Features, mattering: Array
    ) -> "Promise":
        """Counts the promise, at the class shares of the whole table.

        Parameters
        ----------
        scored : Rows
            The rows that were scored out of fold.
        predicted : (scored rows,) array
            The code of the class that each of them got.
        rows, features : Rows and Features
            All the sample's rows, which give the class shares and the means of the indicators.
        mattering : array
            The features that may get indicators.
        """
        matrix = confusion_of(scored, predicted)
        # The scored rows may have other class shares than the table, as in a split by time.
        matrix *= (rows.shares() / matrix.sum(axis=1))[:, None]
        by_cluster = np.bincount(scored.clusters, scored.weights)
        chosen, values = _choose_indicators(features, mattering)
        members = membership(rows.y, rows.n_classes, rows.weights[None])
        means = (members @ _indicators(features, chosen, values)).T / rows.totals()
        n_scored = float(effective_size(by_cluster.sum(), by_cluster @ by_cluster))
        return cls(
            matrix=matrix,
            n_scored=n_scored,
            features=chosen,
            values=values,
            means=means,
            class_sizes=np.maximum(rows.effective_sizes(), 1),
        )

    def at_most(self, kappa: float) -> "Promise":
        """The promise, mixed with guessing until it has no more than this kappa.

        The margins of its matrix stay as they are. The model's blend and threshold were set on the
        very rows that the promise counts. The study set its own without them, so its kappa shows
        how much of the count is hindsight.
        """
        counted = cohen_kappa(self.matrix)
        if counted <= max(kappa, 0):
            return self
        kept = max(kappa, 0) / counted  # With the margins fixed, kappa is linear in the matrix.
        guessing = np.outer(self.matrix.sum(axis=1), self.matrix.sum(axis=0))
        return replace(self, matrix=kept * self.matrix + (1 - kept) * guessing)

    def scored(self) -> "Confusion":
        """The promised matrix as an outcome, from which ``figures_of`` gives its scores."""
        return Confusion(self.matrix, n_rows=self.n_scored, n_for_share=self.n_scored)

    def indicators(self, features: Features) -> Array:
        """(rows, indicators): whether each of the promise's indicators holds for each row."""
        return _indicators(features, self.features, self.values)

    def excess(self, observed: Array, n_rows: float, shares: Array) -> float:
        """How badly the stored classes, mixed in these (classes,) shares, explain a batch.

        ``observed`` is (indicators,): their means over the batch's ``n_rows`` independent rows.
        Each gets a z-score against the mixture. The result is the largest of those, less the
        largest that chance is expected to give, so a batch that fits has about 0 or less.
        """
        if len(observed) == 0:
            return 0.0
        expected = self.means @ shares
        middle = (expected + observed) / 2
        # The batch's binomial variance, kept above 0, and then that of the stored means.
        variance = (middle * (1 - middle) + 1 / n_rows) / n_rows
        variance += (self.means * (1 - self.means)) @ (shares**2 / self.class_sizes)
        largest_z = (np.abs(observed - expected) / np.sqrt(variance)).max()
        # The expected maximum of m absolute normal deviates is at most sqrt(2 ln 2m).
        largest_by_chance = np.sqrt(2 * np.log(2 * len(observed)))
        return float(largest_z - largest_by_chance)


def _choose_indicators(features: Features, mattering: Array) -> tuple[Array, Array]:
    """The feature and the value of each indicator, as two (indicators,) arrays.

    The first features of ``mattering`` get one for each of their commonest levels or quartiles.
    """
    chosen: list[int] = []
    values: list[float] = []
    for feature in mattering[:_MAX_FEATURES].tolist():
        column = pd.Series(features.x[:, feature]).dropna()
        if features.is_nominal[feature]:
            marks = column.value_counts().index[:_MAX_LEVELS].tolist()
        else:
            marks = column.quantile(_QUARTILES, interpolation="lower").dropna().unique().tolist()
        chosen += [feature] * len(marks)
        values += marks
    return np.array(chosen, np.intp), np.array(values, float)


def _indicators(features: Features, chosen: Array, values: Array) -> Array:
    """(rows, indicators): whether a chosen feature is its value, or if numeric at most that."""
    x = features.x[:, chosen]
    return np.where(features.is_nominal[chosen], x == values, x <= values)


class Confusion(NamedTuple):
    """An outcome: a confusion matrix of shares, with the sizes that its intervals rest on."""

    matrix: Array  # (true classes, predicted classes), which sums to 1
    n_rows: float  # the independent rows that would give kappa and recall their variance
    n_for_share: float  # the same for the class shares and precision; fewer if those are estimated


@dataclass(frozen=True)
class Batch:
    """What the model made of some later rows, ready to be scored with or without labels."""

    probabilities: Array  # (rows, classes)
    predicted: Array  # (rows,): the code of the class that each row got
    indicators: Array  # (rows, indicators): those of the promise, or none if there is no promise
    weights: Array  # (rows,)
    n_rows: float  # the independent rows that the batch amounts to

    def counted(self, y: Array) -> Confusion:
        """The confusion matrix against the true classes.

        ``y`` is (rows,) codes. A row with -1 has no label, and is left out.
        """
        n_classes = self.probabilities.shape[1]
        matrix = self._matrix(y[:, None] == np.arange(n_classes))
        n_rows = self.n_rows * np.average(y >= 0, weights=self.weights)
        return Confusion(matrix, n_rows=n_rows, n_for_share=n_rows)

    def expected(self, promise: Promise | None) -> list[Confusion]:
        """The confusion matrices to expect without labels, under covariate and label shift.

        The likelier one comes first, and the other follows unless the indicators rule it out.
        """
        if promise is None:
            raise ImbxError(NO_PROMISE_TO_ESTIMATE_FROM)
        shares = promise.matrix.sum(axis=1)

        # 1. Under covariate shift the probabilities hold as they are. They have the error of the
        # rows that they were learned from, so the two variances add.
        n_rows = 1 / (1 / self.n_rows + 1 / promise.n_scored)
        covariate_shift = Confusion(self._matrix(self.probabilities), n_rows, n_for_share=n_rows)

        # 2. Under label shift they are reweighted by Bayes' rule, to class shares that are
        # estimated from some evenly spaced rows.
        some = np.linspace(0, len(self.weights) - 1, min(len(self.weights), _MAX_ROWS)).astype(int)
        weights = self.weights[some] / self.weights[some].sum()
        ratios = self.probabilities / shares
        new_shares = _likeliest_shares(ratios[some], weights, shares)
        reweighted = ratios * new_shares + np.finfo(float).tiny
        reweighted /= reweighted.sum(axis=1, keepdims=True)
        # A row says as much about the shares as the model explains of its label's variance, which
        # is taken to be its kappa.
        information = max(cohen_kappa(promise.matrix), 1 / n_rows)
        label_shift = Confusion(self._matrix(reweighted), n_rows, n_for_share=n_rows * information)

        # 3. Label shift is the likelier if the new shares explain the indicators. It stands alone
        # if the stored shares surely do not.
        observed = weights @ self.indicators[some]
        n_observed = self.n_rows * len(some) / len(self.weights)
        excess_at_stored = promise.excess(observed, n_observed, shares)
        excess_at_new = promise.excess(observed, n_observed, new_shares)
        if excess_at_new > _SURELY_DIFFERENT_Z:
            return [covariate_shift]
        if excess_at_new > _DIFFERENT_Z or (new_shares < _MIN_SHARE_RATIO * shares).any():
            return [covariate_shift, label_shift]
        if excess_at_stored > _SURELY_DIFFERENT_Z:
            return [label_shift]
        return [label_shift, covariate_shift]

    def _matrix(self, soft_labels: Array) -> Array:
        """(true classes, predicted classes) shares of the weighted rows.

        ``soft_labels`` is (rows, classes): how much of each row belongs to each true class.
        """
        by_prediction = membership(self.predicted, soft_labels.shape[1], self.weights[None])
        matrix = np.asarray(by_prediction @ soft_labels, float).T
        return np.asarray(matrix / matrix.sum())


def _likeliest_shares(ratios: Array, weights: Array, start: Array) -> Array:
    """The (classes,) maximum-likelihood estimate of a batch's class shares, under label shift.

    ``ratios`` is (rows, classes): each probability over its class's stored share, which is the
    row's likelihood in that class up to a factor. The (rows,) ``weights`` sum to 1. Saerens and
    others use expectation-maximisation; L-BFGS reaches the same maximum in far fewer steps.
    """
    from scipy.optimize import minimize
    from scipy.special import softmax

    def loss(logits: Array) -> tuple[float, Array]:
        """The negative log likelihood of the shares, and its gradient in their logits."""
        shares = softmax(logits)
        likelihoods = ratios @ shares + np.finfo(float).tiny
        return -weights @ np.log(likelihoods), shares * (1 - (weights / likelihoods) @ ratios)

    return np.asarray(softmax(minimize(loss, np.log(start), jac=True, method="L-BFGS-B").x))


def kappa_of(outcomes: list[Confusion], confidence_level: float) -> Estimate:
    """The first outcome's kappa, with an interval that covers those of all the outcomes."""
    return _spanning([_kappa(scored, confidence_level) for scored in outcomes])


def _kappa(scored: Confusion, confidence_level: float) -> Estimate:
    """One outcome's kappa, with a score interval from its variance by the delta method."""
    matrix = scored.matrix
    if chance_disagreement(matrix) <= 0:  # All rows have one class, and got it.
        return Estimate(np.nan, low=-1, high=1)
    kappa = cohen_kappa(matrix)
    variance = (matrix * influence(matrix) ** 2).sum() / scored.n_rows
    step = 1 / (scored.n_rows * chance_disagreement(matrix))  # the effect of one more error
    return Estimate(kappa, *score_interval(kappa, variance, step, confidence_level))


def _rate(hits: float, whole: float, n_rows: float, confidence_level: float) -> Estimate:
    """The rate ``hits / whole``, with the score interval of Wilson (1927).

    Both are shares of ``n_rows`` independent rows. statsmodels has the interval too, but is slow
    beside the scoring of a small batch.
    """
    if whole <= 0:
        return Estimate(np.nan, low=0, high=1)
    rate = min(hits / whole, 1)
    z2_over_n = NormalDist().inv_cdf((1 + confidence_level) / 2) ** 2 / (n_rows * whole)
    centre = (rate + z2_over_n / 2) / (1 + z2_over_n)
    half_width = math.sqrt(z2_over_n * rate * (1 - rate) + z2_over_n**2 / 4) / (1 + z2_over_n)
    low, high = max(centre - half_width, 0), min(centre + half_width, 1)
    return Estimate(rate, min(low, rate), max(high, rate))  # Rounding must not leave the rate out.


def _spanning(figures: list[Estimate]) -> Estimate:
    """The first estimate, with the narrowest interval that holds all their intervals."""
    return Estimate(figures[0].estimate, min(f.low for f in figures), max(f.high for f in figures))


def with_misfit(kappa: Estimate) -> Estimate:
    """Widens the interval of a kappa that was estimated without labels.

    The probabilities behind it are never quite calibrated. That error is added in quadrature.
    """
    below = math.hypot(kappa.estimate - kappa.low, _MISFIT)
    above = math.hypot(kappa.high - kappa.estimate, _MISFIT)
    if math.isnan(kappa.estimate):
        return kappa
    return Estimate(kappa.estimate, max(kappa.estimate - below, -1), min(kappa.estimate + above, 1))


def figures_of(
    outcomes: list[Confusion], positive: int | None, level: float
) -> dict[str, Estimate]:
    """The scores of ``BlendClassifier.performance`` by name, with intervals at this level.

    They are kappa and, if there is a ``positive`` class, its recall, precision and share. Each
    estimate is that of the first outcome, and each interval covers those of all the outcomes.
    """
    figures = {"kappa": kappa_of(outcomes, level)}
    if positive is None:
        return figures
    rates = []
    for matrix, n_rows, n_for_share in outcomes:
        hits, share = matrix[positive, positive], matrix[positive].sum()
        recall = _rate(hits, share, n_rows, level)
        precision = _rate(hits, matrix[:, positive].sum(), n_for_share, level)
        rates.append([recall, precision, _rate(share, 1, n_for_share, level)])
    for position, name in enumerate(["recall", "precision", "share"]):
        figures[name] = _spanning([of_outcome[position] for of_outcome in rates])
    return figures
