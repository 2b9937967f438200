"""Refuses probabilities whose columns plainly belong to other classes."""

import numpy as np

from pandas_imbx._analyses.reading import Reading
from pandas_imbx._errors import ImbxError, listing, quote
from pandas_imbx._model.rows import Rows
from pandas_imbx._scores.ranking import roc_auc
from pandas_imbx._scores.uncertainty import variance_of_sum
from pandas_imbx._typing import Array

_CLEAR = 3.0  # standard errors
_NAME_THEM = (
    "Put the columns in the sorted order of the classes, or name each after its class, as in "
    "pd.DataFrame(probabilities, df.index, model.classes_)."
)


def require_right_columns(probabilities: Array, rows: Rows, reading: Reading) -> None:
    labels, positive = reading.classes.labels, reading.positive()
    if positive is None and (owners := _other_owners(probabilities, rows)):
        swaps = listing(owners, lambda j: f"{quote(labels[j])} fits {quote(labels[owners[j]])}")
        raise ImbxError(
            f"The columns of probabilities seem to be in another order: the one taken for {swaps}. "
            f"{_NAME_THEM}"
        )
    auc = roc_auc(rows, probabilities)
    # The second term is the variance under shuffled labels, which holds when few rows are rare.
    variance = max(variance_of_sum(auc.effects, rows), (1 / np.bincount(rows.y).clip(1)).max() / 12)
    if auc.value >= 0.5 - _CLEAR * np.sqrt(variance):
        return
    remedy = _NAME_THEM
    if positive is not None:
        taken, other = (quote(labels[c]) for c in (positive, 1 - positive))
        if len(reading.source.vectors.probabilities) == 1:
            remedy = (
                f"They were taken for class {taken}. Pass that class's column, or say with "
                f"positive={other} that they are the other's."
            )
        else:
            remedy += " Or pass one column, and name its class in positive=."
    raise ImbxError(f"probabilities run against the labels: ROC AUC is {auc.value:.2f}. {remedy}")


def _other_owners(probabilities: Array, rows: Rows) -> dict[int, int]:
    """The columns that clearly rank another class better than their own, each with that class."""
    from scipy.optimize import linear_sum_assignment
    from scipy.stats import rankdata

    sizes, ranks = np.bincount(rows.y), rankdata(probabilities, axis=0) / len(rows) - 0.5
    auc = 0.5 + rows.one_hot().T @ ranks / (sizes * (1 - sizes / len(rows)))[:, None]
    classes, columns = linear_sum_assignment(auc, maximize=True)
    moved = np.flatnonzero(classes != columns)
    # The error of a difference between two ROC AUCs, under shuffled labels.
    errors = np.sqrt(2 / (12 * rows.units_per_class() * (1 - sizes / len(rows))))
    gains = ((auc[classes, columns] - auc.diagonal()) / errors)[moved]
    if len(moved) == 0 or gains.mean() < _CLEAR:
        return {}
    return dict(sorted(zip(columns[moved].tolist(), moved.tolist(), strict=True)))
