"""The calls of ``df.imbx.plot``."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from pandas_imbx import _lazy as lazy
from pandas_imbx._docstrings import with_shared_options
from pandas_imbx._options import ALPHA, CONFIDENCE_LEVEL, MAX_ROWS, RNG, Estimation, Roles, Testing
from pandas_imbx._typing import Names, Seed, Vector

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PlotAccessor:
    """Plots of a table. Each returns its matplotlib Axes."""

    def __init__(self, source: Callable[[Roles], lazy.table.Source]) -> None:
        self._source = source

    def _read(
        self, roles: Roles, testing: Testing | None = None, estimation: Estimation | None = None
    ) -> lazy.table.Table:
        lazy.plots.require_matplotlib()  # before the slow part
        table = lazy.table.read(self._source(roles), testing, estimation)
        if estimation:
            table.sample.warn_of_doubts()
        return table

    @with_shared_options
    def classes(self, target: Vector, *, ax: Axes | None = None) -> Axes:
        """The size of each class; among very many, of the largest and the smallest."""
        table = self._read(Roles(target, features=[]))
        return lazy.plots.classes(lazy.imbalance.class_sizes(table.classes), ax)

    @with_shared_options
    def features(
        self,
        target: Vector,
        *,
        ax: Axes | None = None,
        features: Names = None,
        exclude: Names = None,
        include: Names = None,
        alpha: float = ALPHA,
        correction: str | None = None,
        skew_adjust: bool = False,
    ) -> Axes:
        """The evidence for the strongest features, with the cut-off that they must pass."""
        testing = Testing(alpha, correction, skew_adjust)
        table = self._read(Roles(target, features, exclude, include), testing)
        tests = lazy.imbalance.feature_tests(table, testing)
        evidence = tests.evidence(len(table.classes))
        cut = lazy.features.cut_off(tests, evidence, testing)
        return lazy.plots.features(table.columns.names, evidence, tests.discriminative, cut, ax)

    @with_shared_options
    def kappa(
        self,
        target: Vector,
        *,
        predicted: Vector = None,
        ax: Axes | None = None,
        features: Names = None,
        exclude: Names = None,
        include: Names = None,
        groups: Vector = None,
        max_rows: int = MAX_ROWS,
        confidence_level: float = CONFIDENCE_LEVEL,
        rng: Seed = RNG,
        progress: bool | None = None,
    ) -> Axes:
        """Crow and Watts' curve of kappa against CDR, with this table and any model on it."""
        estimation = Estimation(max_rows, confidence_level, rng, progress)
        roles = Roles(target, features, exclude, include, groups, predicted)
        table = self._read(roles, None, estimation)
        model = None if predicted is None else lazy.comparison.model_kappa(table, confidence_level)
        return lazy.plots.kappa(lazy.bound.kappa_bound(table, estimation), model, ax)

    @with_shared_options
    def prevalence(
        self,
        target: Vector,
        *,
        ax: Axes | None = None,
        features: Names = None,
        exclude: Names = None,
        include: Names = None,
        groups: Vector = None,
        max_rows: int = MAX_ROWS,
        confidence_level: float = CONFIDENCE_LEVEL,
        rng: Seed = RNG,
        progress: bool | None = None,
        positive: Hashable = None,
    ) -> Axes:
        """The attainable kappa as the positive one of two classes grows rarer."""
        estimation = Estimation(max_rows, confidence_level, rng, progress)
        table = self._read(Roles(target, features, exclude, include, groups), None, estimation)
        lazy.attainable.require_two_classes(table.classes)
        return lazy.plots.prevalence(
            lazy.attainable.attainable_kappa(table, estimation, positive), ax
        )
