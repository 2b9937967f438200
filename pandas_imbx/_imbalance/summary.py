"""Everything that the feature tests need, from one pass whose results merge across partitions.

``Summarise`` takes the sums from which independent rows are tested. ``TakeProbe`` keeps a few rows,
in which ``find_sentinels`` seeks values that may stand for a missing cell.

A *segment* is the rows that share their values of ``by``. A row stands for one *case*, or for as
many as ``counts=`` says. Sums are taken under one *weighting*, by cases, or with survey weights
under three:

- *seen*, in which each row counts once;
- *population*, in which it counts by its weight, scaled to a mean of 1 over the table;
- *design*, in which it counts by its squared weight, scaled to a mean of 1 in its class.
"""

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
from pandas_imbx._numerics import CACHED_ELEMENTS, WORKING_ELEMENTS, Array

# The constants of this file are judgements.

# A panel is the rows and columns that one thread converts at a time.
_PANELS = 32  # to a part, if they fit in the working memory, so that each is a small share of it
_MIN_PANEL_WIDTH = 128  # columns

# The size of the probe, which gives it a small fixed cost however large the frame.
_PROBED_CELLS = 2**18  # rows times columns
_MAX_ROWS = 8_192  # evenly spaced
_MAX_COLUMNS = 512  # the first numeric ones

# What it takes for a column's least or greatest value to be a sentinel.
_MIN_REPEATS = 3  # probed cells that hold it, and as many that do not
_OUTLIER_RANGES = 2  # its distance from the other values, in units of their range
_MIN_OTHERS = 6  # distinct values; with fewer, a far one may be just another code
_MAX_ZEROS = 0.25  # of the cells. A far 0 that is commoner is a true amount of nothing.


@dataclass(frozen=True)
class Summary:
    """The sums by class of one segment's rows, from which each of its columns can be tested."""

    counts: Array  # (classes,): the cases; in a segment, some may be 0
    totals: Array  # (weightings, classes): the same for each weighting
    weight_powers: Array  # (4, classes): the sums of the first to fourth powers of the weights
    extremes: Extremes  # of the numeric columns, for the search for codes such as -999
    numeric: list[Moments]  # for each weighting, with columns in the order of Columns.numeric
    nominal: dict[int, LevelCounts]  # by position; its counts are (levels, weightings * classes)
    mean_squares: Array  # (classes,): the mean squared weight, which scales the design weighting

    def merge(self, later: "Summary") -> "Summary":
        """The summary of this part's rows and a later part's together."""
        return Summary(
            counts=self.counts + later.counts,
            totals=self.totals + later.totals,
            weight_powers=self.weight_powers + later.weight_powers,
            extremes=self.extremes.merge(later.extremes),
            numeric=[a.merge(b) for a, b in zip(self.numeric, later.numeric, strict=True)],
            nominal=merge_by_key(self.nominal, later.nominal),
            mean_squares=self.mean_squares,
        )

    def unevenness(self) -> tuple[Array, Array]:
        """The (classes,) factors that unequal weights put on a mean's third and fourth cumulants.

        The comparison is with equal weights, on as many rows as give the mean the same variance.
        """
        total, squares, cubes, fourth_powers = self.weight_powers.astype(float)
        with np.errstate(all="ignore"):
            of_cubes = cubes / squares * total / squares
            of_fourth_powers = fourth_powers / squares * (total / squares) ** 2
        return np.nan_to_num(of_cubes, nan=1), np.nan_to_num(of_fourth_powers, nan=1)


def summarise(part: Part, classes: Classes, columns: Columns, shapes: bool) -> Keyed[Summary]:
    """The summary of each segment in one part. ``shapes`` asks for third and fourth moments too."""
    y = part.y(classes)
    n_classes = len(classes)
    mean_squares = classes.mean_square_weights()
    segments = part.segments()

    # Cut the numeric columns into panels of ``height`` rows and ``width`` columns.
    tallest = max(len(y[rows]) for rows in segments.values())
    even_share = tallest * len(columns.numeric) // _PANELS
    panel_size = int(np.clip(even_share, CACHED_ELEMENTS, WORKING_ELEMENTS))
    width = max(panel_size // tallest, _MIN_PANEL_WIDTH)
    height = panel_size // min(width, len(columns.numeric) or 1)
    readers = [
        part.reader(columns.numeric[start : start + width], columns.origins)
        for start in range(0, len(columns.numeric) or 1, width)
    ]

    def weights_of(rows: RowChoice) -> Array | None:
        """The (weightings, rows) weights of these rows, or None if each counts once."""
        if part.weights is None:
            return None if part.counts is None else part.counts[None, rows]
        weights = part.weights[rows] / classes.mean_weight()
        return np.array([np.ones(len(weights)), weights, weights**2 / mean_squares.take(y[rows])])

    def panel(reader: int, rows: RowChoice) -> tuple[Extremes, list[Moments]]:
        """The extremes and each weighting's moments, of one reader's columns on these rows."""
        extremes: list[Extremes] = []
        moments = moments_of_block(
            readers[reader](rows),
            y[rows],
            n_classes,
            shapes=shapes,
            weights=weights_of(rows),
            visit=lambda tile: extremes.append(Extremes.of(tile)),
        )
        return reduce(Extremes.merge, extremes), moments

    def summary(rows: RowChoice) -> Summary:
        """The summary of one segment, whose panels may be read on several threads."""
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
        if not isinstance(rows, slice):  # The segment is not the whole part.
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
            counts=counts,
            totals=totals,
            weight_powers=weight_powers,
            extremes=_joined_extremes(extremes, len(readers)),
            numeric=[_joined(panels, len(readers)) for panels in by_weighting],
            nominal={
                c: count_levels(part.nominal(c), rows, labels, n_classes, weights)
                for c in columns.nominal
            },
            mean_squares=mean_squares,
        )

    return Keyed({key: summary(rows) for key, rows in segments.items()})


@dataclass(frozen=True)
class Summarise(Job[Keyed[Summary]]):
    """Sums up each segment of ``by``. Without ``by`` there is one, under the key ``()``."""

    shapes: bool = False  # whether to take third and fourth moments too
    only_sizes: bool = False  # whether to take only the class sizes, and nothing of the columns

    def task(self, table: Table) -> Callable[[Part], Keyed[Summary]]:
        columns = table.columns
        if self.only_sizes:
            columns = replace(columns, numeric=columns.numeric[:0], nominal=columns.nominal[:0])
        return partial(summarise, classes=table.classes, columns=columns, shapes=self.shapes)


def _weight_powers(weights: Array, y: Array, n_classes: int) -> Array:
    """(4, classes): each class's sums of the first to fourth powers of the weights."""
    squares = weights * weights
    powers = (weights, squares, squares * weights, squares * squares)
    return np.array([np.bincount(y, power, n_classes) for power in powers])


def _joined(panels: Sequence[Moments], n_abreast: int) -> Moments:
    """The moments of all the panels, which come in strips of ``n_abreast`` over the same rows."""
    starts = range(0, len(panels), n_abreast)
    strips = [side_by_side(panels[start : start + n_abreast]) for start in starts]
    return reduce(Moments.merge, strips)


def _joined_extremes(panels: Sequence[Extremes], n_abreast: int) -> Extremes:
    """The extremes of all the panels, which come in the same strips as in ``_joined``."""
    starts = range(0, len(panels), n_abreast)
    strips = [np.hstack([p.values for p in panels[start : start + n_abreast]]) for start in starts]
    return reduce(Extremes.merge, map(Extremes, strips))


@dataclass(frozen=True)
class Probe:
    """Evenly spaced rows of the numeric columns."""

    values: Array  # (rows, probed columns)

    def merge(self, later: "Probe") -> "Probe":
        """The rows of both probes, thinned to the size of one."""
        values = np.concatenate([self.values, later.values])
        return Probe(values[_spaced(*values.shape)])


def _spaced(n_rows: int, n_columns: int) -> Array:
    """The positions of as many evenly spaced rows as a probe of so many columns may hold."""
    most = min(_PROBED_CELLS // max(n_columns, 1), _MAX_ROWS, n_rows)
    return np.linspace(0, n_rows - 1, most).astype(np.intp)


def _probed(columns: Columns) -> Array:
    """The positions of the numeric columns that are probed.

    Dates and vast integers are left out: they are held less an origin, and so not as the user would
    know them.
    """
    return np.setdiff1d(columns.numeric[:_MAX_COLUMNS], list(columns.origins))


def probe(part: Part, columns: Columns) -> Probe:
    """Reads the evenly spaced rows of one part."""
    positions = _probed(columns)
    return Probe(part.reader(positions, {})(_spaced(part.n_rows, len(positions))).astype(float))


@dataclass(frozen=True)
class TakeProbe(Job[Probe]):
    """Reads the rows in which ``find_sentinels`` searches."""

    def task(self, table: Table) -> Callable[[Part], Probe]:
        return partial(probe, columns=table.columns)


def find_sentinels(table: Table) -> dict[int, float]:
    """Finds the probed columns in which one far value repeats, as -999 does for "missing".

    Returns that value by the column's position. Such a sentinel can hide a correlation.
    """
    values = table.result(TakeProbe()).values
    x = np.where(np.isfinite(values), values, np.nan)
    sentinels = {}
    for end in (np.fmin.reduce(x, axis=0), np.fmax.reduce(x, axis=0)):
        for j in np.flatnonzero((x == end).sum(axis=0) >= _MIN_REPEATS):
            if _is_sentinel(float(end[j]), x[~np.isnan(x[:, j]), j]):
                sentinels[int(_probed(table.columns)[j])] = float(end[j])
    return sentinels


def _is_sentinel(value: float, column: Array) -> bool:
    """Whether ``value``, the least or greatest of a column's filled cells, may mean "missing"."""
    others = column[column != value]
    if len(others) < _MIN_REPEATS:
        return False
    low, high = float(others.min()), float(others.max())
    gap = max(low - value, value - high)
    if not 0 < _OUTLIER_RANGES * (high - low) < gap:
        return False
    if value == 0 and len(others) < (1 - _MAX_ZEROS) * len(column):
        return False
    is_only_negative = value < 0 <= low
    if is_sentinel_like(value) or is_only_negative:
        return True
    # Any other far value may be real if the rest are a few codes, or mostly 0.
    return len(np.unique(others)) >= _MIN_OTHERS and (others == 0).mean() < 0.5
