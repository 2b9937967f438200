"""Where rows come from. A pandas frame is a source of one partition; ``dask.py`` has another."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from pandas_imbx._cache import Cache, cached
from pandas_imbx._errors import ImbxError
from pandas_imbx._intake.part import Listed, M, Part
from pandas_imbx._intake.roles import (
    Candidates,
    Vectors,
    find_candidates,
    find_equal_columns,
    find_vectors,
    name_of,
)
from pandas_imbx._numerics import Array
from pandas_imbx._options import TABLE_ROLES, Roles


class Place(NamedTuple):
    """Where a frame keeps a column: among its columns, or among the levels of its index."""

    position: int
    is_in_index: bool = False


def cells_at(frame: pd.DataFrame, place: Place, rows: Array | slice = slice(None)) -> pd.Series:
    """The cells of these rows, which are given by their positions."""
    if place.is_in_index:
        return pd.Series(frame.index[rows].get_level_values(place.position))
    return frame.iloc[:, place.position].iloc[rows]


class Source(Protocol):
    """A frame, with the roles of its columns resolved."""

    candidates: Candidates
    vectors: Vectors  # Only their names and dtypes are read.

    def gather(self, job: Callable[[Part], M], columns: Array) -> M:
        """Run a job that reads these candidates on every partition, and merge the results."""

    def with_candidates(self, candidates: Candidates) -> Self:
        """The same frame and vectors, with other columns as its features."""

    def excerpt(self, n_rows: int) -> Part:
        """Every column and the index, in memory. Of a vast frame of ``n_rows``, only some rows."""

    def whole_column(self, place: Place) -> pd.Series:
        """The cells of all the frame's rows."""


class FrameSource:
    """A pandas frame, whose one partition is kept between passes."""

    def __init__(self, frame: pd.DataFrame, roles: Roles) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise ImbxError(f"ImbxAccessor takes a pandas DataFrame, not {type(frame).__name__}.")
        self._frame = frame
        self.cache = Cache()
        self.vectors = find_vectors(frame, roles)
        self.candidates = find_candidates(
            frame, roles, self.vectors, partial(find_equal_columns, frame)
        )

    def gather(self, job: Callable[[Part], M], columns: Array) -> M:
        return job(self._part())

    def excerpt(self, n_rows: int) -> Part:
        return self._part()

    def whole_column(self, place: Place) -> pd.Series:
        return cells_at(self._frame, place)

    @cached
    def _part(self) -> Part:
        return Part(self._frame, self.candidates.positions, self.vectors)

    def with_candidates(self, candidates: Candidates) -> Self:
        changed = copy(self)
        changed.candidates = candidates
        changed.cache = Cache()
        return changed


def named_columns(source: Source) -> dict[str, Any]:
    """By option, the columns that the call named, as a result records them."""
    roles = {role: name_of(getattr(source.vectors, role)) for role in TABLE_ROLES}
    if not source.vectors.has_target:
        roles["target"] = None
    return roles | source.candidates.named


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

    def excerpt(self, n_rows: int) -> Part:
        return self._source.excerpt(n_rows)

    def whole_column(self, place: Place) -> pd.Series:
        return self._source.whole_column(place)

    @cached
    def _first_rows(self, columns: tuple[int, ...]) -> Array:
        """Dask cuts a file at other rows when other columns are read."""
        lengths = self._source.gather(_length_of, np.array(columns, np.intp)).items
        return np.cumsum([0, *lengths])


def _length_of(part: Part) -> Listed[int]:
    return Listed([part.n_all_rows])


def _with_values(
    job: Callable[[Part], M], role: str, values: pd.Series, first_rows: Array, part: Part
) -> M:
    own = values.iloc[first_rows[part.number] : first_rows[part.number + 1]]
    part = copy(part)
    part.vectors = replace(part.vectors, **{role: own.set_axis(part.vectors.target.index)})  # type: ignore[arg-type]
    return job(part)
