"""Corrections for testing many features at once. The methods are statsmodels'."""

import numpy as np

from pandas_imbx._errors import DataError
from pandas_imbx._numerics import Array
from pandas_imbx._options import HOLM

#: The most features that Hommel's method takes, as its time grows with their square. A judgement.
MAX_HOMMEL_TESTS = 20_000


def correct(pvalues: Array, alpha: float, method: str | None) -> tuple[Array, Array]:
    """Which tests reject at ``alpha`` after a correction, and their adjusted p-values.

    All three arrays are (features,). ``method`` is a name from statsmodels' ``multipletests``, or
    None for no correction. A NaN p-value is no test: it is outside the family, and never rejects.
    """
    tested = ~np.isnan(pvalues)
    reject = pvalues <= alpha
    adjusted = pvalues.copy()
    if method is None or not tested.any():
        return reject, adjusted
    if method.lower() in ("ho", "hommel") and tested.sum() > MAX_HOMMEL_TESTS:
        raise DataError(
            f"The hommel correction takes at most {MAX_HOMMEL_TESTS:,} features, and there are "
            f"{tested.sum():,}. Use correction='simes-hochberg', which is nearly as powerful."
        )
    if method.lower() in HOLM:
        adjusted[tested] = _holm(pvalues[tested])
        return adjusted <= alpha, adjusted
    from statsmodels.stats.multitest import multipletests

    # lfdr refuses p = 0, and several methods warn of a harmless log(0) at p = 1.
    family = np.maximum(pvalues[tested], 1e-300)
    with np.errstate(all="ignore"):
        reject[tested], adjusted[tested], _, _ = multipletests(family, alpha, method)
    adjusted[pvalues == 0] = 0
    return reject, adjusted


def _holm(pvalues: Array) -> Array:
    """The adjusted p-values of Holm's (1979) step-down method.

    statsmodels' version runs the garbage collector, which makes a call many times as slow.
    """
    order = np.argsort(pvalues)
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1)
