"""The model that ``remedies`` tries if it is given none."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier

from pandas_imbx._numerics import Array
from pandas_imbx._parallel import default_settings

_N_BINS = 255  # at most, for one column: scikit-learn's default for max_bins


class Booster(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's boosted trees at their defaults, on numbers that we bin for them.

    Their own binning is slow with weights, and fails on a column that is empty in training.
    Categorical columns are passed on as they are.
    """

    def fit(self, X: pd.DataFrame, y: Array, sample_weight: Array | None = None) -> Self:
        """Learns the bins of each numeric column, and fits the trees on the binned frame.

        ``edges_`` maps a column's name to the edges between its bins, or to None if it is empty.
        """
        self.edges_ = {}
        for name, column in X.select_dtypes("number").items():
            values = np.sort(column.dropna())
            distinct = np.unique(values)
            if len(distinct) > _N_BINS:
                quantiles = values[np.arange(_N_BINS) * len(values) // _N_BINS]
                distinct = np.unique(quantiles)
            midpoints = distinct[:-1] / 2 + distinct[1:] / 2  # Halving first cannot overflow.
            self.edges_[name] = midpoints if len(values) else None
        self.trees_ = HistGradientBoostingClassifier(
            categorical_features="from_dtype", random_state=0
        )
        with default_settings():
            self.classes_ = self.trees_.fit(self._binned(X), y, sample_weight).classes_
        return self

    def predict_proba(self, X: pd.DataFrame) -> Array:
        """The probabilities, as (rows, classes), in the order of ``classes_``."""
        with default_settings():
            return np.asarray(self.trees_.predict_proba(self._binned(X)))

    def predict(self, X: pd.DataFrame) -> Array:
        """Each row's likeliest class, as (rows,)."""
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def _binned(self, X: pd.DataFrame) -> pd.DataFrame:
        """The frame with each number replaced by the number of its bin.

        A missing cell stays missing. A column that was empty in training becomes all 0.
        """
        columns: dict[Any, Any] = dict(X.items())
        for name, edges in self.edges_.items():
            values = X[name].to_numpy()
            columns[name] = np.zeros(len(X))
            if edges is not None:
                columns[name] = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))
        return pd.DataFrame(columns)
