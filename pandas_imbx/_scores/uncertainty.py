"""Sampling error, for rows that come in units and stand for others, and what luck could explain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pandas_imbx._learners.blend import Predicted
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import Rows
from pandas_imbx._scores.kappa import chance_disagreement, cohen_kappa, confusion_of, influence

_MIN_DF = 3  # With fewer, the t distribution has no variance.

# Two folds that look alike by luck each predict the other, which doubles the variance of a z-score.
_VARIANCE_INFLATION = 2.0
# In standard errors. The blend has several learners' luck to choose from. No luck carries over to
# rows that never train, where 2.33 is the one-sided 1% point. Checked by benchmarks/noise.py.
_CLEAR_SIGNAL, _CLEAR_ON_NEW_ROWS = 4.0, 2.33


class Estimate(NamedTuple):
    """A figure with the ends of its confidence interval. All three are NaN if it is undefined."""

    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True)
class Measured:
    """A score, and how far each row moved it. Its error is about the sum of those effects."""

    value: float
    influence_values: Array

    @staticmethod
    def mean(scores: Sequence["Measured"], weights: Sequence[float] | None = None) -> "Measured":
        """Of several measurements of one score, on the same rows."""
        value = float(np.average([score.value for score in scores], weights=weights))
        influences = [score.influence_values for score in scores]
        return Measured(value, np.average(influences, axis=0, weights=weights))


def variance_of_sum(influence_values: Array, rows: Rows) -> float:
    """The variance of a sum over rows, given the class sizes.

    This is the cluster-robust estimate (Liang and Zeger 1986), over clusters or, if that is larger,
    over blocks of time.
    """
    class_means = np.bincount(rows.y, influence_values, rows.n_classes) / np.maximum(
        rows.totals(), 1e-300
    )
    centred = influence_values - rows.weights * class_means[rows.y]
    sizes = rows.effective_sizes()
    by_cluster = np.bincount(rows.clusters, centred)
    variance = by_cluster @ by_cluster * _small_sample_factor(sizes[sizes > 0].min())
    if rows.time_blocks is not None:
        by_block = np.bincount(rows.time_blocks, centred)
        n_blocks = len(np.unique(rows.time_blocks))
        variance = max(variance, by_block @ by_block * _small_sample_factor(n_blocks))
    return float(variance)


def variance_from_shares(influence_values: Array, rows: Rows) -> float:
    """What a score's variance gains because the classes' sizes are a matter of chance too.

    Those were counted on the whole table, of which the rows may be a sample.
    """
    totals = np.maximum(rows.totals(), 1e-300)
    means = np.bincount(rows.y, influence_values, rows.n_classes) / totals
    effects = (means - means @ rows.shares())[rows.y] * rows.weights
    variance = effects**2 @ (1 / rows.cases())
    for clusters in (rows.clusters, rows.time_blocks):
        if clusters is not None:  # Pairs of rows in one cluster add the rest.
            between = np.sum(np.bincount(clusters, effects) ** 2) - effects @ effects
            variance = max(variance, effects**2 @ (1 / rows.cases()) + between)
    return float(variance)


def noise_of_a_row(measured: Measured, rows: Rows, span: float) -> tuple[float, float]:
    """A score's variance on n rows like the table's, and the effect of one error, each times n.

    ``span`` is the score's distance from no skill to no error.
    """
    cases = rows.cases()
    shares = rows.shares()
    means = np.bincount(rows.y, measured.influence_values) / rows.totals()
    centred = measured.influence_values - rows.weights * means[rows.y]
    by_clusters = max(
        variance_of_sum(measured.influence_values, rows) / (float(centred @ centred) or 1), 1
    )
    variance = cases.sum() * (centred**2 / cases).sum() * by_clusters
    heaviest = (rows.totals() / np.bincount(rows.y, cases)).max()
    return float(variance), float(span * heaviest / (1 - shares @ shares))


def _small_sample_factor(n_clusters: float) -> float:
    """The usual n / (n - 1), and what Student's t adds to a normal interval at 95%."""
    from scipy.special import ndtri, stdtrit

    df = max(n_clusters - 1, _MIN_DF)
    return float((df + 1) / df * (stdtrit(df, 0.975) / ndtri(0.975)) ** 2)


def normal_half_width(variance: float, confidence_level: float) -> float:
    from scipy.special import ndtri

    return float(ndtri((1 + confidence_level) / 2) * np.sqrt(variance))


def paired_difference(
    first: Measured, second: Measured, rows: Rows, confidence_level: float, step: float = 0
) -> Estimate:
    """The first score less the second, on the same rows. ``step`` is one row's effect."""
    variance = variance_of_sum(first.influence_values - second.influence_values, rows) + step**2
    half_width = normal_half_width(variance, confidence_level)
    difference = first.value - second.value
    return Estimate(difference, difference - half_width, difference + half_width)


def kappa_step(rows: Rows) -> float:
    """How far one independent error moves kappa, in the class where it moves it most."""
    cluster_sizes = np.bincount(rows.clusters)[rows.clusters]
    _, cell, cell_sizes = np.unique(
        rows.clusters * rows.n_classes + rows.y, return_inverse=True, return_counts=True
    )
    # A cluster of one class tends to be right or wrong as a whole.
    is_pure = cell_sizes[cell] == cluster_sizes
    n_independent = np.bincount(rows.y, np.where(is_pure, 1 / cluster_sizes, 1), rows.n_classes)
    shares = rows.shares()
    steps = rows.weight_of_errors() * shares / np.maximum(n_independent / rows.design_effects(), 1)
    return float(steps.max() / (1 - shares @ shares))


def score_interval(
    score: float, variance: float, step: float, confidence_level: float
) -> tuple[float, float]:
    """An interval that stays below 1, and has a width even when no error was seen.

    ``step`` is the effect of one error. As in the interval of Wilson (1927), each further error
    that the truth might hold adds its square to the variance; fewer errors take it away. The ends
    solve ``(end - score)**2 = z**2 * (variance + step * (score - end))``.
    """
    from scipy.special import ndtri

    z = ndtri((1 + confidence_level) / 2)
    shift = z**2 * step / 2
    half_width = np.sqrt(shift**2 + z**2 * variance)
    # Near 0 the errors are not rare, and it is the few successes that shift the interval.
    centre = score - shift * (2 * max(score, 0) - 1)
    return float(max(centre - half_width, -1)), float(min(centre + half_width, 1))


def variance_of_lines(effects: Array, rows: Rows) -> float:
    """The variance of a figure that each unit of weight moves by its effect; those sum to 0.

    Each row sums up separate rows like it. Its ``sample_weight`` is then the weight of one of
    those, chosen in proportion to its weight.
    """
    each = 1 if rows.sample_weight is None else rows.sample_weight
    variance = (rows.weights * each) @ effects**2
    for clusters in (rows.clusters, rows.time_blocks):
        if clusters is not None and (n_clusters := np.count_nonzero(np.bincount(clusters))) > 1:
            sums = np.bincount(clusters, rows.weights * effects)
            variance = max(variance, sums @ sums * _small_sample_factor(int(n_clusters)))
    return float(variance)


def classifier_kappa(rows: Rows, predicted: Array, confidence_level: float) -> Estimate:
    """The kappa of these (rows,) predictions, where each row sums up separate rows like it."""
    each = np.ones(len(rows)) if rows.sample_weight is None else rows.sample_weight
    matrix = confusion_of(rows, predicted)
    variance = variance_of_lines(influence(matrix)[rows.y, predicted], rows)
    heaviest = (np.bincount(rows.y, rows.weights * each)[rows.y] / rows.totals()[rows.y]).max()
    step = heaviest / (matrix.sum() * chance_disagreement(matrix))
    kappa = cohen_kappa(matrix)
    return Estimate(kappa, *score_interval(kappa, variance, step, confidence_level))


@dataclass(frozen=True)
class Counted:
    """Kappa as the labels give it."""

    kappa: float
    variance: float
    step: float  # the effect of one error

    @property
    def standard_error(self) -> float:
        return float(np.sqrt(self.variance + self.step**2))


def measure_kappa(rows: Rows, predicted: Array) -> Measured:
    matrix = confusion_of(rows, predicted)
    return Measured(cohen_kappa(matrix), influence(matrix)[rows.y, predicted] * rows.weights)


def count_kappa(rows: Rows, predicted: Array, given_shares: bool = False) -> Counted:
    measured = measure_kappa(rows, predicted)
    variance = variance_of_sum(measured.influence_values, rows)
    if not given_shares:
        variance += variance_from_shares(measured.influence_values, rows)
    return Counted(measured.value, variance, kappa_step(rows))


class Skill(NamedTuple):
    shrinkage: float  # from 0 to 1: the share of a measured skill to keep
    is_clear: bool


def skill_against_chance(
    rows: Predicted, exchangeable: bool, z: float = 0, smallness: float = 0
) -> Skill:
    """The shrinkage is the posterior chance of any skill, by the approximation of Schwarz (1978).

    ``z`` is any evidence besides that of the ranks, in standard errors. As ``smallness`` rises to
    1, the variance is no longer inflated: on a small table that would cost more real skill than it
    removes luck, by benchmarks/small_tables.py.
    """
    from scipy.special import expit

    z = max(z, _rank_evidence(rows), 0)
    variance, clear = 1.0, _CLEAR_ON_NEW_ROWS
    if exchangeable:
        variance += (_VARIANCE_INFLATION - 1) * (1 - smallness)
        clear = _CLEAR_SIGNAL
    against = np.log(rows.clusters_per_class().sum()) / 2
    return Skill(float(expit(z**2 / (2 * variance) - against)), z >= clear)


def _rank_evidence(rows: Predicted) -> float:
    """How well the labels follow the ranks of their probabilities: Wilcoxon's z-score."""
    from scipy.stats import rankdata

    ranks = rankdata(rows.probabilities, axis=0)
    labels = rows.one_hot()
    ranks, labels = ranks - ranks.mean(axis=0), labels - labels.mean(axis=0)
    terms = (ranks * labels).sum(axis=1)
    variance_if_shuffled = ((ranks.T @ ranks) * (labels.T @ labels)).sum() / len(terms)
    design_effect = 1.0
    for clusters in (rows.clusters, rows.time_blocks):
        if clusters is not None:
            sums = np.bincount(clusters, terms - terms.mean())
            design_effect = max(sums @ sums / (len(terms) * terms.var() + 1e-12), design_effect)
    return float(terms.sum() / np.sqrt(variance_if_shuffled * design_effect + 1e-12))
