"""Kernel ridge regression on Nystroem's landmarks (Williams and Seeger 2001).

scikit-learn's Nystroem and Ridge hold the whole kernel at once, and are not safe on our threads.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pandas_imbx._model.design import Design, block
from pandas_imbx._model.learner import Learner
from pandas_imbx._model.rows import subsample
from pandas_imbx._model.screening import Screened
from pandas_imbx._typing import Array

# The kernel falls by this many nats at a landmark's typical distance from its fifth neighbour, so
# more landmarks see finer detail. Set on public tables of sensors and images.
_DECAY, _NEIGHBOUR = 0.22, 5
_JITTER = 1e-4  # above the rounding of a float32 kernel
_CELLS_AT_ONCE = 2**22


@dataclass(kw_only=True)
class KernelRidge(Learner):
    """On the columns' values, since ranks would bend their geometry."""

    n_landmarks: int
    ridge: float
    max_columns: int

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        from scipy.linalg import cho_factor, cho_solve

        fit = subsample(y, self.max_rows, self.rng())
        self.columns_ = self.ranking(train)[: self.max_columns]
        x, weights = block(train.design.values, fit, self.columns_), sample_weight[fit]
        self.landmarks_ = np.unique(self.rng().permutation(x)[: self.n_landmarks], axis=0)
        distances = self._squared_distances(self.landmarks_.astype(float))
        nth = min(_NEIGHBOUR, len(distances) - 1)
        self.gamma_ = _DECAY / max(float(np.median(np.partition(distances, nth)[:, nth])), 1e-3)

        # Centred labels need no intercept, and far from every landmark no class is favoured.
        one_hot = np.eye(y.max() + 1)[y[fit]]
        shares = np.average(one_hot, axis=0, weights=weights)
        targets, roots = one_hot - shares, np.sqrt(weights)[:, None]
        gram = self.ridge * (np.exp(-self.gamma_ * distances) + _JITTER * np.eye(len(distances)))
        moments = np.zeros((len(gram), len(shares)))
        for rows, kernel in self._kernel(x):
            weighted = kernel * roots[rows]
            gram += weighted.T @ weighted
            moments += weighted.T @ (targets[rows] * roots[rows])
        self.coefficients_ = cho_solve(cho_factor(gram, check_finite=False), moments)
        return self

    def decision_function(self, design: Design) -> Array:
        # In float32, BLAS would round a row by the number of rows that come with it.
        x = design.values[:, self.columns_].astype(float)
        return np.vstack([kernel @ self.coefficients_ for _, kernel in self._kernel(x)])

    def could_grow(self, n_rows: int) -> bool:
        return self.n_landmarks < n_rows

    def _kernel(self, x: Array) -> Iterator[tuple[slice, Array]]:
        step = _CELLS_AT_ONCE // len(self.landmarks_)
        for start in range(0, len(x), step):
            exponents = self._squared_distances(x[start : start + step])
            exponents *= -self.gamma_
            yield slice(start, start + step), np.exp(exponents, out=exponents)

    def _squared_distances(self, x: Array) -> Array:
        landmarks = self.landmarks_.astype(x.dtype)
        distances = x @ (-2 * landmarks.T)
        distances += (x**2).sum(axis=1, keepdims=True)
        distances += (landmarks**2).sum(axis=1)
        return np.asarray(distances)
