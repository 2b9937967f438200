"""Would more rows help?"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses.study import Study
from pandas_imbx._model.out_of_fold import OutOfFold, out_of_fold
from pandas_imbx._model.splits import Scheme, nested_scheme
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


def learning_curve(study: Study, positive: Any) -> LearningCurve:
    direction, level = study.classes.positive(positive), study.estimation.confidence_level
    by_size: dict[int, OutOfFold] = {}
    for share in _SHARES:
        scheme = nested_scheme(
            study.sample.rows, study.scheme, share, study.estimation.stream("nest")
        )
        by_size[_rows_trained_on(study, scheme)] = _refitted(study, scheme, share)
    by_size[_rows_trained_on(study, study.scheme)] = study.out_of_fold

    lines = []
    for oof in by_size.values():
        best = best_kappa(oof, level)
        lines.append([score_line(score, oof, best, direction, level)[0] for score in _SCORES])
    table = pd.DataFrame(lines, pd.Index(by_size, name="rows trained on"), list(_SCORES))
    n_rows, trend = int(study.classes.counts.sum()), _trend(study, table, by_size, direction)
    notes = study.sample_notes
    if trend.n_rows < n_rows:
        notes.append(
            f"The curve is measured up to a table of {trend.n_rows:,.0f} rows, and forecast from "
            f"there, also for the {n_rows:,} that this one has."
        )
    return LearningCurve(
        table=table,
        verdict=_verdict(trend, n_rows, study),
        n_rows=n_rows,
        confidence_level=level,
        notes=(*notes, *study.table.notes),
        doubts=study.doubts,
        options=study.options(positive=positive),
        trend=trend,
    )


def _refitted(study: Study, scheme: Scheme, share: float) -> OutOfFold:
    encoded, rng = study.sample.encoded, study.estimation.stream("attainable")
    unsampled = {j: counts.thinned(share, rng) for j, counts in encoded.levels.unsampled.items()}
    encoded = replace(encoded, levels=replace(encoded.levels, unsampled=unsampled))
    with study.learning("learning_curve") as run:
        return study.on_scored_rows(out_of_fold(encoded, study.sample.rows, scheme, rng, run))


def _share_learned_from(study: Study) -> float:
    """Of the table. The smallest class limits what is learned, and the sample favours it."""
    if study.sample.unsampled:
        return 1.0
    return float((np.bincount(study.sample.drawn.y) / study.classes.counts).max())


def _rows_trained_on(study: Study, scheme: Scheme) -> int:
    weights = np.mean([study.sample.rows.weights[split.train].sum() for split in scheme.splits])
    return round(float(weights) * _share_learned_from(study))


def _trend(
    study: Study, table: pd.DataFrame, by_size: dict[int, OutOfFold], positive: int | None
) -> Trend:
    """A straight line through the scores, against the part of the room that each size leaves."""
    sizes, oof = table.index.to_numpy(), study.out_of_fold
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
        n_rows=float(study.classes.counts.sum() * _share_learned_from(study)),
        score=table.to_numpy()[-1],
        error=error,
        room=np.maximum(to_room @ table.to_numpy(), 0),
        room_error=room_error,
    )


def _verdict(trend: Trend, n_rows: int, study: Study) -> RowsVerdict:
    if study.sample.rows.units_per_class().min() < _FEWEST_TO_TELL:
        return "too few rows to tell"
    now, then = (trend.at(size, level=0)[0, 0] for size in (n_rows, _MORE * n_rows))
    noise = _SURE * trend.room_error[0] * (trend.progress(_MORE * n_rows) - trend.progress(n_rows))
    if then - now >= max(_WORTHWHILE, noise):
        return "more rows should help"
    if then - now < _WORTHWHILE and then - now + noise < 2 * _WORTHWHILE:
        return "more rows will add little"
    return "too few rows to tell"
