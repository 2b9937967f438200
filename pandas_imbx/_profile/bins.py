"""Where the values of a column lie, as shares of a few bins, and how far other values lie off."""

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

OTHER, MISSING = -2, -1  # bins
_MAX_LEVELS = 24
_EDGE_SHARES = np.arange(1, 10) / 10
_FLOAT32_STEP = 2.0**-23
_MIN_QUANTILES = 4  # that must all move by one factor before another unit is named
_LEAST_FACTOR = 2  # That of pounds and kilograms is 2.2.
_SPREAD_OF_FACTORS = 0.3  # by which one quantile's factor may differ from the median's
SPELT_ANOTHER_WAY = "They are known levels, spelt another way."


@dataclass(frozen=True, eq=False)
class Distribution:
    """Where a feature's values lie, whatever the class."""

    edges: Array  # between the bins of a numeric feature
    levels: list[str]  # the commonest of a nominal one
    shares: Array  # of each bin; the last two are zeros or other levels, and missing cells
    n_rows: float  # the independent rows that would fix those shares as well


class Shift(NamedTuple):
    size: float  # a share of the rows
    pvalue: float  # of so large a shift by chance
    was: str
    now: str
    meaning: str  # a cause, if the evidence points to one
    is_of_blanks: bool = False


def drawn_values(drawn: Drawn, table: Table, position: int, as_codes: bool = False) -> Array:
    """Levels or numbers. An ordered category gives its levels, since its codes are its own."""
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
    """The rows of the table that each drawn row stands for."""
    return np.asarray((table.classes.counts / np.bincount(drawn.y))[drawn.y])


def choose_bins(values: Array, edge_shares: Any) -> tuple[Array, list[str]]:
    """The edges of numbers, or the commonest levels."""
    if values.dtype == object:
        codes, levels = pd.factorize(values)
        commonest = np.argsort(-np.bincount(codes + 1)[1:], kind="stable")[:_MAX_LEVELS]
        return np.empty(0), [str(level) for level in levels[commonest]]
    present = np.sort(values[np.isfinite(values)])  # several times as fast as np.quantile
    if len(present) == 0:
        return np.empty(0), []
    return np.unique(present[np.multiply(edge_shares, len(present) - 1).astype(np.intp)]), []


def count_bins(edges: Array, levels: list[str]) -> int:
    """With ``OTHER`` and ``MISSING``, which come last."""
    return max(len(edges) + 1, len(levels)) + 2


def bins_of(values: Array, edges: Array, levels: list[str]) -> Array:
    if levels or values.dtype == object:
        codes, present = pd.factorize(values)
        positions = Lookup(levels).positions(map(str, present), OTHER)
        return np.asarray(np.append(positions, MISSING)[codes])
    # A fraction that lies on an edge stays in its bin when either is rounded to float32.
    room = np.diff(edges).min(initial=np.inf) / 1_000
    edges = edges + np.minimum(np.abs(edges) * _FLOAT32_STEP, room) * (edges % 1 > 0)
    n_edges_below = (values > edges[:, None]).sum(axis=0, dtype=np.int8).astype(np.intp)
    return np.where(np.isfinite(values), n_edges_below, MISSING)


def distribution_of(values: Array, weights: Array, among: list[str] | None = None) -> Distribution:
    """``among`` limits the levels."""
    chooses = fills = np.ones(len(values), bool)
    if values.dtype == object:  # Levels look commoner on the rows for which they were chosen.
        chooses = random_half(len(values))
        fills = ~chooses
    else:
        chooses = values != 0
    edges, levels = choose_bins(values[chooses], _EDGE_SHARES)
    if among is not None:
        levels = [level for level in levels if level in among] or among[:1]
    shares, n_rows = _fill(values[fills], weights[fills], edges, levels)
    return Distribution(edges, levels, shares.round(5), n_rows)


@lru_cache(maxsize=2)
def random_half(n_rows: int) -> Array:
    """Every other row would be no fair half of a table whose rows alternate. Never write to it."""
    return np.asarray(np.random.default_rng(0).permutation(n_rows) % 2 == 0)


def distribution_bins(values: Array, edges: Array, levels: list[str]) -> Array:
    """From 0. Zeros get their own bin, because another unit leaves them as they are."""
    bins = bins_of(values, edges, levels)
    if not levels:
        bins[values == 0] = OTHER
    return bins % count_bins(edges, levels)


def _fill(values: Array, weights: Array, edges: Array, levels: list[str]) -> tuple[Array, float]:
    bins = distribution_bins(values, edges, levels)
    shares = np.bincount(bins, weights, count_bins(edges, levels)) / weights.sum()
    return shares, float(effective_size(weights.sum(), weights @ weights))


def moved_share(
    was: Array, n_before: float, now: Array, n_after: float, allowance: float
) -> tuple[float, float]:
    """The share of the rows that are in other bins, less chance's part in that, and its p-value.

    This is the total variation distance, with McDiarmid's bound on how far chance takes it.
    """
    if not (was.any() and now.any()):
        return 0.0, 1.0
    n_before, n_after = n_before * was.sum(), n_after * now.sum()
    was, now = was / was.sum(), now / now.sum()
    distance = max(np.abs(was - now).sum() / 2 - allowance, 0)
    variance = 1 / n_before + 1 / n_after
    pooled = (was * n_before + now * n_after) / (n_before + n_after)
    by_chance = np.sqrt(np.maximum(pooled * (1 - pooled), 0) * variance).sum() / 2
    pvalue = np.exp(-2 * max(distance - by_chance, 0) ** 2 / variance)
    return float(np.sqrt(max(distance**2 - by_chance**2, 0))), float(pvalue)


def shifts(
    before: Distribution, values: Array, weights: Array, design_effect: float, allowance: float
) -> Iterator[Shift]:
    """``allowance`` is what other class shares could explain. P-values are Hoeffding's bound."""
    shares, n_rows = _fill(values, weights, before.edges, before.levels)

    def shift(
        size: float, was_among: float, now_among: float, was: str, now: str, meaning: str
    ) -> Shift:
        variance = design_effect * (1 / (before.n_rows * was_among) + 1 / (n_rows * now_among))
        size = max(size - allowance, 0)
        return Shift(
            size, min(2 * len(shares) * np.exp(-2 * size**2 / variance), 1), was, now, meaning
        )

    def spread_out() -> Shift:
        n_before, n_after = before.n_rows / design_effect, n_rows / design_effect
        size, pvalue = moved_share(before.shares[:-1], n_before, shares[:-1], n_after, allowance)
        moved = f"has about {percent(size)} of its rows on other values"
        return Shift(size, pvalue, "was spread in one way", moved, "")

    was, now = before.shares[MISSING], shares[MISSING]
    words = f"was missing on {percent(was)} of the rows", f"is missing on {percent(now)}"
    yield shift(now - was, 1, 1, *words, "")._replace(is_of_blanks=True)
    was_among, now_among = before.shares[:OTHER].sum(), shares[:OTHER].sum()
    if before.levels:
        others = pd.unique(values[bins_of(values, before.edges, before.levels) == OTHER])
        was, now = before.shares[OTHER], shares[OTHER]
        words = (
            f"had values other than {listing(before.levels, most=3)} on {percent(was)} of the rows",
            f"has them on {percent(now)}, such as {listing(others[:2])}",
        )
        yield shift(now - was, 1, 1, *words, SPELT_ANOTHER_WAY * are_respelt(others, before.levels))
        position = int(np.abs(before.shares - shares)[: len(before.levels)].argmax())
        was, now = before.shares[position], shares[position]
        words = (
            f"was {quote(before.levels[position])} on {percent(was)} of the rows",
            f"is that on {percent(now)}",
        )
        yield shift(abs(was - now), 1, 1, *words, "")
        yield spread_out()
        return
    if was_among and now_among and len(before.edges):
        gaps = (before.shares[:OTHER] / was_among - shares[:OTHER] / now_among).cumsum()
        sideways = shift(np.abs(gaps).max(), was_among, now_among, "", "", "")
        if sideways.pvalue < 1:  # Only one that may fail needs words, and they cost a sort.
            edges = choose_bins(values[values != 0], _EDGE_SHARES)[0]
            ends = format_numbers(*before.edges[[0, -1]], *edges[[0, -1]])
            sideways = sideways._replace(
                was=f"lay mostly {_between(*ends[:2])}",
                now=f"lies {_between(*ends[2:])}",
                meaning=_one_factor(before.edges, edges),
            )
        yield sideways
    was, now = before.shares[OTHER], shares[OTHER]
    words = f"was 0 on {percent(was)} of the rows", f"is 0 on {percent(now)}"
    meaning = ""
    if before.shares[MISSING] - shares[MISSING] >= (now - was) / 2 > 0:
        meaning = "Its blanks have gone, so they may have been filled with 0."
    yield shift(abs(now - was), 1, 1, *words, meaning)
    yield spread_out()


def _between(low: str, high: str) -> str:
    return f"at {low}" if low == high else f"between {low} and {high}"


def _one_factor(was: Array, now: Array) -> str:
    """A sentence, if all the quantiles have moved by about the same factor."""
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
    """A code for each group. A row without one is a cluster of its own."""
    groups = pd.factorize(drawn.groups)[0]
    return np.where(groups < 0, len(groups) + np.arange(len(groups)), groups)


def mean_group_size(drawn: Drawn, n_rows: int) -> float:
    groups = pd.factorize(drawn.groups)[0]
    sizes = np.bincount(groups + 1)[1:]
    # Two rows of a group are both drawn only as often as one row is, over again.
    return 1 + float(sizes @ (sizes - 1) / len(groups) * n_rows / len(groups))


def read_distribution(stored: Any) -> Distribution:
    readers = BINS | {"shares": read.array_between(0, 1), "n_rows": read.at_least_one}
    distribution = Distribution(**read.fields(stored, readers))
    require_bins(distribution, len(distribution.shares))
    return distribution


def require_bins(binned: Any, n_bins: int) -> None:
    if n_bins != count_bins(binned.edges, binned.levels):
        raise ValueError("its arrays differ in length")
    if (binned.edges[1:] <= binned.edges[:-1]).any():
        raise ValueError("its edges are out of order")


BINS = {"edges": read.array(1), "levels": read.each(read.text, list)}
