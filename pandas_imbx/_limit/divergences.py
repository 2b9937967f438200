"""Measures each held-out row's term of the divergences, and turns them into a limit.

The poster has one pair of classes and no interval, so the rest is ours.
"""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from pandas_imbx._encoding.encoded_splits import EncodedSplit
from pandas_imbx._learners.blend import Blend, Predicted
from pandas_imbx._limit import crow_watts
from pandas_imbx._numerics import Array, batches, membership
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.splits import Splitter, positions_in
from pandas_imbx._scores.uncertainty import (
    Estimate,
    normal_half_width,
    skill_against_chance,
    variance_of_sum,
)

_CALIBRATED_CELLS = 16_000  # rows times classes; plenty for a few weights
_CODE_JITTER = 0.15  # in standard deviations; set on benchmarks/accuracy.py
_MAX_TREE_DIMENSIONS = 10  # Beyond this, matrix products find neighbours sooner than a KD-tree.
# The score is fitted on the same table that it is measured on. For two normal classes that
# doubles the standard error.
_REUSE = 2
# A score can lose some of a divergence and cannot add to it, so the upper end allows for more: a
# fixed share of the CDR, and a share of it and of one bit that shrinks with the root of the
# smaller class. benchmarks/allowances.py measures the second on the tuning problems.
_SHORTFALL, _ALLOWANCE = 0.05, 1.5
_CLEAR_BITS = 2  # odds of four to one for a row's own class
_TIE_TOLERANCE = 1e-9  # Scores that differ by less have only been rounded differently.
_MAX_BITS = 50.0  # Keeps 1 - 2**-cdr below 1 in float64, so that it can be inverted.


@dataclass(frozen=True)
class Terms:
    """``bits[i, c]`` is scored row i's term in the divergence of its own class from class c."""

    rows: Rows
    bits: Array
    shrinkage: float = 1.0  # the share of the divergences to keep, as far as they may be luck

    def divergences(self) -> Array:
        """D(i||j) for each pair: the mean over class i of its rows' terms for class j."""
        members = membership(self.rows.y, self.rows.n_classes, self.rows.weights[None])
        return np.asarray(self.shrinkage * members @ self.bits / self.rows.totals()[:, None])

    def limit(self) -> float:
        """The kappa of the predicted matrix: the pairs' limits, weighted by N_i * N_j."""
        kappas = crow_watts.kappa_limit(cdr_of_pairs(self.divergences()))
        return float((self._weights_of_pairs() * kappas).sum())

    def estimate(self, confidence_level: float) -> Estimate:
        """The limit, with an interval by the delta method on the scale of bits.

        The rows of a cluster or a time block move together.
        """
        # Doubting the signal lowers the estimate, and rules out no large limit.
        if self.shrinkage < 1:
            _, low, high = replace(self, shrinkage=1.0).estimate(confidence_level)
            return Estimate(self.limit(), min(low, self.limit()), high)
        rows = self.rows
        kappa = self.limit()
        divergences = np.maximum(self.divergences(), 1e-9)
        lost = 2 * self._weights_of_pairs() * 2.0 ** -cdr_of_pairs(divergences) / (1 - kappa)
        slopes = lost * (divergences.T / (divergences + divergences.T)) ** 2
        effects = (self.bits * slopes[rows.y]).sum(axis=1) * rows.weights / rows.totals()[rows.y]
        half_width = _REUSE * normal_half_width(variance_of_sum(effects, rows), confidence_level)
        cdr = crow_watts.exponent_of(kappa)
        smaller = np.minimum.outer(rows.effective_sizes(), rows.effective_sizes())
        for_few_rows = _ALLOWANCE * (self._weights_of_pairs() / np.sqrt(smaller)).sum()
        allowance = _SHORTFALL * cdr + for_few_rows * (1 + cdr)
        low, high = crow_watts.kappa_limit(
            np.array([cdr - half_width, cdr + half_width + allowance])
        )
        # If no row of two classes comes near the other's side, they could be any distance apart.
        overlaps = membership(rows.y, rows.n_classes) @ (self.bits < _CLEAR_BITS) > 0
        high += (1 - high) * lost[~(overlaps | overlaps.T)].sum() / lost.sum()
        return Estimate(kappa, max(min(float(low), kappa), 0.0), float(high))

    def _weights_of_pairs(self) -> Array:
        weights = np.outer(self.rows.shares(), self.rows.shares())
        np.fill_diagonal(weights, 0)
        return np.asarray(weights / weights.sum())


def cdr_of_pairs(divergences: Array) -> Array:
    cdr = crow_watts.class_distance_resistance(divergences, divergences.T)
    return np.asarray(np.minimum(cdr, _MAX_BITS))


@dataclass(frozen=True)
class Searches:
    """For each scored split, the rows among which its test rows seek their neighbours.

    They are those of its training rows that another split has tested, so both sides have held-out
    scores, and no row meets one of its own cluster.
    """

    rows: Rows  # of ``cv.tested()``
    references: list[list[Array]]  # for each split and class, positions among those
    queries: list[Array]
    k: int
    exchangeable: bool

    @classmethod
    def of(cls, rows: Rows, cv: Splitter, k: int | None, rng: np.random.Generator) -> Self:
        position = positions_in(cv.tested(), len(rows))
        references = []
        for split in cv.splits:
            known = rows.uniformly_sampled(split.train[position[split.train] >= 0])
            known = rows.like_population(known, rng)
            references.append([position[known[rows.y[known] == c]] for c in range(rows.n_classes)])
        queries = [position[split.test] for split in cv.splits]
        return cls(
            rows.take(cv.tested()), references, queries, k or _usual_k(rows), cv.exchangeable
        )

    def along(self, scores: Array) -> Terms:
        """From the (discriminants, tested rows, classes) held-out scores."""
        from scipy.special import softmax

        rows = self.rows
        blend = Blend(_CALIBRATED_CELLS).fit(scores, rows, np.random.default_rng(0))
        log_densities = (blend.logits(scores) - np.log(rows.shares())) / np.log(2)
        bits = np.zeros(log_densities.shape)
        for references, queries in zip(self.references, self.queries, strict=True):
            by_class = [queries[rows.y[queries] == c] for c in range(rows.n_classes)]
            for a, b in combinations(range(rows.n_classes), 2):
                pair = by_class[a], by_class[b], references[a], references[b]
                of_a, of_b, p, q = (log_densities[i, a] - log_densities[i, b] for i in pair)
                ratios = log_ratios(np.concatenate([of_a, of_b]), p, q, self.k)
                bits[by_class[a], b] = ratios[: len(of_a)]
                bits[by_class[b], a] = -ratios[len(of_a) :]
        scored = np.concatenate(self.queries)
        # The blend was fitted to these rows, so their luck is judged by the plain mean.
        mean = softmax(scores.mean(axis=0, dtype=float), axis=1)
        predicted = Predicted(**vars(rows), probabilities=mean).take(scored)
        return Terms(
            rows.take(scored),
            bits[scored],
            skill_against_chance(predicted, self.exchangeable).shrinkage,
        )


def _usual_k(rows: Rows) -> int:
    """The root of the smallest class (Loftsgaarden and Quesenberry 1965), counted in clusters."""
    clusters = rows.clusters_per_class()
    c = clusters.argmin()
    return int(np.count_nonzero(rows.y == c) / np.sqrt(clusters[c]))


def log_ratios(queries: Array, p: Array, q: Array, k: int) -> Array:
    """log2 of the density of the points ``p`` over that of ``q``, at each query on a line.

    This is the adaptive form of Wang, Kulkarni and Verdu's estimate (2009): it counts both kinds
    of point within the one radius that holds k of each, so tied values do it no harm.

    Neighbours cannot follow a density into its tail. The line is itself a calibrated estimate of
    the ratio, so beyond the last k points of either kind it serves as a floor.
    """
    from scipy.special import digamma

    p, q = np.sort(p), np.sort(q)
    k = min(k, (min(len(p), len(q)) + 1) // 2)
    to_p, to_q = _radius(queries, p, k), _radius(queries, q, k)
    radius = np.maximum(to_p, to_q) + _TIE_TOLERANCE
    in_p, in_q = (
        np.searchsorted(points, queries + radius) - np.searchsorted(points, queries - radius)
        for points in (p, q)
    )
    # As in Kraskov, Stoegbauer and Grassberger (2004), the kind that is not on the rim gains one.
    in_p, in_q = in_p + (to_p < to_q), in_q + (to_q < to_p)
    counted = (digamma(in_p) - digamma(in_q) + digamma(len(q)) - digamma(len(p))) / np.log(2)
    counted = np.where(queries > q[-k], np.maximum(counted, queries), counted)
    return np.asarray(np.where(queries < p[k - 1], np.minimum(counted, queries), counted))


def _radius(queries: Array, ordered: Array, k: int) -> Array:
    """To the kth nearest point. The nearest k lie side by side, so only their start is sought."""
    start = np.searchsorted((ordered[:-k] + ordered[k:]) / 2, queries)
    return np.asarray(np.maximum(queries - ordered[start], ordered[start + k - 1] - queries))


def over_all_columns(split: EncodedSplit, y: Array, k: int) -> Array:
    """The terms of the test rows, whose classes are ``y``, with no selection or projection."""
    rng = np.random.default_rng(split.seed)
    design = split.train.design
    train = split.rows.like_population(np.arange(len(split.rows)), rng, fewest=2 * k)
    is_used = (design.sources == design.owner[:, None]).all(axis=1) & (design.kinds != "count")
    is_used[0] |= not is_used.any()
    x = np.vstack([design.scores[train], split.test.scores[: len(y)]])
    # Each fold gives a level other class shares, and neighbours cannot cope with many small heaps.
    is_code = design.kinds != "plain"
    x[:, is_code] += _CODE_JITTER * rng.standard_normal((len(x), is_code.sum()))
    known, queries = np.split(spread_ties(x[:, is_used], rng), [len(train)])

    classes = split.rows.y[train]
    sizes = np.bincount(classes)
    nu = np.column_stack([kth_distance(queries, known[classes == c], k) for c in range(len(sizes))])
    rho = np.take_along_axis(nu, y[:, None], axis=1)
    return crow_watts.divergence_terms(rho, nu, sizes[y, None], sizes, known.shape[1])


def spread_ties(columns: Array, rng: np.random.Generator) -> Array:
    """Normal scores with ties broken at random, which gives a discrete column a density."""
    spread = np.empty(columns.shape)
    for j, column in enumerate(columns.T):
        shuffle = rng.permutation(len(column))
        order = shuffle[np.argsort(column[shuffle], kind="stable")]
        # A sorted sample rather than quantiles: neighbour estimates assume irregular gaps.
        scores = np.sort(rng.standard_normal(len(column)))
        # Tied rows take only half their room, so that neighbours seldom cross to another value.
        tie = np.r_[0, np.cumsum(np.diff(column[order]) != 0)]
        spread[order, j] = (scores + (np.bincount(tie, scores) / np.bincount(tie))[tie]) / 2
    return spread


def kth_distance(queries: Array, references: Array, k: int) -> Array:
    """From each query to its kth nearest reference. It is never quite 0."""
    from scipy.spatial import KDTree

    if references.shape[1] <= _MAX_TREE_DIMENSIONS:
        distances = KDTree(references).query(queries, [k])[0][:, 0]
    else:
        norms = (references**2).sum(axis=1)
        distances = np.empty(len(queries))
        for rows in batches(len(queries), len(references)):
            ranks = norms - 2 * queries[rows] @ references.T
            kth = ranks.min(axis=1) if k == 1 else np.partition(ranks, k - 1, axis=1)[:, k - 1]
            distances[rows] = np.sqrt(np.abs(kth + (queries[rows] ** 2).sum(axis=1)))
    return np.asarray(np.maximum(distances, 1e-12))
