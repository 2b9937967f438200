"""Encodes the parts of a date that come round again: its hour, weekday, day and month."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pandas_imbx._encoding.design import CalendarPart, Column, Design
from pandas_imbx._encoding.levels import MIN_EVIDENCE, TargetEncoder, intraclass_evidence
from pandas_imbx._intake.times import Clock
from pandas_imbx._numerics import Array
from pandas_imbx._sample.rows import Features, Rows

_HOUR, _DAY = 3_600, 86_400  # seconds
#: Each part with the days in which it comes round.
CYCLES: dict[CalendarPart, int] = {"hour": 1, "weekday": 7, "day": 30, "month": 365}
JOINT_CYCLES: dict[CalendarPart, int] = {"hour and weekday": 7}
_MIN_CYCLES = 1.5  # In less time, a part only says how late a row is.
_THURSDAY = 3  # the first day of 1970


def calendar_part(seconds: Array, part: CalendarPart) -> Array:
    """NaN where the date is missing."""
    is_missing = np.isnan(seconds)
    whole = np.floor(np.where(is_missing, 0, seconds)).astype(np.int64)
    days = whole // _DAY
    if part in ("day", "month"):  # Finding the month takes most of the time.
        months = days.view("M8[D]").astype("M8[M]")
        day = days - months.astype("M8[D]").view(np.int64)
        parts = {"day": day, "month": months.view(np.int64) % 12}
    else:
        hour, weekday = whole // _HOUR % 24, (days + _THURSDAY) % 7
        parts = {"hour": hour, "weekday": weekday, "hour and weekday": 24 * weekday + hour}
    return np.where(is_missing, np.nan, parts[part])


def informative_parts(
    seconds: Array, residuals: Array, cycles: dict[CalendarPart, int]
) -> dict[CalendarPart, Array]:
    """The parts whose rows are clearly alike in their residuals, each with every row's code."""
    n_days = (np.fmax.reduce(seconds) - np.fmin.reduce(seconds)) / _DAY
    found = {}
    for part, length in cycles.items():
        if n_days >= _MIN_CYCLES * length:
            codes = pd.factorize(calendar_part(seconds, part), use_na_sentinel=False)[0]
            if intraclass_evidence(codes, residuals) >= MIN_EVIDENCE:
                found[part] = codes
    return found


@dataclass
class CalendarEncoder:
    """The class shares among the rows with the same part of a date."""

    feature: int
    clock: Clock
    cycle: CalendarPart

    def fit(self, train: Features, rows: Rows, folds: Array) -> Self:
        self.shares_ = TargetEncoder((0,)).fit(self._levels(train), rows, folds, None)
        return self

    def transform(self, features: Features, plain: Design, folds: Array | None) -> list[Column]:
        columns = self.shares_.transform(self._levels(features), plain, folds)
        return [Column(column.views, (self.feature,), self.cycle) for column in columns]

    def _levels(self, features: Features) -> Features:
        seconds = self.clock.seconds(features.x[:, self.feature])
        return Features(calendar_part(seconds, self.cycle)[:, None], np.ones(1, bool))
