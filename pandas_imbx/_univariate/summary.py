"""Everything the feature tests need, in a form that merges across partitions."""

from collections.abc import Sequence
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
        counts = np.zeros((len(levels), len(self.missing)), self.missing.dtype)
        counts[: len(self.levels)] = self.counts
        counts[codes[len(self.levels) :]] += later.counts
        return LevelCounts(levels, counts, self.missing + later.missing)


@dataclass(frozen=True)
class Summary:
    """With weights there are three weightings: by the rows seen, the population and the design."""

    counts: Array  # cases by class; in a segment, some may be 0
    totals: Array  # the same by weight, in a segment that has weights; else 0
    numeric: list[moments.Moments]  # for each weighting, in the order of Columns.numeric
    nominal: dict[int, LevelCounts]  # with the classes of one weighting after another
    mean_squares: Array  # of each class's weights, by which the design's are divided

    def merge(self, later: "Summary") -> "Summary":
        return Summary(
            self.counts + later.counts,
            self.totals + later.totals,
            [own.merge(other) for own, other in zip(self.numeric, later.numeric, strict=True)],
            merge_by_key(self.nominal, later.nominal),
            self.mean_squares,
        )


def summarise(part: Part, classes: Classes, columns: Columns, skewness: bool) -> Keyed[Summary]:
    """A summary for each segment of ``by``; without ``by`` there is one, under the key ``()``."""
    y, n_classes = part.y(classes), len(classes)
    mean_squares = classes.totals / classes.effective_sizes() * classes.totals / classes.counts
    segments = _segments(part)
    tallest = max(len(y[rows]) for rows in segments.values())
    cells = int(np.clip(tallest * len(columns.numeric) // _PANELS, _FEWEST_CELLS, _MOST_CELLS))
    width = max(cells // tallest, _NARROWEST)
    height = cells // min(width, len(columns.numeric) or 1)
    readers = [
        part.reader(columns.numeric[start : start + width], columns.origins)
        for start in range(0, len(columns.numeric) or 1, width)
    ]

    def weights_of(rows: RowChoice) -> Array | None:
        if part.weights is None:
            return None if part.counts is None else part.counts[None, rows]
        weights = part.weights[rows] / classes.mean_weight()
        return np.array([np.ones(len(weights)), weights, weights**2 / mean_squares.take(y[rows])])

    def panel(reader: int, rows: RowChoice) -> list[moments.Moments]:
        block = readers[reader](rows)
        return moments.of_block(block, y[rows], n_classes, skewness, weights_of(rows))

    def summary(rows: RowChoice) -> Summary:
        labels = y[rows]
        chunks = [slice(start, start + height) for start in range(0, len(labels), height)]
        tasks = [
            partial(panel, reader, chunk if isinstance(rows, slice) else rows[chunk])
            for chunk in chunks
            for reader in range(len(readers))
        ]
        by_weighting = zip(*part.run(tasks), strict=True)
        counts = part.class_sizes(classes)
        totals: Array = np.zeros(n_classes)
        if not isinstance(rows, slice):
            cases = None if part.counts is None else part.counts[rows]
            counts = np.bincount(labels, cases, n_classes).astype(np.int64)
            if part.weights is not None:
                totals = np.bincount(labels, part.weights[rows], n_classes)
        weights = weights_of(rows) if len(columns.nominal) else None
        return Summary(
            counts,
            totals,
            [_joined(panels, len(readers)) for panels in by_weighting],
            {
                c: count_levels(part.nominal(c), rows, labels, n_classes, weights)
                for c in columns.nominal
            },
            mean_squares,
        )

    return Keyed({key: summary(rows) for key, rows in segments.items()})


def _joined(panels: Sequence[moments.Moments], n_abreast: int) -> moments.Moments:
    starts = range(0, len(panels), n_abreast)
    strips = [moments.side_by_side(panels[start : start + n_abreast]) for start in starts]
    return reduce(moments.Moments.merge, strips)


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


def count_levels(
    cells: Cells, rows: RowChoice, y: Array, n_classes: int, weights: Array | None = None
) -> LevelCounts:
    codes = cells.codes[rows].astype(np.intp) + 1
    present = np.arange(len(cells.levels) + 1)
    if len(codes) < len(cells.levels):  # A small segment should not pay for every level.
        present, codes = np.unique(np.append(codes, 0), return_inverse=True)
        codes = codes[:-1]
    by_weighting = [
        np.bincount(codes * n_classes + y, own, len(present) * n_classes).reshape(-1, n_classes)
        for own in ([None] if weights is None else weights)
    ]
    table = np.hstack(by_weighting)
    missing, counts = table[0], table[1:]
    occurs = counts.any(axis=1)
    levels = np.fromiter((cells.levels[code - 1] for code in present[1:][occurs]), object)
    return LevelCounts(levels, counts[occurs], missing)
