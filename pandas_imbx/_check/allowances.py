"""What the baseline's own periods show is no alarm: how far this load may stray, and in what."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pandas_imbx._check.changes import Change
from pandas_imbx._intake.table import Table
from pandas_imbx._numerics import Array
from pandas_imbx._profile.periods import calendar_parts, dates_of_rows, days_spanned, is_part
from pandas_imbx._profile.seasons import MEASURES, SCORES, Measure, Seasons
from pandas_imbx._sample.sample import Drawn
from pandas_imbx._storage.writing import as_stored

# The next period may stray further than any before it. These were set on the tuning tables of
# benchmarks/gate.py.
_MARGIN = 0.5  # of the stray, or of what it leaves if that is less
_LEAST_MARGIN = 0.03  # of the rows
_CHANCE_ERRORS = 2  # standard errors of the load's own share
_MOVED_WITHOUT_A_SIGNAL = 0.3  # A column that strays so far has only a part of its range in a load.


@dataclass(frozen=True)
class Allowances:
    """The strays of the periods that are as long as the load. By default, nothing is allowed."""

    columns: dict[Any, Array] = field(default_factory=dict)  # by stored name, (MEASURES,)
    links: dict[tuple[Any, Any], float] = field(default_factory=dict)
    classes: Array | None = None  # (classes,)
    calendar: dict[Any, Array] = field(default_factory=dict)  # by stored name, what it should hold
    scores: dict[str, float] = field(default_factory=dict)  # what a model's periods have lost
    dates: Any = None  # the stored name of the column that gave the periods
    share_of_span: float = 1  # the load's days, over the baseline's
    n_rows: float = 1  # the load's independent ones

    @classmethod
    def of(cls, seasons: Seasons | None, drawn: Drawn, table: Table, n_rows: float) -> "Allowances":
        """For a load with these drawn rows."""
        if seasons is None:
            return cls()
        dated = dates_of_rows(drawn, table)
        seconds = next((own for n, own in dated if as_stored(n) == as_stored(seasons.dates)), None)
        if seconds is None or (row := seasons.length_for(seconds)) is None:
            return cls()
        parts = calendar_parts(seconds) if seasons.calendar else {}
        return cls(
            columns={as_stored(name): strays[row] for name, strays in seasons.columns},
            links={(as_stored(a), as_stored(b)): lost[row] for a, b, lost in seasons.links},
            classes=seasons.classes[row],
            calendar={as_stored(name): parts[part] for name, part in seasons.calendar},
            scores={}
            if seasons.scores is None
            else dict(zip(SCORES, seasons.scores[row], strict=True)),
            dates=as_stored(seasons.dates),
            share_of_span=days_spanned(seconds[np.isfinite(seconds)]) / seasons.n_days,
            n_rows=n_rows,
        )

    def moves_with_the_date(self, name: Any, values: Array) -> bool:
        """Whether a column was a part of the date, such as its month, and still is."""
        numbers = self.calendar.get(as_stored(name))
        return numbers is not None and values.dtype != object and is_part(values, numbers)

    def is_seasonal(self, name: Any) -> bool:
        """Whether a load shows too little of a column's range to judge its signal by."""
        return self._stray(name, "moved") >= _MOVED_WITHOUT_A_SIGNAL

    def of_column(self, change: Change) -> Change:
        """The change, as no alarm if the column's periods have strayed as far in that way."""
        if change.stray is None or not self.columns:
            return change
        measure, size = change.stray
        return self._unless_within(change, size, self._stray(change.feature, measure))

    def of_link(self, change: Change) -> Change:
        """The same for a correlation that two columns have lost."""
        stray = self.links.get((as_stored(change.feature), as_stored(change.partner)), 0)
        return self._unless_within(change, min(1 - change.now / change.was, 1), stray)

    def of_class(self, change: Change, code: int) -> Change:
        """The same for the share of a class, or of a model's predictions of it."""
        if self.classes is None or code >= len(self.classes):
            return change
        return self._unless_within(change, abs(change.now - change.was), self.classes[code])

    def _stray(self, name: Any, measure: Measure) -> float:
        strays = self.columns.get(as_stored(name))
        return 0.0 if strays is None else float(strays[MEASURES.index(measure)])

    def _unless_within(self, change: Change, size: float, stray: float) -> Change:
        if stray == 0:
            return change
        margin = _MARGIN * min(stray, 1 - stray) + min(_LEAST_MARGIN, 2 * stray)
        by_chance = _CHANCE_ERRORS * np.sqrt(stray * (1 - stray) / self.n_rows)
        return replace(change, pvalue=1) if size <= stray + margin + by_chance else change
