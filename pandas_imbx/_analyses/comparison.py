"""How does a model stand against the limits?"""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pandas_imbx._analyses.attainable import AttainableKappa, attainable_kappa
from pandas_imbx._analyses.bound import KappaBound, kappa_bound
from pandas_imbx._analyses.result import Interval, Result, by_pair, labelled_matrix
from pandas_imbx._display import outlines
from pandas_imbx._display.blocks import Block
from pandas_imbx._intake.table import Table
from pandas_imbx._options import Estimation
from pandas_imbx._stats import crow_watts
from pandas_imbx._stats.kappa import cohen_kappa, counted_interval
from pandas_imbx._typing import Verdict


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """A model's out-of-sample predictions against both limits.

    Attributes
    ----------
    kappa : float
        The model's Cohen's kappa, over all rows.
    ci : Interval
    confusion_matrix : DataFrame
        The model's, with true classes in rows.
    k_bits : float
        Crow and Watts' K, ``-log2(1 - kappa)``.
    pairs : DataFrame
        Their ``k_12`` and ``k_21`` for each pair of classes, in bits.
    bound : KappaBound
    attainable : AttainableKappa
    headroom : float
        The attainable kappa less the model's.
    verdict : {"above the ceiling", "room to improve", "no clear gap"}
    notes : tuple of str
    """

    kappa: float
    ci: Interval
    confusion_matrix: pd.DataFrame
    k_bits: float
    pairs: pd.DataFrame
    bound: KappaBound
    attainable: AttainableKappa
    headroom: float
    verdict: Verdict
    notes: tuple[str, ...]

    def __float__(self) -> float:
        return self.kappa

    def _outline(self) -> list[Block]:
        return outlines.comparison(self)


def model_kappa(table: Table, level: float) -> tuple[float, Interval]:
    counts = table.predictions
    return cohen_kappa(counts.sum(axis=0)), Interval(*counted_interval(counts, level), level)


def compare(table: Table, estimation: Estimation, positive: Any) -> Comparison:
    matrix = table.predictions.sum(axis=0)
    kappa, ci = model_kappa(table, estimation.confidence_level)
    attainable = attainable_kappa(table, estimation, positive)
    exponents = crow_watts.error_exponents(matrix)
    return Comparison(
        kappa=kappa,
        ci=ci,
        confusion_matrix=labelled_matrix(matrix, table.classes),
        k_bits=crow_watts.in_bits(kappa),
        pairs=by_pair(table.classes, k_12=exponents, k_21=exponents.T),
        bound=kappa_bound(table, estimation),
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
