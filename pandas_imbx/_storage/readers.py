"""Readers, each of which checks one stored value and gives it back in its own type."""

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

Reader = Callable[[Any], Any]
DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
_DEEPEST = 40  # lists and dicts inside each other; a result with plain labels has 8
_SLACK = 1e-6  # for rounding at the end of a range


def require_shallow(stored: Any) -> None:
    """Without recursion, which a deep enough value would exhaust."""
    holders = [stored]
    for _ in range(_DEEPEST):
        inside = (v for h in holders for v in (h.values() if isinstance(h, Mapping) else h))
        holders = list({id(v): v for v in inside if isinstance(v, list | tuple | dict)}.values())
    if holders:
        raise ValueError(f"it is nested more than {_DEEPEST} deep")


def fields(stored: Mapping[str, Any], readers: dict[str, Reader]) -> dict[str, Any]:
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
    def read(value: Any) -> Any:
        if not isinstance(value, kinds) or (isinstance(value, bool) and bool not in kinds):
            raise TypeError(f"{quote(value)} is no {kinds[0].__name__}")
        return value

    return read


def between(low: float, high: float, reader: Reader) -> Reader:
    """For a number, or for every number of an array."""

    def read(value: Any) -> Any:
        value = reader(value)
        values = np.asarray(value, float)
        if not ((low - _SLACK <= values) & (values <= high + _SLACK)).all():
            raise ValueError(f"{quote(value)} does not lie between {low:g} and {high:g}")
        return value

    return read


LARGEST = 1e30  # for a figure that has no end of its own, and must be finite
text, as_list = of_type(str), of_type(list)
number = between(-math.inf, math.inf, of_type(float, int))
count, size = between(0, 2**62, of_type(int)), between(0, LARGEST, number)
share, score = between(0, 1, number), between(-1, 1, number)


def checked(reader: Reader, holds: Callable[[Any], Any], problem: str) -> Reader:
    def read(stored: Any) -> Any:
        value = reader(stored)
        if not holds(value):
            raise ValueError(problem)
        return value

    return read


def one_of(literal: object) -> Reader:
    def read(value: Any) -> Any:
        if value not in get_args(literal):
            raise ValueError(f"{quote(value)} is none of the known values")
        return value

    return read


def label(value: Any) -> Any:
    value = tuple(map(label, value)) if isinstance(value, list) else value
    hash(value)
    return value


def optional(missing: Any, reader: Reader) -> Reader:
    return lambda value: missing if value is None else reader(value)


def each(reader: Reader, container: type = tuple) -> Reader:
    return lambda values: container(map(reader, as_list(values)))


def record(kind: type, /, **readers: Reader) -> Reader:
    return lambda stored: kind(**fields(stored, readers))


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
    if len(names) > 1:
        return pd.MultiIndex.from_arrays(
            [label_index([key[j] for key in labels], name) for j, name in enumerate(names)]
        )
    return label_index(labels, names[0])


def table(keys: list[str], **columns: Reader) -> Reader:
    def read(stored: Any) -> pd.DataFrame:
        labels = [label([row[key] for key in keys]) for row in as_list(stored)]
        rows = index(labels if len(keys) > 1 else [only for (only,) in labels], keys)
        return pd.DataFrame([fields(row, columns) for row in stored], rows, list(columns))

    return read


def numbers(names: str, reader: Reader = number, missing: float = math.nan) -> dict[str, Reader]:
    return dict.fromkeys(names.split(), optional(missing, reader))


open_share = checked(share, lambda share: 0 < share < 1, "it must lie inside 0 to 1")
at_least_one = between(1, LARGEST, number)
texts = each(text)


def array_between(low: float, high: float, dimensions: int = 1, dtype: Any = float) -> Reader:
    return between(low, high, array(dimensions, dtype))


def confusion_matrix(stored: Any, may_end_empty: bool = False) -> pd.DataFrame:
    labels = each(label, list)(stored["labels"])
    counts = np.array(each(each(size))(stored["counts"]))
    filled = counts[:-1] if may_end_empty and len(labels) > 2 else counts
    if len(labels) < 2 or filled.sum(axis=1).min() <= 0:
        raise ValueError("it needs two classes with rows")
    return pd.DataFrame(counts, index(labels, ["true"]), index(labels, ["predicted"]))


def scores(*columns: str) -> Reader:
    figure = between(-1e3, 1e3, number)
    lines = table(["score"], **numbers(" ".join(columns), figure))
    return optional(None, checked(lines, _has_known_scores, "a score is unknown"))


def _has_known_scores(table: pd.DataFrame) -> bool:
    return {"kappa"} <= set(table.index) <= set(get_args(Score))


def classes_table(stored: Any) -> pd.DataFrame:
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
    """A table by the user's keys, with ``n_rows``, these scores, and any of the others."""

    def read(stored: Any) -> pd.DataFrame:
        keys, names = (each(label, list)(stored[part]) for part in ("keys", "by"))
        present = stored["rows"][0]
        known = (
            numbers(f"{scores} {later_scores}", score) | numbers(shares, share) | {"n_rows": count}
        )
        needed = ["n_rows", *scores.split()]
        columns = {name: known[name] for name in dict.fromkeys([*present, *needed])}
        lines = [fields(row, columns) for row in stored["rows"]]
        if len(lines) != len(keys):
            raise ValueError("its keys and its rows differ in length")
        return pd.DataFrame(lines, index(keys, names))

    return read
