"""What limit do Crow and Watts put on kappa?"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from pandas_imbx._analyses.doubts import find_doubts, notes_on_sample
from pandas_imbx._analyses.labelling import by_pair, labelled_matrix
from pandas_imbx._analyses.reading import Reading, once
from pandas_imbx._analyses.sampling import draw_sample, plain_columns, split_sample
from pandas_imbx._divergence import crow_watts
from pandas_imbx._divergence.terms import Terms, divergence_terms, n_repeats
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


class Limit(NamedTuple):
    terms: Terms
    low: float
    high: float


def kappa_bound(reading: Reading, options: Neighbours) -> KappaBound:
    return postponed_bound(reading, options)()


def postponed_bound(reading: Reading, options: Neighbours) -> Callable[[], KappaBound]:
    """The long work is left to the function that this returns. That holds no frame."""
    sample, classes = draw_sample(reading).sample, reading.classes
    level, measure = reading.estimation.confidence_level, postponed_limit(reading, options)
    on_sample, on_table = notes_on_sample(reading), reading.notes()
    doubts, recorded = find_doubts(reading), reading.options(**vars(options))

    def result() -> KappaBound:
        terms, low, high = measure()
        bits = terms.bits
        if options.select:
            bits = crow_watts.corrected(bits, terms.rows, sample.rows.effective_sizes())
        counts = terms.rows.totals()
        divergences = crow_watts.mean_terms(bits, terms.rows)
        cdr = crow_watts.resistor_average(divergences)
        kappa = float(crow_watts.limit(cdr, counts))

        relied_on = np.arange(len(sample.schema.names))
        if options.select:
            relied_on = _leading(terms.reliance)[: options.max_features]
        pairs = by_pair(
            classes, kl_12=divergences, kl_21=divergences.T, cdr=cdr, kappa=1 - 2.0**-cdr
        )
        return KappaBound(
            kappa=kappa,
            ci=Interval(min(low, kappa), max(high, kappa), level),
            cdr=crow_watts.in_bits(kappa),
            rating=rating(kappa),
            confusion_matrix=labelled_matrix(crow_watts.confusion(cdr, counts), classes),
            pairs=pairs,
            features=tuple(sample.schema.names[j] for j in relied_on),
            n_rows_used=len(sample.drawn),
            notes=(*on_sample, *_caveats(kappa, counts), *on_table),
            doubts=doubts,
            options=recorded,
        )

    return result


@once
def postponed_limit(reading: Reading, options: Neighbours) -> Callable[[], Limit]:
    sample, cv, estimation = draw_sample(reading).sample, split_sample(reading), reading.estimation
    plain = plain_columns(reading)

    @cache
    def measure() -> Limit:
        splits, rng = cv.splits.copy(), estimation.stream("bound")
        for _ in range(n_repeats(sample.rows) - 1):  # Even the same splits break their ties afresh.
            splits += cv.again(sample.rows, rng)
        with estimating("kappa_bound", estimation.progress) as run:
            terms = divergence_terms(sample, plain, splits, options, rng, run)
        level, rng = estimation.confidence_level, estimation.stream("bootstrap")
        return Limit(terms, *crow_watts.limit_interval(terms.bits, terms.rows, level, rng))

    return measure


def _leading(reliance: Array) -> Array:
    order = np.argsort(-reliance, kind="stable")
    before = reliance[order].cumsum() - reliance[order]
    return np.asarray(order[before < _RELIANCE_TO_NAME * reliance.sum()])


def _caveats(kappa: float, counts: Array) -> list[str]:
    caveats = []
    if imbalance_ratio(counts) >= RARE_RATIO:
        caveats.append(
            "The formula ignores the sizes of the classes, and with a class this rare a model may "
            "fall far short of it. Plan with attainable_kappa instead."
        )
    elif kappa < _OVERLAPPING:
        caveats.append(
            "When classes are roughly balanced and overlap, a model can beat this limit. Plan "
            "with attainable_kappa instead."
        )
    if kappa > _SEPARATED:
        caveats.append(
            "The classes hardly overlap. So large a distance is hard to measure, and the true "
            "limit may be nearer to 1."
        )
    return caveats
