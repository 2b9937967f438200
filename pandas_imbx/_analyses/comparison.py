"""How does a model stand against the limits?"""

from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses import verdict
from pandas_imbx._analyses.attainable import attainable_kappa
from pandas_imbx._analyses.bound import kappa_bound
from pandas_imbx._analyses.labelling import by_pair, labelled_matrix
from pandas_imbx._analyses.model_outputs import ModelOutputs, model_outputs
from pandas_imbx._analyses.study import Study
from pandas_imbx._divergence import crow_watts
from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._options import Neighbours
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.comparison import Comparison
from pandas_imbx._scores.table import OF_PROBABILITIES, SCORES, measure, measure_outputs, sign
from pandas_imbx._scores.uncertainty import kappa_step, paired_interval


def compare(study: Study, positive: Any) -> Comparison:
    level = study.estimation.confidence_level
    model = model_outputs(study, level, positive)
    attainable = attainable_kappa(study, positive)
    scores = _paired_scores(
        model, study.out_of_fold, attainable, study.classes.positive(positive), level
    )
    exponents = crow_watts.error_exponents(model.matrix)
    outcome = verdict.decide(model, attainable, scores)
    return Comparison(
        kappa=model.kappa,
        ci=model.ci,
        confusion_matrix=labelled_matrix(model.matrix, study.classes),
        k_bits=crow_watts.in_bits(model.kappa),
        pairs=by_pair(study.classes, k_12=exponents, k_21=exponents.T),
        bound=kappa_bound(study, Neighbours()),
        attainable=attainable,
        headroom=attainable.kappa - model.kappa,
        verdict=outcome,
        notes=attainable.notes,
        doubts=attainable.doubts,
        summary=verdict.explain(outcome, model, scores, study),
        scores=scores,
        threshold=model.threshold,
        options=study.options(positive=positive, train=study.train is not None),
    )


def _paired_scores(
    model: ModelOutputs,
    oof: OutOfFold,
    attainable: AttainableKappa,
    positive: int | None,
    level: float,
) -> pd.DataFrame:
    lines = {}
    for score in SCORES:
        outputs = model.outputs_for(score, positive)
        if outputs is None:
            continue
        ours, theirs = measure(score, oof, positive), measure_outputs(score, oof, outputs, positive)
        step = 0 if score in OF_PROBABILITIES else kappa_step(oof)
        ends = sign(score) * np.array(paired_interval(ours, theirs, oof, level, step))
        # The figures shown are steadied, or counted on more rows, so the interval takes them in.
        shown, estimate = (
            model.on_every_row(score, positive, theirs.value),
            attainable.scores["estimate"][score],
        )
        headroom = sign(score) * (estimate - shown)
        lines[score] = [shown, estimate, headroom, min(*ends, headroom), max(*ends, headroom)]
    columns = ["model", "attainable", "headroom", "low", "high"]
    return pd.DataFrame(list(lines.values()), pd.Index(lines, name="score"), columns)
