"""Sorts dtypes into families, and converts the numeric ones to float64."""

import datetime
from collections.abc import Callable, Hashable, Iterable
from contextlib import AbstractContextManager
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, quote
from pandas_imbx._numerics import Array


class Family(IntEnum):
    FLOAT = 0  # booleans too
    INTEGER = 1
    TIME = 2
    ORDERED = 3
    CATEGORY = 4
    TEXT = 5  # objects too: the cells decide


_BY_KIND = dict.fromkeys("fb", Family.FLOAT)
_BY_KIND |= dict.fromkeys("iu", Family.INTEGER) | dict.fromkeys("mM", Family.TIME)
# What pandas calls each kind of time in an object column, and its time scale.
OBJECT_TIMES = dict.fromkeys(["date", "datetime", "datetime64"], "dates") | {"time": "times of day"}
OBJECT_TIMES |= dict.fromkeys(["timedelta", "timedelta64"], "durations")
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_READ_IN_PIECES = 50_000  # rows; a shorter block is read too seldom to repay a look at its storage
# By a float's bytes, the spread that rounding explains, as a share of the values. That is 500 steps
# of float64, which allows for a subtraction that cancels two digits, and 8 steps of float32.
_ROUNDING = {8: 1e-13, 4: 1e-6}
_SPREAD_OF_COUNTS = 1e-3  # Counters and clocks that are stored as floats vary by more.


def family(dtype: Any) -> Family:
    if isinstance(dtype, np.dtype):
        return _BY_KIND.get(dtype.kind, Family.TEXT)
    # Arrow's dictionary type has the same attribute as a CategoricalDtype.
    ordered = getattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered", None)
    if ordered is not None:
        return Family.ORDERED if ordered else Family.CATEGORY
    if isinstance(dtype, pd.PeriodDtype) or _is_arrow_period(dtype):
        return Family.TIME
    return _BY_KIND.get(dtype.kind, Family.TEXT)


def time_scale(dtype: Any) -> str | None:
    """What a column of times is counted from and in; None for any other column."""
    if family(dtype) != Family.TIME:
        return None
    # The name of a period's dtype has its length.
    return {"M": "dates", "m": "durations"}.get(dtype.kind, str(dtype))


def families(dtypes: Array) -> Array:
    return for_each(family, dtypes).astype(np.int8)


def for_each(judge: Callable[[Any], Any], dtypes: Array) -> Array:
    # By identity, because a wide frame repeats a few dtype objects and they are slow to compare.
    identities = np.fromiter(map(id, dtypes), np.uint64, len(dtypes))
    _, first, which = np.unique(identities, return_index=True, return_inverse=True)
    return np.array([judge(dtype) for dtype in dtypes[first]])[which]


def varies_by_rounding(spread: Array, size: Array, dtypes: Array) -> Array:
    """Which columns have no more than rounding error, given the spread and size of their values."""
    is_rounding = spread <= max(_ROUNDING.values()) * size
    for j in np.flatnonzero(is_rounding & (spread > 0)):
        precision = np.finfo(np.float32 if _is_float32(dtypes[j]) else np.float64)
        may_count = spread[j] >= _SPREAD_OF_COUNTS and size[j] <= 2 / precision.eps
        is_float = family(dtypes[j]) in (Family.FLOAT, Family.TEXT)
        is_narrow = spread[j] <= _ROUNDING[precision.bits // 8] * size[j]
        is_rounding[j] = is_float and is_narrow and not may_count
    return np.asarray(is_rounding)


def _is_float32(dtype: Any) -> bool:
    return bool(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)) == np.float32)


def is_unusual(dtype: Any) -> bool:
    """Whether a column needs ``usual`` before pandas can take rows from it or factorize it."""
    if isinstance(dtype, np.dtype):
        return not dtype.isnative or dtype.char in "ge"  # long double, half precision
    if isinstance(dtype, pd.ArrowDtype):
        return (
            dtype.kind not in "Ufiub"
            or _is_arrow_period(dtype)
            or dtype.pyarrow_dtype == "halffloat"
        )
    return isinstance(dtype, pd.SparseDtype)


def _is_arrow_period(dtype: Any) -> bool:
    return getattr(getattr(dtype, "pyarrow_dtype", None), "extension_name", "") == "pandas.period"


def usual(series: pd.Series) -> pd.Series:
    """The same values in a dtype that every part of pandas can handle."""
    dtype: Any = series.dtype
    if not is_unusual(dtype):
        return series
    if isinstance(dtype, pd.ArrowDtype):
        values = _from_arrow(series.array)
    elif isinstance(dtype, pd.SparseDtype):
        values = np.asarray(series.array)
    else:
        values = _native(series.to_numpy(), series.name)
    return pd.Series(values, series.index, values.dtype, series.name)


def _native(values: Array, name: Any) -> Array:
    if values.dtype.kind != "f":
        return values.astype(values.dtype.newbyteorder("="))
    with np.errstate(all="ignore"):
        doubles = values.astype(float)
    if (np.isinf(doubles) != np.isinf(values)).any() or ((doubles == 0) != (values == 0)).any():
        raise ImbxError(f"{quote(name)} has values beyond the range of float64. Rescale it.")
    return doubles


def _from_arrow(array: Any) -> Any:
    import pyarrow

    chunks = array.__arrow_array__()
    kind = chunks.type
    if pyarrow.types.is_dictionary(kind):  # Polars writes unsigned indices, which pandas refuses.
        chunks = chunks.cast(pyarrow.dictionary(pyarrow.int32(), kind.value_type, kind.ordered))
    values = chunks.to_pandas(date_as_object=False)
    if pyarrow.types.is_dictionary(kind) and not kind.ordered:  # Its order is an accident.
        values = values.cat.reorder_categories(values.cat.categories.sort_values())
    if isinstance(values.dtype, pd.api.extensions.ExtensionDtype):
        return values.array
    return usual(values).to_numpy()


def factorize(series: pd.Series) -> tuple[Array, Any]:
    """Codes, and only the values that occur."""
    if series.dtype == object:
        return factorize_objects(series.to_numpy())
    codes, uniques = series.array.factorize()
    return codes, uniques


def factorize_objects(values: Array) -> tuple[Array, Array]:
    """pandas takes all strings with a lone surrogate for one, unless some value is no string."""
    codes, uniques = pd.factorize(np.append(values, np.full(1, None)))
    return codes[:-1], uniques


def block_reader(
    block: pd.DataFrame, turn: AbstractContextManager[Any]
) -> Callable[[slice | Array], Array]:
    """Gives some rows of float, boolean and integer columns as one array. Never write to it.

    pandas swaps the warning filters to convert a nullable column, so threads take a ``turn``.
    """

    def converted(rows: slice | Array) -> Array:
        with turn:
            return block.iloc[rows].to_numpy(float, na_value=np.nan)

    dtypes = set(block.dtypes.to_numpy())
    if not all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return converted
    if len(block) >= _READ_IN_PIECES and _is_one_array(block):
        whole = block.to_numpy()  # NumPy slices it in less time than pandas holds up other threads.
        return lambda rows: whole[rows]
    return lambda rows: block.iloc[rows].to_numpy(None if len(dtypes) == 1 else float)


def _is_one_array(block: pd.DataFrame) -> bool:
    """Whether ``to_numpy`` copies nothing. If it did, two calls would give different memory."""
    first_row = block.iloc[:1]
    return bool(np.may_share_memory(first_row.to_numpy(), first_row.to_numpy()))


def origin_of(series: pd.Series) -> int | None:
    """A whole number near a column of integers or times: its first value, in seconds if a time."""
    ticks, present, per_unit = _ticks(series)
    return int(ticks[present.argmax()]) // per_unit if present.any() else None


def from_origin(series: pd.Series, origin: int) -> Array:
    """Numbers or times less their origin, subtracted before float64 can round them."""
    if family(series.dtype) == Family.FLOAT:  # It has an origin if NaNs turned integers to floats.
        return np.asarray(_filled(series, np.float64, np.nan) - origin)
    ticks, present, per_unit = _ticks(series)
    high, low = divmod(origin * per_unit, 2**32)
    halves = np.divmod(ticks, ticks.dtype.type(2**32))  # Each is exact in float64.
    values = (halves[0].astype(float) - high) * 2.0**32 + (halves[1].astype(float) - low)
    return np.where(present, values / per_unit, np.nan)


def _ticks(series: pd.Series) -> tuple[Array, Array, int]:
    present = np.asarray(pd.notna(series.array))
    if family(series.dtype) == Family.INTEGER:
        dtype = np.uint64 if series.dtype.kind == "u" else np.int64
        return _filled(series, dtype, 0), present, 1
    times: Any = series.array
    return times.view(np.dtype(np.int64)), present, _TICKS_PER_SECOND[getattr(times, "unit", "s")]


def _filled(series: pd.Series, dtype: Any, missing: float) -> Array:
    """As ``to_numpy``, which on a nullable column swaps the warning filters of every thread."""
    array: Any = series.array
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        filled: Array = array._data.astype(dtype)  # type: ignore[union-attr]
        filled[array.isna()] = missing
        return filled
    return np.asarray(series.to_numpy(dtype, na_value=missing))


def in_seconds(value: Any, origin: int = 0) -> float:
    """One date, time or duration less an origin, as ``from_origin`` gives a column of them."""
    if isinstance(value, datetime.time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, pd.Period):
        return float(value.ordinal - origin)
    is_duration = isinstance(value, datetime.timedelta | np.timedelta64)
    time = pd.Timedelta(value) if is_duration else pd.Timestamp(value)
    per_second = _TICKS_PER_SECOND[time.unit]
    return (int(time.asm8.view("i8")) - origin * per_second) / per_second


def hash_levels(levels: Iterable[Any]) -> Array:
    """One for each, and then that of a missing cell, which the code -1 picks."""
    # ascii spells out a lone surrogate, which UTF-8 cannot hold.
    texts = np.array([*map(ascii, levels), ""], object)
    return np.asarray(pd.util.hash_array(texts, categorize=False))


def label_index(labels: list[Any], name: Hashable) -> pd.Index:
    """A tuple stays one label."""
    index: pd.Index
    try:
        index = pd.Index(labels, name=name, tupleize_cols=False)
    except UnicodeEncodeError:  # Arrow's strings cannot hold a lone surrogate.
        index = pd.Index(labels, dtype=object, name=name, tupleize_cols=False)
    return index
