"""The study: one reading of a frame, from which every question is answered."""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

import pandas as pd

from pandas_imbx._advice.importance import feature_importance
from pandas_imbx._advice.learning_curve import LearningCurve, learning_curve
from pandas_imbx._advice.suspects import out_of_fold, suspect_labels
from pandas_imbx._attainable.attainable import attainable_kappa
from pandas_imbx._attainable.result import AttainableKappa
from pandas_imbx._cache import Cache
from pandas_imbx._compare.comparison import compare
from pandas_imbx._compare.models import compare_models
from pandas_imbx._compare.remedies import Remedies, remedies
from pandas_imbx._compare.result import Comparison
from pandas_imbx._compare.train import read_both
from pandas_imbx._doubts.split import with_chosen_split
from pandas_imbx._doubts.wording import warn_of_doubts
from pandas_imbx._errors import ImbxError, counted, quote
from pandas_imbx._intake.table import FrameSource, Source, read_table
from pandas_imbx._limit.bound import KappaBound, kappa_bound, prepare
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
from pandas_imbx._sample.reading import Reading

if TYPE_CHECKING:
    from pandas_imbx._model.classifier import BlendClassifier


class Study:
    """A frame and its options, to be asked several questions. ``df.imbx.study`` makes one.

    Each method gives what the call of the same name on ``df.imbx`` gives, and reuses whatever an
    earlier one has read or fitted. It may be used from several threads.
    """

    __module__ = "pandas_imbx"

    def __init__(
        self, open_source: Callable[[Roles], Source], target: Vector, options: Mapping[str, Any]
    ) -> None:
        self._open_source = open_source
        self._estimation = pick(Estimation, options)
        self._roles = pick(Roles, options, target=target, by_is_feature=True)
        self._cache = Cache()
        self._lock: AbstractContextManager[Any] = nullcontext()

    def _opened(self) -> Self:
        """After the first pass, so that a mistake shows at once and the options are fixed."""
        reading = self._as_called()
        named = reading.source.candidates.named
        lists: dict[str, Any] = {key: None if v is None else list(v) for key, v in named.items()}
        self._roles = replace(self._roles, **lists)
        # Threads take turns, and so share their work, unless that could run the user's own code.
        if isinstance(reading.source, FrameSource) and not reading.learners:
            self._lock = threading.RLock()
        return self

    @contextmanager
    def _reading(self, **vectors: Any) -> Iterator[Reading]:
        """The frame as a call with these vectors of its own reads it, for the length of a turn."""
        with self._lock:
            yield with_chosen_split(self._as_called(**vectors))

    def _as_called(self, **vectors: Any) -> Reading:
        if all(vector is None for vector in vectors.values()):
            return self._cache.fetch("no vectors", self._read)
        return self._read(**vectors)

    def _reading_without_lock(self) -> Reading:
        """For a call that fits the user's estimators, which might wait for the turn."""
        with self._reading() as reading:
            return reading

    def _read(self, **vectors: Any) -> Reading:
        source = self._open_source(replace(self._roles, **vectors))
        # A model's output that is a column cannot be a feature, so it may need a table of its own.
        features = source.candidates.positions.tobytes(), *source.candidates.like_predicted
        table = self._cache.fetch(features, partial(read_table, source, will_sample=True))
        reading = Reading(table, source, self._estimation)
        reading.positive()  # Refuses a label that is no class before the long work.
        return reading

    def __repr__(self) -> str:
        reading = self._as_called()
        return (
            f"<Study of {quote(reading.options()['target'])}: "
            f"{counted(reading.classes.counts.sum(), 'row')}, "
            f"{counted(len(reading.table.columns.learned()), 'feature')}>"
        )

    def attainable_kappa(self, *, by: Vector = None) -> AttainableKappa:
        """The best Cohen's kappa that a classifier can reach at the table's own class shares.

        Parameters
        ----------
        by : optional
            As in ``df.imbx.attainable_kappa``.
        """
        with self._reading(by=by) as reading:
            return attainable_kappa(reading)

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
        with self._reading() as reading:
            return kappa_bound(prepare(reading), neighbours)

    def class_distances(self) -> pd.DataFrame:
        """Which columns make the Crow-Watts limit, and how few of them would do."""
        with self._reading() as reading:
            warn_of_doubts(reading)
            return class_distances(reading)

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
        with self._lock:  # The report chooses the split, after one pass for all its parts.
            reading = self._as_called(adjust_for=options.get("adjust_for"))
            return build_report(reading, testing, float(lam))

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
                return compare(self._as_called(**vectors))

        roles = replace(self._roles, **vectors)
        open_train = getattr(getattr(train, "imbx", None), "_source", None)  # Dask brings its own.
        if open_train is None:
            raise ImbxError(
                f"train must be a DataFrame with the target, not {type(train).__name__}."
            )
        table, trained = read_both(self._open_source(roles), roles, train.columns, open_train)
        return compare(Reading(table, table.source, self._estimation, trained))

    def compare_models(self, models: Estimators) -> pd.DataFrame:
        """Cross-validate your own models on the study's splits, beside the attainable kappa.

        Parameters
        ----------
        models : optional
            As in ``df.imbx.compare_models``.
        """
        return compare_models(self._reading_without_lock(), models)

    def remedies(self, model: Any = None) -> Remedies:
        """Do class weights or resampling help this model more than a tuned threshold does?

        Parameters
        ----------
        model : optional
            As in ``df.imbx.remedies``.
        """
        return remedies(self._reading_without_lock(), model)

    def learning_curve(self, *, grow: Grow = "all") -> LearningCurve:
        """Would more rows help? Refits on fewer of them, and extends the trend.

        Parameters
        ----------
        grow : optional
            As in ``df.imbx.learning_curve``.
        """
        require_choice("grow", grow, Grow)
        with self._reading() as reading:
            return learning_curve(reading, grow)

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
        with self._reading() as reading:
            return feature_importance(reading, score, sets)

    def suspect_labels(self) -> pd.DataFrame:
        """The rows, ordered by how strongly their features argue against their label."""
        with self._reading() as reading:
            return suspect_labels(reading)

    def probabilities(self) -> pd.DataFrame:
        """The out-of-fold probabilities behind the estimate, at the table's own class shares.

        Returns
        -------
        DataFrame
            A column for each class, and the scored rows under the frame's own index. With ``time``
            those are the later half. Above ``max_rows`` they are a sample that favours the rare
            classes, and a warning says so.
        """
        with self._reading() as reading:
            return out_of_fold(reading)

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
            Fitted. It predicts pandas frames, also if the study is of a Dask frame.
        """
        from pandas_imbx._model.classifier import BlendClassifier

        with self._reading() as reading:
            columns = reading.table.columns
            model = BlendClassifier(
                recall=recall,
                precision=precision,
                flagged=flagged,
                miss_cost=miss_cost,
                positive=self._estimation.positive,
                features=columns.names[columns.learned()].tolist(),
                max_rows=self._estimation.max_rows,
                rng=self._estimation.rng,
                learners=cloned(reading.learners, "learners") or None,
                split=self._estimation.split,
            )
            model._learn(reading)
            warn_of_doubts(reading)
            return model
