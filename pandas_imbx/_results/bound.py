"""The result of kappa_bound."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from pandas_imbx._results.base import Doubt, Interval, Result, draw

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class KappaBound(Result):
    """Crow and Watts' limit on Cohen's kappa.

    Attributes
    ----------
    kappa : float
        ``1 - 2**-cdr``.
    ci : Interval
    cdr : float
        The class distance resistance, in bits. With more than two classes it is solved from kappa.
    rating : str
        Altman's word for kappa.
    confusion_matrix : DataFrame
        The predicted matrix, with true classes in rows, scaled to all the scored rows.
    pairs : DataFrame
        For each pair of classes: ``kl_12`` and ``kl_21`` in bits, ``cdr`` and ``kappa``.
    features : tuple
        The features that the estimate relied on, the most important first.
    n_rows_used : int
    notes : tuple of str
    doubts : tuple of Doubt
        Reasons why the figures may not hold in use. ``notes`` has their messages too.
    options : dict
        The options of the call. A column is given by its name.

    See Also
    --------
    ImbxAccessor.kappa_bound : The call that makes it.

    References
    ----------
    Crow and Watts (2024), arXiv:2403.01571.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> y = np.arange(100) % 4 == 0
    >>> df = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    >>> df = df.assign(a=df["a"] + 2 * y, y=y)
    >>> df.imbx.kappa_bound("y").pairs.columns.tolist()
    ['kl_12', 'kl_21', 'cdr', 'kappa']
    """

    kappa: float
    ci: Interval
    cdr: float
    rating: str
    confusion_matrix: pd.DataFrame
    pairs: pd.DataFrame
    features: tuple[Any, ...]
    n_rows_used: int
    notes: tuple[str, ...]
    doubts: tuple[Doubt, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    def __float__(self) -> float:
        return self.kappa

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Crow and Watts' curve of kappa against CDR, with this table on it."""
        return draw(self, ax)
