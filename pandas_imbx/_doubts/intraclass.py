"""Measures and tests the intraclass correlation: how alike the rows are that share a value.

A measurement such as age also makes such rows alike, but then the rows of the next value have much
the same mean. A key makes the means *jump* from each value to the next. Successive differences, as
in von Neumann's (1941) ratio, tell the two apart.

``codes`` is always a (rows,) array of integers that numbers a column's values. No figure here
depends on the order of the rows.
"""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._numerics import Array

# The constants are judgements.
#: The one-sided p-value of four standard errors. It is small, as many columns or scales are tried.
CLEAR_PVALUE = 3e-5
#: The fewest values that can be subjects or periods, as counted by ``effective_number``.
MIN_VALUES = 10
_MIN_SHARE_OF_JUMPS = 0.5  # of the correlation; a smooth curve leaves next to none
_SPIKE_FACTOR = 10  # A value with this many times the usual rows is a spike, such as a 0 or a cap.
_BLOCK_GROWTH = 4  # the factor by which stretches of time lengthen from one scale to the next
_COMMON_CLASSES = 6  # Of many classes, this many of the commonest are tested,
_RARE_CLASSES = 2  # and this many of the rarest.


@dataclass(frozen=True)
class Likeness:
    """The intraclass correlation of one variable, with its tests. The defaults mean none."""

    correlation: float = 0.0
    pvalue: float = 1.0  # one-sided, against independent rows
    jumps: float = 0.0  # the part of the correlation that neighbouring values do not share
    pvalue_of_jumps: float = 1.0
    share_in_repeats: float = 0.0  # of the rows: those that are not the first with their value

    @property
    def explained(self) -> float:
        """The share of the variance that a value's earlier rows give away."""
        return self.correlation * self.share_in_repeats

    def jumps_clearly(self, alpha: float = CLEAR_PVALUE) -> bool:
        """Whether no smooth curve over the values could account for the correlation."""
        is_clear = max(self.pvalue, self.pvalue_of_jumps) <= alpha
        return is_clear and self.jumps >= _MIN_SHARE_OF_JUMPS * self.correlation


def likeness(codes: Array, values: Array, n_tried: int = 1) -> Likeness:
    """The intraclass correlation of (rows,) ``values`` among the rows that share a code.

    It is estimated by the mean product of the standardised values over pairs of such rows. The
    jumps mean something only if ``codes`` follow the order of the column that they number. The
    p-values are multiplied by ``n_tried``, which is Bonferroni's correction.
    """
    every_size = np.bincount(codes)
    is_repeated = every_size > 1
    if np.count_nonzero(is_repeated) < 2 or not values.std() > 1e-9:
        return Likeness()
    z = (values - values.mean()) / values.std()
    sizes = every_size[is_repeated].astype(float)
    sums, squares = np.bincount(codes, z)[is_repeated], np.bincount(codes, z * z)[is_repeated]
    n_pairs = sizes * (sizes - 1)
    within = (sums**2 - squares) / n_pairs  # the mean product of two rows of each value

    # The variance and the third moment of the weighted sum of those products, if the rows are
    # independent. With a rare class the sum is very skewed, so it is referred to a chi-square
    # distribution of the same skewness: a three-moment approximation.
    weights = sizes - 1
    variance = 2 * (weights / sizes).sum()
    skewness = (z * z * z).mean()
    third_moment = ((4 * skewness**2 + 8 * (sizes - 2)) * weights / sizes**2).sum()
    df = 8 * variance**3 / max(third_moment**2, 1e-9)

    # A step is the mean product within two neighbouring values, less the mean product between
    # them. It estimates half the squared difference of their true means.
    means = sums / sizes
    steps = (within[1:] + within[:-1]) / 2 - means[1:] * means[:-1]
    step_weights = 2 / (1 / sizes[1:] + 1 / sizes[:-1]) - 1  # the harmonic mean size, less 1
    # Each value's product enters the steps on both sides of it.
    value_weights = (np.append(step_weights, 0) + np.append(0, step_weights)) / 2
    variance_of_steps = (2 * value_weights**2 / n_pairs).sum()
    variance_of_steps += (step_weights**2 / sizes[1:] / sizes[:-1]).sum()

    sum_of_products = weights @ within
    sum_of_steps = step_weights @ steps
    return Likeness(
        correlation=float(sum_of_products / weights.sum()),
        pvalue=n_tried * _upper_tail(sum_of_products / np.sqrt(variance), df),
        jumps=float(sum_of_steps / step_weights.sum()),
        pvalue_of_jumps=n_tried * _upper_tail(sum_of_steps / np.sqrt(variance_of_steps), df),
        share_in_repeats=float(weights.sum() / len(codes)),
    )


def _upper_tail(deviate: float, df: float) -> float:
    """The chance that a chi-square variable lies ``deviate`` standard deviations over its mean."""
    from scipy.special import chdtrc

    return float(chdtrc(df, max(df + deviate * np.sqrt(2 * df), 0)))


def class_indicators(y: Array) -> Array:
    """The labels as a (tested classes, rows) array of 0 and 1.

    Of two classes, one is enough. Of many, only the commonest and the rarest are tested.
    """
    sizes = np.bincount(y)
    by_size = np.flatnonzero(sizes)[np.argsort(-sizes[sizes > 0], kind="stable")]
    if len(by_size) <= 2:
        return np.asarray(y == by_size[:1, None], float)
    chosen = np.union1d(by_size[:_COMMON_CLASSES], by_size[-_RARE_CLASSES:])
    return np.asarray(y == chosen[:, None], float)


def likeness_of_labels(codes: Array, labels: Array) -> Likeness:
    """The intraclass correlation of the class that shows it most clearly.

    ``labels`` is (tested classes, rows), as from ``class_indicators``.
    """
    by_class = [likeness(codes, indicator, len(labels)) for indicator in labels]
    return min(by_class, key=lambda found: (found.pvalue, -found.correlation))


def likeness_over_time(
    times: Array, labels: Array, counts_a_trend: bool = False
) -> Likeness | None:
    """The intraclass correlation of the labels within stretches of time; None unless it is clear.

    ``times`` is (rows,), and ``labels`` is (tested classes, rows). Stretches of several lengths are
    tried, and of the clear results the one that explains most is returned.

    A date of birth moves the class shares too, but smoothly, and so does sorting. So the shares
    must jump between neighbouring stretches, unless ``counts_a_trend``.
    """
    _, which, sizes = np.unique(times, return_inverse=True, return_counts=True)
    n_earlier = (sizes.cumsum() - sizes)[which]  # the same for rows of one time
    clear = []
    length = 2  # of a stretch, in rows
    while effective_number(stretches := n_earlier // length) >= MIN_VALUES:
        found = likeness_of_labels(stretches, labels)
        if found.jumps_clearly() or (counts_a_trend and found.pvalue <= CLEAR_PVALUE):
            clear.append(found)
        length *= _BLOCK_GROWTH
    return max(clear, key=lambda found: found.explained, default=None)


def centred_within(codes: Array, values: Array) -> Array:
    """Subtracts from (variables, rows) ``values`` their means among the rows of each code."""
    sizes = np.maximum(np.bincount(codes), 1)
    return np.array(
        [variable - (np.bincount(codes, variable) / sizes)[codes] for variable in values]
    )


def effective_number(codes: Array) -> float:
    """The effective number of values: the inverse of the chance that two rows share one.

    This is the inverse Simpson index.
    """
    sizes = np.bincount(codes).astype(float)
    return float(len(codes) ** 2 / max(sizes @ sizes, 1))


def without_spikes(codes: Array, least_share: float = 0.0) -> Array:
    """New (rows,) codes, in which a row stands alone if its value is missing (-1) or is a spike.

    A spike is a value that is far commoner than usual, and holds more than ``least_share`` of the
    rows. Such a value, as a 0 for "unknown", names no subject. The other rows keep their codes.
    """
    sizes = np.bincount(codes + 1)  # The first counts the missing cells.
    usual = np.median(sizes[1:][sizes[1:] > 0]) if sizes[1:].any() else 0
    is_alone = sizes > max(_SPIKE_FACTOR * max(usual, 2), least_share * len(codes))
    is_alone[0] = True
    return np.where(is_alone[codes + 1], len(sizes) + np.arange(len(codes)), codes)
