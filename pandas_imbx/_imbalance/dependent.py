"""The feature tests with groups, time or covariates, from whole columns.

This file turns each column into numbers without blanks, has ``comparisons.py`` test them, and fills
in the figures. A *segment* is the rows that share their values of ``by``. A column's *values* and
its *presence*, which is whether each cell is filled, get a test each. ``x`` is (columns, rows).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from pandas_imbx._cache import Cache, cached
from pandas_imbx._errors import DataError, counted, quote
from pandas_imbx._imbalance.comparisons import Comparisons
from pandas_imbx._imbalance.contingency import unbiased_v
from pandas_imbx._imbalance.figures import Figures, Tested, why_untestable
from pandas_imbx._imbalance.moments import large_offset
from pandas_imbx._imbalance.regression import sum_of_squares
from pandas_imbx._imbalance.study_design import (
    CELLS_AT_ONCE,
    Segment,
    StudyDesign,
    is_constant,
    read_columns,
    scaled,
    without_gaps,
)
from pandas_imbx._intake.cells import Cells
from pandas_imbx._intake.classes import in_order
from pandas_imbx._intake.dtypes import varies_by_rounding
from pandas_imbx._intake.part import RowChoice
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import CACHED_ELEMENTS, Array, fit_logistic
from pandas_imbx._parallel import on_threads, single_threaded_libraries

# These are judgements.
MIN_GROUPS = 5  # the fewest groups on which features are tested
MIN_GROUPS_OF_A_CLASS = 2  # With one, no test could tell the class from the group.
MAX_LEVELS = 50  # A nominal feature's rarest levels are merged beyond so many.
_MIN_LEVELS = 10  # A long table merges them sooner to save memory, but keeps at least so many.
_RISK_BINS = 256  # bins of a score, which only make the logistic regression quick
# A column with a mean square outside these is scaled first.
_MIN_SAFE_SQUARES = 1e-100  # Under this, fourth powers could underflow.
_MAX_SAFE_SQUARES = 1e100  # Over this, their sum could overflow.

#: The reason for skipping a feature of which nothing is left once the covariates are taken out.
EXPLAINED = "explained by the covariates"

#: How much of a test is wanted: a quick floor under its p-value, that p-value, or every figure.
Detail = Literal["floor", "pvalue", "all"]


def dependent_tests(
    table: Table, segments: dict[Any, Segment], skew_adjust: bool, alpha: float | None
) -> dict[Any, Tested | DataError]:
    """Tests the table's selected columns in each segment, or gives the error that prevents it.

    With ``alpha``, only the side of it on which each p-value lies is wanted. A numeric column then
    gets a quick floor under its p-value, and the true one only if that floor is ``alpha`` or less.
    """
    outcomes: dict[Any, Tested | DataError] = {}
    works = []
    for key, segment in segments.items():
        labels = [table.classes.labels[code] for code in segment.classes]
        try:
            tester = _Tester(segment.design, labels, skew_adjust)
        except DataError as error:
            outcomes[key] = error
            continue
        values, presence = (Figures.blank(len(table.columns.names)) for _ in range(2))
        outcomes[key] = tested = Tested(values, presence, segment.classes)
        works.append(_Work(tester, segment.rows, tested, table.columns.dtypes))

    for panels, nominal in read_columns(table) if works else []:
        detail: Detail = "all" if alpha is None else "floor"
        tasks: list[Callable[[], None]] = [work.tester.prepare for work in works]
        for work in works:
            tasks += [partial(work.nominal, column, cells) for column, cells in nominal.items()]
            tasks += [partial(work.numeric, *panel, detail) for panel in panels]
        with single_threaded_libraries() as limit_threads:
            on_threads(tasks, initializer=limit_threads)
            if alpha is not None:
                tasks = [
                    task
                    for work in works
                    for panel in panels
                    for task in work.borderline(*panel, alpha)
                ]
                on_threads(tasks, initializer=limit_threads)
    return outcomes


@dataclass(frozen=True)
class _Work:
    """Fills in the tests of one segment. No two tasks write to the same column."""

    tester: "_Tester"
    rows: RowChoice  # the segment's, among the table's labelled rows
    tested: Tested  # filled in place
    dtypes: Array  # (columns,), of every candidate column

    def numeric(self, columns: Array, block: Array, detail: Detail) -> None:
        """Tests the numeric columns at these positions. ``block`` is (columns, labelled rows)."""
        x = np.ascontiguousarray(block[:, self.rows], float)
        self._put(columns, *self.tester.numeric(x, self.dtypes[columns], detail))

    def nominal(self, column: int, cells: Cells) -> None:
        """Tests the nominal column at this position, from its cells on all the labelled rows."""
        self._put([column], *self.tester.nominal(cells.codes[self.rows], cells.levels))

    def borderline(self, columns: Array, block: Array, alpha: float) -> list[Callable[[], None]]:
        """Tasks that test in full the columns whose floor leaves their decision open."""

        def retest(chosen: Array) -> None:
            self.numeric(columns[chosen], block[chosen], "pvalue")

        floors = np.fmin(self.tested.values.pvalue[columns], self.tested.presence.pvalue[columns])
        is_open = np.flatnonzero(floors <= alpha)
        width = max(CACHED_ELEMENTS // block.shape[1], 1)
        return [partial(retest, is_open[j : j + width]) for j in range(0, len(is_open), width)]

    def _put(self, columns: Array | list[int], values: Figures, presence: Figures) -> None:
        self.tested.values.put(columns, values)
        self.tested.presence.put(columns, presence)


class _Tester:
    """Tests columns on the rows of one design. Raises DataError if those allow no test."""

    def __init__(self, design: StudyDesign, labels: list[Any], skew_adjust: bool) -> None:
        if len(labels) < 2:
            raise DataError(
                "The rows that have every covariate are all of one class. Fill in the blanks of "
                "adjust_for, or name other columns."
            )
        if design.groups is not None:
            _require_groups(design.groups, design.y, labels)
        self._design, self._labels, self._skew_adjust = design, labels, skew_adjust
        self._n_cases = len(design.y) if design.cases is None else int(design.cases.sum())
        self._needs_risks = skew_adjust and len(design.covariates) + len(design.factors) > 0
        self.cache = Cache()
        self._usual = Comparisons(design)
        if not self._usual.regressions:
            raise DataError(_why_no_test(self._usual))

    def prepare(self) -> None:
        """Does the work that the full tests share, while other threads find the floors."""
        if self._needs_risks:
            self._with_risks()

    def numeric(self, x: Array, dtypes: Array, detail: Detail) -> tuple[Figures, Figures]:
        """The tests of numeric columns' values, and of their presence.

        NaN and infinity in ``x`` are blanks. ``dtypes`` is (columns,), as they were stored.
        """
        values, presence = Figures.blank(len(x)), Figures.blank(len(x))
        with np.errstate(all="ignore"):
            origin = large_offset(x.T)
            shifted = x - origin[:, None] if origin.any() else x
            sizes = sum_of_squares(shifted) / x.shape[1]
        # Plain columns are tested together. They have no blank, a safe scale and a real spread.
        is_plain = (sizes > _MIN_SAFE_SQUARES) & (sizes < _MAX_SAFE_SQUARES)
        is_plain[is_plain] = ~varies_by_rounding(
            np.sqrt(sizes[is_plain]), np.abs(origin[is_plain]), dtypes[is_plain]
        )
        if is_plain.all():
            return self._test(shifted, sizes, detail), presence
        if is_plain.any():
            values.put(is_plain, self._test(shifted[is_plain], sizes[is_plain], detail))

        others = np.flatnonzero(~is_plain)
        is_filled = np.isfinite(x[others])
        for j, rows in zip(others.tolist(), is_filled, strict=True):
            values.put([j], self._of_filled_cells(x[j, rows], rows, dtypes[[j]], detail))
        has_blanks = is_filled.any(axis=1) & ~is_filled.all(axis=1)
        if self._skew_adjust and has_blanks.any():
            indicators = is_filled[has_blanks].astype(float)
            presence.put(
                others[has_blanks], self._test(indicators, indicators.mean(axis=1), detail)
            )
        return values, presence

    def nominal(self, codes: Array, levels: list[Any]) -> tuple[Figures, Figures]:
        """The tests of one nominal column's values, and of its presence.

        ``codes`` is (rows,): positions in ``levels``, or -1 for a blank. Two levels are tested as
        the numbers 0 and 1. Among more, a blank is one more level, and presence gets no test.
        """
        codes = codes.astype(np.intp) + 1  # A blank is now 0.
        sizes = np.bincount(codes, self._design.cases)
        code_of = {levels[code]: code + 1 for code in np.flatnonzero(sizes[1:]).tolist()}
        occurring = [code_of[level] for level in in_order(code_of)]
        if len(occurring) < 3:
            later = occurring[-1] if occurring else 0
            x = np.where(codes == 0, np.nan, codes == later)
            values, presence = self.numeric(x[None], np.array([x.dtype]), "all")
            values.level[0] = levels[later - 1] if occurring else None
            return values, presence

        with_blank = np.append(occurring, np.flatnonzero(sizes[:1]))
        commonest = with_blank[np.argsort(-sizes[with_blank], kind="stable")]
        n_levels = int(np.clip(CELLS_AT_ONCE // len(codes), _MIN_LEVELS, MAX_LEVELS))
        # The levels that get no indicator are together the one that the others are compared with.
        indicators = (codes == commonest[: min(n_levels, len(commonest)) - 1, None]).astype(float)
        values = self._figures(indicators, indicators.mean(axis=1), is_nominal=True)
        return values, Figures.blank(1)

    def _of_filled_cells(self, x: Array, is_filled: Array, dtype: Array, detail: Detail) -> Figures:
        """Tests one column that has blanks, no spread or an extreme scale, on its filled rows.

        ``x`` has only the filled cells, and ``is_filled`` marks their rows in the design. If there
        are blanks, the design is fitted again without those rows.
        """
        design = self._design
        classes = np.flatnonzero(np.bincount(design.y[is_filled]))
        n = np.array([len(x) if design.cases is None else design.cases[is_filled].sum()])
        n_classes, constant = np.array([len(classes)]), np.array([is_constant(x, dtype)])
        usable, skipped = why_untestable(n, n_classes, constant, self._n_cases)
        untested = replace(Figures.blank(1), n=n, skipped=skipped)
        if not usable.item():
            return untested
        tester = self
        if not is_filled.all():
            labels = [self._labels[code] for code in classes]
            try:
                tester = _Tester(design.take(is_filled), labels, self._skew_adjust)
            except DataError:
                return replace(untested, skipped=np.array(["too few values"], object))
        x = scaled(x)[None]
        figures = tester._test(x, sum_of_squares(x) / x.size, detail)
        # Among more classes r has no direction, even if only two have values. F is then t squared.
        has_two_of_more = len(classes) == 2 and len(self._labels) > 2
        if has_two_of_more and figures.test.item() == "pearson":
            figures.test[0] = "anova"
            figures.r[0] = np.nan
            figures.statistic[0] = figures.statistic[0] ** 2
        return figures

    def _test(self, x: Array, sizes: Array, detail: Detail) -> Figures:
        """Tests numeric columns that vary and have no blank, in as much detail as is wanted.

        Here and below, ``sizes`` is (columns,): the mean squares of ``x``.
        """
        if detail == "all":
            return self._figures(x, sizes, is_nominal=False)
        if detail == "floor":
            return replace(Figures.blank(len(x)), pvalue=self._usual.least_pvalue(x, sizes))
        _, _, pvalue = self._pvalues(x, sizes, is_nominal=False)
        return replace(Figures.blank(len(x)), pvalue=pvalue)

    def _figures(self, x: Array, sizes: Array, is_nominal: bool) -> Figures:
        """Every figure of some numeric columns, or of the one whose level indicators are ``x``."""
        statistic, sign, pvalue = self._pvalues(x, sizes, is_nominal)
        effect, direction = self._effect(x, sizes, is_nominal)
        figures = replace(Figures.blank(len(pvalue)), pvalue=pvalue)
        is_tested = ~np.isnan(pvalue)
        test = "chi2" if is_nominal else "anova"
        if not is_nominal and len(self._labels) == 2:
            test, statistic = "pearson", sign * np.sqrt(statistic)
            figures.r[is_tested] = (direction * effect)[is_tested]
        figures.n[:] = self._n_cases
        figures.test[is_tested] = test
        figures.statistic[is_tested] = statistic[is_tested]
        figures.effect[is_tested] = effect[is_tested]
        figures.skipped[~is_tested] = EXPLAINED
        return figures

    def _pvalues(self, x: Array, sizes: Array, is_nominal: bool) -> tuple[Array, Array, Array]:
        """Each feature's statistic, its sign and its p-value.

        With covariates and ``skew_adjust`` the test is repeated with the risks, and the larger
        p-value counts.
        """
        if not self._needs_risks:
            return self._usual.test(x, sizes, is_nominal, self._skew_adjust)
        statistic, sign, pvalue = self._usual.test(x, sizes, is_nominal, skew_adjust=False)
        raised = np.ones(len(pvalue))
        with_risks = self._with_risks()
        if with_risks.regressions:
            _, _, raised = with_risks.test(x, sizes, is_nominal, skew_adjust=True)
        return statistic, sign, np.maximum(pvalue, np.nan_to_num(raised, nan=1))

    def _effect(self, x: Array, sizes: Array, is_nominal: bool) -> tuple[Array, Array]:
        """Each feature's effect size and its sign, among all the rows and beyond the covariates.

        That is the partial correlation, or for a nominal feature Cramer's V.
        """
        regression = self._usual.population()
        fit = regression.fit(x, sizes, is_nominal)
        if not is_nominal:
            return np.sqrt(fit.explained), fit.sign
        v = unbiased_v(fit.explained.item(), fit.df_feature, regression.df_classes, regression.df)
        return np.array([v]), fit.sign

    @cached
    def _with_risks(self) -> Comparisons:
        """The comparisons, adjusted also for the risks: each class's logistic probability.

        No straight line in the covariates gives those. Without them, a flag and a label that both
        grow ever faster with age would seem to be linked.
        """
        design = self._design
        labels = design.labels()
        fitted = labels - self._usual.pooled().projection.residuals(labels)
        if len(labels) > 1:  # With more than two classes, the first needs a risk too.
            labels, fitted = (np.vstack([1 - v.sum(axis=0), v]) for v in (labels, fitted))
        weights = design.row_weights
        risks = np.array([_risk(*pair, weights) for pair in zip(fitted, labels, strict=True)])
        covariates = np.vstack([design.covariates, risks])
        return Comparisons(replace(design, covariates=covariates, risks=risks))


def _risk(score: Array, is_member: Array, weights: Array | None) -> Array:
    """(rows,): a class's probability, by logistic regression on its least-squares fit ``score``.

    ``is_member`` is 1 for the class's rows. A score that does not vary gives zeros.
    """
    from scipy.special import expit

    score = score - score.min()
    if score.max() < np.sqrt(np.finfo(float).eps):
        return np.zeros(len(score))
    score /= score.std()
    # Each bin of the score gives two weighted rows: one for its members, and one for the others.
    bins = (score * (_RISK_BINS / score.max())).astype(np.intp)
    bins = without_gaps(bins * 2 + (is_member > 0))
    sizes = np.bincount(bins, weights)
    x, y = (
        np.bincount(bins, v if weights is None else v * weights) / sizes for v in (score, is_member)
    )
    # The ridge is that of one row, and keeps classes that do not overlap at a finite slope.
    model = fit_logistic(
        x[:, None],
        y.round().astype(int),
        ridge=1 / sizes.mean(),
        sample_weight=sizes / sizes.mean(),
    )
    slope, intercept = np.diff(model.coefficients).item(), np.diff(model.intercepts).item()
    return np.asarray(expit(slope * score + intercept))


def _require_groups(groups: Array, y: Array, labels: list[Any]) -> None:
    """Raises DataError if there are too few groups, in all or in any one class."""
    occurs = np.zeros((len(labels), groups.max() + 1), bool)
    occurs[y, groups] = True
    by_class = occurs.sum(axis=1)
    if occurs.shape[1] < MIN_GROUPS:
        raise DataError(
            f"There are too few groups: the feature tests need {MIN_GROUPS}, and the rows have "
            f"{occurs.shape[1]}. Use finer groups, or to compare rows within a few sites, name the "
            "sites in adjust_for= instead."
        )
    if by_class.min() < MIN_GROUPS_OF_A_CLASS:
        raise DataError(
            f"There are too few groups: class {quote(labels[by_class.argmin()])} lies in a single "
            "one, so no test can tell the class from the group. Use finer groups, or merge or drop "
            "the class."
        )


def _why_no_test(comparisons: Comparisons) -> str:
    """The message for a design in which no comparison has degrees of freedom left."""
    pooled, design = comparisons.pooled(), comparisons.design
    if pooled.df_classes == 0 and pooled.df > 0:
        return (
            "The covariates give every label, so no feature can tell more. Leave out of adjust_for "
            "whatever follows from the class. A key of subjects belongs in groups=."
        )
    units = counted(int(pooled.n), "row")
    if design.groups is not None:
        units = counted(design.groups.max() + 1, "group")
    if pooled.projection.rank == 1:
        return f"The {units} leave no degrees of freedom to test so many classes. Merge some."
    return (
        f"The covariates leave no degrees of freedom: they take {pooled.projection.rank:,} of the "
        f"{units}. Adjust for fewer columns, or merge their levels."
    )
