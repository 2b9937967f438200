"""Draws the rows that cause false alarms, which a uniform sample of a vast class would miss.

A crude pilot model scores every row, and rows are drawn in proportion to that score and weighted
back: local case-control sampling (Fithian and Hastie 2014). The draw is the priority sampling of
Duffield, Lund and Thorup (2007), which merges across partitions. A poor pilot costs precision, and
biases nothing.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pandas_imbx._intake.part import Part
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._intake.step4_columns import Columns
from pandas_imbx._intake.step5_draw import Drawn, read_rows
from pandas_imbx._model.logistic import fit_logistic
from pandas_imbx._typing import Array

# A class is heavy if one of its drawn rows stands for this share of the rarest class. The sampling
# error of kappa is about half the root of that share, so 0.015 here.
_HEAVY = 1e-3
_REDRAWN = 1 / 3  # of a heavy class's rows
_FEWEST_REDRAWN = 100
_MOST_COLUMNS, _MOST_LEVELS = 16, 64
_EDGE_SHARES = (0.02, 0.2, 0.5, 0.8, 0.98)  # of either side's values
_PRIOR_ROWS, _RIDGE = 1.0, 1.0
_ROWS_AT_ONCE = 2**18


@dataclass(frozen=True)
class _Term:
    """One column's bins or levels, and the log odds of each."""

    place: int  # among the numeric columns, or among the nominal ones
    bins: Array | pd.Index
    log_odds: Array

    def codes(self, values: Array) -> Array:
        if isinstance(self.bins, pd.Index):
            return np.asarray(self.bins.get_indexer(pd.Index(values, dtype=object)))
        return np.where(np.isfinite(values), np.searchsorted(self.bins, values), -1)


@dataclass(frozen=True)
class Pilot:
    numeric: list[_Term]
    nominal: list[_Term]
    offset: float
    is_heavy: Array  # for each class
    staying: Array  # the positions of what is left of the first sample
    n_wanted: int
    seed: int

    def chances(self, numeric: Array, nominal_odds: list[Array]) -> Array:
        """That a row is of a light class. ``numeric`` has one column for each numeric term."""
        from scipy.special import expit

        log_odds = sum(nominal_odds, np.full(len(numeric), self.offset))
        for term, values in zip(self.numeric, numeric.T, strict=True):
            log_odds = log_odds + term.log_odds[term.codes(values)]
        return np.asarray(np.maximum(expit(log_odds), 1e-300))

    def chances_of(self, drawn: Drawn) -> Array:
        odds = [t.log_odds[t.codes(drawn.nominal[:, t.place])] for t in self.nominal]
        return self.chances(drawn.numeric[:, [term.place for term in self.numeric]], odds)


@dataclass(frozen=True)
class Hardest:
    """The rows of the highest priority so far: one more than are wanted, to set the bar."""

    drawn: Drawn
    priorities: Array
    n_kept: int

    def merge(self, later: "Hardest") -> "Hardest":
        priorities = np.concatenate([self.priorities, later.priorities])
        top = _highest(priorities, self.n_kept)
        return Hardest(self.drawn.merge(later.drawn).take(top), priorities[top], self.n_kept)


def fit_pilot(drawn: Drawn, class_sizes: Array, rng: np.random.Generator) -> Pilot | None:
    """None if the sample needs no help. The pilot learns from the rows that make way."""
    drawn_sizes = np.bincount(drawn.y)
    is_heavy = (class_sizes / drawn_sizes - 1) / class_sizes.min() > _HEAVY
    is_heavy[class_sizes.argmin()] = False
    makes_way = is_heavy[drawn.y] & (rng.random(len(drawn.y)) < _REDRAWN)
    if makes_way.sum() < _FEWEST_REDRAWN:
        return None
    seen = drawn.take(np.flatnonzero(makes_way | ~is_heavy[drawn.y]))
    is_light = (~is_heavy[seen.y]).astype(np.intp)

    candidates = [(_bins(j, v, is_light), v) for j, v in enumerate(seen.numeric.T)]
    for j, values in enumerate(seen.nominal.T):
        levels = pd.Index(pd.factorize(values)[1], dtype=object)
        if len(levels) <= _MOST_LEVELS:
            candidates.append((_Term(j, levels, np.empty(0)), values))
    fitted = [_with_log_odds(term, values, is_light) for term, values in candidates]
    fitted = sorted(fitted, key=lambda pair: -pair[1][is_light == 1].mean())[:_MOST_COLUMNS]
    if not fitted:
        return None
    model = fit_logistic(np.column_stack([odds for _, odds in fitted]), is_light, _RIDGE)
    slopes = model.coefficients[:, 1] - model.coefficients[:, 0]
    terms = [replace(t, log_odds=t.log_odds * s) for (t, _), s in zip(fitted, slopes, strict=True)]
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


def _bins(place: int, values: Array, is_light: Array) -> _Term:
    sides = [values[np.isfinite(values) & (is_light == side)].astype(float) for side in (0, 1)]
    edges = [np.quantile(side, _EDGE_SHARES, method="lower") for side in sides if len(side)]
    return _Term(place, np.unique(edges), np.empty(0))


def _with_log_odds(term: _Term, values: Array, is_light: Array) -> tuple[_Term, Array]:
    """The term, and its value for each row. The last bin takes missing values and new levels."""
    codes = term.codes(values)
    counts = np.zeros((len(term.bins) + 2, 2))
    np.add.at(counts, (codes, is_light), 1)
    sizes = counts.sum(axis=0)
    rates = (counts + _PRIOR_ROWS * sizes / sizes.sum()) / sizes
    log_odds = np.log(rates[:, 1] / rates[:, 0])
    return replace(term, log_odds=log_odds), log_odds[codes]


def draw_hardest(
    part: Part, classes: Classes, columns: Columns, pilot: Pilot, first_rows: Array
) -> Hardest:
    read = part.reader(columns.numeric[[term.place for term in pilot.numeric]], columns.origins)
    by_level = []
    for term in pilot.nominal:
        cells = part.nominal(columns.nominal[term.place])
        levels = np.fromiter([*cells.levels, None], object)
        by_level.append((term.log_odds[term.codes(levels)], cells.codes))

    priorities, first_row = np.empty(part.n_rows), first_rows[part.number]
    positions = first_row + part.row_numbers(np.arange(part.n_rows))
    for start in range(0, part.n_rows, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        chances = pilot.chances(read(rows), [odds[codes[rows]] for odds, codes in by_level])
        # A hash of the position is the same random number however the frame is partitioned.
        uniform = (pd.util.hash_array(positions[rows] + pilot.seed) + 0.5) / 2.0**64
        priorities[rows] = chances / uniform
    eligible = np.flatnonzero(pilot.is_heavy[part.y(classes)] & ~np.isin(positions, pilot.staying))
    top = eligible[_highest(priorities[eligible], pilot.n_wanted + 1)]
    drawn = read_rows(part, top, classes, columns, first_row)
    return Hardest(drawn, priorities[top], pilot.n_wanted + 1)


def _highest(priorities: Array, n: int) -> Array:
    if len(priorities) <= n:
        return np.arange(len(priorities))
    return np.sort(np.argpartition(priorities, -n)[-n:])


def combine(
    pilot: Pilot, first: Drawn, hardest: Hardest, class_sizes: Array
) -> tuple[Drawn, Array, Array]:
    """Both draws in the frame's order, each row's chance of being drawn, and which are extra."""
    kept = first.take(np.flatnonzero(np.isin(first.positions, pilot.staying)))
    bar = hardest.priorities.min()
    drawn = kept.merge(hardest.drawn.take(np.flatnonzero(hardest.priorities > bar)))
    order = np.argsort(drawn.positions)
    drawn = drawn.take(order)
    at_random = (np.bincount(kept.y) / class_sizes)[drawn.y]
    by_priority = np.minimum(pilot.chances_of(drawn) / bar, 1) * pilot.is_heavy[drawn.y]
    return drawn, at_random + (1 - at_random) * by_priority, order >= len(kept.y)
