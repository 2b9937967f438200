"""Gathers the result of ``attainable_kappa`` from an analysis, and breaks its figure down.

It is broken down by class, by learner and by *segment*: the scored rows with one value of ``by``,
or else those of one step of ``time``.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._attainable.curve import Curve, condense
from pandas_imbx._attainable.estimate import (
    PER_CLASS,
    BestKappa,
    best_kappa,
    per_class,
    score_figures,
)
from pandas_imbx._attainable.result import NOT_CLEAR, AttainableKappa, claim_at_random
from pandas_imbx._cache import cached
from pandas_imbx._doubts.leak import note_on_informative_blanks
from pandas_imbx._encoding.design_matrix import DesignMatrix
from pandas_imbx._intake.classes import labelled_matrix, segment_index, sorted_keys
from pandas_imbx._intake.dtypes import label_index
from pandas_imbx._learners.blend import Blend, OutOfFold
from pandas_imbx._learners.estimators import unweighted
from pandas_imbx._limit import crow_watts
from pandas_imbx._numerics import Array
from pandas_imbx._parallel import estimating
from pandas_imbx._sample.drawing import MIN_KAPPA_GAP
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.splits import in_time_blocks
from pandas_imbx._scores.kappa import chance_disagreement, cohen_kappa, confusion, kappa_offsets
from pandas_imbx._scores.scores import log_odds, roc_auc, scores_of
from pandas_imbx._scores.uncertainty import Estimate, count_kappa, measure_kappa, score_interval
from pandas_imbx._storage.result import Interval

# Blocks of time in each segment. With fewer, Student's t would widen the interval by over 12%.
_N_TIME_BLOCKS = 12
# The most rows times classes on which one learner is calibrated. A judgement: it has one slope.
_CALIBRATED_ELEMENTS = 8_000


class BestScores(NamedTuple):
    """All that is worked out from the out-of-fold probabilities as a whole."""

    best: BestKappa
    scores: pd.DataFrame  # for each score: estimate, low, high and no_skill
    row_noise: pd.DataFrame  # for each score: the variance and step of one test row
    curve: Curve | None  # None for more than two classes


def attainable_kappa(analysis: Analysis) -> AttainableKappa:
    """The best kappa that the out-of-fold predictions allow, with all that its result holds."""
    at_random = kappa_at_random(analysis)  # first, so that the two estimates are never both held

    # 1. Draw a sample, and predict each of its rows by learners that did not train on it.
    sample = analysis.sample
    oof = analysis.out_of_fold

    # 2. Find the best rule on those probabilities, and score it.
    scored = score_predictions(analysis)
    best = scored.best

    # 3. Break the figure down, and look for reasons why it may not hold in use.
    by_segment = segments(analysis, oof, best.predicted)
    by_class = pd.DataFrame(per_class(oof, best), analysis.classes.index("class"), PER_CLASS)
    doubts = analysis.doubts()
    notes = (
        analysis.notes_on_sample()
        + _notes_on_estimate(analysis, oof, best)
        + analysis.notes_on_table()
    )

    if analysis.structure.chosen and at_random:
        notes.insert(len(doubts), claim_at_random(at_random.kappa, best.kappa.estimate))

    split, split_by = analysis.split()
    by = tuple(key.name for key in analysis.source.vectors.by)
    return AttainableKappa(
        kappa=best.kappa.estimate,
        ci=Interval(best.kappa.low, best.kappa.high, analysis.estimation.confidence_level),
        ceiling=best.ceiling,
        rating=crow_watts.rating(best.kappa.estimate),
        confusion_matrix=labelled_matrix(best.matrix, analysis.classes),
        n_rows_used=len(sample.drawn),
        notes=tuple(notes),
        curve=scored.curve,
        doubts=doubts,
        segments=by_segment,
        scores=scored.scores.copy(),
        options=analysis.options(positive=analysis.estimation.positive, by=by or None),
        learners=learners_table(analysis).copy(),
        derived=derived_table(analysis),
        row_noise=scored.row_noise.copy(),
        per_class=by_class,
        split=split,
        split_by=split_by,
        kappa_at_random=at_random.kappa if at_random else None,
    )


class AtRandom(NamedTuple):
    """The attainable kappa and its ceiling under random folds."""

    kappa: float
    ceiling: float


@cached
def kappa_at_random(analysis: Analysis) -> AtRandom | None:
    """What ``split="random"`` gives; None if the call itself says how to split the rows."""
    if analysis.structure.chosen:
        analysis = analysis.as_called()  # Its design matrices are freed when this call returns.
    elif analysis.split()[0] != "random":
        return None
    best = best_kappa(analysis.out_of_fold, analysis.estimation.confidence_level)
    return AtRandom(best.kappa.estimate, best.ceiling)


@cached
def score_predictions(analysis: Analysis) -> BestScores:
    """Every score at its best rule, and for two classes the ROC curve."""
    positive = analysis.positive
    confidence_level = analysis.estimation.confidence_level
    oof = analysis.out_of_fold
    best = best_kappa(oof, confidence_level)
    names = scores_of(analysis.classes)
    records = [score_figures(score, oof, best, positive, confidence_level) for score in names]
    score_columns = ["estimate", "low", "high", "no_skill"]
    noise_columns = ["variance", "step"]
    table = pd.DataFrame(records, pd.Index(names, name="score"), score_columns + noise_columns)
    scores, noise = table[score_columns], table[noise_columns]
    if positive is None:
        return BestScores(best, scores, noise, None)
    rates = best.matrix[:, positive] / best.matrix.sum(axis=1)  # of each class, the share flagged
    roc = condense(
        oof, analysis.of_first_deal, positive, smoothing=best.smoothing, shrinkage=best.shrinkage
    )
    curve = Curve(
        positive=analysis.classes.labels[positive],
        own_share=float(oof.shares()[positive]),
        own_point=rates[[positive, 1 - positive]],
        **vars(roc),
        unlearned=best.bias_allowance,
    )
    return BestScores(best, scores, noise, curve)


def _notes_on_estimate(analysis: Analysis, oof: OutOfFold, best: BestKappa) -> list[str]:
    """The notes on the learners and the figure itself, as opposed to the sample or the table."""
    notes = unweighted(analysis.classes, analysis.estimation.own_learners)
    if best.kappa.low == 0:
        notes.append(
            f"{NOT_CLEAR}: on this many rows, the best kappa could be "
            f"anything from 0 to {best.kappa.high:.2f}. The estimate is lowered to allow for luck."
        )
    if changing := note_on_changing_shares(oof, best):
        notes.append(changing)
    notes += note_on_informative_blanks(analysis.sample, analysis.classes)
    if oof.growth_allowance:
        notes.append(
            "One of our models was still improving at the largest size that we fit, so a larger "
            "one may do better. The upper end of the interval allows for that, as does the ceiling."
        )
    if analysis.source.vectors.by and len(oof) < analysis.classes.counts.sum():
        notes.append("Not every row was scored, so a rare value of by may be absent from segments.")
    return notes


def segments(analysis: Analysis, oof: OutOfFold, predicted: Array) -> pd.DataFrame | None:
    """The table of ``AttainableKappa.segments``, or None if there is neither ``by`` nor a time.

    ``predicted`` is (scored rows,): the classes by the best rule, which all the segments share.
    """
    positive = analysis.positive
    confidence_level = analysis.estimation.confidence_level
    if by := analysis.source.vectors.by:
        drawn = analysis.call_vectors().drawn.at(oof.positions)
        by_key: dict[tuple[object, ...], list[int]] = {}
        for row, key in enumerate(map(tuple, drawn.by)):
            by_key.setdefault(key, []).append(row)
        keys = sorted_keys(list(by_key), by)
        index = segment_index(keys, by)
        members = [np.array(by_key[key]) for key in keys]
    elif oof.times is not None:
        drawn = analysis.draw.drawn.at(oof.positions)
        members = [np.flatnonzero(oof.split == step) for step in np.unique(oof.split)]
        starts = [drawn.time_labels[rows[oof.times[rows].argmin()]] for rows in members]
        index = pd.Index(starts, name="from")
    else:
        return None

    records = []
    for chosen in members:
        rows = oof.take(chosen)
        kappa, low, high = _kappa_of_segment(rows, predicted[chosen], confidence_level)
        record = {"n_rows": round(rows.cases().sum()), "kappa": kappa, "low": low, "high": high}
        if positive is not None:
            record["share"] = rows.shares()[positive]
        record["roc_auc"] = np.nan
        if np.count_nonzero(rows.totals()) > 1:
            record["roc_auc"] = roc_auc(rows, log_odds(rows.probabilities)).value
        records.append(record)
    return pd.DataFrame(records, index)


def _kappa_of_segment(rows: Rows, predicted: Array, confidence_level: float) -> Estimate:
    """The counted kappa of one segment with its interval; NaN if it has only one class."""
    if np.count_nonzero(rows.totals()) < 2:  # Any rule would score 0, which says nothing.
        return Estimate()
    rows = replace(rows, clusters=np.unique(rows.clusters, return_inverse=True)[1])
    if rows.times is not None:
        rows = in_time_blocks(rows, _N_TIME_BLOCKS)
    counted = count_kappa(rows, predicted)
    low, high = score_interval(counted.kappa, counted.variance, counted.step, confidence_level)
    return Estimate(counted.kappa, low, high)


def note_on_changing_shares(oof: OutOfFold, best: BestKappa) -> str:
    """A note if much of the kappa comes from class shares that change over time; otherwise "".

    Pooled over the steps of time, a rule earns kappa by following their class shares, even if it
    tells no two rows of one step apart. The stratified kappa, which takes chance within each step,
    does not.
    """
    if oof.times is None:
        return ""
    soft_labels = oof.one_hot() * oof.weights[:, None]
    steps = [oof.split == step for step in np.unique(oof.split)]
    matrices = [confusion(soft_labels[rows], best.predicted[rows]) for rows in steps]
    overall = np.sum(matrices, axis=0)
    by_chance = sum(matrix.sum() * chance_disagreement(matrix) for matrix in matrices)
    within = max(1 - (overall.sum() - overall.trace()) / by_chance, 0) if by_chance else 0
    if min(best.kappa.estimate, cohen_kappa(overall)) - within < MIN_KAPPA_GAP:
        return ""
    return (
        f"Within each step of time, kappa averages only {within:.2f}. The rest of the "
        f"{best.kappa.estimate:.2f} comes from class shares that change between steps, so a fixed "
        "threshold will flag many more rows in some periods than in others. To choose among the "
        "rows of one period, plan with the lower figure."
    )


@cached
def learners_table(analysis: Analysis) -> pd.DataFrame:
    """The table of ``AttainableKappa.learners``: each one's scores alone, and its weight.

    Each learner alone is calibrated, and gets its rule, on the first split's training rows.
    """
    rows = analysis.sample.rows
    cv = analysis.folds
    tested = rows.take(cv.tested())
    rng = analysis.estimation.stream("alone")
    known = np.flatnonzero(np.isin(cv.tested(), cv.splits[0].train))
    is_scored = np.isin(cv.tested(), cv.scored())
    known_rows, scored_rows = tested.take(known), tested.take(is_scored)

    scores = analysis.cross_validation.scores
    blends = analysis.out_of_fold.blends
    records = []
    with estimating("learners", progress=False):
        for alone in scores[:, None]:  # (1, tested rows, classes)
            calibration = Blend(_CALIBRATED_ELEMENTS).fit(alone[:, known], known_rows, rng)
            probabilities = calibration.predict_proba(alone)
            offsets = kappa_offsets(probabilities[known], known_rows.weights)
            probabilities = probabilities[is_scored]
            kappa = measure_kappa(scored_rows, (probabilities - offsets).argmax(axis=1))
            records.append([kappa.value, roc_auc(scored_rows, probabilities).value])
    ours = [learner.name for learner in analysis.cross_validation.learners]
    ours = [f"{name} (ours)" if name in analysis.estimation.own_learners else name for name in ours]
    names = label_index([*ours, *analysis.estimation.own_learners], "learner")
    weights = np.mean([blend.importances_ for blend in blends], axis=0)
    if not weights.any():  # The blend has ignored them all alike.
        weights = np.ones(len(names))
    return pd.DataFrame(records, names, ["kappa", "roc_auc"]).assign(weight=weights / weights.sum())


def derived_table(analysis: Analysis) -> pd.DataFrame:
    """The table of ``AttainableKappa.derived``: the features that most splits constructed.

    They come in the order of their evidence, in the first split that has them.
    """
    names = analysis.sample.names
    splits = analysis.design_matrices
    n_splits = Counter[tuple[str, tuple[int, ...]]]()
    for design, screen in (split.train for split in splits):
        columns = screen.ranking[is_derived(design)[screen.ranking]]
        found = [(design.kinds[c], tuple(dict.fromkeys(design.sources[c]))) for c in columns]
        n_splits.update(list(dict.fromkeys(found)))
    records = [
        (kind, tuple(names[j] for j in features))
        for (kind, features), count in n_splits.items()
        if 2 * count > len(splits)
    ]
    return pd.DataFrame(records, columns=["kind", "columns"], dtype=object)


def is_derived(design: DesignMatrix) -> Array:
    """(columns,): whether each column of the design is a derived feature, such as a quotient."""
    return ~np.isin(design.kinds, ["plain", "count"])
