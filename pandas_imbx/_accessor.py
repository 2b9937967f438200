"""The calls of ``df.imbx``: their signatures and docstrings."""

from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from pandas_imbx._advice.learning_curve import LearningCurve
from pandas_imbx._attainable.result import AttainableKappa
from pandas_imbx._check.baseline import Baseline
from pandas_imbx._check.changes import CheckError
from pandas_imbx._check.check import Limits, find_failures
from pandas_imbx._compare.remedies import Remedies
from pandas_imbx._compare.result import Comparison
from pandas_imbx._errors import warn
from pandas_imbx._imbalance import zhu
from pandas_imbx._imbalance.feature_tests import run_feature_tests
from pandas_imbx._imbalance.measures import imbalance_degree, lrid, metrics, metrics_by
from pandas_imbx._imbalance.selection import selection_of
from pandas_imbx._intake.roles import SELECTION_KEY, evaluated, mask
from pandas_imbx._intake.table import FrameSource, Source, Table, read_table
from pandas_imbx._intake.target_columns import without_target_columns
from pandas_imbx._limit.bound import KappaBound
from pandas_imbx._numerics import Array
from pandas_imbx._options import (
    DISTANCE,
    LAM,
    ROLES,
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
from pandas_imbx._profile.profile import Profile, profile_of_table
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
        vectors = {role: evaluated(self._frame, getattr(roles, role)) for role in ROLES}
        return without_target_columns(self._open(replace(roles, **vectors)))

    def _open(self, roles: Roles) -> Source:
        return FrameSource(self._frame, roles)

    def _read(self, target: Vector, options: Mapping[str, Any]) -> Table:
        return read_table(self._source(pick(Roles, options, target=target)))

    def _class_sizes(self, target: Vector, options: Mapping[str, Any]) -> Array:
        return self._read(target, {**options, "features": []}).classes.totals

    @property
    def plot(self) -> PlotAccessor:
        """The plots: ``classes``, ``features``, ``kappa`` and ``prevalence``."""
        return PlotAccessor(self._source)

    @with_shared_options
    def imbalance_ratio(self, target: Vector, **options: Unpack[WeightOptions]) -> float:
        """The size of the largest class over that of the smallest.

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
        count : {"discriminative", "all"}
            Whether p* counts the features that pass their test, or all that could be tested.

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
        {zhu}

        Examples
        --------
        >>> df = pd.DataFrame({"a": [1, 2, 1, 2, 8, 9], "b": [7, 6, 6, 7, 0, 1]})
        >>> round(df.imbx.adjusted_ir([0, 0, 0, 0, 1, 1]), 3)  # 2 - ln 2
        1.307
        """
        require_number("lam", lam)
        require_choice("count", count, Count)
        testing = pick(Testing, options)
        table = self._read(target, options)
        tests = run_feature_tests(table, testing, only_decisions=True)
        p_star = tests.n_tested if count == "all" else tests.n_discriminative
        ir = zhu.imbalance_ratio(table.classes.totals)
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
        distance : {"hellinger", "euclidean", "chebyshev", "kl", "total_variation", "chi_square"}
            How the class shares are compared with equal shares.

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
        normalize : bool
            Divide by the number of rows, with which it otherwise grows.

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
        values, ``test`` is "presence", and the figures are those of whether a cell is filled.

        Returns
        -------
        DataFrame
            A row for every candidate column: ``kind``, ``test``, ``n``, ``r``, ``statistic``,
            ``pvalue``, ``pvalue_adjusted``, ``discriminative``, ``skipped``, the reason for not
            testing it, and ``effect``. The effect runs from 0 to 1 for every kind of feature: it
            is the absolute r, the correlation ratio, or Cramer's V corrected for bias. r counts
            ``positive_class`` as 1, and of a feature's two levels ``positive_level``. With
            ``adjust_for``, r and the effect are partial ones.

        See Also
        --------
        select_discriminative : Keep the features that pass.
        feature_importance : What each feature adds to the others.

        References
        ----------
        {zhu}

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
        table = self._read(target, options)
        return run_feature_tests(table, testing, positive).to_frame()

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
        by : label, Series, array, or list of these, optional
            Give a row for each value, a missing one included. A segment with one class gets NaN.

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
        table = self._read(target, {**options, "by": by})
        if by is not None:
            return metrics_by(table, testing, float(lam))
        tests = run_feature_tests(table, testing, only_decisions=True)
        return metrics(table.classes.totals, tests, float(lam))

    @with_shared_options
    def select_discriminative(
        self, target: Vector, *, keep: Names = None, **options: Unpack[FeatureTestOptions]
    ) -> pd.DataFrame:
        """The frame with only its discriminative columns, ``keep``, and those that an option names.

        The selection has seen every label, so anything cross-validated afterwards runs high, and
        even pure noise can seem to predict well. The frame records that in its ``attrs``, and the
        kappa estimates refuse it where it matters. Estimate kappa before selecting.

        Parameters
        ----------
        keep : label or list of labels, optional
            Columns to keep whatever their test says. They are still tested, unless excluded.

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
        kept = mask(self._frame.columns, keep, "keep")
        table = self._read(target, options)
        candidates = table.source.candidates
        tests = run_feature_tests(table, testing)
        kept[candidates.positions[tests.positions[tests.discriminative]]] = True
        kept |= candidates.has_role | candidates.is_covariate
        n_rows = round(table.classes.effective_sizes().sum())
        selection = selection_of(tests, len(table.classes), n_rows, candidates.selection)
        chosen = self._frame.iloc[:, kept.nonzero()[0].tolist()]
        return self._with_attrs(chosen, {SELECTION_KEY: selection})

    @staticmethod
    def _with_attrs(frame: pd.DataFrame, attrs: dict[Hashable, Any]) -> pd.DataFrame:
        marked = frame.copy(deep=False)
        marked.attrs = {**frame.attrs, **attrs}
        return marked

    @with_shared_options
    def study(self, target: Vector, **options: Unpack[StudyOptions]) -> Study:
        """Read the frame once, to ask it several questions and to get the model behind them.

        Returns
        -------
        Study
            It answers for the frame as it is now. What one answer fits, the next reuses.

        See Also
        --------
        report : A study that is asked only for its report.

        Examples
        --------
        {table}
        >>> study = df.imbx.study("y")
        >>> study.attainable_kappa().rating in ("moderate", "good")
        True
        >>> study.model(recall=0.8).predict(pd.DataFrame({"a": [-1, 3], "b": 0})).tolist()
        [False, True]
        """
        # pandas copies the data here, or from version 3 on when either frame is next written to.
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
        {crow}

        Examples
        --------
        {table}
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
        {table}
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
        {table}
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
        {crow}

        Examples
        --------
        {table}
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
        {table}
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

        Returns
        -------
        Remedies
            Each remedy's scores, a verdict, and a summary to act on.

        See Also
        --------
        learning_curve : Whether more rare rows would help.

        Examples
        --------
        {table}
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
        {table}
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
        lighter learners than ``attainable_kappa``, and cover the 30 strongest features.
        ``alone`` comes from simple counts, so it and ``loss`` can disagree by a few hundredths.

        Returns
        -------
        DataFrame
            ``alone``, ``loss``, and ``low`` and ``high`` for the loss, which hold for all rows at
            once. A positive loss means a worse score; it is NaN for a feature that was not
            refitted. The rows are in the order of what log loss loses, which is steadier.

        See Also
        --------
        feature_tests : A test of each feature, with no learner.

        Examples
        --------
        {table}
        >>> df.imbx.feature_importance("y").index.tolist()
        ['a', 'b']
        """
        return Study(self._source, target, options).feature_importance(score=score, sets=sets)

    @with_shared_options
    def suspect_labels(self, target: Vector, **options: Unpack[StudyOptions]) -> pd.DataFrame:
        """The rows, ordered by how strongly their features argue against their label.

        Where classes overlap, a right label can look just like a wrong one, and the rows of a rare
        class look unlikely by nature. Check the first rows at their source before you change any.

        Returns
        -------
        DataFrame
            On the frame's index: ``label``, the ``likeliest`` class, and the out-of-fold
            ``probability`` of the label. Above ``max_rows`` it covers a sample, and warns.

        See Also
        --------
        learning_curve : Whether more rows would help.

        Examples
        --------
        {table}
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

        Returns
        -------
        Report
            It shows as text or HTML, and can be stored as a baseline for ``check``.

        See Also
        --------
        check : Hold a later frame against a report.

        References
        ----------
        {zhu}

        {crow}

        Examples
        --------
        {table}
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

        Returns
        -------
        Profile
            It shows a line for each column, and is stored with ``to_dict``.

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
        return profile_of_table(self._source(roles), Estimation())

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
            text, and a model those that it reads, its predictions and its kappa. With
            labels, a profile or a
            report also watches the classes.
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
            baseline=None if baseline is None else Baseline.of(baseline),
            forbid=as_list(forbid),
            tolerance=tolerance,
            lam=lam,
        )
        if target is None:
            limits.require_no_labels()
        testing, estimation = pick(Testing, options), pick(Estimation, options)
        watches_all = limits.baseline is not None and limits.baseline.report is None
        roles = pick(Roles, options, target=target, needs_target=False, watches_all=watches_all)
        source = self._source(
            roles if limits.need_features else replace(roles, features=[], include=None)
        )
        if failures := find_failures(source, limits, testing, estimation):
            if on_fail == "raise":
                raise CheckError(failures)
            warn(str(CheckError(failures)))
        return self._frame
