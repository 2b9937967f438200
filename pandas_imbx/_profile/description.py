"""What each column of a table looked like, and which of some later cells are strange to it.

A cell is *strange* if the column gave little reason to expect it: a number or date that is *far*,
beyond the column's limits, or a level that is not *known*. In free text, a word is strange if it is
not common. A description stores how often sound rows are strange, so that a check can test for a
rise. Values are (drawn rows,) arrays, as in ``bins.py``: floats, or objects for levels and text.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pandas_imbx._intake.cells import MAX_CHARACTERS, TOKEN, kind_of
from pandas_imbx._intake.columns import FREE_TEXT, IDENTIFIER
from pandas_imbx._intake.dtypes import factorize_objects
from pandas_imbx._intake.survey import is_named_like_id
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array, effective_size, shares_pvalue
from pandas_imbx._profile.bins import (
    MISSING,
    OTHER,
    Distribution,
    bins_of,
    clusters_of,
    distribution_of,
    drawn_values,
    read_distribution,
    rows_stood_for,
)
from pandas_imbx._sample.sample import Drawn
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.upgrades import StoredRecord

ColumnKind: TypeAlias = Literal["numbers", "levels", "text", "dates", "identifier", "other"]

#: The most rows that are drawn for a profile. They show a change in a share of a few parts in 100.
DESCRIBED_ROWS = 10_000

# A number is far if it lies well beyond the column's trimmed range. benchmarks/gate.py measures the
# false alarms that follow from these two.
_TAIL_SHARE = 0.001  # of the numbers, that are trimmed from each end
_MARGIN = 0.5  # of the trimmed range, by which a far number lies beyond it
_SHRUNK = 0.5  # of the amount nearest to 0, under which one is far too; a judgement

_YEAR = 365 * 86_400  # seconds
_WORD = re.compile(TOKEN)

# The rest are judgements.
_MAX_LEVELS = 500  # that are kept as known, unless every level is asked for
COMMON_VALUE = 0.01  # the share of the rows that makes a value common, so at most 100 are
_COMMON_WORD_SHARE = 0.02  # of the distinct cells, that must hold a word for it to be common
_MIN_CELLS = 10  # distinct cells that must hold it, however few there are
_MAX_WORDS = 100  # common words that are kept
_CELLS_FOR_WORDS = 2_000  # the most cells that are split into words
_MANY_KEYS = 50  # distinct values. With no more, a column such as store_id is rather a category.
_MIN_SHARE_OF_DATES = 0.5  # A column holds dates if more of its filled cells look like dates.
_CELLS_FOR_DATES = 200  # the first filled cells, on which that is judged


@dataclass(frozen=True, eq=False)
class Description(StoredRecord):
    """What one column looked like. Shares are of all its cells, unless they say otherwise."""

    name: Any
    kind: ColumnKind
    n_rows: float  # the effective sample size behind the shares, given weights and groups
    blank: float  # the share of missing cells
    scale: str | None = None  # of times, such as "dates" or "durations"
    commonest: float = 1.0  # the share of the filled cells that have the commonest value
    #: The share of far numbers or dates, or of unknown levels, to expect among sound rows. For text
    #: it is the mean share of a cell's words that are not common.
    strange: float = 0.0
    limits: tuple[float, ...] = ()  # (low, high), beyond which a number or a date is far; or empty
    known: list[str] = field(default_factory=list)  # levels, or the common words of text
    distribution: Distribution | None = None  # its histogram; for text, that of the cells' lengths
    #: For dates or an identifier, the share of the filled cells that repeat another, if counted.
    repeated: float | None = None
    # An older profile lacks these.
    common: tuple[float, ...] = ()  # the numbers that are a COMMON_VALUE, in rising order
    shares: Array | None = None  # (common,) or (known,): the share of each such number or level
    distinct: float | None = None  # the number of distinct values, as a share of the drawn rows


def codes_among(values: Array, labels: Sequence[Any]) -> Array:
    """The (rows,) position of each value among ``labels``, or else ``OTHER`` or ``MISSING``.

    ``labels`` are levels if the values are objects, and otherwise rising numbers.
    """
    if values.dtype == object:
        return bins_of(values, np.empty(0), list(labels))
    # Numbers are compared as float32, to which a load may have rounded them. The NaN at the end
    # matches nothing, and takes the values that lie beyond the last label.
    with np.errstate(over="ignore", under="ignore"):
        known, rounded = np.array([*labels, np.nan], np.float32), values.astype(np.float32)
    nearest = np.searchsorted(known[:-1], rounded)
    codes = np.where(known[nearest] == rounded, nearest, OTHER)
    return np.where(np.isfinite(values), codes, MISSING)


@dataclass
class Cases:
    """The weights and clusters of the drawn rows, which turn counts into shares of the table."""

    weights: Array  # (drawn rows,): how much of the table each stands for, on any scale
    clusters: Array  # (drawn rows,) codes, which the rows of a group share
    design_effect: float  # how many drawn rows count as one independent row

    @classmethod
    def of(cls, drawn: Drawn, table: Table, rows_per_group: float, is_weighted: bool) -> "Cases":
        """For rows drawn from a table in which a row's group has ``rows_per_group`` rows.

        The weights undo the sampling, and include the user's own if ``is_weighted``. The design
        effect is Kish's at its worst, an intraclass correlation of 1: a group counts as one row.
        """
        weights = rows_stood_for(drawn, table) * (drawn.weights if is_weighted else 1)
        # A sample has fewer rows of each group than the table has.
        drawn_share = min(len(weights) / table.classes.counts.sum(), 1)
        return cls(
            weights=weights / weights.max(),
            clusters=clusters_of(drawn),
            design_effect=1 + (rows_per_group - 1) * drawn_share,
        )

    def __post_init__(self) -> None:
        # Every column asks for these several times.
        self._total = self.weights.sum()
        self._n_rows = effective_size(self._total, self.weights @ self.weights) / self.design_effect

    def n_rows(self) -> float:
        """The effective sample size, given the weights and the design effect. It is at least 1."""
        return float(max(self._n_rows, 1))

    def share(self, is_counted: Array) -> float:
        """The weighted share of the rows in a (drawn rows,) mask."""
        return float(min(self.weights @ is_counted / self._total, 1))

    def shares_of(self, codes: Array, n_codes: int) -> Array:
        """(codes,) weighted shares of (drawn rows,) codes. Negative codes count from the end."""
        return np.asarray(np.bincount(codes % n_codes, self.weights, n_codes) / self._total)

    def commonest(self, values: Array) -> tuple[float, Any]:
        """The commonest value's weighted share of the filled cells, and that value.

        Some cell must be filled. Among numbers, the value is chosen by its unweighted count.
        """
        if values.dtype == object:
            codes, levels = factorize_objects(values)
            sizes = np.bincount(codes + 1, self.weights)[1:]
            return float(sizes.max() / sizes.sum()), levels[sizes.argmax()]
        is_filled = ~np.isnan(values)
        numbers, n_cells = np.unique(values[is_filled], return_counts=True)
        mode = numbers[n_cells.argmax()]
        return self.share(values == mode) / self.share(is_filled), mode


def describe_columns(
    drawn: Drawn,
    table: Table,
    positions: Iterable[int],
    cases: Cases,
    keeps_every_level: bool = False,
) -> list[Description]:
    """A description of the column at each of these positions, from the drawn rows.

    Identifiers and columns of no known kind get only their share of blanks. With
    ``keeps_every_level``, a level counts as known even if only one cluster has it.
    """
    dates = table.columns.dates_among(drawn.numeric)
    descriptions = []
    for position in positions:
        values = drawn_values(drawn, table, position)
        kind = "dates" if position in dates else _kind_of(table, position, values)
        scale = table.columns[position].time_scale
        if kind == "dates" and position not in dates:
            scale = "dates"
        is_blank = blanks_of(values)
        name = table.columns.names[position]
        plain = Description(
            name, kind, n_rows=float(cases.n_rows()), blank=cases.share(is_blank), scale=scale
        )
        if kind in ("numbers", "levels", "text") and (~is_blank).sum() > 1:
            plain = _with_values(plain, values, cases, keeps_every_level)
        elif kind == "dates" and scale == "dates" and values.dtype != object and not is_blank.all():
            plain = _with_start(plain, values, cases)
        descriptions.append(plain)
    return descriptions


def blanks_of(values: Array) -> Array:
    """A (rows,) mask of the missing cells. An infinite number counts as missing."""
    return np.asarray(pd.isna(values) if values.dtype == object else ~np.isfinite(values))


def _kind_of(table: Table, position: int, values: Array) -> ColumnKind:
    """How to watch a column that was not read as dates, though its text may yet spell them."""
    columns = table.columns
    if position in columns.text:
        return "text"
    if values.dtype == object and holds_dates(values):
        return "dates"
    if columns.skipped[position] is not None:
        return "identifier" if columns.skipped[position] in (IDENTIFIER, FREE_TEXT) else "other"
    if is_named_like_id(columns.names[position]):
        n_distinct = len(pd.unique(values))
        if n_distinct > _MANY_KEYS or n_distinct == len(values):
            return "identifier"
    return "levels" if values.dtype == object else "numbers"


def holds_dates(cells: Array) -> bool:
    """Whether most of the first filled cells are dates, as text or as objects."""
    some = cells[~pd.isna(cells)][:_CELLS_FOR_DATES]
    return sum(kind_of(str(cell)) == "date" for cell in some) > _MIN_SHARE_OF_DATES * len(some)


def _with_start(plain: Description, seconds: Array, cases: Cases) -> Description:
    """Adds the limits of a column of dates, given as (drawn rows,) seconds.

    A date is far if it precedes the first by more than a year, and by more than the column's span.
    No date is too late, since later loads have later dates.
    """
    first, last = _ends(np.sort(seconds[np.isfinite(seconds)]))
    limits = first - max(last - first, _YEAR), float(np.finfo(float).max)
    return replace(plain, limits=limits, strange=cases.share(is_far(seconds, limits)))


def _with_values(plain: Description, values: Array, cases: Cases, keeps_all: bool) -> Description:
    """Adds where the values lay to the description of a column of numbers, levels or text."""
    column = replace(plain, commonest=cases.commonest(values)[0])
    among = None
    if column.kind == "numbers":
        column = _with_numbers(column, values, cases)
    elif column.kind == "levels":
        among, strange, n_levels = _known_levels(values, cases, keeps_all)
        column = replace(column, known=among, strange=strange, distinct=n_levels / len(values))
        if not among:
            return column
        shares = cases.shares_of(bins_of(values, np.empty(0), among), len(among) + 2)
        column = replace(column, shares=shares[:OTHER].round(6))
    else:
        words = _common_words(values)
        column = replace(column, known=words, strange=uncommon_words(values, words)[0])
        values = lengths_of(values)
    distribution = distribution_of(values, cases.weights, among)
    n_rows = max(distribution.n_rows / cases.design_effect, 1)
    return replace(column, distribution=replace(distribution, n_rows=n_rows))


def _with_numbers(column: Description, values: Array, cases: Cases) -> Description:
    """Adds a numeric column's limits, and its common numbers with their shares."""
    in_order = np.sort(values[np.isfinite(values)])
    limits = _limits(in_order)
    strange = cases.share(is_far(values, limits))
    is_new = in_order[1:] != in_order[:-1]
    distinct = (1 + int(np.count_nonzero(is_new))) / len(values)
    column = replace(column, limits=limits, strange=strange, distinct=distinct, shares=np.empty(0))
    fewest = max(math.ceil(COMMON_VALUE * len(values)), 2)
    # Among sorted numbers, one occurs `fewest` times if it is the same `fewest - 1` places later.
    later = in_order[fewest - 1 :]
    numbers = later[later == in_order[: len(later)]]
    if len(numbers) == 0:
        return column
    numbers = np.unique(numbers)
    column = replace(column, common=tuple(numbers.tolist()))
    shares = cases.shares_of(codes_among(values, column.common), len(numbers) + 2)
    return replace(column, shares=shares[:OTHER].round(6))


def lengths_of(cells: Array) -> Array:
    """The (rows,) number of characters in each cell, or NaN where it is missing."""
    return np.array([np.nan if cell is None else len(str(cell)) for cell in cells], float)


def _words_of(cells: Array) -> list[list[str]]:
    """The lower-case words of some evenly spaced filled cells, without numbers or punctuation."""
    filled = cells[~pd.isna(cells)]
    some = filled[:: len(filled) // _CELLS_FOR_WORDS + 1]
    tokens = (_WORD.findall(str(cell)[:MAX_CHARACTERS].lower()) for cell in some)
    return [[word for word in words if word[0].isalpha() or word[-1].isalpha()] for words in tokens]


def _common_words(cells: Array) -> list[str]:
    """The words that many distinct cells hold, the commonest first. Copies of a cell count once."""
    texts = dict.fromkeys(map(tuple, _words_of(cells)))
    counts = Counter(word for words in texts for word in dict.fromkeys(words))
    fewest = max(_COMMON_WORD_SHARE * len(texts), _MIN_CELLS)
    return [word for word, n_cells in counts.most_common(_MAX_WORDS) if n_cells >= fewest]


def uncommon_words(cells: Array, common: list[str]) -> tuple[float, int]:
    """The mean share of a cell's words that are not ``common``, and the number of cells read.

    A filled cell without any word counts as wholly uncommon.
    """
    known = set(common)
    shares = [
        sum(word not in known for word in words) / len(words) if words else 1.0
        for words in _words_of(cells)
    ]
    return float(np.mean(shares)), len(shares)


def _ends(in_order: Array) -> list[float]:
    """The least and the greatest of some sorted numbers, once both tails are trimmed."""
    n_beyond = int(_TAIL_SHARE * len(in_order))
    return list(in_order[[n_beyond, -1 - n_beyond]].tolist())


def _limits(in_order: Array) -> tuple[float, float]:
    """The low and the high limit beyond which a number is far, from sorted finite numbers."""
    low, high = _ends(in_order)
    margin = _MARGIN * high - _MARGIN * low  # high - low could overflow
    # Amounts of one sign are also far when they change sign, or when they shrink well under the
    # smallest, as they do in a larger unit.
    largest = float(np.finfo(float).max)
    floor = _SHRUNK * low if low >= 0 else -largest
    ceiling = _SHRUNK * high if low < 0 and high <= 0 else largest
    return max(low - margin, floor), min(high + margin, ceiling)


def is_far(values: Array, limits: tuple[float, ...]) -> Array:
    """A (rows,) mask of the finite values that lie outside the (low, high) limits."""
    low, high = limits
    return np.asarray(np.isfinite(values) & ((values < low) | (values > high)))


def _known_levels(values: Array, cases: Cases, keeps_all: bool) -> tuple[list[str], float, int]:
    """The levels to keep, the share of later rows that will have another, and the count of levels.

    Unless ``keeps_all``, a level is kept if it is in two clusters or more, and among the
    ``_MAX_LEVELS`` that are in the most. The share is the Good-Turing estimate (Good 1953), by
    clusters: that of the rows whose level would not be kept without their own cluster.
    """
    codes, levels = factorize_objects(values)
    width = cases.clusters.max() + 1
    level_and_cluster = codes * width + cases.clusters
    pairs = np.unique(level_and_cluster[codes >= 0])
    n_clusters = np.bincount(pairs // width)  # (levels,): how many clusters have each

    fewest = 1 if keeps_all else 2
    if not keeps_all and len(levels) > _MAX_LEVELS:
        fewest = np.sort(n_clusters)[-_MAX_LEVELS - 1] + 1
    strange = cases.share((codes >= 0) & (n_clusters[codes] <= fewest))
    return [str(level) for level in levels[n_clusters >= fewest]], strange, len(levels)


def pvalue_of_rise(was: float, n_before: float, now: float, n_after: float) -> float:
    """The p-value of a rise in a share, by Fisher's exact test. It is 1 if the share has not risen.

    ``n_before`` and ``n_after`` are the effective sample sizes behind ``was`` and ``now``.
    """
    if now <= was:
        return 1.0
    return shares_pvalue((was * n_before, n_before), (now * n_after, n_after), design_effect=1)


def _is_whole(column: Description) -> bool:
    """Whether the fields of a stored description agree with each other and with its kind."""
    bins = column.distribution
    if column.shares is not None and len(column.shares) != len(column.known or column.common):
        return False
    if bins is None:
        return True
    if column.kind == "levels":
        return bool(bins.levels and column.known)
    if column.kind == "numbers":
        return bool(column.limits and not column.known and not bins.levels)
    return not bins.levels


#: Reads a ``Description`` from its stored dict, with every field checked.
read_description = read.checked(
    read.record(
        Description,
        name=read.label,
        kind=read.one_of(ColumnKind),
        n_rows=read.between(1, 2**62, read.number),
        scale=read.optional(None, read.text),
        limits=read.checked(
            read.each(read.number), lambda ends: len(ends) in (0, 2), "it needs two"
        ),
        known=read.each(read.text, list),
        distribution=read.optional(None, read_distribution),
        common=read.each(read.number),
        shares=read.optional(None, read.array_between(0, 1)),
        **dict.fromkeys(["repeated", "distinct"], read.optional(None, read.share)),
        **dict.fromkeys(["blank", "commonest", "strange"], read.share),
    ),
    _is_whole,
    "its parts do not fit together",
)
