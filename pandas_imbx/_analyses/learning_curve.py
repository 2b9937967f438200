"""Would more rows help?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from pandas_imbx._analyses.doubts import find_doubts, notes_on_sample
from pandas_imbx._analyses.fitting import blend, learning, predict_out_of_fold
from pandas_imbx._analyses.reading import Reading, once
from pandas_imbx._analyses.sampling import draw_sample, split_sample
from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._model.pipeline import encode_splits
from pandas_imbx._model.race import race_and_score
from pandas_imbx._model.splitters import Splitter
from pandas_imbx._results.learning_curve import DECAY, LearningCurve, Trend
from pandas_imbx._scores.attainable import best_kappa
from pandas_imbx._scores.table import measure, score_line
from pandas_imbx._scores.uncertainty import kappa_step, variance_of_sum
from pandas_imbx._typing import Array, RowsVerdict, Score

_SHARES = (1 / 9, 1 / 3)  # of the training rows, besides all of them
_SCORES: tuple[Score, ...] = ("kappa", "roc_auc", "average_precision")
_MORE, _WORTHWHILE = 4, 0.02  # times the rows; a gain in kappa
_SURE = 1.28  # standard errors: nine times in ten
_FEWEST_TO_TELL = 30  # units of the smallest class, so that the first point has about three


def learning_curve(reading: Reading) -> LearningCurve:
    direction, level = reading.positive(), reading.estimation.confidence_level
    fits = [*(_refitted(reading, share) for share in _SHARES), predict_out_of_fold(reading)]
    by_size = {_rows_trained_on(reading, oof.cv): oof for oof in fits}

    lines = []
    for oof in by_size.values():
        best = best_kappa(oof, level)
        lines.append([score_line(score, oof, best, direction, level)[0] for score in _SCORES])
    table = pd.DataFrame(lines, pd.Index(by_size, name="rows trained on"), list(_SCORES))
    n_rows, trend = int(reading.classes.counts.sum()), _trend(reading, table, by_size, direction)
    notes = notes_on_sample(reading)
    if trend.n_rows < n_rows:
        notes.append(
            f"The curve is measured up to a table of {trend.n_rows:,.0f} rows, and forecast from "
            f"there, also for the {n_rows:,} that this one has."
        )
    return LearningCurve(
        table=table,
        verdict=_verdict(trend, n_rows, reading),
        n_rows=n_rows,
        confidence_level=level,
        notes=(*notes, *reading.notes()),
        doubts=find_doubts(reading),
        options=reading.options(positive=reading.estimation.positive),
        trend=trend,
    )


@once
def _refitted(reading: Reading, share: float) -> OutOfFold:
    sample, estimation = draw_sample(reading).sample, reading.estimation
    cv = split_sample(reading).subsampled(sample.rows, share, estimation.stream("nest"))
    rng = estimation.stream("encode")
    unsampled = {j: rows.subsampled(share, rng) for j, rows in sample.unsampled.items()}
    sample = replace(sample, unsampled=unsampled)
    with learning("learning_curve", estimation.progress) as run:
        splits = encode_splits(sample, cv.every_split(), rng, run)
        scores = race_and_score(splits, cv, sample.rows, run).scores
        return blend(scores, sample, cv, rng, run)


def _share_learned_from(reading: Reading) -> float:
    """Of the table. The smallest class limits what is learned, and the sample favours it."""
    sample = draw_sample(reading).sample
    if sample.unsampled:
        return 1.0
    return float((np.bincount(sample.drawn.y) / reading.classes.counts).max())


def _rows_trained_on(reading: Reading, cv: Splitter) -> int:
    weights = draw_sample(reading).sample.rows.cases()
    n_rows = np.mean([weights[split.train].sum() for split in cv.splits])
    return round(float(n_rows) * _share_learned_from(reading))


def _trend(
    reading: Reading, table: pd.DataFrame, by_size: dict[int, OutOfFold], positive: int | None
) -> Trend:
    """A straight line through the scores, against the part of the room that each size leaves."""
    sizes, oof = table.index.to_numpy(), predict_out_of_fold(reading)
    left = (sizes / sizes[-1]) ** -DECAY
    # Fewer rows give a noisier fit, and one further from the sizes that are forecast.
    weights = (sizes / sizes[-1]) ** 2
    centred = left - np.average(left, weights=weights)
    to_room = -weights * centred / max(weights @ centred**2, 1e-12)

    errors: list[Array] = []
    for score in _SCORES:
        effects = np.array([measure(score, each, positive).effects for each in by_size.values()])
        variances = [variance_of_sum(e, oof) for e in (effects[-1], to_room @ effects)]
        errors.append(np.sqrt(np.add(variances, kappa_step(oof) ** 2)))
    error, room_error = np.transpose(errors)
    return Trend(
        n_rows=float(reading.classes.counts.sum() * _share_learned_from(reading)),
        score=table.to_numpy()[-1],
        error=error,
        room=np.maximum(to_room @ table.to_numpy(), 0),
        room_error=room_error,
    )


def _verdict(trend: Trend, n_rows: int, reading: Reading) -> RowsVerdict:
    if draw_sample(reading).sample.rows.effective_sizes().min() < _FEWEST_TO_TELL:
        return "too few rows to tell"
    now, then = (trend.at(size, level=0)[0, 0] for size in (n_rows, _MORE * n_rows))
    noise = _SURE * trend.room_error[0] * (trend.progress(_MORE * n_rows) - trend.progress(n_rows))
    if then - now >= max(_WORTHWHILE, noise):
        return "more rows should help"
    if then - now < _WORTHWHILE and then - now + noise < 2 * _WORTHWHILE:
        return "more rows will add little"
    return "too few rows to tell"
