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

# Both are judgements.
_ROWS_FOR_A_THREAD = 2**13  # to predict at once: enough that NumPy, and not Python, takes the time
_CHECKED_ROWS = 64  # on which an exported learner is held against the fitted one


@dataclass(kw_only=True)
class Learner(ABC):
    """One of our classifiers, which is fitted to a design matrix and gives scores to the blend.

    Its fields are its settings, so ``dataclasses.replace`` gives an unfitted copy. What it learns
    is kept in attributes that end in an underscore.
    """

    name: str
    # Predicting is far cheaper than fitting, and the false alarms that decide kappa for a rare
    # class need many rows to be seen. So every row is predicted, but a fit sees at most so many.
    max_rows: int = 8_000
    kinds: tuple[Kind, ...] = get_args(Kind)  # of the columns that it may use
    random_state: int = 0
    is_thread_safe: ClassVar[bool] = True  # If not, it is fitted on the calling thread.

    @abstractmethod
    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        """Fit to the training rows, whose (rows,) class codes are ``y``.

        ``sample_weight`` has a mean of 1 in each class: class shares are left to the blend.
        """

    @abstractmethod
    def decision_function(self, design: DesignMatrix) -> Array:
        """Score rows as (rows, classes) logits, less the log shares of the fitted classes.

        Splits differ in those shares, which the blend must not take for signal.
        """

    def exported(self, design: DesignMatrix) -> Self:
        """Convert the fitted learner in place to plain arrays, for any thread and for a file.

        ``design`` has a few rows on which the conversion can be checked.
        """
        return self

    def for_repeats(self) -> "Learner | None":
        """Return the learner to fit to a small table's further deals, or None to sit them out."""
        return self

    def could_grow(self, n_rows: int) -> bool:
        """Say whether a larger size could make more of so many training rows."""
        return True

    def ranking(self, train: Screened) -> Array:
        """Return the indices of the columns of its ``kinds``, the most promising first.

        If there are none, it gets the best column of any kind.
        """
        ranking = train.screen.ranking
        is_allowed = np.isin(train.design.kinds[ranking], self.kinds)
        return ranking[is_allowed] if is_allowed.any() else ranking[:1]

    def rng(self) -> np.random.Generator:
        """Start a new generator from ``random_state``, so every call gives the same numbers."""
        return np.random.default_rng(self.random_state)


def fit_learner(learner: Learner, split: EncodedSplit) -> Learner:
    """Fit a copy of the learner to a split's training rows, with the split's seed."""
    unfitted = replace(learner, random_state=split.seed)
    return unfitted.fit(split.train, split.rows.y, split.rows.weights_within_classes())


def cross_validate(
    learners: Sequence[Learner], splits: Sequence[EncodedSplit], run: Runner
) -> Array:
    """Fit each learner to each split, and return (learners, rows, classes) scores in float32.

    The rows are those of one split's ``test`` after another, with any reference rows.
    """

    def fit_and_score(learner: Learner, split: EncodedSplit) -> Array:
        return fit_learner(learner, split).decision_function(split.test)

    scores = for_each_learner(fit_and_score, learners, splits, run)
    return np.concatenate(scores, dtype=np.float32).reshape(len(learners), -1, scores[0].shape[1])


def for_each_learner(
    job: Callable[[Learner, T], U], learners: Sequence[Learner], items: Sequence[T], run: Runner
) -> list[U]:
    """Run the job on every pair of a learner and an item, and list the results learner by learner.

    The jobs of a learner that is not thread-safe run on the calling thread.
    """
    pairs = list(product(learners, items))
    here = [position for position, (learner, _) in enumerate(pairs) if not learner.is_thread_safe]
    return run([partial(job, *pair) for pair in pairs], here)


def fit_to_whole_sample(
    sample: Sample, learners: Sequence[Learner], rng: np.random.Generator, run: Runner
) -> tuple[EncodedSplit, list[Learner]]:
    """Encode the whole sample and fit the learners to it, for a model.

    Returns the encoded sample, which holds the encoder, and the fitted and exported learners.
    """
    split = encode_whole_sample(sample, rng)

    def fit_and_export(learner: Learner, split: EncodedSplit) -> Learner:
        return fit_learner(learner, split).exported(split.train.design.head(_CHECKED_ROWS))

    return split, for_each_learner(fit_and_export, learners, [split], run)


@dataclass(frozen=True)
class Pipeline:
    """The fitted steps of a model, from features to probabilities: encoder, learners and blend."""

    encoder: Encoder
    learners: list[Learner]
    blend: Blend
    own: list[OwnEstimator]  # the user's, which come last in the blend

    def predict_proba(self, features: Features, raw: pd.DataFrame | None) -> Array:
        """Return (rows, classes) probabilities, in the order of the class codes.

        ``raw`` has the same rows as the user's own learners take them, and is needed if there are
        any such learners.
        """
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
        """Return the pipeline without the learners that have no weight in the blend."""
        is_used = self.blend.weights_ > 0
        blend = Blend()
        blend.weights_, blend.intercepts_ = self.blend.weights_[is_used], self.blend.intercepts_
        ours = list(compress(self.learners, is_used))
        own = list(compress(self.own, is_used[len(self.learners) :]))
        return Pipeline(self.encoder, ours, blend, own)
