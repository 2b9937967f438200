"""Encodes a column of many levels by how often each level holds each class.

scikit-learn's TargetEncoder draws its own folds, which would part the rows of a unit.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pandas_imbx._model.rows import Rows
from pandas_imbx._model.splits import Split
from pandas_imbx._typing import Array
from pandas_imbx._univariate.contingency import dirichlet_evidence

_PRIOR_ROWS = (1, 4, 16, 64, 256, 1024)  # The one that best explains the counts is used.
_LEAST_SPREAD = 0.25  # in log odds; a column that varies less is not scaled up to look important


def by_class_share(codes: Array, rows: Rows, train: Array, inner: Sequence[Split]) -> Array:
    """Each row's log odds of each class, counted on training rows outside its inner fold."""
    k, n_levels = rows.n_classes, codes.max() + 1

    def count(chosen: Array) -> Array:
        cells = codes[chosen] * k + rows.y[chosen]
        return np.bincount(cells, minlength=n_levels * k).reshape(n_levels, k)

    total = count(train)
    prior = max(_PRIOR_ROWS, key=partial(dirichlet_evidence, total))
    encoded = _log_odds(total, prior)[codes]
    for split in inner:
        encoded[split.test] = _log_odds(count(split.train), prior)[codes[split.test]]
    if k == 2:
        encoded = encoded[:, 1:]
    return np.asarray(encoded / np.maximum(encoded[train].std(axis=0), _LEAST_SPREAD), np.float32)


def _log_odds(counts: Array, prior: float) -> Array:
    """Against the overall odds, after adding ``prior`` rows at the overall shares to each level."""
    shares = counts.sum(axis=0) / counts.sum()
    smoothed = (counts + prior * shares) / (counts.sum(axis=1, keepdims=True) + prior)
    return np.asarray(np.log(smoothed / shares) - np.log((1 - smoothed) / (1 - shares)))
