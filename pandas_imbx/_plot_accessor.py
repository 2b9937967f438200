"""The calls of ``df.imbx.plot``."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from pandas_imbx._analyses import attainable, bound, imbalance
from pandas_imbx._analyses.model_outputs import model_outputs
from pandas_imbx._analyses.study import Study, study
from pandas_imbx._display import plots, result_plots
from pandas_imbx._display.canvas import require_matplotlib
from pandas_imbx._docstrings import with_shared_options
from pandas_imbx._intake.table import Source
from pandas_imbx._options import (
    ALPHA,
    CONFIDENCE_LEVEL,
    MAX_ROWS,
    RNG,
    Estimation,
    Neighbours,
    Roles,
    Testing,
)
from pandas_imbx._results.attainable import needs_two_classes
from pandas_imbx._typing import Names, Seed, Vector
from pandas_imbx._univariate.feature_tests import cut_off

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PlotAccessor:
    """Plots of a table. Each returns its matplotlib Axes."""

    def __init__(self, source: Callable[[Roles], Source]) -> None:
        self._source = source

    def _read(
        self, roles: Roles, *, testing: Testing | None = None, estimation: Estimation | None = None
    ) -> Study:
        require_matplotlib()  # before the slow part
        table = study(self._source(roles), testing=testing, estimation=estimation)
        if estimation:
            table.warn_of_doubts()
        return table

    @with_shared_options
    def classes(self, target: Vector, *, ax: Axes | None = None) -> Axes:
        """The size of each class; among very many, of the largest and the smallest.

        Returns
        -------
        Axes
            The matplotlib Axes that was drawn on.

        See Also
        --------
        ImbxAccessor.imbalance_ratio : The ratio of the two ends.

        Examples
        --------
        >>> import pandas as pd
        >>> df = pd.DataFrame({"a": [1, 2, 1, 2, 8, 9], "b": 0.1, "y": list("nnnnyy")})
        >>> ax = df.imbx.plot.classes("y")
        """
        table = self._read(Roles(target=target, features=[]))
        return plots.classes(imbalance.class_sizes(table.classes), ax)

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
        """The evidence for the strongest features, with the cut-off that they must pass.

        Returns
        -------
        Axes
            The matplotlib Axes that was drawn on.

        See Also
        --------
        ImbxAccessor.feature_tests : The same as a table.

        Examples
        --------
        >>> import pandas as pd
        >>> df = pd.DataFrame({"a": [1, 2, 1, 2, 8, 9], "b": 0.1, "y": list("nnnnyy")})
        >>> ax = df.imbx.plot.features("y")
        """
        testing = Testing(alpha=alpha, correction=correction, skew_adjust=skew_adjust)
        table = self._read(
            Roles(target=target, features=features, exclude=exclude, include=include),
            testing=testing,
        )
        tests = imbalance.feature_tests(table, testing)
        evidence = tests.evidence(len(table.classes))
        cut = cut_off(tests, evidence, testing)
        return plots.features(tests.columns.names, evidence, tests.discriminative, cut, ax)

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
        time: Vector = None,
        max_rows: int = MAX_ROWS,
        confidence_level: float = CONFIDENCE_LEVEL,
        rng: Seed = RNG,
        progress: bool | None = None,
    ) -> Axes:
        """Crow and Watts' curve of kappa against CDR, with both kappas and any model on it.

        Returns
        -------
        Axes
            The matplotlib Axes that was drawn on.

        See Also
        --------
        Comparison.plot : The same from a result, without estimating again.

        References
        ----------
        {crow}

        Examples
        --------
        >>> import numpy as np, pandas as pd
        >>> y = np.arange(400) % 4 == 0
        >>> df = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
        >>> df = df.assign(a=df["a"] + 2 * y, y=y)
        >>> ax = df.imbx.plot.kappa("y")
        """
        estimation = Estimation(
            max_rows=max_rows, confidence_level=confidence_level, rng=rng, progress=progress
        )
        roles = Roles(
            target=target,
            features=features,
            exclude=exclude,
            include=include,
            groups=groups,
            time=time,
            predicted=predicted,
        )
        table = self._read(roles, estimation=estimation)
        model = None
        if predicted is not None:
            outputs = model_outputs(table, confidence_level)
            model = outputs.kappa, outputs.ci
        limit = bound.kappa_bound(table, Neighbours())
        return result_plots.kappa(limit, ax, attainable.attainable_kappa(table), model)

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
        time: Vector = None,
        max_rows: int = MAX_ROWS,
        confidence_level: float = CONFIDENCE_LEVEL,
        rng: Seed = RNG,
        progress: bool | None = None,
        positive: Hashable = None,
    ) -> Axes:
        """The attainable kappa as the positive one of two classes grows rarer.

        Returns
        -------
        Axes
            The matplotlib Axes that was drawn on.

        See Also
        --------
        AttainableKappa.at_prevalence : One point of the curve.

        Examples
        --------
        >>> import numpy as np, pandas as pd
        >>> y = np.arange(400) % 4 == 0
        >>> df = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
        >>> df = df.assign(a=df["a"] + 2 * y, y=y)
        >>> ax = df.imbx.plot.prevalence("y")
        """
        estimation = Estimation(
            max_rows=max_rows, confidence_level=confidence_level, rng=rng, progress=progress
        )
        table = self._read(
            Roles(
                target=target,
                features=features,
                exclude=exclude,
                include=include,
                groups=groups,
                time=time,
            ),
            estimation=estimation,
        )
        if len(table.classes) > 2:
            raise needs_two_classes(len(table.classes))
        return result_plots.prevalence(attainable.attainable_kappa(table, positive), ax)
