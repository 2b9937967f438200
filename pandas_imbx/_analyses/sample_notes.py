"""What the user must be told about the rows behind a kappa estimate, and when they are too few."""

import numpy as np

from pandas_imbx._errors import DataError, counted, listing, quote
from pandas_imbx._intake.table import Table
from pandas_imbx._model.sample import Sample
from pandas_imbx._model.splits import N_FOLDS, N_STEPS, Scheme
from pandas_imbx._typing import Array

SMALL_CLASS = 100  # Below this, an interval is typically 0.2 wide.


def caveats(sample: Sample, scheme: Scheme, table: Table) -> list[str]:
    notes, n_rows = ungrouped(sample, table), table.classes.counts.sum()
    if small := _classes_under(SMALL_CLASS, scored_sizes(sample, scheme), sample, table):
        where = "" if scheme.is_cross_validation else " among the scored rows"
        notes.append(
            f"A class is small{where}: class {small}. The estimate is noisy and may miss "
            "structure that more data would show, so read the interval."
        )
    is_train = sample.drawn.is_train
    n_drawn = len(sample.drawn) if is_train is None else int((~is_train).sum())
    if n_drawn < n_rows:
        notes.append(
            f"Estimated from {n_drawn:,} of {n_rows:,} rows, sampled within classes and "
            "weighted back to the true shares. Raise max_rows to use more."
        )
    if is_train is not None:
        notes += _on_train(is_train, sample.rows.times, scheme)
    elif sample.rows.times is not None:
        notes += _on_steps(sample, scheme, table)
    return notes


def scored_sizes(sample: Sample, scheme: Scheme) -> Array:
    """Independent units of each class: groups where there are any, else distinct rows."""
    return sample.rows.take(scheme.scored).units_per_class()


def ungrouped(sample: Sample, table: Table) -> list[str]:
    if table.vectors.groups is None or not sample.n_ungrouped:
        return []
    return [
        f"groups is missing on {counted(sample.n_ungrouped, 'row')}; each was taken for a group of "
        "its own. Fill it in if some of them belong together."
    ]


def _on_train(is_train: Array, times: Array | None, scheme: Scheme) -> list[str]:
    n_used = len(scheme.splits[0].train)
    notes = [f"Our learners were fitted on {counted(n_used, 'row')} of train."]
    if times is not None and times[is_train].max() > times[~is_train].min():
        notes.append(
            "train has rows that are later than some of this frame's, so neither side's score "
            "shows how it would do on the future. Split the two frames at a point in time."
        )
    if n_shared := int(is_train.sum()) - n_used:
        notes.append(
            f"Left out {counted(n_shared, 'row')} of train whose groups are also in this frame. A "
            "model that trained on them has seen the groups that it is scored on."
        )
    return notes


def _on_steps(sample: Sample, scheme: Scheme, table: Table) -> list[str]:
    rows, n_steps = sample.rows, len(scheme.splits)
    share = rows.weights[scheme.scored].sum() / rows.weights.sum()
    notes = [
        f"Scored the latest {share:.0%} of the rows in {counted(n_steps, 'step')}, each from "
        "earlier rows alone. The pooled kappa also earns credit for following the class shares, "
        "so read it beside the segments of attainable_kappa."
    ]
    if n_steps < N_STEPS:
        notes.append(
            f"time has too few distinct values for {N_STEPS} steps. Finer times allow more."
        )
    is_absent = np.array([rows.take(split.test).totals() == 0 for split in scheme.splits])
    if is_absent.any():
        absent = [table.classes.labels[c] for c in np.flatnonzero(is_absent.any(axis=0))]
        notes.append(
            f"Class {listing(absent)} is absent from {counted(is_absent.any(axis=1).sum(), 'step')}"
            ". A step with only one class has no kappa of its own."
        )
    return notes


def thin_class(code: int, sample: Sample, table: Table) -> str:
    label = quote(table.classes.labels[code])
    if table.vectors.groups is not None:
        return (
            f"Too few rows of class {label} are left to train on. Either the scored groups also "
            "fill the training rows, which then cannot be used, or the class is nearly absent from "
            "them. If the same groups recur in use, leave out groups=."
        )
    if sample.rows.is_train is not None:
        return f"Class {label} has too few rows in train. Merge or drop the class."
    return (
        f"Class {label} is absent or nearly so from the earlier rows, so it cannot be learned. "
        "Start the table where the class first appears, or merge or drop the class."
    )


def refuse_unscored_classes(sample: Sample, scheme: Scheme, table: Table) -> None:
    absent = [table.classes.labels[c] for c in np.flatnonzero(scored_sizes(sample, scheme) == 0)]
    if absent:
        raise DataError(
            f"Class {listing(absent)} is absent from the later rows, which time= scores. End the "
            "table where the class ends, or merge or drop the class."
        )


def refuse_small_classes(sample: Sample, table: Table) -> None:
    small = _classes_under(N_FOLDS, sample.rows.units_per_class(), sample, table)
    if not small:
        return
    remedy, counts = "Merge", table.classes.counts
    if len(sample.drawn) < counts.sum() and counts.min() >= N_FOLDS:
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
    return "distinct row" if len(sample.rows) < len(sample.drawn) else "row"


def _classes_under(limit: int, sizes: Array, sample: Sample, table: Table) -> str:
    labels, unit = table.classes.labels, _unit(sample, table)
    small = [c for c in np.argsort(sizes, kind="stable") if sizes[c] < limit]
    return listing(small, lambda c: f"{quote(labels[c])} has {counted(sizes[c], unit)}")
