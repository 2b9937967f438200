"""Cuts a table's drawn rows into days, weeks, months, quarters and years.

Each of those five is a *length*, and one day or one month of the calendar is a *period*. A row is
in one period of each length. An array of shape (periods, ...) has all the days, then all the weeks,
and so on. One of shape (lengths, ...) has a summary for each length that the table spans twice.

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
#: The fields of a date, as pandas names them. A column that holds one moves on with the dates.
CALENDAR_PARTS = ("year", "quarter", "month", "day", "day_of_year", "day_of_week", "hour")

# These were set on the tuning tables of benchmarks/gate.py.
_MAX_PERIODS = 128  # of one length; if there are more, evenly spaced ones are kept
_MAX_BLANK_DATES = 0.05  # of the rows, in a column that says when they arose
_CLEAR_ERRORS = 3  # standard errors, by which a share must vary more than chance makes it
_STEADY = 0.9  # of the periods, within which a steady column does not change
_HEAD = 20  # the first rows, which suffice to show that most columns are no part of the date

# These are judgements.
_SLIPS = 0.001  # of the dates at each end, that do not count towards a span
_MAX_PERIOD_WEIGHT = 10  # times the median period's size, in estimating a variance


def days_spanned(seconds: Array) -> int:
    """The number of days that (rows,) finite seconds span, without the few that may be slips."""
    first, last = np.quantile(seconds, [_SLIPS, 1 - _SLIPS], method="nearest")
    return int((last - first) // DAY) + 1


def dates_of_rows(drawn: Drawn, table: Table) -> Iterator[tuple[Any, Array]]:
    """Yields each source of dates: ``time``, then columns, then levels of the index.

    Each comes as its name, and (drawn rows,) seconds since 1970 in local time, NaN where missing.
    """
    if (time := table.vectors.time) is not None:
        dtype = pd.api.types.pandas_dtype(table.time_form.dtype) if table.time_form else time.dtype
        if clock := Clock.of(drawn.times, 0, time.name, dtype):
            yield time.name, clock.seconds(drawn.times)
        elif are_years(drawn.times):
            # A day is added, so that leap years cannot put the time in the year before.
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
    """The drawn rows by period, and statistics of each period.

    Parameters
    ----------
    name : label
        The column, or the level of the index, that has the dates.
    seconds, weights : (drawn rows,) arrays
        Each row's local time since 1970, or NaN, and how much of the table it stands for.

    Attributes
    ----------
    n_days : int
        The days that the table spans.
    in_order : (dated rows,) array
        The positions of the drawn rows that have a date, the earliest first.
    rows, periods : (memberships,) arrays
        Each pair says that a drawn row is in a period. They are sorted by period, and then by time.
    starts : (lengths,) array
        The first period of each length.
    sizes : (periods,) array
        Each period's effective sample size.
    """

    def __init__(self, name: Any, seconds: Array, weights: Array) -> None:
        self.name, self.seconds = name, seconds
        in_order = np.argsort(seconds, kind="stable")[: np.count_nonzero(np.isfinite(seconds))]
        self.n_days = days_spanned(seconds[in_order])
        days = (seconds[in_order] // DAY).astype(np.int64)
        months = days.astype("M8[D]").astype("M8[M]").astype(np.int64)
        weeks = (days + 3) // 7  # They start on Monday, and 1 January 1970 was a Thursday.
        by_length = [days, weeks, months, months // 3, months // 12]

        rows, periods, starts = [], [], [0]
        for length, numbers in zip(LENGTHS, by_length, strict=True):
            if 2 * length > self.n_days + 1:
                break
            codes = np.append(0, (np.diff(numbers) != 0).cumsum())  # Empty periods get none.
            step = codes[-1] // _MAX_PERIODS + 1
            if step % 7 == 0:  # Every day that is kept would be of one weekday.
                step += 1
            is_kept = codes % step == 0
            rows.append(in_order[is_kept])
            periods.append(starts[-1] + codes[is_kept] // step)
            starts.append(periods[-1][-1] + 1)
        self.in_order = in_order
        self.starts = np.array(starts[:-1], np.intp)
        self._length_of = np.repeat(np.arange(len(self.starts)), np.diff(starts))  # (periods,)
        no_rows = in_order[:0]  # It gives the dtype, if the table spans no length twice.
        self.rows = np.concatenate([no_rows, *rows])
        self.periods = np.concatenate([no_rows, *periods])
        self._all_weights, self._weights = weights, weights[self.rows]
        self._totals = np.bincount(self.periods, self._weights)
        self.sizes = effective_size(self._totals, np.bincount(self.periods, self._weights**2))

    @classmethod
    def of(cls, drawn: Drawn, table: Table, weights: Array) -> "Periods | None":
        """The periods of the drawn rows; None unless some dates are nearly complete and span days.

        ``time`` is preferred. Otherwise the dates of the shortest span are likeliest to say when
        the rows arose: dates of birth, for example, span much longer.
        """
        spans = []
        for name, seconds in dates_of_rows(drawn, table):
            is_dated = np.isfinite(seconds)
            if is_dated.mean() >= 1 - _MAX_BLANK_DATES and days_spanned(seconds[is_dated]) > 1:
                is_given = table.vectors.time is not None and name == table.vectors.time.name
                rank = 0 if is_given else days_spanned(seconds[is_dated])
                spans.append((rank, name, seconds))
        if not spans:
            return None
        _, name, seconds = min(spans, key=lambda span: span[0])
        return cls(name, seconds, weights)

    def seen_shares(self, codes: Array, n_codes: int) -> Array:
        """(periods, codes) weighted shares, not shrunk, of (drawn rows,) codes from 0."""
        entries = self.periods * n_codes + codes[self.rows]
        sums = np.bincount(entries, self._weights, len(self._totals) * n_codes)
        return np.asarray(sums.reshape(-1, n_codes) / self._totals[:, None])

    def shares(self, codes: Array, n_codes: int) -> tuple[Array, Array]:
        """The (codes,) shares of the whole table, and each period's shrunk (periods, codes) ones.

        ``codes`` are (drawn rows,) integers from 0. For each code and length, the variance between
        periods is estimated by the method of moments. Unless it is clearly above 0, every period
        gets the share of the whole.
        """
        whole = np.bincount(codes, self._all_weights, n_codes) / self._all_weights.sum()
        deviations = self.seen_shares(codes, n_codes) - whole
        row_variance = whole * (1 - whole)  # of one row's indicator
        sizes = self.sizes[:, None]
        weights = np.minimum(sizes - 1, np.median(sizes) * _MAX_PERIOD_WEIGHT)

        def sum_by_length(values: Array) -> Array:
            """Gives each period the sum of (periods, ...) values over all periods of its length."""
            return np.asarray(np.add.reduceat(values, self.starts)[self._length_of])

        # If the true shares have the variance `between`, a squared deviation has the mean
        # row_variance / size + between * (1 - 1 / size).
        excess = sum_by_length(weights * (deviations**2 - row_variance / sizes))
        error_of_excess = row_variance * np.sqrt(2 * sum_by_length((weights / sizes) ** 2))
        between = excess / (sum_by_length(weights * (1 - 1 / sizes)) + 1e-12)
        is_clear = excess > _CLEAR_ERRORS * error_of_excess
        between = np.where(is_clear, np.minimum(between, row_variance), 0)
        reliability = between / (between + (row_variance - between) / sizes + 1e-300)
        # The reliability itself would give the best guess for each period, but those guesses vary
        # too little. Its root leaves them the variance `between`.
        return whole, whole + np.sqrt(reliability) * deviations

    def most(self, values: Array) -> Array:
        """The (lengths, ...) maxima of (periods, ...) values over the periods of each length."""
        return np.asarray(np.maximum.reduceat(values, self.starts))

    def steady(self, values: Array) -> Array:
        """(lengths,): whether (drawn rows,) values are constant within nearly every period."""
        n_periods = np.bincount(self._length_of[self.sizes > 1], minlength=len(self.starts))
        most_changes = (1 - _STEADY) * n_periods

        def n_changes(rows: slice) -> Array:
            """(lengths,): how often a cell differs from the one before it in its period."""
            cells, periods = values[self.rows[rows]], self.periods[rows]
            changes = (cells[1:] != cells[:-1]) & (periods[1:] == periods[:-1])
            return np.bincount(self._length_of[periods[1:][changes]], minlength=len(self.starts))

        # A shortcut: what changes within days does so within longer periods too, and the first
        # rows mostly show it.
        if n_changes(slice(_MAX_PERIODS))[0] > most_changes[0]:
            return np.zeros(len(self.starts), bool)
        return np.asarray((n_periods > 1) & (n_changes(slice(None)) <= most_changes))

    def newcomers(self, codes: Array) -> Array:
        """(periods,): a lower bound on the share of each period's rows whose level is new in it.

        ``codes`` are the (drawn rows,) levels, and -1 where missing. The periods in the earlier
        half of the table get 0, since every level is new at first. The bound can be negative.
        """
        first_seen = np.zeros(codes.max() + 2)  # The last element takes the code -1.
        # Rows are written latest first, so each level keeps its earliest time.
        first_seen[codes[self.in_order[::-1]]] = self.seconds[self.in_order[::-1]]
        is_first = np.append(True, self.periods[1:] != self.periods[:-1])
        opens = self.seconds[self.rows[is_first]]  # (periods,): the time of each one's first row
        is_new = (codes[self.rows] >= 0) & (first_seen[codes[self.rows]] >= opens[self.periods])
        shares = np.bincount(self.periods, self._weights * is_new) / self._totals
        standard_errors = np.sqrt(shares * np.maximum(1 - shares, 0) / self.sizes)
        shares -= 2 * standard_errors + 1 / self.sizes**2  # The second term is for tiny periods.
        return np.where(opens > np.median(self.seconds[self.in_order]), shares, 0)

    def moves_of_classes(self, codes: Array, n_classes: int) -> Array:
        """(lengths, classes): how far each class's share in any period lies from the whole's.

        ``codes`` are the (drawn rows,) classes, true or predicted.
        """
        whole, shares = self.shares(codes, n_classes)
        return self.most(np.abs(shares - whole)).round(3)

    def lost_scores(self, y: Array, predicted: Array, positive: int | None) -> Array:
        """(lengths, 3): the most that a model's kappa, recall and precision fall in any period.

        ``y`` and ``predicted`` are (drawn rows,) codes. Each fall is from the score on the whole
        table. Recall and precision are those of the class ``positive``, or else of class 0.
        """
        n_classes = int(max(y.max(), predicted.max())) + 1
        whole, shares = self.shares(y * n_classes + predicted, n_classes**2)
        # The confusion matrix of the whole table comes first, and then that of each period.
        matrices = np.vstack([whole, shares]).reshape(-1, n_classes, n_classes)
        matrices /= matrices.sum(axis=(1, 2), keepdims=True)
        true_shares, predicted_shares = matrices.sum(axis=2), matrices.sum(axis=1)
        right = matrices.diagonal(axis1=1, axis2=2)
        by_chance = (true_shares * predicted_shares).sum(axis=1)
        code = positive or 0
        kappa = (right.sum(axis=1) - by_chance) / np.maximum(1 - by_chance, 1e-9)
        recall = right[:, code] / np.maximum(true_shares[:, code], 1e-9)
        precision = right[:, code] / np.maximum(predicted_shares[:, code], 1e-9)
        scores = np.column_stack([kappa, recall, precision])
        return self.most(scores[0] - scores[1:]).clip(0, 1).round(2)


def calendar_parts(seconds: Array) -> dict[str, Array]:
    """Each of ``CALENDAR_PARTS`` as (rows,) floats, for (rows,) local seconds. NaN stays NaN."""
    dates = pd.DatetimeIndex(np.floor(seconds).astype("M8[s]"))
    return {part: np.asarray(getattr(dates, part), float) for part in CALENDAR_PARTS}


def part_of_the_date(values: Array, parts: dict[str, Array]) -> str | None:
    """The name of the field of the date that (rows,) values equal on all but a few rows, or None.

    ``parts`` is the result of ``calendar_parts`` for the same rows.
    """
    for part, numbers in parts.items():
        if (values[:_HEAD] == numbers[:_HEAD]).mean() > 1 / 2 and is_part(values, numbers):
            return part
    return None


def is_part(values: Array, numbers: Array) -> bool:
    """Whether (rows,) values equal one array of ``calendar_parts``, on all but a few rows."""
    return bool((values == numbers).mean() >= 1 - _MAX_BLANK_DATES)
