"""A few quick learners that fail differently.

The settings were chosen on the tuning part of benchmarks/accuracy.py and on public tables with
mixed columns.
"""

from pandas_imbx._model.learner import Learner
from pandas_imbx._model.linear import KernelLogistic, Logistic, ScreenedLogistic
from pandas_imbx._model.naive import NaiveBayes, Shifts, Spreads
from pandas_imbx._model.trees import BoostedTrees, ExtraTrees

_MOST_BOOSTED_CLASSES = 10  # Boosting grows a tree for each class in each round.


def default_learners(n_classes: int) -> list[Learner]:
    learners = [
        # Grown out in full, so that it acts like nearest neighbours.
        ExtraTrees(
            name="extra trees",
            n_trees=(24, 80),
            max_columns=40,
            only_relevant=False,
            max_features=0.35,
        ),
        # Only the strongest columns, so that noise does not blur a sharp boundary.
        ExtraTrees(name="trees on the strongest columns", max_columns=10, min_samples_leaf=4),
        KernelLogistic(name="kernel"),
        ScreenedLogistic(name="logistic on the strongest columns"),
        Logistic(name="logistic"),
        Shifts(name="class means"),
        Spreads(name="class spreads"),
        NaiveBayes(name="naive Bayes"),
    ]
    if n_classes <= _MOST_BOOSTED_CLASSES:
        learners.insert(0, BoostedTrees(name="boosted trees", max_rows=20_000))
    return learners


def light_learners() -> list[Learner]:
    """For refitting dozens of times."""
    forest = ExtraTrees(
        name="extra trees",
        n_trees=(10, 10),
        max_columns=16,
        max_features=0.5,
        min_samples_leaf=3,
    )
    return [forest, ScreenedLogistic(name="logistic", max_rows=4_000, n_others=30)]
