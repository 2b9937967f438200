"""Sorts dtypes into families, and converts the numeric ones to float64."""

import datetime
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._typing import Array


class Family(IntEnum):
    FLOAT = 0  # booleans too
    INTEGER = 1
    TIME = 2
    ORDERED = 3
    CATEGORY = 4
    TEXT = 5  # objects too: the cells decide


_BY_KIND = dict.fromkeys("fb", Family.FLOAT)
_BY_KIND |= dict.fromkeys("iu", Family.INTEGER) | dict.fromkeys("mM", Family.TIME)
OBJECT_TIMES = ("date", "datetime", "datetime64", "time", "timedelta", "timedelta64")
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def family(dtype: Any) -> Family:
    if isinstance(dtype, np.dtype):
        return _BY_KIND.get(dtype.kind, Family.TEXT)
    # Arrow's dictionary type has the same attribute as a CategoricalDtype.
    ordered = getattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered", None)
    if ordered is not None:
        return Family.ORDERED if ordered else Family.CATEGORY
    if isinstance(dtype, pd.PeriodDtype):
        return Family.TIME
    return _BY_KIND.get(dtype.kind, Family.TEXT)


def holds_dates(dtype: Any) -> bool:
    """Points in time, and not durations."""
    return family(dtype) == Family.TIME and dtype.kind != "m"


def families(dtypes: Array) -> Array:
    # By identity, because a wide frame repeats a few dtype objects and they are slow to compare.
    identities = np.fromiter(map(id, dtypes), np.uint64, len(dtypes))
    _, first, which = np.unique(identities, return_index=True, return_inverse=True)
    return np.array([family(dtype) for dtype in dtypes[first]], np.int8)[which]


def without_arrow(series: pd.Series) -> pd.Series:
    """An Arrow column of times, categories or objects in pandas' own dtype for them."""
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind != "U":
        arrow: Any = series.array
        return pd.Series(arrow.__arrow_array__().to_pandas(date_as_object=False))
    return series


def block_to_floats(block: pd.DataFrame) -> Array:
    """Float, boolean and integer columns as one array. It may be a view: never write to it."""
    dtypes = set(block.dtypes.to_numpy())
    if not all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return block.to_numpy(float, na_value=np.nan)
    return block.to_numpy(None if len(dtypes) == 1 else float)


def origin_of(series: pd.Series) -> int | None:
    """A whole number near a column of integers or times: its first value, in seconds if a time."""
    ticks, present, per_unit = _ticks(series)
    return int(ticks[present.argmax()]) // per_unit if present.any() else None


def from_origin(series: pd.Series, origin: int) -> Array:
    """Integers or times less their origin, subtracted before float64 can round them."""
    ticks, present, per_unit = _ticks(series)
    high, low = divmod(origin * per_unit, 2**32)
    halves = np.divmod(ticks, ticks.dtype.type(2**32))  # Each is exact in float64.
    values = (halves[0].astype(float) - high) * 2.0**32 + (halves[1].astype(float) - low)
    return np.where(present, values / per_unit, np.nan)


def _ticks(series: pd.Series) -> tuple[Array, Array, int]:
    present = series.notna().to_numpy()
    if family(series.dtype) == Family.INTEGER:
        dtype = np.uint64 if series.dtype.kind == "u" else np.int64
        return series.to_numpy(dtype, na_value=0), present, 1
    times: Any = without_arrow(series).array
    return times.view("i8"), present, _TICKS_PER_SECOND[getattr(times, "unit", "s")]


def in_seconds(value: Any) -> float:
    """A date, time or duration held as a Python object."""
    if isinstance(value, datetime.time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(value).total_seconds()
    return float(pd.Timestamp(value).timestamp())
