"""Lets the effort follow the table: on one split, learners grow while that pays, or drop out.

Every choice follows from held-out loss, and none from the clock, so results repeat.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pandas_imbx._model.blend import Blend
from pandas_imbx._model.learner import Learner
from pandas_imbx._model.learners import Ladder, ladders
from pandas_imbx._model.pipeline import EncodedSplit, cross_validate
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.splitters import Splitter
from pandas_imbx._parallel import Runner
from pandas_imbx._typing import Array

# Gains are shares of the log loss of guessing; one of 0.01 is worth about 0.005 of kappa. These
# were set on public tables, for accuracy against the time of benchmarks/real_accuracy.py.
_WORTH_KEEPING, _WORTH_TRYING, _WORTH_GROWING = 0.001, 0.003, 0.004
# With less of that loss left, a learner that adds nothing while small often leads when large.
_STRONG_SIGNAL = 1 / 3
_LEAST_EVIDENCE = 150  # nats in the held-out labels; with fewer, luck would decide the race
_BLEND_CELLS = 10_000


@dataclass(frozen=True)
class Raced:
    """The learners that suit a table, cross-validated."""

    learners: list[Learner]
    scores: Array  # (learners, tested rows, classes)
    # Of the loss, the share that learners took away in the step that brought them to their cap.
    unfinished: float


def race_and_score(splits: Sequence[EncodedSplit], cv: Splitter, rows: Rows, run: Runner) -> Raced:
    """``splits`` are those of ``cv.every_split()``, encoded."""
    trial = cv.trial()
    race = Race(ladders(), splits[trial], rows.take(cv.every_split()[trial].test), run)
    if race.evidence() >= _LEAST_EVIDENCE:
        race.grow()
        race.drop()

    learners = race.learners()
    others = [split for place, split in enumerate(splits) if place != trial]
    scores = cross_validate(learners, others, run)
    before, after = np.split(scores, [sum(len(split.test) for split in splits[:trial])], axis=1)
    scores = np.concatenate([before, list(race.scores.values()), after], axis=1)
    return Raced(learners, scores, race.unfinished)


class Race:
    """``sizes`` and ``scores`` have an entry for each ladder that is still in it."""

    def __init__(self, ladders: list[Ladder], split: EncodedSplit, test: Rows, run: Runner) -> None:
        self._ladders, self._split, self._test, self._run = ladders, split, test, run
        self.sizes = dict.fromkeys(range(len(ladders)), 0)
        self.scores = dict(enumerate(cross_validate(self.learners(), [split], run)))
        self.unfinished = 0.0

    def learners(self) -> list[Learner]:
        return [self._ladders[entry][size] for entry, size in self.sizes.items()]

    def evidence(self) -> float:
        counts = np.bincount(self._test.y)
        counts = counts[counts > 0]
        if len(counts) < self._test.n_classes:
            return 0.0
        return float(-counts @ np.log(counts / counts.sum()))

    def grow(self) -> None:
        """Learners that matter go first. If that clearly pays, there is more to learn for all."""
        entries = [entry for entry in self.sizes if len(self._ladders[entry]) > 1]
        if self._losses(self.scores).sum() < _STRONG_SIGNAL:
            growing = entries
        else:
            growing = [entry for entry in entries if self._worth_of(entry) >= _WORTH_TRYING]
        waiting = [entry for entry in entries if entry not in growing]
        while growing:
            larger = [self._ladders[entry][self.sizes[entry] + 1] for entry in growing]
            tried = dict(
                zip(growing, cross_validate(larger, [self._split], self._run), strict=True)
            )
            before, losses, growing = self.scores.copy(), self._losses(self.scores), []
            for (entry, scores), learner in zip(tried.items(), larger, strict=True):
                gains = losses - self._losses(before | {entry: scores})
                gain, error = gains.sum(), gains.std() * np.sqrt(len(gains))
                if gain < max(_WORTH_GROWING, error):
                    continue
                self.sizes[entry], self.scores[entry] = self.sizes[entry] + 1, scores
                if learner is not self._ladders[entry][-1]:
                    growing.append(entry)
                elif learner.could_grow(len(self._split.rows)):
                    self.unfinished = max(self.unfinished, gain / losses.sum())
            if growing:
                growing, waiting = growing + waiting, []

    def drop(self) -> None:
        """Learners of one size cost too little to be worth the risk."""
        for entry in [entry for entry in self.sizes if len(self._ladders[entry]) > 1]:
            if self._worth_of(entry) < _WORTH_KEEPING:
                del self.sizes[entry], self.scores[entry]

    def _worth_of(self, entry: int) -> float:
        others = {other: scores for other, scores in self.scores.items() if other != entry}
        return float(self._losses(others).sum() - self._losses(self.scores).sum())

    def _losses(self, scores: dict[int, Array]) -> Array:
        """Each held-out row's part in their blend's log loss, where guessing sums to 1."""
        stacked, test, shares = np.array(list(scores.values())), self._test, self._test.shares()
        blend = Blend(_BLEND_CELLS).fit(stacked, test, np.random.default_rng(self._split.seed))
        of_label = blend.predict_proba(stacked)[np.arange(len(test)), test.y]
        return np.asarray(np.log(of_label) * test.weights / (test.totals() @ np.log(shares)))
