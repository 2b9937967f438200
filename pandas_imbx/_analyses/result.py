"""What every result object shares: its dict, its text and its HTML."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._display import html, text
from pandas_imbx._display.blocks import Block
from pandas_imbx._intake.labels import Classes
from pandas_imbx._typing import Array


@dataclass(frozen=True)
class Interval:
    """A confidence interval."""

    low: float
    high: float
    confidence_level: float


class Result:
    def _outline(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return text.render(self._outline())

    def _repr_html_(self) -> str:
        return html.render(self._outline())

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON types. Missing and infinite numbers become None."""
        return _public_fields(self)


def labelled_matrix(matrix: Array, classes: Classes) -> pd.DataFrame:
    return pd.DataFrame(matrix, classes.index("true"), classes.index("predicted"))


def by_pair(classes: Classes, **matrices: Array) -> pd.DataFrame:
    """A row for each pair of classes, and a column for the upper triangle of each matrix."""
    first, second = np.triu_indices(len(classes), 1)
    labels = classes.index("class")
    index = pd.MultiIndex.from_arrays([labels[first], labels[second]], names=["class_1", "class_2"])
    return pd.DataFrame({name: matrix[first, second] for name, matrix in matrices.items()}, index)


def _public_fields(instance: Any) -> dict[str, Any]:
    names = [field.name for field in fields(instance) if not field.name.startswith("_")]
    return {name: _to_json(getattr(instance, name)) for name in names}


def _to_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Result | Interval):
        return _public_fields(value)
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    if isinstance(value, pd.Series | Mapping):
        return {key: _to_json(item) for key, item in value.items()}
    if isinstance(value, pd.DataFrame):
        # Labels are values and never keys: JSON would merge the key 1 with "1".
        if value.columns.name == "predicted":
            return _to_json({"labels": value.index.tolist(), "counts": value.to_numpy().tolist()})
        return _to_json(value.reset_index().to_dict("records"))
    return None if value is pd.NA or value is pd.NaT else str(value)
