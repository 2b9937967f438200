"""What each column of a table looked like, and which of some later cells are strange to it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pandas_imbx._intake.cells import MOST_CHARACTERS, TOKEN, kind_of
from pandas_imbx._intake.columns import FREE_TEXT, IDENTIFIER
from pandas_imbx._intake.dtypes import factorize_objects
from pandas_imbx._intake.survey import is_named_like_id
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array, effective_size, shares_pvalue
from pandas_imbx._profile.bins import (
    Distribution,
    clusters_of,
    distribution_of,
    drawn_values,
    read_distribution,
    rows_stood_for,
)
from pandas_imbx._sample.sample import Drawn
from pandas_imbx._storage import readers as read

ColumnKind: TypeAlias = Literal["numbers", "levels", "text", "dates", "identifier", "other"]

DESCRIBED_ROWS = 10_000  # They show a change in a share of a few parts in a hundred.
# A number is far if it lies beyond the range of all but this share at each end, by half of that
# range. benchmarks/gate.py measures the false alarms that follow.
_ENDS, _MARGIN = 0.001, 0.5
_MOST_LEVELS = 500
# A word is common if it is in this share of the different cells, and in at least so many.
_COMMON, _FEWEST_CELLS = 0.02, 10
_MOST_WORDS, _CELLS_FOR_WORDS = 100, 2_000
_WORD = re.compile(TOKEN)
_MANY_KEYS = 50  # With fewer values, a column such as store_id is rather a category.
_MOSTLY, _CELLS_FOR_DATES = 0.5, 200


@dataclass(frozen=True, eq=False)
class Description:
    """One column. Shares are of all its cells, unless they say otherwise."""

    name: Any
    kind: ColumnKind
    n_rows: float  # independent and of equal weight, that would fix the shares as well
    blank: float
    scale: str | None = None  # of times
    commonest: float = 1.0  # the share of the filled cells that have the commonest value
    strange: float = 0.0  # the far numbers, unknown levels or uncommon words of sound rows
    limits: tuple[float, ...] = ()  # beyond which a number is far
    known: list[str] = field(default_factory=list)  # levels, or common words
    distribution: Distribution | None = None  # for text, of its length
    repeated: float | None = None  # of the cells of a date or an identifier, if it was counted


@dataclass(frozen=True)
class Cases:
    """The sampled rows that are described."""

    weights: Array  # how much of the table each stands for
    clusters: Array
    together: float  # how many of them count as one

    @classmethod
    def of(cls, drawn: Drawn, table: Table, rows_per_group: float, is_weighted: bool) -> "Cases":
        weights = rows_stood_for(drawn, table) * (drawn.weights if is_weighted else 1)
        # A sample has fewer rows of each group than the table has.
        drawn_share = min(len(weights) / table.classes.counts.sum(), 1)
        return cls(
            weights / weights.max(), clusters_of(drawn), 1 + (rows_per_group - 1) * drawn_share
        )

    def n_rows(self) -> float:
        return max(
            effective_size(self.weights.sum(), self.weights @ self.weights) / self.together, 1.0
        )

    def share(self, is_counted: Array) -> float:
        return float(min(self.weights @ is_counted / self.weights.sum(), 1))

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
        scale = table.columns.time_scales.get(position)
        if kind == "dates" and position not in dates:
            scale = "dates"
        is_blank = blanks_of(values)
        name = table.columns.names[position]
        plain = Description(name, kind, float(cases.n_rows()), cases.share(is_blank), scale)
        if kind in ("numbers", "levels", "text") and (~is_blank).sum() > 1:
            plain = _with_values(plain, values, cases, keeps_every_level)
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
    if is_named_like_id(columns.names[position]) and len(pd.unique(values)) > _MANY_KEYS:
        return "identifier"
    return "levels" if values.dtype == object else "numbers"


def holds_dates(cells: Array) -> bool:
    """As text or as objects. A few slips leave a column what it is."""
    some = cells[~pd.isna(cells)][:_CELLS_FOR_DATES]
    return sum(kind_of(str(cell)) == "date" for cell in some) > _MOSTLY * len(some)


def _with_values(plain: Description, values: Array, cases: Cases, keeps_all: bool) -> Description:
    column = replace(plain, commonest=cases.commonest(values)[0])
    among = None
    if column.kind == "numbers":
        limits = _limits(values[np.isfinite(values)])
        column = replace(column, limits=limits, strange=cases.share(is_far(values, limits)))
    elif column.kind == "levels":
        among, strange = _known_levels(values, cases, keeps_all)
        column = replace(column, known=among, strange=strange)
        if not among:
            return column
    else:
        words = _common_words(values)
        column = replace(column, known=words, strange=uncommon_words(values, words)[0])
        values = lengths_of(values)
    distribution = distribution_of(values, cases.weights, among)
    n_rows = max(distribution.n_rows / cases.together, 1)
    return replace(column, distribution=replace(distribution, n_rows=n_rows))


def lengths_of(cells: Array) -> Array:
    return np.array([np.nan if cell is None else len(str(cell)) for cell in cells], float)


def _words_of(cells: Array) -> list[list[str]]:
    """Of a few thousand filled cells, without their numbers and punctuation."""
    filled = cells[~pd.isna(cells)]
    some = filled[:: len(filled) // _CELLS_FOR_WORDS + 1]
    tokens = (_WORD.findall(str(cell)[:MOST_CHARACTERS].lower()) for cell in some)
    return [[word for word in words if word[0].isalpha() or word[-1].isalpha()] for words in tokens]


def _common_words(cells: Array) -> list[str]:
    texts = dict.fromkeys(map(tuple, _words_of(cells)))
    counts = Counter(word for words in texts for word in dict.fromkeys(words))
    fewest = max(_COMMON * len(texts), _FEWEST_CELLS)
    return [word for word, n_cells in counts.most_common(_MOST_WORDS) if n_cells >= fewest]


def uncommon_words(cells: Array, common: list[str]) -> tuple[float, int]:
    """The mean share of a cell's words that are not common, and the cells that it is over."""
    known = set(common)
    shares = [
        sum(word not in known for word in words) / len(words) if words else 1.0
        for words in _words_of(cells)
    ]
    return float(np.mean(shares)), len(shares)


def _limits(present: Array) -> tuple[float, float]:
    n_beyond = int(_ENDS * len(present))
    low, high = np.sort(present)[[n_beyond, -1 - n_beyond]].tolist()
    margin = _MARGIN * high - _MARGIN * low
    # Amounts that were never near 0 are also far when they shrink, as they do in a larger unit.
    floor = _MARGIN * low if low > 0 else -np.inf
    largest = float(np.finfo(float).max)
    return max(low - margin, floor, -largest), min(high + margin, largest)


def is_far(values: Array, limits: tuple[float, ...]) -> Array:
    low, high = limits
    return np.asarray(np.isfinite(values) & ((values < low) | (values > high)))


def _known_levels(values: Array, cases: Cases, keeps_all: bool) -> tuple[list[str], float]:
    """The levels to keep, and the share of later rows that will have another.

    That is the share whose level would not be kept without their own cluster (Good 1953).
    """
    codes, levels = factorize_objects(values)
    width = cases.clusters.max() + 1
    pairs = np.unique((codes * width + cases.clusters)[codes >= 0])
    n_clusters = np.bincount(pairs // width)

    fewest = 1 if keeps_all else 2
    if not keeps_all and len(levels) > _MOST_LEVELS:
        fewest = np.sort(n_clusters)[-_MOST_LEVELS - 1] + 1
    strange = cases.share((codes >= 0) & (n_clusters[codes] <= fewest))
    return [str(level) for level in levels[n_clusters >= fewest]], strange


def pvalue_of_rise(was: float, n_before: float, now: float, n_after: float) -> float:
    """Of so large a rise in a share, between two sets of independent rows."""
    if now <= was:
        return 1.0
    return shares_pvalue((was * n_before, n_before), (now * n_after, n_after), 1)


read_description = read.record(
    Description,
    name=read.label,
    kind=read.one_of(ColumnKind),
    n_rows=read.between(1, 2**62, read.number),
    scale=read.optional(None, read.text),
    limits=read.checked(read.each(read.number), lambda ends: len(ends) in (0, 2), "it needs two"),
    known=read.each(read.text, list),
    distribution=read.optional(None, read_distribution),
    repeated=read.optional(None, read.share),
    **dict.fromkeys(["blank", "commonest", "strange"], read.share),
)
