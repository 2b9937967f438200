"""The result of compare."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Doubt, Interval, Result, draw
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._typing import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """A model's out-of-sample predictions against both limits.

    Attributes
    ----------
    kappa : float
        The model's Cohen's kappa, over all rows, or with ``time`` over the later half.
    ci : Interval
    confusion_matrix : DataFrame
        The model's, with true classes in rows.
    k_bits : float
        Crow and Watts' K, ``-log2(1 - kappa)``.
    pairs : DataFrame
        Their ``k_12`` and ``k_21`` for each pair of classes, in bits.
    bound : KappaBound
    attainable : AttainableKappa
    headroom : float
        The attainable kappa less the model's.
    verdict : {"above the ceiling", "room to improve", "no clear gap"}
    notes : tuple of str
    doubts : tuple of Doubt
        Reasons why the figures may not hold in use. ``notes`` has their messages too.
    summary : str
        The verdict, explained.
    scores : DataFrame
        A row for each score that the input allows: ``model``, ``attainable``, ``headroom``, and
        ``low`` and ``high`` for the headroom, paired on the same rows. Positive headroom is room
        to improve.
    threshold : float or None
        For probabilities of two classes, the cut on the positive one with the best kappa.
    """

    kappa: float
    ci: Interval
    confusion_matrix: pd.DataFrame
    k_bits: float
    pairs: pd.DataFrame
    bound: KappaBound
    attainable: AttainableKappa
    headroom: float
    verdict: Verdict
    notes: tuple[str, ...]
    doubts: tuple[Doubt, ...] = ()
    summary: str = ""
    scores: pd.DataFrame | None = None
    threshold: float | None = None

    def __float__(self) -> float:
        return self.kappa

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Crow and Watts' curve, with the limit, the attainable kappa and the model on it."""
        return draw(self, ax)
