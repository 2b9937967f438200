"""Excuses the changes in a load that the baseline's own periods showed too.

A *stray* is the furthest that any of the baseline's days, weeks, months, quarters or years went
from the whole of it (see ``_profile/seasons.py``). A load is allowed the strays of the periods that
are as long as it is, and a margin. A change within those gets a p-value of 1, and so cannot fail.
A *stored name* is a column's name as ``as_stored`` gives it, which survives a trip through JSON.
"""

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

# These were set on the tuning tables of benchmarks/gate.py. The first three make up the margin,
# since the next period may stray further than any before it.
_MARGIN = 0.5  # of the stray, or of 1 - stray if that is less
_LEAST_MARGIN = 0.03  # of the rows. It is added, but never more than twice the stray.
_CHANCE_ERRORS = 2  # standard errors of the load's own share
# If this share of a column's rows move in a period, a load has too little of its range to judge its
# signal by.
_MOVED_WITHOUT_A_SIGNAL = 0.3


@dataclass(frozen=True)
class Allowances:
    """The strays of the periods that are as long as the load. By default, nothing is allowed."""

    columns: dict[Any, Array] = field(default_factory=dict)  # by stored name, (MEASURES,) strays
    #: By a link's two stored names, the share of its correlation that a period has lost.
    links: dict[tuple[Any, Any], float] = field(default_factory=dict)
    classes: Array | None = None  # (classes,): the strays of their shares
    #: For each column that was a field of the date, by stored name: the (drawn rows,) numbers that
    #: the load's dates give for that field.
    calendar: dict[Any, Array] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)  # the most a model lost of each score
    dates: Any = None  # the stored name of the column that gave the periods
    share_of_span: float = 1  # the days that the load spans, over those of the baseline
    n_rows: float = 1  # the load's effective sample size

    @classmethod
    def of(cls, seasons: Seasons | None, drawn: Drawn, table: Table, n_rows: float) -> "Allowances":
        """The allowances of a load with these drawn rows, whose effective size is ``n_rows``.

        Nothing is allowed if the load lacks the baseline's dates, or spans too long a time.
        """
        if seasons is None:
            return cls()
        dates = as_stored(seasons.dates)
        dated = dates_of_rows(drawn, table)
        seconds = next((times for name, times in dated if as_stored(name) == dates), None)
        if seconds is None or (length := seasons.length_for(seconds)) is None:
            return cls()
        parts = calendar_parts(seconds) if seasons.calendar else {}
        scores = {}
        if seasons.scores is not None:
            scores = dict(zip(SCORES, seasons.scores[length], strict=True))
        return cls(
            columns={as_stored(name): strays[length] for name, strays in seasons.columns},
            links={(as_stored(a), as_stored(b)): lost[length] for a, b, lost in seasons.links},
            classes=seasons.classes[length],
            calendar={as_stored(name): parts[part] for name, part in seasons.calendar},
            scores=scores,
            dates=dates,
            share_of_span=days_spanned(seconds[np.isfinite(seconds)]) / seasons.n_days,
            n_rows=n_rows,
        )

    def moves_with_the_date(self, name: Any, values: Array) -> bool:
        """Whether a column was a field of the date, such as its month, and its values still are."""
        numbers = self.calendar.get(as_stored(name))
        return numbers is not None and values.dtype != object and is_part(values, numbers)

    def is_seasonal(self, name: Any) -> bool:
        """Whether a load shows too little of a column's range to judge its signal by."""
        return self._stray(name, "moved") >= _MOVED_WITHOUT_A_SIGNAL

    def of_column(self, change: Change) -> Change:
        """A column's change, excused if its periods have strayed as far in the same measure."""
        if change.stray is None or not self.columns:
            return change
        measure, size = change.stray
        return self._unless_within(change, size, self._stray(change.feature, measure))

    def of_link(self, change: Change) -> Change:
        """A link's change, excused if its periods have lost as much of its correlation."""
        stray = self.links.get((as_stored(change.feature), as_stored(change.partner)), 0)
        return self._unless_within(change, min(1 - change.now / change.was, 1), stray)

    def of_class(self, change: Change, code: int) -> Change:
        """A change in the share of a class, excused if that has strayed as far in a period.

        ``code`` is the baseline's code for the class. For a model, the shares are of predictions.
        """
        if self.classes is None or code >= len(self.classes):
            return change
        return self._unless_within(change, abs(change.now - change.was), self.classes[code])

    def _stray(self, name: Any, measure: Measure) -> float:
        strays = self.columns.get(as_stored(name))
        return 0.0 if strays is None else float(strays[MEASURES.index(measure)])

    def _unless_within(self, change: Change, size: float, stray: float) -> Change:
        """The change, with a p-value of 1 if its ``size`` is within the stray and its margins."""
        if stray == 0:
            return change
        margin = _MARGIN * min(stray, 1 - stray) + min(_LEAST_MARGIN, 2 * stray)
        by_chance = _CHANCE_ERRORS * np.sqrt(stray * (1 - stray) / self.n_rows)
        return replace(change, pvalue=1) if size <= stray + margin + by_chance else change
