"""How does the one set of predictions fare in each segment, or in each step of time?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from pandas_imbx._analyses.call_vectors import read_vectors
from pandas_imbx._analyses.labelling import segment_index, sorted_keys
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._analyses.sampling import draw_sample
from pandas_imbx._doubts.trial import MATTERS
from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.splits import in_time_blocks
from pandas_imbx._scores.attainable import BestKappa
from pandas_imbx._scores.estimate import count_kappa
from pandas_imbx._scores.kappa import chance_disagreement, cohen_kappa, confusion
from pandas_imbx._scores.uncertainty import score_interval
from pandas_imbx._typing import Array

_N_TIME_BLOCKS = 12  # in each segment; with fewer, Student's t would widen the interval by over 12%


def segments(reading: Reading, oof: OutOfFold, predicted: Array) -> pd.DataFrame | None:
    positive, level = reading.positive(), reading.estimation.confidence_level
    if by := reading.source.vectors.by:
        drawn = read_vectors(reading).drawn.at(oof.positions)
        by_key: dict[tuple[object, ...], list[int]] = {}
        for row, key in enumerate(map(tuple, drawn.by)):
            by_key.setdefault(key, []).append(row)
        keys = sorted_keys(list(by_key), by)
        index, members = segment_index(keys, by), [np.array(by_key[key]) for key in keys]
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
        line = {"n_rows": round(rows.cases().sum())} | _kappa(rows, predicted[chosen], level)
        if positive is not None:
            line["share"] = rows.shares()[positive]
        lines.append(line)
    return pd.DataFrame(lines, index)


def _kappa(rows: Rows, predicted: Array, level: float) -> dict[str, float]:
    if np.count_nonzero(rows.totals()) < 2:  # Any rule would score 0, which says nothing.
        return {"kappa": np.nan, "low": np.nan, "high": np.nan}
    rows = replace(rows, units=np.unique(rows.units, return_inverse=True)[1])
    if rows.times is not None:
        rows = in_time_blocks(rows, _N_TIME_BLOCKS)
    counted = count_kappa(rows, predicted)
    low, high = score_interval(counted.kappa, counted.variance, counted.step, level)
    return {"kappa": counted.kappa, "low": low, "high": high}


def note_on_changing_shares(oof: OutOfFold, best: BestKappa) -> str:
    """Over all steps, following the class shares earns kappa though it tells no two rows apart."""
    if oof.times is None:
        return ""
    mass = oof.one_hot() * oof.weights[:, None]
    steps = [oof.split == step for step in np.unique(oof.split)]
    matrices = [confusion(mass[rows], best.predicted[rows]) for rows in steps]
    overall = np.sum(matrices, axis=0)
    by_chance = sum(matrix.sum() * chance_disagreement(matrix) for matrix in matrices)
    within = max(1 - (overall.sum() - overall.trace()) / by_chance, 0) if by_chance else 0
    if min(best.kappa, cohen_kappa(overall)) - within < MATTERS:
        return ""
    return (
        f"Within each step of time, kappa averages only {within:.2f}. The rest of the "
        f"{best.kappa:.2f} comes from class shares that change between steps, so a fixed threshold "
        "will flag many more rows in some periods than in others. To choose among the rows of one "
        "period, plan with the lower figure."
    )
