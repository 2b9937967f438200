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


number, count, text, as_list = of_type(float, int), of_type(int), of_type(str), of_type(list)


def one_of(literal: object) -> Reader:
    def read(value: Any) -> Any:
        if value not in get_args(literal):
            raise ValueError(f"{quote(value)} is none of the known values")
        return value

    return read


def label(value: Any) -> Any:
    return tuple(map(label, value)) if isinstance(value, list) else value


def optional(missing: Any, reader: Reader) -> Reader:
    return lambda value: missing if value is None else reader(value)


def each(reader: Reader, container: type = tuple) -> Reader:
    return lambda values: container(map(reader, as_list(values)))


def record(kind: type, /, **readers: Reader) -> Reader:
    return lambda stored: kind(**fields(stored, readers))


def array(dimensions: int, dtype: Any = float) -> Reader:
    def read(values: Any) -> Array:
        result = np.array(as_list(values), dtype)
        if result.ndim != dimensions or np.isnan(result).any():
            raise ValueError(f"it is no complete array of {dimensions} dimensions")
        return result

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


def numbers(names: str, missing: float = math.nan) -> dict[str, Reader]:
    return dict.fromkeys(names.split(), optional(missing, number))
