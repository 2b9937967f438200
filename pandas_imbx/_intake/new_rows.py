"""Reads the columns of a new frame as a table's own were read, whatever their dtypes are now."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_imbx._errors import ImbxError, listing, quote
from pandas_imbx._intake import dtypes
from pandas_imbx._intake.dtypes import Family
from pandas_imbx._intake.meaning import Lookup
from pandas_imbx._intake.prose import shortened
from pandas_imbx._intake.table import Table
from pandas_imbx._intake.text import Cells, form_of, read_cells
from pandas_imbx._typing import Array


@dataclass(frozen=True)
class NumberReader:
    name: Any
    origin: int
    time_scale: str | None

    def read(self, series: pd.Series) -> Array:
        family = dtypes.family(series.dtype)
        if series.isna().all():  # pandas gives an empty column any dtype.
            return np.full(len(series), np.nan)
        if family in (Family.CATEGORY, Family.ORDERED):
            codes, levels = dtypes.factorize(series)
            of_levels = self.read(dtypes.usual(pd.Series(levels.categories[levels.codes])))
            return np.asarray(np.append(of_levels, np.nan)[codes])
        if family == Family.TEXT:
            return self._read_text(_cells(series, self.name))
        self._require_scale(dtypes.time_scale(series.dtype))
        if family == Family.FLOAT:
            return np.asarray(series.to_numpy(float, na_value=np.nan) - self.origin)
        return dtypes.from_origin(series, self.origin)

    def _read_text(self, cells: Cells) -> Array:
        words = [
            cell for cell in cells.levels if form_of(cell) not in ("padded", "integer", "number")
        ]
        if words:
            convert = "pd.to_datetime" if self.time_scale == "dates" else "pd.to_numeric"
            raise ImbxError(
                f"The model learned {quote(self.name)} as {self.time_scale or 'numbers'}, but a "
                f"cell is the text {quote(words[0])}. Convert the column with {convert}; "
                "errors='coerce' makes any cell that it cannot read a missing value."
            )
        if cells.levels:
            self._require_scale(cells.time_scale)
        return np.asarray(cells.numbers() - self.origin)

    def _require_scale(self, found: str | None) -> None:
        if found != self.time_scale:
            raise ImbxError(
                f"The model learned {quote(self.name)} as {self.time_scale or 'numbers'}, but it "
                f"now holds {found or 'numbers'}. Convert it to what it was."
            )


class LevelReader:
    """Gives each level its code."""

    def __init__(self, name: Any, levels: list[Any], missing: float, new: float) -> None:
        self.name, self._levels = name, Lookup(levels)
        self._missing, self._new = missing, float(new)

    def read(self, series: pd.Series) -> Array:
        cells = _cells(series, self.name)
        codes = self._levels.places(cells.levels, self._new)
        return np.asarray(np.append(codes, self._missing)[cells.codes])


def _cells(series: pd.Series, name: Any) -> Cells:
    cells = read_cells(series)
    if cells is None:
        raise ImbxError(f"{quote(name)} holds lists or the like; it needs one value a row.")
    return cells


class FrameReader:
    """Each feature's kind, offset and levels."""

    def __init__(self, table: Table, places: Array, levels: dict[int, list[Any]]) -> None:
        """``places`` are the features' among the candidates. The nominal ones have ``levels``."""
        columns, orders = table.columns, table.survey.orders
        self.names = columns.names[places].tolist()
        self._readers: dict[int, NumberReader | LevelReader] = {}
        for feature, (name, place) in enumerate(zip(self.names, places.tolist(), strict=True)):
            if feature in levels:
                known = levels[feature]
                self._readers[feature] = LevelReader(name, known, missing=-1, new=len(known))
            elif place in orders:  # A new level has no place in the order.
                self._readers[feature] = LevelReader(name, orders[place], np.nan, new=np.nan)
            elif place not in columns.text:
                origin, scale = columns.origins.get(place, 0), columns.time_scales.get(place)
                self._readers[feature] = NumberReader(name, origin, scale)

    def read(
        self, frame: pd.DataFrame, positions: list[int], rows: slice
    ) -> tuple[Array, dict[int, Array]]:
        """(rows, features), stored by column; and the cells of the features that hold text."""
        x, texts = np.zeros((len(frame.index[rows]), len(positions)), order="F"), {}
        for feature, position in enumerate(positions):
            series = dtypes.usual(frame.iloc[rows, position])
            if feature in self._readers:
                x[:, feature] = self._readers[feature].read(series)
            else:
                cells = _cells(series, self.names[feature])
                texts[feature] = shortened(cells.levels)[cells.codes]
        x[np.isinf(x)] = np.nan
        return x, texts


def find_columns(frame: pd.DataFrame, names: list[Any]) -> list[int]:
    """Each feature's position in the frame."""
    positions: dict[Any, list[int]] = {}
    for position, name in enumerate(frame.columns):
        positions.setdefault(name, []).append(position)
    if absent := [name for name in names if name not in positions]:
        raise ImbxError(
            f"The frame has no column {listing(absent)}, which the model needs. Add it; a "
            "column whose values are all missing will do."
        )
    if repeated := [name for name in names if len(positions[name]) > 1]:
        raise ImbxError(f"Column names are duplicated: {listing(repeated)}. Keep one of each.")
    return [positions[name][0] for name in names]
