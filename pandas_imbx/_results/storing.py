"""Turns a result into strict JSON."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._results.exact import Foreign, spell

FORMAT = 3


def to_dict(result: Any) -> dict[str, Any]:
    """A value that JSON cannot hold is given as text or None, and again exactly under "exact"."""
    exact: list[Any] = []
    state = result.__getstate__()
    content = {f.name: _to_json(state[f.name], [f.name], exact) for f in fields(result)}
    return {"format": FORMAT, "type": type(result).__name__, **content, "exact": exact}


def as_stored(label: Any) -> Any:
    """What ``to_dict`` makes of a label, in a form that can be a key. Every format agrees on it."""
    if isinstance(label, tuple):
        return tuple(map(as_stored, label))
    return _to_json(label, [], [])


def _to_json(value: Any, path: list[Any], exact: list[Any]) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, list | tuple):
        return [_to_json(item, [*path, place], exact) for place, item in enumerate(value)]
    if isinstance(value, pd.Series | Mapping):
        return {key: _to_json(item, [*path, key], exact) for key, item in value.items()}
    if isinstance(value, pd.DataFrame):
        return _to_json(_table(value, path[-1]), path, exact)
    if type(value).__module__.startswith("pandas_imbx._results") and _is_record(value):
        return value.to_dict() if hasattr(value, "to_dict") else _to_json(vars(value), path, exact)
    exact.append([path, spell(value)])
    return None if isinstance(value, float) else str(value)


def _is_record(value: Any) -> bool:
    return is_dataclass(value) and not isinstance(value, Foreign)


def _table(table: pd.DataFrame, field: str) -> Any:
    """Labels are values and never keys: JSON would merge the key 1 with "1"."""
    if field == "confusion_matrix":
        return {"labels": table.index.tolist(), "counts": table.to_numpy()}
    if field == "segments":  # The user names its index, and the name may be that of a column.
        rows = table.to_dict("records")
        return {"by": list(table.index.names), "keys": table.index.tolist(), "rows": rows}
    if field == "derived":  # Its index only numbers the rows.
        return table.to_dict("records")
    names = list(table.index.names)
    keys = table.index.tolist() if len(names) > 1 else [(key,) for key in table.index.tolist()]
    lines = zip(keys, table.to_dict("records"), strict=True)
    return [dict(zip(names, key, strict=True)) | row for key, row in lines]
