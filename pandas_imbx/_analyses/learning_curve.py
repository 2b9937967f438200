"""Would more rows help?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from pandas_imbx._analyses.doubts import find_doubts, notes_on_sample
from pandas_imbx._analyses.fitting import blend, learning, predict_out_of_fold
from pandas_imbx._analyses.own_fits import score_own
from pandas_imbx._analyses.reading import Reading, once
from pandas_imbx._analyses.sampling import draw_sample, split_sample
from pandas_imbx._errors import quote
from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._model.pipeline import encode_splits
from pandas_imbx._model.race import race_and_score
from pandas_imbx._model.splitters import Splitter
from pandas_imbx._results.learning_curve import LearningCurve, Trend
from pandas_imbx._scores.attainable import best_kappa
from pandas_imbx._scores.table import measure, no_skill, score_line
from pandas_imbx._scores.uncertainty import kappa_step, variance_of_sum
from pandas_imbx._typing import Array, Grow, RowsVerdict, Score

_SHARES = (1 / 4, 1 / 2)  # of the training rows, besides all of them
_SCORES: tuple[Score, ...] = ("kappa", "roc_auc", "average_precision")
# These three were set on tuning problems and public tables; benchmarks/advice.py checks them.
_DECAY = 0.5  # A score approaches its limit as the rows to the power of minus this.
_BY_LOG_LOSS = 0.5  # of kappa's slope. Skill by log loss rises about as fast, and is less noisy.
_SHRINKAGE = 0.5  # A slope of one standard error is divided by 1 plus this.
_LEAST_SPAN = 2  # the largest size over the smallest
_MORE, _WORTHWHILE = 4, 0.02  # times the rows; a gain in kappa
_SURE = 1.28  # standard errors: nine times in ten
_FEWEST_TO_TELL = 30  # units of the smallest class, so that the first point has about six


def learning_curve(reading: Reading, grow: Grow) -> LearningCurve:
    positive = reading.positive()
    level = reading.estimation.confidence_level
    classes = reading.classes
    grows = np.ones(len(classes), bool)
    if grow == "rare":
        grows = np.arange(len(classes)) == classes.totals.argmin()
    fits = [_refitted(reading, tuple(np.where(grows, share, 1))) for share in _SHARES]
    fits.append((split_sample(reading), predict_out_of_fold(reading)))
    by_size = {_rows_trained_on(reading, cv, grows): oof for cv, oof in fits}

    lines = []
    for oof in by_size.values():
        best = best_kappa(oof, level)
        lines.append([score_line(score, oof, best, positive, level)[0] for score in _SCORES])
    table = pd.DataFrame(lines, pd.Index(by_size, name="rows trained on"), list(_SCORES))
    n_rows = int(classes.counts[grows].sum())
    trend = _trend(table, by_size, positive, n_rows * _share_learned_from(reading, grows))
    verdict, notes = _verdict(trend, n_rows, reading), notes_on_sample(reading)
    if table.index[-1] < _LEAST_SPAN * table.index[0]:
        verdict = "too few rows to tell"
        notes.append(
            "The training rows could not be cut to clearly smaller sizes, as happens when one "
            "group holds most of them. So there is no trend, and the forecast expects no change."
        )
    elif verdict == "too few rows to tell":
        notes.append(
            "The curve is too noisy to tell. Read the forecast's interval, not its middle."
        )
    if grow == "rare":
        notes.append(
            f"Only class {quote(classes.labels[grows.argmax()])} gains rows, and the sizes count "
            "its rows. The scores stay at the table's own class shares."
        )
    if trend.n_rows < n_rows:
        notes.append(
            f"The curve is measured up to {trend.n_rows:,.0f} rows, and forecast from there, also "
            f"for the {n_rows:,} that this table has."
        )
    return LearningCurve(
        table=table,
        verdict=verdict,
        n_rows=n_rows,
        confidence_level=level,
        notes=(*notes, *reading.notes()),
        doubts=find_doubts(reading),
        options=reading.options(positive=reading.estimation.positive, grow=grow),
        trend=trend,
    )


@once
def _refitted(reading: Reading, shares: tuple[float, ...]) -> tuple[Splitter, OutOfFold]:
    """With these shares of each class's training rows.

    The blend still sees them all. It has little to learn, and would only add noise.
    """
    sample, cv, estimation = draw_sample(reading).sample, split_sample(reading), reading.estimation
    smaller = cv.subsampled(sample.rows, np.array(shares), estimation.stream("nest"))
    own, rng = score_own(reading, smaller.every_split()), estimation.stream("encode")
    unsampled = {j: rows.subsampled(np.array(shares), rng) for j, rows in sample.unsampled.items()}
    sample = replace(sample, unsampled=unsampled)
    with learning("learning_curve", estimation.progress) as run:
        splits = encode_splits(sample, smaller.every_split(), rng, run)
        scores = np.array([*race_and_score(splits, smaller, sample.rows, run).scores, *own])
        return smaller, blend(scores, sample, cv, rng, run)


def _share_learned_from(reading: Reading, grows: Array) -> float:
    """Of the table. The smallest class limits what is learned, and the sample favours it."""
    sample = draw_sample(reading).sample
    if sample.unsampled:
        return 1.0
    return float((np.bincount(sample.drawn.y) / reading.classes.counts)[grows].max())


def _rows_trained_on(reading: Reading, cv: Splitter, grows: Array) -> int:
    rows = draw_sample(reading).sample.rows
    typical = rows.typical(np.arange(len(rows)))
    cases = rows.cases() * grows[rows.y]
    to_table = reading.classes.counts / np.bincount(rows.y[typical], rows.cases()[typical])
    cases *= to_table[rows.y]
    n_rows = np.mean([cases[rows.typical(split.train)].sum() for split in cv.splits])
    return max(round(float(n_rows) * _share_learned_from(reading, grows)), 1)


def _trend(
    table: pd.DataFrame, by_size: dict[int, OutOfFold], positive: int | None, n_rows: float
) -> Trend:
    """A straight line through the scores, against the part of the room that each size leaves."""
    sizes, oof = table.index.to_numpy(), by_size[table.index[-1]]
    left = (sizes / sizes[-1]) ** -_DECAY
    # Fewer rows give a noisier fit, and one further from the sizes that are forecast.
    weights = (sizes / sizes[-1]) ** 2
    centred = left - np.average(left, weights=weights)
    to_room = -weights * centred / max(weights @ centred**2, 1e-12)

    def line(score: Score) -> Array:
        """The last point's standard error, the room, and its standard error."""
        measured = [measure(score, each, positive) for each in by_size.values()]
        effects, step = np.array([m.effects for m in measured]), kappa_step(oof)
        if score == "log_loss":
            entropy = no_skill(score, oof, positive)
            values, step = [max(1 - m.value / entropy, 0) for m in measured], 0
            effects /= entropy
        else:
            values = table[score].tolist()
        error, room_error = (
            np.sqrt(variance_of_sum(e, oof) + step**2) for e in (effects[-1], to_room @ effects)
        )
        return np.array([error, to_room @ values, room_error])

    lines = np.array([line(score) for score in _SCORES])
    lines[0, 1:] += _BY_LOG_LOSS * (line("log_loss") - lines[0])[1:]
    (error, room, room_error), last = lines.T, table.to_numpy()[-1]
    room = np.maximum(room, 0) ** 3 / (room**2 + _SHRINKAGE * room_error**2)
    if sizes[-1] < _LEAST_SPAN * sizes[0]:
        room, room_error = np.zeros_like(room), (1 - last) / 2
    return Trend(n_rows, last, error, room, room_error, _DECAY)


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
