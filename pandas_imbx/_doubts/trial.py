"""Measures whether a doubt matters: one quick learner is scored under two ways of splitting.

The learner is a stack of cheap *votes*, each of which estimates the class probabilities: a ridge
regression, narrow bins of each column, nearest neighbours, and if asked the labels of the row's
subject. Its kappa serves only to compare splits, and is no estimate of the attainable kappa.
"""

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

# These were set on benchmarks/doubts.py.
#: In standard errors. Below this, a sign of trouble is not worth a trial. It is high because a
#: detector looks at many columns or scales.
CLEAR_EVIDENCE = 4.0
# Two trials' kappas differ by chance by this, over the square root of the smallest class's size.
_TRIAL_NOISE = 0.5
_SCREENED_ROWS = 4_000  # the most on which the columns are ranked
_FIT_ROWS = 6_000  # the most training rows of one split
_SCORED_ROWS = 2_500  # the most test rows, over all the splits
_LINEAR_COLUMNS = 32  # the strongest columns, which the regression and the bins use
_NEIGHBOUR_COLUMNS = 6  # the strongest of those, in which neighbours are sought
_SMALL_K = 2  # neighbours in the finer of their two votes
_LARGE_K = 15  # and in the coarser
_ROWS_IN_A_BIN = 25  # training rows, on average
_RIDGE = 10.0  # the regression's penalty, in rows
_TIE_JITTER = 0.01  # in standard deviations: noise that breaks ties, which make a KD-tree quadratic

_MIN_PROBABILITY = 1e-3  # a judgement: the floor for a linear stack, which can give less than 0


@dataclass(frozen=True)
class Trial:
    """A sample that is ready for the detectors, and the quick learner that they score on it."""

    sample: Sample
    design: DesignMatrix  # the sample's features, encoded without the labels or derived columns
    ranking: Array  # the positions of the design's columns, the most promising first
    seed: int
    cache: Cache = field(default_factory=Cache)

    @classmethod
    def of(cls, sample: Sample, design: DesignMatrix, seed: int) -> "Trial":
        """Makes a trial, and ranks the design's columns on a subsample of the rows."""
        rows = sample.rows
        rng = np.random.default_rng(seed)
        fit = rows.subsample(rows.uniformly_sampled(np.arange(len(rows))), _SCREENED_ROWS, rng)
        ranking = screen(design, fit, rows.y[fit], rows.n_classes).ranking
        return cls(sample, design, ranking, seed)

    def rng(self) -> np.random.Generator:
        """A new generator, always in the same state, so that no detector's draws move another's."""
        return np.random.default_rng(self.seed)

    def matters(self, change: float, rows: Rows | None = None) -> bool:
        """Whether this ``change`` in kappa between two trials is large, and beyond their noise.

        The noise follows from the rows of the smallest class. If both trials kept the clusters of
        ``rows`` whole, it follows from that class's clusters.
        """
        sizes = np.bincount(self.sample.rows.y) if rows is None else rows.clusters_per_class()
        smallest = sizes.min()
        return bool(change >= MIN_KAPPA_GAP + _TRIAL_NOISE / np.sqrt(smallest))

    @cached
    def at_random(self) -> float | None:
        """The kappa under the sample's original split, which is random unless the call sets one."""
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
        """The quick learner's cross-validated kappa, under the splits that these rows call for.

        Parameters
        ----------
        rows : Rows
            The sample's rows, with the clusters or times to split by.
        key : (rows,) array, optional
            The code of each row's subject. The learner then also votes by the subject's labels.
        key_feature : int
            The feature that holds that key, or -1. Its counts outside the sample join that vote.
        without : int
            A feature to hide from the learner, or -1.
        unseen : (rows,) array, optional
            The code of each row's subject. No row is then scored from others of its subject.

        Returns
        -------
        float or None
            At least 0. None if the splits cannot be made, or if they score only one class.
        """
        from scipy.optimize import nnls

        design = self.design
        rng = self.rng()
        try:
            splits = make_splitter(rows, rng).splits
        except DataError:
            return None
        columns = self.ranking[design.owner[self.ranking] != without][:_LINEAR_COLUMNS]
        # The column of zeros leaves the learner something to fit if its only feature is hidden.
        x = np.column_stack([design.scores[:, columns], np.zeros(len(rows))])
        x += _TIE_JITTER * rng.standard_normal(x.shape)
        if unseen is not None:
            splits = _with_new_subjects(splits, unseen, rng)
        most = _SCORED_ROWS // len(splits)
        splits = [
            replace(
                split,
                train=rows.uniformly_sampled(split.train),
                test=rows.subsample(rows.uniformly_sampled(split.test), most, rng),
            )
            for split in splits
        ]
        by_split = []
        for split in splits:
            voters = _votes(x, rows, split, rng)
            if key is not None:
                training_shares = voters[0][0]
                voters.append(self._key_vote(key, key_feature, split, training_shares))
            by_split.append(np.array(voters))
        votes = np.concatenate(by_split, axis=1)  # (votes, scored rows, classes)

        scored = rows.take(np.concatenate([split.test for split in splits]))
        truth = scored.one_hot()
        base = votes[0]  # the class shares of each row's training rows
        if truth.any(axis=0).sum() < 2:
            return None
        # Stack the votes by non-negative least squares, as deviations from those shares.
        deviations = (votes[1:] - base).reshape(len(votes) - 1, -1).T
        mixture, _ = nnls(deviations, (truth - base).ravel())
        stacked = base + (deviations @ mixture).reshape(base.shape)
        probabilities = np.maximum(stacked, _MIN_PROBABILITY)

        # Subsampling has changed the class shares, so the scored rows and their probabilities are
        # both weighted back to the table's.
        to_table = rows.shares() / np.maximum(truth.mean(axis=0), 1e-9)
        probabilities *= rows.shares() / base.mean(axis=0)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        weights = to_table[scored.y]
        predicted = (probabilities - kappa_offsets(probabilities, weights)).argmax(axis=1)
        return max(cohen_kappa(confusion(truth * weights[:, None], predicted)), 0)

    def _key_vote(self, key: Array, key_feature: int, split: Split, shares: Array) -> Array:
        """(test rows, classes): the class shares among the training rows of each row's subject.

        The counts are weighted to the (classes,) ``shares`` of the other votes, and shrunk towards
        those by a prior of one row.
        """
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
    """Divides each split into several, which each score some subjects and train on the rest."""
    folds = rng.permutation(subjects.max() + 1)[subjects] % N_INNER_FOLDS
    return [
        replace(s, train=s.train[folds[s.train] != fold], test=s.test[folds[s.test] == fold])
        for s in splits
        for fold in range(N_INNER_FOLDS)
        if (folds[s.test] == fold).any() and (folds[s.train] != fold).any()
    ]


def _votes(x: Array, rows: Rows, split: Split, rng: np.random.Generator) -> list[Array]:
    """The learner's votes on one split, each a (test rows, classes) estimate of the probabilities.

    In order, they are the training rows' class shares, a ridge regression on the columns and their
    squares, narrow bins, few neighbours and many neighbours. ``x`` is (rows, columns) of normal
    scores, the strongest column first.
    """
    from scipy.spatial import KDTree

    fit = rows.subsample(split.train, _FIT_ROWS, rng)
    truth = rows.one_hot()
    shares = truth[fit].mean(axis=0)
    votes = [np.tile(shares, (len(split.test), 1))]

    x_train, x_test = (np.hstack([x[side], x[side] ** 2 / 2]) for side in (fit, split.test))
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
    """(test rows, classes): the mean label in each test row's bin, summed over the columns.

    The bins are narrow, since one column can give a period away. ``x`` and ``x_test`` are (rows,
    columns) of normal scores, so that the bins are about equally full, and ``labels`` is (rows,
    classes) of centred indicators. A column's means are shrunk by the share of their sum of squares
    that chance explains.
    """
    from scipy.special import ndtr

    n_bins = max(len(x) // _ROWS_IN_A_BIN, 2)
    bins, test_bins = (
        np.minimum(ndtr(v.T) * n_bins, n_bins - 1).astype(np.intp) for v in (x, x_test)
    )
    variance = (labels**2).sum() / len(x)
    deviations = np.zeros((len(x_test), labels.shape[1]))
    for of_train, of_test in zip(bins, test_bins, strict=True):
        sizes = np.bincount(of_train, minlength=n_bins)
        sums = np.column_stack([np.bincount(of_train, label, n_bins) for label in labels.T])
        means = sums / np.maximum(sizes, 1)[:, None]
        between_bins = max((means * sums).sum(), 1e-12)
        by_chance = variance * (np.count_nonzero(sizes) - 1)
        deviations += max(1 - by_chance / between_bins, 0) * means[of_test]
    return deviations
