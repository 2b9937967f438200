"""The limit of each column alone, and of the columns added in turn. This is ours.

The order comes from forward selection. A *step* adds one feature, or several that only tell
together. Features are given by their positions in the sample. A *term* is a function of the design
matrix's columns, as in ``discriminants.py``.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._cache import Cache, cached
from pandas_imbx._display.plots import BLUE, GREEN, MAX_BARS, bar_axes
from pandas_imbx._encoding.encoded_splits import encode_whole_sample
from pandas_imbx._limit import crow_watts
from pandas_imbx._limit.discriminants import (
    FIT_ROWS,
    FitAndTest,
    discriminants,
    quick_discriminants,
)
from pandas_imbx._limit.divergences import Searches, Terms
from pandas_imbx._numerics import Array
from pandas_imbx._options import Estimation
from pandas_imbx._parallel import Runner, estimating
from pandas_imbx._sample.sample import Sample
from pandas_imbx._sample.splits import Splitter

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# These are judgements.
_FALSE_STEP = 0.01  # the chance that a step is taken when no column adds anything
_SHORTLIST = 8  # steps that are weighed in full, chosen by their best single term
# Terms start with a variance near 1. One with less than this left only repeats the chosen ones.
_MIN_VARIANCE = 1e-3


def class_distances(analysis: Analysis) -> pd.DataFrame:
    """The table of ``ColumnByColumn.table`` by name, with a row for each column that is learned."""
    sample = analysis.sample
    cv = analysis.folds
    sides = [FitAndTest.of(split) for split in analysis.design_matrices]
    with estimating("class_distances", analysis.estimation.progress) as run:
        by_feature = ColumnByColumn(sample, cv, sides, analysis.estimation, run).table()

    # A column that is constant in the sample is no feature of it, and has a limit of 0.
    columns = analysis.table.columns
    varying = sample.column_positions[by_feature.index]
    positions = np.concatenate([varying, np.setdiff1d(columns.learned(), varying)])
    table = by_feature.set_axis(varying).reindex(positions)
    table = table.fillna(dict.fromkeys(["cdr", "kappa", "low", "high"], 0))
    return table.set_axis(columns.names.to_flat_index()[positions].rename("feature"))


@dataclass
class ColumnByColumn:
    """Orders the features by forward selection, and measures their limits alone and in turn.

    The order that is shown is chosen on all the rows. To measure it, each split chooses an order
    again on its training rows, so that no test row has a say in the features that score it.
    """

    sample: Sample
    cv: Splitter
    sides: list[FitAndTest]  # of cv.every_split()
    estimation: Estimation
    run: Runner
    cache: Cache = field(default_factory=Cache)

    def table(self) -> pd.DataFrame:
        """A row for each feature, by its position: the figures of ``_in_order``, and one more.

        ``cumulative_kappa`` is the limit of as many features as have been taken by the end of its
        step. It is NaN for a feature that no step takes.
        """
        table = self._in_order(range(len(self.sample.names)))
        sizes = np.cumsum([len(features) for features in self._steps()], dtype=int)
        so_far = [
            self._measure(self.each_splits_first(size), discriminants).limit() for size in sizes
        ]
        by_step = dict(enumerate(so_far, 1))
        return table.assign(cumulative_kappa=[by_step.get(step, np.nan) for step in table["step"]])

    def first(self, n_features: int) -> list[int]:
        """The first so many features of ``table``, without measuring more of them than need be."""
        candidates: Sequence[int] = [j for features in self._steps() for j in features]
        if len(candidates) < n_features:
            candidates = range(len(self.sample.names))
        return list(self._in_order(candidates).index[:n_features])

    def each_splits_first(self, n_features: int) -> list[FitAndTest]:
        """Each split's rows, with only the first so many features of the order that it chose."""
        orders = zip(self.sides, self._orders(), strict=True)
        return [of_split.using(order[:n_features]) for of_split, order in orders]

    def _in_order(self, features: Sequence[int]) -> pd.DataFrame:
        """A table of each feature's limit alone and its step, sorted by step and then by limit.

        Its columns are ``cdr``, ``kappa``, the interval's ``low`` and ``high``, and ``step``, which
        counts from 1 and is missing for a feature that no step takes.
        """
        confidence_level = self.estimation.confidence_level

        def alone(feature: int) -> list[float]:
            terms = self._measure(
                [of_split.using([feature]) for of_split in self.sides], quick_discriminants
            )
            return [crow_watts.exponent_of(terms.limit()), *terms.estimate(confidence_level)]

        # Small fits only wait for the GIL, so a second thread would slow them down.
        on_this_thread = range(len(features)) if len(self.sample.rows) <= FIT_ROWS else ()
        limits = self.run([partial(alone, feature) for feature in features], on_this_thread)
        table = pd.DataFrame(limits, pd.Index(features), ["cdr", "kappa", "low", "high"])
        steps = {j: step for step, taken in enumerate(self._steps(), 1) for j in taken}
        table["step"] = pd.Series(steps, dtype="Int64")
        return table.sort_values(["step", "kappa"], ascending=[True, False], kind="stable")

    @cached
    def _steps(self) -> list[list[int]]:
        """The features that each step adds, chosen on the whole sample."""
        encoded = encode_whole_sample(self.sample, self.estimation.stream("steps"))
        return forward_steps(FitAndTest.of(encoded))

    @cached
    def _orders(self) -> list[list[int]]:
        """Each split's order of the features: its steps, then the rest by their promise."""

        def order(sides: FitAndTest) -> list[int]:
            stepped = [j for features in forward_steps(sides) for j in features]
            order = list(dict.fromkeys(stepped + sides.features(sides.screen.ranking)))
            # A feature that has no column by itself cannot be the only one.
            if len(sides.using(order[:1]).screen.ranking):
                return order
            return order[1:] + order[:1]

        return self.run([partial(order, of_split) for of_split in self.sides])

    @cached
    def _searches(self) -> Searches:
        return Searches.of(self.sample.rows, self.cv, None, self.estimation.stream("bound"))

    def _measure(self, sides: Sequence[FitAndTest], score: Callable[[FitAndTest], Array]) -> Terms:
        """The rows' terms of the divergences, along the discriminants that ``score`` fits."""
        return self._searches().along(np.hstack([score(side) for side in sides]))


def forward_steps(sides: FitAndTest) -> list[list[int]]:
    """Forward selection by least squares on the classes, until no step is beyond chance.

    Returns the features that each step adds. A step takes the features that some term is made from,
    and with them every term that they complete. The best step explains the most for each feature
    that it adds.
    """
    from scipy.special import chdtri

    rows = sides.rows
    basis = sides.screened().joined(sides.bends()).joined(sides.leading())
    # For each term, the features that it needs and that no step has taken yet.
    lacking = [set(sides.features(columns)) for columns in basis.columns]
    n_terms = len(lacking)
    weights = rows.weights_within_classes()
    labels = rows.one_hot() / np.sqrt(np.bincount(rows.y) / len(rows))
    # The terms come first and the labels last. Each step is partialled out of this matrix.
    covariance = np.cov(np.hstack([basis.fit, labels]).T, aweights=weights)
    # All the rows are discounted for clusters and weights as much as the rarest class's are.
    rarest = rows.effective_sizes().argmin()
    n_independent = len(rows) * rows.effective_sizes()[rarest] / np.sum(rows.y == rarest)
    alpha = _FALSE_STEP / len(sides.features(sides.screen.ranking))  # Bonferroni's correction

    steps: list[list[int]] = []
    while True:
        terms_by_step = defaultdict(list)
        for term, features in enumerate(lacking):
            if features:
                terms_by_step[frozenset(features)].append(term)
        unexplained = covariance.diagonal()[n_terms:].sum() / (rows.n_classes - 1)
        best, best_gain, best_axes = frozenset[int](), 0.0, np.empty(0)

        # Shortlist the steps by what their best term explains alone, for each feature added.
        squares = (covariance[:n_terms, n_terms:] ** 2).sum(axis=1)
        alone = squares / np.maximum(covariance.diagonal()[:n_terms], _MIN_VARIANCE)
        promise = {step: max(alone[terms]) / len(step) for step, terms in terms_by_step.items()}
        for step in heapq.nlargest(_SHORTLIST, promise, key=promise.__getitem__):
            # The score test of all the terms that this step would complete.
            subsets = (frozenset(c) for n in range(len(step)) for c in combinations(step, n + 1))
            terms = [term for subset in subsets for term in terms_by_step.get(subset, [])]
            axes = _new_axes(covariance, terms)
            chi_square = n_independent * (axes[n_terms:] ** 2).sum() / (unexplained + 1e-9)
            df = axes.shape[1] * (rows.n_classes - 1)
            gain = (chi_square - df) / len(step)
            # There are more sets of features than single ones, so a set must pass a stricter test.
            if gain > best_gain and chi_square > chdtri(df, alpha ** len(step)):
                best, best_gain, best_axes = step, gain, axes
        if not best:
            return steps
        steps.append(sorted(best))
        covariance -= best_axes @ best_axes.T
        lacking = [features - best for features in lacking]


def _new_axes(covariance: Array, terms: list[int]) -> Array:
    """(variables, axes): each variable's covariance with the principal axes of these terms.

    The axes are uncorrelated and have a variance of 1. Those that only repeat earlier steps are
    left out. ``covariance`` is that of the variables: all the terms, and then the labels.
    """
    variances, directions = np.linalg.eigh(covariance[np.ix_(terms, terms)])
    is_new = variances > _MIN_VARIANCE
    return np.asarray(covariance[:, terms] @ directions[:, is_new] / np.sqrt(variances[is_new]))


def plot_distances(table: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """Draws the first rows of a ``class_distances`` table: each limit alone, and cumulative."""
    shown = table.head(MAX_BARS)
    ax = bar_axes(ax, shown.index)
    at = np.arange(len(shown))
    errors = [shown["kappa"] - shown["low"], shown["high"] - shown["kappa"]]
    ax.errorbar(shown["kappa"], at, xerr=errors, fmt="o", color=BLUE, label="alone")
    label = "with the columns before it"
    ax.plot(shown["cumulative_kappa"], at, "s-", color=GREEN, fillstyle="none", label=label)
    title = "The Crow-Watts limit by column"
    if len(shown) < len(table):
        title += f"\n(the first {len(shown)} of {len(table):,})"
    ax.set(xlabel="Limit on Cohen's kappa", xlim=(-0.02, 1.02), title=title)
    ax.legend(loc="best")
    return ax
