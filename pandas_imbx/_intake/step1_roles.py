"""Finds the columns that a call names, and explains a name that is not there."""

import difflib
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, listing, quote, warn
from pandas_imbx._options import Roles
from pandas_imbx._typing import Array


@dataclass(frozen=True)
class Vectors:
    """The columns that are not features, each with one value for every row of the frame."""

    target: pd.Series
    groups: pd.Series | None
    predicted: pd.Series | None
    by: list[pd.Series]


@dataclass(frozen=True)
class Candidates:
    """The columns that may serve as features, in the frame's order."""

    names: pd.Index
    dtypes: Array
    positions: Array
    trusted: Array  # named by the user, so never taken for an identifier
    has_role: Array  # over all the frame's columns: the target, groups, predicted or by
    notes: list[str]


def by_keys(frame: pd.DataFrame, by: Any) -> list[Any]:
    """``by`` as a list of keys. As in ``groupby``, a list is one key if it is a value per row."""
    if isinstance(by, pd.Grouper):
        raise ImbxError("by takes columns or Series. For months, pass df[name].dt.to_period('M').")
    if not isinstance(by, list):
        return [] if by is None else [by]
    if not by:
        raise ImbxError("by is an empty list. Name a column, or leave by out.")
    is_values = len(by) == len(frame) and any(is_name(key) and key not in frame for key in by)
    return [by] if is_values else by


def is_name(value: object) -> bool:
    return isinstance(value, tuple) or not pd.api.types.is_list_like(value)


def find_vectors(frame: pd.DataFrame, roles: Roles) -> Vectors:
    return Vectors(
        _vector(frame, roles.target, "target"),
        None if roles.groups is None else _vector(frame, roles.groups, "groups"),
        None if roles.predicted is None else _vector(frame, roles.predicted, "predicted"),
        [_vector(frame, key, "by") for key in by_keys(frame, roles.by)],
    )


def find_candidates(frame: pd.DataFrame, roles: Roles, vectors: Vectors) -> Candidates:
    columns = frame.columns
    named = mask(columns, roles.features, "features")
    trusted = named | mask(columns, roles.include, "include")
    excluded = mask(columns, roles.exclude, "exclude")
    taken, notes = _taken(frame, roles, vectors, ~(trusted | excluded) & (roles.features is None))
    for clash, why in [
        (trusted & taken, "the target, groups, predicted or by"),
        (trusted & excluded, "excluded"),
    ]:
        if clash.any():
            raise ImbxError(f"{listing(columns[clash])} cannot be both a feature and {why}.")

    positions = np.flatnonzero(~(taken | excluded) if roles.features is None else trusted)
    names = columns[positions]
    if columns.has_duplicates and names.has_duplicates:
        raise ImbxError(
            f"Column names are duplicated: {listing(names[names.duplicated()].unique())}. Rename "
            "them, or keep the first of each with df.loc[:, ~df.columns.duplicated()]."
        )
    dtypes = frame.dtypes.to_numpy()[positions]
    return Candidates(names, dtypes, positions, trusted[positions], taken, notes)


def mask(columns: pd.Index, names: Any, option: str) -> Array:
    """Which columns an option names. A tuple is one name if the frame has it, else several."""
    chosen = np.zeros(len(columns), bool)
    if names is not None:
        is_one = names in columns if isinstance(names, tuple) else is_name(names)
        for name in [names] if is_one else names:
            chosen[_locate(columns, name, option)] = True
    return chosen


def _taken(
    frame: pd.DataFrame, roles: Roles, vectors: Vectors, is_open: Array
) -> tuple[Array, list[str]]:
    """The columns that have another role, however they were passed, and notes on unclear cases.

    ``is_open`` marks the columns about which the call says nothing.
    """
    taken, notes = np.zeros(len(frame.columns), bool), []
    given = [
        ("target", roles.target, vectors.target),
        ("groups", roles.groups, vectors.groups),
        ("predicted", roles.predicted, vectors.predicted),
        *(("by", *pair) for pair in zip(by_keys(frame, roles.by), vectors.by, strict=True)),
    ]
    for role, value, series in given:
        if series is None:
            continue
        if series.name is None or series.name not in frame.columns:
            if role in ("groups", "predicted"):
                equal = _equal_columns(frame, series, is_open & ~taken)
                taken[equal] = True
                notes += [
                    f"Left out {quote(n)}, which equals {role}." for n in frame.columns[equal]
                ]
            continue
        position, name = int(_locate(frame.columns, series.name, role)[0]), quote(series.name)
        if is_name(value) or _is_relabelling(frame.iloc[:, position], series):
            taken[position] = True
        elif taken[position] or not is_open[position] or role == "by":
            continue
        elif role == "target" and series.name != 0:  # 0 is the name of any unnamed column.
            taken[position] = True
            warn(
                f"The target seems to be made from the column {name}, so that column is not used "
                "as a feature. To use it, name it in include=."
            )
        else:
            notes.append(
                f"{role} has the name of the column {name}, which is still used as a feature. If "
                "that column holds labels, a model's output or the groups, name it in exclude=."
            )
    return taken, notes


def _is_relabelling(column: pd.Series, series: pd.Series) -> bool:
    """Whether the two differ at most in the names of their values. Unknown without rows."""
    if len(column) == 0 or column.equals(series):
        return len(column) > 0
    try:
        return np.array_equal(pd.factorize(column)[0], pd.factorize(series)[0])
    except (TypeError, NotImplementedError):
        return False


def _equal_columns(frame: pd.DataFrame, series: pd.Series, among: Array) -> list[int]:
    if len(frame) == 0:
        return []
    alike = among & frame.iloc[0].astype(object).isin(series.iloc[:1].tolist()).to_numpy()
    values = series.astype(object)
    return [
        j for j in np.flatnonzero(alike).tolist() if frame.iloc[:, j].astype(object).equals(values)
    ]


def _vector(frame: pd.DataFrame, value: Any, option: str) -> pd.Series:
    if is_name(value):
        if value is not None and value in frame.index.names and value not in frame.columns:
            raise ImbxError(f"{quote(value)} is in the index. Call .reset_index() first.")
        positions = _locate(frame.columns, value, option)
        if len(positions) > 1:
            raise ImbxError(
                f"The {option} name {quote(value)} is duplicated: it matches {len(positions)} "
                "columns. Rename or drop all but one."
            )
        return frame.iloc[:, int(positions[0])]
    if isinstance(value, pd.Series):
        return _align(value, frame.index, option)
    if isinstance(value, list):
        value = pd.Series(value, dtype=None if value else object).array
    if np.ndim(value) != 1 or len(value) != len(frame):
        hint = ""
        if isinstance(value, pd.DataFrame) and value.shape[1] == 1:
            hint = " Select the column with single brackets."
        elif option == "predicted":
            hint = " For probabilities, take each row's likeliest class."
        raise ImbxError(
            f"{option} must be one column name or one value for each of the {len(frame):,} rows, "
            f"but its shape is {np.shape(value)}.{hint}"
        )
    series: pd.Series = pd.Series(value, index=frame.index)
    series.name = None  # An Index brings a name, which is not that of a column.
    return series


def _align(series: pd.Series, index: pd.Index, option: str) -> pd.Series:
    if series.index.equals(index):
        return series
    advice = "To match rows by position, pass its .to_numpy()."
    if series.index.has_duplicates:
        raise ImbxError(f"The {option} Series has a duplicated index unlike the frame's. {advice}")
    absent = int((~index.isin(series.index)).sum())
    if absent:
        raise ImbxError(
            f"The index of the {option} Series lacks {absent:,} of the frame's {len(index):,} "
            f"rows. {advice} To use only the rows they share, select those first."
        )
    return series.reindex(index)


def _locate(columns: pd.Index, name: Hashable, option: str) -> Array:
    try:
        location = columns.get_loc(name)
    except (KeyError, TypeError, pd.errors.InvalidIndexError):
        raise ImbxError(
            f"The frame has no column {quote(name)} (given as {option}). "
            f"{_nearest(name, columns)}{_misread(columns)}"
        ) from None
    return np.array([location]) if isinstance(location, int) else np.arange(len(columns))[location]


def _nearest(name: Hashable, columns: pd.Index) -> str:
    plain = {str(column).strip().casefold(): column for column in columns}
    close = difflib.get_close_matches(str(name).strip().casefold(), plain)
    if close:
        return f"Nearest names: {listing([plain[match] for match in close])}."
    return f"Its columns are {listing(columns) or 'none'}."


def _misread(columns: Iterable[Hashable]) -> str:
    names = [str(column) for column in columns]
    for separator in ";\t|,":
        if any(separator in name for name in names) and len(names) <= 2:
            return f" The file seems to be separated by {separator!r}: pass sep={separator!r}."
    unnamed = sum(name.startswith("Unnamed:") for name in names[1:])
    if unnamed or len(names) == 1:
        return " If the header is not the file's first line, read it with skiprows= or header=."
    if any(isinstance(name, str) and re.fullmatch(r"-?\d+\.\d+", name) for name in columns):
        return " The names look like data: if the file has no header, read it with header=None."
    return ""
