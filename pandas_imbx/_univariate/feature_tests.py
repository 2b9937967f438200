"""Which features differ between the classes?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pandas_imbx._intake.step3_classes import in_order
from pandas_imbx._intake.step4_columns import Columns
from pandas_imbx._options import Testing
from pandas_imbx._typing import Array
from pandas_imbx._univariate import correlation, moments
from pandas_imbx._univariate.contingency import chi_square, cramers_v, weighted_statistic
from pandas_imbx._univariate.corrections import correct
from pandas_imbx._univariate.summary import LevelCounts, Summary

_INFORMATIVE = 0.01  # the p-value under which a column's missing values follow the class
_SMALLEST_PVALUE = 1e-300
_CUT_OFF_MARGIN = 0.02  # in standard deviations: keeps the line clear of a bar's end


@dataclass
class Tests:
    """One entry for each candidate column. Kept as arrays, because most calls only count."""

    columns: Columns
    test: Array
    n: Array
    r: Array
    statistic: Array
    pvalue: Array
    pvalue_adjusted: Array
    discriminative: Array
    skipped: Array
    effect: Array
    informative_missing: pd.Index  # untested, though their missing values follow the class
    passed_by_skew: pd.Index  # would not pass with skew_adjust

    @property
    def n_tested(self) -> int:
        return int((~np.isnan(self.pvalue)).sum())

    @property
    def n_discriminative(self) -> int:
        return int(self.discriminative.sum())

    def to_frame(self) -> pd.DataFrame:
        shown = {k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        index = self.columns.names.to_flat_index().rename("feature")
        return pd.DataFrame({"kind": self.columns.kinds} | shown, index)

    def evidence(self, n_classes: int) -> Array:
        """The normal deviate of each p-value, on which different tests can be ranked together.

        Where a p-value underflows, the root of the likelihood-ratio statistic carries on.
        """
        from scipy.special import ndtri

        explained = np.where(self.test == "pearson", self.statistic**2, self.statistic)
        ratio = explained * (n_classes - 1) / np.maximum(self.n - n_classes, 1)
        by_moments = self.n * np.log1p(np.minimum(ratio, 1e6))
        is_table = (self.test == "chi2") | (self.test == "chi2_simulated")
        beyond = np.sqrt(np.where(is_table, self.statistic, by_moments))
        deviate = -ndtri(np.maximum(self.pvalue, _SMALLEST_PVALUE) / 2)
        return np.asarray(
            np.where(self.pvalue < _SMALLEST_PVALUE, np.maximum(deviate, beyond), deviate)
        )


def run_tests(
    columns: Columns, summary: Summary, testing: Testing, positive: int | None = None
) -> Tests:
    """Test every usable column against the classes that occur in the summary."""
    size = len(columns.names)
    r, statistic, pvalue, skewed, effect = np.full((5, size), np.nan)
    test = np.full(size, None)
    n = np.zeros(size, np.int64)
    skipped = columns.skipped.copy()
    present, n_rows = np.flatnonzero(summary.counts), summary.counts.sum()

    few_levels = {c: table for c, table in summary.nominal.items() if len(table.levels) < 3}
    places = np.array([*columns.numeric.tolist(), *few_levels], np.intp)
    seen, population, pooled = _pooled(summary, list(few_levels.values()))
    n[places] = seen.n.round()
    usable, skipped[places] = _usable(seen, n_rows)
    tested = places[usable]
    effect[tested] = correlation.correlation_ratio(population)[usable]
    if len(present) == 2:
        negative, positive = present[::-1] if positive == present[0] else present
        tested_r, *results = correlation.pearson(pooled, negative, positive)
        test[tested], r[tested] = "pearson", np.sign(tested_r[usable]) * effect[tested]
        statistic[tested], pvalue[tested] = (result[usable] for result in results)
        if testing.needs_skewness:
            skewed[tested] = correlation.skewed_pvalue(pooled, tested_r, positive)[usable]
    else:
        test[tested] = "anova"
        statistic[tested], pvalue[tested] = (part[usable] for part in correlation.anova(pooled))

    for column, table in summary.nominal.items():
        if column not in few_levels:
            effect[column], statistic[column], pvalue[column], is_sparse = _of_table(table, summary)
            test[column], n[column] = "chi2_simulated" if is_sparse else "chi2", n_rows

    cautious = np.fmax(pvalue, skewed)
    pvalue = cautious if testing.skew_adjust else pvalue
    reject, adjusted = correct(pvalue, testing.alpha, testing.correction)
    informative_missing = columns.names[places[_has_informative_missing(seen, usable, summary)]]
    passed_by_skew = columns.names[:0]
    if testing.correction and (cautious > pvalue).any():
        passes_anyway, _ = correct(cautious, testing.alpha, testing.correction)
        passed_by_skew = columns.names[reject & ~passes_anyway]
    return Tests(
        columns=columns,
        test=test,
        n=n,
        r=r,
        statistic=statistic,
        pvalue=pvalue,
        pvalue_adjusted=adjusted,
        discriminative=reject,
        skipped=skipped,
        effect=effect,
        informative_missing=informative_missing,
        passed_by_skew=passed_by_skew,
    )


def cut_off(tests: Tests, evidence: Array, testing: Testing) -> float:
    """The evidence that a feature needs. Stepwise corrections set it by the features at hand."""
    from scipy.special import ndtri

    family = max(tests.n_tested, 1) if testing.correction else 1
    failed = np.nanmax(evidence[~tests.discriminative], initial=0)
    passed = evidence[tests.discriminative].min(initial=np.inf)
    margin = min(_CUT_OFF_MARGIN, (passed - failed) / 2)
    return float(np.clip(-ndtri(testing.alpha / family / 2), failed + margin, passed - margin))


def _pooled(summary: Summary, few_levels: list[LevelCounts]) -> list[moments.Moments]:
    """The moments of the rows that were seen, of the population, and those to test."""
    k, by_weighting = len(summary.counts), []
    for place, numeric in enumerate(summary.numeric):
        indicators = [
            _as_indicator(table, slice(place * k, (place + 1) * k)) for table in few_levels
        ]
        by_weighting.append(moments.side_by_side([numeric, *indicators]))
    if len(by_weighting) == 1:
        return by_weighting * 3
    seen, population, design = by_weighting
    tested = correlation.as_if_unweighted(seen, population, design, summary.mean_squares)
    return [seen, population, tested]


def _as_indicator(table: LevelCounts, classes: slice) -> moments.Moments:
    """A column of up to two levels as 0 and 1, the later in sorted order being 1."""
    by_level = dict(zip(table.levels, table.counts, strict=True))
    none = np.zeros_like(table.missing)
    zeros, ones, *_ = [*(by_level[level] for level in in_order(by_level)), none, none]
    return moments.of_indicators(zeros[classes, None], ones[classes, None])


def _of_table(table: LevelCounts, summary: Summary) -> tuple[float, float, float, bool]:
    """The effect, the statistic, its p-value, and whether that was simulated."""
    counts, present = np.vstack([table.counts, table.missing]), summary.counts > 0
    by_weighting = np.hsplit(counts[counts.any(axis=1)], len(summary.numeric))
    seen, *weighted = (part[:, present] for part in by_weighting)
    seen = seen.round().astype(np.int64)
    if not weighted:
        return cramers_v(seen, seen.sum(axis=0)), *chi_square(seen)
    population, design = weighted
    sizes = population.sum(axis=0) ** 2 / (design.sum(axis=0) * summary.mean_squares[present])
    statistic = weighted_statistic(population, design, sizes)
    return cramers_v(population, sizes), *chi_square(seen, statistic)


def _usable(pooled: moments.Moments, n_rows: int) -> tuple[Array, Array]:
    n, classes = pooled.n, (pooled.count > 0).sum(axis=0)
    is_constant = pooled.within + pooled.between == 0
    faults = [
        (n == 0, "empty"),
        (is_constant & (n == n_rows), "constant"),
        (classes < 2, "has values in one class only"),
        (is_constant, "constant apart from missing cells"),
        (n <= classes, "too few values"),
    ]
    usable, reasons = np.ones(len(n), bool), np.full(len(n), None)
    for applies, reason in faults:
        reasons[usable & applies] = reason
        usable &= ~applies
    return usable, reasons


def _has_informative_missing(pooled: moments.Moments, usable: Array, summary: Summary) -> Array:
    """Untested columns whose missing values follow the class, as a "yes or blank" flag's may."""
    informative = ~usable & (pooled.n > 0) & (pooled.n < summary.counts.sum())
    filled = pooled.count[:, informative]
    missing = moments.of_indicators(summary.counts[:, None] - filled, filled)
    informative[informative] = correlation.anova(missing)[1] < _INFORMATIVE
    return np.asarray(informative)
