"""Finds the columns, curves and pairs that differ between classes, in time linear in columns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pandas_imbx._encoding.design_matrix import DesignMatrix, block
from pandas_imbx._numerics import Array, as_normal, batches, membership

MAX_PAIRED_COLUMNS = 256
_MAX_TERMS = 128  # of each kind
_FALSE_DISCOVERIES = 0.1
_BIN_EDGES = (-1.5, -0.9, -0.4, 0.0, 0.4, 0.9, 1.5)
# In standard errors. Of two equally good explanations, the plainer is ranked first.
_SHAPE_PENALTY, _PAIR_PENALTY = 0.5, 1.0
_MIN_EXPECTED = 0.5  # Added to a bin's expected count, so that a near-empty bin cannot decide.


@dataclass(frozen=True)
class Screen:
    ranking: Array  # every column, the most promising first
    relevant: Array  # those with any sign of a signal, in the same order
    shifted: Array  # columns whose mean differs between classes
    curved: Array  # columns whose mean square differs
    pairs: Array  # (pairs, 2): columns whose mean product differs

    def terms(self, design: DesignMatrix, rows: Array | None) -> Array:
        """A basis in which the differences that were found are linear."""
        values = block(design.values, rows, self.relevant)
        position = np.zeros(len(design.sources), np.intp)
        position[self.relevant] = np.arange(len(self.relevant))
        first, second = position[self.pairs.T]
        return np.hstack(
            [
                block(design.scores, rows, self.shifted),
                values,
                values[:, position[self.curved]] ** 2 / 2,
                values[:, first] * values[:, second],
            ]
        )

    def without(self, is_dropped: Array) -> "Screen":
        """As if these columns had not been there."""
        ranking, relevant, shifted, curved = (
            columns[~is_dropped[columns]]
            for columns in (self.ranking, self.relevant, self.shifted, self.curved)
        )
        pairs = self.pairs[~is_dropped[self.pairs].any(axis=1)]
        return Screen(ranking, relevant if len(relevant) else ranking[:1], shifted, curved, pairs)

    def plain_terms(self, design: DesignMatrix, most: int) -> Array:
        """The leading columns that show any signal, with the squares of the curved ones."""
        curved = design.scores[:, self.curved[:most]]
        return np.hstack([design.scores[:, self.relevant[:most]], curved**2 / 2])

    @property
    def term_columns(self) -> Array:
        """(terms, 2): the columns that make up each of the terms."""
        singles = np.concatenate([self.shifted, self.relevant, self.curved])
        return np.vstack([np.column_stack([singles, singles]), self.pairs])


class Screened(NamedTuple):
    """What a learner is fitted to: training rows, and which of their columns look informative."""

    design: DesignMatrix
    screen: Screen


def screen(design: DesignMatrix, rows: Array, y: Array, n_classes: int) -> Screen:
    """Screen the design on some of its rows; ``y`` holds the labels of those rows."""
    blocks = [
        _marginal(design.scores.T[columns].take(rows, axis=1).T, y, n_classes)
        for columns in batches(len(design.owner), len(rows))
    ]
    shift, curve, shape = np.hstack(blocks)
    evidence = np.max([shift, curve - _SHAPE_PENALTY, shape - _SHAPE_PENALTY], axis=0)
    paired = np.argsort(-evidence, kind="stable")[:MAX_PAIRED_COLUMNS]
    first, second = np.triu_indices(len(paired), 1)
    product = _products(block(design.scores, rows, paired), y, n_classes)[first, second]
    product[design.owner[paired[first]] == design.owner[paired[second]]] = -np.inf
    most_pairs = max(np.bincount(y).min() // 2, 1)  # two rare rows for each
    passed = _discoveries(product)[:most_pairs]
    pairs = np.column_stack([paired[first[passed]], paired[second[passed]]])
    np.maximum.at(evidence, pairs, product[passed, None] - _PAIR_PENALTY)

    ranking = np.argsort(-evidence, kind="stable")
    shifted, curved = _discoveries(shift), _discoveries(curve)
    chosen = np.concatenate([ranking[:1], shifted, curved, _discoveries(shape), pairs.ravel()])
    return Screen(ranking, ranking[np.isin(ranking, chosen)], shifted, curved, pairs)


def _marginal(z: Array, y: Array, n_classes: int) -> Array:
    """Evidence that a column's mean, its mean square, or its histogram differs between classes."""
    sizes = np.bincount(y, minlength=n_classes)[:, None]
    members = membership(y, n_classes).astype(np.float32)

    def between(centred: Array) -> Array:
        squares = np.einsum("ij,ij->j", centred, centred)
        return np.asarray(
            ((members @ centred) ** 2 / sizes).sum(axis=0) * len(y) / (squares + 1e-3)
        )

    z = z - z.mean(axis=0)
    square = z**2 - (z**2).mean(axis=0)
    # What is linear in z is not curvature; for a column of two values nothing is left.
    square -= z * (np.einsum("ij,ij->j", square, z) / (np.einsum("ij,ij->j", z, z) + 1e-12))

    below = [members @ (z < edge).astype(np.float32) for edge in _BIN_EDGES]
    none = np.zeros_like(below[0])
    bins = np.diff([none, *below, none + sizes], axis=0)  # (bins, classes, columns)
    expected = bins.sum(axis=1, keepdims=True) * sizes / len(y)
    histogram = ((bins - expected) ** 2 / (expected + _MIN_EXPECTED)).sum(axis=(0, 1))
    histogram_df = np.maximum(bins.any(axis=1).sum(axis=0) - 1, 1) * (n_classes - 1)
    return np.array(
        [
            as_normal(between(z), n_classes - 1),
            as_normal(between(square), n_classes - 1),
            as_normal(histogram, histogram_df),
        ]
    )


def _products(z: Array, y: Array, n_classes: int) -> Array:
    """Evidence that the covariance of each pair of columns differs between classes."""
    sums, explained, squares = (np.zeros((z.shape[1],) * 2) for _ in range(3))
    for c in range(n_classes):
        centred = z[y == c] - z[y == c].mean(axis=0)
        products, squared = centred.T @ centred, centred**2
        sums += products
        explained += products**2 / len(centred)
        squares += squared.T @ squared
    between, total = explained - sums**2 / len(y), squares - sums**2 / len(y)
    return as_normal(between * len(y) / (total + 1), n_classes - 1)


def _discoveries(deviates: Array) -> Array:
    """Benjamini and Hochberg's rejections, strongest first: lenient when many are real."""
    from scipy.special import ndtr
    from scipy.stats import false_discovery_control

    if len(deviates) == 0:
        return np.empty(0, np.intp)
    n_passed = (false_discovery_control(ndtr(-deviates)) <= _FALSE_DISCOVERIES).sum()
    return np.argsort(-deviates, kind="stable")[: min(n_passed, _MAX_TERMS)]
