"""Which features differ between the classes?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pandas_imbx._errors import counted, listing
from pandas_imbx._intake.columns import Columns
from pandas_imbx._intake.labels import in_order
from pandas_imbx._intake.summary import LevelCounts, Summary
from pandas_imbx._options import Testing
from pandas_imbx._stats import correlation, moments
from pandas_imbx._stats.contingency import chi_square
from pandas_imbx._stats.corrections import correct
from pandas_imbx._typing import Array

_TELLING = 0.01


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
    notes: list[str]

    @property
    def n_tested(self) -> int:
        return int((~np.isnan(self.pvalue)).sum())

    @property
    def n_discriminative(self) -> int:
        return int(self.discriminative.sum())

    def to_frame(self) -> pd.DataFrame:
        shown = {k: v for k, v in vars(self).items() if k not in ("columns", "notes")}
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
        deviate = -ndtri(np.maximum(self.pvalue, 1e-300) / 2)
        return np.asarray(np.where(self.pvalue < 1e-300, np.maximum(deviate, beyond), deviate))


def run_tests(
    columns: Columns, summary: Summary, testing: Testing, positive: int | None = None
) -> Tests:
    """Test every usable column against the classes that occur in the summary."""
    size = len(columns.names)
    r, statistic, pvalue, skewed = np.full((4, size), np.nan)
    test, n, skipped = np.full(size, None), np.zeros(size, np.int64), columns.skipped.copy()
    present, n_rows = np.flatnonzero(summary.counts), summary.counts.sum()

    few_levels = {c: table for c, table in summary.nominal.items() if len(table.levels) < 3}
    places = np.array([*columns.numeric.tolist(), *few_levels], np.intp)
    found = moments.side_by_side([summary.numeric, *map(_as_indicator, few_levels.values())])
    n[places] = found.n
    usable, skipped[places] = _usable(found, n_rows)
    tested = places[usable]
    if len(present) == 2:
        negative, positive = present[::-1] if positive == present[0] else present
        results = correlation.pearson(found, negative, positive)
        test[tested] = "pearson"
        r[tested], statistic[tested], pvalue[tested] = (result[usable] for result in results)
        if testing.needs_skewness:
            skewed[tested] = correlation.skewed_pvalue(found, r[places], positive)[usable]
    else:
        test[tested] = "anova"
        statistic[tested], pvalue[tested] = (part[usable] for part in correlation.anova(found))

    for column, table in summary.nominal.items():
        if column not in few_levels:
            counts = np.vstack([table.counts, table.missing])[:, present]
            statistic[column], pvalue[column], is_sparse = chi_square(counts[counts.any(axis=1)])
            test[column], n[column] = "chi2_simulated" if is_sparse else "chi2", n_rows

    cautious = np.fmax(pvalue, skewed)
    pvalue = cautious if testing.skew_adjust else pvalue
    reject, adjusted = correct(pvalue, testing.alpha, testing.correction)
    notes = _untested_notes(columns.names[places[_has_telling_gaps(found, usable, summary)]])
    if testing.skew_adjust and len(present) > 2:
        notes.append("skew_adjust covers two classes only, so these p-values are not adjusted.")
    elif testing.correction and not testing.skew_adjust and (cautious > pvalue).any():
        doubtful = reject & ~correct(cautious, testing.alpha, testing.correction)[0]
        notes += _skew_notes(columns.names[doubtful])
    return Tests(columns, test, n, r, statistic, pvalue, adjusted, reject, skipped, notes)


def cut_off(tests: Tests, evidence: Array, testing: Testing) -> float:
    """The evidence that a feature needs. Stepwise corrections set it by the features at hand."""
    from scipy.special import ndtri

    family = max(tests.n_tested, 1) if testing.correction else 1
    failed = np.nanmax(evidence[~tests.discriminative], initial=0)
    passed = evidence[tests.discriminative].min(initial=np.inf)
    margin = min(0.02, (passed - failed) / 2)
    return float(np.clip(-ndtri(testing.alpha / family / 2), failed + margin, passed - margin))


def _as_indicator(table: LevelCounts) -> moments.Moments:
    """A column of up to two levels as 0 and 1, the later in sorted order being 1."""
    by_level = dict(zip(table.levels, table.counts, strict=True))
    none = np.zeros_like(table.missing)
    zeros, ones, *_ = [*(by_level[level] for level in in_order(by_level)), none, none]
    return moments.of_indicators(zeros[:, None], ones[:, None])


def _usable(found: moments.Moments, n_rows: int) -> tuple[Array, Array]:
    n, classes = found.n, (found.count > 0).sum(axis=0)
    is_constant = found.within + found.between == 0
    faults = {
        "empty": n == 0,
        "constant": is_constant & (n == n_rows),
        "has values in one class only": classes < 2,
        "constant apart from missing cells": is_constant,
        "too few values": n <= classes,
    }
    first = np.select(list(faults.values()), list(range(len(faults))), -1)
    return first < 0, np.array([*faults, None])[first]


def _has_telling_gaps(found: moments.Moments, usable: Array, summary: Summary) -> Array:
    """The untested columns whose gaps follow the class, as those of a "yes or blank" flag may."""
    telling = ~usable & (found.n > 0) & (found.n < summary.counts.sum())
    filled = found.count[:, telling]
    gaps = moments.of_indicators(summary.counts[:, None] - filled, filled)
    telling[telling] = correlation.anova(gaps)[1] < _TELLING
    return np.asarray(telling)


def _untested_notes(names: pd.Index) -> list[str]:
    note = (
        f"Could not test {listing(names)}: the values allow no comparison, but which cells are "
        "blank depends on the class. If that is known at prediction time, use .notna() of the "
        "column; if not, it is a leak to exclude."
    )
    return [note] if len(names) else []


def _skew_notes(names: pd.Index) -> list[str]:
    note = (
        f"{counted(len(names), 'feature')} would not pass with skew_adjust=True: {listing(names)}. "
        "Use that option if a class is rare and features are skewed, because the t-test then "
        "finds too much."
    )
    return [note] if len(names) else []
