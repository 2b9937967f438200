"""Readers, each of which checks one stored value and gives it back in its own type."""

import math
from collections.abc import Callable, Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd

from pandas_imbx._errors import quote
from pandas_imbx._labels import label_index
from pandas_imbx._typing import Array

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
