"""Encodes free text by a ridge regression on its words and pairs of words."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pandas_imbx._encoding.design_matrix import DesignColumn, DesignMatrix, Views
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import Features, Rows, subsample

_MIN_CELLS = 2  # A term of one cell alone says nothing about another.
_RIDGE, _MAX_STEPS = 1.0, 20  # The ridge is scikit-learn's default, for rows of length 1.
_MAX_CELLS = 120_000  # rows times classes that one regression sees
# Of a score, over that of the label. A score that varies less is not scaled up to look important.
_MIN_SPREAD = 0.1


@dataclass
class TextEncoder:
    """Each row's score for each class, from the tf-idf weights of its terms.

    scikit-learn's TfidfTransformer and Ridge are as fast, but unsafe on threads: see _parallel.py.
    """

    feature: int

    def fit(self, train: Features, rows: Rows, folds: Array, rng: np.random.Generator) -> Self:
        counts = train.terms[self.feature]
        terms, n_cells = np.unique(counts.indices, return_counts=True)
        self.terms_ = terms[n_cells >= _MIN_CELLS]
        self.idf_ = 1 + np.log((1 + len(rows)) / (1 + n_cells[n_cells >= _MIN_CELLS]))

        x = self._tf_idf(counts)
        labels = rows.one_hot()
        labels = labels[:, 1:] if rows.n_classes == 2 else labels
        labels = (labels - labels.mean(axis=0)) / labels.std(axis=0)
        by_fold = []
        scores = np.empty(labels.shape)
        for fold in range(folds.max() + 1):
            others = np.flatnonzero(folds != fold)
            fit = others[subsample(rows.y[others], _MAX_CELLS // rows.n_classes, rng)]
            by_fold.append(_ridge(x[fit], labels[fit]))
            scores[folds == fold] = x[folds == fold] @ by_fold[-1]
        spread = np.maximum(scores.std(axis=0), _MIN_SPREAD)
        # The last fold is that of new rows.
        coefficients = np.array([*by_fold, np.mean(by_fold, axis=0)]) / spread
        self.coefficients_ = coefficients.astype(np.float32)
        self.means_ = np.array([x.mean(axis=0) @ of_fold for of_fold in coefficients])
        return self

    def transform(
        self, features: Features, plain: DesignMatrix, folds: Array | None
    ) -> list[DesignColumn]:
        x = self._tf_idf(features.terms[self.feature])
        folds = np.full(len(features), -1) if folds is None else folds
        scores = np.empty((len(features), self.means_.shape[1]))
        for fold in np.unique(folds):
            scores[folds == fold] = x[folds == fold] @ self.coefficients_[fold] - self.means_[fold]
        return [DesignColumn(Views(column, column), (self.feature,), "text") for column in scores.T]

    def _tf_idf(self, counts: Any) -> Any:
        x = counts[:, self.terms_].astype(float)
        x.data = (1 + np.log(x.data)) * self.idf_[x.indices]
        rows = np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))
        x.data /= np.sqrt(np.bincount(rows, x.data**2))[rows]
        return x


def _ridge(x: Any, labels: Array) -> Array:
    """(terms, classes)."""
    from scipy.sparse.linalg import lsqr

    if x.nnz == 0:
        return np.zeros((x.shape[1], labels.shape[1]))
    centred = labels - labels.mean(axis=0)
    damp = np.sqrt(_RIDGE)
    solutions = [lsqr(x, y, damp, atol=1e-3, btol=1e-3, iter_lim=_MAX_STEPS) for y in centred.T]
    return np.column_stack([solution[0] for solution in solutions])
