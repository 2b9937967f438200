"""Measures whether a doubt matters: one quick learner, scored under two ways of splitting.

It is plain numpy and scipy, because kappa_bound has doubts too and runs without scikit-learn.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pandas_imbx._errors import DataError
from pandas_imbx._model.levels import Unsampled
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.sample import Sample
from pandas_imbx._model.screening import screen
from pandas_imbx._model.splits import Split, make_scheme
from pandas_imbx._scores.kappa import cohen_kappa, confusion
from pandas_imbx._scores.rules import kappa_handicaps
from pandas_imbx._typing import Array

_MATTERS = 0.03  # of kappa: about the estimate's own error
# In standard errors. Below this, a sign of trouble is not worth a trial. It is high because a
# detector looks at many columns or scales. This and the rest were set on benchmarks/doubts.py.
CLEAR_EVIDENCE = 4.0
_TRIAL_NOISE = 0.5  # over the root of the smallest class: how far two trials differ by chance
_SCREENED_ROWS, _FIT_ROWS, _SCORED_ROWS = 4_000, 6_000, 2_500
_LINEAR_COLUMNS, _NEIGHBOUR_COLUMNS = 32, 6
_NEAR, _WIDE = 2, 15  # neighbours
_RIDGE = 10.0  # in rows
_TIE_JITTER = 0.01  # Ties make a KD-tree quadratic.


@dataclass(frozen=True)
class Trial:
    sample: Sample
    seed: int

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @cached_property
    def ranking(self) -> Array:
        """The design's columns, the most promising first."""
        rows, design = self.sample.rows, self.sample.encoded.design
        fit = rows.thin(rows.typical(np.arange(len(rows))), _SCREENED_ROWS, self.rng())
        return screen(design, fit, rows.y[fit], rows.n_classes).ranking

    def matters(self, change: float) -> bool:
        smallest = np.bincount(self.sample.rows.y).min()
        return bool(change >= _MATTERS + _TRIAL_NOISE / np.sqrt(smallest))

    def kappa(
        self,
        rows: Rows,
        *,
        key: Array | None = None,
        unsampled: Unsampled | None = None,
        without: int = -1,
    ) -> float | None:
        """Kappa under the splits that these rows ask for; None if they cannot be made.

        ``key`` gives the learner each row's subject, and ``unsampled`` that subject's rows outside
        the sample. ``without`` hides a feature from it.
        """
        from scipy.optimize import nnls

        design, rng = self.sample.encoded.design, self.rng()
        try:
            splits = make_scheme(rows, rng).splits
        except DataError:
            return None
        columns = self.ranking[design.owner[self.ranking] != without][:_LINEAR_COLUMNS]
        x = np.column_stack([design.scores[:, columns], np.zeros(len(rows))])
        x += _TIE_JITTER * rng.standard_normal(x.shape)
        most = _SCORED_ROWS // len(splits)
        splits = [Split(rows.typical(a), rows.thin(rows.typical(b), most, rng)) for a, b in splits]
        votes = np.concatenate(
            [_votes(x, rows, split, key, unsampled, rng) for split in splits], axis=1
        )

        scored = rows.take(np.concatenate([split.test for split in splits]))
        truth, base = scored.one_hot(), votes[0]
        if truth.any(axis=0).sum() < 2:
            return None
        leanings = (votes[1:] - base).reshape(len(votes) - 1, -1).T
        mixture, _ = nnls(leanings, (truth - base).ravel())
        chances = np.maximum(base + (leanings @ mixture).reshape(base.shape), 1e-3)
        # Thinning has changed the class shares, so both sides are weighted back.
        class_weights = rows.shares() / np.maximum(truth.mean(axis=0), 1e-9)
        chances *= rows.shares() / base.mean(axis=0)
        chances /= chances.sum(axis=1, keepdims=True)
        weights = class_weights[scored.y]
        predicted = (chances - kappa_handicaps(chances, weights)).argmax(axis=1)
        return max(cohen_kappa(confusion(truth * weights[:, None], predicted)), 0)


def _votes(
    x: Array,
    rows: Rows,
    split: Split,
    key: Array | None,
    unsampled: Unsampled | None,
    rng: np.random.Generator,
) -> Array:
    """(voters, test rows, classes): the class shares, a regression, neighbours and the key."""
    from scipy.spatial import KDTree

    fit, truth = rows.thin(split.train, _FIT_ROWS, rng), rows.one_hot()
    shares = truth[fit].mean(axis=0)
    votes = [np.tile(shares, (len(split.test), 1))]

    seen, unseen = (np.hstack([x[part], x[part] ** 2 / 2]) for part in (fit, split.test))
    centre = seen.mean(axis=0)
    seen -= centre
    gram = seen.T @ seen + _RIDGE * np.eye(seen.shape[1])
    votes.append(shares + (unseen - centre) @ np.linalg.solve(gram, seen.T @ truth[fit]))

    near = x[:, :_NEIGHBOUR_COLUMNS]
    ranks = range(1, min(_WIDE, len(fit)) + 1)
    neighbours = truth[fit][KDTree(near[fit]).query(near[split.test], ranks)[1]]
    votes += [neighbours[:, :_NEAR].mean(axis=1), neighbours.mean(axis=1)]

    if key is not None:
        counts = np.zeros((key.max() + 1, rows.n_classes))
        np.add.at(counts, key[split.train], truth[split.train])
        if unsampled:
            counts += unsampled.by_level(key, rows, split)
        of_subject = (counts * shares * counts.sum() / counts.sum(axis=0))[key[split.test]]
        votes.append((of_subject + shares) / (of_subject.sum(axis=1, keepdims=True) + 1))
    return np.array(votes)
