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


@dataclass(frozen=True)
class Tally:
    counts: Array  # (buckets, true, predicted); without groups there is one bucket
    n_missing: int
    unknown: list[Any]  # some of the predictions that are not classes

    def merge(self, later: "Tally") -> "Tally":
        unknown = self.unknown or later.unknown
        return Tally(self.counts + later.counts, self.n_missing + later.n_missing, unknown)


def tally(part: Part, classes: Classes) -> Tally:
    assert part.vectors.predicted is not None
    codes, labels = factorize_labels(part.labelled(part.vectors.predicted), "predicted")
    known = classes.codes(labels)
    predicted = np.append(known, -1)[codes]
    bucket, n_buckets = np.zeros(part.n_rows, np.int64), 1
    if part.vectors.groups is not None:
        groups, names = factorize_labels(part.labelled(part.vectors.groups), "groups")
        hashes = pd.util.hash_array(np.array([*map(str, names), ""], object))[groups]
        bucket, n_buckets = (hashes % _BUCKETS).astype(np.int64), _BUCKETS
        bucket[groups < 0] = np.arange((groups < 0).sum()) % _BUCKETS
    k = len(classes)
    cells = ((bucket * k + part.y(classes)) * k + predicted)[predicted >= 0]
    counts = np.bincount(cells, minlength=n_buckets * k * k).reshape(-1, k, k)
    unknown = [labels[place] for place in np.flatnonzero(known < 0)[:100]]
    return Tally(counts, int((codes < 0).sum()), unknown)


def require_labels(tallied: Tally, classes: Classes) -> None:
    if scores := [value for value in tallied.unknown if isinstance(value, float)]:
        raise ImbxError(
            f"predicted holds probabilities or scores, such as {listing(scores[:2])}, and needs "
            "class labels. Use the model's predict, or apply a threshold first."
        )
    if tallied.unknown:
        raise ImbxError(
            f"predicted has labels that the target lacks: {listing(tallied.unknown)}. The classes "
            f"are {listing(classes.labels)}; map the predictions onto those."
        )
    if tallied.n_missing:
        raise ImbxError(
            f"predicted is missing on {counted(tallied.n_missing, 'row')}. Predict every row, for "
            "example with cross_val_predict, or compare only the rows that have a prediction."
        )
