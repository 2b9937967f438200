"""Raises a p-value where the far tail of its usual distribution is too thin.

Every test here rests on a score: the sum over the rows of a feature times a contrast of the
classes. A *contrast* gives each class a number, and has a mean of 0 over the rows. The usual tests
take the score for normal. With a rare class and a skewed or heavy-tailed feature it is not, and
corrections for many tests work in just the tail where that shows. So the score is referred to a
distribution of the right *shape*, which here means a pair: the skewness and the excess kurtosis.

A test with several degrees of freedom has a score for each. Its statistic is shrunk by as much as
the one score along which the classes were seen to differ.
"""

import numpy as np

from pandas_imbx._numerics import Array, dot_products

# A smaller skewness or kurtosis counts as 0, as the distributions below lose digits. A judgement.
_NEGLIGIBLE = 1e-6


def f_as_chi_square(f: Array, df_between: Array, df_within: Array) -> Array:
    """The chi-square on ``df_between`` degrees of freedom that has nearly the p-value of each F.

    It is the likelihood-ratio statistic with Bartlett's correction.
    """
    with np.errstate(all="ignore"):
        scale = np.maximum(df_within + df_between / 2 - 1, 0)
        return np.asarray(scale * np.log1p(f * df_between / df_within))


def tail_pvalue(chi_square: Array, df: Array, skewness: Array, kurtosis: Array) -> Array:
    """The p-value of a chi-square whose score has this skewness and excess kurtosis by chance.

    Every array is (features,). The skewness is positive if the long tail lies on the side that was
    seen. The answer is at most Markov's bound, which holds for any distribution, and is that bound
    where the skewness is NaN.
    """
    from scipy.special import chdtrc

    with np.errstate(all="ignore"):
        pvalue = np.minimum(df / chi_square, 1)
        known = np.isfinite(skewness) & np.isfinite(chi_square)
        deviate = _as_normal(np.sqrt(chi_square[known]), skewness[known], kurtosis[known])
        pvalue[known] = np.minimum(pvalue[known], chdtrc(df[known], deviate**2))
    return np.asarray(pvalue)


def _as_normal(deviate: Array, skewness: Array, kurtosis: Array) -> Array:
    """The normal deviate that is as rare as ``deviate`` is under this shape, and never larger."""
    from scipy.special import gammaincc, ndtri, stdtr

    # Pearson's type III, a gamma distribution, has the skewness and a kurtosis of 1.5 skewness**2.
    shape = 4 / np.maximum(skewness, _NEGLIGIBLE) ** 2
    tail = gammaincc(shape, shape + deviate * np.sqrt(shape))
    deviate = np.where(skewness > _NEGLIGIBLE, np.minimum(deviate, -ndtri(tail)), deviate)

    # Student's t, scaled to a variance of 1, has the kurtosis that is left: 6 / (df - 4).
    rest = kurtosis - 1.5 * skewness**2
    df = 4 + 6 / np.maximum(rest, _NEGLIGIBLE)
    tail = stdtr(df, -deviate * np.sqrt(df / (df - 2)))
    deviate = np.where(rest > _NEGLIGIBLE, np.minimum(deviate, -ndtri(tail)), deviate)
    return np.asarray(np.maximum(deviate, 0))


@np.errstate(all="ignore")
def shape_of_score(
    n: Array | float,
    feature: tuple[Array, Array],
    contrast: tuple[Array, Array],
    n_strata: int = 1,
) -> tuple[Array, Array]:
    """A score's skewness and excess kurtosis under permutation of the rows within each stratum.

    ``feature`` and ``contrast`` are the shapes of its two factors over the ``n`` rows. The skewness
    is exact in one stratum, and the kurtosis is its leading term.
    """
    feature_skewness, feature_kurtosis = feature
    contrast_skewness, contrast_kurtosis = contrast
    stratum_size = np.maximum(n / n_strata, 3)  # A pair has no skewness to scale.
    finite_correction = np.sqrt(stratum_size * (stratum_size - 1)) / (stratum_size - 2)
    skewness = feature_skewness * contrast_skewness * finite_correction / np.sqrt(n)
    return skewness, feature_kurtosis * contrast_kurtosis / n


def shape_of_values(values: Array, sizes: Array | None) -> tuple[Array, Array]:
    """The skewness and excess kurtosis of centred ``values``, along their last axis.

    Each value occurs ``sizes`` times, or once if that is None. No mean is taken out.
    """
    squares = values * values
    counted = squares if sizes is None else squares * sizes
    n = values.shape[-1] if sizes is None else sizes.sum(axis=-1)
    variance = dot_products(values if sizes is None else values * sizes, values) / n
    third, fourth = (dot_products(counted, power) / n for power in (values, squares))
    with np.errstate(all="ignore"):
        return third / variance**1.5, fourth / variance**2 - 3
