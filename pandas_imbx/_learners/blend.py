"""Blends the learners' scores into calibrated probabilities, out of fold.

This is stacking: a multinomial logistic regression on held-out scores, with one non-negative weight
for each learner. *Scores* are logits, as (learners, rows, classes).
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from pandas_imbx._numerics import Array, loss_and_slopes
from pandas_imbx._parallel import Runner
from pandas_imbx._sample.rows import Rows, subsample
from pandas_imbx._sample.sample import Sample
from pandas_imbx._sample.splits import Split, Splitter, positions_in

# These are judgements, unless they name a benchmark.
_MIN_ROWS_PER_CLASS = 100  # that a blend may be fitted on, however many classes there are
_RIDGE = 0.2  # Keeps the weights finite when the classes are separable.
# In logits. Scores that hardly vary are not scaled up, since the next fit's may vary far more.
_MIN_SPREAD = 0.05
_SMALLEST_PROBABILITY = 1e-300  # Keeps logarithms finite.
# Standard deviations of the prior, set on the tuning tables of benchmarks/small_tables.py.
_SPREAD_OF_A_WEIGHT = 0.2  # of each weight by itself
_SPREAD_OF_THE_SCALE = 0.3  # of a factor on all the weights


class Prior(NamedTuple):
    """A normal prior on the blend's weights, for a table with too few rows to set them alone."""

    weights: Array  # (learners,): its mean
    strength: float  # from 0 for none to 1; it multiplies the precision

    def precision(self) -> Array:
        """Return the prior's inverse covariance, as (learners, learners).

        The weights may stray singly, and may also grow or shrink together.
        """
        covariance = _SPREAD_OF_A_WEIGHT**2 * np.eye(len(self.weights))
        covariance += _SPREAD_OF_THE_SCALE**2 * np.outer(self.weights, self.weights)
        return np.asarray(self.strength * np.linalg.inv(covariance))


@dataclass
class Blend:
    """A weight for each learner's logits, and an intercept for each class.

    Attributes
    ----------
    weights_ : (learners,)
        What each learner's scores are multiplied by.
    importances_ : (learners,)
        The same weights for scores of equal spread, which can be compared between learners.
    intercepts_ : (classes,)
    """

    max_cells: int = 60_000  # rows times classes to fit on; a dozen parameters need no more

    def fit(
        self, scores: Array, rows: Rows, rng: np.random.Generator, prior: Prior | None = None
    ) -> Self:
        """Fit by weighted maximum likelihood, on scores for rows that the learners had not seen.

        ``scores`` is (learners, rows, classes). The weights may not be negative: out-of-fold scores
        of pure noise lean against the labels, and a negative weight would turn that into skill.
        """
        from scipy.optimize import minimize

        most = max(self.max_cells // rows.n_classes, _MIN_ROWS_PER_CLASS * rows.n_classes)
        fit = subsample(rows.y, most, rng)
        # Centre and scale each learner's scores, as (learners, classes, rows).
        x = np.ascontiguousarray(scores[:, fit].transpose(0, 2, 1), float)
        x -= x.mean(axis=1, keepdims=True)
        centres = x.mean(axis=2, keepdims=True)
        x -= centres
        spreads = 2 * x.std(axis=(1, 2)) + _MIN_SPREAD
        x /= spreads[:, None, None]

        y = rows.y[fit]
        shares = rows.shares()
        n_learners = len(x)
        # Weight the subsample back to the class shares, in units of the rarest class. The loss's
        # curvature is then near 1, however rare that class is.
        row_weights = rows.weights[fit]
        importance = row_weights * (shares / np.bincount(y, row_weights))[y] / shares.min()
        ridge = _RIDGE / np.bincount(y).min()
        truth = y == np.arange(rows.n_classes)[:, None]

        # The prior, in the units of the scaled scores and of the loss.
        expected, precision = np.zeros(n_learners), np.zeros((n_learners, n_learners))
        if prior is not None and prior.strength > 0:
            expected = prior.weights * spreads
            precision = prior.precision() / np.outer(spreads, spreads) / np.bincount(y).min()

        def loss(parameters: Array) -> tuple[float, Array]:
            """Return the penalised log loss and its gradient."""
            weights, offsets = parameters[:n_learners], parameters[n_learners:]
            value, slope = loss_and_slopes(
                np.tensordot(weights, x, 1) + offsets[:, None], truth, importance
            )
            pull = precision @ (weights - expected)
            value += ridge * weights @ weights / 2 + pull @ (weights - expected) / 2
            of_weights = np.tensordot(x, slope, 2) + ridge * weights + pull
            return value, np.concatenate([of_weights, slope.sum(axis=1)])

        start = np.concatenate([expected, np.log(shares)])
        bounds = [(0, None)] * n_learners + [(None, None)] * rows.n_classes
        solution = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
        self.importances_ = solution[:n_learners]  # the weights, for scores of equal spread
        self.weights_ = self.importances_ / spreads
        self.intercepts_ = solution[n_learners:] - self.weights_ @ centres[:, :, 0]
        return self

    def logits(self, scores: Array) -> Array:
        """Blend (learners, rows, classes) scores into (rows, classes) logits."""
        return np.asarray(np.tensordot(self.weights_, scores, 1) + self.intercepts_)

    def predict_proba(self, scores: Array) -> Array:
        """Blend (learners, rows, classes) scores into (rows, classes) probabilities, none 0."""
        from scipy.special import softmax

        return np.asarray(np.maximum(softmax(self.logits(scores), axis=1), _SMALLEST_PROBABILITY))


@dataclass(frozen=True)
class Predicted(Rows):
    """Rows, with class probabilities from learners that did not train on them."""

    probabilities: Array  # (rows, classes), at the class shares of the training rows

    def weight_of_errors(self) -> Array:
        """Return the weight of a likely error over its class's mean weight, as (classes,).

        It says how far one more error would move kappa. A row is hard if its own class got a low
        probability. The sample draws the hard rows of a very large class more often than its other
        rows, so they have smaller weights. Errors matter in about the number of the smallest class,
        so that many of each class's hardest rows are averaged. The ratio is at most 1.
        """
        sizes = np.bincount(self.y)
        ratios = np.ones(self.n_classes)
        for c in np.flatnonzero(sizes):
            weights, of_label = self.weights[self.y == c], self.probabilities[self.y == c, c]
            if np.ptp(weights):
                hardest = np.argsort(of_label, kind="stable")[: sizes[sizes > 0].min()]
                ratios[c] = min(weights[hardest].mean() / weights.mean(), 1)
        return ratios


@dataclass(frozen=True)
class OutOfFold(Predicted):
    """The scored rows with their out-of-fold probabilities, from which every figure is computed.

    ``calibration[s]`` holds the training rows of split s on which its blend was fitted. A rule
    chosen on them has seen no label of the rows that split s scores.
    """

    split: Array  # (rows,): the index in ``cv.splits`` of the split that scored each row
    calibration: list[Predicted]  # one for each of those splits
    blends: list[Blend]  # likewise
    cv: Splitter
    growth_allowance: float = 0.0  # the share of the loss that larger learners might take away

    def spread_to(self, rows: Rows, inverse_index: Array) -> "OutOfFold":
        """Give other ``rows`` the probabilities and splits of these.

        ``inverse_index`` has, for each of the other rows, the index of the one that it follows.
        """
        return replace(self.take(inverse_index), **vars(rows))


def blend_scores(
    scores: Array,
    rows: Rows,
    cv: Splitter,
    rng: np.random.Generator,
    run: Runner,
    prior: Prior | None = None,
) -> OutOfFold:
    """Blend the scores of each scored split, and return the rows in the order of ``cv.scored()``.

    A split's blend is fitted on those of its training rows that some other split has tested.
    ``scores`` is (learners, tested rows, classes), in the order of ``cv.tested()``, and ``rows``
    are all those that ``cv`` divides.
    """
    position = positions_in(cv.tested(), len(rows))

    def blend_split(split: Split, rng: np.random.Generator) -> tuple[Blend, Predicted, Array]:
        """Return a split's blend, the rows that it was fitted on, and its test probabilities."""
        known = split.train[position[split.train] >= 0]
        known_rows, known_scores = rows.take(known), scores.take(position[known], axis=1)
        blend = Blend().fit(known_scores, known_rows, rng, prior)
        calibration = Predicted(**vars(known_rows), probabilities=blend.predict_proba(known_scores))
        return blend, calibration, blend.predict_proba(scores.take(position[split.test], axis=1))

    streams = zip(cv.splits, rng.spawn(len(cv.splits)), strict=True)
    outcomes = run([partial(blend_split, split, stream) for split, stream in streams])
    return OutOfFold(
        **vars(rows.take(cv.scored())),
        probabilities=np.concatenate([probabilities for *_, probabilities in outcomes]),
        split=np.repeat(np.arange(len(cv.splits)), [len(split.test) for split in cv.splits]),
        calibration=[calibration for _, calibration, _ in outcomes],
        blends=[blend for blend, *_ in outcomes],
        cv=cv,
    )


def blend_sample(
    scores: Array,
    sample: Sample,
    cv: Splitter,
    rng: np.random.Generator,
    run: Runner,
    prior: Prior | None = None,
) -> OutOfFold:
    """Blend as ``blend_scores`` does, but return drawn rows: in the frame's order, with copies."""
    blended = blend_scores(scores, sample.rows, cv, rng=rng, run=run, prior=prior)
    among_scored = positions_in(cv.scored(), len(sample.rows))
    of_drawn = among_scored[sample.inverse_index]
    is_scored = of_drawn >= 0
    return blended.spread_to(sample.drawn_for(cv.scored()), of_drawn[is_scored])
