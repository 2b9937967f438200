"""The calls of ``df.imbx.plot``."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from pandas_imbx._analyses import attainable, bound, imbalance
from pandas_imbx._analyses.doubts import warn_of_doubts
from pandas_imbx._analyses.model_outputs import model_outputs, standing
from pandas_imbx._analyses.reading import Reading, read
from pandas_imbx._display import plots, result_plots
from pandas_imbx._display.canvas import require_matplotlib
from pandas_imbx._docstrings import with_shared_options
from pandas_imbx._intake.table import Source
from pandas_imbx._options import (
    Estimation,
    FeatureTestOptions,
    KappaOptions,
    Neighbours,
    Roles,
    StudyOptions,
    Testing,
    WeightOptions,
    pick,
)
from pandas_imbx._results.attainable import needs_two_classes
from pandas_imbx._typing import Vector
from pandas_imbx._univariate.feature_tests import cut_off

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PlotAccessor:
    """Plots of a table. Each returns its matplotlib Axes."""

    def __init__(self, source: Callable[[Roles], Source]) -> None:
        self._source = source

    def _read(
        self, target: Vector, options: Mapping[str, Any], estimation: Estimation | None = None
    ) -> Reading:
        require_matplotlib()  # before the slow part
        reading = read(self._source(pick(Roles, options, target=target)), estimation)
        if estimation:
            warn_of_doubts(reading)
        return reading

    @with_shared_options
    def classes(
        self, target: Vector, *, ax: "Axes | None" = None, **options: Unpack[WeightOptions]
    ) -> "Axes":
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
        classes = self._read(target, {**options, "features": []}).classes
        return plots.classes(imbalance.class_sizes(classes), classes.is_ordered, ax)

    @with_shared_options
    def features(
        self, target: Vector, *, ax: "Axes | None" = None, **options: Unpack[FeatureTestOptions]
    ) -> "Axes":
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
        testing, reading = pick(Testing, options), self._read(target, options)
        tests = imbalance.feature_tests(reading, testing)
        evidence = tests.evidence(len(reading.classes))
        cut = cut_off(tests, evidence, testing)
        return plots.features(tests.columns.names, evidence, tests.discriminative, cut, ax)

    @with_shared_options
    def kappa(
        self,
        target: Vector,
        *,
        predicted: Vector = None,
        ax: "Axes | None" = None,
        **options: Unpack[KappaOptions],
    ) -> "Axes":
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
        {table}
        >>> ax = df.imbx.plot.kappa("y")
        """
        estimation = pick(Estimation, options)
        reading, model = self._read(target, {**options, "predicted": predicted}, estimation), None
        if predicted is not None:
            outputs = standing(model_outputs(reading), estimation.confidence_level)
            model = outputs.kappa, outputs.ci
        limit = bound.kappa_bound(reading, Neighbours())
        return result_plots.kappa(limit, ax, attainable.attainable_kappa(reading), model)

    @with_shared_options
    def prevalence(
        self, target: Vector, *, ax: "Axes | None" = None, **options: Unpack[StudyOptions]
    ) -> "Axes":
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
        {table}
        >>> ax = df.imbx.plot.prevalence("y")
        """
        reading = self._read(target, options, pick(Estimation, options))
        if len(reading.classes) > 2:
            raise needs_two_classes(len(reading.classes))
        return result_plots.prevalence(attainable.attainable_kappa(reading), ax)
