"""Measures each held-out row's term of the divergences, and turns them into a limit.

A row's *term* for another class estimates log2 of its own class's density over that class's, at the
row. The mean term of class i for class j is the Kullback-Leibler divergence D(i||j), in bits. The
*CDR* combines a pair's two divergences, as in ``crow_watts.py``. A *query* is a point at which a
ratio is wanted, and the *references* are the points among which its neighbours are sought.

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

# The constants that name no benchmark or derivation are judgements.
_CALIBRATED_ELEMENTS = 16_000  # rows times classes that the blend is fitted on; it has few weights
_CODE_JITTER = 0.15  # noise on derived columns, in standard deviations; by benchmarks/accuracy.py
_MAX_TREE_DIMENSIONS = 10  # Beyond this, matrix products find neighbours sooner than a KD-tree.

# The score is fitted on the same table that it is measured on. For two normal classes that
# doubles the standard error, so the interval is widened by this factor.
_REUSE = 2
# A score can lose some of a divergence and cannot add to it, so the upper end gets two allowances.
_SHORTFALL = 0.05  # a fixed share of the CDR
# This multiplies (1 + CDR) / sqrt(size of the smaller class). benchmarks/allowances.py measures it
# on the tuning problems.
_ALLOWANCE = 1.5
_CLEAR_BITS = 2  # A row with this term, odds of four to one, is clearly on its class's side.

_TIE_TOLERANCE = 1e-9  # Scores that differ by less have only been rounded differently.
_MIN_BITS = 1e-9  # Keeps a divergence above 0, where the CDR has a slope.
_MAX_BITS = 50.0  # Keeps 1 - 2**-cdr below 1 in float64, so that it can be inverted.
_MIN_DISTANCE = 1e-12  # Keeps the logarithm of a distance finite.


@dataclass(frozen=True)
class Terms:
    """Every scored row's terms, from which the divergences, the limit and its interval follow."""

    rows: Rows  # the scored rows
    #: (rows, classes): ``bits[i, c]`` is row i's term in the divergence of its class from class c.
    bits: Array
    shrinkage: float = 1.0  # the share of the divergences to keep, as far as they may be luck

    def divergences(self) -> Array:
        """(classes, classes): D(i||j), the weighted mean term of class i for class j, shrunk."""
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

        # 1. The delta method. ``lost`` is each pair's share of 1 - kappa, which is the slope of the
        # overall CDR in the pair's. The chain rule then gives its slope in each divergence.
        divergences = np.maximum(self.divergences(), _MIN_BITS)
        lost = 2 * self._weights_of_pairs() * 2.0 ** -cdr_of_pairs(divergences) / (1 - kappa)
        slopes = lost * (divergences.T / (divergences + divergences.T)) ** 2
        influence = (self.bits * slopes[rows.y]).sum(axis=1) * rows.weights / rows.totals()[rows.y]
        half_width = _REUSE * normal_half_width(variance_of_sum(influence, rows), confidence_level)

        # 2. Raise the upper end for what the score may have lost.
        cdr = crow_watts.exponent_of(kappa)
        smaller = np.minimum.outer(rows.effective_sizes(), rows.effective_sizes())
        for_few_rows = _ALLOWANCE * (self._weights_of_pairs() / np.sqrt(smaller)).sum()
        allowance = _SHORTFALL * cdr + for_few_rows * (1 + cdr)
        low, high = crow_watts.kappa_limit(
            np.array([cdr - half_width, cdr + half_width + allowance])
        )

        # 3. If no row of two classes comes near the other's side, they could be any distance apart.
        overlaps = membership(rows.y, rows.n_classes) @ (self.bits < _CLEAR_BITS) > 0
        is_separated = ~(overlaps | overlaps.T)
        high += (1 - high) * lost[is_separated].sum() / lost.sum()
        return Estimate(kappa, max(min(float(low), kappa), 0.0), float(high))

    def _weights_of_pairs(self) -> Array:
        """(classes, classes): the products of two classes' shares, scaled to sum to 1 over pairs.

        The diagonal is 0, and each pair occurs in both orders.
        """
        weights = np.outer(self.rows.shares(), self.rows.shares())
        np.fill_diagonal(weights, 0)
        return np.asarray(weights / weights.sum())


def cdr_of_pairs(divergences: Array) -> Array:
    """The CDR of each pair in bits, from their divergences. Both arrays are (classes, classes)."""
    cdr = crow_watts.class_distance_resistance(divergences, divergences.T)
    return np.asarray(np.minimum(cdr, _MAX_BITS))


@dataclass(frozen=True)
class Searches:
    """For each scored split, the rows among which its test rows seek their neighbours.

    They are those of its training rows that another split has tested, so both sides have held-out
    scores, and no row meets one of its own cluster.
    """

    rows: Rows  # of ``cv.tested()``
    references: list[list[Array]]  # for each split and class, positions in ``rows``
    queries: list[Array]  # for each split, the positions in ``rows`` of its test rows
    k: int  # the neighbours of each class that a query's radius must hold
    exchangeable: bool  # whether a row was as likely to be tested as to train

    @classmethod
    def of(cls, rows: Rows, cv: Splitter, k: int | None, rng: np.random.Generator) -> Self:
        """Chooses the references and queries of each split, among the sample's ``rows``.

        A count of neighbours cannot weigh them, so weighted references are thinned with ``rng``
        until they resemble the population. If ``k`` is None, the usual one is taken.
        """
        position = positions_in(cv.tested(), len(rows))
        references = []
        for split in cv.splits:
            known = rows.uniformly_sampled(split.train[position[split.train] >= 0])
            known = rows.like_population(known, rng)
            references.append([position[known[rows.y[known] == c]] for c in range(rows.n_classes)])
        queries = [position[split.test] for split in cv.splits]
        return cls(
            rows=rows.take(cv.tested()),
            references=references,
            queries=queries,
            k=k or _usual_k(rows),
            exchangeable=cv.exchangeable,
        )

    def along(self, scores: Array) -> Terms:
        """Measures the scored rows' terms, along a blend of the discriminants' held-out scores.

        ``scores`` is (discriminants, tested rows, classes), in the order of ``rows``.
        """
        from scipy.special import softmax

        rows = self.rows
        # 1. Blend the discriminants into one calibrated log density for each class, in bits.
        blend = Blend(_CALIBRATED_ELEMENTS).fit(scores, rows, np.random.default_rng(0))
        log_densities = (blend.logits(scores) - np.log(rows.shares())) / np.log(2)

        # 2. For each pair of classes, seek neighbours along the difference of those two.
        bits = np.zeros(log_densities.shape)
        for references, queries in zip(self.references, self.queries, strict=True):
            by_class = [queries[rows.y[queries] == c] for c in range(rows.n_classes)]
            for a, b in combinations(range(rows.n_classes), 2):
                pair = by_class[a], by_class[b], references[a], references[b]
                of_a, of_b, p, q = (log_densities[i, a] - log_densities[i, b] for i in pair)
                ratios = log_ratios(np.concatenate([of_a, of_b]), p, q, self.k)
                bits[by_class[a], b] = ratios[: len(of_a)]
                bits[by_class[b], a] = -ratios[len(of_a) :]

        # 3. Judge how far the skill may be luck. The blend was fitted to these rows, so that is
        # done on the plain mean of the discriminants.
        scored = np.concatenate(self.queries)
        mean = softmax(scores.mean(axis=0, dtype=float), axis=1)
        predicted = Predicted(**vars(rows), probabilities=mean).take(scored)
        return Terms(
            rows.take(scored),
            bits[scored],
            skill_against_chance(predicted, self.exchangeable).shrinkage,
        )


def _usual_k(rows: Rows) -> int:
    """The default number of neighbours: the root of the smallest class's size.

    The rule is Loftsgaarden and Quesenberry's (1965). It is applied to the class's clusters, and
    multiplied by the rows in each.
    """
    clusters = rows.clusters_per_class()
    c = clusters.argmin()
    return int(np.count_nonzero(rows.y == c) / np.sqrt(clusters[c]))


def log_ratios(queries: Array, p: Array, q: Array, k: int) -> Array:
    """Estimates log2 of the density of the points ``p`` over that of ``q``, at each query.

    All three are one-dimensional arrays of scores. This is the adaptive form of Wang, Kulkarni and
    Verdu's estimate (2009): it counts both kinds of point within the one radius that holds k of
    each, so tied values do it no harm.

    Neighbours cannot follow a density into its tail. The score is itself a calibrated estimate of
    the ratio, so beyond the last k points of either kind it serves as a floor on the ratio's size.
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
    beyond_q, beyond_p = queries > q[-k], queries < p[k - 1]
    counted = np.where(beyond_q, np.maximum(counted, queries), counted)
    return np.asarray(np.where(beyond_p, np.minimum(counted, queries), counted))


def _radius(queries: Array, ordered: Array, k: int) -> Array:
    """The distance from each query to the kth nearest of some sorted points on a line.

    The nearest k lie side by side, so only their start is sought.
    """
    start = np.searchsorted((ordered[:-k] + ordered[k:]) / 2, queries)
    return np.asarray(np.maximum(queries - ordered[start], ordered[start + k - 1] - queries))


def over_all_columns(split: EncodedSplit, y: Array, k: int) -> Array:
    """The (test rows, classes) terms of one split, by neighbours in all the columns at once.

    This is the published estimate, with no selection or projection. ``y`` has the test rows'
    classes.
    """
    rng = np.random.default_rng(split.seed)
    design = split.train.design
    train = split.rows.like_population(np.arange(len(split.rows)), rng, fewest=2 * k)
    # Use the columns that are made from one feature, but not its levels' sizes; or else the first.
    is_used = (design.sources == design.owner[:, None]).all(axis=1) & (design.kinds != "count")
    is_used[0] |= not is_used.any()
    x = np.vstack([design.scores[train], split.test.scores[: len(y)]])
    # Each fold gives a level other class shares, and neighbours cannot cope with many small heaps.
    is_code = design.kinds != "plain"
    x[:, is_code] += _CODE_JITTER * rng.standard_normal((len(x), is_code.sum()))
    known, queries = np.split(spread_ties(x[:, is_used], rng), [len(train)])

    classes = split.rows.y[train]
    sizes = np.bincount(classes)
    # nu is the distance to the kth neighbour in each class, and rho that in the row's own class.
    nu = np.column_stack([kth_distance(queries, known[classes == c], k) for c in range(len(sizes))])
    rho = np.take_along_axis(nu, y[:, None], axis=1)
    return crow_watts.divergence_terms(rho, nu, n=sizes[y, None], m=sizes, d=known.shape[1])


def spread_ties(columns: Array, rng: np.random.Generator) -> Array:
    """Normal scores of (rows, columns) values, with ties broken at random.

    That gives a discrete column the density that a nearest-neighbour estimate assumes.
    """
    spread = np.empty(columns.shape)
    for j, column in enumerate(columns.T):
        shuffle = rng.permutation(len(column))
        order = shuffle[np.argsort(column[shuffle], kind="stable")]
        # A sorted sample rather than quantiles: neighbour estimates assume irregular gaps.
        scores = np.sort(rng.standard_normal(len(column)))
        # Tied rows take only half their room, so that neighbours seldom cross to another value.
        tie = np.r_[0, np.cumsum(np.diff(column[order]) != 0)]
        mean_of_tie = np.bincount(tie, scores) / np.bincount(tie)
        spread[order, j] = (scores + mean_of_tie[tie]) / 2
    return spread


def kth_distance(queries: Array, references: Array, k: int) -> Array:
    """(queries,): the Euclidean distance from each query to its kth nearest reference.

    Both arguments are (points, dimensions). A distance is never quite 0.
    """
    from scipy.spatial import KDTree

    if references.shape[1] <= _MAX_TREE_DIMENSIONS:
        distances = KDTree(references).query(queries, [k])[0][:, 0]
    else:
        norms = (references**2).sum(axis=1)
        distances = np.empty(len(queries))
        for rows in batches(len(queries), len(references)):
            # The squared distances less the query's squared norm, which leaves their order alone.
            offset = norms - 2 * queries[rows] @ references.T
            kth = offset.min(axis=1) if k == 1 else np.partition(offset, k - 1, axis=1)[:, k - 1]
            distances[rows] = np.sqrt(np.abs(kth + (queries[rows] ** 2).sum(axis=1)))
    return np.asarray(np.maximum(distances, _MIN_DISTANCE))
