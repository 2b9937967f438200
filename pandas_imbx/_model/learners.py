"""A few quick learners that fail differently. Each gives (test rows, classes) on a logit scale.

Their settings were chosen on benchmarks/accuracy.py.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pandas_imbx._model.encoding import Design
from pandas_imbx._model.logistic import fit_logistic
from pandas_imbx._model.rows import Rows
from pandas_imbx._model.screening import Screen, screen
from pandas_imbx._model.splits import Split, inner_splits
from pandas_imbx._parallel import Runner
from pandas_imbx._typing import Array

# Predicting is far cheaper than fitting, and the false alarms that decide kappa for a rare class
# need many rows to be seen. So every row is predicted, but a fit sees at most this many, or a
# quarter of a larger sample.
_FIT_ROWS = 16_000
_MOST_LINEAR_COLUMNS, _MOST_NONLINEAR_COLUMNS = 256, 64
_MANY_ROWS = 2_000  # From here on, deeper and greedier trees pay.
_MOST_BOOSTED_CLASSES = 10  # Boosting grows a tree for each class in each round.
_LIGHT_RIDGE, _MODERATE_RIDGE, _HEAVY_RIDGE_PER_ROW = 0.1, 3.3, 0.25
_LANDMARKS = 150
_FOREST_ROWS, _FEWEST_TREES, _MOST_TREES = 240_000, 30, 80  # rows summed over the trees
_FEWEST_FOREST_COLUMNS = 16
_VOTE_FLOOR_SHARE, _VOTE_FLOOR_RANGE = 0.1, (0.005, 0.02)  # No vote is not a probability of 0.
_FEWEST_TO_STOP_EARLY = 100  # rows of the rarest class
_SMALL_BOOSTING = {"learning_rate": 0.2, "max_leaf_nodes": 12, "early_stopping": False}
_LARGE_BOOSTING = {"learning_rate": 0.25, "max_leaf_nodes": 40, "early_stopping": True}
_SMALL_ROUNDS, _SMALL_TREES, _LARGE_ROUNDS, _LARGE_TREES = 40, 200, 150, 300


@dataclass(frozen=True)
class _Task:
    """One split, encoded and screened on its training rows."""

    design: Design
    screened: Screen
    fit: Array
    test: Array
    y: Array  # of the rows in fit
    seed: int

    @property
    def log_shares(self) -> Array:
        return np.asarray(np.log(np.bincount(self.y) / len(self.y)))

    def both(self, view: Array, columns: Array) -> tuple[Array, Array]:
        return view[np.ix_(self.fit, columns)], view[np.ix_(self.test, columns)]


def learner_scores(
    design: Design, rows: Rows, splits: Sequence[Split], rng: np.random.Generator, run: Runner
) -> Array:
    """(learners, rows, classes); 0 for the rows that no split tests."""
    boosted = [_boosting] if rows.n_classes <= _MOST_BOOSTED_CLASSES else []
    learners: list[Callable[[_Task], Array]] = [
        *boosted,
        _forest,
        partial(_kernel, screened=False),
        partial(_kernel, screened=True),
        _many_weak,
        _linear,
        _few_strong,
    ]
    streams = zip(splits, rng.spawn(len(splits)), strict=True)
    tasks = run([partial(_prepare, design, rows, split, stream) for split, stream in streams])
    # scikit-learn's input checks swap the warning filters, so boosting keeps to one thread.
    fits = [partial(learner, task) for learner in learners for task in tasks]
    outcomes = iter(run(fits, n_here=len(boosted) * len(tasks)))
    scores = np.zeros((len(learners), len(rows), rows.n_classes), np.float32)
    for of_learner in scores:
        for task in tasks:
            # Splits differ in their class shares, which the blend must not take for signal.
            of_learner[task.test] = next(outcomes) - task.log_shares
    return scores


def _prepare(design: Design, rows: Rows, split: Split, rng: np.random.Generator) -> _Task:
    design = design.with_class_shares(rows, split.train, inner_splits(rows, split.train, rng))
    fit = rows.thin(split.train, max(_FIT_ROWS, len(rows) // 4), rng)
    screened = screen(design, fit, rows.y[fit], rows.n_classes)
    return _Task(design, screened, fit, split.test, rows.y[fit], int(rng.integers(2**31)))


def _many_weak(task: _Task) -> Array:
    """Shrunk nearly to the difference of the class means, which few rare rows can still fix."""
    seen, unseen = task.design.scores[task.fit], task.design.scores[task.test]
    balanced = 1 / np.bincount(task.y)[task.y]
    model = fit_logistic(seen, task.y, _HEAVY_RIDGE_PER_ROW * len(seen), balanced)
    return np.asarray(model.logits(unseen) + task.log_shares)


def _linear(task: _Task) -> Array:
    """Hardly shrunk, to find signal in small differences between correlated columns."""
    seen, unseen = task.both(task.design.values, task.screened.ranking[:_MOST_LINEAR_COLUMNS])
    return fit_logistic(seen, task.y, _LIGHT_RIDGE).logits(unseen)


def _few_strong(task: _Task) -> Array:
    """Only the screened columns, squares and products, so useless columns cost nothing."""
    seen, unseen = (task.screened.terms(task.design, part) for part in (task.fit, task.test))
    return fit_logistic(seen, task.y, _MODERATE_RIDGE).logits(unseen)


def _kernel(task: _Task, screened: bool) -> Array:
    """Nystroem's features (Williams and Seeger 2001). scikit-learn's cannot run on our threads."""
    columns = task.screened.relevant if screened else task.screened.ranking
    seen, unseen = task.both(task.design.values, columns[:_MOST_NONLINEAR_COLUMNS])
    gamma = (1 if screened else 0.5) / max(float(seen.var(axis=0).sum()), 1e-3)
    landmarks = np.random.default_rng(task.seed).permutation(seen)[:_LANDMARKS]

    def similarity(x: Array) -> Array:
        squares = (x**2).sum(axis=1)[:, None] - 2 * x @ landmarks.T + (landmarks**2).sum(axis=1)
        return np.asarray(np.exp(-gamma * squares))

    sizes, axes = np.linalg.eigh(similarity(landmarks).astype(float))
    above_rounding = sizes > 1e-4
    whiten = (axes[:, above_rounding] / np.sqrt(sizes[above_rounding])).astype(np.float32)
    model = fit_logistic(similarity(seen) @ whiten, task.y, _LIGHT_RIDGE)
    return model.logits(similarity(unseen) @ whiten)


def _forest(task: _Task) -> Array:
    """Extra trees, one by one: unlike the ensemble class, a tree can skip its input checks."""
    from sklearn.tree import ExtraTreeRegressor

    width = np.clip(
        2 * len(task.screened.relevant), _FEWEST_FOREST_COLUMNS, _MOST_NONLINEAR_COLUMNS
    )
    seen, unseen = task.both(task.design.values, task.screened.ranking[:width])
    n_trees = int(np.clip(_FOREST_ROWS // len(seen), _FEWEST_TREES, _MOST_TREES))
    tried = 0.5 if len(seen) >= _MANY_ROWS else "sqrt"
    one_hot = np.eye(task.y.max() + 1)[task.y]  # Its squared error is the Gini impurity.
    state, votes = np.random.RandomState(task.seed), np.zeros((len(unseen), one_hot.shape[1]))
    for _ in range(n_trees):
        tree = ExtraTreeRegressor(max_features=tried, random_state=state)
        votes += tree.fit(seen, one_hot, check_input=False).predict(unseen, check_input=False)
    floor = np.clip(_VOTE_FLOOR_SHARE * one_hot.mean(axis=0), *_VOTE_FLOOR_RANGE)
    return np.asarray(np.log(votes / n_trees + floor))


def _boosting(task: _Task) -> Array:
    """Small and fixed on few rows; on many, it grows for as long as that helps."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    sizes = np.bincount(task.y)
    trees_per_round = 1 if len(sizes) == 2 else len(sizes)
    if len(task.y) >= _MANY_ROWS and sizes.min() >= _FEWEST_TO_STOP_EARLY:
        settings, rounds = _LARGE_BOOSTING, min(_LARGE_ROUNDS, _LARGE_TREES // trees_per_round)
    else:
        settings, rounds = _SMALL_BOOSTING, min(_SMALL_ROUNDS, _SMALL_TREES // trees_per_round)
    model = HistGradientBoostingClassifier(
        max_iter=rounds,
        min_samples_leaf=10,
        l2_regularization=1,
        n_iter_no_change=15,
        random_state=task.seed,
        **settings,
    )
    seen, unseen = task.both(task.design.scores, task.screened.ranking[:_MOST_NONLINEAR_COLUMNS])
    scores = model.fit(seen, task.y).decision_function(unseen)
    return np.asarray(scores if scores.ndim == 2 else np.outer(scores, [-0.5, 0.5]))
