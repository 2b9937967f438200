"""Sorts dtypes into families, and converts the numeric ones to float64.

It hides the differences between NumPy's, pandas' and Arrow's dtypes from the rest of the package.
Integers and times can have more digits than float64 holds, so an *origin*, a whole number near a
column's values, is subtracted before they are converted. A *tick* is the unit in which such a
column is stored, such as a nanosecond.
"""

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
    """The kinds of dtype that the package tells apart.

    Callers compare them by order. Up to INTEGER a column holds plain numbers, up to TIME it needs
    no parsing, and from CATEGORY on its values have no order.
    """

    FLOAT = 0  # booleans too
    INTEGER = 1
    TIME = 2  # dates, durations and periods
    ORDERED = 3  # an ordered category
    CATEGORY = 4  # an unordered one
    TEXT = 5  # objects too: the cells decide


# The family of each dtype.kind. Any other kind is TEXT.
_BY_KIND = {
    "f": Family.FLOAT,
    "b": Family.FLOAT,
    "i": Family.INTEGER,
    "u": Family.INTEGER,
    "m": Family.TIME,
    "M": Family.TIME,
}
#: From what pandas' infer_dtype calls each kind of time in an object column, to its time scale.
OBJECT_TIMES = {
    "date": "dates",
    "datetime": "dates",
    "datetime64": "dates",
    "time": "times of day",
    "timedelta": "durations",
    "timedelta64": "durations",
}
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # by pandas' unit of time

# The rest are judgements.
# A block of so many rows is read in many pieces, which repays a look at how it is stored.
_READ_IN_PIECES = 50_000
# By a float's bytes, the spread that rounding explains, as a share of the values. That is 500 steps
# of float64, which allows for a subtraction that cancels two digits, and 8 steps of float32.
_ROUNDING = {8: 1e-13, 4: 1e-6}
# Counters and clocks that are stored as floats have at least this spread, in their own unit.
_SPREAD_OF_COUNTS = 1e-3


def family(dtype: Any) -> Family:
    """Finds the family of a NumPy, pandas or Arrow dtype. An unknown one is TEXT."""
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
    """Names what a dtype of times measures, or returns None for any other dtype.

    The answer is "dates", "durations", or a period's dtype such as "period[M]".
    """
    if family(dtype) != Family.TIME:
        return None
    # The name of a period's dtype says how long the period is.
    return {"M": "dates", "m": "durations"}.get(dtype.kind, str(dtype))


def families(dtypes: Array) -> Array:
    """Finds the family of each of (columns,) dtypes, as (columns,) integers."""
    return for_each(family, dtypes).astype(np.int8)


def for_each(judge: Callable[[Any], Any], dtypes: Array) -> Array:
    """Applies ``judge`` to (columns,) dtypes, once for each dtype object, and gives (columns,)."""
    # By identity, because a wide frame repeats a few dtype objects and they are slow to compare.
    identities = np.fromiter(map(id, dtypes), np.uint64, len(dtypes))
    which, distinct = pd.factorize(identities)
    examples = np.empty(len(distinct), object)
    examples[which] = dtypes
    return np.array([judge(dtype) for dtype in examples])[which]


def varies_by_rounding(spread: Array, size: Array, dtypes: Array) -> Array:
    """Marks the columns that are constant but for rounding error, as (columns,) booleans.

    Only floats have such error, so integers and times must not vary at all.

    Parameters
    ----------
    spread : (columns,) array
        How much each column's values vary, such as their standard deviation or half their range.
    size : (columns,) array
        How large they are, such as their absolute mean.
    dtypes : (columns,) array
        The dtypes in which they were stored, which give their precision.
    """
    is_rounding = spread <= max(_ROUNDING.values()) * size
    for j in np.flatnonzero(is_rounding & (spread > 0)):
        precision = np.finfo(np.float32 if _is_float32(dtypes[j]) else np.float64)
        # Up to 2 / eps a float holds every whole number, so a small spread may be a true count.
        may_count = spread[j] >= _SPREAD_OF_COUNTS and size[j] <= 2 / precision.eps
        is_float = family(dtypes[j]) in (Family.FLOAT, Family.TEXT)
        is_narrow = spread[j] <= _ROUNDING[precision.bits // 8] * size[j]
        is_rounding[j] = is_float and is_narrow and not may_count
    return np.asarray(is_rounding)


def _is_float32(dtype: Any) -> bool:
    """Whether it holds float32, as NumPy's, a nullable, an Arrow or a sparse dtype."""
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
    """Converts a column to a dtype that every part of pandas can handle, if it is not in one."""
    dtype: Any = series.dtype
    if not is_unusual(dtype):
        return series
    if isinstance(dtype, pd.ArrowDtype):
        values = _from_arrow(series.array)
    elif isinstance(dtype, pd.SparseDtype):
        values = np.asarray(series.array)
    else:
        values = _native(series.to_numpy(), series.name)
    return pd.Series(values, series.index, dtype=values.dtype, name=series.name)


def _native(values: Array, name: Any) -> Array:
    """Converts floats to float64, and other values to this machine's byte order.

    It refuses long doubles that would overflow or underflow, and names the column by ``name``.
    """
    if values.dtype.kind != "f":
        return values.astype(values.dtype.newbyteorder("="))
    with np.errstate(all="ignore"):
        doubles = values.astype(float)
    if (np.isinf(doubles) != np.isinf(values)).any() or ((doubles == 0) != (values == 0)).any():
        raise ImbxError(f"{quote(name)} has values beyond the range of float64. Rescale it.")
    return doubles


def _from_arrow(array: Any) -> Any:
    """Converts an Arrow-backed array to a NumPy array, or to one of pandas' extension arrays."""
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
    """Factorizes a column into (rows,) codes and an array of the values that occur.

    A missing cell gets the code -1, and a category's unused levels are left out.
    """
    if series.dtype == object:
        return factorize_objects(series.to_numpy())
    codes, uniques = series.array.factorize()
    return codes, uniques


def factorize_objects(values: Array) -> tuple[Array, Array]:
    """Factorizes (values,) objects as ``pd.factorize`` does, but keeps all strings apart.

    pandas takes all strings with a lone surrogate for one, unless some value is no string. So a
    None is appended for the call.
    """
    codes, uniques = pd.factorize(np.append(values, np.full(1, None)))
    return codes[:-1], uniques


def block_reader(
    block: pd.DataFrame, turn: AbstractContextManager[Any]
) -> Callable[[slice | Array], Array]:
    """Makes a function that reads some rows of float, boolean and integer columns.

    The function takes a slice or positions, and returns a (rows, columns) array. That may be a view
    of the user's frame, so never write to it.

    pandas swaps the warning filters to convert a nullable column, so threads hold the lock ``turn``
    while it does.
    """

    def converted(rows: slice | Array) -> Array:
        with turn:
            return block.iloc[rows].to_numpy(float, na_value=np.nan)

    dtypes = set(block.dtypes.to_numpy())
    if not all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return converted
    if len(block) >= _READ_IN_PIECES and _is_one_array(block):
        whole = block.to_numpy()  # Slicing in NumPy holds up other threads for less time.
        return lambda rows: whole[rows]
    return lambda rows: block.iloc[rows].to_numpy(None if len(dtypes) == 1 else float)


def _is_one_array(block: pd.DataFrame) -> bool:
    """Whether ``to_numpy`` copies nothing. If it did, two calls would give different memory."""
    first_row = block.iloc[:1]
    return bool(np.may_share_memory(first_row.to_numpy(), first_row.to_numpy()))


def origin_of(series: pd.Series) -> int | None:
    """Chooses the origin of a column of integers or times, or returns None if it is empty.

    It is the first value that is not missing: in whole seconds if a time, and a period's ordinal.
    """
    ticks, present, per_unit = _ticks(series)
    return int(ticks[present.argmax()]) // per_unit if present.any() else None


def from_origin(series: pd.Series, origin: int) -> Array:
    """Converts numbers or times to (rows,) floats less ``origin``, with NaN where missing.

    The origin is subtracted before float64 can round them. Times are in seconds, and periods are
    their ordinals.
    """
    if family(series.dtype) == Family.FLOAT:  # It has an origin if NaNs turned integers to floats.
        return np.asarray(_filled(series, np.float64, np.nan) - origin)
    ticks, present, per_unit = _ticks(series)
    # Subtracting 64-bit integers could overflow. Their upper and lower 32 bits are each exact in
    # float64, so those are subtracted apart.
    origin_high, origin_low = divmod(origin * per_unit, 2**32)
    high, low = np.divmod(ticks, ticks.dtype.type(2**32))
    values = (high.astype(float) - origin_high) * 2.0**32 + (low.astype(float) - origin_low)
    return np.where(present, values / per_unit, np.nan)


def _ticks(series: pd.Series) -> tuple[Array, Array, int]:
    """Returns a column of integers or times as it is stored.

    That is (rows,) 64-bit ticks, (rows,) booleans that mark the filled cells, and the ticks in a
    second, which is 1 for integers and periods.
    """
    present = np.asarray(pd.notna(series.array))
    if family(series.dtype) == Family.INTEGER:
        dtype = np.uint64 if series.dtype.kind == "u" else np.int64
        return _filled(series, dtype, 0), present, 1
    times: Any = series.array
    return times.view(np.dtype(np.int64)), present, _TICKS_PER_SECOND[getattr(times, "unit", "s")]


def _filled(series: pd.Series, dtype: Any, missing: float) -> Array:
    """Converts a column to a (rows,) array of this dtype, with ``missing`` in its missing cells.

    It avoids ``to_numpy`` on a nullable column, which swaps the warning filters of every thread.
    """
    array: Any = series.array
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        filled: Array = array._data.astype(dtype)  # type: ignore[union-attr]
        filled[array.isna()] = missing
        return filled
    return np.asarray(series.to_numpy(dtype, na_value=missing))


def in_seconds(value: Any, origin: int = 0) -> float:
    """Converts one time to seconds less ``origin``, as ``from_origin`` does a column of them."""
    if isinstance(value, datetime.time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, pd.Period):
        return float(value.ordinal - origin)
    is_duration = isinstance(value, datetime.timedelta | np.timedelta64)
    time = pd.Timedelta(value) if is_duration else pd.Timestamp(value)
    per_second = _TICKS_PER_SECOND[time.unit]
    return (int(time.asm8.view("i8")) - origin * per_second) / per_second


def hash_levels(levels: Iterable[Any]) -> Array:
    """Hashes each level, and returns (levels + 1,) 64-bit hashes to index by codes.

    The last is that of a missing cell, which the code -1 picks.
    """
    # ascii spells out a lone surrogate, which UTF-8 cannot hold.
    texts = np.array([*map(ascii, levels), ""], object)
    return np.asarray(pd.util.hash_array(texts, categorize=False))


def label_index(labels: list[Any], name: Hashable) -> pd.Index:
    """Builds a flat index of these labels, in which a tuple stays one label."""
    index: pd.Index
    try:
        index = pd.Index(labels, name=name, tupleize_cols=False)
    except UnicodeEncodeError:  # Arrow's strings cannot hold a lone surrogate.
        index = pd.Index(labels, dtype=object, name=name, tupleize_cols=False)
    return index
