"""Could what held-out probabilities seem to know be luck?"""

from typing import NamedTuple

import numpy as np

from pandas_imbx._learners.blend import Predicted

# Two folds that look alike by luck each predict the other, which doubles the variance of a z-score.
_VARIANCE_INFLATION = 2.0
# In standard errors. The blend has several learners' luck to choose from. No luck carries over to
# rows that never train, where 2.33 is the one-sided 1% point. Checked by benchmarks/noise.py.
_CLEAR_SIGNAL, _CLEAR_ON_NEW_ROWS = 4.0, 2.33


class Skill(NamedTuple):
    shrinkage: float  # from 0 to 1: the share of a measured skill to keep
    is_clear: bool


def skill_against_chance(rows: Predicted, exchangeable: bool, z: float = 0) -> Skill:
    """The shrinkage is the posterior chance of any skill, by the approximation of Schwarz (1978).

    ``z`` is any evidence besides that of the ranks, in standard errors.
    """
    from scipy.special import expit

    z = max(z, _rank_evidence(rows), 0)
    variance, clear = (
        (_VARIANCE_INFLATION, _CLEAR_SIGNAL) if exchangeable else (1, _CLEAR_ON_NEW_ROWS)
    )
    against = np.log(rows.clusters_per_class().sum()) / 2
    return Skill(float(expit(z**2 / (2 * variance) - against)), z >= clear)


def _rank_evidence(rows: Predicted) -> float:
    """How well the labels follow the ranks of their probabilities: Wilcoxon's z-score."""
    from scipy.stats import rankdata

    ranks = rankdata(rows.probabilities, axis=0)
    labels = rows.one_hot()
    ranks, labels = ranks - ranks.mean(axis=0), labels - labels.mean(axis=0)
    terms = (ranks * labels).sum(axis=1)
    variance_if_shuffled = ((ranks.T @ ranks) * (labels.T @ labels)).sum() / len(terms)
    design_effect = 1.0
    for clusters in (rows.clusters, rows.time_blocks):
        if clusters is not None:
            sums = np.bincount(clusters, terms - terms.mean())
            design_effect = max(sums @ sums / (len(terms) * terms.var() + 1e-12), design_effect)
    return float(terms.sum() / np.sqrt(variance_if_shuffled * design_effect + 1e-12))
