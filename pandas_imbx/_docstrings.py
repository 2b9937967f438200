"""Describes each shared option and each paper once, and shows them in every call's help()."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast, get_args

from pandas_imbx._options import DEFAULTS

F = TypeVar("F", bound=Callable[..., Any])

_VECTOR, _NAMES = "label, Series or array", "label or list of labels, optional"
_OPTIONS = {
    "target": (_VECTOR, "The classes. A Series is aligned on the index."),
    "predicted": (f"{_VECTOR}, optional", "A model's out-of-sample labels. Never a feature."),
    "weights": (
        f"{_VECTOR}, optional",
        "The share of a population that each row stands for, as in a survey. Shares and scores\n"
        "    are then the population's; tests and intervals rest on the rows that were seen.",
    ),
    "counts": (f"{_VECTOR}, optional", "The separate cases that each row stands for."),
    "features": (_NAMES, "Use exactly these columns."),
    "exclude": (_NAMES, "Leave these columns out."),
    "include": (_NAMES, "Use these although they would be skipped, as identifiers are."),
    "alpha": ("float", "The level of the two-sided feature tests."),
    "correction": ("str, optional", "A method of statsmodels' multipletests, such as 'fdr_bh'."),
    "skew_adjust": ("bool", "Approximately correct p-values for a rare class and skewed features."),
    "positive": ("label, optional", "Which of two classes is the positive; by default the rarer."),
    "groups": (f"{_VECTOR}, optional", "The subjects, such as patients. Each stays in one fold."),
    "time": (f"{_VECTOR}, optional", "Dates or numbers. Later rows are scored from earlier ones."),
    "max_rows": ("int", "Above this many rows, sample within classes and correct for it."),
    "confidence_level": ("float", "The level of the intervals."),
    "rng": ("int, Generator or None", "The seed. By default results repeat."),
    "progress": ("bool, optional", "By default, a bar after 2 s in a terminal or notebook."),
    "learners": (
        "dict of estimators, optional",
        "Your own scikit-learn classifiers by name, to add to the blend. ``kappa_bound`` and\n"
        "    ``feature_importance`` ignore them.",
    ),
    "models": ("dict of estimators", "scikit-learn classifiers by name. Each is cloned."),
    "model": ("estimator, optional", "A scikit-learn classifier; by default its boosted trees."),
    "grow": ('{"all", "rare"}', "Whether all classes gain rows, or only the rarest."),
    "probabilities": (
        "label, Series, array or DataFrame, optional",
        "What ``predict_proba`` returns, a DataFrame with a column named after each class, or\n"
        "    one column for the positive class.",
    ),
    "train": (
        "DataFrame, optional",
        "The frame that the model was fitted on. Our learners then fit on it too, and both\n"
        "    sides are scored on this frame. ``target`` must name a column of both.",
    ),
    "by": (
        "label, Series, array, or list of these, optional",
        "Also score the same predictions for each value, in ``segments``. A column named here\n"
        "    is still a feature.",
    ),
    "k": ("int", "Which nearest neighbour measures the density. More is steadier, but runs lower."),
    "max_features": ("int, optional", "Rely on at most this many features, the strongest."),
    "select": (
        "bool",
        "If False, measure distances over all the columns as normal scores, with no selection\n"
        "    or projection. Columns without signal then pull the estimate down.",
    ),
    "score": ("str", "Any row of ``AttainableKappa.scores``, such as 'f1' or 'roc_auc'."),
    "sets": ("dict of lists of labels, optional", "Give a row for each named set of columns."),
    "ax": ("matplotlib Axes, optional", "Where to draw. By default, on a new figure."),
}
_SNIPPETS = {
    "{zhu}": 'R. Zhu, Y. Guo and J.-H. Xue, "Adjusting the imbalance ratio by the dimensionality\n'
    'of imbalanced data", Pattern Recognition Letters 133 (2020), 217-223.',
    "{crow}": 'L. Crow and S. Watts, "Limits to classification performance by relating\n'
    "Kullback-Leibler Divergence to Cohen's Kappa\" (2024), arXiv:2403.01571.",
    "{table}": ">>> import numpy as np, pandas as pd\n"
    ">>> y = np.arange(400) % 4 == 0\n"
    '>>> df = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])\n'
    '>>> df = df.assign(a=df["a"] + 2 * y, y=y)',
}
_HEADING = "\n\nParameters\n----------\n"


def with_shared_options(method: F) -> F:
    """Spells out ``**options`` in the signature, and lists every parameter in the docstring."""
    signature = _spelt_out(inspect.signature(method))

    @wraps(method)
    def checked(*args: Any, **kwargs: Any) -> Any:
        for name in kwargs:
            if name not in signature.parameters:
                raise TypeError(f"{method.__name__}() got an unexpected keyword argument {name!r}")
        return method(*args, **kwargs)

    checked.__signature__ = signature  # type: ignore[attr-defined]
    checked.__doc__ = _documented(method.__doc__ or "", list(signature.parameters))
    return cast(F, checked)


def _spelt_out(signature: inspect.Signature) -> inspect.Signature:
    *named, last = signature.parameters.values()
    if last.kind is not last.VAR_KEYWORD:
        return signature
    (family,) = get_args(last.annotation)
    for name, annotation in family.__annotations__.items():
        annotation = getattr(annotation, "__forward_arg__", annotation)
        named.append(
            inspect.Parameter(
                name, last.KEYWORD_ONLY, default=DEFAULTS[name], annotation=annotation
            )
        )
    return signature.replace(parameters=named)


def _documented(docstring: str, parameters: list[str]) -> str:
    """With the parameters in the signature's order, ahead of the "Returns" section."""
    opening, returns, rest = inspect.cleandoc(docstring).partition("\n\nReturns\n")
    opening, _, own = opening.partition(_HEADING)
    entries = {name: f"{name} : {kind}\n    {text}" for name, (kind, text) in _OPTIONS.items()}
    entries |= {entry.split()[0]: entry for entry in re.split(r"\n(?=\S)", own) if entry}
    # Under python -OO there are no docstrings, and so no entries of the method's own.
    taken = [entries[name] for name in parameters if name in entries]
    for key, snippet in _SNIPPETS.items():
        rest = rest.replace(key, snippet)
    return opening + _HEADING + "\n".join(taken) + returns + rest
