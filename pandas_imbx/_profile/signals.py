"""How the columns of a table tell its classes apart, and which of them move together.

Both are kept in a form that later rows can be held to, so that a check sees a bad join.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._doubts.leak import neighbour_skill
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array, effective_size
from pandas_imbx._profile.bins import (
    BINS,
    Distribution,
    bins_of,
    choose_bins,
    clusters_of,
    count_bins,
    distribution_of,
    drawn_values,
    read_distribution,
    require_bins,
    rows_stood_for,
)
from pandas_imbx._profile.description import Cases, Description
from pandas_imbx._sample.rows import Rows, subsample
from pandas_imbx._sample.sample import Drawn
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.readers import LARGEST
from pandas_imbx._storage.upgrades import StoredRecord

_VOTING_EDGE_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MAX_FEATURES = 200
_PRIOR_ROWS = 2
_SEARCHED_ROWS, _MIN_IN_A_CLASS = 2_000, 20
CLEAR_SIGNAL = 4.0  # standard errors

MAX_COLUMNS = 100  # that are searched for links, since their pairs grow with the square
_ROWS_THAT_CHOOSE_LINKS = 1_000
# As correlations of the two sides. Half of a weaker one could not be told from chance on a few
# thousand rows.
_MIN_CORRELATION = 0.2


@dataclass(frozen=True, eq=False)
class Signal(StoredRecord):
    """How one feature told the classes apart: a vote for each of its bins, and how that fared."""

    feature: Any
    edges: Array  # between the bins of a numeric feature
    levels: list[str]  # the commonest of a nominal one
    votes: Array  # (bins, classes); the last two bins are other levels, and missing cells
    merit: Array  # for each class, the mean vote that its rows gave it, on rows held out
    variance: Array  # of one row's vote
    sizes: Array  # the rows held out
    distribution: Distribution | None

    def fits(self, names: Collection[Any], n_classes: int) -> bool:
        lengths = {len(part) for part in (self.votes.T, self.merit, self.variance, self.sizes)}
        return self.feature in names and lengths == {n_classes}


def find_signals(drawn: Drawn, table: Table, ranking: Array) -> list[Signal]:
    """``ranking`` has the positions of the candidates, the strongest first."""
    if np.bincount(drawn.y).min() < 4:
        return []
    shuffled = np.random.default_rng(0).permutation(len(drawn.y))  # Rows may alternate.
    by_class = shuffled[np.argsort(drawn.y[shuffled], kind="stable")]
    positions = ranking[:_MAX_FEATURES].tolist()
    signals = (_signal(drawn, table, position, by_class) for position in positions)
    return [signal for signal in signals if signal]


def skill_alone(drawn: Drawn, table: Table) -> pd.Series | None:
    """By position, the kappa that each usable column gives; None on too few rows."""
    columns = table.columns
    if (table.classes.counts >= _MIN_IN_A_CLASS).sum() < 2:
        return None
    chosen = subsample(drawn.y, _SEARCHED_ROWS, np.random.default_rng(0))
    clusters = clusters_of(drawn)[chosen]
    if not np.ptp(clusters):
        return None
    y = drawn.y[chosen].astype(np.intp)
    rows = Rows(y, np.ones(len(chosen)), clusters, chosen, len(table.classes))
    codes = [pd.factorize(levels)[0] for levels in drawn.nominal[chosen].T]
    skills = neighbour_skill(np.column_stack([drawn.numeric[chosen], *codes]), rows)
    return pd.Series(skills, np.append(columns.numeric, columns.nominal))


def _signal(drawn: Drawn, table: Table, position: int, by_class: Array) -> Signal | None:
    """Half of each class sets the votes and the other half scores them; None if they fail.

    Votes are bounded, so one far value cannot raise a false alarm as it would through a
    correlation. They are scored within classes, so class shares do not count.
    """
    values = drawn_values(drawn, table, position)
    y = drawn.y
    k = int(y.max()) + 1
    fit, held_out = by_class[::2], by_class[1::2]
    edges, levels = choose_bins(values[fit], _VOTING_EDGE_SHARES)
    bins = bins_of(values, edges, levels)

    n_bins = count_bins(edges, levels)
    counts = np.bincount(bins[fit] % n_bins * k + y[fit], minlength=n_bins * k).reshape(-1, k)
    rates = counts / counts.sum(axis=0) + _PRIOR_ROWS / counts.sum(axis=0).min() / k
    votes = (rates / rates.sum(axis=1, keepdims=True) - 1 / k).round(3)
    own, y = votes[bins[held_out], y[held_out]], y[held_out]
    sizes = np.bincount(y)
    merit = np.bincount(y, own) / sizes
    variance = np.bincount(y, (own - merit[y]) ** 2) / (sizes - 1)
    if merit.sum() <= CLEAR_SIGNAL * np.sqrt((variance / sizes).sum()) + 1e-9:
        return None
    distribution = distribution_of(values, rows_stood_for(drawn, table))
    name = table.columns.names[position]
    return Signal(name, edges, levels, votes, merit, variance, sizes * 1.0, distribution)


def read_signal(stored: Any) -> Signal:
    readers = BINS | {
        "feature": read.label,
        "votes": read.array_between(-1, 1, 2),
        "merit": read.checked(
            read.array_between(-1, 1), lambda merit: merit.sum() > 0, "it has no merit"
        ),
        "variance": read.array_between(0, 1),
        "sizes": read.array_between(1, LARGEST),
        "distribution": read.optional(None, read_distribution),
    }
    signal = Signal(**read.fields(stored, readers))
    require_bins(signal, len(signal.votes))
    return signal


@dataclass(frozen=True, eq=False)
class Link:
    """Two columns' bins, each put on two sides, so that any two kinds make a two-by-two table."""

    names: tuple[Any, Any]
    sides: tuple[Array, Array]  # for each bin of each column's distribution, 0 or 1
    table: Array  # the independent rows on each side of the first column, in rows, and the second


def two_by_two(sides: tuple[Array, Array], bins: list[Array], cases: Cases) -> Array:
    cells = 2 * sides[0][bins[0]] + sides[1][bins[1]]
    shares = np.bincount(cells, cases.weights, 4).reshape(2, 2) / cases.weights.sum()
    return np.asarray(shares * cases.n_rows())


def correlation(table: Array) -> float:
    """0 if either column has only one side."""
    spread = np.sqrt(table.sum(axis=0).prod() * table.sum(axis=1).prod())
    return float((table[0, 0] * table[1, 1] - table[0, 1] * table[1, 0]) / spread) if spread else 0


def find_links(columns: list[Description], bins: list[Array], cases: Cases) -> tuple[Link, ...]:
    """Those of a maximum spanning tree (Chow and Liu 1968).

    However a join divides the columns, the tree holds the strongest link across that division.
    Some clusters choose the links, and the others measure them.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree

    draws = np.random.default_rng(0).random(cases.clusters.max() + 1)[cases.clusters]
    chooses = draws < min(_ROWS_THAT_CHOOSE_LINKS / len(draws), 0.5)
    if len(columns) < 2 or chooses.all() or not chooses.any():
        return ()
    widths = [len(column.distribution.shares) for column in columns if column.distribution]
    starts = np.cumsum([0, *widths])
    residuals = _residuals([own[chooses] for own in bins], starts, cases.weights[chooses])

    # The mean square contingency of each pair, less what chance would give it.
    sums = np.add.reduceat(np.add.reduceat(residuals**2, starts[:-1], 0), starts[:-1], 1)
    weights = cases.weights[chooses]
    n_rows = effective_size(weights.sum(), weights @ weights) / cases.design_effect
    strengths = sums - np.outer(sums.diagonal(), sums.diagonal()) / n_rows
    tree = minimum_spanning_tree(np.triu(-strengths * (strengths > _MIN_CORRELATION**2), 1))

    others = Cases(cases.weights[~chooses], cases.clusters[~chooses], cases.design_effect)
    links = []
    for j, k in zip(*tree.nonzero(), strict=True):
        block = residuals[starts[j] : starts[j + 1], starts[k] : starts[k + 1]]
        left, _, right = np.linalg.svd(block.astype(float), full_matrices=False)
        sides = (left[:, 0] > 0).astype(np.intp), (right[0] > 0).astype(np.intp)
        table = two_by_two(sides, [bins[j][~chooses], bins[k][~chooses]], others)
        if correlation(table) >= _MIN_CORRELATION:
            links.append(Link((columns[j].name, columns[k].name), sides, table.round(2)))
    return tuple(links)


def _residuals(bins: list[Array], starts: Array, weights: Array) -> Array:
    """Pearson's, of the shares in every two bins of all the columns."""
    shares = weights / weights.sum()
    members = np.zeros((len(weights), starts[-1]), np.float32)
    members[np.arange(len(weights))[:, None], np.column_stack(bins) + starts[:-1]] = 1
    margins = (shares @ members).astype(np.float32)
    members -= margins
    members *= np.sqrt(shares)[:, None]
    members /= np.sqrt(np.where(margins > 0, margins, 1))
    return np.asarray(members.T @ members)


def _pair(reader: read.Reader) -> read.Reader:
    return read.checked(read.each(reader), lambda items: len(items) == 2, "it needs two")


read_link = read.record(
    Link,
    names=_pair(read.label),
    sides=_pair(read.array_between(0, 1, 1, np.intp)),
    table=read.checked(
        read.array_between(0, 2**62, 2),
        lambda table: table.shape == (2, 2) and correlation(table) > 0,
        "it shows no link",
    ),
)
