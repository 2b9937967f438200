"""Reads a model's outputs on every row, so that its own scores never come from a sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, listing
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.probabilities import read_probabilities
from pandas_imbx._intake.step3_classes import Classes, factorize_groups, factorize_labels
from pandas_imbx._intake.times import read_times
from pandas_imbx._typing import Array

# Groups are hashed into buckets, so that the spread between them merges in bounded memory.
_BUCKETS = 1_024
_UNKNOWN_TO_KEEP = 100
_KEYS = ["y", "predicted", "bucket"]


@dataclass(frozen=True)
class Outputs:
    """``lines`` has the columns y, predicted (-1 if missing), bucket and n_rows.

    With weights it also has their sum, and that of their squares, in weight and square.
    With times or probabilities, it has a line for each row, and those too: the probabilities in
    columns that are numbered from 0. Without them, equal lines are one.
    """

    lines: pd.DataFrame
    unknown: list[Any]  # some of the predictions that are not classes

    def merge(self, later: "Outputs") -> "Outputs":
        lines = pd.concat([self.lines, later.lines], ignore_index=True)
        return Outputs(_condensed(lines), self.unknown or later.unknown)


def _condensed(lines: pd.DataFrame) -> pd.DataFrame:
    if "time" in lines or 0 in lines:
        return lines
    return lines.groupby(_KEYS, as_index=False).sum()


def predicted_classes(part: Part, classes: Classes) -> tuple[Array, list[Any]]:
    """Each row's predicted class or -1, and some of the labels that are no class."""
    if part.vectors.predicted is None:
        return np.full(part.n_rows, -1, np.int16), []
    codes, labels = factorize_labels(part.labelled(part.vectors.predicted), "predicted")
    known = classes.codes(labels)
    unknown = [labels[place] for place in np.flatnonzero(known < 0)[:_UNKNOWN_TO_KEEP]]
    return np.append(known, np.int16(-1))[codes], unknown


def read_outputs(part: Part, classes: Classes) -> Outputs:
    predicted, unknown = predicted_classes(part, classes)
    columns: dict[Any, Any] = {"y": part.y(classes), "predicted": predicted, "n_rows": 1}
    columns["bucket"] = _buckets(part)
    if part.counts is not None:
        columns["n_rows"] = part.counts
    if part.weights is not None:
        columns["weight"] = part.weights / classes.mean_weight()
        columns["square"] = columns["weight"] ** 2
    if part.vectors.time is not None:
        columns["time"] = read_times(part.labelled(part.vectors.time))
    if part.vectors.probabilities:
        columns |= dict(enumerate(read_probabilities(part, classes).T))
    return Outputs(_condensed(pd.DataFrame(columns)), unknown)


def _buckets(part: Part) -> Array:
    if part.vectors.groups is None:
        return np.zeros(part.n_rows, np.int16)
    groups, names = factorize_groups(part.labelled(part.vectors.groups))
    hashes = pd.util.hash_array(np.array([*map(ascii, names), ""], object))[groups]
    hashes[groups < 0] = np.arange((groups < 0).sum())
    return np.asarray((hashes % _BUCKETS).astype(np.int16))


def require_labels(outputs: Outputs, classes: Classes) -> None:
    if scores := [value for value in outputs.unknown if isinstance(value, float)]:
        raise ImbxError(
            f"predicted holds probabilities or scores, such as {listing(scores[:2])}, and needs "
            "class labels. Pass them as probabilities=, which also finds the best threshold."
        )
    if outputs.unknown:
        raise ImbxError(
            f"predicted has labels that the target lacks: {listing(outputs.unknown)}. The classes "
            f"are {listing(classes.labels)}; map the predictions onto those."
        )
