"""Finds the columns from which a target that is given as values was made, by their values alone.

Such a column would leak every label. It may equal the target, or give it by a *cut*, as in
``df["amount"] > 100``, or by a *renaming* of its levels, as in ``df["status"] == "lost"``. The
target's *namesake* is the column that has the name of its Series. Columns are addressed by their
positions among the candidates, which are the columns that may serve as features.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError, listing, warn
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.find_forms import decide_alone
from pandas_imbx._intake.forms import Form
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.source import Source
from pandas_imbx._numerics import Array

# The next three limits are judgements.
#: The rows or cells that get a first look. Most columns show on so few that the classes overlap.
_SCREENED_ROWS = 100
#: The most levels in a column of text that is searched, unless the classes are more.
_MAX_LEVELS = 20
#: The significance level: the chance allowed that any unrelated column lines up with the classes.
_ALPHA = 1e-9
#: In a class's standard deviations. A cut through a column leaves a class pressed against it: its
#: mean lies 1.3 of them away if the column is normal, and 1.7 if it is uniform. Normal classes that
#: merely do not overlap lie further from the gap between them.
_MAX_DISTANCE_FROM_A_CUT = 2.0


@dataclass(frozen=True)
class _Evidence:
    """A summary of each column that may still give the labels, with rows from each partition.

    A numeric column's summary has a row for each label, with the ``count``, ``mean``, ``var``,
    ``min`` and ``max`` of its values. Any other's has a row for each ``level``, with its one
    ``label`` and its ``count``. A column that any partition rules out is dropped.
    """

    by_column: dict[int, pd.DataFrame] | None  # the summaries; None if there were no rows
    equal: set[int]  # the columns that hold the labels themselves

    def merge(self, later: "_Evidence") -> "_Evidence":
        if self.by_column is None or later.by_column is None:
            return later if self.by_column is None else self
        shared = self.by_column.keys() & later.by_column.keys()
        by_column = {c: pd.concat([self.by_column[c], later.by_column[c]]) for c in shared}
        return _Evidence(by_column, self.equal & later.equal)


def without_target_columns(source: Source) -> Source:
    """Returns the source without the columns that equal the target or give it, and warns of them.

    A column that the call names as a feature is kept. The search takes one pass.
    """
    candidates = source.candidates
    open_columns = np.flatnonzero(~candidates.trusted)
    if len(open_columns) == 0:
        return source
    evidence = _Evidence(by_column=None, equal=set())
    with suppress(DataError):  # The first pass raises it again, where a check expects it.
        evidence = source.gather(partial(_gather, columns=open_columns), open_columns)

    found = []
    for column, values in sorted((evidence.by_column or {}).items()):
        is_namesake = candidates.names[column] == source.vectors.target.name
        if column in evidence.equal or _gives_labels(values, len(open_columns), is_namesake):
            found.append(column)
    if not found:
        return source
    warn(
        f"The target seems to be made from {listing(candidates.names[found])}, whose values give "
        "every label, so that is not used as a feature. To use it, name it in include=."
    )
    has_role = candidates.has_role.copy()
    has_role[candidates.positions[found]] = True
    others = np.setdiff1d(np.arange(len(candidates.names)), found)
    return source.with_candidates(
        replace(
            candidates.take(others),
            has_role=has_role,
            gave_the_target=tuple(candidates.names[found]),
        )
    )


def _gather(part: Part, columns: Array) -> _Evidence:
    """Summarises those of these columns that one partition does not rule out."""
    if part.n_rows == 0:
        return _Evidence(by_column=None, equal=set())
    part = part.read_as(_forms_on_some_rows(part, columns))
    is_numeric = part.families[columns] <= Family.ORDERED
    labels = np.fromiter(part.labels, object)
    by_column = {}
    for column in _without_overlap(part, columns[is_numeric]).tolist():
        values = part.reader(np.array([column]), {})(slice(None))[:, 0]
        by_class = pd.Series(values, dtype=float).groupby(part.label_codes)
        spans = by_class.agg(["count", "mean", "var", "min", "max"])
        by_column[column] = spans.assign(label=labels[spans.index])
    for column in columns[~is_numeric].tolist():
        cells = part.cells(column)
        if cells is not None and len(cells.levels) <= max(_MAX_LEVELS, len(labels)):
            # Number each pair of a level and a label. The level 0 stands for a missing cell.
            pairs = (cells.codes.astype(np.intp) + 1) * len(labels) + part.label_codes
            counts = np.bincount(pairs)
            level, label = np.divmod(np.flatnonzero(counts), len(labels))
            if len(np.unique(level)) == len(level):  # No level occurs with two labels.
                levels = np.array([None, *map(str, cells.levels)], object)[level]
                table = {"level": levels, "label": labels[label], "count": counts[counts > 0]}
                by_column[column] = pd.DataFrame(table)

    target = part.labelled(part.vectors.target)
    return _Evidence(by_column, {c for c in by_column if _are_equal(part.series(c), target)})


def _forms_on_some_rows(part: Part, columns: Array) -> dict[int, Form]:
    """Guesses, from some of its cells, the form in which each column spells numbers or dates.

    It looks only at text that has too many values to be searched as levels.
    """
    forms = {}
    for column in part.text_among(columns.tolist()):
        cells = part.distinct(column)[1]
        if len(cells) > max(_MAX_LEVELS, len(part.labels)):
            form = decide_alone(cells.iloc[:: len(cells) // _SCREENED_ROWS + 1]).form
            if form:
                forms[column] = form.proposed()
    return forms


def _are_equal(column: pd.Series, target: pd.Series) -> bool:
    # The first rows spare most columns the slow comparison of objects.
    return all(
        column.iloc[rows].astype(object).equals(target.iloc[rows].astype(object))
        for rows in (slice(_SCREENED_ROWS), slice(None))
    )


def _without_overlap(part: Part, columns: Array) -> Array:
    """Those of these numeric columns in which the two largest classes' ranges do not overlap.

    It looks at some rows of each class, so a column that passes may yet overlap on the others.
    """
    if len(columns) == 0 or np.count_nonzero(part.label_sizes) < 2:
        return columns
    read = part.reader(columns, {})
    ranges = []
    for code in np.argsort(part.label_sizes)[-2:]:
        rows = np.flatnonzero(part.label_codes == code)
        block = read(rows[:: len(rows) // _SCREENED_ROWS + 1]).astype(float, copy=False)
        ranges.append((np.fmin.reduce(block, axis=0), np.fmax.reduce(block, axis=0)))
    (low, high), (other_low, other_high) = ranges
    return np.asarray(columns[~((low <= other_high) & (other_low <= high))])


def _gives_labels(values: pd.DataFrame, n_columns: int, is_namesake: bool) -> bool:
    """Whether a column gives every label by a cut or a renaming, and not by chance.

    ``values`` is its summary in ``_Evidence``, and ``n_columns`` the number of columns that were
    searched. The target's namesake need only give every label, however few the rows are.
    """
    values = values.assign(label=pd.factorize(values["label"])[0])
    sizes = values.groupby("label")["count"].sum()
    if len(sizes) < 2 or sizes.min() == 0:
        return False
    # The labels can be put in as many orders as their multinomial coefficient, so an unrelated
    # column lines up with them with a chance of the order of its inverse. Bonferroni's correction
    # allows for the columns that were searched.
    log_orders = math.lgamma(sizes.sum() + 1) - sum(math.lgamma(size + 1) for size in sizes)
    if not is_namesake and log_orders < math.log(n_columns / _ALPHA):
        return False
    if "level" not in values:
        return _is_cut(_pooled(values[values["count"] > 0]), is_namesake)
    pairs = values.drop_duplicates(["level", "label"])
    n_levels = pairs.groupby("label")["level"].count()  # of each class, without the missing cells
    # A column that is blank in one whole class has a test of its own. One with several levels in
    # each class may be a key of subjects, unlike the source of ``status == "lost"``.
    is_renamed = n_levels.min() > 0 and (is_namesake or (n_levels > 1).sum() <= 1)
    return bool(
        is_renamed and pairs["level"].is_unique and len(pairs) <= max(_MAX_LEVELS, len(sizes))
    )


@np.errstate(all="ignore")
def _pooled(spans: pd.DataFrame) -> pd.DataFrame:
    """Pools the partitions' summaries of a numeric column into one row for each class.

    The rows hold the min, max, mean and standard deviation, and are sorted by the min.
    """
    rows = []
    for _, by_part in spans.groupby("label"):
        count = by_part["count"]
        mean = np.average(by_part["mean"], weights=count)
        squares_within = (count - 1) @ by_part["var"].fillna(0)
        squares_between = count @ (by_part["mean"] - mean) ** 2
        std = np.sqrt((squares_within + squares_between) / count.sum())
        rows.append([by_part["min"].min(), by_part["max"].max(), mean, std])
    return pd.DataFrame(rows, columns=["min", "max", "mean", "std"]).sort_values("min")


def _is_cut(spans: pd.DataFrame, is_namesake: bool) -> bool:
    """Whether the classes, as ``_pooled`` summarises them, were made by cutting the column.

    Their ranges must not overlap, and each gap must have a class pressed against it. The first is
    enough for the target's namesake, or if each class has a single value.
    """
    low, high, mean, std = spans.to_numpy().T
    if not (high[:-1] < low[1:]).all():
        return False
    if is_namesake or (low == high).all():
        return True
    cuts = high[:-1] / 2 + low[1:] / 2
    reach: Any = _MAX_DISTANCE_FROM_A_CUT * std
    is_near_lower_class = cuts - mean[:-1] < reach[:-1]
    is_near_upper_class = mean[1:] - cuts < reach[1:]
    return bool((is_near_lower_class | is_near_upper_class).all())
