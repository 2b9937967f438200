"""The calls of ``df.imbx``: their signatures, and the docstrings that are the users' reference.

Little is computed here. A call turns the frame and its options into a ``Source``, and hands that to
the folder of its feature. The calls that estimate kappa, except ``check``, go through a ``Study``.
The options that calls share are defined in ``_options.py``.
"""

from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from pandas_imbx._advice.learning_curve import LearningCurve
from pandas_imbx._analysis.structure import Structure, for_feature_tests
from pandas_imbx._attainable.result import AttainableKappa
from pandas_imbx._check.changes import CheckError
from pandas_imbx._check.check import Limits, find_failures
from pandas_imbx._check.expectations import Expectations
from pandas_imbx._check.load import with_retired_columns
from pandas_imbx._compare.remedies import Remedies
from pandas_imbx._compare.result import Comparison
from pandas_imbx._errors import warn
from pandas_imbx._imbalance import zhu
from pandas_imbx._imbalance.feature_tests import run_feature_tests, selection_of
from pandas_imbx._imbalance.measures import imbalance_degree, lrid, metrics, metrics_by
from pandas_imbx._intake.index_levels import as_names, named_levels, with_levels
from pandas_imbx._intake.roles import SELECTION_KEY, evaluated, mask
from pandas_imbx._intake.settle import read_table
from pandas_imbx._intake.source import FrameSource, Source
from pandas_imbx._intake.table import Table
from pandas_imbx._intake.target_columns import without_target_columns
from pandas_imbx._limit.bound import KappaBound
from pandas_imbx._numerics import Array
from pandas_imbx._options import (
    DISTANCE,
    LAM,
    ROLES,
    SPLIT,
    TABLE_ROLES,
    TOLERANCE,
    CheckOptions,
    Count,
    Distance,
    DoubtKind,
    Estimation,
    Estimators,
    FeatureTestOptions,
    Grow,
    KappaOptions,
    Names,
    OnFail,
    Probabilities,
    ProfileOptions,
    ReportOptions,
    Roles,
    Score,
    StudyOptions,
    Testing,
    Vector,
    WeightOptions,
    as_list,
    pick,
    require_choice,
    require_number,
    with_shared_options,
)
from pandas_imbx._plot_accessor import PlotAccessor
from pandas_imbx._profile.describe import profile_of_frame
from pandas_imbx._profile.profile import Profile
from pandas_imbx._report.result import Report
from pandas_imbx._study import Study

if TYPE_CHECKING:
    from pandas_imbx._model.classifier import BlendClassifier


class ImbxAccessor:
    """How imbalanced is this table, and how good can a classifier get on it?

    ``df.imbx`` is ``ImbxAccessor(df)``; the second form is for type checkers. Start with
    ``df.imbx.report(target)``. No call changes the frame.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def _source(self, roles: Roles) -> Source:
        """The frame with its columns in these roles, which is where every call starts.

        Functions of the frame are evaluated, and the levels of the index that the call names become
        columns. If the target is given as values, the columns that give it away are left out.
        """
        vectors = {role: evaluated(self._frame, getattr(roles, role)) for role in ROLES}
        roles = replace(roles, **vectors)
        levels = named_levels(self._frame, roles)
        source = self._open(with_levels(self._frame, levels), replace(roles, levels=tuple(levels)))
        return without_target_columns(source) if source.candidates.target_is_values else source

    def _open(self, frame: pd.DataFrame, roles: Roles) -> Source:
        """The source for this kind of frame. The accessor in ``dask.py`` overrides it."""
        return FrameSource(frame, roles)

    def _read(self, target: Vector, options: Mapping[str, Any]) -> Table:
        """The table of a call, in which its classes and the kinds of its columns are settled."""
        return read_table(self._source(pick(Roles, options, target=target)))

    def _read_for_tests(self, target: Vector, options: Mapping[str, Any]) -> Structure:
        """The table for feature tests, with any key or dates that ``split="auto"`` finds."""
        return for_feature_tests(self._read(target, options), options.get("split", SPLIT))

    def _class_sizes(self, target: Vector, options: Mapping[str, Any]) -> Array:
        """(classes,): the size of each class, by any weights or counts. No feature is read."""
        return self._read(target, {**options, "features": []}).classes.totals

    @property
    def plot(self) -> PlotAccessor:
        """The plots: ``classes``, ``features``, ``kappa``, ``distances`` and ``prevalence``."""
        return PlotAccessor(self._source)

    @with_shared_options
    def imbalance_ratio(self, target: Vector, **options: Unpack[WeightOptions]) -> float:
        """The size of the largest class over that of the smallest.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        weights, counts : optional
            As in ``adjusted_ir``.

        Returns
        -------
        float
            1 for equal classes.

        See Also
        --------
        adjusted_ir : The same, less credit for useful features.

        Examples
        --------
        >>> pd.DataFrame({"y": list("aaab")}).imbx.imbalance_ratio("y")
        3.0
        """
        return zhu.imbalance_ratio(self._class_sizes(target, options))

    @with_shared_options
    def adjusted_ir(
        self,
        target: Vector,
        *,
        lam: float = LAM,
        count: Count = "discriminative",
        **options: Unpack[FeatureTestOptions],
    ) -> float:
        """Zhu, Guo and Xue's adjusted imbalance ratio, ``IR - lam * ln(p*)``.

        p* is the number of features that pass Pearson's test. Beyond the paper, nominal features
        get a chi-square test, and more than two classes ANOVA. The ratio can be negative. When no
        feature counts, it is the imbalance ratio.

        Parameters
        ----------
        target : label, Series, array or function
            The classes. A Series is aligned on the index. Here and wherever a Series may stand, a
            function of the frame or ``pd.col`` is evaluated as in ``assign``.
        lam : float
            In the adjusted ratio, the weight of the credit for features.
        count : {"discriminative", "all"}
            Whether p* counts the features that pass their test, or all that could be tested.
        weights : label, Series, array or function, optional
            The share of a population that each row stands for, as in a survey. Shares and scores
            are then the population's; tests and intervals rest on the rows that were seen.
        counts : label, Series, array or function, optional
            The separate cases that each row stands for.
        features : label or list of labels, optional
            Use exactly these columns.
        exclude : label or list of labels, optional
            Leave these columns out.
        include : label or list of labels, optional
            Use these although they would be skipped, as identifiers are.
        groups : label, Series, array or function, optional
            The subjects, such as patients. The rows of one are not taken for independent evidence,
            and stay in one fold.
        time : label, Series, array or function, optional
            Dates or numbers. Neighbours in time are not taken for independent evidence, and later
            rows are scored from earlier ones.
        split : {"auto", "random"}
            Without ``groups`` and ``time``, a key or dates on which the label clearly depends are
            used in their place, wherever the frame keeps them. "random" takes the rows as
            independent, which is right for a model that will serve the same subjects again.
        alpha : float
            The level of the two-sided feature tests.
        correction : str, optional
            A method of statsmodels' multipletests, such as 'fdr_bh'.
        skew_adjust : bool
            Raise a p-value where the usual test passes too many, as with a rare class and a skewed
            feature, and also test whether a column's blanks follow the class. False gives the
            paper's test on the filled cells.
        adjust_for : label, Series, array, function, or list of these, optional
            Covariates, numeric or nominal. Each feature is tested for what it tells beyond them.
            They are not tested themselves, and the kappa estimates still use them as features.

        Returns
        -------
        float
            Lower means an easier problem.

        See Also
        --------
        imbalance_ratio : The ratio that it adjusts.
        feature_tests : The tests that it counts.

        References
        ----------
        R. Zhu, Y. Guo and J.-H. Xue, "Adjusting the imbalance ratio by the dimensionality
        of imbalanced data", Pattern Recognition Letters 133 (2020), 217-223.

        Examples
        --------
        >>> df = pd.DataFrame({"a": [1, 2, 1, 2, 8, 9], "b": [7, 6, 6, 7, 0, 1]})
        >>> round(df.imbx.adjusted_ir([0, 0, 0, 0, 1, 1]), 3)  # 2 - ln 2
        1.307
        """
        require_number("lam", lam)
        require_choice("count", count, Count)
        testing = pick(Testing, options)
        structure = self._read_for_tests(target, options)
        tests = run_feature_tests(structure, testing, only_decisions=True)
        p_star = tests.n_tested if count == "all" else tests.n_discriminative
        ir = zhu.imbalance_ratio(structure.table.classes.totals)
        return zhu.adjusted_ir(ir, p_star, float(lam))

    @with_shared_options
    def imbalance_degree(
        self, target: Vector, *, distance: Distance = DISTANCE, **options: Unpack[WeightOptions]
    ) -> float:
        """The imbalance degree of Ortigosa-Hernandez, Inza and Lozano; 0 for equal classes.

        It jumps by one with each class below the average size, so 1001/1000/1000 scores above
        1000/1000/1.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        distance : {"hellinger", "euclidean", "chebyshev", "kl", "total_variation", "chi_square"}
            How the class shares are compared with equal shares.
        weights, counts : optional
            As in ``adjusted_ir``.

        Returns
        -------
        float
            From 0 to one less than the number of classes.

        See Also
        --------
        metrics : Every measure at once.

        References
        ----------
        Ortigosa-Hernandez, Inza and Lozano (2017).

        Examples
        --------
        >>> df = pd.DataFrame({"y": [0] * 90 + [1] * 10})
        >>> round(df.imbx.imbalance_degree("y", distance="euclidean"), 3)
        0.8
        """
        require_choice("distance", distance, Distance)
        return imbalance_degree(self._class_sizes(target, options), distance)

    @with_shared_options
    def lrid(
        self, target: Vector, *, normalize: bool = False, **options: Unpack[WeightOptions]
    ) -> float:
        """The likelihood-ratio imbalance degree of Zhu et al.; 0 for equal classes.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        normalize : bool
            Divide by the number of rows, with which it otherwise grows.
        weights, counts : optional
            As in ``adjusted_ir``.

        Returns
        -------
        float
            The G statistic against equal classes.

        See Also
        --------
        metrics : Every measure at once.

        References
        ----------
        Zhu et al. (2018).

        Examples
        --------
        >>> round(pd.DataFrame({"y": [0] * 90 + [1] * 10}).imbx.lrid("y"), 2)
        73.61
        """
        return lrid(self._class_sizes(target, options), normalize)

    @with_shared_options
    def feature_tests(
        self, target: Vector, *, positive: Hashable = None, **options: Unpack[FeatureTestOptions]
    ) -> pd.DataFrame:
        """Test each feature against the classes.

        Numeric and two-level features get Pearson's test, or one-way ANOVA among more than two
        classes. Nominal features get a chi-square test. Where a column's blanks say more than its
        values, ``test`` is "presence", and the figures are those of whether a cell is filled. With
        ``skew_adjust=False`` blanks are not tested.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        positive : label, optional
            Which of two classes is the positive; by default the rarer.
        weights, counts, features, exclude, include, groups, time, alpha, correction : optional
            As in ``adjusted_ir``.
        split, skew_adjust, adjust_for : optional
            As in ``adjusted_ir``.

        Returns
        -------
        DataFrame
            A row for every candidate column but the covariates: ``kind``, ``test``, ``n``, ``r``,
            ``statistic``, ``pvalue``, ``pvalue_adjusted``, ``discriminative``, ``skipped`` (the
            reason for not testing it), ``effect``, ``positive_level`` and ``positive_class``. The
            effect runs from 0 to 1 for every kind of feature: it is the absolute r, the correlation
            ratio, or Cramer's V corrected for bias. r counts ``positive_class`` as 1, and of a
            feature's two levels ``positive_level``. With ``adjust_for``, r and the effect are
            partial ones.

        See Also
        --------
        select_discriminative : Keep the features that pass.
        feature_importance : What each feature adds to the others.

        References
        ----------
        R. Zhu, Y. Guo and J.-H. Xue, "Adjusting the imbalance ratio by the dimensionality
        of imbalanced data", Pattern Recognition Letters 133 (2020), 217-223.

        Examples
        --------
        >>> df = pd.DataFrame({"a": [1, 2, 1, 2, 8, 9], "b": 0.1, "y": list("nnnnyy")})
        >>> df.imbx.feature_tests("y")[["r", "discriminative"]].round(3)
                     r  discriminative
        feature
        a        0.989            True
        b          NaN           False
        """
        testing = pick(Testing, options)
        structure = self._read_for_tests(target, options)
        return run_feature_tests(structure, testing, positive).to_frame()

    @with_shared_options
    def metrics(
        self,
        target: Vector,
        *,
        by: Vector = None,
        lam: float = LAM,
        **options: Unpack[FeatureTestOptions],
    ) -> pd.Series | pd.DataFrame:
        """Every measure of imbalance, for the frame or for each of its segments.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        by : label, Series, array, or list of these, optional
            Give a row for each value, a missing one included. A segment with one class gets NaN
            for all but ``n_rows`` and ``n_classes``.
        lam, weights, counts, features, exclude, include, groups, time, alpha : optional
            As in ``adjusted_ir``.
        split, correction, skew_adjust, adjust_for : optional
            As in ``adjusted_ir``.

        Returns
        -------
        Series, or DataFrame if ``by`` is given
            ``n_rows``, ``n_classes``, ``n_features``, ``n_discriminative``, ``imbalance_ratio``,
            ``adjusted_ir``, ``imbalance_degree``, ``lrid``, ``c1`` and ``c2``.

        See Also
        --------
        report : These with the kappa estimates, explained.

        Examples
        --------
        >>> df = pd.DataFrame({"a": [1, 2, 1, 2, 8, 9], "b": 0.1, "y": list("nnnnyy")})
        >>> df.imbx.metrics("y")[["imbalance_ratio", "n_discriminative"]].tolist()
        [2.0, 1.0]
        """
        require_number("lam", lam)
        testing = pick(Testing, options)
        structure = self._read_for_tests(target, {**options, "by": by})
        if by is not None:
            return metrics_by(structure.table, testing, float(lam))
        tests = run_feature_tests(structure, testing, only_decisions=True)
        return metrics(structure.table.classes.totals, tests, float(lam))

    @with_shared_options
    def select_discriminative(
        self, target: Vector, *, keep: Names = None, **options: Unpack[FeatureTestOptions]
    ) -> pd.DataFrame:
        """The frame with only its discriminative columns, ``keep``, and those that have a role.

        The roles are the target, ``weights``, ``counts``, ``groups``, ``time`` and ``adjust_for``.
        A key or dates that ``split="auto"`` chose are kept too.

        The selection has seen every label, so anything cross-validated afterwards runs high, and
        even pure noise can seem to predict well. The frame records that in its ``attrs``, and the
        kappa estimates refuse it where it matters. Estimate kappa before selecting.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        keep : label or list of labels, optional
            Columns to keep whatever their test says. They are still tested, unless excluded.
        weights, counts, features, exclude, include, groups, time, alpha, correction : optional
            As in ``adjusted_ir``.
        split, skew_adjust, adjust_for : optional
            As in ``adjusted_ir``.

        Returns
        -------
        DataFrame
            The same rows, with fewer columns.

        See Also
        --------
        feature_tests : The tests behind the selection.

        Examples
        --------
        >>> df = pd.DataFrame({"a": [1, 2, 1, 2, 8, 9], "b": 0.1, "y": list("nnnnyy")})
        >>> df.imbx.select_discriminative("y").columns.tolist()
        ['a', 'y']
        """
        testing = pick(Testing, options)
        with_index = with_levels(self._frame, as_names(keep))
        asked_for = mask(with_index.columns, keep, "keep")
        structure = self._read_for_tests(target, options)
        table = structure.table
        candidates = table.source.candidates
        tests = run_feature_tests(structure, testing)
        # ``kept`` marks the frame's columns, while the tests number the candidates.
        kept = candidates.has_role | candidates.is_covariate
        kept[candidates.positions[tests.positions[tests.discriminative]]] = True
        n_columns = len(self._frame.columns)  # Levels of the index come after them, and stay there.
        kept = kept[:n_columns] | asked_for[:n_columns]
        n_rows = round(table.classes.effective_sizes().sum())
        selection = selection_of(tests, len(table.classes), n_rows, candidates.selection)
        chosen = self._frame.iloc[:, kept.nonzero()[0].tolist()]
        return self._with_attrs(chosen, {SELECTION_KEY: selection})

    @staticmethod
    def _with_attrs(frame: pd.DataFrame, attrs: dict[Hashable, Any]) -> pd.DataFrame:
        """A shallow copy of the frame, with these added to its ``attrs``."""
        marked = frame.copy(deep=False)
        marked.attrs = {**frame.attrs, **attrs}
        return marked

    @with_shared_options
    def study(self, target: Vector, **options: Unpack[StudyOptions]) -> Study:
        """Read the frame once, to ask it several questions and to get the model behind them.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        positive : label, optional
            Which of two classes is the positive; by default the rarer.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``kappa_bound``.

        Returns
        -------
        Study
            It answers for the frame as it is now. What one answer fits, the next reuses.

        See Also
        --------
        report : A study that is asked only for its report.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> study = df.imbx.study("y")
        >>> study.attainable_kappa().rating in ("moderate", "good")
        True
        >>> study.model(recall=0.8).predict(pd.DataFrame({"a": [-1, 3], "b": 0})).tolist()
        [False, True]
        """
        # Later changes to the frame or to a Series must not reach the study. pandas copies the data
        # here, or from version 3 on when either frame is next written to.
        as_it_is = type(self)(copy(self._frame))
        given: dict[str, Any] = {**options, "target": target}
        for role in given.keys() & TABLE_ROLES:
            given[role] = copy(evaluated(self._frame, given[role]))
        return Study(as_it_is._source, given.pop("target"), given)._opened()

    @with_shared_options
    def kappa_bound(
        self,
        target: Vector,
        *,
        k: int | None = None,
        max_features: int | None = None,
        select: bool = True,
        **options: Unpack[KappaOptions],
    ) -> KappaBound:
        """Crow and Watts' limit on Cohen's kappa, ``1 - 2**-CDR``.

        The formula is an approximation for roughly equal classes. To plan a model at the table's
        own class shares, use ``attainable_kappa``.

        The formula is the poster's, and the way that its divergences are measured is ours. We
        encode the columns, derive further ones, and gather them into a cross-validated score.
        Neighbours are counted along that score, which stands in for them in the far tails.
        ``select=False`` turns off all but the encoding, and breaks ties at random. The interval,
        and the average over more than two classes, are ours too.

        Parameters
        ----------
        target : label, Series, array or function
            The classes. A Series is aligned on the index. Here and wherever a Series may stand, a
            function of the frame or ``pd.col`` is evaluated as in ``assign``.
        k : int, optional
            How many neighbours measure a density. By default about the root of the smallest class's
            rows, or 1 with ``select=False``.
        max_features : int, optional
            Use only this many features, the first in the order of ``class_distances``.
        select : bool
            If False, measure distances over all the columns as normal scores, with no selection or
            projection. Columns without signal then pull the estimate down, and many correlated ones
            can push it up.
        weights : label, Series, array or function, optional
            The share of a population that each row stands for, as in a survey. Shares and scores
            are then the population's; tests and intervals rest on the rows that were seen.
        counts : label, Series, array or function, optional
            The separate cases that each row stands for.
        features : label or list of labels, optional
            Use exactly these columns.
        exclude : label or list of labels, optional
            Leave these columns out.
        include : label or list of labels, optional
            Use these although they would be skipped, as identifiers are.
        groups : label, Series, array or function, optional
            The subjects, such as patients. The rows of one are not taken for independent evidence,
            and stay in one fold.
        time : label, Series, array or function, optional
            Dates or numbers. Neighbours in time are not taken for independent evidence, and later
            rows are scored from earlier ones.
        split : {"auto", "random"}
            Without ``groups`` and ``time``, the rows are split by any key or dates on which the
            label clearly depends, or by subjects that the features give away. "random" takes them
            as independent, which is right for a model that will serve the same subjects again.
        max_rows : int
            Above this many rows, sample within classes and correct for it.
        confidence_level : float
            The level of the intervals.
        rng : int, Generator or None
            The seed. By default results repeat.
        progress : bool, optional
            By default, a bar after 2 s in a terminal or notebook.
        learners : dict of estimators, optional
            Your own scikit-learn classifiers by name, to add to the blend. ``kappa_bound``,
            ``class_distances``, ``feature_importance`` and ``remedies`` ignore them.

        Returns
        -------
        KappaBound
            The limit with its interval, the divergences behind it, and any doubts.

        See Also
        --------
        attainable_kappa : What a model can reach at this table's class shares.
        class_distances : The same limit, column by column.

        References
        ----------
        L. Crow and S. Watts, "Limits to classification performance by relating
        Kullback-Leibler Divergence to Cohen's Kappa" (2024), arXiv:2403.01571.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> df.imbx.kappa_bound("y").features[0]
        'a'
        """
        study = Study(self._source, target, options)
        return study.kappa_bound(k=k, max_features=max_features, select=select)

    @with_shared_options
    def class_distances(self, target: Vector, **options: Unpack[KappaOptions]) -> pd.DataFrame:
        """Which columns make the Crow-Watts limit, and how few of them would do.

        The poster has no such table. Each column's own limit comes from simpler scores than
        ``kappa_bound`` uses, so it can run lower.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``kappa_bound``.

        Returns
        -------
        DataFrame
            For each feature, the limit of that column alone: ``cdr``, ``kappa``, ``low`` and
            ``high``. ``step`` is its turn when columns are added by what they add, and is missing
            once none adds clearly; columns that matter only together share a step.
            ``cumulative_kappa`` is the limit of so many columns, on rows that did not choose them.
            The features with a step come first, and the others follow by ``kappa``.

        See Also
        --------
        kappa_bound : The limit of the whole table.
        feature_importance : What each feature is worth to a model.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> df.imbx.class_distances("y")["step"].tolist()
        [1, <NA>]
        """
        return Study(self._source, target, options).class_distances()

    @with_shared_options
    def attainable_kappa(
        self, target: Vector, *, by: Vector = None, **options: Unpack[StudyOptions]
    ) -> AttainableKappa:
        """The best Cohen's kappa that a classifier can reach at the table's own class shares.

        It is estimated from a blend of cross-validated learners, so structure that none of them
        finds is missed.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        by : label, Series, array, or list of these, optional
            Also score the same predictions for each value, in ``segments``. A column named here is
            still a feature.
        positive : label, optional
            Which of two classes is the positive; by default the rarer.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``kappa_bound``.

        Returns
        -------
        AttainableKappa
            The estimate with its interval and ceiling, other scores, and any doubts.

        See Also
        --------
        compare : Hold a model against it.
        learning_curve : Whether more rows would raise it.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> result = df.imbx.attainable_kappa("y")
        >>> result.ci.low < 0.65 < result.ci.high  # The best possible kappa is 0.65.
        True
        """
        return Study(self._source, target, options).attainable_kappa(by=by)

    @with_shared_options
    def compare(
        self,
        target: Vector,
        *,
        predicted: Vector = None,
        probabilities: Probabilities = None,
        train: pd.DataFrame | None = None,
        by: Vector = None,
        **options: Unpack[StudyOptions],
    ) -> Comparison:
        """Hold a model's predictions against both limits, and give a verdict.

        The predictions must be out of sample, as those of ``cross_val_predict`` are. Pass
        ``predicted``, ``probabilities`` or both. If the frame has no feature, or none beside
        ``by``, the model's own figures come without limits or a verdict.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        predicted : label, Series, array or function, optional
            A model's out-of-sample labels. Never a feature.
        probabilities : label, Series, array or DataFrame, optional
            What ``predict_proba`` returns, a DataFrame with a column named after each class, or one
            column for the positive class. Scores outside 0 to 1 are taken as a ranking.
        train : DataFrame, optional
            The frame that the model was fitted on. Our learners then fit on it too, and both sides
            are scored on this frame. ``target`` must name a column of both, and so must any
            ``groups``, ``time``, ``weights`` or ``counts``.
        by : label, Series, array, or list of these, optional
            Also score the same predictions for each value, in ``segments``. A column named here is
            still a feature.
        positive : label, optional
            Which of two classes is the positive; by default the rarer.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``kappa_bound``.

        Returns
        -------
        Comparison
            The verdict, each side's scores on the same rows, and the model's rates, calibration
            and segments.

        See Also
        --------
        attainable_kappa : Our side of the comparison.

        References
        ----------
        L. Crow and S. Watts, "Limits to classification performance by relating
        Kullback-Leibler Divergence to Cohen's Kappa" (2024), arXiv:2403.01571.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> df.imbx.compare("y", predicted=(df["a"] > 3).to_numpy()).verdict
        'room to improve'
        """
        study = Study(self._source, target, options)
        return study.compare(predicted=predicted, probabilities=probabilities, train=train, by=by)

    @with_shared_options
    def compare_models(
        self, target: Vector, *, models: Estimators, **options: Unpack[StudyOptions]
    ) -> pd.DataFrame:
        """Cross-validate your own models on our splits, beside the attainable kappa.

        A clone of each is fitted for each split, on the feature columns as the frame holds them.
        Only numbers and dates that were written as text are converted, to floats.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        models : dict of estimators
            scikit-learn classifiers by name. Each is cloned.
        positive : label, optional
            Which of two classes is the positive; by default the rarer.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``kappa_bound``.

        Returns
        -------
        DataFrame
            A row for each model, and one named ``attainable``. ``kappa`` is that of the model's
            own ``predict``, and ``tuned_kappa`` that of its best threshold; then come ``roc_auc``,
            ``average_precision`` and ``log_loss``. ``headroom``, ``low`` and ``high`` give the way
            from ``tuned_kappa`` to ours, on the same rows.

        See Also
        --------
        compare : The same for predictions that you already have.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> from sklearn.linear_model import LogisticRegression
        >>> table = df.imbx.compare_models("y", models={"logit": LogisticRegression()})
        >>> table.index.tolist()
        ['logit', 'attainable']
        """
        return Study(self._source, target, options).compare_models(models)

    @with_shared_options
    def remedies(
        self, target: Vector, *, model: Any = None, **options: Unpack[StudyOptions]
    ) -> Remedies:
        """Do class weights or resampling help a model more than a tuned threshold does?

        Only training rows are resampled. Resampling needs the extra ``pandas-imbx[resample]``.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        model : estimator, optional
            A scikit-learn classifier; by default its boosted trees.
        positive : label, optional
            Which of two classes is the positive; by default the rarer.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``kappa_bound``.

        Returns
        -------
        Remedies
            Each remedy's scores, a verdict, and a summary to act on.

        See Also
        --------
        learning_curve : Whether more rare rows would help.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> from sklearn.linear_model import LogisticRegression
        >>> df.imbx.remedies("y", model=LogisticRegression()).verdict
        'nothing to do'
        """
        return Study(self._source, target, options).remedies(model)

    @with_shared_options
    def learning_curve(
        self, target: Vector, *, grow: Grow = "all", **options: Unpack[StudyOptions]
    ) -> LearningCurve:
        """Would more rows help? Refits on fewer of them, and extends the trend.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        grow : {"all", "rare"}
            Whether all classes gain rows, or only the rarest.
        positive : label, optional
            Which of two classes is the positive; by default the rarer.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``kappa_bound``.

        Returns
        -------
        LearningCurve
            The scores at each size, a verdict, and a forecast for up to ten times the rows.

        See Also
        --------
        feature_importance : Whether the columns are the limit.
        suspect_labels : Whether the labels are.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> df.imbx.learning_curve("y").forecast(1_600).columns.tolist()
        ['estimate', 'low', 'high']
        """
        return Study(self._source, target, options).learning_curve(grow=grow)

    @with_shared_options
    def feature_importance(
        self,
        target: Vector,
        *,
        score: Score = "kappa",
        sets: Mapping[Hashable, Names] | None = None,
        **options: Unpack[StudyOptions],
    ) -> pd.DataFrame:
        """What each feature scores alone, and what is lost when learners are refitted without it.

        Features that stand in for each other all show no loss; put them in one set. The refits use
        lighter learners than ``attainable_kappa``, and cover the 30 strongest features, or every
        set. Except for free text and sets, ``alone`` comes from simple counts, so it and ``loss``
        can disagree by a few hundredths.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        score : str
            Any row of ``AttainableKappa.scores``, such as 'f1' or 'roc_auc'.
        sets : dict of lists of labels, optional
            Give a row for each named set of columns.
        positive : label, optional
            Which of two classes is the positive; by default the rarer.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``kappa_bound``.

        Returns
        -------
        DataFrame
            ``alone``, ``loss``, and ``low`` and ``high`` for the loss, which hold for all the
            refitted features at once. A positive loss means a worse score; it is NaN for a feature
            beyond the 30 strongest. The rows are in the order of what log loss loses, which is
            steadier.

        See Also
        --------
        feature_tests : A test of each feature, with no learner.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> df.imbx.feature_importance("y").index.tolist()
        ['a', 'b']
        """
        return Study(self._source, target, options).feature_importance(score=score, sets=sets)

    @with_shared_options
    def suspect_labels(self, target: Vector, **options: Unpack[StudyOptions]) -> pd.DataFrame:
        """The rows, ordered by how strongly their features argue against their label.

        Where classes overlap, a right label can look just like a wrong one, and the rows of a rare
        class look unlikely by nature. Check the first rows at their source before you change any.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        positive : label, optional
            Which of two classes is the positive; by default the rarer.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``kappa_bound``.

        Returns
        -------
        DataFrame
            On the frame's index: ``label``, the ``likeliest`` class, and the out-of-fold
            ``probability`` of the label. Above ``max_rows`` it covers a sample, and warns. In a
            split by time the earlier rows only train, and come last without a probability.

        See Also
        --------
        learning_curve : Whether more rows would help.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> df.loc[1, "a"] = 5.0  # far on the other class's side
        >>> df.imbx.suspect_labels("y").loc[1, ["label", "likeliest"]].astype(int).tolist()
        [0, 1]
        """
        return Study(self._source, target, options).suspect_labels()

    @with_shared_options
    def report(
        self, target: Vector, *, lam: float = LAM, **options: Unpack[ReportOptions]
    ) -> Report:
        """The classes, both kappa estimates and the features, opening with a plain summary.

        Parameters
        ----------
        target : label, Series, array or function
            The classes.
        positive : label, optional
            Which of two classes is the positive; by default the rarer.
        lam, alpha, correction, skew_adjust, adjust_for : optional
            As in ``adjusted_ir``.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``kappa_bound``.

        Returns
        -------
        Report
            It shows as text or HTML, and can be stored as a baseline for ``check``.

        See Also
        --------
        check : Hold a later frame against a report.

        References
        ----------
        R. Zhu, Y. Guo and J.-H. Xue, "Adjusting the imbalance ratio by the dimensionality
        of imbalanced data", Pattern Recognition Letters 133 (2020), 217-223.

        L. Crow and S. Watts, "Limits to classification performance by relating
        Kullback-Leibler Divergence to Cohen's Kappa" (2024), arXiv:2403.01571.

        Examples
        --------
        >>> y = np.arange(400) % 4 == 0
        >>> a, b = np.random.default_rng(0).normal(size=(400, 2)).T
        >>> df = pd.DataFrame({"a": a + 2 * y, "b": b, "y": y})
        >>> df.imbx.report("y").summary.split(":")[0]
        'The 2 classes are mildly imbalanced'
        """
        study = Study(self._source, target, options)
        return study.report(lam=lam, **vars(pick(Testing, options)))

    @with_shared_options
    def profile(self, target: Vector = None, **options: Unpack[ProfileOptions]) -> Profile:
        """What the table looks like, column by column, as a baseline for ``check``. Trains nothing.

        Parameters
        ----------
        target : label, Series, array or function, optional
            The classes. With them, a later load's labels can be checked too.
        weights, counts, features, exclude, include, groups : optional
            As in ``adjusted_ir``.

        Returns
        -------
        Profile
            It shows a row for each column, and is stored with ``to_dict``.

        See Also
        --------
        check : Hold a later frame against it.

        Examples
        --------
        >>> df = pd.DataFrame({"age": [31, 45, 52, 38], "plan": list("aabb")})
        >>> [column.kind for column in df.imbx.profile().columns]
        ['numbers', 'levels']
        """
        roles = pick(Roles, options, target=target, needs_target=False, watches_all=True)
        return profile_of_frame(self._source(roles))

    @with_shared_options
    def check(
        self,
        target: Vector = None,
        *,
        max_ir: float | None = None,
        max_adjusted_ir: float | None = None,
        min_class_size: int | None = None,
        min_discriminative: int | None = None,
        min_kappa: float | None = None,
        min_rows: int | None = None,
        baseline: "Profile | Report | BlendClassifier | dict[str, Any] | None" = None,
        tolerance: float = TOLERANCE,
        max_kappa_drop: float | None = None,
        forbid: Iterable[DoubtKind] | None = None,
        on_fail: OnFail = "raise",
        lam: float = LAM,
        **options: Unpack[CheckOptions],
    ) -> pd.DataFrame:
        """Return the frame if it keeps within every limit given. Only those are computed.

        A value equal to its limit passes. A limit that cannot be evaluated fails.

        Parameters
        ----------
        target : label, Series, array or function, optional
            The classes. Without them, only ``min_rows``, ``baseline`` and a model's
            ``max_kappa_drop`` can be checked.
        max_ir : float, optional
            Held against ``imbalance_ratio``.
        max_adjusted_ir : float, optional
            Held against ``adjusted_ir``.
        min_class_size : int, optional
            Held against the rows of the smallest class.
        min_discriminative : int, optional
            Held against the features that pass their test.
        min_kappa : float, optional
            Held against ``attainable_kappa``.
        min_rows : int, optional
            Held against the rows, or the sum of ``counts``.
        baseline : Profile, Report, dict or BlendClassifier, optional
            What a sound load looked like. The frame fails where it differs beyond sampling noise.
            A profile watches every column, a report those that told the classes apart and free
            text, and a model those that it reads, its predictions and its kappa. With labels, a
            profile or a report also watches the classes. If a profile or a model has dates, a load
            may stray as far as its own periods of that length did.
        tolerance : float
            How large a change must also be: a share of the baseline's value, or for shifted values
            a share of the rows.
        max_kappa_drop : float, optional
            How far the attainable kappa may fall from a report's, or a model's kappa from its
            promise; for a model it is 0.1 by default. A fall within sampling noise passes too.
        forbid : list of {"order", "subjects", "copies", "leak", "unused"}, optional
            Kinds of doubt that fail the frame. With ``groups`` no subjects are sought, and with
            ``time`` no order.
        on_fail : {"raise", "warn"}
            What a broken limit does.
        lam, alpha, correction, skew_adjust, adjust_for : optional
            As in ``adjusted_ir``.
        weights, counts, features, exclude, include, groups, time, max_rows : optional
            As in ``kappa_bound``.
        confidence_level, rng, progress, learners, split : optional
            As in ``kappa_bound``.

        Returns
        -------
        DataFrame
            The frame itself, so that the call fits in a chain.

        Raises
        ------
        CheckError
            It lists every broken limit, in its message and in ``failures``.

        See Also
        --------
        profile : Makes a baseline.

        Examples
        --------
        >>> pd.DataFrame({"y": list("aaab")}).imbx.check("y", max_ir=2)
        Traceback (most recent call last):
        pandas_imbx.CheckError: The table failed its check:
        - max_ir=2, but the table has 3.
        """
        __tracebackhide__ = True  # pytest then shows the message, and not this docstring.
        require_choice("on_fail", on_fail, OnFail)
        limits = Limits(
            max_ir=max_ir,
            max_adjusted_ir=max_adjusted_ir,
            min_rows=min_rows,
            min_class_size=min_class_size,
            min_discriminative=min_discriminative,
            min_kappa=min_kappa,
            max_kappa_drop=max_kappa_drop,
            baseline=None if baseline is None else Expectations.of(baseline),
            forbid=as_list(forbid),
            tolerance=tolerance,
            lam=lam,
        )
        if target is None:
            limits.require_no_labels()
        testing, estimation = pick(Testing, options), pick(Estimation, options)
        watches_all = limits.baseline is not None and limits.baseline.watches_all
        roles = pick(Roles, options, target=target, needs_target=False, watches_all=watches_all)
        # A column that the baseline knows may have become a level of the index.
        frame = with_levels(self._frame, limits.baseline.known if limits.baseline else [])
        if limits.baseline:
            frame, roles = with_retired_columns(frame, roles, limits.baseline)
        if not limits.need_features:
            roles = replace(roles, features=[], include=None)
        source = type(self)(frame)._source(roles)
        if failures := find_failures(source, limits, testing, estimation):
            if on_fail == "raise":
                raise CheckError(failures)
            warn(str(CheckError(failures)))
        return self._frame
