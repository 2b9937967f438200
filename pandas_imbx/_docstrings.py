"""Describes each shared option once, and adds it to the docstring of every call that takes it."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {
    "target": ("label, Series or array", "The classes. A Series is aligned on the index."),
    "predicted": ("label, Series or array", "A model's out-of-sample labels. Never a feature."),
    "features": ("label or list of labels, optional", "Use exactly these columns."),
    "exclude": ("label or list of labels, optional", "Leave these columns out."),
    "include": ("label or list of labels, optional", "Keep these though they look like IDs."),
    "alpha": ("float", "The level of the two-sided feature tests."),
    "correction": ("str, optional", "A method of statsmodels' multipletests, such as 'fdr_bh'."),
    "skew_adjust": ("bool", "Keep p-values valid for a rare class and skewed features."),
    "positive": ("label, optional", "Which of two classes sets the direction; default the rarer."),
    "groups": ("label, Series or array, optional", "Rows of a group stay in one fold."),
    "time": ("label, Series or array, optional", "Score later rows from earlier ones alone."),
    "max_rows": ("int", "Above this many rows, sample within classes and correct for it."),
    "confidence_level": ("float", "The level of the intervals."),
    "rng": ("int, Generator or None", "The seed. By default results repeat."),
    "progress": ("bool, optional", "By default, a bar after 2 s in a terminal or notebook."),
    "ax": ("matplotlib Axes, optional", "Where to draw. By default, on a new figure."),
}


def with_shared_options(method: F) -> F:
    """Append an "Other Parameters" section, ahead of any examples."""
    code = method.__code__
    taken = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    entries = [
        "{} : {}\n    {}".format(name, *_OPTIONS[name]) for name in taken if name in _OPTIONS
    ]
    before, heading, after = inspect.cleandoc(method.__doc__ or "").partition("\n\nExamples\n")
    section = "\n".join(["\n\nOther Parameters\n----------------", *entries])
    method.__doc__ = before + section + heading + after
    return method
