"""Pearson's test and one-way analysis of variance, from per-class moments."""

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
