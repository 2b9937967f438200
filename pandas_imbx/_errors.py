"""Errors, warnings, and the wording that their messages share."""

import inspect
import warnings
from collections.abc import Callable, Collection
from itertools import islice
from typing import Any

import numpy as np

# A float64 holds 15 decimal digits for certain.
_LARGEST_IN_FULL = 1e15  # From here on a number is written with an exponent.
_MOST_DIGITS = 15  # significant digits that are spent on telling two numbers apart

# In characters. These are judgements.
_LONGEST_QUOTE = 60  # of a value in a sentence
_LONGEST_NAME = 40  # of a name in a table or a plot
_END_OF_A_NAME = 12  # kept when a name is cut, since long names tend to differ at their ends

_ELLIPSIS = "..."
# The packages whose stack frames a warning passes over, on its way to the user's code.
_NOT_THE_USERS = ("pandas_imbx", "pandas", "contextlib")


class ImbxError(ValueError):
    """Base class of the package's errors."""

    __module__ = "pandas_imbx"  # Tracebacks should show the name to catch.


class DataError(ImbxError):
    """The call is well formed, but these rows cannot support it.

    ``report`` turns it into a note and ``check`` into a failure; mistakes in a call always raise.
    """


class ImbxWarning(UserWarning):
    """Base class of the package's warnings."""

    __module__ = "pandas_imbx"


def warn(message: str) -> None:
    """Warn at the user's line, however deep in this package or in ``DataFrame.pipe`` we are."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in _NOT_THE_USERS:
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, ImbxWarning, stacklevel=level)


def quote(value: object) -> str:
    """The repr of a user's name, label or cell, cut short enough for a sentence."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    if len(text) <= _LONGEST_QUOTE:
        return text
    return text[: _LONGEST_QUOTE - len(_ELLIPSIS)] + _ELLIPSIS


def listing(items: Collection[Any], show: Callable[[Any], str] = quote, most: int = 5) -> str:
    """A phrase that lists up to ``most`` items, each as ``show`` writes it, and counts the rest.

    >>> listing("abc"), listing(range(9), most=2)
    ("'a', 'b' and 'c'", '0, 1 and 7 more')
    """
    words = [show(item) for item in islice(items, most)]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    all_but_last = ", ".join(words[:-1])
    return " and ".join(filter(None, [all_but_last, *words[-1:]]))


def counted(number: int, noun: str) -> str:
    """A number with its noun, in the plural where that is due.

    >>> counted(1, "row"), counted(1200, "class")
    ('1 row', '1,200 classes')
    """
    plural_ending = "es" if noun.endswith("s") else "s"
    ending = "" if number == 1 else plural_ending
    return f"{number:,} {noun}{ending}"


def short_name(value: object) -> str:
    """A user's name or label on one short line, quoted if it has characters that would not show."""
    text = str(value)
    if text != text.strip() or not text.isprintable() or not text:
        text = repr(text)
    if len(text) > _LONGEST_NAME:
        start = text[: _LONGEST_NAME - len(_ELLIPSIS) - _END_OF_A_NAME]
        return start + _ELLIPSIS + text[-_END_OF_A_NAME:]
    return text


def percent(share: float) -> str:
    """A share as a percentage, to one decimal, or under 1% to two significant digits."""
    return f"{share:.1%}" if share >= 0.01 else f"{100 * share:.2g}%"


def format_numbers(*values: float, digits: int = 4) -> list[str]:
    """Numbers as people write them, in enough significant digits for different ones to differ.

    >>> format_numbers(35_520.4, 0.012345), format_numbers(2017.1, 2017.3)
    (['35,520', '0.01235'], ['2017.1', '2017.3'])
    >>> format_numbers(2017.0, 202_403)
    ['2017', '202,403']
    """

    def written(value: float, n_digits: int) -> str:
        if 10**n_digits <= abs(value) < _LARGEST_IN_FULL:
            return f"{value:,.0f}"
        return f"{value:z.{n_digits}g}"

    while len({written(v, digits) for v in values}) < len(set(values)) and digits < _MOST_DIGITS:
        digits += 1
    return [written(value, digits) for value in values]
