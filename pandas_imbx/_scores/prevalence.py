"""The best kappa of two classes at other class shares."""

import numpy as np

from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._options import RAREST_SHARE
from pandas_imbx._scores.attainable import BestKappa
from pandas_imbx._typing import Array

_STEP, _SMOOTHING = 0.2, 0.7  # in log odds


def prevalence_curve(oof: OutOfFold, best: BestKappa, positive: int) -> tuple[Array, Array]:
    """Log odds of the positive class, the table's own among them, and the best kappa at each."""
    from scipy.ndimage import gaussian_filter1d

    totals = oof.totals()
    own = np.log(totals[positive] / totals[1 - positive])
    reach = int((abs(own) - np.log(RAREST_SHARE)) / _STEP) + 1
    grid = own + _STEP * np.arange(-reach, reach + 1)

    # With two classes every best rule is a cut in one order, so all cuts can be tried at once.
    logs = np.log(oof.probabilities)
    order = np.argsort(logs[:, 1 - positive] - logs[:, positive])
    expected, observed = (
        (mass / mass.sum(axis=0))[order].cumsum(axis=0)
        for mass in (oof.probabilities * oof.weights[:, None], best.mass)
    )

    def kappas(flagged: Array, share: float) -> Array:
        recall, alarms = flagged[..., positive], flagged[..., 1 - positive]
        rate = share * recall + (1 - share) * alarms
        chance = share * (1 - rate) + (1 - share) * rate
        return np.asarray(2 * share * (1 - share) * (recall - alarms) / chance)

    smooth, excess = np.empty((2, len(grid)))
    for point, share in enumerate(1 / (1 + np.exp(-grid))):
        by_cut = kappas(expected, share)
        smooth[point] = by_cut.max()
        excess[point] = kappas(observed[by_cut.argmax()], share) - by_cut.max()
    # What the labels add jumps as single rows cross the cut, so it is averaged over nearby shares.
    curve = smooth + gaussian_filter1d(excess, _SMOOTHING / _STEP)
    curve += (best.kappa - curve[reach]) * np.exp(-(((grid - own) / _SMOOTHING) ** 2) / 4)
    if best.kappa == 0:
        return grid, np.zeros_like(curve)
    return grid, curve.clip(0, 1)
