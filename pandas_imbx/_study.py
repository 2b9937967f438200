"""The study: one reading of a frame, from which every question is answered."""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, Unpack

import pandas as pd

from pandas_imbx._analyses.attainable import attainable_kappa
from pandas_imbx._analyses.bound import kappa_bound
from pandas_imbx._analyses.comparison import compare
from pandas_imbx._analyses.contest import compare_models
from pandas_imbx._analyses.doubts import warn_of_doubts
from pandas_imbx._analyses.importance import feature_importance
from pandas_imbx._analyses.learning_curve import learning_curve
from pandas_imbx._analyses.reading import Reading, own_learners, read
from pandas_imbx._analyses.remedies import remedies
from pandas_imbx._analyses.report import build_report
from pandas_imbx._analyses.suspects import suspect_labels
from pandas_imbx._docstrings import with_shared_options
from pandas_imbx._errors import ImbxError, counted, quote
from pandas_imbx._intake.table import Source
from pandas_imbx._intake.training_frame import read_both
from pandas_imbx._options import (
    Estimation,
    K,
    Neighbours,
    Roles,
    SignificanceOptions,
    Testing,
    pick,
    require_choice,
)
from pandas_imbx._results.attainable import AttainableKappa
from pandas_imbx._results.bound import KappaBound
from pandas_imbx._results.comparison import Comparison
from pandas_imbx._results.learning_curve import LearningCurve
from pandas_imbx._results.remedies import Remedies
from pandas_imbx._results.report import Report
from pandas_imbx._typing import Estimators, Grow, Names, Probabilities, Score, Vector

if TYPE_CHECKING:
    from pandas_imbx._classifier import BlendClassifier


class Study:
    """A frame and its options, to be asked several questions. ``df.imbx.study`` makes one.

    Each method gives what the call of the same name on ``df.imbx`` gives, and reuses whatever an
    earlier one has read or fitted. Methods that are called from several threads take turns.
    """

    __module__ = "pandas_imbx"

    def __init__(
        self, open_source: Callable[[Roles], Source], target: Vector, options: Mapping[str, Any]
    ) -> None:
        self._open_source = open_source
        self._estimation = pick(Estimation, options)
        self._roles = pick(Roles, options, target=target, by_is_feature=True)
        self._readings: dict[Hashable, Reading] = {}  # by the columns that are their features
        self._plain: Reading | None = None  # that of a call with no vector of its own
        self._turn = threading.RLock()

    def _opened(self) -> Self:
        """After the first pass, so that a mistake shows at once and the options are fixed."""
        with self._reading() as reading:
            named = reading.source.candidates.named
        lists: dict[str, Any] = {key: None if v is None else list(v) for key, v in named.items()}
        self._roles = replace(self._roles, **lists)
        self._estimation = self._estimation.with_learners(reading.learners or None)
        return self

    @contextmanager
    def _reading(self, **vectors: Any) -> Iterator[Reading]:
        """A model's output that is a column cannot be a feature, so it may need its own reading."""
        with self._turn:
            is_plain = all(vector is None for vector in vectors.values())
            if is_plain and self._plain:
                yield self._plain
                return
            source = self._open_source(replace(self._roles, **vectors))
            key = source.candidates.positions.tobytes(), *source.candidates.like_predicted
            if key not in self._readings:
                self._readings[key] = read(source, self._estimation)
            reading = replace(self._readings[key], source=source)
            reading.positive()  # Refuses a label that is no class before the long work.
            if is_plain:
                self._plain = reading
            yield reading

    def __repr__(self) -> str:
        with self._reading() as reading:
            n_rows, columns = reading.classes.counts.sum(), reading.table.columns
            return (
                f"<Study of {quote(reading.options()['target'])}: {counted(n_rows, 'row')}, "
                f"{counted(len(columns.learned()), 'feature')}>"
            )

    @with_shared_options
    def attainable_kappa(self, *, by: Vector = None) -> AttainableKappa:
        """The best Cohen's kappa that a classifier can reach at the table's own class shares."""
        with self._reading(by=by) as reading:
            return attainable_kappa(reading)

    @with_shared_options
    def kappa_bound(
        self, *, k: int = K, max_features: int | None = None, select: bool = True
    ) -> KappaBound:
        """Crow and Watts' limit on Cohen's kappa."""
        neighbours = Neighbours(k=k, max_features=max_features, select=select)
        with self._reading() as reading:
            return kappa_bound(reading, neighbours)

    @with_shared_options
    def report(self, **options: Unpack[SignificanceOptions]) -> Report:
        """The classes, both kappa estimates and the features, opening with a plain summary."""
        testing = pick(Testing, options)
        with self._reading() as reading:
            return build_report(reading, testing)

    @with_shared_options
    def compare(
        self,
        *,
        predicted: Vector = None,
        probabilities: Probabilities = None,
        train: pd.DataFrame | None = None,
    ) -> Comparison:
        """Hold a model's out-of-sample predictions against both limits, and give a verdict.

        With ``train``, or with predictions in a column that the study has as a feature, the
        learners are fitted again.
        """
        if predicted is None and probabilities is None:
            raise ImbxError(
                "predicted is None, and so is probabilities. Pass the model's out-of-sample "
                "labels, its probabilities or both."
            )
        if train is None:
            with self._reading(predicted=predicted, probabilities=probabilities) as reading:
                return compare(reading)

        roles = replace(self._roles, predicted=predicted, probabilities=probabilities)
        open_train = getattr(getattr(train, "imbx", None), "_source", None)  # Dask brings its own.
        if open_train is None:
            raise ImbxError(
                f"train must be a DataFrame with the target, not {type(train).__name__}."
            )
        table, trained = read_both(self._open_source(roles), roles, train.columns, open_train)
        return compare(
            Reading(table, table.source, self._estimation, trained, own_learners(self._estimation))
        )

    @with_shared_options
    def compare_models(self, models: Estimators) -> pd.DataFrame:
        """Cross-validate your own models on the study's splits, beside the attainable kappa."""
        with self._reading() as reading:
            return compare_models(reading, models)

    @with_shared_options
    def remedies(self, model: Any = None) -> Remedies:
        """Do class weights or resampling help this model more than a tuned threshold does?"""
        with self._reading() as reading:
            return remedies(reading, model)

    @with_shared_options
    def learning_curve(self, *, grow: Grow = "all") -> LearningCurve:
        """Would more rows help? Refits on fewer of them, and extends the trend."""
        require_choice("grow", grow, Grow)
        with self._reading() as reading:
            return learning_curve(reading, grow)

    @with_shared_options
    def feature_importance(
        self, *, score: Score = "kappa", sets: Mapping[Hashable, Names] | None = None
    ) -> pd.DataFrame:
        """What each feature scores alone, and what is lost when learners are fitted without it."""
        require_choice("score", score, Score)
        with self._reading() as reading:
            return feature_importance(reading, score, sets)

    def suspect_labels(self) -> pd.DataFrame:
        """The rows, ordered by how strongly their features argue against their label."""
        with self._reading() as reading:
            return suspect_labels(reading)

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
        from pandas_imbx._classifier import BlendClassifier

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
                learners=own_learners(self._estimation) or None,
            )
            model._learn(reading)
            warn_of_doubts(reading)
            return model
