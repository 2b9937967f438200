"""One comparison of a load with its baseline."""

from dataclasses import dataclass, replace
from typing import Any

from pandas_imbx._display.blocks import percent
from pandas_imbx._intake.meaning import Lookup
from pandas_imbx._intake.step3_classes import Classes
from pandas_imbx._results.failure import Failure
from pandas_imbx._results.report import Report
from pandas_imbx._typing import Array
from pandas_imbx._univariate.contingency import upper_tail

Count = tuple[float, float]  # so many, of so many rows


@dataclass(frozen=True)
class Change:
    name: str
    was: float
    now: float
    pvalue: float  # of so large a change between two sound loads
    words: str
    feature: Any = None  # Of one feature's changes, only the first that fails is named.
    is_share: bool = False  # Its size is already a share, and is not held against ``was``.

    def exceeds(self, tolerance: float) -> bool:
        if self.is_share:
            return self.now > tolerance
        return abs(self.now - self.was) > tolerance * abs(self.was) or self.now == 0

    def as_failure(self) -> Failure:
        return Failure(self.name, float(self.was), float(self.now), self.words)

    def if_higher(self) -> "Change":
        return self if self.now > self.was else replace(self, pvalue=1)


def baseline_codes(report: Report, classes: Classes) -> Array:
    """For each class of a load, its place among the baseline's, or -1."""
    return Lookup(report.classes.index.tolist()).places(classes.labels)


def share_change(name: str, what: str, before: Count, after: Count, together: float) -> Change:
    """``what`` has two pairs of braces at its end, for the two shares."""
    was, now = before[0] / before[1], after[0] / after[1]
    opening, middle, end = what.rsplit("{}", 2)
    words = f"{opening}{percent(was)}{middle}{percent(now)}{end}"
    return Change(name, was, now, shares_pvalue(before, after, together), words)


def shares_pvalue(before: Count, after: Count, together: float) -> float:
    """Fisher's exact test with its smaller tail doubled, if ``together`` rows count as one."""
    k_before, k_after = (round(k / together) for k, _ in (before, after))
    n_before, n_after = (max(round(n / together), 1) for _, n in (before, after))
    if k_after / n_after <= k_before / n_before:
        k_after, n_after, k_before, n_before = k_before, n_before, k_after, n_after
    return min(2 * float(upper_tail(k_after, n_before + n_after, k_before + k_after, n_after)), 1)
