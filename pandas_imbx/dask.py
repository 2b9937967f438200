"""Importing this module gives Dask DataFrames the ``imbx`` accessor.

The analyses are those of pandas. Only the source differs: it runs each of the intake's passes on
every partition, and merges what comes back.
"""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from pandas_imbx._accessor import ImbxAccessor
from pandas_imbx._cache import Cache, cached
from pandas_imbx._errors import ImbxError
from pandas_imbx._intake.dtypes import usual
from pandas_imbx._intake.part import M, Part
from pandas_imbx._intake.roles import (
    Candidates,
    Columnwise,
    Key,
    Vectors,
    by_role,
    find_candidates,
    find_equal_columns,
    find_vectors,
    is_name,
    keyed,
)
from pandas_imbx._intake.source import Place, Source, cells_at
from pandas_imbx._numerics import Array
from pandas_imbx._options import ROLES, Roles

try:
    import dask.dataframe as dd
    from dask.base import compute, tokenize
    from dask.dataframe.extensions import register_dataframe_accessor
    from dask.dataframe.utils import make_meta
    from dask.delayed import delayed
except ImportError as error:
    raise ImportError(
        "pandas_imbx.dask needs dask[dataframe]. Install it, or the extra pandas-imbx[dask]."
    ) from error

__all__: list[str] = []

_MERGED_AT_ONCE = 8
_EXCERPT_ROWS = 100_000  # that the partitions of an excerpt should hold
_EXCERPT_PARTITIONS = 3  # at least: the first, the middle and the last
_EXCERPT_CELLS = 2**24  # at most: 128 MB of floats
_MISALIGNED = (
    "A Dask Series must have the frame's own rows in the same partitions. "
    "Merge it into the frame on a key, and pass the column's name."
)


class _DaskSource:
    def __init__(self, frame: Any, roles: Roles) -> None:
        self._frame = frame
        meta = make_meta(frame)
        _require_lazy(roles.probabilities, "probabilities")
        self._roles = {key: self._plain(v, key.role) for key, v in keyed(meta, roles).items()}
        self.cache = Cache()

        # Names are resolved, and mistakes in them raised, on the frame's empty stand-in.
        empty = {key: v if is_name(v) else make_meta(v) for key, v in self._roles.items()}
        vectors = by_role(empty)
        vectors["probabilities"] = Columnwise(vectors["probabilities"])
        vectors["by"] = vectors["by"] or None
        roles = replace(roles, **vectors)
        self.vectors = find_vectors(meta, roles)
        self.candidates = find_candidates(meta, roles, self.vectors, self._equal_columns)

    def _equal_columns(self, key: Key, _: pd.Series) -> list[int]:
        """Costs one more read."""
        if ROLES[key.role].seeks_equals != "always":
            return []
        series = self._roles[key]
        parts = _joined(self._frame, series, key).to_delayed()
        by_part = compute(
            *(delayed(_equal_columns_in, pure=False)(p, *key, series.name) for p in parts)
        )
        of_filled = [set(equal_columns) for equal_columns in by_part if equal_columns is not None]
        return sorted(set.intersection(*of_filled)) if of_filled else []

    def _plain(self, value: Any, role: str) -> Any:
        """The name of a column that was passed as ``ddf[name]``; anything else as it is."""
        if isinstance(value, dd.Index):  # As on pandas, its name is not that of a column.
            value = value.to_series().rename(None)
        if isinstance(value, dd.Series):
            if value.npartitions != self._frame.npartitions:
                raise ImbxError(_MISALIGNED)
            is_column = value.name in self._frame.columns
            same = is_column and tokenize(value) == tokenize(self._frame[value.name])
            return value.name if same else value
        _require_lazy(value, role)
        return value

    def gather(self, job: Callable[[Part], M], columns: Array) -> M:
        positions = np.full(len(self.candidates.names), -1)
        positions[columns] = np.arange(len(columns))
        # As a key of its own the job reaches a worker once, and not in every partition's task.
        shared_job = delayed(job, pure=False, traverse=False)
        run = partial(_run, positions, list(self._roles), self._is_whole(columns.tolist()))
        task = delayed(run, pure=False, traverse=False)
        parts = self._select(tuple(columns.tolist()))
        results = [task(shared_job, part, number) for number, part in enumerate(parts)]
        while len(results) > 1:
            starts = range(0, len(results), _MERGED_AT_ONCE)
            results = [
                delayed(_merge, pure=False)(*results[i : i + _MERGED_AT_ONCE]) for i in starts
            ]
        merged: M = results[0].compute()
        return merged

    def with_candidates(self, candidates: Candidates) -> Self:
        changed = copy(self)
        changed.candidates = candidates
        changed.cache = Cache()
        return changed

    def excerpt(self, n_rows: int) -> Part:
        """The first rows of a few partitions, which are spread evenly over the frame."""
        parts = self._with_vectors(self._frame).to_delayed()
        n_wanted = math.ceil(len(parts) * _EXCERPT_ROWS / max(n_rows, 1))
        n_parts = min(max(n_wanted, _EXCERPT_PARTITIONS), len(parts))
        numbers = np.linspace(0, len(parts) - 1, n_parts).round().astype(int)
        n_columns = len(self._frame.columns)
        length = _EXCERPT_CELLS // (n_parts * n_columns) + 1
        heads = compute(*(parts[number].head(length) for number in numbers))
        frame = pd.concat([head for head in heads if len(head)] or heads)
        series = {key: usual(frame[_column(key)]) for key in self._roles}
        vectors = Vectors.of(series, frame.index)
        return Part(frame.iloc[:, :n_columns], self.candidates.positions, vectors)

    def whole_column(self, place: Place) -> pd.Series:
        names = [] if place.is_in_index else [self._frame.columns[place.position]]
        frame = self._frame[names].compute()
        return cells_at(frame, place if place.is_in_index else Place(0))

    def _is_whole(self, columns: list[int]) -> bool:
        """Whether a pass sees every column, and so can tell an empty row from an unlabelled one."""
        unseen = ~self.candidates.has_role
        unseen[self.candidates.positions[columns]] = False
        return len(unseen) > 1 and not (self.vectors.has_target and unseen.any())

    @cached
    def _select(self, columns: tuple[int, ...]) -> list[Any]:
        """Partitions of these candidates, followed by the columns that have a role."""
        names = self.candidates.names[list(columns)].tolist()
        if not self.vectors.has_target:  # Only all its cells can show that a row is empty.
            names = list(dict.fromkeys([*names, *self._frame.columns]))
        return list(self._with_vectors(self._frame[names]).to_delayed())

    def _with_vectors(self, selected: Any) -> Any:
        named = {_column(k): self._frame[v] for k, v in self._roles.items() if is_name(v)}
        selected = selected.assign(**named)
        for key, series in self._roles.items():
            if not is_name(series):
                selected = _joined(selected, series, key)
        return selected


def _require_lazy(value: Any, option: str) -> None:
    if is_name(value) or isinstance(value, dd.Series | dd.DataFrame):
        return
    remedy = "Compute it from the frame's columns, or merge it into the frame."
    if option == "time":
        remedy = "For the order of the rows, pass time=ddf.assign(row=1)['row'].cumsum()."
    raise ImbxError(f"On a Dask frame, {option} must be a column name or a Dask Series. {remedy}")


def _column(key: Key) -> str:
    """The name under which a vector travels with its partition."""
    return f"__imbx {key.role} {key.position}"


def _joined(frame: Any, series: Any, key: Key) -> Any:
    """Dask optimises each collection by itself, and may then cut the two at different rows."""
    meta = _attach(make_meta(frame), make_meta(series), _column(key))
    return frame.map_partitions(_attach, series, _column(key), meta=meta)


def _attach(frame: pd.DataFrame, series: pd.Series, name: str) -> pd.DataFrame:
    """Unlike assign, refuses to match rows by an index that restarts in each partition."""
    if not series.index.equals(frame.index):
        raise ImbxError(_MISALIGNED)
    return frame.assign(**{name: series})


def _equal_columns_in(
    joined: pd.DataFrame, role: str, position: int, name: Any
) -> list[int] | None:
    if len(joined) == 0:
        return None
    series = usual(joined.iloc[:, -1]).rename(name)
    return find_equal_columns(joined.iloc[:, :-1], Key(role, position), series)


def _run(
    positions: Array,
    keys: list[Key],
    is_whole: bool,
    job: Callable[[Part], M],
    frame: pd.DataFrame,
    number: int,
) -> M:
    vectors = Vectors.of({key: usual(frame[_column(key)]) for key in keys}, frame.index)
    return job(Part(frame, positions, vectors, number, is_whole))


def _merge(*results: M) -> M:
    return reduce(lambda first, later: first.merge(later), results)


@register_dataframe_accessor("imbx")
class _DaskAccessor(ImbxAccessor):
    def _open(self, frame: Any, roles: Roles) -> Source:
        return _DaskSource(frame, roles)

    @staticmethod
    def _with_attrs(frame: Any, attrs: dict[Any, Any]) -> Any:
        """A Dask frame has no attrs, but its partitions and their empty stand-in do."""
        mark = partial(ImbxAccessor._with_attrs, attrs=attrs)
        return frame.map_partitions(mark, meta=mark(make_meta(frame)), enforce_metadata=False)
