"""Counts the rows that repeat another, in bounded memory."""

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
from pandas_imbx._numerics import CACHED_CELLS, Array

SKETCH_SIZE = 2**16  # distinct rows
_WIDEST = 1_024  # columns that are converted together


@dataclass(frozen=True)
class RowHashes:
    """The distinct rows with the smallest hashes, which are a random sample of them all."""

    hashes: Array
    times: Array

    @classmethod
    def of(cls, hashes: Array) -> "RowHashes":
        distinct, times = np.unique(hashes, return_counts=True)
        return cls(distinct[:SKETCH_SIZE], times[:SKETCH_SIZE])

    def merge(self, later: "RowHashes") -> "RowHashes":
        hashes, which = np.unique(np.append(self.hashes, later.hashes), return_inverse=True)
        times = np.bincount(which, np.append(self.times, later.times)).astype(np.int64)
        return RowHashes(hashes[:SKETCH_SIZE], times[:SKETCH_SIZE])

    def repeated_share(self, n_rows: int, among: int | None = None) -> float:
        """Of all rows, or as expected among so many: fewer rows meet fewer of their like."""
        if len(self.times) == 0:
            return 0.0
        kept = min((among or n_rows) / n_rows, 1)
        return float(max(1 - (1 - (1 - kept) ** self.times).sum() / (kept * self.times.sum()), 0))


@dataclass(frozen=True)
class RepeatedRows:
    """The repeats among whole rows, without their labels and with them."""

    of_features: RowHashes
    with_labels: RowHashes

    def merge(self, later: "RepeatedRows") -> "RepeatedRows":
        of_features = self.of_features.merge(later.of_features)
        return RepeatedRows(of_features, self.with_labels.merge(later.with_labels))


@dataclass(frozen=True)
class HashRows(Job[RepeatedRows]):
    """Counts the rows that repeat another in the columns at these positions."""

    numeric: tuple[int, ...]
    nominal: tuple[int, ...]

    @classmethod
    def of(cls, table: Table, among: Array | None = None) -> "HashRows":
        """Over the usable features, or those of them that are ``among`` these positions."""
        numeric, nominal = table.columns.numeric, table.columns.nominal
        if among is not None:
            numeric, nominal = np.intersect1d(numeric, among), np.intersect1d(nominal, among)
        return cls(tuple(numeric.tolist()), tuple(nominal.tolist()))

    def task(self, table: Table) -> Callable[[Part], RepeatedRows]:
        numeric, nominal = np.array(self.numeric, np.intp), np.array(self.nominal, np.intp)
        columns = replace(table.columns, numeric=numeric, nominal=nominal)
        return partial(_hash_rows, classes=table.classes, columns=columns)


def _hash_rows(part: Part, classes: Classes, columns: Columns) -> RepeatedRows:
    """pandas' own row hash is ten times as slow."""
    n_terms = len(columns.numeric) + len(columns.nominal) + 1
    odd = pd.util.hash_array(np.arange(1, n_terms + 1)) | np.uint64(1)
    hashes = np.zeros(part.n_rows, np.uint64)
    for column, factor in zip(columns.nominal, odd[len(columns.numeric) :], strict=False):
        cells = part.nominal(column)
        hashes += (hash_levels(cells.levels) * factor)[cells.codes]

    for start in range(0, len(columns.numeric), _WIDEST):
        positions = slice(start, min(start + _WIDEST, len(columns.numeric)))
        read = part.reader(columns.numeric[positions], columns.origins)
        height = 4 * max(CACHED_CELLS // len(odd[positions]), 1)
        blocks = [slice(top, top + height) for top in range(0, part.n_rows, height)]
        tasks = [
            partial(lambda rows, r, f: _mix(r(rows), f), b, read, odd[positions]) for b in blocks
        ]
        hashes += np.concatenate(part.run(tasks))
    of_features = RowHashes.of(pd.util.hash_array(hashes))
    hashes += part.y(classes).astype(np.uint64) * odd[-1]
    return RepeatedRows(of_features, RowHashes.of(pd.util.hash_array(hashes)))


@dataclass(frozen=True)
class HashCells(Job[Keyed[RowHashes]]):
    """By position, counts the cells that repeat in each column that may be a key or a date.

    With ``counts`` there are none, since counted cases repeat by design.
    """

    def task(self, table: Table) -> Callable[[Part], Keyed[RowHashes]]:
        columns = table.columns
        named = named_like_ids(columns.names.tolist())
        positions = sorted({*columns.others.tolist(), *columns.dates, *named})
        return partial(_hash_columns, positions=positions if table.vectors.counts is None else [])


def _hash_columns(part: Part, positions: list[int]) -> Keyed[RowHashes]:
    return Keyed({position: _hash_cells(part, position) for position in positions})


def _hash_cells(part: Part, position: int) -> RowHashes:
    """Of the filled cells of one column."""
    series = part.series(position).dropna()
    if part.families[position] <= Family.TIME:
        return RowHashes.of(pd.util.hash_pandas_object(series, index=False).to_numpy())
    cells = part.cells(position) or Cells(np.empty(0, np.intp), [])
    return RowHashes.of(hash_levels(cells.levels)[cells.codes[cells.codes >= 0]])


def _mix(block: Array, factors: Array) -> Array:
    """Round numbers differ only in their high bits, so those are first folded into the low ones."""
    bits = np.asarray(block, float).view(np.uint64)
    hashes = np.zeros(len(block), np.uint64)
    step = max(CACHED_CELLS // len(block), 1)
    for start in range(0, len(factors), step):
        tile = bits[:, start : start + step]
        folded = tile >> np.uint64(32)
        folded ^= tile
        hashes += np.einsum("ij,j->i", folded, factors[start : start + step])
    return hashes
