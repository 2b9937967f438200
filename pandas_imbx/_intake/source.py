"""A source hands a frame's rows to each pass, one partition (a *part*) at a time.

A pandas frame is a source of one partition, and ``dask.py`` has a source of many. An *amended*
source wraps either, and changes each part as it is read. *Candidates* are the columns that may
serve as features, and *vectors* are those that have another role, such as the target.
"""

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
from pandas_imbx._intake import dtypes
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
    """The cells of one column or level of the index, on the rows at these positions.

    Their dtype is one that every part of pandas can handle.
    """
    if place.is_in_index:
        return dtypes.usual(pd.Series(frame.index[rows].get_level_values(place.position)))
    return dtypes.usual(frame.iloc[:, place.position]).iloc[rows]


class Source(Protocol):
    """A frame, with the roles of its columns resolved."""

    candidates: Candidates
    vectors: Vectors  # Read only their names and dtypes here: a Dask source has no values in them.

    def gather(self, job: Callable[[Part], M], columns: Array) -> M:
        """Runs a function on every partition, and returns its results merged in their order.

        ``columns`` are the positions of the candidates that it reads. Dask need not load the rest.
        """

    def with_candidates(self, candidates: Candidates) -> Self:
        """The same frame and vectors, with other columns as its features."""

    def excerpt(self, n_rows: int) -> Part:
        """The frame as one part in memory, with every column and the index.

        ``n_rows`` is the length of the whole frame. A vast one gives only some of its rows.
        """

    def whole_column(self, place: Place) -> pd.Series:
        """Reads one column or level of the index into memory, on all the frame's rows."""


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
    """The names of the columns that the call gave for each option, as a result records them."""
    roles = {role: name_of(getattr(source.vectors, role)) for role in TABLE_ROLES}
    if not source.vectors.has_target:
        roles["target"] = None
    return roles | source.candidates.named


class _Amended(ABC):
    """Wraps another source, and changes each of its parts before a pass sees it.

    The change may address rows by their positions in the whole frame. An excerpt is not changed.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.candidates, self.vectors = source.candidates, source.vectors
        self.cache = Cache()

    @abstractmethod
    def _amendment(self) -> Callable[[Part, int], Part]:
        """Makes the function that changes a part, given the position of the part's first row.

        That function travels to Dask's workers.
        """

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
        """(partitions + 1,): where each partition starts in the whole frame, and then its end.

        It depends on the columns, since Dask cuts a file at other rows when it reads other columns.
        """
        lengths = self.source.gather(_length_of, np.array(columns, np.intp)).items
        return np.cumsum([0, *lengths])


class WithVector(_Amended):
    """The same source, as if the call had passed ``values``, one for each row, for this role."""

    def __init__(self, source: Source, role: str, values: pd.Series) -> None:
        super().__init__(source)
        self._role, self._values = role, values
        self.vectors = replace(source.vectors, **{role: values})  # type: ignore[arg-type]

    def _amendment(self) -> Callable[[Part, int], Part]:
        return partial(_with_values, self._role, self._values)


class WithoutRows(_Amended):
    """The same source, with some rows set aside as no data, such as a repeated header.

    ``rows`` are their positions in the whole frame, and ``note`` tells the user of them.
    """

    def __init__(self, source: Source, rows: Array, note: str) -> None:
        super().__init__(source.with_candidates(replace(source.candidates, note_on_rows=note)))
        self.original, self._rows = source, rows

    def applied_to(self, source: Source) -> "WithoutRows":
        """Sets the same rows aside in another call's source of the same frame."""
        if source is self.original:
            return self
        return WithoutRows(source, self._rows, self.candidates.note_on_rows)

    def whole_column(self, place: Place) -> pd.Series:
        """The column at its full length, with missing cells in the rows that are set aside."""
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
    """Runs a function on one part, after amending that part."""
    return job(amend(part, int(first_rows[part.number])))


def _with_values(role: str, values: pd.Series, part: Part, first_row: int) -> Part:
    """The part, with its stretch of the whole frame's ``values`` as the vector of this role."""
    in_part = values.iloc[first_row : first_row + part.n_all_rows]
    aligned = in_part.set_axis(part.vectors.target.index)
    part = copy(part)
    part.vectors = replace(part.vectors, **{role: aligned})  # type: ignore[arg-type]
    return part


def _without_rows(rows: Array, part: Part, first_row: int) -> Part:
    """The part, without those of the whole frame's ``rows`` that fall in it."""
    in_part = rows[(rows >= first_row) & (rows < first_row + part.n_all_rows)]
    return part.without(in_part - first_row) if len(in_part) else part
