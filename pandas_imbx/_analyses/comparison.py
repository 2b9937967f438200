"""How does a model stand against the limits?"""

import math
from typing import Any

from pandas_imbx._analyses.attainable import attainable_kappa
from pandas_imbx._analyses.bound import kappa_bound
from pandas_imbx._analyses.labelling import by_pair, labelled_matrix
from pandas_imbx._analyses.study import Study
from pandas_imbx._divergence import crow_watts
from pandas_imbx._options import Estimation, Neighbours
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Interval
from pandas_imbx._results.comparison import Comparison
from pandas_imbx._scores.kappa import cohen_kappa
from pandas_imbx._scores.uncertainty import counted_interval
from pandas_imbx._typing import Verdict


def model_kappa(study: Study, level: float) -> tuple[float, Interval]:
    counts = study.predictions
    return cohen_kappa(counts.sum(axis=0)), Interval(*counted_interval(counts, level), level)


def compare(study: Study, estimation: Estimation, positive: Any) -> Comparison:
    matrix = study.predictions.sum(axis=0)
    kappa, ci = model_kappa(study, estimation.confidence_level)
    attainable = attainable_kappa(study, estimation, positive)
    exponents = crow_watts.error_exponents(matrix)
    return Comparison(
        kappa=kappa,
        ci=ci,
        confusion_matrix=labelled_matrix(matrix, study.classes),
        k_bits=crow_watts.in_bits(kappa),
        pairs=by_pair(study.classes, k_12=exponents, k_21=exponents.T),
        bound=kappa_bound(study, estimation, Neighbours()),
        attainable=attainable,
        headroom=attainable.kappa - kappa,
        verdict=_verdict(kappa, ci, attainable),
        notes=attainable.notes,
    )


def _verdict(kappa: float, ci: Interval, attainable: AttainableKappa) -> Verdict:
    if ci.low > attainable.ceiling:
        return "above the ceiling"
    # Both kappas err the same way on the same rows, so adding their noise is on the safe side.
    noise = math.hypot(ci.high - kappa, attainable.kappa - attainable.ci.low)
    return "room to improve" if attainable.kappa - max(kappa, 0) > noise else "no clear gap"
