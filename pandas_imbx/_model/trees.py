"""The learners that grow trees."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from pandas_imbx._model.design import Design, block
from pandas_imbx._model.learner import Learner, log_shares
from pandas_imbx._model.rows import subsample
from pandas_imbx._model.screening import Screened
from pandas_imbx._typing import Array

# These were set on the tuning part of benchmarks/accuracy.py and on public tables.
_FEWEST_COLUMNS = 12
_VOTE_FLOOR_SHARE, _VOTE_FLOOR_RANGE = 0.1, (0.005, 0.02)  # No vote is not a probability of 0.
_SHALLOW = {"max_leaf_nodes": 8, "learning_rate": 0.13, "max_iter": 90, "max_features": 0.4}
_DEEP = {"max_leaf_nodes": 40, "learning_rate": 0.25, "max_iter": 80, "max_features": 0.7}
_ROWS_TO_STOP_EARLY, _RARE_ROWS_TO_STOP_EARLY = 3_000, 500  # A tenth of them must tell when.
_STILL_LEARNING = 0.05  # the share of the loss that the last third of the rounds took away
_BINS_PER_UNIT = 16  # Rounded normal scores spare the booster its search for quantiles.


@dataclass(kw_only=True)
class ExtraTrees(Learner):
    """Each tree sees rows of its own. A lone tree, unlike a forest, can skip the input checks."""

    max_rows: int = 2_500  # for each tree
    n_trees: tuple[int, int] = (24, 24)  # the fewest and the most
    row_budget: int = 320_000  # trees times rows: a large table is the booster's
    max_columns: int
    only_relevant: bool = True  # If not, it takes as many other columns again.
    max_features: float = 1.0
    min_samples_leaf: int = 1

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        ranking, relevant = train.screen.ranking, train.screen.relevant
        if self.only_relevant:
            self.columns_ = relevant[: self.max_columns]
        else:
            self.columns_ = ranking[: np.clip(2 * len(relevant), _FEWEST_COLUMNS, self.max_columns)]
        x = np.ascontiguousarray(train.design.values[:, self.columns_])
        # The squared error of these is the Gini impurity. The first class follows from the other.
        one_hot = y[:, None].astype(float) if y.max() == 1 else np.eye(y.max() + 1)[y]
        rng, state = self.rng(), np.random.RandomState(self.random_state)
        self.trees_ = []
        for _ in range(np.clip(self.row_budget // len(y), *self.n_trees)):
            fit = subsample(y, self.max_rows, rng)
            tree = ExtraTreeRegressor(
                max_features=int(np.ceil(self.max_features * len(self.columns_))),
                min_samples_leaf=self.min_samples_leaf,
                random_state=state,
            )
            with config_context(skip_parameter_validation=True):
                tree.fit(x[fit], one_hot[fit], _unless_equal(sample_weight[fit]), check_input=False)
            self.trees_.append(tree.tree_)
        self.shares_ = np.bincount(y[fit]) / len(fit)
        return self

    def decision_function(self, design: Design) -> Array:
        x = np.ascontiguousarray(design.values[:, self.columns_])
        votes = sum(tree.predict(x).reshape(len(x), -1) for tree in self.trees_) / len(self.trees_)
        if len(self.shares_) == 2:
            votes = np.hstack([1 - votes, votes])
        floor = np.clip(_VOTE_FLOOR_SHARE * self.shares_, *_VOTE_FLOOR_RANGE)
        return np.asarray(np.log((votes + floor) / self.shares_))


@dataclass(kw_only=True)
class BoostedTrees(Learner):
    """Shallow trees, and deep ones if those were still learning when their rounds ran out."""

    max_cells: int = 480_000  # rows times columns
    min_columns: int = 32
    is_thread_safe: ClassVar[bool] = False  # scikit-learn's input checks swap the warning filters.

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        fit = subsample(y, self.max_rows, self.rng())
        width = max(self.max_cells // max(len(fit), _ROWS_TO_STOP_EARLY), self.min_columns)
        self.columns_ = train.screen.ranking[:width]
        rows = self._binned(train.design, fit), y[fit], _unless_equal(sample_weight[fit])
        self.model_ = self._booster(y[fit], **_SHALLOW).fit(*rows)
        losses = -self.model_.validation_score_
        if len(losses) and losses[-1] < (1 - _STILL_LEARNING) * losses[2 * len(losses) // 3]:
            deep = self._booster(y[fit], **_DEEP).fit(*rows)
            if -deep.validation_score_[-1] < losses[-1]:
                self.model_ = deep
        self.log_shares_ = log_shares(y[fit])
        return self

    def decision_function(self, design: Design) -> Array:
        scores = self.model_.decision_function(self._binned(design, None))
        by_class = scores if scores.ndim == 2 else np.outer(scores, [-0.5, 0.5])
        return np.asarray(by_class - self.log_shares_)

    def _binned(self, design: Design, rows: Array | None) -> Array:
        return np.round(block(design.scores, rows, self.columns_) * _BINS_PER_UNIT)

    def _booster(self, y: Array, max_iter: float, **settings: float) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        sizes = np.bincount(y)
        can_stop = len(y) >= _ROWS_TO_STOP_EARLY and sizes.min() >= _RARE_ROWS_TO_STOP_EARLY
        # More classes get fewer, longer steps, so the trees grow only as the root of their number.
        stride = 1 if len(sizes) == 2 else np.sqrt(len(sizes))
        settings["learning_rate"] *= np.sqrt(stride)
        return HistGradientBoostingClassifier(
            max_iter=int(max_iter / stride),
            min_samples_leaf=int(np.clip(len(y) // 40, 2, 20)),
            l2_regularization=3,
            early_stopping=bool(can_stop),
            random_state=self.random_state,
            **settings,
        )


def _unless_equal(sample_weight: Array) -> Array | None:
    """scikit-learn checks weights, and fits more slowly with them."""
    return sample_weight if np.ptp(sample_weight) else None
