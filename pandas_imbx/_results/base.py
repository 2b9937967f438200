"""What every result shares: its dict, its text and its HTML."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import singledispatch
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pandas_imbx._typing import DoubtKind

if TYPE_CHECKING:
    from matplotlib.axes import Axes

UNSTORED = {"stored": False}  # the metadata of a field that to_dict leaves out


@dataclass(frozen=True)
class Interval:
    """A confidence interval."""

    low: float
    high: float
    confidence_level: float


@dataclass(frozen=True)
class Doubt:
    """A reason why an estimate may not hold in use.

    Attributes
    ----------
    kind : {"order", "subjects", "copies", "leak", "unused"}
    columns : tuple
        The columns that it concerns, if any.
    message : str
        What was found, and the call that settles it.
    """

    kind: DoubtKind
    columns: tuple[Any, ...]
    message: str


# The display package registers how each of these is done, so results need not import it.
@singledispatch
def as_text(result: object) -> str:
    raise NotImplementedError


@singledispatch
def as_html(result: object) -> str:
    raise NotImplementedError


@singledispatch
def as_page(result: object) -> str:
    raise NotImplementedError


@singledispatch
def draw(result: object, ax: "Axes | None") -> "Axes":
    raise NotImplementedError


class Result:
    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON types. Missing and infinite numbers become None."""
        return _stored_fields(self)


def _stored_fields(instance: Any) -> dict[str, Any]:
    names = [f.name for f in fields(instance) if f.metadata.get("stored", True)]
    return {name: _to_json(getattr(instance, name)) for name in names}


def _to_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Result | Interval | Doubt):
        return _stored_fields(value)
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
