"""Checks stored JSON values, and gives them back in the types that a result holds.

A *reader* is a function that takes one stored value. It returns the value in its proper type, or
raises one of ``DAMAGE``. Most functions here build a reader from simpler ones, so that a class can
declare its fields: ``optional(None, each(share))`` reads null, or a list of numbers from 0 to 1.
Other files import this module as ``read``.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd

from pandas_imbx._errors import quote
from pandas_imbx._intake.dtypes import label_index
from pandas_imbx._intake.forms import Form, FormDtype
from pandas_imbx._numerics import Array
from pandas_imbx._options import Score

#: Takes one stored value, and returns it checked and converted.
Reader = Callable[[Any], Any]
#: What a reader may raise on a damaged value. Callers turn these into an ImbxError.
DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)

# These are judgements.
_DEEPEST = 40  # the most lists and dicts inside each other; a result with plain labels has 8
_SLACK = 1e-6  # A number may pass the end of its range by so much, for rounding.
LARGEST = 1e30  # the upper end for a figure that has no natural one, but must be finite
_LARGEST_SCORE = 1e3  # in absolute value, in a table of scores; a log loss can be well above 1


def require_shallow(stored: Any) -> None:
    """Refuses a value whose lists and dicts are nested deeper than any result's.

    It goes one depth at a time, since a deep enough value would exhaust a recursion.
    """
    holders = [stored]  # the lists and dicts at one depth, each once however often it is held
    for _ in range(_DEEPEST):
        inside = (v for h in holders for v in (h.values() if isinstance(h, Mapping) else h))
        holders = list({id(v): v for v in inside if isinstance(v, list | tuple | dict)}.values())
    if holders:
        raise ValueError(f"it is nested more than {_DEEPEST} deep")


def fields(stored: Mapping[str, Any], readers: dict[str, Reader]) -> dict[str, Any]:
    """Reads each field that ``readers`` names from a stored dict, and ignores any others.

    An error gets the field's name as a note. Nested calls so record the path to the damage, from
    the inside out.
    """
    values = {}
    for name, reader in readers.items():
        value = stored[name]
        try:
            values[name] = reader(value)
        except DAMAGE as error:
            error.add_note(name)
            raise
    return values


def of_type(*kinds: type) -> Reader:
    """Makes a reader that accepts values of these types. A bool does not pass for an int."""

    def read(value: Any) -> Any:
        if not isinstance(value, kinds) or (isinstance(value, bool) and bool not in kinds):
            raise TypeError(f"{quote(value)} is no {kinds[0].__name__}")
        return value

    return read


def between(low: float, high: float, reader: Reader) -> Reader:
    """Makes a reader that also requires a number, or all of an array, to lie in this range."""

    def read(value: Any) -> Any:
        value = reader(value)
        values = np.asarray(value, float)
        if not ((low - _SLACK <= values) & (values <= high + _SLACK)).all():
            raise ValueError(f"{quote(value)} does not lie between {low:g} and {high:g}")
        return value

    return read


text = of_type(str)  # any string
as_list = of_type(list)  # any list, whose items are not checked
number = between(-math.inf, math.inf, of_type(float, int))  # any number but NaN
count = between(0, 2**62, of_type(int))  # an integer that is not negative, and fits int64
size = between(0, LARGEST, number)  # a finite number that is not negative
share = between(0, 1, number)  # a share or a probability
score = between(-1, 1, number)  # a figure such as a kappa


def checked(reader: Reader, holds: Callable[[Any], Any], problem: str) -> Reader:
    """Makes a reader that also requires ``holds(value)``, or raises with ``problem`` as message."""

    def read(stored: Any) -> Any:
        value = reader(stored)
        if not holds(value):
            raise ValueError(problem)
        return value

    return read


def one_of(literal: object) -> Reader:
    """Makes a reader that accepts the values of this ``Literal`` type."""

    def read(value: Any) -> Any:
        if value not in get_args(literal):
            raise ValueError(f"{quote(value)} is none of the known values")
        return value

    return read


def label(value: Any) -> Any:
    """Reads a label or a column's name: any hashable value, with lists turned back into tuples."""
    value = tuple(map(label, value)) if isinstance(value, list) else value
    hash(value)  # It raises TypeError for a dict.
    return value


def optional(missing: Any, reader: Reader) -> Reader:
    """Makes a reader that gives ``missing`` for a stored null, and otherwise uses ``reader``."""
    return lambda value: missing if value is None else reader(value)


def each(reader: Reader, container: type = tuple) -> Reader:
    """Makes a reader of a list, which reads every item and puts them in a ``container``."""
    return lambda values: container(map(reader, as_list(values)))


def record(kind: type, /, **readers: Reader) -> Reader:
    """Makes a reader of a dict, which reads these fields and builds a ``kind`` from them."""
    return lambda stored: kind(**fields(stored, readers))


#: The reader of a column's form.
form = record(
    Form,
    dtype=one_of(FormDtype),
    pattern=text,
    unit=text,
    missing=each(text),
    codes=each(number),
    last_year=count,
)


def array(dimensions: int, dtype: Any = float) -> Reader:
    """Makes a reader of nested lists of finite numbers, as an array with so many dimensions."""

    def read(values: Any) -> Array:
        result = np.array(as_list(values))
        if result.ndim != dimensions or result.dtype.kind not in "fib":
            raise ValueError(f"it is no complete array of {dimensions} dimensions")
        largest = np.finfo(dtype if dtype is np.float32 else float).max
        if not (np.abs(result.astype(float)) <= largest).all():
            raise ValueError("it has a number that is not finite")
        with np.errstate(invalid="raise"):
            return result.astype(dtype)

    return read


def index(labels: list[Any], names: list[Any]) -> pd.Index:
    """Builds an index of these labels. With several ``names``, each label is a tuple of as many."""
    if len(names) > 1:
        return pd.MultiIndex.from_arrays(
            [label_index([key[j] for key in labels], name) for j, name in enumerate(names)]
        )
    return label_index(labels, names[0])


def table(keys: list[str], **columns: Reader) -> Reader:
    """Makes a reader of a frame that was stored as one dict for each row.

    ``keys`` names the entries that make the index, and ``columns`` has the reader of each column.
    """

    def read(stored: Any) -> pd.DataFrame:
        labels = [label([row[key] for key in keys]) for row in as_list(stored)]
        row_index = index(labels if len(keys) > 1 else [only for (only,) in labels], keys)
        rows = [fields(row, columns) for row in stored]
        return pd.DataFrame(rows, index=row_index, columns=list(columns))

    return read


def numbers(names: str, reader: Reader = number, missing: float = math.nan) -> dict[str, Reader]:
    """Gives the same reader to each of several fields, whose ``names`` are parted by spaces.

    A stored null becomes ``missing``, since JSON holds neither NaN nor infinity.
    """
    return dict.fromkeys(names.split(), optional(missing, reader))


#: The reader of a share that can be neither 0 nor 1, such as a confidence level.
open_share = checked(share, lambda share: 0 < share < 1, "it must lie inside 0 to 1")
at_least_one = between(1, LARGEST, number)  # a finite number from 1 up, such as a ratio of sizes
texts = each(text)  # a list of strings, as a tuple


def array_between(low: float, high: float, dimensions: int = 1, dtype: Any = float) -> Reader:
    """Makes a reader of an array whose numbers all lie from ``low`` to ``high``."""
    return between(low, high, array(dimensions, dtype))


def confusion_matrix(stored: Any, may_end_empty: bool = False) -> pd.DataFrame:
    """Reads a (classes, classes) confusion matrix, whose rows are the true classes.

    Every class must have cases. With ``may_end_empty``, the last of three or more labels may be one
    that was only predicted.
    """
    labels = each(label, list)(stored["labels"])
    counts = np.array(each(each(size))(stored["counts"]))
    filled = counts[:-1] if may_end_empty and len(labels) > 2 else counts
    if len(labels) < 2 or filled.sum(axis=1).min() <= 0:
        raise ValueError("it needs two classes with rows")
    return pd.DataFrame(counts, index(labels, ["true"]), index(labels, ["predicted"]))


def scores(*columns: str) -> Reader:
    """Makes a reader of a table with these columns and a row for each score, or of null."""
    figure = between(-_LARGEST_SCORE, _LARGEST_SCORE, number)
    by_score = table(["score"], **numbers(" ".join(columns), figure))
    return optional(None, checked(by_score, _has_known_scores, "a score is unknown"))


def _has_known_scores(table: pd.DataFrame) -> bool:
    """Whether the table has a row for kappa, and none for a score that does not exist."""
    return {"kappa"} <= set(table.index) <= set(get_args(Score))


def classes_table(stored: Any) -> pd.DataFrame:
    """Reads the table of each class's count and share, and with weights its effective rows."""
    columns = {"count": count, "share": share}
    if stored and "effective_rows" in stored[0]:
        columns["effective_rows"] = at_least_one
    classes: pd.DataFrame = table(["class"], **columns)(stored)
    if len(classes) < 2 or classes["count"].min() < 1:
        raise ValueError("it needs two classes with rows")
    if not math.isclose(classes["share"].sum(), 1):
        raise ValueError("its shares do not add up to 1")
    return classes


def segments(scores: str, shares: str, later_scores: str = "") -> Reader:
    """Makes a reader of a table with a row for each segment, which is a value of ``by=``.

    Each argument names columns, parted by spaces. The table must have ``n_rows`` and the
    ``scores``. It may have the ``shares``, and the ``later_scores``, which earlier formats lack.
    Scores lie from -1 to 1, and shares from 0 to 1.
    """

    def read(stored: Any) -> pd.DataFrame:
        keys, names = (each(label, list)(stored[part]) for part in ("keys", "by"))
        present = stored["rows"][0]
        known = (
            numbers(f"{scores} {later_scores}", score) | numbers(shares, share) | {"n_rows": count}
        )
        needed = ["n_rows", *scores.split()]
        columns = {name: known[name] for name in dict.fromkeys([*present, *needed])}
        rows = [fields(row, columns) for row in stored["rows"]]
        if len(rows) != len(keys):
            raise ValueError("its keys and its rows differ in length")
        return pd.DataFrame(rows, index(keys, names))

    return read
