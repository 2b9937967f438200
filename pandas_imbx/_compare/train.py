"""Reads the frame that a model was trained on, and checks that it is like the frame under test.

With ``compare(train=...)``, our learners are fitted on the training frame and scored on the frame
under test, which messages call "this frame". So a column must mean the same in both. Its *form* is
how its text spells numbers or dates, and that alone may differ between them.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._errors import ImbxError, listing, quote, warn
from pandas_imbx._intake.column import Column
from pandas_imbx._intake.columns import Columns
from pandas_imbx._intake.part import Listed, Part
from pandas_imbx._intake.roles import is_name
from pandas_imbx._intake.settle import announce, settle
from pandas_imbx._intake.source import Source
from pandas_imbx._intake.table import Table
from pandas_imbx._options import TABLE_ROLES, Roles
from pandas_imbx._profile.bins import (
    distribution_of,
    drawn_values,
    mean_group_size,
    rows_stood_for,
    shifts,
)

# A column gets a warning if it differs between the frames both widely and beyond chance. These
# three are judgements.
# The share of the rows that must have moved. Doubling a lognormal amount of unit spread moves 0.27.
_MIN_SHIFT = 0.25
_ALPHA = 1e-4  # the p-value that the shift must be under
_MAX_NAMED = 5  # columns with a warning each; one more warning counts the rest

# How each of those warnings ends.
_CONSEQUENCE = (
    "Our models learn from train, so our figures may be too low. Prepare both frames alike."
)


def read_both(
    source: Source, roles: Roles, columns: pd.Index, open_train: Callable[[Roles], Source]
) -> tuple[Table, Table]:
    """Reads the frame under test and the training frame, on the features that they share.

    The columns' kinds are settled on the training frame, since that is the one that is learned.

    Parameters
    ----------
    source : Source
        The frame under test.
    roles : Roles
        The call's target, weights and so on. Each must name a column of both frames.
    columns : Index
        The names of the training frame's columns, and of the levels of its index.
    open_train : callable
        It opens the training frame with the given roles.

    Returns
    -------
    tested, train : Table
        They have the same columns and classes, in the same order.
    """
    in_both = {role: getattr(roles, role) for role in TABLE_ROLES}
    for role, name in in_both.items():
        if name is not None and (callable(name) or not (is_name(name) and name in columns)):
            raise ImbxError(f"With train=, {role} must be the name of a column of both frames.")

    # Keep the columns that both frames have, in the order of the frame under test.
    is_shared = source.candidates.names.isin(columns)
    notes = source.candidates.notes
    if not is_shared.all():
        notes = [*notes, f"Left out {listing(source.candidates.names[~is_shared])}: not in train."]
    shared = replace(source.candidates.take(np.flatnonzero(is_shared)), notes=notes)
    train_source = open_train(Roles(features=shared.names, **in_both))
    in_order = train_source.candidates.take(train_source.candidates.names.get_indexer(shared.names))
    in_order = replace(in_order, trusted=shared.trusted, included=shared.included)

    # Settle the columns on the training frame, and read the frame under test in the same way.
    train = settle(train_source.with_candidates(in_order), will_sample=True)
    train = replace(train, columns=_with_every_level(train))
    known = {name: Column(name) for name in shared.names}  # Nothing is read of a skipped column.
    known |= {shared.names[p]: train.columns[p] for p in train.columns.learned().tolist()}
    tested = settle(source.with_candidates(replace(shared, known=known)), will_sample=True)

    # Give the training frame the other's labels, in the same order, so that class codes agree.
    _require_same_classes(tested, train)
    class_of = dict(
        zip(train.classes.labels, tested.classes.codes(train.classes.labels), strict=True)
    )
    survey = train.survey.with_labels(
        {label: tested.classes.labels[code] for label, code in class_of.items()}
    )
    train = replace(train, survey=survey, classes=train.classes.in_order_of(tested.classes.labels))

    _require_same_kinds(tested, train)
    of_train = [f"In train: {note}" for note in train.label_notes]
    tested = replace(
        tested,
        columns=_as_written_in(tested.columns, train.columns),
        label_notes=tested.label_notes + of_train,
        column_notes=train.column_notes,
    )
    return announce(tested), train


def _require_same_classes(tested: Table, train: Table) -> None:
    if sorted(train.classes.codes(tested.classes.labels)) != list(range(len(train.classes))):
        raise ImbxError(
            f"This frame has the classes {listing(tested.classes.labels)}, and train has "
            f"{listing(train.classes.labels)}. Both need the same: split with stratify=, or drop "
            "the classes that only one has."
        )


def _require_same_kinds(tested: Table, train: Table) -> None:
    """Raises if a column holds another kind of value in each frame, or has other units."""
    in_other_units = [
        position
        for position, form in tested.columns.forms.items()
        if not form.keeps_the_unit(train.columns[position].form)
    ]
    if unlike := sorted({*tested.unlike, *in_other_units}):
        raise ImbxError(
            f"This frame and train hold different kinds of values in "
            f"{listing(train.columns.names[unlike])}. Give both the same dtypes."
        )


def _with_every_level(train: Table) -> Columns:
    """The training frame's columns, with every level of each nominal one. It takes one pass.

    Otherwise levels are known only from drawn rows, which may miss a rare one. Free text is read by
    its words, so it needs none.
    """
    columns = train.columns
    nominal = np.setdiff1d(columns.nominal, columns.text)
    if len(nominal) == 0:
        return columns
    by_partition = train.run(partial(_levels_in, positions=nominal.tolist())).items
    with_levels = {}
    for position in nominal.tolist():
        levels = dict.fromkeys(level for part in by_partition for level in part[position])
        with_levels[position] = replace(columns[position], levels=list(levels))
    return columns.updated(with_levels)


def _levels_in(part: Part, positions: list[int]) -> Listed[dict[int, list[Any]]]:
    """The levels that one part holds in each of these columns, by the column's position."""
    return Listed([{position: part.nominal(position).levels for position in positions}])


def _as_written_in(later: Columns, first: Columns) -> Columns:
    """The first frame's columns, each with the form in which the later frame writes its cells."""
    with_forms = {
        position: replace(first[position], form=later[position].form)
        for position in first.forms | later.forms
    }
    return replace(first.updated(with_forms), restored=later.restored, respelt=later.respelt)


def warn_of_unlike_columns(analysis: Analysis) -> list[str]:
    """Warns of each column whose distribution differs in train, and returns those warnings.

    The drawn rows of the two frames are compared, by the tests that ``check`` uses. Without
    ``train=`` the list is empty.
    """
    here = analysis.table
    there = analysis.train
    _, tested, trained = analysis.draw
    if there is None or trained is None:
        return []
    columns = here.columns
    shares = [table.classes.counts / table.classes.counts.sum() for table in (here, there)]
    # Other class shares alone could move this share of the rows: their total variation distance.
    allowance = np.abs(shares[0] - shares[1]).sum() / 2
    design_effect = mean_group_size(trained, there.classes.counts.sum())
    dates = list(columns.dates_among(trained.numeric))  # Later rows may well have later dates.

    notes = []
    for position in np.setdiff1d(columns.usable(), dates).tolist():
        before = distribution_of(
            drawn_values(trained, there, position), rows_stood_for(trained, there)
        )
        values = drawn_values(tested, here, position)
        weights = rows_stood_for(tested, here)
        for shift in shifts(
            before, values, weights, design_effect=design_effect, allowance=allowance
        ):
            if shift.size > _MIN_SHIFT and shift.pvalue < _ALPHA:
                finding = (
                    f"In train, {quote(columns.names[position])} {shift.was}; here it {shift.now}."
                )
                notes.append(" ".join(filter(None, [finding, shift.meaning, _CONSEQUENCE])))
                break
    if len(notes) > _MAX_NAMED:
        notes[_MAX_NAMED:] = [f"{len(notes) - _MAX_NAMED:,} more columns differ in such ways."]
    for note in notes:
        warn(note)
    return notes
