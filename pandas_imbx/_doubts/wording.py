"""Holds what the detectors find, and words it as the doubts of a result.

A ``Doubt`` has a kind, the columns that it concerns, and a message that ends in a remedy. Start at
``doubts_of``. Throughout, ``names`` are those of the columns that show a dependence: ``(None,)``
stands for an index without a name, and ``()`` for the order of the file.
"""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from pandas_imbx._cache import Cache, cached
from pandas_imbx._doubts import leak
from pandas_imbx._doubts.dependence import Dependence, Sign
from pandas_imbx._doubts.resampling import Copies
from pandas_imbx._doubts.trial import Trial
from pandas_imbx._encoding.design_matrix import CalendarPart
from pandas_imbx._errors import counted, listing, quote
from pandas_imbx._intake.columns import IDENTIFIER
from pandas_imbx._intake.table import Table
from pandas_imbx._parallel import estimating
from pandas_imbx._storage.result import Doubt

# Matches the lower-case name of a column of survey weights, whose repeats can pass for subjects.
_NAMES_OF_WEIGHTS = r"weight|wgt|wt([^a-z]|$)|^wt"


@dataclass(frozen=True)
class Dependences:
    """What the trial found to tie a table's rows together."""

    subjects: Dependence | None = None  # by a key, values, clumps or blocks of neighbours
    order: Dependence | None = None  # by dates or the order of the file
    chosen: Dependence | None = None  # the one of those to split by; the rest stay doubts


@dataclass(frozen=True)
class Findings:
    """All that the detectors found on one sample."""

    trial: Trial
    copies: Copies
    proxies_of_the_weights: list[int]  # the features that follow the user's weights
    dependences: Dependences
    parts_of_time: list[CalendarPart]  # that tell the classes apart, and that no feature holds
    cache: Cache = field(default_factory=Cache)


def doubts_of(findings: Findings, table: Table, settled: Dependence | None) -> tuple[Doubt, ...]:
    """Every doubt that the findings raise about this table, with leaks and copies first.

    ``settled`` is the dependence by which the rows are split, if any. It raises no doubt here.
    """
    found = findings.dependences
    doubts = [
        _leak(findings),
        _copies(findings.copies, table),
        *(
            _dependence(dependence, table)
            for dependence in (found.subjects, found.order)
            if dependence and dependence is not settled
        ),
        _unused(table),
        _unused_time(findings.parts_of_time),
    ]
    return tuple(filter(None, doubts))


@cached
def _leak(findings: Findings) -> Doubt | None:
    """Searches for a leak, and words it.

    The search is slow, so unlike the other detectors it waits until the doubts are asked for.
    """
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
    """The doubt about columns that are proxies of the weights."""
    return Doubt(
        "leak",
        tuple(columns),
        f"Possible leak: the weights show through {listing(columns)}, as through replicate weights "
        "or the chance of selection, and they tell which class was oversampled. If such columns "
        "only describe how the rows were sampled, name them in exclude=.",
    )


def _copies(copies: Copies, table: Table) -> Doubt | None:
    """One doubt about all the traces of resampling, or None if there are none."""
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
            f"Found {counted(n_rows, 'row')} equal to another, and kept such rows in one fold. "
            "They count towards the class shares and the sizes; if they were copied, as by "
            "oversampling or a bad join, call drop_duplicates() first."
        )
    if n_rows := copies.n_repeats:
        findings.append(
            f"Found {counted(n_rows, 'row')} equal to another across many discrete columns, and "
            "took them for ordinary rows. If they come from oversampling or a bad join, the "
            "estimate is too high: call drop_duplicates() first, or pass groups=."
        )
    return Doubt("copies", (), " ".join(findings)) if findings else None


def _finding(sign: Sign, names: tuple[Hashable, ...]) -> str:
    """The clause that opens every message about a dependence, and says what was seen."""
    columns = "the index" if names == (None,) else listing(names)
    if sign == "order":
        return f"The table changes in the order of {columns or 'its rows'}"
    if sign == "neighbours":
        return "Rows resemble their neighbours in the file, as those of one subject or period do"
    shared = {"key": "share a value of", "values": "repeat", "clumps": "nearly repeat"}[sign]
    return f"Rows that {shared} {columns} seem to belong to one subject"


def _as_argument(names: tuple[Hashable, ...]) -> str:
    """What the user would write after ``groups=`` or ``time=`` to name the column."""
    return "df.index" if names == (None,) else listing(names)


def _dependence(found: Dependence, table: Table) -> Doubt:
    """The doubt about a dependence that the split ignores, with the trial's two kappas."""
    names = found.names
    scores = f"{_finding(found.sign, names)}: a simple model scores a kappa of {found.at_first:.2f}"
    if found.sign == "order":
        remedy = f"If the model will predict later rows, pass time={_as_argument(names)}."
        if not names:
            remedy = (
                "If the file is in time order, pass time=np.arange(len(df)) or a date column. If "
                "it is only sorted, the estimate stands."
            )
        return Doubt(
            "order",
            names,
            f"{scores} on rows from all over the table, and {found.apart:.2f} when it learns from "
            f"earlier rows alone. {remedy}",
        )
    remedy = "If the model will meet new subjects, pass the subjects' key as groups=."
    if table.vectors.time is not None:
        remedy = (
            "That is sound only if a subject's earlier labels are known when you predict. Labels "
            "that look ahead, such as a claim within a year, leak in this way: leave a gap of that "
            "length between the rows of train= and those that you score."
        )
    elif found.sign == "key":
        remedy = f"If the model will meet new subjects, pass it as groups={_as_argument(names)}."
    return Doubt(
        "order" if found.is_in_time else "subjects",
        names,
        f"{scores} on subjects that it has seen, and {found.apart:.2f} on new ones. "
        f"{remedy}{_if_weights(names)}",
    )


def doubt_of_chosen_split(sign: Sign, names: tuple[Hashable, ...], is_in_time: bool) -> Doubt:
    """The doubt that says what ``split="auto"`` split the rows by, and how to overrule it.

    Its kind is "order" if ``is_in_time``, which blocks of neighbours may be too, and else
    "subjects".
    """
    how = "each subject was kept on one side of every split"
    remedy = f"groups={_as_argument(names)}" if sign == "key" else "the real key as groups="
    if sign == "order":
        how, remedy = "later rows were scored from earlier ones", f"time={_as_argument(names)}"
    elif sign == "neighbours":
        how = "blocks of them were kept on one side of every split"
        remedy += ", time= if the file is in time order"
    again = "period" if sign == "order" else "subjects"
    return Doubt(
        "order" if is_in_time else "subjects",
        () if names == (None,) else names,
        f"{_finding(sign, names)}, so {how}. Pass {remedy}, or split='random' if the model will "
        f"serve the same {again} again.{_if_weights(names)}",
    )


def note_on_tests(sign: Sign, names: tuple[Hashable, ...]) -> str:
    """Says which key or dates the feature tests have used."""
    role = "time" if sign == "order" else "groups"
    return (
        f"{_finding(sign, names)}, so the features were tested as with "
        f"{role}={_as_argument(names)}. Pass that to confirm it, or split='random' to take the "
        f"rows as independent.{_if_weights(names)}"
    )


def why_no_split(sign: Sign, names: tuple[Hashable, ...], cause: Exception) -> str:
    """The error's message when a dependence calls for a split that the rows do not allow."""
    return (
        f"{_finding(sign, names)}, so the rows cannot be taken as independent. {cause} To take "
        "them so all the same, pass split='random'."
    )


def _if_weights(columns: Iterable[Any]) -> str:
    """A sentence to append if a column is named like survey weights, and otherwise ""."""
    if any(re.search(_NAMES_OF_WEIGHTS, str(name).lower()) for name in columns):
        return " If the column holds survey weights, pass it as weights= instead."
    return ""


def _unused(table: Table) -> Doubt | None:
    """The doubt about columns that the estimate had to leave out, or None if there are none."""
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
    """The doubt about calendar parts of ``time`` that would help, or None if there are none."""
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
    """Maps the name of each column that was left out, and that might have helped, to the reason.

    Identifiers could not have helped, and free text is read by the estimates after all.
    """
    columns = table.columns
    matters = pd.notna(columns.skipped) & (columns.skipped != IDENTIFIER)
    matters[columns.text] = False
    unused = dict(zip(columns.names[matters], columns.skipped[matters], strict=True))
    return unused | dict.fromkeys(table.source.candidates.like_predicted, "equal to predicted")
