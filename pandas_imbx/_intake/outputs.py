"""Reads a model's labels and probabilities, on every row, so that its scores need no sample."""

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

# Groups are hashed into buckets, so that the spread between them merges in bounded memory.
_BUCKETS = 1_024
_UNKNOWN_TO_KEEP = 100
_FEW_UNKNOWN = 0.02  # of the predictions
_KEYS = ["y", "predicted", "bucket", "segment"]

_ROUNDING = 0.005  # of one probability that was saved with two decimals


@dataclass(frozen=True)
class Outputs:
    """``lines`` has the columns y, predicted (-1 if missing), bucket, segment and n_rows.

    With weights it also has their sum, and that of their squares, in weight and square.
    With times or probabilities, it has a line for each row, and those too: the probabilities in
    columns that are numbered from 0. Without them, equal lines are one.
    """

    lines: pd.DataFrame
    unknown: list[Any]  # some of the predictions that are not classes
    segments: list[tuple[Any, ...]]  # the values of by, which a line's segment numbers

    def merge(self, later: "Outputs") -> "Outputs":
        numbers = {key: n for n, key in enumerate(dict.fromkeys(self.segments + later.segments))}
        renumbered = np.array([numbers[key] for key in later.segments])[later.lines["segment"]]
        lines = pd.concat([self.lines, later.lines.assign(segment=renumbered)], ignore_index=True)
        unknown = list(dict.fromkeys(self.unknown + later.unknown))[:_UNKNOWN_TO_KEEP]
        return Outputs(_condensed(lines), unknown, list(numbers))


def _condensed(lines: pd.DataFrame) -> pd.DataFrame:
    if "time" in lines or 0 in lines:
        return lines
    return lines.groupby(_KEYS, as_index=False).sum()


def predicted_classes(part: Part, classes: Classes) -> tuple[Array, list[Any]]:
    """Each row's predicted class, and some of the labels that are no class.

    Those all get the code after the last class's, and a missing prediction gets -1.
    """
    if part.vectors.predicted is None:
        return np.full(part.n_rows, -1, np.int16), []
    codes, labels = factorize_labels(part.labelled(part.vectors.predicted), "predicted")
    known = classes.codes(labels)
    unknown = [labels[position] for position in np.flatnonzero(known < 0)[:_UNKNOWN_TO_KEEP]]
    known[known < 0] = len(classes)
    return np.append(known, np.int16(-1))[codes], unknown


def _read_outputs(part: Part, classes: Classes) -> Outputs:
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
    if part.vectors.groups is None:
        return np.zeros(part.n_rows, np.int16)
    groups, names = factorize_groups(part.labelled(part.vectors.groups))
    hashes = hash_levels(names)[groups]
    hashes[groups < 0] = np.arange((groups < 0).sum())
    return np.asarray((hashes % _BUCKETS).astype(np.int16))


def require_labels(outputs: Outputs, classes: Classes) -> None:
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
    """Whether the unknown labels are further classes, and not other names for these.

    Another name would take the place of a class.
    """
    lines = outputs.lines
    rows = np.bincount(lines["predicted"] + 1, lines["n_rows"])[1:]
    labels = classes.labels + outputs.unknown
    is_replaced = (rows[:-1] == 0).any() and rows[-1] > _FEW_UNKNOWN * rows.sum()
    is_one_kind = len({isinstance(label, str) for label in labels}) == 1
    return bool(is_one_kind and not is_replaced and 2 * rows[-1] < rows.sum())


def are_scores(values: Array) -> bool:
    """Whether they only rank the rows, as points do, and so are no probabilities."""
    return bool(((values < -_ROUNDING) | (values > 1 + _ROUNDING)).any())


def read_probabilities(part: Part, classes: Classes) -> Array:
    """(labelled rows, given columns), NaN where missing."""
    columns = [part.labelled(column) for column in part.vectors.probabilities]
    if len(columns) < len(classes) and (len(columns), len(classes)) != (1, 2):
        raise _wrong_columns(len(columns), classes)
    try:
        values = np.column_stack([c.to_numpy(float, na_value=np.nan) for c in columns])
    except (TypeError, ValueError) as error:
        raise ImbxError("probabilities must be numbers. Pass labels as predicted=.") from error
    if are_scores(values):
        return values
    sums = values.sum(axis=1)
    wrong = sums[np.abs(sums - 1) > _ROUNDING * len(columns) + 1e-6]
    if len(columns) > len(classes) and len(wrong):
        raise _wrong_columns(len(columns), classes)
    if len(columns) > 1 and len(wrong):
        raise ImbxError(
            f"Each row of probabilities must add up to 1, and one adds up to {wrong[0]:.3g}. "
            "Pass a column for every class, or one column for the positive class."
        )
    return values


def _wrong_columns(n_columns: int, classes: Classes) -> ImbxError:
    return ImbxError(
        f"probabilities has {counted(n_columns, 'column')}, and the target has {len(classes)} "
        "classes. Pass a column for each class. If these rows lack one of the model's classes, "
        "name the columns, as in pd.DataFrame(probabilities, df.index, model.classes_)."
    )


def class_columns(given: list[pd.Series], classes: Classes, absent: list[Any]) -> Array | None:
    """For each class, its position among the given columns; None for one column of two classes.

    ``absent`` are the classes that were predicted, and that no row has.
    """
    if len(given) == 1:
        return None
    names = [column.name for column in given]
    is_numbered = names in ([None] * len(names), list(range(len(names))))
    if is_numbered and len(names) == len(classes) + len(absent) and absent:
        names = in_order(classes.labels + absent)  # as predict_proba gives them
    elif is_numbered and len(names) > len(classes) and not set(classes.labels) <= set(names):
        raise _wrong_columns(len(names), classes)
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
