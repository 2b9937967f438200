"""Fits the user's own scikit-learn estimators, on the frame's own columns."""

import textwrap
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, listing, quote
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._typing import Array

_LONGEST_CAUSE = 300  # characters; the whole error stays chained
_LEAST_PROBABILITY = 1e-6  # A vote of 0 must not outweigh every other learner.


def cloned(estimators: Any, option: str) -> dict[Hashable, Any]:
    """Unfitted copies, so that the user's objects are never changed, and cannot change ours."""
    from sklearn.base import clone

    if not isinstance(estimators, Mapping):
        raise ImbxError(
            f"{option} must map names to estimators, as {{'forest': RandomForestClassifier()}} "
            f"does, and not be a {type(estimators).__name__}."
        )
    copies = {}
    for name, estimator in estimators.items():
        problem = f"{quote(name)} is no scikit-learn classifier"
        try:
            copies[name] = clone(estimator)
        except (TypeError, RuntimeError, AttributeError) as error:
            raise ImbxError(f"{problem}: {error}") from error
        can_score = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if not (hasattr(estimator, "fit") and can_score):
            raise ImbxError(f"{problem}: it needs fit, and predict_proba or decision_function.")
    return copies


def weight_parameter(estimator: Any) -> str | None:
    """The argument of ``fit`` that takes weights, also inside a Pipeline or a search."""
    from sklearn.utils.validation import has_fit_parameter

    if steps := getattr(estimator, "steps", None):
        if any(hasattr(step, "fit_resample") for _, step in steps):  # It would lose the weights.
            return None
        last = weight_parameter(steps[-1][1])
        return last and f"{steps[-1][0]}__{last}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    passes_them_on = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    return weight_parameter(estimator.estimator) if passes_them_on else None


@dataclass
class OwnEstimator:
    """Answers in our class codes, and names the estimator in any error."""

    name: Hashable
    estimator: Any
    classes: Classes

    def fit(self, x: pd.DataFrame, y: Array, sample_weight: Array | None) -> Self:
        from sklearn.base import clone

        parameter, options = weight_parameter(self.estimator), {}
        if parameter and sample_weight is not None:
            options[parameter] = sample_weight / sample_weight.mean()
        self.dtypes_ = x.dtypes
        self.shares_ = np.bincount(y, sample_weight if options else None)
        self.labels_ = self.classes.index("class").to_numpy()
        with self._blamed(x):
            try:
                self.fitted_ = clone(self.estimator).fit(x.copy(), self.labels_[y], **options)
            except (ValueError, TypeError):  # XGBoost takes only the labels 0, 1 and so on.
                numbers = np.argsort(self.classes.sorted_codes())
                if np.array_equal(numbers, self.labels_):
                    raise
                self.labels_ = numbers
                self.fitted_ = clone(self.estimator).fit(x.copy(), numbers[y], **options)
        return self

    def has_probabilities(self) -> bool:
        return hasattr(self.fitted_, "predict_proba")

    def scores(self, x: pd.DataFrame) -> Array:
        """(rows, classes): its probabilities, or else its decision function."""
        method = "predict_proba" if self.has_probabilities() else "decision_function"
        with self._blamed(x):
            scores = np.asarray(getattr(self.fitted_, method)(self._as_fitted(x)), float)
        if method == "decision_function" and scores.shape == (len(x),):
            scores = np.outer(scores, [-0.5, 0.5])
        self._require_shape(method, scores, (len(x), len(self.classes)))
        if not np.isfinite(scores).all():
            raise ImbxError(f"The {method} of {quote(self.name)} returned NaN or infinity.")
        if method == "predict_proba" and not np.allclose(np.abs(scores).sum(axis=1), 1, atol=0.01):
            raise ImbxError(f"The {method} of {quote(self.name)} does not add up to 1.")
        known = getattr(self.fitted_, "classes_", self.labels_[self.classes.sorted_codes()])
        return np.asarray(scores[:, np.argsort(self._codes(known, "classes_"))])

    def logits(self, x: pd.DataFrame) -> Array:
        """As a learner's ``decision_function``."""
        if not self.has_probabilities():
            return self.scores(x)
        return np.asarray(as_logits(self.scores(x)) - np.log(self.shares_ / self.shares_.sum()))

    def predict(self, x: pd.DataFrame) -> Array:
        if not hasattr(self.fitted_, "predict"):
            return np.asarray(self.scores(x).argmax(axis=1))
        with self._blamed(x):
            labels = np.ravel(self.fitted_.predict(self._as_fitted(x)))
        self._require_shape("predict", labels, (len(x),))
        return self._codes(labels, "predict")

    def _as_fitted(self, x: pd.DataFrame) -> pd.DataFrame:
        """A copy, whose categories have the codes that they had in training."""
        x = x.copy()
        for name, dtype in self.dtypes_.items():
            if isinstance(dtype, pd.CategoricalDtype) and x[name].dtype is not dtype:
                levels = x[name].astype("category").cat
                x[name] = levels.set_categories(dtype.categories, ordered=bool(dtype.ordered))
        return x

    def _codes(self, labels: Array, method: str) -> Array:
        codes, uniques = pd.factorize(np.asarray(labels), use_na_sentinel=False)
        known = {label: code for code, label in enumerate(self.labels_)}
        if unknown := [label for label in uniques if label not in known]:
            raise ImbxError(
                f"The {method} of {quote(self.name)} gave {listing(unknown)}, which is no class."
            )
        return np.asarray(np.array([known[label] for label in uniques])[codes])

    def _require_shape(self, method: str, found: Array, shape: tuple[int, ...]) -> None:
        if found.shape != shape:
            raise ImbxError(
                f"The {method} of {quote(self.name)} returned the shape {found.shape}, where "
                f"{shape} was needed."
            )

    @contextmanager
    def _blamed(self, x: pd.DataFrame) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = textwrap.shorten(str(error), _LONGEST_CAUSE).rstrip(".")
            raise ImbxError(
                f"{quote(self.name)} failed with {type(error).__name__}: {cause}. It is given the "
                f"columns {listing(x.columns)} as the frame holds them. If it cannot take text or "
                "missing values, put it in a Pipeline that encodes and imputes them."
            ) from error


def as_logits(probabilities: Array) -> Array:
    return np.asarray(np.log(probabilities + _LEAST_PROBABILITY))
