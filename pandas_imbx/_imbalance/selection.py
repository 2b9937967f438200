"""How far choosing columns on all the rows could lift a kappa that is estimated on them."""

import numpy as np

from pandas_imbx._imbalance.feature_tests import Tests
from pandas_imbx._intake.roles import Selection

# With a p-value under this after Bonferroni's correction, any sample would choose it.
_SURE_PVALUE = 1e-3


def selection_of(tests: Tests, n_classes: int, n_rows: int, earlier: Selection | None) -> Selection:
    """A feature that may owe its place to luck brings as much as a useless one of its rank would.

    That luck is a share of the label's variance. Kappa is at most the root of what is explained,
    so luck counts for most where no feature is strong.
    """
    from scipy.special import chdtri

    passed = tests.discriminative
    is_sure = tests.figures.pvalue[passed] * tests.n_tested < _SURE_PVALUE
    evidence = tests.evidence(n_classes)[passed] ** 2
    doubtful = np.sort(evidence[~is_sure])[::-1]
    ranks = np.arange(1, len(doubtful) + 1) / (tests.n_tested - is_sure.sum() + 1)
    # A useless feature that was not chosen would bring 1, which cross-validation takes away.
    luck = np.maximum(np.minimum(doubtful, chdtri(1, ranks)) - 1, 0)
    if passed.sum() == tests.n_tested:
        luck[:] = 0
    strongest = min(np.append(evidence[is_sure], doubtful - luck).max(initial=0) / n_rows, 1)
    lift = float(np.sqrt(strongest + luck.sum() / n_rows) - np.sqrt(strongest))
    if earlier is None:
        return Selection(n_tried=tests.n_tested, kappa_lift=round(lift, 4))
    n_tried = max(earlier["n_tried"], tests.n_tested)
    return Selection(n_tried=n_tried, kappa_lift=round(earlier["kappa_lift"] + lift, 4))
