"""Measures whether a doubt matters: one quick learner, scored under two ways of splitting."""

from dataclasses import dataclass, field, replace

import numpy as np

from pandas_imbx._cache import Cache, cached
from pandas_imbx._encoding.design_matrix import DesignMatrix
from pandas_imbx._encoding.screening import screen
from pandas_imbx._errors import DataError
from pandas_imbx._numerics import Array
from pandas_imbx._sample.drawing import MIN_KAPPA_GAP
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.sample import Sample
from pandas_imbx._sample.splits import N_INNER_FOLDS, Split, make_splitter
from pandas_imbx._scores.kappa import cohen_kappa, confusion, kappa_offsets

# In standard errors. Below this, a sign of trouble is not worth a trial. It is high because a
# detector looks at many columns or scales. This and the rest were set on benchmarks/doubts.py.
CLEAR_EVIDENCE = 4.0
_TRIAL_NOISE = 0.5  # over the root of the smallest class: how far two trials differ by chance
_SCREENED_ROWS, _FIT_ROWS, _SCORED_ROWS = 4_000, 6_000, 2_500
_LINEAR_COLUMNS, _NEIGHBOUR_COLUMNS = 32, 6
_SMALL_K, _LARGE_K = 2, 15  # neighbours
_ROWS_IN_A_BIN = 25
_RIDGE = 10.0  # in rows
_TIE_JITTER = 0.01  # Ties make a KD-tree quadratic.


@dataclass(frozen=True)
class Trial:
    sample: Sample
    design: DesignMatrix  # the plain columns
    ranking: Array  # of those, the most promising first
    seed: int
    cache: Cache = field(default_factory=Cache)

    @classmethod
    def of(cls, sample: Sample, design: DesignMatrix, seed: int) -> "Trial":
        rows = sample.rows
        rng = np.random.default_rng(seed)
        fit = rows.subsample(rows.uniformly_sampled(np.arange(len(rows))), _SCREENED_ROWS, rng)
        return cls(sample, design, screen(design, fit, rows.y[fit], rows.n_classes).ranking, seed)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def matters(self, change: float, rows: Rows | None = None) -> bool:
        """Where both trials kept the clusters of ``rows`` whole, those set the noise."""
        sizes = np.bincount(self.sample.rows.y) if rows is None else rows.clusters_per_class()
        smallest = sizes.min()
        return bool(change >= MIN_KAPPA_GAP + _TRIAL_NOISE / np.sqrt(smallest))

    @cached
    def at_random(self) -> float | None:
        return self.kappa(self.sample.rows)

    def kappa(
        self,
        rows: Rows,
        *,
        key: Array | None = None,
        key_feature: int = -1,
        without: int = -1,
        unseen: Array | None = None,
    ) -> float | None:
        """Kappa under the splits that these rows ask for; None if they cannot be made.

        ``key`` gives the learner each row's subject. If that is a feature, ``key_feature`` adds
        the subject's rows outside the sample. ``without`` hides a feature from the learner.
        ``unseen`` has each row's subject, and no row is then scored from others of its own.
        """
        from scipy.optimize import nnls

        design = self.design
        rng = self.rng()
        try:
            splits = make_splitter(rows, rng).splits
        except DataError:
            return None
        columns = self.ranking[design.owner[self.ranking] != without][:_LINEAR_COLUMNS]
        x = np.column_stack([design.scores[:, columns], np.zeros(len(rows))])
        x += _TIE_JITTER * rng.standard_normal(x.shape)
        if unseen is not None:
            splits = _with_new_subjects(splits, unseen, rng)
        most = _SCORED_ROWS // len(splits)
        splits = [
            replace(
                s,
                train=rows.uniformly_sampled(s.train),
                test=rows.subsample(rows.uniformly_sampled(s.test), most, rng),
            )
            for s in splits
        ]
        by_split = []
        for split in splits:
            voters = _votes(x, rows, split, rng)
            if key is not None:
                voters.append(self._key_vote(key, key_feature, split, voters[0][0]))
            by_split.append(np.array(voters))
        votes = np.concatenate(by_split, axis=1)

        scored = rows.take(np.concatenate([split.test for split in splits]))
        truth = scored.one_hot()
        base = votes[0]
        if truth.any(axis=0).sum() < 2:
            return None
        deviations = (votes[1:] - base).reshape(len(votes) - 1, -1).T
        mixture, _ = nnls(deviations, (truth - base).ravel())
        chances = np.maximum(base + (deviations @ mixture).reshape(base.shape), 1e-3)
        # Subsampling has changed the class shares, so both sides are weighted back.
        to_table = rows.shares() / np.maximum(truth.mean(axis=0), 1e-9)
        chances *= rows.shares() / base.mean(axis=0)
        chances /= chances.sum(axis=1, keepdims=True)
        weights = to_table[scored.y]
        predicted = (chances - kappa_offsets(chances, weights)).argmax(axis=1)
        return max(cohen_kappa(confusion(truth * weights[:, None], predicted)), 0)

    def _key_vote(self, key: Array, key_feature: int, split: Split, shares: Array) -> Array:
        """The classes of each test row's subject among the training rows."""
        counts = np.zeros((key.max() + 1, len(shares)))
        np.add.at(counts, (key[split.train], self.sample.rows.y[split.train]), 1)
        if key_feature in self.sample.unsampled:
            unsampled = self.sample.unsampled[key_feature].until(split.until)
            counts += unsampled.by_code(self.sample.features.x[:, key_feature], key)
        of_subject = (counts * shares * counts.sum() / counts.sum(axis=0))[key[split.test]]
        return np.asarray((of_subject + shares) / (of_subject.sum(axis=1, keepdims=True) + 1))


def _with_new_subjects(
    splits: list[Split], subjects: Array, rng: np.random.Generator
) -> list[Split]:
    """Each split in several, of which each scores some subjects and trains on the others."""
    folds = rng.permutation(subjects.max() + 1)[subjects] % N_INNER_FOLDS
    return [
        replace(s, train=s.train[folds[s.train] != fold], test=s.test[folds[s.test] == fold])
        for s in splits
        for fold in range(N_INNER_FOLDS)
        if (folds[s.test] == fold).any() and (folds[s.train] != fold).any()
    ]


def _votes(x: Array, rows: Rows, split: Split, rng: np.random.Generator) -> list[Array]:
    """Each is (test rows, classes): the class shares, a regression, fine bins, and neighbours."""
    from scipy.spatial import KDTree

    fit = rows.subsample(split.train, _FIT_ROWS, rng)
    truth = rows.one_hot()
    shares = truth[fit].mean(axis=0)
    votes = [np.tile(shares, (len(split.test), 1))]

    x_train, x_test = (np.hstack([x[part], x[part] ** 2 / 2]) for part in (fit, split.test))
    centre = x_train.mean(axis=0)
    x_train -= centre
    gram = x_train.T @ x_train + _RIDGE * np.eye(x_train.shape[1])
    votes.append(shares + (x_test - centre) @ np.linalg.solve(gram, x_train.T @ truth[fit]))

    votes.append(shares + _by_bins(x[fit], truth[fit] - shares, x[split.test]))

    near = x[:, :_NEIGHBOUR_COLUMNS]
    ranks = range(1, min(_LARGE_K, len(fit)) + 1)
    neighbours = truth[fit][KDTree(near[fit]).query(near[split.test], ranks)[1]]
    votes += [neighbours[:, :_SMALL_K].mean(axis=1), neighbours.mean(axis=1)]
    return votes


def _by_bins(x: Array, labels: Array, x_test: Array) -> Array:
    """The classes in narrow ranges of each column, since one column can give a period away.

    ``labels`` are centred. Each column is shrunk by the share of its scatter that chance explains.
    """
    from scipy.special import ndtr

    n_bins = max(len(x) // _ROWS_IN_A_BIN, 2)
    bins, test_bins = (
        np.minimum(ndtr(v.T) * n_bins, n_bins - 1).astype(np.intp) for v in (x, x_test)
    )
    variance = (labels**2).sum() / len(x)
    deviations = np.zeros((len(x_test), labels.shape[1]))
    for own, of_test in zip(bins, test_bins, strict=True):
        sizes = np.bincount(own, minlength=n_bins)
        sums = np.column_stack([np.bincount(own, label, n_bins) for label in labels.T])
        means = sums / np.maximum(sizes, 1)[:, None]
        by_chance = variance * (np.count_nonzero(sizes) - 1)
        deviations += max(1 - by_chance / max((means * sums).sum(), 1e-12), 0) * means[of_test]
    return deviations
