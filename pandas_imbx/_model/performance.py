"""What a model promised, and what it reaches on a batch, with or without its labels.

Without labels, the probabilities give an expected confusion matrix. That is right if the mix of
people has moved. If the class shares have moved instead, the probabilities must first be reweighted
(Saerens, Latinne and Decaestecker 2002). The columns tell which it is: in the second case each is
distributed as the stored classes were, mixed by the new shares.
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

_MAX_FEATURES, _MAX_LEVELS = 50, 4  # that have indicators
_QUARTILES = (0.25, 0.5, 0.75)
_MAX_ROWS = 20_000  # of a batch, that show its indicators and class shares
# In standard errors beyond the largest that chance is expected to give among the indicators: from
# the first they differ, and from the second there is no doubt of it. benchmarks/performance.py
# measures the error and the coverage that follow.
_DIFFERENT_Z, _SURELY_DIFFERENT_Z = 1.0, 4.0
# Of a class's share. Reweighting drives it under this on many a batch of other people.
_MIN_SHARE_RATIO = 0.1
# In kappa: how far probabilities that are not quite calibrated can move an estimate, however many
# rows there are. It is what the interval missed in benchmarks/performance.py.
_MISFIT = 0.08


@dataclass(frozen=True)
class Promise:
    """From the rows that the study scored. Classes are in the order of the pipeline's codes."""

    matrix: Array  # the share of each true class, in rows, that got each prediction
    n_scored: float  # the independent rows behind it
    # An indicator says that a feature is at most a value, or if it is nominal, that it is that.
    features: Array
    values: Array
    means: Array  # (indicators, classes)
    class_sizes: Array  # the independent rows behind those

    @classmethod
    def of(
        cls, scored: Rows, predicted: Array, rows: Rows, features: Features, mattering: Array
    ) -> "Promise":
        """``rows`` are all of the sample's, and have these ``features``."""
        matrix = confusion_of(scored, predicted)
        matrix *= (rows.shares() / matrix.sum(axis=1))[:, None]
        by_cluster = np.bincount(scored.clusters, scored.weights)
        chosen, values = _choose_indicators(features, mattering)
        members = membership(rows.y, rows.n_classes, rows.weights[None])
        means = (members @ _indicators(features, chosen, values)).T / rows.totals()
        n_scored = float(effective_size(by_cluster.sum(), by_cluster @ by_cluster))
        return cls(matrix, n_scored, chosen, values, means, np.maximum(rows.effective_sizes(), 1))

    def at_most(self, kappa: float) -> "Promise":
        """Mixed with guessing until it has no more than this kappa. Its margins stay as they are.

        The model's blend and threshold were set on the very rows that the promise counts. The study
        set its own without them, so it shows how much of the count is hindsight.
        """
        counted = cohen_kappa(self.matrix)
        if counted <= max(kappa, 0):
            return self
        kept = max(kappa, 0) / counted
        guessing = np.outer(self.matrix.sum(axis=1), self.matrix.sum(axis=0))
        return replace(self, matrix=kept * self.matrix + (1 - kept) * guessing)

    def scored(self) -> "Confusion":
        return Confusion(self.matrix, self.n_scored, self.n_scored)

    def indicators(self, features: Features) -> Array:
        return _indicators(features, self.features, self.values)

    def excess(self, observed: Array, n_rows: float, shares: Array) -> float:
        """How far the indicators lie from the stored classes' when those are mixed like this."""
        if len(observed) == 0:
            return 0.0
        expected = self.means @ shares
        middle = (expected + observed) / 2
        variance = (middle * (1 - middle) + 1 / n_rows) / n_rows
        variance += (self.means * (1 - self.means)) @ (shares**2 / self.class_sizes)
        largest = (np.abs(observed - expected) / np.sqrt(variance)).max()
        return float(largest - np.sqrt(2 * np.log(2 * len(observed))))


def _choose_indicators(features: Features, mattering: Array) -> tuple[Array, Array]:
    chosen: list[int] = []
    values: list[float] = []
    for feature in mattering[:_MAX_FEATURES].tolist():
        column = pd.Series(features.x[:, feature]).dropna()
        if features.is_nominal[feature]:
            own = column.value_counts().index[:_MAX_LEVELS].tolist()
        else:
            own = column.quantile(_QUARTILES, interpolation="lower").dropna().unique().tolist()
        chosen += [feature] * len(own)
        values += own
    return np.array(chosen, np.intp), np.array(values, float)


def _indicators(features: Features, chosen: Array, values: Array) -> Array:
    x = features.x[:, chosen]
    return np.where(features.is_nominal[chosen], x == values, x <= values)


class Confusion(NamedTuple):
    """A confusion matrix of shares, and the independent rows that would fix it as well."""

    matrix: Array
    n_rows: float
    n_for_share: float  # the same for the class shares


@dataclass(frozen=True)
class Batch:
    """What the model made of some rows."""

    probabilities: Array
    predicted: Array
    indicators: Array  # of the promise
    weights: Array
    n_rows: float  # independent ones

    def counted(self, y: Array) -> Confusion:
        """``y`` is -1 where a label is missing."""
        n_classes = self.probabilities.shape[1]
        matrix = self._matrix(y[:, None] == np.arange(n_classes))
        n_rows = self.n_rows * np.average(y >= 0, weights=self.weights)
        return Confusion(matrix, n_rows, n_rows)

    def expected(self, promise: Promise | None) -> list[Confusion]:
        """The likelier outcome first, and then the other unless it is ruled out."""
        if promise is None:
            raise ImbxError(NO_PROMISE_TO_ESTIMATE_FROM)
        shares = promise.matrix.sum(axis=1)
        # The probabilities have the error of the rows that they were learned from.
        n_rows = 1 / (1 / self.n_rows + 1 / promise.n_scored)
        new_people = Confusion(self._matrix(self.probabilities), n_rows, n_rows)

        some = np.linspace(0, len(self.weights) - 1, min(len(self.weights), _MAX_ROWS)).astype(int)
        weights = self.weights[some] / self.weights[some].sum()
        ratios = self.probabilities / shares
        new_shares = _likeliest_shares(ratios[some], weights, shares)
        reweighted = ratios * new_shares + np.finfo(float).tiny
        reweighted /= reweighted.sum(axis=1, keepdims=True)
        # A row says as much about the shares as the model explains of its label's variance.
        information = max(cohen_kappa(promise.matrix), 1 / n_rows)
        new_classes = Confusion(self._matrix(reweighted), n_rows, n_rows * information)

        observed = weights @ self.indicators[some]
        n_observed = self.n_rows * len(some) / len(self.weights)
        moved = promise.excess(observed, n_observed, shares)
        misfit = promise.excess(observed, n_observed, new_shares)
        if misfit > _SURELY_DIFFERENT_Z:
            return [new_people]
        if misfit > _DIFFERENT_Z or (new_shares < _MIN_SHARE_RATIO * shares).any():
            return [new_people, new_classes]
        return [new_classes] if moved > _SURELY_DIFFERENT_Z else [new_classes, new_people]

    def _matrix(self, soft_labels: Array) -> Array:
        by_prediction = membership(self.predicted, soft_labels.shape[1], self.weights[None])
        matrix = np.asarray(by_prediction @ soft_labels, float).T
        return np.asarray(matrix / matrix.sum())


def _likeliest_shares(ratios: Array, weights: Array, start: Array) -> Array:
    """Where expectation-maximisation would end, in far fewer steps."""
    from scipy.optimize import minimize
    from scipy.special import softmax

    def loss(logits: Array) -> tuple[float, Array]:
        shares = softmax(logits)
        likelihoods = ratios @ shares + np.finfo(float).tiny
        return -weights @ np.log(likelihoods), shares * (1 - (weights / likelihoods) @ ratios)

    return np.asarray(softmax(minimize(loss, np.log(start), jac=True, method="L-BFGS-B").x))


def kappa_of(outcomes: list[Confusion], confidence_level: float) -> Estimate:
    return _spanning([_kappa(scored, confidence_level) for scored in outcomes])


def _kappa(scored: Confusion, confidence_level: float) -> Estimate:
    matrix = scored.matrix
    if chance_disagreement(matrix) <= 0:  # All rows have one class, and got it.
        return Estimate(np.nan, -1, 1)
    kappa = cohen_kappa(matrix)
    variance = (matrix * influence(matrix) ** 2).sum() / scored.n_rows
    step = 1 / (scored.n_rows * chance_disagreement(matrix))
    return Estimate(kappa, *score_interval(kappa, variance, step, confidence_level))


def _rate(part: float, whole: float, n_rows: float, confidence_level: float) -> Estimate:
    """With the interval of Wilson (1927). statsmodels' is slow beside a small batch's scoring."""
    if whole <= 0:
        return Estimate(np.nan, 0, 1)
    rate = min(part / whole, 1)
    added = NormalDist().inv_cdf((1 + confidence_level) / 2) ** 2 / (n_rows * whole)
    centre = (rate + added / 2) / (1 + added)
    half_width = math.sqrt(added * rate * (1 - rate) + added**2 / 4) / (1 + added)
    return Estimate(
        rate, min(max(centre - half_width, 0), rate), max(min(centre + half_width, 1), rate)
    )


def _spanning(figures: list[Estimate]) -> Estimate:
    return Estimate(figures[0].estimate, min(f.low for f in figures), max(f.high for f in figures))


def with_misfit(kappa: Estimate) -> Estimate:
    """A kappa from no labels, with an interval that allows for errors in the probabilities."""
    below = math.hypot(kappa.estimate - kappa.low, _MISFIT)
    above = math.hypot(kappa.high - kappa.estimate, _MISFIT)
    if math.isnan(kappa.estimate):
        return kappa
    return Estimate(kappa.estimate, max(kappa.estimate - below, -1), min(kappa.estimate + above, 1))


def figures_of(
    outcomes: list[Confusion], positive: int | None, level: float
) -> dict[str, Estimate]:
    figures = {"kappa": kappa_of(outcomes, level)}
    if positive is None:
        return figures
    rates = []
    for matrix, n_rows, n_for_share in outcomes:
        hits, share = matrix[positive, positive], matrix[positive].sum()
        recall = _rate(hits, share, n_rows, level)
        precision = _rate(hits, matrix[:, positive].sum(), n_for_share, level)
        rates.append([recall, precision, _rate(share, 1, n_for_share, level)])
    for name, own in zip(["recall", "precision", "share"], zip(*rates, strict=True), strict=True):
        figures[name] = _spanning(list(own))
    return figures
