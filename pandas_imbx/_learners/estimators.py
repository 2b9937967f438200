"""Fits the user's own scikit-learn estimators, on the frame's own columns.

A ``Route`` says how weights and groups reach an estimator's ``fit``. ``OwnEstimator`` wraps one
fitted estimator and checks its answers. ``OwnLearners`` cross-validates those of ``learners=``.
"""

import inspect
import re
import textwrap
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, listing, quote, warn
from pandas_imbx._intake.classes import Classes
from pandas_imbx._numerics import Array
from pandas_imbx._parallel import serial_runner
from pandas_imbx._sample.sample import Sample
from pandas_imbx._sample.splits import Split

# These are judgements.
_LONGEST_CAUSE = 300  # characters of an estimator's error to quote; the whole error stays chained
# Matches the errors that text, dates or missing values in the frame may have caused.
_ABOUT_CELLS = r"(?i)\bnan?\b|missing|dtype|convert|\bstr|float|numeric|categor"
_MIN_PROBABILITY = 1e-6  # Added before a logarithm: a vote of 0 must not outweigh all the others.


@dataclass(frozen=True)
class Route:
    """An estimator, and the arguments that its ``fit`` takes."""

    estimator: Any
    weights: str | None  # the name of the argument that takes sample weights, if there is one
    takes_groups: bool = False
    needs_routing: bool = False  # scikit-learn's metadata routing

    def fit(self, x: pd.DataFrame, y: Array, weights: Array | None, groups: Array) -> Any:
        """Fit a clone of the estimator, with whichever of the weights and groups it takes.

        The weights are scaled to a mean of 1. ``x`` is copied, in case the estimator changes it.
        """
        from sklearn import config_context
        from sklearn.base import clone

        options = {"groups": groups} if self.takes_groups else {}
        if self.weights and weights is not None:
            options[self.weights] = weights / weights.mean()
        with config_context(enable_metadata_routing=self.needs_routing if options else None):
            return clone(self.estimator).fit(x.copy(), y, **options)


def find_route(estimator: Any) -> Route:
    """Work out how to pass weights and groups to an estimator, which is left unchanged.

    A plain argument of ``fit`` is preferred. Metadata routing is used if some part needs groups, if
    the user has turned it on, or if no plain argument takes the weights. The route then holds a
    clone whose parts request them.
    """
    from sklearn import config_context, get_config
    from sklearn.base import clone
    from sklearn.utils.metadata_routing import get_routing_for_object
    from sklearn.utils.validation import has_fit_parameter

    asking = clone(estimator)
    parts = [asking, *asking.get_params().values()]
    parts = [part for part in parts if hasattr(part, "fit") and not isinstance(part, type)]
    # A resampler changes the rows, so routed weights would no longer match them.
    resamples = any(hasattr(part, "fit_resample") for part in parts[1:])
    plain = _weight_parameter(estimator)
    with config_context(enable_metadata_routing=True):
        try:
            for part in parts:
                _ask_for_weights(part)
            routed = get_routing_for_object(asking).consumes("fit", ["sample_weight", "groups"])
        except (NotImplementedError, AttributeError, TypeError, ValueError):
            # Not every estimator knows of routing.
            splits_groups = "Group" in type(getattr(estimator, "cv", None)).__name__
            return Route(estimator, plain, takes_groups=splits_groups and _is_search(estimator))
    fit_takes_weights = has_fit_parameter(estimator, "sample_weight")
    if "groups" not in routed and not get_config()["enable_metadata_routing"] and plain:
        return Route(estimator, plain)
    has_weights = fit_takes_weights or ("sample_weight" in routed and not resamples)
    return Route(
        asking,
        weights="sample_weight" if has_weights else None,
        takes_groups="groups" in routed,
        needs_routing=bool(routed),
    )


def _weight_parameter(estimator: Any) -> str | None:
    """Name the argument that takes weights without routing, also inside a Pipeline or a search.

    Returns None if there is none, or if a step of the Pipeline resamples.
    """
    from sklearn.utils.validation import has_fit_parameter

    if steps := getattr(estimator, "steps", None):
        if any(hasattr(step, "fit_resample") for _, step in steps):
            return None
        last = _weight_parameter(steps[-1][1])
        return last and f"{steps[-1][0]}__{last}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    return _weight_parameter(estimator.estimator) if _is_search(estimator) else None


def _is_search(estimator: Any) -> bool:
    """Say whether this is a hyperparameter search, such as ``GridSearchCV``."""
    return hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")


def _ask_for_weights(part: Any) -> None:
    """Set, in place, whether one part of an estimator requests ``sample_weight`` from the router.

    Classifiers and scorers do, and transformers do not, unless the user has said otherwise.
    """
    for method in ("fit", "score"):
        ask = getattr(part, f"set_{method}_request", None)
        if ask is None or "sample_weight" not in inspect.signature(ask).parameters:
            continue
        asked = getattr(part.get_metadata_routing(), method, None)
        if asked is None or asked.requests.get("sample_weight") is None:
            ask(sample_weight=hasattr(part, "predict"))
    scoring = getattr(part, "scoring", None)
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        part.scoring = {name: _weighted(scorer) for name, scorer in scoring.items()}
    elif scoring and hasattr(part, "cv"):  # Boosted trees have a scoring of another kind.
        part.scoring = _weighted(scoring)


def _weighted(scorer: Any) -> Any:
    """Turn a scorer, or its name, into one that requests ``sample_weight`` if it can."""
    from sklearn.metrics import get_scorer, get_scorer_names

    if scorer in get_scorer_names():
        scorer = get_scorer(scorer)
    ask = getattr(scorer, "set_score_request", None)
    return ask(sample_weight=True) if ask else scorer


@dataclass
class OwnEstimator:
    """One of the user's estimators, which answers in our class codes and is named in any error.

    Attributes
    ----------
    fitted_ : estimator
        The fitted clone.
    labels_ : (classes,)
        The label that it was given for each class code.
    sorted_codes_ : (classes,)
        The class codes in the order that scikit-learn gives the classes.
    shares_ : (classes,)
        The rows, or the weight, that it saw of each class. They are not normalised.
    """

    name: Hashable

    def fit(
        self,
        estimator: Any,
        classes: Classes,
        x: pd.DataFrame,
        y: Array,
        sample_weight: Array | None,
        groups: Array,
    ) -> Self:
        """Fit a clone of the estimator to the frame ``x``. Any failure is raised as ImbxError.

        ``y`` holds class codes, and ``groups`` each row's cluster. If the estimator refuses routed
        weights, it is fitted without them, with a warning.
        """
        route = find_route(estimator)
        self.sorted_codes_ = classes.sorted_codes()
        with self._with_errors_named(x):
            try:
                self._fit(route, classes, x, y, weights=sample_weight, groups=groups)
            except (ValueError, TypeError) as error:
                # Routing can promise weights to a part that then refuses them.
                if sample_weight is None or not route.needs_routing:
                    raise
                self._fit(route, classes, x, y, weights=None, groups=groups)
                cause = textwrap.shorten(str(error), _LONGEST_CAUSE)
                warn(f"Fitted {quote(self.name)} without the weights, which it refused: {cause}")
        return self

    def _fit(
        self,
        route: Route,
        classes: Classes,
        x: pd.DataFrame,
        y: Array,
        weights: Array | None,
        groups: Array,
    ) -> None:
        """Fit with the user's labels, and if those are refused, with their ranks from 0."""
        self.shares_ = np.bincount(y, weights if route.weights else None)
        self.labels_ = classes.index("class").to_numpy()
        try:
            self.fitted_ = route.fit(x, self.labels_[y], weights, groups)
        except (ValueError, TypeError):  # XGBoost takes only the labels 0, 1 and so on.
            numbers = np.argsort(self.sorted_codes_)
            if np.array_equal(numbers, self.labels_):
                raise
            self.labels_ = numbers
            self.fitted_ = route.fit(x, numbers[y], weights, groups)

    def has_probabilities(self) -> bool:
        """Say whether ``scores`` gives probabilities, and not a decision function."""
        return hasattr(self.fitted_, "predict_proba")

    def scores(self, x: pd.DataFrame) -> Array:
        """Return its probabilities or else its decision function, as (rows, class codes).

        Raises ImbxError if they have the wrong shape, are not finite, or as probabilities do not
        add up to 1.
        """
        method = "predict_proba" if self.has_probabilities() else "decision_function"
        with self._with_errors_named(x):
            scores = np.asarray(getattr(self.fitted_, method)(x.copy()), float)
        if method == "decision_function" and scores.shape == (len(x),):
            scores = np.outer(scores, [-0.5, 0.5])
        self._require_shape(method, scores, (len(x), len(self.labels_)))
        if not np.isfinite(scores).all():
            raise ImbxError(f"The {method} of {quote(self.name)} returned NaN or infinity.")
        if method == "predict_proba" and not np.allclose(np.abs(scores).sum(axis=1), 1, atol=0.01):
            raise ImbxError(f"The {method} of {quote(self.name)} does not add up to 1.")
        known = getattr(self.fitted_, "classes_", self.labels_[self.sorted_codes_])
        return np.asarray(scores[:, np.argsort(self._codes(known, "classes_"))])

    def logits(self, x: pd.DataFrame) -> Array:
        """Return (rows, classes) scores for the blend, like those of ``Learner.decision_function``.

        Probabilities become logarithms, less the log shares of the fitted classes. A decision
        function is passed on as it is.
        """
        if not self.has_probabilities():
            return self.scores(x)
        return np.asarray(as_logits(self.scores(x)) - np.log(self.shares_ / self.shares_.sum()))

    def predict(self, x: pd.DataFrame) -> Array:
        """Return the (rows,) class codes that it predicts, or else those of its highest scores."""
        if not hasattr(self.fitted_, "predict"):
            return np.asarray(self.scores(x).argmax(axis=1))
        with self._with_errors_named(x):
            labels = np.ravel(self.fitted_.predict(x.copy()))
        self._require_shape("predict", labels, (len(x),))
        return self._codes(labels, "predict")

    def _codes(self, labels: Array, method: str) -> Array:
        """Turn labels that its ``method`` gave into class codes. An unknown one is an ImbxError."""
        codes, uniques = pd.factorize(np.asarray(labels), use_na_sentinel=False)
        known = {label: code for code, label in enumerate(self.labels_)}
        if unknown := [label for label in uniques if label not in known]:
            raise ImbxError(
                f"The {method} of {quote(self.name)} gave {listing(unknown)}, which is no class."
            )
        return np.asarray(np.array([known[label] for label in uniques])[codes])

    def _require_shape(self, method: str, found: Array, shape: tuple[int, ...]) -> None:
        if found.shape != shape:
            raise ImbxError(
                f"The {method} of {quote(self.name)} returned the shape {found.shape}, where "
                f"{shape} was needed."
            )

    @contextmanager
    def _with_errors_named(self, x: pd.DataFrame) -> Iterator[None]:
        """Raise any error again as an ImbxError that names the estimator.

        A remedy is added if the error seems to be about cells of ``x`` that are not plain numbers.
        """
        try:
            yield
        except Exception as error:
            cause = textwrap.shorten(str(error), _LONGEST_CAUSE).rstrip(".")
            message = f"{quote(self.name)} failed with {type(error).__name__}: {cause}."
            is_raw = x.isna().any() | x.dtypes.map(lambda dtype: dtype.kind not in "fiub")
            if is_raw.any() and re.search(_ABOUT_CELLS, str(error)):
                message += (
                    " It is given the columns as the frame holds them, and there is text, a date "
                    f"or a missing value in {listing(x.columns[is_raw.to_numpy(bool)])}. If it "
                    "cannot take those, put it in a Pipeline that encodes and imputes them."
                )
            raise ImbxError(message) from error


def as_logits(probabilities: Array) -> Array:
    """Take the logarithms of probabilities, with a floor that keeps them finite."""
    return np.asarray(np.log(probabilities + _MIN_PROBABILITY))


def drawn_sides(sample: Sample, split: Split) -> tuple[Array, Array]:
    """Turn a split of the sample's rows into training and test indices among the drawn rows.

    The training side has every copy, but no row that was drawn for being hard. The test side has
    one drawn row for each of the split's test rows, in their order.
    """
    train = sample.drawn.uniformly_sampled(sample.drawn_indices_for(split.train))
    return train, sample.first_drawn()[split.test]


class OwnScores(NamedTuple):
    """The cross-validation of the user's learners."""

    fits: dict[Hashable, list[OwnEstimator]]  # by name, one for each split
    scores: list[Array]  # for each learner, (test rows of one split after another, classes) logits


@dataclass(frozen=True)
class OwnLearners:
    """The estimators of ``learners=``, with the rows that they are fitted on."""

    estimators: Mapping[Hashable, Any]
    classes: Classes
    sample: Sample
    raw: pd.DataFrame  # the sample's drawn rows

    def fit(self, name: Hashable, train: Array) -> OwnEstimator:
        """Fit the estimator of this name to the drawn rows at these indices."""
        rows = self.sample.drawn.take(train)
        return OwnEstimator(name).fit(
            self.estimators[name],
            self.classes,
            x=self.raw.take(train),
            y=rows.y,
            sample_weight=rows.sample_weight,
            groups=rows.clusters,
        )

    def cross_validate(self, splits: Sequence[Split], progress: bool | None) -> OwnScores:
        """Fit each estimator to each split and score its test rows, on the calling thread."""

        def fit_and_score(name: Hashable, split: Split) -> tuple[OwnEstimator, Array]:
            train, test = drawn_sides(self.sample, split)
            fitted = self.fit(name, train)
            return fitted, fitted.logits(self.raw.take(test))

        own = OwnScores(fits={}, scores=[])
        for name in self.estimators:
            with serial_runner(str(name), progress) as run:
                outcomes = run([partial(fit_and_score, name, split) for split in splits])
            own.fits[name] = [fitted for fitted, _ in outcomes]
            own.scores.append(np.vstack([of_split for _, of_split in outcomes]))
        return own


def unweighted(classes: Classes, estimators: Mapping[Hashable, Any]) -> list[str]:
    """Return one note if there are weights that some estimators cannot take, and otherwise none."""
    names = [name for name in estimators if find_route(estimators[name]).weights is None]
    if not (names and classes.weighings):
        return []
    return [
        f"Fitted {listing(names)} without the weights, for want of a sample_weight argument. The "
        "scores are still weighted."
    ]
