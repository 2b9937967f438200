"""A column's histogram, and tests of whether other values have moved away from it.

A column's *values* are a (rows,) array: floats for numbers, with NaN where a cell is missing, or
objects for levels, with None. Numbers are binned by *edges*, and levels get a bin each. Every
histogram ends with two more bins, ``OTHER`` and ``MISSING``. A *design effect* is the number of
rows that say as much as one independent row.

The file also has the helpers that take values, weights and clusters from a table's drawn rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_imbx._errors import format_numbers, listing, percent, quote
from pandas_imbx._intake.cells import Lookup
from pandas_imbx._intake.spellings import Spellings
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array, effective_size
from pandas_imbx._sample.sample import Drawn
from pandas_imbx._storage import readers as read

# The last two bins of every histogram, as indices from its end.
OTHER = -2  # levels without a bin of their own; in a Distribution of numbers, the zeros
MISSING = -1  # missing cells, and infinite numbers

_FLOAT32_STEP = 2.0**-23  # the machine epsilon of float32

# These are judgements.
_MAX_LEVELS = 24  # that get a bin of their own
_EDGE_SHARES = np.arange(1, 10) / 10  # A distribution of numbers has its edges at the deciles.
_MAX_NUDGES_IN_A_BIN = 1_000  # An edge moves by at most the narrowest bin's width over this.

# When a shift is put down to another unit. These are judgements too, and only choose the words.
_MIN_QUANTILES = 4  # that must all move by one factor
_LEAST_FACTOR = 2  # That of pounds and kilograms is 2.2.
_SPREAD_OF_FACTORS = 0.3  # the share by which one quantile's factor may differ from their median

#: The sentence that follows a message about new levels, if ``are_respelt``.
SPELT_ANOTHER_WAY = "They are known levels, spelt another way."


@dataclass(frozen=True, eq=False)
class Distribution:
    """A feature's histogram over all classes. It has edges or levels, and never both."""

    edges: Array  # (edges,) rising, between the bins of a numeric feature's non-zero values
    levels: list[str]  # the commonest of a nominal feature, in the order of their bins
    shares: Array  # (bins,) of the rows; the last two bins are OTHER and MISSING
    n_rows: float  # the effective sample size behind those shares


class Shift(NamedTuple):
    """One way in which a column's values may have moved, with the words for a message."""

    size: float  # a share of the rows
    pvalue: float  # of so large a shift by chance
    was: str  # a phrase that follows the column's name, such as "was 0 on 5% of the rows"
    now: str  # its counterpart, such as "is 0 on 40%"
    meaning: str  # a sentence with the cause, if the evidence points to one; else empty
    is_of_blanks: bool = False  # whether it is the rise in missing cells


def drawn_values(drawn: Drawn, table: Table, position: int, as_codes: bool = False) -> Array:
    """One column's (drawn rows,) values: floats, or objects for levels or text.

    An ordered category gives its levels, since another frame may code them otherwise. With
    ``as_codes`` it gives its codes, as floats.
    """
    columns = table.columns
    if position in columns.others:
        return drawn.others[:, np.searchsorted(columns.others, position)]
    if position in columns.text and position not in columns.nominal:
        return drawn.text[:, np.searchsorted(columns.text, position)]
    if position in columns.nominal:
        return drawn.nominal[:, np.searchsorted(columns.nominal, position)]
    values = drawn.numeric[:, np.searchsorted(columns.numeric, position)].astype(float)
    column = columns.built.get(position)
    if column and column.is_ordered and not as_codes:
        levels = np.fromiter([*column.levels, None], object)
        return np.asarray(levels[np.nan_to_num(values, nan=-1).astype(np.intp)])
    return np.asarray(values + float(columns.origins.get(position, 0)))


def rows_stood_for(drawn: Drawn, table: Table) -> Array:
    """(drawn rows,) sampling weights: how many of the table's rows each drawn row stands for.

    Rows are drawn within classes, so this is the inverse of each class's sampling fraction.
    """
    return np.asarray((table.classes.counts / np.bincount(drawn.y))[drawn.y])


def choose_bins(values: Array, edge_shares: Any) -> tuple[Array, list[str]]:
    """The edges and the levels of a histogram for (rows,) values. At least one of the two is empty.

    Numbers get their distinct quantiles at ``edge_shares`` as edges. Objects get their commonest
    levels, as text, with the commonest first.
    """
    if values.dtype == object:
        codes, levels = pd.factorize(values)
        sizes = np.bincount(codes + 1)[1:]  # Missing cells have the code -1.
        commonest = np.argsort(-sizes, kind="stable")[:_MAX_LEVELS]
        return np.empty(0), [str(level) for level in levels[commonest]]
    present = np.sort(values[np.isfinite(values)])  # several times as fast as np.quantile
    if len(present) == 0:
        return np.empty(0), []
    ranks = np.multiply(edge_shares, len(present) - 1).astype(np.intp)
    return np.unique(present[ranks]), []


def count_bins(edges: Array, levels: list[str]) -> int:
    """The number of bins that these edges or levels make, with ``OTHER`` and ``MISSING``."""
    return max(len(edges) + 1, len(levels)) + 2


def bins_of(values: Array, edges: Array, levels: list[str]) -> Array:
    """The (rows,) bin of each value, which is negative for ``OTHER`` and ``MISSING``.

    A number that lies on an edge belongs to the bin below it.
    """
    if levels or values.dtype == object:
        codes, present = pd.factorize(values)
        positions = Lookup(levels).positions(map(str, present), OTHER)
        return np.asarray(np.append(positions, MISSING)[codes])
    # Edges are nudged up, so that a fraction on one stays in its bin if either becomes float32.
    largest_nudge = np.diff(edges).min(initial=np.inf) / _MAX_NUDGES_IN_A_BIN
    is_fraction = edges % 1 > 0
    edges = edges + np.minimum(np.abs(edges) * _FLOAT32_STEP, largest_nudge) * is_fraction
    n_edges_below = (values > edges[:, None]).sum(axis=0, dtype=np.int8).astype(np.intp)
    return np.where(np.isfinite(values), n_edges_below, MISSING)


def distribution_of(values: Array, weights: Array, among: list[str] | None = None) -> Distribution:
    """The histogram of (rows,) values with (rows,) weights.

    If ``among`` is given, only levels in it get a bin of their own.
    """
    if values.dtype == object:
        # Levels look commoner on the rows for which they were chosen, so other rows count them.
        chooses = random_half(len(values))
        fills = ~chooses
    else:
        chooses = values != 0
        fills = np.ones(len(values), bool)
    edges, levels = choose_bins(values[chooses], _EDGE_SHARES)
    if among is not None:
        # One level always stays, since a histogram without levels is taken to be of numbers.
        levels = [level for level in levels if level in among] or among[:1]
    shares, n_rows = _fill(values[fills], weights[fills], edges, levels)
    return Distribution(edges, levels, shares.round(5), n_rows)


@lru_cache(maxsize=2)
def random_half(n_rows: int) -> Array:
    """A fixed (rows,) mask of a random half of the rows. It is cached, so never write to it.

    Every other row would be no fair half of a table whose rows alternate.
    """
    return np.asarray(np.random.default_rng(0).permutation(n_rows) % 2 == 0)


def distribution_bins(values: Array, edges: Array, levels: list[str]) -> Array:
    """The (rows,) bin of each value, as an index from 0 into ``Distribution.shares``.

    Unlike ``bins_of``, it gives zeros their own bin, because another unit leaves them as they are.
    """
    bins = bins_of(values, edges, levels)
    if not levels:
        bins[values == 0] = OTHER
    return bins % count_bins(edges, levels)


def _fill(values: Array, weights: Array, edges: Array, levels: list[str]) -> tuple[Array, float]:
    """The (bins,) weighted shares of the values, and the effective sample size behind them."""
    bins = distribution_bins(values, edges, levels)
    shares = np.bincount(bins, weights, count_bins(edges, levels)) / weights.sum()
    return shares, float(effective_size(weights.sum(), weights @ weights))


def moved_share(
    was: Array, n_before: float, now: Array, n_after: float, allowance: float
) -> tuple[float, float]:
    """The share of the rows that have moved between two histograms, and its p-value.

    The share is the total variation distance, less the part that sampling noise explains. The
    p-value is McDiarmid's bound on how far chance takes that distance beyond its mean.

    Parameters
    ----------
    was, now : (bins,) arrays
        Shares of the rows. If they sum to less than 1, only the rows in these bins are compared.
    n_before, n_after : float
        The effective sample size of each side, with any rows that are in none of these bins.
    allowance : float
        A share that is taken off the distance first, because something else explains it.
    """
    if not (was.any() and now.any()):
        return 0.0, 1.0
    n_before, n_after = n_before * was.sum(), n_after * now.sum()
    was, now = was / was.sum(), now / now.sum()
    distance = max(np.abs(was - now).sum() / 2 - allowance, 0)
    variance = 1 / n_before + 1 / n_after
    pooled = (was * n_before + now * n_after) / (n_before + n_after)
    # The bins' standard errors bound the mean distance between two samples of one distribution.
    by_chance = np.sqrt(np.maximum(pooled * (1 - pooled), 0) * variance).sum() / 2
    pvalue = np.exp(-2 * max(distance - by_chance, 0) ** 2 / variance)
    return float(np.sqrt(max(distance**2 - by_chance**2, 0))), float(pvalue)


def shifts(
    before: Distribution, values: Array, weights: Array, design_effect: float, allowance: float
) -> Iterator[Shift]:
    """Yields each way in which new values may have left a histogram, significant or not.

    The rise in missing cells comes first. Levels then give the rise in other levels, and the level
    whose share has changed most. Numbers give the Kolmogorov-Smirnov distance of those that are not
    0, taken at the edges, and the change in zeros. The total variation distance comes last.

    Parameters
    ----------
    before : Distribution
        Its ``n_rows`` must not allow for the design effect yet.
    values, weights : (rows,) arrays
    design_effect : float
        It applies to both sides.
    allowance : float
        The share of the rows that other class shares could have moved. It is taken off each size.
    """
    shares, n_rows = _fill(values, weights, before.edges, before.levels)

    def shift(
        size: float,
        *,
        was: str,
        now: str,
        meaning: str = "",
        compared_before: float = 1,
        compared_now: float = 1,
    ) -> Shift:
        """Tests a difference by Hoeffding's bound, two-sided, with a union bound over the bins.

        ``compared_before`` and ``compared_now`` are the shares of each side's rows that it is over.
        """
        n_before, n_after = before.n_rows * compared_before, n_rows * compared_now
        variance = design_effect * (1 / n_before + 1 / n_after)
        size = max(size - allowance, 0)
        pvalue = min(2 * len(shares) * np.exp(-2 * size**2 / variance), 1)
        return Shift(size, pvalue, was=was, now=now, meaning=meaning)

    def total_variation() -> Shift:
        """Tests the filled cells over all their bins at once."""
        size, pvalue = moved_share(
            was=before.shares[:MISSING],
            n_before=before.n_rows / design_effect,
            now=shares[:MISSING],
            n_after=n_rows / design_effect,
            allowance=allowance,
        )
        moved = f"has about {percent(size)} of its rows on other values"
        return Shift(size, pvalue, was="was spread in one way", now=moved, meaning="")

    was, now = before.shares[MISSING], shares[MISSING]
    more_blanks = shift(
        now - was,
        was=f"was missing on {percent(was)} of the rows",
        now=f"is missing on {percent(now)}",
    )
    yield more_blanks._replace(is_of_blanks=True)

    if before.levels:
        others = pd.unique(values[bins_of(values, before.edges, before.levels) == OTHER])
        was, now = before.shares[OTHER], shares[OTHER]
        usual = listing(before.levels, most=3)
        yield shift(
            now - was,
            was=f"had values other than {usual} on {percent(was)} of the rows",
            now=f"has them on {percent(now)}, such as {listing(others[:2])}",
            meaning=SPELT_ANOTHER_WAY if are_respelt(others, before.levels) else "",
        )
        most_changed = int(np.abs(before.shares - shares)[: len(before.levels)].argmax())
        was, now = before.shares[most_changed], shares[most_changed]
        yield shift(
            abs(was - now),
            was=f"was {quote(before.levels[most_changed])} on {percent(was)} of the rows",
            now=f"is that on {percent(now)}",
        )
        yield total_variation()
        return

    nonzero_before, nonzero_now = before.shares[:OTHER].sum(), shares[:OTHER].sum()
    if nonzero_before and nonzero_now and len(before.edges):
        gaps = (before.shares[:OTHER] / nonzero_before - shares[:OTHER] / nonzero_now).cumsum()
        sideways = shift(
            np.abs(gaps).max(),
            was="",
            now="",
            compared_before=nonzero_before,
            compared_now=nonzero_now,
        )
        if sideways.pvalue < 1:  # Only a shift that may fail needs words, and they cost a sort.
            edges = choose_bins(values[values != 0], _EDGE_SHARES)[0]
            ends = format_numbers(*before.edges[[0, -1]], *edges[[0, -1]])
            sideways = sideways._replace(
                was=f"lay mostly {_between(*ends[:2])}",
                now=f"lies {_between(*ends[2:])}",
                meaning=_one_factor(before.edges, edges),
            )
        yield sideways

    was, now = before.shares[OTHER], shares[OTHER]
    lost_blanks = before.shares[MISSING] - shares[MISSING]
    meaning = ""
    if lost_blanks >= (now - was) / 2 > 0:
        meaning = "Its blanks have gone, so they may have been filled with 0."
    yield shift(
        abs(now - was),
        was=f"was 0 on {percent(was)} of the rows",
        now=f"is 0 on {percent(now)}",
        meaning=meaning,
    )
    yield total_variation()


def _between(low: str, high: str) -> str:
    return f"at {low}" if low == high else f"between {low} and {high}"


def _one_factor(was: Array, now: Array) -> str:
    """A sentence that suggests another unit, if all the quantiles have moved by about one factor.

    ``was`` and ``now`` are the edges of two histograms. Without such a factor the result is empty.
    """
    if len(was) < _MIN_QUANTILES or len(now) < _MIN_QUANTILES or was[-1] == 0:
        return ""
    now = np.interp(np.linspace(0, 1, len(was)), np.linspace(0, 1, len(now)), now)
    is_large = np.abs(was) >= np.abs(was).max() / 10  # The ratio of two small ones is mostly noise.
    ratios = now[is_large] / was[is_large]
    factor = float(np.median(ratios))
    if factor <= 0 or 1 / _LEAST_FACTOR < factor < _LEAST_FACTOR:
        return ""
    if np.abs(ratios / factor - 1).max() > _SPREAD_OF_FACTORS:
        return ""
    (times,) = format_numbers(factor, digits=2)
    return f"Its values are about {times} times as large, as in another unit."


def are_respelt(cells: Array, levels: list[str]) -> bool:
    """Whether the first of these cells is another spelling of one of the levels."""
    return len(cells) > 0 and Spellings(levels).position(cells[0]) >= 0


def clusters_of(drawn: Drawn) -> Array:
    """(drawn rows,) codes, one for each group. A row without a group is a cluster by itself."""
    groups = pd.factorize(drawn.groups)[0]
    return np.where(groups < 0, len(groups) + np.arange(len(groups)), groups)


def mean_group_size(drawn: Drawn, n_rows: int) -> float:
    """Estimates the size of a random row's group, in a table of ``n_rows``. It is 1 without groups.

    This is the size-weighted mean: 1, plus the ordered pairs of rows within groups for each row.
    """
    groups = pd.factorize(drawn.groups)[0]
    sizes = np.bincount(groups + 1)[1:]
    n_drawn = len(groups)
    # At a sampling fraction f, a row is drawn with probability f and a pair with f**2. So the pairs
    # for each drawn row are divided by f.
    pairs_per_drawn_row = sizes @ (sizes - 1) / n_drawn
    return 1 + float(pairs_per_drawn_row * n_rows / n_drawn)


def read_distribution(stored: Any) -> Distribution:
    """A ``Distribution`` from its stored dict, with every field checked."""
    readers = BINS | {"shares": read.array_between(0, 1), "n_rows": read.at_least_one}
    distribution = Distribution(**read.fields(stored, readers))
    require_bins(distribution, len(distribution.shares))
    return distribution


def require_bins(binned: Any, n_bins: int) -> None:
    """Raises ValueError unless a stored record's edges rise, and it has ``n_bins`` bins."""
    if n_bins != count_bins(binned.edges, binned.levels):
        raise ValueError("its arrays differ in length")
    if (binned.edges[1:] <= binned.edges[:-1]).any():
        raise ValueError("its edges are out of order")


#: The readers of the two stored fields that define bins, in a ``Distribution`` or a ``Signal``.
BINS = {"edges": read.array(1), "levels": read.each(read.text, list)}
