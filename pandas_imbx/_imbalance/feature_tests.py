"""Which features differ between the classes? Those that do are the paper's p*."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pandas_imbx._display.plots import BLUE, GREY, MOST_BARS, VERMILION, bar_axes
from pandas_imbx._errors import DataError, counted, listing, quote, warn
from pandas_imbx._imbalance.contingency import chi_square, cramers_v, weighted_statistic
from pandas_imbx._imbalance.moments import (
    Moments,
    anova,
    as_if_unweighted,
    correlation_ratio,
    moments_of_indicators,
    pearson,
    side_by_side,
    skewed_pvalue,
)
from pandas_imbx._imbalance.summary import Summary, find_sentinels, summaries
from pandas_imbx._intake.cells import LevelCounts
from pandas_imbx._intake.classes import in_order
from pandas_imbx._intake.columns import Columns
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array, effective_size
from pandas_imbx._options import HOLM, Testing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INFORMATIVE = 0.01  # the p-value under which a column's missing values follow the class
_SMALLEST_PVALUE = 1e-300
_CUT_OFF_MARGIN = 0.02  # in standard deviations: keeps the line clear of a bar's end

MOST_HOMMEL_TESTS = 20_000  # Its time grows with the square of their number.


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


def run_feature_tests(table: Table, testing: Testing, positive: Any = None) -> Tests:
    """Tests the whole table, and warns of what may mislead."""
    direction = table.classes.positive(positive)
    summary = summaries(table, testing)[()]
    tests = run_tests(table.columns, summary, testing, direction)
    for note in sentinel_notes(table, testing) + notes_on_tests(tests, testing, len(table.classes)):
        warn(note)
    return tests


def run_tests(
    columns: Columns, summary: Summary, testing: Testing, positive: int | None = None
) -> Tests:
    """Test every usable column against the classes that occur in the summary."""
    size = len(columns.names)
    r, statistic, pvalue, skewed, effect = np.full((5, size), np.nan)
    test = np.full(size, None)
    n = np.zeros(size, np.int64)
    skipped = columns.skipped.copy()
    present = np.flatnonzero(summary.counts)
    n_rows = summary.counts.sum()

    few_levels = {c: table for c, table in summary.nominal.items() if len(table.levels) < 3}
    positions = np.array([*columns.numeric.tolist(), *few_levels], np.intp)
    seen, population, pooled = _pooled(summary, list(few_levels.values()))
    n[positions] = seen.n.round()
    usable, skipped[positions] = _usable(seen, n_rows)
    tested = positions[usable]
    effect[tested] = correlation_ratio(population)[usable]
    if len(present) == 2:
        negative, positive = present[::-1] if positive == present[0] else present
        tested_r, t, p = pearson(pooled, negative, positive)
        test[tested] = "pearson"
        r[tested] = np.sign(tested_r[usable]) * effect[tested]
        statistic[tested] = t[usable]
        pvalue[tested] = p[usable]
        if testing.needs_skewness:
            skewed[tested] = skewed_pvalue(pooled, tested_r, positive)[usable]
    else:
        test[tested] = "anova"
        f, p = anova(pooled)
        statistic[tested] = f[usable]
        pvalue[tested] = p[usable]

    for column, table in summary.nominal.items():
        if column not in few_levels:
            effect[column], statistic[column], pvalue[column], is_sparse = _of_table(table, summary)
            test[column] = "chi2_simulated" if is_sparse else "chi2"
            n[column] = n_rows

    cautious = np.fmax(pvalue, skewed)
    pvalue = cautious if testing.skew_adjust else pvalue
    reject, adjusted = correct(pvalue, testing.alpha, testing.correction)
    informative_missing = columns.names[positions[_has_informative_missing(seen, usable, summary)]]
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


def _pooled(summary: Summary, few_levels: list[LevelCounts]) -> list[Moments]:
    """The moments of the rows that were seen, of the population, and those to test."""
    k = len(summary.counts)
    by_weighting = []
    for position, numeric in enumerate(summary.numeric):
        indicators = [
            _as_indicator(table, slice(position * k, (position + 1) * k)) for table in few_levels
        ]
        by_weighting.append(side_by_side([numeric, *indicators]))
    if len(by_weighting) == 1:
        return by_weighting * 3
    seen, population, design = by_weighting
    tested = as_if_unweighted(seen, population, design, summary.mean_squares)
    return [seen, population, tested]


def _as_indicator(table: LevelCounts, classes: slice) -> Moments:
    """A column of up to two levels as 0 and 1, the later in sorted order being 1."""
    by_level = dict(zip(table.levels, table.counts, strict=True))
    no_rows = np.zeros_like(table.missing)
    levels = in_order(by_level)
    zeros = by_level[levels[0]] if len(levels) > 0 else no_rows
    ones = by_level[levels[1]] if len(levels) > 1 else no_rows
    return moments_of_indicators(zeros[classes, None], ones[classes, None])


def _of_table(table: LevelCounts, summary: Summary) -> tuple[float, float, float, bool]:
    """The effect, the statistic, its p-value, and whether that was simulated."""
    counts = np.vstack([table.counts, table.missing])
    present = summary.counts > 0
    by_weighting = np.hsplit(counts[counts.any(axis=1)], len(summary.numeric))
    seen, *weighted = (part[:, present] for part in by_weighting)
    seen = seen.round().astype(np.int64)
    if not weighted:
        return cramers_v(seen, seen.sum(axis=0)), *chi_square(seen)
    population, design = weighted
    sizes = effective_size(
        population.sum(axis=0), design.sum(axis=0) * summary.mean_squares[present]
    )
    statistic = weighted_statistic(population, design, sizes)
    return cramers_v(population, sizes), *chi_square(seen, statistic)


def _usable(pooled: Moments, n_rows: int) -> tuple[Array, Array]:
    n = pooled.n
    classes = (pooled.count > 0).sum(axis=0)
    is_constant = pooled.within + pooled.between == 0
    faults = [
        (n == 0, "empty"),
        (is_constant & (n == n_rows), "constant"),
        (classes < 2, "has values in one class only"),
        (is_constant, "constant apart from missing cells"),
        (n <= classes, "too few values"),
    ]
    usable = np.ones(len(n), bool)
    reasons = np.full(len(n), None)
    for applies, reason in faults:
        reasons[usable & applies] = reason
        usable &= ~applies
    return usable, reasons


def _has_informative_missing(pooled: Moments, usable: Array, summary: Summary) -> Array:
    """Untested columns whose missing values follow the class, as a "yes or blank" flag's may."""
    informative = ~usable & (pooled.n > 0) & (pooled.n < summary.counts.sum())
    filled = pooled.count[:, informative]
    missing = moments_of_indicators(summary.counts[:, None] - filled, filled)
    informative[informative] = anova(missing)[1] < _INFORMATIVE
    return np.asarray(informative)


def correct(pvalues: Array, alpha: float, method: str | None) -> tuple[Array, Array]:
    """Decisions and adjusted p-values, by statsmodels. A NaN is no test, and outside the family."""
    tested = ~np.isnan(pvalues)
    reject = pvalues <= alpha
    adjusted = pvalues.copy()
    if method is None or not tested.any():
        return reject, adjusted
    if method.lower() in ("ho", "hommel") and tested.sum() > MOST_HOMMEL_TESTS:
        raise DataError(
            f"The hommel correction takes at most {MOST_HOMMEL_TESTS:,} features, and there are "
            f"{tested.sum():,}. Use correction='simes-hochberg', which is nearly as powerful."
        )
    if method.lower() in HOLM:
        adjusted[tested] = _holm(pvalues[tested])
        return adjusted <= alpha, adjusted
    from statsmodels.stats.multitest import multipletests

    # lfdr refuses p = 0, and several methods warn of a harmless log(0) at p = 1.
    family = np.maximum(pvalues[tested], 1e-300)
    with np.errstate(all="ignore"):
        reject[tested], adjusted[tested], _, _ = multipletests(family, alpha, method)
    adjusted[pvalues == 0] = 0
    return reject, adjusted


def _holm(pvalues: Array) -> Array:
    """Holm (1979). statsmodels gives the same, but runs the garbage collector on every call."""
    order = np.argsort(pvalues)
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1)


def sentinel_notes(table: Table, testing: Testing) -> list[str]:
    names = table.columns.names
    values = find_sentinels(table, testing)
    if not values:
        return []
    named = listing(sorted(values), lambda j: f"{quote(names[j])} ({values[j]:.15g})")
    return [
        f"One value repeats far from all the others in {named}, which can hide a correlation. If "
        "it stands for a missing cell, replace it with NaN, for example with na_values=."
    ]


def notes_on_tests(tests: Tests, testing: Testing, n_classes: int) -> list[str]:
    notes = []
    if len(tests.informative_missing):
        notes.append(
            f"Could not test {listing(tests.informative_missing)}: the values allow no comparison, "
            "but which cells are blank depends on the class. If that is known at prediction time, "
            "use .notna() of the column; if not, it is a leak to exclude."
        )
    if testing.skew_adjust and n_classes > 2:
        notes.append("skew_adjust covers two classes only, so these p-values are not adjusted.")
    if len(tests.passed_by_skew):
        notes.append(
            f"{counted(len(tests.passed_by_skew), 'feature')} would not pass with "
            f"skew_adjust=True: {listing(tests.passed_by_skew)}. Use that option if a class is "
            "rare and features have long tails, because the usual test then passes too many."
        )
    return notes


def plot_features(
    names: pd.Index, evidence: Array, passed: Array, cut: float, ax: Axes | None
) -> Axes:
    n_tested = int((~np.isnan(evidence)).sum())
    shown = np.argsort(-evidence, kind="stable")[: min(n_tested, MOST_BARS)]
    ax = bar_axes(ax, names[shown])
    for chosen, colour, label in [
        (passed[shown], BLUE, "discriminative"),
        (~passed[shown], GREY, "not discriminative"),
    ]:
        if chosen.any():
            ax.barh(np.flatnonzero(chosen), evidence[shown][chosen], color=colour, label=label)
    ax.axvline(cut, color=VERMILION, linestyle="--", label="cut-off")
    title = f"{passed.sum():,} of {n_tested:,} features are discriminative"
    if n_tested > len(shown):
        title += f"\n(the strongest {len(shown)} are shown)"
    ax.set(xlabel="Evidence (the p-value as a z-score)", ylabel="Feature", title=title)
    ax.set_xlim(left=0)
    ax.legend(loc="best")
    return ax
