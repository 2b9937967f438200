"""What limit do Crow and Watts put on kappa?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses.result import Interval, Result, by_pair, labelled_matrix
from pandas_imbx._display import outlines
from pandas_imbx._display.blocks import Block
from pandas_imbx._intake.table import Table
from pandas_imbx._options import Estimation, K
from pandas_imbx._parallel import estimating
from pandas_imbx._stats import crow_watts
from pandas_imbx._stats.balance import imbalance_ratio
from pandas_imbx._stats.divergence import divergence_terms
from pandas_imbx._stats.kappa import rating
from pandas_imbx._typing import Array

RARE_RATIO = 4  # From about here on, the formula promises more than a classifier can reach.
_OVERLAPPING, _SEPARATED = 0.7, 0.85
_RELIANCE_TO_NAME = 0.97


@dataclass(frozen=True, repr=False, eq=False)
class KappaBound(Result):
    """Crow and Watts' limit on Cohen's kappa.

    Attributes
    ----------
    kappa : float
        ``1 - 2**-cdr``.
    ci : Interval
    cdr : float
        The class distance resistance, in bits. With more than two classes it is solved from kappa.
    rating : str
        Altman's word for kappa.
    confusion_matrix : DataFrame
        The predicted matrix, with true classes in rows, scaled to the whole frame.
    pairs : DataFrame
        For each pair of classes: ``kl_12`` and ``kl_21`` in bits, ``cdr`` and ``kappa``.
    features : tuple
        The features that the estimate relied on, the most important first.
    n_rows_used : int
    notes : tuple of str
    """

    kappa: float
    ci: Interval
    cdr: float
    rating: str
    confusion_matrix: pd.DataFrame
    pairs: pd.DataFrame
    features: tuple[Any, ...]
    n_rows_used: int
    notes: tuple[str, ...]

    def __float__(self) -> float:
        return self.kappa

    def _outline(self) -> list[Block]:
        return outlines.bound(self)


def kappa_bound(
    table: Table,
    estimation: Estimation,
    k: int = K,
    max_features: int | None = None,
    select: bool = True,
) -> KappaBound:
    sample, counts = table.sample, table.classes.counts
    rng, level = estimation.stream("bound"), estimation.confidence_level
    with estimating("kappa_bound", estimation.progress) as run:
        terms = divergence_terms(sample.design, sample.rows, k, max_features, select, rng, run)
        low, high = crow_watts.limit_interval(terms.bits, sample.rows, level, rng)
    divergences = crow_watts.mean_terms(terms.bits, sample.rows)
    cdr = crow_watts.resistor_average(divergences)
    kappa = float(crow_watts.limit(cdr, counts))
    relied_on = _leading(terms.reliance)[:max_features] if select else range(len(sample.names))
    return KappaBound(
        kappa=kappa,
        ci=Interval(min(low, kappa), max(high, kappa), level),
        cdr=crow_watts.in_bits(kappa),
        rating=rating(kappa),
        confusion_matrix=labelled_matrix(crow_watts.confusion(cdr, counts), table.classes),
        pairs=by_pair(
            table.classes, kl_12=divergences, kl_21=divergences.T, cdr=cdr, kappa=1 - 2.0**-cdr
        ),
        features=tuple(sample.names[j] for j in relied_on),
        n_rows_used=sample.n_drawn,
        notes=(*sample.notes, *_caveats(kappa, counts), *table.notes),
    )


def _leading(reliance: Array) -> Array:
    order = np.argsort(-reliance, kind="stable")
    before = reliance[order].cumsum() - reliance[order]
    return np.asarray(order[before < _RELIANCE_TO_NAME * reliance.sum()])


def _caveats(kappa: float, counts: Array) -> list[str]:
    caveats = []
    if imbalance_ratio(counts) >= RARE_RATIO:
        caveats.append(
            "The formula holds no class shares, and with a class this rare a classifier may fall "
            "far short of it. Plan on attainable_kappa."
        )
    elif kappa < _OVERLAPPING:
        caveats.append(
            "When classes are roughly balanced and overlap, a classifier can beat this limit. "
            "Plan on attainable_kappa."
        )
    if kappa > _SEPARATED:
        caveats.append(
            "The classes hardly overlap. Neighbours understate so large a distance, so the true "
            "limit may be nearer to 1."
        )
    return caveats
