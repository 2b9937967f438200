"""The one fitting path: encode a split's training rows, and fit each learner to them.

Cross-validation takes it once for each split, and scores the test rows. The model takes it once on
all the rows, and keeps what was fitted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TypeVar

import numpy as np
import pandas as pd

from pandas_imbx._model.blend import Blend
from pandas_imbx._model.design import Design
from pandas_imbx._model.encoding import ColumnEncoder
from pandas_imbx._model.estimators import OwnEstimator
from pandas_imbx._model.features import Features
from pandas_imbx._model.learner import Learner
from pandas_imbx._model.levels import ClassCounts
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.sample import Sample
from pandas_imbx._model.screening import Screened
from pandas_imbx._model.search import FeatureSearch
from pandas_imbx._model.splits import Split, inner_folds
from pandas_imbx._parallel import Runner
from pandas_imbx._typing import Array

T = TypeVar("T")
U = TypeVar("U")


class Encoder:
    """From features to a design: the plain columns, and those that the search derives."""

    def fit_transform(
        self,
        train: Features,
        rows: Rows,
        unsampled: dict[int, ClassCounts],
        rng: np.random.Generator,
    ) -> Screened:
        self.columns_, self.search_ = ColumnEncoder().fit(train), FeatureSearch()
        plain, folds = self.columns_.transform(train), inner_folds(rows, rng)
        return self.search_.fit_transform(train, plain, rows, folds, unsampled, rng)

    def transform(self, features: Features) -> Design:
        return self.search_.transform(features, self.columns_.transform(features))


@dataclass(frozen=True)
class EncodedSplit:
    """Both sides of a split, through an encoder that has seen only the training side."""

    encoder: Encoder
    train: Screened
    rows: Rows  # the training rows
    test: Design
    seed: int

    def without(self, is_dropped: Array) -> "EncodedSplit":
        """With these columns of the design hidden from the learners."""
        return replace(
            self, train=self.train._replace(screen=self.train.screen.without(is_dropped))
        )


def encode_split(sample: Sample, split: Split, rng: np.random.Generator) -> EncodedSplit:
    train, encoder = sample.rows.typical(split.train), Encoder()
    rows, unsampled = sample.rows.take(train), sample.counts_for(split)
    screened = encoder.fit_transform(sample.features.take(train), rows, unsampled, rng)
    test = encoder.transform(sample.features.take(split.test))
    return EncodedSplit(encoder, screened, rows, test, seed=int(rng.integers(2**31)))


def encode_splits(
    sample: Sample, splits: Sequence[Split], rng: np.random.Generator, run: Runner
) -> list[EncodedSplit]:
    streams = zip(splits, rng.spawn(len(splits)), strict=True)
    return run([partial(encode_split, sample, split, stream) for split, stream in streams])


def fit_learner(learner: Learner, split: EncodedSplit) -> Learner:
    unfitted = replace(learner, random_state=split.seed)
    return unfitted.fit(split.train, split.rows.y, split.rows.weights_within_classes())


def cross_validate(
    learners: Sequence[Learner], splits: Sequence[EncodedSplit], run: Runner
) -> Array:
    """(learners, test rows, classes): the learners' scores for one split after another."""

    def fit_and_score(learner: Learner, split: EncodedSplit) -> Array:
        return fit_learner(learner, split).decision_function(split.test)

    scores = for_each_learner(fit_and_score, learners, splits, run)
    return np.concatenate(scores, dtype=np.float32).reshape(len(learners), -1, scores[0].shape[1])


def for_each_learner(
    job: Callable[[Learner, T], U], learners: Sequence[Learner], items: Sequence[T], run: Runner
) -> list[U]:
    """Runs the job on every item, for one learner after another."""
    pairs = list(product(learners, items))
    here = [place for place, (learner, _) in enumerate(pairs) if not learner.is_thread_safe]
    return run([partial(job, *pair) for pair in pairs], here)


@dataclass(frozen=True)
class Pipeline:
    """All that was fitted, kept."""

    encoder: Encoder
    learners: list[Learner]
    blend: Blend
    own: Sequence[OwnEstimator] = ()  # the user's, which come last in the blend

    def predict_proba(self, features: Features, raw: pd.DataFrame, run: Runner) -> Array:
        def score(learner: Learner, design: Design) -> Array:
            return learner.decision_function(design)

        scores = for_each_learner(score, self.learners, [self.encoder.transform(features)], run)
        scores += [estimator.logits(raw[estimator.dtypes_.index]) for estimator in self.own]
        return self.blend.predict_proba(np.array(scores))


def fit_pipeline(
    sample: Sample, learners: Sequence[Learner], blend: Blend, rng: np.random.Generator, run: Runner
) -> Pipeline:
    """On the whole sample. The blend was fitted on the learners' cross-validated scores."""
    everything = Split(train=np.arange(len(sample.rows)), test=np.empty(0, np.intp))
    split = encode_split(sample, everything, rng)
    return Pipeline(split.encoder, for_each_learner(fit_learner, learners, [split], run), blend)
