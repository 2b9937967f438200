"""Everything the feature tests need, in a form that merges across partitions."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._intake.dtypes import factorize_objects
from pandas_imbx._intake.merging import Keyed, merge_by_key
from pandas_imbx._intake.part import Part, RowChoice
from pandas_imbx._intake.step3_classes import Classes, factorize_labels
from pandas_imbx._intake.step4_columns import Columns
from pandas_imbx._intake.text import Cells
from pandas_imbx._typing import Array
from pandas_imbx._univariate import moments

# A panel is the most that one thread converts at a time: a small share of a large frame.
_PANELS, _FEWEST_CELLS, _MOST_CELLS, _NARROWEST = 32, 2**18, 2**22, 128


@dataclass(frozen=True)
class LevelCounts:
    levels: Array  # those that occur
    counts: Array  # (levels, classes)
    missing: Array  # (classes,)

    def merge(self, later: "LevelCounts") -> "LevelCounts":
        codes, levels = factorize_objects(np.concatenate([self.levels, later.levels]))
        counts = np.zeros((len(levels), len(self.missing)), np.int64)
        counts[: len(self.levels)] = self.counts
        counts[codes[len(self.levels) :]] += later.counts
        return LevelCounts(levels, counts, self.missing + later.missing)


@dataclass(frozen=True)
class Summary:
    counts: Array  # rows by class; in a segment, some may be 0
    numeric: moments.Moments  # in the order of Columns.numeric
    nominal: dict[int, LevelCounts]

    def merge(self, later: "Summary") -> "Summary":
        return Summary(
            self.counts + later.counts,
            self.numeric.merge(later.numeric),
            merge_by_key(self.nominal, later.nominal),
        )


def summarise(part: Part, classes: Classes, columns: Columns, skewness: bool) -> Keyed[Summary]:
    """A summary for each segment of ``by``; without ``by`` there is one, under the key ``()``."""
    y, n_classes = part.y(classes), len(classes)
    segments = _segments(part)
    tallest = max(len(y[rows]) for rows in segments.values())
    cells = int(np.clip(tallest * len(columns.numeric) // _PANELS, _FEWEST_CELLS, _MOST_CELLS))
    width = max(cells // tallest, _NARROWEST)
    height = cells // min(width, len(columns.numeric) or 1)
    readers = [
        part.reader(columns.numeric[start : start + width], columns.origins)
        for start in range(0, len(columns.numeric) or 1, width)
    ]

    def panel(reader: int, rows: RowChoice) -> moments.Moments:
        return moments.of_block(readers[reader](rows), y[rows], n_classes, skewness)

    def summary(rows: RowChoice) -> Summary:
        labels = y[rows]
        chunks = [slice(start, start + height) for start in range(0, len(labels), height)]
        tasks = [
            partial(panel, reader, chunk if isinstance(rows, slice) else rows[chunk])
            for chunk in chunks
            for reader in range(len(readers))
        ]
        panels = part.run(tasks)
        strips = [
            moments.side_by_side(panels[start : start + len(readers)])
            for start in range(0, len(panels), len(readers))
        ]
        is_whole = isinstance(rows, slice)
        return Summary(
            part.class_sizes(classes) if is_whole else np.bincount(labels, minlength=n_classes),
            reduce(moments.Moments.merge, strips),
            {c: count_levels(part.nominal(c), rows, labels, n_classes) for c in columns.nominal},
        )

    return Keyed({key: summary(rows) for key, rows in segments.items()})


def _segments(part: Part) -> dict[tuple[Any, ...], RowChoice]:
    if not part.vectors.by:
        return {(): slice(None)}
    keys = [factorize_labels(part.labelled(key), "by") for key in part.vectors.by]
    codes = pd.DataFrame({place: key[0] for place, key in enumerate(keys)})
    # The code -1 picks None. NaN would not equal itself between partitions.
    values = [[*labels, None] for _, labels in keys]
    return {
        tuple(v[key[0][rows[0]]] for v, key in zip(values, keys, strict=True)): np.asarray(rows)
        for rows in codes.groupby(list(codes.columns)).indices.values()
    }


def count_levels(cells: Cells, rows: RowChoice, y: Array, n_classes: int) -> LevelCounts:
    codes = cells.codes[rows].astype(np.intp) + 1
    present = np.arange(len(cells.levels) + 1)
    if len(codes) < len(cells.levels):  # A small segment should not pay for every level.
        present, codes = np.unique(np.append(codes, 0), return_inverse=True)
        codes = codes[:-1]
    counts = np.bincount(codes * n_classes + y, minlength=len(present) * n_classes)
    missing, counts = counts[:n_classes], counts[n_classes:].reshape(-1, n_classes)
    occurs = counts.any(axis=1)
    levels = np.fromiter((cells.levels[code - 1] for code in present[1:][occurs]), object)
    return LevelCounts(levels, counts[occurs], missing)
