"""Reads a model's class probabilities, and matches their columns to the classes."""

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, counted, listing, quote
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._typing import Array

_ROUNDING = 0.005  # of one probability that was saved with two decimals


def read_probabilities(part: Part, classes: Classes) -> Array:
    """(labelled rows, given columns), NaN where missing."""
    _require_a_column_for_each(part.vectors.probabilities, classes)
    columns = [part.labelled(column) for column in part.vectors.probabilities]
    try:
        values = np.column_stack([c.to_numpy(float, na_value=np.nan) for c in columns])
    except (TypeError, ValueError) as error:
        raise ImbxError("probabilities must be numbers. Pass labels as predicted=.") from error
    outside = values[(values < -_ROUNDING) | (values > 1 + _ROUNDING)]
    if len(outside):
        raise ImbxError(
            f"probabilities must lie between 0 and 1, and one is {quote(outside[0])}. Divide "
            "percentages by 100. Turn any other score into ranks with "
            "scipy.stats.rankdata(score) / len(score), and ignore log_loss. For a score of each "
            "class, use scipy.special.softmax(scores, axis=1)."
        )
    sums = values.sum(axis=1)
    wrong = sums[np.abs(sums - 1) > _ROUNDING * len(columns) + 1e-6]
    if len(columns) > 1 and len(wrong):
        raise ImbxError(
            f"Each row of probabilities must add up to 1, and one adds up to {wrong[0]:.3g}. "
            "Pass a column for every class, or one column for the positive class."
        )
    return values.clip(0, 1)


def _require_a_column_for_each(given: list[pd.Series], classes: Classes) -> None:
    if len(given) != len(classes) and (len(given), len(classes)) != (1, 2):
        raise ImbxError(
            f"probabilities has {counted(len(given), 'column')}, and the target has "
            f"{len(classes)} classes. Pass a column for each class."
        )


def class_columns(given: list[pd.Series], classes: Classes) -> Array | None:
    """For each class, its place among the given columns; None for one column of two classes."""
    if len(given) == 1:
        return None
    names = [column.name for column in given]
    if set(names) == set(classes.labels):
        return np.argsort(classes.codes(names))
    if sorted({*map(str, names)}) == sorted(map(str, classes.labels)):
        return np.array([[*map(str, names)].index(str(label)) for label in classes.labels])
    if names in ([None] * len(names), list(range(len(names)))):
        return np.argsort(classes.sorted_codes())  # as predict_proba gives them: in sorted order
    raise ImbxError(
        f"The columns of probabilities are {listing(names)}, and the classes are "
        f"{listing(classes.labels)}. Name each column after its class."
    )
