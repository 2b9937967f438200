"""Finds the columns and vectors that a call names, and explains one that is not there.

A *role* is an option, such as ``target`` or ``groups``, that takes a *vector*: one value for each
row, given as the name of a column or as values. A vector's *namesake* is the column that has the
same name as its Series. A *candidate* is a column that may serve as a feature.

``find_vectors`` and ``find_candidates`` are the two entry points.
"""

import difflib
import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd
from pandas.core.common import apply_if_callable  # type: ignore[import-not-found]

from pandas_imbx._errors import ImbxError, listing, quote, warn
from pandas_imbx._intake.column import Column
from pandas_imbx._intake.dtypes import factorize, usual
from pandas_imbx._numerics import Array
from pandas_imbx._options import ROLES, Roles

#: The remedy for a Series whose index does not match the frame's.
_BY_POSITION = "To match rows by position, pass its .to_numpy()."

# These three judge whether a model's output fits the labels by position or by index. Each is a
# judgement.
_COMPARED_ROWS = 20_000  # the first rows, on which the two are compared
_BINS = 8  # quantile bins, into which scores are cut
_CLEARLY_BETTER = 20  # by which one chi-square statistic must pass twice the other


@dataclass(frozen=True)
class Vectors:
    """The vector of each role, as a Series with the frame's index.

    A role that the call did not give is None, or an empty list if it takes several vectors.
    """

    target: pd.Series
    groups: pd.Series | None
    predicted: pd.Series | None
    probabilities: list[pd.Series]
    time: pd.Series | None
    by: list[pd.Series]
    adjust_for: list[pd.Series]
    weights: pd.Series | None
    counts: pd.Series | None
    has_target: bool  # If not, ``target`` is a stand-in of zeros.

    @classmethod
    def of(cls, series: "dict[Key, pd.Series]", index: pd.Index) -> "Vectors":
        """Sorts the Series into their roles. Without a target, all the rows are of one class."""
        vectors = by_role(series)
        has_target = vectors["target"] is not None
        if not has_target:
            vectors["target"] = pd.Series(np.zeros(len(index), np.int8), index)
        return cls(**vectors, has_target=has_target)

    def at(self, key: "Key") -> pd.Series:
        """The one vector that a ``Key`` names."""
        given = getattr(self, key.role)
        series: pd.Series = given[key.position] if ROLES[key.role].takes_several else given
        return series

    def without_target(self) -> "Vectors":
        """The same vectors as if no target had been given, so that all rows are of one class."""
        index = self.target.index
        return replace(
            self, target=pd.Series(np.zeros(len(index), np.int8), index), has_target=False
        )

    def has_outputs(self) -> bool:
        """Whether the call gave a model's labels or its probabilities."""
        return self.predicted is not None or bool(self.probabilities)


#: Where a frame's ``attrs`` keep its ``Selection``.
SELECTION_KEY = "pandas_imbx.select_discriminative"


class Selection(TypedDict):
    """What a frame from ``select_discriminative`` remembers of that choice."""

    n_tried: int  # the columns that were tested
    kappa_lift: float  # how far choosing by these rows' labels could lift kappa, by luck alone


@dataclass(frozen=True)
class Candidates:
    """The columns that may serve as features, in order, and what the call says of them."""

    names: pd.Index  # (candidates,)
    dtypes: Array  # (candidates,), as the frame stores them
    positions: Array  # (candidates,): the position of each among the frame's columns
    #: (candidates,): named in ``features`` or ``include``, so never taken for an identifier.
    trusted: Array
    included: Array  # (candidates,): named in ``include``, so never skipped if it can be read
    has_role: Array  # (frame's columns,): whether each is the target, the groups or the like
    #: (frame's columns,): whether ``adjust_for`` has each. These stay candidates, but get no test.
    is_covariate: Array
    target_is_values: bool  # whether the target was passed as values that are no column
    #: The names that ``features``, ``exclude`` and ``include`` chose; None for one not given.
    named: dict[str, tuple[Any, ...] | None]
    #: The columns that the call left out and gave no role: each name with its place in the frame.
    excluded: dict[Any, int]
    like_predicted: list[Any]  # names of the columns that are left out as equal to ``predicted``
    notes: list[str]  # for the result, on columns that equal a vector or have its name
    watches_all: bool  # whether the call looks at every column, even one that is no feature
    selection: Selection | None  # if the frame came from ``select_discriminative``
    #: The position in the frame, name and dtype of the column that ``time`` names, if the call
    #: allows it to become a feature too.
    time_column: tuple[int, Hashable, Any] | None
    #: By name, the columns of the baseline or the training frame by which this frame is read.
    known: dict[Any, Column] | None = None
    #: The names of the columns that were left out because their values give the target.
    gave_the_target: tuple[Any, ...] = ()
    note_on_rows: str = ""  # tells of the rows that were set aside as no data, if any were

    def take(self, positions: Array) -> "Candidates":
        """Keeps only the candidates at these positions among the candidates."""
        return replace(
            self,
            names=self.names[positions],
            dtypes=self.dtypes[positions],
            positions=self.positions[positions],
            trusted=self.trusted[positions],
            included=self.included[positions],
        )

    def with_time(self) -> "Candidates":
        """Adds the column that ``time`` names, as the last candidate."""
        assert self.time_column is not None
        position, name, dtype = self.time_column
        return replace(
            self,
            names=self.names.insert(len(self.names), name),
            dtypes=np.append(self.dtypes, np.array([dtype], object)),
            positions=np.append(self.positions, position),
            trusted=np.append(self.trusted, True),
            included=np.append(self.included, False),
        )


class Key(NamedTuple):
    """Names one vector of a call."""

    role: str  # the name of the option, such as "target"
    position: int = 0  # among the several that by, adjust_for and probabilities can have


def by_role(by_key: dict[Key, Any]) -> dict[str, Any]:
    """Regroups vectors by role: each gets its vector or None, or a list if it takes several."""
    vectors: dict[str, Any] = {}
    for name, role in ROLES.items():
        if role.takes_several:
            vectors[name] = [value for key, value in by_key.items() if key.role == name]
        else:
            vectors[name] = by_key.get(Key(name))
    return vectors


#: Gives the positions of the frame's columns that hold the same as a vector. For a pandas frame it
#: is ``find_equal_columns``; a Dask frame has its own.
FindEqualColumns = Callable[[Key, pd.Series], list[int]]


def evaluated(frame: Any, value: Any) -> Any:
    """Evaluates a function of the frame or a ``pd.col`` expression, as ``assign`` does.

    Several of them give a list. Any other value is returned as it is.
    """
    if _names_a_column(value, frame.columns):
        return value
    if isinstance(value, list | tuple | set) and any(map(callable, value)):
        return [evaluated(frame, item) for item in value]
    if not callable(value):
        return value
    # This is the step that assign takes. assign itself would lose the Series' name, and Dask's
    # does not know pd.col.
    return apply_if_callable(value, frame.copy(deep=False))


def _names_a_column(value: Any, columns: pd.Index) -> bool:
    """Whether a tuple or a function is itself a column's name, and so stands for that column."""
    could_be_more = isinstance(value, tuple) or callable(value)
    return could_be_more and pd.api.types.is_hashable(value) and value in columns


def by_keys(frame: pd.DataFrame, by: Any) -> list[Any]:
    """The vectors that ``by`` gives, as a list.

    As in ``groupby``, a list that has a value for each row is itself one vector.
    """
    if isinstance(by, pd.Grouper):
        raise ImbxError("by takes columns or Series. For months, pass df[name].dt.to_period('M').")
    if not isinstance(by, list):
        return [] if by is None else [by]
    if not by:
        raise ImbxError("by is an empty list. Name a column, or leave by out.")
    return _as_vectors(frame, by)


def covariate_keys(frame: pd.DataFrame, adjust_for: Any) -> list[Any]:
    """The vectors that ``adjust_for`` gives, as a list.

    A DataFrame gives one for each column. A tuple is one name if the frame has it, else several.
    """
    is_frame = getattr(adjust_for, "ndim", 1) == 2 and hasattr(adjust_for, "columns")
    if is_frame:  # of pandas or Dask
        return [adjust_for[name] for name in adjust_for.columns]
    is_several = isinstance(adjust_for, list | tuple | set | pd.Index)
    if not is_several or _names_a_column(adjust_for, frame.columns):
        return [] if adjust_for is None else [adjust_for]
    return _as_vectors(frame, list(adjust_for))


def _as_vectors(frame: pd.DataFrame, items: list[Any]) -> list[Any]:
    """Reads a list as several vectors, or as the values of one.

    It is values if it is as long as the frame, and has a scalar or tuple that names no column.
    """
    if len(items) == len(frame) and any(is_name(item) and item not in frame for item in items):
        return [items]
    return items


@dataclass(frozen=True)
class Columnwise:
    """Marks a list as one vector for each column of probabilities, and not as their rows."""

    vectors: list[Any]


def probability_columns(probabilities: Any) -> list[Any]:
    """Splits ``probabilities`` into a list of its columns, each of them a name or values."""
    if probabilities is None:
        return []
    if isinstance(probabilities, Columnwise):
        return probabilities.vectors
    if getattr(probabilities, "ndim", 1) == 2 and hasattr(probabilities, "columns"):
        return [probabilities[name] for name in probabilities.columns]
    if isinstance(probabilities, np.ndarray | list) and np.ndim(probabilities) == 2:
        return list(np.asarray(probabilities).T)
    return [probabilities]


def name_of(vector: pd.Series | None) -> Any:
    """A vector's name for a message or a result: "<values>" if it has none, None for no vector."""
    if vector is None:
        return None
    return "<values>" if vector.name is None else vector.name


def is_name(value: object) -> bool:
    """Whether an option's value is one name, and not values or a list. A tuple counts as a name."""
    return isinstance(value, tuple) or not pd.api.types.is_list_like(value)


def find_vectors(frame: pd.DataFrame, roles: Roles) -> Vectors:
    """Resolves each vector of a call to a Series with the frame's index.

    It raises or warns if a Series seems to be meant by position, though it is matched by index.
    """
    given = keyed(frame, roles)
    series = {key: _vector(frame, value, key.role) for key, value in given.items()}
    for key, value in given.items():
        if isinstance(value, pd.Series):
            target = series[Key("target")] if ROLES[key.role].is_output else None
            question_alignment(usual(value), series[key], key.role, target)
    return Vectors.of(series, frame.index)


def find_candidates(
    frame: pd.DataFrame, roles: Roles, vectors: Vectors, equal_columns: FindEqualColumns
) -> Candidates:
    """Decides which columns may serve as features, from the options and the vectors of a call.

    By default those are all that have no role and are not excluded. It raises if the options
    contradict each other, or if two candidates have the same name.
    """
    columns = frame.columns
    named = mask(columns, roles.features, "features")
    included = mask(columns, roles.include, "include")
    trusted = named | included
    excluded = mask(columns, roles.exclude, "exclude")
    # A column is open if the call says nothing of it, so that it is a feature by default.
    is_open = ~(trusted | excluded) & (roles.features is None)
    taken, like_predicted, notes = _taken(frame, roles, vectors, is_open, equal_columns)
    for clash, why in [
        (trusted & taken, "the target, groups, time, by, weights, counts or a model's output"),
        (trusted & excluded, "excluded"),
    ]:
        if clash.any():
            raise ImbxError(f"{listing(columns[clash])} cannot be both a feature and {why}.")

    # The levels of the index that the call names have been added as the last columns.
    is_from_index = np.arange(len(columns)) >= len(columns) - len(roles.levels)
    by_default = ~(taken | excluded | is_from_index) | included
    positions = np.flatnonzero(by_default if roles.features is None else trusted)
    names = columns[positions]
    if columns.has_duplicates and names.has_duplicates:
        raise ImbxError(
            f"Column names are duplicated: {listing(names[names.duplicated()].unique())}. Rename "
            "them, or keep the first of each with df.loc[:, ~df.columns.duplicated()]."
        )
    dtypes = frame.dtypes.to_numpy()[positions]
    time_column = None
    if vectors.time is not None and _is_column(frame, roles.time, vectors.time):
        position = int(_locate(columns, vectors.time.name, "time")[0])
        if roles.features is None and not (excluded | is_from_index)[position]:
            time_column = position, columns[position], frame.dtypes.iloc[position]
    is_left_out = ~taken
    is_left_out[positions] = False
    return Candidates(
        names=names,
        dtypes=dtypes,
        positions=positions,
        trusted=trusted[positions],
        included=included[positions],
        has_role=taken,
        is_covariate=_covariates(frame, roles, vectors, equal_columns),
        target_is_values=vectors.has_target and not _is_column(frame, roles.target, vectors.target),
        named={
            option: None if getattr(roles, option) is None else tuple(columns[chosen].tolist())
            for option, chosen in [
                ("features", named),
                ("exclude", excluded),
                ("include", included),
            ]
        },
        excluded=dict(zip(columns[is_left_out], np.flatnonzero(is_left_out).tolist(), strict=True)),
        like_predicted=like_predicted,
        notes=notes,
        watches_all=roles.watches_all,
        selection=frame.attrs.get(SELECTION_KEY),
        time_column=time_column,
    )


def _covariates(
    frame: pd.DataFrame, roles: Roles, vectors: Vectors, equal_columns: FindEqualColumns
) -> Array:
    """(frame's columns,): whether ``adjust_for`` names each, equals it, or was made from it."""
    is_covariate = np.zeros(len(frame.columns), bool)
    for position, value in enumerate(covariate_keys(frame, roles.adjust_for)):
        series = vectors.adjust_for[position]
        if is_name(value) and is_name(roles.target) and value == roles.target:
            raise ImbxError(
                f"adjust_for names the target, {quote(value)}, beyond which no feature can tell "
                "anything. Name other columns."
            )
        if is_name(value) or _has_a_namesake(frame, "adjust_for", series):
            is_covariate[_locate(frame.columns, series.name, "adjust_for")] = True
        else:
            is_covariate[equal_columns(Key("adjust_for", position), series)] = True
    return is_covariate


def _is_column(frame: pd.DataFrame, given: Any, series: pd.Series) -> bool:
    """Whether a vector is a column of the frame: ``given`` by name, or equal to its namesake."""
    if is_name(given):
        return True
    if len(frame) == 0 or not _has_a_namesake(frame, "target", series):
        return False
    return usual(frame.iloc[:, _locate(frame.columns, series.name, "target")[0]]).equals(series)


def mask(columns: pd.Index, names: Any, option: str) -> Array:
    """(columns,): whether each is among the ``names`` that were given for an option.

    A tuple is one name if the frame has it, else several. A name that the frame lacks is an error.
    """
    chosen = np.zeros(len(columns), bool)
    if names is not None:
        is_one = _names_a_column(names, columns) if isinstance(names, tuple) else is_name(names)
        for name in [names] if is_one else names:
            chosen[_locate(columns, name, option)] = True
    return chosen


def _taken(
    frame: pd.DataFrame,
    roles: Roles,
    vectors: Vectors,
    is_open: Array,
    equal_columns: FindEqualColumns,
) -> tuple[Array, list[Any], list[str]]:
    """Finds the columns that a role takes, and that are therefore no features.

    ``is_open`` is (frame's columns,), and marks those about which the call says nothing.

    Returns
    -------
    taken
        (frame's columns,): whether a vector names each, equals it, or seems to be made from it.
    like_predicted
        The names of the columns that are taken only because they equal ``predicted``.
    notes
        What the result must say of the other columns that equal a vector or have its name.
    """
    taken = np.zeros(len(frame.columns), bool)
    like_predicted = []
    notes = []
    for key, value in keyed(frame, roles).items():
        role = key.role
        series = vectors.at(key)
        if role == "adjust_for" or (role == "by" and roles.by_is_feature):
            continue
        if is_name(value):
            taken[_locate(frame.columns, value, role)] = True
            continue
        if not _has_a_namesake(frame, role, series):  # Only equal values can show its column.
            if ROLES[role].seeks_equals != "never" and is_open.any():
                equal = [j for j in equal_columns(key, series) if is_open[j] and not taken[j]]
                taken[equal] = True
                if role == "predicted":
                    like_predicted += frame.columns[equal].tolist()
                else:
                    notes += [
                        f"Left out {quote(n)}, which equals {role}." for n in frame.columns[equal]
                    ]
            continue

        # The vector has a column's name, so it is that column, or may have been made from it.
        position = int(_locate(frame.columns, series.name, role)[0])
        name = quote(series.name)
        if position in equal_columns(key, series):
            taken[position] = True
        elif taken[position] or not is_open[position] or role == "by":
            continue
        elif ROLES[role].claims_namesake:
            taken[position] = True
            notes.append(f"Left out {name}, which {role} seems to be made from.")
        elif role == "target" and series.name != 0:  # Any unnamed column is called 0.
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
    return taken, like_predicted, notes


def keyed(frame: pd.DataFrame, roles: Roles) -> dict[Key, Any]:
    """Every vector of a call under its ``Key``, still as it was passed: a name or values."""
    given = {Key("target"): roles.target} if roles.needs_target else {}
    for name, role in ROLES.items():
        if not role.takes_several and getattr(roles, name) is not None:
            given[Key(name)] = getattr(roles, name)
    for position, column in enumerate(probability_columns(roles.probabilities)):
        given[Key("probabilities", position)] = column
    for position, vector in enumerate(by_keys(frame, roles.by)):
        given[Key("by", position)] = vector
    for position, vector in enumerate(covariate_keys(frame, roles.adjust_for)):
        given[Key("adjust_for", position)] = vector
    return given


def _has_a_namesake(frame: pd.DataFrame, role: str, series: pd.Series) -> bool:
    """Whether the frame has a column with the name of this Series.

    Columns of probabilities are named after classes, so their names do not count.
    """
    return (
        role != "probabilities"
        and series.name is not None
        and series.name in frame.columns.astype(object)
    )


def find_equal_columns(frame: pd.DataFrame, key: Key, series: pd.Series) -> list[int]:
    """The positions of the frame's columns that hold the same as a vector.

    If the vector has a namesake, only that column is compared, and its values may be renamed one to
    one. Otherwise every column is, and its values must be equal.
    """
    if len(frame) == 0:
        return []
    if _has_a_namesake(frame, key.role, series):
        position = int(_locate(frame.columns, series.name, key.role)[0])
        return [position] if _is_relabelling(usual(frame.iloc[:, position]), series) else []
    # Only the columns that match in the middle row are compared in full.
    middle = series.iloc[[len(series) // 2]]
    row = frame.iloc[len(series) // 2 :][:1].astype(object).iloc[0]
    alike = row.isna() if middle.isna().all() else row.isin(middle.tolist())
    if not alike.any():
        return []
    values = series.astype(object)
    return [
        j
        for j in np.flatnonzero(alike).tolist()
        if usual(frame.iloc[:, j]).astype(object).equals(values)
    ]


def _is_relabelling(column: pd.Series, series: pd.Series) -> bool:
    """Whether the two are equal, but for a one-to-one renaming of their values."""
    if column.equals(series):
        return True
    try:
        return np.array_equal(pd.factorize(column)[0], pd.factorize(series)[0])
    except (TypeError, NotImplementedError):
        return False


def _vector(frame: pd.DataFrame, value: Any, option: str) -> pd.Series:
    """Resolves a name, a Series, a list or an array to a Series with the frame's index."""
    if is_name(value):
        positions = _locate(frame.columns, value, option)
        if len(positions) > 1:
            raise ImbxError(
                f"The {option} name {quote(value)} is duplicated: it matches {len(positions)} "
                "columns. Rename or drop all but one."
            )
        return usual(frame.iloc[:, int(positions[0])])
    if isinstance(value, pd.Series):
        return align_on_index(usual(value), frame.index, option)
    if isinstance(value, list) and all(isinstance(row, list) and len(row) == 1 for row in value):
        value = [only for (only,) in value]
    if isinstance(value, list):
        value = pd.Series(value, dtype=None if value else object).array
    if isinstance(value, np.ndarray) and value.shape[1:] == (1,):  # as Keras and CatBoost predict
        value = np.asarray(value)[:, 0]
    if np.ndim(value) != 1 or len(value) != len(frame):
        hint = ""
        if isinstance(value, pd.DataFrame) and value.shape[1] == 1:
            hint = " Select the column with single brackets."
        elif option == "predicted":
            hint = " Pass probabilities as probabilities=."
        raise ImbxError(
            f"{option} must be one column name or one value for each of the {len(frame):,} rows, "
            f"but its shape is {np.shape(value)}.{hint}"
        )
    series: pd.Series = pd.Series(value, index=frame.index)
    series.name = None  # An Index brings a name, which is not that of a column.
    return usual(series)


def _locate(columns: pd.Index, name: Hashable, option: str) -> Array:
    """The positions of the columns that have this name. If none has, the error suggests others."""
    if isinstance(columns, pd.IntervalIndex):  # It would find the intervals that hold a number.
        columns = columns.astype(object)
    try:
        location = columns.get_loc(name)
    except (KeyError, TypeError, UnicodeError, pd.errors.InvalidIndexError):
        raise ImbxError(
            f"The frame has no column {quote(name)} (given as {option}). "
            f"{_nearest(name, columns)}{misread_hint(columns)}"
        ) from None
    if isinstance(location, int | np.integer):
        return np.array([location])
    return np.arange(len(columns))[location]


def _nearest(name: Hashable, columns: pd.Index) -> str:
    """A sentence that lists the names most like a misspelt one, or else the frame's columns."""
    plain = {str(column).strip().casefold(): column for column in columns}
    close = difflib.get_close_matches(str(name).strip().casefold(), plain)
    if close:
        return f"Nearest names: {listing([plain[match] for match in close])}."
    return f"Its columns are {listing(columns) or 'none'}."


def misread_hint(columns: Iterable[Hashable]) -> str:
    """A remedy, if the names of the columns suggest a file read with the wrong separator or header.

    It starts with a space, to follow another sentence, and is empty if there is no such sign.
    """
    names = [str(column) for column in columns]
    for separator in ";\t|,":
        if any(separator in name for name in names) and len(names) <= 2:
            return f" The file seems to be separated by {separator!r}: pass sep={separator!r}."
    unnamed = sum(name.startswith("Unnamed:") for name in names[1:])
    if len(names) == 1:
        return " If the file has more columns, read it with sep=, or under a title with skiprows=."
    if unnamed:
        return " If the header is not the file's first line, read it with skiprows= or header=."
    if any(isinstance(name, str) and re.fullmatch(r"-?\d+\.\d+", name) for name in columns):
        return " The names look like data: if the file has no header, read it with header=None."
    return ""


def align_on_index(series: pd.Series, index: pd.Index, option: str) -> pd.Series:
    """Puts a Series in the order of the frame's index, or raises if the two cannot be matched."""
    series = _with_levels_of(index, series, option)
    if series.index.equals(index):
        return series
    if series.index.has_duplicates:
        raise ImbxError(
            f"The {option} Series has a duplicated index unlike the frame's. {_BY_POSITION}"
        )
    absent = int((~index.isin(series.index)).sum())
    if absent:
        raise ImbxError(
            f"The index of the {option} Series lacks {absent:,} of the frame's {len(index):,} "
            f"rows. {_BY_POSITION} To use only the rows they share, select those first."
        )
    return series.reindex(index)


def _with_levels_of(index: pd.Index, series: pd.Series, option: str) -> pd.Series:
    """Puts the levels of a Series' MultiIndex in the order that the frame's index has.

    They are matched by name, where pandas would match them by position.
    """
    given, wanted = list(series.index.names), list(index.names)
    is_misplaced = any(
        name is not None and name in wanted and wanted[position : position + 1] != [name]
        for position, name in enumerate(given)
    )
    if not is_misplaced:
        return series
    are_distinct = len(set(given)) == len(given)
    if are_distinct and len(given) == len(wanted) and set(given) == set(wanted):
        return series.reorder_levels([given.index(name) for name in wanted])
    raise ImbxError(
        f"The index of the {option} Series has the levels {listing(given)}, and the frame's has "
        f"{listing(wanted)}. Give both the same levels."
    )


def question_alignment(
    given: pd.Series, aligned: pd.Series, option: str, target: pd.Series | None
) -> None:
    """Raises or warns if a Series that was matched by index seems to be meant by position.

    A Series that is numbered from 0 may only wrap an array. If it is a model's output, the labels
    show which order is right.

    Parameters
    ----------
    given, aligned
        The Series as it was passed, and in the order of the frame's index.
    option
        Its role, for the message.
    target
        The labels, if the Series is a model's output; else None.
    """
    if given.index.equals(aligned.index) or not given.index.equals(pd.RangeIndex(len(aligned))):
        return
    finding = f"The {option} Series is numbered from 0, and the frame's rows are in another order."
    if target is not None:
        by_position, by_index = _association(given, target), _association(aligned, target)
        if by_position > 2 * by_index + _CLEARLY_BETTER:
            raise ImbxError(
                f"{finding} It fits the labels by position, and not by index. Give it the "
                "frame's index, with .set_axis(df.index)."
            )
    if not isinstance(given.name, str):
        warn(
            f"{finding} They were matched by index. {_BY_POSITION} If the index is right, give "
            "the Series a name."
        )


def _association(outputs: pd.Series, target: pd.Series) -> float:
    """Pearson's chi-square statistic between a model's outputs and the labels, by position.

    Scores are first cut into quantile bins.
    """
    outputs, target = outputs.iloc[:_COMPARED_ROWS], target.iloc[:_COMPARED_ROWS]
    if outputs.dtype.kind == "f":
        outputs = (outputs.rank(pct=True) * _BINS) // 1
    try:
        codes = pd.DataFrame({"output": factorize(outputs)[0], "y": factorize(target)[0]})
    except (TypeError, NotImplementedError):  # The intake will name the lists in it.
        return 0.0
    # Each row gets the count in its entry of the contingency table, and that entry's two margins.
    n_both, n_output, n_label = (
        codes.groupby(by)["y"].transform("size") for by in (["output", "y"], "output", "y")
    )
    # The statistic is N * (S - 1), where S sums n_both**2 / (n_output * n_label) over the entries.
    # A sum over the rows counts each entry n_both times, which makes the square.
    return float(len(codes) * (np.sum(n_both / n_output / n_label) - 1))


def find_columns(frame: pd.DataFrame, names: list[Any]) -> list[int]:
    """The position in a later frame of each column that a model needs."""
    positions: dict[Any, list[int]] = {}
    for position, name in enumerate(frame.columns):
        positions.setdefault(name, []).append(position)
    if absent := [name for name in names if name not in positions]:
        raise ImbxError(
            f"The frame has no column {listing(absent)}, which the model needs. Add it; a "
            "column whose values are all missing will do."
        )
    if repeated := [name for name in names if len(positions[name]) > 1]:
        raise ImbxError(f"Column names are duplicated: {listing(repeated)}. Keep one of each.")
    return [positions[name][0] for name in names]
