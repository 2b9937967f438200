"""Importing this module gives Dask DataFrames the ``imbx`` accessor.

The analyses are those of pandas. Only the source differs: it runs each of the intake's passes on
every partition, and merges what comes back.

A *vector* is an argument with a value for each row, such as the target, and a ``Key`` names one.
Each travels with its partition, as an added column. The *candidates* are the columns that may serve
as features. The *meta* is Dask's empty pandas frame with the same columns and dtypes.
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

# These four are judgements.
_MERGED_AT_ONCE = 8  # results that one task merges, in the tree that reduces them to one
_EXCERPT_ROWS = 100_000  # that the partitions of an excerpt should hold
_EXCERPT_PARTITIONS = 3  # at least: the first, the middle and the last
_EXCERPT_CELLS = 2**24  # about the most that an excerpt holds: 128 MB of floats

_MISALIGNED = (
    "A Dask Series must have the frame's own rows in the same partitions. "
    "Merge it into the frame on a key, and pass the column's name."
)


class _DaskSource:
    """A Dask frame as a ``Source``, whose docstrings in ``_intake/source.py`` hold here too."""

    def __init__(self, frame: Any, roles: Roles) -> None:
        self._frame = frame
        meta = make_meta(frame)
        _require_lazy(roles.probabilities, "probabilities")
        # By key, each vector as a column's name or a Dask Series.
        self._roles = {key: self._plain(v, key.role) for key, v in keyed(meta, roles).items()}
        self.cache = Cache()

        # Names are resolved, and mistakes in them raised, on the meta.
        empty = {key: v if is_name(v) else make_meta(v) for key, v in self._roles.items()}
        vectors = by_role(empty)
        vectors["probabilities"] = Columnwise(vectors["probabilities"])
        vectors["by"] = vectors["by"] or None
        roles = replace(roles, **vectors)
        self.vectors = find_vectors(meta, roles)
        self.candidates = find_candidates(meta, roles, self.vectors, self._equal_columns)

    def _equal_columns(self, key: Key, _: pd.Series) -> list[int]:
        """The positions of the columns that equal a vector in every partition that has rows.

        That costs one more read, so it is done only for the roles that always seek their equals.
        """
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
        """A vector as a column's name if it was passed as ``ddf[name]``, and otherwise as it is.

        An index becomes a Series. Values in memory, and a Series in other partitions, are refused.
        """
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
        """Runs the job on these candidates of every partition, in one graph, and merges it all."""
        # (candidates,): where each stands in the partitions that are read, or -1 if it is not read.
        positions = np.full(len(self.candidates.names), -1)
        positions[columns] = np.arange(len(columns))
        # As its own node of the graph, the job reaches a worker once and not with every partition.
        shared_job = delayed(job, pure=False, traverse=False)
        run = partial(_run, positions, list(self._roles), self._is_whole(columns.tolist()))
        task = delayed(run, pure=False, traverse=False)
        parts = self._select(tuple(columns.tolist()))
        results = [task(shared_job, part, number) for number, part in enumerate(parts)]
        while len(results) > 1:  # a tree reduction, which keeps the partitions in order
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
        chosen = np.linspace(0, len(parts) - 1, n_parts).round().astype(int)
        n_columns = len(self._frame.columns)
        rows_of_each = _EXCERPT_CELLS // (n_parts * n_columns) + 1
        heads = compute(*(parts[number].head(rows_of_each) for number in chosen))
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
        # Without a target, _select reads every column anyway.
        misses_some = self.vectors.has_target and unseen.any()
        return len(unseen) > 1 and not misses_some

    @cached
    def _select(self, columns: tuple[int, ...]) -> list[Any]:
        """The delayed partitions of these candidates, followed by the columns of the vectors.

        Without a target, the frame's other columns stand between the two.
        """
        names = self.candidates.names[list(columns)].tolist()
        if not self.vectors.has_target:  # Only all its cells can show that a row is empty.
            names = list(dict.fromkeys([*names, *self._frame.columns]))
        return list(self._with_vectors(self._frame[names]).to_delayed())

    def _with_vectors(self, selected: Any) -> Any:
        """Some of the frame's columns, with one more for each vector, as ``_column`` names it."""
        named = {_column(k): self._frame[v] for k, v in self._roles.items() if is_name(v)}
        selected = selected.assign(**named)
        for key, series in self._roles.items():
            if not is_name(series):
                selected = _joined(selected, series, key)
        return selected


def _require_lazy(value: Any, option: str) -> None:
    """Refuses values in memory, which cannot be matched to the rows of the partitions."""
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
    """The Dask frame with the Series as its last column, partition by partition.

    The two must be in one collection. Dask optimises each collection by itself, and may then cut
    them at different rows.
    """
    meta = _attach(make_meta(frame), make_meta(series), _column(key))
    return frame.map_partitions(_attach, series, _column(key), meta=meta)


def _attach(frame: pd.DataFrame, series: pd.Series, name: str) -> pd.DataFrame:
    """One partition with its piece of a Series as a new column, if their indexes are equal.

    ``assign`` alone would match rows by an index that may restart in each partition.
    """
    if not series.index.equals(frame.index):
        raise ImbxError(_MISALIGNED)
    return frame.assign(**{name: series})


def _equal_columns_in(
    joined: pd.DataFrame, role: str, position: int, name: Any
) -> list[int] | None:
    """The positions of a partition's columns that equal its last one, or None if it has no rows.

    That last column is the vector with the key ``(role, position)``, whose Series had this name.
    """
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
    """The task for one partition: it makes a ``Part`` of it, and returns what the job gives.

    ``positions`` is (candidates,): where each stands in ``frame``. ``keys`` name the vectors that
    travel in it, ``is_whole`` says whether it has every column, and ``number`` counts from 0.
    """
    vectors = Vectors.of({key: usual(frame[_column(key)]) for key in keys}, frame.index)
    return job(Part(frame, positions, vectors, number=number, has_every_column=is_whole))


def _merge(*results: M) -> M:
    """The results of consecutive partitions as one, merged in their order."""
    return reduce(lambda first, later: first.merge(later), results)


@register_dataframe_accessor("imbx")
class _DaskAccessor(ImbxAccessor):
    """``ddf.imbx``: the calls of ``df.imbx``, on a source that reads partition by partition."""

    def _open(self, frame: Any, roles: Roles) -> Source:
        return _DaskSource(frame, roles)

    @staticmethod
    def _with_attrs(frame: Any, attrs: dict[Any, Any]) -> Any:
        """Adds the attrs to each partition and to the meta, since a Dask frame has none itself."""
        mark = partial(ImbxAccessor._with_attrs, attrs=attrs)
        return frame.map_partitions(mark, meta=mark(make_meta(frame)), enforce_metadata=False)
