"""Nearest-neighbour estimates of the Kullback-Leibler divergences between classes."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from pandas_imbx._errors import DataError
from pandas_imbx._parallel import Runner
from pandas_imbx._stats.design import Design, spread_ties
from pandas_imbx._stats.discriminant import BASES, FIT_ROWS, cross_fitted_scores, project
from pandas_imbx._stats.sampling import N_FOLDS, Rows, assign_folds, thin
from pandas_imbx._stats.screening import screen
from pandas_imbx._stats.selection import MOST_COORDINATES, choose
from pandas_imbx._typing import Array

_VOTING_ROWS = 1_500
_SHORTLIST = 8
_ROWS_PER_TERM = 4
_MOST_TREE_DIMENSIONS = 10  # Beyond this, matrix products find neighbours sooner than a KD-tree.
_DISTANCES_AT_ONCE = 2**21


@dataclass(frozen=True)
class Terms:
    """``bits[i, c]`` is row i's term in the divergence of its own class from class c."""

    bits: Array
    reliance: Array  # each feature's share in the coordinates that were used


def divergence_terms(
    design: Design,
    rows: Rows,
    k: int,
    max_features: int | None,
    select: bool,
    rng: "np.random.Generator",
    run: Runner,
) -> Terms:
    """Each row's terms, found while its fold was held out and averaged over repeats."""
    # Fresh folds and tie-breaking steady the estimate most on small tables, where they cost least.
    repeats = int(np.clip(8_000 // (len(rows.y) + 20 * rows.n_classes**2), 1, 4))
    tasks, held = [], []
    for _ in range(repeats):
        folds = assign_folds(rows, rng)
        for fold, stream in enumerate(rng.spawn(N_FOLDS)):
            fewest = np.bincount(rows.y[folds != fold]).min()
            if k > fewest:
                raise DataError(f"k={k} is too large: the smallest class allows at most {fewest}.")
            held.append(folds == fold)
            tasks.append(
                partial(_one_fold, design, rows, folds, fold, k, max_features, select, stream)
            )
    bits, reliance = np.zeros((len(rows.y), rows.n_classes)), np.zeros(design.n_features)
    for queries, terms in zip(held, run(tasks), strict=True):
        bits[queries] += terms.bits / repeats
        reliance += terms.reliance / len(tasks)
    return Terms(bits, reliance)


def _one_fold(
    design: Design,
    rows: Rows,
    folds: Array,
    fold: int,
    k: int,
    max_features: int | None,
    select: bool,
    rng: "np.random.Generator",
) -> Terms:
    n_features, is_query = design.n_features, folds == fold
    design = design.for_fold(rows, folds, fold)
    if not select:
        bits = _in_shared_space(spread_ties(design.scores, rng), rows.y, is_query, k)
        return Terms(bits, np.full(n_features, 1 / n_features))

    training = np.flatnonzero(~is_query)
    fit = thin(training, rows.y, FIT_ROWS, rng)
    found = screen(design, fit, rows.y[fit], rows.n_classes)
    if max_features is not None:
        leading = list(dict.fromkeys(design.owner[found.ranking]))[:max_features]
        kept = np.isin(design.owner, leading)
        design = replace(
            design,
            scores=design.scores[:, kept],
            values=design.values[:, kept],
            owner=design.owner[kept],
        )
        found = screen(design, fit, rows.y[fit], rows.n_classes)

    unseen_scores = cross_fitted_scores(design, rows, folds, fold, rng)
    shortlist = found.ranking[:_SHORTLIST]
    pairs = found.pairs[np.isin(found.pairs, shortlist).all(axis=1)][:3]
    voters = thin(training, rows.y, _VOTING_ROWS, rng)
    best, chosen = choose(
        [_principal_axes(scores[voters], rng) for scores in unseen_scores],
        spread_ties(design.scores[np.ix_(voters, shortlist)], rng),
        np.argsort(found.ranking)[pairs],
        rows.y[voters],
        side=(folds[voters] - fold) % N_FOLDS % 2 == 0,
    )

    columns = spread_ties(design.scores[:, shortlist[chosen]], rng)
    reliance = np.bincount(shortlist[chosen], minlength=len(design.owner)).astype(float)
    if best is None:
        bits = _in_shared_space(columns, rows.y, is_query, k)
    else:
        # Held-out queries against fitted neighbours offset what a noisy direction loses. That
        # fails once the fit can tell its own rows apart, so then the cross-fitted scores serve.
        refit = project(BASES[best], design, found, rows, fit, np.arange(len(folds)))
        is_modest = _ROWS_PER_TERM * refit.n_terms <= np.bincount(rows.y[fit]).min()
        scores = refit.scores if is_modest else unseen_scores[best]
        bits = _along_projection(scores, columns, rows.y, is_query, k, rng)
        reliance += refit.reliance
    return Terms(bits, np.bincount(design.owner, reliance / (reliance.sum() or 1), n_features))


def _principal_axes(scores: Array, rng: "np.random.Generator") -> Array:
    """The class scores in few enough dimensions to vote in, scaled like a normal score."""
    centred = scores - scores.mean(axis=1, keepdims=True)
    axes = np.linalg.svd(centred - centred.mean(axis=0), full_matrices=False)
    kept = min(scores.shape[1] - 1, MOST_COORDINATES)
    points = axes.U[:, :kept] * axes.S[:kept] * np.sqrt(len(scores)) / (axes.S[0] or 1)
    return np.asarray(points + 0.02 * rng.standard_normal(points.shape))


def _in_shared_space(x: Array, y: Array, is_query: Array, k: int) -> Array:
    density = np.column_stack(
        [log_density(x[is_query], x[~is_query & (y == c)], k) for c in range(y.max() + 1)]
    )
    return np.asarray(density[np.arange(len(density)), y[is_query], None] - density)


def _along_projection(
    scores: Array, columns: Array, y: Array, is_query: Array, k: int, rng: "np.random.Generator"
) -> Array:
    """Each pair of classes is seen along the difference of its two scores, beside the columns."""
    bits = np.zeros(scores.shape)
    members = [np.flatnonzero(y == c) for c in range(scores.shape[1])]
    n_draws = int(np.clip(40_000 // (len(members) - 1) // (len(y) + 500 * len(members)), 1, 8))
    noise = rng.standard_normal((n_draws, len(y)))
    for a, b in combinations(range(len(members)), 2):
        pair = np.concatenate([members[a], members[b]])
        is_b, queried = y[pair] == b, is_query[pair]
        score = np.subtract(scores[pair, a], scores[pair, b], dtype=float)
        score /= score.std() or 1
        # Scores of discrete columns tie. A little noise gives them a density and costs no signal.
        # It also redraws the gaps between neighbours, whose chance averages out over the draws.
        jitter = 0.05 * min(score[is_b].std(), score[~is_b].std()) + 1e-4
        for draw in noise:
            x = np.column_stack([score + jitter * draw[pair], columns[pair]])
            terms = _in_shared_space(x, is_b * 1, queried, k).sum(axis=1)
            bits[pair[queried], np.where(is_b[queried], a, b)] += terms / len(noise)
    return np.asarray(bits[is_query])


def log_density(queries: Array, references: Array, k: int) -> Array:
    """log2 of the k-nearest-neighbour density at each query, less a constant of k and d.

    The mean difference of two of these over points of P is the estimate of D(P||Q):
    ``d * mean(log2(nu / rho)) + log2(m / n)``.
    """
    from scipy.spatial import KDTree

    dimensions = references.shape[1]
    if dimensions <= _MOST_TREE_DIMENSIONS:
        distances = KDTree(references).query(queries, [k])[0][:, 0]
    else:
        norms, distances = (references**2).sum(axis=1), np.empty(len(queries))
        step = max(_DISTANCES_AT_ONCE // len(references), 1)
        for start in range(0, len(queries), step):
            block = queries[start : start + step]
            ranks = norms - 2 * block @ references.T
            kth = ranks.min(axis=1) if k == 1 else np.partition(ranks, k - 1, axis=1)[:, k - 1]
            distances[start : start + step] = np.sqrt(np.abs(kth + (block**2).sum(axis=1)))
    return np.asarray(
        -dimensions * np.log2(np.maximum(distances, 1e-12)) - np.log2(len(references))
    )
