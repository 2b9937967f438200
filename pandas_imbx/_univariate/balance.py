"""Measures of imbalance, from the sizes of two or more non-empty classes."""

import math
from collections.abc import Callable

import numpy as np

from pandas_imbx._typing import Array, Distance

_ROUNDING = 1e-9


def _kl(p: Array, q: Array) -> float:
    present = p > 0
    return float(p[present] @ np.log(p[present] / q[present]))


# Constant factors are left out, because the imbalance degree is a ratio of two distances.
_DISTANCES: dict[Distance, Callable[[Array, Array], float]] = {
    "euclidean": math.dist,
    "chebyshev": lambda p, e: np.abs(p - e).max(),
    "kl": _kl,
    "hellinger": lambda p, e: math.dist(np.sqrt(p), np.sqrt(e)),
    "total_variation": lambda p, e: np.abs(p - e).sum(),
    "chi_square": lambda p, e: ((p - e) ** 2 / e).sum(),
}


def imbalance_ratio(counts: Array) -> float:
    return float(counts.max() / counts.min())


def adjusted_ir(counts: Array, n_features: int, lam: float) -> float:
    """Equation 3 of Zhu, Guo and Xue (2020), who count no features as one."""
    return imbalance_ratio(counts) - lam * math.log(max(n_features, 1))


def imbalance_degree(counts: Array, distance: Distance) -> float:
    """The measure of Ortigosa-Hernandez, Inza and Lozano (2017)."""
    k = len(counts)
    # Ties are exact in integers. Sums of weights tie to within their rounding.
    slack = 0 if counts.dtype.kind == "i" else _ROUNDING * counts.sum()
    minorities = int((counts * k < counts.sum() - slack).sum())
    if minorities == 0:
        return 0.0
    even = np.full(k, 1 / k)
    extreme = np.r_[np.zeros(minorities), even[minorities + 1 :], (minorities + 1) / k]
    between = _DISTANCES[distance]
    return float(between(counts / counts.sum(), even) / between(extreme, even)) + minorities - 1


def lrid(counts: Array, normalize: bool = False) -> float:
    """The G statistic against equal classes (Zhu et al. 2018)."""
    statistic = 2 * _kl(counts, np.full(len(counts), counts.mean()))
    return statistic / float(counts.sum()) if normalize else statistic


def c1(counts: Array) -> float:
    """One less the entropy of the class shares, in units of its maximum."""
    return lrid(counts, normalize=True) / (2 * math.log(len(counts)))


def c2(counts: Array) -> float:
    """The multi-class imbalance ratio of the ECoL package, rescaled to run from 0 to 1."""
    odds = (len(counts) - 1) * counts / (counts.sum() - counts)
    return float(1 - 1 / odds.mean())
