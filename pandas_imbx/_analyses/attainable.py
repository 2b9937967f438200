"""What kappa can the best classifier reach at this table's class shares?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analyses.result import Interval, Result, labelled_matrix
from pandas_imbx._display import outlines
from pandas_imbx._display.blocks import Block
from pandas_imbx._errors import ImbxError
from pandas_imbx._intake.labels import Classes
from pandas_imbx._intake.table import Table
from pandas_imbx._options import Estimation, require_number
from pandas_imbx._parallel import estimating
from pandas_imbx._stats import attainable as estimate
from pandas_imbx._stats.kappa import rating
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
        A kappa that no honestly evaluated model should pass.
    rating : str
        Altman's word for kappa.
    confusion_matrix : DataFrame
        The matrix of the best rule, with true classes in rows, scaled to the whole frame.
    n_rows_used : int
    notes : tuple of str
    """

    kappa: float
    ci: Interval
    ceiling: float
    rating: str
    confusion_matrix: pd.DataFrame
    n_rows_used: int
    notes: tuple[str, ...]
    _curve: Curve | None

    def __float__(self) -> float:
        return self.kappa

    def at_prevalence(self, p: float) -> float:
        """The attainable kappa if the positive class made up the share ``p`` of the rows.

        Each class keeps its own distribution of features. The further ``p`` lies from the table's
        share, the more the answer rests on few rows.
        """
        if self._curve is None:
            raise _needs_two_classes(len(self.confusion_matrix))
        require_number("p", p, estimate.RAREST, 1 - estimate.RAREST)
        return float(np.interp(np.log(p / (1 - p)), self._curve.log_odds, self._curve.kappas))

    def _outline(self) -> list[Block]:
        return outlines.attainable(self)


def require_two_classes(classes: Classes) -> None:
    if len(classes) > 2:
        raise _needs_two_classes(len(classes))


def _needs_two_classes(n_classes: int) -> ImbxError:
    return ImbxError(
        f"A prevalence needs two classes, and the target has {n_classes}. To set one class "
        "against the rest, pass target=df[name] == label."
    )


def attainable_kappa(table: Table, estimation: Estimation, positive: Any = None) -> AttainableKappa:
    from pandas_imbx._stats.learners import out_of_fold_posterior  # loads scikit-learn

    direction = table.classes.positive(positive)
    sample, counts, level = table.sample, table.classes.counts, estimation.confidence_level
    with estimating("attainable_kappa", estimation.progress) as run:
        rng = estimation.stream("attainable")
        posterior = out_of_fold_posterior(sample.design, sample.rows, rng, run)
        best = estimate.summarise(posterior, sample.rows, level)
        curve = None
        if direction is not None:
            points = estimate.prevalence_curve(best, sample.rows, direction)
            curve = Curve(
                table.classes.labels[direction], counts[direction] / counts.sum(), *points
            )
    no_signal = (
        "No learner clearly beat chance, so the estimate is 0. The interval shows how much signal "
        "this many rows could hide."
    )
    return AttainableKappa(
        kappa=best.kappa,
        ci=Interval(best.low, best.high, level),
        ceiling=best.ceiling,
        rating=rating(best.kappa),
        confusion_matrix=labelled_matrix(best.matrix, table.classes),
        n_rows_used=sample.n_drawn,
        notes=(*sample.notes, *[no_signal] * (best.kappa == 0), *table.notes),
        _curve=curve,
    )
