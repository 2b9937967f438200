"""Importing this module gives Dask DataFrames the ``imbx`` accessor.

The analyses are those of pandas. Only the source differs: it runs each of the intake's passes on
every partition, and merges what comes back.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._accessor import ImbxAccessor
from pandas_imbx._errors import ImbxError
from pandas_imbx._intake.dtypes import usual
from pandas_imbx._intake.merging import M
from pandas_imbx._intake.part import Part
from pandas_imbx._intake.step1_roles import (
    Columnwise,
    Vectors,
    find_candidates,
    find_echoes,
    find_vectors,
    is_name,
    keyed,
)
from pandas_imbx._intake.table import Source
from pandas_imbx._options import Roles
from pandas_imbx._typing import Array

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
_MISALIGNED = (
    "A Dask Series must have the frame's own rows in the same partitions. "
    "Merge it into the frame on a key, and pass the column's name."
)


class _DaskSource:
    def __init__(self, frame: Any, roles: Roles) -> None:
        self._frame, meta = frame, make_meta(frame)
        _require_lazy(roles.probabilities, "probabilities")
        self._roles = {key: self._plain(value, key) for key, value in keyed(meta, roles).items()}
        self._partitions: dict[bytes, list[Any]] = {}

        # Names are resolved, and mistakes in them raised, on the frame's empty stand-in.
        empty = {key: v if is_name(v) else make_meta(v) for key, v in self._roles.items()}
        roles = replace(
            roles,
            target=empty["target"],
            groups=empty.get("groups"),
            predicted=empty.get("predicted"),
            time=empty.get("time"),
            probabilities=Columnwise(_of_role(empty, "probabilities")),
            by=_of_role(empty, "by") or None,
        )
        self.vectors = find_vectors(meta, roles)
        self.candidates = find_candidates(meta, roles, self.vectors, self._echoes)

    def _echoes(self, key: str, _: pd.Series) -> list[int]:
        """Costs one more read, which the target and ``by`` are spared."""
        if key.split()[0] in ("target", "by"):
            return []
        parts = zip(self._frame.to_delayed(), self._roles[key].to_delayed(), strict=True)
        by_part = compute(
            *(delayed(_echoes_in, pure=False)(part, key, series) for part, series in parts)
        )
        of_filled = [set(echoes) for echoes in by_part if echoes is not None]
        return sorted(set.intersection(*of_filled)) if of_filled else []

    def _plain(self, value: Any, role: str) -> Any:
        """The name of a column that was passed as ``ddf[name]``; anything else as it is."""
        if isinstance(value, dd.Series):
            if value.npartitions != self._frame.npartitions:
                raise ImbxError(_MISALIGNED)
            is_column = value.name in self._frame.columns
            same = is_column and tokenize(value) == tokenize(self._frame[value.name])
            return value.name if same else value
        _require_lazy(value, role.split()[0])
        return value

    def gather(self, job: Callable[[Part], M], columns: Array) -> M:
        positions = np.full(len(self.candidates.names), -1)
        positions[columns] = np.arange(len(columns))
        # As a key of its own the job reaches a worker once, and not in every partition's task.
        shared_job = delayed(job, pure=False, traverse=False)
        task = delayed(partial(_run, positions, list(self._roles)), pure=False, traverse=False)
        parts = self._select(columns)
        results = [task(shared_job, part, number) for number, part in enumerate(parts)]
        while len(results) > 1:
            starts = range(0, len(results), _MERGED_AT_ONCE)
            results = [
                delayed(_merge, pure=False)(*results[i : i + _MERGED_AT_ONCE]) for i in starts
            ]
        merged: M = results[0].compute()
        return merged

    def _select(self, columns: Array) -> list[Any]:
        """Partitions of these candidates, followed by the columns that have a role."""
        if columns.tobytes() not in self._partitions:
            names = self.candidates.names[columns].tolist()
            named = {f"__imbx {r}": self._frame[v] for r, v in self._roles.items() if is_name(v)}
            selected = self._frame[names].assign(**named)
            for role, series in self._roles.items():
                if not is_name(series):
                    meta = _attach(make_meta(selected), make_meta(series), role)
                    selected = selected.map_partitions(_attach, series, role, meta=meta)
            self._partitions[columns.tobytes()] = selected.to_delayed()
        return self._partitions[columns.tobytes()]


def _require_lazy(value: Any, option: str) -> None:
    if not (is_name(value) or isinstance(value, dd.Series | dd.DataFrame)):
        raise ImbxError(
            f"On a Dask frame, {option} must be a column name or a Dask Series. "
            "Add the values to the frame as a column."
        )


def _of_role(by_key: dict[str, Any], role: str) -> list[Any]:
    return [value for key, value in by_key.items() if key.split()[0] == role]


def _echoes_in(frame: pd.DataFrame, key: str, series: pd.Series) -> list[int] | None:
    if not series.index.equals(frame.index):
        raise ImbxError(_MISALIGNED)
    return find_echoes(frame, key, usual(series)) if len(frame) else None


def _attach(frame: pd.DataFrame, series: pd.Series, role: str) -> pd.DataFrame:
    """Unlike assign, refuses to match rows by an index that restarts in each partition."""
    if not series.index.equals(frame.index):
        raise ImbxError(_MISALIGNED)
    return frame.assign(**{f"__imbx {role}": series})


def _run(
    positions: Array, roles: list[str], job: Callable[[Part], M], frame: pd.DataFrame, number: int
) -> M:
    series = {role: usual(frame[f"__imbx {role}"]) for role in roles}
    vectors = Vectors(
        target=series["target"],
        groups=series.get("groups"),
        predicted=series.get("predicted"),
        probabilities=_of_role(series, "probabilities"),
        time=series.get("time"),
        by=_of_role(series, "by"),
    )
    return job(Part(frame, positions, vectors, number))


def _merge(*results: M) -> M:
    return reduce(lambda first, later: first.merge(later), results)


@register_dataframe_accessor("imbx")
class _DaskAccessor(ImbxAccessor):
    def _source(self, roles: Roles) -> Source:
        return _DaskSource(self._frame, roles)
