"""Cross-validates the learners that suit a table, and blends them.

The effort follows the table. A *ladder* is one learner at each of its sizes. In a *race* on one
split, each learner climbs its ladder while that pays, or drops out. A *gain* is a fall in the
blend's held-out log loss, as a share of the log loss of guessing.

Every choice follows from held-out loss, and none from the clock, so results repeat.
``cross_validate_blend`` is the way in.
"""

from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import numpy as np

from pandas_imbx._encoding.design_matrix import Kind
from pandas_imbx._encoding.encoded_splits import EncodedSplit
from pandas_imbx._learners.blend import Blend, OutOfFold, Prior, blend_sample
from pandas_imbx._learners.estimators import OwnEstimator, OwnScores
from pandas_imbx._learners.fitting import Learner, cross_validate
from pandas_imbx._learners.naive import NaiveBayes, Shifts, Spreads
from pandas_imbx._learners.regressions import KernelRidge, Logistic, RankLogistic, ScreenedLogistic
from pandas_imbx._learners.trees import BoostedTrees, ExtraTrees
from pandas_imbx._numerics import Array
from pandas_imbx._parallel import Runner, estimating
from pandas_imbx._sample.rows import Rows
from pandas_imbx._sample.sample import Sample
from pandas_imbx._sample.splits import Splitter, smallness

#: One learner at each of its sizes, from the smallest.
Ladder = list[Learner]


# The kinds of column that deep trees get: all but the target encodings of features and pairs. Such
# trees find a level's rows for themselves, and are misled by the noise in its class shares.
_FOR_DEEP_TREES = tuple(kind for kind in get_args(Kind) if kind not in ("codes", "pair"))

# A gain of 0.01 is worth about 0.005 of kappa. These were set on public tables, for accuracy
# against the time of benchmarks/real_accuracy.py.
_MIN_GAIN_TO_KEEP = 0.001  # from having a learner in the blend at all
_MIN_GAIN_TO_TRY = 0.003  # from a learner at its first size, to try the next at once
_MIN_GAIN_TO_GROW = 0.004  # from a larger size, to adopt it
# A share of the log loss of guessing. With less than this left, a learner that adds nothing while
# small often leads when large.
_STRONG_SIGNAL = 1 / 3
# A learner that has gained this much in one step may pass over a size that does not suit it, as
# the public electricity table needs.
_MIN_GAIN_TO_RETRY = 0.02

# These three are judgements.
_LARGE_TABLE = 10_000  # rows; fewer would not fill the largest trees
_MIN_EVIDENCE = 150  # nats in the held-out labels; with fewer, luck would decide the race
_BLEND_ELEMENTS = 10_000  # rows times classes, on which each of a race's many blends is fitted

_SHRUNK_LOGISTIC = "shrunk logistic"  # the name of the learner that only a small table gets
# The prior mean of a small table's blend, by learner; it is 0 for the others. Set on the tuning
# tables of benchmarks/small_tables.py.
_PRIOR_WEIGHTS = {_SHRUNK_LOGISTIC: 0.6, "extra trees": 0.3}


@dataclass(frozen=True)
class CrossValidation:
    """Each learner's out-of-fold scores, and the probabilities of their blend."""

    learners: list[Learner]  # ours, at the sizes that the race chose
    scores: Array  # (learners, tested rows, classes): our learners', and then the user's
    first_scores: Array  # the same from the first deal alone; ``scores`` are the mean of all deals
    prior: Prior  # of the blend
    oof: OutOfFold  # the blend's probabilities for the scored rows
    reference_scores: Array  # (our learners, reference rows of one split after another, classes)
    own: dict[Hashable, list[OwnEstimator]]  # the user's learners, as fitted to each split


def cross_validate_blend(
    sample: Sample,
    cv: Splitter,
    splits: Sequence[EncodedSplit],
    repeated: Sequence[EncodedSplit],
    own: OwnScores,
    rng: np.random.Generator,
    run: Runner,
) -> CrossValidation:
    """Score our learners out of fold, and blend them with the user's.

    ``splits`` and ``own`` are those of ``cv.every_split()``, and ``repeated`` those of
    ``cv.repeated_splits()``. The user's learners are not repeated: they may be slow, and the mean
    of several fits would flatter one that is unsteady.
    """
    raced = race_and_score(splits, cv, sample.rows, run)
    averaged = _over_repeats(raced, cv, repeated, run)
    scores = np.array([*averaged, *own.scores], np.float32)
    expected = [_PRIOR_WEIGHTS.get(learner.name, 0) for learner in raced.learners]
    prior = Prior(np.append(expected, np.zeros(len(own.scores))), strength=cv.smallness)
    oof = blend_sample(scores, sample, cv, rng=rng, run=run, prior=prior)
    return CrossValidation(
        learners=raced.learners,
        scores=scores,
        first_scores=np.array([*raced.scores, *own.scores], np.float32) if repeated else scores,
        prior=prior,
        oof=replace(oof, growth_allowance=raced.growth_allowance),
        reference_scores=raced.reference_scores,
        own=own.fits,
    )


def _over_repeats(
    raced: "Raced", cv: Splitter, repeated: Sequence[EncodedSplit], run: Runner
) -> Array:
    """Fit the learners to the further deals, and average each one's scores over all the deals.

    Returns (learners, tested rows, classes). A learner that is not repeated keeps its first scores.
    """
    if not repeated:
        return raced.scores
    quick = {
        position: stand_in
        for position, learner in enumerate(raced.learners)
        if (stand_in := learner.for_repeats())
    }
    later = cross_validate(list(quick.values()), repeated, run)
    scores = raced.scores.copy()
    scores[list(quick)] = cv.averaged(np.concatenate([scores[list(quick)], later], axis=1))
    return scores


def learning(description: str, progress: bool | None) -> AbstractContextManager[Runner]:
    """Open a runner as ``estimating`` does, for work that fits our learners."""
    import sklearn.ensemble  # noqa: F401  (its threads can be limited only once it is loaded)

    return estimating(description, progress)


def ladders(n_rows: int) -> list[Ladder]:
    """List a few learners that fail differently, the costliest first, each at all of its sizes.

    The settings were chosen on the tuning part of benchmarks/accuracy.py and on public tables with
    mixed columns. ``n_rows`` is the size of the sample.
    """
    boosted = partial(BoostedTrees, name="boosted trees", max_rows=20_000)
    largest = boosted(
        max_leaf_nodes=64, n_rounds=320, learning_rate=0.15, max_rows=n_rows, bins_per_unit=128
    )
    forest = partial(ExtraTrees, name="extra trees")
    deep_forest = partial(forest, max_features=0.45, kinds=_FOR_DEEP_TREES)
    kernel = partial(KernelRidge, name="kernel", kinds=("plain",))
    every: list[Ladder] = [
        [
            boosted(max_leaf_nodes=7, n_rounds=36, learning_rate=0.22, columns=(24, 48)),
            boosted(max_leaf_nodes=16, n_rounds=60, learning_rate=0.19),
            boosted(max_leaf_nodes=40, n_rounds=120, learning_rate=0.15, kinds=_FOR_DEEP_TREES),
            *([largest] if n_rows >= _LARGE_TABLE else []),
        ],
        [
            forest(max_rows=1_500, n_trees=(20, 80), row_budget=38_000, max_columns=24),
            deep_forest(max_rows=5_000, n_trees=(30, 80), row_budget=160_000, max_columns=48),
            deep_forest(max_rows=20_000, n_trees=(40, 80), row_budget=400_000, max_columns=96),
        ],
        [
            kernel(n_landmarks=150, ridge=0.3, max_columns=64, max_rows=6_000),
            kernel(n_landmarks=600, ridge=0.1, max_columns=256),
            kernel(n_landmarks=2_000, ridge=0.03, max_columns=512, max_rows=16_000),
        ],
        [Logistic(name="logistic")],
        [ScreenedLogistic(name="logistic on the strongest columns")],
        [NaiveBayes(name="naive Bayes")],
        [Spreads(name="class spreads")],
        [Shifts(name="class means")],
    ]
    if smallness(n_rows) > 0:
        every.append([RankLogistic(name=_SHRUNK_LOGISTIC)])
    return every


@dataclass(frozen=True)
class Raced:
    """The learners that suit a table, cross-validated."""

    learners: list[Learner]
    scores: Array  # (learners, tested rows, classes)
    reference_scores: Array  # (learners, reference rows of one split after another, classes)
    # The largest share of the loss that a learner took away in the step to its largest size, if it
    # could still make use of a larger one. Otherwise 0.
    growth_allowance: float


def race_and_score(splits: Sequence[EncodedSplit], cv: Splitter, rows: Rows, run: Runner) -> Raced:
    """Choose the learners and their sizes on the trial split, and then score every split.

    ``splits`` are those of ``cv.every_split()``, encoded, and ``rows`` are the sample's. If the
    trial's test rows say too little, every learner stays, at its first size.
    """
    trial = cv.trial()
    race = Race(ladders(len(rows)), splits[trial], rows.take(cv.every_split()[trial].test), run)
    if race.evidence() >= _MIN_EVIDENCE:
        race.grow()
        race.drop()

    learners = race.learners()
    others = [split for position, split in enumerate(splits) if position != trial]
    scores = cross_validate(learners, others, run)
    # The race has scored the trial split already, so its scores are put in their place.
    n_before_trial = sum(len(split.test) for split in splits[:trial])
    before, after = np.split(scores, [n_before_trial], axis=1)
    scores = np.concatenate([before, list(race.scores.values()), after], axis=1)
    is_tested = np.concatenate([np.arange(len(split.test)) < split.n_tested for split in splits])
    return Raced(learners, scores[:, is_tested], scores[:, ~is_tested], race.growth_allowance)


class Race:
    """A greedy search, on one split, for the learners to blend and the size of each.

    An *entry* is a ladder's index. The race begins with every learner at its first size.

    Attributes
    ----------
    sizes : dict
        For each entry that is still in the race, the index of its present size.
    scores : dict
        For the same entries, the (rows, classes) scores of the split's test and reference rows.
    growth_allowance : float
        As in ``Raced``.
    """

    def __init__(self, ladders: list[Ladder], split: EncodedSplit, test: Rows, run: Runner) -> None:
        self._ladders, self._split, self._test, self._run = ladders, split, test, run
        self.sizes = dict.fromkeys(range(len(ladders)), 0)
        self.scores = dict(enumerate(cross_validate(self.learners(), [split], run)))
        self.growth_allowance = 0.0

    def learners(self) -> list[Learner]:
        """List the learners that are still in the race, unfitted and at their present sizes."""
        return [self._ladders[entry][size] for entry, size in self.sizes.items()]

    def evidence(self) -> float:
        """Return the total entropy of the test labels in nats, or 0 if a class is absent."""
        counts = np.bincount(self._test.y)
        counts = counts[counts > 0]
        if len(counts) < self._test.n_classes:
            return 0.0
        return float(-counts @ np.log(counts / counts.sum()))

    def grow(self) -> None:
        """Move each learner up its ladder while the gain is worthwhile and beyond noise.

        Learners that already matter to the blend go first. If one of them is still growing after a
        step, there is more to learn, and those that waited are tried too.
        """
        entries = [entry for entry in self.sizes if len(self._ladders[entry]) > 1]
        if self._losses(self.scores).sum() < _STRONG_SIGNAL:
            growing = entries
        else:
            growing = [entry for entry in entries if self._gain_from(entry) >= _MIN_GAIN_TO_TRY]
        waiting = [entry for entry in entries if entry not in growing]
        tried_size = dict.fromkeys(entries, 0)
        last_gain = dict.fromkeys(entries, 0.0)
        while growing:
            tried_size |= {entry: tried_size[entry] + 1 for entry in growing}
            larger = [self._ladders[entry][tried_size[entry]] for entry in growing]
            tried = dict(
                zip(growing, cross_validate(larger, [self._split], self._run), strict=True)
            )
            before = self.scores.copy()
            losses = self._losses(self.scores)
            growing = []
            for (entry, scores), learner in zip(tried.items(), larger, strict=True):
                gains = losses - self._losses(before | {entry: scores})
                gain = gains.sum()
                standard_error = gains.std() * np.sqrt(len(gains))  # of a sum of paired differences
                pays = gain >= max(_MIN_GAIN_TO_GROW, standard_error)
                if pays:
                    self.sizes[entry] = tried_size[entry]
                    self.scores[entry] = scores
                if learner is not self._ladders[entry][-1]:
                    if pays or last_gain[entry] >= _MIN_GAIN_TO_RETRY:
                        growing.append(entry)
                elif pays and learner.could_grow(len(self._split.rows)):
                    self.growth_allowance = max(self.growth_allowance, gain / losses.sum())
                last_gain[entry] = gain
            if growing:
                growing = growing + waiting
                waiting = []

    def drop(self) -> None:
        """Remove, one at a time, the learners that add next to nothing to the blend.

        Learners of one size always stay: they cost too little to be worth the risk.
        """
        for entry in [entry for entry in self.sizes if len(self._ladders[entry]) > 1]:
            if self._gain_from(entry) < _MIN_GAIN_TO_KEEP:
                del self.sizes[entry], self.scores[entry]

    def _gain_from(self, entry: int) -> float:
        """Return how much the blend's loss would rise without this entry."""
        others = {other: scores for other, scores in self.scores.items() if other != entry}
        return float(self._losses(others).sum() - self._losses(self.scores).sum())

    def _losses(self, scores: dict[int, Array]) -> Array:
        return held_out_losses(np.array(list(scores.values())), self._test, self._split.seed)


def held_out_losses(scores: Array, test: Rows, seed: int) -> Array:
    """Blend (learners, rows, classes) scores, and return each test row's part in the log loss.

    The result is (test rows,), scaled so that guessing by the class shares sums to 1. The blend is
    fitted on these same rows. Any reference rows after them in ``scores`` are ignored.
    """
    scores = scores[:, : len(test)]
    blend = Blend(_BLEND_ELEMENTS).fit(scores, test, np.random.default_rng(seed))
    of_label = blend.predict_proba(scores)[np.arange(len(test)), test.y]
    log_likelihood_of_guessing = test.totals() @ np.log(test.shares())
    return np.asarray(np.log(of_label) * test.weights / log_likelihood_of_guessing)
