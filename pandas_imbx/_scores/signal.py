"""Whether the learners did better than luck could explain."""

from typing import NamedTuple

import numpy as np

from pandas_imbx._model.out_of_fold import OutOfFold, Predicted

# Two folds that look alike by luck each predict the other, which doubles the variance of a z-score.
_SHARED_LUCK = 2.0
# In standard errors. The blend has several learners' luck to choose from. No luck carries over to
# rows that never train, where the second is one in a hundred. Checked by benchmarks/noise.py.
_CLEAR_SIGNAL, _CLEAR_ON_NEW_ROWS = 4.0, 2.33


class Signal(NamedTuple):
    belief: float  # from 0 to 1: the share of a measured skill to keep
    is_clear: bool


def weigh_signal(rows: OutOfFold, kappa: float, standard_error: float) -> Signal:
    """The belief is the posterior chance of any skill, by the approximation of Schwarz (1978)."""
    from scipy.special import expit

    z = max(kappa / standard_error, _rank_evidence(rows), 0)
    variance, clear = (
        (_SHARED_LUCK, _CLEAR_SIGNAL) if rows.cv.exchangeable else (1, _CLEAR_ON_NEW_ROWS)
    )
    against = np.log(rows.units_per_class().sum()) / 2
    return Signal(float(expit(z**2 / (2 * variance) - against)), z >= clear)


def _rank_evidence(rows: Predicted) -> float:
    """How well the labels follow the ranks of their probabilities: Wilcoxon's z-score."""
    from scipy.stats import rankdata

    ranks, labels = rankdata(rows.probabilities, axis=0), rows.one_hot()
    ranks, labels = ranks - ranks.mean(axis=0), labels - labels.mean(axis=0)
    terms = (ranks * labels).sum(axis=1)
    variance_if_shuffled = ((ranks.T @ ranks) * (labels.T @ labels)).sum() / len(terms)
    design_effect = 1.0
    for clusters in (rows.units, rows.time_blocks):
        if clusters is not None:
            sums = np.bincount(clusters, terms - terms.mean())
            design_effect = max(sums @ sums / (len(terms) * terms.var() + 1e-12), design_effect)
    return float(terms.sum() / np.sqrt(variance_if_shuffled * design_effect + 1e-12))
