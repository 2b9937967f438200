"""The learners that grow trees: extra trees and gradient boosting, both from scikit-learn.

Each predicts with scikit-learn's objects until it is *exported*, and then with a ``Forest``.
"""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from pandas_imbx._encoding.design_matrix import DesignMatrix, block
from pandas_imbx._encoding.screening import Screened
from pandas_imbx._learners.fitting import Learner
from pandas_imbx._learners.forest import Forest, by_class, forest_of_trees, forests_of_booster
from pandas_imbx._numerics import Array, log_shares
from pandas_imbx._sample.rows import subsample

# These were set on the tuning part of benchmarks/accuracy.py and on public tables.
_MIN_COLUMNS = 12  # that the extra trees get, however few passed the screen
# A floor is added to each class's share of the votes, since no vote is not a probability of 0.
_VOTE_FLOOR_SHARE = 0.1  # of the class's share of the fitted rows
_VOTE_FLOOR_RANGE = (0.005, 0.02)  # the lowest and the highest floor
_MAX_LEAF_ELEMENTS = 300_000  # rows times classes in one tree, which keeps a forest near 200 MB


@dataclass(kw_only=True)
class ExtraTrees(Learner):
    """Extremely randomised trees (Geurts, Ernst and Wehenkel 2006), each on a fresh subsample.

    They are fitted one by one, because a lone tree, unlike scikit-learn's forest, can skip the
    input checks that are unsafe on threads.
    """

    max_rows: int  # for each tree
    n_trees: tuple[int, int]  # the fewest and the most
    row_budget: int = 0  # trees times rows: a small table gets more trees
    max_columns: int
    max_features: float = 0.35  # the share of the columns that is tried at each node
    min_samples_leaf: int = 1
    forest_: Forest | None = field(default=None, init=False)  # once it is exported

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        # Take the columns with a sign of signal, and as many again that may matter beside those.
        width = np.clip(2 * len(train.screen.relevant), _MIN_COLUMNS, self.max_columns)
        self.columns_ = self.ranking(train)[:width]
        x = np.ascontiguousarray(train.design.values[:, self.columns_])
        # The squared error of one-hot labels is the Gini impurity. Two classes need one column.
        one_hot = y[:, None].astype(float) if y.max() == 1 else np.eye(y.max() + 1)[y]
        rng = self.rng()
        state = np.random.RandomState(self.random_state)
        self.trees_ = []
        for _ in range(np.clip(self.row_budget // len(y), *self.n_trees)):
            fit = subsample(y, min(self.max_rows, _MAX_LEAF_ELEMENTS // one_hot.shape[1]), rng)
            tree = ExtraTreeRegressor(
                max_features=int(np.ceil(self.max_features * len(self.columns_))),
                min_samples_leaf=self.min_samples_leaf,
                random_state=state,
            )
            with config_context(skip_parameter_validation=True):
                tree.fit(x[fit], one_hot[fit], _unless_equal(sample_weight[fit]), check_input=False)
            self.trees_.append(tree)
        self.shares_ = np.bincount(y[fit]) / len(fit)  # Every tree's subsample has these shares.
        self.floors_ = np.clip(_VOTE_FLOOR_SHARE * self.shares_, *_VOTE_FLOOR_RANGE)
        return self

    def decision_function(self, design: DesignMatrix) -> Array:
        x = np.ascontiguousarray(design.values[:, self.columns_])
        if self.forest_:
            votes = self.forest_.total(x) / len(self.forest_.roots)
        else:
            total: Any = sum(tree.predict(x, check_input=False) for tree in self.trees_)
            votes = total.reshape(len(x), -1) / len(self.trees_)
        if len(self.shares_) == 2:
            votes = np.hstack([1 - votes, votes])
        return np.asarray(np.log((votes + self.floors_) / self.shares_))

    def exported(self, design: DesignMatrix) -> Self:
        self.forest_ = forest_of_trees([tree.tree_ for tree in vars(self).pop("trees_")])
        return self

    def for_repeats(self) -> Learner:
        """Return a copy that grows the fewest trees, since the deals are averaged."""
        return replace(self, row_budget=0)

    def could_grow(self, n_rows: int) -> bool:
        return self.max_rows < n_rows


@dataclass(kw_only=True)
class BoostedTrees(Learner):
    """Histogram gradient boosting, on the rounded normal scores of the leading columns.

    With over two classes, each round grows a tree for each class. More classes therefore get fewer,
    longer steps, so that the number of trees grows only as the root of theirs.
    """

    max_leaf_nodes: int
    n_rounds: int  # for two classes
    learning_rate: float  # likewise
    max_cells: int = 480_000  # rows times columns, which sets how many columns it gets
    columns: tuple[int, int] = (32, 160)  # the fewest and the most
    bins_per_unit: int = 16  # Rounded normal scores spare the booster its search for quantiles.
    is_thread_safe: ClassVar[bool] = False  # scikit-learn's input checks swap the warning filters.
    forests_: list[Forest] | None = field(default=None, init=False)  # once it is exported

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        from sklearn.ensemble import HistGradientBoostingClassifier

        fit = subsample(y, self.max_rows, self.rng())
        self.columns_ = self.ranking(train)[: np.clip(self.max_cells // len(fit), *self.columns)]
        stride = 1 if y.max() == 1 else np.sqrt(y.max() + 1)
        booster = HistGradientBoostingClassifier(
            max_iter=int(self.n_rounds / stride),
            learning_rate=self.learning_rate * np.sqrt(stride),
            max_leaf_nodes=self.max_leaf_nodes,
            max_features=0.4,
            min_samples_leaf=int(np.clip(len(fit) // 40, 2, 20)),
            l2_regularization=3,
            early_stopping=False,
            random_state=self.random_state,
        )
        booster.fit(self._binned(train.design, fit), y[fit], _unless_equal(sample_weight[fit]))
        self.booster_, self.offsets_ = booster, -log_shares(y[fit])
        return self

    def decision_function(self, design: DesignMatrix) -> Array:
        x = np.ascontiguousarray(self._binned(design, None))
        if self.forests_:
            scores = np.hstack([forest.total(x) for forest in self.forests_])
        else:
            scores = self.booster_.decision_function(x).reshape(len(x), -1)
        return np.asarray(by_class(scores) + self.offsets_)

    def exported(self, design: DesignMatrix) -> Self:
        x = np.ascontiguousarray(self._binned(design, None))
        self.forests_, baseline = forests_of_booster(vars(self).pop("booster_"), x)
        self.offsets_ = self.offsets_ + baseline
        return self

    def for_repeats(self) -> None:
        """Sit out the repeats: it is as slow as all the others, and steadies the blend no more."""

    def _binned(self, design: DesignMatrix, rows: Array | None) -> Array:
        """Round its columns' scores to whole bins, for the rows at these indices or for all."""
        return np.round(block(design.scores, rows, self.columns_) * self.bins_per_unit)


def _unless_equal(sample_weight: Array) -> Array | None:
    """Return None for equal weights, since scikit-learn checks weights, and they slow a fit."""
    return sample_weight if np.ptp(sample_weight) else None
