"""Everything that the feature tests need, from one pass whose results merge across partitions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from pandas_imbx._imbalance.moments import Moments, moments_of_block, side_by_side
from pandas_imbx._intake.cells import LevelCounts, count_levels, is_sentinel_like
from pandas_imbx._intake.classes import Classes
from pandas_imbx._intake.codes import Extremes
from pandas_imbx._intake.columns import Columns
from pandas_imbx._intake.part import Keyed, Part, RowChoice, merge_by_key
from pandas_imbx._intake.table import Job, Table
from pandas_imbx._numerics import CACHED_CELLS, WORKING_CELLS, Array

# A panel is the most that one thread converts at a time: a small share of a large frame.
_PANELS = 32
_MIN_PANEL_WIDTH = 128  # columns

# The probe is a fixed cost of a few milliseconds, however large the frame.
_PROBED_CELLS, _MAX_ROWS, _MAX_COLUMNS = 2**18, 8_192, 512
_MIN_REPEATS = 3
_OUTLIER_RANGES = 2  # times the range of all the other values
_MIN_OTHERS = 6  # distinct values; with fewer, a far one may be just another code
_MAX_ZEROS = 0.25  # A far 0 that is commoner than this is a true amount of nothing.


@dataclass(frozen=True)
class Summary:
    """With weights there are three weightings: by the rows seen, the population and the design."""

    counts: Array  # cases by class; in a segment, some may be 0
    totals: Array  # (weightings, classes): the same for each weighting
    weight_powers: Array  # (4, classes): the sums of the weights, and of their higher powers
    extremes: Extremes  # of the numeric columns, for the search for codes such as -999
    numeric: list[Moments]  # for each weighting, in the order of Columns.numeric
    nominal: dict[int, LevelCounts]  # with the classes of one weighting after another
    mean_squares: Array  # of each class's weights, by which the design's are divided

    def merge(self, later: "Summary") -> "Summary":
        return Summary(
            self.counts + later.counts,
            self.totals + later.totals,
            self.weight_powers + later.weight_powers,
            self.extremes.merge(later.extremes),
            [own.merge(other) for own, other in zip(self.numeric, later.numeric, strict=True)],
            merge_by_key(self.nominal, later.nominal),
            self.mean_squares,
        )

    def unevenness(self) -> tuple[Array, Array]:
        """By class, what unequal weights multiply a weighted mean's third and fourth cumulants by.

        That is beside equal weights on as many rows as give the same variance.
        """
        total, squares, cubes, fourth_powers = self.weight_powers.astype(float)
        with np.errstate(all="ignore"):
            of_cubes = cubes / squares * total / squares
            of_fourth_powers = fourth_powers / squares * (total / squares) ** 2
        return np.nan_to_num(of_cubes, nan=1), np.nan_to_num(of_fourth_powers, nan=1)


def summarise(part: Part, classes: Classes, columns: Columns, shapes: bool) -> Keyed[Summary]:
    y = part.y(classes)
    n_classes = len(classes)
    mean_squares = classes.mean_square_weights()
    segments = part.segments()
    tallest = max(len(y[rows]) for rows in segments.values())
    cells = int(np.clip(tallest * len(columns.numeric) // _PANELS, CACHED_CELLS, WORKING_CELLS))
    width = max(cells // tallest, _MIN_PANEL_WIDTH)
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

    def panel(reader: int, rows: RowChoice) -> tuple[Extremes, list[Moments]]:
        extremes: list[Extremes] = []
        moments = moments_of_block(
            readers[reader](rows),
            y[rows],
            n_classes,
            shapes,
            weights_of(rows),
            visit=lambda tile: extremes.append(Extremes.of(tile)),
        )
        return reduce(Extremes.merge, extremes), moments

    def summary(rows: RowChoice) -> Summary:
        labels = y[rows]
        chunks = [slice(start, start + height) for start in range(0, len(labels), height)]
        tasks = [
            partial(panel, reader, chunk if isinstance(rows, slice) else rows[chunk])
            for chunk in chunks
            for reader in range(len(readers))
        ]
        extremes, moments = zip(*part.run(tasks), strict=True)
        by_weighting = zip(*moments, strict=True)
        counts = part.class_sizes(classes)
        if not isinstance(rows, slice):
            cases = None if part.counts is None else part.counts[rows]
            counts = np.bincount(labels, cases, n_classes).astype(np.int64)
        totals, weight_powers = counts[None], np.tile(counts, (4, 1))
        if part.weights is not None:
            weight_powers = _weight_powers(
                part.weights[rows] / classes.mean_weight(), labels, n_classes
            )
            totals = np.array([counts, weight_powers[0], weight_powers[1] / mean_squares])
        weights = weights_of(rows) if len(columns.nominal) else None
        return Summary(
            counts,
            totals,
            weight_powers,
            _joined_extremes(extremes, len(readers)),
            [_joined(panels, len(readers)) for panels in by_weighting],
            {
                c: count_levels(part.nominal(c), rows, labels, n_classes, weights)
                for c in columns.nominal
            },
            mean_squares,
        )

    return Keyed({key: summary(rows) for key, rows in segments.items()})


@dataclass(frozen=True)
class Summarise(Job[Keyed[Summary]]):
    """Sums up each segment of ``by``. Without ``by`` there is one, under the key ``()``."""

    shapes: bool = False  # whether to take third and fourth moments too
    only_sizes: bool = False  # of the classes, and nothing of the columns

    def task(self, table: Table) -> Callable[[Part], Keyed[Summary]]:
        columns = table.columns
        if self.only_sizes:
            columns = replace(columns, numeric=columns.numeric[:0], nominal=columns.nominal[:0])
        return partial(summarise, classes=table.classes, columns=columns, shapes=self.shapes)


def _weight_powers(weights: Array, y: Array, n_classes: int) -> Array:
    squares = weights * weights
    powers = (weights, squares, squares * weights, squares * squares)
    return np.array([np.bincount(y, power, n_classes) for power in powers])


def _joined(panels: Sequence[Moments], n_abreast: int) -> Moments:
    starts = range(0, len(panels), n_abreast)
    strips = [side_by_side(panels[start : start + n_abreast]) for start in starts]
    return reduce(Moments.merge, strips)


def _joined_extremes(panels: Sequence[Extremes], n_abreast: int) -> Extremes:
    starts = range(0, len(panels), n_abreast)
    strips = [np.hstack([p.values for p in panels[start : start + n_abreast]]) for start in starts]
    return reduce(Extremes.merge, map(Extremes, strips))


@dataclass(frozen=True)
class Probe:
    """Evenly spaced rows of the numeric columns."""

    values: Array

    def merge(self, later: "Probe") -> "Probe":
        values = np.concatenate([self.values, later.values])
        return Probe(values[_spaced(*values.shape)])


def _spaced(n_rows: int, n_columns: int) -> Array:
    most = min(_PROBED_CELLS // max(n_columns, 1), _MAX_ROWS, n_rows)
    return np.linspace(0, n_rows - 1, most).astype(np.intp)


def _probed(columns: Columns) -> Array:
    """Dates and vast integers are held less an origin, and so not as the user would know them."""
    return np.setdiff1d(columns.numeric[:_MAX_COLUMNS], list(columns.origins))


def probe(part: Part, columns: Columns) -> Probe:
    positions = _probed(columns)
    return Probe(part.reader(positions, {})(_spaced(part.n_rows, len(positions))).astype(float))


@dataclass(frozen=True)
class TakeProbe(Job[Probe]):
    """Reads the rows in which ``find_sentinels`` searches."""

    def task(self, table: Table) -> Callable[[Part], Probe]:
        return partial(probe, columns=table.columns)


def find_sentinels(table: Table) -> dict[int, float]:
    """By column, one far value that repeats, such as -999 for "missing". It can hide a signal."""
    values = table.result(TakeProbe()).values
    x = np.where(np.isfinite(values), values, np.nan)
    sentinels = {}
    for end in (np.fmin.reduce(x, axis=0), np.fmax.reduce(x, axis=0)):
        for j in np.flatnonzero((x == end).sum(axis=0) >= _MIN_REPEATS):
            if _is_sentinel(float(end[j]), x[~np.isnan(x[:, j]), j]):
                sentinels[int(_probed(table.columns)[j])] = float(end[j])
    return sentinels


def _is_sentinel(value: float, column: Array) -> bool:
    others = column[column != value]
    if len(others) < _MIN_REPEATS:
        return False
    low, high = float(others.min()), float(others.max())
    if not 0 < _OUTLIER_RANGES * (high - low) < max(low - value, value - high):
        return False
    if value == 0 and len(others) < (1 - _MAX_ZEROS) * len(column):
        return False
    if is_sentinel_like(value) or value < 0 <= low:
        return True
    return len(np.unique(others)) >= _MIN_OTHERS and (others == 0).mean() < 0.5
