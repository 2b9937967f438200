"""Takes a table to the result of ``attainable_kappa``, and breaks its figure down."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_imbx._attainable.curve import Curve, condense
from pandas_imbx._attainable.estimate import PER_CLASS, BestKappa, best_kappa, per_class, score_line
from pandas_imbx._attainable.result import AttainableKappa, claim_at_random
from pandas_imbx._cache import Cache, cached
from pandas_imbx._doubts.leak import note_on_informative_blanks
from pandas_imbx._doubts.wording import find_doubts, notes_on_sample
from pandas_imbx._encoding.design_matrix import DesignMatrix
from pandas_imbx._encoding.encoded_splits import encode
from pandas_imbx._intake.classes import labelled_matrix, segment_index, sorted_keys
from pandas_imbx._intake.dtypes import label_index
from pandas_imbx._learners.blend import Blend, OutOfFold
from pandas_imbx._learners.cross_validation import cross_validate_blend
from pandas_imbx._learners.estimators import unweighted
from pandas_imbx._limit import crow_watts
from pandas_imbx._numerics import Array
from pandas_imbx._parallel import estimating
from pandas_imbx._sample.reading import (
    MIN_KAPPA_GAP,
    Reading,
    draw_sample,
    read_vectors,
    split_sample,
)
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.splits import in_time_blocks
from pandas_imbx._scores.kappa import chance_disagreement, cohen_kappa, confusion, kappa_offsets
from pandas_imbx._scores.scores import log_odds, roc_auc, scores_of
from pandas_imbx._scores.uncertainty import count_kappa, measure_kappa, score_interval
from pandas_imbx._storage.result import Interval

_N_TIME_BLOCKS = 12  # in each segment; with fewer, Student's t would widen the interval by over 12%

_CALIBRATED_CELLS = 8_000  # rows times classes: plenty for one learner's slope


class BestScores(NamedTuple):
    best: BestKappa
    scores: pd.DataFrame
    row_noise: pd.DataFrame
    curve: Curve | None


def attainable_kappa(reading: Reading) -> AttainableKappa:
    at_random = kappa_at_random(reading)  # first, so that the two estimates are never both held

    # 1. Draw a sample, and predict each of its rows by learners that did not train on it.
    sample = draw_sample(reading).sample
    oof = cross_validate_blend(reading).oof

    # 2. Find the best rule on those probabilities, and score it.
    scored = score_predictions(reading)
    best = scored.best

    # 3. Break the figure down, and look for reasons why it may not hold in use.
    by_segment = segments(reading, oof, best.predicted)
    by_class = pd.DataFrame(per_class(oof, best), reading.classes.index("class"), PER_CLASS)
    doubts = find_doubts(reading)
    notes = notes_on_sample(reading) + _notes_on_estimate(reading, oof, best) + reading.notes()

    if reading.choice and at_random:
        notes.insert(len(doubts), claim_at_random(at_random.kappa))

    split, split_by = reading.split()
    by = tuple(key.name for key in reading.source.vectors.by)
    return AttainableKappa(
        kappa=best.kappa,
        ci=Interval(best.low, best.high, reading.estimation.confidence_level),
        ceiling=best.ceiling,
        rating=crow_watts.rating(best.kappa),
        confusion_matrix=labelled_matrix(best.matrix, reading.classes),
        n_rows_used=len(sample.drawn),
        notes=tuple(notes),
        curve=scored.curve,
        doubts=doubts,
        segments=by_segment,
        scores=scored.scores.copy(),
        options=reading.options(positive=reading.estimation.positive, by=by or None),
        learners=learners_table(reading).copy(),
        derived=derived_table(reading),
        row_noise=scored.row_noise.copy(),
        per_class=by_class,
        split=split,
        split_by=split_by,
        kappa_at_random=at_random.kappa if at_random else None,
    )


class AtRandom(NamedTuple):
    kappa: float
    ceiling: float


@cached
def kappa_at_random(reading: Reading) -> AtRandom | None:
    """What ``split="random"`` gives; None if the call itself says how to split the rows."""
    if reading.choice:
        called = reading.choice.at_random
        # Its encoded splits would stay for as long as the study does, so they get their own cache.
        reading = replace(called, table=replace(called.table, cache=Cache(called.cache)))
    elif reading.split()[0] != "random":
        return None
    best = best_kappa(cross_validate_blend(reading).oof, reading.estimation.confidence_level)
    return AtRandom(best.kappa, best.ceiling)


@cached
def score_predictions(reading: Reading) -> BestScores:
    positive = reading.positive()
    confidence_level = reading.estimation.confidence_level
    oof = cross_validate_blend(reading).oof
    best = best_kappa(oof, confidence_level)
    names = scores_of(reading.classes)
    lines = [score_line(score, oof, best, positive, confidence_level) for score in names]
    columns = ["estimate", "low", "high", "no_skill", "variance", "step"]
    table = pd.DataFrame(lines, pd.Index(names, name="score"), columns)
    scores, noise = table[columns[:4]], table[columns[4:]]
    if positive is None:
        return BestScores(best, scores, noise, None)
    rates = best.matrix[:, positive] / best.matrix.sum(axis=1)
    curve = Curve(
        positive=reading.classes.labels[positive],
        own_share=float(oof.shares()[positive]),
        own_point=rates[[positive, 1 - positive]],
        **vars(condense(oof, positive, best.smoothing, best.shrinkage)),
        unlearned=best.bias_allowance,
    )
    return BestScores(best, scores, noise, curve)


def _notes_on_estimate(reading: Reading, oof: OutOfFold, best: BestKappa) -> list[str]:
    notes = unweighted(reading, reading.learners)
    if best.low == 0:
        notes.append(
            f"The estimate is not clearly above 0: on this many rows, the best kappa could be "
            f"anything from 0 to {best.high:.2f}. The estimate and its scores are lowered to allow "
            "for luck."
        )
    if changing := note_on_changing_shares(oof, best):
        notes.append(changing)
    notes += note_on_informative_blanks(draw_sample(reading).sample, reading.classes)
    if oof.growth_allowance:
        notes.append(
            "One of our models was still improving at the largest size that we fit, so a larger "
            "one may do better. The upper end of the interval allows for that, as does the ceiling."
        )
    if reading.source.vectors.by and len(oof) < reading.classes.counts.sum():
        notes.append("Not every row was scored, so a rare value of by may be absent from segments.")
    return notes


def segments(reading: Reading, oof: OutOfFold, predicted: Array) -> pd.DataFrame | None:
    positive = reading.positive()
    confidence_level = reading.estimation.confidence_level
    if by := reading.source.vectors.by:
        drawn = read_vectors(reading).drawn.at(oof.positions)
        by_key: dict[tuple[object, ...], list[int]] = {}
        for row, key in enumerate(map(tuple, drawn.by)):
            by_key.setdefault(key, []).append(row)
        keys = sorted_keys(list(by_key), by)
        index = segment_index(keys, by)
        members = [np.array(by_key[key]) for key in keys]
    elif oof.times is not None:
        drawn = draw_sample(reading).drawn.at(oof.positions)
        members = [np.flatnonzero(oof.split == step) for step in np.unique(oof.split)]
        starts = [drawn.time_labels[rows[oof.times[rows].argmin()]] for rows in members]
        index = pd.Index(starts, name="from")
    else:
        return None

    lines = []
    for chosen in members:
        rows = oof.take(chosen)
        line = {"n_rows": round(rows.cases().sum())} | _kappa(
            rows, predicted[chosen], confidence_level
        )
        if positive is not None:
            line["share"] = rows.shares()[positive]
        line["roc_auc"] = np.nan
        if np.count_nonzero(rows.totals()) > 1:
            line["roc_auc"] = roc_auc(rows, log_odds(rows.probabilities)).value
        lines.append(line)
    return pd.DataFrame(lines, index)


def _kappa(rows: Rows, predicted: Array, confidence_level: float) -> dict[str, float]:
    if np.count_nonzero(rows.totals()) < 2:  # Any rule would score 0, which says nothing.
        return {"kappa": np.nan, "low": np.nan, "high": np.nan}
    rows = replace(rows, clusters=np.unique(rows.clusters, return_inverse=True)[1])
    if rows.times is not None:
        rows = in_time_blocks(rows, _N_TIME_BLOCKS)
    counted = count_kappa(rows, predicted)
    low, high = score_interval(counted.kappa, counted.variance, counted.step, confidence_level)
    return {"kappa": counted.kappa, "low": low, "high": high}


def note_on_changing_shares(oof: OutOfFold, best: BestKappa) -> str:
    """Over all steps, following the class shares earns kappa though it tells no two rows apart."""
    if oof.times is None:
        return ""
    soft_labels = oof.one_hot() * oof.weights[:, None]
    steps = [oof.split == step for step in np.unique(oof.split)]
    matrices = [confusion(soft_labels[rows], best.predicted[rows]) for rows in steps]
    overall = np.sum(matrices, axis=0)
    by_chance = sum(matrix.sum() * chance_disagreement(matrix) for matrix in matrices)
    within = max(1 - (overall.sum() - overall.trace()) / by_chance, 0) if by_chance else 0
    if min(best.kappa, cohen_kappa(overall)) - within < MIN_KAPPA_GAP:
        return ""
    return (
        f"Within each step of time, kappa averages only {within:.2f}. The rest of the "
        f"{best.kappa:.2f} comes from class shares that change between steps, so a fixed threshold "
        "will flag many more rows in some periods than in others. To choose among the rows of one "
        "period, plan with the lower figure."
    )


@cached
def learners_table(reading: Reading) -> pd.DataFrame:
    """Each learner alone is calibrated, and gets its rule, on the first split's training rows."""
    rows = draw_sample(reading).sample.rows
    cv = split_sample(reading)
    tested = rows.take(cv.tested())
    rng = reading.estimation.stream("alone")
    known = np.flatnonzero(np.isin(cv.tested(), cv.splits[0].train))
    is_scored = np.isin(cv.tested(), cv.scored())
    known_rows, scored_rows = tested.take(known), tested.take(is_scored)

    scores = cross_validate_blend(reading).scores
    blends = cross_validate_blend(reading).oof.blends
    lines = []
    with estimating("learners", progress=False):
        for own in scores[:, None]:
            calibration = Blend(_CALIBRATED_CELLS).fit(own[:, known], known_rows, rng)
            probabilities = calibration.predict_proba(own)
            offsets = kappa_offsets(probabilities[known], known_rows.weights)
            probabilities = probabilities[is_scored]
            kappa = measure_kappa(scored_rows, (probabilities - offsets).argmax(axis=1))
            lines.append([kappa.value, roc_auc(scored_rows, probabilities).value])
    ours = [learner.name for learner in cross_validate_blend(reading).learners]
    ours = [f"{name} (ours)" if name in reading.learners else name for name in ours]
    names = label_index([*ours, *reading.learners], "learner")
    weights = np.mean([blend.importances_ for blend in blends], axis=0)
    if not weights.any():  # The blend has ignored them all alike.
        weights = np.ones(len(names))
    return pd.DataFrame(lines, names, ["kappa", "roc_auc"]).assign(weight=weights / weights.sum())


def derived_table(reading: Reading) -> pd.DataFrame:
    """The features that most splits derived, in the order of their evidence."""
    names = draw_sample(reading).sample.schema.names
    splits = encode(reading)
    n_splits = Counter[tuple[str, tuple[int, ...]]]()
    for design, screen in (split.train for split in splits):
        columns = screen.ranking[is_derived(design)[screen.ranking]]
        found = [(design.kinds[c], tuple(dict.fromkeys(design.sources[c]))) for c in columns]
        n_splits.update(list(dict.fromkeys(found)))
    lines = [
        (kind, tuple(names[j] for j in features))
        for (kind, features), count in n_splits.items()
        if 2 * count > len(splits)
    ]
    return pd.DataFrame(lines, columns=["kind", "columns"], dtype=object)


def is_derived(design: DesignMatrix) -> Array:
    return ~np.isin(design.kinds, ["plain", "count"])
