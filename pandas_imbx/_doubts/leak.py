"""Finds what gives the label away: a column, a few together, their blanks or the weights."""

from typing import Any

import numpy as np

from pandas_imbx._doubts.trial import CLEAR_EVIDENCE, Trial
from pandas_imbx._errors import listing, quote
from pandas_imbx._intake.classes import Classes
from pandas_imbx._numerics import Array, batches, fit_logistic, membership
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.sample import Sample

# As kappas, set on benchmarks/doubts.py. Honest columns can do very well together, so a set must
# come nearer to 1 than a single column.
_SINGLE_LEAK_KAPPA, _JOINT_LEAK_KAPPA = 0.85, 0.96
_EXACT_R2 = 0.99  # the share of the label's variance that a sum of columns explains
_MAX_IN_A_SET, _MAX_SUMMED, _MAX_SEARCHED = 3, 50, 200
_SEARCHED_ROWS, _MIN_IN_A_CLASS = 4_000, 20

# Of the logarithms of a column and of the weights: how far their slope may lie from 1 or -1, and
# the correlation at which one is nearly the other.
_SLOPE_TOLERANCE, _MIN_CORRELATION = 0.25, 0.95
_MEAN_TOLERANCE = 0.25  # as a share
# The classes' log weights must differ by this many standard deviations, which gives a kappa of
# about 0.05.
_MIN_WEIGHT_EFFECT = 0.15
_MIN_POSITIVE_CELLS = 20

_ALPHA = 0.001  # for the whole table
_MIN_CRAMERS_V = 0.1  # Cramer's V; Cohen (1988) calls that a small effect
_MIN_BLANKS = 10  # with fewer, Pearson's test is not to be trusted


def single_leaks(trial: Trial, rows: Rows) -> list[int]:
    x = trial.sample.features.x
    blocks = [x[:, columns] for columns in batches(x.shape[1], len(x))]
    skill = np.concatenate([neighbour_skill(block, rows) for block in blocks])
    for feature, counts in trial.sample.features.terms.items():
        skill[feature] = neighbour_skill(_most_informative_term(counts, rows), rows)[0]
    return np.flatnonzero(skill >= _SINGLE_LEAK_KAPPA).tolist()


def _most_informative_term(counts: Any, rows: Rows) -> Array:
    """Whether each row has the term with the largest chi-square statistic, as one column."""
    has_term = counts[:, np.unique(counts.indices)] > 0
    observed = has_term.T @ rows.one_hot()
    if len(observed) == 0:
        return np.zeros((len(rows), 1))
    expected = np.outer(observed.sum(axis=1), np.bincount(rows.y) / len(rows))
    best = ((observed - expected) ** 2 / expected).sum(axis=1).argmax()
    return np.asarray(has_term[:, [best]].toarray())


def neighbour_skill(x: Array, rows: Rows) -> Array:
    """For each column, the kappa of guessing a row's label from the next row in its order."""
    shuffle = np.random.default_rng(0).permutation(len(x))  # Ties must not follow the file's order.
    order = shuffle[np.argsort(np.ascontiguousarray(x[shuffle].T), axis=1)]
    independent = np.diff(rows.clusters[order], axis=1) != 0
    differs = np.diff(rows.y[order], axis=1) != 0
    by_chance = 1 - ((np.bincount(rows.y) / len(rows)) ** 2).sum()
    return np.asarray(1 - (differs & independent).sum(axis=1) / independent.sum(axis=1) / by_chance)


def joint_leak(trial: Trial, rows: Rows) -> list[int]:
    """Columns that add up to the rarest class, or of which a few give it by a threshold."""
    design = trial.design
    features = trial.sample.features
    if rows.clusters_per_class().min() < _MIN_IN_A_CLASS:
        return []
    chosen = rows.subsample(np.arange(len(rows)), _SEARCHED_ROWS, trial.rng())
    is_rarest = (rows.y[chosen] == rows.totals().argmin()).astype(np.intp)
    two_classes = Rows(is_rarest, np.ones(len(chosen)), rows.clusters[chosen], chosen, 2)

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
    """Columns by least squares, one at a time, and the share of the variance that they explain."""
    gram = x.T @ x
    cross = x.T @ y
    total = float(y @ y)
    picks: list[int] = []
    explained = 0.0
    while len(picks) < min(most, x.shape[1]) and explained < _EXACT_R2:
        left = np.diag(gram)
        gains = np.where(left > 1e-9 * len(x), cross**2 / np.maximum(left, 1e-300), 0)
        best = int(gains.argmax())
        if gains[best] <= 0:
            break
        picks.append(best)
        explained += gains[best] / total
        along = gram[:, best] / left[best]
        cross, gram = cross - along * cross[best], gram - np.outer(along, gram[best])
    return picks, explained


def _separating_columns(x: Array, picks: list[int], rows: Rows) -> list[int]:
    for size in range(2, min(_MAX_IN_A_SET, len(picks)) + 1):
        few = x[:, picks[:size]]
        logits = fit_logistic(few, rows.y, ridge=0).logits(few)
        if neighbour_skill(logits[:, 1:], rows)[0] >= _JOINT_LEAK_KAPPA:
            return picks[:size]
    return []


def proxies_of_the_weights(sample: Sample) -> list[int]:
    """The features that rise and fall with the weights, if those tell the classes apart.

    A replicate weight is the weight times a random factor, and the chance of selection is its
    inverse. Where the weights follow the class, so does any good feature. So it must also follow
    them within a class, or have their mean, or be nearly the same as they are.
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
        own, of_weights, y = np.log(column[used]), logs[used], rows.y[used]
        slope, correlation = _line(of_weights, own)
        inner_slope, inner = _line(
            of_weights - _class_means(of_weights, y), own - _class_means(own, y)
        )
        follows_within = abs(inner_slope - slope) < _SLOPE_TOLERANCE
        follows_within &= abs(inner) * np.sqrt(len(y)) > CLEAR_EVIDENCE
        has_their_mean = abs(np.nanmean(column) / sample.mean_weight - 1) < _MEAN_TOLERANCE
        is_proportional = abs(abs(slope) - 1) < _SLOPE_TOLERANCE
        if is_proportional and (
            follows_within or has_their_mean or abs(correlation) > _MIN_CORRELATION
        ):
            found.append(j)
    return found


def _class_means(values: Array, y: Array) -> Array:
    """For each row, the mean of its class."""
    return np.asarray((np.bincount(y, values) / np.maximum(np.bincount(y), 1))[y])


def _line(x: Array, y: Array) -> tuple[float, float]:
    """The slope and the correlation, which are 0 if either does not vary."""
    (x_variance, covariance), (_, y_variance) = np.cov(x, y)
    if min(x_variance, y_variance) < 1e-12:
        return 0.0, 0.0
    return covariance / x_variance, covariance / np.sqrt(x_variance * y_variance)


def note_on_informative_blanks(sample: Sample, classes: Classes) -> list[str]:
    """A note, which gives figures for the clearest such column."""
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
        shares = members @ is_blank / rows.totals()
        effect = np.sqrt(_explained(shares, rows.shares()))
        chi_square = sizes.sum() * _explained(shares, sizes / sizes.sum())
        pvalue = chdtrc(rows.n_classes - 1, chi_square)
        if effect >= _MIN_CRAMERS_V and pvalue < _ALPHA / features.x.shape[1]:
            found[sample.names[j]] = effect, shares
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


def _explained(shares: Array, weights: Array) -> float:
    """The share of a flag's variance that lies between the classes."""
    overall = weights @ shares
    return float(weights @ (shares - overall) ** 2 / (overall * (1 - overall)))
