"""Nearest-neighbour estimates of the Kullback-Leibler divergences between classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from pandas_imbx._divergence.discriminant import BASES, FIT_ROWS, cross_fitted_scores, project
from pandas_imbx._divergence.neighbours import log_density, spread_ties
from pandas_imbx._divergence.selection import MOST_COORDINATES, choose
from pandas_imbx._errors import DataError
from pandas_imbx._model.design import Design
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.sample import Sample
from pandas_imbx._model.screening import Screened, screen
from pandas_imbx._model.search import FeatureSearch
from pandas_imbx._model.splits import Split, from_folds, inner_folds
from pandas_imbx._options import Neighbours
from pandas_imbx._parallel import Runner
from pandas_imbx._typing import Array

# These were set on benchmarks/accuracy.py.
_VOTING_ROWS = 1_200
_SHORTLIST, _SHORTLISTED_PAIRS = 8, 3
_ROWS_PER_TERM = 4
_AXIS_JITTER, _SCORE_JITTER, _SHARE_JITTER = 0.02, 0.05, 0.15  # in standard deviations
# Repeats and redraws steady the estimate most on small tables, where they cost least. Each budget
# is in rows, and a pair of classes costs as much as some rows do.
_REPEAT_BUDGET, _REPEAT_PAIR_COST, _MOST_REPEATS = 8_000, 20, 4
_REDRAW_BUDGET, _REDRAW_CLASS_COST, _MOST_REDRAWS = 40_000, 500, 8


@dataclass(frozen=True)
class Terms:
    """``bits[i, c]`` is scored row i's term in the divergence of its own class from class c."""

    rows: Rows
    bits: Array
    reliance: Array  # each feature's share in the coordinates that were used


def n_repeats(rows: Rows) -> int:
    """How many times it pays to split the rows afresh."""
    cost = len(rows) + _REPEAT_PAIR_COST * rows.n_classes**2
    return int(np.clip(_REPEAT_BUDGET // cost, 1, _MOST_REPEATS))


def divergence_terms(
    sample: Sample,
    plain: Design,
    splits: Sequence[Split],
    options: Neighbours,
    rng: np.random.Generator,
    run: Runner,
) -> Terms:
    """Each test row's terms, averaged over the splits that test it."""
    rows = sample.rows
    splits = [
        replace(split, train=rows.like_population(rows.typical(split.train), rng))
        for split in splits
    ]
    fewest = min(np.bincount(rows.y[split.train]).min() for split in splits)
    if options.k > fewest:
        raise DataError(f"k={options.k} is too large: the smallest class allows at most {fewest}.")
    streams = zip(splits, rng.spawn(len(splits)), strict=True)
    outcomes = run(
        [partial(_one_split, sample, plain, s, options, stream) for s, stream in streams]
    )
    sums, times_tested = np.zeros((len(rows), rows.n_classes)), np.zeros(len(rows))
    for split, (bits, _) in zip(splits, outcomes, strict=True):
        sums[split.test] += bits
        times_tested[split.test] += 1
    scored = np.flatnonzero(times_tested)
    reliance = np.mean([reliance for _, reliance in outcomes], axis=0)
    return Terms(rows.take(scored), sums[scored] / times_tested[scored, None], reliance)


def _with_derived(
    sample: Sample, plain: Design, split: Split, folds: Array, rng: np.random.Generator
) -> Screened:
    """A design of every row that suits nearest neighbours, which cannot cope with many small heaps.

    Test rows are encoded as noisily as training rows, class shares are blurred a little, and the
    sizes of levels are left out.
    """
    search, train = FeatureSearch(count_levels=False), split.train
    features, rows, unsampled = sample.features, sample.rows, sample.counts_for(split)
    _, screened = search.fit_transform(
        features.take(train), plain.take(train), rows.take(train), folds, unsampled, rng
    )
    left_out = rng.integers(folds.max() + 1, size=len(rows))
    left_out[train] = folds
    design = search.transform(features, plain, left_out)
    for column in np.flatnonzero(np.isin(design.kinds, ["codes", "pair"])):
        design.scores[:, column] += _SHARE_JITTER * rng.standard_normal(len(rows))
        design.values[:, column] = design.scores[:, column]
    return Screened(design, screened)


def _one_split(
    sample: Sample, plain: Design, split: Split, options: Neighbours, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The test rows' terms, and each feature's share in them."""
    rows, n_features = sample.rows, len(sample.schema.names)
    folds = inner_folds(rows.take(split.train), rng)
    inner = from_folds(split.train, folds)
    design, screened = _with_derived(sample, plain, split, folds, rng)
    if not options.select:
        is_plain = (design.sources == design.owner[:, None]).all(axis=1)
        bits = _in_shared_space(
            spread_ties(design.scores[:, is_plain], rng), rows.y, split, options.k
        )
        return bits, np.full(n_features, 1 / n_features)

    fit = rows.subsample(split.train, FIT_ROWS, rng)
    if options.max_features is not None:
        leading = list(dict.fromkeys(design.sources[screened.ranking].ravel()))
        is_allowed = np.isin(design.sources, leading[: options.max_features])
        design = design.select(np.flatnonzero(is_allowed.all(axis=1)))
        screened = screen(design, fit, rows.y[fit], rows.n_classes)

    held_out_scores = cross_fitted_scores(design, rows, inner, split.test, rng)
    shortlist = screened.ranking[:_SHORTLIST]
    pairs = screened.pairs[np.isin(screened.pairs, shortlist).all(axis=1)][:_SHORTLISTED_PAIRS]
    voters = rows.subsample(split.train, _VOTING_ROWS, rng)
    every_other_fold = np.concatenate([fold.test for fold in inner[::2]])
    best, chosen = choose(
        [_principal_axes(scores[voters], rng) for scores in held_out_scores],
        spread_ties(design.scores[np.ix_(voters, shortlist)], rng),
        np.argsort(screened.ranking)[pairs],
        rows.y[voters],
        side=np.isin(voters, every_other_fold),
    )

    columns = spread_ties(design.scores[:, shortlist[chosen]], rng)
    reliance = np.bincount(shortlist[chosen], minlength=len(design.owner)).astype(float)
    if best is None:
        bits = _in_shared_space(columns, rows.y, split, options.k)
    else:
        # Held-out queries against fitted neighbours offset what a noisy direction loses. That
        # fails once the fit can tell its own rows apart, so then the cross-fitted scores serve.
        refit = project(BASES[best], design, screened, rows, fit, np.arange(len(rows)))
        is_modest = _ROWS_PER_TERM * refit.n_terms <= np.bincount(rows.y[fit]).min()
        scores = refit.scores if is_modest else held_out_scores[best]
        bits = _along_projection(scores, columns, rows.y, split, options.k, rng)
        reliance += refit.reliance
    by_source = np.repeat(reliance, design.sources.shape[1])
    return bits, np.bincount(design.sources.ravel(), by_source / (by_source.sum() or 1), n_features)


def _principal_axes(scores: Array, rng: np.random.Generator) -> Array:
    """The class scores in few enough dimensions to vote in, scaled like a normal score."""
    centred = scores - scores.mean(axis=1, keepdims=True)
    axes = np.linalg.svd(centred - centred.mean(axis=0), full_matrices=False)
    kept = min(scores.shape[1] - 1, MOST_COORDINATES)
    points = axes.U[:, :kept] * axes.S[:kept] * np.sqrt(len(scores)) / (axes.S[0] or 1)
    return np.asarray(points + _AXIS_JITTER * rng.standard_normal(points.shape))


def _in_shared_space(x: Array, y: Array, split: Split, k: int) -> Array:
    by_class = [split.train[y[split.train] == c] for c in range(y[split.train].max() + 1)]
    density = np.column_stack([log_density(x[split.test], x[members], k) for members in by_class])
    own_density = np.take_along_axis(density, y[split.test, None], axis=1)
    return np.asarray(own_density - density)


def _along_projection(
    scores: Array, columns: Array, y: Array, split: Split, k: int, rng: np.random.Generator
) -> Array:
    """Each pair of classes is seen along the difference of its two scores, beside the columns."""
    bits, n_classes = np.zeros(scores.shape), scores.shape[1]
    trained, tested = (
        [side[y[side] == c] for c in range(n_classes)] for side in (split.train, split.test)
    )
    cost = (n_classes - 1) * (len(y) + _REDRAW_CLASS_COST * n_classes)
    noise = rng.standard_normal((np.clip(_REDRAW_BUDGET // cost, 1, _MOST_REDRAWS), len(y)))
    for a, b in combinations(range(n_classes), 2):
        queries = np.concatenate([tested[a], tested[b]])
        if len(queries) == 0:
            continue
        pair = np.concatenate([trained[a], trained[b], queries])
        n_trained = len(pair) - len(queries)
        within_pair = Split(np.arange(n_trained), np.arange(n_trained, len(pair)))
        side = (y[pair] == b).astype(np.intp)
        score = np.subtract(scores[pair, a], scores[pair, b], dtype=float)
        score /= score[within_pair.train].std() or 1
        # Scores of discrete columns tie. A little noise gives them a density and costs no signal.
        # It also redraws the gaps between neighbours, whose chance averages out over the draws.
        spreads = [score[within_pair.train][side[within_pair.train] == s].std() for s in (0, 1)]
        jitter = _SCORE_JITTER * min(spreads) + 1e-4
        for draw in noise:
            x = np.column_stack([score + jitter * draw[pair], columns[pair]])
            # A row's term for its own class is 0, so the sum is its term for the other.
            terms = _in_shared_space(x, side, within_pair, k).sum(axis=1)
            bits[queries, np.where(y[queries] == b, a, b)] += terms / len(noise)
    return np.asarray(bits[split.test])
