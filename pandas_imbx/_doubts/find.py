"""Runs each detector that the call leaves room for, and words what it finds."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from pandas_imbx._cache import cached
from pandas_imbx._doubts import leak
from pandas_imbx._doubts.copies import Copies, find_copies
from pandas_imbx._doubts.order import Drift, find_drift
from pandas_imbx._doubts.subjects import Subjects, find_subjects
from pandas_imbx._doubts.trial import Trial
from pandas_imbx._doubts.vectors import like_the_weights, telling_parts_of_time
from pandas_imbx._encoding.design import CalendarPart, plain_columns
from pandas_imbx._errors import counted, listing, quote, warn
from pandas_imbx._intake.columns import IDENTIFIER
from pandas_imbx._intake.table import Table
from pandas_imbx._parallel import estimating
from pandas_imbx._sample.reading import (
    Reading,
    draw_sample,
    note_on_ungrouped,
    sample_caveats,
    split_sample,
)
from pandas_imbx._sample.rows import Rows
from pandas_imbx._storage.result import Doubt

_NAMES_OF_WEIGHTS = r"weight|wgt|wt([^a-z]|$)|^wt"


@cached
def find_doubts(reading: Reading) -> tuple[Doubt, ...]:
    sample = draw_sample(reading).sample
    cv = split_sample(reading)
    design = plain_columns(reading)
    seed = int(reading.estimation.stream("doubts").integers(2**63))
    with estimating("doubts", progress=False):
        return _detect(Trial.of(sample, design, seed), reading.table, cv.exchangeable)


def notes_on_sample(reading: Reading) -> list[str]:
    caveats = sample_caveats(*draw_sample(reading), split_sample(reading), reading.table)
    return [doubt.message for doubt in find_doubts(reading)] + caveats


def warn_of_doubts(reading: Reading, but_not: Collection[str] = ()) -> None:
    """For the calls that return no notes."""
    for doubt in find_doubts(reading):
        if doubt.kind not in but_not:
            warn(doubt.message)
    for note in note_on_ungrouped(draw_sample(reading).sample, reading.table):
        warn(note)


def _detect(trial: Trial, table: Table, assumes_no_drift: bool) -> tuple[Doubt, ...]:
    rows = trial.sample.rows
    names = trial.sample.schema.names
    has_groups, has_counts = table.vectors.groups is not None, table.vectors.counts is not None
    copies = find_copies(trial, has_groups)
    weights = like_the_weights(trial.sample)
    subjects = drift = None
    # Repeats that cross folds would be taken for subjects, and have their own doubt. So would
    # the cases of one row, and the rows that share a weight.
    if not (has_groups or has_counts or copies.cross_splits or weights):
        subjects = find_subjects(trial)
    if subjects:
        rows = subjects.rows  # What they explain is neither a leak nor a drift.
    if assumes_no_drift:
        # Resampling appends its rows, which would look like a drift. Exact copies are merged.
        is_resampled = copies.interpolated or copies.cross_splits
        drift = find_drift(trial, rows, trust_file_order=not (is_resampled or has_counts))
    doubts = [
        _weights([names[j] for j in weights]) if weights else _leak(trial, rows),
        _copies(copies, table),
        _subjects(subjects, names) if subjects else None,
        _order(drift, names) if drift else None,
        _unused(table),
        _unused_time(telling_parts_of_time(trial, table.vectors.time)),
    ]
    return tuple(doubt for doubt in doubts if doubt)


def _leak(trial: Trial, rows: Rows) -> Doubt | None:
    alone = leak.single_leaks(trial, rows)
    columns = tuple(trial.sample.schema.names[j] for j in alone or leak.joint_leak(trial, rows))
    if not columns:
        return None
    if len(columns) == 1:
        finding = f"{listing(columns)} alone almost gives the label. If that"
    else:
        how = "each almost give" if alone else "together almost give"
        finding = f"{listing(columns)} {how} the label. If one"
    return Doubt(
        "leak",
        columns,
        f"Possible leak: {finding} would not be known at prediction time, name it in exclude=.",
    )


def _weights(columns: list[Any]) -> Doubt:
    return Doubt(
        "leak",
        tuple(columns),
        f"Possible leak: the weights show through {listing(columns)}, as through replicate weights "
        "or the chance of selection, and they tell which class was oversampled. If such columns "
        "only describe how the rows were sampled, name them in exclude=.",
    )


def _copies(copies: Copies, table: Table) -> Doubt | None:
    findings = []
    if interpolated := copies.interpolated:
        findings.append(
            f"About {interpolated.share:.0%} of the rows of class "
            f"{quote(table.classes.labels[interpolated.code])} seem to lie between two others, "
            "as SMOTE makes them, so the estimate is likely too high. Run the call on the table "
            "from before it was resampled."
        )
    if n_rows := copies.n_from_train:
        findings.append(
            f"Found {counted(n_rows, 'row')} of this frame in train too, which flatters both the "
            "model and ours. Split again after drop_duplicates()."
        )
    elif copies.n_copies and table.vectors.counts is not None:
        findings.append(
            "The counted rows have exact values that separate cases would hardly share, so each "
            "row's cases were taken for copies of one. If a row is one case that stands for "
            "others, pass weights= in place of counts=."
        )
    elif n_rows := copies.n_copies:
        findings.append(
            f"Found {counted(n_rows, 'row')} copied from another, as after oversampling or a bad "
            "join. They count towards the class shares and the sizes; if they are artificial, "
            "call drop_duplicates() first."
        )
    if n_rows := copies.n_repeats:
        findings.append(
            f"Found {counted(n_rows, 'row')} equal to another across many discrete columns, and "
            "took them for ordinary rows. If they come from oversampling or a bad join, the "
            "estimate is too high: call drop_duplicates() first, or pass groups=."
        )
    return Doubt("copies", (), " ".join(findings)) if findings else None


def _subjects(subjects: Subjects, names: list[object]) -> Doubt:
    columns = tuple(names[j] for j in subjects.guess.columns)
    if subjects.guess.is_key:
        sign = f"Rows that share a value of {listing(columns)} seem to belong to one subject"
        remedy = f"pass it as groups={listing(columns)}"
    else:
        sign = f"Rows that repeat {listing(columns)} seem to belong to one subject"
        remedy = "pass the subjects' key as groups="
    if any(re.search(_NAMES_OF_WEIGHTS, str(name).lower()) for name in columns):
        remedy += ". If the column holds survey weights, pass it as weights= instead"
    return Doubt(
        "subjects",
        columns,
        f"{sign}: a simple model scores a kappa of {subjects.mixed:.2f} on subjects that it has "
        f"seen, and {subjects.apart:.2f} on new ones. If the model will meet new subjects, "
        f"{remedy}.",
    )


def _order(drift: Drift, names: list[object]) -> Doubt:
    columns = () if drift.date is None else (names[drift.date],)
    order = f"the order of {listing(columns)}" if columns else "the order of its rows"
    option = listing(columns) or "np.arange(len(df)) or a date column"
    return Doubt(
        "order",
        columns,
        f"The table changes in {order}: a simple model scores a kappa of {drift.at_random:.2f} "
        f"when rows are split at random, and {drift.forward:.2f} when it learns from earlier rows "
        f"alone. If the model will predict later rows, pass time={option}.",
    )


def _unused(table: Table) -> Doubt | None:
    reasons = unused_columns(table)
    if not reasons:
        return None
    named = listing(reasons, lambda name: f"{quote(name)} ({reasons[name]})")
    return Doubt(
        "unused",
        tuple(reasons),
        f"The estimate leaves out {named}, so it may be too low. Convert such a column to "
        "numbers, dates or categories, or name it in include=. If it says nothing about the "
        "class, name it in exclude=.",
    )


def _unused_time(parts: list[CalendarPart]) -> Doubt | None:
    if not parts:
        return None
    attribute = "day_of_week" if parts[0] == "weekday" else parts[0]
    return Doubt(
        "unused",
        (),
        f"The {listing(parts, str)} of time would help to tell the classes apart, but time is no "
        f"feature, so the estimate may be too low. Add a column, as .dt.{attribute} gives one.",
    )


def unused_columns(table: Table) -> dict[Any, str]:
    """Each with the reason."""
    columns = table.columns
    matters = pd.notna(columns.skipped) & (columns.skipped != IDENTIFIER)
    matters[columns.text] = False
    unused = dict(zip(columns.names[matters], columns.skipped[matters], strict=True))
    return unused | dict.fromkeys(table.source.candidates.like_predicted, "equal to predicted")
