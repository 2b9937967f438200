"""Refits light learners without some columns, always on the same splits and seeds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from pandas_imbx._analyses.fitting import blend, encode, learning
from pandas_imbx._analyses.reading import Reading
from pandas_imbx._analyses.sampling import draw_sample, split_sample
from pandas_imbx._model.design import Design
from pandas_imbx._model.learners import light_learners
from pandas_imbx._model.pipeline import EncodedSplit, cross_validate
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.sample import Sample
from pandas_imbx._model.splitters import Splitter
from pandas_imbx._parallel import Runner, in_sequence
from pandas_imbx._scores.table import OF_PROBABILITIES, measure, no_skill, sign
from pandas_imbx._scores.uncertainty import Measured, kappa_step, paired_interval
from pandas_imbx._typing import Array, Score

_SEEDS = 3


@dataclass(frozen=True)
class Refitter:
    reading: Reading
    score: Score
    sample: Sample
    cv: Splitter
    splits: list[EncodedSplit]
    scored_rows: Rows

    def without(self, is_dropped: Callable[[Design], Array], run: Runner = in_sequence) -> Measured:
        splits = [split.without(is_dropped(split.train.design)) for split in self.splits]
        if not all(len(split.train.screen.ranking) for split in splits):
            return Measured(self.no_skill(), np.zeros(len(self.scored_rows)))
        scores = cross_validate(light_learners(), splits, run)
        rng = self.reading.estimation.stream("refit")
        oof = blend(scores, self.sample, self.cv, rng, run)
        return measure(self.score, oof, self.reading.positive())

    def whole(self, run: Runner) -> Measured:
        """Averaged over a few seeds, since its luck would pass for a loss in every comparison."""
        reseeded = (
            replace(self, splits=[replace(split, seed=split.seed + n) for split in self.splits])
            for n in range(_SEEDS)
        )
        return Measured.mean([refitter.without_features([], run) for refitter in reseeded])

    def without_features(self, features: Array | list[int], run: Runner = in_sequence) -> Measured:
        def is_made_from_one(design: Design) -> Array:
            return np.asarray(np.isin(design.sources, features).any(axis=1))

        return self.without(is_made_from_one, run)

    def no_skill(self) -> float:
        return no_skill(self.score, self.scored_rows, self.reading.positive())

    def loss(self, whole: Measured, reduced: Measured) -> list[float]:
        """How much worse the second is, and the ends of its paired interval."""
        rows, level = self.scored_rows, self.reading.estimation.confidence_level
        better, worse = (whole, reduced) if sign(self.score) > 0 else (reduced, whole)
        step = 0 if self.score in OF_PROBABILITIES else kappa_step(rows)
        return [better.value - worse.value, *paired_interval(better, worse, rows, level, step)]


@contextmanager
def refitting(
    reading: Reading, score: Score, description: str
) -> Iterator[tuple[Refitter, Runner]]:
    sample, cv = draw_sample(reading).sample, split_sample(reading)
    refitter = Refitter(reading, score, sample, cv, encode(reading), sample.drawn_for(cv.scored()))
    with learning(description, reading.estimation.progress) as run:
        yield refitter, run
