"""Finds leaks: what gives the label away, though it might not be known at prediction time.

That may be one feature, a few together, a feature that follows the user's weights, or the blanks of
a feature. Features are given by their numbers in the sample.
"""

from typing import Any

import numpy as np

from pandas_imbx._doubts.trial import CLEAR_EVIDENCE, Trial
from pandas_imbx._errors import listing, quote
from pandas_imbx._intake.classes import Classes
from pandas_imbx._numerics import Array, batches, fit_logistic, membership
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.sample import Sample

# The kappas from which columns count as a leak, set on benchmarks/doubts.py. Honest columns can do
# very well together, so a set must come nearer to 1 than a single column.
_SINGLE_LEAK_KAPPA = 0.85  # of one column
_JOINT_LEAK_KAPPA = 0.96  # of two or three together

# The rest are judgements, unless they name a source. These bound the search for a joint leak.
_EXACT_R2 = 0.99  # A sum of columns gives the label if it explains this share of its variance.
_MAX_IN_A_SET = 3  # columns that give the label by a threshold
_MAX_SUMMED = 50  # columns that add up to the label
_MAX_SEARCHED = 200  # columns, the most promising first
_SEARCHED_ROWS = 4_000  # the most on which columns are chosen
_MIN_IN_A_CLASS = 20  # clusters; with fewer there is no search

# These find a proxy of the weights. Slopes and correlations are between logarithms.
_SLOPE_TOLERANCE = 0.25  # how far the slope may lie from 1 or -1, and from that within classes
_MIN_CORRELATION = 0.95  # from which a column is nearly the same as the weights
_MEAN_TOLERANCE = 0.25  # how far its mean may lie from the mean weight, as a share of that
# The classes' log weights must differ by this many standard deviations, which gives a kappa of
# about 0.05.
_MIN_WEIGHT_EFFECT = 0.15
_MIN_POSITIVE_CELLS = 20  # of a column; only those have a logarithm

# These find blanks that tell the classes apart.
_ALPHA = 0.001  # the level of the test, over all the features
_MIN_CRAMERS_V = 0.1  # Cohen (1988) calls that a small effect.
_MIN_BLANKS = 10  # and as many filled cells; with fewer, Pearson's test is not to be trusted


def single_leaks(trial: Trial, rows: Rows) -> list[int]:
    """The features of which each alone almost gives the label.

    ``rows`` are the sample's, with the clusters to respect. A text is judged by its best term.
    """
    x = trial.sample.features.x
    blocks = [x[:, columns] for columns in batches(x.shape[1], len(x))]
    skill = np.concatenate([neighbour_skill(block, rows) for block in blocks])
    for feature, counts in trial.sample.features.terms.items():
        skill[feature] = neighbour_skill(_most_informative_term(counts, rows), rows)[0]
    return np.flatnonzero(skill >= _SINGLE_LEAK_KAPPA).tolist()


def _most_informative_term(counts: Any, rows: Rows) -> Array:
    """(rows, 1): whether each row has the term with the largest chi-square statistic.

    ``counts`` is a sparse (rows, terms) matrix.
    """
    has_term = counts[:, np.unique(counts.indices)] > 0
    observed = has_term.T @ rows.one_hot()
    if len(observed) == 0:
        return np.zeros((len(rows), 1))
    expected = np.outer(observed.sum(axis=1), np.bincount(rows.y) / len(rows))
    best = ((observed - expected) ** 2 / expected).sum(axis=1).argmax()
    return np.asarray(has_term[:, [best]].toarray())


def neighbour_skill(x: Array, rows: Rows) -> Array:
    """(columns,): the kappa of a nearest-neighbour guess from each column of (rows, columns) ``x``.

    The rows are sorted by the column, and each label is guessed from the next row's. Pairs of rows
    from one cluster are not counted.
    """
    shuffle = np.random.default_rng(0).permutation(len(x))  # Ties must not follow the file's order.
    order = shuffle[np.argsort(np.ascontiguousarray(x[shuffle].T), axis=1)]
    independent = np.diff(rows.clusters[order], axis=1) != 0
    differs = np.diff(rows.y[order], axis=1) != 0
    disagreement = (differs & independent).sum(axis=1) / independent.sum(axis=1)
    by_chance = 1 - ((np.bincount(rows.y) / len(rows)) ** 2).sum()
    return np.asarray(1 - disagreement / by_chance)


def joint_leak(trial: Trial, rows: Rows) -> list[int]:
    """The features that together give the rarest class away, if there are any.

    Either a weighted sum of them equals its indicator, or two or three separate it by a threshold.
    ``rows`` are the sample's, with the clusters to respect.
    """
    design = trial.design
    features = trial.sample.features
    if rows.clusters_per_class().min() < _MIN_IN_A_CLASS:
        return []
    chosen = rows.subsample(np.arange(len(rows)), _SEARCHED_ROWS, trial.rng())
    is_rarest = (rows.y[chosen] == rows.totals().argmin()).astype(np.intp)
    two_classes = Rows(
        y=is_rarest,
        weights=np.ones(len(chosen)),
        clusters=rows.clusters[chosen],
        positions=chosen,
        n_classes=2,
    )

    columns = trial.ranking[:_MAX_SEARCHED]
    owners = design.owner[columns]
    x = design.values[np.ix_(chosen, columns)].astype(float)
    # A sum holds in the stored values, and not in those whose tails were pulled in.
    raw = features.x[np.ix_(chosen, owners)]
    is_plain = ~features.is_nominal[owners] & ~np.isnan(raw).any(axis=0) & raw.any(axis=0)
    x[:, is_plain] = raw[:, is_plain] / np.abs(raw[:, is_plain]).max(axis=0)
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)

    most = min(_MAX_SUMMED, np.bincount(is_rarest).min() // 2)
    picks, explained = _forward_selection(x, is_rarest - is_rarest.mean(), most)
    leak = picks if explained >= _EXACT_R2 else _separating_columns(x, picks, two_classes)
    # Among more classes, one that stands apart is no sign of a leak.
    if explained < _EXACT_R2 and rows.n_classes > 2:
        return []
    return sorted(set(owners[leak].tolist()))


def _forward_selection(x: Array, y: Array, most: int) -> tuple[list[int], float]:
    """Chooses up to ``most`` columns by forward stepwise least squares.

    ``x`` is (rows, columns) and ``y`` is (rows,), both centred. Returns the chosen columns in the
    order of their choice, and the share of the variance of ``y`` that they explain.
    """
    gram = x.T @ x
    cross = x.T @ y
    total = float(y @ y)
    picks: list[int] = []
    explained = 0.0
    while len(picks) < min(most, x.shape[1]) and explained < _EXACT_R2:
        residual_squares = np.diag(gram)  # of each column, given those that were picked
        is_new = residual_squares > 1e-9 * len(x)
        gains = np.where(is_new, cross**2 / np.maximum(residual_squares, 1e-300), 0)
        best = int(gains.argmax())
        if gains[best] <= 0:
            break
        picks.append(best)
        explained += gains[best] / total
        # Regress the picked column out of the others.
        slopes = gram[:, best] / residual_squares[best]
        cross = cross - slopes * cross[best]
        gram = gram - np.outer(slopes, gram[best])
    return picks, explained


def _separating_columns(x: Array, picks: list[int], rows: Rows) -> list[int]:
    """The first few ``picks``, if a logistic regression on them separates the two classes."""
    for size in range(2, min(_MAX_IN_A_SET, len(picks)) + 1):
        few = x[:, picks[:size]]
        logits = fit_logistic(few, rows.y, ridge=0).logits(few)
        if neighbour_skill(logits[:, 1:], rows)[0] >= _JOINT_LEAK_KAPPA:
            return picks[:size]
    return []


def proxies_of_the_weights(sample: Sample) -> list[int]:
    """The features that rise and fall with the user's weights, if those tell the classes apart.

    A replicate weight is the weight times a random factor, and the chance of selection is its
    inverse, so their logarithms have a slope of 1 or -1 on the log weight. But where the weights
    follow the class, any good feature follows them. So a proxy must also follow them within a
    class, or have their mean, or be nearly the same as they are.
    """
    rows, features = sample.rows, sample.features
    if rows.sample_weight is None:
        return []
    logs = np.log(rows.sample_weight)
    if np.ptp(_class_means(logs, rows.y)) <= _MIN_WEIGHT_EFFECT * logs.std() + 1e-6:
        return []
    found = []
    for j in np.flatnonzero(~features.is_nominal).tolist():
        column = features.x[:, j]
        used = column > 0
        if (column < 0).any() or used.sum() < _MIN_POSITIVE_CELLS or j in features.terms:
            continue
        log_values, log_weights, y = np.log(column[used]), logs[used], rows.y[used]
        slope, correlation = _slope_and_correlation(log_weights, log_values)
        slope_within, correlation_within = _slope_and_correlation(
            log_weights - _class_means(log_weights, y), log_values - _class_means(log_values, y)
        )
        follows_within = abs(slope_within - slope) < _SLOPE_TOLERANCE
        follows_within &= abs(correlation_within) * np.sqrt(len(y)) > CLEAR_EVIDENCE
        has_their_mean = abs(np.nanmean(column) / sample.mean_weight - 1) < _MEAN_TOLERANCE
        is_proportional = abs(abs(slope) - 1) < _SLOPE_TOLERANCE
        is_nearly_the_same = abs(correlation) > _MIN_CORRELATION
        if is_proportional and (follows_within or has_their_mean or is_nearly_the_same):
            found.append(j)
    return found


def _class_means(values: Array, y: Array) -> Array:
    """For each row, the mean of its class."""
    return np.asarray((np.bincount(y, values) / np.maximum(np.bincount(y), 1))[y])


def _slope_and_correlation(x: Array, y: Array) -> tuple[float, float]:
    """The least-squares slope of y on x and their correlation; both 0 if either does not vary."""
    (x_variance, covariance), (_, y_variance) = np.cov(x, y)
    if min(x_variance, y_variance) < 1e-12:
        return 0.0, 0.0
    return covariance / x_variance, covariance / np.sqrt(x_variance * y_variance)


def note_on_informative_blanks(sample: Sample, classes: Classes) -> list[str]:
    """A note on the features whose blanks tell the classes apart, or an empty list.

    Each feature gets Pearson's chi-square test of blank against class, under Bonferroni's
    correction, and its Cramer's V must be large enough to matter. The note gives figures for the
    largest V.
    """
    from scipy.special import chdtrc

    features, rows = sample.features, sample.rows
    members = membership(rows.y, rows.n_classes, rows.weights[None])
    sizes = rows.effective_sizes()
    found = {}
    for j, column in enumerate(features.x.T):
        is_blank = column < 0 if features.is_nominal[j] else np.isnan(column)
        if j in features.terms:
            is_blank = column == 0
        if not _MIN_BLANKS <= is_blank.sum() <= len(rows) - _MIN_BLANKS:
            continue
        shares = members @ is_blank / rows.totals()  # (classes,): of blank cells
        cramers_v = np.sqrt(_share_between_classes(shares, rows.shares()))
        chi_square = sizes.sum() * _share_between_classes(shares, sizes / sizes.sum())
        pvalue = chdtrc(rows.n_classes - 1, chi_square)
        if cramers_v >= _MIN_CRAMERS_V and pvalue < _ALPHA / features.x.shape[1]:
            found[sample.names[j]] = cramers_v, shares
    if not found:
        return []
    first, *others = sorted(found, key=lambda name: -found[name][0])
    shares = found[first][1]
    most, least = (
        f"{shares[c]:.0%} of class {quote(classes.labels[c])}"
        for c in (shares.argmax(), shares.argmin())
    )
    too = f" Blanks in {listing(others)} tell the classes apart too." if others else ""
    return [
        f"{quote(first)} is blank in {most} and {least}.{too} If that is an accident of "
        "collection, the estimate may be too high."
    ]


def _share_between_classes(shares: Array, weights: Array) -> float:
    """The share of a flag's variance that lies between the classes, which is Cramer's V squared.

    ``shares`` is (classes,): how often each class has the flag. ``weights`` are the class shares.
    """
    overall = weights @ shares
    return float(weights @ (shares - overall) ** 2 / (overall * (1 - overall)))
