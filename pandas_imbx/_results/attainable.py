"""The result of attainable_kappa."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, listing, quote
from pandas_imbx._options import RAREST_SHARE, require_number
from pandas_imbx._results.base import Doubt, Interval, LaterField, Result, draw, never_stored
from pandas_imbx._results.curve import FIGURES, Constraint, Curve, figures
from pandas_imbx._typing import Score

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DERIVED_WORDS = {
    "codes": "class shares among the rows with each value",
    "pair": "class shares among the rows with each combination",
    "text": "words",
}
_MOST_DESCRIBED = 3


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
    scores : DataFrame
        ``estimate``, ``low``, ``high`` and ``no_skill`` for kappa, ``mcc``, ``f1``,
        ``balanced_accuracy``, ``roc_auc``, ``average_precision`` and ``log_loss``, each at its own
        best rule. More than two classes take macro averages, and if they are an ordered category
        there is ``quadratic_kappa`` too.
    options : dict
        The options of the call. A column is given by its name.
    learners : DataFrame
        For each learner, its ``kappa`` and ``roc_auc`` alone, and its ``weight`` in the blend. The
        weights sum to 1.
    derived : DataFrame
        The features that most splits constructed. ``columns`` names what each is made from, and
        its ``kind`` is "quotient", "difference", "product", "codes" (the class shares of one
        column's values), "pair" (those of two columns' values together) or "text".
    per_class : DataFrame
        Each class's ``share``; its ``precision``, ``recall`` and ``f1`` under the rule of the best
        kappa; and its ``roc_auc`` and ``average_precision`` against the rest.

    See Also
    --------
    ImbxAccessor.attainable_kappa : The call that makes it.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> y = np.arange(100) % 4 == 0
    >>> df = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    >>> df = df.assign(a=df["a"] + 2 * y, y=y)
    >>> result = df.imbx.attainable_kappa("y")
    >>> float(result.scores.loc["roc_auc", "no_skill"])
    0.5
    >>> result.at_prevalence(0.01) < result.kappa
    True
    >>> result.operating_point(recall=0.8).index.tolist()
    ['precision', 'recall', 'flagged', 'f1', 'kappa']
    """

    kappa: float
    ci: Interval
    ceiling: float
    rating: str
    confusion_matrix: pd.DataFrame
    n_rows_used: int
    notes: tuple[str, ...]
    curve: Curve | None
    doubts: tuple[Doubt, ...] = ()
    segments: pd.DataFrame | None = None
    scores: LaterField[pd.DataFrame] = LaterField(since=2)  # noqa: RUF009  (a descriptor)
    options: dict[str, Any] = field(default_factory=dict)
    learners: LaterField[pd.DataFrame] = LaterField(since=3)  # noqa: RUF009
    derived: LaterField[pd.DataFrame] = LaterField(since=3)  # noqa: RUF009
    per_class: LaterField[pd.DataFrame] = LaterField(since=3)  # noqa: RUF009
    row_noise: LaterField[pd.DataFrame] = LaterField(since=3)  # noqa: RUF009  (for rows_to_test)

    def __float__(self) -> float:
        return self.kappa

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Precision against recall with its band; for more classes, the confusion matrix."""
        return draw(self, ax)

    def at_prevalence(self, p: float) -> float:
        """The attainable kappa if the positive class made up the share ``p`` of the rows.

        Each class keeps its own distribution of features. The further ``p`` lies from the table's
        share, the more the answer rests on few rows; ``operating_point`` gives its interval.

        Parameters
        ----------
        p : float
            From one in a million to as near to 1.

        Returns
        -------
        float
        """
        curve = self._two_class_curve()
        require_number("p", p, RAREST_SHARE, 1 - RAREST_SHARE)
        return max(float(figures(curve.best_point(p), p)[-1]), 0.0)

    def operating_point(
        self,
        *,
        recall: float | None = None,
        precision: float | None = None,
        flagged: float | None = None,
        miss_cost: float | None = None,
        prevalence: float | None = None,
    ) -> pd.DataFrame:
        """What a good model of two classes achieves at one threshold.

        At most one of the first four arguments fixes the threshold; with none it is that of the
        best kappa. On new rows the figure that you fix will come out near your value, as its
        interval shows. Rows with tied scores are taken to be flagged at random. With ``time``, only
        the best kappa's threshold is set from earlier rows alone, so another can score higher.

        Parameters
        ----------
        recall : float, optional
            The share of the positive class to find.
        precision : float, optional
            The share of the alarms that must be right.
        flagged : float, optional
            The share of all rows that can be followed up.
        miss_cost : float, optional
            What a miss costs, in false alarms.
        prevalence : float, optional
            The positive class's share, if it is not the table's own.

        Returns
        -------
        DataFrame
            ``estimate``, ``low``, ``high`` and ``no_skill`` for ``precision``, ``recall``,
            ``flagged``, ``f1`` and ``kappa``. No skill is flagging as many rows at random.
        """
        curve = self._two_class_curve()
        constraint, share = one_constraint(recall, precision, flagged, miss_cost), curve.own_share
        if prevalence is not None:
            require_number("prevalence", prevalence, RAREST_SHARE, 1 - RAREST_SHARE)
            share = prevalence
        if precision is not None:
            curve.require_precision(precision, share)
        lines = curve.table(constraint, share, self.ci.confidence_level)
        if constraint is None and math.isclose(share, curve.own_share):
            lines[-1] = self.kappa, self.ci.low, self.ci.high
        table = pd.DataFrame(lines, pd.Index(FIGURES, name="score"), ["estimate", "low", "high"])
        at_random = figures(np.full(2, table["estimate"]["flagged"]), share)
        at_random[0] = share  # also where nothing is flagged
        return table.assign(no_skill=at_random)

    def rows_to_test(self, margin: float, score: Score = "kappa") -> int:
        """The rows that a test set needs, to measure a good model's score to within a margin.

        The test set is taken to have the table's class shares, and any groups or weights like its.

        Parameters
        ----------
        margin : float
            How far the interval may reach to each side, at this result's confidence level.
        score : str
            Any row of ``scores``.

        Returns
        -------
        int
        """
        require_number("margin", margin, 1e-6, 1)
        if not isinstance(score, str) or score not in self.row_noise.index:
            names = self.row_noise.index
            raise ImbxError(
                f"score cannot be {quote(score)}; use {listing(names, most=len(names))}."
            )
        variance, step = self.row_noise.loc[score].to_numpy(float)
        z = NormalDist().inv_cdf((1 + self.ci.confidence_level) / 2)
        # Where errors are rare, the interval is as wide as the few that could have been missed.
        return max(math.ceil(z**2 * max(variance, margin * step) / margin**2), 1)

    def _two_class_curve(self) -> Curve:
        if len(self.confusion_matrix) > 2:
            raise needs_two_classes(len(self.confusion_matrix))
        if self.curve is None:
            raise never_stored("curve of precision and recall", since=2)
        return self.curve


def one_constraint(
    recall: float | None, precision: float | None, flagged: float | None, miss_cost: float | None
) -> Constraint:
    arguments = {
        "recall": recall,
        "precision": precision,
        "flagged": flagged,
        "miss_cost": miss_cost,
    }
    given = [(name, value) for name, value in arguments.items() if value is not None]
    if len(given) > 1:
        names = listing([name for name, _ in given], str)
        raise ImbxError(f"One argument fixes an operating point, but {names} were given.")
    if not given:
        return None
    name, value = given[0]
    if name == "miss_cost":
        require_number(name, value, RAREST_SHARE**2, RAREST_SHARE**-2)
    elif isinstance(value, bool) or value != 1:
        require_number(name, value, 0, 1)
    return name, float(value)


def needs_two_classes(n_classes: int) -> ImbxError:
    return ImbxError(
        f"A prevalence or an operating point needs two classes, and the target has {n_classes}. "
        "To set one class against the rest, pass target=df[name] == label."
    )


def describe(derived: pd.DataFrame) -> str:
    """The first few derived features, in words."""
    phrases = [
        f"the {_DERIVED_WORDS.get(kind, kind)} of {listing(columns)}"
        for kind, columns in zip(derived["kind"], derived["columns"], strict=True)
    ]
    return listing(phrases, str, _MOST_DESCRIBED)
