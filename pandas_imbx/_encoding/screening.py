"""Finds the columns, curves and pairs that differ between classes, in time linear in columns.

Each column is tested for a *shift* (its mean differs), a *curve* (its mean square differs) and a
*shape* (its histogram differs). The leading columns are also tested in pairs. Each chi-square
statistic is turned into a normal deviate, its *evidence*, so that all can be ranked together.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pandas_imbx._encoding.design_matrix import DesignMatrix, block
from pandas_imbx._numerics import Array, as_normal, batches, membership

# These are judgements.
MAX_PAIRED_COLUMNS = 256  # the leading columns, of which every pair is tested
_MAX_TERMS = 128  # discoveries of each kind
_FALSE_DISCOVERIES = 0.1  # the false discovery rate of each kind
_BIN_EDGES = (-1.5, -0.9, -0.4, 0.0, 0.4, 0.9, 1.5)  # of the histograms, in normal scores
# These are taken off the evidence, so that the plainer of two equal explanations is ranked first.
_SHAPE_PENALTY = 0.5  # standard errors, for a curve or a shape
_PAIR_PENALTY = 1.0  # standard errors
_MIN_EXPECTED = 0.5  # Added to a bin's expected count, so that a near-empty bin cannot decide.


@dataclass(frozen=True)
class Screen:
    """Which columns of a design look informative, and how. Each array holds column indices."""

    ranking: Array  # every column, the most promising first
    relevant: Array  # those with any sign of a signal, in the same order; there is at least one
    shifted: Array  # columns whose mean differs between classes
    curved: Array  # columns whose mean square differs
    pairs: Array  # (pairs, 2): columns whose mean product differs

    def terms(self, design: DesignMatrix, rows: Array | None) -> Array:
        """Build a (rows, terms) basis in which the differences that were found are linear.

        It has the scores of the shifted columns, the values of the relevant ones, half the
        squares of the curved ones, and the products of the pairs. ``rows=None`` takes every row.
        """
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
        """Return the screen without the columns that a (columns,) mask marks."""
        ranking, relevant, shifted, curved = (
            columns[~is_dropped[columns]]
            for columns in (self.ranking, self.relevant, self.shifted, self.curved)
        )
        pairs = self.pairs[~is_dropped[self.pairs].any(axis=1)]
        return Screen(ranking, relevant if len(relevant) else ranking[:1], shifted, curved, pairs)

    def plain_terms(self, design: DesignMatrix, most: int) -> Array:
        """Build a smaller (rows, terms) basis, of scores alone and without pairs.

        It has up to ``most`` relevant columns, and the halved squares of as many curved ones.
        """
        curved = design.scores[:, self.curved[:most]]
        return np.hstack([design.scores[:, self.relevant[:most]], curved**2 / 2])

    @property
    def term_columns(self) -> Array:
        """The two columns behind each of ``terms``, as (terms, 2). A single one is given twice."""
        singles = np.concatenate([self.shifted, self.relevant, self.curved])
        return np.vstack([np.column_stack([singles, singles]), self.pairs])


class Screened(NamedTuple):
    """What a learner is fitted to: training rows, and which of their columns look informative."""

    design: DesignMatrix
    screen: Screen


def screen(design: DesignMatrix, rows: Array, y: Array, n_classes: int) -> Screen:
    """Test and rank the design's columns on the ``rows`` at these indices, with labels ``y``."""
    blocks = [
        _marginal(design.scores.T[columns].take(rows, axis=1).T, y, n_classes)
        for columns in batches(len(design.owner), len(rows))
    ]
    shift, curve, shape = np.hstack(blocks)
    evidence = np.max([shift, curve - _SHAPE_PENALTY, shape - _SHAPE_PENALTY], axis=0)
    paired = np.argsort(-evidence, kind="stable")[:MAX_PAIRED_COLUMNS]
    first, second = np.triu_indices(len(paired), 1)
    product = _products(block(design.scores, rows, paired), y, n_classes)[first, second]
    is_of_one_feature = design.owner[paired[first]] == design.owner[paired[second]]
    product[is_of_one_feature] = -np.inf
    most_pairs = max(np.bincount(y).min() // 2, 1)  # Each needs two rows of the rarest class.
    passed = _discoveries(product)[:most_pairs]
    pairs = np.column_stack([paired[first[passed]], paired[second[passed]]])
    np.maximum.at(evidence, pairs, product[passed, None] - _PAIR_PENALTY)

    ranking = np.argsort(-evidence, kind="stable")
    shifted, curved = _discoveries(shift), _discoveries(curve)
    chosen = np.concatenate([ranking[:1], shifted, curved, _discoveries(shape), pairs.ravel()])
    return Screen(ranking, ranking[np.isin(ranking, chosen)], shifted, curved, pairs)


def _marginal(z: Array, y: Array, n_classes: int) -> Array:
    """Test each column of (rows, columns) scores alone, and return (3, columns) evidence.

    The three are for a shift and a curve, by one-way analysis of variance, and for a shape, by
    Pearson's chi-square test of the histogram.
    """
    sizes = np.bincount(y, minlength=n_classes)[:, None]
    members = membership(y, n_classes).astype(np.float32)

    def between(centred: Array) -> Array:
        """Return each column's chi-square: the rows times its share of variance between classes."""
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
    """Test whether the covariance of each pair of columns differs between classes.

    This is a one-way analysis of variance of the products of (rows, columns) scores, centred within
    each class. Returns (columns, columns) evidence.
    """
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
    """Return the indices of the deviates that Benjamini and Hochberg's procedure rejects.

    The strongest come first, up to ``_MAX_TERMS``. The procedure is lenient when many are real.
    """
    from scipy.special import ndtr
    from scipy.stats import false_discovery_control

    if len(deviates) == 0:
        return np.empty(0, np.intp)
    n_passed = (false_discovery_control(ndtr(-deviates)) <= _FALSE_DISCOVERIES).sum()
    return np.argsort(-deviates, kind="stable")[: min(n_passed, _MAX_TERMS)]
