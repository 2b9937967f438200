"""The calls of ``df.imbx.plot``: their signatures, and the docstrings that users read.

Each computes what it shows, and hands that to a function that draws it in the feature's own folder.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._analysis.structure import for_feature_tests
from pandas_imbx._attainable.attainable import attainable_kappa
from pandas_imbx._attainable.result import needs_two_classes, plot_prevalence
from pandas_imbx._compare.model_outputs import model_kappa, model_outputs
from pandas_imbx._display.plots import require_matplotlib
from pandas_imbx._imbalance.feature_tests import cut_off, plot_features, run_feature_tests
from pandas_imbx._imbalance.measures import plot_classes
from pandas_imbx._intake.classes import class_sizes
from pandas_imbx._intake.settle import read_table
from pandas_imbx._intake.source import Source
from pandas_imbx._limit.bound import LimitInputs, kappa_bound, plot_limit
from pandas_imbx._limit.distances import class_distances, plot_distances
from pandas_imbx._options import (
    SPLIT,
    Estimation,
    FeatureTestOptions,
    KappaOptions,
    Neighbours,
    Roles,
    StudyOptions,
    Testing,
    Vector,
    WeightOptions,
    pick,
    with_shared_options,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PlotAccessor:
    """Plots of a table, as ``df.imbx.plot`` gives them. Each returns its matplotlib Axes.

    They need the extra ``pandas-imbx[plot]``.
    """

    def __init__(self, source: Callable[[Roles], Source]) -> None:
        self._source = source  # ImbxAccessor._source, which opens the frame

    def _open(self, target: Vector, options: Mapping[str, Any]) -> Source:
        """The frame with its columns in the call's roles. Without matplotlib it fails at once."""
        require_matplotlib()
        return self._source(pick(Roles, options, target=target))

    def _analyse(self, target: Vector, options: Mapping[str, Any]) -> Analysis:
        """The analysis behind a plot of kappa. A plot has no notes, so doubts become warnings."""
        estimation = pick(Estimation, options)
        analysis = Analysis(read_table(self._open(target, options), will_sample=True), estimation)
        analysis.warn_of_doubts()
        return analysis

    @with_shared_options
    def classes(
        self, target: Vector, *, ax: "Axes | None" = None, **options: Unpack[WeightOptions]
    ) -> "Axes":
        """The size of each class; among very many, of the largest and the smallest.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.
        weights, counts : optional
            As in ``df.imbx.adjusted_ir``.

        Returns
        -------
        Axes
            The matplotlib Axes that was drawn on.

        See Also
        --------
        ImbxAccessor.imbalance_ratio : The ratio of the two ends.

        Examples
        --------
        >>> df = pd.DataFrame({"a": [1, 2, 1, 2, 8, 9], "b": 0.1, "y": list("nnnnyy")})
        >>> ax = df.imbx.plot.classes("y")
        """
        classes = read_table(self._open(target, {**options, "features": []})).classes
        return plot_classes(class_sizes(classes), classes.is_ordered, ax)

    @with_shared_options
    def features(
        self, target: Vector, *, ax: "Axes | None" = None, **options: Unpack[FeatureTestOptions]
    ) -> "Axes":
        """The evidence for the strongest features, with the cut-off that they must pass.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.
        weights, counts, features, exclude, include, groups, time, alpha, correction : optional
            As in ``df.imbx.adjusted_ir``.
        split, skew_adjust, adjust_for : optional
            As in ``df.imbx.adjusted_ir``.

        Returns
        -------
        Axes
            The matplotlib Axes that was drawn on.

        See Also
        --------
        ImbxAccessor.feature_tests : The same as a table.

        Examples
        --------
        >>> df = pd.DataFrame({"a": [1, 2, 1, 2, 8, 9], "b": 0.1, "y": list("nnnnyy")})
        >>> ax = df.imbx.plot.features("y")
        """
        testing = pick(Testing, options)
        table = read_table(self._open(target, options))
        tests = run_feature_tests(for_feature_tests(table, options.get("split", SPLIT)), testing)
        evidence = tests.evidence(len(table.classes))
        cut = cut_off(tests, evidence, testing)
        return plot_features(tests.names, evidence, tests.discriminative, cut, ax)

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

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        predicted : label, Series, array or function, optional
            A model's out-of-sample labels. Never a feature.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``df.imbx.kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``df.imbx.kappa_bound``.

        Returns
        -------
        Axes
            The matplotlib Axes that was drawn on.

        See Also
        --------
        Comparison.plot : The same from a result, without estimating again.

        References
        ----------
        L. Crow and S. Watts, "Limits to classification performance by relating
        Kullback-Leibler Divergence to Cohen's Kappa" (2024), arXiv:2403.01571.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> ax = df.imbx.plot.kappa("y")
        """
        analysis = self._analyse(target, {**options, "predicted": predicted})
        model = None
        if predicted is not None:
            outputs = model_kappa(model_outputs(analysis), analysis.estimation.confidence_level)
            model = outputs.kappa, outputs.ci
        limit = kappa_bound(LimitInputs.of(analysis), Neighbours())
        return plot_limit(limit, ax, attainable_kappa(analysis), model)

    @with_shared_options
    def distances(
        self, target: Vector, *, ax: "Axes | None" = None, **options: Unpack[KappaOptions]
    ) -> "Axes":
        """The Crow-Watts limit of the leading features, each alone and added in turn.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``df.imbx.kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``df.imbx.kappa_bound``.

        Returns
        -------
        Axes
            The matplotlib Axes that was drawn on.

        See Also
        --------
        ImbxAccessor.class_distances : The same as a table.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> ax = df.imbx.plot.distances("y")
        """
        return plot_distances(class_distances(self._analyse(target, options)), ax)

    @with_shared_options
    def prevalence(
        self, target: Vector, *, ax: "Axes | None" = None, **options: Unpack[StudyOptions]
    ) -> "Axes":
        """The attainable kappa against the share of the positive one of two classes.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.
        positive : label, optional
            Which of two classes is the positive; by default the rarer.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``df.imbx.kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``df.imbx.kappa_bound``.

        Returns
        -------
        Axes
            The matplotlib Axes that was drawn on.

        See Also
        --------
        AttainableKappa.at_prevalence : One point of the curve.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> ax = df.imbx.plot.prevalence("y")
        """
        analysis = self._analyse(target, options)
        if len(analysis.classes) > 2:
            raise needs_two_classes(len(analysis.classes))
        return plot_prevalence(attainable_kappa(analysis), ax)
