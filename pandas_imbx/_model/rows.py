"""What is known of each sampled row besides its features."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np

from pandas_imbx._intake.step5_draw import quotas
from pandas_imbx._typing import Array

# Thinning to the very heaviest row would leave too few. Of a class's weight, this share is in rows
# that are kept in proportion, and the heavier ones are all kept.
_UNCAPPED, _FEWEST_KEPT = 0.85, 20


@dataclass(frozen=True)
class Rows:
    """Arrays with one entry for each row."""

    y: Array
    weights: Array  # the rows of the whole table that it stands for
    units: Array  # rows of one unit are not independent: a group, or copies
    positions: Array  # in the frame
    n_classes: int
    _: KW_ONLY
    times: Array | None = None
    time_blocks: Array | None = None  # stretches of time, within which rows may err together
    is_train: Array | None = None  # given by the user as a training row
    is_extra: Array | None = None  # drawn for being hard, so it is scored but not learned from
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

    def units_per_class(self) -> Array:
        occurs = np.zeros((self.n_classes, self.units.max(initial=0) + 1), bool)
        occurs[self.y, self.units] = True
        return np.asarray(np.count_nonzero(occurs, axis=1))

    def cases(self) -> Array:
        """The rows of the table that each stands for, whatever their own weights."""
        return self.weights if self.sample_weight is None else self.weights / self.sample_weight

    def design_effects(self) -> Array:
        """For each class, how many of its rows count as one, given the user's weights (Kish)."""
        if self.sample_weight is None:
            return np.ones(self.n_classes)
        sizes, sums, squares = (
            np.bincount(self.y, self.sample_weight**power, self.n_classes) for power in range(3)
        )
        return np.asarray(np.maximum(sizes * squares / np.maximum(sums**2, 1e-300), 1))

    def effective_sizes(self) -> Array:
        return np.asarray(self.units_per_class() / self.design_effects())

    def like_population(self, chosen: Array, rng: np.random.Generator) -> Array:
        """Rows kept in proportion to the user's weights, for a step that cannot weigh them."""
        if self.sample_weight is None:
            return chosen
        kept = []
        for c in range(self.n_classes):
            members = chosen[self.y[chosen] == c]
            weights = self.sample_weight[members]
            ordered = np.sort(weights)
            cap = ordered[np.searchsorted(ordered.cumsum(), _UNCAPPED * ordered.sum())]
            n_kept = max(round(np.minimum(weights / cap, 1).sum()), _FEWEST_KEPT)
            if np.ptp(weights) and n_kept < len(members):
                members = members[np.argsort(rng.random(len(members)) / weights)[:n_kept]]
            kept.append(members)
        return np.sort(np.concatenate(kept))

    def weight_of_errors(self) -> Array:
        """For each class, the weight of a row that is likely to be an error, over the mean."""
        return np.ones(self.n_classes)

    def typical(self, chosen: Array) -> Array:
        """Those of the chosen rows that were drawn at random from their class."""
        return chosen if self.is_extra is None else chosen[~self.is_extra[chosen]]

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
