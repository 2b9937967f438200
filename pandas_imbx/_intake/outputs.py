"""Reads a model's labels and probabilities, on every row, so that its scores need no sample.

The *outputs* are the call's ``predicted`` and ``probabilities``. An *unknown* label is a prediction
that is none of the target's classes. A *segment* is one combination of the values of ``by``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, counted, listing
from pandas_imbx._intake.classes import Classes, factorize_groups, factorize_labels, in_order
from pandas_imbx._intake.dtypes import hash_levels
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.table import Job, Table
from pandas_imbx._intake.times import read_times
from pandas_imbx._numerics import Array

# The next three limits are judgements.
#: Groups are hashed into this many buckets, so that their spread merges in bounded memory.
_BUCKETS = 1_024
#: The most predicted labels that are kept for a message, among those that are no class.
_UNKNOWN_TO_KEEP = 100
#: The share of the predictions up to which unknown labels are too few to be a class renamed.
_FEW_UNKNOWN = 0.02

#: Rows that agree in all these columns of the tally are counted together.
_TALLIED_BY = ["y", "predicted", "bucket", "segment"]

#: The rounding error of one probability that was saved with two decimals.
_ROUNDING = 0.005
#: What floating-point arithmetic may add to the error of a row's sum. It is a judgement.
_FLOAT_ERROR = 1e-6


@dataclass(frozen=True)
class Outputs:
    """A tally of the labelled rows, by their true class and by what the user's model gave them.

    The tally is the frame ``pooled``, with these columns:

    - ``y``: the position of the true class.
    - ``predicted``: the predicted class, coded as by ``predicted_classes``.
    - ``bucket``: the hash bucket of the group, or 0 without groups.
    - ``segment``: a position in ``segments``.
    - ``n_rows``: the rows that are counted here, or the sum of their counts.
    - ``weight`` and ``square``, with weights: the sums of the weights and of their squares, once
      the weights are scaled to a mean of 1.
    - ``time``, with times.
    - 0, 1 and so on, with probabilities: one for each column that was given.

    With times or probabilities, the tally has a row for each labelled row of the frame. Without
    them, rows that agree in the first four columns are counted together.
    """

    pooled: pd.DataFrame  # the tally, in which equal rows are pooled
    unknown: list[Any]  # some of the predictions that are not classes
    segments: list[tuple[Any, ...]]  # the values of ``by``, which the tally's segment numbers

    def merge(self, later: "Outputs") -> "Outputs":
        """Joins two tallies, and renumbers the later one's segments to match."""
        segments = dict.fromkeys(self.segments + later.segments)
        numbers = {segment: number for number, segment in enumerate(segments)}
        new_numbers = np.array([numbers[segment] for segment in later.segments])
        renumbered = later.pooled.assign(segment=new_numbers[later.pooled["segment"]])
        tally = pd.concat([self.pooled, renumbered], ignore_index=True)
        unknown = list(dict.fromkeys(self.unknown + later.unknown))[:_UNKNOWN_TO_KEEP]
        return Outputs(_condensed(tally), unknown, list(numbers))


def _condensed(tally: pd.DataFrame) -> pd.DataFrame:
    """Sums the tally's rows that are alike, unless each has its own time or probabilities."""
    has_probabilities = 0 in tally  # Their columns are numbered from 0.
    if "time" in tally or has_probabilities:
        return tally
    return tally.groupby(_TALLIED_BY, as_index=False).sum()


def predicted_classes(part: Part, classes: Classes) -> tuple[Array, list[Any]]:
    """Reads one partition's predicted labels as classes.

    Returns the (labelled rows,) position of each row's predicted class, and some of the unknown
    labels. Those all get the code ``len(classes)``, and a missing prediction gets -1.
    """
    if part.vectors.predicted is None:
        return np.full(part.n_rows, -1, np.int16), []
    codes, labels = factorize_labels(part.labelled(part.vectors.predicted), "predicted")
    known = classes.codes(labels)
    unknown = [labels[position] for position in np.flatnonzero(known < 0)[:_UNKNOWN_TO_KEEP]]
    known[known < 0] = len(classes)
    return np.append(known, np.int16(-1))[codes], unknown


def _read_outputs(part: Part, classes: Classes) -> Outputs:
    """Tallies the labelled rows of one partition."""
    predicted, unknown = predicted_classes(part, classes)
    columns: dict[Any, Any] = {"y": part.y(classes), "predicted": predicted, "n_rows": 1}
    columns["bucket"] = _buckets(part)
    segments = part.segments()
    columns["segment"] = np.empty(part.n_rows, np.int32)
    for number, rows in enumerate(segments.values()):
        columns["segment"][rows] = number
    if part.counts is not None:
        columns["n_rows"] = part.counts
    if part.weights is not None:
        columns["weight"] = part.weights / classes.mean_weight()
        columns["square"] = columns["weight"] ** 2
    if part.vectors.time is not None:
        columns["time"] = read_times(part.labelled(part.vectors.time))
    if part.vectors.probabilities:
        columns |= dict(enumerate(read_probabilities(part, classes).T))
    return Outputs(_condensed(pd.DataFrame(columns)), unknown, list(segments))


@dataclass(frozen=True)
class ReadOutputs(Job[Outputs]):
    """Reads the call's ``predicted`` and ``probabilities`` on every labelled row."""

    def task(self, table: Table) -> Callable[[Part], Outputs]:
        return partial(_read_outputs, classes=table.classes)


def _buckets(part: Part) -> Array:
    """(labelled rows,): the hash bucket of each row's group, which is the same in any partition.

    Rows that have no group are spread over the buckets in turn. Without groups, all are in one.
    """
    if part.vectors.groups is None:
        return np.zeros(part.n_rows, np.int16)
    groups, names = factorize_groups(part.labelled(part.vectors.groups))
    hashes = hash_levels(names)[groups]
    hashes[groups < 0] = np.arange((groups < 0).sum())
    return np.asarray((hashes % _BUCKETS).astype(np.int16))


def require_labels(outputs: Outputs, classes: Classes) -> None:
    """Raises unless each prediction is a class, or seems to be a class that these rows lack."""
    if scores := [value for value in outputs.unknown if isinstance(value, float)]:
        raise ImbxError(
            f"predicted holds probabilities or scores, such as {listing(scores[:2])}, and needs "
            "class labels. Pass them as probabilities=, which also finds the best threshold."
        )
    if outputs.unknown and not _are_absent_classes(outputs, classes):
        raise ImbxError(
            f"predicted has labels that the target lacks: {listing(outputs.unknown)}. The classes "
            f"are {listing(classes.labels)}; map the predictions onto those. If the labels are "
            "right, and only absent from these rows, split the table with stratify=."
        )


def _are_absent_classes(outputs: Outputs, classes: Classes) -> bool:
    """Whether the unknown labels are further classes, and not other names for the target's.

    Another name would take the place of a class, which would then never be predicted. Further
    classes must also be text only if the target's are, and make under half of the predictions.
    """
    tally = outputs.pooled
    # (classes + 1,): how often each class is predicted, and last how often an unknown label is.
    n_predicted = np.bincount(tally["predicted"] + 1, tally["n_rows"])[1:]
    n_unknown, n_all = n_predicted[-1], n_predicted.sum()
    labels = classes.labels + outputs.unknown
    is_replaced = (n_predicted[:-1] == 0).any() and n_unknown > _FEW_UNKNOWN * n_all
    is_one_kind = len({isinstance(label, str) for label in labels}) == 1
    return bool(is_one_kind and not is_replaced and 2 * n_unknown < n_all)


def are_scores(values: Array) -> bool:
    """Whether some value lies outside 0 to 1, so that they only rank the rows, as points do."""
    return bool(((values < -_ROUNDING) | (values > 1 + _ROUNDING)).any())


def read_probabilities(part: Part, classes: Classes) -> Array:
    """Reads one partition's probabilities as (labelled rows, given columns), NaN where missing.

    It raises if there are too few columns, or if several do not add up to 1. Scores that only rank
    the rows need not add up. ``class_columns`` says which column belongs to which class.
    """
    columns = [part.labelled(column) for column in part.vectors.probabilities]
    is_of_positive_class = len(columns) == 1 and len(classes) == 2
    if len(columns) < len(classes) and not is_of_positive_class:
        raise _wrong_columns(len(columns), classes)
    try:
        values = np.column_stack([c.to_numpy(float, na_value=np.nan) for c in columns])
    except (TypeError, ValueError) as error:
        raise ImbxError("probabilities must be numbers. Pass labels as predicted=.") from error
    if are_scores(values):
        return values
    sums = values.sum(axis=1)
    wrong = sums[np.abs(sums - 1) > _ROUNDING * len(columns) + _FLOAT_ERROR]
    if len(columns) > len(classes) and len(wrong):
        raise _wrong_columns(len(columns), classes)
    if len(columns) > 1 and len(wrong):
        raise ImbxError(
            f"Each row of probabilities must add up to 1, and one adds up to {wrong[0]:.3g}. "
            "Pass a column for every class, or one column for the positive class."
        )
    return values


def _wrong_columns(n_columns: int, classes: Classes) -> ImbxError:
    """The error for probabilities whose number of columns does not suit the classes."""
    return ImbxError(
        f"probabilities has {counted(n_columns, 'column')}, and the target has {len(classes)} "
        "classes. Pass a column for each class. If these rows lack one of the model's classes, "
        "name the columns, as in pd.DataFrame(probabilities, df.index, model.classes_)."
    )


def class_columns(given: list[pd.Series], classes: Classes, absent: list[Any]) -> Array | None:
    """Matches the columns of probabilities with the classes, by name or else in sorted order.

    Returns the (classes,) position of each class among the ``given`` columns. It is None if there
    is only one column, which is that of the positive class. ``absent`` are the classes that were
    predicted, and that no row has.
    """
    if len(given) == 1:
        return None
    names = [column.name for column in given]
    is_numbered = names in ([None] * len(names), list(range(len(names))))
    if is_numbered and len(names) == len(classes) + len(absent) and absent:
        names = in_order(classes.labels + absent)  # as predict_proba gives them
    elif is_numbered and len(names) > len(classes) and not set(classes.labels) <= set(names):
        raise _wrong_columns(len(names), classes)
    # The names are matched with the labels as they are, and failing that as text.
    for spell in (lambda label: label, str):
        spelt = [*map(spell, names)]
        if len(set(spelt)) == len(spelt) and {*map(spell, classes.labels)} <= set(spelt):
            return np.array([spelt.index(spell(label)) for label in classes.labels])
    if is_numbered and len(names) == len(classes):
        return np.argsort(classes.sorted_codes())  # as predict_proba gives them: in sorted order
    raise ImbxError(
        f"The columns of probabilities are {listing(names)}, and the classes are "
        f"{listing(classes.labels)}. Name each column after its class."
    )
