"""Cuts a table's drawn rows into days, weeks, months, quarters and years.

A period of a sample has few rows, so its shares are shrunk until they vary only as much as the true
ones do: the part of their variance that chance explains is taken out, as in a random-effects model.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._intake.table import Table
from pandas_imbx._intake.times import Clock, are_years, read_times
from pandas_imbx._numerics import Array, effective_size
from pandas_imbx._profile.bins import drawn_values
from pandas_imbx._sample.sample import Drawn

DAY = 86_400  # seconds
LENGTHS = (1, 7, 28, 89, 365)  # in days: the shortest day, week, month, quarter and year
#: As pandas names them. A column that is one of these moves on with the dates.
CALENDAR_PARTS = ("year", "quarter", "month", "day", "day_of_year", "day_of_week", "hour")

# These were set on the tuning tables of benchmarks/gate.py.
_MAX_PERIODS = 128  # of one length, evenly spaced
_MAX_BLANK_DATES = 0.05  # of the rows, in a column that says when they arose
_CLEAR_ERRORS = 3  # standard errors, by which a share must vary more than chance makes it
_STEADY = 0.9  # of the periods, within which a steady column does not change
_HEAD = 20  # rows, which show that most columns are no part of the date


def days_spanned(seconds: Array) -> int:
    """The days that (rows,) finite times span, without the few that may be slips."""
    first, last = np.quantile(seconds, [0.001, 0.999], method="nearest")
    return int((last - first) // DAY) + 1


def dates_of_rows(drawn: Drawn, table: Table) -> Iterator[tuple[Any, Array]]:
    """Each name with (drawn rows,) local seconds since 1970: ``time``, columns, and the index."""
    if (time := table.vectors.time) is not None:
        dtype = pd.api.types.pandas_dtype(table.time_form.dtype) if table.time_form else time.dtype
        if clock := Clock.of(drawn.times, 0, time.name, dtype):
            yield time.name, clock.seconds(drawn.times)
        elif are_years(drawn.times):
            yield time.name, (drawn.times - 1970) * 365.25 * DAY + DAY
    columns = table.columns
    for position in columns.dates_among(drawn.numeric):
        values, dtype = drawn_values(drawn, table, position), columns.dtypes[position]
        if dtype.kind != "M" and columns[position].time_scale == "dates":
            dtype = np.dtype("M8[s]")  # Python's own dates
        if clock := Clock.of(values, 0, columns.names[position], dtype):
            yield columns.names[position], clock.seconds(values)
    for level, name in enumerate(drawn.index.names):
        if isinstance(dates := drawn.index.get_level_values(level), pd.DatetimeIndex):
            yield name, read_times(pd.Series(dates.tz_localize(None)))


class Periods:
    """The drawn rows by period. The periods of one length follow those of another."""

    def __init__(self, name: Any, seconds: Array, weights: Array) -> None:
        self.name, self.seconds = name, seconds
        in_order = np.argsort(seconds, kind="stable")[: np.count_nonzero(np.isfinite(seconds))]
        self.n_days = days_spanned(seconds[in_order])
        days = (seconds[in_order] // DAY).astype(np.int64)
        months = days.astype("M8[D]").astype("M8[M]").astype(np.int64)
        by_length = [days, (days + 3) // 7, months, months // 3, months // 12]  # from Monday

        rows, periods, starts = [], [], [0]
        for length, numbers in zip(LENGTHS, by_length, strict=True):
            if 2 * length > self.n_days + 1:
                break
            codes = np.append(0, (np.diff(numbers) != 0).cumsum())
            step = codes[-1] // _MAX_PERIODS + 1
            step += step % 7 == 0  # Otherwise every day would be of one weekday.
            is_kept = codes % step == 0
            rows.append(in_order[is_kept])
            periods.append(starts[-1] + codes[is_kept] // step)
            starts.append(periods[-1][-1] + 1)
        self.in_order = in_order
        self.starts = np.array(starts[:-1], np.intp)  # the first period of each length
        self._length_of = np.repeat(np.arange(len(self.starts)), np.diff(starts))
        self.rows, self.periods = (np.concatenate([in_order[:0], *own]) for own in (rows, periods))
        self._all_weights, self._weights = weights, weights[self.rows]
        self._totals = np.bincount(self.periods, self._weights)
        self.sizes = effective_size(self._totals, np.bincount(self.periods, self._weights**2))

    @classmethod
    def of(cls, drawn: Drawn, table: Table, weights: Array) -> "Periods | None":
        """By ``time``, or else by the dates of the shortest span: dates of birth span long."""
        spans = []
        for name, seconds in dates_of_rows(drawn, table):
            is_dated = np.isfinite(seconds)
            if is_dated.mean() >= 1 - _MAX_BLANK_DATES and days_spanned(seconds[is_dated]) > 1:
                is_given = table.vectors.time is not None and name == table.vectors.time.name
                spans.append((0 if is_given else days_spanned(seconds[is_dated]), name, seconds))
        if not spans:
            return None
        _, name, seconds = min(spans, key=lambda span: span[0])
        return cls(name, seconds, weights)

    def seen_shares(self, codes: Array, n_codes: int) -> Array:
        """(periods, codes), for (drawn rows,) codes from 0."""
        cells = self.periods * n_codes + codes[self.rows]
        sums = np.bincount(cells, self._weights, len(self._totals) * n_codes)
        return np.asarray(sums.reshape(-1, n_codes) / self._totals[:, None])

    def shares(self, codes: Array, n_codes: int) -> tuple[Array, Array]:
        """The (codes,) shares of the whole, and the (periods, codes) ones without chance's part."""
        whole = np.bincount(codes, self._all_weights, n_codes) / self._all_weights.sum()
        deviations = self.seen_shares(codes, n_codes) - whole
        of_a_row, sizes = whole * (1 - whole), self.sizes[:, None]
        weights = np.minimum(sizes - 1, np.median(sizes) * 10)

        def by_length(values: Array) -> Array:
            return np.asarray(np.add.reduceat(values, self.starts)[self._length_of])

        excess = by_length(weights * (deviations**2 - of_a_row / sizes))
        error = of_a_row * np.sqrt(2 * by_length((weights / sizes) ** 2))
        variance = excess / (by_length(weights * (1 - 1 / sizes)) + 1e-12)
        variance = np.where(excess > _CLEAR_ERRORS * error, np.minimum(variance, of_a_row), 0)
        reliability = variance / (variance + (of_a_row - variance) / sizes + 1e-300)
        return whole, whole + np.sqrt(reliability) * deviations

    def most(self, values: Array) -> Array:
        """(lengths, ...): the largest of (periods, ...) values."""
        return np.asarray(np.maximum.reduceat(values, self.starts))

    def steady(self, values: Array) -> Array:
        """(lengths,): whether a column is constant within nearly every period."""
        n_periods = np.bincount(self._length_of[self.sizes > 1], minlength=len(self.starts))
        most_changes = (1 - _STEADY) * n_periods

        def n_changes(rows: slice) -> Array:
            cells, periods = values[self.rows[rows]], self.periods[rows]
            changes = (cells[1:] != cells[:-1]) & (periods[1:] == periods[:-1])
            return np.bincount(self._length_of[periods[1:][changes]], minlength=len(self.starts))

        # What changes within a day does so within a week, and mostly shows it in the first rows.
        if n_changes(slice(_MAX_PERIODS))[0] > most_changes[0]:
            return np.zeros(len(self.starts), bool)
        return np.asarray((n_periods > 1) & (n_changes(slice(None)) <= most_changes))

    def newcomers(self, codes: Array) -> Array:
        """(periods,): in the later half, the share of the rows whose level no earlier one had."""
        first_seen = np.zeros(codes.max() + 2)
        first_seen[codes[self.in_order[::-1]]] = self.seconds[self.in_order[::-1]]
        is_first = np.append(True, self.periods[1:] != self.periods[:-1])
        opens = self.seconds[self.rows[is_first]]
        is_new = (codes[self.rows] >= 0) & (first_seen[codes[self.rows]] >= opens[self.periods])
        shares = np.bincount(self.periods, self._weights * is_new) / self._totals
        shares -= 2 * np.sqrt(shares * np.maximum(1 - shares, 0) / self.sizes) + 1 / self.sizes**2
        return np.where(opens > np.median(self.seconds[self.in_order]), shares, 0)

    def moves_of_classes(self, codes: Array, n_classes: int) -> Array:
        """(lengths, classes): how far each one's share strays."""
        whole, shares = self.shares(codes, n_classes)
        return self.most(np.abs(shares - whole)).round(3)

    def lost_scores(self, y: Array, predicted: Array, positive: int | None) -> Array:
        """(lengths, 3): how far a model's kappa, recall and precision fall under the whole's."""
        n_classes = int(max(y.max(), predicted.max())) + 1
        whole, shares = self.shares(y * n_classes + predicted, n_classes**2)
        matrices = np.vstack([whole, shares]).reshape(-1, n_classes, n_classes)
        matrices /= matrices.sum(axis=(1, 2), keepdims=True)
        true, given = matrices.sum(axis=2), matrices.sum(axis=1)
        right, by_chance = matrices.diagonal(axis1=1, axis2=2), (true * given).sum(axis=1)
        c = positive or 0
        scores = np.column_stack(
            [
                (right.sum(axis=1) - by_chance) / np.maximum(1 - by_chance, 1e-9),
                right[:, c] / np.maximum(true[:, c], 1e-9),
                right[:, c] / np.maximum(given[:, c], 1e-9),
            ]
        )
        return self.most(scores[0] - scores[1:]).clip(0, 1).round(2)


def calendar_parts(seconds: Array) -> dict[str, Array]:
    """For (rows,) local times, the (rows,) numbers of each part; NaN where there is no time."""
    dates = pd.DatetimeIndex(np.floor(seconds).astype("M8[s]"))
    return {part: np.asarray(getattr(dates, part), float) for part in CALENDAR_PARTS}


def part_of_the_date(values: Array, parts: dict[str, Array]) -> str | None:
    """The part that a column equals, on all but a few rows."""
    for part, numbers in parts.items():
        if (values[:_HEAD] == numbers[:_HEAD]).mean() > 1 / 2 and is_part(values, numbers):
            return part
    return None


def is_part(values: Array, numbers: Array) -> bool:
    """Whether (rows,) values are these numbers of the calendar, on all but a few rows."""
    return bool((values == numbers).mean() >= 1 - _MAX_BLANK_DATES)
