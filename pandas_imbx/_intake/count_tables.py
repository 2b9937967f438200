"""Notices a table of counts that was given without counts=."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import quote
from pandas_imbx._intake.dtypes import factorize, usual
from pandas_imbx._intake.step3_classes import Classes

MOST_ROWS, MOST_COLUMNS = 5_000, 10
_MOST_LEVELS = 60  # With more, a column is rather the key of subjects that were measured in pairs.
_FILLED = 0.8  # of the cells; value_counts leaves out the empty ones
_FEWEST_ROWS, _FEWEST_DIFFERENT_COUNTS = 4, 3


@dataclass(frozen=True)
class SmallFrame:
    """All the labelled rows, and their labels."""

    frame: pd.DataFrame
    labels: list[Any]

    @staticmethod
    def joined(first: "SmallFrame | None", later: "SmallFrame | None") -> "SmallFrame | None":
        if first is None or later is None or len(first.labels + later.labels) > MOST_ROWS:
            return None
        frames = [small.frame for small in (first, later) if small.labels] or [first.frame]
        return SmallFrame(pd.concat(frames), first.labels + later.labels)


def count_table_notes(small: SmallFrame | None, classes: Classes) -> list[str]:
    counts = classes.counts
    if small is None or len(counts) < 2 or counts.sum() < _FEWEST_ROWS:
        return []
    if counts.mean() < _FILLED * counts.max():
        return []
    columns, y = [usual(column) for _, column in small.frame.items()], classes.codes(small.labels)
    try:
        codes = pd.DataFrame({j: factorize(column)[0] for j, column in enumerate(columns)})
    except (TypeError, NotImplementedError):  # lists
        return []
    codes = codes.loc[:, codes.groupby(y).nunique().max() > 1]  # without the target itself
    n_values = codes.nunique()
    for j in n_values.index[n_values >= _FEWEST_DIFFERENT_COUNTS]:
        keys = codes.drop(columns=j)
        if keys.empty or n_values.drop(j).max() > _MOST_LEVELS or not _could_count(columns[j]):
            continue
        is_filled = len(keys) >= _FILLED * len(classes) * len(keys.drop_duplicates())
        if is_filled and not keys.assign(y=y).duplicated().any():
            name = quote(columns[j].name)
            return [
                f"This looks like a table of counts: each combination of the categories has one "
                f"row for each class, beside the whole numbers in {name}. Taken row by row, its "
                f"classes seem balanced. If {name} counts cases, pass counts={name}."
            ]
    return []


def _could_count(column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf":
        return False
    values = column.to_numpy(float, na_value=np.nan)
    return bool((np.isfinite(values) & (values >= 0) & (values == np.floor(values))).all())
