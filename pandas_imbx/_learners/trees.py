"""The learners that grow trees."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from pandas_imbx._encoding.design import Design, block
from pandas_imbx._encoding.screening import Screened
from pandas_imbx._learners.fitting import Learner, log_shares
from pandas_imbx._learners.forest import Forest, Nodes
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import subsample

# These were set on the tuning part of benchmarks/accuracy.py and on public tables.
_FEWEST_COLUMNS = 12
_VOTE_FLOOR_SHARE, _VOTE_FLOOR_RANGE = 0.1, (0.005, 0.02)  # No vote is not a probability of 0.
_MOST_LEAF_CELLS = 300_000  # rows times classes in one tree, which keeps a forest near 200 MB


@dataclass(kw_only=True)
class ExtraTrees(Learner):
    """Each tree sees rows of its own. A lone tree, unlike a forest, can skip the input checks."""

    max_rows: int  # for each tree
    n_trees: tuple[int, int]  # the fewest and the most
    row_budget: int = 0  # trees times rows: a small table gets more trees
    max_columns: int
    max_features: float = 0.35
    min_samples_leaf: int = 1

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        # Those with a sign of signal, and as many again in case they matter beside those.
        width = np.clip(2 * len(train.screen.relevant), _FEWEST_COLUMNS, self.max_columns)
        self.columns_ = self.ranking(train)[:width]
        x = np.ascontiguousarray(train.design.values[:, self.columns_])
        # The squared error of these is the Gini impurity. The first class follows from the other.
        one_hot = y[:, None].astype(float) if y.max() == 1 else np.eye(y.max() + 1)[y]
        rng = self.rng()
        state = np.random.RandomState(self.random_state)
        trees = []
        for _ in range(np.clip(self.row_budget // len(y), *self.n_trees)):
            fit = subsample(y, min(self.max_rows, _MOST_LEAF_CELLS // one_hot.shape[1]), rng)
            tree = ExtraTreeRegressor(
                max_features=int(np.ceil(self.max_features * len(self.columns_))),
                min_samples_leaf=self.min_samples_leaf,
                random_state=state,
            )
            with config_context(skip_parameter_validation=True):
                tree.fit(x[fit], one_hot[fit], _unless_equal(sample_weight[fit]), check_input=False)
            trees.append(tree.tree_)
        self.forest_ = forest_of_trees(trees)
        self.shares_ = np.bincount(y[fit]) / len(fit)
        self.floors_ = np.clip(_VOTE_FLOOR_SHARE * self.shares_, *_VOTE_FLOOR_RANGE)
        return self

    def decision_function(self, design: Design) -> Array:
        x = np.ascontiguousarray(design.values[:, self.columns_])
        votes = self.forest_.total(x) / len(self.forest_.roots)
        if len(self.shares_) == 2:
            votes = np.hstack([1 - votes, votes])
        return np.asarray(np.log((votes + self.floors_) / self.shares_))

    def could_grow(self, n_rows: int) -> bool:
        return self.max_rows < n_rows


@dataclass(kw_only=True)
class BoostedTrees(Learner):
    """More classes get fewer, longer steps, so the trees grow only as the root of their number."""

    max_leaf_nodes: int
    n_rounds: int
    learning_rate: float
    max_cells: int = 480_000  # rows times columns
    columns: tuple[int, int] = (32, 160)  # the fewest and the most
    bins_per_unit: int = 16  # Rounded normal scores spare the booster its search for quantiles.
    is_thread_safe: ClassVar[bool] = False  # scikit-learn's input checks swap the warning filters.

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
        self.forests_, self.offsets_ = forests_of_booster(booster, log_shares(y[fit]))
        return self

    def decision_function(self, design: Design) -> Array:
        x = np.ascontiguousarray(self._binned(design, None))
        scores = np.hstack([forest.total(x) for forest in self.forests_])
        return np.asarray(_by_class(scores) + self.offsets_)

    def _binned(self, design: Design, rows: Array | None) -> Array:
        return np.round(block(design.scores, rows, self.columns_) * self.bins_per_unit)


def _unless_equal(sample_weight: Array) -> Array | None:
    """scikit-learn checks weights, and fits more slowly with them."""
    return sample_weight if np.ptp(sample_weight) else None


def forest_of_trees(trees: list[Any]) -> Forest:
    """From the ``tree_`` of scikit-learn's regression trees."""
    forest = Forest.of(
        Nodes(
            is_leaf=tree.children_left < 0,
            left=tree.children_left,
            right=tree.children_right,
            column=tree.feature,
            threshold=tree.threshold,
            values=tree.value[:, :, 0],
        )
        for tree in trees
    )
    forest.compiled = trees
    return forest


def forests_of_booster(booster: Any, log_shares: Array) -> tuple[list[Forest], Array]:
    """A forest for each score, and each class's offset. scikit-learn has no public way to them."""
    forests = []
    for of_class in zip(*booster._predictors, strict=True):
        tables = [predictor.nodes for predictor in of_class]
        forests.append(
            Forest.of(
                Nodes(
                    is_leaf=nodes["is_leaf"].astype(bool),
                    left=nodes["left"],
                    right=nodes["right"],
                    column=nodes["feature_idx"],
                    threshold=nodes["num_threshold"],
                    values=nodes["value"][:, None],
                )
                for nodes in tables
            )
        )
    return forests, _by_class(booster._baseline_prediction)[0] - log_shares


def _by_class(scores: Array) -> Array:
    """Two classes have one score, which is the difference of their logits."""
    return scores * [-0.5, 0.5] if scores.shape[1] == 1 else scores
