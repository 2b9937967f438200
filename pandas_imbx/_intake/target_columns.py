"""Finds the columns from which a target that is given as values was made, by their values alone."""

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

_SCREENED_ROWS = 100  # Most columns show on so few rows that the classes overlap.
_MAX_LEVELS = 20  # of a column of text that is searched, unless the classes are more
_ALPHA = 1e-9  # the most probable that an unrelated column may line up with the classes
# A cut through a column leaves a class pressed against it: its mean lies 1.3 standard deviations
# away if the column is normal, and 1.7 if it is uniform. Normal classes that merely do not overlap
# lie further from the gap between them.
_MAX_DISTANCE_FROM_A_CUT = 2.0


@dataclass(frozen=True)
class _Evidence:
    """For each column that may give the label, its values in each class."""

    by_column: dict[int, pd.DataFrame] | None  # None if there were no rows
    equal: set[int]  # the columns that hold the labels themselves

    def merge(self, later: "_Evidence") -> "_Evidence":
        if self.by_column is None or later.by_column is None:
            return later if self.by_column is None else self
        shared = self.by_column.keys() & later.by_column.keys()
        by_column = {c: pd.concat([self.by_column[c], later.by_column[c]]) for c in shared}
        return _Evidence(by_column, self.equal & later.equal)


def without_target_columns(source: Source) -> Source:
    """Leaves out the columns that equal the target, or give it by a cut or a renaming."""
    candidates = source.candidates
    open_columns = np.flatnonzero(~candidates.trusted)
    if len(open_columns) == 0:
        return source
    evidence = _Evidence(None, set())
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
    if part.n_rows == 0:
        return _Evidence(None, set())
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
            pairs = (cells.codes.astype(np.intp) + 1) * len(labels) + part.label_codes
            counts = np.bincount(pairs)
            level, label = np.divmod(np.flatnonzero(counts), len(labels))
            if len(np.unique(level)) == len(level):
                levels = np.array([None, *map(str, cells.levels)], object)[level]
                table = {"level": levels, "label": labels[label], "count": counts[counts > 0]}
                by_column[column] = pd.DataFrame(table)

    target = part.labelled(part.vectors.target)
    return _Evidence(by_column, {c for c in by_column if _are_equal(part.series(c), target)})


def _forms_on_some_rows(part: Part, columns: Array) -> dict[int, Form]:
    """Text with too many values to be searched as levels may be numbers or dates."""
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
    """The columns in which the two largest classes do not overlap, on some rows of each."""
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
    """A column that has the target's name needs no more than to give every label."""
    values = values.assign(label=pd.factorize(values["label"])[0])
    sizes = values.groupby("label")["count"].sum()
    if len(sizes) < 2 or sizes.min() == 0:
        return False
    log_orders = math.lgamma(sizes.sum() + 1) - sum(math.lgamma(size + 1) for size in sizes)
    if not is_namesake and log_orders < math.log(n_columns / _ALPHA):
        return False
    if "level" not in values:
        return _is_cut(_pooled(values[values["count"] > 0]), is_namesake)
    pairs = values.drop_duplicates(["level", "label"])
    n_levels = pairs.groupby("label")["level"].count()
    # A column that is blank in one whole class has a test of its own. One with several levels in
    # each class may be a key of subjects, unlike the source of ``status == "lost"``.
    is_renamed = n_levels.min() > 0 and (is_namesake or (n_levels > 1).sum() <= 1)
    return bool(
        is_renamed and pairs["level"].is_unique and len(pairs) <= max(_MAX_LEVELS, len(sizes))
    )


@np.errstate(all="ignore")
def _pooled(spans: pd.DataFrame) -> pd.DataFrame:
    """The partitions' lines as one for each class, in the order of their values."""
    lines = []
    for _, own in spans.groupby("label"):
        count = own["count"]
        mean = np.average(own["mean"], weights=count)
        squares = (count - 1) @ own["var"].fillna(0) + count @ (own["mean"] - mean) ** 2
        lines.append([own["min"].min(), own["max"].max(), mean, np.sqrt(squares / count.sum())])
    return pd.DataFrame(lines, columns=["min", "max", "mean", "std"]).sort_values("min")


def _is_cut(spans: pd.DataFrame, is_namesake: bool) -> bool:
    low, high, mean, std = spans.to_numpy().T
    if not (high[:-1] < low[1:]).all():
        return False
    if is_namesake or (low == high).all():
        return True
    cuts = high[:-1] / 2 + low[1:] / 2
    reach: Any = _MAX_DISTANCE_FROM_A_CUT * std
    return bool(((cuts - mean[:-1] < reach[:-1]) | (mean[1:] - cuts < reach[1:])).all())
