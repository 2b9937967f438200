"""Keeps a compact ROC curve of two classes, from which any operating point can be read.

A *point* is a pair of *rates*: the recall, and the share of the other class that raises a false
alarm. Rates do not depend on ``share``, the positive class's share of the rows, so one curve serves
any prevalence. A *cut* is a threshold on the log likelihood ratio. A *position* is a fractional
index into the cuts: between two cuts a rule picks either at random, so both rates are interpolated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pandas_imbx._errors import ImbxError
from pandas_imbx._learners.blend import OutOfFold
from pandas_imbx._numerics import Array
from pandas_imbx._scores.scores import log_odds
from pandas_imbx._scores.uncertainty import variance_of_sum
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.readers import LARGEST

#: The figures of an operating point, in the order in which ``figures`` returns them.
FIGURES = ["precision", "recall", "flagged", "f1", "kappa", "specificity", "npv"]
KAPPA = FIGURES.index("kappa")  # its position among those

#: What fixes an operating point: "recall", "precision", "flagged" or "miss_cost", with its value.
#: None asks for the best kappa.
Constraint = tuple[str, float] | None

# The numbers are judgements. These serve to read the curve.
_MIN_RECALL = 0.02  # A precision at less recall rests on too few rows to aim at.
# In log odds of the share: the width of the Gaussian kernel by which the reported point counts.
_OWN_POINT_WIDTH = 1.0
_KAPPA_ROUNDS = 8  # of Dinkelbach's iteration, which doubles its digits in each

# These serve to make it.
_EVEN_CUTS = 24  # spaced evenly over the range of the ratios
_CUTS_PER_CLASS = 19  # more, at quantiles of each class that are spaced evenly as normal deviates
_FURTHEST_DEVIATE = 3.0  # of those quantiles, to either side
_CUT_MARGIN = 1e-3  # by which the first and last cut lie outside the ratios
# Where a cut leaves this few rows of a class on one side, labels and probabilities count equally.
_PRIOR_ROWS = 5
_ALPHA = 0.05  # the level of the test of whether the folds' rates differ
_MEASURED_CUTS = 12  # The variances change slowly, so they are found at this many cuts.


def figures(rates: Array, share: float) -> Array:
    """The ``FIGURES`` of some points, if the positive class has this ``share`` of the rows.

    ``rates`` is (..., 2), and the result is (figures, ...). Precision is NaN where no row is
    flagged, and NPV where every row is.
    """
    recall, alarms = np.moveaxis(rates, -1, 0)
    hits = share * recall
    flagged = hits + (1 - share) * alarms
    precision = np.where(flagged > 0, hits / np.maximum(flagged, 1e-300), np.nan)
    kappa = 2 * (hits - share * flagged) / (share + flagged - 2 * share * flagged)
    f1 = 2 * hits / (share + flagged)
    cleared = (1 - share) * (1 - alarms)
    npv = np.where(flagged < 1, cleared / np.maximum(cleared + share - hits, 1e-300), np.nan)
    return np.array([precision, recall, flagged, f1, kappa, 1 - alarms, npv])


@dataclass(frozen=True, eq=False)
class Curve:
    """An ROC curve as a result stores it, with what its intervals need.

    A new curve counts all its rows in one subset. One that an earlier release stored may have
    several, and the counts of the scored ones are then added up.
    """

    positive: Any  # the label of the positive class
    own_share: float  # that class's share of the table
    own_point: Array  # (2,): the rates of the rule behind the reported kappa
    cuts: Array  # (cuts,), falling; the first flags nothing and the last everything
    flagged: Array  # (subsets, cuts, 2): the positive and the other rows at or above each cut
    chooses: Array  # (scored subsets, subsets); only its shape is used. Scored subsets come first.
    n_effective: Array  # (cuts, 2): the independent rows that would give each rate its variance
    unlearned: float  # the allowance for underfitting, as a share of the distance to 1

    def rates(self) -> Array:
        """(cuts, 2): the recall and the false-alarm rate at each cut, both rising from 0 to 1."""
        flagged = self.flagged[: len(self.chooses)].sum(axis=0, dtype=float)
        return np.asarray(flagged / flagged[-1])

    def point(self, constraint: Constraint, share: float) -> Array:
        """(2,): the rates at which the constraint is met, if the positive class has this share."""
        return _at(self.rates(), self._position(self.rates(), constraint, share))

    def best_point(self, share: float) -> Array:
        """(2,): the rates of the best kappa at this share of the positive class.

        Near the table's share they are drawn towards ``own_point``, so that they agree with the
        reported kappa there.
        """
        distance = np.log(share / (1 - share) * (1 - self.own_share) / self.own_share)
        pull = np.exp(-((distance / _OWN_POINT_WIDTH) ** 2) / 2)
        point = self.point(None, share) + pull * (self.own_point - self.point(None, self.own_share))
        return np.asarray(point.clip(0, 1))

    def table(self, constraint: Constraint, share: float, confidence_level: float) -> Array:
        """(figures, 3): the estimate, low end and high end of each figure at an operating point.

        The high ends allow for underfitting, but stay within what a perfect ranking would give.
        """
        point = self.best_point(share) if constraint is None else self.point(constraint, share)
        estimate = figures(point, share)
        under, over = self._half_width(constraint, share, confidence_level)
        high = np.minimum(estimate + over, 1)
        # A better model would move neither the figure that is fixed nor the share flagged.
        fixed = constraint[0] if constraint else None
        can_gain = [name not in ("flagged", fixed) for name in FIGURES]
        high += self.unlearned * (1 - high) * np.array(can_gain)
        if constraint and constraint[0] in FIGURES:
            perfect = figures(_perfect_point(*constraint, share), share)
            high = np.where(can_gain, np.minimum(high, np.fmax(perfect, estimate)), high)
        floor = np.where(np.array(FIGURES) == "kappa", np.minimum(estimate, 0), 0)
        return np.column_stack([estimate, np.maximum(estimate - under, floor), high])

    def require_precision(self, wanted: float, share: float) -> None:
        """Raises ImbxError if no cut with a usable recall reaches this precision at this share."""
        precision, recall = figures(self.rates(), share)[:2]
        best = np.nanargmax(np.where(recall >= _MIN_RECALL, precision, np.nan))
        if precision[best] < wanted:
            raise ImbxError(
                f"precision={wanted:g} is out of reach. The nearest point has a precision of "
                f"{np.floor(1000 * precision[best]) / 1000:g} at a recall of {recall[best]:.2f}."
            )

    def _half_width(
        self, constraint: Constraint, share: float, confidence_level: float
    ) -> tuple[Array, Array]:
        """How far each figure may lie under and over its estimate, as two (figures,) arrays.

        Each rate in turn is moved to an end of its Wilson interval, and the effects are added in
        squares: the method of variance estimates recovery (Zou and Donner 2008). That is done with
        the cut held and with the constraint held, and the wider result counts.
        """
        from statsmodels.stats.proportion import proportion_confint

        rates = self.rates()
        sizes = self.n_effective.astype(float)
        ends = proportion_confint(rates * sizes, sizes, 1 - confidence_level, method="wilson")
        position = self._position(rates, constraint, share)
        # Each finds the operating point's position on rates that have been moved.
        locators: list[Callable[[Array], float]] = [lambda _: position]
        if constraint and constraint[0] in FIGURES:
            locators.append(lambda moved: self._position(moved, constraint, share))
        centre = figures(_at(rates, position), share)
        under = []
        over = []
        for locate in locators:
            moves = np.empty((2, len(ends), len(FIGURES)))
            for rate in range(2):
                for side, end in enumerate(ends):
                    moved = rates.copy()
                    moved[1:-1, rate] = np.maximum.accumulate(end[1:-1, rate])
                    moves[rate, side] = figures(_at(moved, locate(moved)), share) - centre
            moves = np.nan_to_num(moves)
            under.append(np.linalg.norm(moves.min(axis=1).clip(max=0), axis=0))
            over.append(np.linalg.norm(moves.max(axis=1).clip(min=0), axis=0))
        return np.max(under, axis=0), np.max(over, axis=0)

    def _position(self, rates: Array, constraint: Constraint, share: float) -> float:
        """The position at which the constraint is met on these (cuts, 2) rates.

        For a precision, it is the one with the most recall, or the most precise cut if none reaches
        it.
        """
        if constraint is None:
            # Dinkelbach's iteration, as in ``kappa_offsets``: the best threshold follows from the
            # kappa that it reaches.
            kappa = 0.0
            for _ in range(_KAPPA_ROUNDS):
                threshold = (1 + (1 - kappa) * (2 * share - 1)) / 2
                position = self._position_of(threshold, share)
                kappa = float(np.clip(figures(_at(rates, position), share)[KAPPA], 0, 1))
            return position
        name, value = constraint
        if name == "miss_cost":
            return self._position_of(1 / (1 + value), share)  # the Bayes rule for these costs
        precision, recall, flagged = figures(rates, share)[:3]
        if name != "precision":
            return _crossing((recall if name == "recall" else flagged) - value)
        # The hits beyond those that the precision needs. Unlike that, they are linear between cuts.
        surplus = share * recall - value * flagged
        reached = np.flatnonzero((surplus >= 0) & (recall >= _MIN_RECALL))
        if len(reached) == 0:
            return float(np.nanargmax(np.where(recall >= _MIN_RECALL, precision, np.nan)))
        last = reached[-1]
        if last == len(rates) - 1:
            return float(last)
        return float(last + surplus[last] / (surplus[last] - surplus[last + 1]))

    def _position_of(self, probability: float, share: float) -> float:
        """The position of the rule that flags rows from this probability up. It needs no label."""
        cut = np.log(probability / (1 - probability) * (1 - share) / share)
        return float(np.interp(-cut, -self.cuts, np.arange(len(self.cuts))))


def _perfect_point(name: str, value: float, share: float) -> Array:
    """The rates at this constraint, if every positive row were ranked first."""
    if name == "recall":
        return np.array([value, 0])
    flagged = value if name == "flagged" else share / max(value, share)
    hits = min(flagged, share)
    return np.array([hits / share, (flagged - hits) / (1 - share)])


def _at(values: Array, position: float) -> Array:
    """(2,): the (cuts, 2) ``values``, interpolated linearly at a position."""
    return np.array([np.interp(position, np.arange(len(values)), column) for column in values.T])


def _crossing(rising: Array) -> float:
    """The position at which a rising (cuts,) array first reaches 0."""
    after = min(int(np.searchsorted(rising, 0)), len(rising) - 1)
    return float(after - rising[after] / (rising[after] - rising[after - 1] + 1e-300))


@dataclass(frozen=True)
class Roc:
    """The fields of ``Curve`` that ``condense`` counts. They are described there."""

    cuts: Array
    flagged: Array
    chooses: Array
    n_effective: Array


def condense(
    oof: OutOfFold, first_deal: OutOfFold, positive: int, smoothing: float, shrinkage: float
) -> Roc:
    """Condenses the scored rows of two classes into an ROC curve of a few dozen cuts.

    Parameters
    ----------
    oof : OutOfFold
    first_deal : OutOfFold
        The same rows, each scored by one fit. The intervals are measured on these, because a model
        is one fit too, and a mean over deals hides how much fits differ.
    positive : int
        The code of the positive class.
    smoothing : float
        The least weight that the probabilities get beside the labels. They get more at a cut that
        leaves few rows of a class on one side.
    shrinkage : float
        The share of the curve's skill to keep: 1 for a clear signal, and 0 for none.
    """
    classes = [positive, 1 - positive]
    ratios = _log_ratios(oof, positive)
    cuts = _choose_cuts(ratios, oof.probabilities * oof.weights[:, None])
    n_effective = _n_effective(first_deal, _log_ratios(first_deal, positive), cuts, classes)

    # Mix the counts by the labels with those that the probabilities expect. All are (cuts, 2).
    counted = _above(cuts, ratios, oof.one_hot()[:, classes] * oof.weights[:, None])
    expected = _above(cuts, ratios, oof.probabilities[:, classes] * oof.weights[:, None])
    rates = expected / expected[-1]
    totals = counted[-1]
    n_beyond = np.minimum(rates, 1 - rates).clip(0) * n_effective
    by_labels = (1 - smoothing) * n_beyond / (n_beyond + _PRIOR_ROWS)
    flagged = np.maximum.accumulate(by_labels * counted + (1 - by_labels) * rates * totals)
    flagged = np.minimum(flagged, totals)

    # Without signal, a cut flags the same share of both classes.
    by_chance = flagged.sum(axis=1, keepdims=True) * totals / totals.sum()
    flagged = shrinkage * flagged + (1 - shrinkage) * by_chance
    return Roc(
        cuts=cuts,
        flagged=flagged[None].astype(np.float32),
        chooses=np.ones((1, 1), bool),
        n_effective=n_effective.astype(np.float32),
    )


def _log_ratios(oof: OutOfFold, positive: int) -> Array:
    """(scored rows,): log likelihood ratios, as log odds less those of the rows that trained."""
    shares = np.array([trained.shares() for trained in oof.calibration])
    prior_log_odds = np.log(shares[:, positive] / shares[:, 1 - positive])
    return np.asarray(log_odds(oof.probabilities)[:, positive] - prior_log_odds[oof.split])


def _choose_cuts(ratios: Array, soft_labels: Array) -> Array:
    """(cuts,), falling: evenly spaced cuts, and more where either class is expected to be dense.

    ``ratios`` is (rows,). ``soft_labels`` is (rows, 2): each row's expected weight in each class.
    """
    from scipy.special import ndtr

    order = np.argsort(ratios)
    shares = ndtr(np.linspace(-_FURTHEST_DEVIATE, _FURTHEST_DEVIATE, _CUTS_PER_CLASS))
    cuts = [np.linspace(ratios.min() - _CUT_MARGIN, ratios.max() + _CUT_MARGIN, _EVEN_CUTS)]
    for of_class in soft_labels[order].T:
        cuts.append(np.interp(shares, of_class.cumsum() / of_class.sum(), ratios[order]))
    return np.unique(np.concatenate(cuts))[::-1]


def _above(cuts: Array, ratios: Array, soft_labels: Array) -> Array:
    """(cuts, 2): the sums of (rows, 2) ``soft_labels`` over the rows at or above each cut.

    The cuts fall. The first stands for flagging no row and the last for flagging all, also for a
    ratio that lies beyond them.
    """
    first = np.searchsorted(-cuts, -ratios).clip(1, len(cuts) - 1)
    return np.column_stack(
        [np.bincount(first, column, len(cuts)).cumsum() for column in soft_labels.T]
    )


def _n_effective(oof: OutOfFold, ratios: Array, cuts: Array, classes: list[int]) -> Array:
    """(cuts, 2): the effective sample size behind each rate, for its Wilson interval.

    It is the number of independent rows whose binomial variance equals the rate's cluster-robust
    one. That is measured at a few cuts, and its logarithm is interpolated between them. ``ratios``
    is (scored rows,), and ``classes`` has the code of the positive class and then the other's.
    """
    sizes = np.empty((len(cuts), 2))
    for column, c in enumerate(classes):
        rows = oof.take(np.flatnonzero(oof.y == c))
        of_class = ratios[oof.y == c]
        weights = rows.weights / rows.weights.sum()
        known = {}
        for cut in np.linspace(0, len(cuts) - 1, _MEASURED_CUTS).astype(int):
            is_flagged = of_class >= cuts[cut]
            rate = weights @ is_flagged
            if 0 < is_flagged.sum() < len(rows):
                variance = variance_of_sum(weights * (is_flagged - rate), rows)
                # Few clusters may agree by chance, so the variance of independent rows is a floor.
                variance = max(variance, weights**2 @ (is_flagged - rate) ** 2)
                variance += _between_fits(weights * (is_flagged - rate), rows, variance)
                known[cut] = rate * (1 - rate) / variance
        known = known or {0: rows.effective_sizes()[c]}
        sizes[:, column] = np.exp(
            np.interp(range(len(cuts)), list(known), np.log(list(known.values())))
        )
    return sizes


def _between_fits(deviations: Array, rows: OutOfFold, variance: float) -> float:
    """The variance that a rate gains where the folds' learners differ, as on many small levels.

    It is the variance between the folds, beyond the most that a chi-square test would put down to
    the rows' ``variance``. ``deviations`` is (rows,): each row's influence on the rate.
    """
    from scipy.special import chdtri

    if not rows.cv.exchangeable:  # Blocks of time have shown it already.
        return 0.0
    by_fold = np.bincount(rows.split, deviations)
    df = max(len(by_fold) - 1, 1)
    by_chance = variance * chdtri(df, _ALPHA) / df
    return max(float(by_fold @ by_fold * len(by_fold) / df - by_chance), 0.0)


def read_curve(stored: Any) -> Curve:
    """Rebuilds a curve from its stored dict. Raises ValueError if its arrays form no ROC curve."""
    readers = {
        "positive": read.label,
        "own_share": read.open_share,
        "own_point": read.array_between(0, 1),
        "cuts": read.array_between(-1e4, 1e4),
        "flagged": read.array_between(0, LARGEST, 3, np.float32),
        "chooses": read.array(2, bool),
        "n_effective": read.array_between(1e-3, LARGEST, 2, np.float32),
        "unlearned": read.share,
    }
    curve = Curve(**read.fields(stored, readers))
    shape = (curve.chooses.shape[1], len(curve.cuts), 2)
    found = curve.flagged.shape, curve.n_effective.shape, len(curve.own_point)
    if found != (shape, shape[1:], 2):
        raise ValueError("its arrays differ in length")
    flagged = curve.flagged[: len(curve.chooses)].sum(axis=0, dtype=float)
    rises = (np.diff(flagged, axis=0) >= -1e-5 * flagged[-1]).all() and (flagged[-1] > 0).all()
    if not rises or flagged[0].any() or (np.diff(curve.cuts) > 0).any():
        raise ValueError("a lower cut must flag more rows, from none to all")
    return curve
