"""What kappa can the best classifier reach at this table's class shares?"""

from typing import Any

import pandas as pd

from pandas_imbx._analyses.labelling import labelled_matrix
from pandas_imbx._analyses.segments import segments
from pandas_imbx._analyses.study import Study
from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._results.attainable import AttainableKappa, Curve
from pandas_imbx._results.base import Interval
from pandas_imbx._results.rating import rating
from pandas_imbx._scores.attainable import BestKappa, best_kappa
from pandas_imbx._scores.prevalence import prevalence_curve
from pandas_imbx._scores.ranking import roc_auc
from pandas_imbx._scores.uncertainty import score_interval, variance_of_sum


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
        scores=_scores(oof, best, level),
        segments=segments(study, oof, best.predicted, direction, level),
    )


def _scores(oof: OutOfFold, best: BestKappa, level: float) -> pd.DataFrame:
    auc = roc_auc(oof, oof.probabilities)
    ends = score_interval(auc.value, variance_of_sum(auc.effects, oof), 0, level)
    lines = [[best.kappa, best.low, best.high, 0], [auc.value, *ends, 0.5]]
    index = pd.Index(["kappa", "roc_auc"], name="score")
    return pd.DataFrame(lines, index, ["estimate", "low", "high", "no_skill"])
