"""Reads a few columns on every row, and gives a source the groups or time made from them."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from pandas_imbx._cache import Cache, cached
from pandas_imbx._intake.forms import Form
from pandas_imbx._intake.part import M, Part
from pandas_imbx._intake.roles import Candidates
from pandas_imbx._intake.table import Source, Table
from pandas_imbx._numerics import Array


@dataclass(frozen=True)
class _Frames:
    frames: list[pd.DataFrame]

    def merge(self, later: "_Frames") -> "_Frames":
        return _Frames(self.frames + later.frames)


def on_every_row(table: Table, columns: list[int]) -> pd.DataFrame:
    """These candidates under their positions, on the frame's rows numbered from 0."""
    forms = {column: table.forms[column] for column in columns if column in table.forms}
    take = partial(_take, columns=columns, forms=forms)
    frames = table.source.gather(take, np.array(columns, np.intp)).frames
    return pd.concat([frame for frame in frames if len(frame)], ignore_index=True)


def _take(part: Part, columns: list[int], forms: dict[int, Form]) -> _Frames:
    part = part.read_as(forms)
    rows = pd.RangeIndex(part.n_all_rows)
    return _Frames([pd.DataFrame({c: part.unfiltered(c).set_axis(rows) for c in columns}, rows)])


class WithVector:
    """The same source, as if the call had passed ``values`` for this role."""

    def __init__(self, source: Source, role: str, values: pd.Series) -> None:
        self._source, self._role, self._values = source, role, values
        self.candidates = source.candidates
        self.vectors = replace(source.vectors, **{role: values})  # type: ignore[arg-type]
        self.cache = Cache()

    def gather(self, job: Callable[[Part], M], columns: Array) -> M:
        first_rows = self._first_rows(tuple(columns.tolist()))
        task = partial(_with_values, job, self._role, self._values, first_rows)
        return self._source.gather(task, columns)

    def with_candidates(self, candidates: Candidates) -> Self:
        return type(self)(self._source.with_candidates(candidates), self._role, self._values)

    @cached
    def _first_rows(self, columns: tuple[int, ...]) -> Array:
        """Dask cuts a file at other rows when other columns are read."""
        take = partial(_take, columns=[], forms={})
        frames = self._source.gather(take, np.array(columns, np.intp)).frames
        return np.cumsum([0, *map(len, frames)])


def _with_values(
    job: Callable[[Part], M], role: str, values: pd.Series, first_rows: Array, part: Part
) -> M:
    own = values.iloc[first_rows[part.number] : first_rows[part.number + 1]]
    part = copy(part)
    part.vectors = replace(part.vectors, **{role: own.set_axis(part.vectors.target.index)})  # type: ignore[arg-type]
    return job(part)
