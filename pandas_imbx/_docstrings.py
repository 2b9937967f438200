"""Describes each shared option and each paper once, for every docstring that needs it."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_VECTOR, _NAMES = "label, Series or array", "label or list of labels, optional"
_OPTIONS = {
    "target": (_VECTOR, "The classes. A Series is aligned on the index."),
    "predicted": (f"{_VECTOR}, optional", "A model's out-of-sample labels. Never a feature."),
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
    "ax": ("matplotlib Axes, optional", "Where to draw. By default, on a new figure."),
}
_PAPERS = {
    "{zhu}": 'R. Zhu, Y. Guo and J.-H. Xue, "Adjusting the imbalance ratio by the dimensionality\n'
    'of imbalanced data", Pattern Recognition Letters 133 (2020), 217-223.',
    "{crow}": 'L. Crow and S. Watts, "Limits to classification performance by relating\n'
    "Kullback-Leibler Divergence to Cohen's Kappa\" (2024), arXiv:2403.01571.",
}
_HEADING = "\n\nParameters\n----------\n"


def with_shared_options(method: F) -> F:
    """List every parameter in the signature's order, ahead of the "Returns" section."""
    opening, returns, rest = inspect.cleandoc(method.__doc__ or "").partition("\n\nReturns\n")
    opening, _, own = opening.partition(_HEADING)
    entries = {name: f"{name} : {kind}\n    {text}" for name, (kind, text) in _OPTIONS.items()}
    entries |= {entry.split()[0]: entry for entry in re.split(r"\n(?=\S)", own) if entry}
    # Under python -OO there are no docstrings, and so no entries of the method's own.
    taken = [entries[name] for name in inspect.signature(method).parameters if name in entries]
    for key, citation in _PAPERS.items():
        rest = rest.replace(key, citation)
    method.__doc__ = opening + _HEADING + "\n".join(taken) + returns + rest
    return method
