"""The learners that are a logistic regression on some basis."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from pandas_imbx._model.design import Design, block
from pandas_imbx._model.learner import Learner, log_shares
from pandas_imbx._model.logistic import Linear, fit_logistic
from pandas_imbx._model.rows import subsample
from pandas_imbx._model.screening import Screened
from pandas_imbx._typing import Array


@dataclass(kw_only=True)
class _OnBasis(Learner):
    ridge: float

    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        fit = subsample(y, self.max_rows, self.rng())
        self._choose_basis(train, fit)
        model = fit_logistic(self._basis(train.design, fit), y[fit], self.ridge, sample_weight[fit])
        self.model_ = Linear(model.coefficients, model.intercepts - log_shares(y[fit]))
        return self

    def decision_function(self, design: Design) -> Array:
        # In float32, BLAS would round a row by the number of rows that come with it.
        return self.model_.logits(self._basis(design, None).astype(float))

    @abstractmethod
    def _choose_basis(self, train: Screened, fit: Array) -> None: ...

    @abstractmethod
    def _basis(self, design: Design, rows: Array | None) -> Array: ...


@dataclass(kw_only=True)
class Logistic(_OnBasis):
    """Hardly shrunk, to find signal in small differences between correlated columns."""

    ridge: float = 0.1
    max_columns: int = 256

    def _choose_basis(self, train: Screened, fit: Array) -> None:
        self.columns_ = train.screen.ranking[: self.max_columns]

    def _basis(self, design: Design, rows: Array | None) -> Array:
        return block(design.values, rows, self.columns_)


@dataclass(kw_only=True)
class ScreenedLogistic(_OnBasis):
    """Only the screened columns, squares and products, so useless columns cost nothing."""

    ridge: float = 3.3
    n_others: int = 0  # leading columns to take as well, in case they matter beside those

    def _choose_basis(self, train: Screened, fit: Array) -> None:
        self.screen_ = train.screen
        self.others_ = np.setdiff1d(train.screen.ranking[: self.n_others], train.screen.relevant)

    def _basis(self, design: Design, rows: Array | None) -> Array:
        return np.hstack(
            [self.screen_.terms(design, rows), block(design.values, rows, self.others_)]
        )
