"""Sums up where a feature's values lie, and finds how those of other rows differ."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_imbx._display.blocks import percent
from pandas_imbx._errors import listing, quote
from pandas_imbx._intake.meaning import Lookup
from pandas_imbx._intake.step5_draw import Drawn
from pandas_imbx._intake.table import Table
from pandas_imbx._results.profile import Distribution
from pandas_imbx._typing import Array

OTHER, MISSING = -2, -1  # bins
_MOST_LEVELS = 24
_EDGE_SHARES = np.arange(1, 10) / 10
_FLOAT32_STEP = 2.0**-23


class Shift(NamedTuple):
    size: float  # a share of the rows
    pvalue: float  # of so large a shift by chance
    was: str
    now: str
    meaning: str


def drawn_values(drawn: Drawn, table: Table, place: int, as_codes: bool = False) -> Array:
    """Levels or numbers. An ordered category gives its levels, since its codes are its own."""
    columns = table.columns
    if place in columns.nominal:
        return drawn.nominal[:, np.searchsorted(columns.nominal, place)]
    values = drawn.numeric[:, np.searchsorted(columns.numeric, place)].astype(float)
    if place in table.survey.orders and not as_codes:
        levels = np.fromiter([*table.survey.orders[place], None], object)
        return np.asarray(levels[np.nan_to_num(values, nan=-1).astype(np.intp)])
    return np.asarray(values + float(columns.origins.get(place, 0)))


def class_weights(drawn: Drawn, table: Table) -> Array:
    """The rows of the table that each drawn row stands for."""
    return np.asarray((table.classes.counts / np.bincount(drawn.y))[drawn.y])


def choose_bins(values: Array, edge_shares: Any) -> tuple[Array, list[str]]:
    """The edges of numbers, or the commonest levels."""
    if values.dtype == object:
        codes, levels = pd.factorize(values)
        commonest = np.argsort(-np.bincount(codes + 1)[1:], kind="stable")[:_MOST_LEVELS]
        return np.empty(0), [str(level) for level in levels[commonest]]
    present = values[np.isfinite(values)]
    edges = np.quantile(present, edge_shares, method="lower") if len(present) else []
    return np.unique(edges), []


def bins_of(values: Array, edges: Array, levels: list[str]) -> Array:
    if levels or values.dtype == object:
        codes, present = pd.factorize(values)
        places = Lookup(levels).places(map(str, present), OTHER)
        return np.asarray(np.append(places, MISSING)[codes])
    # A fraction that lies on an edge stays in its bin when either is rounded to float32.
    room = np.diff(edges).min(initial=np.inf) / 1_000
    edges = edges + np.minimum(np.abs(edges) * _FLOAT32_STEP, room) * (edges % 1 > 0)
    return np.where(np.isfinite(values), np.searchsorted(edges, values), MISSING)


def summarise(values: Array, weights: Array) -> Distribution:
    """Half the rows choose the bins, and the others fill them."""
    chooses = values[::2] if values.dtype == object else values[::2][values[::2] != 0]
    edges, levels = choose_bins(chooses, _EDGE_SHARES)
    shares, n_rows = _fill(values[1::2], weights[1::2], edges, levels)
    return Distribution(edges, levels, shares.round(5), n_rows)


def _fill(values: Array, weights: Array, edges: Array, levels: list[str]) -> tuple[Array, float]:
    """Zeros get their own bin, because another unit leaves them as they are."""
    bins, n_bins = bins_of(values, edges, levels), max(len(edges) + 1, len(levels)) + 2
    if not levels:
        bins[values == 0] = OTHER
    shares = np.bincount(bins % n_bins, weights, n_bins) / weights.sum()
    return shares, float(weights.sum() ** 2 / (weights @ weights))


def shifts(
    before: Distribution, values: Array, weights: Array, together: float, allowance: float
) -> Iterator[Shift]:
    """``together`` rows count as one, and ``allowance`` is what other class shares could explain.

    The p-values are Hoeffding's bound.
    """
    shares, n_rows = _fill(values, weights, before.edges, before.levels)

    def shift(size: float, was_among: float, now_among: float, *words: str) -> Shift:
        variance = together * (1 / (before.n_rows * was_among) + 1 / (n_rows * now_among))
        size = max(size - allowance, 0)
        return Shift(size, min(2 * len(shares) * np.exp(-2 * size**2 / variance), 1), *words)

    was, now = before.shares[MISSING], shares[MISSING]
    words = f"was missing on {percent(was)} of the rows", f"is missing on {percent(now)}"
    yield shift(now - was, 1, 1, *words, "")
    was_among, now_among = before.shares[:OTHER].sum(), shares[:OTHER].sum()
    if before.levels:
        others = pd.unique(values[bins_of(values, before.edges, before.levels) == OTHER])
        was, now = before.shares[OTHER], shares[OTHER]
        words = (
            f"had values other than {listing(before.levels, most=3)} on {percent(was)} of the rows",
            f"has them on {percent(now)}, such as {listing(others[:2])}",
        )
        yield shift(now - was, 1, 1, *words, "They may be spelt another way.")
        place = int((before.shares - shares)[: len(before.levels)].argmax())
        was, now = before.shares[place], shares[place]
        words = (
            f"was {quote(before.levels[place])} on {percent(was)} of the rows",
            f"is that on {percent(now)}",
        )
        yield shift(was - now, 1, 1, *words, "Rows may have been filtered out, or recoded.")
        return
    if was_among and now_among and len(before.edges):
        gaps = (before.shares[:OTHER] / was_among - shares[:OTHER] / now_among).cumsum()
        low, high = choose_bins(values[values != 0], _EDGE_SHARES)[0][[0, -1]]
        words = (
            f"lay mostly between {before.edges[0]:.4g} and {before.edges[-1]:.4g}",
            f"lies between {low:.4g} and {high:.4g}",
        )
        meaning = "It may be in another unit, or on another scale."
        yield shift(np.abs(gaps).max(), was_among, now_among, *words, meaning)
    was, now = before.shares[OTHER], shares[OTHER]
    words = f"was 0 on {percent(was)} of the rows", f"is 0 on {percent(now)}"
    meaning = "Missing values may have been filled with 0." if now > was else ""
    yield shift(abs(now - was), 1, 1, *words, meaning)


def rows_per_group(drawn: Drawn, n_rows: int) -> float:
    groups = pd.factorize(drawn.groups)[0]
    sizes = np.bincount(groups + 1)[1:]
    # Two rows of a group are both drawn only as often as one row is, over again.
    return 1 + float(sizes @ (sizes - 1) / len(groups) * n_rows / len(groups))
