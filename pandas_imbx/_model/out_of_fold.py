"""Blends the learners' cross-validated scores. Every score is a function of the outcome."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pandas_imbx._model.blend import Blend
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.splits import Split, places_in
from pandas_imbx._model.splitters import Splitter
from pandas_imbx._parallel import Runner
from pandas_imbx._typing import Array


@dataclass(frozen=True)
class Predicted(Rows):
    """Rows, with class probabilities from learners that did not train on them."""

    probabilities: Array  # (rows, classes), at the class shares of the training rows

    def weight_of_errors(self) -> Array:
        """Hard rows of a vast class are drawn more often, so each stands for fewer.

        Each class is judged by as many of its hardest rows as the smallest class has.
        """
        sizes, ratios = np.bincount(self.y), np.ones(self.n_classes)
        for c in np.flatnonzero(sizes):
            weights, own = self.weights[self.y == c], self.probabilities[self.y == c, c]
            if np.ptp(weights):
                hardest = np.argsort(own, kind="stable")[: sizes[sizes > 0].min()]
                ratios[c] = min(weights[hardest].mean() / weights.mean(), 1)
        return ratios


@dataclass(frozen=True)
class OutOfFold(Predicted):
    """The scored rows.

    ``calibration[s]`` holds the training rows of split s on which its blend was fitted. A rule
    chosen on them has seen no label of the rows that split s scores.
    """

    split: Array
    calibration: list[Predicted]
    blends: list[Blend]
    cv: Splitter
    unfinished: float = 0.0  # the share of the loss that larger learners might still take away

    def spread_to(self, rows: Rows, stand_in: Array) -> "OutOfFold":
        """Other rows, each with the outcome of one of these."""
        return replace(self.take(stand_in), **vars(rows))


def blend_scores(
    scores: Array, rows: Rows, cv: Splitter, rng: np.random.Generator, run: Runner
) -> OutOfFold:
    """A split's blend is fitted on those of its training rows that some other split has tested.

    ``scores`` are those of ``cv.tested()``, in that order.
    """
    place = places_in(cv.tested(), len(rows))

    def blend_split(split: Split, rng: np.random.Generator) -> tuple[Blend, Predicted, Array]:
        known = split.train[place[split.train] >= 0]
        known_rows, known_scores = rows.take(known), scores.take(place[known], axis=1)
        blend = Blend().fit(known_scores, known_rows, rng)
        calibration = Predicted(**vars(known_rows), probabilities=blend.predict_proba(known_scores))
        return blend, calibration, blend.predict_proba(scores.take(place[split.test], axis=1))

    streams = zip(cv.splits, rng.spawn(len(cv.splits)), strict=True)
    outcomes = run([partial(blend_split, split, stream) for split, stream in streams])
    return OutOfFold(
        **vars(rows.take(cv.scored())),
        probabilities=np.concatenate([probabilities for *_, probabilities in outcomes]),
        split=np.repeat(np.arange(len(cv.splits)), [len(split.test) for split in cv.splits]),
        calibration=[calibration for _, calibration, _ in outcomes],
        blends=[blend for blend, *_ in outcomes],
        cv=cv,
    )
