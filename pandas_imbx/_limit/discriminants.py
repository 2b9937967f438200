"""Gathers the columns into one score for each class, along which neighbours are sought.

This is ours. Neighbours cannot cope with many columns, but the log ratio of two classes' densities
keeps their divergence whole, and any other score can only lose some of it. So a few cheap
discriminants, which fail differently, score rows that they have not seen.

A *column* here is one of the design matrix, and is made from one or more of the sample's
*features*. It has two views: normal ``scores``, and ``values`` with their tails pulled in. The
*screen* ranks the columns, and calls those with any sign of a signal *relevant*. A *term* is a
function of one or two columns.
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
FIT_ROWS = 4_000  # the most training rows of a split that the discriminants are fitted on
_BENDS = (-1.2, -0.4, 0.4, 1.2)  # the normal scores at which soft steps are centred
_MAX_BENT = 24  # columns that get those steps
_MAX_HALVED = 64  # columns that get a slope on each side of the strongest one's middle
_RIDGE = 2.0  # the penalty of the logistic regressions and of Fisher's discriminant
_REFERENCE_ROWS = 1_500  # the most rows that may vote as neighbours
_NEIGHBOURS = 20  # rows that vote on each test row
_VOTED_COLUMNS = (2, 8)  # There is one vote in each of these numbers of relevant columns.


class Basis(NamedTuple):
    """The terms in which a discriminant is linear, on the fitted rows and on the test rows."""

    fit: Array  # (fitted rows, terms)
    test: Array  # (test rows, terms)
    columns: Array  # (terms, 2): the columns of the design that each is made from

    def joined(self, other: "Basis") -> "Basis":
        """These terms, followed by the other's."""
        fit, test = np.hstack([self.fit, other.fit]), np.hstack([self.test, other.test])
        return Basis(fit, test, np.vstack([self.columns, other.columns]))


@dataclass(frozen=True)
class FitAndTest:
    """The rows of a split that the discriminants are fitted on, and those that they score."""

    fit: DesignMatrix
    test: DesignMatrix
    rows: Rows  # the labels and weights of the fitted rows
    screen: Screen  # which columns look informative, judged on the training rows

    @classmethod
    def of(cls, split: EncodedSplit) -> Self:
        """Takes up to ``FIT_ROWS`` of a split's training rows, and all its test rows."""
        design, screen = split.train
        fit = subsample(split.rows.y, FIT_ROWS, np.random.default_rng(split.seed))
        return cls(design.take(fit), split.test.head(split.n_tested), split.rows.take(fit), screen)

    def using(self, features: Sequence[int]) -> Self:
        """The same rows, with every column hidden that is not made from these features alone."""
        is_dropped = ~np.isin(self.fit.sources, features).all(axis=1)
        return replace(self, screen=self.screen.without(np.asarray(is_dropped)))

    def features(self, columns: Array) -> list[int]:
        """The features that these columns are made from, each once, in the columns' order."""
        return list(dict.fromkeys(self.fit.sources[columns].ravel().tolist()))

    def screened(self) -> Basis:
        """The columns that show a signal, with any squares and products that do."""
        fit, test = (self.screen.terms(side, None) for side in (self.fit, self.test))
        return Basis(fit, test, self.screen.term_columns)

    def bends(self) -> Basis:
        """Soft steps along the relevant columns, for odds that rise and fall."""
        columns = self.screen.relevant[:_MAX_BENT]
        fit, test = (
            np.hstack([np.tanh(2 * (side.scores[:, columns] - at)) for at in _BENDS])
            for side in (self.fit, self.test)
        )
        return Basis(fit, test, np.tile(columns[:, None], (len(_BENDS), 2)))

    def leading(self, most: int = MAX_PAIRED_COLUMNS) -> Basis:
        """The best-ranked columns, whether or not they show a signal.

        A column with no signal of its own can still cancel the noise in another.
        """
        columns = self.screen.ranking[:most]
        fit, test = self.fit.values[:, columns], self.test.values[:, columns]
        return Basis(fit, test, np.column_stack([columns, columns]))

    def halves(self) -> Basis:
        """The leading columns, with a slope on each side of the strongest one's middle.

        The second slope comes from their interaction with the sign of that column's normal score.
        """
        leading = self.leading(_MAX_HALVED)
        strongest = self.screen.ranking[:1]
        fit, test = (
            np.hstack([x, np.ones((len(x), 1), x.dtype)]) * np.sign(side.scores[:, strongest])
            for x, side in [(leading.fit, self.fit), (leading.test, self.test)]
        )
        # Each new term is made from a leading column, or from the constant, and the strongest one.
        columns = np.column_stack([np.append(leading.columns[:, 0], strongest)] * 2)
        columns[:, 1] = strongest
        return leading.joined(Basis(fit, test, columns))


def discriminants(sides: FitAndTest) -> Array:
    """Fits each discriminant, and returns its scores as (discriminants, test rows, classes).

    They are four logistic regressions on different terms, two sums of the columns' separate
    evidence, and two votes of nearest neighbours. A score estimates a class's log density up to a
    constant for each row: the log shares of the fitted classes have been taken out.
    """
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
    # With few relevant columns the votes would be the same, so each width is counted once.
    widths = {min(width, len(sides.screen.relevant)) for width in _VOTED_COLUMNS}
    votes = {width: _vote(sides, sides.screen.relevant[:width]) for width in widths}
    scores += [votes[min(width, max(widths))] for width in _VOTED_COLUMNS]
    return np.array(scores)


def quick_discriminants(sides: FitAndTest) -> Array:
    """Scores like those of ``discriminants``, from two that are cheap enough for every feature."""
    screened = sides.screened()
    straight, bent = screened.joined(sides.leading()), screened.joined(sides.bends())
    return np.array([_fisher(straight, sides.rows), _logistic(bent, sides.rows)])


def _logistic(basis: Basis, rows: Rows) -> Array:
    """The (test rows, classes) logits of a ridge logistic regression, less the log class shares."""
    model = fit_logistic(basis.fit, rows.y, _RIDGE, rows.weights_within_classes())
    return np.asarray(model.logits(basis.test) - log_shares(rows.y))


def _vote(sides: FitAndTest, columns: Array) -> Array:
    """(test rows, classes): the log votes of each row's nearest neighbours in a few columns.

    Unlike the other discriminants, this can follow a pattern of any shape.
    """
    from scipy.spatial import KDTree

    rng = np.random.default_rng(0)
    voters = rng.permutation(subsample(sides.rows.y, _REFERENCE_ROWS, rng))
    y = sides.rows.y[voters]
    tree = KDTree(block(sides.fit.scores, voters, columns))
    nearest = range(1, min(_NEIGHBOURS, len(y) // 2) + 1)
    # eps=1 makes the search approximate: a neighbour may be up to twice as far as the true one.
    neighbours = tree.query(sides.test.scores[:, columns], nearest, eps=1)[1]
    votes = np.column_stack([(y[neighbours] == c).sum(axis=1) for c in range(y.max() + 1)])
    balanced = votes * np.exp(-log_shares(y))  # over the class's share of the voters
    return np.asarray(np.log(balanced + 2))  # Add-two smoothing.


def _fisher(basis: Basis, rows: Rows) -> Array:
    """The (test rows, classes) scores of Fisher's linear discriminant, with a ridge.

    scikit-learn's would make ``class_distances`` slower.
    """
    members = membership(rows.y, rows.n_classes, rows.weights[None])
    means = members @ basis.fit / rows.totals()[:, None]
    centre = means.mean(axis=0)
    residuals = basis.fit - means[rows.y]
    scatter = (residuals.T * rows.weights_within_classes()) @ residuals
    scatter = scatter + _RIDGE * np.eye(len(centre))
    weights = np.linalg.solve(scatter / len(rows), (means - centre).T)
    offsets = ((means - centre) @ weights).diagonal() / 2
    return np.asarray((basis.test - centre) @ weights - offsets)
