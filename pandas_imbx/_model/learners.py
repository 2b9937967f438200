"""A few learners that fail differently, and the sizes to which each can grow.

The settings were chosen on the tuning part of benchmarks/accuracy.py and on public tables with
mixed columns.
"""

from functools import partial

from pandas_imbx._model.design import Kind
from pandas_imbx._model.kernel import KernelRidge
from pandas_imbx._model.learner import Learner
from pandas_imbx._model.linear import Logistic, ScreenedLogistic
from pandas_imbx._model.naive import NaiveBayes, Shifts, Spreads
from pandas_imbx._model.trees import BoostedTrees, ExtraTrees

#: One learner at each of its sizes, from the smallest.
Ladder = list[Learner]


# Deep trees find a level's rows for themselves, and are misled by the noise in its class shares.
_FOR_DEEP_TREES: tuple[Kind, ...] = ("plain", "count", "difference", "quotient", "product", "text")


def ladders() -> list[Ladder]:
    """The costliest first."""
    boosted = partial(BoostedTrees, name="boosted trees", max_rows=20_000)
    forest = partial(ExtraTrees, name="extra trees")
    deep_forest = partial(forest, max_features=0.45, kinds=_FOR_DEEP_TREES)
    kernel = partial(KernelRidge, name="kernel", kinds=("plain",))
    return [
        [
            boosted(max_leaf_nodes=7, n_rounds=36, learning_rate=0.22, columns=(24, 48)),
            boosted(max_leaf_nodes=16, n_rounds=60, learning_rate=0.19),
            boosted(max_leaf_nodes=40, n_rounds=120, learning_rate=0.15, kinds=_FOR_DEEP_TREES),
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


def light_learners() -> list[Learner]:
    """For refitting dozens of times."""
    forest = ExtraTrees(
        name="extra trees",
        max_rows=2_500,
        n_trees=(10, 10),
        max_columns=16,
        max_features=0.5,
        min_samples_leaf=3,
    )
    return [forest, ScreenedLogistic(name="logistic", max_rows=4_000, n_others=30)]
