"""The result of attainable_kappa."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError
from pandas_imbx._options import RAREST_SHARE, require_number
from pandas_imbx._results.base import UNSTORED, Doubt, Interval, Result
from pandas_imbx._typing import Array


@dataclass(frozen=True)
class Curve:
    """Attainable kappa against the share of the positive class."""

    positive: Any
    own_share: float
    log_odds: Array
    kappas: Array


@dataclass(frozen=True, repr=False, eq=False)
class AttainableKappa(Result):
    """The best Cohen's kappa at the table's own class shares.

    Attributes
    ----------
    kappa : float
    ci : Interval
    ceiling : float
        A kappa that a model trained on these rows and columns is unlikely to pass. It rests on
        what our learners found.
    rating : str
        Altman's word for kappa.
    confusion_matrix : DataFrame
        The matrix of the best rule, with true classes in rows, scaled to all the scored rows.
    n_rows_used : int
    notes : tuple of str
    doubts : tuple of Doubt
        Reasons why the figures may not hold in use. ``notes`` has their messages too.
    segments : DataFrame or None
        For each value of ``by``, or else each step of ``time``: ``n_rows``, ``kappa``, ``low``,
        ``high`` and, for two classes, the positive class's ``share``.
    """

    kappa: float
    ci: Interval
    ceiling: float
    rating: str
    confusion_matrix: pd.DataFrame
    n_rows_used: int
    notes: tuple[str, ...]
    curve: Curve | None = field(metadata=UNSTORED)
    doubts: tuple[Doubt, ...] = ()
    segments: pd.DataFrame | None = None
    scores: pd.DataFrame | None = None

    def __float__(self) -> float:
        return self.kappa

    def at_prevalence(self, p: float) -> float:
        """The attainable kappa if the positive class made up the share ``p`` of the rows.

        Each class keeps its own distribution of features. The further ``p`` lies from the table's
        share, the more the answer rests on few rows.
        """
        if self.curve is None:
            raise needs_two_classes(len(self.confusion_matrix))
        require_number("p", p, RAREST_SHARE, 1 - RAREST_SHARE)
        return float(np.interp(np.log(p / (1 - p)), self.curve.log_odds, self.curve.kappas))


def needs_two_classes(n_classes: int) -> ImbxError:
    return ImbxError(
        f"A prevalence needs two classes, and the target has {n_classes}. To set one class "
        "against the rest, pass target=df[name] == label."
    )
