"""Out-of-fold class probabilities, from a few quick scikit-learn learners that fail differently."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from pandas_imbx._parallel import Runner
from pandas_imbx._stats.blend import blend
from pandas_imbx._stats.design import Design
from pandas_imbx._stats.sampling import N_FOLDS, Rows, assign_folds, thin
from pandas_imbx._stats.screening import Screen, screen
from pandas_imbx._typing import Array

# Predicting is far cheaper than fitting, and the false alarms that decide kappa for a rare class
# need many rows to be seen. So every row is predicted, but a fit sees at most this many, or a
# quarter of a larger sample.
_FIT_ROWS = 16_000
_MOST_LINEAR_COLUMNS, _MOST_NONLINEAR_COLUMNS = 256, 64
_MANY_ROWS = 2_000
_MOST_BOOSTED_CLASSES = 10  # Boosting grows a tree for each class in each round.


@dataclass(frozen=True)
class _Fold:
    design: Design
    found: Screen
    fit: Array
    new: Array
    y: Array  # of the rows in fit
    seed: int

    def columns(self, chosen: Array) -> Callable[[Array], Array]:
        return lambda rows: self.design.values[np.ix_(rows, chosen)]

    def scores(self, model: Any, features: Callable[[Array], Array]) -> Array:
        """(new rows, classes) on a logit scale."""
        model.fit(features(self.fit), self.y)
        if hasattr(model, "decision_function"):
            scores = model.decision_function(features(self.new))
            return np.asarray(scores if scores.ndim == 2 else np.outer(scores, [-0.5, 0.5]))
        floor = np.clip(0.1 * np.bincount(self.y) / len(self.y), 0.005, 0.02)
        return np.asarray(np.log(model.predict_proba(features(self.new)) + floor))


def _many_weak(fold: _Fold) -> Array:
    """Shrunk nearly to the difference of the class means, which few rare rows can still fix."""
    model = LogisticRegression(C=4 / len(fold.y), class_weight="balanced")
    return fold.scores(model, lambda rows: fold.design.scores[rows])


def _linear(fold: _Fold) -> Array:
    """Hardly shrunk, to find signal in small differences between correlated columns."""
    leading = fold.found.ranking[:_MOST_LINEAR_COLUMNS]
    return fold.scores(LogisticRegression(C=10), fold.columns(leading))


def _few_strong(fold: _Fold) -> Array:
    """Only the screened columns, squares and products, so useless columns cost nothing."""
    return fold.scores(LogisticRegression(C=0.3), partial(fold.found.terms, fold.design))


def _kernel(fold: _Fold, screened: bool) -> Array:
    chosen = fold.found.relevant if screened else fold.found.ranking
    features = fold.columns(chosen[:_MOST_NONLINEAR_COLUMNS])
    gamma = (1 if screened else 0.5) / max(float(features(fold.fit).var(axis=0).sum()), 1e-3)
    basis = Nystroem(gamma=gamma, n_components=min(150, len(fold.y)), random_state=fold.seed)
    return fold.scores(make_pipeline(basis, LogisticRegression(C=10)), features)


def _forest(fold: _Fold) -> Array:
    width = np.clip(2 * len(fold.found.relevant), 16, _MOST_NONLINEAR_COLUMNS)
    trees = int(np.clip(240_000 // len(fold.y), 30, 80))
    # With many rows, greedier splits find deep structure; with few, they only add variance.
    tried = 0.5 if len(fold.y) >= _MANY_ROWS else "sqrt"
    model = ExtraTreesClassifier(trees, max_features=tried, random_state=fold.seed)
    return fold.scores(model, fold.columns(fold.found.ranking[:width]))


def _boosting(fold: _Fold) -> Array:
    """Small and fixed on few rows; on many, it grows for as long as that helps."""
    sizes = np.bincount(fold.y)
    grows = len(fold.y) >= _MANY_ROWS and sizes.min() >= 100
    trees_per_round = 1 if len(sizes) == 2 else len(sizes)
    model = HistGradientBoostingClassifier(
        learning_rate=0.25 if grows else 0.2,
        max_iter=min(150, 300 // trees_per_round) if grows else min(40, 200 // trees_per_round),
        max_leaf_nodes=40 if grows else 12,
        min_samples_leaf=10,
        l2_regularization=1,
        early_stopping=bool(grows),
        n_iter_no_change=15,
        random_state=fold.seed,
    )
    leading = fold.found.ranking[:_MOST_NONLINEAR_COLUMNS]
    return fold.scores(model, lambda rows: fold.design.scores[np.ix_(rows, leading)])


def out_of_fold_posterior(
    design: Design, rows: Rows, rng: np.random.Generator, run: Runner
) -> Array:
    """(rows, classes) at the table's class shares. No fit sees a label of the rows it predicts."""
    learners: list[Callable[[_Fold], Array]] = [
        _forest,
        *([_boosting] if rows.n_classes <= _MOST_BOOSTED_CLASSES else []),
        partial(_kernel, screened=False),
        partial(_kernel, screened=True),
        _many_weak,
        _linear,
        _few_strong,
    ]
    folds = assign_folds(rows, rng)
    streams = enumerate(rng.spawn(N_FOLDS))
    prepared = run([partial(_prepare, design, rows, folds, *stream) for stream in streams])
    results = iter(run([partial(learner, fold) for learner in learners for fold in prepared]))
    scores = np.empty((len(learners), len(folds), rows.n_classes), np.float32)
    for of_learner in scores:
        for fold in prepared:
            of_learner[fold.new] = next(results)
    return blend(scores, rows, folds, rng, run)


def _prepare(
    design: Design, rows: Rows, folds: Array, held_out: int, rng: np.random.Generator
) -> _Fold:
    design = design.for_fold(rows, folds, held_out)
    fit = thin(np.flatnonzero(folds != held_out), rows.y, max(_FIT_ROWS, len(folds) // 4), rng)
    found = screen(design, fit, rows.y[fit], rows.n_classes)
    new = np.flatnonzero(folds == held_out)
    return _Fold(design, found, fit, new, rows.y[fit], int(rng.integers(2**31)))
