"""How a feature differs between the classes: a few figures, their words and their picture.

Such a description is a *contrast*, and is of one of two kinds. ``Shares`` gives one class's share
in each level of the feature, and ``Medians`` gives the feature's quartiles in each class.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pandas_imbx._display.outline import Bar, Chart
from pandas_imbx._errors import format_numbers, percent, quote, short_name
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array
from pandas_imbx._profile.bins import drawn_values, rows_stood_for
from pandas_imbx._sample.sample import Drawn
from pandas_imbx._storage import readers as read

# These are judgements of what a reader can take in, and of what is too noisy to quote.
_MAX_BARS = 8  # in one chart: the lowest and the highest, if there are more
_MAX_VALUES_AS_LEVELS = 5  # A column of so few numbers, such as a flag, is shown value by value.
_MIN_ROWS_IN_A_LEVEL = 10  # drawn rows, for a level's share to be quoted
_MIN_SHARE_IN_A_LEVEL = 0.005  # of the rows; the extremes of many tiny levels are mostly luck

_QUARTILES = (0.25, 0.5, 0.75)  # the shares of the weight under a bar's start, mark and end
_NUDGE = 1e-9  # of the weight: more than the rounding error in its cumulative sum

#: What the numbers of a feature count. Dates and times are in seconds.
Scale: TypeAlias = Literal["numbers", "dates", "durations"]


@dataclass(frozen=True, eq=False)
class Shares:
    """The share that one class has among the rows of each level of a feature."""

    feature: Any  # the column's name
    label: Any  # of the class
    levels: tuple[str, ...]  # as they are shown, from the highest share to the lowest
    shares: Array  # (levels,): the class's weighted share of each level's rows

    def words(self) -> str:
        """A sentence on the levels with the highest and the lowest share."""
        highest, lowest = percent(self.shares[0]), percent(self.shares[-1])
        return (
            f"If {short_name(self.feature)} is {self.levels[0]}, {highest} are class "
            f"{quote(self.label)}; if {self.levels[-1]}, {lowest}."
        )

    def chart(self) -> Chart:
        """A bar for each level, on a scale that the highest share fills."""
        bars = [
            Bar(level, percent(share), start=0, end=share / self.shares[0])
            for level, share in zip(self.levels, self.shares, strict=True)
        ]
        return Chart(short_name(self.feature), f"Share of class {short_name(self.label)}", bars)


@dataclass(frozen=True, eq=False)
class Medians:
    """Where a numeric feature lies in each class."""

    feature: Any  # the column's name
    labels: tuple[Any, ...]  # of the classes, from the highest median to the lowest
    quartiles: Array  # (classes, 3): the lower quartile, the median and the upper quartile
    scale: Scale

    def words(self) -> str:
        """A sentence on the classes with the highest and the lowest median."""
        shown = self._shown()
        return (
            f"The median {short_name(self.feature)} is {shown[0]} in class "
            f"{quote(self.labels[0])}, and {shown[-1]} in class {quote(self.labels[-1])}."
        )

    def chart(self) -> Chart:
        """A bar over the middle half of each class, with a mark at its median."""
        places = (self.quartiles - self.quartiles.min()) / np.ptp(self.quartiles)
        bars = [
            Bar(short_name(label), median, start=low, end=high, mark=middle)
            for label, median, (low, middle, high) in zip(
                self.labels, self._shown(), places, strict=True
            )
        ]
        return Chart(short_name(self.feature), "Median and middle half of each class", bars)

    def _shown(self) -> list[str]:
        """Each class's median as text. Dates get a time only if the days of both ends are equal."""
        medians = self.quartiles[:, 1]
        if self.scale == "numbers":
            return format_numbers(*medians)
        if self.scale == "durations":
            return [str(pd.Timedelta(seconds=round(median))) for median in medians]
        times = [str(np.datetime64(round(median), "s")).replace("T", " ") for median in medians]
        days = [time.split()[0] for time in times]
        return days if days[0] != days[-1] else times


#: Either kind has a ``feature``, a sentence in ``words()`` and a picture in ``chart()``.
Contrast: TypeAlias = Shares | Medians


def find_contrasts(
    table: Table, drawn: Drawn, strongest: pd.DataFrame, positive: int | None
) -> tuple[Contrast, ...]:
    """Describes how each of the strongest features differs between the classes.

    ``strongest`` holds those features' rows of the table of feature tests. The figures are counted
    on the ``drawn`` rows and weighted back to the table, so with weights they are the
    population's. A feature is left out if no such figure shows its difference.
    """
    weights = rows_stood_for(drawn, table) * drawn.weights
    rows = _Rows(drawn.y.astype(np.intp), weights, table.classes.labels, positive)
    positions = table.columns.names.get_indexer(strongest.index)
    found = [
        _contrast(table, drawn, position, rows, by_blanks=test == "presence")
        for position, test in zip(positions.tolist(), strongest["test"], strict=True)
    ]
    return tuple(contrast for contrast in found if contrast)


@dataclass(frozen=True)
class _Rows:
    """The drawn rows' classes and weights, which every contrast needs."""

    y: Array  # (drawn rows,) class codes
    weights: Array  # (drawn rows,): how much of the population each stands for
    labels: Sequence[Any]  # of the classes, by code
    positive: int | None  # the positive class's code; None with more than two classes


def _contrast(
    table: Table, drawn: Drawn, position: int, rows: _Rows, by_blanks: bool
) -> Contrast | None:
    """The contrast that suits the column at this position, or None if none shows a difference.

    Levels and a few distinct numbers get ``Shares``. Other numbers get ``Medians``, unless those
    are all equal. ``by_blanks`` says that the classes differ most in whether the feature is filled
    in, which is then what is shown.
    """
    column = table.columns[position]
    values = drawn_values(drawn, table, position)
    if by_blanks:
        return _shares(column.name, pd.isna(values).astype(np.intp), ["filled in", "blank"], rows)
    if values.dtype == object:
        codes, levels = pd.factorize(values)
        return _shares(column.name, codes, [*map(quote, levels)], rows)

    values = np.where(np.isfinite(values), values, np.nan)
    scales: dict[str | None, Scale] = {
        None: "numbers",
        "dates": "dates",
        "durations": "durations",
        "times of day": "durations",
    }
    if column.time_scale not in scales:  # A period's number would mean nothing to a reader.
        return None
    codes, numbers = pd.factorize(values)
    if column.time_scale is None and len(numbers) <= _MAX_VALUES_AS_LEVELS:
        is_flag = table.columns.flags()[position]
        shown = [str(bool(number)) for number in numbers] if is_flag else format_numbers(*numbers)
        return _shares(column.name, codes, shown, rows)

    medians = _medians(column.name, values, scales[column.time_scale], rows)
    if medians.quartiles[0, 1] > medians.quartiles[-1, 1]:
        return medians
    if column.time_scale is not None:
        return None
    # Most rows have one value, such as 0, and the difference lies in those that do not.
    usual = medians.quartiles[0, 1]
    (shown_usual,) = format_numbers(usual)
    # 0 is under that value, 1 is at it, 2 is over it, and -1 is missing.
    sides = np.where(np.isnan(values), -1, np.sign(values - usual) + 1).astype(np.intp)
    return _shares(
        column.name, sides, [f"under {shown_usual}", shown_usual, f"over {shown_usual}"], rows
    )


def _shares(feature: Any, codes: Array, levels: list[str], rows: _Rows) -> Shares | None:
    """One class's share in each level that has enough rows, or None if no two of those differ.

    ``codes`` is (drawn rows,): each row's position in ``levels``, or -1 if it has none.
    """
    is_filled = codes >= 0
    counts = np.zeros((len(levels), len(rows.labels)))  # the weighted contingency table
    np.add.at(counts, (codes[is_filled], rows.y[is_filled]), rows.weights[is_filled])
    sizes = np.bincount(codes[is_filled], minlength=len(levels))
    is_quoted = sizes >= max(_MIN_ROWS_IN_A_LEVEL, _MIN_SHARE_IN_A_LEVEL * len(codes))
    if is_quoted.sum() < 2 and len(levels) <= _MAX_VALUES_AS_LEVELS:
        is_quoted = sizes > 0  # A rare level is then what passed the test.
    if is_quoted.sum() < 2:
        return None
    shares = counts[is_quoted] / counts[is_quoted].sum(axis=1, keepdims=True)
    # With no positive class, the one to show is that whose share varies most between the levels.
    code = int(np.ptp(shares, axis=0).argmax()) if rows.positive is None else rows.positive
    if np.ptp(shares[:, code]) == 0:
        return None
    order = _both_ends(shares[:, code])
    shown = tuple(levels[j] for j in np.flatnonzero(is_quoted)[order])
    return Shares(feature, rows.labels[code], shown, shares[order, code])


def _medians(feature: Any, values: Array, scale: Scale, rows: _Rows) -> Medians:
    """The quartiles of the (drawn rows,) values in each class that has any filled cell."""
    is_filled = ~np.isnan(values)
    codes = np.unique(rows.y[is_filled])
    masks = [is_filled & (rows.y == code) for code in codes]
    quartiles = np.array([_quartiles(values[mask], rows.weights[mask]) for mask in masks])
    order = _both_ends(quartiles[:, 1])
    return Medians(feature, tuple(rows.labels[c] for c in codes[order]), quartiles[order], scale)


def _quartiles(values: Array, weights: Array) -> Array:
    """The three weighted quartiles, as (3,).

    They are by the averaged inverted distribution function, numpy's ``averaged_inverted_cdf``,
    which gives the usual median when the weights are equal.
    """
    order = np.argsort(values)
    reached = weights[order].cumsum() / weights.sum()
    # A quartile that falls just between two values is their mean. Otherwise both sides agree.
    either_side = [
        np.searchsorted(reached, np.add(_QUARTILES, nudge)) for nudge in (-_NUDGE, _NUDGE)
    ]
    return np.asarray((values[order][either_side] / 2).sum(axis=0))


def _both_ends(values: Array) -> Array:
    """Positions from the highest value to the lowest, without the middle of too many."""
    order = np.argsort(-values, kind="stable")
    return np.delete(order, slice(_MAX_BARS // 2, -(_MAX_BARS // 2)))


# These read and check the stored form of each kind of contrast.
_read_shares = read.checked(
    read.record(
        Shares,
        feature=read.label,
        label=read.label,
        levels=read.texts,
        shares=read.array_between(0, 1),
    ),
    lambda found: len(found.levels) == len(found.shares) > 1 and found.shares[0] > 0,
    "it needs a share for each of two levels or more",
)
_read_medians = read.checked(
    read.record(
        Medians,
        feature=read.label,
        labels=read.each(read.label),
        quartiles=read.array(2),
        scale=read.one_of(Scale),
    ),
    lambda found: found.quartiles.shape == (len(found.labels), 3) and np.ptp(found.quartiles) > 0,
    "it needs three quartiles for each class",
)


def read_contrast(stored: Any) -> Contrast:
    """A contrast of either kind, from its stored form."""
    contrast: Contrast = _read_shares(stored) if "shares" in stored else _read_medians(stored)
    return contrast
