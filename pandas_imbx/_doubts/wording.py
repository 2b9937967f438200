"""Words what the detectors find, as the doubts of a result."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from pandas_imbx._cache import Cache, cached
from pandas_imbx._doubts import leak
from pandas_imbx._doubts.dependence import Dependence
from pandas_imbx._doubts.resampling import Copies
from pandas_imbx._doubts.trial import Trial
from pandas_imbx._encoding.design_matrix import CalendarPart
from pandas_imbx._errors import counted, listing, quote
from pandas_imbx._intake.columns import IDENTIFIER
from pandas_imbx._intake.table import Table
from pandas_imbx._parallel import estimating
from pandas_imbx._storage.result import Doubt

_NAMES_OF_WEIGHTS = r"weight|wgt|wt([^a-z]|$)|^wt"


@dataclass(frozen=True)
class Dependences:
    """What ties a table's rows together."""

    subjects: Dependence | None
    order: Dependence | None
    chosen: Dependence | None  # to split by: one of those, or blocks that stand in for the order


@dataclass(frozen=True)
class Findings:
    """All that the detectors found on one sample."""

    trial: Trial
    copies: Copies
    proxies_of_the_weights: list[int]  # features
    dependences: Dependences
    parts_of_time: list[CalendarPart]  # that tell the classes apart, and that no feature holds
    cache: Cache = field(default_factory=Cache)


def doubts_of(findings: Findings, table: Table, *, is_split_chosen: bool) -> tuple[Doubt, ...]:
    """If the chosen split was used, its doubt says so, in place of advising it."""
    found = findings.dependences
    dependences = [_dependence(own, table) for own in (found.subjects, found.order) if own]
    if is_split_chosen and found.chosen:
        position = 0 if found.chosen is found.subjects else -1
        dependences[position] = replace(dependences[position], message=_chosen(found.chosen, table))
    doubts = [
        _leak(findings),
        _copies(findings.copies, table),
        *dependences,
        _unused(table),
        _unused_time(findings.parts_of_time),
    ]
    return tuple(filter(None, doubts))


@cached
def _leak(findings: Findings) -> Doubt | None:
    """The search is slow, so it waits until the doubts are asked for."""
    trial, subjects = findings.trial, findings.dependences.subjects
    names = trial.sample.names
    if findings.proxies_of_the_weights:
        return _weights([names[j] for j in findings.proxies_of_the_weights])
    rows = subjects.rows if subjects else trial.sample.rows  # What subjects explain is no leak.
    with estimating("doubts", progress=False):
        alone = leak.single_leaks(trial, rows)
        columns = tuple(names[j] for j in alone or leak.joint_leak(trial, rows))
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


def _finding(found: Dependence, table: Table) -> str:
    columns = listing(table.columns.names[found.columns])
    if found.sign == "order":
        return f"The table changes in the order of {columns or 'its rows'}"
    if found.sign == "neighbours":
        return "Rows resemble their neighbours in the file, as those of one subject do"
    shared = {"key": "share a value of", "values": "repeat", "clumps": "nearly repeat"}[found.sign]
    return f"Rows that {shared} {columns} seem to belong to one subject"


def _dependence(found: Dependence, table: Table) -> Doubt:
    columns = tuple(table.columns.names[found.columns])
    scores = f"{_finding(found, table)}: a simple model scores a kappa of {found.at_random:.2f}"
    if found.sign == "order":
        return Doubt(
            "order",
            columns,
            f"{scores} when rows are split at random, and {found.apart:.2f} when it learns from "
            "earlier rows alone. If the model will predict later rows, pass "
            f"time={listing(columns) or 'np.arange(len(df)) or a date column'}.",
        )
    remedy = "pass the subjects' key as groups="
    if found.sign == "key":
        remedy = f"pass it as groups={listing(columns)}"
    return Doubt(
        "subjects",
        columns,
        f"{scores} on subjects that it has seen, and {found.apart:.2f} on new ones. If the model "
        f"will meet new subjects, {remedy}.{_if_weights(columns)}",
    )


def _chosen(found: Dependence, table: Table) -> str:
    columns = table.columns.names[found.columns]
    how = "each subject was kept on one side of every split"
    remedy = f"groups={listing(columns)}" if found.sign == "key" else "the real key as groups="
    if found.sign == "order":
        how = "later rows were scored from earlier ones"
        remedy = f"time={listing(columns)}" if len(columns) else "the real dates as time="
    elif found.sign == "neighbours":
        how = "blocks of them were kept on one side of every split"
    again = "period" if found.sign == "order" else "subjects"
    return (
        f"{_finding(found, table)}, which flatters a random split, so {how}. Pass {remedy}, or "
        f"split='random' if the model will serve the same {again} again.{_if_weights(columns)}"
    )


def _if_weights(columns: Iterable[Any]) -> str:
    if any(re.search(_NAMES_OF_WEIGHTS, str(name).lower()) for name in columns):
        return " If the column holds survey weights, pass it as weights= instead."
    return ""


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
