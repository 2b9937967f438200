"""What the user must be told about the rows behind a kappa estimate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pandas_imbx._doubts.leak import leaking_features
from pandas_imbx._doubts.subjects import repeated_keys
from pandas_imbx._errors import DataError, counted, listing, quote
from pandas_imbx._intake.table import Table
from pandas_imbx._model.sample import Sample
from pandas_imbx._model.splits import N_FOLDS

SMALL_CLASS = 100  # Below this, an interval is typically 0.2 wide.


@dataclass(frozen=True)
class Doubts:
    """Reasons why an estimate may be too high."""

    leaks: list[Any]
    may_be_dependent: bool
    notes: list[str]


def find_doubts(sample: Sample, table: Table) -> Doubts:
    has_groups = table.vectors.groups is not None
    leaks = [sample.names[j] for j in leaking_features(sample.x, sample.rows)]
    keys = [] if has_groups else repeated_keys(sample.x, sample.names)
    notes = []
    if leaks:
        notes.append(
            f"Possible leak: {listing(leaks)} alone almost gives the label. If that would not be "
            "known at prediction time, name it in exclude=."
        )
    if sample.n_copies:
        notes.append(
            f"Found {counted(sample.n_copies, 'row')} copied from another, too exactly for chance, "
            "as after oversampling or a join; copies were kept in one fold. If they are "
            "artificial, drop them, because they also count towards the class shares."
        )
    if sample.n_unlikely_repeats:
        notes.append(
            f"Found {counted(sample.n_unlikely_repeats, 'row')} equal to another across many "
            "discrete columns, and took them for ordinary rows. If they come from oversampling or "
            "a join, the estimate is too high: drop them, or pass groups=."
        )
    if keys:
        notes.append(
            f"Used {listing(keys)} as a feature, because its values repeat. If it says which rows "
            "belong to one subject, pass it as groups=, or the estimate will be too high."
        )
    if has_groups and sample.n_ungrouped:
        notes.append(
            f"groups is missing on {counted(sample.n_ungrouped, 'row')}; each was taken for a "
            "group of its own. Fill it in if some of them belong together."
        )
    return Doubts(leaks, bool(sample.has_many_copies or sample.n_unlikely_repeats or keys), notes)


def imprecision(sample: Sample, table: Table) -> list[str]:
    notes, n_rows = [], table.classes.counts.sum()
    if small := _classes_under(SMALL_CLASS, sample, table):
        notes.append(
            f"A class is small: {small}. The estimate is noisy and may miss structure that more "
            "data would show, so read the interval."
        )
    if sample.n_drawn < n_rows:
        notes.append(
            f"Estimated from {sample.n_drawn:,} of {n_rows:,} rows, sampled within classes and "
            "weighted back to the true shares. Raise max_rows to use more."
        )
    return notes


def refuse_small_classes(sample: Sample, table: Table) -> None:
    small, counts = _classes_under(N_FOLDS, sample, table), table.classes.counts
    if not small:
        return
    remedy = "Merge"
    if sample.n_drawn < counts.sum() and counts.min() >= N_FOLDS:
        small, remedy = f"{small} in the sample", "Raise max_rows, or merge"
    if table.vectors.groups is not None:
        remedy = "Use finer groups, or merge"
    raise DataError(
        f"The kappa estimates need at least {N_FOLDS} {_unit(sample, table)}s of each class, but "
        f"{small}. {remedy} or drop the smallest classes."
    )


def _unit(sample: Sample, table: Table) -> str:
    if table.vectors.groups is not None:
        return "group"
    return "distinct row" if sample.n_copies else "row"


def _classes_under(limit: int, sample: Sample, table: Table) -> str:
    sizes, labels, unit = sample.rows.units_per_class(), table.classes.labels, _unit(sample, table)
    small = [c for c in np.argsort(sizes, kind="stable") if sizes[c] < limit]
    return listing(small, lambda c: f"{quote(labels[c])} has {counted(sizes[c], unit)}")
