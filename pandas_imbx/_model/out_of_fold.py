"""Runs the learners and the blend over given splits. Every score is a function of the outcome."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pandas_imbx._model.blend import fit_blend
from pandas_imbx._model.learners import all_learners, learner_scores, prepare_tasks
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.splits import Scheme, Split
from pandas_imbx._model.structure import Encoded
from pandas_imbx._parallel import Runner
from pandas_imbx._typing import Array


@dataclass(frozen=True)
class Predicted(Rows):
    """Rows, with class probabilities from learners that did not train on them."""

    probabilities: Array  # (rows, classes), at the class shares of the training rows


@dataclass(frozen=True)
class OutOfFold(Predicted):
    """The scored rows.

    ``calibration[s]`` holds the training rows of split s on which its blend was fitted. A rule
    chosen on them has seen no label of the rows that split s scores.
    """

    split: Array
    calibration: list[Predicted]
    is_cross_validation: bool

    def spread_to(self, rows: Rows, stand_in: Array) -> "OutOfFold":
        """Other rows, each with the outcome of one of these."""
        return replace(self.take(stand_in), **vars(rows))


def out_of_fold(
    encoded: Encoded, rows: Rows, scheme: Scheme, rng: np.random.Generator, run: Runner
) -> OutOfFold:
    """Class probabilities for the test rows of the scheme's splits."""
    learning, blending = rng.spawn(2)
    tasks = prepare_tasks(encoded, rows, scheme.warm_up + scheme.splits, learning, run)
    scores = learner_scores(tasks, all_learners(rows.n_classes), run)
    return blend_scores(scores, rows, scheme, blending, run)


def blend_scores(
    scores: Array, rows: Rows, scheme: Scheme, rng: np.random.Generator, run: Runner
) -> OutOfFold:
    """A split's blend is fitted on those of its training rows that some other split has tested.

    Where there would be none, the warm-up splits provide them; their rows are not scored.
    """
    splits = scheme.splits
    tested = np.concatenate([split.test for split in scheme.warm_up + splits])

    def blended(split: Split, rng: np.random.Generator) -> tuple[Predicted, Array]:
        known = split.train[np.isin(split.train, tested)]
        blend = fit_blend(scores[:, known], rows.take(known), rng)
        seen, unseen = (blend.probabilities(scores[:, part]) for part in (known, split.test))
        return Predicted(**vars(rows.take(known)), probabilities=seen), unseen

    streams = zip(splits, rng.spawn(len(splits)), strict=True)
    outcomes = run([partial(blended, split, stream) for split, stream in streams])
    return OutOfFold(
        **vars(rows.take(scheme.scored)),
        probabilities=np.concatenate([unseen for _, unseen in outcomes]),
        split=np.repeat(np.arange(len(splits)), [len(split.test) for split in splits]),
        calibration=[seen for seen, _ in outcomes],
        is_cross_validation=scheme.is_cross_validation,
    )
