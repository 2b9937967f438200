"""Counts the rows, or the cells of one column, that repeat another, in bounded memory.

Each row is hashed, and only the smallest hashes are kept, each with the number of times that it
occurs. This is a bottom-k sketch: copies have one hash, so they are kept or dropped together, and
the sketches of a frame's parts merge into that of the whole.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pandas_imbx._intake.cells import Cells
from pandas_imbx._intake.classes import Classes
from pandas_imbx._intake.columns import Columns
from pandas_imbx._intake.dtypes import Family, hash_levels
from pandas_imbx._intake.part import Keyed, Part
from pandas_imbx._intake.survey import named_like_ids
from pandas_imbx._intake.table import Job, Table
from pandas_imbx._numerics import CACHED_ELEMENTS, Array

# These are judgements. The last two bear only on speed and memory.
SKETCH_SIZE = 2**16  # distinct rows that a sketch keeps; with no more, its counts are exact
_WIDEST = 1_024  # columns that are converted together
_TILES_IN_A_BLOCK = 4  # A task reads this many times the elements that stay in the cache.


@dataclass(frozen=True)
class RowHashes:
    """A sketch of the distinct rows with the smallest hashes, which are a random sample of all."""

    hashes: Array  # (kept,) distinct and rising
    times: Array  # (kept,): how many rows have each

    @classmethod
    def of(cls, hashes: Array) -> "RowHashes":
        """The sketch of (rows,) unsigned hashes."""
        distinct, times = np.unique(hashes, return_counts=True)
        return cls(distinct[:SKETCH_SIZE], times[:SKETCH_SIZE])

    def merge(self, later: "RowHashes") -> "RowHashes":
        """The sketch of both sets of rows together."""
        hashes, which = np.unique(np.append(self.hashes, later.hashes), return_inverse=True)
        times = np.bincount(which, np.append(self.times, later.times)).astype(np.int64)
        return RowHashes(hashes[:SKETCH_SIZE], times[:SKETCH_SIZE])

    def repeated_share(self, n_rows: int, among: int | None = None) -> float:
        """The share of the rows that repeat an earlier one.

        Fewer rows meet fewer of their like. So with ``among``, it is the share to expect in a
        random ``among`` of the ``n_rows`` that were sketched, by rarefaction. Without ``among``,
        ``n_rows`` has no effect.
        """
        if len(self.times) == 0:
            return 0.0
        fraction = min((among or n_rows) / n_rows, 1)
        # A row with t copies is in a random fraction f of the rows with probability 1 - (1 - f)**t.
        n_distinct = (1 - (1 - fraction) ** self.times).sum()
        n_sampled = fraction * self.times.sum()
        return float(max(1 - n_distinct / n_sampled, 0))


@dataclass(frozen=True)
class RepeatedRows:
    """Two sketches of whole rows: one of their features alone, and one with their labels too."""

    of_features: RowHashes
    with_labels: RowHashes

    def merge(self, later: "RepeatedRows") -> "RepeatedRows":
        """The sketches of both parts together."""
        of_features = self.of_features.merge(later.of_features)
        return RepeatedRows(of_features, self.with_labels.merge(later.with_labels))


@dataclass(frozen=True)
class HashRows(Job[RepeatedRows]):
    """Counts the rows that repeat another in the columns at these positions."""

    numeric: tuple[int, ...]  # positions in the table's columns
    nominal: tuple[int, ...]  # likewise

    @classmethod
    def of(cls, table: Table, among: Array | None = None) -> "HashRows":
        """The job for all usable features, or for those that are ``among`` these positions."""
        numeric, nominal = table.columns.numeric, table.columns.nominal
        if among is not None:
            numeric, nominal = np.intersect1d(numeric, among), np.intersect1d(nominal, among)
        return cls(tuple(numeric.tolist()), tuple(nominal.tolist()))

    def task(self, table: Table) -> Callable[[Part], RepeatedRows]:
        numeric, nominal = np.array(self.numeric, np.intp), np.array(self.nominal, np.intp)
        columns = replace(table.columns, numeric=numeric, nominal=nominal)
        return partial(_hash_rows, classes=table.classes, columns=columns)


def _hash_rows(part: Part, classes: Classes, columns: Columns) -> RepeatedRows:
    """Sketches the rows of one part.

    A row's hash is the sum of its cells' bits or hashes, each times its column's factor, modulo
    2**64, and then scrambled. pandas' own row hash is ten times as slow.
    """
    n_terms = len(columns.numeric) + len(columns.nominal) + 1
    # One for each numeric column, then each nominal one, then the label. Multiplying by an odd
    # number loses no bits.
    factors = pd.util.hash_array(np.arange(1, n_terms + 1)) | np.uint64(1)
    hashes = np.zeros(part.n_rows, np.uint64)
    for column, factor in zip(columns.nominal, factors[len(columns.numeric) :], strict=False):
        cells = part.nominal(column)
        hashes += (hash_levels(cells.levels) * factor)[cells.codes]

    for start in range(0, len(columns.numeric), _WIDEST):
        positions = slice(start, min(start + _WIDEST, len(columns.numeric)))
        read = part.reader(columns.numeric[positions], columns.origins)
        height = _TILES_IN_A_BLOCK * max(CACHED_ELEMENTS // len(factors[positions]), 1)
        blocks = [slice(top, top + height) for top in range(0, part.n_rows, height)]
        tasks = [partial(_read_and_mix, read, rows, factors[positions]) for rows in blocks]
        hashes += np.concatenate(part.run(tasks))
    of_features = RowHashes.of(pd.util.hash_array(hashes))
    hashes += part.y(classes).astype(np.uint64) * factors[-1]
    return RepeatedRows(of_features, RowHashes.of(pd.util.hash_array(hashes)))


@dataclass(frozen=True)
class HashCells(Job[Keyed[RowHashes]]):
    """Counts the cells that repeat another, in each column that may be a key or a date.

    The result has a sketch for the position of each such column. With ``counts`` it is empty, since
    counted cases repeat by design.
    """

    def task(self, table: Table) -> Callable[[Part], Keyed[RowHashes]]:
        columns = table.columns
        named = named_like_ids(columns.names.tolist())
        positions = sorted({*columns.others.tolist(), *columns.dates, *named})
        return partial(_hash_columns, positions=positions if table.vectors.counts is None else [])


def _hash_columns(part: Part, positions: list[int]) -> Keyed[RowHashes]:
    return Keyed({position: _hash_cells(part, position) for position in positions})


def _hash_cells(part: Part, position: int) -> RowHashes:
    """Sketches the filled cells of one column in one part."""
    series = part.series(position).dropna()
    if part.families[position] <= Family.TIME:
        return RowHashes.of(pd.util.hash_pandas_object(series, index=False).to_numpy())
    cells = part.cells(position) or Cells(np.empty(0, np.intp), [])
    return RowHashes.of(hash_levels(cells.levels)[cells.codes[cells.codes >= 0]])


def _read_and_mix(read: Callable[[slice], Array], rows: slice, factors: Array) -> Array:
    return _mix(read(rows), factors)


def _mix(block: Array, factors: Array) -> Array:
    """(rows,) hashes of a (rows, columns) block of numbers, with (columns,) odd factors.

    Round numbers differ only in their high bits, so those are first folded into the low ones.
    """
    bits = np.asarray(block, float).view(np.uint64)
    hashes = np.zeros(len(block), np.uint64)
    step = max(CACHED_ELEMENTS // len(block), 1)
    for start in range(0, len(factors), step):
        tile = bits[:, start : start + step]
        folded = tile >> np.uint64(32)
        folded ^= tile
        hashes += np.einsum("ij,j->i", folded, factors[start : start + step])
    return hashes
