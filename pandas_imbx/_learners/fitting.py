"""What a learner is, and the one path by which it is fitted to a split's training rows.

Cross-validation takes it once for each split, and scores the test rows. The model takes it once on
all the rows, and keeps what was fitted.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, product
from typing import ClassVar, Self, TypeVar, get_args

import numpy as np
import pandas as pd

from pandas_imbx._encoding.design_matrix import DesignMatrix, Kind
from pandas_imbx._encoding.encoded_splits import EncodedSplit, encode_whole_sample
from pandas_imbx._encoding.screening import Screened
from pandas_imbx._encoding.search import Encoder
from pandas_imbx._learners.blend import Blend
from pandas_imbx._learners.estimators import OwnEstimator
from pandas_imbx._numerics import Array
from pandas_imbx._parallel import Runner, on_threads
from pandas_imbx._sample.rows import Features
from pandas_imbx._sample.sample import Sample

T = TypeVar("T")
U = TypeVar("U")

_ROWS_FOR_A_THREAD = 2**13  # enough that NumPy, and not Python, takes the time
_CHECKED_ROWS = 64


@dataclass(kw_only=True)
class Learner(ABC):
    """Its fields are its settings, so ``dataclasses.replace`` gives an unfitted copy."""

    name: str
    # Predicting is far cheaper than fitting, and the false alarms that decide kappa for a rare
    # class need many rows to be seen. So every row is predicted, but a fit sees at most so many.
    max_rows: int = 8_000
    kinds: tuple[Kind, ...] = get_args(Kind)  # of the columns that it may use
    random_state: int = 0
    is_thread_safe: ClassVar[bool] = True

    @abstractmethod
    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        """``sample_weight`` has a mean of 1 in each class: class shares are left to the blend."""

    @abstractmethod
    def decision_function(self, design: DesignMatrix) -> Array:
        """(rows, classes) on a logit scale, less the log shares of the classes that were fitted.

        Splits differ in those shares, which the blend must not take for signal.
        """

    def exported(self, design: DesignMatrix) -> Self:
        """As plain arrays, for any thread and for a file. These rows check the conversion."""
        return self

    def for_repeats(self) -> "Learner | None":
        """What is fitted in its place when a small table is dealt again, if anything."""
        return self

    def could_grow(self, n_rows: int) -> bool:
        """Whether a larger size could make more of so many training rows."""
        return True

    def ranking(self, train: Screened) -> Array:
        """Its columns, the most promising first. If it has none, it gets the very best."""
        ranking = train.screen.ranking
        is_allowed = np.isin(train.design.kinds[ranking], self.kinds)
        return ranking[is_allowed] if is_allowed.any() else ranking[:1]

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.random_state)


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
    here = [position for position, (learner, _) in enumerate(pairs) if not learner.is_thread_safe]
    return run([partial(job, *pair) for pair in pairs], here)


def fit_to_whole_sample(
    sample: Sample, learners: Sequence[Learner], rng: np.random.Generator, run: Runner
) -> tuple[EncodedSplit, list[Learner]]:
    split = encode_whole_sample(sample, rng)

    def fit_and_export(learner: Learner, split: EncodedSplit) -> Learner:
        return fit_learner(learner, split).exported(split.train.design.head(_CHECKED_ROWS))

    return split, for_each_learner(fit_and_export, learners, [split], run)


@dataclass(frozen=True)
class Pipeline:
    """All that was fitted, kept."""

    encoder: Encoder
    learners: list[Learner]
    blend: Blend
    own: list[OwnEstimator]  # the user's, which come last in the blend

    def predict_proba(self, features: Features, raw: pd.DataFrame | None) -> Array:
        """``raw`` has the same rows, as the user's own learners take them."""
        n_ours = len(self.learners)
        scores = np.empty((len(self.blend.weights_), len(features), len(self.blend.intercepts_)))

        def score(rows: slice) -> None:
            design = self.encoder.transform(features.take(rows))
            for position, learner in enumerate(self.learners):
                scores[position, rows] = learner.decision_function(design)

        starts = range(0, len(features), _ROWS_FOR_A_THREAD)
        on_threads([partial(score, slice(start, start + _ROWS_FOR_A_THREAD)) for start in starts])
        if raw is not None:
            for position, estimator in enumerate(self.own, n_ours):
                scores[position] = estimator.logits(raw)
        return self.blend.predict_proba(scores)

    def trimmed(self) -> "Pipeline":
        """Without the learners that have no weight."""
        is_used = self.blend.weights_ > 0
        blend = Blend()
        blend.weights_, blend.intercepts_ = self.blend.weights_[is_used], self.blend.intercepts_
        ours = list(compress(self.learners, is_used))
        own = list(compress(self.own, is_used[len(self.learners) :]))
        return Pipeline(self.encoder, ours, blend, own)
