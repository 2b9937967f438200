"""``BlendClassifier``: the scikit-learn estimator that fits, predicts, scores and stores a model.

It keeps what it learned in one ``Fitted``, from ``state.py``. Inside, a class goes by its *code*,
which is its column in the pipeline's probabilities. The public methods give labels, in the sorted
order of ``classes_``. ``Study.model``, ``_check/expectations.py`` and ``_compat.py`` use some of
the private methods.
"""

import io
import os
from collections.abc import Hashable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import IO, Any, Self

import numpy as np
import pandas as pd
import sklearn
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

import pandas_imbx
from pandas_imbx._analysis.analysis import Analysis
from pandas_imbx._attainable.result import needs_two_classes, one_constraint
from pandas_imbx._errors import ImbxError, counted, listing, quote, warn
from pandas_imbx._intake.classes import factorize_labels, find_labels, read_weights
from pandas_imbx._intake.dtypes import usual
from pandas_imbx._intake.index_levels import as_names, with_levels
from pandas_imbx._intake.part import empty_rows
from pandas_imbx._intake.roles import find_columns, is_name
from pandas_imbx._intake.settle import read_table
from pandas_imbx._intake.source import FrameSource
from pandas_imbx._model.new_rows import FeatureReader
from pandas_imbx._model.performance import Batch, figures_of, with_misfit
from pandas_imbx._model.state import Fitted, Parser, Writer, require_it_predicts
from pandas_imbx._model.threshold import choose_threshold, fit_on_every_row
from pandas_imbx._model.watch import watch_of
from pandas_imbx._numerics import Array, batches, effective_size
from pandas_imbx._options import (
    CONFIDENCE_LEVEL,
    MAX_ROWS,
    RNG,
    Estimation,
    Estimators,
    Names,
    Roles,
    Seed,
    SplitOption,
    as_list,
)
from pandas_imbx._sample.raw import RawReader
from pandas_imbx._sample.rows import Features
from pandas_imbx._scores.uncertainty import Estimate
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.archive import damaged, pack, unpack, write_atomically
from pandas_imbx._storage.upgrades import upgraded_parameters

# Array elements: about what the learners hold for one row, besides its features. A judgement, which
# only sets how many rows are predicted at a time.
_ELEMENTS_OF_LEARNERS = 128
# The parameters that a file holds. ``learners`` is not among them, since it may hold any code.
_SAVED_PARAMETERS = [
    "recall",
    "precision",
    "flagged",
    "miss_cost",
    "positive",
    "features",
    "max_rows",
    "rng",
    "split",
]
# The attributes that fitting sets. A pickle holds an archive in their place.
_LEARNED = ["_fitted", "classes_", "positive_", "threshold_", "n_features_in_", "feature_names_in_"]


class BlendClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The blend of learners behind ``attainable_kappa``, as a scikit-learn classifier.

    ``df.imbx.study(target).model()`` gives one that is fitted, and respects ``groups`` and
    ``time``. ``fit`` chooses how to split the rows as a study does, and needs five rows of each
    class.

    It reads raw frames. Columns are found by name, in any order and in any dtype that holds the
    same values; other columns are ignored. A model that was fitted on an array finds them by
    position. New levels and missing values are no error, but ``predict`` warns if they, or numbers
    far out of range, fill most of a column that matters. Any number of threads may predict at once.
    ``save`` writes it to a file that every later release opens.

    Parameters
    ----------
    recall, precision, flagged, miss_cost : float, optional
        For two classes, at most one of these fixes the threshold of ``predict``, as in
        ``AttainableKappa.operating_point``. With none, it is that of the best kappa.
    positive : label, optional
        Which of two classes is the positive; by default the rarer.
    features : label or list of labels, optional
        Learn from exactly these columns.
    max_rows : int
        Above this many rows, sample within classes and correct for it.
    rng : int, Generator or None
        The seed. By default results repeat.
    learners : dict of estimators, optional
        Your own scikit-learn classifiers by name, to add to the blend.
    split : {"auto", "random"}
        The blend and the threshold are set on held-out rows. Those are drawn at random unless the
        rows clearly belong together, and a warning then says so.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    positive_ : label or None
        The positive class, or None among more than two.
    threshold_ : float or None
        For two classes, ``predict`` gives ``positive_`` where its probability is at least this.
    n_features_in_ : int
        The columns that ``fit`` was given, or that a study's model needs.
    feature_names_in_ : ndarray
        Their names. It is set only if they all are strings.

    See Also
    --------
    Study.model : The same from a study, without cross-validating again.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = BlendClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    __module__ = "pandas_imbx"

    def __init__(
        self,
        *,
        recall: float | None = None,
        precision: float | None = None,
        flagged: float | None = None,
        miss_cost: float | None = None,
        positive: Hashable = None,
        features: Names = None,
        max_rows: int = MAX_ROWS,
        rng: Seed = RNG,
        learners: Estimators | None = None,
        split: SplitOption = "auto",
    ) -> None:
        self.recall = recall
        self.precision = precision
        self.flagged = flagged
        self.miss_cost = miss_cost
        self.positive = positive
        self.features = features
        self.max_rows = max_rows
        self.rng = rng
        self.learners = learners
        self.split = split

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Cross-validate the learners to fit their blend, and then fit them on all the rows.

        Parameters
        ----------
        X : DataFrame or array
            The rows to learn from, without the target.
        y : array-like
            The classes, matched to the rows by position.
        sample_weight : array-like, optional
            The share of a population that each row stands for. A row with 0 is left out.

        Returns
        -------
        BlendClassifier
            This estimator, fitted.
        """
        frame = _as_frame(X)
        labels = _as_labels(y, len(frame))
        weights = None
        if sample_weight is not None:
            weights = _checked_weights(sample_weight, len(frame))
            frame, labels, weights = frame[weights > 0], labels[weights > 0], weights[weights > 0]
        estimation = Estimation(
            max_rows=self.max_rows,
            rng=self.rng,
            positive=self.positive,
            progress=False,
            learners=self.learners,
            split=self.split,
        )
        frame = with_levels(frame, as_names(self.features))
        source = FrameSource(frame, Roles(target=labels, features=self.features, weights=weights))
        # A frame from select_discriminative flatters an estimate, but is sound to fit a model on.
        source = source.with_candidates(replace(source.candidates, selection=None))
        analysis = Analysis(read_table(source, will_sample=True), estimation)
        self._learn(analysis, frame.columns.tolist(), by_position=not isinstance(X, pd.DataFrame))
        if analysis.structure.chosen:
            warn(_split_warning(analysis))
        return self

    def _learn(
        self, analysis: Analysis, names: list[Any] | None = None, by_position: bool = False
    ) -> None:
        """Fits the model from an analysis, whose cross-validation may be done already.

        ``names`` are those of the columns that ``fit`` was given; by default, those that the model
        needs. ``by_position`` lets it predict arrays, whose columns are then taken for ``names``.
        """
        constraint = one_constraint(self.recall, self.precision, self.flagged, self.miss_cost)
        positive = analysis.positive
        if constraint and positive is None:
            raise needs_two_classes(len(analysis.classes))
        sample = analysis.sample
        columns = analysis.table.columns
        final = fit_on_every_row(analysis)
        pipeline = final.pipeline.trimmed()
        threshold = None if positive is None else choose_threshold(analysis, constraint, positive)

        needed = np.sort(sample.column_positions)
        raw_reader = None
        if pipeline.own:  # They also get the columns that were constant.
            needed = columns.learned()
            raw_reader = RawReader.of(analysis.raw_features, analysis.table)
        codes = analysis.classes.sorted_codes()
        fitted = Fitted(
            reader=FeatureReader.of(sample),
            raw_reader=raw_reader,
            pipeline=pipeline,
            watch=watch_of(analysis, threshold),
            classes=analysis.classes.index("class").to_numpy()[codes],
            codes=codes,
            positive=positive,
            offsets=final.offsets,
            names=columns.names[needed].tolist() if names is None else names,
            by_position=by_position,
        )
        self._set_fitted(fitted, threshold)

    def _set_fitted(self, fitted: Fitted, threshold: float | None) -> None:
        """Takes on what was learned or restored, and sets scikit-learn's attributes from it."""
        self._fitted = fitted
        self.classes_ = fitted.classes.copy()
        self.threshold_ = threshold
        self.positive_ = None
        if fitted.positive is not None:
            self.positive_ = pd.Index(fitted.classes, tupleize_cols=False)[
                fitted.codes == fitted.positive
            ].tolist()[0]
        self.n_features_in_ = len(fitted.names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in fitted.names):
            self.feature_names_in_ = np.array(fitted.names, object)

    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of each class, at the class shares of the table that was fitted.

        Parameters
        ----------
        X : DataFrame or array
            The rows to predict.

        Returns
        -------
        ndarray
            Of shape (rows, classes), with the classes in the order of ``classes_``.
        """
        frame = self._frame_of(X)
        probabilities = np.empty((len(frame), len(self.classes_)))
        for rows, by_code, _ in self._chunks(frame):
            probabilities[rows] = by_code[:, self._fitted.codes]
        return probabilities

    def predict(self, X: Any) -> Array:
        """Each row's class, by ``threshold_`` or, among more than two, the rule of the best kappa.

        It need not be the class with the highest probability.

        Parameters
        ----------
        X : DataFrame or array
            The rows to predict.

        Returns
        -------
        ndarray
            Of shape (rows,), with labels from ``classes_``.
        """
        frame = self._frame_of(X)
        by_code = self.classes_[np.argsort(self._fitted.codes)]
        labels = np.empty(len(frame), self.classes_.dtype)
        for rows, probabilities, _ in self._chunks(frame):
            labels[rows] = by_code[self._decide(probabilities, self.threshold_)]
        return labels

    def performance(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> pd.DataFrame:
        """What the model promised on new rows, beside what it reaches on these.

        Without labels the figures are estimates. They allow for another mix of people and for
        other class shares, but cannot see a change in how the labels follow from the columns.

        Parameters
        ----------
        X : DataFrame or array
            The rows to score.
        y : array-like, optional
            The true classes, matched to the rows by position.
        sample_weight : array-like, optional
            As in ``fit``. By default, the column of weights or counts that the model was fitted
            with, if ``X`` has it. Otherwise the rows count equally.

        Returns
        -------
        DataFrame
            A row for ``kappa``, and for two classes for ``recall``, ``precision`` and the positive
            class's ``share``. The columns are ``promised``, ``estimate``, and the ``low`` and
            ``high`` of a 95% interval. A model from release 0.3.0 or before promised nothing, and
            needs ``y``.

        See Also
        --------
        ImbxAccessor.check : Fails a load on which kappa has clearly fallen.
        """
        frame = self._frame_of(X)
        if y is None and sample_weight is None:
            frame = _without_empty_rows(frame)
        if len(frame) == 0:
            raise ImbxError("X has no rows. Check the filters that came before.")
        if isinstance(y, pd.Series) and isinstance(X, pd.DataFrame):
            _require_same_order(y.index, X.index)
        codes = None if y is None else self._codes_of(y, len(frame))
        watch, positive = self._fitted.watch, self._fitted.positive
        promise = watch.promise if watch else None
        weights, n_rows = self._weights_in(frame)
        if sample_weight is not None:
            weights = _checked_weights(sample_weight, len(frame))
            n_rows = effective_size(weights.sum(), weights @ weights)
        # The rows are taken to come in groups as large as those that the model learned from.
        n_rows /= watch.profile.rows_per_group if watch else 1
        batch = self._batch(frame, weights, max(n_rows, 1))
        outcomes = batch.expected(promise) if codes is None else [batch.counted(codes)]
        figures = figures_of(outcomes, positive, CONFIDENCE_LEVEL)
        if codes is None:
            figures["kappa"] = with_misfit(figures["kappa"])
        promised = figures_of([promise.scored()], positive, CONFIDENCE_LEVEL) if promise else {}
        rows = [
            [promised[score].estimate if promised else np.nan, *reached]
            for score, reached in figures.items()
        ]
        index = pd.Index(figures, name="score")
        return pd.DataFrame(np.array(rows), index, columns=["promised", *Estimate._fields])

    def _weights_in(self, frame: pd.DataFrame) -> tuple[Array, float]:
        """The frame's (rows,) weights, and the number of independent rows that they amount to.

        They come from the column of weights or counts that the model was fitted with. If it had
        none, or the frame lacks it, they are all 1. Counts add up, and weights give Kish's
        effective sample size.
        """
        options = self._fitted.watch.profile.options if self._fitted.watch else {}
        for option in ("weights", "counts"):
            name = options.get(option)
            frame = with_levels(frame, [name])
            if name is None or name not in frame.columns or frame[name].isna().all():
                continue
            values = read_weights(usual(frame[name]), option)
            weights = _checked_weights(values, len(frame))
            if option == "counts":
                return weights, weights.sum()
            return weights, effective_size(weights.sum(), weights @ weights)
        return np.ones(len(frame)), len(frame)

    def _codes_of(self, y: Any, n_rows: int) -> Array:
        """(rows,): the code of each label, or -1 if it is missing. An unknown one is an error."""
        which, labels = factorize_labels(usual(pd.Series(_as_labels(y, n_rows))), "y")
        codes = self._codes_of_classes(labels)
        if unknown := [label for label, code in zip(labels, codes, strict=True) if code < 0]:
            raise ImbxError(
                f"y has labels that the model never learned: {listing(unknown)}. Its classes are "
                f"{listing(self.classes_)}. Map the labels onto those, or drop their rows."
            )
        if not labels:
            raise ImbxError("Every label is missing or blank. Leave y out for an estimate.")
        if n_missing := int((which < 0).sum()):
            warn(f"Dropped {counted(n_missing, 'row')} with a missing or blank label.")
        return np.asarray(np.append(codes, -1)[which])  # A position of -1 picks the appended -1.

    def _codes_of_classes(self, labels: list[Any]) -> Array:
        """(labels,): the code of the class that each label spells, or -1 if it spells none."""
        classes = pd.Index(self._fitted.classes, tupleize_cols=False).tolist()
        return np.asarray(np.append(self._fitted.codes, -1)[find_labels(labels, classes)])

    def _batch(
        self, frame: pd.DataFrame, weights: Array, n_rows: float, warns: bool = True
    ) -> Batch:
        """Predicts a frame, and keeps what ``performance`` and ``check`` need to score it.

        ``weights`` is (rows,), and ``n_rows`` the independent rows that they amount to. With
        ``warns=False``, strange rows get no warning.
        """
        promise = self._fitted.watch.promise if self._fitted.watch else None
        chunks, indicators = [], []
        for _, probabilities, features in self._chunks(frame, warns):
            chunks.append(probabilities)
            indicators.append(promise.indicators(features) if promise else probabilities[:, :0])
        probabilities = np.vstack(chunks)
        predicted = self._decide(probabilities, self.threshold_)
        return Batch(
            probabilities=probabilities,
            predicted=predicted,
            indicators=np.vstack(indicators),
            weights=weights,
            n_rows=n_rows,
        )

    def _decide(self, probabilities: Array, threshold: float | None) -> Array:
        """(rows,): the code of the class to predict, from (rows, classes) probabilities by code.

        ``threshold`` serves two classes. Among more, the offsets of the best kappa decide.
        """
        positive = self._fitted.positive
        if positive is None:
            return np.asarray((probabilities - self._fitted.offsets).argmax(axis=1))
        return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)

    def _frame_of(self, X: Any) -> pd.DataFrame:
        """``X`` as a frame in which the model can find its columns by name.

        An array gets the names that were fitted, unless the model was fitted on a pandas frame.
        """
        self._require_fitted()
        fitted = self._fitted
        was_an_array = fitted.by_position and not hasattr(self, "feature_names_in_")
        if _has_names(X) and not was_an_array:
            return with_levels(_as_frame(X), fitted.names)  # type: ignore[no-any-return]
        if not fitted.by_position:
            raise ImbxError(
                "The model finds its columns by name, so X must be a DataFrame or another table "
                f"with named columns, not {type(X).__name__}."
            )
        frame = _as_frame(X)
        if frame.shape[1] != self.n_features_in_:
            raise ImbxError(
                f"X has {frame.shape[1]} features, but BlendClassifier is expecting "
                f"{self.n_features_in_} features as input."
            )
        return frame.set_axis(fitted.names, axis=1)

    def _require_fitted(self) -> None:
        """Raises scikit-learn's NotFittedError. A fitted model is spared the time of its check."""
        if not hasattr(self, "_fitted"):
            check_is_fitted(self, "classes_")

    def _chunks(
        self, frame: pd.DataFrame, warns: bool = True
    ) -> Iterator[tuple[slice, Array, Features]]:
        """Predicts the frame in chunks that fit the working memory, and then warns of strange rows.

        For each chunk it yields the slice of its rows, their (rows, classes) probabilities by code,
        and their features. The warning covers the whole frame, so it comes after the last chunk.
        """
        fitted = self._fitted
        positions = find_columns(frame, fitted.reader.names)
        watch = None
        if warns and fitted.watch and fitted.watch.can_judge(len(frame)):
            watch = fitted.watch
        odd_cells = []
        elements_of_a_row = 2 * (len(positions) + len(self.classes_)) + _ELEMENTS_OF_LEARNERS
        chunks = batches(len(frame), elements_of_a_row)
        for rows in chunks:
            chunk = frame if len(chunks) == 1 else frame.iloc[rows]
            features, n_new = fitted.reader.read(chunk, positions)
            raw = fitted.raw_reader.read(chunk) if fitted.raw_reader else None
            if watch:
                odd_cells.append(watch.count(fitted.reader, features, n_new))
            with np.errstate(under="ignore"):
                probabilities = fitted.pipeline.predict_proba(features, raw)
            yield rows, probabilities, features
        if watch:
            watch.warn(np.sum(odd_cells, axis=0), len(frame))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, which ``pandas_imbx.load_model`` opens in any later release.

        The file is a zip of JSON and arrays, with no code in it. It is written in one step, so a
        crash leaves the old file or the new one. An ``rng`` that is no integer is saved as None.

        Parameters
        ----------
        path : str or Path
            Where to write. A file that is there is replaced.

        Raises
        ------
        ImbxError
            If the model has learners of your own, or labels or column names of a type that only a
            pickle can hold, or would unpack to more than ``load_model`` accepts.
        """
        self._require_fitted()
        if self.learners or self._fitted.pipeline.own:
            raise ImbxError(
                "The model has your own learners, which a file of plain data cannot hold. Store it "
                "with pickle or joblib."
            )
        parameters = {name: getattr(self, name) for name in _SAVED_PARAMETERS}
        if not isinstance(self.rng, Integral):
            parameters["rng"] = None
        if not is_name(self.features) and not isinstance(self.features, list):
            parameters["features"] = as_list(self.features)

        writer = Writer()
        state = self._state(writer)
        state["parameters"] = {name: writer.write(value) for name, value in parameters.items()}
        if writer.objects:
            raise ImbxError(
                f"The label or name {quote(writer.objects[0])} is of a type that a file of plain "
                "data cannot hold. Fit on its text, or store the model with pickle or joblib."
            )
        write_atomically(path, pack(state, writer.arrays, pandas_imbx.__version__, is_file=True))

    def _state(self, writer: Writer) -> dict[str, Any]:
        """What was learned, as JSON. Its arrays and other objects are gathered in the writer."""
        return {"model": writer.write(self._fitted), "threshold": writer.write(self.threshold_)}

    def _restore(self, file: IO[bytes], objects: list[Any], is_file: bool) -> None:
        """Takes on what was learned from an archive, and raises ImbxError if that is damaged.

        The archive is a file that ``save`` wrote, which has the parameters too, or else comes from
        a pickle. Only a pickle brings ``objects``, the values that JSON could not hold.
        """
        state, arrays, format_number = unpack(file, is_file=is_file)
        parser = Parser(arrays, objects, format_number)
        try:
            fitted = read.of_type(Fitted)(parser.parse(state["model"]))
            require_it_predicts(fitted)
            threshold = parser.parse(state["threshold"])
            self._set_fitted(fitted, None if fitted.positive is None else read.number(threshold))
            if is_file:
                parameters = upgraded_parameters(state["parameters"])
                for name in _SAVED_PARAMETERS:
                    setattr(self, name, parser.parse(parameters[name]))
        except (*read.DAMAGE, RuntimeError, MemoryError) as error:
            raise damaged(error) from error

    def __getstate__(self) -> dict[str, Any]:
        """Pickles what was learned in the format of a file, so that it opens in later releases."""
        state = {name: value for name, value in self.__dict__.items() if name not in _LEARNED}
        if hasattr(self, "_fitted"):
            writer = Writer()
            stored = self._state(writer)
            state["_archive"] = pack(stored, writer.arrays, pandas_imbx.__version__, is_file=False)
            state["_objects"] = writer.objects
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(upgraded_parameters(state))
        if "_archive" in state:
            archive, objects = self.__dict__.pop("_archive"), self.__dict__.pop("_objects")
            self._restore(io.BytesIO(archive), objects, is_file=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Has a pickle call ``_unpickled`` before it opens the state.

        The warning about scikit-learn's version then comes first, since the user's own learners may
        fail to open under another.
        """
        version = sklearn.__version__ if self.learners else None
        return type(self)._unpickled, (version,), self.__getstate__()

    @classmethod
    def _unpickled(cls, version: str | None) -> Self:
        """An empty model, with a warning if its learners are of another scikit-learn version."""
        if version not in (None, sklearn.__version__):
            warn(
                f"Your own learners in this model were pickled under scikit-learn {version}, and "
                f"this is {sklearn.__version__}. They may fail or predict wrongly. Fit the model "
                f"again, or install version {version}."
            )
        return cls.__new__(cls)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _more_tags(self) -> dict[str, Any]:  # the same tags, before scikit-learn 1.6
        return {"allow_nan": True, "X_types": ["2darray", "string"]}


def read_model(path: str | os.PathLike[str]) -> BlendClassifier:
    """The model in a file that ``save`` wrote. ``load_model`` is the public way to call it."""
    model = BlendClassifier()
    with open(path, "rb") as file:
        model._restore(file, objects=[], is_file=True)
    return model


def _split_warning(analysis: Analysis) -> str:
    """The words by which ``fit`` says that it chose a split by groups or time."""
    split, column = analysis.split()
    by = "" if column is None else f", from {quote(column)}"
    return (
        f"These rows are not independent, so the model was tuned on a split by {split}{by}. To "
        "name the groups or the time, take the model from df.imbx.study. If it will serve the same "
        "subjects or period again, pass split='random'."
    )


def _as_labels(y: Any, n_rows: int) -> Any:
    """``y`` as a (rows,) array without an index, so that it is matched to the rows by position."""
    try:
        labels = y.array if isinstance(y, pd.Series) else column_or_1d(y, warn=True)
    except ValueError as error:
        raise ImbxError(f"{error} Pass one label for each row, such as df['y'].") from error
    if len(labels) != n_rows:
        raise ImbxError(f"y has {counted(len(labels), 'label')} for {n_rows:,} rows.")
    return labels


def _without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Drops the rows in which every cell is missing or blank, with a warning.

    A frame of one column keeps them all, since a blank there is only a missing value.
    """
    rows = np.arange(len(frame))
    empty = empty_rows(frame, rows) if frame.shape[1] > 1 else rows[:0]
    if len(empty) == 0:
        return frame
    warn(f"Left out {counted(len(empty), 'row')} with every cell empty.")
    return frame.take(np.delete(rows, empty))


def _require_same_order(of_labels: pd.Index, of_rows: pd.Index) -> None:
    """Refuses labels whose index is that of the rows in another order, which is a likely slip."""
    has_same_entries = len(of_labels) == len(of_rows) and of_labels.isin(of_rows).all()
    if has_same_entries and not of_labels.equals(of_rows):
        raise ImbxError(
            "y has the index of X in another order, so its labels may not be those of the rows. "
            "To match them by index, pass y.loc[X.index]; by position, y.to_numpy()."
        )


def _has_names(X: Any) -> bool:
    """Whether ``X`` has named columns, as the tables of pandas, Arrow and Polars do."""
    return hasattr(X, "columns")


def _as_frame(X: Any) -> pd.DataFrame:
    """``X`` as a pandas frame, from a table with ``to_pandas`` or a dense two-dimensional array.

    Some of the errors use scikit-learn's words, which its estimator checks look for.
    """
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "map_partitions"):
        raise ImbxError(
            "X is a Dask frame. To predict, use ddf.map_partitions(model.predict, "
            "meta=model.classes_[:0]); to fit, ddf.imbx.study(target).model()."
        )
    if _has_names(X):
        if not hasattr(X, "to_pandas"):
            raise ImbxError(f"X is a {type(X).__name__}. Convert it to a pandas DataFrame.")
        frame: pd.DataFrame = X.to_pandas()
        return frame
    if issparse(X):
        raise ImbxError("X is sparse, which is not supported. Convert it with .toarray().")
    values = np.asarray(X)
    if values.ndim != 2:
        raise ImbxError(
            f"X must have rows and columns, but its shape is {values.shape}. Reshape your data "
            "with .reshape(-1, 1) if it is one feature, or .reshape(1, -1) if it is one row."
        )
    if values.shape[1] == 0:
        raise ImbxError(
            f"X has 0 feature(s) (shape={values.shape}) while a minimum of 1 is required."
        )
    return pd.DataFrame(values, copy=False)


def _checked_weights(sample_weight: Any, n_rows: int) -> Array:
    """The weights as (rows,) floats, if they are finite, non-negative and not all 0."""
    weights = np.asarray(sample_weight, float)
    if weights.shape != (n_rows,):
        raise ImbxError(
            f"sample_weight needs one value for each of the {n_rows:,} rows, but its shape is "
            f"{weights.shape}."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ImbxError("sample_weight has a negative, infinite or missing value.")
    if not weights.any():
        raise ImbxError("Every sample_weight is zero, so no row is left.")
    return weights
