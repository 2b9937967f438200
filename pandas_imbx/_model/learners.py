"""A few quick learners that fail differently.

Each gives (test rows, classes) on a logit scale, less the log shares of the classes that it saw.
Splits differ in those shares, which the blend must not take for signal. The settings were chosen
on the tuning part of benchmarks/accuracy.py and on public tables with mixed columns.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pandas_imbx._model import naive
from pandas_imbx._model.encoding import Design, block
from pandas_imbx._model.logistic import fit_logistic
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.screening import Screen
from pandas_imbx._model.splits import Split, inner_splits
from pandas_imbx._model.structure import Encoded, find_structure
from pandas_imbx._parallel import Runner
from pandas_imbx._typing import Array

# Predicting is far cheaper than fitting, and the false alarms that decide kappa for a rare class
# need many rows to be seen. So every row is predicted, but a fit sees at most so many.
_LINEAR_ROWS, _BOOSTED_ROWS, _TREE_ROWS = 8_000, 20_000, 2_500
_LINEAR_COLUMNS, _KERNEL_COLUMNS, _TREE_COLUMNS, _SHAPE_COLUMNS = 256, 64, 40, 64
_BOOSTED_CELLS, _FEWEST_BOOSTED_COLUMNS = 480_000, 32
_LIGHT_RIDGE, _MODERATE_RIDGE = 0.1, 3.3
_LANDMARKS, _KERNEL_GAMMA = 150, 0.5  # Gamma is over the columns' total variance.
_WIDE_TREES, _WIDE_TREE_ROWS = (24, 80), 320_000
_FEWEST_FOREST_COLUMNS, _SHARE_TRIED = 12, 0.35
_FOCUSED_TREES, _FOCUSED_COLUMNS, _FOCUSED_LEAF = 24, 10, 4
_LIGHT_TREES, _LIGHT_FOREST_COLUMNS, _LIGHT_LEAF = 10, 16, 3
_LIGHT_ROWS, _LIGHT_COLUMNS = 4_000, 30
_VOTE_FLOOR_SHARE, _VOTE_FLOOR_RANGE = 0.1, (0.005, 0.02)  # No vote is not a probability of 0.
_SHALLOW = {"max_leaf_nodes": 8, "learning_rate": 0.13, "max_iter": 90, "max_features": 0.4}
_DEEP = {"max_leaf_nodes": 40, "learning_rate": 0.25, "max_iter": 80, "max_features": 0.7}
_MOST_BOOSTED_CLASSES = 10  # Boosting grows a tree for each class in each round.
_ROWS_TO_STOP_EARLY, _RARE_ROWS_TO_STOP_EARLY = 3_000, 500  # A tenth of them must tell when.
_STILL_LEARNING = 0.05  # the share of the loss that the last third of the rounds took away
_BINS_PER_UNIT = 16  # Rounded normal scores spare the booster its search for quantiles.


@dataclass(frozen=True)
class Task:
    """One split, encoded and screened on its training rows."""

    design: Design
    screened: Screen
    rows: Rows
    split: Split
    seed: int

    def thinned(self, most: int) -> tuple[Array, Array]:
        fit = self.rows.thin(self.split.train, most, np.random.default_rng(self.seed))
        return fit, self.rows.y[fit]

    def restricted(self, features: Array) -> "Task":
        is_dropped = ~np.isin(self.design.sources, features).all(axis=1)
        return replace(self, screened=self.screened.without(np.asarray(is_dropped)))

    def sides(self, view: Array, fit: Array, columns: Array) -> tuple[Array, Array]:
        return block(view, fit, columns), block(view, self.split.test, columns)


Learner = Callable[[Task], Array]


def prepare_tasks(
    encoded: Encoded, rows: Rows, splits: Sequence[Split], rng: np.random.Generator, run: Runner
) -> list[Task]:
    def prepare(split: Split, rng: np.random.Generator) -> Task:
        split = Split(rows.typical(split.train), split.test)
        structure = find_structure(encoded, rows, split, inner_splits(rows, split.train, rng), rng)
        return Task(structure.design, structure.screened, rows, split, int(rng.integers(2**31)))

    streams = zip(splits, rng.spawn(len(splits)), strict=True)
    return run([partial(prepare, split, stream) for split, stream in streams])


def all_learners(n_classes: int) -> list[Learner]:
    learners: list[Learner] = [
        _wide_forest,
        _focused_forest,
        _kernel,
        _few_strong,
        _linear,
        _shifts,
        _spreads,
        _shapes,
    ]
    return [_boosting, *learners] if n_classes <= _MOST_BOOSTED_CLASSES else learners


def light_learners() -> list[Learner]:
    """For refitting dozens of times."""
    return [_light_forest, _light_linear]


def learner_scores(tasks: Sequence[Task], learners: Sequence[Learner], run: Runner) -> Array:
    """(learners, rows, classes); 0 for the rows that no task tests."""
    # scikit-learn's input checks swap the warning filters, so boosting keeps to one thread.
    n_here = len(tasks) if learners[0] is _boosting else 0
    outcomes = iter(run([partial(learn, task) for learn in learners for task in tasks], n_here))
    rows = tasks[0].rows
    scores = np.zeros((len(learners), len(rows), rows.n_classes), np.float32)
    for of_learner in scores:
        for task in tasks:
            of_learner[task.split.test] = next(outcomes)
    return scores


def _log_shares(y: Array) -> Array:
    return np.asarray(np.log(np.bincount(y) / len(y)))


def _logistic(seen: Array, y: Array, unseen: Array, ridge: float) -> Array:
    return np.asarray(fit_logistic(seen, y, ridge).logits(unseen) - _log_shares(y))


def _shifts(task: Task) -> Array:
    """For a class that lies a little to one side in many columns."""
    fit, y = task.thinned(_LINEAR_ROWS)
    seen, unseen = task.sides(task.design.scores, fit, task.screened.ranking)
    return naive.fit_shifts(seen, y).logits(unseen)


def _spreads(task: Task) -> Array:
    """For a class that is a little wider or narrower in many columns."""
    fit, y = task.thinned(_LINEAR_ROWS)
    seen, unseen = task.sides(task.design.values, fit, task.screened.ranking)
    return naive.fit_spreads(seen, y).logits(unseen**2)


def _shapes(task: Task) -> Array:
    """For columns whose odds rise and fall again, as they do in heavy tails."""
    fit, y = task.thinned(_LINEAR_ROWS)
    seen, unseen = task.sides(task.design.scores, fit, task.screened.relevant[:_SHAPE_COLUMNS])
    return naive.log_densities(seen, y, unseen)


def _linear(task: Task) -> Array:
    """Hardly shrunk, to find signal in small differences between correlated columns."""
    fit, y = task.thinned(_LINEAR_ROWS)
    seen, unseen = task.sides(task.design.values, fit, task.screened.ranking[:_LINEAR_COLUMNS])
    return _logistic(seen, y, unseen, _LIGHT_RIDGE)


def _few_strong(task: Task) -> Array:
    """Only the screened columns, squares and products, so useless columns cost nothing."""
    fit, y = task.thinned(_LINEAR_ROWS)
    seen, unseen = (task.screened.terms(task.design, side) for side in (fit, task.split.test))
    return _logistic(seen, y, unseen, _MODERATE_RIDGE)


def _kernel(task: Task) -> Array:
    """Nystroem's features (Williams and Seeger 2001). scikit-learn's cannot run on our threads."""
    fit, y = task.thinned(_LINEAR_ROWS)
    seen, unseen = task.sides(task.design.values, fit, task.screened.ranking[:_KERNEL_COLUMNS])
    gamma = _KERNEL_GAMMA / max(float(seen.var(axis=0).sum()), 1e-3)
    landmarks = seen[np.random.default_rng(task.seed).permutation(len(seen))[:_LANDMARKS]]

    def similarity(x: Array) -> Array:
        squares = (x**2).sum(axis=1)[:, None] - 2 * x @ landmarks.T + (landmarks**2).sum(axis=1)
        return np.asarray(np.exp(-gamma * squares))

    sizes, axes = np.linalg.eigh(similarity(landmarks).astype(float))
    above_rounding = sizes > 1e-4
    whiten = (axes[:, above_rounding] / np.sqrt(sizes[above_rounding])).astype(np.float32)
    return _logistic(similarity(seen) @ whiten, y, similarity(unseen) @ whiten, _LIGHT_RIDGE)


def _wide_forest(task: Task) -> Array:
    """Grown out in full, so it acts like nearest neighbours."""
    width = np.clip(2 * len(task.screened.relevant), _FEWEST_FOREST_COLUMNS, _TREE_COLUMNS)
    columns = task.screened.ranking[:width]
    # A large table is the booster's, and the forest's share of its rows is small.
    n_trees = int(np.clip(_WIDE_TREE_ROWS // len(task.split.train), *_WIDE_TREES))
    tried = int(np.ceil(_SHARE_TRIED * len(columns)))
    return _forest(task, columns, n_trees, max_features=tried)


def _focused_forest(task: Task) -> Array:
    """Only the strongest columns, so that noise does not blur a sharp boundary."""
    columns = task.screened.relevant[:_FOCUSED_COLUMNS]
    return _forest(task, columns, _FOCUSED_TREES, min_samples_leaf=_FOCUSED_LEAF)


def _light_forest(task: Task) -> Array:
    columns = task.screened.relevant[:_LIGHT_FOREST_COLUMNS]
    tried = (len(columns) + 1) // 2
    return _forest(task, columns, _LIGHT_TREES, max_features=tried, min_samples_leaf=_LIGHT_LEAF)


def _light_linear(task: Task) -> Array:
    """The screened terms, and the next best columns in case they matter beside those."""
    fit, y = task.thinned(_LIGHT_ROWS)
    others = np.setdiff1d(task.screened.ranking[:_LIGHT_COLUMNS], task.screened.relevant)
    seen, unseen = (
        np.hstack([task.screened.terms(task.design, side), block(task.design.values, side, others)])
        for side in (fit, task.split.test)
    )
    return _logistic(seen, y, unseen, _MODERATE_RIDGE)


def _forest(task: Task, columns: Array, n_trees: int, **settings: int) -> Array:
    """Extra trees, each on rows of its own. A lone tree, unlike a forest, can skip input checks."""
    from sklearn.tree import ExtraTreeRegressor

    rows, rng = task.rows, np.random.default_rng(task.seed)
    x = np.ascontiguousarray(task.design.values[:, columns])
    unseen = x[task.split.test]
    # The squared error of these is the Gini impurity. The first class follows from the others.
    one_hot = rows.one_hot()[:, 1:] if rows.n_classes == 2 else rows.one_hot()
    state, votes = np.random.RandomState(task.seed), np.zeros((len(unseen), one_hot.shape[1]))
    for _ in range(n_trees):
        fit = rows.thin(task.split.train, _TREE_ROWS, rng)
        tree = ExtraTreeRegressor(random_state=state, **settings)
        tree.fit(x[fit], one_hot[fit], check_input=False)
        votes += tree.predict(unseen, check_input=False).reshape(votes.shape) / n_trees
    if rows.n_classes == 2:
        votes = np.hstack([1 - votes, votes])
    shares = np.bincount(rows.y[fit]) / len(fit)
    floor = np.clip(_VOTE_FLOOR_SHARE * shares, *_VOTE_FLOOR_RANGE)
    return np.asarray(np.log((votes + floor) / shares))


def _boosting(task: Task) -> Array:
    """Shallow trees, and deep ones if those were still learning when their rounds ran out."""
    fit, y = task.thinned(_BOOSTED_ROWS)
    width = max(_BOOSTED_CELLS // max(len(fit), _ROWS_TO_STOP_EARLY), _FEWEST_BOOSTED_COLUMNS)
    sides = task.sides(task.design.scores, fit, task.screened.ranking[:width])
    seen, unseen = (np.round(side * _BINS_PER_UNIT) for side in sides)
    model = _boosted(seen, y, task.seed, **_SHALLOW)
    losses = -model.validation_score_
    if len(losses) and losses[-1] < (1 - _STILL_LEARNING) * losses[2 * len(losses) // 3]:
        deep = _boosted(seen, y, task.seed, **_DEEP)
        model = deep if -deep.validation_score_[-1] < losses[-1] else model
    scores = model.decision_function(unseen)
    by_class = scores if scores.ndim == 2 else np.outer(scores, [-0.5, 0.5])
    return np.asarray(by_class - _log_shares(y))


def _boosted(x: Array, y: Array, seed: int, max_iter: float, **settings: float) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier

    sizes = np.bincount(y)
    can_stop = len(y) >= _ROWS_TO_STOP_EARLY and sizes.min() >= _RARE_ROWS_TO_STOP_EARLY
    # More classes get fewer, longer steps, so that the trees grow only as the root of their number.
    stride = 1 if len(sizes) == 2 else np.sqrt(len(sizes))
    settings["learning_rate"] *= np.sqrt(stride)
    model = HistGradientBoostingClassifier(
        max_iter=int(max_iter / stride),
        min_samples_leaf=int(np.clip(len(y) // 40, 2, 20)),
        l2_regularization=3,
        early_stopping=bool(can_stop),
        random_state=seed,
        **settings,
    )
    return model.fit(x, y)
