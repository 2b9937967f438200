"""How far the classes differ in a feature, given how the rows depend on each other.

Without groups there is one comparison, among the rows. With groups there are up to two, as in a
split-plot experiment: between the groups' means, and within the groups whose labels vary. Each is
an F or chi-square test on as many rows as its design effect leaves.

Survey weights make only the sum over all rows unbiased, and not its two parts. So with weights
there is one comparison, whose variance allows for the groups.

A feature's *score* is the sum over the rows of its residual times a contrast of the classes; see
``regression.py``. Its *design effect* is the score's variance over what independent rows would give
it. *Risks* are the classes' probabilities given the covariates. ``x`` is always (columns, rows),
and a figure of the features is (features,). *Cases* are (rows,) frequency weights: how many
identical rows each row stands for, or None if each stands for one.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pandas_imbx._cache import Cache, cached
from pandas_imbx._imbalance.regression import (
    Fit,
    Projection,
    Regression,
    Slopes,
    Sums,
    sum_of_squares,
    weighted,
)
from pandas_imbx._imbalance.study_design import StudyDesign
from pandas_imbx._imbalance.tails import (
    f_as_chi_square,
    shape_of_score,
    shape_of_values,
    tail_pvalue,
)
from pandas_imbx._numerics import Array

# Windows of lags, as shares of the distinct times, of which the larger variance counts. The short
# one alone misses a trend, and in the long one noise can cancel. See benchmarks/feature_tests.py.
_WINDOWS = (0.2, 0.6)

# The other constants are judgements.
# With fewer groups for each covariate or level, those would take too many degrees of freedom.
_GROUPS_FOR_A_TERM = 5
_MOSTLY_WITHIN = 0.5  # of a covariate's variance: with more within groups, it is fitted there
# Groups count as matched if their class shares have under this share of the variance that chance
# gives them. With five groups, chance itself does that one time in ten, with twenty almost never.
_MATCHED_VARIANCE = 0.25


@dataclass(frozen=True)
class ComparisonTest:
    """The outcome of one comparison, between or within groups. Every array is (features,)."""

    statistic: Array  # F, or for a nominal feature chi-square
    pvalue: Array  # NaN if this comparison cannot test the feature
    sign: Array  # of the difference between two classes
    weight: Array  # how much this comparison counts when two are combined


class Autocovariance:
    """What the pairs of rows that are close in time add to a score's variance.

    This is Bartlett's (1935) formula. Lags count distinct times, and rows of the same time are
    pairs at a lag of 0, so the order of the rows plays no part. With groups for times and no other
    lag, it is Moulton's (1986) formula.

    ``periods`` is (rows,): the rank of each row's time. Each of the ``windows`` is a longest lag,
    as a share of the distinct times.
    """

    def __init__(self, periods: Array, cases: Array | None, windows: tuple[float, ...]) -> None:
        self._sums, self._cases = Sums(periods, cases), cases
        self._n_periods = len(self._sums.sizes)
        self._last_lags = [int(share * self._n_periods) for share in windows]
        self._n_lags = 1 + max(self._last_lags)
        n_pairs = self._products(np.ones((1, len(periods))))[0].round()
        self._per_pair = np.where(n_pairs > 0, 1 / np.maximum(n_pairs, 1), 0)
        self._per_pair *= self._n_periods / max(self._n_periods - 1, 1)  # for the mean taken out

    def variance(self, residuals: Array, contrasts: Array) -> Array:
        """The variance that is added to each feature's score, from two arrays of its ``Fit``.

        It is that of the window which adds the most, and is never negative.
        """
        by_lag = self._products(residuals) * (self._products(contrasts) * self._per_pair)
        return np.asarray(by_lag.cumsum(axis=1)[:, self._last_lags].max(axis=1, initial=0))

    def _products(self, x: Array) -> Array:
        """(columns, lags): the sum of ``x[i] * x[j]`` over ordered pairs of cases at each lag."""
        from scipy import fft

        length = fft.next_fast_len(self._n_periods + self._n_lags, real=True)
        # An autocorrelation by FFT. The padding keeps the lags from wrapping round.
        spectrum = fft.rfft(self._sums(x), length)
        products = fft.irfft(spectrum.real**2 + spectrum.imag**2, length)[:, : self._n_lags]
        products[:, 0] -= sum_of_squares(x, self._cases)  # A case is no pair with itself.
        products[:, 1:] *= 2  # for both orders of a pair
        return np.asarray(products)


class Comparisons:
    """Tests any features against the classes of one design.

    ``regressions`` has one item for each comparison that has degrees of freedom to test: that among
    the rows, or those between and then within the groups. If it is empty, nothing can be tested.
    """

    def __init__(self, design: StudyDesign) -> None:
        self.design = design
        self.n_classes = design.y.max() + 1
        self.cache = Cache()
        self._indicators = design.indicators()
        self._by_group = None  # sums the rows of each group
        self._split_by = None  # the same, but only if the comparison is split in two
        self._group_covariance = None  # allows for the groups if it is not, as with weights
        self._time_covariance = None  # allows for rows that are close in time
        if design.groups is not None:
            self._by_group = Sums(design.groups, design.cases)
            if design.weights is None:
                self._split_by = self._by_group
            else:
                self._group_covariance = Autocovariance(design.groups, cases=None, windows=(0,))
        if design.periods is not None:
            self._time_covariance = Autocovariance(design.periods, design.cases, _WINDOWS)
        if self._split_by is None:
            regressions = [self.pooled()]
        else:
            regressions = [self._between(), self._within()]
        self.regressions = [r for r in regressions if r.df > r.df_classes > 0]

    @cached
    def pooled(self) -> Regression:
        """The regression among all the rows, whatever their groups."""
        return self._of_rows(self._strata())

    @cached
    def population(self) -> Regression:
        """The regression among all the rows, for effect sizes that describe the population.

        It takes survey weights as counts of cases, where ``pooled`` gives them a sandwich variance.
        """
        design = self.design
        if design.weights is None:
            return self.pooled()
        return Regression(
            design.labels(),
            design.covariates,
            self._strata(),
            indicators=self._indicators,
            cases=design.weights,
        )

    @cached
    def _strata(self) -> Sums | None:
        """Sums by the level of the covariate that gives the strata, if there is one."""
        strata = self.design.strata
        return None if strata is None else Sums(strata, self.design.row_weights)

    @cached
    def _within(self) -> Regression:
        """The regression within groups, which takes out each group's mean as a fixed effect."""
        return self._of_rows(self._split_by)

    def _of_rows(self, strata: Sums | None) -> Regression:
        """A regression of the design's rows, within these strata."""
        design = self.design
        pooling = None
        if design.weights is not None:
            pooling = design.weights**2 / design.mean_squares
        return Regression(
            design.labels(),
            design.covariates,
            strata,
            indicators=self._indicators,
            cases=design.cases,
            weights=design.weights,
            pooling=pooling,
        )

    @cached
    def _between(self) -> Regression:
        """The regression of the groups' means, in which each group counts once."""
        groups = self._split_by
        assert groups is not None
        labels = groups.means(self.design.labels())
        if slopes := self._slopes_within():
            return Regression(labels, slopes.left_out @ self._means_of_terms())
        indicators = None if self._indicators is None else groups.means_of_sparse(self._indicators)
        return Regression(labels, groups.means(self.design.covariates), indicators=indicators)

    @cached
    def _slopes_within(self) -> Slopes | None:
        """The fit of the covariates that vary mostly within groups, if the groups are few.

        Fitted there, a covariate costs the groups no degree of freedom. Where they are many, this
        is None, and its slope between them is fitted too, since that may differ.
        """
        design, groups = self.design, self._split_by
        n_terms = len(design.covariates) + design.factors.max(axis=1, initial=0).sum()
        if groups is None or n_terms * _GROUPS_FOR_A_TERM <= len(groups.sizes):
            return None
        return Slopes(self._terms(), groups, design.cases, least_share=_MOSTLY_WITHIN)

    @cached
    def _terms(self) -> Any:
        """A sparse (terms, rows) matrix of all the covariates."""
        from scipy.sparse import csr_array, vstack

        numeric = csr_array(self.design.covariates)
        if self._indicators is None:
            return numeric
        return csr_array(vstack([numeric, self._indicators]))

    @cached
    def _means_of_terms(self) -> Array:
        """(terms, groups): the mean in each group of each covariate, or of each of its levels."""
        assert self._split_by is not None
        return np.asarray(self._split_by.means_of_sparse(self._terms()).toarray())

    def _adjusted(self, means: Array, x: Array) -> Array:
        """The (columns, groups) ``means`` of x, less what the slopes within the groups explain."""
        slopes = self._slopes_within()
        if slopes is None or self._split_by is None:
            return means
        centred = x - means.take(self._split_by.codes, axis=1)
        return np.asarray(means - slopes.coefficients(centred) @ self._means_of_terms())

    @cached
    def _matching(self) -> float:
        """What is added to the design effect between groups if their class shares were fixed.

        Matched sets differ in those shares only where a row is missing. The comparison between them
        would rest on those few, so the variance of the shares gets a floor.
        """
        groups = self._split_by
        assert groups is not None
        by_group = groups.means(self.design.labels())
        shares = by_group.mean(axis=1)
        by_chance = (shares * (1 - shares)).sum() * (1 / groups.sizes).mean()
        observed = by_group.var(axis=1).sum()
        return float(max(_MATCHED_VARIANCE * by_chance / observed - 1, 0))

    def test(
        self, x: Array, sizes: Array, is_nominal: bool, skew_adjust: bool
    ) -> tuple[Array, Array, Array]:
        """Tests features by every comparison, and returns their statistics, signs and p-values.

        Of two comparisons the p-values are combined, and the statistic and sign are those of the
        stronger. A p-value is NaN if the covariates explain the feature.

        Parameters
        ----------
        x : (columns, rows) array
            Numeric features, or the indicators of one nominal feature's levels.
        sizes : (columns,) array
            Their mean squares, beside which a residual may be mere rounding error.
        is_nominal : bool
            Whether ``x`` has indicators.
        skew_adjust : bool
            Whether to raise the p-values for unequal variances, skewness and kurtosis.
        """
        means = None if self._split_by is None else self._split_by.means(x)
        usual, raised = [], []
        for regression in self.regressions:
            if means is not None and self._is_between(regression):
                fit = regression.fit(self._adjusted(means, x), sizes, is_nominal)
            else:
                fit = regression.fit(x, sizes, is_nominal, means)
            outcome, pvalue = self._compare(regression, fit, x, skew_adjust)
            usual.append(outcome)
            raised.append(replace(outcome, pvalue=pvalue))
        if len(usual) == 1:
            return usual[0].statistic, usual[0].sign, raised[0].pvalue

        is_directed = not is_nominal and self.n_classes == 2
        pvalue = self._combined(usual, is_directed)
        if skew_adjust:  # One far cell can move both comparisons at once.
            together = self._raised(pvalue, x, sizes, is_nominal)
            pvalue = np.fmax(self._combined(raised, is_directed), together)
        between, within = usual
        is_within = (within.pvalue < between.pvalue) | np.isnan(between.pvalue)
        statistic = np.where(is_within, within.statistic, between.statistic)
        return statistic, np.where(is_within, within.sign, between.sign), pvalue

    @np.errstate(all="ignore")
    def least_pvalue(self, x: Array, sizes: Array) -> Array:
        """For numeric features, a quick floor under the p-value of ``test``; 0 if there is none.

        It leaves out every design effect, and takes two comparisons to agree in their sign.
        """
        has_weights = self.design.row_weights is not None
        has_sparse_terms = self._indicators is not None or self._slopes_within() is not None
        combines_without_signs = len(self.regressions) > 1 and self.n_classes > 2
        if has_weights or has_sparse_terms or combines_without_signs:
            return np.zeros(len(x))
        means = None if self._split_by is None else self._split_by.means(x)
        outcomes = []
        for regression in self.regressions:
            if means is not None and self._is_between(regression):
                explained, variance = regression.quick_fit(means, sum_of_squares(means), None)
            else:
                explained, variance = regression.quick_fit(x, sizes * x.shape[1], means)
            weight = regression.weight(variance)
            if self._split_by is not None and not self._is_between(regression):
                weight *= 1 - self._concentration()
            f, _, pvalue = _usual_test(
                explained, regression.df_classes, regression.df, is_nominal=False
            )
            outcomes.append(ComparisonTest(f, pvalue, sign=np.ones(len(x)), weight=weight))
        if len(outcomes) == 1:
            pvalue = outcomes[0].pvalue
        else:
            pvalue = self._combined(outcomes, is_directed=True)
        return np.where(np.isnan([outcome.pvalue for outcome in outcomes]).any(axis=0), 0, pvalue)

    def _is_between(self, regression: Regression) -> bool:
        """Whether this is the regression of the groups' means."""
        return self._split_by is not None and regression.strata is None

    @np.errstate(all="ignore")
    def _compare(
        self, regression: Regression, fit: Fit, x: Array, skew_adjust: bool
    ) -> tuple[ComparisonTest, Array]:
        """Tests the fit of one comparison.

        Returns the outcome with the usual tail, and the p-value after that tail is corrected for
        the score's shape. Without ``skew_adjust`` the two p-values are the same.
        """
        is_nominal = fit.level_scores is not None
        df = np.full(len(fit.sign), fit.df_feature * regression.df_classes)

        # 1. The usual test, on as many rows as the design effect of time and groups leaves.
        serial = self._serial_variance(regression, fit, x)
        added = serial
        if self._group_covariance is not None:
            added = serial + self._group_covariance.variance(fit.residuals, fit.contrasts)
        design_effect = 1 + added / (fit.squares / regression.df)
        if self._is_between(regression):
            design_effect += self._matching()
        statistic, chi_square, pvalue = _usual_test(
            fit.explained, df, regression.df / design_effect, is_nominal
        )

        # 2. Allow for unequal variances. This moves the p-value, and not the reported statistic.
        if skew_adjust:
            design_effect += self._unequal_variances(regression, fit)
            if self._is_between(regression):
                design_effect += self._unequal_groups(regression, fit, x)
            _, chi_square, pvalue = _usual_test(
                fit.explained, df, regression.df / design_effect, is_nominal
            )

        # 3. Rows that come in groups must pass the cluster-robust test too.
        weight = regression.weight(fit.variance)
        if self._by_group is not None and not self._is_between(regression):
            n_groups, robust_pvalue = self._scatter_between_groups(fit, serial, df)
            pvalue = np.maximum(pvalue, robust_pvalue)
            weight = weight * (1 - 1 / n_groups)  # One group alone shows no scatter.
        outcome = ComparisonTest(statistic, pvalue, fit.sign, weight)

        # 4. Allow for the score's skewness and kurtosis.
        if skew_adjust:
            shape = self._shape(regression, fit, design_effect)
            pvalue = np.maximum(pvalue, tail_pvalue(chi_square, df, *shape))
        return outcome, pvalue

    def _serial_variance(self, regression: Regression, fit: Fit, x: Array) -> Array:
        """What correlation over time adds to the variance of each score; 0 without times."""
        if self._time_covariance is None:
            return np.zeros(len(fit.sign))
        if self._split_by is None or not self._is_between(regression):
            return self._time_covariance.variance(fit.residuals, fit.contrasts)
        # Rows of different groups can share a time, so the groups' contrasts go back to their rows.
        contrasts = (fit.contrasts / self._split_by.sizes).take(self._split_by.codes, axis=1)
        residuals = self.pooled().projection.residuals(fit.scored(x))
        return self._time_covariance.variance(residuals, contrasts)

    def _scatter_between_groups(self, fit: Fit, serial: Array, df: Array) -> tuple[Array, Array]:
        """The effective number of groups in a comparison of rows, and its cluster-robust p-value.

        Visits that are close together resemble each other, which only this variance can see. Each
        group is corrected for its leverage, after Bell and McCaffrey (2002). ``serial`` is the
        variance that time adds, and ``df`` the degrees of freedom that are tested.
        """
        from scipy.special import fdtrc

        sums = self._by_group
        assert sums is not None
        # A group's leverage is its share of the squared contrast.
        leverages = self._shares_of_groups() if self.n_classes == 2 else sums(fit.contrasts**2)
        scores = sums(fit.residuals * fit.contrasts)  # (features, groups)
        scores -= scores.sum(axis=1, keepdims=True) * leverages  # what the fitted effect leaves
        corrections = 1 / np.maximum(1 - leverages, np.finfo(float).eps)
        variance = sum_of_squares(scores, corrections) + serial
        n_groups = 1 / sum_of_squares(leverages)
        f = fit.explained * fit.squares / variance / df
        pvalue = fdtrc(df, n_groups - 1, f)
        return n_groups, np.nan_to_num(pvalue, nan=1.0)

    @cached
    def _shares_of_groups(self) -> Array:
        """(1, groups): each group's leverage on the one contrast that two classes have."""
        assert self._by_group is not None
        return self._by_group(self.regressions[-1].contrasts ** 2)

    @cached
    def _concentration(self) -> Array:
        """The sum of the squared leverages, which is 1 over the effective number of groups."""
        return sum_of_squares(self._shares_of_groups())

    def _unequal_variances(self, regression: Regression, fit: Fit) -> Array | float:
        """What is added to the design effect if a feature varies most where the label does.

        That may be in some strata, as the Cochran-Mantel-Haenszel test allows, or at some risks.
        """
        if regression.strata is None and self.design.risks is None:
            return 0.0
        if self.n_classes == 2:
            expected = self._shared_label_variance(regression)
        else:
            expected = self._label_variance(regression, fit.contrasts)
        variance = sum_of_squares(fit.residuals, expected)
        ratio = variance * (regression.n - regression.projection.n_strata) / fit.squares
        return np.asarray(np.maximum(ratio - 1, 0))

    @cached
    def _shared_label_variance(self, regression: Regression) -> Array:
        """``_label_variance`` for two classes, whose one contrast serves every feature."""
        return self._label_variance(regression, regression.contrasts)

    def _label_variance(self, regression: Regression, contrasts: Array) -> Array:
        """What each row's squared contrast is expected to be, given its stratum and its risks."""
        squares = contrasts**2 if regression.weights is None else contrasts**2 / regression.weights
        expected = np.maximum(squares - self._variance_model(regression).residuals(squares), 0)
        n_cases = _cases_in_stratum(regression)
        bessel_correction = n_cases / np.maximum(n_cases - 1, 1)
        return weighted(expected * bessel_correction, regression.fitting_weights)

    @cached
    def _variance_model(self, regression: Regression) -> Projection:
        """The regression of squared contrasts on the strata and on a quadratic in each risk."""
        risks = self.design.risks
        terms = np.empty((0, len(self.design.y))) if risks is None else np.vstack([risks, risks**2])
        if self._split_by is not None and self._is_between(regression):
            terms = self._split_by.means(terms)
        return Projection(terms, regression.strata, regression.fitting_weights)

    def _unequal_groups(self, between: Regression, fit: Fit, x: Array) -> Array:
        """What is added to the design effect between groups if a rare class has the smaller ones.

        Their means are noisier. Sizes that differ by mere chance do the usual test no harm, so the
        excess is shrunk by its own variance, as in the James-Stein estimator.
        """
        groups, within = self._split_by, self._within()
        assert groups is not None
        noise = 1 / groups.sizes  # the variance of a group's mean, in units of a row's
        shares = fit.contrasts**2  # how much each group counts in the score
        excess = np.maximum(shares @ noise - noise.mean(), 0)
        by_chance = noise.var() * (sum_of_squares(shares) - 1 / len(noise))
        excess = np.fmax(excess - by_chance / excess, 0)
        if not excess.any():
            return np.zeros(1)
        residuals = within.projection.residuals(fit.scored(x))
        variance = sum_of_squares(residuals, self.design.cases) / max(within.df, 1)
        # A row's variance over that of a group's mean. At most, the means vary by noise alone.
        ratio = np.minimum(variance * between.df / fit.squares, 1 / noise.mean())
        return np.asarray(excess * ratio)

    def _combined(self, outcomes: list[ComparisonTest], is_directed: bool) -> Array:
        """One p-value from those between and within the groups, by Lancaster's method.

        If the tests are directed, their one-sided p-values are combined for each direction, and the
        smaller result is doubled. Differences of opposite signs then do not support each other.
        """
        pvalues = np.array([outcome.pvalue for outcome in outcomes])
        weights = np.where(np.isnan(pvalues), 0, [outcome.weight for outcome in outcomes])
        with np.errstate(all="ignore"):
            weights /= weights.sum(axis=0)
            if (
                self._time_covariance is not None
            ):  # The same times move both, so only Bonferroni's rule holds.
                return np.asarray(np.minimum(np.fmin.reduce(pvalues / weights), 1))
        if not is_directed:
            return _lancaster(pvalues, weights)
        upward = np.array([outcome.sign > 0 for outcome in outcomes])
        of_rise = _lancaster(np.where(upward, pvalues / 2, 1 - pvalues / 2), weights)
        of_fall = _lancaster(np.where(~upward, pvalues / 2, 1 - pvalues / 2), weights)
        return np.asarray(np.minimum(2 * np.minimum(of_rise, of_fall), 1))

    def _raised(self, pvalue: Array, x: Array, sizes: Array, is_nominal: bool) -> Array:
        """A combined p-value, corrected for the shape that the score has among all the rows."""
        from scipy.special import chdtri

        pooled = self.pooled()
        fit = pooled.fit(x, sizes, is_nominal)
        df = np.full(len(pvalue), fit.df_feature * pooled.df_classes)
        shape = self._shape(pooled, fit, design_effect=np.ones(1))
        return tail_pvalue(chdtri(df, pvalue), df, *shape)

    def _shape(self, regression: Regression, fit: Fit, design_effect: Array) -> tuple[Array, Array]:
        """The score's skewness and kurtosis, which grow as the independent rows get fewer."""
        if self.n_classes == 2:
            contrast = self._shared_shape(regression)
        else:
            contrast = shape_of_values(fit.contrasts, regression.cases)
        feature = shape_of_values(fit.residuals, regression.cases)
        n_strata = regression.projection.n_strata
        skewness, kurtosis = shape_of_score(regression.n, feature, contrast, n_strata)
        return fit.sign * skewness * np.sqrt(design_effect), kurtosis * design_effect

    @cached
    def _shared_shape(self, regression: Regression) -> tuple[Array, Array]:
        """The skewness and excess kurtosis of the one contrast that two classes have."""
        return shape_of_values(regression.contrasts, regression.cases)


def _usual_test(
    explained: Array, df: Array | int, df_total: Array | float, is_nominal: bool
) -> tuple[Array, Array, Array]:
    """The F test of an ``explained`` share, or for a nominal feature the chi-square test.

    ``df`` of the ``df_total`` degrees of freedom are tested. Returns the statistic, its equivalent
    as a chi-square, and the p-value, which is 1 if F has no degrees of freedom left for error.
    """
    from scipy.special import chdtrc, fdtrc

    if is_nominal:
        chi_square = df_total * explained
        return chi_square, chi_square, chdtrc(df, chi_square)
    df_error = np.maximum(df_total - df, 0)
    f = np.where(df_error == 0, 0, explained / (1 - explained) * df_error / df)
    pvalue = np.where(df_error == 0, 1, fdtrc(df, df_error, f))
    return f, np.where(df_error == 0, 0, f_as_chi_square(f, np.asarray(df), df_error)), pvalue


def _cases_in_stratum(regression: Regression) -> Array:
    """(rows,): the cases in each row's stratum. Without strata, one count for all the rows."""
    strata = regression.strata
    if strata is None:
        return np.array([regression.n])
    sizes = strata.sizes if regression.weights is None else np.bincount(strata.codes)
    return np.asarray(sizes[strata.codes])


def _lancaster(pvalues: Array, weights: Array) -> Array:
    """Fisher's combination of independent p-values, with weights (Lancaster 1961).

    Both arrays are (tests, features), and a feature's weights sum to 1. It gets NaN if none of them
    is positive.
    """
    from scipy.special import gammaincc, gammainccinv

    n_tests = len(pvalues)
    # Each p-value becomes a gamma deviate whose shape is in proportion to its weight. Their sum
    # then has a gamma distribution of shape n_tests.
    deviates = np.where(weights > 0, gammainccinv(n_tests * weights, pvalues), 0)
    has_test = (weights > 0).any(axis=0)
    return np.asarray(np.where(has_test, gammaincc(n_tests, deviates.sum(axis=0)), np.nan))
