"""Pearson's test and one-way analysis of variance, from per-class moments."""

from dataclasses import replace

import numpy as np

from pandas_imbx._typing import Array
from pandas_imbx._univariate.moments import Moments


def _within(moments: Moments) -> Array:
    """The within-class sum of squares, with what is only rounding of the means set to zero."""
    return np.where(moments.within > 1e-30 * moments.between, moments.within, 0.0)


def pearson(moments: Moments, negative: int, positive: int) -> tuple[Array, Array, Array]:
    """r, t and the two-sided p-value of each column against a label of two classes."""
    from scipy.special import stdtr

    sign = np.sign(moments.mean[positive] - moments.mean[negative])
    between, within, df = moments.between, _within(moments), moments.n - 2
    with np.errstate(all="ignore"):
        # Both come from the sums of squares, because 1 - r**2 cancels as r nears 1.
        r = sign * np.sqrt(between / (between + within))
        t = sign * np.sqrt(df * between / within)
    return r, t, 2 * stdtr(df, -np.abs(t))


def anova(moments: Moments) -> tuple[Array, Array]:
    """F and its p-value for each column, over the classes in which it has values."""
    from scipy.special import fdtrc

    classes = (moments.count > 0).sum(axis=0)
    df_between, df_within = classes - 1, moments.n - classes
    with np.errstate(all="ignore"):
        f = (moments.between / df_between) / (_within(moments) / df_within)
    return f, fdtrc(df_between, df_within, f)


def correlation_ratio(moments: Moments) -> Array:
    """Of two classes, the absolute r."""
    with np.errstate(all="ignore"):
        return np.asarray(np.sqrt(moments.between / (moments.between + _within(moments))))


def as_if_unweighted(
    seen: Moments, population: Moments, design: Moments, mean_squares: Array
) -> Moments:
    """Moments of the rows seen, on which the usual tests give the weighted score test.

    That holds the population's class means against their sandwich variance under no difference.
    ``design`` is weighted by the squared weights over ``mean_squares``, their mean in each class.
    So the variance is pooled over the classes, as it must be if a class is small. With equal
    weights in each class, the tests are the usual ones.
    """
    design = design.rebase(population.origin, population.scale)
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(population.count**2 / (design.count * mean_squares[:, None]))
        centre = (sizes * population.mean).sum(axis=0) / sizes.sum(axis=0)
        between = (sizes * (population.mean - centre) ** 2).sum(axis=0)
        total = design.within + (design.count * (design.mean - centre) ** 2).sum(axis=0)
        explained = np.minimum(between / (total * seen.n / design.n), 1)

        equivalent = replace(population, count=seen.count)
        total = np.where(explained > 0, equivalent.between / explained, 1)
        # A few heavy rows let a feature's skewness through as a smaller class would.
        skewness = (
            seen.third / (seen.within + seen.between) ** 1.5 * np.sqrt(seen.n / sizes.sum(axis=0))
        )
        return replace(equivalent, within=total * (1 - explained), third=skewness * total**1.5)


def skewed_pvalue(moments: Moments, r: Array, positive: int) -> Array:
    """The two-sided p-value of r under a distribution with its permutation skewness.

    Under shuffled labels ``r * sqrt(n - 1)`` has mean 0, variance 1, and the skewness below.
    """
    from scipy.stats import pearson3

    n = moments.n
    with np.errstate(all="ignore"):
        share = moments.count[positive] / n
        of_label = (1 - 2 * share) / np.sqrt(share * (1 - share))
        of_feature = np.sqrt(n) * moments.third / (moments.within + moments.between) ** 1.5
        skewness = of_feature * of_label * np.sqrt(n - 1) / (n - 2)
        z = r * np.sqrt(n - 1)
        return np.asarray(2 * np.minimum(pearson3.sf(z, skewness), pearson3.cdf(z, skewness)))
