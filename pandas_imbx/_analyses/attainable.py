"""What kappa can the best classifier reach at this table's class shares?"""

from typing import Any

from pandas_imbx._analyses.labelling import labelled_matrix
from pandas_imbx._analyses.segments import segments
from pandas_imbx._analyses.study import Study
from pandas_imbx._results.attainable import AttainableKappa, Curve
from pandas_imbx._results.base import Interval
from pandas_imbx._results.rating import rating
from pandas_imbx._scores.attainable import best_kappa
from pandas_imbx._scores.prevalence import prevalence_curve


def attainable_kappa(study: Study, positive: Any = None) -> AttainableKappa:
    classes, level = study.classes, study.estimation.confidence_level
    direction = classes.positive(positive)
    oof = study.out_of_fold
    best = best_kappa(oof, level)
    curve = None
    if direction is not None:
        share = oof.shares()[direction]
        curve = Curve(classes.labels[direction], share, *prevalence_curve(oof, best, direction))
    notes = study.sample_notes
    if best.kappa == 0:
        notes.append(
            "No learner clearly beat chance, so the estimate is 0. The interval shows how much "
            "signal this many rows could hide."
        )
    return AttainableKappa(
        kappa=best.kappa,
        ci=Interval(best.low, best.high, level),
        ceiling=best.ceiling,
        rating=rating(best.kappa),
        confusion_matrix=labelled_matrix(best.matrix, classes),
        n_rows_used=len(study.sample.drawn),
        notes=(*notes, *study.table.notes),
        curve=curve,
        doubts=study.doubts,
        segments=segments(study, oof, best.predicted, direction, level),
    )
