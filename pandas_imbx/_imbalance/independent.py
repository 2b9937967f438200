"""The feature tests of independent rows, from the sums of one pass.

Numeric columns and those of two levels get Pearson's test or ANOVA, and other nominal columns the
chi-square test. With survey weights each sum comes in the three *weightings* of ``summary.py``:
``seen`` counts each row once, ``population`` by its weight, and ``design`` by its squared weight.
"""

from dataclasses import replace

import numpy as np

from pandas_imbx._imbalance.contingency import (
    chi_square,
    cramers_v,
    shape_of_table,
    weighted_statistic,
)
from pandas_imbx._imbalance.figures import Figures, Tested, why_untestable
from pandas_imbx._imbalance.moments import (
    Moments,
    anova,
    as_if_unweighted,
    correlation_ratio,
    moments_of_indicators,
    pearson,
    side_by_side,
)
from pandas_imbx._imbalance.summary import Summary
from pandas_imbx._imbalance.tails import f_as_chi_square, shape_of_score, tail_pvalue
from pandas_imbx._intake.cells import LevelCounts
from pandas_imbx._intake.classes import in_order
from pandas_imbx._intake.columns import Columns
from pandas_imbx._intake.dtypes import varies_by_rounding
from pandas_imbx._numerics import Array, effective_size


def independent_tests(columns: Columns, summary: Summary, skew_adjust: bool) -> Tested:
    """Tests every usable column against the classes that occur in the summary.

    ``skew_adjust`` raises the p-values for the shape of each score, and adds the tests of presence.
    """
    values, presence = (Figures.blank(len(columns.names)) for _ in range(2))
    present = np.flatnonzero(summary.counts)
    if len(present) < 2:  # as a segment may have
        return Tested(values, presence, present)

    # 1. A column of two levels counts as 0 and 1, and is tested with the numeric ones.
    two_levels = {c: table for c, table in summary.nominal.items() if len(table.levels) < 3}
    positions = np.append(columns.numeric, list(two_levels)).astype(np.intp)
    n_classes = len(summary.counts)
    by_weighting = []
    for number, numeric in enumerate(summary.numeric):
        classes = slice(number * n_classes, (number + 1) * n_classes)
        indicators = [_as_indicator(table, classes) for table in two_levels.values()]
        by_weighting.append(side_by_side([numeric, *indicators]))

    seen = by_weighting[0]
    is_constant = varies_by_rounding(*seen.spread_and_size(), columns.dtypes[positions])
    values.put(positions, _of_moments(by_weighting, is_constant, summary, skew_adjust))
    for column, table in two_levels.items():
        values.level[column] = in_order(table.levels)[-1] if len(table.levels) else None

    # 2. The other nominal columns get the chi-square test.
    for column, table in summary.nominal.items():
        if column not in two_levels:
            values.put([column], _of_table(table, summary, skew_adjust))

    # 3. A column of step 1 that has blanks gets a second test, of whether its cells are filled.
    has_blanks = (seen.n > 0) & (seen.n < summary.counts.sum())
    if skew_adjust and has_blanks.any():
        # A class without a blank gets exactly 0, and not the rounding error of its weights.
        class_has_blanks = seen.count[:, has_blanks] < summary.counts[:, None]
        filled = [moments.count[:, has_blanks] for moments in by_weighting]
        indicators = [
            moments_of_indicators(
                zeros=np.maximum(total[:, None] - n_filled, 0) * class_has_blanks, ones=n_filled
            )
            for total, n_filled in zip(summary.totals, filled, strict=True)
        ]
        none_constant = np.zeros(has_blanks.sum(), bool)
        of_presence = _of_moments(indicators, none_constant, summary, skew_adjust)
        presence.put(positions[has_blanks], of_presence)
    return Tested(values, presence, present)


def _of_moments(
    by_weighting: list[Moments], is_constant: Array, summary: Summary, skew_adjust: bool
) -> Figures:
    """Tests each column of the moments: by Pearson's test with two classes, or else by ANOVA.

    ``is_constant`` is (columns,), and marks those that have no spread to test.
    """
    seen = population = tested = by_weighting[0]
    sizes = seen.count
    if len(by_weighting) > 1:
        _, population, design = by_weighting
        sizes = effective_size(population.count, design.count * summary.mean_squares[:, None])
        tested = as_if_unweighted(seen, population, design, sizes)

    n_classes = np.count_nonzero(seen.count, axis=0)
    usable, skipped = why_untestable(seen.n, n_classes, is_constant, summary.counts.sum())
    effect = correlation_ratio(population)
    present = np.flatnonzero(summary.counts)
    if len(present) == 2:
        statistic, pvalue = pearson(tested, *present)
        test, r, f = "pearson", np.sign(statistic) * effect, statistic**2
    else:
        statistic, pvalue = anova(tested)
        test, r, f = "anova", np.full(len(effect), np.nan), statistic

    figures = Figures.blank(len(r))
    figures.test[usable] = test
    r, statistic, usual_pvalue, effect = np.where(usable, [r, statistic, pvalue, effect], np.nan)
    pvalue = usual_pvalue
    if skew_adjust:
        df = n_classes - 1
        contrast = _shape_of_contrast(population.mean, sizes, seen.n, summary)
        shape = shape_of_score(seen.n, seen.shape(), contrast)
        as_chi_square = f_as_chi_square(f, df, seen.n - n_classes)
        pvalue = np.maximum(pvalue, tail_pvalue(as_chi_square, df, *shape))
    return Figures(
        test=figures.test,
        n=seen.n.round(),
        r=r,
        statistic=statistic,
        pvalue=pvalue,
        usual_pvalue=usual_pvalue,
        effect=effect,
        skipped=skipped,
        level=figures.level,
    )


@np.errstate(all="ignore")
def _shape_of_contrast(
    scores: Array, sizes: Array, n: Array, summary: Summary
) -> tuple[Array, Array]:
    """The skewness and excess kurtosis over the rows of their class's score times their weight.

    ``scores`` and the classes' effective ``sizes`` are (classes, columns). ``n`` counts each
    column's rows, and both results are (columns,).
    """
    scores = scores - (sizes * scores).sum(axis=0) / sizes.sum(axis=0)
    squares = sizes * scores**2
    of_cubes, of_fourth_powers = summary.unevenness()
    variance = squares.sum(axis=0) / n
    skewness = of_cubes @ (squares * scores) / n / variance**1.5
    kurtosis = of_fourth_powers @ (squares * scores**2) / n / variance**2 - 3
    return skewness, kurtosis


def _as_indicator(table: LevelCounts, classes: slice) -> Moments:
    """The moments of a column of up to two levels as 0 and 1, the later in sorted order being 1.

    ``classes`` picks the counts of one weighting from the table.
    """
    by_level = dict(zip(table.levels, table.counts, strict=True))
    no_rows = np.zeros_like(table.missing)
    levels = in_order(by_level)
    zeros = by_level[levels[0]] if len(levels) > 0 else no_rows
    ones = by_level[levels[1]] if len(levels) > 1 else no_rows
    return moments_of_indicators(zeros[classes, None], ones[classes, None])


def _of_table(table: LevelCounts, summary: Summary, skew_adjust: bool) -> Figures:
    """The chi-square test of one nominal column, in which a blank is one more level."""
    counts = np.vstack([table.counts, table.missing])
    present = summary.counts > 0
    by_weighting = np.hsplit(counts[counts.any(axis=1)], len(summary.numeric))
    seen, *weighted = (of_weighting[:, present] for of_weighting in by_weighting)
    seen = population = seen.round().astype(np.int64)
    sizes = seen.sum(axis=0)
    statistic = None
    if weighted:
        population, design = weighted
        squares = design.sum(axis=0) * summary.mean_squares[present]
        sizes = effective_size(population.sum(axis=0), squares)
        statistic = weighted_statistic(population, design, sizes)
    statistic, pvalue, is_sparse = chi_square(seen, statistic)

    n = summary.counts.sum(keepdims=True)
    if skew_adjust and (weighted or not is_sparse):  # A simulation has the right tail already.
        feature, class_scores = shape_of_table(seen, population, sizes)
        scores, all_sizes = np.zeros((2, len(present), 1))
        scores[present, 0], all_sizes[present, 0] = class_scores, sizes
        contrast = _shape_of_contrast(scores, all_sizes, n, summary)
        shape = shape_of_score(n, feature, contrast)
        df = np.array([(seen.shape[0] - 1) * (seen.shape[1] - 1)])
        pvalue = max(pvalue, tail_pvalue(np.array([statistic]), df, *shape).item())

    figures = Figures.blank(1)
    figures.test[0] = "chi2_simulated" if is_sparse else "chi2"
    figures.statistic[0], figures.pvalue[0] = statistic, pvalue
    figures.effect[0] = cramers_v(population, sizes)
    return replace(figures, n=n)
