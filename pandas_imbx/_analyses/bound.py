"""What limit do Crow and Watts put on kappa?"""

import numpy as np

from pandas_imbx._analyses.labelling import by_pair, labelled_matrix
from pandas_imbx._analyses.study import Study
from pandas_imbx._divergence import crow_watts
from pandas_imbx._divergence.terms import Terms, divergence_terms, n_repeats
from pandas_imbx._model.splits import random_splits
from pandas_imbx._options import Neighbours
from pandas_imbx._parallel import estimating
from pandas_imbx._results.base import Interval
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.rating import rating
from pandas_imbx._typing import Array
from pandas_imbx._univariate.balance import imbalance_ratio

RARE_RATIO = 4  # From about here on, the formula promises more than a classifier can reach.
_OVERLAPPING, _SEPARATED = 0.7, 0.85  # kappas; see the table of Gaussians in docs/accuracy.md
_RELIANCE_TO_NAME = 0.97


def measure_terms(study: Study, options: Neighbours) -> Terms:
    sample, scheme, rng = study.sample, study.scheme, study.estimation.stream("bound")
    splits = scheme.splits.copy()
    for _ in range(n_repeats(sample.rows) - 1):
        # Other splits cannot be drawn afresh, but their ties can be broken afresh.
        splits += random_splits(sample.rows, rng) if scheme.is_cross_validation else scheme.splits
    with estimating("kappa_bound", study.estimation.progress) as run:
        return divergence_terms(sample.encoded, sample.rows, splits, options, rng, run)


def kappa_bound(study: Study, options: Neighbours) -> KappaBound:
    sample, level = study.sample, study.estimation.confidence_level
    terms, rng = measure_terms(study, options), study.estimation.stream("bootstrap")
    bits = terms.bits
    if options.select:
        bits = crow_watts.corrected(bits, terms.rows, sample.rows.units_per_class())
    low, high = crow_watts.limit_interval(terms.bits, terms.rows, level, rng)
    counts = terms.rows.totals()
    divergences = crow_watts.mean_terms(bits, terms.rows)
    cdr = crow_watts.resistor_average(divergences)
    kappa = float(crow_watts.limit(cdr, counts))
    relied_on = np.arange(len(sample.features.names))
    if options.select:
        relied_on = _leading(terms.reliance)[: options.max_features]
    return KappaBound(
        kappa=kappa,
        ci=Interval(min(low, kappa), max(high, kappa), level),
        cdr=crow_watts.in_bits(kappa),
        rating=rating(kappa),
        confusion_matrix=labelled_matrix(crow_watts.confusion(cdr, counts), study.classes),
        pairs=by_pair(
            study.classes, kl_12=divergences, kl_21=divergences.T, cdr=cdr, kappa=1 - 2.0**-cdr
        ),
        features=tuple(sample.features.names[j] for j in relied_on),
        n_rows_used=len(sample.drawn),
        notes=(*study.sample_notes, *_caveats(kappa, counts), *study.table.notes),
        doubts=study.doubts,
        options=study.options(**vars(options)),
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
