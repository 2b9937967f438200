"""What every learner has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self, get_args

import numpy as np

from pandas_imbx._model.design import Design, Kind
from pandas_imbx._model.screening import Screened
from pandas_imbx._typing import Array


@dataclass(kw_only=True)
class Learner(ABC):
    """Its fields are its settings, so ``dataclasses.replace`` gives an unfitted copy."""

    name: str
    # Predicting is far cheaper than fitting, and the false alarms that decide kappa for a rare
    # class need many rows to be seen. So every row is predicted, but a fit sees at most so many.
    max_rows: int = 8_000
    kinds: tuple[Kind, ...] = get_args(Kind)  # of the columns that it may use
    random_state: int = 0
    is_thread_safe: ClassVar[bool] = True

    @abstractmethod
    def fit(self, train: Screened, y: Array, sample_weight: Array) -> Self:
        """``sample_weight`` has a mean of 1 in each class: class shares are left to the blend."""

    @abstractmethod
    def decision_function(self, design: Design) -> Array:
        """(rows, classes) on a logit scale, less the log shares of the classes that were fitted.

        Splits differ in those shares, which the blend must not take for signal.
        """

    def could_grow(self, n_rows: int) -> bool:
        """Whether a larger size could make more of so many training rows."""
        return True

    def ranking(self, train: Screened) -> Array:
        """Its columns, the most promising first. If it has none, it gets the very best."""
        ranking = train.screen.ranking
        is_allowed = np.isin(train.design.kinds[ranking], self.kinds)
        return ranking[is_allowed] if is_allowed.any() else ranking[:1]

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.random_state)


def log_shares(y: Array) -> Array:
    return np.asarray(np.log(np.bincount(y) / len(y)))
