"""How does a model stand against the limits?"""

import numpy as np
import pandas as pd

from pandas_imbx._analyses import verdict
from pandas_imbx._analyses.attainable import attainable_kappa
from pandas_imbx._analyses.bound import postponed_bound
from pandas_imbx._analyses.fitting import predict_out_of_fold
from pandas_imbx._analyses.labelling import by_pair, labelled_matrix
from pandas_imbx._analyses.model_outputs import ModelOutputs, model_outputs, standing
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._analyses.train_checks import warn_of_unlike_columns
from pandas_imbx._divergence import crow_watts
from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._options import Neighbours
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.comparison import Comparison
from pandas_imbx._scores.table import OF_PROBABILITIES, measure, sign
from pandas_imbx._scores.uncertainty import kappa_step, paired_interval


def compare(reading: Reading) -> Comparison:
    level = reading.estimation.confidence_level
    outputs = model_outputs(reading)
    model = standing(outputs, level)
    unlike = warn_of_unlike_columns(reading)
    attainable = attainable_kappa(reading)
    scores = _paired_scores(
        outputs, predict_out_of_fold(reading), attainable, reading.positive(), level
    )
    exponents = crow_watts.error_exponents(model.matrix)
    outcome = verdict.decide(model, attainable, scores)
    return Comparison(
        kappa=model.kappa,
        ci=model.ci,
        confusion_matrix=labelled_matrix(model.matrix, reading.classes),
        k_bits=crow_watts.in_bits(model.kappa),
        pairs=by_pair(reading.classes, k_12=exponents, k_21=exponents.T),
        bound=postponed_bound(reading, Neighbours()),  # type: ignore[arg-type]
        attainable=attainable,
        headroom=attainable.kappa - model.kappa,
        verdict=outcome,
        notes=(*unlike, *attainable.notes),
        doubts=attainable.doubts,
        summary=verdict.explain(outcome, model, scores, reading),
        scores=scores,
        threshold=model.threshold,
        options=reading.options(
            positive=reading.estimation.positive, train=reading.train is not None
        ),
    )


def _paired_scores(
    model: ModelOutputs,
    oof: OutOfFold,
    attainable: AttainableKappa,
    positive: int | None,
    level: float,
) -> pd.DataFrame:
    lines = {}
    for score in attainable.scores.index:
        measured = model.measure(score)
        if measured is None:
            continue
        (shown, theirs), ours = measured, measure(score, oof, positive)
        step = 0 if score in OF_PROBABILITIES else kappa_step(oof)
        ends = sign(score) * np.array(paired_interval(ours, theirs, oof, level, step))
        # The figures shown are steadied, or counted on more rows, so the interval takes them in.
        estimate = attainable.scores["estimate"][score]
        headroom = sign(score) * (estimate - shown)
        lines[score] = [shown, estimate, headroom, min(*ends, headroom), max(*ends, headroom)]
    columns = ["model", "attainable", "headroom", "low", "high"]
    return pd.DataFrame(list(lines.values()), pd.Index(lines, name="score"), columns)
