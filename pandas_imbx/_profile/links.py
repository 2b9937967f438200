"""Finds the columns that move together, so that a check can see when a bad join parts them.

Each column's bins are put on two sides, so that any two kinds of column make a table of two by two.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pandas_imbx._numerics import Array, effective_size
from pandas_imbx._profile.columns import Cases, Description
from pandas_imbx._storage import readers as read

MAX_COLUMNS = 100  # that are searched, since their pairs grow with the square
_SEARCHED_ROWS = 1_000
# As correlations of the two sides. Half of a weaker one could not be told from chance on a few
# thousand rows.
_MIN_CORRELATION = 0.2


@dataclass(frozen=True, eq=False)
class Link:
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
    chooses = draws < min(_SEARCHED_ROWS / len(draws), 0.5)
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
