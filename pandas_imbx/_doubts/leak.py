"""Finds a column, or a few together, that give the label away."""

from typing import Any

import numpy as np

from pandas_imbx._doubts.trial import Trial
from pandas_imbx._numerics import Array, batches, fit_logistic
from pandas_imbx._sample.rows import Rows

# As kappas, set on benchmarks/doubts.py. Honest columns can do very well together, so a set must
# come nearer to 1 than a single column.
_SINGLE_LEAK_KAPPA, _JOINT_LEAK_KAPPA = 0.85, 0.96
_EXACT_R2 = 0.99  # the share of the label's variance that a sum of columns explains
_MAX_IN_A_SET, _MAX_SUMMED, _MAX_SEARCHED = 3, 50, 200
_SEARCHED_ROWS, _MIN_IN_A_CLASS = 4_000, 20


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
