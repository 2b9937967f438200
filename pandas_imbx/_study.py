"""The study, through which the calls of ``df.imbx`` estimate kappa, except ``check`` and the plots.

It opens the frame, holds its ``Analysis``, and hands that to the feature that a method names. A
call on ``df.imbx`` makes a study for its one question. A *vector* is an argument with a value for
each row, such as ``by`` or ``predicted``.
"""

import threading
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

import pandas as pd

from pandas_imbx._advice.importance import feature_importance
from pandas_imbx._advice.learning_curve import LearningCurve, learning_curve
from pandas_imbx._advice.suspects import out_of_fold, suspect_labels
from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._attainable.attainable import attainable_kappa
from pandas_imbx._attainable.result import AttainableKappa
from pandas_imbx._cache import Cache
from pandas_imbx._compare.comparison import compare
from pandas_imbx._compare.models import compare_models
from pandas_imbx._compare.remedies import Remedies, remedies
from pandas_imbx._compare.result import Comparison
from pandas_imbx._compare.train import read_both
from pandas_imbx._errors import ImbxError, counted, quote
from pandas_imbx._intake.index_levels import level_names, with_levels
from pandas_imbx._intake.roles import name_of
from pandas_imbx._intake.settle import read_table
from pandas_imbx._intake.source import FrameSource, Source
from pandas_imbx._limit.bound import KappaBound, LimitInputs, kappa_bound
from pandas_imbx._limit.distances import class_distances
from pandas_imbx._options import (
    LAM,
    Estimation,
    Estimators,
    Grow,
    Names,
    Neighbours,
    Probabilities,
    Roles,
    Score,
    SignificanceOptions,
    Testing,
    Vector,
    cloned,
    pick,
    require_choice,
    require_number,
    with_shared_options,
)
from pandas_imbx._report.report import build_report
from pandas_imbx._report.result import Report

if TYPE_CHECKING:
    from pandas_imbx._model.classifier import BlendClassifier


class Study:
    """A frame and its options, to be asked several questions. ``df.imbx.study`` makes one.

    Each method gives what the call of the same name on ``df.imbx`` gives; ``model`` and
    ``probabilities`` are only here. A method reuses whatever an earlier one has read or fitted. A
    study may be used from several threads.
    """

    __module__ = "pandas_imbx"

    def __init__(
        self, open_source: Callable[[Roles], Source], target: Vector, options: Mapping[str, Any]
    ) -> None:
        self._open_source = open_source  # ImbxAccessor._source
        self._estimation = pick(Estimation, options)
        self._roles = pick(Roles, options, target=target, by_is_feature=True)
        self._analyses = Cache()  # one for each set of features
        self._plain: Analysis | None = None  # the analysis of the calls that add no vector
        self._lock: AbstractContextManager[Any] = nullcontext()  # See _opened.

    def _opened(self) -> Self:
        """Readies a study that the user will keep, and returns it.

        The frame is read now, so that a mistake in the call shows at once.
        """
        analysis = self._analysis()
        source = analysis.first_source
        # features, exclude and include become lists of our own, which the user cannot change.
        named = source.candidates.named
        lists: dict[str, Any] = {key: None if v is None else list(v) for key, v in named.items()}
        self._roles = replace(self._roles, **lists)
        # Threads take turns, and so share their work, unless that could run the user's own code.
        if isinstance(source, FrameSource) and not self._estimation.own_learners:
            self._lock = threading.RLock()
        return self

    def _analysis(self, **vectors: Any) -> Analysis:
        """The analysis for a call that adds these vectors, such as ``by``, to the study's own."""
        adds_nothing = all(vector is None for vector in vectors.values())
        if adds_nothing and self._plain:
            return self._plain
        source = self._open_source(replace(self._roles, **vectors))
        # A model's output that is a column cannot be a feature, so it may need an analysis of its
        # own. Calls that have the same features share one.
        features = source.candidates.positions.tobytes(), *source.candidates.like_predicted
        analysis = self._analyses.fetch(features, partial(self._analyse, source)).for_call(source)
        if adds_nothing:
            self._plain = analysis
        return analysis

    def _analyse(self, source: Source) -> Analysis:
        """Reads the table, and starts an analysis in which no step has run yet."""
        table = read_table(source, will_sample=True)
        table.classes.positive(self._estimation.positive)  # Refuses a label that is no class.
        return Analysis(table, self._estimation)

    def __repr__(self) -> str:
        table = self._analysis().first_table
        return (
            f"<Study of {quote(name_of(table.vectors.target))}: "
            f"{counted(table.classes.counts.sum(), 'row')}, "
            f"{counted(len(table.columns.learned()), 'feature')}>"
        )

    def attainable_kappa(self, *, by: Vector = None) -> AttainableKappa:
        """The best Cohen's kappa that a classifier can reach at the table's own class shares.

        Parameters
        ----------
        by : optional
            As in ``df.imbx.attainable_kappa``.
        """
        with self._lock:
            return attainable_kappa(self._analysis(by=by))

    def kappa_bound(
        self, *, k: int | None = None, max_features: int | None = None, select: bool = True
    ) -> KappaBound:
        """Crow and Watts' limit on Cohen's kappa.

        Parameters
        ----------
        k, max_features, select : optional
            As in ``df.imbx.kappa_bound``.
        """
        neighbours = Neighbours(k=k, max_features=max_features, select=select)
        with self._lock:
            return kappa_bound(LimitInputs.of(self._analysis()), neighbours)

    def class_distances(self) -> pd.DataFrame:
        """Which columns make the Crow-Watts limit, and how few of them would do."""
        with self._lock:
            analysis = self._analysis()
            analysis.warn_of_doubts()
            return class_distances(analysis)

    @with_shared_options
    def report(self, *, lam: float = LAM, **options: Unpack[SignificanceOptions]) -> Report:
        """The classes, both kappa estimates and the features, opening with a plain summary.

        Parameters
        ----------
        lam, alpha, correction, skew_adjust, adjust_for : optional
            As in ``df.imbx.report``.
        """
        require_number("lam", lam)
        testing = pick(Testing, options)
        with self._lock:
            analysis = self._analysis(adjust_for=options.get("adjust_for"))
            return build_report(analysis, testing, float(lam))

    def compare(
        self,
        *,
        predicted: Vector = None,
        probabilities: Probabilities = None,
        train: pd.DataFrame | None = None,
        by: Vector = None,
    ) -> Comparison:
        """Hold a model's out-of-sample predictions against both limits, and give a verdict.

        With ``train``, or with predictions in a column that the study has as a feature, the
        learners are fitted again.

        Parameters
        ----------
        predicted, probabilities, train, by : optional
            As in ``df.imbx.compare``.
        """
        if predicted is None and probabilities is None:
            raise ImbxError(
                "predicted is None, and so is probabilities. Pass the model's out-of-sample "
                "labels, its probabilities or both."
            )
        vectors: dict[str, Any] = {"predicted": predicted, "probabilities": probabilities, "by": by}
        if train is None:
            with self._lock:
                return compare(self._analysis(**vectors))

        roles = replace(self._roles, **vectors)
        # The training frame is opened by its own accessor, which may be pandas' or Dask's.
        open_train = getattr(getattr(train, "imbx", None), "_source", None)
        if open_train is None:
            raise ImbxError(
                f"train must be a DataFrame with the target, not {type(train).__name__}."
            )
        columns = with_levels(train, level_names(train)).columns
        table, trained = read_both(self._open_source(roles), roles, columns, open_train)
        return compare(Analysis(table, self._estimation, train=trained))

    def compare_models(self, models: Estimators) -> pd.DataFrame:
        """Cross-validate your own models on the study's splits, beside the attainable kappa.

        Parameters
        ----------
        models : dict of estimators
            As in ``df.imbx.compare_models``.
        """
        # Here and in remedies, no lock is held: the user's estimators might wait for it.
        return compare_models(self._analysis(), models)

    def remedies(self, model: Any = None) -> Remedies:
        """Do class weights or resampling help this model more than a tuned threshold does?

        Parameters
        ----------
        model : optional
            As in ``df.imbx.remedies``.
        """
        return remedies(self._analysis(), model)

    def learning_curve(self, *, grow: Grow = "all") -> LearningCurve:
        """Would more rows help? Refits on fewer of them, and extends the trend.

        Parameters
        ----------
        grow : optional
            As in ``df.imbx.learning_curve``.
        """
        require_choice("grow", grow, Grow)
        with self._lock:
            return learning_curve(self._analysis(), grow)

    def feature_importance(
        self, *, score: Score = "kappa", sets: Mapping[Hashable, Names] | None = None
    ) -> pd.DataFrame:
        """What each feature scores alone, and what is lost when learners are fitted without it.

        Parameters
        ----------
        score, sets : optional
            As in ``df.imbx.feature_importance``.
        """
        require_choice("score", score, Score)
        with self._lock:
            return feature_importance(self._analysis(), score, sets)

    def suspect_labels(self) -> pd.DataFrame:
        """The rows, ordered by how strongly their features argue against their label."""
        with self._lock:
            return suspect_labels(self._analysis())

    def probabilities(self) -> pd.DataFrame:
        """The out-of-fold probabilities behind the estimate, at the table's own class shares.

        Returns
        -------
        DataFrame
            A column for each class, and the scored rows under the frame's own index. In a split by
            time those are the later half. Above ``max_rows`` they are a sample that favours the
            rare classes, and a warning says so.
        """
        with self._lock:
            return out_of_fold(self._analysis())

    def model(
        self,
        *,
        recall: float | None = None,
        precision: float | None = None,
        flagged: float | None = None,
        miss_cost: float | None = None,
    ) -> "BlendClassifier":
        """The learners and the blend behind the estimate, fitted on the whole sample.

        For two classes, at most one argument fixes what ``predict`` does. With none, it follows
        the rule of the best kappa. ``AttainableKappa.operating_point`` takes the same arguments,
        and says what to expect on new rows.

        Parameters
        ----------
        recall : float, optional
            The share of the positive class to find.
        precision : float, optional
            The share of the alarms that must be right.
        flagged : float, optional
            The share of all rows that can be followed up.
        miss_cost : float, optional
            What a miss costs, in false alarms.

        Returns
        -------
        BlendClassifier
            Fitted. It predicts frames in memory, also if the study is of a Dask frame.
        """
        from pandas_imbx._model.classifier import BlendClassifier

        with self._lock:
            analysis = self._analysis()
            columns = analysis.table.columns
            model = BlendClassifier(
                recall=recall,
                precision=precision,
                flagged=flagged,
                miss_cost=miss_cost,
                positive=self._estimation.positive,
                features=columns.names[columns.learned()].tolist(),
                max_rows=self._estimation.max_rows,
                rng=self._estimation.rng,
                learners=cloned(self._estimation.own_learners, "learners") or None,
                split=self._estimation.split,
            )
            model._learn(analysis)
            analysis.warn_of_doubts()
            return model
