"""Whether the learners did better than luck could explain."""

import numpy as np

from pandas_imbx._model.out_of_fold import Predicted

# In standard errors. It is high because the blend has had several learners' luck to choose from.
# Set on tables of pure noise in benchmarks/accuracy.py.
_CLEAR_SIGNAL = 3.3


def beats_chance(rows: Predicted, kappa: float, standard_error: float) -> bool:
    return kappa > 0 and max(kappa / standard_error, _rank_evidence(rows)) >= _CLEAR_SIGNAL


def _rank_evidence(rows: Predicted) -> float:
    """How well the labels follow the ranks of their probabilities: Wilcoxon's z-score."""
    from scipy.stats import rankdata

    ranks, labels = rankdata(rows.probabilities, axis=0), rows.one_hot()
    ranks, labels = ranks - ranks.mean(axis=0), labels - labels.mean(axis=0)
    terms = (ranks * labels).sum(axis=1)
    variance_if_shuffled = ((ranks.T @ ranks) * (labels.T @ labels)).sum() / len(terms)
    by_unit = np.bincount(rows.units, terms - terms.mean())
    design_effect = max(by_unit @ by_unit / (len(terms) * terms.var() + 1e-12), 1)
    return float(terms.sum() / np.sqrt(variance_if_shuffled * design_effect + 1e-12))
