"""How the columns of a table tell its classes apart, and which of them move together.

A *signal* is a small classifier on one column: each of its bins gives every class a *vote*. A
*link* is a pair of associated columns, reduced to a two-by-two table. Both can be stored and then
tried on later rows, so that a check sees a bad join, which leaves each column by itself as it was.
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

# For signals. These are judgements.
_VOTING_EDGE_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)  # the quantiles at which numbers are binned
_MAX_FEATURES = 200  # that are tried for a signal
_MIN_TO_HALVE = 4  # drawn rows in every class, so that the held-out half has a variance
_PRIOR_ROWS = 2  # pseudo-counts in each bin, as rows of the smallest class, split among the classes
CLEAR_SIGNAL = 4.0  # standard errors, by which a signal's merit must lie above 0

# For the kappa of each column alone. These are judgements.
_SEARCHED_ROWS = 2_000  # the size of the subsample on which it is measured
_MIN_IN_A_CLASS = 20  # rows, which at least two classes must have

# For links. These are judgements.
MAX_COLUMNS = 100  # that are searched, since their pairs grow with the square
_ROWS_THAT_CHOOSE_LINKS = 1_000  # or half of the rows, if that is fewer
# The least phi coefficient of a link's table. Half of a weaker one could not be told from chance on
# a few thousand rows.
_MIN_CORRELATION = 0.2


@dataclass(frozen=True, eq=False)
class Signal(StoredRecord):
    """How one feature told the classes apart: the votes of its bins, and how they fared.

    A bin's vote for a class is that class's probability in the bin, if all classes were equally
    common, less 1 / classes. The merits sum to about 0 for a useless feature, and to nearly
    classes - 1 for a perfect one.
    """

    feature: Any  # its name
    edges: Array  # (edges,) between the bins of a numeric feature
    levels: list[str]  # the commonest of a nominal feature, in the order of their bins
    votes: Array  # (bins, classes); the last two bins are other levels, and missing cells
    merit: Array  # (classes,): the mean vote that each class's held-out rows gave to that class
    variance: Array  # (classes,) of one such row's vote
    sizes: Array  # (classes,): the number of held-out rows
    #: The feature's histogram over all classes, with bins of its own. None in older formats.
    distribution: Distribution | None

    def fits(self, names: Collection[Any], n_classes: int) -> bool:
        """Whether a stored signal is of one of these columns, and has this many classes."""
        lengths = {len(array) for array in (self.votes.T, self.merit, self.variance, self.sizes)}
        return self.feature in names and lengths == {n_classes}


def find_signals(drawn: Drawn, table: Table, ranking: Array) -> list[Signal]:
    """The signal of each candidate column that clearly tells the classes apart.

    ``ranking`` has the positions of the candidates, the strongest first. There are no signals if
    some class has too few drawn rows.
    """
    if np.bincount(drawn.y).min() < _MIN_TO_HALVE:
        return []
    shuffled = np.random.default_rng(0).permutation(len(drawn.y))  # Rows may alternate.
    by_class = shuffled[np.argsort(drawn.y[shuffled], kind="stable")]
    positions = ranking[:_MAX_FEATURES].tolist()
    signals = (_signal(drawn, table, position, by_class) for position in positions)
    return [signal for signal in signals if signal]


def skill_alone(drawn: Drawn, table: Table) -> pd.Series | None:
    """The kappa that each usable column gives alone, in a Series that is indexed by position.

    Each row's label is guessed from its neighbour in the column's order. The result is None if the
    classes are too small, or the rows are all in one cluster.
    """
    columns = table.columns
    if (table.classes.counts >= _MIN_IN_A_CLASS).sum() < 2:
        return None
    chosen = subsample(drawn.y, _SEARCHED_ROWS, np.random.default_rng(0))
    clusters = clusters_of(drawn)[chosen]
    if np.ptp(clusters) == 0:
        return None
    y = drawn.y[chosen].astype(np.intp)
    rows = Rows(y, np.ones(len(chosen)), clusters, chosen, n_classes=len(table.classes))
    codes = [pd.factorize(levels)[0] for levels in drawn.nominal[chosen].T]
    skills = neighbour_skill(np.column_stack([drawn.numeric[chosen], *codes]), rows)
    return pd.Series(skills, np.append(columns.numeric, columns.nominal))


def _signal(drawn: Drawn, table: Table, position: int, by_class: Array) -> Signal | None:
    """The signal of one column, or None if its merit is not clearly above 0.

    ``by_class`` has the drawn rows' positions, sorted by class and shuffled within each. Half of
    each class sets the votes, and the other half scores them.

    Votes are bounded, so one far value cannot raise a false alarm as it would through a
    correlation. They are scored within classes, so class shares do not count.
    """
    values = drawn_values(drawn, table, position)
    y = drawn.y
    n_classes = int(y.max()) + 1
    fit, held_out = by_class[::2], by_class[1::2]
    edges, levels = choose_bins(values[fit], _VOTING_EDGE_SHARES)
    bins = bins_of(values, edges, levels)

    n_bins = count_bins(edges, levels)
    entries = bins[fit] % n_bins * n_classes + y[fit]
    counts = np.bincount(entries, minlength=n_bins * n_classes).reshape(-1, n_classes)
    class_sizes = counts.sum(axis=0)
    # P(bin | class) with additive smoothing, and then Bayes' rule with equal priors.
    rates = counts / class_sizes + _PRIOR_ROWS / class_sizes.min() / n_classes
    votes = (rates / rates.sum(axis=1, keepdims=True) - 1 / n_classes).round(3)

    y = y[held_out]
    true_class_votes = votes[bins[held_out], y]
    sizes = np.bincount(y)
    merit = np.bincount(y, true_class_votes) / sizes
    variance = np.bincount(y, (true_class_votes - merit[y]) ** 2) / (sizes - 1)
    standard_error = np.sqrt((variance / sizes).sum())
    if merit.sum() <= CLEAR_SIGNAL * standard_error + 1e-9:
        return None
    return Signal(
        feature=table.columns.names[position],
        edges=edges,
        levels=levels,
        votes=votes,
        merit=merit,
        variance=variance,
        sizes=sizes.astype(float),
        distribution=distribution_of(values, rows_stood_for(drawn, table)),
    )


def read_signal(stored: Any) -> Signal:
    """A ``Signal`` from its stored dict, with every field checked."""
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
    """Two columns that move together.

    The bins of each column's histogram are divided between two *sides*, so that columns of any two
    kinds make a two-by-two contingency table.
    """

    names: tuple[Any, Any]
    sides: tuple[Array, Array]  # for each column, the (bins,) side of each bin: 0 or 1
    table: Array  # (2, 2) effective counts of rows, by the first column's side and the second's


def two_by_two(sides: tuple[Array, Array], bins: list[Array], cases: Cases) -> Array:
    """The (2, 2) contingency table of two columns' sides, scaled to the effective sample size.

    ``sides`` is as in ``Link``, and ``bins`` has the (rows,) bins of each of the two columns.
    """
    entries = 2 * sides[0][bins[0]] + sides[1][bins[1]]
    shares = np.bincount(entries, cases.weights, 4).reshape(2, 2) / cases.weights.sum()
    return np.asarray(shares * cases.n_rows())


def correlation(table: Array) -> float:
    """The phi coefficient of a (2, 2) table; 0 if either column has rows on only one side."""
    spread = np.sqrt(table.sum(axis=0).prod() * table.sum(axis=1).prod())
    return float((table[0, 0] * table[1, 1] - table[0, 1] * table[1, 0]) / spread) if spread else 0


def find_links(columns: list[Description], bins: list[Array], cases: Cases) -> tuple[Link, ...]:
    """The pairs of columns that move together, along a maximum spanning tree (Chow and Liu 1968).

    However a join divides the columns, the tree holds the strongest link across that division.
    Some clusters choose the links, and the others measure them, so that the choice adds no bias.
    Each column must have a histogram, and ``bins`` has its (drawn rows,) bins in that.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree

    draws = np.random.default_rng(0).random(cases.clusters.max() + 1)[cases.clusters]
    chooses = draws < min(_ROWS_THAT_CHOOSE_LINKS / len(draws), 0.5)
    if len(columns) < 2 or chooses.all() or not chooses.any():
        return ()
    widths = [len(column.distribution.shares) for column in columns if column.distribution]
    starts = np.cumsum([0, *widths])  # where each column's bins start among those of all
    residuals = _residuals(
        [of_column[chooses] for of_column in bins], starts, cases.weights[chooses]
    )

    # The mean square contingency of each pair, less what chance would give it. That is its degrees
    # of freedom over the rows, and a column's contingency with itself is its filled bins less 1.
    by_first = np.add.reduceat(residuals**2, starts[:-1], axis=0)
    contingency = np.add.reduceat(by_first, starts[:-1], axis=1)  # (columns, columns)
    weights = cases.weights[chooses]
    n_rows = effective_size(weights.sum(), weights @ weights) / cases.design_effect
    freedom = np.outer(contingency.diagonal(), contingency.diagonal())
    strengths = contingency - freedom / n_rows
    is_strong = strengths > _MIN_CORRELATION**2
    tree = minimum_spanning_tree(np.triu(-strengths * is_strong, 1))  # 0 means no edge.

    others = Cases(cases.weights[~chooses], cases.clusters[~chooses], cases.design_effect)
    links = []
    for j, k in zip(*tree.nonzero(), strict=True):
        block = residuals[starts[j] : starts[j + 1], starts[k] : starts[k + 1]]
        # A bin's side is its sign on the first axis of a correspondence analysis.
        left, _, right = np.linalg.svd(block.astype(float), full_matrices=False)
        sides = (left[:, 0] > 0).astype(np.intp), (right[0] > 0).astype(np.intp)
        table = two_by_two(sides, [bins[j][~chooses], bins[k][~chooses]], others)
        if correlation(table) >= _MIN_CORRELATION:
            links.append(Link((columns[j].name, columns[k].name), sides, table.round(2)))
    return tuple(links)


def _residuals(bins: list[Array], starts: Array, weights: Array) -> Array:
    """The (all bins, all bins) Pearson residuals of the contingency tables of every two columns.

    For bins a and b with shares p, the residual is (p_ab - p_a * p_b) / sqrt(p_a * p_b). ``bins``
    has each column's (rows,) bins, and ``starts`` their offsets among all, with the total last.
    """
    shares = weights / weights.sum()
    members = np.zeros((len(weights), starts[-1]), np.float32)
    members[np.arange(len(weights))[:, None], np.column_stack(bins) + starts[:-1]] = 1
    margins = (shares @ members).astype(np.float32)
    members -= margins
    members *= np.sqrt(shares)[:, None]
    members /= np.sqrt(np.where(margins > 0, margins, 1))
    return np.asarray(members.T @ members)


def _pair(reader: read.Reader) -> read.Reader:
    """A reader of exactly two items, each of which ``reader`` reads."""
    return read.checked(read.each(reader), lambda items: len(items) == 2, "it needs two")


#: Reads a ``Link`` from its stored dict, with every field checked.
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
