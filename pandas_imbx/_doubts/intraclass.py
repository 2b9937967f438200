"""How alike the rows are that share a value: the intraclass correlation, with its test.

A measurement such as age also makes such rows alike, but then the rows of the next value are as
alike. A key makes the means jump from each value to the next. Von Neumann's (1941) ratio of
successive differences tells the two apart. No figure here depends on the order of the rows.
"""

from dataclasses import dataclass

import numpy as np

from pandas_imbx._numerics import Array

#: The p-value of four standard errors. It is small because many columns or scales are tried.
CLEAR_PVALUE = 3e-5
#: The fewest values that can be subjects or periods, as the inverse of the chance that two rows
#: share one.
MIN_VALUES = 10
_MIN_SHARE_OF_JUMPS = 0.5  # of the correlation; a smooth curve leaves next to none
_SPIKE_FACTOR = 10  # times the usual rows of a value, as a 0 or a cap has
_BLOCK_GROWTH = 4  # from one scale of time to the next
_COMMON_CLASSES = 6  # that are looked at, beside the two rarest
_RARE_CLASSES = 2


@dataclass(frozen=True)
class Likeness:
    """Of one variable, among the rows that share a value."""

    correlation: float = 0.0
    pvalue: float = 1.0
    jumps: float = 0.0  # the part of the correlation that neighbouring values do not share
    pvalue_of_jumps: float = 1.0
    share_in_repeats: float = 0.0  # of the rows: those that come after a value's first

    @property
    def explained(self) -> float:
        """The share of the variance that a value's earlier rows give away."""
        return self.correlation * self.share_in_repeats

    def jumps_clearly(self, alpha: float = CLEAR_PVALUE) -> bool:
        """Whether no smooth curve over the values could account for the correlation."""
        is_clear = max(self.pvalue, self.pvalue_of_jumps) <= alpha
        return is_clear and self.jumps >= _MIN_SHARE_OF_JUMPS * self.correlation


def likeness(codes: Array, values: Array, n_tried: int = 1) -> Likeness:
    """Of (rows,) ``values``, by (rows,) ``codes`` that are numbered in the order of the values.

    The p-values are multiplied by ``n_tried``, which is Bonferroni's correction.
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

    # The first three moments of the sum of those products, if the rows are independent. With a
    # rare class it is very skewed, so it is referred to a chi-square of the same skewness.
    weights = sizes - 1
    variance = 2 * (weights / sizes).sum()
    third = ((4 * (z * z * z).mean() ** 2 + 8 * (sizes - 2)) * weights / sizes**2).sum()
    df = 8 * variance**3 / max(third**2, 1e-9)

    # For each two neighbouring values, that product less the one between them.
    means = sums / sizes
    steps = (within[1:] + within[:-1]) / 2 - means[1:] * means[:-1]
    of_steps = 2 / (1 / sizes[1:] + 1 / sizes[:-1]) - 1
    of_values = (np.append(of_steps, 0) + np.append(0, of_steps)) / 2
    variance_of_steps = (2 * of_values**2 / n_pairs).sum()
    variance_of_steps += (of_steps**2 / sizes[1:] / sizes[:-1]).sum()
    return Likeness(
        correlation=float(weights @ within / weights.sum()),
        pvalue=n_tried * _upper_tail(weights @ within / np.sqrt(variance), df),
        jumps=float(of_steps @ steps / of_steps.sum()),
        pvalue_of_jumps=n_tried * _upper_tail(of_steps @ steps / np.sqrt(variance_of_steps), df),
        share_in_repeats=float(weights.sum() / len(codes)),
    )


def _upper_tail(deviate: float, df: float) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(df, max(df + deviate * np.sqrt(2 * df), 0)))


def class_indicators(y: Array) -> Array:
    """(some classes, rows): one for two classes, and else the commonest and the rarest."""
    sizes = np.bincount(y)
    by_size = np.flatnonzero(sizes)[np.argsort(-sizes[sizes > 0], kind="stable")]
    if len(by_size) <= 2:
        return np.asarray(y == by_size[:1, None], float)
    chosen = np.union1d(by_size[:_COMMON_CLASSES], by_size[-_RARE_CLASSES:])
    return np.asarray(y == chosen[:, None], float)


def likeness_of_labels(codes: Array, labels: Array) -> Likeness:
    """That of the class which shows it most clearly. ``labels`` are from ``class_indicators``."""
    by_class = [likeness(codes, indicator, len(labels)) for indicator in labels]
    return min(by_class, key=lambda found: (found.pvalue, -found.correlation))


def likeness_over_time(
    times: Array, labels: Array, counts_a_trend: bool = False
) -> Likeness | None:
    """That of the labels within stretches of (rows,) ``times``, if it is clear at some scale.

    A date of birth moves the class shares too, but smoothly, and so does sorting. So the shares
    must jump between neighbouring stretches, unless a trend counts.
    """
    _, which, sizes = np.unique(times, return_inverse=True, return_counts=True)
    n_earlier = (sizes.cumsum() - sizes)[which]  # the same for rows of one time
    clear = []
    length = 2
    while effective_number(stretches := n_earlier // length) >= MIN_VALUES:
        found = likeness_of_labels(stretches, labels)
        if found.jumps_clearly() or (counts_a_trend and found.pvalue <= CLEAR_PVALUE):
            clear.append(found)
        length *= _BLOCK_GROWTH
    return max(clear, key=lambda found: found.explained, default=None)


def centred_within(codes: Array, values: Array) -> Array:
    """(variables, rows) less their means among the rows of each code."""
    sizes = np.maximum(np.bincount(codes), 1)
    return np.array([row - (np.bincount(codes, row) / sizes)[codes] for row in values])


def effective_number(codes: Array) -> float:
    """Of the values: the inverse of the chance that two rows share one."""
    sizes = np.bincount(codes).astype(float)
    return float(len(codes) ** 2 / max(sizes @ sizes, 1))


def without_spikes(codes: Array, least_share: float = 0.0) -> Array:
    """Each row gets a code of its own if its value is missing (-1), or is far commoner than usual.

    Such a value, as a 0 for "unknown", names no subject. It must also have this share of the rows.
    """
    sizes = np.bincount(codes + 1)
    usual = np.median(sizes[1:][sizes[1:] > 0]) if sizes[1:].any() else 0
    is_alone = sizes > max(_SPIKE_FACTOR * max(usual, 2), least_share * len(codes))
    is_alone[0] = True
    return np.where(is_alone[codes + 1], len(sizes) + np.arange(len(codes)), codes)
