"""Reads the column that orders the rows."""

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, quote
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._typing import Array

_OBJECT_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


def read_times(series: pd.Series) -> Array:
    """Floats in the order of the times, NaN where missing. Zones are compared in UTC."""
    family = dtypes.family(series.dtype)
    if family == Family.ORDERED:
        codes = series.cat.codes.to_numpy()
        return np.where(codes < 0, np.nan, codes)
    if family == Family.CATEGORY:
        of_categories = read_times(dtypes.usual(pd.Series(series.cat.categories)))
        return np.asarray(np.append(of_categories, np.nan)[series.cat.codes])
    if family in (Family.TIME, Family.INTEGER):
        return dtypes.from_origin(series, 0)

    held = pd.api.types.infer_dtype(series.dropna())
    if family == Family.FLOAT or held in _OBJECT_NUMBERS:
        values = series.to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)
    if held in dtypes.OBJECT_TIMES:
        codes, uniques = pd.factorize(series)
        return np.asarray(np.array([*map(dtypes.in_seconds, uniques), np.nan])[codes])
    if series.isna().all():
        return np.full(len(series), np.nan)
    raise ImbxError(
        f"time must hold dates or numbers, and a cell is {quote(series.dropna().iloc[0])}. Text "
        "does not sort as time does: parse it with pd.to_datetime(..., format=...) or "
        "pd.to_numeric."
    )
