"""Takes the pipeline over a reading's splits, and then over its whole sample."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import numpy as np

from pandas_imbx._analyses.own_fits import fit_own, score_own
from pandas_imbx._analyses.reading import Reading, once
from pandas_imbx._analyses.sampling import draw_sample, split_sample
from pandas_imbx._model.blend import Blend
from pandas_imbx._model.out_of_fold import OutOfFold, blend_scores
from pandas_imbx._model.pipeline import (
    EncodedSplit,
    Pipeline,
    encode_splits,
    fit_pipeline,
)
from pandas_imbx._model.race import Raced, race_and_score
from pandas_imbx._model.sample import Sample
from pandas_imbx._model.splits import places_in
from pandas_imbx._model.splitters import Splitter
from pandas_imbx._parallel import Runner, estimating, in_turn
from pandas_imbx._scores.rules import kappa_offsets
from pandas_imbx._typing import Array


def learning(description: str, progress: bool | None) -> AbstractContextManager[Runner]:
    import sklearn.ensemble  # noqa: F401  (its threads can be limited only once it is loaded)

    return estimating(description, progress)


@once
def encode(reading: Reading) -> list[EncodedSplit]:
    sample, cv, estimation = draw_sample(reading).sample, split_sample(reading), reading.estimation
    with estimating("encoding", estimation.progress) as run:
        return encode_splits(sample, cv.every_split(), estimation.stream("encode"), run)


@once
def score_learners(reading: Reading) -> Raced:
    sample = draw_sample(reading).sample
    cv = split_sample(reading)
    splits = encode(reading)
    with learning("attainable_kappa", reading.estimation.progress) as run:
        return race_and_score(splits, cv, sample.rows, run)


@once
def every_score(reading: Reading) -> Array:
    """(learners, tested rows, classes): our learners', and then the user's."""
    own = score_own(reading, split_sample(reading).every_split())  # Theirs may fail, so go first.
    return np.array([*score_learners(reading).scores, *own], np.float32)


@once
def predict_out_of_fold(reading: Reading) -> OutOfFold:
    sample = draw_sample(reading).sample
    cv = split_sample(reading)
    scores = every_score(reading)
    with estimating("blending", progress=False) as run:
        oof = blend(scores, sample, cv, reading.estimation.stream("blend"), run)
    return replace(oof, unfinished=score_learners(reading).unfinished)


def blend(
    scores: Array, sample: Sample, cv: Splitter, rng: np.random.Generator, run: Runner
) -> OutOfFold:
    """Probabilities for the scored rows in the frame's order, copies included."""
    stand_in = places_in(cv.scored(), len(sample.rows))[sample.stand_in]
    learned = blend_scores(scores, sample.rows, cv, rng, run)
    return learned.spread_to(sample.drawn_for(cv.scored()), stand_in[stand_in >= 0])


@once
def fit_on_every_row(reading: Reading) -> tuple[Pipeline, Array]:
    """The pipeline, calibrated at the table's class shares, and the best kappa's class offsets."""
    sample = draw_sample(reading).sample
    cv = split_sample(reading)
    scores = every_score(reading)
    tested, rng = sample.rows.take(cv.tested()), reading.estimation.stream("model")
    to_table = sample.rows.totals() / tested.totals()
    tested = replace(tested, weights=tested.weights * to_table[tested.y])
    train = sample.drawn.typical(np.arange(len(sample.drawn)))
    learners = score_learners(reading).learners
    with in_turn("model", reading.estimation.progress) as run:
        own = run([partial(fit_own, reading, name, train) for name in reading.learners])
    with learning("model", reading.estimation.progress) as run:
        fitted = Blend().fit(scores, tested, rng)
        pipeline = replace(fit_pipeline(sample, learners, fitted, rng, run), own=own)
        return pipeline, kappa_offsets(fitted.predict_proba(scores), tested.weights)
