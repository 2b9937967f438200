"""Where rows come from. A pandas frame is a source of one partition; ``dask.py`` has another."""

from abc import ABC, abstractmethod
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


class _Amended(ABC):
    """Another source, with some change to the rows at given positions in the whole frame."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.candidates, self.vectors = source.candidates, source.vectors
        self.cache = Cache()

    @abstractmethod
    def _amendment(self) -> Callable[[Part, int], Part]:
        """What changes a part, given the position of its first row. It travels to the workers."""

    def gather(self, job: Callable[[Part], M], columns: Array) -> M:
        first_rows = self._first_rows(tuple(columns.tolist()))
        return self.source.gather(partial(_amended, job, self._amendment(), first_rows), columns)

    def with_candidates(self, candidates: Candidates) -> Self:
        changed = copy(self)
        changed.source, changed.candidates = self.source.with_candidates(candidates), candidates
        changed.cache = Cache()
        return changed

    def excerpt(self, n_rows: int) -> Part:
        return self.source.excerpt(n_rows)

    def whole_column(self, place: Place) -> pd.Series:
        return self.source.whole_column(place)

    @cached
    def _first_rows(self, columns: tuple[int, ...]) -> Array:
        """Dask cuts a file at other rows when other columns are read."""
        lengths = self.source.gather(_length_of, np.array(columns, np.intp)).items
        return np.cumsum([0, *lengths])


class WithVector(_Amended):
    """The same source, as if the call had passed ``values`` for this role."""

    def __init__(self, source: Source, role: str, values: pd.Series) -> None:
        super().__init__(source)
        self._role, self._values = role, values
        self.vectors = replace(source.vectors, **{role: values})  # type: ignore[arg-type]

    def _amendment(self) -> Callable[[Part, int], Part]:
        return partial(_with_values, self._role, self._values)


class WithoutRows(_Amended):
    """The same source, in which the rows at these positions are no data."""

    def __init__(self, source: Source, rows: Array, note: str) -> None:
        super().__init__(source.with_candidates(replace(source.candidates, note_on_rows=note)))
        self.original, self._rows = source, rows

    def applied_to(self, source: Source) -> "WithoutRows":
        """Another call's source, without the same rows."""
        if source is self.original:
            return self
        return WithoutRows(source, self._rows, self.candidates.note_on_rows)

    def whole_column(self, place: Place) -> pd.Series:
        column = self.source.whole_column(place)
        return column.mask(np.isin(np.arange(len(column)), self._rows))

    def _amendment(self) -> Callable[[Part, int], Part]:
        return partial(_without_rows, self._rows)


class WithoutTarget(_Amended):
    """The same source, as if the call had passed no target. Its column stays no feature."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.vectors = source.vectors.without_target()

    def _amendment(self) -> Callable[[Part, int], Part]:
        return _without_target


def _without_target(part: Part, _: int) -> Part:
    return part.without_target()


def _length_of(part: Part) -> Listed[int]:
    return Listed([part.n_all_rows])


def _amended(
    job: Callable[[Part], M], amend: Callable[[Part, int], Part], first_rows: Array, part: Part
) -> M:
    return job(amend(part, int(first_rows[part.number])))


def _with_values(role: str, values: pd.Series, part: Part, first_row: int) -> Part:
    own = values.iloc[first_row : first_row + part.n_all_rows]
    part = copy(part)
    part.vectors = replace(part.vectors, **{role: own.set_axis(part.vectors.target.index)})  # type: ignore[arg-type]
    return part


def _without_rows(rows: Array, part: Part, first_row: int) -> Part:
    own = rows[(rows >= first_row) & (rows < first_row + part.n_all_rows)]
    return part.without(own - first_row) if len(own) else part
