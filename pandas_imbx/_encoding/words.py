"""Encodes free text by a ridge regression on its *terms*: words, marks and pairs of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pandas_imbx._encoding.design_matrix import DesignColumn, DesignMatrix, Views
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import Features, Rows, subsample

# These are judgements, unless they name a source.
_MIN_CELLS = 2  # that must hold a term; a term of one cell alone says nothing about another
_RIDGE = 1.0  # scikit-learn's default penalty, for rows of length 1
_MAX_STEPS = 20  # iterations of LSQR
_TOLERANCE = 1e-3  # at which LSQR stops sooner
_MAX_ELEMENTS = 120_000  # rows times classes that one regression sees
# Of a score, over that of the label. A score that varies less is not scaled up to look important.
_MIN_SPREAD = 0.1


@dataclass
class TextEncoder:
    """Gives each row a cross-fitted score for each class, from the tf-idf weights of its terms.

    scikit-learn's TfidfTransformer and Ridge are as fast, but unsafe on threads: see _parallel.py.

    Attributes
    ----------
    terms_ : (terms,)
        The columns of the term counts that are used.
    idf_ : (terms,)
        Their smoothed inverse document frequencies.
    coefficients_ : (folds + 1, terms, columns)
        Those fitted without each fold, and then their mean, for new rows. There is a column for
        each class, or one for two classes.
    means_ : (folds + 1, columns)
        The mean score of the training rows under each set of coefficients.
    """

    feature: int

    def fit(self, train: Features, rows: Rows, folds: Array, rng: np.random.Generator) -> Self:
        """Regress the standardised labels on the terms, once without each inner fold."""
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
            fit = others[subsample(rows.y[others], _MAX_ELEMENTS // rows.n_classes, rng)]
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
        """Score each row: without its fold in training, and else by the mean of the regressions."""
        x = self._tf_idf(features.terms[self.feature])
        folds = np.full(len(features), -1) if folds is None else folds
        scores = np.empty((len(features), self.means_.shape[1]))
        for fold in np.unique(folds):
            scores[folds == fold] = x[folds == fold] @ self.coefficients_[fold] - self.means_[fold]
        return [DesignColumn(Views(column, column), (self.feature,), "text") for column in scores.T]

    def _tf_idf(self, counts: Any) -> Any:
        """Turn sparse term counts into sublinear tf-idf weights, with each row of length 1."""
        x = counts[:, self.terms_].astype(float)
        x.data = (1 + np.log(x.data)) * self.idf_[x.indices]
        rows = np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))
        x.data /= np.sqrt(np.bincount(rows, x.data**2))[rows]
        return x


def _ridge(x: Any, labels: Array) -> Array:
    """Regress (rows, columns) labels on sparse ``x``, and return (terms, columns) coefficients."""
    from scipy.sparse.linalg import lsqr

    if x.nnz == 0:
        return np.zeros((x.shape[1], labels.shape[1]))
    centred = labels - labels.mean(axis=0)
    damp = np.sqrt(_RIDGE)
    solutions = [
        lsqr(x, y, damp, atol=_TOLERANCE, btol=_TOLERANCE, iter_lim=_MAX_STEPS) for y in centred.T
    ]
    return np.column_stack([solution[0] for solution in solutions])
