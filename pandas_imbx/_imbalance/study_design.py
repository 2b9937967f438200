"""Reads what makes rows depend on each other: their groups, their times and the covariates.

Together with the labels and weights these are the *design*. A *segment* is the rows that share
their values of ``by``, and has a design to itself. ``read_columns`` then gives the features whole,
a batch of columns at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import DataError, counted, listing, quote
from pandas_imbx._intake.cells import Cells
from pandas_imbx._intake.classes import Classes, factorize_groups
from pandas_imbx._intake.dtypes import Family, factorize_objects, family, varies_by_rounding
from pandas_imbx._intake.part import Part, RowChoice
from pandas_imbx._intake.roles import name_of
from pandas_imbx._intake.settle import settle, without_codes
from pandas_imbx._intake.source import FrameSource
from pandas_imbx._intake.table import Table
from pandas_imbx._intake.times import read_times, require_every_time, require_year_first
from pandas_imbx._numerics import CACHED_ELEMENTS, Array
from pandas_imbx._options import Roles

# These are judgements.
MAX_TERMS = 100  # the most classes, and also the most covariates or levels of covariates
CELLS_AT_ONCE = 2**25  # in a batch: 256 MB, so that a frame beyond memory is read few times
# The fewest columns in a batch, and with covariates in a panel. They share each read of a Dask
# frame, and each pass over the covariates.
_MIN_WIDTH = 8


@dataclass(frozen=True)
class StudyDesign:
    """What is known of each row apart from its features. None stands for what was not given.

    An array is (rows,) unless it says otherwise. The codes in ``y``, ``groups``, ``periods`` and
    ``strata`` run from 0 without a gap.
    """

    y: Array  # class codes
    cases: Array | None  # the user's counts: how many identical cases the row stands for
    weights: Array | None  # the user's survey weights, with a mean of 1; None if all are equal
    mean_squares: Array | None  # the mean squared weight in the row's class
    groups: Array | None  # the code of the row's group
    periods: Array | None  # the rank of the row's time among the distinct ones
    strata: Array | None  # the levels of one nominal covariate, which may be many; not with groups
    factors: Array  # (covariates, rows): the levels of the other nominal ones
    covariates: Array  # (covariates, rows): the numeric ones, scaled from 0 to 1
    #: (classes, rows): their probabilities, given the covariates. Of two, only the second class's.
    risks: Array | None = None

    def take(self, rows: Array) -> "StudyDesign":
        """The design of these rows, with its classes, groups, periods and strata renumbered."""
        taken = {name: v[..., rows] for name, v in vars(self).items() if v is not None}
        for name in taken.keys() & {"y", "groups", "periods", "strata"}:
            taken[name] = without_gaps(taken[name])
        return replace(self, **taken)

    @property
    def row_weights(self) -> Array | None:
        """What each row stands for: its survey weight, or else its count of cases."""
        return self.cases if self.weights is None else self.weights

    def indicators(self) -> Any:
        """A sparse (levels, rows) one-hot matrix of all the factors, or None if there are none."""
        from scipy.sparse import csc_array, csr_array, vstack

        if len(self.factors) == 0:
            return None
        ones, starts = np.ones(len(self.y)), np.arange(len(self.y) + 1)
        return csr_array(vstack([csc_array((ones, codes, starts)) for codes in self.factors]))

    def labels(self) -> Array:
        """(classes - 1, rows): an indicator of each class but the first."""
        return np.asarray(self.y == np.arange(1, self.y.max() + 1)[:, None], float)


@dataclass(frozen=True)
class Segment:
    """The rows of one segment that have every covariate, and their design."""

    rows: RowChoice  # among the table's labelled rows
    design: StudyDesign
    classes: Array  # (classes,): the table's code for each class of the design


def without_gaps(codes: Array) -> Array:
    """Renumbers codes in the same order, so that they run from 0 and each one occurs."""
    return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])


def has_design(table: Table) -> bool:
    """Whether the call has groups, time or covariates, so that the plain tests do not serve."""
    vectors = table.vectors
    return vectors.groups is not None or vectors.time is not None or bool(vectors.adjust_for)


@dataclass(frozen=True)
class _Pieces:
    """What was read from each part, in the parts' order: a dict of arrays or cells for each."""

    pieces: list[dict[Any, Any]]

    def merge(self, later: "_Pieces") -> "_Pieces":
        return _Pieces(self.pieces + later.pieces)

    def array(self, key: Any) -> Any:
        """The parts' arrays under this name, joined on their last axis; None if there are none."""
        arrays: list[Any] = [piece.get(key) for piece in self.pieces]
        if len(arrays) == 1 or arrays[0] is None:
            return arrays[0]
        return np.concatenate(arrays, axis=-1)

    def cells(self, key: Any) -> Cells:
        """The parts' cells under this name, joined with one set of codes for all of them."""
        by_part: list[Cells] = [piece[key] for piece in self.pieces]
        if len(by_part) == 1:
            return by_part[0]
        every = np.fromiter((level for cells in by_part for level in cells.levels), object)
        merged, levels = factorize_objects(every)
        new_codes = np.split(merged, np.cumsum([len(cells.levels) for cells in by_part]))
        # A missing cell's code of -1 picks the -1 that is appended.
        codes = [
            np.append(new, -1)[cells.codes] for new, cells in zip(new_codes, by_part, strict=False)
        ]
        return Cells(np.concatenate(codes), levels.tolist())


def read_design(table: Table) -> tuple[dict[tuple[Any, ...], Segment], list[str]]:
    """The design of each segment of ``by``, and notes on the rows that it leaves out.

    Without ``by`` there is one segment, under the key ``()``. Raises DataError if the classes, the
    times or the covariates allow no test.
    """
    classes = table.classes
    if len(classes) > MAX_TERMS:
        raise DataError(
            f"With groups, time or adjust_for, the feature tests take at most {MAX_TERMS} classes, "
            f"and the target has {len(classes):,}. Merge the rarest classes."
        )
    pieces = table.run(partial(_read_vectors, classes=classes), columns=np.empty(0, np.intp))
    y, weights = pieces.array("y"), pieces.array("weights")
    if weights is not None and np.ptp(weights) == 0:
        weights = None
    groups = periods = None
    if table.vectors.groups is not None:
        groups = pieces.cells("groups").codes.astype(np.intp)
        is_alone = groups < 0  # A row without a key is a group of its own.
        groups[is_alone] = groups.max() + 1 + np.arange(is_alone.sum())
    if (times := pieces.array("times")) is not None:
        require_every_time(int(np.isnan(times).sum()))
        require_year_first(times)
        periods = np.unique(times, return_inverse=True)[1]
    strata, factors, covariates, is_complete = _read_covariates(table, pieces, y)
    whole = StudyDesign(
        y=y,
        cases=pieces.array("cases"),
        weights=None if weights is None else weights / classes.mean_weight(),
        mean_squares=None if weights is None else classes.mean_square_weights()[y],
        groups=groups,
        periods=periods,
        strata=strata,
        factors=factors,
        covariates=covariates,
    )

    notes = []
    if n_lost := int(np.count_nonzero(~is_complete)):
        notes.append(
            f"The feature tests leave out {counted(n_lost, 'row')} of {len(y):,} with a blank in "
            "adjust_for. To keep them, fill in the blanks."
        )
    elif not table.vectors.by:
        return {(): Segment(slice(None), whole, np.arange(len(classes)))}, notes
    by = pieces.cells("segments")
    segments = {}
    for code, members in pd.Series(by.codes).groupby(by.codes).indices.items():
        rows = np.asarray(members)[is_complete[members]]
        segments[by.levels[code]] = Segment(rows, whole.take(rows), np.unique(y[rows]))  # type: ignore[call-overload]
    return segments, notes


def _read_vectors(part: Part, classes: Classes) -> _Pieces:
    """Reads one part's labels, counts, weights, segments, groups, times and raw covariates."""
    vectors = part.vectors
    piece: dict[Any, Any] = {"y": part.y(classes), "cases": part.counts, "weights": part.weights}
    codes = np.empty(part.n_rows, np.int32)
    for code, rows in enumerate(part.segments().values()):
        codes[rows] = code
    piece["segments"] = Cells(codes, list(part.segments()))
    if vectors.groups is not None:
        piece["groups"] = Cells(*factorize_groups(part.labelled(vectors.groups)))
    if vectors.time is not None:
        piece["times"] = read_times(part.labelled(vectors.time))
    piece["covariates"] = [part.labelled(series) for series in vectors.adjust_for]
    return _Pieces([piece])


def _read_covariates(
    table: Table, pieces: _Pieces, y: Array
) -> tuple[Array | None, Array, Array, Array]:
    """Reads the columns of ``adjust_for``, and raises DataError for any that cannot serve.

    Returns the ``strata``, ``factors`` and ``covariates`` of a ``StudyDesign``, and a (rows,) mask
    of the rows that have every covariate.
    """
    given = table.vectors.adjust_for
    is_complete = np.ones(len(y), bool)
    if not given:
        return None, np.empty((0, len(y)), np.intp), np.empty((0, len(y))), is_complete
    names = [name_of(series) for series in given]
    intake = _as_table(given, pieces)
    columns = intake.columns
    for name, reason in zip(names, columns.skipped, strict=True):
        if reason is not None:
            raise DataError(
                f"The covariate {quote(name)} cannot be used, as it holds {reason}. Convert it to "
                "numbers, dates or a category."
            )

    values: dict[int, Array] = {}
    for panels, nominal in read_columns(intake):
        for positions, block in panels:
            values |= dict(zip(positions.tolist(), block.astype(float, copy=False), strict=True))
        values |= {column: np.where(c.codes < 0, np.nan, c.codes) for column, c in nominal.items()}
    for column in values.values():
        is_complete &= np.isfinite(column)
    complete: RowChoice = slice(None) if is_complete.all() else is_complete
    if not is_complete.any():
        raise DataError("Every row has a blank in adjust_for. Fill them in, or name other columns.")
    for j, column in values.items():
        _require_variation(column[complete], y[complete], columns.dtypes[[j]], names[j])

    codes = {j: np.nan_to_num(values[j]).astype(np.intp) for j in columns.nominal.tolist()}
    n_levels = {j: of_column.max() + 1 for j, of_column in codes.items()}
    strata = None
    # Strata cost only a mean each, so the covariate with the most levels gives them. With groups,
    # those are the strata.
    if codes and table.vectors.groups is None:
        strata = codes.pop(max(codes, key=n_levels.__getitem__))
    if len(columns.numeric) + sum(n_levels[j] - 1 for j in codes) > MAX_TERMS:
        which = "" if strata is None else " beside the one with the most levels"
        raise DataError(
            f"The covariates may have at most {MAX_TERMS} columns or levels{which}, and "
            f"{listing([names[j] for j in [*codes, *columns.numeric]])} have more. Merge rare "
            "levels, or adjust for fewer columns."
        )
    terms = [scaled(values[j], complete) for j in columns.numeric]
    factors = np.array([*codes.values()], np.intp).reshape(-1, len(y))
    return strata, factors, np.array(terms, float).reshape(-1, len(y)), is_complete


def _as_table(given: list[pd.Series], pieces: _Pieces) -> Table:
    """The covariates as a table of their own, so that their cells are read as a feature's are.

    The one difference is that any category is nominal, even an ordered one.
    """
    columns = {}
    for j, series in enumerate(given):
        column = pd.concat([piece["covariates"][j] for piece in pieces.pieces], ignore_index=True)
        if family(series.dtype) in (Family.CATEGORY, Family.ORDERED):
            column = column.astype("category").cat.as_unordered()
        columns[j] = column
    # Every row gets a label. Without one, a row that is blank in each covariate would be no row.
    roles = Roles(target=np.zeros(len(columns[0]), np.int8), features=list(columns))
    source = FrameSource(pd.DataFrame(columns, copy=False), roles)
    table = settle(source, will_sample=False, may_have_one_class=True)
    names = pd.Index([name_of(series) for series in given], tupleize_cols=False)  # for a warning
    return without_codes(replace(table, columns=replace(table.columns, names=names)))


def _require_variation(values: Array, y: Array, dtype: Array, name: Any) -> None:
    """Raises DataError unless a covariate varies within at least one class."""
    for code in range(y.max() + 1):
        if not is_constant(values[y == code], dtype):
            return
    raise DataError(
        f"The covariate {quote(name)} is constant within each class, so it either says nothing "
        "or gives the label away. Leave it out of adjust_for."
    )


def is_constant(values: Array, dtype: Array) -> bool:
    """Whether these filled cells differ by no more than rounding error.

    ``dtype`` is an array of one item: the dtype in which the column was stored.
    """
    if len(values) == 0:
        return True
    low, high = values.min(keepdims=True), values.max(keepdims=True)
    return bool(varies_by_rounding(high / 2 - low / 2, np.abs(low), dtype).item())


def scaled(values: Array, complete: RowChoice = slice(None)) -> Array:
    """The values moved and scaled to run from 0 to 1, so that no offset or unit costs digits.

    The range is that of the ``complete`` rows, which must not be constant.
    """
    low, high = float(values[complete].min()), float(values[complete].max())
    halves = values / 2  # The range itself could overflow.
    halves -= low / 2
    halves /= high / 2 - low / 2
    return halves


def read_columns(table: Table) -> Iterator[tuple[list[tuple[Array, Array]], dict[int, Cells]]]:
    """Yields the selected columns on all the labelled rows, a batch at a time.

    Each batch is one read of a Dask frame, and is a pair. First comes a list of *panels*, which are
    a few numeric columns each: their (columns,) positions and their (columns, rows) values. Then
    come the cells of the nominal columns, by position.
    """
    n_rows, columns = table.survey.n_rows, table.columns
    batch_width = max(CELLS_AT_ONCE // n_rows, _MIN_WIDTH)
    panel_width = max(CACHED_ELEMENTS // n_rows, _MIN_WIDTH if table.vectors.adjust_for else 1)
    for start in range(0, len(table.selection), batch_width):
        batch = table.selection[start : start + batch_width]
        numeric = batch[np.isin(batch, columns.numeric)]
        panels = [numeric[j : j + panel_width] for j in range(0, len(numeric), panel_width)]
        nominal = batch[np.isin(batch, columns.nominal)].tolist()
        job = partial(_read_batch, panels=panels, nominal=nominal, origins=columns.origins)
        pieces = table.run(job, columns=batch)
        blocks = [(panel, pieces.array(("panel", j))) for j, panel in enumerate(panels)]
        yield blocks, {column: pieces.cells(column) for column in nominal}


def _read_batch(
    part: Part, panels: list[Array], nominal: list[int], origins: dict[int, int]
) -> _Pieces:
    """Reads one part's share of a batch. ``panels`` and ``nominal`` hold column positions."""
    piece: dict[Any, Any] = {column: part.nominal(column) for column in nominal}
    for j, panel in enumerate(panels):
        piece["panel", j] = part.reader(panel, origins)(slice(None)).T
    return _Pieces([piece])
