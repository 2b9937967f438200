"""The one place that knows which rows train and which are scored, and why.

Other code takes the splits as given. It may not assume that every row is tested, nor that a split
trains on all the rows that it does not test.

- A *cluster* is a group, or a row with its copies. No split has one on both of its sides.
- A row is *tested* if some split holds it out, and *scored* if it also counts towards the figures.
- A *warm-up* split is tested but not scored. It divides the first training rows, so that the first
  blend of the learners has held-out scores to be fitted on.
- A *deal* is one assignment of the rows to random folds. A small table has several.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from pandas_imbx._errors import DataError, counted, listing
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import Rows

N_FOLDS = 5  # of a random cross-validation; scikit-learn's default
N_INNER_FOLDS = N_FOLDS - 1  # of a split's training rows, so that each is as large as an outer fold
MIN_TO_TRAIN = 2  # clusters of each class: an inner split holds one out, and trains on the other

_TOO_FEW_GROUPS = "The groups are too few to train and test on each class. Use finer groups."

# The splits in time. These are judgements.
N_STEPS = 5  # in which the later half of the rows is scored
_N_WARM_UP_STEPS = 2  # in which the later half of the first training rows is tested
_MIN_TO_WARM_UP = 15  # clusters of each class, on either side: two for each weight of the blend

# These were set on the tuning tables of benchmarks/small_tables.py, for steadiness against time.
_MAX_DEALS = 4  # times that the rows of a small table are dealt into folds
_DEALT_ROWS = 1_500  # over all the deals; a table of so many is dealt once, and is not small
_DEALT_CELLS = 100_000  # rows times features, over all the deals


@dataclass(frozen=True)
class Split:
    """The rows that train and those that are tested, as sorted indices into the sample's rows."""

    train: Array
    test: Array
    until: float = np.inf  # Rows outside the sample may be learned from if they are earlier.


class Repeat(NamedTuple):
    """A further deal of the same rows into other folds."""

    splits: list[Split]
    weight: float  # beside the first deal's 1. That of the last repeat fades as the table grows.


def smallness(n_rows: int) -> float:
    """Rate how small a table is, from 1 for a few hundred rows or fewer to 0 at ``_DEALT_ROWS``.

    It falls without a jump, so that one more row never changes an estimate's method abruptly.
    """
    n_deals = np.clip(_DEALT_ROWS / max(n_rows, 1), 1, _MAX_DEALS)
    return float((n_deals - 1) / (_MAX_DEALS - 1))


class ThinClassError(DataError):
    """A split has too few training rows of a class.

    ``code`` is the class's code, and ``problem`` ends a sentence that begins with the class. The
    caller knows the class's label, and words the message.
    """

    def __init__(self, code: int, problem: str) -> None:
        super().__init__(code, problem)
        self.code, self.problem = code, problem


@dataclass(frozen=True)
class Splitter:
    """The splits that are scored, and any more that the blend needs.

    No row is tested twice, except in the ``repeats``.
    """

    splits: list[Split]  # those that are scored
    warm_up: list[Split] = field(default_factory=list)  # none for random folds
    repeats: list[Repeat] = field(default_factory=list)  # only of a small table's random folds
    smallness: float = 0.0  # of the table, from 0 to 1
    #: Whether a row was as likely to be tested as to train. Calibration then carries over from
    #: training rows to test rows, and so does luck.
    exchangeable: ClassVar[bool] = False
    _too_thin: ClassVar[str] = "has too few rows to train on."  # a ThinClassError's ``problem``

    def every_split(self) -> list[Split]:
        """List the warm-up splits and then the scored ones, of the first deal alone."""
        return self.warm_up + self.splits

    def trial(self) -> int:
        """Return the index in ``every_split()`` of the split on which learners are chosen.

        It is the last warm-up split, which is not scored, or the first split if there is none.
        """
        return max(len(self.warm_up) - 1, 0)

    def tested(self) -> Array:
        """Return the indices of the test rows of ``every_split()``, one split after another."""
        return np.concatenate([split.test for split in self.every_split()])

    def scored(self) -> Array:
        """Return the indices of the test rows of the scored splits, one split after another."""
        return np.concatenate([split.test for split in self.splits])

    def repeated_splits(self) -> list[Split]:
        """List the splits of one repeat after another."""
        return [split for repeat in self.repeats for split in repeat.splits]

    def deals(self) -> list[tuple["Splitter", float]]:
        """List the first deal and each repeat as a separate splitter, with its weight."""
        first = replace(self, repeats=[])
        others = [(replace(first, splits=splits), weight) for splits, weight in self.repeats]
        return [(first, 1.0), *others]

    def averaged(self, scores: Array) -> Array:
        """Average each row's scores over the deals, as (learners, tested rows, classes).

        Along its second axis, ``scores`` has the test rows of ``every_split()``, followed by those
        of ``repeated_splits()``. The result is in the order of ``tested()``.
        """
        if not self.repeats:
            return scores
        deals, weights = zip(*self.deals(), strict=True)
        in_first_order = [
            of_deal[:, np.argsort(deal.tested())[self.tested()]]
            for deal, of_deal in zip(deals, np.split(scores, len(deals), axis=1), strict=True)
        ]
        return np.average(in_first_order, axis=0, weights=weights).astype(scores.dtype)

    def notes(self, rows: Rows, labels: list[Any]) -> list[str]:
        """Return what the user must be told about these splits. ``labels`` names the classes."""
        return []

    def subsampled(self, rows: Rows, shares: Array, rng: np.random.Generator) -> Self:
        """Keep the test rows, but only these (classes,) shares of each split's training clusters.

        Generators in the same state give nested subsets, as a learning curve needs. Rows that were
        drawn for being hard are only scored, so they never stay. Each class keeps a cluster for
        every inner fold, if it has so many.
        """
        priority = rng.permutation(rows.clusters.max() + 1)[rows.clusters]

        def smaller(split: Split) -> Split:
            train = rows.uniformly_sampled(split.train)
            kept = []
            for c, share in enumerate(shares):
                members = train[rows.y[train] == c]
                clusters = np.unique(priority[members])
                n_kept = min(max(round(share * len(clusters)), N_INNER_FOLDS), len(clusters))
                kept.append(members[priority[members] <= clusters[n_kept - 1]])
            return replace(split, train=np.sort(np.concatenate(kept)))

        splits, warm_up = [*map(smaller, self.splits)], [*map(smaller, self.warm_up)]
        repeats = [Repeat([*map(smaller, of_deal)], weight) for of_deal, weight in self.repeats]
        return replace(self, splits=splits, warm_up=warm_up, repeats=repeats)

    @classmethod
    def _warmed_up(cls, rows: Rows, splits: list[Split], rng: np.random.Generator) -> Self:
        """Make a splitter of these scored splits, with a warm-up in the first one's training rows.

        Raises ThinClassError if the learners or the blend of some split would lack a class.
        """
        for split in splits:
            cls._require_every_class(rows, split.train, MIN_TO_TRAIN)
        cv = cls(splits, _warm_up(rows, splits[0], rng))
        for split in cv.warm_up:
            cls._require_every_class(rows, split.train, MIN_TO_TRAIN)
        for split in splits:
            cls._require_every_class(rows, np.intersect1d(split.train, cv.tested()), 1)
        return cv

    @classmethod
    def _require_every_class(cls, rows: Rows, chosen: Array, fewest: int) -> None:
        """Raise ThinClassError unless the chosen rows have so many clusters of each class."""
        sizes = rows.take(chosen).clusters_per_class()
        if sizes.min() < fewest:
            raise ThinClassError(int(sizes.argmin()), cls._too_thin)


class RandomFolds(Splitter):
    """Stratified k-fold cross-validation that keeps each cluster whole."""

    exchangeable = True


class ForwardSteps(Splitter):
    """Forward chaining: the later half of the rows in steps, each trained on all earlier rows."""

    _too_thin = (
        "is absent or nearly so from the earlier rows, so it cannot be learned. Start the table "
        "where the class first appears, or merge or drop the class."
    )

    @classmethod
    def of(cls, rows: Rows, rng: np.random.Generator) -> Self:
        """Split rows that have times. Raises DataError if the times or a class do not allow it."""
        steps = _forward(rows, np.arange(len(rows)), N_STEPS)
        if not steps:
            raise DataError("time has only one value, so no row is later than another.")
        return cls._warmed_up(rows, steps, rng)

    def notes(self, rows: Rows, labels: list[Any]) -> list[str]:
        n_steps = len(self.splits)
        share = rows.cases()[self.scored()].sum() / rows.cases().sum()
        notes = [
            f"Scored the latest {share:.0%} of the rows in {counted(n_steps, 'step')}, each from "
            "earlier rows alone. Thresholds are tuned on earlier rows too, so where the table "
            "changes, another threshold can score higher in hindsight."
        ]
        if n_steps < N_STEPS:
            notes.append(
                f"time has too few distinct values for {N_STEPS} steps. Finer times allow more."
            )
        is_absent = np.array([rows.take(split.test).totals() == 0 for split in self.splits])
        if is_absent.any():
            absent = listing([labels[c] for c in np.flatnonzero(is_absent.any(axis=0))])
            notes.append(
                f"Class {absent} is absent from {counted(is_absent.any(axis=1).sum(), 'step')}. A "
                "step with only one class has no kappa of its own."
            )
        return notes


class HoldOut(Splitter):
    """One split: the user's training frame, against the frame under test."""

    _too_thin = "has too few rows in train. Merge or drop the class."

    @classmethod
    def of(cls, rows: Rows, is_train: Array, rng: np.random.Generator) -> Self:
        """Split the rows by a (rows,) mask. Training rows of a tested cluster are left out."""
        split = _apart(rows, np.flatnonzero(is_train), np.flatnonzero(~is_train), np.inf)
        return cls._warmed_up(rows, [split], rng)

    def notes(self, rows: Rows, labels: list[Any]) -> list[str]:
        split = self.splits[0]
        given = np.setdiff1d(np.arange(len(rows)), split.test)
        notes = [f"Our models were fitted on {counted(len(split.train), 'row')} of train."]
        if rows.times is not None and rows.times[given].max() > rows.times[split.test].min():
            notes.append(
                "train has rows that are later than some of this frame's, so neither side's score "
                "shows how it would do on the future. Split the two frames at a point in time."
            )
        if n_shared := len(given) - len(split.train):
            notes.append(
                f"Left out {counted(n_shared, 'row')} of train whose groups are also in this "
                "frame. A model that trained on them has seen the groups that it is scored on."
            )
        return notes


def make_splitter(rows: Rows, rng: np.random.Generator) -> Splitter:
    """Choose the user's split if there is one, forward steps if there are times, or else folds."""
    if rows.is_train is not None:
        return HoldOut.of(rows, rows.is_train, rng)
    if rows.times is not None:
        return ForwardSteps.of(rows, rng)
    return RandomFolds(random_splits(rows, rng))


def sized_for(cv: Splitter, rows: Rows, n_features: int, rng: np.random.Generator) -> Splitter:
    """Give the splitter the table's smallness, and more deals if its folds are random.

    This is repeated cross-validation. One deal of a small table is noisy, and more cost little
    unless the table is very wide. A fraction of a repeat is a whole deal with less weight.
    """
    cv = replace(cv, smallness=smallness(len(rows)))
    if not cv.exchangeable:
        return cv
    affordable = _DEALT_CELLS / (len(rows) * n_features) - 1
    n_repeats = min((_MAX_DEALS - 1) * cv.smallness, affordable)
    repeats = []
    for number in range(math.ceil(n_repeats)):
        splits = from_folds(np.arange(len(rows)), _assign_folds(rows, N_FOLDS, rng))
        fewest = min(rows.take(split.train).clusters_per_class().min() for split in splits)
        if fewest >= N_INNER_FOLDS:  # Otherwise a repeat might fail where the first deal did not.
            repeats.append(Repeat(splits, weight=min(n_repeats - number, 1)))
    return replace(cv, repeats=repeats)


def _forward(rows: Rows, members: Array, n_steps: int) -> list[Split]:
    """Cut the later half of the rows at ``members`` into steps, each trained on earlier members.

    Tied times are never parted, so there may be fewer than ``n_steps``, or none.
    """
    assert rows.times is not None
    times = rows.times[members]
    cuts = cuts_at_shares(
        times, rows.cases()[members], np.linspace(0.5, 1, n_steps, endpoint=False)
    )
    return [
        _apart(rows, members[times < start], members[(times >= start) & (times < end)], start)
        for start, end in pairwise([*cuts, np.inf])
    ]


def _apart(rows: Rows, train: Array, test: Array, until: float) -> Split:
    """Make a split of these indices, without the training rows whose clusters it tests."""
    return Split(train[~np.isin(rows.clusters[train], rows.clusters[test])], test, until)


def _warm_up(rows: Rows, first: Split, rng: np.random.Generator) -> list[Split]:
    """Split the first split's training rows: forward if each class allows it, else at random."""
    if rows.times is not None and (steps := _forward(rows, first.train, _N_WARM_UP_STEPS)):
        sides = [step.train for step in steps] + [np.concatenate([step.test for step in steps])]
        if min(rows.take(side).clusters_per_class().min() for side in sides) >= _MIN_TO_WARM_UP:
            return steps
    folds = from_folds(first.train, inner_folds(rows.take(first.train), rng))
    return [replace(split, until=first.until) for split in folds]


def random_splits(rows: Rows, rng: np.random.Generator) -> list[Split]:
    """Deal the rows into stratified folds that keep each cluster whole, and return their splits.

    Raises DataError if some split would have too few clusters of a class to train on.
    """
    splits = from_folds(np.arange(len(rows)), _assign_folds(rows, N_FOLDS, rng))
    if min(rows.take(split.train).clusters_per_class().min() for split in splits) < MIN_TO_TRAIN:
        raise DataError(_TOO_FEW_GROUPS)
    return splits


def inner_folds(rows: Rows, rng: np.random.Generator) -> Array:
    """Give each training row a fold, for a step that must not score the rows that it fitted.

    Returns (rows,) folds, numbered from 0 without gaps. Raises DataError if a class lies in only
    one of them.
    """
    folds = np.unique(_assign_folds(rows, N_INNER_FOLDS, rng), return_inverse=True)[1]
    occurs = np.zeros((rows.n_classes, N_INNER_FOLDS), bool)
    occurs[rows.y, folds] = True
    if occurs.sum(axis=1).min() < MIN_TO_TRAIN:
        raise DataError(_TOO_FEW_GROUPS)
    return folds


def from_folds(members: Array, folds: Array) -> list[Split]:
    """Make a split that tests each fold. ``members`` are row indices, and ``folds`` their folds."""
    return [Split(members[folds != fold], members[folds == fold]) for fold in np.unique(folds)]


def positions_in(chosen: Array, n_rows: int) -> Array:
    """Invert an array of indices: give each of the rows its place among the chosen ones, or -1."""
    positions = np.full(n_rows, -1)
    positions[chosen] = np.arange(len(chosen))
    return positions


def cuts_at_shares(values: Array, weights: Array, shares: Array) -> Array:
    """Find weighted quantiles: the values that have about these shares of the weight below them.

    The cuts are sorted and distinct. Ties are never parted, so there may be fewer cuts than shares,
    and there are none if all the values are equal.
    """
    distinct, which = np.unique(values, return_inverse=True)
    before = np.bincount(which, weights).cumsum()[:-1] / weights.sum()
    if len(before) == 0:
        return distinct[1:]
    return np.unique([distinct[1 + np.abs(before - share).argmin()] for share in shares])


def in_time_blocks(rows: Rows, n_blocks: int) -> Rows:
    """Return the rows with ``time_blocks``: up to so many stretches of about equal size."""
    assert rows.times is not None
    cuts = cuts_at_shares(rows.times, rows.cases(), np.arange(1, n_blocks) / n_blocks)
    return replace(rows, time_blocks=np.searchsorted(cuts, rows.times, side="right"))


def _assign_folds(rows: Rows, n_folds: int, rng: np.random.Generator) -> Array:
    """Give each row a fold. Clusters are dealt out whole, class by class from the rarest.

    Within a class, the largest clusters go first, to the folds that have the least of that class.
    StratifiedGroupKFold does the like, but is far too slow for tens of thousands of clusters.
    """
    fold_of_cluster = np.full(rows.clusters.max() + 1, -1)
    for c in np.argsort(rows.clusters_per_class(), kind="stable"):
        clusters, sizes = np.unique(rows.clusters[rows.y == c], return_counts=True)
        is_dealt = fold_of_cluster[clusters] >= 0
        rows_of_class = np.bincount(fold_of_cluster[clusters[is_dealt]], sizes[is_dealt], n_folds)
        clusters_in_fold = np.bincount(fold_of_cluster[fold_of_cluster >= 0], minlength=n_folds)
        emptiest_first = np.lexsort((clusters_in_fold, rows_of_class))
        largest_first = np.lexsort((rng.random(len(clusters)), -sizes))
        waiting = clusters[largest_first[~is_dealt[largest_first]]]
        # A serpentine order keeps the first fold from getting the larger cluster each round.
        back_and_forth = np.concatenate([emptiest_first, emptiest_first[::-1]])
        fold_of_cluster[waiting] = np.resize(back_and_forth, len(waiting))
    return np.asarray(fold_of_cluster[rows.clusters])
