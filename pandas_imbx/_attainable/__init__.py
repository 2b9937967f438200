"""Estimates the kappa that the best classifier can reach at the table's class shares.

In goes an ``Analysis``, with its out-of-fold probabilities. Out comes an ``AttainableKappa``
(``result.py``). Read ``attainable.py`` first, which gathers that result. ``estimate.py`` computes
the kappa, its interval, its ceiling and the other scores, and ``curve.py`` keeps a small ROC curve
from which the result answers for other thresholds and class shares.
"""
