"""How far the best kappa may lie above what the learners reached."""

import numpy as np

from pandas_imbx._model.out_of_fold import OutOfFold
from pandas_imbx._model.rows import Rows
from pandas_imbx._scores.uncertainty import kappa_step, score_interval, variance_of_sum

# What the learners miss grows with the signal, and shrinks with the cube root of the smallest
# class. Both constants were set on the tuning problems, and benchmarks/allowances.py measures them
# there. Covering the hardest of those too would widen the interval on every other table.
_UNLEARNED = 0.95
_LEAST_MARGIN = 0.1


def unlearned_share(rows: Rows, kappa: float) -> float:
    """The share of the way from this kappa to 1 that the learners may have left untravelled."""
    return float(_UNLEARNED * kappa / np.cbrt(rows.effective_sizes().min()))


def ceiling(rows: OutOfFold, high: float, unlearned: float, level: float) -> float:
    """The root of the Brier skill at its upper end, given the upper end ``high`` for kappa.

    For true probabilities the best kappa is at most that root, as docs/methods.md derives.
    """
    shares = rows.shares()
    losses = ((rows.probabilities - rows.one_hot()) ** 2).sum(axis=1) * rows.weights
    losses /= rows.weights.sum() * (1 - shares @ shares)
    skill = max(1 - losses.sum(), 0)
    _, most_skill = score_interval(skill, variance_of_sum(losses, rows), kappa_step(rows), level)
    most_skill += max(unlearned * high, rows.unfinished) * (1 - most_skill)
    # Under pure label noise the root equals kappa, and leaves no room for an imperfect learner.
    with_margin = high + _LEAST_MARGIN * high * (1 - high)
    return float(max(np.sqrt(most_skill), with_margin))
