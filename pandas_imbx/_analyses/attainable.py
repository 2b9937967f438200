"""What kappa can the best classifier reach at this table's class shares?"""

from typing import NamedTuple

import pandas as pd

from pandas_imbx._analyses.doubts import find_doubts, notes_on_sample
from pandas_imbx._analyses.fitting import predict_out_of_fold
from pandas_imbx._analyses.labelling import labelled_matrix
from pandas_imbx._analyses.own_fits import unweighted
from pandas_imbx._analyses.reading import Reading, once
from pandas_imbx._analyses.sampling import draw_sample
from pandas_imbx._analyses.segments import note_on_changing_shares, segments
from pandas_imbx._analyses.sources import derived_table, learners_table
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Interval
from pandas_imbx._results.curve import Curve
from pandas_imbx._results.rating import rating
from pandas_imbx._scores.attainable import BestKappa, best_kappa
from pandas_imbx._scores.roc import condense
from pandas_imbx._scores.table import PER_CLASS, per_class, score_line, scores_of


class Scored(NamedTuple):
    best: BestKappa
    scores: pd.DataFrame
    row_noise: pd.DataFrame
    curve: Curve | None


def attainable_kappa(reading: Reading) -> AttainableKappa:
    sample = draw_sample(reading).sample
    oof = predict_out_of_fold(reading)
    best, scores, noise, curve = score_predictions(reading)

    notes, by = notes_on_sample(reading), reading.source.vectors.by
    notes += unweighted(reading, reading.learners)
    if best.low == 0:
        notes.append(
            f"The estimate is not clearly above 0: on this many rows, the best kappa could be "
            f"anything from 0 to {best.high:.2f}. The estimate and its scores are lowered to allow "
            "for luck."
        )
    if changing := changing_shares(reading):
        notes.append(changing)
    if oof.unfinished:
        notes.append(
            "One of our models was still improving at the largest size that we fit, so a larger "
            "one may do better. The upper end of the interval allows for that, as does the ceiling."
        )
    if by and len(oof) < reading.classes.counts.sum():
        notes.append("Not every row was scored, so a rare value of by may be absent from segments.")
    return AttainableKappa(
        kappa=best.kappa,
        ci=Interval(best.low, best.high, reading.estimation.confidence_level),
        ceiling=best.ceiling,
        rating=rating(best.kappa),
        confusion_matrix=labelled_matrix(best.matrix, reading.classes),
        n_rows_used=len(sample.drawn),
        notes=(*notes, *reading.notes()),
        curve=curve,
        doubts=find_doubts(reading),
        segments=segments(reading, oof, best.predicted),
        scores=scores.copy(),
        options=reading.options(
            positive=reading.estimation.positive, by=tuple(key.name for key in by) or None
        ),
        learners=learners_table(reading).copy(),
        derived=derived_table(reading),
        row_noise=noise.copy(),
        per_class=pd.DataFrame(per_class(oof, best), reading.classes.index("class"), PER_CLASS),
    )


@once
def score_predictions(reading: Reading) -> Scored:
    positive, level = reading.positive(), reading.estimation.confidence_level
    oof = predict_out_of_fold(reading)
    best = best_kappa(oof, level)
    names = scores_of(reading.classes)
    lines = [score_line(score, oof, best, positive, level) for score in names]
    columns = ["estimate", "low", "high", "no_skill", "variance", "step"]
    table = pd.DataFrame(lines, pd.Index(names, name="score"), columns)
    scores, noise = table[columns[:4]], table[columns[4:]]
    if positive is None:
        return Scored(best, scores, noise, None)
    rates = best.matrix[:, positive] / best.matrix.sum(axis=1)
    curve = Curve(
        positive=reading.classes.labels[positive],
        own_share=float(oof.shares()[positive]),
        own_point=rates[[positive, 1 - positive]],
        **vars(condense(oof, positive, best.trust, best.shrinkage)),
        unlearned=best.unlearned,
    )
    return Scored(best, scores, noise, curve)


@once
def changing_shares(reading: Reading) -> str:
    return note_on_changing_shares(predict_out_of_fold(reading), score_predictions(reading).best)
