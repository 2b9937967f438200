"""The learners that are a penalised regression: logistic on some basis, or ridge on a kernel.

A *basis* is the (rows, terms) matrix that a learner makes of the design. ``fit``, as an array,
holds the indices of the training rows that are fitted.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pandas_imbx._encoding.design_matrix import DesignMatrix, block
from pandas_imbx._encoding.screening import Screened
from pandas_imbx._learners.fitting import Learner
from pandas_imbx._numerics import Array, Linear, batches, fit_logistic, log_shares
from pandas_imbx._sample.rows import subsample

# The kernel falls by this many nats at a landmark's typical distance from its fifth neighbour, so
# more landmarks see finer detail. Set on public tables of sensors and images.
_DECAY = 0.22  # nats
_NEIGHBOUR = 5  # the rank of that neighbour among the other landmarks
_JITTER = 1e-4  # added to the landmarks' kernel's diagonal, to exceed its rounding in float32
_MIN_SQUARED_DISTANCE = 1e-3  # Keeps the kernel's rate finite if landmarks nearly coincide.


@dataclass(kw_only=True)
class _OnBasis(Learner):
    """A logistic regression with a ridge penalty, on a basis that a subclass chooses."""

    ridge: float  # times half the squared coefficients, is added to the summed log loss

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        fit = subsample(y, self.max_rows, self.rng())
        self._choose_basis(train, fit)
        model = fit_logistic(self._basis(train.design, fit), y[fit], self.ridge, sample_weight[fit])
        self.model_ = Linear(model.coefficients, model.intercepts - log_shares(y[fit]))
        return self

    def decision_function(self, design: DesignMatrix) -> Array:
        # In float32, BLAS would round a row by the number of rows that come with it.
        return self.model_.logits(self._basis(design, None).astype(float))

    @abstractmethod
    def _choose_basis(self, train: Screened, fit: Array) -> None:
        """Choose the terms, and keep in attributes whatever ``_basis`` needs."""

    @abstractmethod
    def _basis(self, design: DesignMatrix, rows: Array | None) -> Array:
        """Build the (rows, terms) basis of the rows at these indices, or of all for None."""


@dataclass(kw_only=True)
class Logistic(_OnBasis):
    """A logistic regression on the values of the leading columns.

    It is hardly shrunk, so as to find signal in small differences between correlated columns.
    """

    ridge: float = 0.1
    max_columns: int = 256

    def _choose_basis(self, train: Screened, fit: Array) -> None:
        self.columns_ = train.screen.ranking[: self.max_columns]

    def _basis(self, design: DesignMatrix, rows: Array | None) -> Array:
        return block(design.values, rows, self.columns_)


@dataclass(kw_only=True)
class RankLogistic(Logistic):
    """A well-shrunk logistic regression on normal scores, which is steady on a small table."""

    ridge: float = 10  # set on the tuning tables of benchmarks/small_tables.py

    def _basis(self, design: DesignMatrix, rows: Array | None) -> Array:
        return block(design.scores, rows, self.columns_)


@dataclass(kw_only=True)
class ScreenedLogistic(_OnBasis):
    """A logistic regression on the columns, squares and products that passed the screen.

    Useless columns so cost it nothing.
    """

    ridge: float = 3.3
    n_others: int = 0  # leading columns to take as well, in case they matter beside those

    def _choose_basis(self, train: Screened, fit: Array) -> None:
        self.screen_ = train.screen
        self.others_ = np.setdiff1d(train.screen.ranking[: self.n_others], train.screen.relevant)

    def _basis(self, design: DesignMatrix, rows: Array | None) -> Array:
        return np.hstack(
            [self.screen_.terms(design, rows), block(design.values, rows, self.others_)]
        )


@dataclass(kw_only=True)
class KernelRidge(Learner):
    """Kernel ridge regression of the one-hot labels, with a Gaussian kernel.

    It uses Nystroem's approximation (Williams and Seeger 2001): the kernel is taken only against
    *landmarks*, which are random training rows. It works on the columns' values, since ranks would
    bend their geometry. scikit-learn's Nystroem and Ridge would be slower.
    """

    n_landmarks: int  # the most; equal rows count once
    ridge: float  # the penalty on the fitted function's squared norm
    max_columns: int

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        from scipy.linalg import cho_factor, cho_solve

        fit = subsample(y, self.max_rows, self.rng())
        self.columns_ = self.ranking(train)[: self.max_columns]
        x = block(train.design.values, fit, self.columns_)
        weights = sample_weight[fit]
        self.landmarks_ = np.unique(self.rng().permutation(x)[: self.n_landmarks], axis=0)
        distances = self._squared_distances(self.landmarks_.astype(float))
        nth = min(_NEIGHBOUR, len(distances) - 1)
        typical_distance = float(np.median(np.partition(distances, nth)[:, nth]))  # squared
        self.gamma_ = _DECAY / max(typical_distance, _MIN_SQUARED_DISTANCE)

        # Centred labels need no intercept, and far from every landmark no class is favoured.
        one_hot = np.eye(y.max() + 1)[y[fit]]
        shares = np.average(one_hot, axis=0, weights=weights)
        targets = one_hot - shares
        roots = np.sqrt(weights)[:, None]
        # The normal equations start from the penalty, and are summed over batches of rows.
        gram = self.ridge * (np.exp(-self.gamma_ * distances) + _JITTER * np.eye(len(distances)))
        moments = np.zeros((len(gram), len(shares)))
        for rows, kernel in self._kernel(x):
            weighted = kernel * roots[rows]
            gram += weighted.T @ weighted
            moments += weighted.T @ (targets[rows] * roots[rows])
        self.coefficients_ = cho_solve(cho_factor(gram, check_finite=False), moments)
        return self

    def decision_function(self, design: DesignMatrix) -> Array:
        # In float32, BLAS would round a row by the number of rows that come with it.
        x = design.values[:, self.columns_].astype(float)
        return np.vstack([kernel @ self.coefficients_ for _, kernel in self._kernel(x)])

    def could_grow(self, n_rows: int) -> bool:
        return self.n_landmarks < n_rows

    def _kernel(self, x: Array) -> Iterator[tuple[slice, Array]]:
        """Yield the rows of ``x`` in batches, each as a slice and a (rows, landmarks) kernel."""
        for rows in batches(len(x), len(self.landmarks_)):
            exponents = self._squared_distances(x[rows])
            exponents *= -self.gamma_
            yield rows, np.exp(exponents, out=exponents)

    def _squared_distances(self, x: Array) -> Array:
        """Return (rows, landmarks) squared Euclidean distances, in the dtype of ``x``."""
        landmarks = self.landmarks_.astype(x.dtype)
        distances = x @ (-2 * landmarks.T)
        distances += (x**2).sum(axis=1, keepdims=True)
        distances += (landmarks**2).sum(axis=1)
        return np.asarray(distances)
