"""Whether the learners did better than luck could explain."""

import numpy as np

from pandas_imbx._model.out_of_fold import OutOfFold, Predicted

# In standard errors. Two folds that look alike by luck each predict the other, which doubles the
# variance, and the blend has several learners' luck to choose from. Checked by benchmarks/noise.py.
_CLEAR_SIGNAL = 4.0
_ORDINARY_LUCK = 1.0
_CLEAR_ON_NEW_ROWS = (
    2.33  # No luck carries over to rows that never train: this is one in a hundred.
)


def shrinkage(rows: OutOfFold, kappa: float, standard_error: float) -> float:
    """1 if the signal is clear, falling to 0 where luck would do as well."""
    needed = _CLEAR_SIGNAL if rows.cv.exchangeable else _CLEAR_ON_NEW_ROWS
    evidence = max(kappa / standard_error, _rank_evidence(rows))
    return float(np.interp(evidence, [_ORDINARY_LUCK, needed], [0, 1]))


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
