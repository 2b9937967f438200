"""Counts the rows that repeat another, in bounded memory."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pandas_imbx._intake.part import Part
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._intake.step4_columns import Columns
from pandas_imbx._typing import Array

SKETCH_SIZE = 2**16  # distinct rows
_CELLS_AT_ONCE, _WIDEST = 2**17, 1_024


@dataclass(frozen=True)
class RowHashes:
    """The distinct rows with the smallest hashes, which are a random sample of them all."""

    hashes: Array
    times: Array

    def merge(self, later: "RowHashes") -> "RowHashes":
        hashes, which = np.unique(np.append(self.hashes, later.hashes), return_inverse=True)
        times = np.bincount(which, np.append(self.times, later.times)).astype(np.int64)
        return RowHashes(hashes[:SKETCH_SIZE], times[:SKETCH_SIZE])

    def repeated_share(self, n_rows: int, among: int | None = None) -> float:
        """Of all rows, or as expected among so many: fewer rows meet fewer of their like."""
        kept = min((among or n_rows) / n_rows, 1)
        return float(max(1 - (1 - (1 - kept) ** self.times).sum() / (kept * self.times.sum()), 0))


def hash_rows(part: Part, classes: Classes, columns: Columns) -> RowHashes:
    """Over the label and the usable features. pandas' own row hash is ten times as slow."""
    n_terms = len(columns.numeric) + len(columns.nominal) + 1
    odd = pd.util.hash_array(np.arange(1, n_terms + 1)) | np.uint64(1)
    hashes = part.y(classes).astype(np.uint64) * odd[-1]
    for column, factor in zip(columns.nominal, odd[len(columns.numeric) :], strict=False):
        cells = part.nominal(column)
        levels = np.array([*map(ascii, cells.levels), ""], object)
        hashes += (pd.util.hash_array(levels, categorize=False) * factor)[cells.codes]

    for start in range(0, len(columns.numeric), _WIDEST):
        places = slice(start, min(start + _WIDEST, len(columns.numeric)))
        read = part.reader(columns.numeric[places], columns.origins)
        height = 8 * max(_CELLS_AT_ONCE // len(odd[places]), 1)
        blocks = [slice(top, top + height) for top in range(0, part.n_rows, height)]
        tasks = [partial(lambda rows, r, f: _mix(r(rows), f), b, read, odd[places]) for b in blocks]
        hashes += np.concatenate(part.run(tasks))
    distinct, times = np.unique(pd.util.hash_array(hashes), return_counts=True)
    return RowHashes(distinct[:SKETCH_SIZE], times[:SKETCH_SIZE])


def _mix(block: Array, factors: Array) -> Array:
    """Round numbers differ only in their high bits, so those are first folded into the low ones."""
    bits, hashes = np.asarray(block, float).view(np.uint64), np.zeros(len(block), np.uint64)
    step = max(_CELLS_AT_ONCE // len(block), 1)
    for start in range(0, len(factors), step):
        tile = bits[:, start : start + step]
        folded = tile >> np.uint64(32)
        folded ^= tile
        hashes += np.einsum("ij,j->i", folded, factors[start : start + step])
    return hashes
