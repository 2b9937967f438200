"""The model behind the attainable kappa, as a scikit-learn estimator."""

from collections.abc import Hashable, Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

import pandas_imbx
from pandas_imbx._analyses.fitting import fit_on_every_row, learning
from pandas_imbx._analyses.reading import Reading, read
from pandas_imbx._analyses.sampling import draw_sample
from pandas_imbx._analyses.threshold import choose_threshold
from pandas_imbx._errors import ImbxError, counted, warn
from pandas_imbx._intake.new_rows import FrameReader, find_columns
from pandas_imbx._intake.table import FrameSource
from pandas_imbx._model.words import with_text
from pandas_imbx._options import MAX_ROWS, RNG, Estimation, Roles
from pandas_imbx._results.attainable import needs_two_classes, one_constraint
from pandas_imbx._typing import Array, Estimators, Names, Seed

_CHUNK_CELLS, _CHUNK_ROWS = 2**21, 2**14  # Either keeps a chunk's arrays to tens of megabytes.


class BlendClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The blend of learners behind ``attainable_kappa``, as a scikit-learn classifier.

    ``df.imbx.study(target).model()`` gives one that is fitted, and respects ``groups`` and
    ``time``. ``fit`` takes the rows as independent. It needs five rows of each class.

    It reads raw frames. Columns are found by name, in any order and in any dtype that holds the
    same values; other columns are ignored. New levels and missing values are no error.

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

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    positive_ : label or None
    threshold_ : float or None
        For two classes, ``predict`` gives ``positive_`` where its probability is at least this.
    n_features_in_ : int
    feature_names_in_ : ndarray
        If the columns were named by strings.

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Cross-validate the learners to fit their blend, and then fit them on all the rows.

        Parameters
        ----------
        X : DataFrame or array
        y : array-like
            The classes, matched to the rows by position.
        sample_weight : array-like, optional
            The share of a population that each row stands for. A row with 0 is left out.

        Returns
        -------
        BlendClassifier
        """
        frame = _as_frame(X)
        labels = y.array if isinstance(y, pd.Series) else column_or_1d(y, warn=True)
        if len(labels) != len(frame):
            raise ImbxError(f"y has {counted(len(labels), 'label')} for {len(frame):,} rows.")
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
        )
        source = FrameSource(frame, Roles(target=labels, features=self.features, weights=weights))
        self._learn(read(source, estimation))
        self._name_columns(frame.columns, by_position=not isinstance(X, pd.DataFrame))
        return self

    def _learn(self, reading: Reading) -> None:
        constraint = one_constraint(self.recall, self.precision, self.flagged, self.miss_cost)
        positive = reading.positive()
        if constraint and positive is None:
            raise needs_two_classes(len(reading.classes))
        sample = draw_sample(reading).sample
        pipeline, offsets = fit_on_every_row(reading)
        threshold = None if positive is None else choose_threshold(reading, constraint, positive)

        self._reader = FrameReader(reading.table, sample.schema.places, sample.schema.levels)
        self._is_nominal, self._pipeline = sample.features.is_nominal, pipeline
        self._offsets, self._positive = offsets, positive
        self._sorted = reading.classes.sorted_codes()
        self.classes_ = reading.classes.index("class").to_numpy()[self._sorted]
        self.positive_ = None if positive is None else reading.classes.labels[positive]
        self.threshold_ = threshold
        self._name_columns(reading.table.columns.names[np.sort(sample.schema.places)], False)

    def _name_columns(self, names: pd.Index, by_position: bool) -> None:
        self._by_position, self.n_features_in_ = by_position, len(names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = names.to_numpy(object, copy=True)

    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of each of ``classes_``, at the class shares that were fitted."""
        frame = self._frame_of(X)
        probabilities = np.empty((len(frame), len(self.classes_)))
        for rows, of_chunk in self._chunks(frame):
            probabilities[rows] = of_chunk[:, self._sorted]
        return probabilities

    def predict(self, X: Any) -> Array:
        """Each row's class, by ``threshold_`` or, among more classes, the best kappa's rule."""
        frame, positive = self._frame_of(X), self._positive
        labels = np.empty(len(frame), self.classes_.dtype)
        for rows, probabilities in self._chunks(frame):
            if positive is None:
                codes = (probabilities - self._offsets).argmax(axis=1)
            else:
                is_flagged = probabilities[:, positive] >= self.threshold_
                codes = np.where(is_flagged, positive, 1 - positive)
            labels[rows] = self.classes_[np.argsort(self._sorted)[codes]]
        return labels

    def _frame_of(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        if not self._by_position:
            if not isinstance(X, pd.DataFrame):
                raise ImbxError(
                    f"The model finds its columns by name, so X must be a pandas DataFrame, not "
                    f"{type(X).__name__}. On Dask, use "
                    "ddf.map_partitions(model.predict, meta=model.classes_[:0])."
                )
            return X
        frame = _as_frame(X)
        if frame.shape[1] != self.n_features_in_:
            raise ImbxError(
                f"X has {frame.shape[1]} features, but BlendClassifier is expecting "
                f"{self.n_features_in_} features as input."
            )
        return frame.set_axis(range(frame.shape[1]), axis=1)

    def _chunks(self, frame: pd.DataFrame) -> Iterator[tuple[slice, Array]]:
        positions = find_columns(frame, self._reader.names)
        for estimator in self._pipeline.own:  # It also gets the columns that were constant.
            find_columns(frame, estimator.dtypes_.index.tolist())
        size = min(max(_CHUNK_CELLS // (len(positions) + len(self.classes_)), 1), _CHUNK_ROWS)
        for start in range(0, len(frame), size):
            rows = slice(start, start + size)
            with learning("predict", progress=False) as run:
                x, texts = self._reader.read(frame, positions, rows)
                features = with_text(x, self._is_nominal, texts)
                probabilities = self._pipeline.predict_proba(features, frame.iloc[rows], run)
            yield rows, probabilities

    def __reduce__(self) -> tuple[Any, ...]:
        """The version is looked at first, since another may fail to open the rest."""
        return _unpickle, (type(self), pandas_imbx.__version__), self.__getstate__()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _more_tags(self) -> dict[str, Any]:  # the same, before scikit-learn 1.6
        return {"allow_nan": True, "X_types": ["2darray", "string"]}


def _unpickle(kind: type[BlendClassifier], version: str) -> BlendClassifier:
    if version != pandas_imbx.__version__:
        warn(
            f"This model was pickled by pandas-imbx {version}, and this is "
            f"{pandas_imbx.__version__}. It may fail or predict wrongly. Fit it again, or install "
            f"version {version}."
        )
    return kind.__new__(kind)


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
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
