"""The result of compare."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.base import Doubt, Interval, LaterField, PostponedField, Result, draw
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
        The verdict does not need it, so it is estimated when it is first read, plotted or stored.
        Until then the result holds the sample.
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
    options : dict
        The options of the call. A column is given by its name.

    See Also
    --------
    ImbxAccessor.compare : The call that makes it.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> y = np.arange(100) % 4 == 0
    >>> df = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    >>> df = df.assign(a=df["a"] + 2 * y, y=y)
    >>> df.imbx.compare("y", predicted=y).kappa
    1.0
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
    scores: LaterField[pd.DataFrame] = LaterField(since=2)  # noqa: RUF009  (a descriptor)
    threshold: float | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"bound": self.bound}

    def __float__(self) -> float:
        return self.kappa

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Crow and Watts' curve, with the limit, the attainable kappa and the model on it."""
        return draw(self, ax)


# Set in the class's body, it would be taken for a default.
Comparison.bound = PostponedField("bound")  # type: ignore[assignment]
