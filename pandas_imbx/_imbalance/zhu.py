"""The adjusted imbalance ratio as it was published, in the paper's order and notation.

R. Zhu, Y. Guo and J.-H. Xue, "Adjusting the imbalance ratio by the dimensionality of imbalanced
data", Pattern Recognition Letters 133 (2020), 217-223.

``correlations``, ``t_statistics`` and ``n_discriminative`` are for reference. A frame takes a
faster path to the same figures, through ``pearson`` in moments.py, and a test compares the two.
"""

import math

import numpy as np

from pandas_imbx._numerics import Array


def imbalance_ratio(class_sizes: Array) -> float:
    """Equation 1: IR = N_maj / N_min."""
    return float(class_sizes.max() / class_sizes.min())


def correlations(x: Array, y: Array) -> Array:
    """Section 2.2.1: Pearson's r_j between each column of x and the labels y, which are -1 or 1."""
    return np.array([np.corrcoef(x_j, y)[0, 1] for x_j in x.T])


def t_statistics(r: Array, n: int) -> Array:
    """Equation 2: t_j = r_j * sqrt((N - 2) / (1 - r_j**2))."""
    return np.asarray(r * np.sqrt((n - 2) / (1 - r**2)))


def pvalues(t: Array, n: int | Array) -> Array:
    """Two-sided, from Student's t on N - 2 degrees of freedom.

    The paper's text puts alpha in each tail, but its Table 3 follows this usual test.
    """
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(n - 2, -np.abs(t)))


def n_discriminative(x: Array, y: Array, alpha: float) -> int:
    """p*: the number of features whose correlation with the labels is not 0, at the level alpha."""
    n = len(y)
    t = t_statistics(correlations(x, y), n)
    return int((pvalues(t, n) <= alpha).sum())


def adjusted_ir(ir: float, p_star: int, lam: float) -> float:
    """Equation 3: IR - lambda * log(p*), where a p* of 0 is taken as 1."""
    return ir - lam * math.log(max(p_star, 1))
