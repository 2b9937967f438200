"""Finds the columns and vectors that a call names, and explains one that is not there."""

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

_BY_POSITION = "To match rows by position, pass its .to_numpy()."
_COMPARED_ROWS, _BINS = 20_000, 8
_CLEARLY_BETTER = 20  # in Pearson's statistic, beyond twice the other's


@dataclass(frozen=True)
class Vectors:
    """The columns that are not features, each with one value for every row of the frame."""

    target: pd.Series
    groups: pd.Series | None
    predicted: pd.Series | None
    probabilities: list[pd.Series]
    time: pd.Series | None
    by: list[pd.Series]
    adjust_for: list[pd.Series]
    weights: pd.Series | None
    counts: pd.Series | None
    has_target: bool

    @classmethod
    def of(cls, series: "dict[Key, pd.Series]", index: pd.Index) -> "Vectors":
        """Without a target, all the rows are of one class."""
        vectors = by_role(series)
        has_target = vectors["target"] is not None
        if not has_target:
            vectors["target"] = pd.Series(np.zeros(len(index), np.int8), index)
        return cls(**vectors, has_target=has_target)

    def at(self, key: "Key") -> pd.Series:
        given = getattr(self, key.role)
        series: pd.Series = given[key.position] if ROLES[key.role].takes_several else given
        return series

    def without_target(self) -> "Vectors":
        """With all the rows in one class."""
        index = self.target.index
        return replace(
            self, target=pd.Series(np.zeros(len(index), np.int8), index), has_target=False
        )

    def has_outputs(self) -> bool:
        return self.predicted is not None or bool(self.probabilities)


SELECTION_KEY = "pandas_imbx.select_discriminative"  # in a frame's attrs


class Selection(TypedDict):
    """What a frame from ``select_discriminative`` remembers of that choice."""

    n_tried: int
    kappa_lift: float


@dataclass(frozen=True)
class Candidates:
    """The columns that may serve as features, in order, and what the call says of them."""

    names: pd.Index
    dtypes: Array
    positions: Array
    trusted: Array  # named by the user, so never taken for an identifier
    included: Array  # named in include=, so never skipped if it can be read
    has_role: Array  # over all the frame's columns: the target, groups and the like
    is_covariate: Array  # over all the frame's columns. These stay candidates, but get no test.
    target_is_values: bool  # and not a column of the frame
    named: dict[str, tuple[Any, ...] | None]  # by features, exclude and include
    excluded: dict[Any, int]  # by the user; each name with its position in the frame
    like_predicted: list[Any]  # left out because they equal the predictions
    notes: list[str]
    watches_all: bool
    selection: Selection | None
    time_column: tuple[int, Hashable, Any] | None  # its position, name and dtype, if it may join
    #: By name, the columns of the baseline or the training frame by which this frame is read.
    known: dict[Any, Column] | None = None
    gave_the_target: tuple[Any, ...] = ()  # names of the columns that were left out for that
    note_on_rows: str = ""  # that are no data, and have been set aside

    def take(self, positions: Array) -> "Candidates":
        return replace(
            self,
            names=self.names[positions],
            dtypes=self.dtypes[positions],
            positions=self.positions[positions],
            trusted=self.trusted[positions],
            included=self.included[positions],
        )

    def with_time(self) -> "Candidates":
        """With the column that ``time`` names as the last of them."""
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

    role: str
    position: int = 0  # among the several that by, adjust_for and probabilities can have


def by_role(by_key: dict[Key, Any]) -> dict[str, Any]:
    """Each role's vector or None, or its list of vectors if it takes several."""
    vectors: dict[str, Any] = {}
    for name, role in ROLES.items():
        if role.takes_several:
            vectors[name] = [value for key, value in by_key.items() if key.role == name]
        else:
            vectors[name] = by_key.get(Key(name))
    return vectors


#: Gives the positions of the columns that hold the same as a vector.
FindEqualColumns = Callable[[Key, pd.Series], list[int]]


def evaluated(frame: Any, value: Any) -> Any:
    """What a function of the frame or ``pd.col`` gives, as in ``assign``; all else as it is."""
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
    """``by`` as a list of keys. As in ``groupby``, a list is one key if it is a value per row."""
    if isinstance(by, pd.Grouper):
        raise ImbxError("by takes columns or Series. For months, pass df[name].dt.to_period('M').")
    if not isinstance(by, list):
        return [] if by is None else [by]
    if not by:
        raise ImbxError("by is an empty list. Name a column, or leave by out.")
    return _as_vectors(frame, by)


def covariate_keys(frame: pd.DataFrame, adjust_for: Any) -> list[Any]:
    """``adjust_for`` as a list. A tuple is one name if the frame has it, else several."""
    is_frame = getattr(adjust_for, "ndim", 1) == 2 and hasattr(adjust_for, "columns")
    if is_frame:  # of pandas or Dask
        return [adjust_for[name] for name in adjust_for.columns]
    is_several = isinstance(adjust_for, list | tuple | set | pd.Index)
    if not is_several or _names_a_column(adjust_for, frame.columns):
        return [] if adjust_for is None else [adjust_for]
    return _as_vectors(frame, list(adjust_for))


def _as_vectors(frame: pd.DataFrame, keys: list[Any]) -> list[Any]:
    is_values = len(keys) == len(frame) and any(is_name(key) and key not in frame for key in keys)
    return [keys] if is_values else keys


@dataclass(frozen=True)
class Columnwise:
    """Probabilities that are already taken apart."""

    vectors: list[Any]


def probability_columns(probabilities: Any) -> list[Any]:
    """``probabilities`` as a list of columns, each given as any other vector may be."""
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
    """For a message, or for a result's record of its call."""
    if vector is None:
        return None
    return "<values>" if vector.name is None else vector.name


def is_name(value: object) -> bool:
    return isinstance(value, tuple) or not pd.api.types.is_list_like(value)


def find_vectors(frame: pd.DataFrame, roles: Roles) -> Vectors:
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
    columns = frame.columns
    named = mask(columns, roles.features, "features")
    included = mask(columns, roles.include, "include")
    trusted = named | included
    excluded = mask(columns, roles.exclude, "exclude")
    is_open = ~(trusted | excluded) & (roles.features is None)
    taken, like_predicted, notes = _taken(frame, roles, vectors, is_open, equal_columns)
    for clash, why in [
        (trusted & taken, "the target, groups, time, by, weights, counts or a model's output"),
        (trusted & excluded, "excluded"),
    ]:
        if clash.any():
            raise ImbxError(f"{listing(columns[clash])} cannot be both a feature and {why}.")

    is_level = np.arange(len(columns)) >= len(columns) - len(roles.levels)
    by_default = ~(taken | excluded | is_level) | included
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
        if roles.features is None and not (excluded | is_level)[position]:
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
    """The columns that adjust_for names, equals, or was made from."""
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
    if is_name(given):
        return True
    if len(frame) == 0 or not _has_a_namesake(frame, "target", series):
        return False
    return usual(frame.iloc[:, _locate(frame.columns, series.name, "target")[0]]).equals(series)


def mask(columns: pd.Index, names: Any, option: str) -> Array:
    """Which columns an option names. A tuple is one name if the frame has it, else several."""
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
    """The columns that have another role, those among them that only equal predicted, and notes.

    ``is_open`` marks the columns about which the call says nothing.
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
        if not _has_a_namesake(frame, role, series):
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
    """The vectors as they were passed."""
    given = {Key("target"): roles.target} if roles.needs_target else {}
    for name, role in ROLES.items():
        if not role.takes_several and getattr(roles, name) is not None:
            given[Key(name)] = getattr(roles, name)
    for position, column in enumerate(probability_columns(roles.probabilities)):
        given[Key("probabilities", position)] = column
    for position, key in enumerate(by_keys(frame, roles.by)):
        given[Key("by", position)] = key
    for position, key in enumerate(covariate_keys(frame, roles.adjust_for)):
        given[Key("adjust_for", position)] = key
    return given


def _has_a_namesake(frame: pd.DataFrame, role: str, series: pd.Series) -> bool:
    """Columns of probabilities are named after classes, so their names say nothing."""
    return (
        role != "probabilities"
        and series.name is not None
        and series.name in frame.columns.astype(object)
    )


def find_equal_columns(frame: pd.DataFrame, key: Key, series: pd.Series) -> list[int]:
    """The Series' namesake if only the names of its values differ; else the equal columns."""
    if len(frame) == 0:
        return []
    if _has_a_namesake(frame, key.role, series):
        position = int(_locate(frame.columns, series.name, key.role)[0])
        return [position] if _is_relabelling(usual(frame.iloc[:, position]), series) else []
    # One row spares most columns a closer look.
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
    if column.equals(series):
        return True
    try:
        return np.array_equal(pd.factorize(column)[0], pd.factorize(series)[0])
    except (TypeError, NotImplementedError):
        return False


def _vector(frame: pd.DataFrame, value: Any, option: str) -> pd.Series:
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
    plain = {str(column).strip().casefold(): column for column in columns}
    close = difflib.get_close_matches(str(name).strip().casefold(), plain)
    if close:
        return f"Nearest names: {listing([plain[match] for match in close])}."
    return f"Its columns are {listing(columns) or 'none'}."


def misread_hint(columns: Iterable[Hashable]) -> str:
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
    """The levels of a MultiIndex are matched by name. pandas would match them by position."""
    own, wanted = list(series.index.names), list(index.names)
    is_misplaced = any(
        name is not None and name in wanted and wanted[position : position + 1] != [name]
        for position, name in enumerate(own)
    )
    if not is_misplaced:
        return series
    if len(set(own)) == len(own) == len(wanted) and set(own) == set(wanted):
        return series.reorder_levels([own.index(name) for name in wanted])
    raise ImbxError(
        f"The index of the {option} Series has the levels {listing(own)}, and the frame's has "
        f"{listing(wanted)}. Give both the same levels."
    )


def question_alignment(
    given: pd.Series, aligned: pd.Series, option: str, target: pd.Series | None
) -> None:
    """A Series that is numbered from 0 may wrap an array. A model's output shows if it does."""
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
    """Pearson's chi-square statistic, with scores cut into a few bins."""
    outputs, target = outputs.iloc[:_COMPARED_ROWS], target.iloc[:_COMPARED_ROWS]
    if outputs.dtype.kind == "f":
        outputs = (outputs.rank(pct=True) * _BINS) // 1
    try:
        cells = pd.DataFrame({"output": factorize(outputs)[0], "y": factorize(target)[0]})
    except (TypeError, NotImplementedError):  # The intake will name the lists in it.
        return 0.0
    sizes = [
        cells.groupby(keys)["y"].transform("size") for keys in (["output", "y"], "output", "y")
    ]
    return float(len(cells) * (np.sum(sizes[0] / sizes[1] / sizes[2]) - 1))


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
