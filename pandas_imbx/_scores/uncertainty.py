"""Gives a score its variance and interval, and weighs whether its skill could be luck.

The rows may be weighted, and may depend on each other within clusters or blocks of time. A row's
*influence value* is its first-order effect on a score, so that the score's error is about their
sum. A *step* is how far one more error would move the score. It keeps an interval open when few
errors or none were seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pandas_imbx._learners.blend import Predicted
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import Rows
from pandas_imbx._scores.kappa import chance_disagreement, cohen_kappa, confusion_of, influence

_MIN_DF = 3  # degrees of freedom; with fewer, the t distribution has no variance
_UPPER_QUANTILE = 0.975  # of a two-sided 95% interval

# Two folds that look alike by luck each predict the other, which doubles the variance of a z-score.
_VARIANCE_INFLATION = 2.0
# The z-scores from which skill is clear, both checked by benchmarks/noise.py.
_CLEAR_SIGNAL = 4.0  # in random folds, where the blend has several learners' luck to choose from
_CLEAR_ON_NEW_ROWS = 2.33  # the one-sided 1% point; no luck carries over to rows that never train


class Estimate(NamedTuple):
    """A figure with the ends of its confidence interval. All three are NaN if it is undefined."""

    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True)
class Measured:
    """A score, and how far each row moved it. Its error is about the sum of those effects."""

    value: float
    influence_values: Array  # (rows,), each already multiplied by its row's weight

    @staticmethod
    def mean(scores: Sequence["Measured"], weights: Sequence[float] | None = None) -> "Measured":
        """The weighted mean of several measurements of one score on the same rows."""
        value = float(np.average([score.value for score in scores], weights=weights))
        influences = [score.influence_values for score in scores]
        return Measured(value, np.average(influences, axis=0, weights=weights))


def variance_of_sum(influence_values: Array, rows: Rows) -> float:
    """The variance of a score with these (rows,) influence values, if the class sizes are fixed.

    This is the cluster-robust sandwich variance (Liang and Zeger 1986), over clusters or, if that
    is larger, over blocks of time. The values are centred within each class, as in a stratified
    sample.
    """
    totals = np.maximum(rows.totals(), 1e-300)
    class_means = np.bincount(rows.y, influence_values, rows.n_classes) / totals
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
    """The variance to add to ``variance_of_sum`` if the class sizes are a matter of chance too.

    It is the between-class part of the variance of the (rows,) influence values. The class sizes
    were counted on the whole table, so a sampled row counts as all the cases that it stands for.
    """
    totals = np.maximum(rows.totals(), 1e-300)
    means = np.bincount(rows.y, influence_values, rows.n_classes) / totals
    effects = (means - means @ rows.shares())[rows.y] * rows.weights
    if_independent = effects**2 @ (1 / rows.cases())
    variance = if_independent
    for clusters in (rows.clusters, rows.time_blocks):
        if clusters is not None:
            of_pairs = np.sum(np.bincount(clusters, effects) ** 2) - effects @ effects
            variance = max(variance, if_independent + of_pairs)
    return float(variance)


def noise_of_a_row(measured: Measured, rows: Rows, span: float) -> tuple[float, float]:
    """A score's variance and its step, both scaled to a test set of one row like the table's.

    Divided by n, they are those of n rows, from which ``rows_to_test`` finds the n that a margin
    needs. ``span`` is the score's distance from no skill to no error.
    """
    cases = rows.cases()
    shares = rows.shares()
    means = np.bincount(rows.y, measured.influence_values) / rows.totals()
    centred = measured.influence_values - rows.weights * means[rows.y]
    if_independent = float(centred @ centred) or 1
    design_effect = max(variance_of_sum(measured.influence_values, rows) / if_independent, 1)
    variance = cases.sum() * (centred**2 / cases).sum() * design_effect
    heaviest = (rows.totals() / np.bincount(rows.y, cases)).max()  # of the classes' mean weights
    return float(variance), float(span * heaviest / (1 - shares @ shares))


def _small_sample_factor(n_clusters: float) -> float:
    """The factor that corrects a sandwich variance from few clusters.

    It is the usual n / (n - 1), times what turns a normal interval at 95% into Student's.
    """
    from scipy.special import ndtri, stdtrit

    df = max(n_clusters - 1, _MIN_DF)
    return float((df + 1) / df * (stdtrit(df, _UPPER_QUANTILE) / ndtri(_UPPER_QUANTILE)) ** 2)


def normal_half_width(variance: float, confidence_level: float) -> float:
    """Half the width of a two-sided normal (Wald) interval for a figure with this variance."""
    from scipy.special import ndtri

    return float(ndtri((1 + confidence_level) / 2) * np.sqrt(variance))


def paired_difference(
    first: Measured, second: Measured, rows: Rows, confidence_level: float, step: float = 0
) -> Estimate:
    """The first score less the second, with a normal interval that is paired row by row.

    The square of ``step`` is added to the variance, so that equal predictions still leave a width.
    """
    variance = variance_of_sum(first.influence_values - second.influence_values, rows) + step**2
    half_width = normal_half_width(variance, confidence_level)
    difference = first.value - second.value
    return Estimate(difference, difference - half_width, difference + half_width)


def kappa_step(rows: Rows) -> float:
    """How far one independent error moves kappa, in the class where it moves it most."""
    cluster_sizes = np.bincount(rows.clusters)[rows.clusters]
    _, entry, entry_sizes = np.unique(  # in the table of clusters against classes
        rows.clusters * rows.n_classes + rows.y, return_inverse=True, return_counts=True
    )
    # A cluster of one class tends to be right or wrong as a whole, so it counts as one row.
    is_pure = entry_sizes[entry] == cluster_sizes
    n_independent = np.bincount(rows.y, np.where(is_pure, 1 / cluster_sizes, 1), rows.n_classes)
    shares = rows.shares()
    steps = rows.weight_of_errors() * shares / np.maximum(n_independent / rows.design_effects(), 1)
    return float(steps.max() / (1 - shares @ shares))


def score_interval(
    score: float, variance: float, step: float, confidence_level: float
) -> tuple[float, float]:
    """The low and high end of a Wilson-type interval for a score whose best value is 1.

    It stays within -1 and 1, and has a width even when no error was seen. ``step`` is the effect of
    one error. As in the interval of Wilson (1927), each further error that the truth might hold
    adds its square to the variance; fewer errors take it away. Near a score of 1, the ends solve
    ``(end - score)**2 = z**2 * (variance + step * (score - end))``.
    """
    from scipy.special import ndtri

    z = ndtri((1 + confidence_level) / 2)
    shift = z**2 * step / 2
    half_width = np.sqrt(shift**2 + z**2 * variance)
    # Near 0 the errors are not rare, and it is the few successes that shift the interval.
    centre = score - shift * (2 * max(score, 0) - 1)
    return float(max(centre - half_width, -1)), float(min(centre + half_width, 1))


def variance_of_pooled_rows(effects: Array, rows: Rows) -> float:
    """The sandwich variance of a figure, where each of ``rows`` sums up several rows of the table.

    ``effects`` is (rows,): how far one unit of weight there moves the figure. Their weighted sum is
    0. A summary's ``weights`` is the total of the rows in it, and its ``sample_weight`` is the
    weight of one of those, chosen in proportion to its weight. The product is thus their sum of
    squared weights. The result is the largest of the variances over single rows, clusters and
    blocks of time.
    """
    weight_of_one = 1 if rows.sample_weight is None else rows.sample_weight
    variance = (rows.weights * weight_of_one) @ effects**2
    for clusters in (rows.clusters, rows.time_blocks):
        if clusters is not None and (n_clusters := np.count_nonzero(np.bincount(clusters))) > 1:
            sums = np.bincount(clusters, rows.weights * effects)
            variance = max(variance, sums @ sums * _small_sample_factor(int(n_clusters)))
    return float(variance)


def classifier_kappa(rows: Rows, predicted: Array, confidence_level: float) -> Estimate:
    """The kappa of (rows,) predicted classes, with its interval.

    Each of ``rows`` sums up several rows of the table, as ``variance_of_pooled_rows`` describes.
    """
    weight_of_one = np.ones(len(rows)) if rows.sample_weight is None else rows.sample_weight
    matrix = confusion_of(rows, predicted)
    variance = variance_of_pooled_rows(influence(matrix)[rows.y, predicted], rows)
    # The usual weight of one error, in the class where that is largest.
    heaviest = (
        np.bincount(rows.y, rows.weights * weight_of_one)[rows.y] / rows.totals()[rows.y]
    ).max()
    step = heaviest / (matrix.sum() * chance_disagreement(matrix))
    kappa = cohen_kappa(matrix)
    return Estimate(kappa, *score_interval(kappa, variance, step, confidence_level))


@dataclass(frozen=True)
class Counted:
    """Kappa as counted against the labels, before any smoothing or shrinkage, with its noise."""

    kappa: float
    variance: float
    step: float  # the effect of one error

    @property
    def standard_error(self) -> float:
        """Kappa's standard error, which the step keeps above 0 even if no error was seen."""
        return float(np.sqrt(self.variance + self.step**2))


def measure_kappa(rows: Rows, predicted: Array) -> Measured:
    """The kappa of (rows,) predicted classes, with each row's influence on it."""
    matrix = confusion_of(rows, predicted)
    return Measured(cohen_kappa(matrix), influence(matrix)[rows.y, predicted] * rows.weights)


def count_kappa(rows: Rows, predicted: Array, given_shares: bool = False) -> Counted:
    """The kappa of (rows,) predicted classes, with its variance and step.

    With ``given_shares``, the class shares are taken as fixed, and add nothing to the variance.
    """
    measured = measure_kappa(rows, predicted)
    variance = variance_of_sum(measured.influence_values, rows)
    if not given_shares:
        variance += variance_from_shares(measured.influence_values, rows)
    return Counted(measured.value, variance, kappa_step(rows))


class Skill(NamedTuple):
    """How far a measured skill can be told from luck."""

    shrinkage: float  # from 0 to 1: the share of a measured skill to keep
    is_clear: bool  # whether the evidence is strong enough for an interval to start above 0


def skill_against_chance(
    rows: Predicted, exchangeable: bool, z: float = 0, smallness: float = 0
) -> Skill:
    """Weighs the evidence that the rows' probabilities have any skill.

    The shrinkage is the posterior chance of skill at even prior odds, by the approximation of
    Schwarz (1978) to the Bayes factor.

    Parameters
    ----------
    rows : Predicted
        The scored rows, with their probabilities.
    exchangeable : bool
        Whether they come from random folds, where luck carries over from training rows to test
        rows.
    z : float
        Any evidence besides that of the ranks, in standard errors. The stronger of the two counts.
    smallness : float
        Of the table. As it rises to 1, the variance is no longer inflated: on a small table that
        would cost more real skill than it removes luck, by benchmarks/small_tables.py.
    """
    from scipy.special import expit

    z = max(z, _rank_evidence(rows), 0)
    variance, clear = 1.0, _CLEAR_ON_NEW_ROWS
    if exchangeable:
        variance += (_VARIANCE_INFLATION - 1) * (1 - smallness)
        clear = _CLEAR_SIGNAL
    penalty = np.log(rows.clusters_per_class().sum()) / 2  # Schwarz's, for one parameter
    log_bayes_factor = z**2 / (2 * variance) - penalty
    return Skill(shrinkage=float(expit(log_bayes_factor)), is_clear=z >= clear)


def _rank_evidence(rows: Predicted) -> float:
    """Wilcoxon's rank-sum z-score of the labels against their probabilities, over all the classes.

    Its variance is that under shuffled labels, times the design effect of clusters or blocks of
    time.
    """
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
