"""How far a baseline's own days, weeks, months, quarters and years strayed from the whole of it.

Each of those five is a *length* of period. A *stray* is the furthest that any period of one length
went, in one of the ``MEASURES``. A load that strays no further than the periods of its length did
is no alarm. ``periods.py`` cuts the periods, and ``_check/allowances.py`` applies the strays.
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

#: The ways in which a column can stray. All but the last are shares of a period's rows.
Measure: TypeAlias = Literal[
    "blank",  # that are blank, beyond the share in the whole table
    "moved",  # that lie in other bins than the whole table's do
    "strange",  # that have a new level or a far number
    "commonest",  # that have the whole table's commonest value
    "other value",  # that have any one other value
    "vanished",  # the whole table's share of a value that the period all but lacks
]
MEASURES = get_args(Measure)
#: The scores of a model that are followed, in the order of ``Periods.lost_scores``.
SCORES = ("kappa", "recall", "precision")


# These were set on the tuning tables of benchmarks/gate.py.
_FILLED_PERIOD = 0.8  # of a period's days, that a load must span to count as of that length
# The baseline must span this many loads. It is under 2 so that February and a month of 31 days do.
_SEVERAL = 1.75
_MAX_VALUES = 50  # the commonest values of a column, that are followed one by one
# A value has vanished from a period that has under this fraction of its usual share. Shrinking
# keeps the share of an absent value above 0.
_VANISHED = 0.35
_MIN_STRAY = 0.01  # of the rows; a smaller stray is stored as 0
_MIN_ROWS_FOR_A_LINK = 10  # effective rows, that a period needs for its correlation to count
_MIN_MOVED_FOR_A_LINK = 0.1  # of the rows. A link is followed if one of its columns moves so far.


@dataclass(frozen=True, eq=False)
class Seasons:
    """The strays of a baseline's periods.

    Each array's first axis is over the first few ``LENGTHS``: those that the baseline spans twice.
    """

    dates: Any  # the name of the column, or the level of the index, that gave the periods
    n_days: int  # that the baseline spans
    #: The name and the (lengths, MEASURES) strays of each column that strays at all.
    columns: tuple[tuple[Any, Array], ...]
    #: The two names of a link, and the (lengths,) share of its correlation that a period has lost.
    links: tuple[tuple[Any, Any, Array], ...]
    classes: Array  # (lengths, classes): the strays of their shares, or of a model's predictions
    #: The name of each column that is a field of the date, and which of CALENDAR_PARTS it is.
    calendar: tuple[tuple[Any, str], ...]
    scores: Array | None = None  # (lengths, SCORES): the most that a model loses of each

    def length_for(self, seconds: Array) -> int | None:
        """The index of the longest length that a load with these (rows,) seconds nearly fills.

        It is None if the load has no dates, or the baseline does not span several such loads.
        """
        present = seconds[np.isfinite(seconds)]
        if len(present) == 0:
            return None
        n_days = days_spanned(present)
        length = int(np.searchsorted(LENGTHS, n_days / _FILLED_PERIOD, side="right")) - 1
        is_measured = length < len(self.classes)
        return length if is_measured and _SEVERAL * n_days <= self.n_days else None


def find_seasons(
    periods: Periods,
    described: Iterable[tuple[Description, Array]],
    links: Sequence[Link],
    classes: Array,
) -> Seasons:
    """Measures the strays of each column and link, and finds the columns that are a date's fields.

    Parameters
    ----------
    periods : Periods
    described : pairs
        Each column's description, with its (drawn rows,) values.
    links : sequence of Link
        Among those columns.
    classes : (lengths, classes) array
        The strays of the class shares, which are stored as they are.
    """
    columns, calendar, bins = {}, {}, {}
    parts = calendar_parts(periods.seconds)
    for column, values in described:
        histogram = column.distribution
        if histogram and column.kind != "text":
            bins[column.name] = distribution_bins(values, histogram.edges, histogram.levels)
        strays = _strays(periods, column, values, bins.get(column.name)).round(2)
        if strays.any():
            columns[column.name] = strays
        if column.kind == "numbers" and (part := part_of_the_date(values, parts)):
            calendar[column.name] = part

    moved = MEASURES.index("moved")
    moving = {
        name for name, strays in columns.items() if strays[:, moved].max() >= _MIN_MOVED_FOR_A_LINK
    }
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
    """One column's (lengths, MEASURES) strays.

    ``values`` and ``bins`` are those of the drawn rows. Without bins, only its blanks are measured.
    """
    found = dict.fromkeys(MEASURES, np.zeros(len(periods.starts)))
    histogram = column.distribution
    if histogram is None or bins is None:
        if column.blank > 0:
            whole, shares = periods.shares(pd.isna(values).astype(np.intp), 2)
            found["blank"] = periods.most(shares[:, 1] - whole[1])
        return _without_small(found)

    whole, shares = periods.shares(bins, count_bins(histogram.edges, histogram.levels))
    found["blank"] = periods.most(shares[:, MISSING] - whole[MISSING])
    # The total variation distance of the filled cells.
    moved = np.abs(_among_themselves(shares[:, :MISSING]) - _among_themselves(whole[:MISSING]))
    found["moved"] = periods.most(moved.sum(axis=1) / 2)
    if column.kind == "numbers":
        # Numbers other than 0 also get the Kolmogorov-Smirnov distance, as they do in a check.
        gaps = _among_themselves(shares[:, :OTHER]) - _among_themselves(whole[:OTHER])
        distances = np.abs(gaps.cumsum(axis=1)).max(axis=1)
        found["moved"] = np.maximum(found["moved"], periods.most(distances))
        if column.strange > 0:
            _, far = periods.shares(is_far(values, column.limits).astype(np.intp), 2)
            found["strange"] = periods.most(far[:, 1])
    else:
        found["strange"] = periods.most(periods.newcomers(factorize_objects(values)[0]))
    if not (found["moved"] >= _MIN_STRAY).any():
        return _without_small(found)

    if column.shares is not None and len(column.shares):
        commonest = np.argsort(-column.shares, kind="stable")[:_MAX_VALUES]
        # The commonest values are coded by rank. All others, and blanks, share one last code.
        rank = np.full(len(column.shares) + 2, len(commonest))
        rank[commonest] = np.arange(len(commonest))
        codes = rank[codes_among(values, column.known or column.common)]
        whole, shares = periods.shares(codes, len(commonest) + 1)
        whole, shares = whole[:-1], shares[:, :-1]
        found["commonest"] = periods.most(shares[:, 0])
        found["other value"] = periods.most(shares[:, 1:].max(axis=1, initial=0))
        is_gone = (shares < _VANISHED * whole) & (whole >= COMMON_VALUE / 2)
        found["vanished"] = periods.most((whole * is_gone).max(axis=1))
    # A column that is constant within periods may have a whole load on any one value.
    is_steady = periods.steady(values)
    for measure in ("commonest", "other value"):
        found[measure] = np.where(is_steady, 1, found[measure])
    return _without_small(found)


def _among_themselves(shares: Array) -> Array:
    """(..., bins) shares, rescaled to sum to 1 over these bins alone."""
    return np.asarray(shares / (shares.sum(axis=-1, keepdims=True) + 1e-12))


def _without_small(by_measure: dict[Any, Array]) -> Array:
    """Stacks the (lengths,) strays of each measure, with 0 for those under ``_MIN_STRAY``."""
    strays = np.clip(np.column_stack([*by_measure.values()]), 0, 1)
    return np.where(strays >= _MIN_STRAY, strays, 0)


def _lost_correlation(periods: Periods, link: Link, bins: list[Array]) -> Array:
    """(lengths,): the largest share of a link's correlation that any period has clearly lost.

    ``bins`` has the (drawn rows,) bins of each of the two columns. A period's phi coefficient is
    taken one standard error above its estimate, so that noise does not pass for a loss.
    """
    entries = 2 * link.sides[0][bins[0]] + link.sides[1][bins[1]]
    _, only_second, only_first, both = periods.seen_shares(entries, 4).T
    first, second = only_first + both, only_second + both
    spread = np.sqrt(np.maximum(first * (1 - first) * second * (1 - second), 0))
    now = (both - first * second) / np.maximum(spread, 1e-9)
    lost = 1 - (now + 1 / np.sqrt(periods.sizes)) / correlation(link.table)
    lost = np.where(periods.sizes >= _MIN_ROWS_FOR_A_LINK, lost, 0)
    return periods.most(lost).clip(0, 1).round(2)


def _fits(seasons: Seasons) -> bool:
    """Whether the arrays of stored seasons have the shapes that they should."""
    n_lengths = len(seasons.classes)
    shapes = [strays.shape == (n_lengths, len(MEASURES)) for _, strays in seasons.columns]
    shapes.append(seasons.scores is None or seasons.scores.shape == (n_lengths, len(SCORES)))
    return all(shapes) and all(len(lost) == n_lengths for *_, lost in seasons.links)


_read_part = read.checked(read.text, CALENDAR_PARTS.__contains__, "it is no part of a date")
#: Reads ``Seasons`` from their stored dict, with every field checked.
read_seasons = read.checked(
    read.record(
        Seasons,
        dates=read.label,
        n_days=read.count,
        columns=read.each(lambda pair: (read.label(pair[0]), read.array_between(0, 1, 2)(pair[1]))),
        links=read.each(
            lambda link: (
                read.label(link[0]),
                read.label(link[1]),
                read.array_between(0, 1)(link[2]),
            )
        ),
        classes=read.array_between(0, 1, 2),
        scores=read.optional(None, read.array_between(0, 1, 2)),
        calendar=read.each(lambda pair: (read.label(pair[0]), _read_part(pair[1]))),
    ),
    _fits,
    "its parts do not fit together",
)
