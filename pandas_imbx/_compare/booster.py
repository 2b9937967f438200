"""The model that ``remedies`` tries if it is given none."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier

from pandas_imbx._numerics import Array
from pandas_imbx._parallel import default_settings

_N_BINS = 255  # scikit-learn's own


class Booster(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's boosted trees at their defaults, on numbers that are already in bins.

    Their own binning is slow with weights, and fails on a column that is empty in training.
    """

    def fit(self, X: pd.DataFrame, y: Array, sample_weight: Array | None = None) -> Self:
        self.edges_ = {}
        for name, column in X.select_dtypes("number").items():
            values = np.sort(column.dropna())
            distinct = np.unique(values)
            if len(distinct) > _N_BINS:
                distinct = np.unique(values[np.arange(_N_BINS) * len(values) // _N_BINS])
            self.edges_[name] = distinct[:-1] / 2 + distinct[1:] / 2 if len(values) else None
        self.trees_ = HistGradientBoostingClassifier(
            categorical_features="from_dtype", random_state=0
        )
        with default_settings():
            self.classes_ = self.trees_.fit(self._binned(X), y, sample_weight).classes_
        return self

    def predict_proba(self, X: pd.DataFrame) -> Array:
        with default_settings():
            return np.asarray(self.trees_.predict_proba(self._binned(X)))

    def predict(self, X: pd.DataFrame) -> Array:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def _binned(self, X: pd.DataFrame) -> pd.DataFrame:
        columns: dict[Any, Any] = dict(X.items())
        for name, edges in self.edges_.items():
            values = X[name].to_numpy()
            columns[name] = np.zeros(len(X))
            if edges is not None:
                columns[name] = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))
        return pd.DataFrame(columns)
