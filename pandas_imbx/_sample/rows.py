"""Holds sampled rows as arrays: their ``Features``, and in ``Rows`` all else that is known of them.

A *cluster* is a set of rows that are not independent: a group, or a row with its copies. A *level
key* is a 64-bit hash of a value, by which a level is found again in other rows.
"""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pandas_imbx._intake.times import Clock
from pandas_imbx._numerics import Array, effective_size

# Two judgements for ``Rows.like_population``. Thinning against the very heaviest row would leave
# too few rows. So the lighter rows, which hold this share of a class's weight, are kept in
# proportion to their weights, and the heavier ones count as certain to be kept.
_UNCAPPED = 0.85
_MIN_KEPT = 20  # rows of each class


@dataclass(frozen=True)
class Features:
    """The features of some rows, as numbers, before any encoding is learned."""

    # (rows, features) floats, stored by column. A missing number is NaN. A level is its code, with
    # -1 for missing, and a free text is its number of terms.
    x: Array
    is_nominal: Array  # (features,)
    # For each feature of free text, a sparse (rows, terms) matrix of counts.
    terms: dict[int, Any] = field(default_factory=dict)
    clocks: dict[int, Clock] = field(default_factory=dict)  # of the dates that are learned from

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Array | slice) -> "Features":
        """Select rows by their indices or by a slice. ``x`` stays stored by column."""
        terms = {feature: counts[rows] for feature, counts in self.terms.items()}
        x = self.x[rows] if isinstance(rows, slice) else self.x.T.take(rows, axis=1).T
        return replace(self, x=x, terms=terms)

    def followed_by(self, later: "Features") -> "Features":
        """Append other rows of the same features."""
        from scipy.sparse import vstack

        terms = {j: vstack([counts, later.terms[j]], "csr") for j, counts in self.terms.items()}
        return replace(self, x=np.hstack([self.x.T, later.x.T]).T, terms=terms)


def with_text(x: Array, is_nominal: Array, terms: dict[int, Any]) -> Features:
    """Make ``Features`` in which the features that ``terms`` lists hold free text.

    Their columns of ``x`` are overwritten, in place, with each row's number of terms.
    """
    for feature, counts in terms.items():
        x[:, feature] = counts.sum(axis=1)
    return Features(x, is_nominal, terms)


class ClassCounts(NamedTuple):
    """How some rows divide into classes, in each level of a feature."""

    levels: pd.Index  # of level keys
    counts: Array  # (levels, classes)

    def by_code(self, column: Array, codes: Array) -> Array:
        """Rearrange the counts by the caller's codes for the levels, as (codes, classes).

        ``column`` has the feature's (rows,) values, and ``codes`` each row's code. A level that was
        not counted gets zeros.
        """
        positions = self.levels.get_indexer(pd.Index(level_keys(column[:, None])))
        table = np.zeros((codes.max() + 1, self.counts.shape[1]))
        table[codes[positions >= 0]] = self.counts[positions[positions >= 0]]
        return table


@np.errstate(over="ignore", under="ignore")
def level_keys(x: Array) -> Array:
    """Hash each row of (rows, columns) floats to its level key, as (rows,) of uint64.

    A fraction is rounded first, so that it is the same level in float32 as in float64.
    """
    keys = np.zeros(len(x), np.uint64)
    for column in x.T:
        column = np.where(column == np.floor(column), column, column.astype(np.float32))
        column = np.where(np.isnan(column), -np.inf, column + 0.0)  # one NaN, and one zero
        keys = _mixed(keys ^ column.view(np.uint64))
    return keys


def _mixed(bits: Array) -> Array:
    """Scramble 64-bit integers by the last step of SplitMix64, whose constants these are.

    Models store the level keys, so pandas' hash will not do: a later version may change it.
    """
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


@dataclass(frozen=True)
class Rows:
    """The labels, weights and clusters of some rows. Each array is (rows,).

    An optional array is None where the call has no such thing.
    """

    y: Array  # class codes, from 0
    weights: Array  # the rows of the whole table that a row stands for, or their total weight
    clusters: Array  # codes; the rows of one cluster are not independent
    positions: Array  # in the frame
    n_classes: int
    _: KW_ONLY
    times: Array | None = None  # the values of ``time=``, as floats
    time_blocks: Array | None = None  # stretches of time, within which rows may err together
    is_train: Array | None = None  # given by the user as a training row
    is_importance_sampled: Array | None = None  # drawn for being hard: scored, and never fitted
    sample_weight: Array | None = None  # the user's weight, which is a factor of ``weights``

    def __len__(self) -> int:
        return len(self.y)

    def take(self, chosen: Array) -> Self:
        """Select rows by their indices or by a mask, in every array, a subclass's too."""
        names = [name for name, value in vars(self).items() if isinstance(value, np.ndarray)]
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    def totals(self) -> Array:
        """Sum the weights in each class, as (classes,)."""
        return np.bincount(self.y, self.weights, self.n_classes)

    def shares(self) -> Array:
        """Return each class's share of the weight, as (classes,)."""
        return np.asarray(self.totals() / self.weights.sum())

    def one_hot(self) -> Array:
        """Return the labels as (rows, classes) floats, with a 1 in each row."""
        return np.asarray(np.eye(self.n_classes)[self.y])

    def clusters_per_class(self) -> Array:
        """Count the clusters that have a row of each class, as (classes,)."""
        occurs = np.zeros((self.n_classes, self.clusters.max(initial=0) + 1), bool)
        occurs[self.y, self.clusters] = True
        return np.asarray(np.count_nonzero(occurs, axis=1))

    def cases(self) -> Array:
        """Return how many of the table's rows each row stands for, without the user's weights."""
        return self.weights if self.sample_weight is None else self.weights / self.sample_weight

    def design_effects(self) -> Array:
        """Return Kish's design effect of the user's weights, as (classes,).

        It is the number of a class's rows that count as one, and is at least 1.
        """
        if self.sample_weight is None:
            return np.ones(self.n_classes)
        sizes = np.bincount(self.y, minlength=self.n_classes)
        totals = np.bincount(self.y, self.sample_weight, self.n_classes)
        squares = np.bincount(self.y, self.sample_weight**2, self.n_classes)
        return np.asarray(np.maximum(sizes / np.maximum(effective_size(totals, squares), 1), 1))

    def effective_sizes(self) -> Array:
        """Return each class's effective sample size: its clusters over its design effect."""
        return np.asarray(self.clusters_per_class() / self.design_effects())

    def like_population(self, chosen: Array, rng: np.random.Generator, fewest: int = 0) -> Array:
        """Thin the chosen rows in proportion to the user's weights, for a step that cannot weigh.

        ``chosen`` and the result are indices into these rows. Each class is thinned by itself, by
        priority sampling, and keeps at least ``fewest`` rows if it has so many.
        """
        if self.sample_weight is None:
            return chosen
        kept = []
        for c in range(self.n_classes):
            members = chosen[self.y[chosen] == c]
            weights = self.sample_weight[members]
            ordered = np.sort(weights)
            cap = ordered[np.searchsorted(ordered.cumsum(), _UNCAPPED * ordered.sum())]
            n_kept = max(round(np.minimum(weights / cap, 1).sum()), _MIN_KEPT, fewest)
            if np.ptp(weights) and n_kept < len(members):
                members = members[np.argsort(rng.random(len(members)) / weights)[:n_kept]]
            kept.append(members)
        return np.sort(np.concatenate(kept))

    def weight_of_errors(self) -> Array:
        """Return the weight of a likely error over its class's mean weight, as (classes,).

        It is 1 here. Rows with predictions can tell which of them are hard, and override this.
        """
        return np.ones(self.n_classes)

    def uniformly_sampled(self, chosen: Array) -> Array:
        """Keep the chosen indices whose rows were drawn at random, and so may be fitted."""
        if self.is_importance_sampled is None:
            return chosen
        return np.asarray(chosen[~self.is_importance_sampled[chosen]])

    def weights_within_classes(self) -> Array:
        """Return the user's (rows,) weights, scaled to a mean of 1 in each class."""
        if self.sample_weight is None:
            return np.ones(len(self))
        sizes = np.maximum(np.bincount(self.y), 1)
        means = np.bincount(self.y, self.sample_weight) / sizes
        return np.asarray(self.sample_weight / means[self.y])

    def subsample(self, chosen: Array, most: int, rng: np.random.Generator) -> Array:
        """Keep at most so many of the chosen indices, as the function ``subsample`` does."""
        return np.asarray(chosen[subsample(self.y[chosen], most, rng)])


def subsample(y: Array, most: int, rng: np.random.Generator) -> Array:
    """Draw a stratified subsample of at most so many rows, and return their sorted indices.

    The classes get equal numbers, so rare classes are kept whole where they can be.
    """
    if len(y) <= most:
        return np.arange(len(y))
    picks = [
        rng.choice(np.flatnonzero(y == c), quota, replace=False, shuffle=False)
        for c, quota in enumerate(quotas(np.bincount(y), most))
    ]
    return np.sort(np.concatenate(picks))


def quotas(counts: Array, most: int) -> Array:
    """Share out ``most`` rows among classes of these (classes,) sizes.

    The classes get equal numbers. One that has fewer is taken whole, and leaves more to the others.
    """
    taken = np.zeros_like(counts)
    for done, c in enumerate(np.argsort(counts, kind="stable")):
        taken[c] = min(counts[c], (most - taken.sum()) // (len(counts) - done))
    return taken
