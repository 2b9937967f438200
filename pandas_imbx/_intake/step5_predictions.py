"""Counts a model's predictions against the labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, counted, listing
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.step3_classes import Classes, factorize_labels
from pandas_imbx._typing import Array

# Groups are hashed into buckets, so that the spread between them merges in bounded memory.
_BUCKETS = 1_024
_UNKNOWN_TO_KEEP = 100


@dataclass(frozen=True)
class Tally:
    counts: Array  # (buckets, true, predicted); without groups there is one bucket
    n_missing: int
    unknown: list[Any]  # some of the predictions that are not classes

    def merge(self, later: "Tally") -> "Tally":
        unknown = self.unknown or later.unknown
        return Tally(self.counts + later.counts, self.n_missing + later.n_missing, unknown)


def predicted_classes(part: Part, classes: Classes) -> tuple[Array, int, list[Any]]:
    """Each row's predicted class or -1, how many are missing, and the labels that are no class."""
    assert part.vectors.predicted is not None
    codes, labels = factorize_labels(part.labelled(part.vectors.predicted), "predicted")
    known = classes.codes(labels)
    unknown = [labels[place] for place in np.flatnonzero(known < 0)[:_UNKNOWN_TO_KEEP]]
    return np.append(known, -1)[codes], int((codes < 0).sum()), unknown


def tally(part: Part, classes: Classes) -> Tally:
    predicted, n_missing, unknown = predicted_classes(part, classes)
    bucket, n_buckets = np.zeros(part.n_rows, np.int64), 1
    if part.vectors.groups is not None:
        groups, names = factorize_labels(part.labelled(part.vectors.groups), "groups")
        hashes = pd.util.hash_array(np.array([*map(ascii, names), ""], object))[groups]
        bucket, n_buckets = (hashes % _BUCKETS).astype(np.int64), _BUCKETS
        bucket[groups < 0] = np.arange((groups < 0).sum()) % _BUCKETS
    k = len(classes)
    cells = ((bucket * k + part.y(classes)) * k + predicted)[predicted >= 0]
    counts = np.bincount(cells, minlength=n_buckets * k * k).reshape(-1, k, k)
    return Tally(counts, n_missing, unknown)


def require_labels(tallied: Tally, classes: Classes, on_every_row: bool) -> None:
    if scores := [value for value in tallied.unknown if isinstance(value, float)]:
        raise ImbxError(
            f"predicted holds probabilities or scores, such as {listing(scores[:2])}, and needs "
            "class labels. Pass them as probabilities=, which also finds the best threshold."
        )
    if tallied.unknown:
        raise ImbxError(
            f"predicted has labels that the target lacks: {listing(tallied.unknown)}. The classes "
            f"are {listing(classes.labels)}; map the predictions onto those."
        )
    if tallied.n_missing and on_every_row:
        raise ImbxError(
            f"predicted is missing on {counted(tallied.n_missing, 'row')}. Predict every row, for "
            "example with cross_val_predict, or compare only the rows that have a prediction."
        )
