"""What each column of a table looked like, and which of some later cells are strange to it."""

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

DESCRIBED_ROWS = 10_000  # They show a change in a share of a few parts in a hundred.
# A number is far if it lies beyond the range of all but this share at each end, by half of that
# range. benchmarks/gate.py measures the false alarms that follow.
_TAIL_SHARE, _MARGIN = 0.001, 0.5
_MAX_LEVELS = 500
COMMON_VALUE = 0.01  # of the rows. So there are at most a hundred in a column.
_YEAR = (
    365 * 86_400
)  # seconds. A date is far if it lies so long before the start, or its whole span.
# A word is common if it is in this share of the different cells, and in at least so many.
_COMMON_WORD_SHARE, _MIN_CELLS = 0.02, 10
_MAX_WORDS, _CELLS_FOR_WORDS = 100, 2_000
_WORD = re.compile(TOKEN)
_MANY_KEYS = 50  # With fewer values, a column such as store_id is rather a category.
_MIN_SHARE_OF_DATES, _CELLS_FOR_DATES = 0.5, 200


@dataclass(frozen=True, eq=False)
class Description(StoredRecord):
    """One column. Shares are of all its cells, unless they say otherwise."""

    name: Any
    kind: ColumnKind
    n_rows: float  # independent and of equal weight, that would fix the shares as well
    blank: float
    scale: str | None = None  # of times
    commonest: float = 1.0  # the share of the filled cells that have the commonest value
    strange: float = 0.0  # the far numbers, unknown levels or uncommon words of sound rows
    limits: tuple[float, ...] = ()  # beyond which a number or a date is far
    known: list[str] = field(default_factory=list)  # levels, or common words
    distribution: Distribution | None = None  # for text, of its length
    repeated: float | None = None  # of the cells of a date or an identifier, if it was counted
    # An older profile lacks these.
    common: tuple[float, ...] = ()  # numbers, in rising order
    shares: Array | None = None  # of those, or of the known levels
    distinct: float | None = None  # the different values in the sample, as a share of its rows


def codes_among(values: Array, labels: Sequence[Any]) -> Array:
    """Each value's position among some levels or rising numbers; else ``OTHER`` or ``MISSING``."""
    if values.dtype == object:
        return bins_of(values, np.empty(0), list(labels))
    # A load may have rounded them to float32.
    with np.errstate(over="ignore", under="ignore"):
        known, rounded = np.array([*labels, np.nan], np.float32), values.astype(np.float32)
    nearest = np.searchsorted(known[:-1], rounded)
    codes = np.where(known[nearest] == rounded, nearest, OTHER)
    return np.where(np.isfinite(values), codes, MISSING)


@dataclass
class Cases:
    """The sampled rows that are described."""

    weights: Array  # how much of the table each stands for
    clusters: Array
    design_effect: float  # how many of them count as one independent row

    @classmethod
    def of(cls, drawn: Drawn, table: Table, rows_per_group: float, is_weighted: bool) -> "Cases":
        weights = rows_stood_for(drawn, table) * (drawn.weights if is_weighted else 1)
        # A sample has fewer rows of each group than the table has.
        drawn_share = min(len(weights) / table.classes.counts.sum(), 1)
        return cls(
            weights / weights.max(), clusters_of(drawn), 1 + (rows_per_group - 1) * drawn_share
        )

    def __post_init__(self) -> None:
        """Every column asks for these several times."""
        self._total = self.weights.sum()
        self._n_rows = effective_size(self._total, self.weights @ self.weights) / self.design_effect

    def n_rows(self) -> float:
        return float(max(self._n_rows, 1))

    def share(self, is_counted: Array) -> float:
        return float(min(self.weights @ is_counted / self._total, 1))

    def shares_of(self, codes: Array, n_codes: int) -> Array:
        """Negative codes count from the end."""
        return np.asarray(np.bincount(codes % n_codes, self.weights, n_codes) / self._total)

    def commonest(self, values: Array) -> tuple[float, Any]:
        """The commonest value's share of the filled cells, and that value."""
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
        plain = Description(name, kind, float(cases.n_rows()), cases.share(is_blank), scale)
        if kind in ("numbers", "levels", "text") and (~is_blank).sum() > 1:
            plain = _with_values(plain, values, cases, keeps_every_level)
        elif kind == "dates" and scale == "dates" and values.dtype != object and not is_blank.all():
            plain = _with_start(plain, values, cases)
        descriptions.append(plain)
    return descriptions


def blanks_of(values: Array) -> Array:
    return np.asarray(pd.isna(values) if values.dtype == object else ~np.isfinite(values))


def _kind_of(table: Table, position: int, values: Array) -> ColumnKind:
    columns = table.columns
    if position in columns.text:
        return "text"
    if values.dtype == object and holds_dates(values):
        return "dates"
    if columns.skipped[position] is not None:
        return "identifier" if columns.skipped[position] in (IDENTIFIER, FREE_TEXT) else "other"
    if is_named_like_id(columns.names[position]):
        n_keys = len(pd.unique(values))
        if n_keys > _MANY_KEYS or n_keys == len(values):
            return "identifier"
    return "levels" if values.dtype == object else "numbers"


def holds_dates(cells: Array) -> bool:
    """As text or as objects. A few slips leave a column what it is."""
    some = cells[~pd.isna(cells)][:_CELLS_FOR_DATES]
    return sum(kind_of(str(cell)) == "date" for cell in some) > _MIN_SHARE_OF_DATES * len(some)


def _with_start(plain: Description, seconds: Array, cases: Cases) -> Description:
    first, last = _ends(np.sort(seconds[np.isfinite(seconds)]))
    limits = first - max(last - first, _YEAR), float(np.finfo(float).max)
    return replace(plain, limits=limits, strange=cases.share(is_far(seconds, limits)))


def _with_values(plain: Description, values: Array, cases: Cases, keeps_all: bool) -> Description:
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
    in_order = np.sort(values[np.isfinite(values)])
    limits = _limits(in_order)
    strange = cases.share(is_far(values, limits))
    is_new = in_order[1:] != in_order[:-1]
    distinct = (1 + int(np.count_nonzero(is_new))) / len(values)
    column = replace(column, limits=limits, strange=strange, distinct=distinct, shares=np.empty(0))
    fewest = max(math.ceil(COMMON_VALUE * len(values)), 2)
    later = in_order[fewest - 1 :]
    numbers = later[later == in_order[: len(later)]]
    if len(numbers) == 0:
        return column
    numbers = np.unique(numbers)
    column = replace(column, common=tuple(numbers.tolist()))
    shares = cases.shares_of(codes_among(values, column.common), len(numbers) + 2)
    return replace(column, shares=shares[:OTHER].round(6))


def lengths_of(cells: Array) -> Array:
    return np.array([np.nan if cell is None else len(str(cell)) for cell in cells], float)


def _words_of(cells: Array) -> list[list[str]]:
    """Of a few thousand filled cells, without their numbers and punctuation."""
    filled = cells[~pd.isna(cells)]
    some = filled[:: len(filled) // _CELLS_FOR_WORDS + 1]
    tokens = (_WORD.findall(str(cell)[:MAX_CHARACTERS].lower()) for cell in some)
    return [[word for word in words if word[0].isalpha() or word[-1].isalpha()] for words in tokens]


def _common_words(cells: Array) -> list[str]:
    texts = dict.fromkeys(map(tuple, _words_of(cells)))
    counts = Counter(word for words in texts for word in dict.fromkeys(words))
    fewest = max(_COMMON_WORD_SHARE * len(texts), _MIN_CELLS)
    return [word for word, n_cells in counts.most_common(_MAX_WORDS) if n_cells >= fewest]


def uncommon_words(cells: Array, common: list[str]) -> tuple[float, int]:
    """The mean share of a cell's words that are not common, and the cells that it is over."""
    known = set(common)
    shares = [
        sum(word not in known for word in words) / len(words) if words else 1.0
        for words in _words_of(cells)
    ]
    return float(np.mean(shares)), len(shares)


def _ends(in_order: Array) -> list[float]:
    n_beyond = int(_TAIL_SHARE * len(in_order))
    return list(in_order[[n_beyond, -1 - n_beyond]].tolist())


def _limits(in_order: Array) -> tuple[float, float]:
    low, high = _ends(in_order)
    margin = _MARGIN * high - _MARGIN * low
    # Amounts are also far when they change sign, or shrink as they do in a larger unit.
    largest = float(np.finfo(float).max)
    floor = _MARGIN * low if low >= 0 else -largest
    ceiling = _MARGIN * high if low < 0 and high <= 0 else largest
    return max(low - margin, floor), min(high + margin, ceiling)


def is_far(values: Array, limits: tuple[float, ...]) -> Array:
    low, high = limits
    return np.asarray(np.isfinite(values) & ((values < low) | (values > high)))


def _known_levels(values: Array, cases: Cases, keeps_all: bool) -> tuple[list[str], float, int]:
    """The levels to keep, the share of later rows that will have another, and the number of all.

    That share is the one whose level would not be kept without their own cluster (Good 1953).
    """
    codes, levels = factorize_objects(values)
    width = cases.clusters.max() + 1
    pairs = np.unique((codes * width + cases.clusters)[codes >= 0])
    n_clusters = np.bincount(pairs // width)

    fewest = 1 if keeps_all else 2
    if not keeps_all and len(levels) > _MAX_LEVELS:
        fewest = np.sort(n_clusters)[-_MAX_LEVELS - 1] + 1
    strange = cases.share((codes >= 0) & (n_clusters[codes] <= fewest))
    return [str(level) for level in levels[n_clusters >= fewest]], strange, len(levels)


def pvalue_of_rise(was: float, n_before: float, now: float, n_after: float) -> float:
    """Of so large a rise in a share, between two sets of independent rows."""
    if now <= was:
        return 1.0
    return shares_pvalue((was * n_before, n_before), (now * n_after, n_after), 1)


def _is_whole(column: Description) -> bool:
    bins = column.distribution
    if column.shares is not None and len(column.shares) != len(column.known or column.common):
        return False
    if bins is None:
        return True
    if column.kind == "levels":
        return bool(bins.levels and column.known)
    return not bins.levels and (
        column.kind != "numbers" or bool(column.limits and not column.known)
    )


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
