"""A compact ROC curve of two classes, from which any operating point can be read.

A point is a pair of rates: the recall, and the share of the other class that raises a false alarm.
Between two cuts a rule picks either at random, so both rates are interpolated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pandas_imbx._errors import ImbxError
from pandas_imbx._typing import Array

FIGURES = ["precision", "recall", "flagged", "f1", "kappa"]
_LEAST_RECALL = 0.02  # A precision at less recall rests on too few rows to aim at.
_PIN_WIDTH = 1.0  # in log odds: how far from the table's share its own best point is felt
_KAPPA_ROUNDS = 8  # of Dinkelbach's iteration, which doubles its digits in each

Constraint = tuple[str, float] | None


def figures(rates: Array, share: float) -> Array:
    """``FIGURES`` in the first axis, from recall and false alarms in the last."""
    recall, alarms = np.moveaxis(rates, -1, 0)
    hits = share * recall
    flagged = hits + (1 - share) * alarms
    precision = np.where(flagged > 0, hits / np.maximum(flagged, 1e-300), np.nan)
    kappa = 2 * (hits - share * flagged) / (share + flagged - 2 * share * flagged)
    return np.array([precision, recall, flagged, 2 * hits / (share + flagged), kappa])


@dataclass(frozen=True, eq=False)
class Curve:
    """Format 2 kept the rows in several parts, which are read together."""

    positive: Any
    own_share: float
    own_point: Array  # the rates of the rule behind the reported kappa
    cuts: Array  # log likelihood ratios, falling; the first flags nothing and the last everything
    flagged: Array  # (parts, cuts, 2): the positive and the other rows at or above each cut
    chooses: Array  # a row for each part that was scored; those come first
    n_effective: Array  # (cuts, 2): the independent rows that would give each rate its variance
    unlearned: float  # the share of the way to 1 that an upper end adds

    def rates(self) -> Array:
        """(cuts, 2)."""
        flagged = self.flagged[: len(self.chooses)].sum(axis=0, dtype=float)
        return np.asarray(flagged / flagged[-1])

    def point(self, constraint: Constraint, share: float) -> Array:
        return _at(self.rates(), self._place(self.rates(), constraint, share))

    def best_point(self, share: float) -> Array:
        """That of the best kappa, drawn towards the reported one near the table's own share."""
        distance = np.log(share / (1 - share) * (1 - self.own_share) / self.own_share)
        pull = np.exp(-((distance / _PIN_WIDTH) ** 2) / 2)
        point = self.point(None, share) + pull * (self.own_point - self.point(None, self.own_share))
        return np.asarray(point.clip(0, 1))

    def table(self, constraint: Constraint, share: float, level: float) -> Array:
        """(FIGURES, 3): each estimate with its low and high end."""
        point = self.best_point(share) if constraint is None else self.point(constraint, share)
        estimate = figures(point, share)
        under, over = self._reach(constraint, share, level)
        high = np.minimum(estimate + over, 1)
        can_gain = [f != "flagged" and (not constraint or f != constraint[0]) for f in FIGURES]
        high += self.unlearned * (1 - high) * np.array(can_gain)
        if constraint and constraint[0] in FIGURES:
            perfect = figures(_perfect_point(*constraint, share), share)
            high = np.where(can_gain, np.minimum(high, np.fmax(perfect, estimate)), high)
        floor = np.where(np.array(FIGURES) == "kappa", np.minimum(estimate, 0), 0)
        return np.column_stack([estimate, np.maximum(estimate - under, floor), high])

    def cut(self, constraint: Constraint) -> float:
        """The log likelihood ratio from which to flag a new row, chosen on all the scored rows."""
        place = self._place(self.rates(), constraint, self.own_share)
        if place >= len(self.cuts) - 1:
            return -np.inf
        return float(np.interp(place, np.arange(len(self.cuts)), self.cuts))

    def require_precision(self, wanted: float, share: float) -> None:
        precision, recall = figures(self.rates(), share)[:2]
        best = np.nanargmax(np.where(recall >= _LEAST_RECALL, precision, np.nan))
        if precision[best] < wanted:
            raise ImbxError(
                f"precision={wanted:g} is out of reach. The nearest point has a precision of "
                f"{np.floor(1000 * precision[best]) / 1000:g} at a recall of {recall[best]:.2f}."
            )

    def _reach(self, constraint: Constraint, share: float, level: float) -> tuple[Array, Array]:
        """How far each figure may lie under and over its estimate.

        Each rate in turn is moved to an end of its Wilson interval, and the effects are added in
        squares (Zou and Donner 2008). That is done with the cut held and with the constraint held.
        """
        from statsmodels.stats.proportion import proportion_confint

        rates, sizes = self.rates(), self.n_effective.astype(float)
        ends = proportion_confint(rates * sizes, sizes, 1 - level, method="wilson")
        place = self._place(rates, constraint, share)
        ways: list[Callable[[Array], float]] = [lambda _: place]
        if constraint and constraint[0] in FIGURES:
            ways.append(lambda moved: self._place(moved, constraint, share))
        centre, under, over = figures(_at(rates, place), share), [], []
        for way in ways:
            moves = np.empty((2, len(ends), len(FIGURES)))
            for rate in range(2):
                for side, end in enumerate(ends):
                    moved = rates.copy()
                    moved[1:-1, rate] = np.maximum.accumulate(end[1:-1, rate])
                    moves[rate, side] = figures(_at(moved, way(moved)), share) - centre
            moves = np.nan_to_num(moves)
            under.append(np.linalg.norm(moves.min(axis=1).clip(max=0), axis=0))
            over.append(np.linalg.norm(moves.max(axis=1).clip(min=0), axis=0))
        return np.max(under, axis=0), np.max(over, axis=0)

    def _place(self, rates: Array, constraint: Constraint, share: float) -> float:
        """Where on these rates the constraint is met, as a fractional index into the cuts."""
        if constraint is None:
            kappa = 0.0
            for _ in range(_KAPPA_ROUNDS):
                place = self._place_of((1 + (1 - kappa) * (2 * share - 1)) / 2, share)
                kappa = float(np.clip(figures(_at(rates, place), share)[-1], 0, 1))
            return place
        name, value = constraint
        if name == "miss_cost":
            return self._place_of(1 / (1 + value), share)
        precision, recall, flagged = figures(rates, share)[:3]
        if name != "precision":
            return _crossing((recall if name == "recall" else flagged) - value)
        surplus = share * recall - value * flagged  # Unlike precision, it is linear between cuts.
        reached = np.flatnonzero((surplus >= 0) & (recall >= _LEAST_RECALL))
        if len(reached) == 0:
            return float(np.nanargmax(np.where(recall >= _LEAST_RECALL, precision, np.nan)))
        last = reached[-1]
        if last == len(rates) - 1:
            return float(last)
        return float(last + surplus[last] / (surplus[last] - surplus[last + 1]))

    def _place_of(self, probability: float, share: float) -> float:
        """Of the rule that flags a row from this probability on. It needs no label."""
        cut = np.log(probability / (1 - probability) * (1 - share) / share)
        return float(np.interp(-cut, -self.cuts, np.arange(len(self.cuts))))


def _perfect_point(name: str, value: float, share: float) -> Array:
    """The rates at this constraint, if every positive row were ranked first."""
    if name == "recall":
        return np.array([value, 0])
    flagged = value if name == "flagged" else share / max(value, share)
    hits = min(flagged, share)
    return np.array([hits / share, (flagged - hits) / (1 - share)])


def _at(values: Array, place: float) -> Array:
    return np.array([np.interp(place, np.arange(len(values)), column) for column in values.T])


def _crossing(rising: Array) -> float:
    """Where it first reaches 0, from below."""
    after = min(int(np.searchsorted(rising, 0)), len(rising) - 1)
    return float(after - rising[after] / (rising[after] - rising[after - 1] + 1e-300))
