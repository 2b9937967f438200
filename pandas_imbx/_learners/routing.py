"""How the weights and the groups reach a user's estimator, and the estimators inside it."""

import inspect
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pandas_imbx._numerics import Array


@dataclass(frozen=True)
class Route:
    """An estimator, and the arguments that its ``fit`` takes."""

    estimator: Any
    weights: str | None
    takes_groups: bool = False
    needs_routing: bool = False  # scikit-learn's metadata routing

    def fit(self, x: pd.DataFrame, y: Array, weights: Array | None, groups: Array) -> Any:
        """A fitted copy."""
        from sklearn import config_context
        from sklearn.base import clone

        options = {"groups": groups} if self.takes_groups else {}
        if self.weights and weights is not None:
            options[self.weights] = weights / weights.mean()
        with config_context(enable_metadata_routing=self.needs_routing if options else None):
            return clone(self.estimator).fit(x.copy(), y, **options)


def find_route(estimator: Any) -> Route:
    from sklearn import config_context, get_config
    from sklearn.base import clone
    from sklearn.utils.metadata_routing import get_routing_for_object
    from sklearn.utils.validation import has_fit_parameter

    asking = clone(estimator)
    parts = [asking, *asking.get_params().values()]
    parts = [part for part in parts if hasattr(part, "fit") and not isinstance(part, type)]
    resamples = any(hasattr(part, "fit_resample") for part in parts[1:])  # It would lose them.
    plain = _weight_parameter(estimator)
    with config_context(enable_metadata_routing=True):
        try:
            for part in parts:
                _ask_for_weights(part)
            routed = get_routing_for_object(asking).consumes("fit", ["sample_weight", "groups"])
        except (
            NotImplementedError,
            AttributeError,
            TypeError,
            ValueError,
        ):  # Not every estimator knows of routing.
            splits_groups = "Group" in type(getattr(estimator, "cv", None)).__name__
            return Route(estimator, plain, splits_groups and _is_search(estimator))
    is_own_argument = has_fit_parameter(estimator, "sample_weight")
    if "groups" not in routed and not get_config()["enable_metadata_routing"] and plain:
        return Route(estimator, plain)
    has_weights = is_own_argument or ("sample_weight" in routed and not resamples)
    return Route(asking, "sample_weight" if has_weights else None, "groups" in routed, bool(routed))


def _weight_parameter(estimator: Any) -> str | None:
    """The argument that takes weights without routing, also inside a Pipeline or a search."""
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
    return hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")


def _ask_for_weights(part: Any) -> None:
    """Classifiers and scorers do, and transformers do not, unless the user has said otherwise."""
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
    from sklearn.metrics import get_scorer, get_scorer_names

    if scorer in get_scorer_names():
        scorer = get_scorer(scorer)
    ask = getattr(scorer, "set_score_request", None)
    return ask(sample_weight=True) if ask else scorer
