"""The sampled rows as arrays: their features, and what else is known of each."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pandas_imbx._intake.times import Clock
from pandas_imbx._numerics import Array, effective_size

# Thinning to the very heaviest row would leave too few. Of a class's weight, this share is in rows
# that are kept in proportion, and the heavier ones are all kept.
_UNCAPPED, _MIN_KEPT = 0.85, 20


@dataclass(frozen=True)
class Features:
    x: Array  # (rows, features), stored by column; levels are codes, with -1 for missing
    is_nominal: Array
    # For each feature of free text, a sparse matrix that counts each row's terms.
    terms: dict[int, Any] = field(default_factory=dict)
    clocks: dict[int, Clock] = field(default_factory=dict)  # of the dates that are learned from

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Array | slice) -> "Features":
        terms = {feature: counts[rows] for feature, counts in self.terms.items()}
        x = self.x[rows] if isinstance(rows, slice) else self.x.T.take(rows, axis=1).T
        return replace(self, x=x, terms=terms)

    def followed_by(self, later: "Features") -> "Features":
        from scipy.sparse import vstack

        terms = {j: vstack([counts, later.terms[j]], "csr") for j, counts in self.terms.items()}
        return replace(self, x=np.hstack([self.x.T, later.x.T]).T, terms=terms)


def with_text(x: Array, is_nominal: Array, terms: dict[int, Any]) -> Features:
    """Features in which these hold text. Their column of ``x`` becomes its length."""
    for feature, counts in terms.items():
        x[:, feature] = counts.sum(axis=1)
    return Features(x, is_nominal, terms)


class ClassCounts(NamedTuple):
    """How some rows divide into classes, in each level of a feature."""

    levels: pd.Index  # of keys
    counts: Array  # (levels, classes)

    def by_code(self, column: Array, codes: Array) -> Array:
        """(codes, classes), where ``codes`` numbers the levels of the feature's ``column``."""
        positions = self.levels.get_indexer(pd.Index(level_keys(column[:, None])))
        table = np.zeros((codes.max() + 1, self.counts.shape[1]))
        table[codes[positions >= 0]] = self.counts[positions[positions >= 0]]
        return table


@np.errstate(over="ignore", under="ignore")
def level_keys(x: Array) -> Array:
    """One integer for each distinct row. A fraction is the same level in float32 as in float64."""
    keys = np.zeros(len(x), np.uint64)
    for column in x.T:
        column = np.where(column == np.floor(column), column, column.astype(np.float32))
        column = np.where(np.isnan(column), -np.inf, column + 0.0)  # one NaN, and one zero
        keys = _mixed(keys ^ column.view(np.uint64))
    return keys


def _mixed(bits: Array) -> Array:
    """The last step of SplitMix64. Models store these keys, and pandas may change its own hash."""
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


@dataclass(frozen=True)
class Rows:
    """Arrays with one entry for each row."""

    y: Array
    weights: Array  # the rows of the whole table that it stands for
    clusters: Array  # rows of one cluster are not independent: a group, or copies
    positions: Array  # in the frame
    n_classes: int
    _: KW_ONLY
    times: Array | None = None
    time_blocks: Array | None = None  # stretches of time, within which rows may err together
    is_train: Array | None = None  # given by the user as a training row
    is_importance_sampled: Array | None = None  # drawn for being hard: scored, and never fitted
    sample_weight: Array | None = None  # the user's own, which is a factor of weights

    def __len__(self) -> int:
        return len(self.y)

    def take(self, chosen: Array) -> Self:
        names = [name for name, value in vars(self).items() if isinstance(value, np.ndarray)]
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    def totals(self) -> Array:
        return np.bincount(self.y, self.weights, self.n_classes)

    def shares(self) -> Array:
        return np.asarray(self.totals() / self.weights.sum())

    def one_hot(self) -> Array:
        return np.asarray(np.eye(self.n_classes)[self.y])

    def clusters_per_class(self) -> Array:
        occurs = np.zeros((self.n_classes, self.clusters.max(initial=0) + 1), bool)
        occurs[self.y, self.clusters] = True
        return np.asarray(np.count_nonzero(occurs, axis=1))

    def cases(self) -> Array:
        """The rows of the table that each stands for, whatever their own weights."""
        return self.weights if self.sample_weight is None else self.weights / self.sample_weight

    def design_effects(self) -> Array:
        """For each class, how many of its rows count as one, given the user's weights."""
        if self.sample_weight is None:
            return np.ones(self.n_classes)
        sizes = np.bincount(self.y, minlength=self.n_classes)
        totals = np.bincount(self.y, self.sample_weight, self.n_classes)
        squares = np.bincount(self.y, self.sample_weight**2, self.n_classes)
        return np.asarray(np.maximum(sizes / np.maximum(effective_size(totals, squares), 1), 1))

    def effective_sizes(self) -> Array:
        return np.asarray(self.clusters_per_class() / self.design_effects())

    def like_population(self, chosen: Array, rng: np.random.Generator, fewest: int = 0) -> Array:
        """Rows kept in proportion to the user's weights, for a step that cannot weigh them.

        Each class keeps at least ``fewest``, if it has so many.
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
        """For each class, the weight of a row that is likely to be an error, over the mean."""
        return np.ones(self.n_classes)

    def uniformly_sampled(self, chosen: Array) -> Array:
        """Those of the chosen rows that were drawn at random from their class."""
        if self.is_importance_sampled is None:
            return chosen
        return np.asarray(chosen[~self.is_importance_sampled[chosen]])

    def weights_within_classes(self) -> Array:
        """The user's weights, with a mean of 1 in each class."""
        if self.sample_weight is None:
            return np.ones(len(self))
        sizes = np.maximum(np.bincount(self.y), 1)
        means = np.bincount(self.y, self.sample_weight) / sizes
        return np.asarray(self.sample_weight / means[self.y])

    def subsample(self, chosen: Array, most: int, rng: np.random.Generator) -> Array:
        return np.asarray(chosen[subsample(self.y[chosen], most, rng)])


def subsample(y: Array, most: int, rng: np.random.Generator) -> Array:
    """At most so many rows, with rare classes kept whole where they can be."""
    if len(y) <= most:
        return np.arange(len(y))
    picks = [
        rng.choice(np.flatnonzero(y == c), quota, replace=False, shuffle=False)
        for c, quota in enumerate(quotas(np.bincount(y), most))
    ]
    return np.sort(np.concatenate(picks))


def quotas(counts: Array, most: int) -> Array:
    """Rows to take from each class: equal numbers, or all of a class that has fewer."""
    taken = np.zeros_like(counts)
    for done, c in enumerate(np.argsort(counts, kind="stable")):
        taken[c] = min(counts[c], (most - taken.sum()) // (len(counts) - done))
    return taken
