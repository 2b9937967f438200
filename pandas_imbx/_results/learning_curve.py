"""The result of learning_curve."""

from __future__ import annotations

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError
from pandas_imbx._options import require_count
from pandas_imbx._results.base import Doubt, Result, draw
from pandas_imbx._typing import Array, RowsVerdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FURTHEST = 10  # times the table's rows
# Allowances for the trend being wrong, as shares of the forecast gain. A steep curve often goes on
# further than the trend says. benchmarks/advice.py checks them.
_OVERSHOOT, _UNDERSHOOT = 0.6, 1.5


@dataclass(frozen=True, eq=False)
class Trend:
    """Each array has an entry for each score."""

    n_rows: float  # of a table that would train on as many rows as the last point did
    score: Array  # at the last point
    error: Array  # its standard error
    room: Array  # what unlimited rows would add, if the trend held
    room_error: Array
    decay: float = 0.3  # The room left falls as the rows to the minus this; format 2 had 0.3.

    def progress(self, n_rows: float) -> float:
        """The share of the room that a table of this size would gain."""
        return float(1 - (n_rows / self.n_rows) ** -self.decay)

    def at(self, n_rows: float, level: float) -> Array:
        """(scores, 3): each estimate with its low and high end."""
        z, progress = NormalDist().inv_cdf((1 + level) / 2), self.progress(n_rows)
        gain = self.room * progress
        noise = z * np.hypot(self.error, self.room_error * progress)
        # A gain is bent so that it cannot pass 1, and a small one is left as it is.
        left = np.maximum(1 - self.score, 1e-9)
        estimate = self.score + np.where(gain > 0, left * np.tanh(gain / left), gain)
        low = estimate - np.hypot(noise, _OVERSHOOT * gain)
        high = estimate + np.hypot(noise, _UNDERSHOOT * gain)
        return np.column_stack([estimate, low, high]).clip(0, 1)


@dataclass(frozen=True, repr=False, eq=False)
class LearningCurve(Result):
    """How the attainable scores grow with the rows.

    Attributes
    ----------
    table : DataFrame
        ``kappa``, ``roc_auc`` and ``average_precision``, by the number of rows trained on.
    verdict : {"more rows should help", "more rows will add little", "too few rows to tell"}
        Whether four times the rows would add 0.02 to kappa.
    n_rows : int
        The labelled rows of the frame. With ``grow="rare"``, every size counts only the rows of
        the rarest class.
    confidence_level : float
    notes : tuple of str
    doubts : tuple of Doubt
    options : dict
        The options of the call. A column is given by its name.

    See Also
    --------
    ImbxAccessor.learning_curve : The call that makes it.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> y = np.arange(100) % 4 == 0
    >>> df = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    >>> df = df.assign(a=df["a"] + 2 * y, y=y)
    >>> df.imbx.learning_curve("y").verdict
    'too few rows to tell'
    """

    table: pd.DataFrame
    verdict: RowsVerdict
    n_rows: int
    confidence_level: float
    notes: tuple[str, ...]
    doubts: tuple[Doubt, ...]
    trend: Trend
    options: dict[str, Any] = field(default_factory=dict)

    def forecast(self, n_rows: int) -> pd.DataFrame:
        """What ``attainable_kappa`` should give on a table of this many rows like the frame's.

        Parameters
        ----------
        n_rows : int
            At most ten times the frame's rows.

        Returns
        -------
        DataFrame
            ``estimate``, ``low`` and ``high`` for each score of ``table``.
        """
        require_count("n_rows", n_rows)
        fewest = int(self.trend.n_rows * self.table.index[0] / self.table.index[-1])
        if not fewest <= n_rows <= FURTHEST * self.n_rows:
            raise ImbxError(
                f"n_rows must lie between {fewest:,}, where the curve starts, and "
                f"{FURTHEST * self.n_rows:,}, which is ten times the table's rows; not {n_rows:,}."
            )
        lines = self.trend.at(n_rows, self.confidence_level)
        return pd.DataFrame(lines, self.table.columns.rename("score"), ["estimate", "low", "high"])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Kappa against the rows of the table, with the forecast and its interval."""
        return draw(self, ax)
