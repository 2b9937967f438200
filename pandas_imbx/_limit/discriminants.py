"""Gathers the columns into one score for each class, along which neighbours are sought.

This is ours. Neighbours cannot cope with many columns, but the log ratio of two classes' densities
keeps their divergence whole, and any other score can only lose some of it. So a few cheap
discriminants, which fail differently, score rows that they have not seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pandas_imbx._encoding.design_matrix import DesignMatrix, block
from pandas_imbx._encoding.encoded_splits import EncodedSplit
from pandas_imbx._encoding.screening import MAX_PAIRED_COLUMNS, Screen
from pandas_imbx._learners.naive import fit_shifts, fit_spreads
from pandas_imbx._numerics import Array, fit_logistic, log_shares, membership
from pandas_imbx._sample.rows import Rows, subsample

# These were set on the tuning part of benchmarks/accuracy.py and on public tables.
FIT_ROWS = 4_000
_BENDS, _MAX_BENT = (-1.2, -0.4, 0.4, 1.2), 24  # in normal scores; columns
_RIDGE, _MAX_HALVED = 2.0, 64
_REFERENCE_ROWS, _NEIGHBOURS, _VOTED_COLUMNS = 1_500, 20, (2, 8)


class Basis(NamedTuple):
    """Terms in which a discriminant is linear."""

    fit: Array  # (fitted rows, terms)
    test: Array
    columns: Array  # (terms, 2): the columns of the design that each is made from

    def joined(self, other: "Basis") -> "Basis":
        fit, test = np.hstack([self.fit, other.fit]), np.hstack([self.test, other.test])
        return Basis(fit, test, np.vstack([self.columns, other.columns]))


@dataclass(frozen=True)
class FitAndTest:
    """The rows of a split that the discriminants are fitted on, and those that they score."""

    fit: DesignMatrix
    test: DesignMatrix
    rows: Rows  # those that are fitted
    screen: Screen

    @classmethod
    def of(cls, split: EncodedSplit) -> Self:
        design, screen = split.train
        fit = subsample(split.rows.y, FIT_ROWS, np.random.default_rng(split.seed))
        return cls(design.take(fit), split.test.head(split.n_tested), split.rows.take(fit), screen)

    def using(self, features: Sequence[int]) -> Self:
        is_dropped = ~np.isin(self.fit.sources, features).all(axis=1)
        return replace(self, screen=self.screen.without(np.asarray(is_dropped)))

    def features(self, columns: Array) -> list[int]:
        """Those that these columns of the design are made from, in the same order."""
        return list(dict.fromkeys(self.fit.sources[columns].ravel().tolist()))

    def screened(self) -> Basis:
        """The columns that show a signal, with any squares and products that do."""
        fit, test = (self.screen.terms(side, None) for side in (self.fit, self.test))
        return Basis(fit, test, self.screen.term_columns)

    def bends(self) -> Basis:
        """Soft steps along those columns, for odds that rise and fall."""
        columns = self.screen.relevant[:_MAX_BENT]
        fit, test = (
            np.hstack([np.tanh(2 * (side.scores[:, columns] - at)) for at in _BENDS])
            for side in (self.fit, self.test)
        )
        return Basis(fit, test, np.tile(columns[:, None], (len(_BENDS), 2)))

    def leading(self, most: int = MAX_PAIRED_COLUMNS) -> Basis:
        """A column with no signal of its own can still cancel the noise in another."""
        columns = self.screen.ranking[:most]
        fit, test = self.fit.values[:, columns], self.test.values[:, columns]
        return Basis(fit, test, np.column_stack([columns, columns]))

    def halves(self) -> Basis:
        """The leading columns, with a slope on each side of the strongest one's middle."""
        leading = self.leading(_MAX_HALVED)
        strongest = self.screen.ranking[:1]
        fit, test = (
            np.hstack([x, np.ones((len(x), 1), x.dtype)]) * np.sign(side.scores[:, strongest])
            for x, side in [(leading.fit, self.fit), (leading.test, self.test)]
        )
        columns = np.column_stack([np.append(leading.columns[:, 0], strongest)] * 2)
        columns[:, 1] = strongest
        return leading.joined(Basis(fit, test, columns))


def discriminants(sides: FitAndTest) -> Array:
    """(discriminants, test rows, classes), less the log shares of the classes that were fitted."""
    y, weights = sides.rows.y, sides.rows.weights_within_classes()
    screened = sides.screened()
    scores = [
        _logistic(basis, sides.rows)
        for basis in (screened, screened.joined(sides.bends()), sides.leading(), sides.halves())
    ]
    # Many weak columns tell more when they are taken as independent.
    columns = sides.screen.ranking
    shifts = fit_shifts(sides.fit.scores[:, columns], y, weights)
    spreads = fit_spreads(sides.fit.values[:, columns], y, weights)
    scores.append(shifts.logits(sides.test.scores[:, columns]))
    scores.append(spreads.logits(sides.test.values[:, columns] ** 2))
    widths = {min(width, len(sides.screen.relevant)) for width in _VOTED_COLUMNS}
    votes = {width: _vote(sides, sides.screen.relevant[:width]) for width in widths}
    scores += [votes[min(width, max(widths))] for width in _VOTED_COLUMNS]
    return np.array(scores)


def quick_discriminants(sides: FitAndTest) -> Array:
    """The same from only two, which are cheap enough to fit for every feature."""
    screened = sides.screened()
    straight, bent = screened.joined(sides.leading()), screened.joined(sides.bends())
    return np.array([_fisher(straight, sides.rows), _logistic(bent, sides.rows)])


def _logistic(basis: Basis, rows: Rows) -> Array:
    model = fit_logistic(basis.fit, rows.y, _RIDGE, rows.weights_within_classes())
    return np.asarray(model.logits(basis.test) - log_shares(rows.y))


def _vote(sides: FitAndTest, columns: Array) -> Array:
    """The classes of each test row's neighbours in a few columns, for patterns of any shape."""
    from scipy.spatial import KDTree

    rng = np.random.default_rng(0)
    voters = rng.permutation(subsample(sides.rows.y, _REFERENCE_ROWS, rng))
    y = sides.rows.y[voters]
    tree = KDTree(block(sides.fit.scores, voters, columns))
    nearest = range(1, min(_NEIGHBOURS, len(y) // 2) + 1)
    neighbours = tree.query(sides.test.scores[:, columns], nearest, eps=1)[1]
    votes = np.column_stack([(y[neighbours] == c).sum(axis=1) for c in range(y.max() + 1)])
    return np.asarray(np.log(votes * np.exp(-log_shares(y)) + 2))  # Add-two smoothing.


def _fisher(basis: Basis, rows: Rows) -> Array:
    """A ridge discriminant. scikit-learn's makes ``class_distances`` 14% slower."""
    members = membership(rows.y, rows.n_classes, rows.weights[None])
    means = members @ basis.fit / rows.totals()[:, None]
    centre = means.mean(axis=0)
    residuals = basis.fit - means[rows.y]
    scatter = (residuals.T * rows.weights_within_classes()) @ residuals
    scatter = scatter + _RIDGE * np.eye(len(centre))
    weights = np.linalg.solve(scatter / len(rows), (means - centre).T)
    return np.asarray((basis.test - centre) @ weights - ((means - centre) @ weights).diagonal() / 2)
