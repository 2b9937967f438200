"""The result of remedies."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from pandas_imbx._results.base import Doubt, Result, draw
from pandas_imbx._typing import RemedyVerdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Remedies(Result):
    """What class weights and resampling do for one model, beside a tuned threshold.

    Attributes
    ----------
    table : DataFrame
        The rows are ``none``, ``class_weights``, ``undersample``, ``oversample`` and ``smote``.
        ``kappa`` is that of the model's own ``predict``, and ``tuned_kappa`` that of its best
        threshold; then come ``roc_auc``, ``average_precision`` and ``log_loss``. ``gain``, ``low``
        and ``high`` give the change in ``tuned_kappa`` from ``none``, on the same rows.
    verdict : str
        The best remedy that clearly gains 0.02. Otherwise "move the threshold" if that does, and
        otherwise "nothing to do".
    summary : str
        What to do, how much it gains, and what it does to the probabilities.
    notes : tuple of str
        They say why a remedy was left out, if one was.
    doubts : tuple of Doubt
    options : dict
        The options of the call. A column is given by its name.

    See Also
    --------
    ImbxAccessor.remedies : The call that makes it.
    """

    table: pd.DataFrame
    verdict: RemedyVerdict
    summary: str
    notes: tuple[str, ...]
    doubts: tuple[Doubt, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each remedy's kappa, before and after tuning the threshold."""
        return draw(self, ax)
