"""How far a baseline's own days, weeks, months, quarters and years strayed from the whole of it.

A load that strays no further than the periods of its length did is no alarm.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from pandas_imbx._intake.dtypes import factorize_objects
from pandas_imbx._numerics import Array
from pandas_imbx._profile.bins import MISSING, OTHER, count_bins, distribution_bins
from pandas_imbx._profile.description import COMMON_VALUE, Description, codes_among, is_far
from pandas_imbx._profile.periods import (
    CALENDAR_PARTS,
    LENGTHS,
    Periods,
    calendar_parts,
    days_spanned,
    part_of_the_date,
)
from pandas_imbx._profile.signals import Link, correlation
from pandas_imbx._storage import readers as read

#: The ways in which a column can stray. Each is a share of the rows: that are blank beyond the
#: usual; that have moved; that have a new level or a far number; that have its commonest value;
#: that have any one other value; and that a value had which has vanished.
Measure: TypeAlias = Literal["blank", "moved", "strange", "commonest", "other value", "vanished"]
MEASURES = get_args(Measure)
SCORES = ("kappa", "recall", "precision")


# These were set on the tuning tables of benchmarks/gate.py.
_FILLED_PERIOD = 0.8  # of a period's days, that a load of that length must span
_SEVERAL = 1.75  # loads, that a baseline must span: February and a month of 31 days
_MAX_VALUES = 50  # the commonest, that are followed one by one
_VANISHED = 0.35  # of a value's share; shrinking keeps one that is absent above 0
_MIN_STRAY = 0.01  # A smaller one is not kept.
_MIN_ROWS_FOR_A_LINK = 10  # in a period
_MIN_MOVED_FOR_A_LINK = 0.1  # by which one of its columns must stray


@dataclass(frozen=True, eq=False)
class Seasons:
    """Each array has a row for each of the first ``LENGTHS``: those that the baseline has twice."""

    dates: Any  # the name of the column or level that gave the periods
    n_days: int  # that they span
    columns: tuple[tuple[Any, Array], ...]  # by name, (lengths, MEASURES), if it strays at all
    links: tuple[tuple[Any, Any, Array], ...]  # by names, (lengths,): the correlation that is lost
    classes: Array  # (lengths, classes): how far each one's share, or a model's for it, moved
    calendar: tuple[tuple[Any, str], ...]  # by name, the columns that are a part of the date
    scores: Array | None = None  # (lengths, SCORES): what a model loses of each

    def length_for(self, seconds: Array) -> int | None:
        """The row for a load of these dates; None if the baseline does not span several such."""
        present = seconds[np.isfinite(seconds)]
        if len(present) == 0:
            return None
        n_days = days_spanned(present)
        row = int(np.searchsorted(LENGTHS, n_days / _FILLED_PERIOD, side="right")) - 1
        return row if row < len(self.classes) and _SEVERAL * n_days <= self.n_days else None


def find_seasons(
    periods: Periods,
    described: Iterable[tuple[Description, Array]],
    links: Sequence[Link],
    classes: Array,
) -> Seasons:
    """``described`` has each column with its drawn values. ``classes`` is as in ``Seasons``."""
    columns, calendar, bins = {}, {}, {}
    parts = calendar_parts(periods.seconds)
    for column, values in described:
        own = column.distribution
        if own and column.kind != "text":
            bins[column.name] = distribution_bins(values, own.edges, own.levels)
        strays = _strays(periods, column, values, bins.get(column.name)).round(2)
        if strays.any():
            columns[column.name] = strays
        if column.kind == "numbers" and (part := part_of_the_date(values, parts)):
            calendar[column.name] = part

    moved = MEASURES.index("moved")
    moving = {n for n, strays in columns.items() if strays[:, moved].max() >= _MIN_MOVED_FOR_A_LINK}
    return Seasons(
        dates=periods.name,
        n_days=periods.n_days,
        columns=tuple(columns.items()),
        links=tuple(
            (*link.names, _lost_correlation(periods, link, [bins[name] for name in link.names]))
            for link in links
            if moving & set(link.names)
        ),
        classes=classes,
        calendar=tuple(calendar.items()),
    )


def _strays(periods: Periods, column: Description, values: Array, bins: Array | None) -> Array:
    """(lengths, MEASURES)."""
    found = dict.fromkeys(MEASURES, np.zeros(len(periods.starts)))
    own = column.distribution
    if own is None or bins is None:  # Only its blanks are watched.
        if column.blank > 0:
            whole, shares = periods.shares(pd.isna(values).astype(np.intp), 2)
            found["blank"] = periods.most(shares[:, 1] - whole[1])
        return _without_small(found)

    whole, shares = periods.shares(bins, count_bins(own.edges, own.levels))
    found["blank"] = periods.most(shares[:, MISSING] - whole[MISSING])
    moved = np.abs(_among_themselves(shares[:, :MISSING]) - _among_themselves(whole[:MISSING]))
    found["moved"] = periods.most(moved.sum(axis=1) / 2)
    if column.kind == "numbers":  # The numbers other than 0 are also compared by themselves.
        gaps = _among_themselves(shares[:, :OTHER]) - _among_themselves(whole[:OTHER])
        found["moved"] = np.maximum(found["moved"], periods.most(np.abs(gaps.cumsum(1)).max(1)))
        if column.strange > 0:
            _, far = periods.shares(is_far(values, column.limits).astype(np.intp), 2)
            found["strange"] = periods.most(far[:, 1])
    else:
        found["strange"] = periods.most(periods.newcomers(factorize_objects(values)[0]))
    if not (found["moved"] >= _MIN_STRAY).any():
        return _without_small(found)

    if column.shares is not None and len(column.shares):
        commonest = np.argsort(-column.shares, kind="stable")[:_MAX_VALUES]
        rank = np.full(len(column.shares) + 2, len(commonest))
        rank[commonest] = np.arange(len(commonest))
        codes = rank[codes_among(values, column.known or column.common)]
        whole, shares = periods.shares(codes, len(commonest) + 1)
        whole, shares = whole[:-1], shares[:, :-1]
        found["commonest"] = periods.most(shares[:, 0])
        found["other value"] = periods.most(shares[:, 1:].max(axis=1, initial=0))
        is_gone = (shares < _VANISHED * whole) & (whole >= COMMON_VALUE / 2)
        found["vanished"] = periods.most((whole * is_gone).max(axis=1))
    is_steady = periods.steady(values)
    for measure in ("commonest", "other value"):
        found[measure] = np.where(is_steady, 1, found[measure])
    return _without_small(found)


def _among_themselves(shares: Array) -> Array:
    return np.asarray(shares / (shares.sum(axis=-1, keepdims=True) + 1e-12))


def _without_small(by_measure: dict[Any, Array]) -> Array:
    strays = np.clip(np.column_stack([*by_measure.values()]), 0, 1)
    return np.where(strays >= _MIN_STRAY, strays, 0)


def _lost_correlation(periods: Periods, link: Link, bins: list[Array]) -> Array:
    """(lengths,): the most, as a share of the link's own, that a period has clearly lost."""
    cells = 2 * link.sides[0][bins[0]] + link.sides[1][bins[1]]
    _, only_second, only_first, both = periods.seen_shares(cells, 4).T
    first, second = only_first + both, only_second + both
    spread = np.sqrt(np.maximum(first * (1 - first) * second * (1 - second), 0))
    now = (both - first * second) / np.maximum(spread, 1e-9)
    lost = 1 - (now + 1 / np.sqrt(periods.sizes)) / correlation(link.table)
    return (
        periods.most(np.where(periods.sizes >= _MIN_ROWS_FOR_A_LINK, lost, 0)).clip(0, 1).round(2)
    )


def _fits(seasons: Seasons) -> bool:
    n_lengths = len(seasons.classes)
    shapes = [strays.shape == (n_lengths, len(MEASURES)) for _, strays in seasons.columns]
    shapes.append(seasons.scores is None or seasons.scores.shape == (n_lengths, len(SCORES)))
    return all(shapes) and all(len(lost) == n_lengths for *_, lost in seasons.links)


_read_part = read.checked(read.text, CALENDAR_PARTS.__contains__, "it is no part of a date")
read_seasons = read.checked(
    read.record(
        Seasons,
        dates=read.label,
        n_days=read.count,
        columns=read.each(lambda own: (read.label(own[0]), read.array_between(0, 1, 2)(own[1]))),
        links=read.each(
            lambda own: (read.label(own[0]), read.label(own[1]), read.array_between(0, 1)(own[2]))
        ),
        classes=read.array_between(0, 1, 2),
        scores=read.optional(None, read.array_between(0, 1, 2)),
        calendar=read.each(lambda own: (read.label(own[0]), _read_part(own[1]))),
    ),
    _fits,
    "its parts do not fit together",
)
