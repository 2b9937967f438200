"""The limit on Cohen's kappa as the authors' poster gives it.

L. Crow and S. Watts, "Limits to classification performance by relating Kullback-Leibler Divergence
to Cohen's Kappa" (2024), arXiv:2403.01571.

Everything here is in bits, so 2**-K is the poster's exp(-K). More than two classes are taken in
pairs: an array then has an entry [i, j] for classes i and j.
"""

import numpy as np

from pandas_imbx._numerics import Array

#: Altman's word for each band of kappa, with the band's upper end (the poster's Figure 1).
ALTMAN = {"poor": 0.2, "fair": 0.4, "moderate": 0.6, "good": 0.8, "very good": 1.0}


def divergence_terms(rho: Array, nu: Array, n: Array, m: Array, d: int) -> Array:
    """Their mean over points of P is the kNN estimate of D(P|Q), in d dimensions.

    A point's kth neighbour lies at the distance rho among n other points of P, and at nu among m
    points of Q. The poster does not spell the estimate out; this is that of Wang, Kulkarni and
    Verdu (2009). It serves ``select=False``; the default is ``log_ratios`` in ``divergences.py``.
    """
    return np.asarray(d * np.log2(nu / rho) + np.log2(m / n))


def class_distance_resistance(d_pq: Array, d_qp: Array) -> Array:
    """CDR: the two divergences in parallel, 1 / CDR = 1 / D(P|Q) + 1 / D(Q|P).

    An estimate of a divergence can be negative, and then counts as 0.
    """
    with np.errstate(divide="ignore", over="ignore"):
        return np.asarray(1 / (1 / np.maximum(d_pq, 0) + 1 / np.maximum(d_qp, 0)))


def kappa_limit(cdr: Array) -> Array:
    """kappa = 1 - 2**-CDR."""
    return np.asarray(1 - 2.0**-cdr)


def exponent_of(kappa: float) -> float:
    """K = -log2(1 - kappa), which the poster states to be about the CDR."""
    return float(np.log2(1 / (1 - kappa))) if kappa < 1 else np.inf


def confusion_matrix(class_sizes: Array, exponents: Array) -> Array:
    """Class 1 loses N1 * N2 / N * 2**-K12 rows to class 2, and keeps the rest."""
    lost = np.outer(class_sizes, class_sizes / class_sizes.sum()) * 2.0**-exponents
    np.fill_diagonal(lost, 0)
    kept = class_sizes - lost.sum(axis=1)
    return np.asarray(lost + np.diag(kept))


def exponents_of_matrix(matrix: Array) -> Array:
    """The same equation solved for a real classifier's K12, which is infinite if no row is lost."""
    class_sizes = matrix.sum(axis=1)
    square = matrix[:, : len(matrix)]
    with np.errstate(divide="ignore"):
        return np.asarray(np.log2(np.outer(class_sizes, class_sizes / class_sizes.sum()) / square))


def rating(kappa: float) -> str:
    """Altman's word. Each band includes its upper end."""
    return next(word for word, top in ALTMAN.items() if min(kappa, 1) <= top)
