"""Reads some rows as the frame holds them, for the user's own estimators."""

from dataclasses import dataclass

import pandas as pd

from pandas_imbx._intake.part import Part
from pandas_imbx._typing import Array


@dataclass(frozen=True)
class RawRows:
    frame: pd.DataFrame

    def merge(self, later: "RawRows") -> "RawRows":
        """pandas would make text of categories that differ between the two."""
        frame = pd.concat([self.frame, later.frame], ignore_index=True)
        was_category = self.frame.dtypes.map(lambda dtype: isinstance(dtype, pd.CategoricalDtype))
        return RawRows(frame.astype(dict.fromkeys(frame.columns[was_category], "category")))


def read_raw(part: Part, columns: Array, positions: Array, first_rows: Array) -> RawRows:
    """``positions`` are sorted, and may repeat."""
    own = positions - first_rows[part.number]
    rows = own[(own >= 0) & (own < part.n_all_rows)]
    return RawRows(part.as_it_is(rows, columns).reset_index(drop=True))
