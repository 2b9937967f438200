"""What kappa can the best classifier reach at this table's class shares?"""

from typing import Any

import pandas as pd

from pandas_imbx._analyses.labelling import labelled_matrix
from pandas_imbx._analyses.segments import segments
from pandas_imbx._analyses.study import Study
from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Interval
from pandas_imbx._results.curve import Curve
from pandas_imbx._results.rating import rating
from pandas_imbx._scores.attainable import BestKappa, best_kappa
from pandas_imbx._scores.roc import condense
from pandas_imbx._scores.table import SCORES, score_line


def attainable_kappa(study: Study, positive: Any = None) -> AttainableKappa:
    classes, level = study.classes, study.estimation.confidence_level
    direction = classes.positive(positive)
    oof = study.out_of_fold
    best = best_kappa(oof, level)
    lines = [score_line(score, oof, best, direction, level) for score in SCORES]
    columns = ["estimate", "low", "high", "no_skill"]
    notes = study.sample_notes
    if best.kappa == 0:
        notes.append(
            "No learner clearly beat chance, so the estimate is 0. The interval shows how much "
            "signal this many rows could hide. Segments and other scores show what the learners "
            "did, luck included."
        )
    is_partial = len(oof) < classes.counts.sum()
    if study.table.vectors.by and is_partial:
        notes.append("segments has only the values of by that occur among the scored rows.")
    return AttainableKappa(
        kappa=best.kappa,
        ci=Interval(best.low, best.high, level),
        ceiling=best.ceiling,
        rating=rating(best.kappa),
        confusion_matrix=labelled_matrix(best.matrix, classes),
        n_rows_used=len(study.sample.drawn),
        notes=(*notes, *study.table.notes),
        curve=None
        if direction is None
        else _curve(oof, best, direction, classes.labels[direction]),
        doubts=study.doubts,
        options=study.options(
            positive=positive, by=tuple(key.name for key in study.table.vectors.by) or None
        ),
        scores=pd.DataFrame(lines, pd.Index(SCORES, name="score"), columns),
        segments=segments(study, oof, best.predicted, direction, level),
    )


def _curve(oof: OutOfFold, best: BestKappa, positive: int, label: Any) -> Curve:
    rates = best.matrix[:, positive] / best.matrix.sum(axis=1)
    return Curve(
        positive=label,
        own_share=float(oof.shares()[positive]),
        own_point=rates[[positive, 1 - positive]],
        **vars(condense(oof, positive, best.trust, best.credence)),
        unlearned=best.unlearned,
    )
