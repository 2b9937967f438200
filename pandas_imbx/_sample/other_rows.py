"""Lets the rows outside the sample inform it, in one more pass over a table above ``max_rows``.

The pass draws the rows that cause false alarms, which a uniform sample of a vast class would miss.
A class is *heavy* if each of its drawn rows stands for many others, and otherwise *light*. A crude
*pilot* model gives every row its chance of being light, and heavy rows are drawn in proportion to
that chance and weighted back: local case-control sampling (Fithian and Hastie 2014). The draw is
the priority sampling of Duffield, Lund and Thorup (2007), which merges across partitions. A poor
pilot costs precision, and biases nothing. The steps are ``fit_pilot``, ``draw_hardest`` and
``combine``.

The pass also counts the classes of each level. A column of very many levels is learned from counts,
and a sample has too few rows for each. Rows outside it are never scored, so every split may count
them, except those that are later than its test rows or share a group with the sample. With times,
the counts are therefore kept by *period*. The steps are ``plan_counting``, ``count_unsampled`` and
``with_counts``.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pandas_imbx._intake.cells import Cells, LevelCounts, count_levels
from pandas_imbx._intake.classes import Classes, factorize_groups
from pandas_imbx._intake.columns import MAX_TABLE_ENTRIES, Columns
from pandas_imbx._intake.dtypes import factorize_objects
from pandas_imbx._intake.part import Keyed, Part
from pandas_imbx._intake.times import read_times
from pandas_imbx._numerics import Array, batches, fit_logistic
from pandas_imbx._sample.rows import level_keys
from pandas_imbx._sample.sample import Drawn, Sample, Unsampled, read_rows
from pandas_imbx._sample.splits import cuts_at_shares

# The constants of this file are judgements.

# A class is heavy if one of its drawn rows stands for this share of the rarest class. The sampling
# error of kappa is about half the root of that share, so 0.015 here.
_HEAVY = 1e-3
_REDRAWN = 1 / 3  # the share of a heavy class's drawn rows that make way for harder ones
_MIN_REDRAWN = 100  # rows; with fewer to replace, no pilot is fitted
_MAX_COLUMNS = 16  # that the pilot uses
_MAX_LEVELS = 64  # of a nominal column that the pilot may use
_EDGE_SHARES = (0.02, 0.2, 0.5, 0.8, 0.98)  # quantiles of the heavy and of the light rows
_PRIOR_ROWS = 1.0  # added to each bin, so that its log odds are finite
_RIDGE = 1.0  # the penalty of the pilot's logistic regression
_SMALLEST_CHANCE = 1e-300  # Keeps every priority above 0.

_FEW_ROWS = 100  # for each level, on average; with more, the sample's counts will do
_PROBED_ROWS = 100  # A fraction among a column's first so many rows shows that it holds no codes.
_MAX_COUNTED = 16  # columns
_N_PERIODS = 10  # Tenths of the rows end where the forward steps of splits.py do.
_MAX_COPIES = 0.002  # of the drawn rows; with more, a scored row may well have a copy outside them


@dataclass(frozen=True)
class _Term:
    """One column of the pilot: its bins or levels, and what each adds to a row's log odds."""

    position: int  # among the numeric columns, or among the nominal ones
    bins: Array | pd.Index  # a numeric column's bin edges, or a nominal column's levels
    log_odds: Array  # (len(bins) + 2,): the last is for missing values and new levels

    def codes(self, values: Array) -> Array:
        """Return each value's index into ``log_odds``, which is -1 if it is missing or new."""
        if isinstance(self.bins, pd.Index):
            return np.asarray(self.bins.get_indexer(pd.Index(values, dtype=object)))
        return np.where(np.isfinite(values), np.searchsorted(self.bins, values), -1)


@dataclass(frozen=True)
class Pilot:
    """An additive logistic model of whether a row is light, and the plan of the second draw."""

    numeric: list[_Term]
    nominal: list[_Term]
    offset: float  # the intercept, at the class shares of the whole table
    is_heavy: Array  # (classes,)
    staying: Array  # the positions in the frame of the rows that are kept from the first draw
    n_wanted: int  # rows to draw in place of the others
    seed: int  # of the random numbers behind the priorities

    def chances(self, numeric: Array, nominal_odds: list[Array]) -> Array:
        """Return each row's chance of being of a light class.

        ``numeric`` is (rows, numeric terms) values. ``nominal_odds`` has the (rows,) log odds of
        each nominal term, which a caller can look up once for each level.
        """
        from scipy.special import expit

        log_odds = sum(nominal_odds, np.full(len(numeric), self.offset))
        for term, values in zip(self.numeric, numeric.T, strict=True):
            log_odds = log_odds + term.log_odds[term.codes(values)]
        return np.asarray(np.maximum(expit(log_odds), _SMALLEST_CHANCE))

    def chances_of(self, drawn: Drawn) -> Array:
        """Return the same chances for rows that have been drawn."""
        odds = [t.log_odds[t.codes(drawn.nominal[:, t.position])] for t in self.nominal]
        return self.chances(drawn.numeric[:, [term.position for term in self.numeric]], odds)


@dataclass(frozen=True)
class HardestRows:
    """The rows of the highest priority in the parts that have been read so far."""

    drawn: Drawn
    priorities: Array  # (rows,)
    n_kept: int  # one more than are wanted: the lowest priority is the sampling threshold

    def merge(self, later: "HardestRows") -> "HardestRows":
        """Keep the ``n_kept`` rows of the highest priority among these and a later part's."""
        priorities = np.concatenate([self.priorities, later.priorities])
        top = _highest(priorities, self.n_kept)
        return HardestRows(self.drawn.merge(later.drawn).take(top), priorities[top], self.n_kept)


def fit_pilot(drawn: Drawn, class_sizes: Array, rng: np.random.Generator) -> Pilot | None:
    """Choose the drawn rows that make way for harder ones, and fit the model that finds those.

    The pilot learns from the light rows and from the heavy rows that make way. Each column is
    encoded by its weight of evidence, and a logistic regression combines the strongest columns.
    ``class_sizes`` is (classes,), of the whole table.

    Returns None if too few rows would make way, or if no column can be used.
    """
    drawn_sizes = np.bincount(drawn.y)
    is_heavy = (class_sizes / drawn_sizes - 1) / class_sizes.min() > _HEAVY
    is_heavy[class_sizes.argmin()] = False
    makes_way = is_heavy[drawn.y] & (rng.random(len(drawn.y)) < _REDRAWN)
    if makes_way.sum() < _MIN_REDRAWN:
        return None
    seen = drawn.take(np.flatnonzero(makes_way | ~is_heavy[drawn.y]))
    is_light = (~is_heavy[seen.y]).astype(np.intp)

    candidates = [(_bins(j, v, is_light), v) for j, v in enumerate(seen.numeric.T)]
    for j, values in enumerate(seen.nominal.T):
        levels = pd.Index(pd.factorize(values)[1], dtype=object)
        if len(levels) <= _MAX_LEVELS:
            candidates.append((_Term(j, levels, np.empty(0)), values))
    fitted = [_with_log_odds(term, values, is_light) for term, values in candidates]
    # The light rows' mean log odds estimate a column's Kullback-Leibler divergence.
    fitted = sorted(fitted, key=lambda pair: -pair[1][is_light == 1].mean())[:_MAX_COLUMNS]
    if not fitted:
        return None
    model = fit_logistic(np.column_stack([odds for _, odds in fitted]), is_light, _RIDGE)
    slopes = model.coefficients[:, 1] - model.coefficients[:, 0]
    terms = [replace(t, log_odds=t.log_odds * s) for (t, _), s in zip(fitted, slopes, strict=True)]
    # The prior correction of case-control sampling moves the intercept to the table's odds.
    true_odds = class_sizes[~is_heavy].sum() / class_sizes[is_heavy].sum()
    to_true_shares = np.log(true_odds * (1 - is_light).sum() / is_light.sum())
    return Pilot(
        numeric=[term for term in terms if not isinstance(term.bins, pd.Index)],
        nominal=[term for term in terms if isinstance(term.bins, pd.Index)],
        offset=float(model.intercepts[1] - model.intercepts[0] + to_true_shares),
        is_heavy=is_heavy,
        staying=drawn.positions[~makes_way],
        n_wanted=int(makes_way.sum()),
        seed=int(rng.integers(2**62)),
    )


def _bins(position: int, values: Array, is_light: Array) -> _Term:
    """Cut a numeric column at quantiles of its heavy and its light rows, with no log odds yet."""
    sides = [values[np.isfinite(values) & (is_light == side)].astype(float) for side in (0, 1)]
    edges = [np.quantile(side, _EDGE_SHARES, method="lower") for side in sides if len(side)]
    return _Term(position, np.unique(edges), np.empty(0))


def _with_log_odds(term: _Term, values: Array, is_light: Array) -> tuple[_Term, Array]:
    """Fit the term's weight of evidence: each bin's log ratio of its light to its heavy share.

    Returns the fitted term, and its (rows,) log odds for these values.
    """
    codes = term.codes(values)
    counts = np.zeros((len(term.bins) + 2, 2))
    np.add.at(counts, (codes, is_light), 1)
    sizes = counts.sum(axis=0)
    rates = (counts + _PRIOR_ROWS * sizes / sizes.sum()) / sizes
    log_odds = np.log(rates[:, 1] / rates[:, 0])
    return replace(term, log_odds=log_odds), log_odds[codes]


def draw_hardest(
    part: Part, classes: Classes, columns: Columns, pilot: Pilot, first_rows: Array
) -> HardestRows:
    """Draw the heavy rows of the highest priority in one part, other than those that are staying.

    A row's priority is its chance by the pilot, over a uniform random number. ``first_rows`` is
    (parts,): the position in the frame of each part's first row.
    """
    read = part.reader(columns.numeric[[term.position for term in pilot.numeric]], columns.origins)
    by_level = []  # for each nominal term, the log odds of each level and the level of each row
    for term in pilot.nominal:
        cells = part.nominal(columns.nominal[term.position])
        levels = np.fromiter([*cells.levels, None], object)
        by_level.append((term.log_odds[term.codes(levels)], cells.codes))

    priorities = np.empty(part.n_rows)
    first_row = first_rows[part.number]
    positions = first_row + part.row_numbers(np.arange(part.n_rows))
    for rows in batches(part.n_rows, _MAX_COLUMNS):
        chances = pilot.chances(read(rows), [odds[codes[rows]] for odds, codes in by_level])
        # A hash of the position is the same random number however the frame is partitioned.
        uniform = (pd.util.hash_array(positions[rows] + pilot.seed) + 0.5) / 2.0**64
        priorities[rows] = chances / uniform
    eligible = np.flatnonzero(pilot.is_heavy[part.y(classes)] & ~np.isin(positions, pilot.staying))
    top = eligible[_highest(priorities[eligible], pilot.n_wanted + 1)]
    drawn = read_rows(part, top, classes, columns, first_row)
    return HardestRows(drawn, priorities[top], pilot.n_wanted + 1)


def _highest(priorities: Array, n: int) -> Array:
    """Return the indices of the ``n`` highest priorities, in the rows' order."""
    if len(priorities) <= n:
        return np.arange(len(priorities))
    return np.sort(np.argpartition(priorities, -n)[-n:])


def combine(
    pilot: Pilot, first: Drawn, hardest: HardestRows, class_sizes: Array
) -> tuple[Drawn, Array, Array]:
    """Join the rows that stay from the first draw with the hardest ones.

    Returns
    -------
    drawn : Drawn
        The rows of both draws, in the frame's order.
    chances : (rows,)
        Each row's inclusion probability: that of being drawn at random, or else by priority.
    is_extra : (rows,) of bool
        Whether the row came from the draw by priority.
    """
    kept = first.take(np.flatnonzero(np.isin(first.positions, pilot.staying)))
    threshold = hardest.priorities.min()
    drawn = kept.merge(hardest.drawn.take(np.flatnonzero(hardest.priorities > threshold)))
    order = np.argsort(drawn.positions)
    drawn = drawn.take(order)
    at_random = (np.bincount(kept.y) / class_sizes)[drawn.y]
    by_priority = np.minimum(pilot.chances_of(drawn) / threshold, 1) * pilot.is_heavy[drawn.y]
    return drawn, at_random + (1 - at_random) * by_priority, order >= len(kept.y)


@dataclass(frozen=True)
class Counting:
    """Which columns the pass is to count, and which rows it must leave out."""

    column_positions: list[int]  # among the table's candidate columns
    sampled: Array  # the positions in the frame of the drawn rows, which are left out
    groups: set[object]  # those of the drawn rows, whose other rows are left out too
    cuts: Array  # the times at which all periods but the last end; empty without times


def plan_counting(sample: Sample, drawn: Drawn, sampled: Array) -> Counting | None:
    """Choose the columns whose levels have too few drawn rows each, to be counted in the pass.

    ``drawn`` is from the frame that trains, and ``sampled`` holds the positions of the rows that
    will stay drawn. Returns None if no column needs counting, or if the table has so many copies
    that the counts would hold the labels of scored rows.
    """
    features, rows = sample.features, sample.drawn
    if (sample.repeats.copies != np.arange(len(rows))).mean() > _MAX_COPIES:
        return None
    n_levels = {}
    for j, column in enumerate(features.x.T):
        if j in sample.dates or j in features.terms or (column[:_PROBED_ROWS] % 1 > 0).any():
            continue
        sizes = np.bincount(pd.factorize(column)[0] + 1)[1:]  # of each level, without NaN
        # Chao (1984) estimates the levels that were not drawn from those drawn once and twice.
        once, twice = (sizes == 1).sum(), (sizes == 2).sum()
        levels_in_table = len(sizes) + once**2 / (2 * twice + 1)
        fits_in_memory = levels_in_table * rows.n_classes <= MAX_TABLE_ENTRIES
        has_small_levels = len(sizes) * _FEW_ROWS > len(column)
        if has_small_levels and (fits_in_memory or features.is_nominal[j]):
            n_levels[int(sample.column_positions[j])] = len(sizes)
    if not n_levels:
        return None
    cuts = np.empty(0)
    if rows.times is not None:
        cuts = cuts_at_shares(rows.times, rows.cases(), np.arange(1, _N_PERIODS) / _N_PERIODS)
    positions = sorted(n_levels, key=lambda position: -n_levels[position])[:_MAX_COUNTED]
    return Counting(positions, sampled, set(drawn.groups) - {None}, cuts)


def count_unsampled(
    part: Part, classes: Classes, columns: Columns, counting: Counting, first_rows: Array
) -> Keyed[LevelCounts]:
    """Count one part's rows outside the sample, by level, period and class.

    Returns a contingency table for each counted column, by the column's position. It is
    (levels, periods * classes), with the classes of one period after another.
    """
    positions = first_rows[part.number] + part.row_numbers(np.arange(part.n_rows))
    is_counted = ~np.isin(positions, counting.sampled)
    if part.vectors.groups is not None:
        codes, groups = factorize_groups(part.labelled(part.vectors.groups))
        # The last entry is for the code -1, of a row without a group.
        is_counted &= np.array([group not in counting.groups for group in groups] + [True])[codes]
    rows = np.flatnonzero(is_counted)
    period_and_class = part.y(classes).astype(np.intp)
    if len(counting.cuts):
        assert part.vectors.time is not None
        times = read_times(part.labelled(part.vectors.time))
        period_and_class += len(classes) * np.searchsorted(counting.cuts, times, side="right")
    width = len(classes) * (len(counting.cuts) + 1)

    def levels_of(index: int) -> Cells:
        if index in columns.nominal:
            return part.nominal(index)
        values = part.reader(np.array([index]), columns.origins)(slice(None))[:, 0]
        codes, uniques = pd.factorize(values.astype(float))
        return Cells(codes, uniques.tolist())

    return Keyed(
        {
            position: count_levels(levels_of(position), rows, period_and_class[rows], width)
            for position in counting.column_positions
        }
    )


def with_counts(sample: Sample, counted: Keyed[LevelCounts], counting: Counting) -> Sample:
    """Return the sample with the pass's counts as its ``unsampled``.

    Its nominal columns gain the levels that were not drawn, after those that were.
    """
    rows = sample.drawn
    n_classes = sample.drawn.n_classes
    period_and_class = rows.y
    if rows.times is not None:
        periods = np.searchsorted(counting.cuts, rows.times, side="right")
        period_and_class = period_and_class + n_classes * periods
    with_more_levels = {}
    unsampled = {}
    for feature, position in enumerate(sample.column_positions.tolist()):
        if position not in counted.by_key:
            continue
        table = counted.by_key[position]
        # ``values`` has each counted level as ``Features.x`` holds it, and then the missing value.
        if sample.features.is_nominal[feature]:
            column = sample.column(feature)
            drawn = np.fromiter(column.levels, object)
            codes, known = factorize_objects(np.concatenate([drawn, table.levels]))
            values = np.append(codes[len(drawn) :], -1.0)
            with_more_levels[position] = replace(column, levels=known.tolist())
        else:
            values = np.append(table.levels.astype(float), np.nan)
            values[np.isinf(values)] = np.nan
        codes, keys = pd.factorize(level_keys(values[:, None]))
        counts = np.zeros((len(keys), len(table.missing)), np.int64)
        np.add.at(counts, codes, np.vstack([table.counts, table.missing]))
        is_extra = rows.is_importance_sampled
        if is_extra is not None:  # These were drawn in the very pass that counted them.
            extra = level_keys(sample.features.x[sample.inverse_index[is_extra], feature, None])
            entries = (pd.Index(keys).get_indexer(extra), period_and_class[is_extra])
            np.subtract.at(counts, entries, 1)
        ends = np.append(counting.cuts, np.inf)
        by_period = counts.reshape(len(keys), -1, n_classes)
        unsampled[feature] = Unsampled(pd.Index(keys), by_period, ends)
    return replace(sample, columns=sample.columns.updated(with_more_levels), unsampled=unsampled)
